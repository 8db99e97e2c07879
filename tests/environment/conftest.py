import os
import subprocess
import sys
import textwrap

import pytest

KERNELS = """\
import torch
import triton
import triton.language as tl

@triton.jit
def double(x_ptr, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(x_ptr + i, 2 * tl.load(x_ptr + i, mask=i < n), mask=i < n)

@triton.jit
def careless_sum(x_ptr, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(x_ptr + n, tl.sum(tl.load(x_ptr + i, mask=i < n)))
"""


@pytest.fixture
def project(tmp_path):
    """Runs `python -m` in a folder with `ops.py` and the given files, and no GPU."""
    (tmp_path / "ops.py").write_text(KERNELS)

    def run(command, stdin="", **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(f"from ops import *\n{textwrap.dedent(text)}", "utf-8")
        # This run's own options are not for the project's pytest.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment |= {"PYTHONUTF8": "1", "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.run(
            [sys.executable, "-m", *command.split()],
            cwd=tmp_path,
            env=environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    return run
