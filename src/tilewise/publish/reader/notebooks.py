"""Each chapter as two `.ipynb` files that stand alone: one for students, and one with the solutions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbformat import NotebookNode

from tilewise import __version__
from tilewise.publish.addresses import Addresses
from tilewise.publish.chapters import exercise_cells, paired
from tilewise.publish.files import PublishError, read_text
from tilewise.publish.reader import links

Notebook = dict[str, Any]

_MARKS = ("kernel", *exercise_cells.PARTS)
"""The metadata that a cell keeps: the kernel file, or the part of an exercise, that it shows."""
_EXTRAS = ("tilelang",)
"""The package's extras. Each is named after the module that a chapter imports."""
_METADATA = {
    "accelerator": "GPU",
    "colab": {"gpuType": "T4", "provenance": [], "toc_visible": True},
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


class Cell(NamedTuple):
    """A cell before it is numbered. Its kind is `code` or `markdown`."""

    kind: str
    source: str
    marks: Mapping[str, Any] = {}


def file_name(chapter: str, solved: bool = False) -> str:
    """Returns the name of a chapter's notebook, for students or with the solutions."""
    return f"{chapter}_solution.ipynb" if solved else f"{chapter}.ipynb"


def course(book: Path, addresses: Addresses) -> dict[str, Notebook]:
    """Returns every notebook by its file name, from the pages in the folder `book`. Nothing is executed."""
    stems, notebooks = sorted(page.stem for page in book.glob("[0-9][0-9]_*.md")), {}
    for stem in stems:
        page = paired.read(book, f"{stem}.md")
        cells = [cell for cell in page.cells if cell.source and paired.is_shown(cell)]
        for solved in (False, True):
            neighbours = {f"book/{other}.md": file_name(other, solved) for other in stems}
            written = []
            for cell, source in zip(cells, _sources(cells, solved), strict=True):
                if cell.cell_type == "markdown":
                    source = links.make_portable(source, book, addresses, neighbours)
                written.append(Cell(cell.cell_type, source, cell.metadata))
            notebooks[file_name(stem, solved)] = standalone(written, addresses)
    return notebooks


def standalone(cells: Sequence[Cell], addresses: Addresses) -> Notebook:
    """Returns a notebook of the cells, after those that install what they need."""
    here = Path(__file__).parent
    calls = [("first_cell.py", f"install_tilewise({__version__!r}, repository={addresses.requirement!r})")]
    lines = {line for cell in cells if cell.kind == "code" for line in cell.source.splitlines()}
    calls += [("colab_cell.py", f"install_on_colab({one!r})") for one in _EXTRAS if f"import {one}" in lines]
    installers = [Cell("code", f"{read_text(here, file)}\n\n{call}") for file, call in calls]
    written = [_cell(number, *cell) for number, cell in enumerate([*installers, *cells])]
    return {"cells": written, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}


def _sources(cells: Sequence[NotebookNode], solved: bool) -> Iterator[str]:
    """Yields each cell's text. Students get stubs and hints; the other version, solutions and reasons."""
    folds = {cell.metadata["solution"]: cell.source for cell in cells if "solution" in cell.metadata}
    for cell in cells:
        if not (name := cell.metadata.get("exercise") or cell.metadata.get("solution")):
            yield cell.source
        elif not (fold := exercise_cells.FOLDS.fullmatch(folds.get(name, ""))):
            raise PublishError(f"The cells of the exercise {name} are out of step. Run `make sync`.")
        elif cell.cell_type == "code":
            yield fold["code"] if solved else cell.source
        else:
            yield f"**Solution.**\n\n{fold['explanation']}" if solved else fold["hints"]


def _cell(number: int, kind: str, source: str, marks: Mapping[str, Any]) -> dict[str, Any]:
    metadata = {name: marks[name] for name in _MARKS if name in marks}
    if source.startswith("# @title"):  # Colab shows the title in place of the code.
        metadata |= {"cellView": "form", "jupyter": {"source_hidden": True}}
    written = {"cell_type": kind, "id": f"cell-{number}", "metadata": metadata}
    results: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return written | results | {"source": source.splitlines(keepends=True)}
