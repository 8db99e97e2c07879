"""Calls a launcher, and records its launches in place of making them.

Meanwhile the launcher, and no other thread, is told by Triton's driver that it has the chosen GPU. The real
driver is neither started nor replaced, and no kernel's or autotuner's cache is touched.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from tilewise import emulator
from tilewise.compiler.kernel_listing import ListingError
from tilewise.compiler.request import CompileRequest
from tilewise.core import stand_in
from tilewise.emulator.language.target_info import GPUTarget
from tilewise.gpus import GPU

MAX_KERNELS = 32

_capture_lock = threading.RLock()


def launches(
    target: GPU, launcher: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[CompileRequest]:
    """Calls the launcher, and returns its distinct launches in order. Raises if there is none."""
    if hasattr(launcher, "arg_names") or not callable(launcher):
        raise TypeError("The first argument is a launcher, or a kernel with its grid, as in kernel[(1,)].")
    found: dict[object, CompileRequest] = {}

    def record(kernel: Any, /, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> None:
        request = CompileRequest.of(kernel, args, kwargs)
        found.setdefault((request.source_hash, *request.launch.items()), request)
        if len(found) > MAX_KERNELS:
            raise ListingError(
                f"This call needs more than {MAX_KERNELS} compiled kernels. List a part of it."
            )

    with _capture_lock, contextlib.ExitStack() as undo:
        for triton in {emulator, sys.modules.get("triton") or emulator}:
            # With no stand-in, "cuda" would send a launcher on to a torch.cuda that is not there.
            driver = _driver(target, "cpu" if triton is emulator and not stand_in.is_active() else "cuda")
            undo.enter_context(_in_this_thread(triton.runtime.JITFunction, "run", record))
            undo.enter_context(_in_this_thread(triton.runtime.Autotuner, "run", _try_every_candidate))
            undo.enter_context(_in_this_thread(type(triton.runtime.driver), "active", driver))
        launcher(*args, **kwargs)
    if not found:
        raise ListingError("This call launched no Triton kernel, so there is nothing to compile.")
    return list(found.values())


@contextlib.contextmanager
def _in_this_thread(owner: type, name: str, replacement: Any) -> Iterator[None]:
    """Replaces a method or a property. Other threads go on getting the original."""
    original, thread = vars(owner)[name], threading.get_ident()

    class Switch:
        def __get__(self, instance: object, kind: type | None = None) -> Any:
            return (replacement if threading.get_ident() == thread else original).__get__(instance, kind)

    setattr(owner, name, Switch())
    try:
        yield
    finally:
        setattr(owner, name, original)


def _driver(target: GPU, backend: str) -> property:
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget(backend, target.arch, 32),
        get_current_device=lambda: 0,
        utils=SimpleNamespace(get_device_properties=lambda device=0: target.properties),
    )
    return property(lambda config: driver)


def _try_every_candidate(tuner: Any, /, *args: Any, **kwargs: Any) -> None:
    named = dict(zip(tuner.arg_names, args, strict=False))
    candidates = tuner.configs
    if len(candidates) > 1 and tuner.early_config_prune:
        candidates = tuner.early_config_prune(candidates, named, **kwargs)
    for config in candidates:
        # A hook sets a descriptor's block shape, so it must run. Others zero outputs, which must not happen.
        if config.pre_hook is not None:
            config.pre_hook(_without_data(named | kwargs | config.all_kwargs()))
        tuner.fn.run(*args, **kwargs, **config.all_kwargs())


def _without_data(named: dict[str, Any]) -> dict[str, Any]:
    return {name: value.to("meta") if hasattr(value, "is_meta") else value for name, value in named.items()}
