"""What the parts of the engine share while one launch runs."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from tilewise import trace
from tilewise.core import narrow_floats
from tilewise.emulator.engine.lane_races import LaneRaceDetector
from tilewise.emulator.engine.layout import LaneLayout
from tilewise.emulator.engine.memory import Memory, View
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.races import RaceDetector
from tilewise.emulator.engine.recorder import TraceRecorder
from tilewise.emulator.engine.values import Affine, BatchFrame, Value, first_flagged, one_program
from tilewise.emulator.engine.work import WorkCounter
from tilewise.emulator.ir import Op, Shape
from tilewise.emulator.numerics import Array
from tilewise.errors import Diagnostic


@dataclass(eq=False)
class LaunchState:
    """One launch while it runs: its inputs, the checks that are on, and what it has found so far."""

    plan: Plan
    grid: tuple[int, ...]
    memory: Memory
    scalars: Mapping[str, object]
    checks: frozenset[str]
    arguments: dict[int, Value]
    """By slot."""
    races: RaceDetector | None = None
    lane_races: LaneRaceDetector | None = None
    recorder: TraceRecorder | None = None
    work: WorkCounter | None = None
    debugged: tuple[int, ...] | None = None
    """The ids of the program whose Python `print` and `breakpoint()` run. Empty for every program."""
    prints: int = 0
    spins: int = 0
    """Iterations of waiting loops since a program last ended."""
    counts: Counter[str] = field(default_factory=Counter)
    warnings: dict[tuple[Op, Any], Diagnostic] = field(default_factory=dict)
    """One for each place and cause."""

    def __post_init__(self) -> None:
        if "races" in self.checks and self.plan.warps > 1:
            self.lane_races = LaneRaceDetector(self.plan, self.memory, self.arguments, math.prod(self.grid))

    def program_ids(self, programs: Array, axis: int) -> Array:
        if axis >= len(self.grid):
            return np.zeros(1, np.int64)
        return programs if len(self.grid) == 1 else programs // math.prod(self.grid[:axis]) % self.grid[axis]

    def pid(self, program: int) -> tuple[int, ...]:
        return tuple(
            int(self.program_ids(np.array([program], np.int64), axis)[0]) for axis in range(len(self.grid))
        )

    def name(self, program: int) -> str:
        pid = self.pid(program)
        return f"program {pid[0] if len(pid) == 1 else pid}"


@dataclass(eq=False, slots=True)
class AccessSite:
    """One load, store or atomic, as a batch of programs makes it to one tensor."""

    run: LaunchState
    op: Op
    frame: BatchFrame
    view: View
    offsets: Affine | Array
    mask: Array | None
    """None when every lane is live."""
    address_marks: Array | None = None

    @property
    def shape(self) -> Shape:
        return self.op.attrs["shape"]

    @property
    def full_shape(self) -> Shape:
        return (len(self.frame.programs), *self.shape)

    def live(self, flags: Array) -> Array:
        """Returns the flags or marks, cleared in the masked lanes."""
        return flags if self.mask is None else flags * self.mask

    def first(self, flags: Array) -> tuple[int, Array]:
        return first_flagged(flags, self.shape)

    def describe(self, row: int, values: Array | None = None) -> trace.Access:
        mask = np.ones(self.shape, np.bool_) if self.mask is None else one_program(self.mask, row, self.shape)
        return trace.Access(
            cast(trace.AccessKind, self.op.kind),
            self.view.buffer.name,
            one_program(self.offsets, row, self.shape),
            mask,
            None if values is None else narrow_floats.unpacked(one_program(values, row, self.shape)),
        )

    def record(self, values: Array | None, layout: LaneLayout | None = None) -> None:
        if self.run.work is not None and layout is not None:
            self.run.work.access(self.op.kind, self.view, layout)
            self.run.work.spans.access(
                self.op, self.view.buffer.name, self.frame.programs, layout, self.describe
            )
        if self.run.recorder is not None:
            self.run.recorder.access(self.frame, lambda row: self.describe(row, values))
