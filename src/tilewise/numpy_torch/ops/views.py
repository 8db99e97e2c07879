"""Operations that give a tensor's memory another layout, and copy nothing."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tilewise.numpy_torch import dtypes, layout
from tilewise.numpy_torch.exports import attribute, both, function, method
from tilewise.numpy_torch.layout import Size, axis, integers, replaced
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.storage import UntypedStorage
from tilewise.numpy_torch.tensor import Tensor, over


def restrided(input: Tensor, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> Tensor:
    """Returns a view that starts `shift` elements further on."""
    result = over(input._storage, input.dtype, shape, strides, input._offset + shift)
    result._base = input if input._base is None else input._base
    return result


@attribute("data")
@both("detach")
def detach(input: Tensor) -> Tensor:
    return over(input._storage, input.dtype, input.shape, input._strides, input._offset)


@both("as_strided")
def as_strided(input: Tensor, size: Any, stride: Any, storage_offset: int | None = None) -> Tensor:
    size, stride = integers(size), integers(stride)
    offset = input._offset if storage_offset is None else operator.index(storage_offset)
    if len(size) != len(stride):
        raise RuntimeError("mismatch in length of strides and shape")
    if min(stride, default=0) < 0:
        raise RuntimeError(
            f"as_strided: Negative strides are not supported at the moment, got strides: {list(stride)}"
        )
    if offset < 0:
        raise RuntimeError(f"Tensor: invalid storage offset {offset}")
    if min(size, default=0) < 0:
        raise RuntimeError(
            f"Storage size calculation overflowed with sizes={list(size)} and strides={list(stride)}"
        )
    needed, held = (offset + layout.span(size, stride)) * input.itemsize, input._storage.nbytes()
    if needed > held and 0 not in size and not input.is_meta:
        raise RuntimeError(
            f"setStorage: sizes {list(size)}, strides {list(stride)}, storage offset {offset}, and itemsize "
            f"{input.itemsize} requiring a storage size of {needed} are out of bounds for storage of "
            f"size {held}"
        )
    return restrided(input, size, stride, offset - input._offset)


@method("view")
def view(input: Tensor, *shape: Any, size: Any = None, dtype: Any = None) -> Tensor:
    if not shape and size is None and dtype is None:
        raise TypeError("view() needs a shape or a dtype")
    for one in shape:
        refuse_missing(one)
    if dtype is not None or (shape and isinstance(shape[0], dtypes.dtype)):
        return _reinterpreted(input, dtypes.checked(shape[0] if shape else dtype))
    new = layout.inferred(integers(shape or size), input.numel())
    if (strides := layout.view_strides(input.shape, input._strides, new)) is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension spans "
            "across two contiguous subspaces). Use .reshape(...) instead."
        )
    return restrided(input, new, strides)


def _reinterpreted(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    old, new = input.itemsize, dtype.itemsize
    if old == new:
        return over(input._storage, dtype, input.shape, input._strides, input._offset)
    purpose = f"to view {input.dtype._title} as {dtype._title} (different element sizes)"
    if not input.ndim:
        raise RuntimeError(f"self.dim() cannot be 0 {purpose}")
    if input._strides[-1] != 1:
        raise RuntimeError(f"self.stride(-1) must be 1 {purpose}, but got {input._strides[-1]}")
    lengths = {"size(-1)": input.shape[-1], "storage_offset()": input._offset}
    lengths |= {f"stride({dim})": step for dim, step in enumerate(input._strides[:-1])}
    for name, length in lengths.items():
        if length * old % new:
            raise RuntimeError(f"self.{name} must be divisible by {new // old} {purpose}, but got {length}")
    last, offset, *strides = (length * old // new for length in lengths.values())
    return over(input._storage, dtype, (*input.shape[:-1], last), (*strides, 1), offset)


@method("view_as")
def view_as(input: Tensor, other: Tensor) -> Tensor:
    return view(input, other.shape)


@both("permute")
def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    order = integers(order if dims is None else dims)
    if len(order) != input.ndim:
        raise RuntimeError(
            "permute(sparse_coo): number of dimensions in the tensor input does not match the length of the "
            f"desired ordering of dimensions i.e. input.dim() = {input.ndim} is not equal to "
            f"len(dims) = {len(order)}"
        )
    if len(set(order := tuple(axis(dim, input.ndim) for dim in order))) != len(order):
        raise RuntimeError("permute(): duplicate dims are not allowed.")
    return restrided(input, [input.shape[dim] for dim in order], [input._strides[dim] for dim in order])


@both("transpose swapaxes swapdims")
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    a, b = axis(dim0, input.ndim), axis(dim1, input.ndim)
    return permute(input, [{a: b, b: a}.get(dim, dim) for dim in range(input.ndim)])


@both("t")
def t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    return transpose(input, 0, -1)


@attribute("T")
def _reversed_dimensions(input: Tensor) -> Tensor:
    return restrided(input, input.shape[::-1], input._strides[::-1])


@attribute("mT")
def transposed_matrices(input: Tensor) -> Tensor:
    if input.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices. Got 1-D tensor.")
    return transpose(input, -2, -1) if input.ndim else input


@both("movedim moveaxis")
def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    source, destination = layout.axes(source, input.ndim), layout.axes(destination, input.ndim)
    if len(source) != len(destination):
        raise RuntimeError("movedim: source and destination should contain the same number of dims")
    placed = dict(zip(destination, source, strict=True))
    others = (dim for dim in range(input.ndim) if dim not in source)
    return permute(input, [placed[at] if at in placed else next(others) for at in range(input.ndim)])


@both("squeeze")
def squeeze(input: Tensor, *dims: Any, dim: Any = None) -> Tensor:
    every = not dims and dim is None
    chosen = range(input.ndim) if every else layout.axes(dims or dim, input.ndim)
    kept = [at for at, size in enumerate(input.shape) if size != 1 or at not in chosen]
    return restrided(input, [input.shape[at] for at in kept], [input._strides[at] for at in kept])


@both("unsqueeze")
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    dim, shape, strides = axis(dim, input.ndim + 1), list(input.shape), list(input._strides)
    strides.insert(dim, shape[dim] * strides[dim] if dim < input.ndim else 1)
    shape.insert(dim, 1)
    return restrided(input, shape, strides)


@both("broadcast_to")
@method("expand")
def expand(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    wanted = integers(sizes if size is None else size)
    if (extra := len(wanted) - input.ndim) < 0:
        raise RuntimeError(
            f"expand(torch.{input.dtype._title}Tensor{{{list(input.shape)}}}, size={list(wanted)}): "
            "the number of "
            f"sizes provided ({len(wanted)}) must be greater or equal to the number of dimensions in the "
            f"tensor ({input.ndim})"
        )
    shape, strides = list(wanted), [0] * len(wanted)
    for dim in reversed(range(len(wanted))):
        if dim >= extra:
            own, step = input.shape[dim - extra], input._strides[dim - extra]
            shape[dim] = own if shape[dim] == -1 else shape[dim]
        else:
            own, step = 1, shape[dim + 1] * strides[dim + 1] if input.ndim else 0
        if shape[dim] < 0:
            raise RuntimeError(
                f"The expanded size of the tensor ({shape[dim]}) isn't allowed in a leading, non-existing "
                f"dimension {dim}"
            )
        if own not in (1, shape[dim]):
            raise RuntimeError(
                f"The expanded size of the tensor ({shape[dim]}) must match the existing size ({own}) at "
                f"non-singleton dimension {dim}.  Target sizes: {list(wanted)}.  Tensor sizes: "
                f"{list(input.shape)}"
            )
        strides[dim] = step if own == shape[dim] else 0
    return restrided(input, shape, strides)


@method("expand_as")
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return expand(input, other.shape)


@function("broadcast_shapes")
def broadcast_shapes(*shapes: Any) -> Size:
    return Size(layout.broadcast((), *map(integers, shapes)))


@function("broadcast_tensors")
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    shape = layout.broadcast((), *(one.shape for one in tensors))
    return tuple(one if one.shape == shape else expand(one, shape) for one in tensors)


@both("select")
def select(input: Tensor, dim: int, index: int) -> Tensor:
    if not input.ndim:
        raise IndexError("select() cannot be applied to a 0-dim tensor.")
    dim, index = axis(dim, input.ndim), operator.index(index)
    if not -(size := input.shape[dim]) <= index < size:
        raise IndexError(
            f"select(): index {index} out of range for tensor of size {list(input.shape)} at dimension {dim}"
        )
    shift = index % size * input._strides[dim]
    return restrided(input, replaced(input.shape, dim), replaced(input._strides, dim), shift)


def sliced(input: Tensor, dim: int, part: slice) -> Tensor:
    if part.step is not None and part.step <= 0:
        raise ValueError("step must be greater than zero" if part.step else "slice step cannot be zero")
    start, stop, step = part.indices(input.shape[dim])
    shape = replaced(input.shape, dim, max(0, -((start - stop) // step)))
    stride = input._strides[dim]
    return restrided(input, shape, replaced(input._strides, dim, step * stride), start * stride)


@both("narrow")
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    if not input.ndim:
        raise RuntimeError("narrow() cannot be applied to a 0-dim tensor.")
    size, start = input.shape[dim := axis(dim, input.ndim)], operator.index(start)
    if length < 0:
        raise RuntimeError("narrow(): length must be non-negative.")
    if not -size <= start <= size:
        raise IndexError(
            f"start out of range (expected to be in range of [{-size}, {size}], but got {start})"
        )
    if (start := start + size * (start < 0)) + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return sliced(input, dim, slice(start, start + length))


@both("split")
def split(input: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]:
    if not input.ndim:
        raise RuntimeError("split expects at least a 1-dimensional tensor")
    size = input.size(dim)
    if isinstance(split_size, tuple | list):
        if sum(lengths := list(integers(split_size))) != size:
            raise RuntimeError(
                f"split_with_sizes expects split_sizes to sum exactly to {size} (input tensor's size at "
                f"dimension {dim}), but got split_sizes={lengths}"
            )
    elif split_size < 0:
        raise RuntimeError(f"split expects split_size be non-negative, but got split_size={split_size}")
    elif size and not split_size:
        raise RuntimeError(
            f"split_size can only be 0 if dimension size is 0, but got dimension size of {size}"
        )
    else:
        lengths = [min(split_size, size - at) for at in range(0, size, split_size or 1)] or [0]
    parts, start = [], 0
    for length in lengths:
        parts.append(narrow(input, dim, start, length))
        start += length
    return tuple(parts)


@both("chunk")
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    if not input.ndim:
        raise RuntimeError("chunk expects at least a 1-dimensional tensor")
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    return split(input, -(-input.size(dim) // chunks) or [0] * chunks, dim)


@both("unbind")
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(select(input, dim, at) for at in range(input.size(dim)))


@method("__iter__")
def _rows(input: Tensor) -> Iterator[Tensor]:
    if not input.ndim:
        raise TypeError("iteration over a 0-d tensor")
    return iter(unbind(input))


@both("diagonal")
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    a, b = axis(dim1, input.ndim), axis(dim2, input.ndim)
    if a == b:
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    down, right = max(-offset, 0), max(offset, 0)
    length = max(0, min(input.shape[a] - down, input.shape[b] - right))
    kept, steps = [dim for dim in range(input.ndim) if dim not in (a, b)], input._strides
    shape, strides = [input.shape[dim] for dim in kept], [steps[dim] for dim in kept]
    shift = down * steps[a] + right * steps[b] if length else 0
    return restrided(input, (*shape, length), (*strides, steps[a] + steps[b]), shift)


@method("unfold")
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    if not input.ndim:
        raise needs_pytorch("Tensor.unfold of a scalar")
    dim = axis(dimension, input.ndim)
    length, stride = input.shape[dim], input._strides[dim]
    if not 0 <= size <= length:
        raise RuntimeError(f"maximum size for tensor at dimension {dim} is {length} but size is {size}")
    if step <= 0:
        raise RuntimeError(f"step is {step} but must be > 0")
    shape = replaced(input.shape, dim, (length - size) // step + 1)
    return restrided(input, (*shape, size), (*replaced(input._strides, dim, step * stride), stride))


@both("unflatten")
def unflatten(input: Tensor, dim: int, sizes: Any) -> Tensor:
    if not input.ndim:
        raise RuntimeError("unflatten: the tensor has no dimensions")
    sizes, size = integers(sizes), input.size(dim)
    dim = axis(dim, input.ndim)
    if -1 not in sizes and math.prod(sizes) != size:
        raise RuntimeError(
            f"unflatten: Provided sizes {list(sizes)} don't multiply up to the size of dim {dim} ({size}) in "
            "the input tensor"
        )
    return view(input, replaced(input.shape, dim, *layout.inferred(sizes, size)))


@function("atleast_1d")
def atleast_1d(input: Tensor) -> Tensor:
    return input if input.ndim else unsqueeze(input, 0)


@function("atleast_2d")
def atleast_2d(input: Tensor) -> Tensor:
    return input if input.ndim > 1 else unsqueeze(atleast_1d(input), 0)


def _take_layout(input: Tensor, other: Tensor) -> Tensor:
    input._storage, input._offset = other._storage, other._offset
    input._shape, input._strides = other.shape, other._strides
    return input


def _in_place(change: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda input, *args, **kwargs: _take_layout(input, change(input, *args, **kwargs))


for _change in (as_strided, detach, squeeze, t, transpose, unsqueeze):
    method(f"{_change.__name__}_")(_in_place(_change))


@method("set_")
def set_(input: Tensor, source: Any, storage_offset: int = 0, size: Any = None, stride: Any = None) -> Tensor:
    if not isinstance(source, UntypedStorage):
        if size is not None or source.dtype is not input.dtype:
            raise needs_pytorch("This form of Tensor.set_")
        return _take_layout(input, source)
    size = (source.nbytes() // input.itemsize,) if size is None else integers(size)
    stride = integers(stride) if stride else layout.contiguous_strides(size)
    source._grow((storage_offset + layout.span(size, stride)) * input.itemsize)
    return _take_layout(input, over(source, input.dtype, size, stride, storage_offset))


@method("resize_")
def resize_(input: Tensor, *sizes: Any) -> Tensor:
    if min(shape := integers(sizes), default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}")
    return input if shape == input.shape else set_(input, input._storage, input._offset, shape)


@method("resize_as_")
def resize_as_(input: Tensor, the_template: Tensor) -> Tensor:
    return resize_(input, the_template.shape)
