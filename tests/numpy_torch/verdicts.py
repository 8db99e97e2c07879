"""Judges the answers whose names match a pattern.

The arguments are a file to write, `numpy` or `torch`, and the pattern.
"""

import json
import linecache
import re
import sys
from pathlib import Path

from tilewise import judge, numpy_torch
from tilewise.core import languages

STORED = Path(__file__).parents[1] / "exercises/answers"
LAUNCHER = """
import numpy as np
import torch
import torch.nn.functional as F
import triton
import triton.language as tl

@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, n):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    mask = offsets < n
    tl.store(c_ptr + offsets, tl.load(a_ptr + offsets, mask) + tl.load(b_ptr + offsets, mask), mask)

def add(a, b, c):
    kernel[(triton.cdiv(len(a), 1024),)](a, b, c, len(a))
    return c

def solve(a, b, c, n):
    {}
"""
USES_OF_TORCH = {
    "library_adds": "c.copy_(a + b)",
    "library_out": "torch.add(a, b, out=c)",
    "library_in_place": "c.copy_(a).add_(b)",
    "library_passed_on": "add(a + b, torch.zeros_like(a), c)",
    "library_numpy": "c.numpy()[:] = a.numpy() + b.numpy()",
    "library_lists": "add(torch.tensor([x + y for x, y in zip(a.tolist(), b.tolist())]), 0 * a, c)",
    "library_last_element": "add(a[:-1], b[:-1], c); c[-1] = a[-1] + b[-1]",
    "library_joined": "c.copy_(torch.cat([add(a, b, torch.empty(n))[:3], (a + b)[3:]]))",
    "library_padded": "c.copy_(F.pad(add(a, b, torch.empty(n))[:2], (0, max(0, n - 2)), value=1))",
    "library_inference": "with torch.inference_mode(): c.copy_(torch.stack([a, b]).sum(0))",
    "library_when_large": "add(a, b, c) if n < 10_000 else torch.add(a, b, out=c)",
    "input-changed_swapped": "c.copy_(add(a, b, a))",
    "unwritten_elsewhere": "add(a, b, torch.empty_like(c))",
    "unwritten_zeroed": "add(a[:3], b[:3], c.zero_())",
    "wrong_in_halves": "c.copy_(add(a.half(), b.half(), c.half()))",
    "wrong_on_cuda": "assert a.is_cuda; c.copy_(add(a, a, torch.empty(n, device='cuda')))",
    "wrong_current_device": "assert a.device.index == torch.cuda.current_device(); add(b, b, c)",
    "exception_bad_index": "add(a, b, c[:, 0])",
    "exception_bad_view": "add(a.view(2, -1), b, c)",
}
"""Bodies of a launcher for `vector-add`. As with a stored answer, the name starts with the reason to fail."""


def answers():
    """Returns the source of each answer that a browser can run, by `exercise/name`."""
    found = {f"vector-add/{name}": LAUNCHER.format(body) for name, body in USES_OF_TORCH.items()}
    for exercise in judge.exercises().values():
        if exercise.language == "python" and "import tilelang" not in exercise.solution:
            sources = {
                path.stem: path.read_text("utf-8") for path in sorted(STORED.glob(f"{exercise.name}/*.py"))
            }
            sources |= {"right_solution": exercise.solution, "stub": exercise.stub}
            found |= {
                f"{exercise.name}/{name}": one
                for name, one in sources.items()
                if "import tilelang" not in one
            }
    return found


def verdict_on(name, source):
    linecache.cache["answer.py"] = len(source), None, source.splitlines(keepends=True), "answer.py"
    names = {"__name__": "answer"}
    exec(compile(source, "answer.py", "exec"), names)
    return json.loads(judge.judge(name.partition("/")[0], names["solve"], gpu=False).to_json())


if __name__ == "__main__":
    output, library, pattern = sys.argv[1:]
    if library == "numpy":
        numpy_torch.install()
    import torch  # noqa: F401  The emulator adapts it only if it is loaded.

    languages.default().activate()
    verdicts = {
        name: verdict_on(name, source) for name, source in answers().items() if re.search(pattern, name)
    }
    Path(output).write_text(json.dumps(verdicts), "utf-8")
