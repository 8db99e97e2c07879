"""Finds reads of memory that `torch.empty` gave and nothing has written.

Such a lane is marked like a masked one with no `other`, so the warning comes only if its value matters.
"""

import numpy as np

from tilewise.core.unwritten import PATTERN, as_integer
from tilewise.emulator.engine import diagnoses
from tilewise.emulator.engine.memory import View
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.state import AccessSite
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array, bits_of

_HALVES = np.frombuffer(PATTERN, np.uint16)


def _is_wide(view: View) -> bool:
    """Whether one element shows the pattern beyond doubt. A small integer could equal its part by chance."""
    return view.bits.itemsize >= 4 or (view.bits.itemsize == 2 and view.dtype.is_floating())


def _matches(bits: Array) -> Array:
    if bits.itemsize == 2:
        return (bits == _HALVES[0]) | (bits == _HALVES[1])
    return bits == as_integer(bits.itemsize)


def holds_pattern(view: View) -> bool:
    """Whether some element is unwritten. With narrow elements, whether all are."""
    if _is_wide(view):
        return bool(_matches(view.bits).any())
    raw = view.bits.view(np.uint8)
    return len(raw) >= 4 and raw[:4].tobytes() in PATTERN * 2 and np.array_equal(raw[4:], raw[:-4])


def clear(view: View) -> None:
    """Sets the unwritten elements to zero, where they can be told."""
    if _is_wide(view):
        view.bits[_matches(view.bits)] = 0


def marks(site: AccessSite, values: Array) -> Array | None:
    """Returns the marks for the `values` that a load found, or None if all of them had been written."""
    if _is_wide(site.view):
        flags = site.live(_matches(bits_of(values)))
    else:
        written = any(view.written for view in site.run.memory.overlapping(site.view))
        flags = site.live(np.full(values.shape, not written))
    if not flags.any() or _is_only_put_back(site.run.plan, site.op):
        return None
    return flags * _mark(site)


def check_atomic(site: AccessSite, live: Array, offsets: Array) -> None:
    """Warns if an atomic is about to combine its operand with an unwritten element.

    Args:
        site: The atomic.
        live: Its live lanes.
        offsets: Their offsets, in order.
    """
    if site.op.attrs["name"] != "xchg" and (found := _matches(site.view.bits[offsets])).any():
        lanes = np.zeros(live.shape, np.uint16)
        lanes[live] = found * _mark(site)
        diagnoses.warn_marked_lanes(site.run, site.op, site.frame, lanes, f"updates {site.view.buffer.name}")


def _mark(site: AccessSite) -> np.uint16:
    """Returns the number of this access as a cause. Few accesses ever are one, so they get it on demand."""
    causes, known = site.run.plan.causes, site.op.attrs.setdefault("unwritten", {})
    if (name := site.view.buffer.name) not in known:
        causes.append(Op("unwritten", (), (), site.op.line, {"tensor": name, "access": site.op}))
        known[name] = len(causes)
    return np.uint16(known[name])


def _is_only_put_back(plan: Plan, load: Op) -> bool:
    """Whether the load's one use is `store(at, where(keep, load(at), new))`, which changes nothing."""

    def only_user(slot: int) -> Op | None:
        users = [op for op in plan.body.walk() if op.kind != "step" and slot in op.args]
        return users[0] if len(users) == 1 else None

    if (choice := only_user(load.results[0])) is None or choice.kind != "where":
        return False
    store = only_user(choice.results[0])
    return store is not None and store.kind == "store" and store.attrs["address"] == load.attrs["address"]
