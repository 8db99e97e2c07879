"""Judges one file's answer to one exercise. This runs the student's code, so only a worker calls it."""

import ast
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tilewise import judge
from tilewise.core import languages, stand_in
from tilewise.errors import FigureRequest
from tilewise.grading import loading
from tilewise.grading.files import SubmissionError
from tilewise.grading.labels import ExerciseLabel
from tilewise.grading.result import GradingResult, Status
from tilewise.grading.submission import AnswerCode, Submission
from tilewise.judge.evaluate import evaluate
from tilewise.stand_in.device import standing_in


def judge_file(path: Path, exercise: str, gpu: bool, draw: bool = False) -> GradingResult:
    """Returns the result of a file's answer, or the reason that it has none.

    Args:
        path: The student's file.
        exercise: The exercise's name.
        gpu: Whether the judge may use a GPU.
        draw: Whether a failure comes with its figure.
    """
    try:
        submission = Submission(path)
        label = submission.locate(exercise)
    except SubmissionError as error:
        return error.result
    result = _judge_best_version(submission, label, exercise, gpu, draw)
    if submission.exercises and exercise not in submission.exercises:
        said = f"the file says that it answers {', '.join(submission.exercises)}"
        return result.with_note(f"{said}, but its `solve` was judged as {exercise}.")
    return result


def _judge_best_version(
    submission: Submission, label: ExerciseLabel, exercise: str, gpu: bool, draw: bool
) -> GradingResult:
    checked = None
    try:
        checked = submission.checked(label)
        result = _judge_version(submission, checked, exercise, gpu, draw)
    except SubmissionError as error:
        result = error.result

    # A file cannot show whether its author ran the check again after a change further down.
    with suppress(SubmissionError):
        revised = submission.revised(label)
        new = revised.needed - checked.needed if checked else revised.needed
        if changes := [statement for statement in revised.statements if statement in new]:
            where = changes[-1].cell.line(changes[-1].line)
            if not result.score:
                second = _judge_version(submission, revised, exercise, gpu, draw)
                if second.score or result.reason == "unsolved":
                    return second.with_note(f"this is the answer as changed below its check, at {where}.")
            return result.with_note(f"this is the answer as it was checked, before the change at {where}.")
    return result


def _judge_version(
    submission: Submission, answer: AnswerCode, exercise: str, gpu: bool, draw: bool
) -> GradingResult:
    with standing_in(), stand_in.lenient():
        try:
            loaded = loading.load(submission, answer)
        except loading.ExitedWhileLoading as error:
            advice = 'This stops the file while it loads. Move it under `if __name__ == "__main__":`.'
            return GradingResult("failed", "exited", f"{error}\n{advice}")
        is_function = callable(loaded.solve) or _is_from_magic_cell(loaded.solve)
        verdict, figure = evaluate(judge.find(exercise), loaded.solve, gpu) if is_function else (None, None)
    if loaded.lacks_gpu and not verdict:
        return GradingResult(
            "ungraded", "unsupported", f"This answer needs a GPU to load. {loaded.faults[0]}"
        )
    if verdict is None:
        problem = f"`{answer.expression}` in {submission.path.name} is not a function."
        return GradingResult("error", "load", loaded.faults[0] if loaded.faults else problem)
    # What the emulator cannot run may well be right.
    status: Status = "ungraded" if verdict.reason == "unsupported" else verdict.status
    text = verdict.headline if verdict.passed and not gpu else str(verdict)
    result = GradingResult(status, verdict.reason, text)
    if result.status == "failed" and _is_stub(submission, answer, loaded.solve, exercise):
        result = GradingResult("failed", "unsolved", result.text).with_note("this is the stub, unchanged.")
    elif draw and figure:
        result = replace(result, figure=_as_svg(figure))
    for fault in loaded.faults[:1]:
        result = result.with_note(f"a line that the answer depends on failed. {fault}")
    for ignored in loaded.ignored[:1]:
        result = result.with_note(f"a line that the answer does not need failed. {ignored}")
    return result


def _as_svg(request: FigureRequest) -> str:
    from tilewise.judge import drawing

    # An exercise's own figure may fail, and that must not change the result.
    with suppress(Exception):
        drawing.draw(request).save(path := Path("failure.svg"))
        return path.read_text("utf-8")
    return ""


def _is_from_magic_cell(solve: object) -> bool:
    return any(syntax.owns(solve) for syntax in languages.syntaxes())


def _is_stub(submission: Submission, answer: AnswerCode, solve: object, exercise: str) -> bool:
    """Whether the answer is the stub. Its `solve` may not use its kernel yet, so the whole cell counts."""
    if _is_from_magic_cell(solve):
        return judge.find(exercise).syntax.is_unedited(solve, judge.find(exercise).stub)
    cells = {statement.cell for statement in answer.needed}
    beside = (step for step in submission.steps if step.cell in cells)
    latest = {frozenset(step.names.binds): step for step in [*beside, *answer.statements]}
    given = {ast.dump(step.node) for step in latest.values()}
    stub = ast.parse(judge.find(exercise).stub).body
    return all(ast.dump(node) in given for node in stub if not isinstance(node, ast.Import | ast.ImportFrom))
