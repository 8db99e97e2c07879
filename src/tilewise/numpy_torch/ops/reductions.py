"""Sums, extremes, norms and scans. Floats add up in fp64, so a last bit may differ from torch's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import both, function, in_place, linalg, special
from tilewise.numpy_torch.layout import Shape
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import Operator, operator
from tilewise.numpy_torch.ops import pointwise
from tilewise.numpy_torch.tensor import Tensor, computed, device_of, values, wide


def reduced_axes(input: Tensor, dim: Any) -> Shape:
    chosen = () if dim is None else layout.axes(dim, input.ndim)
    return chosen if chosen and input.ndim else tuple(range(input.ndim))


def reduced(
    input: Tensor, dim: Any, keepdim: bool, dtype: dtypes.dtype, compute: Callable[[Shape], Any]
) -> Tensor:
    """Returns a reduction of `input`. `compute` takes the axes to reduce."""
    if input.dtype in dtypes.STORAGE_ONLY:
        raise needs_pytorch(f"A reduction in {input.dtype}")
    if not isinstance(keepdim, bool):
        raise TypeError(f"argument 'keepdim' must be bool, not {type(keepdim).__name__}")
    chosen = reduced_axes(input, dim)
    shape = [
        1 if at in chosen else size for at, size in enumerate(input.shape) if keepdim or at not in chosen
    ]
    return computed(shape, dtype, device_of(input), lambda: np.reshape(compute(chosen), shape))


def _count(input: Tensor, chosen: Shape) -> int:
    return math.prod(input.shape[at] for at in chosen)


def _total_type(input: Tensor, dtype: Any) -> dtypes.dtype:
    return dtypes.checked(dtype, input.dtype if input.is_floating_point() else dtypes.int64)


def _accumulator(dtype: dtypes.dtype) -> type:
    return np.float64 if dtype.is_floating_point else np.int64


def _export_total(name: str, total: Callable[..., Any]) -> Operator:
    def run(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        kind = _total_type(input, dtype)
        numbers = dtype and kind
        return reduced(
            input, dim, keepdim, kind, lambda axes: total(values(input, numbers), axes, _accumulator(kind))
        )

    return both(name)(Operator(name, run))


total = _export_total("sum", np.sum)
_export_total("nansum", np.nansum)
_export_total("prod", np.prod)


@both("mean")
@operator("mean")
def mean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    if not (kind := dtypes.checked(dtype, input.dtype)).is_floating_point:
        raise RuntimeError(
            f"mean(): could not infer output dtype. {'Optional' if dtype else 'Input'} dtype must be "
            "either a "
            f"floating point or complex dtype. Got: {kind._title}"
        )
    return reduced(
        input, dim, keepdim, kind, lambda axes: np.sum(values(input), axes, np.float64) / _count(input, axes)
    )


def check_not_empty(name: str, input: Tensor, dim: Any) -> None:
    if dim is None and not input.numel():
        error = IndexError if name.startswith("arg") else RuntimeError
        raise error(
            f"{name}(): Expected reduction dim to be specified for input.numel() == 0."
            + ("" if error is IndexError else " Specify the reduction dim with the 'dim' argument.")
        )
    for at in reduced_axes(input, dim):
        if not input.shape[at]:
            raise IndexError(f"{name}(): Expected reduction dim {at} to have non-zero size.")


def extreme(name: str, input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    check_not_empty(name, input, dim)
    pick = np.max if name.endswith("max") else np.min
    return reduced(input, dim, keepdim, input.dtype, lambda axes: pick(values(input), axes))


@both("amax")
@operator("amax")
def amax(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return extreme("amax", input, dim, keepdim)


@both("amin")
@operator("amin")
def amin(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return extreme("amin", input, dim, keepdim)


def _export_test(name: str, test: Callable[..., Any]) -> None:
    def run(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        if dim in ((), []):
            raise needs_pytorch(f"torch.{name} over no dimensions")
        kind = dtypes.uint8 if input.dtype is dtypes.uint8 else dtypes.boolean
        if input.dtype in dtypes.STORAGE_ONLY:
            input = pointwise.BINARY["ne"](input, 0)
        return reduced(input, dim, keepdim, kind, lambda axes: test(values(input), axes))

    both(name)(Operator(name, run))


_export_test("all", np.all)
_export_test("any", np.any)


@both("count_nonzero")
@operator("count_nonzero")
def count_nonzero(input: Tensor, dim: Any = None) -> Tensor:
    return reduced(input, dim, False, dtypes.int64, lambda axes: np.sum(values(input) != 0, axes))


def variance(x: Array, axes: Shape, correction: float) -> Array:
    count = math.prod(x.shape[at] for at in axes)
    deviations = x - np.sum(x, axes, keepdims=True) / count
    return np.sum(deviations * deviations, axes) / max(0, count - correction)


def _export_spread(name: str, finish: Callable[[Array], Array]) -> None:
    def spread(
        input: Tensor, dim: Any = None, unbiased: Any = None, keepdim: bool = False, *, correction: Any = None
    ) -> Tensor:
        if not input.is_floating_point():
            raise RuntimeError("std and var only support floating point and complex dtypes")
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        lost = next(one for one in (correction, unbiased, 1) if one is not None)
        return reduced(
            input, dim, keepdim, input.dtype, lambda axes: finish(variance(wide(input), axes, lost))
        )

    def with_mean(
        input: Tensor, dim: Any = None, unbiased: Any = None, keepdim: bool = False, *, correction: Any = None
    ) -> tuple[Tensor, Tensor]:
        first = spread(input, dim, unbiased, keepdim, correction=correction)
        return first, mean(input, None if isinstance(dim, bool) else dim, keepdim)

    both(name)(Operator(name, spread))
    function(f"{name}_mean")(Operator(f"{name}_mean", with_mean))


_export_spread("var", lambda x: x)
_export_spread("std", np.sqrt)


@special("logsumexp")
@both("logsumexp")
@operator("logsumexp")
def logsumexp(input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    def compute(axes: Shape) -> Array:
        x = wide(input, kind)
        top = np.max(x, axes, keepdims=True, initial=-np.inf)
        top = np.where(np.isinf(top), 0, top)
        return np.log(np.sum(np.exp(x - top), axes, keepdims=True)) + top

    kind = dtypes.floating(input.dtype)
    return reduced(input, dim, keepdim, kind, compute)


@linalg("vector_norm")
@operator("linalg_vector_norm")
def vector_norm(
    x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    if not x.is_floating_point():
        raise RuntimeError(
            f"linalg.vector_norm: Expected a floating point or complex tensor as input. Got {x.dtype._title}"
        )

    def compute(axes: Shape) -> Array:
        sizes = np.abs(wide(x))
        if math.isinf(ord):
            return np.max(sizes, axes, initial=0) if ord > 0 else np.min(sizes, axes)
        if not ord:
            return np.sum(sizes != 0, axes)
        powers = np.sum(sizes**ord, axes)
        if x.dtype is not dtypes.float64 and dtype is not dtypes.float64:
            powers = powers.astype(np.float32)  # It overflows where torch's does.
        return powers.astype(np.float64) ** (1 / ord)

    return reduced(x, dim, keepdim, dtypes.checked(dtype, x.dtype), compute)


@both("norm")
def norm(input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if p == "nuc":
        raise needs_pytorch("The nuclear norm")
    return vector_norm(input, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)


@linalg("norm")
def _linalg_norm(
    input: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    if ord is not None and len(reduced_axes(input, dim)) != 1:
        raise needs_pytorch("torch.linalg.norm of a matrix, with an ord,")
    return norm(input, ord, dim, keepdim, dtype)


def _export_scan(name: str, scan: Callable[..., Array]) -> None:
    def run(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
        kind, at = _total_type(input, dtype), layout.axis(dim, input.ndim)
        if kind is dtypes.boolean or kind in dtypes.STORAGE_ONLY:
            raise dtypes.not_implemented(f"{name}_out_cpu", kind)
        exact = np.float32 if kind._is_narrow else _accumulator(kind)

        def compute() -> Array:
            return scan(np.atleast_1d(values(input, kind)), at, exact).reshape(input.shape)

        return computed(input.shape, kind, device_of(input), compute)

    in_place(name)(Operator(name, run))


_export_scan("cumsum", np.cumsum)
_export_scan("cumprod", np.cumprod)


@both("bincount")
@operator("bincount")
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    if input.dtype._kind is not dtypes.Kind.INTEGER:
        raise dtypes.not_implemented("bincount_cpu", input.dtype)
    if input.ndim != 1 or (values(input) < 0).any():
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is not None and weights.shape != input.shape:
        raise RuntimeError("weights should be 1-d and have the same length as input")
    counts = np.bincount(values(input).astype(np.intp), None if weights is None else wide(weights), minlength)
    kind = (
        dtypes.int64
        if weights is None
        else weights.dtype
        if weights.dtype is dtypes.float32
        else dtypes.float64
    )
    return computed(counts.shape, kind, devices.CPU, lambda: counts)


@both("equal")
@operator("equal")
def equal(input: Tensor, other: Tensor) -> bool:
    if not isinstance(other, Tensor):
        raise TypeError(f"equal(): argument 'other' (position 2) must be Tensor, not {type(other).__name__}")
    return input.shape == other.shape and bool(values(pointwise.BINARY["eq"](input, other)).all())


@both("allclose")
@operator("allclose")
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(values(pointwise.isclose(input, other, rtol, atol, equal_nan)).all())
