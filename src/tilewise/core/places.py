"""Finds the reader's own lines, in a file or a notebook cell."""

import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewise.trace import Line


def ipython_shell() -> Any:
    """Returns the running IPython shell, or None. It never imports IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def display_name(filename: str) -> str:
    """Returns a file's name without its folder, or `cell 7` for the made-up name of a notebook's cell."""
    number = getattr(getattr(ipython_shell(), "compile", None), "_filename_map", {}).get(filename)
    if number is not None:
        return f"cell {number}"
    in_notebook = re.search(r"ipykernel_\d+|<ipython-input|ipython-input-\d+", filename)
    return "cell" if in_notebook else Path(filename).name


def innermost_line(frames: Sequence[traceback.FrameSummary]) -> Line | None:
    """Returns the innermost of these frames that is in the reader's code, and not in a library."""
    import numpy as np

    libraries = (Path(__file__).parents[1], Path(np.__file__).parents[1])
    for frame in reversed(frames):
        path = Path(frame.filename)
        installed = "site-packages" in path.parts or any(map(path.is_relative_to, libraries))
        if frame.line and frame.lineno and not installed:
            return Line(display_name(frame.filename), frame.lineno, frame.line)
    return None


def needs_cuda_device(error: BaseException) -> bool:
    """Whether torch raised this error while it looked for a CUDA device, and found none."""
    frames = traceback.walk_tb(error.__traceback__)
    homes = ("torch.cuda", "tilewise.numpy_torch.devices")
    return any(
        frame.f_code.co_name == "_lazy_init" and frame.f_globals.get("__name__") in homes
        for frame, _ in frames
    )
