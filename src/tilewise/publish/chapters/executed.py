"""A chapter after it has run: its cells, and what each printed and drew."""

import os
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from tilewise.publish import stored_figure
from tilewise.publish.chapters import paired
from tilewise.publish.files import PublishError

EMULATOR_MARK = "# Emulator cell"
"""The start of a cell that needs no GPU. The book labels such a cell, and a slide drops the line."""


@dataclass(frozen=True)
class Page:
    """A page of the book, with its cells' outputs."""

    name: str
    """Its source, such as `book/01_grid.md`."""
    cells: list[NotebookNode]

    @property
    def prose(self) -> str:
        return "\n".join(cell.source for cell in self.cells if cell.cell_type == "markdown")

    @property
    def code_cells(self) -> list[NotebookNode]:
        """The lesson's code cells. An exercise's stub repeats the lesson's code, and shows nothing."""
        code = [cell for cell in self.cells if cell.cell_type == "code"]
        return [cell for cell in code if "exercise" not in cell.metadata and paired.is_shown(cell)]

    def find(self, text: str, after: str | None = None) -> NotebookNode:
        """Returns the one code cell that holds `text`, or the first after the one that holds `after`."""
        cells = self.code_cells
        if after is not None:
            anchor = self.find(after)
            cells = cells[next(index for index, cell in enumerate(cells) if cell is anchor) + 1 :]
        found = [cell for cell in cells if text in cell.source]
        if not found:
            place = f" after the one with `{after}`" if after else ""
            raise PublishError(
                f"no code cell of {self.name}{place} holds `{text}`. "
                "If the cell was edited, quote it as it is now."
            )
        if len(found) > 1 and after is None:
            starts = "".join(f"\n    {_first_statement(cell.source)}" for cell in found)
            raise PublishError(
                f"{len(found)} code cells of {self.name} hold `{text}`. Quote something that only one has, "
                f"or add `after:` with a quotation from an earlier cell. They start:{starts}"
            )
        return found[0]


def _first_statement(source: str) -> str:
    return next((line for line in source.splitlines() if line and not line.startswith(("#", "@"))), "")


def _path(build: Path, stem: str) -> Path:
    """Returns where the book's build leaves a page that it has executed."""
    return build / "jupyter_execute" / "book" / f"{stem}.ipynb"


def read(build: Path, stem: str) -> Page | None:
    """Returns a page as it last ran in the folder `build`, or None if it has not run there."""
    if not _path(build, stem).is_file():
        return None
    return Page(f"book/{stem}.md", nbformat.read(_path(build, stem), as_version=4).cells)


def run(notebook: NotebookNode, name: str, folder: Path) -> None:
    """Runs the notebook in `folder`, with this Python, and fills in its outputs."""
    print(f"Running {name}", flush=True)
    resources = {"metadata": {"path": str(folder)}}
    # Left in chunks, a row that was printed twice would look like one that the book's build had repeated.
    client = NotebookClient(
        notebook, timeout=300, kernel_name="python3", resources=resources, coalesce_streams=True
    )
    try:
        client.execute(env={**os.environ, "TILEWISE_STATIC": "1"})
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        raise PublishError(f"{name} did not run.\n{error}") from None


def execute(root: Path, build: Path, stem: str, *, reuse: bool = False) -> Page:
    """Runs the chapter as the book's build does. With `reuse`, an earlier run of the same code will do."""
    name = f"book/{stem}.md"
    notebook = paired.read(root, name)
    if reuse and (earlier := read(build, stem)) and stored_figure.are_readable(earlier.cells):
        now = [cell for cell in notebook.cells if cell.cell_type == "code"]
        then = [cell for cell in earlier.cells if cell.cell_type == "code"]
        if [cell.source for cell in now] == [cell.source.strip("\n") for cell in then]:
            for cell, ran in zip(now, then, strict=True):
                cell.outputs = ran.outputs
            return Page(name, notebook.cells)
    _path(build, stem).unlink(missing_ok=True)
    run(notebook, name, root / "book")
    _path(build, stem).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, _path(build, stem))
    return Page(name, notebook.cells)
