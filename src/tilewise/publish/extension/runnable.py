"""Gives each code cell that can run in the page its buttons, and each other one a note that says why not."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import partial
from html import escape
from importlib import resources
from pathlib import Path

from docutils import nodes
from myst_nb.core.read import read_myst_markdown_notebook
from sphinx.application import Sphinx
from sphinx.util import logging

from tilewise.browser.planning import plan
from tilewise.publish import runtime
from tilewise.publish.chapters import paired
from tilewise.publish.extension.search import numbered_title
from tilewise.publish.files import PublishError, read_text, write_text
from tilewise.publish.reader import notebooks
from tilewise.viz.render.page import player

_PLAYGROUND = "playground"
"""The class of the playground's container, and its cell's id."""
_BUTTONS = {"run": "Run", "stop": "Stop", "undo": "Undo", "reset": "Reset"}
_EXERCISE_BUTTONS = _BUTTONS | {"recall": "My passing answer", "download": "Download"}
_ALWAYS_SHOWN = ("run", "share")
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    """A code cell, shown or not."""

    id: str
    """What the reader's edit is stored under. It does not change when other cells do."""
    number: int
    source: str


@dataclass(frozen=True)
class Exercise:
    name: str
    title: str
    anchor: str


@dataclass(frozen=True)
class Page:
    """A page's entry in `pages.json`."""

    page: str
    title: str
    cells: list[str] = field(default_factory=list)
    """The ids of the cells that can be edited and run."""
    exercises: list[Exercise] = field(default_factory=list)


def _code_cells(root: Path, page: str) -> dict[int, Cell]:
    """Returns the code cells of a page's file, by their place among all its cells."""
    found: dict[int, Cell] = {}
    repeats: Counter[str] = Counter()
    for place, cell in enumerate(read_myst_markdown_notebook(read_text(root, f"{page}.md")).cells):
        if cell.cell_type != "code":
            continue
        source = cell.source.strip("\n")
        repeats[source] += 1
        name = f"{page}/{paired.digest(source)}-{repeats[source]}"
        if exercise := cell.metadata.get("exercise"):
            name = f"exercise/{exercise}"
        found[place] = Cell(name, len(found) + 1, source)
    return found


def _raw(html: str) -> nodes.raw:
    return nodes.raw(text=html, format="html")


def _make_runnable(box: nodes.Element, code: nodes.Element, buttons: dict[str, str], **data: str) -> None:
    """Puts the buttons under `code`, and turns `box` into a `div` that has these `data-` attributes."""
    row = "".join(
        f'<button type="button" class="cell-button" data-action="{action}"'
        f"{'' if action in _ALWAYS_SHOWN else ' hidden'}>{label}</button>"
        for action, label in buttons.items()
    )
    code += _raw(
        f'<div class="cell-tools pst-js-only">{row}<span class="cell-status" role="status"></span></div>'
    )
    # Docutils writes no attribute of ours on a container.
    attributes = "".join(f' data-{name}="{escape(value)}"' for name, value in data.items() if value)
    start = _raw(f'<div class="{" ".join(box["classes"])} docutils container"{attributes}>')
    place = box.parent.index(box)
    box.parent[place : place + 1] = [start, *box.children, _raw("</div>")]


def _note(reason: str, page: str, root: Path) -> nodes.raw:
    stem, notebook = page.rpartition("/")[2], "a notebook"
    if stem in paired.chapters(root):
        notebook = f'<a href="../notebooks/{notebooks.file_name(stem)}" download>the notebook</a>'
    return _raw(f'<p class="cell-note">This cell needs {escape(reason)}, so it runs only in {notebook}.</p>')


def _exercise(name: str, box: nodes.Element) -> Exercise:
    section = box.parent
    return Exercise(name, section[0].astext(), section["ids"][0])


def _add_cells(root: Path, doctree: nodes.document, entry: Page) -> list[Cell]:
    """Marks up the page's code cells, and returns them."""
    boxes = [box for box in doctree.findall(nodes.container) if box.get("nb_element") == "cell_code"]
    if not boxes:
        return []
    cells = _code_cells(root, entry.page)
    plans = dict(zip(cells, plan([cell.source for cell in cells.values()]), strict=True))
    for box in boxes:
        code = box.next_node(
            lambda node: isinstance(node, nodes.container) and "cell_input" in node["classes"]
        )
        if code is None or (place := box["cell_index"]) not in cells:
            continue
        if not plans[place].runnable:
            code += _note(plans[place].reason, entry.page, root)
            continue
        entry.cells.append(cells[place].id)
        if name := box["cell_metadata"].get("exercise", ""):
            entry.exercises.append(_exercise(name, box))
        _make_runnable(
            box, code, _EXERCISE_BUTTONS if name else _BUTTONS, cell=cells[place].id, exercise=name
        )
    return list(cells.values())


def _add_playground(doctree: nodes.document, entry: Page) -> list[Cell]:
    """Makes a cell of the listing in a `playground` container, and returns it."""
    box = doctree.next_node(lambda node: isinstance(node, nodes.container) and _PLAYGROUND in node["classes"])
    if box is None:
        return []
    listing = box.next_node(nodes.literal_block)
    box["classes"].append("cell")
    box[:] = [code := nodes.container("", listing, classes=["cell_input"])]
    _make_runnable(box, code, _BUTTONS | {"share": "Copy link"}, cell=_PLAYGROUND)
    entry.cells.append(_PLAYGROUND)
    return [Cell(_PLAYGROUND, 1, listing.astext().strip("\n"))]


def _add(pages: dict[str, Page], app: Sphinx, doctree: nodes.document, page: str) -> None:
    entry = Page(page, numbered_title(app, page))
    cells = _add_playground(doctree, entry) or _add_cells(Path(app.srcdir), doctree, entry)
    if entry.cells:
        pages[page] = entry
        # In a script element, `</script>` or `<!--` would end the data early.
        data = json.dumps({"page": page, "cells": list(map(asdict, cells))}).replace("<", "\\u003c")
        doctree += _raw(f'<script type="application/json" id="page-cells">{data}</script>')


def _write(pages: dict[str, Page], app: Sphinx, error: Exception | None) -> None:
    """Writes the list of pages, and what the cells load: Python, and the script and styles of new output."""
    if error or app.builder.format != "html":
        return
    static = Path(app.outdir) / "_static"
    write_text(static, "cells/pages.json", json.dumps([asdict(pages[name]) for name in sorted(pages)]))
    write_text(static, "cells/player.js", player()[1])
    if pages:
        try:
            runtime.write(static / "run")
        except PublishError as problem:
            _LOGGER.warning("%s", problem)


def _add_static_files(app: Sphinx) -> None:
    app.config.html_static_path.append(str(resources.files("tilewise.judge") / "assets/verdict.css"))
    for name in ("verdict.css", "cells.css"):
        app.add_css_file(name, priority=901)
    app.add_js_file("cells.js", defer="defer")


def connect(app: Sphinx) -> None:
    pages: dict[str, Page] = {}
    app.connect("builder-inited", _add_static_files)
    # After the other listeners, which look for the containers that this takes apart.
    app.connect("doctree-resolved", partial(_add, pages), priority=900)
    app.connect("build-finished", partial(_write, pages))
