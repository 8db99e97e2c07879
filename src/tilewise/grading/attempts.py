"""Of a student's files, chooses the one that counts for each exercise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tilewise.grading.result import GradingResult
from tilewise.grading.sheet import NOT_JUDGED, SheetRow, rows_by_student
from tilewise.grading.students import Student, StudentFile

_BEST_FIRST = ("passed", "ungraded", "failed", "error")
_NO_ATTEMPT = ("unsolved", "no-answer")


def one_row_each(
    students: Mapping[Student, str], rows: Sequence[SheetRow], exercises: Sequence[str]
) -> list[SheetRow]:
    """Returns a row for each student and exercise.

    Args:
        students: Each with why some of their work cannot be judged, if so.
        rows: One for each exercise that each file answers, or with no exercise if that is unknown.
        exercises: Those of the homework.
    """
    by_student = rows_by_student(map(_unreadable_is_ungraded, rows))
    chosen = []
    for student, problem in students.items():
        own = by_student.get(student, [])
        # A report beside the code is no sign of an answer. A report in place of any code is.
        if any(row.result.reason not in _NO_ATTEMPT and row.result is not NOT_JUDGED for row in own):
            problem = ""
        for exercise in exercises:
            if candidates := [row for row in own if row.exercise in (exercise, "")]:
                row = replace(_choose(candidates), exercise=exercise)
            else:
                row = empty_row(student, exercise, f"No file answers {exercise}." if own else "")
            if problem and row.result is not NOT_JUDGED:
                row.result = GradingResult("ungraded", "unreadable", problem)
            chosen.append(row)
    return chosen


def empty_row(student: Student, exercise: str, text: str = "") -> SheetRow:
    """Returns the row of a student who has no file for `exercise`. With `text`, they have other files."""
    result = GradingResult("error", "no-answer" if text else "no-file", text or "No answer was handed in.")
    return SheetRow(StudentFile(Path(), "", student, True), exercise, "", result)


def _unreadable_is_ungraded(row: SheetRow) -> SheetRow:
    is_unreadable = row.result.reason == "unreadable"
    return replace(row, result=replace(row.result, status="ungraded")) if is_unreadable else row


def _choose(candidates: Sequence[SheetRow]) -> SheetRow:
    """A starter file is no attempt, and a later upload replaces an earlier one. Then the best counts."""
    attempts = [row for row in candidates if row.result.reason not in _NO_ATTEMPT]
    if not attempts:
        return min(candidates, key=lambda row: _NO_ATTEMPT.index(row.result.reason))
    uploads = [row.found.upload for row in attempts]
    latest = {upload.name: upload for upload in sorted(uploads)}.values()
    current = [row for row in attempts if row.found.upload in latest]
    best = min(current, key=lambda row: (_BEST_FIRST.index(row.result.status), -row.found.upload.number))
    notes = list(best.notes)
    for row in attempts:
        if row.found.upload not in latest:
            notes.append(f"{row.found.shown} is an earlier attempt, and does not count.")
        elif row is not best and row.exercise and best.result.score is not None:
            notes.append(f"{row.found.shown} was judged too. The better result counts.")
    return replace(best, notes=notes)
