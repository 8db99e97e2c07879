"""What an outline draws on: the notebook that `@use` names, and the folder that holds its pictures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jupytext
from myst_nb.core.utils import coalesce_streams

from tilewise.core import paths
from tilewise.core.text import read_source
from tilewise.publish.chapters import executed
from tilewise.publish.chapters.executed import Page
from tilewise.publish.files import PublishError

MAX_NOTEBOOK_MB = 100


@dataclass
class Sources:
    """Opens each notebook once."""

    folder: Path
    """The outline's."""
    chapter: Callable[[str], Page]
    """Returns the book's chapter of that stem, with its outputs."""
    book: Path = paths.BOOK
    _opened: dict[str, Page] = field(default_factory=dict)

    def open(self, name: str) -> Page:
        """Returns the notebook at the path `name`, or else the chapter of that number or stem."""
        if name not in self._opened:
            if Path(name).suffix.lower() in (".ipynb", ".md", ".py"):
                self._opened[name] = _notebook(self.folder / name, name)
            else:
                self._opened[name] = self.chapter(self._stem(name))
        return self._opened[name]

    def _stem(self, name: str) -> str:
        stems = sorted(page.stem for page in self.book.glob("[0-9][0-9]_*.md"))
        if found := [stem for stem in stems if name.zfill(2) in (stem, stem[:2])]:
            return found[0]
        raise PublishError(
            f"`@use` takes a notebook's path, or a chapter's number from 1 to {len(stems)}, not `{name}`."
        )


def _notebook(path: Path, name: str) -> Page:
    """A notebook that was saved with its outputs may have run on a GPU, so it is not run again."""
    try:
        if path.stat().st_size > MAX_NOTEBOOK_MB * 10**6:
            raise PublishError(f"{name} is larger than {MAX_NOTEBOOK_MB} MB, which is the limit.")
        text = read_source(path)
    except OSError as error:
        raise PublishError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError as error:
        raise PublishError(str(error)) from None
    try:
        notebook = jupytext.reads(text, fmt={"extension": path.suffix.lower()})
    except Exception as error:  # jupytext passes on whatever its parsers raise.
        raise PublishError(f"{name} is not a notebook that jupytext can read: {error}") from None
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if not any(cell.outputs for cell in code):
        executed.run(notebook, name, path.parent)
    for cell in code:
        cell.outputs = coalesce_streams(cell.outputs)
    return Page(name, notebook.cells)
