"""The tensors that a launch can reach, as flat runs of elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from tilewise.emulator import dtypes
from tilewise.emulator.numerics import Array
from tilewise.trace import Buffer


def span_of(shape: Iterable[int], strides: Iterable[int]) -> int:
    """Returns the number of elements from a tensor's first to its last, gaps included."""
    axes = list(zip(shape, strides, strict=True))
    empty = any(not length for length, _ in axes)
    return 0 if empty else 1 + sum((length - 1) * step for length, step in axes)


@dataclass(eq=False)
class View:
    """One tensor, seen as elements of one type."""

    buffer: Buffer
    dtype: dtypes.dtype
    bits: Array
    """Its whole span, as unsigned integers of the element's size."""
    address: int
    touches: set[str] = field(default_factory=set)
    """The kinds and roles of access that the kernel may make to this memory, under any name."""
    parent: View | None = None
    """The tensor itself, when this is a pointer to it that was cast to another type."""
    written: bool = False
    has_unwritten: bool = False
    """Whether the launch may read elements of it that nothing has written."""

    @property
    def end(self) -> int:
        return self.address + self.bits.nbytes

    @functools.cached_property
    def owned(self) -> Array | None:
        """Which elements of the span belong to the tensor, or None when all do."""
        if self.parent is not None:
            if self.parent.owned is None:
                return None
            by_byte = np.repeat(self.parent.owned, self.parent.bits.itemsize)
            by_byte = by_byte[self.address - self.parent.address :]
            return np.logical_and.reduce(by_byte[: self.bits.nbytes].reshape(-1, self.bits.itemsize), axis=1)
        reach = 1
        for step, length in sorted(zip(self.buffer.strides, self.buffer.shape, strict=True)):
            if length > 1 and step > reach and self.bits.size:
                own = np.zeros(self.bits.size, np.bool_)
                axes = zip(self.buffer.shape, self.buffer.strides, strict=True)
                shape = [length if step else 1 for length, step in axes]  # An expanded view may be huge.
                np.lib.stride_tricks.as_strided(own, shape, self.buffer.strides)[...] = True
                return own
            reach += (length - 1) * step
        return None


class Memory:
    """The views of one launch. `find` looks up, by address, a tensor that was not an argument."""

    def __init__(self, find: Callable[[int], View | None]) -> None:
        self.views: list[View] = []
        self.changes = 0
        """Goes up whenever an element changes, if memory steers a `while` loop of the kernel."""
        self._find = find
        self._retyped: dict[tuple[int, dtypes.dtype], int] = {}

    def add(self, view: View) -> int:
        self.views.append(view)
        return len(self.views) - 1

    def overlapping(self, view: View) -> list[View]:
        """Returns all views joined to this one by shared bytes, itself included."""
        group, low, high = [view], view.address, view.end
        while more := [v for v in self.views if v not in group and v.address < high and low < v.end]:
            group += more
            low, high = min(v.address for v in group), max(v.end for v in group)
        return group

    def addresses(self, views: int | Array, offsets: Array) -> Array:
        starts = np.array([view.address for view in self.views], np.int64)
        sizes = np.array([view.bits.itemsize for view in self.views], np.int64)
        return starts[views] + offsets * sizes[views]

    def retype(self, number: int, dtype: dtypes.dtype) -> int:
        """Returns the number of a view of the same tensor as another type, from its first aligned byte."""
        view = self.views[number]
        view, size = view.parent or view, dtype.numpy.itemsize
        if view.dtype == dtype:
            return self.views.index(view)
        key = (self.views.index(view), dtype)
        if key not in self._retyped:
            skip = -view.address % size
            raw = view.bits.view(np.uint8)[skip:]
            bits = raw[: raw.size - raw.size % size].view(f"u{size}")
            buffer = Buffer(view.buffer.name, dtype.name, size, (bits.size,), (1,))
            self._retyped[key] = self.add(View(buffer, dtype, bits, view.address + skip, view.touches, view))
        return self._retyped[key]

    def offsets_in(self, views: int | Array, addresses: Array) -> Array:
        sizes = np.array([view.bits.itemsize for view in self.views], np.int64)
        return (addresses - self.addresses(views, np.array(0))) // sizes[views]

    def resolve(self, address: int, dtype: dtypes.dtype) -> int:
        """Returns the number of the view at an address. An address in no tensor gets an empty view."""
        for number, view in enumerate(self.views):
            if view.address <= address < view.end:
                return self.retype(number, dtype)
        found = self._find(address) if address else None
        if found is None:
            nowhere = Buffer("memory", dtype.name, dtype.numpy.itemsize, (0,), (1,))
            found = View(nowhere, dtype, np.zeros(0, f"u{nowhere.itemsize}"), 0)
        found.touches = {"load", "store", "atomic", "acquire"}
        return self.retype(self.add(found), dtype)
