"""`tilewise assign`: exercises in, a folder to hand to students out."""

import json
import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewise import __version__, judge
from tilewise.core import paths
from tilewise.core.text import printable
from tilewise.homework import notebook, student_copy
from tilewise.homework.handout import EXERCISES, RECORD, Handout
from tilewise.judge import catalog
from tilewise.publish import addresses
from tilewise.publish.files import write_text

_USUAL_FILES = ("cases.py", "statement.md", "stub.py", "stub.cu")


def assign(wanted: Sequence[str], folder: Path, title: str | None, hints: bool) -> int:
    """Writes a handout, whole or not at all. Returns 0, or raises ValueError or RuntimeError with advice.

    Args:
        wanted: Each is an exercise's name, an exercise's folder, or a chapter's number.
        folder: It must be new or empty.
        title: By default the folder's name.
        hints: Whether students get the hints.
    """
    exercises, final = _choose(wanted), folder.resolve()
    if final.exists() and (not final.is_dir() or any(final.iterdir())):
        raise ValueError(f"{folder} already exists, and is never overwritten. Name another folder with -o.")
    source, names = addresses.of_this_copy(), tuple(one.name for one in exercises)
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tilewise-", dir=final.parent) as scratch:
            draft = Handout(Path(scratch, final.name), " ".join((title or final.name).split()), names)
            notes = _write(draft, exercises, hints, source)
            if final.exists():  # It is empty, and may be a shell's current folder.
                for path in draft.folder.iterdir():
                    path.rename(final / path.name)
            else:
                draft.folder.rename(final)
    except OSError as error:
        raise RuntimeError(f"Cannot write the handout in {folder}: {error.strerror}.") from None

    if public := [one.name for one in exercises if one.folder.parent == paths.EXERCISES]:
        notes.append(f"Anyone can read the book's solutions to {', '.join(public)}.")
    if not source.requirement:
        notes.append(
            f"Students also need tilewise-{__version__}-py3-none-any.whl, from any chapter of the book."
        )
    notes.append(f"Wrote {folder}. Hand out that folder, or only {final.name}.ipynb from it.")
    notes.append(f"Grade it with `tilewise grade EXPORT --handout {shlex.quote(str(folder))}`.")
    print(printable("\n".join(notes)))
    return 0


def _choose(wanted: Sequence[str]) -> list[judge.Exercise]:
    chosen: dict[str, judge.Exercise] = {}
    for word in wanted:
        for exercise in _find(word):
            if (earlier := chosen.setdefault(exercise.name, exercise)).folder != exercise.folder:
                raise ValueError(
                    f"Two exercises are named {exercise.name}: {earlier.folder} and {exercise.folder}."
                )
    return list(chosen.values())


def _find(word: str) -> list[judge.Exercise]:
    if os.path.isfile(Path(word, "statement.md")):
        return [catalog.read(Path(word).resolve())]
    if Path(word).name != word:
        raise ValueError(f"{word} is not an exercise's folder: it has no statement.md.")
    if word.isdecimal() and word not in (known := judge.exercises()):
        if not (found := [one for one in known.values() if one.chapter == int(word)]):
            raise ValueError(f"Chapter {word} has no exercises. `tilewise exercises` lists them all.")
        return found
    return [judge.find(word)]


def _write(
    handout: Handout, exercises: Sequence[judge.Exercise], hints: bool, source: addresses.Addresses
) -> list[str]:
    """Writes the handout's files, and returns what the instructor should know of them."""
    folder, notes = handout.folder, []
    copies = [student_copy.write(one, folder / EXERCISES / one.name, hints) for one in exercises]
    cells = notebook.make(handout, copies, source)
    write_text(folder, f"{folder.name}.ipynb", json.dumps(cells, indent=1, ensure_ascii=False) + "\n")
    write_text(folder, "README.md", notebook.introduction(handout, "README.md"))
    write_text(folder, RECORD, handout.record())
    for exercise, copy in zip(exercises, copies, strict=True):
        write_text(folder, f"{copy.name}{copy.suffix}", copy.file)
        files = (path for path in sorted(copy.folder.rglob("*")) if path.is_file())
        if more := [path.name for path in files if path.name not in _USUAL_FILES]:
            notes.append(f"With {copy.name}, students get {', '.join(more)}.")
        print(f"Trying the solution and the stub of {exercise.name}.", flush=True)
        notes += student_copy.try_out(exercise, copy)
    return notes
