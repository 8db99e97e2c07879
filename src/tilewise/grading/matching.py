"""Works out which exercises each of a class's files answers, and says on what evidence."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from tilewise import judge
from tilewise.core.syntax import SourceOutline
from tilewise.grading import magic_cells
from tilewise.grading.files import SubmissionError
from tilewise.grading.folder import name_pattern
from tilewise.grading.result import GradingResult
from tilewise.grading.sheet import NOT_JUDGED, SheetRow
from tilewise.grading.students import ClassFolder, Student, StudentFile
from tilewise.grading.submission import Submission

ASSUMED = "assumed"
# Answers to the first exercise are often written without its stub, to one of its two signatures.
_FIRST_EXERCISE = "vector-add"
_FIRST_SIGNATURES = (("a", "b", "c", "n"), ("a", "b"))

Functions = dict[str, tuple[str, ...]]
"""Each top-level function's parameters, in lower case."""
Stubs = dict[str, Functions]


@dataclass
class _Evidence:
    """All that is kept of a file, since a class's syntax trees would fill much memory."""

    found: StudentFile
    exercises: dict[str, str] = field(default_factory=dict)
    mistyped: list[str] = field(default_factory=list)
    functions: Functions = field(default_factory=dict)
    result: GradingResult = NOT_JUDGED
    """Already known, if nothing in it can be judged."""

    def row(self, exercise: str, matched_by: str) -> SheetRow:
        return SheetRow(self.found, exercise, matched_by, self.result)

    def ungraded_row(self, reason: str, text: str) -> SheetRow:
        return SheetRow(self.found, "", "", GradingResult("ungraded", reason, text))


def match(class_folder: ClassFolder, chosen: Sequence[str], by_student: bool = False) -> list[SheetRow]:
    """Returns a row for each exercise that each file answers.

    Args:
        class_folder: The class. Files that turn out to be no answers are added to `skipped`.
        chosen: The exercises that the instructor named, if any.
        by_student: Whether one row will be chosen for each student, so that any possible answer is kept.
    """
    stubs = {name: _stub_functions(one) for name, one in judge.exercises().items()}
    groups: dict[tuple[Student, bool], list[_Evidence]] = defaultdict(list)
    for found in class_folder.files:
        groups[found.student, found.in_own_folder].append(_examine(found, stubs))
    files = [
        file for own in groups.values() for file in _answers_among(own, chosen, class_folder, by_student)
    ]
    if chosen and by_student:
        return [row for file in files for row in _rows_for_chosen(file, chosen)]
    if chosen:
        # A file that is known to answer some of those chosen is judged for those alone.
        return [file.row(name, "option") for file in files for name in _answered(file, chosen) or chosen]
    in_class = {exercise for file in files for exercise in file.exercises}
    if not in_class and any(_resembles_first_exercise(file.functions, stubs) for file in files):
        in_class = {_FIRST_EXERCISE}
    return [row for file in files for row in _rows_from_evidence(file, in_class, stubs)]


def _stub_functions(exercise: judge.Exercise) -> Functions:
    if exercise.syntax.magic:
        return _outlined_functions(exercise.syntax.outline(exercise.stub))
    return _functions(ast.parse(exercise.stub).body)


def _outlined_functions(outline: SourceOutline) -> Functions:
    """Kernels count by name alone."""
    lowered = {name: tuple(map(str.lower, parameters)) for name, parameters in outline.functions.items()}
    return dict.fromkeys(outline.kernels, ()) | lowered


def _functions(nodes: Iterable[ast.stmt]) -> Functions:
    found: Functions = {}
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            positional = [*node.args.posonlyargs, *node.args.args]
            required = positional[: len(positional) - len(node.args.defaults)]
            found[node.name] = tuple(parameter.arg.lower() for parameter in required)
        elif outline := magic_cells.outline_in(node):
            found |= _outlined_functions(outline)
    return found


def _examine(found: StudentFile, stubs: Stubs) -> _Evidence:
    if found.problem:
        return _Evidence(
            found, _by_name(found, stubs), result=GradingResult("ungraded", "unreadable", found.problem)
        )
    file = _Evidence(found)
    try:
        submission = Submission(found.path)
        file.exercises = {name: by for name, by in submission.exercises.items() if name in stubs}
        file.mistyped = [name for name in submission.exercises if name not in stubs]
        file.functions = _functions(step.node for step in submission.steps)
        if not submission.labels:
            submission.locate("")
    except SubmissionError as error:
        file.result = error.result
    file.exercises = file.exercises or _by_name(found, stubs) or _by_code(file.functions, stubs)
    return file


def _by_name(found: StudentFile, exercises: Iterable[str]) -> dict[str, str]:
    for part in found.names:
        named = [name for name in exercises if name_pattern(name).search(part)]
        longest = [name for name in named if not any(name in other for other in named if other != name)]
        if longest:
            return {longest[0]: "name"} if len(longest) == 1 else {}
    return {}


def _by_code(functions: Functions, stubs: Stubs) -> dict[str, str]:
    """Finds the one stub whose functions the file has, by name, with the same parameters for `solve`."""
    solve = functions.get("solve")
    alike = [name for name, stub in stubs.items() if stub.get("solve") == solve]
    if solve in _FIRST_SIGNATURES and set(alike) <= {_FIRST_EXERCISE}:
        return {_FIRST_EXERCISE: "signature"}
    # Where several share the parameters, a stub that has nothing but `solve` would fit any of their answers.
    distinctive = [name for name in alike if len(alike) == 1 or len(stubs[name]) > 1]
    same = [name for name in distinctive if stubs[name].keys() <= functions.keys()]
    return {same[0]: "signature"} if len(same) == 1 else {}


def _resembles_first_exercise(functions: Functions, stubs: Stubs) -> bool:
    solve = functions.get("solve", ())
    fits = len(solve) in map(len, _FIRST_SIGNATURES)
    shared = any(stub.get("solve") == solve for name, stub in stubs.items() if name != _FIRST_EXERCISE)
    return fits and (not shared or any("add" in name.lower().split("_") for name in functions))


def _answers_among(
    own: list[_Evidence], chosen: Sequence[str], class_folder: ClassFolder, by_student: bool
) -> list[_Evidence]:
    """Of one student's files, leave out helper modules, and answers to exercises that were not chosen."""
    kept = [file for file in own if len(chosen) == 1 and not by_student and _answered(file, chosen)]
    kept = kept or [file for file in own if file.result.reason != "no-answer" or _is_named(file)] or own
    for file in own:
        if file not in kept:
            is_helper = file.result.reason == "no-answer"
            why = "defines no `solve`" if is_helper else f"does not answer {chosen[0]}"
            class_folder.skipped[file.found.shown] = (
                f"{why}, unlike another file of {file.found.student.name}'s"
            )
    return kept


def _rows_for_chosen(file: _Evidence, chosen: Sequence[str]) -> list[SheetRow]:
    """A file that says it answers only other exercises is no answer, unless there is just one to judge."""
    is_other = len(chosen) > 1 and {"check call", "marker"} & set(file.exercises.values())
    return [file.row(name, "option") for name in _answered(file, chosen) or (() if is_other else chosen)]


def _answered(file: _Evidence, chosen: Sequence[str]) -> list[str]:
    return [name for name in chosen if name in file.exercises]


def _is_named(file: _Evidence) -> bool:
    return any(name_pattern(name).search(file.found.path.stem) for name in file.exercises)


def _rows_from_evidence(file: _Evidence, in_class: set[str], stubs: Stubs) -> Iterator[SheetRow]:
    for exercise, by in file.exercises.items():
        yield file.row(exercise, by)
    if file.mistyped and not {"name", "signature"} & set(file.exercises.values()):
        for name in file.mistyped:
            yield file.ungraded_row("unknown-exercise", _no_such_exercise(name))
    elif not file.exercises:
        if len(in_class) == 1:
            yield file.row(min(in_class), ASSUMED)
        elif file.result is not NOT_JUDGED:
            yield file.row("", "")
        else:
            yield file.ungraded_row("ambiguous", _ambiguity(file, stubs))


def _no_such_exercise(name: str) -> str:
    try:
        return judge.find(name).name
    except judge.ExerciseError as error:
        return str(error)


def _ambiguity(file: _Evidence, stubs: Stubs) -> str:
    solve = file.functions.get("solve")
    alike = [name for name, stub in stubs.items() if stub.get("solve") == solve]
    hint = f" Its parameters are those of {', '.join(alike)}." if alike else ""
    return (
        f"{file.found.path.name} does not say which exercise it answers.{hint} Add the line "
        "`# tilewise exercise: NAME` to it, or grade with `--exercise NAME`."
    )
