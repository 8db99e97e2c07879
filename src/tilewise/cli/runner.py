"""`tilewise run`: a script as `python` would run it, with `triton` chosen as by `setup()`."""

import contextlib
import os
import re
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from tilewise.core import languages
from tilewise.core.places import needs_cuda_device
from tilewise.environment.cuda_stand_in import cuda_is_cpu
from tilewise.errors import KernelError

_DEVICE_ADVICE = (
    "tilewise: this machine has no CUDA device. Make tensors on "
    "triton.runtime.driver.active.get_active_torch_device(), which is right with a GPU and without."
)


def _is_internal(frame: traceback.FrameSummary) -> bool:
    path = Path(frame.filename)
    inside = path.is_relative_to(Path(__file__).parents[1]) and "kernels" not in path.parts[-3:]
    return inside or frame.filename.startswith("<frozen ") or path.name == "runpy.py"


def _print_traceback(error: Exception) -> None:
    report = traceback.TracebackException.from_exception(error)
    frames = [
        frame
        for frame in report.stack
        if not (_is_internal(frame) and "import" in frame.filename + frame.name)
    ]
    if isinstance(error, KernelError | SyntaxError | ImportError):
        frames = [frame for frame in frames if not _is_internal(frame)]
    while frames and _is_internal(frames[0]):
        del frames[0]
    report.stack = traceback.StackSummary.from_list(frames)
    sys.stdout.flush()
    print("".join(report.format()), end="", file=sys.stderr)
    if needs_cuda_device(error):
        print(_DEVICE_ADVICE, file=sys.stderr)


def _assumes_a_gpu(path: Path) -> bool:
    """Whether the script asks for CUDA without first looking for it."""
    text = path.read_bytes() if path.is_file() else b""
    return (
        bool(re.search(rb"""["']cuda(:\d+)?["']|\.cuda\(|\.is_cuda""", text)) and b"is_available" not in text
    )


def run(script: str, args: Sequence[str], skip: Sequence[str] = ()) -> int:
    """Runs a script, and returns 1 if it raised an exception.

    Args:
        script: Its path.
        args: Its own arguments.
        skip: The emulator's checks to turn off.
    """
    path = Path(script)
    if not path.exists() or path.suffix == ".ipynb":
        problem = (
            "is a notebook: open it in Jupyter, or export it as a script"
            if path.exists()
            else "does not exist"
        )
        raise ValueError(f"{script} {problem}.")
    if skip:
        os.environ["TILEWISE_SKIP"] = ",".join([os.environ.get("TILEWISE_SKIP", ""), *skip])
    if not languages.default().activate().gpu:
        from tilewise.core.checks import active_checks

        active_checks()
    sys.argv = [script, *args]
    sys.path[0] = str(path.resolve().parent)
    try:
        with cuda_is_cpu([script]) if _assumes_a_gpu(path) else contextlib.nullcontext():
            runpy.run_path(script, run_name="__main__")
    except Exception as error:
        _print_traceback(error)
        return 1
    return 0
