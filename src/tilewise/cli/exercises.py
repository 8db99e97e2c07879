"""The commands about exercises: `tilewise exercises`, `stub`, `check` and `grade`."""

import argparse
import io
import sys
from pathlib import Path

from tilewise import judge
from tilewise.cli.arguments import GPU_TIMEOUT_S, TIMEOUT_S
from tilewise.core.text import printable
from tilewise.grading import grade
from tilewise.grading.files import suffixes
from tilewise.grading.isolation import JobRunner
from tilewise.grading.job import Job
from tilewise.grading.marking import Limits
from tilewise.grading.submission import Submission


def run(options: argparse.Namespace) -> int:
    """Runs the command that `options` name, and returns its exit status."""
    try:
        match options.command:
            case "exercises":
                print(judge.exercises())
                return 0
            case "stub":
                return _stub(options.exercise, options.output)
            case "check":
                return _check(options.exercise, options.file, options.timeout, options.memory)
        return grade.grade(_request(options))
    except KeyboardInterrupt:
        return grade.INTERRUPTED
    except OSError as error:
        raise RuntimeError(error) from None


def _request(options: argparse.Namespace) -> grade.Request:
    return grade.Request(
        options.folder,
        options.exercise,
        Limits(options.timeout or TIMEOUT_S, options.memory, options.jobs),
        output=options.output,
        separator=options.separator,
        is_handout=bool(options.handout),
        roster=options.roster,
        assignment=options.assignment,
        points=options.points,
        feedback=options.feedback,
    )


def _check(name: str, path: Path, timeout_s: float | None, memory_mb: int) -> int:
    if name.lower().endswith(suffixes()) and str(path) in judge.exercises():
        raise ValueError(f"The exercise comes first: tilewise check {path} {name}")
    exercise = judge.find(name).name
    # What is wrong with the file itself is said at once, before PyTorch has loaded.
    Submission(path).locate(exercise)
    seconds, gpu_seconds = timeout_s or TIMEOUT_S, timeout_s or GPU_TIMEOUT_S
    with JobRunner() as runner:
        result = runner.run(
            Job(str(path.absolute()), exercise, seconds, memory_mb, gpu_seconds, siblings=True)
        )
    if result.exit_status == 2:
        raise ValueError(result.text)
    print(printable(result.text))
    return result.exit_status


def _stub(name: str, output: Path | None) -> int:
    exercise = judge.find(name)
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # It is on its way into a Python file.
        sys.stdout.write(exercise.file)
        return 0
    if output.suffix.lower() != (suffix := exercise.suffix):
        advice = f"name it with {suffix}, as in {exercise.name}{suffix}"
        raise ValueError(f"This stub is {exercise.syntax.title}, so {advice}.")
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(exercise.file)
    except FileExistsError:
        raise ValueError(f"{output} already exists, and is never overwritten. Name another file.") from None
    except OSError as error:
        raise ValueError(f"{output} cannot be written: {error.strerror}.") from None
    print(f"Wrote {output}. Judge it with `tilewise check {exercise.name} FILE`.")
    return 0
