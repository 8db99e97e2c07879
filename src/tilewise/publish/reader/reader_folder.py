"""`tilewise notebooks FOLDER`: writes the course where a reader works, and leaves their work alone."""

import json
from collections.abc import Mapping
from pathlib import Path

from tilewise.core import paths
from tilewise.publish import addresses
from tilewise.publish.chapters import paired
from tilewise.publish.files import write_text
from tilewise.publish.reader import notebooks
from tilewise.publish.reader.notebooks import Notebook

_STAMP = "tilewise_digest"


def write(folder: Path, course: Mapping[str, Notebook]) -> list[str]:
    """Writes the notebooks, except over files that the reader has changed. Returns the names of those."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = []
    for name, notebook in course.items():
        path = folder / name
        if path.is_symlink() or (path.exists() and not _is_untouched(path)):
            kept.append(name)
            continue
        stamped = notebook | {"metadata": notebook["metadata"] | {_STAMP: _digest(notebook)}}
        write_text(folder, name, json.dumps(stamped, indent=1, ensure_ascii=False) + "\n")
    return kept


def _digest(notebook: Notebook) -> str:
    return paired.digest(json.dumps(notebook, sort_keys=True))


def _is_untouched(path: Path) -> bool:
    try:
        notebook = json.loads(path.read_text("utf-8"))
        stamp = notebook["metadata"].pop(_STAMP)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
    return stamp == _digest(notebook)


def run(folder: Path) -> int:
    """Writes the course in `folder`, and says what it kept. Raises RuntimeError with advice if it cannot."""
    try:
        course = notebooks.course(paths.BOOK, addresses.of_this_copy())
        kept = write(folder, course)
    except FileExistsError:
        raise RuntimeError(f"{folder} is a file. Name a folder to put the notebooks in.") from None
    except OSError as error:
        raise RuntimeError(f"Cannot write the notebooks in {folder}: {error.strerror}.") from None
    for name in kept:
        print(f"Kept your {name}. For a fresh one, rename it and run this again.")
    print(
        f"Wrote {len(course) - len(kept)} of {len(course)} notebooks in {folder}. Start with {min(course)}."
    )
    return 0
