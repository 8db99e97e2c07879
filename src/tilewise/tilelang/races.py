"""Finds races on global memory, and remembers who last wrote each element."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from tilewise import trace
from tilewise.errors import Diagnostic, KernelFault
from tilewise.tilelang.dtypes import Array
from tilewise.tilelang.memory import View
from tilewise.tilelang.state import GlobalAccess, LaunchState, Watcher

# One integer names who made an access: its program, then its phase, then its lane.
PROGRAM_SHIFT, _PHASE_SHIFT = 44, 24
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_ADVICE = "Programs, and the lanes of a T.Parallel, run in any order. Give each element to one of them."


class NeedsReaders(Exception):
    """A tensor that was only read so far is now written, so the launch must start again and track it."""


class Users:
    """For each element, who first and who last made one kind of access, and the last one's line."""

    def __init__(self, size: int, keeps_first: bool) -> None:
        self.last, self.site = np.full(size, -1), np.zeros(size, np.int16)
        self.first = np.full(size, -1) if keeps_first else None

    def add(self, at: Array, who: Array, site: int) -> None:
        if self.first is not None:
            is_new = self.first[at] < 0
            self.first[at[is_new][::-1]] = who[is_new][::-1]
        self.last[at], self.site[at] = who, site


Shadow = dict[trace.AccessKind, Users]


class RaceWatcher(Watcher):
    """Raises KernelFault where a result depends on the order of programs or lanes."""

    def __init__(self) -> None:
        self._updated: set[Hashable] = set()
        """The storages that are both read and written. The readers of the others are not tracked."""
        self.reset()

    def reset(self) -> None:
        """Forgets the accesses, for a launch that starts again."""
        self.grids: list[tuple[tuple[int, ...], dict[str, Shadow]]] = []
        """Each `T.Kernel`'s grid, and its shadows by the parameter's name."""
        self.lines: list[trace.Line] = []
        """What `Users.site` indexes."""

    def start(self, now: LaunchState) -> None:
        self.grids.append((now.record.grid, {}))
        self._shadows: dict[Hashable, Shadow] = {}
        self._only_read: set[Hashable] = set()

    def access(self, now: LaunchState, access: GlobalAccess) -> None:
        view, kind, key = access.view, access.kind, (access.view.storage, access.view.dtype.itemsize)
        if kind == "load" and key not in self._shadows and key not in self._updated:
            self._only_read.add(key)
            return
        if key in self._only_read:
            self._updated.add(key)
            raise NeedsReaders
        shadow = self.grids[-1][1][view.buffer.name] = self._shadows.setdefault(key, {})
        if now.in_parallel and not access.offsets.ndim:  # Every lane makes this one access.
            offsets, values = (
                np.broadcast_to(one, now.lanes.shape) for one in (access.offsets, access.values)
            )
            live = None if access.live is None else np.broadcast_to(access.live, now.lanes.shape)
            access = GlobalAccess(kind, view, offsets, live, values)
        lanes = np.arange(access.offsets.size) if access.live is None else np.flatnonzero(access.live)
        owners = lanes % math.prod(now.lanes.shape) if now.in_parallel else lanes
        me = (now.number << PROGRAM_SHIFT) + (now.phase % 2**20 << _PHASE_SHIFT) + owners.astype(np.int64)
        at, values = access.of_live(access.offsets) + view.start, access.of_live(access.values)
        # Writing the value that is there already does no harm.
        matters = _differ(values, view.read(at - view.start)) if kind == "store" and shadow else True
        for other_kind, users in shadow.items():
            if kind == "store" or other_kind != kind:
                for others in (users.last, users.first):
                    if others is not None and (races := _unordered(me, others[at]) & matters).any():
                        first = races.argmax()
                        is_last = others[at[first]] == users.last[at[first]]
                        line = self.lines[users.site[at[first]]] if is_last else None
                        raise _fault(now, access, lanes[races], int(others[at[first]]), other_kind, line)
        assert now.line is not None
        if now.line not in self.lines:
            self.lines.append(now.line)
        if kind not in shadow:
            shadow[kind] = Users(view.elements.size, kind != "store")
        shadow[kind].add(at, me, self.lines.index(now.line))
        if kind == "store" and ((winners := shadow[kind].last[at]) != me).any():
            order = np.argsort(me, kind="stable")
            if (races := _differ(values, values[order[np.searchsorted(me[order], winners)]])).any():
                contested = np.isin(at, at[races])
                raise _fault(now, access, lanes[contested], int(me[0]), kind, now.line)


def _differ(a: Array, b: Array) -> Any:
    return (a != b) & ~((a != a) & (b != b))


def _unordered(me: Array, other: Array) -> Any:
    programs = me >> PROGRAM_SHIFT != other >> PROGRAM_SHIFT
    lanes = (me >> _PHASE_SHIFT == other >> _PHASE_SHIFT) & (me != other)
    return (other >= 0) & (programs | lanes)


def as_record(access: GlobalAccess) -> trace.Access:
    """Returns an access as a trace keeps it."""
    live = np.ones(access.offsets.shape, bool) if access.live is None else np.array(access.live)
    return trace.Access(
        access.kind, access.view.buffer.name, np.array(access.offsets), live, np.array(access.values)
    )


def _element(view: View, offset: int) -> str:
    buffer, indices = view.buffer, {}
    for axis in sorted(range(len(buffer.shape)), key=lambda axis: -buffer.strides[axis]):
        is_used = buffer.shape[axis] > 1 and buffer.strides[axis]
        indices[axis], offset = divmod(offset, buffer.strides[axis]) if is_used else (0, offset)
    return f"{buffer.name}[{', '.join(str(index) for _, index in sorted(indices.items()))}]"


def _fault(
    now: LaunchState,
    access: GlobalAccess,
    lanes: Array,
    other: int,
    other_kind: trace.AccessKind,
    other_line: trace.Line | None,
) -> KernelFault:
    assert now.line is not None
    program = other >> PROGRAM_SHIFT
    rival = "another of its lanes" if program == now.number else f"program {program}"
    element = _element(access.view, int(access.offsets.flat[lanes[0]]))
    problem = f"program {now.number} {_VERBS[access.kind]} {element}, which {rival} {_VERBS[other_kind]}."
    at_fault = np.zeros(access.offsets.shape, bool)
    at_fault.flat[lanes] = True
    record = trace.Fault(
        "race", now.line, now.number, access.view.buffer, as_record(access), at_fault, program, other_line
    )
    related = (other_line,) if other_line else ()
    return KernelFault(Diagnostic("race", now.line, f"{problem} This is a race.", _ADVICE, related), record)
