"""Reads an outline, and fills it from executed notebooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tilewise.publish.chapters.executed import Page
from tilewise.publish.files import PublishError
from tilewise.publish.slides import prose
from tilewise.publish.slides.model import Block, Deck, Items, Paragraph, Slide, Spans
from tilewise.publish.slides.references import OPTIONS, Reference
from tilewise.publish.slides.sources import Sources

_PREDICT = "Predict: "


@dataclass
class _Draft:
    """A slide's source. Each part comes with the number of its first line."""

    line: int
    title: str
    columns: list[list[tuple[int, Reference | list[str]]]] = field(default_factory=lambda: [[]])
    notes: list[str] | None = None

    def add_prose(self, number: int, line: str) -> None:
        if self.notes is not None:
            self.notes.append(line)
        elif self.columns[-1] and isinstance(lines := self.columns[-1][-1][1], list):
            lines.append(line)
        else:
            self.columns[-1].append((number, [line]))

    def add_command(self, number: int, line: str) -> Reference | None:
        kind, _, quote = line[1:].strip().partition(" ")
        if self.notes is not None:
            raise PublishError(f"`@{kind}` comes after `Notes:`. The notes go last.")
        if kind == "beside":
            if len(self.columns) > 1:
                raise PublishError("a slide has at most two columns.")
            self.columns.append([])
            return None
        if kind not in OPTIONS:
            raise PublishError(f"there is no `@{kind}`. There are @{', @'.join(OPTIONS)} and @beside.")
        reference = Reference(kind, quote.strip())
        self.columns[-1].append((number, reference))
        return reference


@contextmanager
def _collect(problems: list[str], name: str, line: int) -> Iterator[None]:
    """Adds an error to `problems` and goes on, so that every mistake in the file is reported at once."""
    try:
        yield
    except PublishError as problem:
        problems.append(f"{name}:{line}: {problem}")


def _drafts(text: str, name: str, problems: list[str]) -> list[_Draft]:
    drafts: list[_Draft] = []
    reference, fenced = None, False
    for number, line in enumerate(text.split("\n"), 1):
        with _collect(problems, name, number):
            fenced ^= line.startswith("```")
            if reference and line.startswith(" ") and line.strip():
                key, _, value = (part.strip() for part in line.partition(":"))
                if key not in OPTIONS[reference.kind] or not value:
                    known = ", ".join(f"`{option}: …`" for option in OPTIONS[reference.kind]) or "no options"
                    raise PublishError(f"`@{reference.kind}` takes {known}, not `{line.strip()}`.")
                reference.options.setdefault(key, []).append(value)
                continue
            reference = None
            if not drafts and line.strip() and not line.startswith("# "):
                break
            if not fenced and line.startswith("## " if drafts else "# "):
                drafts.append(_Draft(number, line.partition(" ")[2].strip()))
            elif not fenced and line.startswith("@"):
                reference = drafts[-1].add_command(number, line)
            elif not fenced and line.startswith("Notes:") and drafts[-1].notes is None:
                drafts[-1].notes = [line.removeprefix("Notes:")]
            elif drafts:
                drafts[-1].add_prose(number, line)
    if not drafts:
        problems.append(f"{name}:1: an outline starts with `# Title`.")
    if fenced:
        problems.append(f"{name}:{drafts[-1].line}: a block of code on this slide is never closed.")
    return drafts


def _notes(text: str, folder: Path) -> Iterator[Spans]:
    for block in prose.blocks(text, folder):
        if not isinstance(block, Paragraph | Items):
            raise PublishError("notes hold only paragraphs and lists.")
        yield from [block.spans] if isinstance(block, Paragraph) else block.items


def read(text: str, name: str, sources: Sources, page: Page | None = None) -> Deck:
    """Returns the deck of an outline's text. Raises PublishError with every mistake in it.

    Args:
        text: The outline.
        name: Its file, for messages.
        sources: Where its notebooks and pictures are.
        page: What its `@` lines take from until the first `@use`.
    """
    problems, slides, use_failed = list[str](), list[Slide](), False
    for index, draft in enumerate(_drafts(text, name, problems)):
        columns: list[list[Block]] = [[] for _ in draft.columns]
        for blocks, parts in zip(columns, draft.columns, strict=True):
            for line, part in parts:
                with _collect(problems, name, line):
                    if isinstance(part, list):
                        blocks += prose.blocks("\n".join(part), sources.folder)
                    elif part.kind == "use":
                        page, use_failed = None, True
                        page, use_failed = sources.open(part.quote), False
                    elif page:
                        blocks += part.resolve(page)
                    elif not use_failed:
                        raise PublishError("name a chapter or a notebook first, as in `@use 4`.")
        with _collect(problems, name, draft.line):
            if index == 0 and not all(isinstance(block, Paragraph) for own in columns for block in own):
                raise PublishError("the title slide holds only paragraphs.")
            slides.append(
                Slide(
                    "title" if index == 0 else "predict" if draft.title.startswith(_PREDICT) else "plain",
                    prose.spans(draft.title),
                    tuple(map(tuple, columns)),
                    tuple(_notes("\n".join(draft.notes or []), sources.folder)),
                    f"{name}:{draft.line}",
                )
            )
    if problems:
        raise PublishError("\n".join(problems))
    return Deck(Path(name).stem, tuple(slides))
