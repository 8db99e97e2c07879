"""Torch's global switches, and `torch.cuda` as it is in a build with no GPU support."""

import contextlib
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tilewise.numpy_torch import devices
from tilewise.numpy_torch.exports import NAMES

_state: dict[str, Any] = {
    "grad": True,
    "inference": False,
    "threads": 1,
    "deterministic": False,
    "matmul": "highest",
}


class _Switch:
    """Changes the state inside `with`, or inside a function that it decorates."""

    def __init__(self, **changes: Any) -> None:
        self._changes = changes
        self._before: list[dict[str, Any]] = []

    def __enter__(self) -> None:
        self._before.append({name: _state[name] for name in self._changes})
        _state.update(self._changes)

    def __exit__(self, *error: object) -> None:
        _state.update(self._before.pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def switched(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return switched


def _switch(**changes: Any) -> Callable[..., Any]:
    def make(mode: Any = True) -> Any:
        return _Switch(**changes)(mode) if callable(mode) else _Switch(**changes if mode else {})

    return make


def set_grad_enabled(mode: bool) -> contextlib.ExitStack:
    """It takes effect at once, and is undone only by the end of a `with`."""
    undo = contextlib.ExitStack()
    undo.enter_context(_Switch(grad=mode))
    return undo


def _setter(name: str) -> Callable[..., None]:
    return lambda value, warn_only=False: _state.update({name: value})


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class _Guard(contextlib.nullcontext[None]):
    """`torch.cuda.device`."""

    def __init__(self, device: Any) -> None:
        if not isinstance(device, int) and devices.device(device).type != "cuda":
            raise ValueError(f"Expected a cuda device, but got: {device}")
        devices._lazy_init()


_NO_GPU = {
    "is_available is_initialized is_bf16_supported is_tf32_supported": _constant(False),
    "device_count max_memory_allocated max_memory_reserved memory_allocated memory_reserved": _constant(0),
    "empty_cache manual_seed manual_seed_all": _constant(None),
    "current_device current_stream default_stream get_device_capability get_device_name "
    "get_device_properties "
    "init mem_get_info reset_peak_memory_stats set_device synchronize Event Stream": devices._lazy_init,
    "device": _Guard,
}
NAMES.update({f"torch.cuda.{name}": call for names, call in _NO_GPU.items() for name in names.split()})
NAMES.update(
    {
        "torch.no_grad": _switch(grad=False),
        "torch.enable_grad": _switch(grad=True),
        "torch.inference_mode": _switch(grad=False, inference=True),
        "torch.set_grad_enabled": set_grad_enabled,
        "torch.is_grad_enabled": lambda: _state["grad"],
        "torch.is_inference_mode_enabled": lambda: _state["inference"],
        "torch.is_autocast_enabled": _constant(False),
        "torch.get_num_threads": lambda: _state["threads"],
        "torch.set_num_threads": _setter("threads"),
        "torch.use_deterministic_algorithms": _setter("deterministic"),
        "torch.are_deterministic_algorithms_enabled": lambda: _state["deterministic"],
        "torch.set_float32_matmul_precision": _setter("matmul"),
        "torch.get_float32_matmul_precision": lambda: _state["matmul"],
        "torch.backends.cuda.matmul": SimpleNamespace(allow_tf32=False, fp32_precision="none"),
        "torch.backends.cudnn.allow_tf32": True,
        "torch.backends.mps.is_available": _constant(False),
        "torch.accelerator.is_available": _constant(False),
        "torch.accelerator.current_accelerator": _constant(None),
        "torch.compiler.is_compiling": _constant(False),
        "torch.autograd.set_multithreading_enabled": _constant(contextlib.nullcontext()),
        "torch.version.cuda": None,
        "torch.version.hip": None,
    }
)
