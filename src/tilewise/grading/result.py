"""What became of one answer: the judge's verdict, or the reason that there is none."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

Status = Literal["passed", "failed", "error", "ungraded"]


@dataclass(frozen=True)
class GradingResult:
    """One answer's status, a short code for the reason, and the feedback."""

    status: Status
    """`error`: the file holds nothing to judge. `ungraded`: no fault of the student's; someone must look."""
    reason: str
    text: str
    figure: str = ""
    """A picture of the failure, as SVG, if one was asked for."""

    @property
    def score(self) -> int | None:
        return None if self.status == "ungraded" else int(self.status == "passed")

    @property
    def exit_status(self) -> int:
        return {"passed": 0, "failed": 1}.get(self.status, 2)

    def with_note(self, note: str) -> GradingResult:
        """Returns a copy whose feedback ends with `note`."""
        return replace(self, text=f"{self.text.rstrip()}\nNote: {note}")
