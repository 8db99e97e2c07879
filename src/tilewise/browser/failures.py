"""An error as the reader sees it: their own lines, the message, and the figure that explains it."""

import contextlib
import re
import sys
import traceback
from pathlib import Path

from tilewise.browser.outputs import Outputs
from tilewise.core.places import display_name, needs_cuda_device
from tilewise.errors import KernelError

READER_FOLDER = "reader"
"""The made-up folder of the reader's sources."""
_TOO_LARGE = re.compile(
    r"array is too big|Maximum allowed (dimension|size) exceeded|too large to convert to C (ssize_t|long)"
    r"|cannot fit 'int' into an index-sized integer|(iterator|dimensions) (is )?too large"
)
_MEMORY_ADVICE = "Python in the page has little memory. Use smaller sizes, or run this in the notebook."
_MAX_CAUSES = 5


def show(error: BaseException, outputs: Outputs, heading: str = "") -> None:
    """Shows the error under a `heading`, and then its figure if it has one."""
    outputs.error(heading + describe(error))
    if isinstance(error, KernelError) and error.figure:
        from tilewise import viz

        with contextlib.suppress(ValueError):  # It is past a figure's limits.
            outputs.display(getattr(viz, error.figure.name)(error.figure.record))


def describe(error: BaseException, depth: int = 0) -> str:
    """Returns the traceback, with the reader's frames alone."""
    if isinstance(error, KernelError) and error.diagnostic.place:
        return f"{type(error).__name__}: {error}"  # It quotes the kernel's line already.
    if isinstance(error, SyntaxError) and error.filename:
        error.filename = display_name(error.filename)
    frames = [one for one in traceback.extract_tb(error.__traceback__) if _is_readers(one.filename)]
    for frame in frames:
        frame.filename = display_name(frame.filename)
    lines = traceback.StackSummary.from_list(frames).format()
    text = "".join(["Traceback (most recent call last):\n"] * bool(lines) + lines) + _message(error)
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause and depth < _MAX_CAUSES and cause.__traceback__:
        caught_in = cause.__traceback__.tb_frame.f_code.co_filename
        if _is_readers(caught_in):
            return f"{describe(cause, depth + 1)}\n\nThat error led to this one:\n\n{text}"
    return text


def _is_readers(filename: str) -> bool:
    return Path(filename).parts[:1] == (READER_FOLDER,)


def _message(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"MemoryError: {str(error).rstrip('.') or 'There is not enough memory'}.\n{_MEMORY_ADVICE}"
    if isinstance(error, ValueError | OverflowError) and _TOO_LARGE.search(str(error)):
        return f"MemoryError: This size is too large for a 32-bit Python ({error}).\n{_MEMORY_ADVICE}"
    # This adds Python's "Did you mean", which needs the frames.
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    text = "".join(summary.format_exception_only()).rstrip().removeprefix(f"{type(error).__module__}.")
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        if not sys.modules.get(package):
            return (
                f"ModuleNotFoundError: Python in the page has no module named {package!r}. Use the notebook."
            )
    if needs_cuda_device(error):
        return f"{text}\nThe page has no GPU. Use the device that tilewise.setup() returns."
    return text
