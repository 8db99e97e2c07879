"""Tilewise: the library that the course runs on. Importing it loads no toolchain."""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from tilewise.core import real_compiler
from tilewise.errors import CompileError, FigureRequest, KernelError, KernelFault, KernelWarning

if TYPE_CHECKING:
    from tilewise.core.setup import setup
    from tilewise.emulator.tracing import emulate, sweep, traced
    from tilewise.environment.widgets import explore
    from tilewise.judge import check, exercises, stub
    from tilewise.judge.verification import VerificationError, verify

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "KernelFault",
    "KernelWarning",
    "VerificationError",
    "check",
    "emulate",
    "exercises",
    "explore",
    "setup",
    "stub",
    "sweep",
    "traced",
    "verify",
]

_HOMES = {
    "check": "judge",
    "exercises": "judge",
    "stub": "judge",
    "verify": "judge.verification",
    "VerificationError": "judge.verification",
    "setup": "core.setup",
    "emulate": "emulator.tracing",
    "sweep": "emulator.tracing",
    "traced": "emulator.tracing",
    "explore": "environment.widgets",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"tilewise.{_HOMES[name]}"), name)
    if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"tilewise.{name}"):
        return importlib.import_module(f"tilewise.{name}")
    raise AttributeError(f"module 'tilewise' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """Registers the cell magics. IPython calls this for `%load_ext tilewise`, and so for `setup()`."""
    from tilewise.environment import notebook

    notebook.register_magics(shell)


def _show_figure(request: FigureRequest) -> None:
    from tilewise.environment import notebook

    notebook.show_figure(request)


def _shared_bytes(*question: Any) -> int | None:
    from tilewise.compiler import shared_memory

    return shared_memory.shared_bytes(*question)


def _listing(*question: Any) -> Any:
    from tilewise.compiler import calls

    return calls.listing_of_launch(*question)


KernelError.show_figure = _show_figure
real_compiler.shared_bytes, real_compiler.listing = _shared_bytes, _listing
