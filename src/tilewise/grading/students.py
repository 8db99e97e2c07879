"""A class as plain records: its students, and the files that each handed in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class Student:
    """Two students may have one name, so `id` is part of who they are."""

    name: str
    id: str = ""
    """What the export's system knows them by."""
    late: bool | None = None
    """None if the export does not say."""


@dataclass(frozen=True, order=True)
class Upload:
    """Of two uploads with one `name`, that with the greater `number` replaces the other."""

    name: str = ""
    number: int = 0


@dataclass(frozen=True)
class StudentFile:
    """A file that may hold an answer."""

    path: Path
    shown: str
    """Its path from the class's folder."""
    student: Student
    in_own_folder: bool
    names: tuple[str, ...] = ()
    """Its name, and then those of the folders around it. Any may hold an exercise's."""
    upload: Upload = field(default_factory=Upload)
    problem: str = ""
    """Why it cannot be opened, if it is an archive or a folder."""


@dataclass
class ClassFolder:
    """What a class's folder holds."""

    system: str = ""
    """The one that exported it, such as `Canvas`. Empty for a folder that was arranged by hand."""
    files: list[StudentFile] = field(default_factory=list)
    students: dict[Student, str] = field(default_factory=dict)
    """Every student. Beside each is why some of their work cannot be judged, such as a PDF, or nothing."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other file or folder was left out."""

    def identify(self, people: Mapping[Student, Sequence[Student]]) -> None:
        """Gives the work of each key to the students beside it, who are several for a group."""
        self.files = [
            replace(file, student=student)
            for file in self.files
            for student in people.get(file.student, [file.student])
        ]
        self.students = {new: why for old, why in self.students.items() for new in people.get(old, [old])}
