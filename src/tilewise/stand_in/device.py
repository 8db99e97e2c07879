"""Puts the stand-in device in place, for `tilewise run`, pytest and the judge."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from tilewise import numpy_torch
from tilewise.core import backend, stand_in
from tilewise.stand_in import cuda_api
from tilewise.stand_in.placement import Placement, adopt_results, is_cuda

_IN_TORCH = ("torch.amp.", "torch.cuda.amp.")
"""The rest of torch would go on to ask the driver."""
Patch = tuple[Any, str, Any]


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    """Gives the code inside a device called "cuda". Does nothing if one works already, real or not."""
    if stand_in.is_active() or backend.torch_can_use_gpu():
        yield
        return
    with contextlib.ExitStack() as undo:
        stand_in.devices.append(stand_in.Device())
        undo.callback(stand_in.devices.clear)
        patches = [*_device_api()]
        if not numpy_torch.is_installed():  # It has none of these parts.
            patches += [*_inductor(), *_autograd(), *_torchscript(), _threads(), _files(), _compile(undo)]
        for owner, name, replacement in patches:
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


def _inductor() -> Iterator[Patch]:
    """The code that Inductor generates uses these two."""
    yield torch._C, "_cuda_getCurrentRawStream", lambda device: 0
    yield torch._C._dynamo.guards, "_empty_strided_cuda", _empty_strided


def _empty_strided(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def _autograd() -> Iterator[Patch]:
    """A backward pass runs inside one call of torch, and its gradients are made where `Placement` is off."""
    autograd: Any = torch.autograd
    engine, node = autograd._engine_run_backward, autograd.function.BackwardCFunction
    forward = autograd.Function.apply.__func__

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

    def adopting(backward: Callable[..., Any], is_boxed: bool) -> Callable[..., Any]:
        def run_backward(context: Any, *given: Any) -> Any:
            __tracebackhide__ = True
            for number in vars(context).get("_on_stand_in", ()):
                if (gradient := (given[0] if is_boxed else given)[number]) is not None:
                    stand_in.adopt(gradient)
            return backward(context, *given)

        return run_backward

    yield autograd, "_engine_run_backward", run_engine
    yield autograd.Function, "apply", classmethod(run_forward)
    for name in {"apply", "apply_boxed"} & vars(node).keys():
        yield node, name, adopting(vars(node)[name], name == "apply_boxed")


def _torchscript() -> Iterator[Patch]:
    """A scripted function runs in C++, where no mode sees it."""

    def through_placement(call: Callable[..., Any]) -> Callable[..., Any]:
        def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            with torch._C.DisableTorchFunction():
                result = call(function, *args, **kwargs)
            given = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
            if any(map(stand_in.holds, given)):
                adopt_results(tree_leaves(result), [one for one in given if not stand_in.holds(one)])
            return result

        return run

    for kind in (torch._C.ScriptFunction, torch._C.ScriptMethod):
        yield kind, "__call__", through_placement(kind.__call__)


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
