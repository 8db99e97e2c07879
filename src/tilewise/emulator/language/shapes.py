"""Constants, and the operations that rearrange a block's lanes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import dtypes, numerics
from tilewise.emulator.ir import Refusal, Shape, builder, emit, tensor
from tilewise.emulator.releases import has, require

_FLOAT32 = np.finfo(np.float32)


def literal_type(value: Any) -> dtypes.dtype:
    """Returns the type that a Python number has on its own."""
    if isinstance(value, bool):
        return dtypes.int1
    if isinstance(value, int):
        for dtype in (dtypes.int32, dtypes.uint32, dtypes.int64, dtypes.uint64):
            if dtype.get_int_min_value() <= value <= dtype.get_int_max_value():
                return dtype
        raise Refusal(f"{value} does not fit in 64 bits")
    if isinstance(value, float):
        normal = float(_FLOAT32.tiny) <= abs(value) <= float(_FLOAT32.max)
        return dtypes.float32 if normal or not value or not math.isfinite(value) else dtypes.float64
    raise Refusal(
        f"a number or a block is needed here, not {value!r}",
        "Check the argument." if value is None else "To name a constant, write `NAME: tl.constexpr = ...`.",
    )


def constant(value: Any, dtype: dtypes.dtype) -> tensor:
    literal_type(value)
    if not isinstance(dtype, dtypes.dtype):
        raise Refusal(f"a dtype is needed here, not {dtype!r}", "Use Triton's own, such as tl.float32.")
    if value != 0:
        truncated = dtype.is_int() and isinstance(value, float)
        if dtype.is_ptr() or truncated or (dtype.is_int_unsigned() and value < 0):
            raise Refusal(f"{value!r} cannot be a constant of type {dtype}")
        if dtype.is_fp8():
            require("fp8_constants", "an fp8 constant can only be 0", "Cast to fp16 first.")
    result = builder().new_value(dtype)
    if dtype.is_floating():
        value = value if has("negative_zero_literal") or value != 0 else 0.0
        with np.errstate(over="ignore"):
            exact = np.array([value], np.float64 if dtype == dtypes.float64 else np.float32)
            data = narrow_floats.astype(exact, dtype.numpy)
    else:
        data = np.array([int(value) % 2**64], np.uint64).astype(dtype.numpy)
    builder().constants[result.slot] = data
    return result


def to_tensor(x: Any) -> tensor:
    return x if isinstance(x, tensor) else constant(x, literal_type(x))


def block(x: Any, function: str) -> tensor:
    """Returns `x`, an argument of `function`, or refuses it if it is a Python number."""
    if not isinstance(x, tensor):
        raise Refusal(f"{function} needs a run-time value, but got the constant {x!r}", "Wrap it in tl.full.")
    return x


def wrap_axis(axis: Any, rank: int) -> int:
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise Refusal(f"a block with {rank} {'axis' if rank == 1 else 'axes'} has no axis {axis}")
    return axis % rank


def as_tuple(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


def _unpack(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """Returns a shape or axes that were given as one tuple or one by one."""
    return tuple(arguments[0] if len(arguments) == 1 and isinstance(arguments[0], tuple) else arguments)


def _insert_axes(x: tensor, axes: Sequence[int]) -> tensor:
    sources: list[int | None] = list(range(len(x.shape)))
    for axis in axes:
        sources.insert(axis, None)
    shape = [1 if source is None else x.shape[source] for source in sources]
    known = builder().constants.get(x.slot)
    if known is None:
        return emit("move_axes", [x], x.dtype, shape, sources=sources)
    result = builder().new_value(x.dtype, shape)
    builder().constants[result.slot] = known.reshape((1,) * (len(shape) + 1))
    return result


def stretch(x: tensor, shape: Shape) -> tensor:
    if missing := len(shape) - len(x.shape):
        x = _insert_axes(x, range(missing))
    return replace(x, shape=builder().block_shape(shape))


def align(*values: tensor) -> list[tensor]:
    """Broadcasts values to their common shape."""
    try:
        shape = np.broadcast_shapes(*(value.shape for value in values))
    except ValueError:
        shapes = " and ".join(dict.fromkeys(str(list(value.shape)) for value in values if value.shape))
        raise Refusal(
            f"blocks of shapes {shapes} do not broadcast",
            "Along each axis the lengths must be equal, or 1. x[:, None] makes a column, x[None, :] a row.",
        ) from None
    return [stretch(value, shape) for value in values]


def broadcast(input: Any, other: Any) -> tuple[tensor, ...]:
    return tuple(align(block(input, "tl.broadcast"), block(other, "tl.broadcast")))


def broadcast_to(input: Any, *shape: Any) -> tensor:
    x, target = block(input, "tl.broadcast_to"), builder().block_shape(_unpack(shape))
    fits = len(x.shape) == len(target) and all(a in (1, b) for a, b in zip(x.shape, target, strict=True))
    if x.shape and not fits:
        raise Refusal(
            f"a block of shape {list(x.shape)} cannot be broadcast to {list(target)}",
            "It needs as many axes as the target, each of length 1 or of the target's length.",
        )
    return stretch(x, target)


def expand_dims(input: Any, axis: Any) -> tensor:
    x, asked = to_tensor(input), as_tuple(axis)
    axes = sorted({wrap_axis(one, len(x.shape) + len(asked)) for one in asked})
    if len(axes) != len(asked):
        raise Refusal(f"tl.expand_dims was given an axis twice: {list(asked)}")
    return _insert_axes(x, axes)


def index(x: tensor, key: Any) -> tensor:
    """Compiles `x[:, None]`, the only indexing that a block has."""
    parts = as_tuple(key)
    if any(part is not None and part != slice(None) for part in parts):
        raise Refusal(
            "a block can be indexed only with `:` and `None`",
            "To pick lanes, use tl.where and a reduction, tl.gather, or a load with other offsets.",
        )
    if has("index_rank") and sum(part is not None for part in parts) > len(x.shape):
        raise Refusal(f"too many indices for a block of shape {list(x.shape)}")
    for axis, part in enumerate(parts):
        if part is None:
            x = _insert_axes(x, [wrap_axis(axis, len(x.shape) + 1) if x.shape else 0])
    return x


def rearrange(inputs: Sequence[tensor], shape: Sequence[int], move: numerics.LaneFunction) -> tensor:
    """Adds an operation that only moves lanes. `move` gets whole arrays, with the program axis first."""
    if len({value.dtype for value in inputs}) > 1:
        raise Refusal(f"these blocks must have one dtype, but they are {inputs[0]} and {inputs[1]}")
    return emit("rearrange", inputs, inputs[0].dtype, shape, move=move, source=inputs[0].shape)


def reshape(input: Any, *shape: Any, can_reorder: bool = False) -> tensor:
    x, target = block(input, "tl.reshape"), builder().block_shape(_unpack(shape))
    if x.numel != math.prod(target) or (target and not x.shape):
        raise Refusal(f"a value of shape {list(x.shape)} cannot be reshaped to {list(target)}")
    return x if x.shape == target else rearrange([x], target, lambda a: a.reshape(len(a), *target))


def view(input: Any, *shape: Any) -> tensor:
    return reshape(input, *shape)


def item(input: Any) -> tensor:
    return reshape(input, ())


def ravel(x: Any, can_reorder: bool = False) -> tensor:
    return reshape(x, block(x, "tl.ravel").numel)


def squeeze(x: Any, dim: int) -> tensor:
    axis = wrap_axis(dim, len(block(x, "tl.squeeze").shape))
    return reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


def unsqueeze(x: Any, dim: int) -> tensor:
    return expand_dims(block(x, "tl.unsqueeze"), dim)


def permute(input: Any, *dims: Any) -> tensor:
    x, order = block(input, "tl.permute"), _unpack(dims)
    integers = all(isinstance(axis, int) for axis in order)
    if not x.shape or not integers or sorted(order) != list(range(len(x.shape))):
        raise Refusal(f"{list(order)} is not an order of the axes of a block of shape {list(x.shape)}")
    return emit("move_axes", [x], x.dtype, [x.shape[axis] for axis in order], sources=order)


def trans(input: Any, *dims: Any) -> tensor:
    rank = len(block(input, "tl.trans").shape)
    if not _unpack(dims) and rank < 2:
        raise Refusal("tl.trans needs a block with at least two axes")
    return permute(input, _unpack(dims) or (*range(rank - 2), rank - 1, rank - 2))


def join(a: Any, b: Any) -> tensor:
    pair = broadcast(a, b)
    return rearrange(pair, (*pair[0].shape, 2), lambda x, y: np.stack([x, y], axis=-1))


def split(a: Any) -> tuple[tensor, tensor]:
    if block(a, "tl.split").shape[-1:] != (2,):
        raise Refusal(f"tl.split needs a last axis of length 2, but the shape is {list(a.shape)}")
    shape = a.shape[:-1]
    return rearrange([a], shape, lambda x: x[..., 0]), rearrange([a], shape, lambda x: x[..., 1])


def interleave(a: Any, b: Any) -> tensor:
    pairs = join(a, b)
    return reshape(pairs, (*pairs.shape[:-2], math.prod(pairs.shape[-2:])))


def cat(input: Any, other: Any, can_reorder: bool = False, dim: int = 0) -> tensor:
    a, b = block(input, "tl.cat"), block(other, "tl.cat")
    if not can_reorder:
        require("ordered_cat", "tl.cat needs can_reorder=True", "To keep the order use tl.join.")
    if a.shape != b.shape or (can_reorder and len(a.shape) != 1):
        raise Refusal(f"tl.cat cannot join {a} and {b}", "They need one shape, and one axis to be reordered.")
    axis = wrap_axis(dim, len(a.shape))
    shape = [length * 2 if at == axis else length for at, length in enumerate(a.shape)]
    return rearrange([a, b], shape, lambda x, y: np.concatenate([x, y], axis=axis + 1))


def flip(x: Any, dim: Any = None) -> tensor:
    if dim is None:
        require("flip_default", "tl.flip needs its axis", "Pass dim=-1 for the last.")
    axis = wrap_axis(-1 if dim is None else dim, len(block(x, "tl.flip").shape))
    return rearrange([x], x.shape, lambda a: np.flip(a, axis + 1))
