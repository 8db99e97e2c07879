"""The CSV of scores. docs/instructors/grading.md describes the format."""

import csv
import functools
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tilewise.grading.result import GradingResult
from tilewise.grading.students import Student, StudentFile

FORMATS = ("tilewise-grades/1", "tilewise-grades/2")
COLUMNS = ("student", "exercise", "score", "status", "reason", "file", "matched_by", "feedback", "format")
STUDENT_COLUMNS = ("student_id", "late")
"""What format 2 adds."""
MAX_CELL_CHARACTERS = 8_000
"""Well under Excel's 32,767 characters."""
NOT_JUDGED = GradingResult("ungraded", "interrupted", "Grading was stopped before this answer was judged.")

_LATE = {True: "yes", False: "no", None: ""}
_MONTHS = """
    jan january feb february mar march apr april may jun june jul july aug august sep sept september oct
    october nov november dec december januar februar mär mrz märz mai juni juli okt oktober dez dezember
    janv janvier févr février mars avr avril juin juil juillet août octobre novembre déc décembre
    ene enero febrero marzo abr abril mayo junio julio ago agosto septiembre octubre noviembre dic diciembre
"""
_IN_NUMBERS_AND_DATES = {*_MONTHS.split(), "e", "t", "z", "a", "p", "am", "pm"}
_TRUTH_VALUES = {"true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso"}


@dataclass
class SheetRow:
    """One file's result for one exercise."""

    found: StudentFile
    exercise: str
    matched_by: str
    result: GradingResult = NOT_JUDGED
    notes: list[str] = field(default_factory=list)
    """These end the feedback, whatever the result."""

    @property
    def noted_result(self) -> GradingResult:
        return functools.reduce(GradingResult.with_note, self.notes, self.result)


def rows_by_student(rows: Iterable[SheetRow]) -> dict[Student, list[SheetRow]]:
    """Returns each student's rows, in their order."""
    grouped: dict[Student, list[SheetRow]] = {}
    for row in rows:
        grouped.setdefault(row.found.student, []).append(row)
    return grouped


@functools.lru_cache(maxsize=50_000)  # The sheet is written again after each answer.
def escape_cell(value: str) -> str:
    """Returns `value`, with an apostrophe in front if a spreadsheet would make anything but text of it."""
    value = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f]", "", value.encode(errors="replace").decode())
    if len(value) > MAX_CELL_CHARACTERS:
        value = value[: MAX_CELL_CHARACTERS - 1] + "…"
    # A program that expects another separator splits the cell here, and would find a formula.
    value = re.sub(r'(?<=[,;\t\n])(?="*[=+@-])', " ", value)
    plain = unicodedata.normalize("NFKC", value).strip().casefold()
    is_formula = plain.startswith(tuple("=+-@#'")) or value.startswith(("\t", "\n"))
    is_number = re.search(r"\d", plain) and set(re.findall(r"[^\W\d]+", plain)) <= _IN_NUMBERS_AND_DATES
    return f"'{value}" if is_formula or is_number or plain in _TRUTH_VALUES else value


def csv_bytes(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    """Returns a CSV file. Without the byte-order mark, Excel reads UTF-8 as the system's code page."""
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def score_sheet(rows: Iterable[SheetRow], by_student: bool, separator: str = ",") -> bytes:
    """Returns the CSV: in format 2 if it has one row for each student and exercise, and else in format 1."""
    lines: list[Sequence[object]] = [COLUMNS + STUDENT_COLUMNS * by_student]
    for row in rows:
        result, student = row.noted_result, row.found.student
        names = [escape_cell(student.name), escape_cell(row.exercise)]
        rest = [escape_cell(row.found.shown), row.matched_by, escape_cell(result.text), FORMATS[by_student]]
        more = [escape_cell(student.id), _LATE[student.late]] * by_student
        lines.append([*names, result.score, result.status, result.reason, *rest, *more])
    return csv_bytes(lines, separator)
