"""One launch: checks the grid, hands the arguments to the engine, and reports what happened."""

import contextlib
import dataclasses
import functools
import math
import operator
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from tilewise import trace
from tilewise.core import narrow_floats, stand_in
from tilewise.core.checks import active_checks, setting
from tilewise.core.emulation import TRACES, is_tracing, totals, untraced
from tilewise.core.unwritten import was_filled
from tilewise.emulator.engine.memory import Memory
from tilewise.emulator.engine.plan import ANY_TENSOR, Plan
from tilewise.emulator.engine.races import RaceDetector
from tilewise.emulator.engine.recorder import TraceRecorder
from tilewise.emulator.engine.sampling import SAMPLING, Sampler
from tilewise.emulator.engine.scheduler import run_grid
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.unwritten import holds_pattern
from tilewise.emulator.engine.values import PointerValue, Value
from tilewise.emulator.engine.work import WorkCounter
from tilewise.emulator.frontend import debugging
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.host.arguments import RunTimeArg
from tilewise.emulator.host.tensors import TensorMapper, is_tensor, start_of, unwrapped
from tilewise.emulator.ir import Refusal
from tilewise.emulator.wording import diagnose
from tilewise.errors import Diagnostic, KernelFault, KernelWarning, UnsupportedError, WrongDevice

MAX_PROGRAMS = 2**27
MAX_LANES = 2**32
"""Programs times the lanes of the kernel's widest block."""
_GRID_LIMITS = (2**31 - 1, 65_535, 65_535)
_COUNTS = [field.name for field in dataclasses.fields(trace.Counts)]

Watcher = Callable[[LaunchState], contextlib.AbstractContextManager[object]]
WATCHER: ContextVar[Watcher] = ContextVar("watcher", default=contextlib.nullcontext)
"""Entered around each launch's run, with the launch's memory open."""
WARNED: ContextVar[list[Diagnostic] | None] = ContextVar("warned", default=None)
"""When set, warnings go here, where no filter can hide them."""
Intercept = Callable[[JitSource, Plan, Any, list[Any], Callable[[], None]], None]
INTERCEPT: ContextVar[Intercept | None] = ContextVar("intercept", default=None)
"""When set, it gets each launch's kernel, plan, grid and tensors, and a function that makes the launch."""


def reset_stats() -> None:
    """Sets the counts of `get_stats` to zero."""
    totals.clear()


def get_stats() -> dict[str, int]:
    """Returns the fields of `tilewise.trace.Counts`, summed over the launches since `reset_stats`."""
    return {name: totals[name] for name in _COUNTS}


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Keeps the launches inside from leaving counts, a trace or warnings."""
    with untraced(), setting(WATCHER, contextlib.nullcontext), setting(WARNED, []), setting(INTERCEPT, None):
        yield


def warn(diagnostic: Diagnostic, category: type[Warning] = KernelWarning) -> None:
    """Warns from the reader's launching line. A `KernelWarning` has the diagnostic as `args[0]`."""
    if (collected := WARNED.get()) is not None and category is KernelWarning:
        collected.append(diagnostic)
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("tilewise.emulator", "triton.", "torch._dynamo", "contextlib")
    ):
        level, frame = level + 1, frame.f_back
    # `pytest.warns` rejects a plain UserWarning that holds anything but text.
    warnings.warn(category(diagnostic if category is KernelWarning else str(diagnostic)), stacklevel=level)


def checked_grid(kernel: JitSource, plan: Plan, asked: Any, checks: frozenset[str]) -> tuple[int, ...]:
    """Returns the grid as integers, or raises the error for one that cannot be launched."""
    line = kernel.lines[0]
    if not isinstance(asked, tuple | list) or not 1 <= len(asked) <= 3:
        problem = f"a grid is a tuple of one to three integers, not {asked!r}"
        raise Refusal(problem, "A tuple of one needs its comma: grid = (programs,).").at(line)
    try:
        grid = tuple(map(operator.index, asked))
    except TypeError:
        fix = "Divide with triton.cdiv(n, BLOCK), which rounds up to an integer."
        raise Refusal(f"a grid needs integers, not {tuple(asked)}", fix).at(line) from None
    if not all(0 <= length <= limit for length, limit in zip(grid, _GRID_LIMITS, strict=False)):
        problem = f"a GPU cannot launch the grid {grid}: its lengths run from 0 to {_GRID_LIMITS}"
        raise Refusal(problem, "Put the long axis first.").at(line)
    programs = math.prod(grid)
    if "limits" in checks and (programs > MAX_PROGRAMS or programs * plan.widest > MAX_LANES):
        problem = f"{programs:,} programs of {plan.widest:,} lanes are too many to emulate"
        fix = f"The limits are {MAX_PROGRAMS:,} programs and {MAX_LANES:,} lanes in all. Try a smaller size."
        raise UnsupportedError(diagnose("limit", line, problem, fix))
    return grid


def _values(
    plan: Plan, inputs: Sequence[RunTimeArg], tensors: TensorMapper, memory: Memory
) -> dict[int, Value]:
    values: dict[int, Value] = {}
    for slot, one in zip(plan.parameters, inputs, strict=True):
        if one.dtype.is_ptr():
            view = tensors.open(one.name, one.value)
            view.touches = plan.touches[slot] | plan.touches[ANY_TENSOR]
            values[slot] = PointerValue(memory.add(view), np.array([start_of(one.value)], np.int64))
        else:
            with np.errstate(over="ignore"):
                values[slot] = narrow_floats.astype(np.array([one.value]), one.dtype.numpy)
    for view in memory.views:
        view.touches = view.touches.union(*(other.touches for other in memory.overlapping(view)))
    return values


def updated_in_place(plan: Plan, inputs: Sequence[RunTimeArg]) -> list[str]:
    """Returns the names of the tensors that the kernel may both read and write, aliases included."""
    memory = Memory(lambda address: None)
    _values(plan, inputs, TensorMapper(), memory)
    return [v.buffer.name for v in memory.views if "atomic" in v.touches or {"load", "store"} <= v.touches]


def launch(
    kernel: JitSource, plan: Plan, asked: Any, given: dict[str, Any], inputs: Sequence[RunTimeArg]
) -> None:
    """Runs a compiled kernel over a grid, or hands the launch to `INTERCEPT` if that is set."""
    pointers = {one.name: unwrapped(one.value) for one in inputs if one.dtype.is_ptr()}
    # With a real GPU too, `emulate()` takes CPU tensors.
    if behind := stand_in.left_behind(pointers, alone=not is_tracing()):
        problem = (
            f"{' and '.join(behind)} {'are' if behind[1:] else 'is'} on the CPU, where a GPU cannot reach"
        )
        fix = 'Make each tensor with device="cuda", or move it: x = x.cuda().'
        raise WrongDevice(diagnose("device", kernel.lines[0], problem, fix))
    start = functools.partial(_launch, kernel, plan, asked, given, inputs)
    if (intercept := INTERCEPT.get()) is None:
        return start()
    return intercept(kernel, plan, asked, [one.value for one in inputs if one.dtype.is_ptr()], start)


@stand_in.bypassed()
def _launch(
    kernel: JitSource, plan: Plan, asked: Any, given: dict[str, Any], inputs: Sequence[RunTimeArg]
) -> None:
    checks, tensors = active_checks(), TensorMapper()
    grid, memory = checked_grid(kernel, plan, asked, checks), Memory(tensors.find)
    values = _values(plan, inputs, tensors, memory)
    if "unwritten" in checks:
        for view, one in zip(memory.views, (one for one in inputs if one.dtype.is_ptr()), strict=True):
            is_read = bool(view.touches - {"store"})
            view.has_unwritten = is_read and was_filled(unwrapped(one.value)) and holds_pattern(view)
    buffers = tuple(view.buffer for view in memory.views)
    scalars = {name: value for name, value in given.items() if not is_tensor(value)}
    run = LaunchState(plan, grid, memory, scalars, checks, values)
    run.debugged = debugging.chosen()
    run.races = RaceDetector(plan, memory, math.prod(grid)) if "races" in checks else None
    run.recorder = TraceRecorder(plan, memory, math.prod(grid)) if is_tracing() else None
    run.work = WorkCounter(plan, memory) if is_tracing() else None
    sampler = Sampler(run, sampling) if (sampling := SAMPLING.get()) else None

    def report(fault: trace.Fault | None) -> trace.Launch:
        skipped = sampler.skipped if sampler else 0
        counts = trace.Counts(*(run.counts[name] for name in _COUNTS))
        programs = run.recorder.programs(counts.programs, run.pid, bool(sampler)) if run.recorder else ()
        record = trace.Launch(kernel.__name__, kernel.lines, grid, buffers, scalars, counts, programs, fault)
        if work := run.work:
            record = dataclasses.replace(
                record,
                distinct_bytes=work.distinct_bytes,
                arithmetic=dict(work.arithmetic),
                spans=work.spans.spans,
                has_all_spans=work.spans.complete and not skipped,
                first_accesses=tuple((op.line, one) for op, one in work.spans.first.items()),
                estimated_programs=skipped,
            )
        for open_trace in TRACES.get():
            open_trace.launches.append(record)
        return record

    try:
        with WATCHER.get()(run):
            run_grid(run, sampler)
        if sampler:
            sampler.finish()
    except KernelFault as fault:
        fault.launch = report(fault.fault)
        raise
    finally:
        totals.update(run.counts)
        tensors.close([view for view in memory.views if view.written])
    report(None)
    for diagnostic in run.warnings.values():
        warn(diagnostic)
