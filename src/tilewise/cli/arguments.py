"""The commands' arguments. A language adds a command of its own with a `command.py` in its folder."""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path

import tilewise
from tilewise.core import languages

TIMEOUT_S = 30
GPU_TIMEOUT_S = 300


def parse(given: Sequence[str]) -> argparse.Namespace:
    """Returns the options in the command line `given`, or prints the usage and exits."""
    parser = argparse.ArgumentParser(prog="tilewise", description="A course on writing GPU kernels.")
    parser.add_argument("--version", action="version", version=f"tilewise {tilewise.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run a Triton script or a CUDA program, on the GPU or else the CPU")
    _add_script(run)
    run.add_argument("--strict", action="store_true", help="fail the run if a kernel is warned of")
    run.add_argument("--debug", metavar="PROGRAM", help="let this program print and stop: 3, 1,2 or all")
    run.add_argument(
        "args",
        nargs=argparse.REMAINDER,
        metavar="ARGS",
        help="passed on to the script; for CUDA, more files, and then -- and the program's arguments",
    )

    explain = commands.add_parser(
        "explain",
        help="report on each kernel that a script or a CUDA program launches",
        usage="%(prog)s [-m] SCRIPT [-o REPORT.html] [--gpu NAME] [--json] [...] [-- ARGS]",
    )
    _add_script(explain)
    explain.add_argument(
        "-o", "--output", type=Path, metavar="REPORT.html", help="default: SCRIPT-report.html"
    )
    explain.add_argument("--gpu", default="H100", metavar="NAME", help="the card (default: %(default)s)")
    explain.add_argument("--json", action="store_true", help="print rows as JSON, and a page only with -o")
    explain.add_argument("--exact", action="store_true", help="run every program, however long it takes")

    bench = commands.add_parser("bench", help="measure the book's kernels on the GPU, or list the records")
    bench.add_argument("op", nargs="?", metavar="OP", help="one operation, such as add")
    source = bench.add_mutually_exclusive_group()
    source.add_argument("--record", action="store_true", help="keep the measurements as this GPU's record")
    source.add_argument("--recorded", action="store_true", help="list the records; needs no GPU")
    bench.add_argument("--json", action="store_true", help="print rows as JSON")

    _add_exercise_commands(commands)
    _add_homework_commands(commands)

    slides = commands.add_parser("slides", help="build a deck from an outline of your own")
    slides.add_argument("outline", type=Path, metavar="OUTLINE", help="a Markdown file")
    slides.add_argument(
        "-o", "--output", type=Path, default="decks", metavar="FOLDER", help="default: %(default)s"
    )
    slides.add_argument("--check", action="store_true", help="report what does not fit on a slide")

    notebooks = commands.add_parser(
        "notebooks", help="write the course as .ipynb files", epilog="A notebook that you changed is kept."
    )
    notebooks.add_argument("folder", type=Path, metavar="FOLDER", help="made if it is missing")

    commands.add_parser("doctor", help="say what this machine can run, and how to get the rest")

    # A language is slow to import, so it is left out when another command was named.
    if not given or given[0] not in commands.choices:
        for name in languages.with_module("command"):
            given = importlib.import_module(f"tilewise.{name}.command").register(commands, given)
    if given and given[0] == "explain":
        end = given.index("--") if "--" in given else len(given)
        options, more = parser.parse_known_args(given[:end], argparse.Namespace(args=given[end + 1 :]))
        options.words = [options.script, *options.flags, *more, *given[end:]]
        options.unknown = [*options.flags, *more]
        return options
    options = parser.parse_args(given)
    if options.command == "run":
        # argparse drops a `--` that follows the script, which the script may want.
        start = len(given) - len(options.args)
        options.args = given[start - (given[start - 1] == "--") :]
        options.words, options.unknown = [options.script, *options.flags, *options.args], options.flags
    return options


def _add_script(command: argparse.ArgumentParser) -> None:
    command.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module, as in python -m")
    command.add_argument(
        "--skip", action="append", default=[], metavar="CHECK", help="turn off a check, such as races"
    )
    command.add_argument(
        "--no-cuda", dest="cuda", action="store_false", help='with no GPU, do not stand in for "cuda"'
    )
    for flag, name, meaning in (("-I", "FOLDER", "look for headers here"), ("-D", "MACRO", "define a macro")):
        command.add_argument(
            flag,
            dest="flags",
            action="append",
            default=[],
            type=f"{flag}{{}}".format,
            metavar=name,
            help=f"for CUDA: {meaning}",
        )
    command.add_argument("script", metavar="SCRIPT", help="a .py or a .cu file")


def _number(kind: type[int] | type[float], minimum: float, maximum: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not minimum <= (value := kind(text)) <= maximum:
            raise argparse.ArgumentTypeError(f"must be from {minimum} to {maximum:,}, not {text}")
        return value

    return number


def _add_limits(command: argparse.ArgumentParser, seconds: str, memory_mb: int) -> None:
    command.add_argument(
        "--timeout",
        type=_number(float, 0.1, 86_400),
        metavar="SECONDS",
        help=f"the time for one answer (default: {seconds})",
    )
    command.add_argument(
        "--memory",
        type=_number(int, 100, 1_000_000),
        default=memory_mb,
        metavar="MB",
        help="the memory for one answer, beyond PyTorch's own (default: %(default)s)",
    )


def _add_homework_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    assign = commands.add_parser("assign", help="write a handout, with no solutions, from any exercises")
    assign.add_argument(
        "exercises", nargs="+", metavar="EXERCISE", help="a name, an exercise's folder, or a chapter's number"
    )
    assign.add_argument(
        "-o", "--output", type=Path, default="homework", metavar="FOLDER", help="default: %(default)s"
    )
    assign.add_argument("--title", metavar="TEXT", help="default: the folder's name")
    assign.add_argument("--no-hints", dest="hints", action="store_false", help="leave the hints out")

    autograder = commands.add_parser("autograder", help="write a Gradescope autograder for a handout")
    autograder.add_argument("handout", type=Path, metavar="HANDOUT", help="what `tilewise assign` wrote")
    autograder.add_argument(
        "-o", "--output", type=Path, default="autograder.zip", metavar="FILE", help="default: %(default)s"
    )
    _add_points(autograder)
    _add_limits(autograder, str(TIMEOUT_S), memory_mb=2000)


def _add_points(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--points",
        action="append",
        default=[],
        metavar="[NAME=]N",
        help="for every exercise, or for one; may be repeated (default: 1)",
    )


def _add_exercise_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    commands.add_parser("exercises", help="list the exercises")

    stub = commands.add_parser("stub", help="print an exercise's statement and starting code")
    stub.add_argument("exercise", metavar="EXERCISE")
    stub.add_argument("-o", "--output", type=Path, metavar="FILE", help="write it to this new file")

    check = commands.add_parser(
        "check", help="judge your answer", epilog="Exit status: 0 passed, 1 failed, 2 could not be judged."
    )
    check.add_argument("exercise", metavar="EXERCISE")
    check.add_argument("file", type=Path, metavar="FILE", help="a source file or notebook that defines solve")
    _add_limits(check, f"{TIMEOUT_S}, or {GPU_TIMEOUT_S} with a GPU", memory_mb=4000)

    grade = commands.add_parser(
        "grade",
        help="judge a class's files and write a CSV of scores",
        epilog="Submissions run with your rights: this is no security sandbox.",
    )
    grade.add_argument(
        "folder",
        type=Path,
        metavar="EXPORT",
        help="a zip or folder: an LMS's export, or one file or folder a student",
    )
    grade.add_argument(
        "--exercise", action="append", default=[], metavar="NAME", help="judge this exercise; may be repeated"
    )
    grade.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a new file (default: grades.csv, grades-2.csv, ...)",
    )
    grade.add_argument(
        "--handout", type=Path, metavar="FOLDER", help="judge the exercises that `tilewise assign` put there"
    )
    grade.add_argument(
        "--roster",
        type=Path,
        metavar="FILE",
        help="the LMS's CSV of the class; Canvas and Moodle then get totals to import",
    )
    grade.add_argument("--assignment", metavar="TITLE", help="the column of Canvas's gradebook to fill")
    _add_points(grade)
    grade.add_argument("--feedback", type=Path, metavar="FOLDER", help="write a page for each student there")
    _add_limits(grade, str(TIMEOUT_S), memory_mb=2000)
    grade.add_argument(
        "--jobs", type=_number(int, 1, 256), metavar="N", help="answers judged at once (default: one a core)"
    )
    grade.add_argument(
        "--separator", choices=[",", ";"], default=",", metavar="CHAR", help="',' (the default) or ';'"
    )
