"""`triton.knobs` and `triton.profiler`, whose settings and calls mostly have nothing to act on here."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

_GROUPS = [
    "amd",
    "autotuning",
    "build",
    "cache",
    "compilation",
    "language",
    "nvidia",
    "proton",
    "redis",
    "runtime",
]
_VARIABLES = {"fp32_default": "TRITON_F32_DEFAULT", "interpret": "TRITON_INTERPRET"}
"""The knobs that the emulator obeys. As in Triton, setting one sets its environment variable."""


class Knobs:
    """One group of `triton.knobs`. A knob keeps what it is given, and is None until then."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = os.environ.get(_VARIABLES.get(name, ""))
        return value == "1" if name == "interpret" else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _VARIABLES:
            vars(self)[name] = value
        elif value is None:
            os.environ.pop(_VARIABLES[name], None)
        else:
            os.environ[_VARIABLES[name]] = str(int(value) if isinstance(value, bool) else value)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        before = vars(self) | {name: os.environ.get(variable) for name, variable in _VARIABLES.items()}
        try:
            yield
        finally:
            vars(self).clear()
            for name, value in before.items():
                setattr(self, name, value)


class _Scope(contextlib.nullcontext[None], contextlib.ContextDecorator):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


def _nothing(*args: Any, **kwargs: Any) -> int:
    return 0


def _start(*args: Any, **kwargs: Any) -> int:
    warnings.warn("There is no GPU to profile, so triton.profiler records nothing.", stacklevel=2)
    return 0


def _profile(function: Any = None, **options: Any) -> Any:
    _start()
    return function or (lambda given: given)


def knobs() -> dict[str, Any]:
    """Returns the contents of `triton.knobs`."""
    return {name: Knobs() for name in _GROUPS} | {"refresh_knobs": _nothing}


def profiler() -> dict[str, Any]:
    """Returns the contents of `triton.profiler`."""
    calls = ["activate", "deactivate", "enter_scope", "enter_state", "exit_scope", "exit_state", "finalize"]
    scopes = dict.fromkeys(("cpu_timed_scope", "scope", "state"), _Scope)
    return {**dict.fromkeys(calls, _nothing), **scopes, "start": _start, "profile": _profile}


def viewer() -> dict[str, Any]:
    """Returns the contents of `triton.profiler.viewer`."""
    return {
        "parse": lambda metrics, *_, **__: (SimpleNamespace(), metrics),
        "print_tree": lambda *_, **__: print("There is no profile, since no kernel ran on a GPU."),
    }
