"""Reading and writing by index: `x[...]`, masks, `gather` and `scatter`."""

import operator as python
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import POINTWISE, both, function, in_place, method
from tilewise.numpy_torch.layout import Shape
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import TorchDispatchMode, operator
from tilewise.numpy_torch.ops import copies, creation, pointwise, views
from tilewise.numpy_torch.tensor import (
    CONTIGUOUS,
    Tensor,
    allocate,
    computed,
    fitted,
    is_number,
    moved,
    stored,
    values,
)

Indices = Sequence[Tensor | None]
"""None stands for a whole dimension. A mask covers as many dimensions as it has."""
_MASKS = (dtypes.boolean, dtypes.uint8)


def _parts(key: Any) -> list[Any]:
    if isinstance(key, list) and any(not is_number(one) for one in key) and len(key) < 32:
        raise needs_pytorch("Indexing with a list of sequences, in place of a tuple,")
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, Sequence | np.ndarray):
            part = creation.from_data(part, False, device=devices.CPU)
            if not part.numel() or part.is_floating_point():
                with TorchDispatchMode.disabled():
                    part = copies.to(part, dtypes.int64)
        if isinstance(part, bool | np.bool_):
            raise needs_pytorch("Indexing with True or False")
        if isinstance(part, Tensor) and not part.ndim and part.dtype in _MASKS:
            parts.append(part)
            continue
        if isinstance(part, Tensor) and not part.ndim and not part.is_floating_point():
            part = part.item()
        elif not (part is None or part is ... or isinstance(part, slice | Tensor | int | np.integer)):
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid "
                f"indices (got {type(part).__name__})"
            )
        parts.append(part)
    return parts


def _first_or_none(flag: Tensor) -> Tensor:
    """Returns the index that a scalar mask stands for, into a new dimension."""
    index = allocate((int(flag.item()),), dtypes.int64, devices.CPU)
    return copies.fill_(index, 0)


def _covered(part: Any) -> int:
    if isinstance(part, Tensor) and part.dtype in _MASKS:
        return part.ndim
    return part is not None and part is not ...


def _basic(input: Tensor, key: Any) -> tuple[Tensor, Indices]:
    """Returns the view that the integers and slices give, and the tensors that are left to index it."""
    parts = _parts(key)
    if not input.ndim and isinstance(key, int | slice):
        if isinstance(key, slice):
            raise IndexError("slice() cannot be applied to a 0-dim tensor.")
        raise IndexError(
            "invalid index of a 0-dim tensor. Use `tensor.item()` in Python or `tensor.item<T>()` in C++ to "
            "convert a 0-dim tensor to a number"
        )
    if (rest := input.ndim - sum(map(_covered, parts))) < 0:
        raise IndexError(f"too many indices for tensor of dimension {input.ndim}")
    result, dim = views.restrided(input, input.shape, input._strides), 0
    indices: list[Tensor | None] = []
    for at, part in enumerate(parts):
        if isinstance(part, Tensor):
            if not part.ndim and part.dtype in _MASKS:
                result = views.unsqueeze(result, dim)
                part = _first_or_none(part)
            indices.append(part)
            dim += _covered(part)
            continue
        if part is None:
            result, width = views.unsqueeze(result, dim), 1
        elif part is ...:
            width, rest = rest, 0
        elif isinstance(part, slice):
            result, width = views.sliced(result, dim, part), 1
        else:
            if not -(size := result.shape[dim]) <= part < size:
                raise IndexError(f"index {part} is out of bounds for dimension {at} with size {size}")
            result, width = views.select(result, dim, part), 0
        indices += [None] * width
        dim += width
    return result, indices if any(one is not None for one in indices) else ()


class _Selection:
    """The elements that tensors of indices pick."""

    def __init__(self, input: Tensor, indices: Indices) -> None:
        self._input = input
        self._indices: dict[int, Tensor] = {}
        dim = 0
        for index in indices:
            for one in [None] if index is None else self._as_integers(index, dim):
                self._indices |= {} if one is None else {dim: one}
                dim += 1
        try:
            picked = layout.broadcast(*(one.shape for one in self._indices.values()))
        except RuntimeError:
            shapes = ", ".join(str(list(one.shape)) for one in self._indices.values())
            raise IndexError(
                f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
            ) from None
        dims, kept = list(self._indices), [dim for dim in range(input.ndim) if dim not in self._indices]
        at = dims[0] if dims[-1] - dims[0] < len(dims) else 0
        sizes, steps = [input.shape[dim] for dim in kept], [input._strides[dim] for dim in kept]
        self.shape = (*sizes[:at], *picked, *sizes[at:])
        operands = [(self.shape, (*steps[:at], *[0] * len(picked), *steps[at:]))]
        for one in self._indices.values():
            own = views.expand(one, picked)._strides
            operands.append((self.shape, (*[0] * at, *own, *[0] * (len(kept) - at))))
        self.strides = layout.elementwise_strides(self.shape, operands)

    def _as_integers(self, index: Tensor, dim: int) -> Sequence[Tensor]:
        if index.dtype in (dtypes.int64, dtypes.int32):
            return [index]
        if index.dtype not in _MASKS:
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
        for at, size in enumerate(index.shape):
            if size != self._input.shape[dim + at]:
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} at index {at} does not match the "
                    "shape of the "
                    f"indexed tensor {list(self._input.shape)} at index {dim + at}"
                )
        return views.unbind(_nonzero(index), 1)

    def key(self) -> tuple[Any, ...]:
        """Returns the same as an index for NumPy."""
        key: list[Any] = [slice(None)] * self._input.ndim
        for at, (dim, index) in enumerate(self._indices.items()):
            size = self._input.shape[dim]
            key[dim] = _within(index, -size, size, IndexError, at)
        return tuple(key)


def _within(index: Tensor, low: int, size: int, error: type[Exception], dim: int) -> Array:
    numbers = values(index)
    if (outside := numbers[(numbers < low) | (numbers >= size)]).size:
        raise error(f"index {outside[0]} is out of bounds for dimension {dim} with size {size}")
    return numbers.astype(np.intp, copy=False)


@operator("index")
def _index(input: Tensor, indices: Indices) -> Tensor:
    selection = _Selection(input, indices)
    return moved(input, selection.shape, lambda x: x[selection.key()], selection.strides)


@method("index_put_")
@operator("index_put_")
def index_put_(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    if input.is_meta:
        return input
    selection = _Selection(input, indices)
    pairs = zip(reversed(values.shape), reversed(selection.shape), strict=False)
    if values.ndim > len(selection.shape) or any(own not in (1, size) for own, size in pairs):
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(values.shape)} cannot be broadcast to indexing "
            f"result of shape {list(selection.shape)}"
        )
    if values.dtype is not input.dtype and (values.ndim or accumulate or not _is_one_mask(indices)):
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {input.dtype._title} for the "
            f"destination and {values.dtype._title} for the source."
        )
    _put(input, selection.key(), copies.to(values, input.dtype), accumulate)
    return input


def _is_one_mask(indices: Indices) -> bool:
    return [one.dtype in _MASKS for one in indices if one is not None] == [True]


def _put(target: Tensor, key: Any, source: Tensor, accumulate: bool) -> None:
    target._storage._version += 1
    if not accumulate:
        stored(target)[key] = stored(source).copy()
    elif target.dtype._format:
        raise needs_pytorch(f"Adding by index in {target.dtype}")
    else:
        np.add.at(stored(target), key, stored(source))


@method("__getitem__")
def getitem(input: Tensor, key: Any) -> Tensor:
    view, indices = _basic(input, key)
    return _index(view, indices) if indices else view


@method("__setitem__")
def setitem(input: Tensor, key: Any, value: Any) -> None:
    if is_number(value):
        with TorchDispatchMode.disabled():
            value = creation.scalar_tensor(value, dtype=input.dtype, device=devices.CPU)
    elif not isinstance(value, Tensor):
        name = "numpy.ndarray" if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"can't assign a {name} to a torch.{input.dtype._title}Tensor")
    view, indices = _basic(input, key)
    while value.shape != view.shape and value.shape[:1] == (1,):
        value = views.select(value, 0, 0)
    if indices:
        index_put_(view, indices, value)
    elif value.shape == view.shape:
        copies.copy_(view, value)
    elif not value.ndim:
        copies.fill_(view, value)
    else:
        copies.copy_(view, views.expand(value, view.shape))


@operator("nonzero")
def _nonzero(input: Tensor) -> Tensor:
    found = np.argwhere(values(input))
    return computed(found.shape, dtypes.int64, devices.CPU, lambda: found, (1, len(found)))


@both("nonzero argwhere")
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    return views.unbind(_nonzero(views.atleast_1d(input)), 1) if as_tuple else _nonzero(input)


@function("where")
def where(condition: Tensor, input: Any = None, other: Any = None, **out: Any) -> Any:
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return pointwise.choose(condition, input, other, **out)


POINTWISE["where"] = pointwise.select


@method("where")
def _where_method(input: Tensor, condition: Tensor, other: Any) -> Tensor:
    return pointwise.choose(condition, input, other)


def _check_mask(name: str, mask: Tensor) -> None:
    if mask.dtype is not dtypes.boolean:
        raise RuntimeError(
            f"{name} only supports boolean masks, but got mask with dtype {mask.dtype._c_name}"
        )


@in_place("masked_fill")
@operator("masked_fill", pointwise=True)
def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    _check_mask("masked_fill_", mask)
    shape = layout.broadcast(mask.shape, input.shape)
    return moved(
        input,
        shape,
        lambda x: np.where(values(mask), dtypes.encode(fitted(value, input.dtype), input.dtype), x),
    )


@both("masked_select")
@operator("masked_select")
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    _check_mask("masked_select", mask)
    input, mask = views.broadcast_tensors(input, mask)
    return moved(input, (int(values(mask).sum()),), lambda x: x[values(mask)])


def _check_index(name: str, index: Tensor) -> None:
    if not isinstance(index, Tensor):
        raise TypeError(f"{name}(): argument 'index' must be Tensor, not {type(index).__name__}")
    if index.dtype not in (dtypes.int64, dtypes.int32) and index.numel():
        raise RuntimeError(f"{name}(): Expected dtype int32/int64 for index")


def _along(name: str, input: Tensor, dim: int, index: Tensor) -> tuple[Array, ...]:
    """Returns the NumPy index of the elements that `gather` reads and `scatter` writes."""
    _check_index(name, index)
    if not input.ndim or not index.ndim:
        raise needs_pytorch(f"torch.{name} of a scalar")
    dim = layout.axis(dim, input.ndim)
    if index.ndim != input.ndim:
        raise RuntimeError("Index tensor must have the same number of dimensions as input tensor")
    for at, (own, size) in enumerate(zip(index.shape, input.shape, strict=True)):
        if own > size and at != dim:
            raise RuntimeError(
                f"Size does not match at dimension {at} expected index {list(index.shape)} to be no "
                "larger than "
                f"self {list(input.shape)} apart from dimension {dim}"
            )
    if input.is_meta:
        return ()
    key = list(np.indices(index.shape, np.intp, sparse=True))
    key[dim] = _within(index, 0, input.shape[dim], RuntimeError, dim)
    return tuple(key)


@both("gather")
@operator("gather")
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    key = _along("gather", input, dim, index)
    return moved(input, index.shape, lambda x: x[key])


def _scattered(input: Tensor, dim: int, index: Tensor, src: Any, accumulate: bool) -> Tensor:
    key, result = _along("scatter", input, dim, index), copies.clone(input)
    if not isinstance(src, Tensor):
        src = creation.scalar_tensor(src, dtype=input.dtype, device=devices.CPU)
    elif src.dtype is not input.dtype:
        raise RuntimeError("scatter(): Expected self.dtype to be equal to src.dtype")
    elif src.ndim != index.ndim or any(map(python.gt, index.shape, src.shape)):
        raise RuntimeError(
            f"Expected index {list(index.shape)} to be no larger size than src {list(src.shape)}"
        )
    else:
        src = views.restrided(src, index.shape, src._strides)
    if key:
        _put(result, key, src, accumulate)
    return result


@in_place("scatter")
@operator("scatter")
def scatter(input: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
    return _scattered(input, dim, index, value if src is None else src, accumulate=False)


@in_place("scatter_add")
@operator("scatter_add")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return _scattered(input, dim, index, src, accumulate=True)


def _rows(name: str, input: Tensor, dim: int, index: Tensor) -> tuple[Shape, tuple[Any, ...]]:
    """Returns the shape and the NumPy index of the slices that a vector of indices picks."""
    _check_index(name, index)
    if not input.ndim:
        raise needs_pytorch(f"torch.{name} of a scalar")
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector")
    dim = layout.axis(dim, input.ndim)
    picked = None if input.is_meta else _within(index, 0, input.shape[dim], IndexError, dim).reshape(-1)
    return layout.replaced(input.shape, dim, index.numel()), (*[slice(None)] * dim, picked)


@both("index_select")
@operator("index_select")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    shape, key = _rows("index_select", input, dim, index)
    return moved(input, shape, lambda x: x[key])


@in_place("index_add")
@operator("index_add")
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    shape, key = _rows("index_add", input, dim, index)
    if source.shape != shape or source.dtype is not input.dtype:
        raise RuntimeError(
            f"index_add_(): source must have the shape {list(shape)} and the dtype {input.dtype}"
        )
    result = copies.clone(input, memory_format=CONTIGUOUS)
    if not input.is_meta:
        _put(result, key, pointwise.mul(source, alpha), accumulate=True)
    return result


@in_place("index_fill")
@operator("index_fill")
def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    _check_index("index_fill", index)
    whole = [None] * layout.axis(dim, input.ndim)
    filler = creation.scalar_tensor(value, dtype=input.dtype, device=devices.CPU)
    return index_put_(copies.clone(input), [*whole, index], filler)
