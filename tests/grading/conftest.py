"""Students' files, written for a test, and ways to judge them."""

import csv
import io
import json
import os
import subprocess
import sys
import time
import zipfile

import psutil
import pytest

from tilewise.cli import main
from tilewise.grading import pool
from tilewise.grading.isolation import JobRunner
from tilewise.grading.job import Job

IMPORTS = "import torch\nimport triton\nimport triton.language as tl\n"
KERNEL = """\
@triton.jit
def add_kernel(a_ptr, b_ptr, c_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    total = tl.load(a_ptr + offsets, mask=mask) + tl.load(b_ptr + offsets, mask=mask)
    tl.store(c_ptr + offsets, total, mask=mask)
"""
SOLVE = """\
def solve(a, b, c, n):
    add_kernel[(triton.cdiv(n, 64),)](a, b, c, n, BLOCK=64)
"""


class Code:
    imports, kernel, solve = IMPORTS, KERNEL, SOLVE
    unmasked_kernel = KERNEL.replace("total, mask=mask", "total")
    right = f"{IMPORTS}\n{KERNEL}\n{SOLVE}"
    wrong = f"{IMPORTS}\n{unmasked_kernel}\n{SOLVE}"
    """Its store, on line 10, has no mask."""
    check = 'import tilewise\ntilewise.check("vector-add", solve)\n'

    @classmethod
    def doing(cls, *lines):
        """The right answer, but `solve` starts with these lines, from line 13 on."""
        return cls.right.replace("c, n):\n", "c, n):\n" + "".join(f"    {line}\n" for line in lines))

    @staticmethod
    def notebook(*sources):
        cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Homework"]}]
        for source in sources:
            lines = source.splitlines(keepends=True)
            cells.append({"cell_type": "code", "metadata": {}, "outputs": [], "source": lines})
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


@pytest.fixture
def code():
    return Code


@pytest.fixture
def save(tmp_path):
    """Text or bytes as they are, or a list of code cells as a notebook that starts with a Markdown cell."""

    def save(content, name=None):
        path = tmp_path / (name or ("answer.ipynb" if isinstance(content, list) else "answer.py"))
        path.parent.mkdir(parents=True, exist_ok=True)
        content = Code.notebook(*content) if isinstance(content, list) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def runner():
    with JobRunner() as runner:
        yield runner


@pytest.fixture
def judged(runner, save):
    def judged(content, name=None, exercise="vector-add", seconds=60, memory_mb=1000):
        return runner.run(Job(str(save(content, name)), exercise, seconds, memory_mb, siblings=True))

    return judged


@pytest.fixture
def command(tmp_path):
    """Starts `tilewise ...` in the test's folder."""

    def command(*arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "tilewise", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"TILEWISE_BACKEND": "emulator"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    return command


@pytest.fixture
def has_ended():
    """Waits for a process to end. It gives up before a test's sleeping process would wake."""

    def has_ended(pid):
        deadline = time.monotonic() + 30
        try:
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
        except psutil.NoSuchProcess:
            pass
        return True

    return has_ended


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(name="grades.csv", separator=","):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=separator))

    return read_rows


@pytest.fixture
def zipped():
    """Returns the bytes of a zip file, from each name's text or bytes."""

    def zipped(files):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return zipped


@pytest.fixture
def graded(save, zipped, runner, read_rows, tmp_path, monkeypatch):
    """Runs `tilewise grade` on these files, as a folder or a zip, and returns the sheet's rows."""

    def run_all(jobs, size):
        yield from ((key, runner.run(job)) for key, job in jobs.items())

    def graded(files, *options, name="export.zip"):
        if name.endswith(".zip"):
            save(zipped(files), name)
        else:
            for file, content in files.items():
                save(content, f"{name}/{file}")
        graded.status = main(["grade", name, *map(str, options)])
        return read_rows() if (tmp_path / "grades.csv").exists() else None

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pool, "run_all", run_all)  # One worker serves every test.
    return graded
