"""Cuts a grid into batches of programs, and runs them."""

import math

import numpy as np

from tilewise.emulator.engine.control import Steps, execute
from tilewise.emulator.engine.sampling import Sampler
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.values import BatchFrame
from tilewise.emulator.ir import Op
from tilewise.emulator.wording import fault, plural
from tilewise.errors import KernelFault

BATCH_LANES = 2**18
"""Lanes in a batch's widest value: enough to hide Python's overhead, and few enough to stay in the cache."""


# Once glibc has freed a block this large, it reuses smaller ones instead of fetching fresh pages.
np.empty(64 * BATCH_LANES, np.uint8)


def _prints_in_turn(run: LaunchState) -> bool:
    return run.debugged == () and any("python" in op.attrs for op in run.plan.body.walk())


def run_grid(run: LaunchState, sampler: Sampler | None = None) -> None:
    # A program that holds a lock must not wait, at the loop's exit, for those of its batch that still spin.
    batch = 1 if run.plan.waits or _prints_in_turn(run) else max(1, BATCH_LANES // run.plan.widest)
    total, given = math.prod(run.grid), run.plan.constants | run.arguments
    waiting: dict[int, tuple[Steps, Op]] = {}
    with np.errstate(all="ignore"):
        in_order = (range(first, min(first + batch, total)) for first in range(0, total, batch))
        for chosen in sampler.batches(batch) if sampler else in_order:
            first, programs = chosen.start, np.arange(chosen.start, chosen.stop, dtype=np.int64)
            run.counts["programs"] += len(programs)
            steps = execute(run, run.plan.body, BatchFrame(programs, dict(given)))
            try:
                wait = next(steps, None)
            except KernelFault as error:
                if run.recorder is not None:
                    run.recorder.mark_incomplete(chosen, error.fault)
                raise
            if wait is None:
                run.spins = 0
            else:
                waiting[first] = steps, wait[0]
                if first and 0 in waiting:  # It may have paused with the lock that this one wants.
                    _resume(run, waiting, 0)
        _round_robin(run, waiting)


def _resume(run: LaunchState, waiting: dict[int, tuple[Steps, Op]], program: int) -> bool:
    """Runs a program until it ends or waits again. Returns whether only another can end that wait."""
    steps, _ = waiting[program]
    if (wait := next(steps, None)) is None:
        del waiting[program]
        run.spins = 0
        return False
    loop, stuck = wait
    waiting[program] = steps, loop
    return stuck


def _round_robin(run: LaunchState, waiting: dict[int, tuple[Steps, Op]]) -> None:
    stuck_at: dict[int, int] = {}  # For a program that only repeats itself, the memory in which it does.
    while waiting:
        ready = [program for program in waiting if stuck_at.get(program) != run.memory.changes]
        if not ready:
            program, (_, loop) = next(iter(waiting.items()))
            running = f"{plural(len(waiting), 'program')} still running"
            problem = f"{run.name(program)} waits here for ever: {running}, and none changes memory"
            fix = "Is the lock 0 at the start, and released on every path?"
            raise fault("endless", loop.line, problem, fix)
        for program in ready:
            if _resume(run, waiting, program):
                stuck_at[program] = run.memory.changes
