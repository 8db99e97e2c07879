"""Puts the stand-in device in place, for `tilewise run`, pytest and the judge."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from tilewise.core import stand_in
from tilewise.stand_in import cuda_api
from tilewise.stand_in.placement import Placement, is_cuda

_IN_TORCH = ("torch.amp.", "torch.cuda.amp.")
"""The rest of torch would go on to ask the driver."""
Patch = tuple[Any, str, Any]


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    """Gives the code inside a device called "cuda". Does nothing if there is one already, real or not."""
    if stand_in.is_active() or torch.cuda.is_available():
        yield
        return
    with contextlib.ExitStack() as undo:
        stand_in.devices.append(stand_in.Device())
        undo.callback(stand_in.devices.clear)
        for owner, name, replacement in [*_device_api(), *_autograd(), _threads(), _files(), _compile(undo)]:
            undo.enter_context(mock.patch.object(owner, name, replacement, create=True))
        undo.enter_context(Placement())
        yield


def _device_api() -> Iterator[Patch]:
    def for_readers(real: Callable[..., Any], own: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real, updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            told = stand_in.is_active() and stand_in.is_told(sys._getframe(1), _IN_TORCH)
            return (own if told else real)(*args, **kwargs)

        return call

    for owner, functions in (
        (torch.cuda, cuda_api.functions()),
        (torch.cuda.nvtx, cuda_api.marker_functions()),
        (torch.accelerator, cuda_api.accelerator_functions()),
    ):
        for name, function in functions.items():
            if hasattr(owner, name):
                yield owner, name, for_readers(getattr(owner, name), function)
    yield from ((torch.cuda, name, kind) for name, kind in cuda_api.classes().items())
    yield torch.Tensor, "record_stream", lambda tensor, stream: None
    yield torch, "Generator", cuda_api.Generator
    yield torch.cuda, "default_generators", (cuda_api.DefaultGenerator(),)
    # The code that Inductor generates uses these two.
    yield torch._C, "_cuda_getCurrentRawStream", lambda device: 0
    yield torch._C._dynamo.guards, "_empty_strided_cuda", _empty_strided


def _empty_strided(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _autograd() -> Iterator[Patch]:
    """A backward pass runs inside one call of torch, and its gradients are made where `Placement` is off."""
    autograd: Any = torch.autograd
    engine, node = autograd._engine_run_backward, autograd.function.BackwardCFunction
    forward, backward = autograd.Function.apply.__func__, node.apply

    def run_engine(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with Placement():
            return engine(*args, **kwargs)

    def run_forward(function: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = forward(function, *args, **kwargs)
        for one in result if isinstance(result, tuple) else (result,):
            if stand_in.holds(one) and isinstance(one.grad_fn, node):
                vars(one.grad_fn).setdefault("_on_stand_in", set()).add(one.output_nr)
        return result

    def run_backward(context: Any, *gradients: Any) -> Any:
        __tracebackhide__ = True
        for number in vars(context).get("_on_stand_in", ()):
            if gradients[number] is not None:
                stand_in.adopt(gradients[number])
        return backward(context, *gradients)

    yield autograd, "_engine_run_backward", run_engine
    yield autograd.Function, "apply", classmethod(run_forward)
    yield node, "apply", run_backward


def _threads() -> Patch:
    """Torch keeps its modes for each thread."""
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run(thread: threading.Thread) -> None:
        with Placement():
            start(thread)

    return threading.Thread, "_bootstrap_inner", run


def _files() -> Patch:
    """`torch.save` notes a tensor's device, and `torch.load` puts it back there."""

    def location(storage: Any) -> str | None:
        return "cuda:0" if stand_in.holds_storage(getattr(storage, "_untyped_storage", storage)) else None

    def restore(storage: Any, where: str) -> Any:
        if not is_cuda(where):
            return None
        stand_in.adopt_storage(getattr(storage, "_untyped_storage", storage))
        return storage

    registry = torch.serialization._package_registry
    return torch.serialization, "_package_registry", [(0, location, restore), *registry]


def _compile(undo: contextlib.ExitStack) -> Patch:
    """Compiled functions run eagerly. Inductor would build CPU code, with results on the CPU."""
    real = torch.compile

    @functools.wraps(real)
    def compile_nothing(*args: Any, **kwargs: Any) -> Any:
        if stand_in.is_active():
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        return real(*args, **kwargs)

    return torch, "compile", compile_nothing
