"""An exercise as three cells of a chapter: its statement, its stub, and its folded hints and solution.

They are made from the exercise's folder. Unlike a kernel cell, they cannot be turned back into their source.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from tilewise.judge import catalog
from tilewise.judge.kinds import KINDS
from tilewise.publish.chapters import paired
from tilewise.publish.files import PublishError

PARTS = ("statement", "exercise", "solution")
"""The keys that mark the three cells. The value of each is the exercise's name."""
FOLDS = re.compile(
    r"(?P<hints>.*?)\s*<details>\n<summary>Solution</summary>\n\n"
    r"(?P<explanation>.*)\n\n```\w+\n(?P<code>.*?)\n```\n\n</details>",
    re.DOTALL,
)
"""The parts of the third cell, as `texts` writes it."""


def fill(root: Path, notebook: NotebookNode, synced: Mapping[str, str], where: str) -> dict[str, str]:
    """Brings the notebook's exercises up to date. `synced`, and the result, are digests of their cells."""
    marks = [_mark(cell, where) for cell in notebook.cells]
    for (part, name), count in Counter(filter(None, marks)).items():
        if count > 1:
            raise PublishError(f"{where} has {count} cells marked {part}={name!r}. Keep one.")
        if ("exercise", name) not in marks:
            raise PublishError(f"{where} has the {part} of {name}, but not its code cell. Delete all three.")

    present = {mark: cell for mark, cell in zip(marks, notebook.cells, strict=True) if mark}
    cells, digests = [], {}
    for mark, cell in zip(marks, notebook.cells, strict=True):
        if mark is None:
            cells.append(cell)
        elif mark[0] == "exercise":
            name = mark[1]
            for part, text in zip(PARTS, texts(_read(root, name, where)), strict=True):
                new_cell = new_code_cell if part == "exercise" else new_markdown_cell
                shown, key = present.get((part, name)) or new_cell(metadata={part: name}), f"{name}/{part}"
                if shown.source not in ("", text) and paired.digest(shown.source) != synced.get(key):
                    raise PublishError(
                        f"The {part} cell of {name} in {where} differs from what sync last wrote there. "
                        f"Copy a change to the exercise into exercises/{name}/, an answer into a notebook "
                        "of your own, or other prose into a cell of its own. Then empty the cell."
                    )
                shown.source, digests[key] = text, paired.digest(text)
                cells.append(shown)
    notebook.cells = cells
    return digests


def _mark(cell: NotebookNode, where: str) -> tuple[str, str] | None:
    parts = [part for part in PARTS if part in cell.metadata]
    if not parts:
        return None
    kind = "code" if parts[0] == "exercise" else "markdown"
    if len(parts) > 1 or "kernel" in cell.metadata or cell.cell_type != kind:
        raise PublishError(
            f"{where}: a cell marked `{parts[0]}` must be a {kind} cell, and show nothing else."
        )
    return parts[0], str(cell.metadata[parts[0]])


def _read(root: Path, name: str, where: str) -> catalog.Exercise:
    names = sorted(path.parent.name for path in root.glob("exercises/*/statement.md"))
    if name not in names:
        raise PublishError(f"{where}: exercises/ has no {name!r}. It has: {', '.join(names) or 'nothing'}.")
    try:
        exercise = catalog.read(root / "exercises" / name)
    except catalog.ExerciseError as error:
        raise PublishError(str(error)) from None
    if not exercise.solution:
        raise PublishError(f"{where}: exercises/{name} has no solution, and a chapter shows one.")
    return exercise


def texts(exercise: catalog.Exercise) -> tuple[str, str, str]:
    """Returns the three cells' text. The last folds whatever hints and solution the exercise has."""
    heading = f"### {KINDS[exercise.kind].title.capitalize()}: {exercise.title}"
    folds = [_fold(f"Hint {number}", hint) for number, hint in enumerate(exercise.hints, 1)]
    if exercise.solution:
        # With its check, the solution can be pasted over the whole cell.
        solved = exercise.cell.replace(exercise.stub, exercise.solution, 1)
        folds.append(_fold("Solution", f"{exercise.explanation}\n\n```{exercise.language}\n{solved}```"))
    return f"{heading}\n\n{exercise.statement}", exercise.cell.rstrip(), "\n\n".join(folds)


def _fold(summary: str, body: str) -> str:
    return f"<details>\n<summary>{summary}</summary>\n\n{body}\n\n</details>"
