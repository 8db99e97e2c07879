"""Runs regions. Where programs disagree on a branch or a loop, each group goes on in a narrower frame.

These are generators, so that a program that spins on a lock can yield to the others.
"""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from tilewise.emulator.engine import access, blocks, diagnoses, lanes, promises, reports, synchronisation
from tilewise.emulator.engine.progress import CycleFinder
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.values import BatchFrame, GroupValues, Marked, Value, dense, merge, take
from tilewise.emulator.ir import Op, OpRegion
from tilewise.emulator.numerics import Array
from tilewise.emulator.wording import diagnose, fault
from tilewise.errors import KernelFault, UnsupportedError

MAX_ITERATIONS = 1_000_000
"""Of one loop, and of all the loops that wait, between one program's end and the next."""
_TURN = 64
"""Iterations after which a waiting loop lets the other programs run, even if it changes memory."""

Steps = Generator[tuple[Op, bool], None, Any]
"""Yields the loop that it is waiting in, and whether only another program can end that wait."""

_HANDLERS = vars(access) | vars(blocks) | vars(lanes) | vars(promises) | vars(reports) | vars(synchronisation)
"""An operation that does not branch is run by the function that has its kind as its name."""


def _join(outcomes: Sequence[GroupValues]) -> GroupValues:
    outcomes = [outcome for outcome in outcomes if len(outcome[0])] or outcomes[:1]
    if len(outcomes) == 1:
        return outcomes[0]
    programs = np.sort(np.concatenate([part for part, _ in outcomes]))
    rows = [np.searchsorted(programs, part) for part, _ in outcomes]
    return programs, [
        merge(parts, rows, len(programs)) for parts in zip(*(v for _, v in outcomes), strict=True)
    ]


def execute(run: LaunchState, region: OpRegion, frame: BatchFrame) -> Steps:
    """Returns the programs that reach the region's end, with its yields. Others go into `frame.returned`."""
    values = frame.values
    for op in region.ops:
        args = [values[slot] for slot in op.args]
        if (handler := _HANDLERS.get(op.kind)) is not None:
            if op.regions:
                handler = functools.partial(handler, combine=_scalar_function(run, op, frame))
            result = handler(run, op, frame, *args)
            if flops := op.attrs.get("flops"):
                run.counts["flops"] += flops * len(frame.programs)
            if run.work is not None:
                run.work.compute(op, len(frame.programs))
        elif op.kind == "return":
            frame.returned.append((frame.programs, args))
            return frame.programs[:0], []
        else:
            programs, result = yield from _BRANCHING[op.kind](run, op, frame, args)
            if not len(programs):
                return programs, []
            if len(programs) < len(frame.programs):
                frame = frame.narrow(np.searchsorted(frame.programs, programs), values)
                values = frame.values
        if type(result) is list:
            values.update(zip(op.results, result, strict=True))
        elif result is not None:
            values[op.results[0]] = result
        for slot in op.drops:
            del values[slot]
    return frame.programs, [values[slot] for slot in region.yields]


def _control_value(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> Array:
    if type(value) is Marked:
        undefined = run.plan.undefined(value.marks)
        diagnoses.warn_marked_lanes(run, op, frame, undefined, "chooses its path by a value")
    return dense(value)


def _if(run: LaunchState, op: Op, frame: BatchFrame, args: list[Value]) -> Steps:
    flags = _control_value(run, op, frame, args[0])
    if (taken := np.count_nonzero(flags)) in (0, len(flags)):
        return (yield from execute(run, op.regions[not taken], frame))
    outcomes = []
    for arm, rows in zip(op.regions, (flags, ~flags), strict=True):
        outcomes.append((yield from execute(run, arm, frame.narrow(rows, arm.free))))
    return _join(outcomes)


def _call(run: LaunchState, op: Op, frame: BatchFrame, args: list[Value]) -> Steps:
    callee = BatchFrame(frame.programs, frame.values)
    yield from execute(run, op.regions[0], callee)
    return _join(callee.returned)


def _iteration_counts(run: LaunchState, op: Op, frame: BatchFrame, bounds: Sequence[Array]) -> Array:
    start, stop, step = (bound.astype(np.int64) for bound in bounds)
    iterations = np.maximum(-((start - stop) // np.where(step == 0, 1, step)), 0)
    if op.attrs["constant_step"] and iterations.max() <= MAX_ITERATIONS:
        return iterations

    def who(flags: Array) -> str:
        return run.name(frame.programs[flags.argmax()])

    if not op.attrs["constant_step"]:
        # The compiled loop runs while counter < stop, whatever the step's sign.
        if (endless := (step <= 0) & (start < stop)).any():
            problem = (
                f"this loop never ends in {who(endless)}: its step is {step[endless.argmax() % len(step)]}"
            )
            raise fault("endless", op.line, problem, "A step that is not a constant must be positive.")
        if (backward := (step < 0) & (iterations > 0)).any() and "step" in run.checks:
            problem = (
                f"this loop runs zero times in {who(backward)}, because its step is negative only at run time"
            )
            fix = (
                "The compiler must see the sign: write the step as a literal or a tl.constexpr, "
                "or count upwards."
            )
            run.warnings.setdefault((op, "step"), diagnose("step", op.line, problem, fix))
        iterations = iterations * (step > 0)
    if iterations.max() > MAX_ITERATIONS and "limits" in run.checks:
        problem = f"{who(iterations > MAX_ITERATIONS)} would go round this loop {iterations.max():,} times"
        fix = f"The emulator's limit is {MAX_ITERATIONS:,}. Use larger blocks."
        raise UnsupportedError(diagnose("limit", op.line, problem, fix))
    return iterations


def _leave(
    frame: BatchFrame, carried: list[Value], leaving: Array, op: Op, done: list[GroupValues]
) -> tuple[BatchFrame, list[Value]]:
    done.append((frame.programs[leaving], [take(value, leaving) for value in carried]))
    needed = frozenset().union(*(region.free for region in op.regions))
    return frame.narrow(~leaving, needed), [take(value, ~leaving) for value in carried]


def _for(run: LaunchState, op: Op, frame: BatchFrame, args: list[Value]) -> Steps:
    body, carried = op.regions[0], args[3:]
    counter, stop, step = (_control_value(run, op, frame, bound) for bound in args[:3])
    iterations = _iteration_counts(run, op, frame, (counter, stop, step))
    done: list[GroupValues] = []
    limits = sorted(set(iterations.tolist()))
    for previous, limit in zip([0, *limits], limits, strict=False):
        for _ in range(previous, limit):
            frame.values.update(zip(body.params, [counter, *carried], strict=True))
            _, carried = yield from execute(run, body, frame)
            counter = counter + step
        if limit != limits[-1]:
            leaving = iterations == limit
            frame, carried = _leave(frame, carried, leaving, op, done)
            counter, step, iterations = (take(array, ~leaving) for array in (counter, step, iterations))
    return _join([*done, (frame.programs, carried)])


def _while(run: LaunchState, op: Op, frame: BatchFrame, carried: list[Value]) -> Steps:
    test, body = op.regions
    done: list[GroupValues] = []
    cycles, waits = CycleFinder(op.attrs["steering"], run.memory), op.attrs["waits"]
    iterations, changes = 0, run.memory.changes
    while True:
        stuck = cycles.repeats(len(frame.programs), carried)
        if stuck and not waits:
            raise _endless(run, op, frame)
        if waits and iterations and (run.memory.changes == changes or iterations % _TURN == 0):
            yield op, stuck
        changes = run.memory.changes
        frame.values.update(zip(test.params, carried, strict=True))
        _, (condition,) = yield from execute(run, test, frame)
        flags = _control_value(run, op, frame, condition)
        if not flags.any():
            if waits and frame.programs[0] == 0:
                # One program pauses with its lock held, to show whether the lock keeps the others out.
                yield op, False
            return _join([*done, (frame.programs, carried)])
        if not flags.all():
            frame, carried = _leave(frame, carried, ~flags, op, done)
            frame.values.update(zip(body.params, carried, strict=True))
        iterations += 1
        run.spins += waits
        if (run.spins if waits else iterations) > MAX_ITERATIONS and "limits" in run.checks:
            raise _too_long(run, op, frame)
        _, carried = yield from execute(run, body, frame)


def _endless(run: LaunchState, loop: Op, frame: BatchFrame) -> KernelFault:
    problem = f"this loop never ends in {run.name(frame.programs[0])}: it repeats the same iterations"
    fix = "Check that the body changes what the condition tests."
    if loop.attrs["steering"].reads:
        fix += " To wait for another program, read with an atomic or with volatile=True."
    return fault("endless", loop.line, problem, fix)


def _too_long(run: LaunchState, loop: Op, frame: BatchFrame) -> UnsupportedError:
    problem = (
        f"{run.name(frame.programs[0])} is still in this loop at the emulator's limit of "
        f"{MAX_ITERATIONS:,} iterations"
    )
    fix = "If it should have ended by now, check its condition. If not, try a smaller size."
    return UnsupportedError(diagnose("limit", loop.line, problem, fix))


def _scalar_function(run: LaunchState, op: Op, frame: BatchFrame) -> blocks.Combine:
    """Returns the operation's region as a function of arrays, with each lane run as a program."""
    (region,) = op.regions

    def call(*arrays: Array) -> list[Array]:
        shape, count = arrays[0].shape, arrays[0].size
        values = {slot: frame.values[slot] for slot in region.free}
        values.update(zip(region.params, (array.reshape(count) for array in arrays), strict=True))
        flops, by_kind = run.counts["flops"], run.work.arithmetic.copy() if run.work else None
        try:
            next(execute(run, region, BatchFrame(np.arange(count, dtype=np.int64), values)))
        except StopIteration as finished:
            results = finished.value[1]
        sharing = len(frame.programs) // shape[0] - 1
        run.counts["flops"] += (run.counts["flops"] - flops) * sharing
        if run.work is not None and by_kind is not None:
            run.work.repeat_since(by_kind, sharing)
        types = (run.plan.dtypes[slot].numpy for slot in op.results)
        return [
            np.broadcast_to(dense(r), count).reshape(shape).astype(t)
            for r, t in zip(results, types, strict=True)
        ]

    return call


_BRANCHING = {"if": _if, "call": _call, "for": _for, "while": _while}
