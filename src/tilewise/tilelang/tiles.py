"""Buffers on the chip: shared memory, fragments, a thread's own arrays and variables, and reducers."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewise.core.checks import active_checks
from tilewise.errors import Diagnostic, KernelFault
from tilewise.tilelang import dtypes
from tilewise.tilelang.buffers import Buffer, Place, combine_in_order, scattered, spread
from tilewise.tilelang.dtypes import Array
from tilewise.tilelang.errors import OutsideTile
from tilewise.tilelang.sizes import as_shape
from tilewise.tilelang.state import Lanes, current, diagnose, not_modelled
from tilewise.tilelang.values import Value, cast
from tilewise.trace import Line

MAX_ELEMENTS = 2**24
UNNAMED = "a tile"
_ADVICE = (
    "The iterations of a T.Parallel run in any order. To combine them, use T.reduce_sum or its kin. "
    "To read what another has written, start a new loop."
)


class Tile(Buffer):
    """A buffer that a program's threads share. It starts as junk, so that a missing `T.clear` shows."""

    def __init__(self, shape: Any, dtype: Any, level: int) -> None:
        self.name, self.dtype, self.level = UNNAMED, dtypes.dtype(dtype), level
        self.shape = tuple(map(operator.index, as_shape(shape)))
        self.strides = tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        self.size = math.prod(self.shape)
        if self.size > MAX_ELEMENTS:
            raise not_modelled(
                f"A tile of {self.size:,} elements fits in no GPU's shared memory or registers."
            )
        self.data = self.dtype.junk(self.size)
        self._log: list[tuple[bool, Place, Line | None]] = []
        """Whether it writes, its place and its line, for each access in the open `T.Parallel`."""

    def _place(self, indices: Sequence[Array], lanes: Lanes, guarded: bool, by_every_lane: bool) -> Place:
        place = self.locate(indices, lanes, by_every_lane)
        if place.is_outside and not guarded:
            assert place.live is not None
            wrong = ~place.live if lanes.mask is None else ~place.live & lanes.mask
            index = ", ".join(str(spread(one, wrong.shape)[wrong][0]) for one in indices)
            problem = f"program {current().number} uses {self.name}[{index}], but its shape is {self.shape}."
            raise OutsideTile(diagnose("bounds", problem, "Tiles get no guards: only tensors do."))
        return place

    def load(self, indices: Sequence[Array], lanes: Lanes, guarded: bool = False) -> Array:
        place = self._place(indices, lanes, guarded, False)
        self._note(False, place)
        if place.live is None:
            return np.asarray(self.data[place.offsets])
        return scattered(place, self.data[place.offsets[place.live]])

    def store(self, indices: Sequence[Array], values: Array, lanes: Lanes, guarded: bool = False) -> None:
        place = self._place(indices, lanes, guarded, values.ndim > 0)
        offsets, values = place.of_live(place.offsets), place.of_live(values)
        self.data[offsets] = values
        bits = f"uint{8 * values.itemsize}"
        if (lost := self.data[offsets].view(bits) != values.view(bits)).any():
            self._race("writes", int(offsets[lost.argmax()]), current().line, None)
        self._note(True, place)
        self.written()

    def update(self, indices: Sequence[Array], values: Array, lanes: Lanes, combine: np.ufunc) -> Array:
        place = self._place(indices, lanes, False, True)
        offsets = place.of_live(place.offsets)
        found, final = combine_in_order(self.data[offsets], offsets, place.of_live(values), combine)
        self.data[offsets] = self.dtype.convert(final)
        self.written()
        return scattered(place, found)

    def written(self) -> None:
        """Tells the watchers that the tile has new contents."""
        now = current()
        for watcher in now.watchers:
            watcher.value(now, self.name, self)

    def _note(self, writes: bool, place: Place) -> None:
        now = current()
        if now.at_parallel_end is not None and not self.is_private:
            if not self._log:
                now.at_parallel_end.append(self._find_races)
            live = None if place.live is None else spread(place.live, now.lanes.shape)
            self._log.append((writes, Place(spread(place.offsets, now.lanes.shape), live, False), now.line))

    def _find_races(self) -> None:
        """Raises KernelFault if one iteration of the loop that has ended used what another wrote."""
        log, self._log = self._log, []
        stores: list[tuple[Place, Line | None]] = []
        for writes, place, line in log:
            if writes and not any(_same_offsets(place, other) for other, _ in stores[-4:]):
                stores.append((place, line))
        if not stores:
            return
        others = [entry for entry in log if not _same_offsets(entry[1], stores[0][0])]
        if not others:
            return
        writer, site = np.full((2, self.size), -1)
        for number, (place, _) in enumerate(stores):
            offsets = place.of_live(place.offsets)
            writer[offsets], site[offsets] = _lane_numbers(place), number
        for writes, place, line in log:
            offsets = place.of_live(place.offsets)
            for at in np.flatnonzero((writer[offsets] >= 0) & (writer[offsets] != _lane_numbers(place)))[:1]:
                store, store_line = stores[site[offsets[at]]]
                if not _same_offsets(place, store):  # Otherwise this iteration wrote the same value itself.
                    self._race("writes" if writes else "reads", int(offsets[at]), line, store_line)

    def _race(self, verb: str, offset: int, line: Line | None, other_line: Line | None) -> None:
        if "races" in active_checks():
            index = ", ".join(map(str, np.unravel_index(offset, self.shape)))
            problem = (
                f"a lane of program {current().number} {verb} {self.name}[{index}], "
                "which another of its lanes writes. This is a race."
            )
            raise KernelFault(Diagnostic("race", line, problem, _ADVICE, (other_line,) if other_line else ()))


def _same_offsets(a: Place, b: Place) -> bool:
    return bool(np.array_equal(a.offsets, b.offsets))


def _lane_numbers(place: Place) -> Array:
    return np.arange(place.offsets.size) if place.live is None else np.flatnonzero(place.live)


class Local(Tile):
    """An array of which each thread, or each iteration of a `T.Parallel`, has its own copy."""

    is_private = True

    def __init__(self, shape: Any, dtype: Any) -> None:
        super().__init__(shape, dtype, 2)
        self._owners: tuple[int, ...] = ()
        """The shape of the lanes that have a copy. One copy serves them all until they write."""

    def _place(self, indices: Sequence[Array], lanes: Lanes, guarded: bool, by_every_lane: bool) -> Place:
        place = super()._place(indices, lanes, guarded, by_every_lane or bool(self._owners))
        starts = self.size * np.arange(math.prod(self._owners)).reshape(self._owners)
        return place._replace(offsets=np.asarray(place.offsets + spread(starts, place.offsets.shape)))

    def store(self, indices: Sequence[Array], values: Array, lanes: Lanes, guarded: bool = False) -> None:
        now = current()
        if self._owners != now.lanes.shape:
            if now.at_parallel_end is not None:
                now.at_parallel_end.append(self._merge)
            copies = spread(self.data.reshape(*self._owners, self.size), (*now.lanes.shape, self.size))
            self.data, self._owners = copies.flatten(), now.lanes.shape
        super().store(indices, values, lanes, guarded)

    def _merge(self) -> None:
        """After a `T.Parallel`, a thread's copy depends on which iterations it had. That counts as junk."""
        copies = self.data.reshape(-1, self.size)
        self.data = np.where((copies == copies[0]).all(0), copies[0], self.dtype.junk(self.size))
        self._owners = ()


class Variable(Value):
    """From `T.alloc_var`: the one kind of name whose value an assignment changes."""

    def __init__(self, dtype: Any, initial: Any = None) -> None:
        self.buffer = Local(1, dtype)
        self.dtype = self.buffer.dtype
        self[0] = 0 if initial is None else initial

    @property
    def data(self) -> Array:
        return self.buffer.load([np.zeros((), int)], current().lanes)

    def __getitem__(self, key: Any) -> Any:
        return self.buffer[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.buffer[key] = value


class Reducer(Tile):
    """From `T.alloc_reducer`: a tile into which all the iterations of a `T.Parallel` may accumulate."""

    def __init__(self, shape: Any, dtype: Any, operation: str) -> None:
        super().__init__(shape, dtype, 2)
        low, high = (-math.inf, math.inf) if self.dtype.is_float else self.dtype.limits
        kinds = {"sum": (np.add, 0), "max": (np.fmax, low), "min": (np.fmin, high)}
        if operation not in kinds:
            raise not_modelled(f"The model's reducers take sum, max and min, not {operation}.")
        self.combine, self.identity = kinds[operation]
        self.is_final = False

    def load(self, indices: Sequence[Array], lanes: Lanes, guarded: bool = False) -> Array:
        """Until it is final, an iteration sees only its own part, which starts as the identity."""
        if current().in_parallel and not self.is_final:
            return cast(self.identity, self.dtype).data
        return super().load(indices, lanes, guarded)

    def store(self, indices: Sequence[Array], values: Array, lanes: Lanes, guarded: bool = False) -> None:
        if current().in_parallel and not self.is_final:
            self.update(indices, values, lanes, self.combine)
        else:
            super().store(indices, values, lanes, guarded)
