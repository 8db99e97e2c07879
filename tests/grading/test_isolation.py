"""An answer that misbehaves fails alone. Each one here gives up by itself if the limits do not stop it."""

import sys

import pytest

from tilewise import judge
from tilewise.grading.isolation import JobRunner
from tilewise.grading.job import Job

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or fork")
HANG = "import time; time.sleep(40)"
EARLY_EXITS = {
    "sys.exit": "import sys; sys.exit(0)",
    "os._exit": "import os; os._exit(0)",
    "abort": "import os; os.abort()",
    "interrupt": "raise KeyboardInterrupt",
    "raise": "raise RuntimeError('no')",
}


@pytest.mark.parametrize("early_exit", EARLY_EXITS)
def test_ending_the_program_never_passes(early_exit, code, judged):
    line = EARLY_EXITS[early_exit]
    for text in (code.doing(line), f"{line}\n{code.right}", f"{code.right}{line}\n"):
        assert judged(text).status == "failed"
        assert judged([text]).status == "failed"
    assert judged(code.right).status == "passed"


def test_a_hang_is_stopped_and_located(code, judged):
    result = judged(code.doing(HANG), "Zoë.py", seconds=2)
    assert (result.reason, result.score) == ("timeout", 0)
    assert "stopped after 2 s, at Zoë.py:13" in result.text
    assert "at cell 2, line 1." in judged([f"{HANG}\n{code.right}"], seconds=2).text


@posix_only
def test_a_crash_is_located(code, judged):
    result = judged(code.doing("import os, signal", "os.kill(os.getpid(), signal.SIGSEGV)"))
    assert result.reason == "crashed"
    assert "Segmentation fault" in result.text and "answer.py:14" in result.text


def test_memory_is_limited_in_its_children_too(code, judged):
    eat = "import time; kept = [(b'x' * 10**7, time.sleep(0.02)) for _ in range(60)]; time.sleep(20)"
    assert judged(code.doing(eat), memory_mb=300).reason == "memory"
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {eat!r}])"
    assert judged(code.doing(child), memory_mb=300).reason == "memory"
    assert judged(f"kept = b'x' * 10**9\n{HANG}\n{code.right}", memory_mb=300).reason == "memory"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a file's pages from the process's own")
def test_the_pages_of_files_are_not_counted_against_the_limit_or_for_it(code, judged, tmp_path):
    # A fork starts without its parent's libraries in memory. That must not be room for the answer.
    assert judged(f"kept = b'x' * 330 * 10**6\n{HANG}\n{code.right}", memory_mb=300).reason == "memory"
    # The file is past the limit, and the limit is well past what the answer itself takes.
    (data := tmp_path / "data").write_bytes(bytes(400 * 10**6))
    read = f"""
import mmap, time
with open({str(data)!r}, "rb") as file:
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
pages.find(b"x")
time.sleep(0.5)
"""
    assert judged(read + code.right, memory_mb=300).status == "passed"
    data.unlink()


def test_floods_of_output_are_dropped(code, judged):
    flood = "import os\nfor _ in range(50):\n    print('x' * 10**6)\n    os.write(2, b'x' * 10**6)\n"
    result = judged(flood + code.right)
    assert result.status == "passed" and "xxx" not in result.text
    assert len(judged(code.doing("raise ValueError('x' * 10**6)")).text) < 25_000


@pytest.mark.parametrize(
    "detached", [False, pytest.param(True, marks=pytest.mark.skipif("sys.platform != 'linux'"))]
)
def test_children_and_threads_do_not_outlive_the_answer(detached, code, judged, has_ended, tmp_path):
    leave_behind = f"""
import pathlib, subprocess, sys, threading, time
threading.Thread(target=time.sleep, args=[40]).start()
child = subprocess.Popen([sys.executable, "-c", {HANG!r}], start_new_session={detached})
pathlib.Path({str(tmp_path / "pid")!r}).write_text(str(child.pid))
"""
    assert judged(leave_behind + code.right, seconds=20).status == "passed"
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_an_answer_leaves_nothing_behind(code, judged, tmp_path):
    text = f"""
import os
open({str(tmp_path / "cwd")!r}, "w").write(os.getcwd())
open("notes.txt", "w").close()
open(__file__, "w").close()
{code.right}"""
    assert judged(text).status == "passed"
    assert (tmp_path / "answer.py").read_text() == text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["answer.py", "cwd"]
    assert not type(tmp_path)((tmp_path / "cwd").read_text()).exists()


def test_one_answer_cannot_change_the_next(code, judged):
    judged("import triton\ntriton.cdiv = None\n" + code.right)
    assert judged(code.right).status == "passed"


def test_without_fork_as_on_macos_and_windows(code, save):
    texts = {"": code.right, "exited": code.doing(EARLY_EXITS["os._exit"]), "timeout": code.doing(HANG)}
    with JobRunner(may_fork=False) as runner:
        for reason, text in texts.items():
            job = Job(str(save(text)), "vector-add", 2 if reason == "timeout" else 60, 1000)
            assert runner.run(job).reason == reason


def test_the_judges_largest_case_counts_against_neither_limit(judged):
    result = judged(judge.find("difference").solution, exercise="difference", memory_mb=300)
    assert result.status == "passed" and "10,000,000 elements" in result.text


def test_a_loop_that_launches_for_ever_is_the_answers_own(code, judged):
    result = judged(code.doing("while True:", "    add_kernel[(1,)](a, b, c, n, BLOCK=64)"), seconds=1)
    assert (result.reason, result.score) == ("timeout", 0) and "answer.py:1" in result.text


def test_an_answer_that_needs_a_gpu_to_load_is_left_ungraded(code, judged):
    text = code.doing("print(DEVICE)") + "DEVICE = torch.cuda.current_device()\n"
    assert judged(text).status == "passed"  # The stand-in has that call, but not the next.
    result = judged(text.replace("current_device", "cudart"))
    assert (result.status, result.reason) == ("ungraded", "unsupported") and "answer.py:15" in result.text
