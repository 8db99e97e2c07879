"""Everything that touches the real TileLang.

Importing this sends to the model each launch that is watched, or that has no GPU to run on.
"""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tilelang
import tilelang.language as T
import torch
from tilelang import tvm
from tilelang.autotuner.tuner import AutoTuneImpl
from tilelang.contrib.cc import get_cplus_compiler
from tilelang.jit import JITImpl, JITKernel

from tilewise.core import backend
from tilewise.core.emulation import totals
from tilewise.errors import UnsupportedError
from tilewise.tilelang import model, profiler
from tilewise.tilelang.adoption import adopt
from tilewise.tilelang.errors import KernelRefused
from tilewise.tilelang.listing import Listing
from tilewise.tilelang.sizes import evaluate
from tilewise.tilelang.source import Source

_compile, _prim_func, _do_bench = tilelang.compile, T.prim_func, tilelang.profiler.do_bench
_call_jit, _compile_jit, _call_kernel = JITImpl.__call__, JITImpl.compile, JITKernel.__call__
_tune = AutoTuneImpl.__call__
_OPTIONS = ("execution_backend", "target", "target_host", "verbose", "pass_configs", "compile_flags")
_is_quiet = False


@functools.cache
def has_nvcc() -> bool:
    """Returns whether there is an nvcc where TileLang looks for it."""
    return bool(shutil.which("nvcc", path=os.path.join(tilelang.env.CUDA_HOME or "", "bin")))


def generates(target: str) -> bool:
    """Whether this build has the code generator for a target. Those for macOS and Windows lack some."""
    name = f"target.build.tilelang_{'ascend' if target == 'ascend' else 'cuda'}_without_compile"
    return tvm.get_global_func(name, allow_missing=True) is not None


def be_quiet() -> None:
    """Turns off the progress messages, and moves the compiler's warnings to standard output."""
    global _is_quiet
    _is_quiet = True
    tilelang.set_log_level("WARNING")


@contextlib.contextmanager
def _capture_stderr(show: bool = True) -> Iterator[None]:
    """Takes the warnings that TileLang's C++ writes to standard error. An error is raised in any case."""
    with tempfile.TemporaryFile() as output:
        saved = os.dup(2)
        os.dup2(output.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        output.seek(0)
        print(output.read().decode(errors="replace") if show else "", end="")


def _compile_natively(func: Any, out_idx: Any, options: Mapping[str, Any]) -> Any:
    with _capture_stderr() if _is_quiet else contextlib.nullcontext():
        return _compile(func, out_idx, **options)


def _is_cuda(target: Any) -> bool:
    """Whether a kernel's target is an NVIDIA GPU, or is left to TileLang."""
    kind = target.get("kind") if isinstance(target, dict) else getattr(target, "kind", target)
    return str(getattr(kind, "name", kind)).partition(" ")[0] in ("None", "auto", "cuda")


def _runs_natively(target: Any, arguments: Sequence[Any] = ()) -> bool:
    """Whether TileLang itself takes a launch on these arguments, or a compilation if there is no tensor."""
    if not _is_cuda(target):
        return True
    device = next((one.device.type for one in arguments if isinstance(one, torch.Tensor)), None)
    if device is None:
        return backend.choose().gpu and (has_nvcc() or torch.version.hip is not None)
    return device != "cpu" and (device != "cuda" or has_nvcc() or torch.version.hip is not None)


@contextlib.contextmanager
def _local_tiles() -> Iterator[None]:
    """Makes each tile a local array, since the C target has neither shared memory nor fragments.

    A `T.Parallel` may not index one of those, so it becomes the plain loop that it would end up as.
    """
    saved = T.alloc_shared, T.alloc_fragment, T.Parallel
    T.Parallel = lambda *extents, **hints: T.grid(*extents)
    T.alloc_shared = T.alloc_fragment = lambda shape, dtype, scope=None: T.alloc_local(shape, dtype)
    try:
        yield
    finally:
        T.alloc_shared, T.alloc_fragment, T.Parallel = saved


@dataclass(eq=False)
class RealKernel:
    """The real TileLang's side of a `model.Kernel`."""

    name: str
    prim_func: Any
    rebuild: Callable[[], Any]
    """Runs the kernel's Python again, for another `prim_func`."""
    out_idx: Any
    options: Mapping[str, Any]
    checked: list[str | None] = field(default_factory=list)
    """The refusal, if any, once it is known. Kernels that differ only in their sizes share it."""
    _native: Any = None

    def lower(self) -> Listing | None:
        target = self.options.get("target")
        arch = target.get("arch", "sm_90") if isinstance(target, dict) else "sm_90"
        if not generates(arch):
            return None
        return _lower(self.name, lambda: self.prim_func, self.options.get("pass_configs"), arch, {})

    def check_compiles(self) -> None:
        if not self.checked:
            with contextlib.redirect_stdout(None):
                listing = self.lower() if _is_cuda(self.options.get("target")) else None
            self.checked.append(listing.refusal if listing else None)
        if self.checked[0]:
            raise KernelRefused(f"TileLang refuses {self.name}: {self.checked[0]}")

    def native(self, arguments: Sequence[Any]) -> Any:
        if not _runs_natively(self.options.get("target"), arguments):
            return None
        self._native = self._native or _compile_natively(self.prim_func, self.out_idx, self.options)
        return self._native

    def for_cpu(self) -> Callable[..., Any] | None:
        if not (compiled := self._through_c):
            return None

        def launch(*arguments: Any) -> Any:
            totals["programs"] += 1  # So that nobody takes its time for a GPU's.
            return compiled(*arguments)

        return launch

    @functools.cached_property
    def _through_c(self) -> Any:
        if not shutil.which(get_cplus_compiler() or ""):
            return None
        # The C target cannot call exp or max on a vector.
        passes = {**(self.options.get("pass_configs") or {}), "tirx.disable_vectorize": True}
        with contextlib.suppress(Exception), _capture_stderr(show=False):  # The model's error says more.
            with _local_tiles():
                func = self.rebuild()
            return _compile(func, self.out_idx, target="c", pass_configs=passes, compile_flags=["-O2"])
        return None


class RealJit(model.Jit):
    """The model's side of a real function under `tilelang.jit`."""

    def __init__(self, real: JITImpl) -> None:
        super().__init__(model.function_of(real), real.out_idx)
        self._real = real
        self._kernels: dict[Any, model.Kernel] = {}
        self._checked: dict[Any, list[str | None]] = {}

    def make_prim_func(self, *args: Any, **kwargs: Any) -> Any:
        return self._real.get_tir(*args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> model.Kernel:
        real = self._real
        real.initialize_jit_mode(*args, **kwargs)
        if not self.makes_prim_func:
            super().compile(*args, **kwargs)  # It refuses bad arguments more clearly.
        key = real.func.parse_args(*args, **kwargs)[0]
        if key not in self._kernels:
            func, kernel = real.get_tir(*args, **kwargs), super().compile(*args, **kwargs)
            settings = dict(kernel.origin[1] if kernel.origin else {**kernel.settings, **kernel.sizes})
            kernel.real = RealKernel(
                self.function.__name__,
                func,
                lambda: tilelang.jit(self.function).get_tir(**settings),
                real.out_idx,
                {name: getattr(real, name) for name in _OPTIONS},
                self._checked.setdefault(key[0], []),
            )
            self._kernels[key] = kernel
        return self._kernels[key]


def _modelled(real: JITImpl) -> RealJit:
    if "model" not in vars(real):
        real.model = RealJit(real)
    modelled: RealJit = real.model
    return modelled


def _call(real: JITImpl, /, *args: Any, **kwargs: Any) -> Any:
    """Replaces `JITImpl.__call__`."""
    if "__return_compile_arguments" in kwargs or (
        not model.is_watched() and _runs_natively(real.target, (*args, *kwargs.values()))
    ):
        return _call_jit(real, *args, **kwargs)
    return _modelled(real)(*args, **kwargs.pop("__tune_params", {}), **kwargs)


def _with_model(native: Any, make: Callable[[], model.Kernel]) -> Any:
    """Lets a kernel that TileLang compiled run on the model too, if the model can read it."""
    with contextlib.suppress(Exception):
        native.model = make()
    return native


def _compile_function(real: JITImpl, /, *args: Any, **kwargs: Any) -> Any:
    """Replaces `JITImpl.compile`."""
    make = functools.partial(_modelled(real).compile, *args, **kwargs)
    if model.is_watched() or not _runs_natively(real.target, (*args, *kwargs.values())):
        return make()
    if any(getattr(one, "is_cpu", False) for one in (*args, *kwargs.values())):
        with contextlib.suppress(UnsupportedError):
            make()  # It compares the tensors' sizes, which the C target does not.
    with _capture_stderr() if _is_quiet else contextlib.nullcontext():
        return _with_model(_compile_jit(real, *args, **kwargs), make)


def _compile_prim_func(func: Any = None, out_idx: Any = None, *args: Any, **options: Any) -> Any:
    """Replaces `tilelang.compile`."""
    options |= dict(zip(_OPTIONS, args, strict=False))

    def make() -> model.Kernel:
        kernel = model.Kernel.from_prim_func(func, out_idx)
        kernel.real = RealKernel(
            kernel.source.name, func, lambda: _prim_func(func.orig_func), out_idx, options
        )
        return kernel

    if model.is_watched() or not _runs_natively(options.get("target")):
        return make()
    return _with_model(_compile_natively(func, out_idx, options), make)


def _launch(native: JITKernel, /, *args: Any, **kwargs: Any) -> Any:
    """Replaces `JITKernel.__call__`."""
    modelled = vars(native).get("model")
    if model.is_watched():
        if modelled is None:
            raise UnsupportedError(
                "The model cannot run this kernel. If it was compiled before Tilewise was set up, "
                "call tilewise.tilelang.setup() and compile it again."
            )
        return modelled(*args, **kwargs)
    if modelled and any(getattr(one, "is_cpu", False) for one in args):
        modelled.bind(args)  # The C target does not compare the tensors' sizes.
    return _call_kernel(native, *args, **kwargs)


def _remembering_prim_func(func: Any = None, **options: Any) -> Any:
    """Replaces `T.prim_func`. The model runs the function later, and must see the globals as they are now."""
    if func is None:
        return functools.partial(_remembering_prim_func, **options)
    made = _prim_func(func, **options)
    made.model_source = Source(func)
    return made


def _autotune(tuner: AutoTuneImpl, /, *args: Any, **kwargs: Any) -> Any:
    """Replaces `AutoTuneImpl.__call__`."""
    if not model.is_watched() and _runs_natively(tuner.jit_impl.target, (*args, *kwargs.values())):
        return _tune(tuner, *args, **kwargs)
    first = profiler.Autotuner(_modelled(tuner.jit_impl), tuner.configs)
    return (first.compile if kwargs.pop("__return_kernel", False) else first)(*args, **kwargs)


@functools.wraps(_do_bench)
def _bench(*args: Any, **kwargs: Any) -> Any:
    return (_do_bench if _runs_natively(None) else profiler.do_bench)(*args, **kwargs)


JITImpl.__call__, JITImpl.compile, JITKernel.__call__ = _call, _compile_function, _launch
AutoTuneImpl.__call__, tilelang.profiler.do_bench = _autotune, _bench
tilelang.compile, T.prim_func = _compile_prim_func, _remembering_prim_func


def lower(kernel: Any, target: str, settings: Mapping[str, Any]) -> Listing:
    """Generates the source, for which neither a device nor its compiler is needed."""
    make = functools.partial(kernel.get_tir, **settings) if isinstance(kernel, JITImpl) else lambda: kernel
    name, passes = model.function_of(kernel).__name__, getattr(kernel, "pass_configs", None)
    return _lower(name, make, passes, target, settings)


def _lower(
    name: str, make: Callable[[], Any], passes: Any, target: str, settings: Mapping[str, Any]
) -> Listing:
    listing = functools.partial(Listing, name, target, tilelang.__version__)
    chosen = tvm.target.Target("ascend" if target == "ascend" else {"kind": "cuda", "arch": target})
    normalise = sys.modules["tilelang.jit.kernel"].normalize_pass_configs
    try:
        with _capture_stderr(), chosen, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            func = make()
            passes = {**dict((func.attrs or {}).get("tilelang_pass_configs", {})), **(passes or {})}
            with tvm.transform.PassContext(opt_level=3, config=normalise(passes)):
                lowered = tilelang.lower(func, target=chosen)
    except Exception as error:  # Its refusals are of many types, Python's own among them.
        return listing(refusal=f"{type(error).__name__}: {str(error).strip()}")
    functions = list(lowered.device_mod.functions.values())
    if len(functions) != 1:  # Each has a launch of its own.
        return listing(source=lowered.kernel_source)
    attributes = functions[0].attrs
    extents = {str(name): _extent(value, settings) for name, value in attributes["thread_extent"].items()}
    return listing(
        source=lowered.kernel_source,
        grid=tuple(extents.get(f"blockIdx.{axis}", 1) for axis in "xyz"),
        threads=tuple(extents.get(f"threadIdx.{axis}", 1) for axis in "xyz"),
        shared_bytes=int(attributes.get("dyn_shared_memory_buf", 0)),
    )


def _extent(expression: Any, settings: Mapping[str, Any]) -> int | str:
    """Returns a number, or the formula if it depends on a dynamic size that the settings do not give."""
    sizes = tvm.tirx.analysis.undefined_vars(expression)
    if all(size.name in settings for size in sizes):
        return int(evaluate(adopt(expression), settings))
    given = {size: tvm.tirx.const(settings[size.name], size.dtype) for size in sizes if size.name in settings}
    return str(tvm.arith.Analyzer().simplify(tvm.tirx.stmt_functor.substitute(expression, given)))
