"""What a worker is asked to do."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from tilewise.grading.result import GradingResult

RESULT_FILE = "result.json"
STACK_FILE = "stack.txt"
"""Where Python writes what the code was doing when it crashed or ran out of time."""
USAGE_FILE = "usage.bin"
MAX_WRITE_MB = 256
MAX_JUDGE_SECONDS = 600
"""For the judge's own work on one answer, the emulation of its kernels included."""


def private_bytes(process: psutil.Process) -> int:
    """Returns the memory that `process` uses, less the pages of libraries and other files.

    Those come and go as the system likes, and a fork starts without them.
    """
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


@dataclass(frozen=True)
class Job:
    """One file to judge as an answer to one exercise, and its limits."""

    path: str
    exercise: str
    seconds: float
    """For the answer's own code."""
    memory_mb: int
    """Beyond what Python, PyTorch and the judge's cases take."""
    gpu_seconds: float | None = None
    """The time limit if there is a GPU to use. None keeps to the emulator."""
    siblings: bool = False
    """Whether the file may import the modules beside it."""
    draw: bool = False
    """Whether a failure comes with its figure."""

    @property
    def name(self) -> str:
        return Path(self.path).name

    def failure(self, reason: str, what_it_did: str) -> GradingResult:
        """Returns the result of a file that failed before the judge could give a verdict."""
        return GradingResult("failed", reason, f"{self.name} {what_it_did}")
