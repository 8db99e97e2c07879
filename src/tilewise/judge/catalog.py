"""Finds the exercises, and reads their statements and solutions."""

import difflib
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tilewise.core import cells, languages, paths
from tilewise.core.syntax import Syntax
from tilewise.core.text import text_table
from tilewise.judge import regions
from tilewise.judge.kinds import KINDS
from tilewise.judge.limits import Limits
from tilewise.judge.spec import ExerciseError

FORMAT = 2
"""Format 1 is the same, but has no `[limits]`."""

_FIELDS = {"format": int, "title": str, "kind": str, "chapter": int, "order": int}
_FRONT_MATTER = re.compile(r"\A\+\+\+\n(.*?)^\+\+\+\n", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^## (Hint|Explanation) *$", re.MULTILINE)


@dataclass(frozen=True)
class Exercise:
    """What a reader sees of one exercise. The prose is Markdown."""

    name: str
    title: str
    kind: str
    chapter: int
    order: int = field(repr=False)
    statement: str = field(repr=False)
    hints: tuple[str, ...] = field(repr=False)
    explanation: str = field(repr=False)
    stub: str = field(repr=False)
    solution: str = field(repr=False)
    """Empty in an exercise from a handout, and so is `explanation`."""
    folder: Path = field(repr=False)
    language: str = field(default="python", repr=False)
    """Of the stub and the solution: `python` or `cuda`."""
    limits: Limits | None = field(default=None, repr=False)
    """The statement ends with them."""

    @property
    def syntax(self) -> Syntax:
        """Of the stub and the solution."""
        return next(one for one in languages.syntaxes() if one.name == self.language)

    @property
    def suffix(self) -> str:
        """Of a file that answers it, such as `.py`."""
        return self.syntax.suffix

    @property
    def cell(self) -> str:
        """The stub as a notebook cell. Its check also tells a grader which exercise the cell answers."""
        return cells.join(self.syntax, self.stub, self.name)

    @property
    def file(self) -> str:
        """The stub as a file, under its statement. Its first line names the exercise for a grader."""
        header = [f"tilewise exercise: {self.name}", "", self.title, "", *self.statement.splitlines(), ""]
        header.append(f"To judge this file: tilewise check {self.name} FILE")
        comment = self.syntax.comment
        return "".join(f"{comment} {line}".rstrip() + "\n" for line in header) + f"\n{self.stub}"


class ExerciseTable(dict[str, Exercise]):
    """Exercises by name. It prints as a table."""

    def __repr__(self) -> str:
        rows = [("chapter", "name", "kind", "title")]
        rows += [(str(one.chapter), one.name, KINDS[one.kind].title, one.title) for one in self.values()]
        return text_table(rows)


def exercises() -> ExerciseTable:
    """Returns every exercise by name, in the book's order, with its statement, hints, stub and solution."""
    found = sorted(map(read, _folders().values()), key=lambda one: (one.chapter, one.order, one.name))
    return ExerciseTable((one.name, one) for one in found)


def find(name: str) -> Exercise:
    """Returns one exercise, or raises ExerciseError.

    Args:
        name: Such as `vector-add`.
    """
    folders = _folders()
    if not isinstance(name, str):
        raise ExerciseError(
            'The name of the exercise comes first, as in tilewise.check("vector-add", solve).'
        )
    if name in folders:
        return read(folders[name])
    near = difflib.get_close_matches(name[:80].lower(), folders, n=1)
    advice = f"Did you mean {near[0]!r}?" if near else f"The exercises are: {', '.join(folders)}."
    raise ExerciseError(f"There is no exercise named {name[:80]!r}. {advice}")


def _folders() -> dict[str, Path]:
    roots = [paths.EXERCISES]
    if own := os.environ.get("TILEWISE_EXERCISES"):
        roots.append(Path(own).resolve())
        if not roots[-1].is_dir():
            raise ExerciseError(f"TILEWISE_EXERCISES is {own!r}, which is not a folder.")
    return {path.parent.name: path.parent for root in roots for path in sorted(root.glob("*/statement.md"))}


def read(folder: Path) -> Exercise:
    """Reads an exercise. Raises ExerciseError, naming the file, if the folder is not in the format."""
    path = folder
    try:
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", folder.name):
            raise ValueError("an exercise's name has only lower-case letters, digits and hyphens")
        path = _source_file(folder)
        syntax, source = languages.syntax_of(path.name), path.read_text("utf-8-sig")
        if path.stem == "solution":
            stub, solution = regions.split(source, syntax)
        else:
            stub, solution = regions.plain_stub(source, syntax), ""
        path = folder / "statement.md"
        return _parse(folder, path.read_text("utf-8-sig"), stub, solution, syntax.name)
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}.") from None
    except ValueError as error:
        raise ExerciseError(f"{path}: {error}.") from None


def public_statement(exercise: Exercise, hints: bool) -> str:
    """Returns the text of `statement.md` without its explanation, and without its hints unless `hints`."""
    text = (exercise.folder / "statement.md").read_text("utf-8-sig")
    cuts = (found.start() for found in _HEADING.finditer(text) if found[1] == "Explanation" or not hints)
    return text[: next(cuts, None)].rstrip() + "\n"


def _source_file(folder: Path) -> Path:
    """Returns the solution's file, or else the stub's."""
    python, *others = languages.syntaxes()
    paths = [folder / f"{stem}{one.suffix}" for stem in ("solution", "stub") for one in (*others, python)]
    if not (found := next(filter(Path.exists, paths), None)):
        raise ValueError("it needs a solution.py or solution.cu, or in a handout a stub.py or stub.cu")
    return found


def _parse(folder: Path, text: str, stub: str, solution: str, language: str) -> Exercise:
    if not (front := _FRONT_MATTER.match(text)):
        raise ValueError("it must start with front matter between two lines of +++")
    facts = tomllib.loads(front[1])
    if facts.get("format") not in range(1, FORMAT + 1):
        raise ValueError(f"this Tilewise reads format = 1 to {FORMAT}, not {facts.get('format')}")
    if "limits" in facts and facts["format"] == 1:
        raise ValueError("[limits] needs format = 2")
    limits = Limits.from_table(facts.pop("limits")) if "limits" in facts else None
    if {name: type(value) for name, value in facts.items()} != _FIELDS:
        wanted = ", ".join(f"{name} ({kind.__name__})" for name, kind in _FIELDS.items())
        raise ValueError(f"its front matter must give exactly {wanted}")
    if facts["kind"] not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}")
    statement, *rest = (part.strip() for part in _HEADING.split(text[front.end() :]))
    headings, bodies = rest[::2], rest[1::2]
    hints = headings.count("Hint")
    if solution:
        wanted_headings, rule = ["Hint"] * max(1, hints) + ["Explanation"], "one or more `## Hint`, then one"
    else:
        wanted_headings, rule = ["Hint"] * hints, "any `## Hint`, and beside a stub no"
    if headings != wanted_headings or not all([statement, *bodies]):
        raise ValueError(f"it needs a statement, then {rule} `## Explanation`")
    del facts["format"]
    return Exercise(
        name=folder.name,
        statement=f"{statement}\n\n{limits}" if limits else statement,
        hints=tuple(bodies[:hints]),
        explanation=bodies[-1] if solution else "",
        stub=stub,
        solution=solution,
        folder=folder,
        language=language,
        limits=limits,
        **facts,
    )
