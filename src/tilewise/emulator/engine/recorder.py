"""Keeps, statement by statement, what a sample of programs did."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from tilewise import trace
from tilewise.core import narrow_floats
from tilewise.emulator.engine.memory import Memory
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.values import (
    BatchFrame,
    PointerValue,
    Value,
    marks_of,
    one_program,
    unmarked,
)
from tilewise.emulator.ir import tensor

MAX_PROGRAMS = 64
MAX_STEPS = 2000
MAX_LANES = 2**23
"""Lanes of values kept for one launch, shared between its programs."""


@dataclass
class _ProgramLog:
    lanes_left: int
    steps: list[trace.Step] = field(default_factory=list)
    accesses: list[trace.Access] = field(default_factory=list)
    complete: bool = True


class TraceRecorder:
    """Records the steps of a launch's first and last programs, within a limit on lanes."""

    def __init__(self, plan: Plan, memory: Memory, programs: int) -> None:
        self._plan, self._memory = plan, memory
        kept = min(programs, MAX_PROGRAMS, max(2, MAX_LANES // (32 * plan.widest)))
        self._head, self._tail = (kept + 1) // 2, programs - kept // 2
        self._lanes_each = max(MAX_LANES // max(kept, 1), 32 * plan.widest)
        self._logs: dict[int, _ProgramLog] = {}

    def _open_logs(self, frame: BatchFrame) -> Iterator[tuple[int, _ProgramLog]]:
        for row in np.flatnonzero((frame.programs < self._head) | (frame.programs >= self._tail)).tolist():
            log = self._logs.setdefault(int(frame.programs[row]), _ProgramLog(self._lanes_each))
            log.complete &= log.lanes_left > 0 and len(log.steps) < MAX_STEPS
            if log.complete:
                yield row, log

    def access(self, frame: BatchFrame, describe: Callable[[int], trace.Access]) -> None:
        for row, log in self._open_logs(frame):
            log.accesses.append(describe(row))
            log.lanes_left -= 2 * log.accesses[-1].offsets.size

    def step(self, frame: BatchFrame, line: trace.Line, shown: Mapping[str, tensor]) -> None:
        for row, log in self._open_logs(frame):
            values = tuple(self._value(name, one, frame.values[one.slot], row) for name, one in shown.items())
            log.steps.append(trace.Step(line, values, tuple(log.accesses)))
            log.accesses.clear()
            log.lanes_left -= sum(value.data.size for value in values)

    def mark_incomplete(self, programs: range, fault: trace.Fault | None) -> None:
        """Records that a fault stopped these programs, perhaps in the middle of a statement."""
        for program, log in self._logs.items():
            if program in programs:
                if log.accesses and fault is not None:
                    log.steps.append(trace.Step(fault.line, (), tuple(log.accesses)))
                log.complete = False

    def programs(
        self, started: int, pid: Callable[[int], tuple[int, ...]], sampled: bool
    ) -> tuple[trace.Program, ...]:
        """Returns the records of the kept programs, among the first `started`."""
        kept = [*range(min(self._head, started)), *range(self._tail, started)]
        kept = sorted(self._logs) if sampled else kept
        logs = [(index, self._logs.get(index, _ProgramLog(0))) for index in kept]
        return tuple(trace.Program(index, pid(index), tuple(log.steps), log.complete) for index, log in logs)

    def _value(self, name: str, static: tensor, value: Value, row: int) -> trace.Value:
        marks, value, buffer = marks_of(value), unmarked(value), None
        if type(value) is PointerValue:
            view = (
                value.view if type(value.view) is int else one_program(value.view, row, static.shape).flat[0]
            )
            buffer, value = self._memory.views[view].buffer.name, value.offsets
        undefined = None if marks is None else one_program(self._plan.undefined(marks) > 0, row, static.shape)
        undefined = undefined if undefined is not None and undefined.any() else None
        data = narrow_floats.unpacked(one_program(value, row, static.shape))
        return trace.Value(name, static.dtype.name, data, buffer, undefined)
