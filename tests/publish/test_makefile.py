"""When the Makefile installs. A stand-in for Python logs its calls, so nothing is downloaded."""

import os
import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make") or os.name == "nt", reason="needs make and sh")

PYTHON = """#!/bin/sh
echo "$*" >> calls
case "$*" in
    "-m venv .venv") mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
    *"pip install"*) test ! -e offline ;;
    "-c "*) test ! -e too-old ;;
esac
"""


@pytest.fixture
def make(pytestconfig, tmp_path):
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)

    def run(target, succeeds=True):
        (tmp_path / "calls").write_text("")
        result = subprocess.run(
            ["make", target, "PYTHON=./python"], cwd=tmp_path, capture_output=True, text=True
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return (tmp_path / "calls").read_text() + result.stderr

    return run


@pytest.mark.parametrize("target", ["book", "serve", "slides", "test", "test-fast", "lint", "sync", "lab"])
def test_each_target_sets_up_once(make, target):
    first, second = make(target), make(target)
    assert "-m venv" in first
    assert "pip install" in first
    assert "pip" not in second


@pytest.mark.parametrize("name", ["requirements.txt", "pyproject.toml"])
def test_it_installs_again_only_when_the_requirements_change(make, tmp_path, name):
    make("test")
    (tmp_path / name).touch()
    assert "pip" not in make("test")
    (tmp_path / name).write_text("changed")
    calls = make("test")
    assert "pip install" in calls
    assert "-m venv" not in calls


def test_a_failed_install_is_tried_again(make, tmp_path):
    (tmp_path / "offline").touch()
    assert "pytest" not in make("test", succeeds=False)
    (tmp_path / "offline").unlink()
    assert "pip install" in make("test")


def test_an_old_python_is_refused(make, tmp_path):
    (tmp_path / "too-old").touch()
    assert "needs Python 3.11" in make("book", succeeds=False)
    assert not (tmp_path / ".venv").exists()


def test_the_fast_tests_run_in_parallel_and_skip_what_starts_python(make, pytestconfig):
    arguments = make("test-fast").splitlines()[-1].split()
    chosen = ["tests/core/test_text.py", "tests/pto/test_imports.py"]
    done = subprocess.run(
        [sys.executable, *arguments, *chosen],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\d+ passed, \d+ skipped", done.stdout)
