"""The Python that runs the book's cells in the page. It works under Pyodide, and under CPython for tests.

Importing it changes nothing. `start` does, and must come before anything imports torch or the emulator.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilewise.browser.requests import Handler

_ABSENT = ("ml_dtypes", "matplotlib", "psutil", "filelock", "tqdm", "ipywidgets", "tilelang")
"""What a browser lacks. They are hidden under CPython too, so that it runs the same code."""


def start() -> None:
    """Puts the replacements in the places of torch, Triton and IPython. A second call does nothing."""
    _handler()


def handle(request_json: str, emit: Callable[[str], None]) -> str:
    """Answers one request with `{"ok": bool}`. Before that, it gives `emit` each output as JSON."""
    return _handler().handle(request_json, emit)


@functools.cache
def _handler() -> "Handler":
    sys.modules.update(dict.fromkeys(_ABSENT))  # type: ignore[arg-type]
    for name in ("TILEWISE_BACKEND", "TILEWISE_STATIC"):
        os.environ.pop(name, None)

    from tilewise import numpy_torch
    from tilewise.browser import ipython
    from tilewise.browser.requests import Handler
    from tilewise.core import real_compiler
    from tilewise.emulator import triton_shim

    real_compiler.shared_bytes = real_compiler.listing = lambda *question: None
    numpy_torch.install()
    ipython.install()
    triton_shim.install()
    return Handler()
