"""A class while it is judged: a row for each answer, and from those the rows that count."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

from tilewise import judge
from tilewise.grading import attempts, pool
from tilewise.grading.job import Job
from tilewise.grading.matching import ASSUMED, match
from tilewise.grading.result import GradingResult
from tilewise.grading.sheet import NOT_JUDGED, SheetRow
from tilewise.grading.students import ClassFolder


@dataclass(frozen=True)
class Limits:
    """How the answers are run."""

    seconds: float
    """For one answer."""
    memory_mb: int
    """For one answer."""
    max_jobs: int | None = None
    """How many to judge at once, or None to suit the machine."""


class Marking:
    """Matches a class's files to exercises, and judges them.

    Args:
        class_folder: The class.
        chosen: The exercises to judge. If empty, each file is matched to its own.
        by_student: Whether the sheet has one row for each student and exercise, or one for each answer.
    """

    def __init__(self, class_folder: ClassFolder, chosen: Sequence[str], by_student: bool) -> None:
        self.by_student = by_student
        self.answers = match(class_folder, chosen, by_student)
        self._students, self._book = class_folder.students, [*judge.exercises(), ""]
        answered = {row.exercise for row in self.answers} - {""}
        self.exercises = list(chosen) or sorted(answered, key=self._book.index)
        self._add_notes()
        self._waiting = defaultdict(list)  # A group's file is judged once.
        for row in self.answers:
            if row.result is NOT_JUDGED:
                self._waiting[row.found.path, row.exercise].append(row)

    @property
    def job_count(self) -> int:
        return len(self._waiting)

    def run(self, limits: Limits, draw: bool = False) -> Generator[None, None, None]:
        """Judges the answers, and yields after each. Closing the generator stops the rest."""
        groups = list(self._waiting.values())
        jobs = {
            index: Job(
                str(row.found.path),
                row.exercise,
                limits.seconds,
                limits.memory_mb,
                siblings=row.found.in_own_folder,
                draw=draw,
            )
            for index, (row, *_) in enumerate(groups)
        }
        with closing(pool.run_all(jobs, limits.max_jobs or pool.default_size(limits.memory_mb))) as finished:
            for index, result in finished:
                for row in groups[index]:
                    row.result = result
                yield

    def sheet_rows(self) -> list[SheetRow]:
        """Returns the rows as they stand, sorted by student and then in the book's order."""
        if self.by_student:
            rows = attempts.one_row_each(self._students, self.answers, self.exercises or [""])
        else:
            rows = self.answers + self._rows_without_files()

        def place(row: SheetRow) -> tuple[str, str, str, int, str]:
            student = row.found.student
            return (
                student.name.casefold(),
                student.name,
                student.id,
                self._book.index(row.exercise),
                row.found.shown,
            )

        return sorted(rows, key=place)

    def _add_notes(self) -> None:
        files = defaultdict(list)
        for row in self.answers:
            files[row.found.student, row.exercise].append(row.found.shown)
        for row in self.answers:
            others = [file for file in files[row.found.student, row.exercise] if file != row.found.shown]
            if others and row.exercise and not self.by_student:
                row.notes.append(f"{others[0]} answers {row.exercise} too, and has its own row.")
            if row.matched_by == ASSUMED and row.result is NOT_JUDGED:
                row.notes.append(f"the file does not say what it answers, and was judged as {row.exercise}.")

    def _rows_without_files(self) -> list[SheetRow]:
        exercise = self.exercises[0] if len(self.exercises) == 1 else ""
        with_files = {row.found.student for row in self.answers}
        rows = [
            attempts.empty_row(student, exercise) for student in self._students if student not in with_files
        ]
        for row in rows:
            if problem := self._students[row.found.student]:
                row.result = GradingResult("ungraded", "unreadable", problem)
        return rows
