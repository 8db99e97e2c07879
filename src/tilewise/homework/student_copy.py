"""An exercise as students get it: enough to judge an answer, and nothing that gives the solution away."""

import math
import numbers
import pprint
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tilewise import judge
from tilewise.judge import catalog
from tilewise.judge.evaluate import evaluate, load
from tilewise.judge.prediction import PredictionEvaluation
from tilewise.publish.package_files import Files, read_folder
from tilewise.publish.reader import links

MAX_BYTES = 10_000_000
"""For one of an exercise's own files."""

_TABLE = '''"""Each case, with the numbers that a right answer returns."""

from math import inf, nan

import torch

from tilewise.judge.spec import Prediction

EXERCISE = Prediction.from_table(
    signature={spec.signature!r},
    counts={spec.counts!r},
    within={spec.within!r},
    table={table},
)
'''


def write(exercise: judge.Exercise, folder: Path, hints: bool) -> judge.Exercise:
    """Writes the students' copy in the new `folder`, and returns it. Raises ValueError if it would leak."""
    statement, evaluation = catalog.public_statement(exercise, hints), load(exercise)
    if isinstance(evaluation, PredictionEvaluation):  # Its `truth` is often the answer itself.
        cases = _table(exercise, evaluation).encode()
    else:
        cases = (exercise.folder / "cases.py").read_bytes()
    files = {"cases.py": cases, **_named_files(exercise, cases, links.local_paths(statement))}
    _refuse_leaks(exercise, files)
    files |= {"statement.md": statement.encode(), f"stub{exercise.suffix}": exercise.stub.encode()}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return catalog.read(folder)


def try_out(exercise: judge.Exercise, copy: judge.Exercise) -> Iterator[str]:
    """Judges the solution and the stub by the copy. Yields what could not be tried, and raises on a fault."""
    for what, source in (("solution", exercise.solution), ("stub", exercise.stub)):
        if not source:
            continue
        try:
            verdict = evaluate(copy, judge.solve_from(source, f"{what}{exercise.suffix}"), gpu=False)[0]
        except judge.ExerciseError as error:
            raise ValueError(
                f"{exercise.name} does not work without its solution. Students get only the files that "
                f"cases.py or the statement names in full. {error}"
            ) from None
        except Exception as error:
            if what == "solution":
                yield f"The solution of {exercise.name} could not be loaded, so it was not tried: {error}"
            continue
        if what == "stub" and verdict.passed:
            raise ValueError(f"The stub of {exercise.name} passes, so students would have nothing to do.")
        if what == "solution" and verdict.reason == "unsupported":
            yield f"The solution of {exercise.name} could not be judged here: {verdict.headline}"
        elif what == "solution" and not verdict.passed:
            raise ValueError(f"The solution of {exercise.name} does not pass.\n{verdict}")


def _table(exercise: judge.Exercise, evaluation: PredictionEvaluation) -> str:
    try:
        table = [(_plain(dict(case)), _plain(evaluation.truth(case))) for case in evaluation.cases().values()]
    except Exception as error:
        raise ValueError(f"{exercise.folder / 'cases.py'}: {type(error).__name__}: {error}") from error
    rows = "".join(f"        {pprint.pformat(row, width=10**6, sort_dicts=False)},\n" for row in table)
    return _TABLE.format(spec=evaluation.spec, table=f"[\n{rows}    ]")


def _plain(value: Any) -> Any:
    """Returns the value in types that print as Python. NumPy's numbers do not."""
    import torch

    match value:
        case bool() | str() | None | torch.dtype():
            return value
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return math.nan if value != value else float(value)
        case dict():
            return {_plain(key): _plain(one) for key, one in value.items()}
        case list() | tuple():
            return (list if isinstance(value, list) else tuple)(map(_plain, value))
    raise TypeError(
        "a handout lists a prediction's cases, so they must be numbers, strings, dtypes or lists of those, "
        f"not {type(value).__name__}"
    )


def _named_files(exercise: judge.Exercise, cases: bytes, linked: list[str]) -> Files:
    """Returns the files in the exercise's folder that the cases or the statement's links name."""

    def is_named(path: Path) -> bool:
        if path.stem in ("solution", "stub", "statement", "cases") and len(path.parts) == 1:
            return False
        named = path.name.encode() in cases or path in map(Path, linked)
        if named and (exercise.folder / path).stat().st_size > MAX_BYTES:
            raise ValueError(
                f"{exercise.folder / path} has over {MAX_BYTES // 10**6} MB, too much to hand out."
            )
        return named

    return read_folder(exercise.folder, is_named)


def _refuse_leaks(exercise: judge.Exercise, files: Files) -> None:
    def lines(source: bytes) -> set[bytes]:
        code = (line.partition(exercise.syntax.comment.encode())[0] for line in source.splitlines())
        return {b"".join(line.split()) for line in code} - {b""}

    secret = lines(exercise.solution.encode()) - lines(exercise.stub.encode())
    for name, data in files.items():
        if secret and secret <= lines(data):
            raise ValueError(
                f"{exercise.folder / name} has every line of the solution, and students would get that file."
            )
