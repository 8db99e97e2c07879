"""Run-time values. Each has a program axis first, then the block's axes.

Any axis along which a value repeats may have length 1, the program axis included. So a constant costs
nothing, and work that is the same for all programs is done once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilewise.emulator.ir import Shape
from tilewise.emulator.numerics import Array

Value = Any
"""An array, an `Affine`, a `PointerValue` or a `Marked`."""
GroupValues = tuple[Array, list[Value]]
"""Some programs, and values for them."""


@dataclass(eq=False, slots=True)
class Affine:
    """The integers `base + Σ step · lane`, kept symbolic so that a load can copy whole runs.

    `low` and `high` bound every lane, and fit in `dtype`, so nothing here has wrapped.
    """

    base: Array
    ramps: tuple[tuple[int, int], ...]
    """For each block axis, (step, length). An axis with no step has (0, 1)."""
    dtype: np.dtype[Any]
    low: int
    high: int
    cached: Array | None = None

    def array(self) -> Array:
        if self.cached is None:
            self.cached = self.base.astype(self.dtype) + ramp(self.ramps, self.dtype)
        return self.cached


@dataclass(eq=False, slots=True)
class PointerValue:
    """Offsets, in elements, into the launch's memory."""

    view: int | Array
    """Which of the launch's memory views it points into; an array if lanes or programs differ."""
    offsets: Affine | Array


@dataclass(eq=False, slots=True)
class Marked:
    """A value with suspect lanes. `marks` holds, for each lane, the number of the cause, or 0."""

    value: Value
    marks: Array


@dataclass(eq=False, slots=True)
class BatchFrame:
    """The programs that are at one place in the kernel together, in rising order, and their values."""

    programs: Array
    values: dict[int, Value]
    returned: list[GroupValues] = field(default_factory=list)
    """The programs that have left this call of the function, with their results."""

    def narrow(self, rows: Array, slots: Iterable[int]) -> BatchFrame:
        values = {slot: take(self.values[slot], rows) for slot in slots}
        return BatchFrame(self.programs[rows], values, self.returned)


@functools.lru_cache(maxsize=64)
def ramp(ramps: tuple[tuple[int, int], ...], dtype: np.dtype[Any]) -> Array:
    total = np.zeros((1,) * len(ramps), np.int64)
    for axis, (step, length) in enumerate(ramps):
        total = total + (np.arange(length, dtype=np.int64) * step).reshape(
            (-1,) + (1,) * (len(ramps) - axis - 1)
        )
    return total.astype(dtype)


def unmarked(value: Value) -> Value:
    return value.value if type(value) is Marked else value


def marks_of(value: Value) -> Array | None:
    return value.marks if type(value) is Marked else None


def dense(value: Value) -> Array:
    kind = type(value)
    return value.array() if kind is Affine else dense(value.value) if kind is Marked else value


def spread(array: Array, shape: Shape) -> Array:
    """Returns the array with the block's axes at full length."""
    full = (len(array), *shape)
    return array if array.shape == full else np.broadcast_to(array, full)


def apply(function: Callable[..., Array], values: Sequence[Value]) -> Value:
    """Applies a function that moves lanes to values of any kind, and to their marks."""
    if any(type(value) is Marked for value in values):
        rank = next(value.marks.ndim for value in values if type(value) is Marked)
        clean = np.zeros((1,) * rank, np.uint16)
        marks = [value.marks if type(value) is Marked else clean for value in values]
        return Marked(apply(function, [unmarked(value) for value in values]), function(*marks))
    if not any(type(value) is PointerValue for value in values):
        return function(*map(dense, values))
    offsets = apply(function, [value.offsets for value in values])
    views = [value.view for value in values]
    if all(type(view) is int and view == views[0] for view in views):
        return PointerValue(views[0], offsets)
    rank = dense(values[0].offsets).ndim
    return PointerValue(function(*(np.full((1,) * rank, v) if type(v) is int else v for v in views)), offsets)


def restructure(
    value: Value, on_array: Callable[[Array], Array], on_ramps: Callable[[Any], Any] = tuple
) -> Value:
    """Adds, reorders or picks from axes, keeping an `Affine` symbolic."""
    kind = type(value)
    if kind is Affine:
        return Affine(on_array(value.base), on_ramps(value.ramps), value.dtype, value.low, value.high)
    if kind is PointerValue:
        view = value.view if type(value.view) is int else on_array(value.view)
        return PointerValue(view, restructure(value.offsets, on_array, on_ramps))
    if kind is Marked:
        return Marked(restructure(value.value, on_array, on_ramps), on_array(value.marks))
    return on_array(value)


def take(value: Value, rows: Any) -> Value:
    """Returns the value for some of the programs."""
    return restructure(value, lambda array: array if len(array) == 1 else array[rows])


def one_program(value: Value, row: int, shape: Shape) -> Array:
    return np.broadcast_to(dense(take(value, slice(row, row + 1)))[0], shape).copy()


def first_flagged(flags: Array, shape: Shape) -> tuple[int, Array]:
    """Returns the row of the first program that has a flag, and that program's flags."""
    row = int(flags.reshape(len(flags), -1).any(axis=1).argmax())
    return row, one_program(flags, row, shape)


def merge(parts: Sequence[Value], rows: Sequence[Array], count: int) -> Value:
    """Returns one value for `count` programs, from parts that each cover some rows."""

    def scatter(*arrays: Array) -> Array:
        out = np.empty((count, *np.broadcast_shapes(*(array.shape[1:] for array in arrays))), arrays[0].dtype)
        for array, at in zip(arrays, rows, strict=True):
            out[at] = array
        return out

    first = parts[0]
    if all(type(part) is PointerValue and type(part.view) is int for part in parts) and (
        len({part.view for part in parts}) == 1
    ):
        return PointerValue(first.view, merge([part.offsets for part in parts], rows, count))
    if all(type(part) is Affine and part.ramps == first.ramps for part in parts):
        low, high = min(part.low for part in parts), max(part.high for part in parts)
        return Affine(scatter(*(part.base for part in parts)), first.ramps, first.dtype, low, high)
    return apply(scatter, parts)
