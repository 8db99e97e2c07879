"""Operations that work on each lane alone, or only move lanes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from tilewise.emulator.engine import affine
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.values import (
    Affine,
    BatchFrame,
    Marked,
    PointerValue,
    Value,
    apply,
    dense,
    marks_of,
    restructure,
    spread,
    unmarked,
)
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array, is_integer


def joint_marks(values: Sequence[Value]) -> Array:
    found = {id(value.marks): value.marks for value in values if type(value) is Marked}
    return functools.reduce(np.maximum, found.values())


def with_marks(value: Value, marks: Array) -> Value:
    if type(value) is Marked:
        return Marked(value.value, np.maximum(value.marks, marks))
    return Marked(value, marks)


def _carrying_marks(function: Callable[..., Value]) -> Callable[..., Value]:
    """Decorates an operation so that a lane of its result is marked if that lane of an operand is."""

    @functools.wraps(function)
    def wrapped(run: LaunchState, op: Op, frame: BatchFrame, *args: Value) -> Value:
        if Marked not in map(type, args):
            return function(run, op, frame, *args)
        marks = joint_marks(args)
        if op.attrs.get("name") in ("&", "*", "|"):
            marks = _clear_absorbed_marks(op.attrs["name"], marks, args)
        return with_marks(function(run, op, frame, *map(unmarked, args)), marks)

    return wrapped


def _clear_absorbed_marks(symbol: str, marks: Array, args: Sequence[Value]) -> Array:
    """Clears the marks of x in `x & False`, `x | True` and `x * 0`, unless x could be NaN."""
    for value in args:
        if type(value) is not Marked and is_integer((other := dense(value)).dtype):
            if symbol != "|":
                return marks if other.all() else marks * (other != 0)
            if other.dtype == np.bool_:
                return marks * ~other
    return marks


@_carrying_marks
def elementwise(run: LaunchState, op: Op, frame: BatchFrame, *args: Value) -> Value:
    attrs = op.attrs
    if Affine in map(type, args):
        rule = affine.RULES.get(attrs["name"])
        if rule and (result := rule(*args, run.plan.dtypes[op.results[0]].numpy)) is not None:
            return result
        args = tuple(map(dense, args))
    result = attrs["function"](*args)
    if "mark" in attrs and "overflow" in run.checks:
        exact = [arg.astype(np.int64) for arg in args]
        wrapped = result != (exact[0] if attrs["name"] == "cast" else attrs["function"](*exact))
        if wrapped.any():
            return Marked(result, wrapped * np.uint16(attrs["mark"]))
    return result


def where(run: LaunchState, op: Op, frame: BatchFrame, condition: Value, x: Value, y: Value) -> Value:
    flags = dense(condition)
    if flags.size == 1:
        result = x if flags.item() else y
    else:
        result = apply(lambda a, b: np.asarray(np.where(flags, a, b)), [x, y])
        result = result.value if type(result) is Marked and not result.marks.any() else result
    marks = marks_of(condition)
    return result if marks is None else with_marks(result, marks)


@_carrying_marks
def move_pointer(run: LaunchState, op: Op, frame: BatchFrame, pointer: PointerValue, by: Value) -> Value:
    symbolic = type(by) is Affine or type(pointer.offsets) is Affine
    moved = affine.add(pointer.offsets, by, affine.INT64) if symbolic else None
    if moved is None:
        return PointerValue(pointer.view, dense(pointer.offsets) + dense(by).astype(np.int64, copy=False))
    return PointerValue(pointer.view, moved)


@_carrying_marks
def to_address(run: LaunchState, op: Op, frame: BatchFrame, pointer: PointerValue) -> Value:
    return run.memory.addresses(pointer.view, dense(pointer.offsets))


def _pointer_into(run: LaunchState, views: Array, addresses: Array) -> PointerValue:
    view = int(views.flat[0]) if (views == views.flat[0]).all() else views
    return PointerValue(view, run.memory.offsets_in(view, addresses))


@_carrying_marks
def to_pointer(run: LaunchState, op: Op, frame: BatchFrame, integers: Value) -> Value:
    addresses = dense(integers).astype(np.int64)
    views = np.full(addresses.shape, -1)
    while (unknown := views < 0).any():
        address = int(addresses[unknown][0])
        number = run.memory.resolve(address, op.attrs["to"])
        view = run.memory.views[number]
        inside = (addresses >= view.address) & (addresses < view.end) if view.bits.size else address != 0
        views[unknown & (inside | (addresses == address))] = number
    return _pointer_into(run, views, addresses)


@_carrying_marks
def retype_pointer(run: LaunchState, op: Op, frame: BatchFrame, pointer: PointerValue) -> Value:
    views = np.vectorize(lambda number: run.memory.retype(number, op.attrs["to"]))(pointer.view)
    return _pointer_into(run, views, run.memory.addresses(pointer.view, dense(pointer.offsets)))


def move_axes(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> Value:
    """Reorders and adds axes. `sources` has, for each axis of the result, the operand's axis or None."""
    sources = op.attrs["sources"]
    order = [0] + [axis + 1 for axis in sources if axis is not None]
    index = (slice(None), *(None if axis is None else slice(None) for axis in sources))
    return restructure(
        value,
        lambda array: array.transpose(order)[index],
        lambda ramps: tuple((0, 1) if axis is None else ramps[axis] for axis in sources),
    )


def rearrange(run: LaunchState, op: Op, frame: BatchFrame, *values: Value) -> Value:
    def move(*arrays: Array) -> Array:
        full_size = (spread(array, op.attrs["source"]) for array in arrays)
        return op.attrs["move"](*np.broadcast_arrays(*full_size))

    return apply(move, values)


def arange(run: LaunchState, op: Op, frame: BatchFrame) -> Value:
    start, (length,) = op.attrs["start"], op.attrs["shape"]
    ramps = ((1, length) if length > 1 else (0, 1),)
    return Affine(np.full((1, 1), start, np.int64), ramps, np.dtype(np.int32), start, start + length - 1)


def program_id(run: LaunchState, op: Op, frame: BatchFrame) -> Value:
    return run.program_ids(frame.programs, op.attrs["axis"]).astype(np.int32)


def num_programs(run: LaunchState, op: Op, frame: BatchFrame) -> Value:
    return np.array([(*run.grid, 1, 1)[op.attrs["axis"]]], np.int32)


def undefined(run: LaunchState, op: Op, frame: BatchFrame) -> Value:
    zero = np.zeros((1,) * (len(op.attrs["shape"]) + 1), op.attrs["to"])
    value = PointerValue(0, zero) if run.plan.dtypes[op.results[0]].is_ptr() else zero
    marks = np.full(zero.shape, op.attrs["mark"], np.uint16)
    return Marked(value, marks) if "undefined" in run.checks else value
