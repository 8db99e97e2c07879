"""The row of buttons under each chapter's title, and the files that they lead to."""

import json
import shutil
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from tilewise.publish import addresses, downloads
from tilewise.publish.addresses import Addresses
from tilewise.publish.chapters import paired
from tilewise.publish.files import write_text
from tilewise.publish.reader import notebooks
from tilewise.publish.slides import reveal

SLIDES_PAGE = "docs/instructors/slides"


def row(chapter: str, published: Addresses, deck: Path | None = None) -> str:
    """Returns the HTML of the buttons, for a page in `book/`. `deck` is where its slides would be."""
    student = notebooks.file_name(chapter)
    files = {
        "Download notebook": student,
        "With solutions": notebooks.file_name(chapter, solved=True),
        "Wheel": downloads.WHEEL,
    }
    links = [f'<a href="../notebooks/{escape(name)}" download>{label}</a>' for label, name in files.items()]
    if colab := published.colab(student):
        links.insert(0, f'<a href="{escape(colab)}">Open in Colab</a>')
    if deck and deck.is_file():
        links.append(f'<a href="../slides/{chapter}.html">Slides</a>')
        beside = reveal.downloads(deck).items()
        links += [f'<a href="../slides/{name}" download>{label}</a>' for label, name in beside]
    links.append('<a class="run-help" href="../docs/learners/colab.html">Help</a>')
    return f'<nav class="run-chapter" aria-label="Run this chapter">{"".join(links)}</nav>'


def _add_row(published: Addresses, app: Sphinx, page: str, _: str, context: dict[str, Any], *__: Any) -> None:
    slides, (folder, _, stem) = Path(app.outdir) / "slides", page.partition("/")
    if folder == "book" and stem in paired.chapters(Path(app.srcdir)):
        buttons = row(stem, published, slides / f"{stem}.html")
    elif page == SLIDES_PAGE and (slides / "index.html").is_file():
        buttons = '<p class="run-chapter"><a href="../../slides/index.html">Open the lectures</a></p>'
    else:
        return
    context["body"] = context["body"].replace("</h1>", f"</h1>{buttons}", 1)


def _write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Writes the notebooks and the wheel. It runs last, or Sphinx could take the notebooks for pages."""
    root, folder = Path(app.srcdir), Path(app.outdir) / "notebooks"
    if not error and app.builder.format == "html" and paired.chapters(root):
        shutil.rmtree(folder, ignore_errors=True)
        downloads.write(root, folder)
        for path in folder.glob("*.ipynb"):  # For buttons.js.
            script = f"saveNotebook({json.dumps(path.name)}, {json.dumps(path.read_text('utf-8'))});\n"
            write_text(Path(app.outdir), f"_static/notebooks/{path.name}.js", script)


def connect(app: Sphinx) -> None:
    app.connect("html-page-context", partial(_add_row, addresses.of_checkout(Path(app.srcdir))))
    app.connect("build-finished", _write_downloads)
