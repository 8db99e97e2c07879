"""The happens-before order of one core's steps: what its flags and barriers guarantee under any timing.

Each pipe has a vector clock, which says for every pipe the last step known to have finished there. A
`set_flag` carries a copy of its pipe's clock, and the matching `wait_flag` merges that into its own.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilewise.pto.conflicts import Conflict
from tilewise.pto.hardware import BOX_ROWS, ORDERED_BOXES, Pipe, Target
from tilewise.pto.records import Flag, PipeStep

_PIPES = {pipe: place for place, pipe in enumerate(Pipe)}


@dataclass(frozen=True)
class StepOrder:
    """How one core's flags pair up, and which of its steps are reached."""

    reached: dict[int, int | None]
    """The steps that are ever reached, in an order that they could run in. Each has its gate: the last step
    before it that holds up every pipe."""
    signals: dict[int, int]
    """Each wait's `set_flag`: the first of a flag goes with the first, and so on."""
    stuck: dict[Pipe, int]
    """The wait at which a pipe stops for good."""
    left_over: Sequence[int]
    """The sets that no wait takes."""


def find_order(steps: Sequence[PipeStep]) -> StepOrder:
    """Pairs each wait with its set, and finds an order in which the steps could run."""
    sets: dict[Flag, list[int]] = defaultdict(list)
    waits: dict[Flag, list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        if step.flag:
            (sets if step.name == "set_flag" else waits)[step.flag].append(index)
    signals = {wait: own for flag in waits for wait, own in zip(waits[flag], sets[flag], strict=False)}
    left_over = sorted(index for flag in sets for index in sets[flag][len(waits.get(flag, ())) :])

    reached: dict[int, int | None] = {}
    queues: dict[Pipe, deque[int]] = {}
    gates: list[int | None] = [None]

    def can_run(index: int) -> bool:
        return steps[index].name != "wait_flag" or signals.get(index) in reached

    for index, step in enumerate(steps):
        # The scalar pipe issues every step, so its wait holds up all the later ones, as a full barrier does.
        if Pipe.S in queues or (step.pipe == Pipe.ALL and queues):
            break
        is_gate = step.pipe == Pipe.ALL or (step.pipe == Pipe.S and step.name == "wait_flag")
        gates.append(index if is_gate else gates[-1])
        queues.setdefault(step.pipe, deque()).append(index)
        while pipe := next((pipe for pipe, queue in queues.items() if can_run(queue[0])), None):
            ready = queues[pipe].popleft()
            reached[ready] = gates[ready]
            if not queues[pipe]:
                del queues[pipe]
    return StepOrder(reached, signals, {pipe: queue[0] for pipe, queue in queues.items()}, left_over)


def _keeps_order(earlier: PipeStep, target: Target) -> bool:
    """Whether a step's own pipe lets it finish before a later step there uses its result."""
    if earlier.pipe != Pipe.M:
        return earlier.pipe in target.in_order
    rows, cols = earlier.writes[0].valid
    return (rows // BOX_ROWS) * (cols // BOX_ROWS) >= ORDERED_BOXES


def unordered_conflicts(
    steps: Sequence[PipeStep], conflicts: Sequence[Sequence[Conflict]], order: StepOrder, target: Target
) -> Iterator[Conflict]:
    """Yields the conflicts that no flag or barrier orders.

    Each is then taken as fixed, by a flag just after its earlier step or by a barrier. So one missing flag
    gives one conflict, and a kernel with no synchronisation gives a minimal set.
    """
    clocks = [[-1] * len(_PIPES) for _ in _PIPES]
    issued = [-1] * len(_PIPES)
    after: dict[int, list[int]] = {}  # What a flag that is set just after each step would carry.
    for index, gate in order.reached.items():
        step = steps[index]
        own = _PIPES[step.pipe]
        for awaited in (gate, order.signals.get(index)):
            if awaited is not None:
                clocks[own] = list(map(max, clocks[own], after[awaited]))
        if step.pipe == Pipe.ALL:
            clocks[own] = issued.copy()
        elif step.name == "pipe_barrier":
            clocks[own][own] = issued[own]
        # The latest first, and flags before a barrier, since each may make the rest unnecessary.
        ranked = sorted(conflicts[index], key=lambda c: (steps[c.earlier].pipe == step.pipe, -c.earlier))
        for conflict in ranked:
            other = _PIPES[steps[conflict.earlier].pipe]
            is_in_order = other == own and _keeps_order(steps[conflict.earlier], target)
            if clocks[own][other] >= conflict.earlier or is_in_order:
                continue
            yield conflict
            if other == own:
                clocks[own][own] = issued[own]
            elif conflict.earlier in after:
                clocks[own] = list(map(max, clocks[own], after[conflict.earlier]))
        if step.key:
            issued[own] = index
        after[index] = clocks[own].copy()
        after[index][own] = issued[own]
