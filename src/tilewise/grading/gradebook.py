"""The file of totals that Canvas or Moodle imports."""

import re
from collections.abc import Mapping, Sequence

from tilewise.grading.exports import CANVAS
from tilewise.grading.roster import Member, Roster
from tilewise.grading.sheet import SheetRow, csv_bytes, escape_cell, rows_by_student
from tilewise.grading.students import Student

_ASSIGNMENT = re.compile(r"(.*) \((\d+)\)", re.DOTALL)
"""A column of Canvas's gradebook: an assignment's title and id."""
_MODIFIED = "Last modified (grade)"


class Gradebook:
    """Raises ValueError, before anything is judged, unless `roster` says what the assignment is out of.

    Args:
        roster: Canvas's or Moodle's.
        assignment: For Canvas, the title or id of an assignment. Without it there must be just one.
    """

    def __init__(self, roster: Roster, assignment: str | None) -> None:
        self.system = roster.system
        if roster.system == CANVAS:
            self._column = _canvas_column(roster, assignment)
            rows = (row for row in roster.rows if "Points Possible" in row.values())
            most = next(rows, {}).get(self._column, "")
        else:
            self._column, cells = "Grade", roster.members[0].cells
            most = next((value for name, value in cells.items() if name.lower() == "maximum grade"), "")
        if not (number := re.fullmatch(r"([\d., ]*?\d)(?:[.,](\d\d?))?", most)) or not re.search(
            "[1-9]", most
        ):
            raise ValueError(
                f"{roster.path} gives the assignment no maximum in points. Set one in {roster.system}, and "
                "export the file again."
            )
        self.maximum = float(f"{re.sub('[., ]', '', number[1])}.{number[2] or 0}")

    def file(
        self, rows: Sequence[SheetRow], members: Mapping[Student, Member], points: Mapping[str, float]
    ) -> bytes:
        """Returns the CSV, with those of `members` who have a score for every exercise.

        The others have no row at all, since Canvas takes an empty cell as an order to delete the grade.
        """
        # Moodle compares the time with its own, so as not to overwrite a grade that was changed since.
        names = ["ID", "Section"] if self.system == CANVAS else ["Full name", _MODIFIED]
        lines = [["Student" if self.system == CANVAS else "Identifier", *names, self._column]]
        for student, own in rows_by_student(rows).items():
            if student in members and all(row.result.score is not None for row in own):
                earned = sum(points[row.exercise] for row in own if row.result.score)
                grade = f"{self.maximum * earned / sum(points.values()):.2f}"
                lines.append([*self._identity(members[student]), grade])
        lines[0][-1] = re.sub(r"^[=+\-@\s]+", "", self._column)  # Canvas goes by the id at its end.
        return csv_bytes(lines)

    def _identity(self, member: Member) -> list[str]:
        student = member.student
        if self.system == CANVAS:
            return [escape_cell(student.name), student.id, escape_cell(member.cells["Section"])]
        modified = member.cells[_MODIFIED]
        return [
            f"Participant {student.id}",
            escape_cell(student.name),
            modified if modified[:1].isalnum() else "",
        ]


def _canvas_column(roster: Roster, assignment: str | None) -> str:
    columns = [found for name in roster.rows[0] if (found := _ASSIGNMENT.fullmatch(name))]
    wanted = [
        one
        for one in columns
        if not assignment or assignment.casefold() in map(str.casefold, (one[0], *one.groups()))
    ]
    if len(wanted) != 1:
        listed = "; ".join(one[0] for one in wanted or columns) or "none"
        raise ValueError(
            f"Name one assignment of {roster.path}, by title or id, with --assignment. It has: {listed}."
        )
    return wanted[0][0]
