"""Runs each job in a process of its own, and stops it at its limits. This is no security sandbox."""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from tilewise.core.usage import create_shared
from tilewise.core.worker import Worker, WorkerDied, descendants, kill_all
from tilewise.grading.job import RESULT_FILE, STACK_FILE, USAGE_FILE, Job
from tilewise.grading.meter import Meter
from tilewise.grading.result import GradingResult
from tilewise.trace import Line

_MIN_FREE_MB = 10
_TICK_S = 0.02
_TICKS_BETWEEN_SCANS = 10
_STACK_DUMP_S = 10
"""The longest that a process gets, to write down where it was."""
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


class JobRunner:
    """Runs one job at a time. `stop()` may be called from another thread."""

    def __init__(self, may_fork: bool = True) -> None:
        self._may_fork = may_fork
        self._worker: Worker | None = None
        self._stopped = threading.Event()

    def __enter__(self) -> JobRunner:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_worker()

    def stop(self) -> None:
        """Kills the running job and refuses further ones. What `run` then returns means nothing."""
        self._stopped.set()
        if (worker := self._worker) is not None:
            worker.kill()

    def run(self, job: Job) -> GradingResult:
        """Returns the result of `job`. Raises RuntimeError if no worker can start."""
        with tempfile.TemporaryDirectory(prefix="tilewise-", ignore_cleanup_errors=True) as folder:
            scratch = Path(folder)
            try:
                usage = create_shared(scratch / USAGE_FILE)
                start = self._start(job, scratch)
                exceeded = self._watch(start["pid"], Meter(job, start["seconds"], start["resident"], usage))
                del usage  # Windows cannot delete a file that is mapped.
                status = self._exit_status(start["forked"])
            except BaseException:
                self._close_worker()
                raise
            result = _read_result(job, scratch, exceeded, status, start["seconds"])
            # A right answer fails too if its result, or a compiler's output, cannot be written.
            if not result.score and shutil.disk_usage(scratch).free < _MIN_FREE_MB * 10**6:
                return GradingResult("ungraded", "internal", f"The disk that holds {scratch.parent} is full.")
            return result

    def _start(self, job: Job, scratch: Path) -> dict[str, Any]:
        if self._worker is None or not self._worker.is_running:
            self._close_worker()
            self._worker = _start_worker(job, self._may_fork)
        if self._stopped.is_set():  # Checked only now, since `stop` cannot kill a worker that it did not see.
            raise RuntimeError("Grading was stopped.")
        try:
            return dict(self._worker.ask([asdict(job), str(scratch)]))
        except WorkerDied as log:
            last_line = str(log).strip().rpartition("\n")[2]
            raise RuntimeError(f"The judge could not start on {job.exercise}. {last_line}".strip()) from None

    def _exit_status(self, forked: bool) -> int:
        assert self._worker
        if forked:
            with suppress(WorkerDied):
                return int(self._worker.ask("reap"))
        # On Windows the worker is a virtual environment's launcher, which ends a moment later.
        return self._close_worker(grace_s=5)

    def _watch(self, pid: int, meter: Meter) -> str:
        """Waits for the job to end, and kills all that it started. Returns the limit it passed, if any."""
        assert self._worker
        processes: set[psutil.Process] = set()
        exceeded = ""
        try:
            process = psutil.Process(pid)
            processes.add(process)
            for tick in itertools.count():
                if process.status() == psutil.STATUS_ZOMBIE or self._stopped.wait(_TICK_S):
                    break
                if not self._worker.is_running:
                    break
                if tick % _TICKS_BETWEEN_SCANS == 0:
                    processes = {member for member in processes if member.is_running()}
                    processes |= descendants(self._worker.pid)
                if exceeded := meter.sample(processes):
                    if exceeded != "memory":
                        _end_with_stack_dump(process)
                    break
        except psutil.NoSuchProcess:
            pass
        finally:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
            kill_all(processes)
        return exceeded

    def _close_worker(self, grace_s: float = 0) -> int:
        worker, self._worker = self._worker, None
        return worker.close(grace_s) if worker else 0


def _start_worker(job: Job, may_fork: bool) -> Worker:
    environment = os.environ | _ONE_THREAD | {"MPLBACKEND": "agg", "PYTHONIOENCODING": "utf-8:replace"}
    environment.pop("TILEWISE_SKIP", None)
    if job.gpu_seconds is None:
        environment |= {"TILEWISE_BACKEND": "emulator", "CUDA_VISIBLE_DEVICES": "-1"}
    if own_exercises := environment.get("TILEWISE_EXERCISES"):
        environment["TILEWISE_EXERCISES"] = os.path.abspath(own_exercises)
    mode = "fork" if may_fork else "once"
    return Worker(["-m", "tilewise.grading.worker", str(os.getpid()), mode], environment)


def _end_with_stack_dump(process: psutil.Process) -> None:
    """Sends the signal on which the worker writes down where it is, and ends."""
    if sys.platform != "win32":
        process.send_signal(signal.SIGUSR1)
        deadline = time.monotonic() + _STACK_DUMP_S
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(_TICK_S)


def _read_result(job: Job, scratch: Path, exceeded: str, status: int, seconds: float) -> GradingResult:
    if exceeded == "memory":
        return job.failure("memory", f"was stopped for using over {job.memory_mb:,} MB.")
    where = _where(job, scratch / STACK_FILE)
    if exceeded == "timeout":
        advice = "Look for a loop that never ends."
        return job.failure("timeout", f"was stopped after {seconds:g} s{where}. {advice}")
    if exceeded == "judge":
        problem = f"{job.name} may well be right, but its kernels took too long to emulate{where}."
        return GradingResult("ungraded", "unsupported", problem)
    if status == 0:
        with suppress(OSError, ValueError, TypeError):
            return GradingResult(**json.loads((scratch / RESULT_FILE).read_text("ascii")))
    # Windows reports a crash as a large status, and other systems as minus the signal's number.
    if 0 <= status < 256:
        problem = f"ended the program (exit status {status}) before it was judged. `solve` must return."
        return job.failure("exited", problem)
    cause = signal.strsignal(-status) if status < 0 else f"status {status:#x}"
    return job.failure("crashed", f"crashed Python ({cause}){where}.")


def _where(job: Job, stack: Path) -> str:
    """Returns the student's innermost line in faulthandler's dump, which escapes all but ASCII."""
    escaped = re.escape(job.name.encode("ascii", "backslashreplace").decode())
    with suppress(OSError):
        if frame := re.search(rf'File "(?:(cell \d+)|{escaped})", line (\d+)', stack.read_text("latin-1")):
            return f", at {Line(frame[1] or job.name, int(frame[2]), '')}"
    return ""
