"""A course's list of students, as Canvas, Moodle or GitHub Classroom exports it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tilewise.core.text import read_source
from tilewise.grading.exports import CANVAS, CLASSROOM, MOODLE
from tilewise.grading.students import ClassFolder, Student

MAX_MB = 20
_COLUMNS = {
    CANVAS: {"ID", "Section"},
    MOODLE: {"Identifier", "Status", "Grade", "Last modified (grade)"},
    CLASSROOM: {"identifier", "github_username"},
}
_OTHER_NAMES = (
    "SIS User ID",
    "SIS Login ID",
    "Email address",
    "ID number",
    "Username",
    "github_username",
    "name",
)

Cells = dict[str, str]


@dataclass(frozen=True)
class Member:
    """One row of a roster."""

    student: Student
    cells: Cells = field(compare=False)

    @property
    def group(self) -> str:
        return self.cells.get("Group") or self.cells.get("group_name", "")


@dataclass(frozen=True)
class Roster:
    """Canvas's gradebook, Moodle's grading worksheet, or GitHub Classroom's roster."""

    path: Path
    system: str
    rows: list[Cells]
    members: list[Member]


def read(path: Path) -> Roster:
    """Reads a roster. Raises ValueError, naming the cause, if the file is none."""
    try:
        if path.stat().st_size > MAX_MB * 10**6:
            raise ValueError(f"{path} is larger than {MAX_MB} MB, which is the limit for a roster.")
        text = read_source(path).lstrip("\n")
        text = re.sub(r"\Asep=.\n", "", text)  # Excel's own way to name the separator.
        separator = max(",;\t", key=text.partition("\n")[0].count)
        header, *lines = list(csv.reader(io.StringIO(text), delimiter=separator, strict=True)) or [[]]
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{path} is not plain text. Download it again, or save it as CSV.") from None
    except csv.Error as error:
        raise ValueError(f"{path} is a damaged CSV file: {error}.") from None
    header = [name.strip() for name in header]
    system = next((system for system, columns in _COLUMNS.items() if columns <= set(header)), None)
    if not system:
        raise ValueError(
            f"{path} is not Canvas's gradebook, Moodle's grading worksheet in English, or GitHub Classroom's "
            "roster. Give the CSV file as that system exports it."
        )
    blank = dict.fromkeys(header, "")
    rows = [blank | dict(zip(header, map(str.strip, line), strict=False)) for line in lines]
    members = [Member(student, row) for row in rows if (student := _student(system, row))]
    if not members:
        raise ValueError(f"{path} lists no students.")
    return Roster(path, system, rows, list(dict.fromkeys(members)))


def _student(system: str, row: Cells) -> Student | None:
    if system == CANVAS:
        name = row.get("Student") or f"{row.get('LastName', '')}, {row.get('FirstName', '')}"
        return Student(name, row["ID"]) if row["ID"].isdecimal() else None
    if system == MOODLE:
        number = re.search(r"\d+$", row["Identifier"])
        late = bool(re.search(r"\d \w+ late\b", row["Status"]))
        return number and Student(row.get("Full name") or row["Identifier"], number[0], late)
    name = row["identifier"] or row["github_username"]
    return Student(name, row["github_username"]) if name else None


def link(roster: Roster, class_folder: ClassFolder) -> tuple[dict[Student, Member], list[Student]]:
    """Gives the class's students their names from the roster, and adds those who handed in nothing.

    Returns each student who handed in work with their row of the roster, and those who have no row.
    """
    found = {student: _members_for(student, roster, class_folder.system) for student in class_folder.students}
    if not any(found.values()):
        raise ValueError(f"None of these students is in {roster.path}. Is it of this course and assignment?")
    late = {member: student.late for student, members in found.items() for member in members}
    people = {
        member: Student(member.student.name, member.student.id, member.student.late if flag is None else flag)
        for member, flag in late.items()
    }
    strangers = [student for student, members in found.items() if not members]
    # Canvas files a group's work under the group's name and one member's id, and does not list the others.
    has_groups = class_folder.system == roster.system == CANVAS and any(
        _letters(student.name) != _letters(members[0].student.name)
        for student, members in found.items()
        if members
    )
    class_folder.identify({student: [people[one] for one in own] for student, own in found.items() if own})
    doubt = "No work is under this name, but some is under a group's name or one that the roster lacks."
    for member in roster.members:
        if member not in people and member.student.name != "Student, Test":  # Canvas's own test account.
            class_folder.students[member.student] = doubt if strangers or has_groups else ""
    return {student: member for member, student in people.items()}, strangers


def _members_for(student: Student, roster: Roster, system: str) -> Sequence[Member]:
    # A group's number may equal some student's, so groups come first.
    if group := [
        one for one in roster.members if one.group and _letters(one.group) == _letters(student.name)
    ]:
        return group
    if system == roster.system:
        return [
            one for one in roster.members if student.id and one.student.id.casefold() == student.id.casefold()
        ]
    for clue in filter(None, (student.id, student.name)):
        same = [one for one in roster.members if _is_known_as(one, clue)]
        if len(same) == 1:
            return same
    return []


def _is_known_as(member: Member, clue: str) -> bool:
    others = (member.cells.get(column, "").casefold() for column in _OTHER_NAMES)
    return clue.casefold() in others or sorted(_words(clue)) == sorted(_words(member.student.name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold())


def _letters(name: str) -> str:
    return "".join(_words(name))
