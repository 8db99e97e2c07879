"""The book's Sphinx extension: its look, the labels on marked cells, and fresh output in every build."""

import os
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.typing import ExtensionMetadata

from tilewise import __version__
from tilewise.core import cells
from tilewise.publish.build import LAST_CELL_VARIABLE
from tilewise.publish.chapters import paired
from tilewise.publish.chapters.excerpts import Excerpt
from tilewise.publish.chapters.executed import EMULATOR_MARK
from tilewise.publish.extension import buttons, glossary, instructors, passages, runnable, search

_COLUMNS = 94
"""The longest line of code that fits a laptop's screen in the usual type."""
_GAP = re.compile(r"\S {2,}[^\s#]")
"""The space between two columns of a printed table."""


def _add_static_files(app: Sphinx) -> None:
    app.config.html_static_path.append(str(Path(__file__).parents[1] / "static"))
    for name in ("tilewise.css", "buttons.css", "gallery.css", "search.css"):
        app.add_css_file(name, priority=900)
    for name in ("buttons.js", "access.js", "passage.js"):
        app.add_js_file(name, defer="defer")


def _every_page_is_outdated(app: Sphinx, env: BuildEnvironment, *changes: set[str]) -> list[str]:
    """Has every page run again, since Sphinx sees no change to the library or records that cells use."""
    return sorted(env.found_docs)


def _append_last_cell(app: Sphinx, page: str, source: list[str]) -> None:
    """Adds the build's `--last-cell` to a chapter as it is read, so that no file or download holds it."""
    folder, _, stem = page.partition("/")
    if folder == "book" and stem in paired.chapters(Path(app.srcdir)):
        source[0] += os.environ.get(LAST_CELL_VARIABLE, "").replace("CHAPTER", stem)


def _label_cells(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Labels the marked cells. It runs late: myst-nb folds a cell only if the code is its first child."""
    for cell in list(doctree.findall(nodes.container)):
        if cell.get("nb_element") != "cell_code":
            continue
        code = cell.next_node(nodes.literal_block)
        if code is not None and (parts := cells.split(code.astext())):
            code["language"] = parts.syntax.name
        if reference := cell["cell_metadata"].get("kernel"):
            kind, label = "kernel", Excerpt.parse(reference, page).file
        elif "exercise" in cell["cell_metadata"]:
            kind, label = "exercise", "Your turn"
        elif code is not None and code.astext().startswith(EMULATOR_MARK):
            kind, label = "emulator", "Emulator cell · needs no GPU"
        else:
            continue
        cell["classes"].append(f"{kind}-cell")
        cell.insert(0, nodes.paragraph(text=label, classes=["cell-label"]))


def _mark_wide_text(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Tells the style sheet which code needs smaller type, and which output must not wrap."""
    for block in doctree.findall(nodes.literal_block):
        lines = block.astext().splitlines()
        if "output" in block["classes"]:
            if sum(bool(_GAP.search(line)) for line in lines) > 1:
                block["classes"].append("in-columns")
        elif any(len(line) > _COLUMNS for line in lines):
            block["classes"].append("long-lines")


def _demote_empty_headings(app: Sphinx, page: str, _: str, context: dict[str, Any], __: object) -> None:
    """Makes a table's blank corner a plain cell, or a screen reader would announce it as a heading."""
    if "body" in context:
        context["body"] = context["body"].replace('<th class="head"><p></p></th>', "<td></td>")


def setup(app: Sphinx) -> ExtensionMetadata:
    # The pages' kernels inherit this. It tells `tilewise.explore` that no one is there to move a control.
    os.environ["TILEWISE_STATIC"] = "1"
    buttons.connect(app)
    instructors.connect(app)
    passages.connect(app)
    search.connect(app)
    glossary.connect(app)
    runnable.connect(app)
    app.connect("builder-inited", _add_static_files)
    app.connect("env-get-outdated", _every_page_is_outdated)
    app.connect("source-read", _append_last_cell)
    app.connect("doctree-resolved", _label_cells)
    app.connect("doctree-resolved", _mark_wide_text)
    app.connect("html-page-context", _demote_empty_headings)
    return {"version": __version__, "parallel_read_safe": True}
