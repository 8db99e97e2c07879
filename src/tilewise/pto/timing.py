"""Modelled cycles: each step starts as soon as its pipe, and any flag that it waits for, allow."""

from collections.abc import Sequence

from tilewise.pto.happens_before import StepOrder
from tilewise.pto.hardware import DTYPES, Pipe
from tilewise.pto.records import PipeStep
from tilewise.pto.table import INSTRUCTIONS, Cube


def _cycles(step: PipeStep) -> int:
    """Returns an instruction's own cost. Synchronisation takes no time but the wait."""
    if not step.key:
        return 0
    row = INSTRUCTIONS[step.key]
    if isinstance(row.cost, Cube):
        a, b = (one for one in step.reads if one.buffer in ("L0A", "L0B"))
        return row.cost.cycles(*a.valid, b.valid[1], DTYPES[a.dtype].itemsize)
    place = step.reads[0] if row.rule in ("reduce", "compare") else step.writes[0]
    sized = (place, *step.reads) if row.name == "TCVT" else (place,)
    return row.cost.cycles(*place.valid, max(DTYPES[one.dtype].itemsize for one in sized))


def schedule(steps: Sequence[PipeStep], order: StepOrder) -> dict[int, tuple[int, int]]:
    """Returns the start and end of each step that is reached, by its index."""
    free = dict.fromkeys(Pipe, 0)
    times: dict[int, tuple[int, int]] = {}
    for index, gate in order.reached.items():
        step = steps[index]
        start = max(free[step.pipe], 0 if gate is None else times[gate][1])
        if step.name == "wait_flag":
            end = max(start, times[order.signals[index]][1])
        elif step.pipe == Pipe.ALL:
            start = end = max(free.values())
        else:
            end = start + _cycles(step)
        times[index], free[step.pipe] = (start, end), end
    return times
