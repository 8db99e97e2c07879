"""Makes a `trace.Launch` of each `T.Kernel`, so that the figures draw it as they draw Triton's."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from tilewise import trace
from tilewise.tilelang.dtypes import Array
from tilewise.tilelang.memory import Memory, Storage
from tilewise.tilelang.races import as_record
from tilewise.tilelang.source import Source
from tilewise.tilelang.state import GlobalAccess, LaunchState, Watcher
from tilewise.tilelang.tiles import UNNAMED, Tile
from tilewise.tilelang.values import Value, as_value

MAX_PROGRAMS = 64
"""So many keep their steps: the first and the last of the grid."""
MAX_STEPS = 2000
MAX_LANES = 2**18
"""A program's steps end after values and accesses of so many lanes."""


@dataclasses.dataclass
class _ProgramLog:
    pid: tuple[int, ...]
    steps: list[trace.Step] = dataclasses.field(default_factory=list)
    lanes: int = 0
    complete: bool = True


class TraceRecorder(Watcher):
    """Collects `launches`."""

    def __init__(self, source: Source, memory: Memory, scalars: Mapping[str, object]) -> None:
        self._source, self._memory, self._scalars = source, memory, scalars
        self.launches: list[trace.Launch] = []
        self.is_open = False
        self._logs: dict[int, _ProgramLog] = {}
        self._values: dict[str, Any] = {}
        self._accesses: list[trace.Access] = []

    def start(self, now: LaunchState) -> None:
        self.is_open, self._logs = True, {}
        self._counts, self._arithmetic = now.record.counts, Counter(now.record.arithmetic)
        self._marks: dict[tuple[Storage | None, int], Array] = {}
        """For each element of a storage: 1 if it came from global memory, plus 2 if it was stored."""

    def _log(self, now: LaunchState) -> _ProgramLog | None:
        half = MAX_PROGRAMS // 2
        if not self.is_open or half <= now.number < math.prod(now.record.grid) - half:
            return None
        log = self._logs.setdefault(now.number, _ProgramLog(now.program))
        return log if log.complete else None

    def access(self, now: LaunchState, access: GlobalAccess) -> None:
        view = access.view
        if view.storage is not None:
            if (key := (view.storage, view.dtype.itemsize)) not in self._marks:
                self._marks[key] = np.zeros(view.elements.size, np.uint8)
            marks, at = self._marks[key], access.of_live(access.offsets) + view.start
            if access.kind != "store":
                marks[at] |= marks[at] == 0
            if access.kind != "load":
                marks[at] |= 2
        if self._log(now):
            record = as_record(access)
            if now.has_threads and now.in_parallel and record.offsets.ndim:  # Drop the threads' empty axis.
                arrays = (np.asarray(one)[..., 0] for one in (record.offsets, record.mask, record.values))
                record = trace.Access(record.kind, record.buffer, *arrays)
            self._accesses.append(record)

    def value(self, now: LaunchState, name: str, value: Any) -> None:
        if isinstance(value, Tile | Value | int | float) and name not in ("_", UNNAMED) and self._log(now):
            self._values[name] = value

    def statement(self, now: LaunchState) -> None:
        if (self._values or self._accesses) and now.line and (log := self._log(now)):
            values = tuple(_shown(name, value) for name, value in self._values.items())
            log.steps.append(trace.Step(now.line, values, tuple(self._accesses)))
            log.lanes += sum(one.data.size for one in values) + sum(one.mask.size for one in self._accesses)
            log.complete = len(log.steps) < MAX_STEPS and (log.lanes < MAX_LANES or len(log.steps) < 32)
        self._values, self._accesses = {}, []

    def finish(self, now: LaunchState, fault: trace.Fault | None = None) -> None:
        counts = map(int.__sub__, *map(dataclasses.astuple, (now.record.counts, self._counts)))
        moved = ((marks & 1).sum() + (marks >> 1).sum() for marks in self._marks.values())
        launch = trace.Launch(
            now.record.kernel,
            tuple(self._source.translation.lines.values()),
            now.record.grid,
            tuple(view.buffer for view in self._memory.views),
            self._scalars,
            trace.Counts(*counts),
            tuple(trace.Program(n, log.pid, tuple(log.steps), log.complete) for n, log in self._logs.items()),
            fault,
            sum(int(elements) * itemsize for elements, (_, itemsize) in zip(moved, self._marks, strict=True)),
            dict(now.record.arithmetic - self._arithmetic),
        )
        self.launches.append(launch)
        self.is_open = False

    def stop(self, now: LaunchState, fault: trace.Fault | None) -> trace.Launch:
        """Ends the launch at a fault, and returns it."""
        self.statement(now)
        if log := self._log(now):
            log.complete = False
        self.finish(now, fault)
        return self.launches[-1]


def _shown(name: str, value: Any) -> trace.Value:
    if isinstance(value, Tile):
        data = value.data.reshape(value.shape if value.data.size == value.size else (-1, *value.shape))
        return trace.Value(
            name, value.dtype.short_name, data.squeeze(-1).copy() if value.size == 1 else data.copy()
        )
    value = as_value(value)
    return trace.Value(name, value.dtype.short_name, np.array(value.data))
