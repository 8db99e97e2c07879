"""Operations that combine a block's lanes. A result is suspect wherever a suspect lane went into it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import numerics, wording
from tilewise.emulator.engine.lanes import joint_marks
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.values import BatchFrame, Marked, Value, dense, marks_of, spread
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array

Combine = Callable[..., Sequence[Array]]
"""Takes the left operands, then the right ones."""
_INSTRUCTION_BYTES = 32
"""How far along K one instruction of the tensor cores reaches."""


def _full_size(op: Op, values: Sequence[Value]) -> list[Array]:
    arrays = [spread(dense(value), op.attrs["source"]) for value in values]
    return arrays if len(arrays) == 1 else list(np.broadcast_arrays(*arrays))


def _marked(
    results: Sequence[Array], inputs: Sequence[Value], carry: Callable[[Array], Array]
) -> list[Value]:
    if Marked in map(type, inputs) and (marks := carry(joint_marks(inputs))).any():
        return [Marked(result, marks) for result in results]
    return list(results)


def _tree_reduce(arrays: Sequence[Array], axis: int, combine: Combine) -> list[Array]:
    """Reduces by folding one half onto the other, as a warp's shuffles do."""
    while arrays[0].shape[axis] > 1:
        halves = [np.split(array, 2, axis) for array in arrays]
        arrays = combine(*(half[0] for half in halves), *(half[1] for half in halves))
    return [array.squeeze(axis) for array in arrays]


def reduce(run: LaunchState, op: Op, frame: BatchFrame, *values: Value, combine: Combine) -> list[Value]:
    axis = op.attrs["axis"] + 1
    return _marked(_tree_reduce(_full_size(op, values), axis, combine), values, lambda marks: marks.max(axis))


def fold(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> Value:
    function, axis, (array,) = op.attrs["function"], op.attrs["axis"] + 1, _full_size(op, [value])
    if array.itemsize < 4 and not numerics.is_integer(array.dtype):
        # NumPy would add narrow floats in fp32, and hide the rounding that a GPU does at every step.
        rounding = narrow_floats.computing(function, array.dtype)
        return reduce(run, op, frame, value, combine=lambda a, b: [rounding(a, b)])[0]
    return _marked([function.reduce(array, axis, array.dtype)], [value], lambda marks: marks.max(axis))[0]


def arg_reduce(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> list[Value]:
    axis, largest, (array,) = op.attrs["axis"] + 1, op.attrs["largest"], _full_size(op, [value])
    dtype, array = array.dtype, narrow_floats.unpacked(array)
    if numerics.is_integer(array.dtype) or not np.isnan(array).any():
        at = (np.argmax if largest else np.argmin)(array, axis, keepdims=True)
        results = [np.take_along_axis(array, at, axis).squeeze(axis), at.squeeze(axis).astype(np.int32)]
    else:

        def better(a: Array, i: Array, b: Array, j: Array) -> list[Array]:
            left = (a > b if largest else a < b) | ((a == b) & (i < j))
            return [np.where(left, a, b), np.where(left, i, j)]

        results = _tree_reduce([array, np.indices(array.shape, np.int32)[axis]], axis, better)
    results[0] = narrow_floats.astype(results[0], dtype, copy=False)
    return _marked(results, [value], lambda marks: marks.max(axis))


def scan(run: LaunchState, op: Op, frame: BatchFrame, *values: Value, combine: Combine) -> list[Value]:
    axis, arrays = op.attrs["axis"] + 1, _full_size(op, values)
    lead = (slice(None),) * axis
    for shift in (1 << level for level in range(arrays[0].shape[axis].bit_length() - 1)):
        earlier, later = (*lead, slice(-shift)), (*lead, slice(shift, None))
        tails = combine(*(array[earlier] for array in arrays), *(array[later] for array in arrays))
        heads = (array[(*lead, slice(shift))] for array in arrays)
        arrays = [np.concatenate(pair, axis) for pair in zip(heads, tails, strict=True)]
    return _marked(arrays, values, lambda marks: np.maximum.accumulate(marks, axis))


def accumulate(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> Value:
    axis, (array,) = op.attrs["axis"] + 1, _full_size(op, [value])
    result = narrow_floats.accumulate(op.attrs["function"], array, axis)
    return _marked([result], [value], lambda marks: np.maximum.accumulate(marks, axis))[0]


def map_lanes(run: LaunchState, op: Op, frame: BatchFrame, *values: Value, combine: Combine) -> list[Value]:
    return _marked(combine(*_full_size(op, values)), values, lambda marks: marks)


def sort(run: LaunchState, op: Op, frame: BatchFrame, value: Value) -> Value:
    (array,) = _full_size(op, [value])
    narrow = array.itemsize < 4 and not numerics.is_integer(array.dtype)
    ordered = narrow_floats.astype(np.sort(numerics.widen(array)), array.dtype) if narrow else np.sort(array)
    result = (ordered[..., ::-1] if op.attrs["descending"] else ordered)[..., : op.attrs["shape"][-1]]
    return _marked([result], [value], lambda marks: marks.max(-1, keepdims=True))[0]


def gather(run: LaunchState, op: Op, frame: BatchFrame, source: Value, index: Value) -> Value:
    axis, (array,) = op.attrs["axis"] + 1, _full_size(op, [source])
    at, length = dense(index).astype(np.int64), array.shape[axis]
    if (outside := (at < 0) | (at >= length)).any() and "bounds" in run.checks:
        who = run.name(frame.programs[np.argwhere(outside)[0][0]])
        problem = f"{who} gathers lane {at[outside][0]}, but the block has {length} along that axis"
        raise wording.fault("bounds", op.line, problem, "Clamp the index with tl.minimum and tl.maximum.")
    at = at.clip(0, length - 1)
    result, marks = np.take_along_axis(array, at, axis), marks_of(source)
    if marks is not None:
        marks = np.take_along_axis(spread(marks, array.shape[1:]), at, axis)
    picked = result if marks is None else Marked(result, marks)
    return _marked([result], [picked, index], lambda marks: marks)[0]


def histogram(run: LaunchState, op: Op, frame: BatchFrame, value: Value, mask: Value) -> Value:
    (bins,), (array, live) = op.attrs["shape"], _full_size(op, [value, mask])
    array = array.astype(np.int64)
    counted = live & (array >= 0) & (array < bins)
    keys = (np.arange(len(array))[:, None] * bins + array)[counted]
    result = np.bincount(keys.astype(np.intp), minlength=len(array) * bins).reshape(-1, bins).astype(np.int32)
    return _marked([result], [value, mask], lambda marks: (marks * live).max(1, keepdims=True))[0]


def _dot_operand(op: Op, value: Value, shape: tuple[int, ...]) -> Array:
    array = dense(value)
    if array.dtype == np.int8:
        array = array.astype(np.float64)
    elif array.itemsize < 4:
        array = numerics.widen(array)
    elif op.attrs["tf32"]:
        array = numerics.truncate_to_tf32(array)
    return spread(array, shape)


def _dot_in_fp16(left: Array, right: Array, acc: Value, step: int) -> Array:
    """Multiplies as the tensor cores do: each instruction adds `step` products, and rounds the sum."""
    total = np.zeros(1, np.float16) if acc is None else dense(acc)
    left, right = left.astype(np.float64), right.astype(np.float64)
    for at in range(0, left.shape[-1], step):
        total = (left[..., at : at + step] @ right[..., at : at + step, :] + total).astype(np.float16)
    return total


def _dot_marks(a: Value, b: Value, left: Array, right: Array, integers: bool) -> list[Value]:
    """Returns the marks that each operand gives the product. An integer that meets only zeros gives none."""
    found = []
    for own, other, factors, axis in ((a, b, right, -1), (b, a, left, -2)):
        if type(own) is Marked:
            marks = own.marks.max(axis, keepdims=True)
            if integers:
                counted = (factors != 0) | (other.marks != 0 if type(other) is Marked else False)
                suspect = spread(own.marks != 0, (left if axis == -1 else right).shape[1:]).astype(np.float32)
                marks = marks * ((suspect @ counted if axis == -1 else counted @ suspect) > 0)
            found.append(Marked(None, marks))
    return found


def dot(run: LaunchState, op: Op, frame: BatchFrame, a: Value, b: Value, acc: Value = None) -> Value:
    (*batch, rows, columns), depth, dtype = op.attrs["shape"], op.attrs["depth"], op.attrs["to"]
    left, right = _dot_operand(op, a, (*batch, rows, depth)), _dot_operand(op, b, (*batch, depth, columns))
    if dtype == np.float16:
        product = _dot_in_fp16(left, right, acc, _INSTRUCTION_BYTES // dense(a).itemsize)
    else:
        product = (left @ right).astype(np.int64) if dtype == np.int32 else left @ right
        if acc is not None:
            addend = dense(acc)
            product = np.add(product, addend, out=product if len(addend) <= len(product) else None)
    inputs = [acc, *_dot_marks(a, b, left, right, dtype == np.int32)]
    return _marked([product.astype(dtype, copy=False)], inputs, lambda marks: marks)[0]
