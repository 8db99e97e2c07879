"""What runs on Gradescope: judges one submission, and writes `results.json`."""

from __future__ import annotations

import dataclasses
import itertools
import json
import sys
import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilewise import judge
from tilewise.grading.folder import scan_student
from tilewise.grading.marking import Limits, Marking
from tilewise.grading.result import GradingResult
from tilewise.homework.handout import Handout

SETTINGS = "autograder.json"
FORMAT = 1
JUDGE_MB = 2000
"""What Python, PyTorch and the judge's cases may take, beside an answer's own. The book's peak at 1,530."""
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
"""Where a container's limit is, in versions 2 and 1 of Linux's control groups."""


@dataclass(frozen=True)
class Settings:
    """What the instructor chose. It is read only by the copy of Tilewise that is in the same zip file."""

    points: dict[str, float]
    seconds: float
    memory_mb: int

    @property
    def container_mb(self) -> int:
        """With less memory, the system could kill a right answer, and that would look like its crash."""
        return JUDGE_MB + self.memory_mb

    def record(self) -> dict[str, Any]:
        """Returns what `autograder.json` holds."""
        return {"format": FORMAT, **dataclasses.asdict(self)}


def run(root: Path) -> None:
    """Judges `root/submission` by the handout in `root/source`."""
    handout = Handout.read(root / "source")
    handout.use()
    stored = json.loads((root / "source" / SETTINGS).read_bytes())
    settings = Settings(stored["points"], stored["seconds"], stored["memory_mb"])

    def report(results: Mapping[str, GradingResult]) -> None:
        draft = root / "results" / "results.json.new"
        draft.parent.mkdir(exist_ok=True)
        draft.write_text(json.dumps(_results(results, settings.points), indent=1) + "\n", "utf-8")
        draft.replace(draft.with_suffix(""))

    def report_none(reason: str, text: str) -> None:
        report(dict.fromkeys(handout.exercises, GradingResult("ungraded", reason, text)))

    if (limit_mb := _memory_limit_mb()) < settings.container_mb:
        report_none(
            "internal",
            f"The autograder has {limit_mb:,.0f} MB of memory, and needs {settings.container_mb:,}. "
            "An instructor must raise that under Autograder Settings, and then regrade.",
        )
        return
    report_none("interrupted", "The autograder was stopped before it finished.")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            marking = Marking(
                scan_student(root / "submission", Path(scratch)), handout.exercises, by_student=True
            )
            # One answer at a time, since the container has the memory for one.
            steps = marking.run(Limits(settings.seconds, settings.memory_mb, max_jobs=1))
            for _ in itertools.chain([None], steps):
                rows = {row.exercise: row.noted_result for row in marking.sheet_rows()}
                report({name: rows[name] for name in handout.exercises})
    except Exception as error:
        traceback.print_exc()  # Only instructors see it.
        report_none("internal", f"The autograder failed: {type(error).__name__}: {error}")


def _memory_limit_mb() -> float:
    limits = [path.read_text().strip() for path in MEMORY_LIMITS if path.exists()]
    return min((int(limit) / 10**6 for limit in limits if limit.isdecimal()), default=float("inf"))


def _results(results: Mapping[str, GradingResult], points: Mapping[str, float]) -> dict[str, Any]:
    tests = [_test(name, result, points[name]) for name, result in results.items()]
    passed = sum(result.status == "passed" for result in results.values())
    output = f"{passed} of {len(results)} passed."
    if ungraded := [name for name, result in results.items() if result.score is None]:
        output += (
            f" Not judged, and so not yet in your score: {', '.join(ungraded)}. The reason is below. "
            "If you cannot correct it, tell your instructor."
        )
    # Gradescope would otherwise read `output` as HTML.
    return {
        "score": sum(test.get("score", 0) for test in tests),
        "output": output,
        "output_format": "text",
        "tests": tests,
    }


def _test(name: str, result: GradingResult, points: float) -> dict[str, Any]:
    judged = result.score is not None
    return {
        "name": f"{judge.find(name).title} ({name})" + ("" if judged else ": not judged"),
        **({"score": points * bool(result.score), "max_score": points} if judged else {}),
        "status": "passed" if result.score else "failed",
        "output": result.text,
        "output_format": "text",
        "tags": [result.status],
        "extra_data": {"exercise": name, "status": result.status, "reason": result.reason},
    }


if __name__ == "__main__":
    run(Path(sys.argv[1]))
