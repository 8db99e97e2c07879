"""The process that runs students' code. `isolation.py` starts it and watches it.

It imports PyTorch once. On Linux it then forks for each job, so that every answer gets a fresh process
at little cost. Elsewhere, and with a GPU, forking is unsafe: it does one job itself and ends.

The exchange, a line of JSON each: the job comes in; the id of the process that runs it goes out; after a
fork, any line comes in once that process is dead, and its exit status goes out. Until then it is not
reaped, so its id cannot pass to another process while the grader may still signal it.
"""

import builtins
import ctypes
import faulthandler
import functools
import itertools
import json
import os
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn, TextIO

import psutil

from tilewise import judge
from tilewise.core import languages, usage
from tilewise.core.worker import descendants, kill_all
from tilewise.grading.job import MAX_WRITE_MB, RESULT_FILE, STACK_FILE, USAGE_FILE, Job, private_bytes
from tilewise.grading.judging import judge_file
from tilewise.grading.result import GradingResult

_MAX_TEXT_CHARACTERS = 20_000
_MAX_PROMPTS = 10_000
_MAX_JUDGE_MB = 2000
_PR_SET_CHILD_SUBREAPER = 36


def serve(grader: int, may_fork: bool) -> None:
    """Runs the jobs that come in, until the input ends.

    Args:
        grader: The id of the process that watches this one.
        may_fork: False to run one job and end, even on Linux.
    """
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    _silence(0, 1)
    gpu = languages.default().activate().gpu
    forks = may_fork and sys.platform == "linux" and not gpu
    if forks:
        # Orphans come to this process and not to init, so the grader finds them among its descendants.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    while line := requests.readline():
        fields, scratch = json.loads(line)
        job = Job(**fields)
        if gpu and job.gpu_seconds:
            job = replace(job, seconds=job.gpu_seconds)
        _warm_up(job.exercise)
        start = {"forked": forks, "seconds": job.seconds, "resident": private_bytes(psutil.Process())}
        if not forks:
            threading.Thread(target=_exit_with_grader, args=[psutil.Process(grader)], daemon=True).start()
            _send(replies, start | {"pid": os.getpid()})
            _run_job(job, Path(scratch), gpu)
        if sys.platform == "linux":
            if (pid := os.fork()) == 0:
                requests.close()
                replies.close()
                os.setsid()
                _run_job(job, Path(scratch), gpu)
            try:
                _send(replies, start | {"pid": pid})
                requests.readline()
            finally:
                kill_all(descendants(os.getpid()))
            _send(replies, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


def _send(replies: TextIO, message: Any) -> None:
    print(json.dumps(message), file=replies, flush=True)


def _silence(*descriptors: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


@functools.cache
def _warm_up(exercise: str) -> None:
    """Judges the stub, so that the imports which judging sets off are on no student's clock."""
    found = judge.find(exercise)
    judge.judge(exercise, judge.solve_from(found.stub, f"answer{found.suffix}"), gpu=False)


def _exit_with_grader(grader: psutil.Process) -> None:
    """Ends this process when the grader ends, since nobody is then left to enforce the limits."""
    grader.wait()
    kill_all(descendants(os.getpid()))
    os._exit(1)


def _run_job(job: Job, scratch: Path, gpu: bool) -> NoReturn:
    own_pid, leave = os.getpid(), os._exit
    try:
        stack = (scratch / STACK_FILE).open("w")
        faulthandler.enable(stack)
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(job.seconds, file=stack)
        else:
            faulthandler.register(signal.SIGUSR1, stack, chain=True)
        usage.report_to(scratch / USAGE_FILE)
        _apply_limits(job, scratch, gpu)
        try:
            result = judge_file(Path(job.path), job.exercise, gpu=job.gpu_seconds is not None, draw=job.draw)
        except MemoryError:
            result = job.failure("memory", f"asked for more than {job.memory_mb:,} MB.")
        except KeyboardInterrupt:
            result = job.failure("exception", "raised KeyboardInterrupt.")
        except Exception:
            text = f"The judge broke down.\n{traceback.format_exc(-3)}"
            result = GradingResult("ungraded", "internal", text)
        # A copy that the student's code forked may get here too.
        if os.getpid() == own_pid:
            result = replace(result, text=result.text[:_MAX_TEXT_CHARACTERS])
            (scratch / RESULT_FILE).write_text(json.dumps(asdict(result)), encoding="ascii")
    finally:
        # Not sys.exit, which would wait for the student's threads and run their exit handlers.
        leave(0)


def _apply_limits(job: Job, scratch: Path, gpu: bool) -> None:
    (work := scratch / "work").mkdir()
    os.chdir(work)
    tempfile.tempdir = os.environ["TMPDIR"] = str(work)
    _silence(2)
    sys.argv = [job.name]
    sys.dont_write_bytecode = True
    if job.siblings:
        sys.path.append(str(Path(job.path).parent))
    prompts = itertools.count()

    def press_enter(prompt: object = "", /) -> str:
        if next(prompts) > _MAX_PROMPTS:
            raise EOFError("nobody is there to answer input()")
        return ""

    builtins.input = press_enter
    sys.breakpointhook = lambda *_, **__: None
    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MAX_WRITE_MB * 10**6}
        if sys.platform == "linux" and not gpu:
            # The grader samples the memory in use. This stops what grows too fast for that.
            room_mb = 2 * job.memory_mb + _MAX_JUDGE_MB
            limits[resource.RLIMIT_DATA] = psutil.Process().memory_info().data + room_mb * 10**6
        for kind, most in limits.items():
            # It fails where the system's own limit is lower.
            with suppress(ValueError, OSError):
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    serve(int(sys.argv[1]), may_fork=sys.argv[2] == "fork")
