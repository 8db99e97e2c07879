"""Operations that put elements in new places: joining, padding, repeating, flipping and triangles."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise.numpy_torch import dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import both, function, functional, in_place, method
from tilewise.numpy_torch.layout import axis, integers, replaced
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import operator
from tilewise.numpy_torch.ops import copies, indexing, pointwise, views
from tilewise.numpy_torch.tensor import (
    CONTIGUOUS,
    Tensor,
    allocate,
    computed,
    device_of,
    moved,
    preserved,
    values,
    write,
)


def _check_tensors(name: str, tensors: Any) -> None:
    if not isinstance(tensors, tuple | list):
        raise TypeError(
            f"{name}(): argument 'tensors' (position 1) must be tuple of Tensors, not "
            f"{type(tensors).__name__}"
        )
    for at, one in enumerate(tensors):
        if not isinstance(one, Tensor):
            raise TypeError(f"expected Tensor as element {at} in argument 0, but got {type(one).__name__}")


@function("cat concat concatenate")
@operator("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    _check_tensors("cat", tensors)
    if not tensors:
        raise ValueError("torch.cat(): expected a non-empty list of Tensors")
    for at, one in enumerate(tensors):
        if not one.ndim:
            raise RuntimeError(f"zero-dimensional tensor (at position {at}) cannot be concatenated")
    parts = {at: one for at, one in enumerate(tensors) if one.shape != (0,)} or {0: tensors[0]}
    first = next(iter(parts.values()))
    dim = axis(dim, first.ndim)
    for at, one in parts.items():
        if one.ndim != first.ndim:
            raise RuntimeError(
                f"Tensors must have same number of dimensions: got {first.ndim} and {one.ndim}"
            )
        for other, (size, own) in enumerate(zip(first.shape, one.shape, strict=True)):
            if size != own and other != dim:
                raise RuntimeError(
                    f"Sizes of tensors must match except in dimension {dim}. Expected size {size} but "
                    "got size "
                    f"{own} for tensor number {at} in the list."
                )
    lengths = [one.shape[dim] for one in parts.values()]
    dtype = functools.reduce(dtypes.promote_types, (one.dtype for one in tensors))
    result = allocate(replaced(first.shape, dim, sum(lengths)), dtype, device_of(*tensors))
    for place, one in zip(views.split(result, lengths, dim), parts.values(), strict=True):
        write(place, one)
    return result


@function("stack")
@operator("stack")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    _check_tensors("stack", tensors)
    if not tensors:
        raise RuntimeError("stack expects a non-empty TensorList")
    for at, one in enumerate(tensors):
        if one.shape != tensors[0].shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(tensors[0].shape)} at "
                "entry 0 and "
                f"{list(one.shape)} at entry {at}"
            )
    return cat([views.unsqueeze(one, dim) for one in tensors], dim)


@function("hstack")
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat([views.atleast_1d(one) for one in tensors], int(bool(tensors) and tensors[0].ndim > 1))


@function("vstack")
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat([views.atleast_2d(one) for one in tensors])


@function("constant_pad_nd")
@operator("constant_pad_nd")
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Any = 0) -> Tensor:
    shape, places = list(input.shape), [slice(None)] * input.ndim
    for back, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True), start=1):
        if before < 0:
            input = views.narrow(input, -back, -before, input.shape[-back] + before)
        if after < 0:
            input = views.narrow(input, -back, 0, input.shape[-back] + after)
        shape[-back] += before + after
        places[-back] = slice(max(before, 0), shape[-back] - max(after, 0))
    if max(pad, default=0) <= 0:
        return copies.clone(input)
    result = copies.fill_(allocate(tuple(shape), input.dtype, device_of(input)), value)
    write(indexing.getitem(result, tuple(places)), input)
    return result


@functional("pad")
def pad(input: Tensor, pad: Any, mode: str = "constant", value: Any = None) -> Tensor:
    if mode != "constant":
        raise needs_pytorch(f"torch.nn.functional.pad with mode={mode!r}")
    if len(pad := integers(pad)) % 2:
        raise RuntimeError("Padding length must be divisible by 2")
    if len(pad) > 2 * input.ndim:
        raise RuntimeError(
            "Padding length should be less than or equal to two times the input dimension but got padding "
            f"length {len(pad)} and input of dimension {input.ndim}"
        )
    return constant_pad_nd(input, list(pad), value or 0)


@both("flip")
@operator("flip")
def flip(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    chosen = layout.axes(order if dims is None else dims, input.ndim)
    return moved(input, input.shape, lambda x: np.flip(x, chosen) if x.ndim else x, preserved(input))


both("fliplr")(lambda input: flip(input, 1))
both("flipud")(lambda input: flip(input, 0))


@both("roll")
@operator("roll")
def roll(input: Tensor, shifts: Any, dims: Any = ()) -> Tensor:
    shifts, dims = integers(shifts), [input._existing(dim) for dim in integers(dims)]
    if len(shifts) != (len(dims) or 1):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(shifts)}, dims:{len(dims)}")
    if dims and not input.numel():
        return copies.clone(input)
    return moved(input, input.shape, lambda x: np.roll(x, shifts, tuple(dims) or None))


@both("rot90")
@operator("rot90")
def rot90(input: Tensor, k: int = 1, dims: Any = (0, 1)) -> Tensor:
    if input.ndim < 2:
        raise RuntimeError(f"expected total dims >= 2, but got total dims = {input.ndim}")
    a, b = layout.axes(dims, input.ndim)
    if k % 2:
        return views.detach(views.transpose(flip(input, b if k % 4 == 1 else a), a, b))
    return flip(input, a, b) if k % 4 else copies.clone(input, memory_format=CONTIGUOUS)


@method("repeat")
@operator("repeat")
def repeat(input: Tensor, *times: Any, repeats: Any = None) -> Tensor:
    times = integers(times if repeats is None else repeats)
    if len(times) < input.ndim:
        raise RuntimeError(
            "Number of dimensions of repeat dims can not be smaller than number of dimensions of tensor"
        )
    sizes = (*[1] * (len(times) - input.ndim), *input.shape)
    return moved(input, [a * b for a, b in zip(sizes, times, strict=True)], lambda x: np.tile(x, times))


@both("tile")
def tile(input: Tensor, *times: Any, dims: Any = None) -> Tensor:
    times = integers(times if dims is None else dims)
    return repeat(input, (*[1] * (input.ndim - len(times)), *times))


@both("repeat_interleave")
def repeat_interleave(
    input: Tensor, repeats: Any, dim: int | None = None, *, output_size: Any = None
) -> Tensor:
    input, dim = (copies.flatten(input), 0) if dim is None else (input, axis(dim, input.ndim))
    if isinstance(repeats, Tensor):
        return _repeat_each(input, repeats, dim)
    if repeats < 0:
        raise RuntimeError("Repeats must be non-negative")
    wider = views.expand(
        views.unsqueeze(input, dim + 1), replaced(input.shape, dim, input.shape[dim], repeats)
    )
    return copies.flatten(copies.clone(wider, memory_format=CONTIGUOUS), dim, dim + 1)


@operator("repeat_interleave", fused=True)
def _repeat_each(input: Tensor, repeats: Tensor, dim: int) -> Tensor:
    if repeats.ndim > 1 or repeats.numel() not in (1, input.shape[dim]):
        raise RuntimeError("repeats must have the same size as input along dim")
    if repeats.dtype not in (dtypes.int32, dtypes.int64):
        raise dtypes.not_implemented("repeat_interleave_cpu", repeats.dtype)
    if ((times := np.broadcast_to(values(repeats).astype(np.intp), input.shape[dim])) < 0).any():
        raise RuntimeError("repeats can not be negative")
    return moved(input, replaced(input.shape, dim, int(times.sum())), lambda x: np.repeat(x, times, dim))


def _export_triangle(name: str, keep: Callable[[Array, int], Array]) -> None:
    def triangle(input: Tensor, diagonal: int = 0) -> Tensor:
        if input.ndim < 2:
            raise RuntimeError(f"{name}: input tensor must have at least 2 dimensions")
        return moved(input, input.shape, lambda x: keep(x, diagonal))

    in_place(name)(operator(name)(triangle))


_export_triangle("tril", np.tril)
_export_triangle("triu", np.triu)


@both("diag")
@operator("diag", fused=True)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    if input.ndim == 2:
        return copies.clone(views.diagonal(input, diagonal), memory_format=CONTIGUOUS)
    if input.ndim != 1:
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got {input.ndim}D")
    side = len(input) + abs(diagonal)
    return computed((side, side), input.dtype, device_of(input), lambda: np.diag(values(input), diagonal))


@both("diff")
def diff(input: Tensor, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    if not input.ndim or n < 0:
        raise RuntimeError("diff expects input to be at least one-dimensional, and n to be non-negative")
    if not n:
        return copies.clone(input, memory_format=CONTIGUOUS)
    if prepend is not None or append is not None:
        input = cat([one for one in (prepend, input, append) if one is not None], dim)
    subtract = pointwise.BINARY["logical_xor" if input.dtype is dtypes.boolean else "sub"]
    for _ in range(min(n, input.size(dim))):
        length = input.size(dim) - 1
        input = subtract(views.narrow(input, dim, 1, length), views.narrow(input, dim, 0, length))
    return input


@function("meshgrid")
def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    if indexing not in ("ij", "xy"):
        raise RuntimeError(f'torch.meshgrid: indexing must be one of "xy" or "ij", but received: {indexing}')
    vectors = list(tensors[0] if isinstance(tensors[0], tuple | list) else tensors)
    if any(one.ndim > 1 or one.dtype is not vectors[0].dtype for one in vectors):
        raise RuntimeError("meshgrid expects all tensors to be vectors of the same dtype")
    order = list(range(len(vectors)))
    if indexing == "xy":
        order[:2] = order[:2][::-1]
    shape = [vectors[at].numel() for at in order]
    lines = (
        views.view(one, replaced([1] * len(shape), at, -1)) for at, one in zip(order, vectors, strict=True)
    )
    return tuple(views.expand(one, shape) for one in lines)
