"""What a kernel indexes: tensors, which get TileLang's guards, and the parts of any buffer."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewise.tilelang.dtypes import INT64, Array, DType
from tilewise.tilelang.memory import View
from tilewise.tilelang.state import GlobalAccess, Lanes, current, not_modelled, refused
from tilewise.tilelang.values import Value, as_value, cast
from tilewise.trace import AccessKind


class FromTheEnd(int):
    """A negative index that is written as a number. TileLang counts it from the end, as Python does."""


class Place(NamedTuple):
    """Where each lane of one access goes."""

    offsets: Array
    live: Array | None
    """False for a lane that is off, or out of range. None if there is none."""
    is_outside: bool
    """Whether a lane that is on is out of range."""

    def of_live(self, array: Array) -> Array:
        """Returns the entries of the live lanes, in one axis."""
        whole = array if array.shape == self.offsets.shape else spread(array, self.offsets.shape)
        return whole.reshape(-1) if self.live is None else whole[self.live]


def spread(array: Any, shape: tuple[int, ...]) -> Array:
    """Broadcasts over the lanes."""
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise not_modelled("The model cannot use a thread's own value inside a T.Parallel.") from None


class Buffer(ABC):
    """A tensor or a tile."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    level: int = 0
    """0 for global memory, 1 for shared memory and 2 for registers."""
    is_private: bool = False
    """Whether each thread has its own."""

    def __getitem__(self, key: Any) -> Element | Region:
        key = self._checked(key)
        if not any(type(index) is slice for index in key):
            return Element(self, key)
        starts, extents = [], []
        for index, size in zip(key, self.shape, strict=True):
            if type(index) is slice and index.step is not None:
                raise not_modelled("The model takes no step in a slice.")
            start = index if type(index) is not slice else 0 if index.start is None else index.start
            stop = start + 1 if type(index) is not slice else size if index.stop is None else index.stop
            starts.append(start)
            extents.append(operator.index(stop - start))
        return Region(self, tuple(starts), tuple(extents))

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(target := self[key], Region):
            raise not_modelled("The model cannot assign to a slice. Use T.copy or T.fill.")
        self.store(target.indices, cast(value, self.dtype).data, current().lanes)

    def _checked(self, key: Any) -> tuple[Any, ...]:
        key = tuple(key) if isinstance(key, tuple | list) else (key,)
        if len(key) != len(self.shape):
            raise refused(f"{self.name} has shape {self.shape}, but is given {len(key)} indices.")
        return tuple(
            size + index if type(index) is FromTheEnd else index
            for index, size in zip(key, self.shape, strict=True)
        )

    def locate(self, indices: Sequence[Array], lanes: Lanes, by_every_lane: bool = False) -> Place:
        """Finds an access's offsets. One that is the same in every lane stays a scalar, unless asked."""
        offsets: Array = np.zeros((), np.int64)
        inside = None
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            if index.size and (index.min() < 0 or index.max() >= size):
                within = (index >= 0) & (index < size)
                inside = within if inside is None else inside & within
            offsets = offsets + index.astype(np.int64) * stride
        live = lanes.mask if inside is None else inside if lanes.mask is None else inside & lanes.mask
        shape = lanes.shape if by_every_lane or offsets.ndim or live is not None else ()
        is_outside = inside is not None and bool(
            (~inside if lanes.mask is None else ~inside & lanes.mask).any()
        )
        return Place(spread(offsets, shape), None if live is None else spread(live, shape), is_outside)

    @abstractmethod
    def load(self, indices: Sequence[Array], lanes: Lanes, guarded: bool = False) -> Array:
        """Returns each lane's element. `guarded` gives a tile the guards that a tensor always has."""

    @abstractmethod
    def store(self, indices: Sequence[Array], values: Array, lanes: Lanes, guarded: bool = False) -> None:
        """Writes each lane's element."""

    @abstractmethod
    def update(self, indices: Sequence[Array], values: Array, lanes: Lanes, combine: np.ufunc) -> Array:
        """Combines each lane's value into its element, one after another. Returns what each lane found."""


def combine_in_order(old: Array, offsets: Array, values: Array, combine: np.ufunc) -> tuple[Array, Array]:
    """Returns what each lane finds, and what its element ends as, given what the element held."""
    order = np.argsort(offsets, kind="stable")
    found, final = old.copy(), np.asarray(combine(old, values))
    starts = np.flatnonzero(np.diff(offsets[order], prepend=-1, append=-1))
    for group in np.flatnonzero(np.diff(starts) > 1):
        same = order[starts[group] : starts[group + 1]]
        running = combine.accumulate(np.concatenate([old[same[:1]], values[same]]), dtype=old.dtype)
        found[same], final[same] = running[:-1], running[-1]
    return found, final


def scattered(place: Place, values: Array) -> Array:
    """Undoes `of_live`. A lane that is not live gets zero."""
    if place.live is None:
        return values.reshape(place.offsets.shape)
    whole = np.zeros(place.offsets.shape, values.dtype)
    whole[place.live] = values
    return whole


class GlobalBuffer(Buffer):
    """A tensor. Outside it, a load gives zero and a store is dropped, axis by axis."""

    def __init__(self, view: View) -> None:
        self.view, self.name, self.dtype = view, view.buffer.name, view.dtype
        self.shape, self.strides = view.buffer.shape, view.buffer.strides
        self.layout: Callable[..., Sequence[Any]] | None = None
        """From `T.annotate_layout`: maps an element's indices to those of its place in memory."""

    def locate(self, indices: Sequence[Array], lanes: Lanes, by_every_lane: bool = False) -> Place:
        place = super().locate(indices, lanes, by_every_lane)
        if self.layout is None:
            return place
        # Each new index is greatest somewhere along the axes that it depends on, which broadcasting finds.
        every = (Value(axis, INT64) for axis in np.indices(self.shape, sparse=True))
        extents = [int(index_data(index).max()) + 1 for index in self.layout(*every)]
        if math.prod(extents) != math.prod(self.shape):
            raise not_modelled(
                f"The model takes a layout for {self.name} only if it keeps the tensor's size."
            )
        moved = map(index_data, self.layout(*(Value(index.astype(np.int64), INT64) for index in indices)))
        offsets = np.ravel_multi_index(tuple(moved), extents, mode="clip")
        return place._replace(offsets=spread(offsets, place.offsets.shape))

    def load(self, indices: Sequence[Array], lanes: Lanes, guarded: bool = False) -> Array:
        place = self.locate(indices, lanes)
        values = scattered(place, self.view.read(place.of_live(place.offsets)))
        self._report("load", place, values)
        return values

    def store(self, indices: Sequence[Array], values: Array, lanes: Lanes, guarded: bool = False) -> None:
        place = self.locate(indices, lanes, values.ndim > 0)
        self._report("store", place, values)
        self.view.write(place.of_live(place.offsets), place.of_live(values))

    def update(self, indices: Sequence[Array], values: Array, lanes: Lanes, combine: np.ufunc) -> Array:
        place = self.locate(indices, lanes, True)
        self._report("atomic", place, values)
        offsets = place.of_live(place.offsets)
        found, final = combine_in_order(self.view.read(offsets), offsets, place.of_live(values), combine)
        self.view.write(offsets, final)
        return scattered(place, found)

    def _report(self, kind: AccessKind, place: Place, values: Array) -> None:
        now = current()
        if not now.threads:
            raise not_modelled("The model reads and writes tensors only inside T.Kernel.")
        now.phase += not now.in_parallel
        access = GlobalAccess(kind, self.view, place.offsets, place.live, spread(values, place.offsets.shape))
        for watcher in now.watchers:
            watcher.access(now, access)
        record, lanes = now.record, place.offsets.size
        moved = lanes if place.live is None else int(np.count_nonzero(place.live))
        if kind != "store":
            record.loaded += moved
            record.bytes_loaded += moved * self.dtype.itemsize
        if kind != "load":
            record.stored += moved
            record.bytes_stored += moved * self.dtype.itemsize
        if kind == "load":
            record.guarded_loads += lanes - moved
        else:
            record.guarded_stores += lanes - moved


def index_data(index: Any) -> Array:
    """Returns an index as an array."""
    value = as_value(index)
    if value.dtype.is_float:
        raise refused(f"An index must be an integer, not {value.dtype}.")
    return value.data


class Element(Value):
    """`A[i, j]`. It is loaded when it is first used, since to `T.copy` or an atomic it is only a place."""

    def __init__(self, buffer: Buffer, key: tuple[Any, ...]) -> None:
        self.buffer, self.dtype, self.indices = buffer, buffer.dtype, tuple(map(index_data, key))
        self._loaded: Array | None = None

    @property
    def data(self) -> Array:
        if self._loaded is None:
            self._loaded = self.buffer.load(self.indices, current().lanes)
        return self._loaded


class Region(NamedTuple):
    """A box in a buffer, such as `A[row, 0:64]`."""

    buffer: Buffer
    starts: tuple[Any, ...]
    extents: tuple[int, ...]

    @property
    def block(self) -> tuple[int, ...]:
        """Its extents, less those of 1."""
        return tuple(extent for extent in self.extents if extent != 1)

    @property
    def varies(self) -> bool:
        """Whether each lane has a region of its own."""
        return self.buffer.is_private or any(index_data(start).ndim for start in self.starts)

    def spanned(self, lanes: Lanes) -> tuple[list[Array], Lanes]:
        """Returns the indices of its elements, and the lanes with the block's axes put before them."""
        indices, after = [], len(self.block) + len(lanes.shape)
        for start, extent in zip(self.starts, self.extents, strict=True):
            after -= extent != 1
            steps = np.arange(extent).reshape(-1, *[1] * after) if extent != 1 else 0
            indices.append(np.asarray(index_data(start) + steps))
        return indices, Lanes((*self.block, *lanes.shape), lanes.mask)
