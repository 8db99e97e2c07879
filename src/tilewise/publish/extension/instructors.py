"""The slides and the gallery, made from the pages that the build has just executed."""

from functools import partial
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

from tilewise.publish.chapters import executed
from tilewise.publish.files import PublishError
from tilewise.publish.gallery import Gallery
from tilewise.publish.slides import decks

GALLERY_PAGE = "book/gallery"
_LOGGER = logging.getLogger(__name__)


def _write(gallery: Gallery, app: Sphinx, env: BuildEnvironment) -> None:
    """Writes the decks and the images. By now every page has run, and none has been written."""
    root, site = Path(app.srcdir), Path(app.outdir)
    stems = [name.removeprefix("book/") for name in env.found_docs if name.startswith("book/")]
    outlines, written = decks.outlines(root), []
    for stem in sorted(stems, key=lambda stem: (stem[:2].isdigit(), stem)):
        if not (page := executed.read(site.parent, stem)):
            continue
        if GALLERY_PAGE in env.found_docs:
            gallery.add(page)
        if stem in outlines:
            try:
                decks.write(decks.read(root, site.parent, stem, page), site / "slides")
                written.append(stem)
            except PublishError as problem:
                _LOGGER.warning("%s", problem)
    for stem in outlines:
        if not (root / f"book/{stem}.md").is_file():
            _LOGGER.warning("slides/%s.md has no chapter: there is no book/%s.md.", stem, stem)
    if (site / "slides").is_dir():
        decks.finish(root, site / "slides", written)


def _add_gallery(gallery: Gallery, app: Sphinx, page: str, _: str, context: dict[str, Any], *__: Any) -> None:
    if page == GALLERY_PAGE:
        before, end, after = context["body"].rpartition("</section>")
        context["body"] = before + gallery.html() + end + after


def connect(app: Sphinx) -> None:
    gallery = Gallery(Path(app.outdir) / "gallery")
    app.connect("env-updated", partial(_write, gallery))
    app.connect("html-page-context", partial(_add_gallery, gallery))
