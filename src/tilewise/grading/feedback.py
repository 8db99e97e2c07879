"""A page for each student, with the judge's words and the figure of each failure."""

import base64
import re
import string
from collections.abc import Sequence
from html import escape
from importlib import resources
from pathlib import Path

from tilewise import judge
from tilewise.grading.output import OutputFile, numbered
from tilewise.grading.sheet import SheetRow, rows_by_student
from tilewise.grading.students import Student
from tilewise.judge import display

_STATUS = {
    "passed": "✓ passed",
    "failed": "✗ failed",
    "error": "✗ nothing to judge",
    "ungraded": "? not graded yet",
}


def make_folder(folder: Path) -> None:
    """Makes the folder for the pages. Raises ValueError unless it is new or empty."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ValueError(f"{folder} is not empty. Name a new folder for the feedback.")
    except OSError as error:
        raise ValueError(f"{folder} cannot be made: {error.strerror}.") from None


def write(folder: Path, rows: Sequence[SheetRow]) -> None:
    """Writes one page for each student. It needs no other file, and runs no script."""
    template = string.Template((resources.files("tilewise.grading") / "feedback.html").read_text("utf-8"))
    for student, own in rows_by_student(rows).items():
        passed = sum(bool(row.result.score) for row in own)
        page = template.substitute(
            name=escape(student.name),
            summary=f"{passed} of {len(own)} passed." + " Handed in late." * bool(student.late),
            styles=display.styles(),
            sections="\n".join(map(_section, own)),
        )
        OutputFile(numbered(folder / _file_name(student)), page.encode(errors="replace"))


def _file_name(student: Student) -> str:
    parts = (re.sub(r"[^\w@]+", "-", part).strip("-")[:28] for part in (student.name, student.id))
    return "_".join(filter(None, dict.fromkeys(parts))).lstrip("@") + "_feedback.html"


def _section(row: SheetRow) -> str:
    result = row.noted_result
    title = f"{judge.find(row.exercise).title} ({row.exercise})" if row.exercise else row.found.path.name
    status = {"ungraded": "error", "error": "failed"}.get(result.status, result.status)
    body = display.paragraphs(result.text.split("\n\n"))
    if result.figure:
        # The student's own process drew it. As an image it cannot run a script.
        image = base64.b64encode(result.figure.encode(errors="replace")).decode()
        body += f'<img src="data:image/svg+xml;base64,{image}" alt="A figure of the failure described above">'
    return (
        f'<h2>{escape(title)}</h2>\n<div class="tw-verdict" data-status="{status}">'
        f'<p class="tw-verdict-title">{_STATUS[result.status]}</p>{body}</div>'
    )
