"""`tilewise grade`: a class's submissions in, a sheet of scores out."""

import signal
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from tilewise import judge
from tilewise.core.text import count, printable
from tilewise.grading import roster
from tilewise.grading.exports import CANVAS, MOODLE
from tilewise.grading.files import suffixes_in_words
from tilewise.grading.folder import scan_class
from tilewise.grading.gradebook import Gradebook
from tilewise.grading.marking import Limits, Marking
from tilewise.grading.matching import ASSUMED
from tilewise.grading.output import OutputFile, numbered
from tilewise.grading.points import read_points
from tilewise.grading.sheet import NOT_JUDGED, SheetRow, score_sheet
from tilewise.grading.students import Student

INTERRUPTED = 130


@dataclass(frozen=True)
class Request:
    """What the instructor asked for. docs/instructors/grading.md describes each option."""

    folder: Path
    exercises: Sequence[str]
    limits: Limits
    output: Path | None = None
    separator: str = ","
    is_handout: bool = False
    roster: Path | None = None
    assignment: str | None = None
    points: Sequence[str] = ()
    feedback: Path | None = None


def grade(request: Request) -> int:
    """Judges a class and writes its files. Returns 0, or 2 if some got no score, or `INTERRUPTED`."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="tilewise-class-", ignore_cleanup_errors=True) as scratch:
            return _grade(request, Path(scratch))
    finally:
        signal.signal(signal.SIGTERM, before)


def _grade(request: Request, scratch: Path) -> int:
    chosen = [judge.find(name).name for name in dict.fromkeys(request.exercises)]
    listed = roster.read(request.roster) if request.roster else None
    gradebook = (
        Gradebook(listed, request.assignment) if listed and listed.system in (CANVAS, MOODLE) else None
    )
    if not gradebook and (request.points or request.assignment):
        raise ValueError(
            "--points and --assignment shape the file for Canvas or Moodle, which needs its --roster."
        )
    class_folder = scan_class(request.folder, list(judge.exercises()), scratch)
    if class_folder.system:
        size = count(len(class_folder.students), "student")
        _print(f"This is an export from {class_folder.system}, with the work of {size}.")
    members, strangers = roster.link(listed, class_folder) if listed else ({}, [])
    marking = Marking(
        class_folder, chosen, by_student=bool(class_folder.system or listed or request.is_handout)
    )
    for path, why in sorted(class_folder.skipped.items()):
        _print(f"Skipped {path}: {why}.")
    if not (marking.answers or class_folder.system or any(class_folder.students.values())):
        raise ValueError(f"{request.folder} holds no {suffixes_in_words()} files.")
    _print_matches(marking.answers)
    # One student's stray answer to another exercise would lower everyone's total.
    if gradebook and not chosen and len(marking.exercises) != 1:
        raise ValueError("For totals, name the homework's exercises with --exercise or --handout.")
    points = read_points(request.points, marking.exercises) if gradebook else {}
    if request.feedback:
        from tilewise.grading import feedback  # It loads the figures, which the other commands do not need.

        feedback.make_folder(request.feedback)

    sheet, interrupted = _judge(marking, request)
    rows = marking.sheet_rows()
    _print_summary(rows, sheet, interrupted)
    if interrupted:
        return INTERRUPTED
    if gradebook:
        _write_gradebook(gradebook, sheet, rows, members, points)
    elif class_folder.system in (CANVAS, MOODLE):
        _print(f"For full names, and a file that {class_folder.system} imports, add --roster FILE.")
    for student in strangers:
        _print(f"{student.name} handed in work, but is not in {request.roster}.")
    if request.feedback:
        feedback.write(request.feedback, rows)
        _print(f"A page for each student is in {request.feedback}")
    return 2 * any(row.result.status == "ungraded" for row in rows)


def _judge(marking: Marking, request: Request) -> tuple[Path, bool]:
    """Keeps the sheet up to date while it judges. Returns its path, and whether judging was interrupted."""

    def contents() -> bytes:
        return score_sheet(marking.sheet_rows(), marking.by_student, request.separator)

    paths = iter([request.output]) if request.output else numbered(Path("grades.csv"))
    sheet, interrupted = OutputFile(paths, contents()), False
    try:
        with closing(marking.run(request.limits, draw=bool(request.feedback))) as steps:
            # A log gets a line now and then; a terminal gets a moving bar.
            pause = 0.1 if sys.stderr.isatty() else 10
            for _ in tqdm(steps, "Grading", marking.job_count, unit="answer", mininterval=pause):
                sheet.update(contents())
    except KeyboardInterrupt:
        interrupted = True
    sheet.update(contents(), last=True)
    return sheet.path, interrupted


def _write_gradebook(
    gradebook: Gradebook,
    sheet: Path,
    rows: Sequence[SheetRow],
    members: Mapping[Student, roster.Member],
    points: Mapping[str, float],
) -> None:
    wanted = sheet.with_name(f"{sheet.stem}-{gradebook.system.lower()}.csv")
    path = OutputFile(numbered(wanted), gradebook.file(rows, members, points)).path
    _print(f"Totals out of {gradebook.maximum:g}, to import in {gradebook.system}, are in {path}")
    left_out = {
        row.found.student: None
        for row in rows
        if row.result.score is None or row.found.student not in members
    }
    if left_out:
        _print(f"It leaves these for you to enter: {'; '.join(student.name for student in left_out)}.")


def _print(text: str) -> None:
    print(printable(text), flush=True)


def _print_matches(rows: Sequence[SheetRow]) -> None:
    evidence: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.exercise:
            evidence[row.exercise][row.matched_by] += 1
    for exercise, counts in evidence.items():
        how = ", ".join(f"{files} {by if by == ASSUMED else f'by {by}'}" for by, files in counts.items())
        _print(f"Judging as {exercise}: {how}.")
    if any(row.matched_by == ASSUMED for row in rows):
        _print("An assumed file does not say what it answers. If the assumption is wrong, use --exercise.")


def _print_summary(rows: Sequence[SheetRow], path: Path, interrupted: bool) -> None:
    counts = Counter(row.result.status for row in rows)
    ungraded = (row for row in rows if row.result.status == "ungraded" and row.result is not NOT_JUDGED)
    reasons = (
        (row.found.shown or row.found.student.name, row.result.text.splitlines()[0]) for row in ungraded
    )
    for whose, why in dict.fromkeys(reasons):
        _print(f"No score for {whose}: {why}")
    _print(
        f"{'Stopped early. ' * interrupted}{counts['passed']} passed, {counts['failed']} failed, "
        f"{counts['error']} had nothing to judge, {counts['ungraded']} ungraded. The scores are in {path}"
    )
