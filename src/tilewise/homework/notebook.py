"""A handout's notebook. It carries its exercises, so that it works alone on Colab."""

import base64
import mimetypes
import re
import string
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from tilewise import judge
from tilewise.homework import zips
from tilewise.homework.handout import EXERCISES, Handout
from tilewise.publish.addresses import Addresses
from tilewise.publish.chapters import exercise_cells
from tilewise.publish.files import read_text
from tilewise.publish.package_files import read_folder
from tilewise.publish.reader import links, notebooks
from tilewise.publish.reader.notebooks import Cell, Notebook

MAX_PACKED_BYTES = 500_000
"""In base64 that is two thirds of the code that the grader reads in one file."""

_HERE = Path(__file__).parent


def introduction(handout: Handout, template: str) -> str:
    """Returns the Markdown in `templates/`, under the handout's title."""
    title = re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", handout.title)
    text = string.Template(read_text(_HERE, f"templates/{template}"))
    return f"# {title}\n\n{text.substitute(exercise=handout.exercises[0])}"


def make(handout: Handout, exercises: Sequence[judge.Exercise], addresses: Addresses) -> Notebook:
    """Returns the notebook of a handout whose exercises are written."""
    cells = [
        Cell("code", _loader(handout, exercises)),
        Cell("markdown", introduction(handout, "notebook.md").rstrip()),
        Cell("code", "import tilewise\n\ntilewise.setup()"),
    ]
    for exercise in exercises:
        statement, stub, hints = exercise_cells.texts(exercise)
        cells.append(Cell("markdown", _portable(statement.removeprefix("#"), exercise, addresses)))
        cells.append(Cell("code", stub, {"exercise": exercise.name}))
        if hints:
            cells.append(Cell("markdown", _portable(hints, exercise, addresses)))
    return notebooks.standalone(cells, addresses)


def _loader(handout: Handout, exercises: Sequence[judge.Exercise]) -> str:
    # The statements' pictures are in the notebook already.
    linked = {
        Path(one.name, path)
        for one in exercises
        for path in links.local_paths("\n".join([one.statement, *one.hints]))
        if Path(path).name.encode() not in (one.folder / "cases.py").read_bytes()
    }
    packed = zips.pack(read_folder(handout.folder / EXERCISES, lambda path: path not in linked))
    if len(packed) > MAX_PACKED_BYTES:
        raise ValueError(
            f"These exercises' files come to {len(packed):,} bytes when compressed, and a notebook carries "
            f"at most {MAX_PACKED_BYTES:,}. Let cases.py generate its data, or set fewer exercises."
        )
    return f"{read_text(_HERE, 'exercises_cell.py')}\n\nload_exercises({base64.b64encode(packed).decode()!r})"


def _portable(prose: str, exercise: judge.Exercise, addresses: Addresses) -> str:
    """A path that starts with `..` leads into the course. Any other is the exercise's own."""
    own = [path for path in links.local_paths(prose) if not path.startswith("..")]
    if missing := [path for path in own if not (exercise.folder / path).is_file()]:
        raise ValueError(f"The statement of {exercise.name} refers to {missing[0]}, which its folder lacks.")
    documents = [Path(path) for path in own if not (mimetypes.guess_type(path)[0] or "").startswith("image/")]
    beside = {
        f"book/{quote(path.as_posix())}": quote(f"{EXERCISES}/{exercise.name}/{path.as_posix()}")
        for path in documents
    }
    return links.make_portable(prose, exercise.folder, Addresses() if beside else addresses, beside)
