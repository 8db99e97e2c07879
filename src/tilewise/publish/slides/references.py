"""The `@` lines of an outline, each of which takes something from the executed chapter."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from bs4 import BeautifulSoup
from myst_nb.core.utils import coalesce_streams
from nbformat import NotebookNode
from nbformat.v4 import new_output

from tilewise.core import cells
from tilewise.publish.chapters.executed import EMULATOR_MARK, Page
from tilewise.publish.files import PublishError
from tilewise.publish.slides import listings, pictures, prose
from tilewise.publish.slides.model import Block, Items, Picture, Span, Table
from tilewise.publish.stored_figure import StoredFigure, figures_of

OPTIONS = {
    "code": ("after", "from", "to", "only", "mark", "comments"),
    "output": ("after", "from", "to", "only", "mark"),
    "figure": ("after", "at", "number"),
    "exercises": (),
    "use": (),
}
CELL_NUMBER = re.compile(r"\bcell \d+, (?=line \d)")
"""A diagnosis names its cell, and the room has no notebook in which to find that."""
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


@dataclass(frozen=True)
class Reference:
    """One `@kind quote` line, with the options indented below it."""

    kind: str
    quote: str
    options: dict[str, list[str]] = field(default_factory=dict)

    def resolve(self, page: Page) -> list[Block]:
        """Returns the blocks that it takes from the page."""
        if self.kind == "exercises":
            return [_exercises(page)]
        if not self.quote:
            raise PublishError(f"`@{self.kind}` needs a quotation from its cell, on the same line.")
        cell = page.find(self.quote, self.options.get("after", [None])[-1])
        if self.kind == "code":
            if magic := cells.split(cell.source):
                return [listings.make(magic.source, magic.syntax.name, self.options)]
            return [listings.make(re.sub(f"^{EMULATOR_MARK}.*\n", "", cell.source), "python", self.options)]
        return [self._figure(cell)] if self.kind == "figure" else self._output(cell)

    def _figure(self, cell: NotebookNode) -> StoredFigure | Picture:
        drawn: list[StoredFigure | Picture] = [*figures_of(cell), *self._pictures(cell)]
        figures = {str(number): figure for number, figure in enumerate(drawn, 1)}
        number = self.options.get("number", ["1"])[-1]
        if number not in figures:
            what = f"only {len(figures)}, and no figure {number}" if figures else "no figure"
            raise PublishError(f"the cell with `{self.quote}` draws {what}.")
        settings = [setting.partition("=") for setting in self.options.get("at", [])]
        if isinstance(figure := figures[number], StoredFigure):
            return figure.at({name.strip(): value.strip() for name, _, value in settings})
        if settings:
            raise PublishError(f"the cell with `{self.quote}` draws a picture, which has no controls.")
        return figure

    def _pictures(self, cell: NotebookNode) -> Iterator[Picture]:
        for data in (output.get("data", {}) for output in cell.outputs):
            if encoded := data.get("image/png") or data.get("image/jpeg"):
                yield pictures.decode(base64.b64decode(encoded), f"The plot of {self.quote}", "its output")

    def _output(self, cell: NotebookNode) -> list[Block]:
        text, tables = "", []
        for output in _outputs_without_repeats(cell):
            data = output.get("data", {})
            markup = data.get("text/html", "")
            if "<table" in markup and not {"from", "to", "only", "mark"} & set(self.options):
                tables.append(_table(markup))
            elif not markup.startswith("<tilewise-") and not {"image/png", "image/jpeg"} & set(data):
                text += output.get("text", "") + (data["text/plain"] + "\n" if "text/plain" in data else "")
        if tables:  # What is printed ahead of a table says where it came from, as its caption does.
            return list(tables)
        if not text.strip():
            raise PublishError(f"the cell with `{self.quote}` prints nothing. For a figure, use `@figure`.")
        listing = listings.make(_TERMINAL_CODE.sub("", text), "", self.options)
        return [replace(listing, lines=tuple(CELL_NUMBER.sub("", line) for line in listing.lines))]


def _outputs_without_repeats(cell: NotebookNode) -> list[NotebookNode]:
    """Returns the cell's outputs, without the chunks of a stream that its first chunk already holds.

    With `nb_merge_streams`, the book's build appends each later chunk to the first, and then saves the
    notebook with the later chunks still in it. A chapter that was run alone has one chunk a stream.
    """
    repeats = set()
    for name in ("stdout", "stderr"):
        places = [at for at, output in enumerate(cell.outputs) if output.get("name") == name]
        if later := [cell.outputs[at] for at in places[1:]]:
            (appended,) = coalesce_streams([new_output("stream", name=name, text=""), *later])
            if appended.text.strip() and cell.outputs[places[0]].text.endswith(appended.text):
                repeats.update(places[1:])
    return [output for at, output in enumerate(cell.outputs) if at not in repeats]


def _table(markup: str) -> Table:
    soup = BeautifulSoup(markup, "html.parser")
    found = [[(Span(cell.text),) for cell in row.select("th, td")] for row in soup.select("tr")]
    if not any(found):
        raise PublishError("its table is empty.")
    # Pandas leaves out the first cells of a row where an index repeats.
    rows = tuple((*[(Span(""),)] * (max(map(len, found)) - len(row)), *row) for row in found)
    caption = " ".join(paragraph.text for paragraph in soup.select("p"))
    return Table(rows, tuple(column > 0 for column in range(len(rows[0]))), caption)


def _exercises(page: Page) -> Items:
    found = re.findall(r"(?m)^### ([^:\n]+): (.*)", page.prose.partition("\n## Exercises")[2])
    if not found:
        raise PublishError(f"{page.name} sets no exercises.")
    return Items(tuple(prose.spans(f"**{kind}:** {title}") for kind, title in found), 1)
