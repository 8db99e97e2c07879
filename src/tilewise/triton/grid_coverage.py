"""Bounds what a launcher's kernels write, from their grids and the shapes of their stores."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from tilewise.core.execution import Call, Coverage
from tilewise.emulator.engine.plan import ACCESSES, Plan
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.host.autotune import Config
from tilewise.emulator.host.launch import checked_grid
from tilewise.emulator.ir import OpRegion
from tilewise.launchers.shapes_only import shapes_only
from tilewise.triton import hooks


def _most_writes(plan: Plan, region: OpRegion) -> float:
    """Returns how many elements one program can write. It is infinite if any loop's length may vary."""
    writes = 0.0
    for op in region.ops:
        iterations = plan.fixed_iterations(op) if op.kind in ("for", "while") else 1
        if iterations is None:
            return math.inf
        if op.kind in ACCESSES and op.kind != "load":
            writes += math.prod(op.attrs["shape"])
        writes += sum(iterations * _most_writes(plan, inner) for inner in op.regions if iterations)
    return writes


class _Tally:
    """Counts the programs, and the most elements that they could write."""

    def __init__(self, config: int) -> None:
        self.programs, self.writes, self._config = 0, 0.0, config

    def on_launch(
        self, kernel: JitSource, plan: Plan, grid: Any, tensors: list[Any], go: Callable[[], None]
    ) -> None:
        if programs := math.prod(checked_grid(kernel, plan, grid, frozenset())):
            self.programs += programs
            self.writes += programs * _most_writes(plan, plan.body)

    def around_run(self, run: LaunchState) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def pick(self, configs: Sequence[Config]) -> Config:
        return configs[self._config % len(configs)]


def count(solve: Callable[..., Any], call: Call) -> Coverage:
    """Calls the launcher on tensors with no data, and runs none of its launches."""
    tally = _Tally(call.config)
    with hooks.listening(tally, not call.own_code), shapes_only():
        solve(*call.arguments.values())
    return Coverage(tally.programs, tally.writes)
