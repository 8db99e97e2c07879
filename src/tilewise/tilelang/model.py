"""Stands in for `tilelang.jit` and for the kernel that it compiles, and runs them on the model."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, Protocol

from tilewise.core import stand_in
from tilewise.core.checks import ENFORCED, setting
from tilewise.core.emulation import is_tracing
from tilewise.errors import KernelError, UnsupportedError
from tilewise.tilelang import dtypes, launch, records
from tilewise.tilelang.adoption import adopt
from tilewise.tilelang.errors import KernelRefused, LaunchRefused
from tilewise.tilelang.launch import Declared, Launch, is_tensor
from tilewise.tilelang.listing import Listing
from tilewise.tilelang.profiler import Profiler
from tilewise.tilelang.sizes import Size, Sizes, Tensor
from tilewise.tilelang.source import Source
from tilewise.tilelang.state import LaunchState, ModelLaunch

INTERCEPT: ContextVar[Callable[[Launch], object] | None] = ContextVar("intercept", default=None)
"""When set, it makes each launch."""


def is_watched() -> bool:
    """Whether launches must run on the model, whatever the machine has."""
    return is_tracing() or INTERCEPT.get() is not None


class RealKernel(Protocol):
    """What the real TileLang adds to a kernel, where it is installed."""

    def lower(self) -> Listing | None:
        """Returns the CUDA. None if this TileLang has no generator for it."""

    def check_compiles(self) -> None:
        """Raises KernelRefused if TileLang makes no CUDA of the kernel."""

    def native(self, arguments: Sequence[Any]) -> Callable[..., Any] | None:
        """Returns the kernel as compiled for a launch with these arguments, if it is not for the model."""

    def for_cpu(self) -> Callable[..., Any] | None:
        """Returns the kernel as compiled by the C target, if that can be done."""


@dataclass(eq=False)
class Kernel:
    """Stands in for a compiled kernel: a function whose settings and constant sizes are fixed."""

    source: Source
    declared: Declared
    """The parameters that are not settings, and then the tensors from `T.empty`."""
    allocated: Sequence[str]
    """Those that a launch allocates."""
    returned: Sequence[str]
    settings: Mapping[str, Any] = field(default_factory=dict)
    sizes: Sizes = field(default_factory=dict)
    origin: tuple[FunctionType, Mapping[str, Any]] | None = None
    """The function under `tilelang.jit`, and its settings, if that is not `source`."""
    real: RealKernel | None = None
    config: Mapping[str, Any] | None = None
    """What an autotuner chose. Nothing is timed, so `latency` and `ref_latency` are NaN."""
    latency = ref_latency = float("nan")

    @classmethod
    def from_prim_func(cls, func: Any, out_idx: int | Sequence[int] | None = None) -> Kernel:
        """Returns the kernel for what `T.prim_func` made, the real one or the stand-in."""
        if not hasattr(func, "orig_func"):
            raise TypeError(f"Expected a function marked with @T.prim_func, not a {type(func).__name__}.")
        source = getattr(func, "model_source", None) or Source(func.orig_func)
        declared, names = _annotated(source), list(inspect.signature(source.function).parameters)
        if missing := [name for name in names if name not in declared]:
            raise UnsupportedError(f"The model needs {missing[0]} to be declared with T.Tensor or a dtype.")
        indices = [] if out_idx is None else [out_idx] if isinstance(out_idx, int) else out_idx
        if not all(-len(names) <= index < len(names) for index in indices):
            raise KernelRefused(f"out_idx is {out_idx}, but {source.name} has {len(names)} parameters.")
        return cls(source, declared, [names[index] for index in indices], [names[index] for index in indices])

    @property
    def inputs(self) -> list[str]:
        """The names of the arguments that a call takes, in order."""
        return [name for name in self.declared if name not in self.allocated]

    def bind(self, arguments: Sequence[Any]) -> Sizes:
        """Returns the sizes of a launch. Raises LaunchRefused for arguments that TileLang would refuse."""
        if len(arguments) != len(self.inputs):
            wanted = f"{len(self.inputs)} arguments ({', '.join(self.inputs)})"
            raise LaunchRefused(f"{self.source.name} takes {wanted}, but is given {len(arguments)}.")
        return launch.bind_sizes(self.declared, dict(zip(self.inputs, arguments, strict=True)), self.sizes)

    def __call__(self, *arguments: Any) -> Any:
        if self.real is None or is_watched():
            return self._run(arguments, self.bind(arguments))
        if native := self.real.native(arguments):
            return native(*arguments)
        sizes = self.bind(arguments)
        try:
            return self._run(arguments, sizes)
        except Exception as error:
            is_gap = isinstance(error, UnsupportedError) or not isinstance(error, KernelError | LaunchRefused)
            if not is_gap or isinstance(error, AssertionError) or not (for_cpu := self.real.for_cpu()):
                raise
        return for_cpu(*arguments)

    def _run(self, arguments: Sequence[Any], sizes: Sizes) -> Any:
        given = dict(zip(self.inputs, arguments, strict=True))
        first = next(filter(is_tensor, arguments), None)
        device = None if first is None else first.device
        for name in self.allocated:
            if not isinstance(kind := self.declared[name], Tensor):
                raise KernelRefused(f"out_idx names {name}, which is not a tensor.")
            given[name] = launch.allocate(kind, sizes, device, not ENFORCED.get())  # The judge fills its own.
            if first is None or stand_in.holds(first):
                stand_in.adopt(given[name])
        function, settings = self.origin or (self.source.function, {})
        shown = {name: value for name, value in settings.items() if type(value) is int}
        check = self.real.check_compiles if self.real else lambda: None
        ordered = {name: given[name] for name in self.declared}
        made = Launch(
            function.__name__, self.source, self.settings, ordered, self.declared, sizes, shown, check
        )
        (INTERCEPT.get() or Launch.run)(made)
        results = [given[name] for name in self.returned]
        return results[0] if len(results) == 1 else results or None

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """Returns the CUDA that TileLang generates. One from the book's records says so in its first line."""
        listing = self.real.lower() if self.real else None
        if listing is None:
            function, settings = self.origin or (self.source.function, {**self.sizes, **self.settings})
            listing = records.find(records.request(function, "sm_90", settings))
        if listing.refusal:
            raise KernelRefused(listing.refusal)
        return f"// {listing.origin}\n{listing.source}" if listing.recorded else listing.source

    def show_source(self, which: str = "kernel") -> None:
        """Prints `get_kernel_source()`."""
        print(self.get_kernel_source())

    def get_profiler(self, tensor_supply_type: Any = None) -> Profiler:
        """Returns what compares the kernel with a reference, on random inputs."""
        return Profiler(self, [self.declared[name] for name in self.inputs], self.sizes)


def _annotated(source: Source) -> dict[str, Any]:
    """Returns the parameters that the signature declares as tensors, or as numbers given at the launch."""
    adopted = {name: adopt(kind) for name, kind in source.annotations().items() if name != "return"}
    return {name: kind for name, kind in adopted.items() if isinstance(kind, Tensor | dtypes.DType)}


def _declare(source: Source, arguments: Mapping[str, Any], sizes: Sizes) -> Kernel:
    """Runs a function that takes its tensors as arguments, without its programs, to learn their types."""
    annotated = _annotated(source)
    values = adopt(dict(arguments))
    for name, value in arguments.items():
        if is_tensor(value):
            annotated.setdefault(name, Tensor(tuple(value.shape), value.dtype, value.stride()))
    for name, kind in annotated.items():
        values[name] = kind if isinstance(kind, Tensor) else Size.named(name)
    now = LaunchState(ModelLaunch(source.name), None, declared=dict(annotated))
    result = launch.call(source, dict.fromkeys(source.translation.declared) | values, now)
    parameters = inspect.signature(source.function).parameters
    declared = {name: now.declared[name] for name in (*parameters, *now.outputs) if name in now.declared}
    names = {id(kind): name for name, kind in declared.items() if name in now.outputs}
    results = () if result is None else result if isinstance(result, tuple) else (result,)
    if not all(id(one) in names for one in results):
        raise KernelRefused(f"{source.name} may return only tensors from T.empty.")
    settings = {name: value for name, value in arguments.items() if name not in declared}
    tensors = [kind for kind in declared.values() if isinstance(kind, Tensor)]
    used = [
        size for kind in tensors for size in (*kind.shape, *(kind.strides or ())) if isinstance(size, Size)
    ]
    if unknown := sorted(sizes.keys() - {size.name for size in used}):
        raise TypeError(f"{source.name} has no parameter or size named {unknown[0]}.")
    constants = {size.name: None for size in used if size.is_constant}
    given = {name: value for name, value in arguments.items() if name in declared}
    found = launch.bind_sizes(declared, given, {name: sizes[name] for name in constants if name in sizes})
    if missing := [name for name in constants if name not in found]:
        raise LaunchRefused(
            f"{source.name} needs the size {missing[0]}. Pass {missing[0]}=..., or its tensor."
        )
    returned = [names[id(one)] for one in results]
    return Kernel(
        source, declared, now.outputs, returned, settings, {name: found[name] for name in constants}
    )


class Jit:
    """Stands in for a function under `tilelang.jit`. It is a kernel, or it returns a `T.prim_func`."""

    def __init__(self, function: FunctionType, out_idx: int | Sequence[int] | None = None) -> None:
        functools.update_wrapper(self, function)
        self.function, self.out_idx, self.signature = function, out_idx, inspect.signature(function)

    @property
    def makes_prim_func(self) -> bool:
        source = Source(self.function)
        return not source.translation.has_grid and not _annotated(source)

    def _bound(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, int]]:
        """Returns the arguments by name, and the keywords that name no parameter, which are sizes."""
        sizes = {name: value for name, value in kwargs.items() if name not in self.signature.parameters}
        given = self.signature.bind_partial(*args, **{n: v for n, v in kwargs.items() if n not in sizes})
        given.apply_defaults()
        return given.arguments, sizes

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """Returns the kernel for these settings and sizes. Tensors may be given for their sizes."""
        arguments, sizes = self._bound(args, kwargs)
        if self.makes_prim_func:
            kernel = Kernel.from_prim_func(self.make_prim_func(*args, **kwargs), self.out_idx)
            kernel.origin = self.function, arguments
            return kernel
        if self.out_idx is not None:
            raise KernelRefused("out_idx is for a function that returns a T.prim_func. Here, use T.empty.")
        source = Source(self.function)
        later = {*source.translation.declared, *_annotated(source)}
        if missing := [name for name in self.signature.parameters if name not in {*arguments, *later}]:
            raise TypeError(f"{source.name} is missing its argument {missing[0]}.")
        return _declare(source, arguments, sizes)

    def make_prim_func(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the function."""
        return self.function(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self.compile(*args, **kwargs)
        if kernel.origin:
            return kernel
        arguments, _ = self._bound(args, kwargs)
        if missing := [name for name in kernel.inputs if name not in arguments]:
            raise TypeError(f"{kernel.source.name} is missing its argument {missing[0]}.")
        return kernel(*(arguments[name] for name in kernel.inputs))

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        """Returns the source of `compile(*args, **kwargs)`."""
        return self.compile(*args, **kwargs).get_kernel_source()


def jit(func: FunctionType | None = None, *, out_idx: Any = None, **options: Any) -> Any:
    """Stands in for `tilelang.jit`. Its other options are for the real compiler."""
    return Jit(func, out_idx) if func else functools.partial(jit, out_idx=out_idx)


def function_of(kernel: Any) -> FunctionType:
    """Returns the Python function under `tilelang.jit` or `T.prim_func`, the real one or the stand-in."""
    function = getattr(getattr(kernel, "func", kernel), "__wrapped__", getattr(kernel, "orig_func", None))
    if not isinstance(function, FunctionType):
        raise TypeError(f"Expected a function marked with @tilelang.jit, not a {type(kernel).__name__}.")
    return function


def count(kernel: Any, /, *args: Any, **kwargs: Any) -> ModelLaunch:
    """Launches a kernel on the model, whatever the machine has, and returns its counts.

    Args:
        kernel: A function marked with `@tilelang.jit`, or a kernel that was compiled from one.
        *args: Its arguments. Its outputs are written, as in any launch.
        **kwargs: Its arguments by name.
    """
    kernel = getattr(kernel, "model", kernel)
    if not isinstance(kernel, Kernel | Jit):
        kernel = Jit(function_of(kernel))
    counted, outer = [], INTERCEPT.get() or Launch.run
    with setting(INTERCEPT, lambda made: counted.append(outer(made))):
        kernel(*args, **kwargs)
    if not counted:
        raise TypeError(
            "This function returns a kernel. Call it first, and count the kernel that it returns."
        )
    assert isinstance(counted[0], ModelLaunch)
    return counted[0]
