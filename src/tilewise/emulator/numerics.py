"""Lane arithmetic on NumPy arrays, where a GPU's differs from NumPy's own."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewise.core import narrow_floats

Array = NDArray[Any]
LaneFunction = Callable[..., Any]


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iub"


def divide_toward_zero(a: Array, b: Array) -> Array:
    if a.dtype.kind == "i" and (a.min() < 0 or b.min() < 0):
        a = a - np.fmod(a, b)
    return (a // b).astype(a.dtype, copy=False)


def remainder(a: Array, b: Array) -> Array:
    """Returns `a % b` with the sign of `a`. Floats use the rounded quotient, as a GPU does."""
    if is_integer(a.dtype):
        return np.fmod(a, b)
    return np.where(np.isinf(b), a, fused_multiply_add(-np.trunc(a / b), b, a))


def on_booleans(function: LaneFunction) -> LaneFunction:
    """Adapts a function that NumPy lacks on booleans, or widens: it works on bytes and keeps one bit."""
    return lambda a, b: (function(a.astype(np.uint8), b.astype(np.uint8)) & 1).astype(np.bool_)


def logical_shift_right(a: Array, b: Array) -> Array:
    return (bits_of(a) >> bits_of(b)).view(a.dtype)


def arithmetic_shift_right(a: Array, b: Array) -> Array:
    signed = f"i{a.itemsize}"
    return (a.view(signed) >> b.view(signed)).view(a.dtype)


def multiply_high(a: Array, b: Array) -> Array:
    """Returns the upper half of the unsigned product."""
    x, y = bits_of(a).astype(np.uint64), bits_of(b).astype(np.uint64)
    if a.itemsize == 4:
        return (x * y >> 32).astype(a.dtype)
    low = np.uint64(0xFFFFFFFF)
    x1, x0, y1, y0 = x >> 32, x & low, y >> 32, y & low
    middle = x1 * y0 + (x0 * y0 >> 32)
    return (x1 * y1 + (middle >> 32) + (x0 * y1 + (middle & low) >> 32)).astype(a.dtype)


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    wide = np.longdouble if a.dtype == np.float64 else np.float64
    x, y, z = (narrow_floats.astype(one, wide) for one in (a, b, c))
    return narrow_floats.astype(x * y + z, a.dtype)


def from_math(function: Callable[[float], float]) -> LaneFunction:
    """Returns a `math` function applied lane by lane, with NaN outside its domain."""

    def one(value: float) -> float:
        try:
            return function(value)
        except OverflowError:
            return math.inf
        except ValueError:
            return math.nan

    return lambda x: (
        np.fromiter(map(one, x.ravel().tolist()), np.float64, x.size).reshape(x.shape).astype(x.dtype)
    )


@functools.cache
def _erf_table() -> tuple[Array, Array]:
    points = np.arange(4 * 1024 + 1) / 1024
    return from_math(math.erf)(points), 2 / math.sqrt(math.pi) * np.exp(-points * points)


def erf(x: Array) -> Array:
    """Returns the error function. For fp32, two Taylor terms from a table are exact to under an ulp."""
    if x.dtype == np.float64:
        return from_math(math.erf)(x)
    values, slopes = _erf_table()
    size = np.minimum(np.abs(x), 4).astype(np.float64)
    nearest = np.rint(size * 1024)
    index, point = np.nan_to_num(nearest).astype(np.intp), nearest / 1024
    step = size - point
    result = values[index] + slopes[index] * step * (1 - step * (point + step / 3))
    return np.copysign(result, x).astype(x.dtype)


@functools.cache
def _widening_table(dtype: np.dtype[Any]) -> Array:
    every_value = np.arange(1 << 8 * dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
    return narrow_floats.astype(every_value, np.float32)


def widen(x: Array) -> Array:
    """Returns a narrow float as fp32. A table beats NumPy's own conversion of fp16 and fp8."""
    if x.dtype == narrow_floats.DTYPES["bfloat16"]:
        return narrow_floats.astype(x, np.float32)
    return _widening_table(x.dtype).take(bits_of(x), mode="wrap")


def convert(x: Array, to: np.dtype[Any], toward_zero: bool = False) -> Array:
    if x.dtype == to:
        return x
    if is_integer(x.dtype):
        return narrow_floats.astype(x, to)
    if x.itemsize < 4:
        x = widen(x)
    if to == np.bool_:
        return x != 0
    if is_integer(to):
        return _saturate_to_integer(x, to)
    if to.itemsize == 1:
        largest = float(narrow_floats.finfo(to).max)
        x = np.clip(x, -largest, largest)
    rounded = narrow_floats.astype(x, to, copy=False)
    if toward_zero:
        too_large = np.abs(narrow_floats.astype(rounded, x.dtype)) > np.abs(x)
        rounded = (bits_of(rounded) - too_large).view(to)
    return rounded


def _saturate_to_integer(x: Array, to: np.dtype[Any]) -> Array:
    # The GPU has no conversion to 8 bits: it saturates at 16, then drops the upper byte.
    limits = np.iinfo(to if to.itemsize > 1 else np.dtype(f"{to.kind}2"))
    too_high, too_low = x >= float(limits.max), x <= float(limits.min)
    result = np.where(too_high | too_low | np.isnan(x), 0, x).astype(limits.dtype)
    result[too_high], result[too_low] = limits.max, limits.min
    if 8 in (x.itemsize, to.itemsize):
        bits_of(result)[np.isnan(x)] = 1 << limits.bits - 1
    return result.astype(to, copy=False)


def truncate_to_tf32(x: Array) -> Array:
    return (bits_of(x) & np.uint32(0xFFFFE000)).view(np.float32)
