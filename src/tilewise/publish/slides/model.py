"""What a deck says, with nothing of how either format shows it."""

from dataclasses import dataclass
from typing import Literal

from tilewise.publish.stored_figure import StoredFigure


@dataclass(frozen=True)
class Span:
    text: str
    kind: Literal["text", "code", "maths"] = "text"
    bold: bool = False
    italic: bool = False
    link: str = ""


Spans = tuple[Span, ...]


@dataclass(frozen=True)
class Paragraph:
    spans: Spans
    quoted: bool = False
    """Set off from the rest: a question, or the point of the slide."""


@dataclass(frozen=True)
class Items:
    items: tuple[Spans, ...]
    first_number: int | None = None
    """None for bullets."""


@dataclass(frozen=True)
class Equation:
    tex: str


@dataclass(frozen=True)
class Table:
    rows: tuple[tuple[Spans, ...], ...]
    """The first is the header."""
    right: tuple[bool, ...]
    """For each column, whether it is aligned to the right."""
    caption: str = ""


@dataclass(frozen=True)
class CodeBlock:
    """Code, or with no `language`, what a cell printed."""

    lines: tuple[str, ...]
    language: str = ""
    marked: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Picture:
    data: bytes
    media_type: str
    aspect: float
    """Its width over its height."""
    alt: str


Block = Paragraph | Items | Equation | Table | CodeBlock | StoredFigure | Picture


@dataclass(frozen=True)
class Slide:
    kind: Literal["title", "predict", "plain"]
    title: Spans
    columns: tuple[tuple[Block, ...], ...]
    notes: tuple[Spans, ...]
    where: str
    """The file and line of its heading."""


@dataclass(frozen=True)
class Deck:
    stem: str
    slides: tuple[Slide, ...]
    series: str = ""
    """What a lecture of the book is part of, such as `Tilewise, chapter 4`."""

    @property
    def title(self) -> str:
        return "".join(span.text for span in self.slides[0].title)

    @property
    def footer(self) -> str:
        return self.series or self.title
