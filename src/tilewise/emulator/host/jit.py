"""`@triton.jit`: compiles a function once for each specialisation, and launches it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from tilewise.core import stand_in
from tilewise.core.checks import ENFORCED, setting
from tilewise.core.emulation import is_tracing
from tilewise.emulator import language
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.frontend import debugging
from tilewise.emulator.frontend.control import compile_body, inline
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.frontend.structure import map_leaves
from tilewise.emulator.host import allocation, arguments, helpers, launch
from tilewise.emulator.host.arguments import HostDescriptor, RunTimeArg
from tilewise.emulator.host.compiled import CompiledKernel
from tilewise.emulator.ir import CURRENT_BUILDER, Builder, Refusal
from tilewise.emulator.settings import RELEASES, Release, TritonTarget, default_target
from tilewise.errors import CompileError, KernelError
from tilewise.trace import Line

DEFAULT_OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}
_OPTIONS = {
    *DEFAULT_OPTIONS, "maxnreg", "warp_size", "ptx_version", "ptx_options", "ir_override", "enable_fp_fusion",
    "enable_reflect_ftz", "launch_cooperative_grid", "launch_pdl", "extern_libs", "debug",
    "sanitize_overflow",
}  # fmt: skip
AFTER_LAUNCH: ContextVar[Callable[[CompiledKernel], None] | None] = ContextVar("after_launch", default=None)
"""When set, it gets the kernel of each traced launch."""
_ALLOCATOR = "lambda size, align, stream: torch.empty(size, dtype=torch.int8, device=device)"


class KernelInterface:
    """Anything that is launched as `kernel[grid](...)`."""

    arg_names: list[str]

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> Any:
        raise NotImplementedError

    def warmup(self, *args: Any, grid: Any, **kwargs: Any) -> Any:
        return self.run(*args, grid=grid, warmup=True, **kwargs)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        # As in Triton, `run` is looked up at the launch, by when `tilewise.compiler` may have replaced it.
        return functools.partial(call_hiding_frames, _run, self, grid=grid, warmup=False)


def _run(kernel: KernelInterface, /, *args: Any, **kwargs: Any) -> Any:
    return kernel.run(*args, **kwargs)


def call_hiding_frames(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `function`, and makes an error about a kernel appear to come from the caller's line."""
    __tracebackhide__ = True
    if "torch._dynamo" in sys.modules:
        # Inside torch.compile, Dynamo would otherwise try to compile the emulator itself.
        function = sys.modules["torch"].compiler.disable(function)
    try:
        return function(*args, **kwargs)
    except KernelError as error:
        raise error.with_traceback(None) from None


class JITFunction(JitSource, KernelInterface):
    """A kernel: it compiles once for each specialisation, and is launched as `kernel[grid](...)`."""

    def __init__(
        self,
        fn: Callable[..., Any],
        do_not_specialize: Sequence[int | str] | None = None,
        target: TritonTarget | None = None,
    ) -> None:
        super().__init__(fn)
        self.do_not_specialize = list(do_not_specialize or ())
        self.params = arguments.parameters(self, self.do_not_specialize)
        self.constexprs = [parameter.num for parameter in self.params if parameter.is_constexpr]
        self.pre_run_hooks: list[Callable[..., Any]] = []
        self.do_not_specialize_on_alignment: list[int | str] = []
        self.debug = self.noinline = None
        self._target = target
        self._plans: dict[Any, Plan] = {}
        self._needs_allocator: dict[Plan, Line] = {}
        """The plans that make a descriptor, and where."""

    def __repr__(self) -> str:
        return f"JITFunction({self.fn.__module__}:{self.fn.__qualname__})"

    @property
    def target(self) -> TritonTarget:
        """The release and card that it is compiled for."""
        return self._target or default_target()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"A kernel is launched over a grid: write {self.__name__}[grid](...).")

    def add_pre_run_hook(self, hook: Callable[..., Any]) -> None:
        self.pre_run_hooks.append(hook)

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> CompiledKernel:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        options = {name: value for name, value in kwargs.items() if name in _OPTIONS and value is not None}
        options = DEFAULT_OPTIONS | options
        own = {key: value for key, value in kwargs.items() if key in self.arg_names or key not in _OPTIONS}
        try:
            given = {name: arguments.as_tensor(name, value) for name, value in self.bind(args, own).items()}
            plan, inputs = self._plan(given, options)
        except Refusal as refusal:
            raise refusal.at(self.lines[0]) from None
        compiled = CompiledKernel(self, plan, given, inputs, options)
        if not warmup:
            compiled._init_handles()
            if plan in self._needs_allocator and not helpers.has_allocator():
                problem = "a descriptor made in a kernel needs memory, and no allocator was set"
                fix = f"Before the launch, call triton.set_allocator({_ALLOCATOR})."
                raise Refusal(problem, fix).at(self._needs_allocator[plan])
            launch.launch(self, plan, grid(given) if callable(grid) else grid, given, inputs)
            compiled.drop_tensors()
            if is_tracing() and (listener := AFTER_LAUNCH.get()):
                listener(compiled)
        return compiled

    @stand_in.bypassed()
    def _plan(self, given: dict[str, Any], options: dict[str, Any]) -> tuple[Plan, list[RunTimeArg]]:
        warps = options["num_warps"]
        if warps not in (1, 2, 4, 8, 16, 32):
            raise Refusal(f"num_warps must be 1, 2, 4, 8, 16 or 32, not {warps}")
        special = {p.name: arguments.specialise(p, given[p.name]) for p in self.params}
        inputs: list[RunTimeArg] = []
        target, traced, judged = self.target, is_tracing(), ENFORCED.get()
        debugged, precision = debugging.chosen() is not None, os.environ.get("TRITON_F32_DEFAULT")
        settings = target, traced, warps, judged, debugged, precision
        key = (arguments.key_of(tuple(special.values()), inputs), settings)
        if key not in self._plans or not self._plans[key].is_current():

            def compile_for(release: Release) -> Plan:
                build = Builder(replace(target, release=release), traced, inline, self.lines[0], options)
                return self._compile(special, build)

            self._plans[key] = _compile_for_all(compile_for) if judged else compile_for(target.release)
        return self._plans[key], inputs

    def _compile(self, special: dict[str, Any], build: Builder) -> Plan:
        slots: list[int] = []

        def declare(value: Any) -> Any:
            if isinstance(value, HostDescriptor):
                return language.make_tensor_descriptor(*map_leaves(declare, value.parts))
            if isinstance(value, RunTimeArg):
                value = build.new_value(value.dtype)
                slots.append(value.slot)
            return value

        with setting(CURRENT_BUILDER, build):
            declared = {name: map_leaves(declare, value) for name, value in special.items()}
            build.descriptor_line = None
            compile_body(self, declared)
        plan = Plan(build, slots)
        if build.descriptor_line and build.target.capability >= 90:  # Older cards use plain loads instead.
            self._needs_allocator[plan] = build.descriptor_line
        return plan


def _compile_for_all(compile_for: Callable[[Release], Plan]) -> Plan:
    """Returns the oldest release's plan. If a release refuses the kernel, the error says which do."""
    with contextlib.suppress(CompileError):
        # No rule has changed twice, so what the oldest and the newest accept, the others do.
        plan = compile_for(RELEASES[0])
        with contextlib.redirect_stdout(None):  # tl.static_print has spoken once.
            compile_for(RELEASES[-1])
        return plan
    errors = {}
    for release in RELEASES:
        try:
            with contextlib.redirect_stdout(None):
                compile_for(release)
        except CompileError as error:
            errors["{}.{}".format(*release)] = error
    first = next(iter(errors.values()))
    if len(errors) == len(RELEASES):
        raise first
    which = (
        f"Triton {' and '.join(errors)} would refuse it, and an answer must work on every supported release."
    )
    raise CompileError(replace(first.diagnostic, advice=f"{first.diagnostic.advice}\n{which}".lstrip()))


def jit(
    fn: Callable[..., Any] | None = None,
    *,
    do_not_specialize: Sequence[int | str] | None = None,
    do_not_specialize_on_alignment: Any = None,
    debug: Any = None,
    noinline: Any = None,
    version: Any = None,
    repr: Any = None,
    launch_metadata: Any = None,
) -> Any:
    """Makes a function a kernel. Of Triton's options, only `do_not_specialize` changes the results."""

    def wrap(fn: Callable[..., Any]) -> JITFunction:
        kernel = JITFunction(fn, do_not_specialize)
        allocation.install()
        # These change only the compiled code, so they are kept for `tilewise.compiler`.
        kernel.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        kernel.debug, kernel.noinline = debug, noinline
        return kernel

    return wrap if fn is None else wrap(fn)
