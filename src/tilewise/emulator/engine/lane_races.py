"""Finds accesses to one element, by different lanes of one program, with no barrier between them.

A program's warps do not run in step. Lanes that have the same number are taken to be one thread, and 32
neighbouring lanes one warp. All warps make a scalar load, but only the first makes a scalar store.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from tilewise.emulator.engine.barriers import WARP_LANES
from tilewise.emulator.engine.layout import LaneLayout
from tilewise.emulator.engine.memory import Memory, View
from tilewise.emulator.engine.plan import ANY_TENSOR, CONFLICTS, Plan
from tilewise.emulator.engine.shadows import Shadows
from tilewise.emulator.engine.values import Value, one_program
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array


class LaneRaceDetector:
    """Keeps shadows for the tensors in which two lanes of one program could meet."""

    def __init__(self, plan: Plan, memory: Memory, arguments: Mapping[int, Value], programs: int) -> None:
        self._plan, self._memory, self._arguments, self._programs = plan, memory, arguments, programs
        # A tag is, from the top: the barriers passed, the program plus 1, the lane, the access's number.
        self._every_lane = max(plan.widest, WARP_LANES)
        self._site_bits = len(plan.accesses).bit_length()
        self._program_shift = self._site_bits + self._every_lane.bit_length()
        self._shadows = Shadows(memory, np.dtype(np.int64))
        self._watched: dict[View, bool] = {}
        self._barriers: Array | None = None
        """For each program, the barriers that order its loads (row 0) and its writes (row 1)."""
        self._offsets: dict[Op, Value] = {}

    def barrier(self, programs: Array, orders_writes: bool) -> None:
        if self._barriers is not None:
            self._barriers[: 1 + orders_writes, programs] += 1

    def watches(self, view: View) -> bool:
        if view not in self._watched:
            group = self._memory.overlapping(view)
            slots = {ANY_TENSOR} | {
                slot
                for slot, value in self._arguments.items()
                if self._plan.dtypes[slot].is_ptr() and self._memory.views[value.view] in group
            }
            ops = [op for op in self._plan.accesses if op.attrs["origins"] & slots]
            roles, patterns = ({op.attrs[name] for op in ops} for name in ("role", "pattern"))
            conflict = any(roles.intersection(CONFLICTS[role]) for role in roles)
            self._watched[view] = conflict and (len(patterns) > 1 or None in patterns)
        return self._watched[view]

    def _tags(self, op: Op, layout: LaneLayout, programs: Array, against_loads: bool) -> Array:
        """Returns this access's tags, laid out, as they compare with loads' tags or with writes' tags."""
        if self._barriers is None:
            self._barriers = np.zeros((2, self._programs), np.int64)
        shape = op.attrs["shape"]
        lanes = np.arange(math.prod(shape), dtype=np.int64).reshape(1, *shape)
        lanes += self._every_lane * op.attrs["shared"]
        if against_loads:
            # A warp's load is over before its store starts.
            lanes &= -WARP_LANES
        passed = self._barriers[0 if against_loads else 1, programs]
        owners = (passed * self._programs + programs + 1) << self._program_shift
        own = layout.from_block(lanes << self._site_bits | op.attrs["site"])
        return owners.reshape((-1,) + (1,) * len(shape)) | own

    def _other_lane(self, seen: Array, now: Array, layout: LaneLayout) -> Array:
        """Returns where the tags have the same program and barrier, but another lane."""
        difference = (seen ^ now).view(np.uint64)
        return layout.live((difference >= 1 << self._site_bits) & (difference < 1 << self._program_shift))

    def _fastest_axis(self, op: Op) -> int:
        offsets = one_program(self._offsets[op], 0, op.attrs["shape"]).squeeze()
        steps = [np.diff(offsets, axis=axis).flat[0] for axis in range(offsets.ndim)]
        return steps[::-1].index(1) if 1 in steps else 0

    def _may_overwrite(self, load: Op, write: Op) -> bool:
        """Whether a write can overtake another warp's load."""
        if load.attrs["shared"]:
            return write.attrs["wide"]
        # Between two layouts the compiler goes through shared memory, with a barrier.
        return self._fastest_axis(load) == self._fastest_axis(write)

    def access(
        self,
        op: Op,
        view: View,
        layout: LaneLayout,
        programs: Array,
        offsets: Value,
        changes: Callable[[], Array] | None = None,
    ) -> tuple[Array, Op] | None:
        """Records an access. If it races, returns those lanes, laid out, and the earlier access instead."""
        role, self._offsets[op] = op.attrs["role"], offsets
        now = self._tags(op, layout, programs, role == "load")
        for other in CONFLICTS[role]:
            for seen in self._shadows.read(view, other, layout):
                own = now if (other == "load") == (role == "load") else None
                own = self._tags(op, layout, programs, other == "load") if own is None else own
                if not seen.any() or not (lanes := self._other_lane(seen, own, layout)).any():
                    continue
                lanes, sites = lanes if changes is None else lanes & changes(), seen % (1 << self._site_bits)
                for earlier in (self._plan.accesses[site] for site in np.unique(sites[lanes])):
                    if other != "load" or self._may_overwrite(earlier, op):
                        return lanes & (sites == earlier.attrs["site"]), earlier
        self._record(role, view, layout, now)
        return None

    def _record(self, role: str, view: View, layout: LaneLayout, now: Array) -> None:
        latest = self._shadows.latest(view, role)
        if role != "store" and (previous := layout.read(latest)).any():
            self._shadows.keep_other(view, role, layout, previous, self._other_lane(previous, now, layout))
        layout.write(latest, now)
        if not layout.lanes_differ() and (lost := self._other_lane(layout.read(latest), now, layout)).any():
            if role == "store":
                # Several lanes stored one value, and a reader may be any of them.
                latest[layout.offsets()[lost]] = 0
            else:
                self._shadows.keep_other(view, role, layout, now, lost)
