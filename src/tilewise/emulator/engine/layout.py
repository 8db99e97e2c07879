"""The elements that one load or store touches, for a whole batch of programs.

Axes along which the offsets only step form a *window*, and the other axes list where windows start.
Reading is then one copy for each window rather than one lookup for each lane. Arbitrary offsets are the
case of a window with no axes. Arrays in this order (starts, then window) are called *laid out*.
"""

import functools
import math
from typing import Any

import numpy as np

from tilewise.emulator.engine.affine import INT64
from tilewise.emulator.engine.values import Affine, ramp
from tilewise.emulator.ir import Shape
from tilewise.emulator.numerics import Array

MAX_VIEW_BYTES = np.iinfo(np.intp).max
"""NumPy refuses a larger view, even one whose rows overlap. In a browser this is only 2 GiB."""


class LaneLayout:
    """The windows of one access. `shape` has the program axis first; `size` is the array's length."""

    def __init__(self, offsets: Affine | Array, mask: Array | None, shape: Shape, size: int) -> None:
        self.shape, self.size = shape, size
        base, steps = _split(offsets, shape)
        self._crop = [slice(None)] * len(shape)
        self.cropped = False
        lengths = list(shape)
        if mask is not None:
            base, mask = self._trim(base, steps, mask, lengths)
        outer = [axis for axis in range(len(shape)) if axis not in steps]
        self._order = (*outer, *steps)
        self._ramps = tuple((step, lengths[axis]) for axis, step in steps.items())
        self._window = tuple(length for _, length in self._ramps)
        starts = base.reshape([base.shape[axis] for axis in outer])
        outer_shape = tuple(shape[axis] for axis in outer)
        self.starts = starts if starts.shape == outer_shape else np.broadcast_to(starts, outer_shape)
        self.mask = None if mask is None else mask.transpose(self._order)
        """Laid out, and None when every lane that is left is live."""

        reaches = [step * (length - 1) for step, length in self._ramps]
        self._back, self._span = sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + 1
        self._edge: Array | None = None
        """Windows that stick out of the array, whether or not those lanes are live."""
        known_inside = type(offsets) is Affine and offsets.low >= 0 and offsets.high < size
        if not known_inside and (starts.min() < -self._back or starts.max() > size - self._span - self._back):
            self._edge = (self.starts < -self._back) | (self.starts > size - self._span - self._back)

    def _trim(
        self, base: Array, steps: dict[int, int], mask: Array, lengths: list[int]
    ) -> tuple[Array, Array | None]:
        """Drops the ends of the window that no program uses. Often no mask is left."""
        for axis, step in steps.items():
            if mask.shape[axis] > 1:
                used = np.flatnonzero(
                    mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis))
                )
                if used.size and (length := int(used[-1] - used[0]) + 1) < lengths[axis]:
                    self._crop[axis], lengths[axis] = slice(used[0], used[-1] + 1), length
                    base, mask = base + step * int(used[0]), mask[(slice(None),) * axis + (self._crop[axis],)]
                    self.cropped = True
        return base, None if self.cropped and mask.all() else mask

    def from_block(self, values: Array) -> Array:
        """Lays out an array that has the block's axes. Axes of length 1 stay so."""
        if self.cropped:
            values = values[
                tuple(c if n > 1 else slice(None) for c, n in zip(self._crop, values.shape, strict=True))
            ]
        return values.transpose(self._order)

    def to_block(self, laid: Array, fill: Any) -> Array:
        """Returns a laid-out array on the block's axes, with `fill` in the lanes that were trimmed."""
        if not self.cropped:
            return laid.transpose([self._order.index(axis) for axis in range(laid.ndim)])
        out = np.empty(self.shape, laid.dtype)
        for axis, crop in enumerate(self._crop):
            for end in (slice(crop.start), slice(crop.stop, None)) if crop != slice(None) else ():
                at = (slice(None),) * axis + (end,)
                out[at] = np.broadcast_to(fill, self.shape)[at]
        out[tuple(self._crop)].transpose(self._order)[...] = laid
        return out

    def live(self, flags: Array) -> Array:
        return flags if self.mask is None else flags & self.mask

    def _full_size(self, laid: Array) -> Array:
        return np.broadcast_to(laid, self.starts.shape + self._window)

    def offsets(self, windows: Any = ...) -> Array:
        """Returns each lane's offset, laid out, for the chosen windows or for all."""
        return self._lanes_at(self.starts[windows])

    def _lanes_at(self, starts: Array) -> Array:
        return starts.reshape(starts.shape + (1,) * len(self._window)) + ramp(self._ramps, INT64)

    def spans(self) -> tuple[Array, Array, Array]:
        """Returns each program's least and greatest live offset, and its number of live lanes."""
        programs = len(self.starts)
        if self.mask is None:
            starts = self.starts.reshape(programs, -1)
            lanes = np.array(starts.shape[1] * math.prod(self._window))
            return starts.min(1) + self._back, starts.max(1) + self._back + self._span - 1, lanes
        offsets, live = (one.reshape(programs, -1) for one in (self.offsets(), self._full_size(self.mask)))
        return (
            offsets.min(1, initial=self.size, where=live),
            offsets.max(1, initial=0, where=live),
            live.sum(1),
        )

    def _windows(self, array: Array, starts: Array) -> tuple[Array, Array]:
        """Returns a view of the array, and the index that picks from it the windows at `starts`."""
        item, first, pitch, rows = array.itemsize, -self._back, 1, self.size - self._span + 1
        max_rows, index = MAX_VIEW_BYTES // (item * math.prod(self._window)), starts + self._back
        if rows > max_rows:
            # The starts are mostly evenly spaced, so most rows can be left out.
            first = int(starts.min())
            pitch = int(np.gcd.reduce(starts - first, axis=None)) or 1
            index = (starts - first) // pitch
            if (rows := int(index.max()) + 1) > max_rows:
                return array, self._lanes_at(starts)
        strides = (pitch * item, *(step * item * (length > 1) for step, length in self._ramps))
        return np.ndarray((rows, *self._window), array.dtype, array, first * item, strides), index

    def _read_windows(self, array: Array, starts: Array) -> Array:
        view, index = self._windows(array, starts)
        return view[index]

    def _write_windows(self, array: Array, starts: Array, values: Array) -> None:
        view, index = self._windows(array, starts)
        view[index] = values

    def read(self, array: Array) -> Array:
        """Returns the elements, laid out. Masked lanes, and lanes outside the array, hold anything."""
        if self._edge is None:
            return (
                self._read_windows(array, self.starts) if self._window else array.take(_as_index(self.starts))
            )
        if self._span > self.size:
            out = np.zeros(self.starts.shape + self._window, array.dtype)
        else:
            out = self._read_windows(array, np.where(self._edge, -self._back, self.starts))
        if self.size and self._edge_lanes[1].any():
            out[self._edge] = array.take(_as_index(self._edge_lanes[0]), mode="clip")
        return out

    @functools.cached_property
    def _edge_lanes(self) -> tuple[Array, Array]:
        """The offsets in the windows that stick out, and which of them are live."""
        offsets = self.offsets(self._edge)
        if self.mask is None:
            return offsets, np.ones(offsets.shape, np.bool_)
        return offsets, self._full_size(self.mask)[self._edge]

    def outside(self) -> Array | None:
        """Returns the live lanes that miss the array, laid out, or None if there is none."""
        if self._edge is None:
            return None
        offsets, live = self._edge_lanes
        missing = live & ((offsets < 0) | (offsets >= self.size))
        if not missing.any():
            return None
        flags = np.zeros(self.starts.shape + self._window, np.bool_)
        flags[self._edge] = missing
        return flags

    @functools.cached_property
    def _write_plan(self) -> tuple[Array, Array, Array, Array]:
        """Windows with every lane live, the other windows, and those ones' live lanes and their offsets."""
        assert self.mask is not None
        axes = tuple(range(self.starts.ndim, self.mask.ndim))
        full = np.broadcast_to(self.mask.all(axis=axes), self.starts.shape)
        partial = self.mask.any(axis=axes) & ~full
        live = self._full_size(self.mask)[partial]
        return full, partial, live, self.offsets(partial)[live]

    def write(self, array: Array, laid: Array) -> None:
        """Writes the live lanes, all of which must be inside the array."""
        if self.mask is None:
            self._write_windows(array, self.starts, laid)
            return
        full, partial, live, offsets = self._write_plan
        values = self._full_size(laid)
        if full.any():
            self._write_windows(array, self.starts[full], values[full])
        array[offsets] = values[partial][live]

    def lanes_differ(self) -> bool:
        """True if the window alone shows that one program's lanes all touch different elements."""
        reach = 1
        for step, length in sorted((abs(step), length) for step, length in self._ramps):
            if length > 1 and step < reach:
                return False
            reach += step * (length - 1)
        return self.starts.size == len(self.starts)

    @functools.cached_property
    def distinct(self) -> bool:
        """True if it is plain that no two lanes of the batch meet. False says nothing."""
        if not self.lanes_differ():
            return False
        return len(self.starts) == 1 or int(np.diff(self.starts.ravel()).min()) >= self._span


def _as_index(offsets: Array) -> Array:
    """On a 32-bit machine, offsets that are outside every array may wrap."""
    return offsets.astype(np.intp, copy=False)


def _split(offsets: Affine | Array, shape: Shape) -> tuple[Array, dict[int, int]]:
    """Returns the windows' starts, and the step along each window axis."""
    if not isinstance(offsets, Affine):
        return offsets, {}
    base, steps = offsets.base, {}
    for axis, (step, _) in enumerate(offsets.ramps, 1):
        if step and base.shape[axis] == 1:
            steps[axis] = step
        elif step:
            base = base + (np.arange(shape[axis], dtype=INT64) * step).reshape(
                (-1,) + (1,) * (len(shape) - axis - 1)
            )
    return base, steps
