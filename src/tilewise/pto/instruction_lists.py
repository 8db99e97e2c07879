"""Kernels as data: a list of calls and loops, to be synchronised, printed and issued to the machine."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewise.pto import conflicts, context, language
from tilewise.pto.auto import SPARE_ID, choose_ids
from tilewise.pto.happens_before import find_order, unordered_conflicts
from tilewise.pto.hardware import CmpMode, Pipe, RoundMode, SaturationMode, Target, find_target
from tilewise.pto.operands import make_step, with_role
from tilewise.pto.records import Flag, PipeStep, TileRegion
from tilewise.pto.table import Instruction, row_for
from tilewise.trace import Line

MAX_CALLS = 1000
MAX_LOOPS = 4

_NO_LINE = Line("list", 0, "")


@dataclass(frozen=True)
class Call:
    """One instruction: a key of the table, and its operands. Tiles and global tensors are names."""

    key: str
    operands: tuple[Any, ...]

    def __post_init__(self) -> None:
        row, names = self.row, (*self.reads, *self.writes)
        if not row.accepts_count(len(self.operands)) or not all(isinstance(one, str) for one in names):
            raise ValueError(f"{self.key} is {row.signature}, with a name for each tile and global tensor.")

    @property
    def row(self) -> Instruction:
        return row_for(self.key)

    @property
    def reads(self) -> tuple[str, ...]:
        return with_role(self.row, self.operands, "read")

    @property
    def writes(self) -> tuple[str, ...]:
        return with_role(self.row, self.operands, "write", "scratch")

    def __str__(self) -> str:
        return f"{self.row.name}({', '.join(map(str, self.operands))})"


@dataclass(frozen=True)
class Loop:
    """A body that runs any number of times. `index` names the iteration, and is unique in its list."""

    index: str
    body: Sequence[Item]


@dataclass(frozen=True, eq=False)
class Dependency:
    """Why some synchronisation is there. The sets and waits of one flag share one of these."""

    producer: Call
    consumer: Call
    kind: str
    """`read after write`, `write after read` or `write after write`."""
    operand: str
    carried: str | None
    """The index of a loop, if the producer is on that loop's previous trip."""


@dataclass(frozen=True)
class Sync:
    """A flag or barrier that `synchronise` inserted. It prints as its C++ call."""

    name: str
    """`set_flag`, `wait_flag` or `pipe_barrier`."""
    pipe: Pipe
    """The pipe that it is issued to."""
    flag: Flag | None
    reason: Dependency

    def __str__(self) -> str:
        return f"{self.name}({self.flag or f'PIPE_{self.pipe}'})"


Item = Call | Loop | Sync
_Path = tuple[int, ...]
"""An item's place in each list on the way down to it."""


class _Edge(NamedTuple):
    """A dependency from one item of a list to another of the same list. Either may be a whole loop."""

    source: _Path
    sink: _Path
    src: Pipe
    dst: Pipe
    carried: bool

    @property
    def span(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Sort keys for when its flag's id is taken and freed. A carried flag keeps it for the whole loop."""
        if self.carried:
            return (*self.sink[:-1], -2), (*self.sink[:-1], math.inf)
        return (*self.source, MAX_CALLS + MAX_LOOPS), (*self.sink, -1)


def _walk(items: Sequence[Item], path: _Path = ()) -> Iterator[tuple[_Path, Item]]:
    for at, item in enumerate(items):
        if not isinstance(item, Item):
            raise TypeError(f"An instruction list holds Calls, Loops and Syncs, not {type(item).__name__}.")
        yield (*path, at), item
        if isinstance(item, Loop):
            yield from _walk(item.body, (*path, at))


def _unroll(
    items: Sequence[Item], trips: Mapping[str, int], path: _Path = (), on: tuple[int, ...] = ()
) -> Iterator[tuple[Call | Sync, _Path, tuple[int, ...]]]:
    """Yields each item as it is issued, with its path and the iteration of each loop around it."""
    for at, item in enumerate(items):
        if isinstance(item, Loop):
            for trip in range(trips[item.index]):
                yield from _unroll(item.body, trips, (*path, at), (*on, trip))
        else:
            yield item, (*path, at), on


class _Planner:
    def __init__(self, items: Sequence[Item], target: Target) -> None:
        self.items, self.target, self.at = items, target, dict(_walk(items))
        loops = [item.index for item in self.at.values() if isinstance(item, Loop)]
        if any(isinstance(item, Sync) for item in self.at.values()):
            raise ValueError("This list is synchronised already.")
        if len(loops) > MAX_LOOPS or len(set(loops)) < len(loops) or len(self.at) - len(loops) > MAX_CALLS:
            raise ValueError(
                f"A list has at most {MAX_CALLS:,} calls and {MAX_LOOPS} loops, each with its own index."
            )
        # A name means the same bytes on every trip, so whatever more trips need, two need too.
        counts = itertools.product((1, 2, 0), repeat=len(loops))
        self.trips = [dict(zip(loops, one, strict=True)) for one in counts]
        self.steps = {id(item): _step(item) for item in self.at.values() if isinstance(item, Call)}

    def unordered(self, items: Sequence[Item], trips: Mapping[str, int]) -> Iterator[conflicts.Conflict]:
        steps = [self.steps.get(id(item)) or _step(item) for item, _, _ in _unroll(items, trips)]
        return unordered_conflicts(steps, conflicts.find_conflicts(steps), find_order(steps), self.target)

    def edges(self) -> dict[_Edge, Dependency]:
        """Returns what auto mode would insert into the unrolled list, lifted back into the loops."""
        edges: dict[_Edge, Dependency] = {}
        for trips in self.trips:
            issued = list(_unroll(self.items, trips))
            for conflict in self.unordered(self.items, trips):
                (first, source, then), (second, sink, now) = issued[conflict.earlier], issued[conflict.later]
                assert isinstance(first, Call) and isinstance(second, Call)
                depth = 0
                while source[depth] == sink[depth] and then[depth] == now[depth]:
                    depth += 1
                loop = self.at[source[: depth + 1]] if source[depth] == sink[depth] else None
                depth += 2 if loop else 1
                edge = _Edge(source[:depth], sink[:depth], first.row.pipe, second.row.pipe, loop is not None)
                carried = loop.index if isinstance(loop, Loop) else None
                edges.setdefault(edge, Dependency(first, second, conflict.kind, conflict.place.name, carried))
        return edges

    def with_sync(self, edges: Mapping[_Edge, Dependency]) -> list[Item]:
        before, after = defaultdict[_Path, list[Item]](list), defaultdict[_Path, list[Item]](list)
        flag_ids = choose_ids([(edge.src, edge.dst, *edge.span) for edge in edges])
        for (edge, reason), number in zip(edges.items(), flag_ids, strict=True):
            if edge.src == edge.dst:
                before[edge.sink].append(Sync("pipe_barrier", edge.dst, None, reason))
                continue
            flag = Flag(edge.src, edge.dst, number)
            raised = Sync("set_flag", edge.src, flag, reason)
            awaited = Sync("wait_flag", edge.dst, flag, reason)
            if number == SPARE_ID:
                before[edge.sink][:0] = [raised, awaited]
                continue
            after[edge.source].append(raised)
            before[edge.sink].insert(0, awaited)
            if edge.carried:
                before[edge.sink[:-1]].append(raised)
                after[edge.sink[:-1]].insert(0, awaited)

        def rebuilt(items: Sequence[Item], path: _Path) -> list[Item]:
            made: list[Item] = []
            for at, item in enumerate(items):
                own = (*path, at)
                item = Loop(item.index, tuple(rebuilt(item.body, own))) if isinstance(item, Loop) else item
                made += [*before[own], item, *after[own]]
            return made

        return rebuilt(self.items, ())

    def joins_neighbours(self, edge: _Edge) -> bool:
        """Returns whether the edge joins one call to the next, so that no other flags can cover it."""
        ends = self.at[edge.source], self.at[edge.sink]
        return edge.sink[-1] == edge.source[-1] + 1 and all(isinstance(one, Call) for one in ends)

    def is_safe(self, items: Sequence[Item]) -> bool:
        return all(next(self.unordered(items, trips), None) is None for trips in self.trips)


def _step(item: Call | Sync) -> PipeStep:
    """Returns the item as a step, in which each name stands for a buffer of its own."""
    if isinstance(item, Sync):
        return PipeStep(item.name, item.pipe, _NO_LINE, flag=item.flag)
    places = [TileRegion(one, one, 0, 1) if isinstance(one, str) else one for one in item.operands]
    return make_step(item.key, places, _NO_LINE)


def synchronise(items: Sequence[Item], target: str = "A3") -> list[Item]:
    """Returns the list with just the flags and barriers that it needs for any number of iterations.

    Args:
        items: Calls and Loops. Equal names are the same memory, and different names never overlap.
        target: `A2`, `A3` or `A5`.
    """
    planner = _Planner(items, find_target(target))
    edges = planner.edges()
    # What one number of trips needs may cover what another asked for. A list with no loop has none to spare.
    for edge in reversed(list(edges)) if len(planner.trips) > 1 else ():
        if planner.joins_neighbours(edge):
            continue
        fewer = {other: reason for other, reason in edges.items() if other != edge}
        if planner.is_safe(planner.with_sync(fewer)):
            edges = fewer
    return planner.with_sync(edges)


def listing(items: Sequence[Item]) -> str:
    """Returns a list as text. Reports about an issued list give these lines' numbers.

    Args:
        items: Calls, Loops and Syncs, each of which gets one line.
    """
    return "\n".join(line.text for line in _lines(items).values())


def _lines(items: Sequence[Item]) -> dict[_Path, Line]:
    lines = {}
    for number, (path, item) in enumerate(_walk(items), 1):
        text = f"for {item.index}:" if isinstance(item, Loop) else str(item)
        lines[path] = Line("list", number, "    " * (len(path) - 1) + text)
    return lines


def issue(
    items: Sequence[Item],
    operands: Mapping[str, Any] | Callable[[Mapping[str, int]], Mapping[str, Any]],
    trips: Mapping[str, int] | None = None,
) -> None:
    """Issues a list, inside a kernel.

    Args:
        items: Calls, Loops and Syncs. In auto mode the Syncs are left out.
        operands: What each name stands for. It may be a function, which is called before each instruction
            with the iteration of each loop around it, by index.
        trips: How often each loop runs, by index.
    """
    state, lines = context.current("issue"), _lines(items)
    loops = {path: item.index for path, item in _walk(items) if isinstance(item, Loop)}
    if missing := set(loops.values()) - set(trips or ()):
        raise ValueError(f"trips must say how often these loops run: {', '.join(sorted(missing))}.")
    try:
        for item, path, on in _unroll(items, trips or {}):
            state.line = lines[path]
            if isinstance(item, Call):
                indices = {loops[path[: depth + 1]]: trip for depth, trip in enumerate(on)}
                known = operands(indices) if callable(operands) else operands
                issued = language.issue_call(item.row.name, *(_resolve(one, known) for one in item.operands))
                if (key := issued.step.key) != item.key:
                    raise ValueError(f"{lines[path]}: the operands of {item} make it {key}, not {item.key}.")
            elif not state.auto:
                getattr(language, item.name)(*item.flag or (item.pipe,))
    finally:
        state.line = None


def _resolve(operand: Any, known: Mapping[str, Any]) -> Any:
    if not isinstance(operand, str) or isinstance(operand, CmpMode | RoundMode | SaturationMode):
        return operand
    if operand not in known:
        raise ValueError(f"The list names {operand!r}, but operands does not say what that is.")
    if getattr(known[operand], "name", "") is None:
        known[operand].name = operand
    return known[operand]
