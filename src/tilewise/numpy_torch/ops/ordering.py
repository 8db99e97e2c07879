"""Operations that say where the large and small elements are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import both
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import Operator, operator
from tilewise.numpy_torch.ops import pointwise, reductions
from tilewise.numpy_torch.tensor import Tensor, computed, device_of, preserved, values


class Found(tuple[Tensor, Tensor]):
    """Values and their indices. Each operation has a subclass with its name."""

    values = property(lambda self: self[0])
    indices = property(lambda self: self[1])

    def __repr__(self) -> str:
        return f"torch.return_types.{type(self).__name__}(\nvalues={self[0]!r},\nindices={self[1]!r})"


_FOUND = {
    name: type(name, (Found,), {"__module__": "torch.return_types"})
    for name in ("max", "min", "median", "sort", "topk")
}


def _found(
    name: str,
    input: Tensor,
    dim: int,
    shape: layout.Shape,
    find: Callable[[Array], Array],
    strides: Any = None,
) -> Found:
    """`find` gives the indices along `dim`, and keeps that dimension."""
    device = device_of(input)
    indices = np.zeros(0, np.intp) if input.is_meta or 0 in shape else find(np.atleast_1d(values(input)))

    def taken() -> Array:
        return np.take_along_axis(np.atleast_1d(values(input)), indices, dim).reshape(shape)

    found: Found = _FOUND[name](
        (
            computed(shape, input.dtype, device, taken, strides),
            computed(shape, dtypes.int64, device, lambda: indices.reshape(shape), strides),
        )
    )
    return found


def _one_along(name: str, input: Tensor, dim: int, keepdim: bool, find: Callable[..., Array]) -> Found:
    dim = layout.axis(dim, input.ndim)
    reductions.check_not_empty(name, input, dim)
    shape = layout.replaced(input.shape, dim, *[1] * (keepdim and input.ndim > 0))
    return _found(name, input, dim, shape, lambda x: find(x, dim, keepdims=True))


def _export_extreme(name: str, pairwise: str, find: Callable[..., Array]) -> None:
    @operator(name)
    def reduce(input: Tensor, dim: Any, keepdim: bool) -> Any:
        return reductions.extreme(name, input) if dim is None else _one_along(name, input, dim, keepdim, find)

    def extreme(
        input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None, **out: Any
    ) -> Any:
        if isinstance(dim, Tensor) or other is not None:
            return pointwise.BINARY[pairwise](input, dim if other is None else other, **out)
        return reduce(input, dim, keepdim, **out)

    def place(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        if input.dtype is dtypes.boolean:
            raise RuntimeError(f"arg{name}(): does not support bool input")
        at = None if dim is None else layout.axis(dim, input.ndim)
        reductions.check_not_empty(f"arg{name}", input, at)
        return reductions.reduced(
            input, at, keepdim, dtypes.int64, lambda _: find(np.atleast_1d(values(input)), at)
        )

    both(name)(extreme)
    both(f"arg{name}")(Operator(f"arg{name}", place))


_export_extreme("max", "maximum", np.argmax)
_export_extreme("min", "minimum", np.argmin)


def _sorting(x: Array, dim: int, descending: bool) -> Array:
    """Returns the stable order, in which NaN is the greatest."""
    if not descending:
        return np.argsort(x, dim, kind="stable")
    return x.shape[dim] - 1 - np.flip(np.argsort(np.flip(x, dim), dim, kind="stable"), dim)


def _middle(x: Array, dim: int, keepdims: bool) -> Array:
    """Returns the index of the lower median, or else of the first NaN."""
    middle, is_nan = np.take(_sorting(x, dim, False), [(x.shape[dim] - 1) // 2], dim), x != x
    return np.where(np.any(is_nan, dim, keepdims=True), np.argmax(is_nan, dim, keepdims=True), middle)


@both("median")
@operator("median")
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    if input.dtype is dtypes.boolean:
        raise dtypes.not_implemented("median_cpu", input.dtype)
    if dim is not None:
        return _one_along("median", input, dim, keepdim, _middle)

    def compute() -> Any:
        x, at = values(input).ravel(), (input.numel() - 1) // 2
        return math.nan if not x.size or (x != x).any() else np.partition(x, at)[at]

    return computed((), input.dtype, device_of(input), compute)


@both("sort")
@operator("sort")
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Found:
    at = layout.axis(dim, input.ndim)
    return _found("sort", input, at, input.shape, lambda x: _sorting(x, at, descending), preserved(input))


@both("argsort")
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    return sort(input, dim, descending)[1]


@both("topk")
@operator("topk")
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Found:
    if not input.ndim:
        raise needs_pytorch("torch.topk of a scalar")
    if not 0 <= k <= input.shape[at := layout.axis(dim, input.ndim)]:
        raise RuntimeError("selected index k out of range")
    shape = layout.replaced(input.shape, at, k)
    return _found("topk", input, at, shape, lambda x: np.take(_sorting(x, at, largest), np.arange(k), at))


@both("unique")
@operator("unique", fused=True)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: Any = None,
) -> Any:
    if dim is not None:
        raise needs_pytorch("torch.unique along a dimension")
    found, inverse, counts = np.unique(
        values(input), return_inverse=True, return_counts=True, equal_nan=False
    )
    results = [computed(found.shape, input.dtype, devices.CPU, lambda: found)]
    if return_inverse:
        results.append(computed(input.shape, dtypes.int64, devices.CPU, lambda: inverse.reshape(input.shape)))
    if return_counts:
        results.append(computed(counts.shape, dtypes.int64, devices.CPU, lambda: counts))
    return tuple(results) if results[1:] else results[0]
