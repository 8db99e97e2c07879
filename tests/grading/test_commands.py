"""The commands, as a learner and an instructor type them."""

import signal
import sys
import time

import psutil
import pytest

from tilewise import judge
from tilewise.cli import main
from tilewise.grading.submission import Submission


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWISE_BACKEND", "emulator")


def test_check_gives_0_or_1(code, save, capsys, monkeypatch):
    save("raise SystemExit('a file of the student, and not the standard library')", "random.py")
    monkeypatch.setenv("TILEWISE_SKIP", "bounds")
    assert main(["check", "vector-add", str(save(code.right))]) == 0
    assert main(["check", "vector-add", str(save(code.wrong))]) == 1
    assert "answer.py:10: " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check vector-add missing.py", "missing.py does not exist"),
        ("check vectr-add exits.py", "vector-add"),
        ("check exits.py vector-add", "The exercise comes first"),
        ("check vector-add exits.py", "no function called `solve`"),
        ("check pad two.ipynb", "has no answer to pad. It answers softplus, swiglu."),
        ("stub vectr-add", "vector-add"),
        ("stub vector-add -o exits.py", "never overwritten"),
        ("stub vector-add -o nowhere/new.py", "cannot be written"),
        ("grade nowhere", "does not exist"),
        ("grade exits.py", "is not a folder"),
        ("grade empty", "holds no .py, .ipynb or .cu files"),
        ("grade . --exercise vectr-add", "vector-add"),
        ("grade . -o exits.py", "never overwritten"),
    ],
)
def test_one_clear_message_and_2(arguments, message, save, capsys, tmp_path):
    path = save("import os; os._exit(0)", "exits.py")
    save([judge.find("softplus").cell, judge.find("swiglu").cell], "two.ipynb")
    (tmp_path / "empty").mkdir()
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert path.read_text() == "import os; os._exit(0)"
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize("option", ["--timeout=0", "--timeout=nan", "--memory=1", "--jobs=0", "--jobs=two"])
def test_a_senseless_limit_is_refused(option):
    with pytest.raises(SystemExit, match="2"):
        main(["grade", ".", option])


def test_every_exercise_is_listed_and_its_stub_names_it(capsys, tmp_path):
    assert main(["exercises"]) == 0
    listed = capsys.readouterr().out
    for number, (name, exercise) in enumerate(judge.exercises().items()):
        assert name in listed
        assert main(["stub", name, "-o", f"{number}{exercise.suffix}"]) == 0
        assert list(Submission(tmp_path / f"{number}{exercise.suffix}").exercises) == [name]


def test_a_printed_stub_is_utf_8_whatever_the_code_page(command, judged):
    text, _ = command("stub", "vector-add", PYTHONIOENCODING="cp1252").communicate()
    assert judge.find("vector-add").file in text
    assert judged(text).reason == "unsolved"


def test_grade_a_class_with_nothing_but_its_folder(code, save, capsys, read_rows):
    answers = {
        "007.py": (code.right, "'007", "1", ""),
        "=1+1.ipynb": ([code.wrong], "'=1+1", "0", "fault"),
        "broken.py": ("def solve(:", "broken", "0", "syntax"),
        "crash.py": (code.doing("import os; os.abort()"), "crash", "0", "crashed"),
        "empty/notes.txt": ("", "empty", "0", "no-file"),
        "exit.py": (code.doing("import os; os._exit(0)"), "exit", "0", "exited"),
        "Zoë Ng.PY": (code.right.encode("utf-16"), "Zoë Ng", "1", ""),
    }
    for name, (content, *_) in answers.items():
        save(content, f"class/{name}")
    assert main(["grade", "class"]) == 0
    rows = read_rows()
    assert [(row["student"], row["score"], row["reason"]) for row in rows] == [
        a[1:] for a in answers.values()
    ]
    assert {row["exercise"] for row in rows} == {"vector-add"}
    assert "cell 2, line 10" in rows[1]["feedback"]
    out, err = capsys.readouterr()
    assert "Skipped empty/notes.txt" in out and "2 passed, 3 failed" in out
    assert "100%" in err


def test_an_ambiguous_file_gets_no_score_and_is_named(save, capsys, read_rows):
    save("def solve(x, out, n): pass", "class/a.py")
    assert main(["grade", "class"]) == 2
    assert "No score for a.py" in capsys.readouterr().out
    assert [(row["score"], row["status"]) for row in read_rows()] == [("", "ungraded")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_stopping_keeps_the_finished_rows_and_leaves_no_process(
    name, code, save, command, read_rows, has_ended, tmp_path
):
    started = tmp_path / "started"
    save(code.right, "class/a.py")
    save(code.doing(f"open({str(started)!r}, 'w')", "import time; time.sleep(40)"), "class/b.py")
    save(code.right, "class/c.py")
    with command("grade", "class", "--jobs", "1", TMPDIR=str(tmp_path)) as grader:
        while not (started.exists() and read_rows()[0]["score"]):
            assert grader.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(grader.pid).children(recursive=True)
        grader.send_signal(getattr(signal, name))
        _, err = grader.communicate(timeout=20)
    assert "Traceback" not in err
    assert workers and all(has_ended(worker.pid) for worker in workers)
    scores = [(row["student"], row["score"]) for row in read_rows()]
    assert scores == [("a", "1"), ("b", ""), ("c", "")]
    assert grader.returncode == (130 if name == "SIGINT" else -signal.SIGKILL)


def test_check_keeps_a_files_control_codes_from_the_terminal(save, capsys):
    assert main(["check", "vector-add", str(save("def solve(a, b:  # \x1b[2J\n"))]) == 2
    printed = capsys.readouterr().err
    assert "answer.py:1" in printed and "[2J" in printed and "\x1b" not in printed
