"""The NumPy functions of the instructions that take more than a line."""

import operator
from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.pto.hardware import DTYPES, CmpMode, RoundMode, SaturationMode
from tilewise.pto.records import Array

_TO_INTEGER: dict[RoundMode, Any] = {
    RoundMode.CAST_ROUND: lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_TRUNC: np.trunc,
    RoundMode.CAST_ODD: lambda x: np.where(x == np.floor(x), x, 2 * np.floor(x / 2) + 1),
}


def product(a: Array, b: Array) -> Array:
    """Multiplies matrices as the cube unit does: it adds in 32 bits, whatever its inputs are."""
    wide = np.int32 if a.dtype.kind == "i" else np.float32
    return a.astype(wide) @ b.astype(wide)


def compare(a: Array, b: Any, mode: CmpMode) -> Array:
    """Returns a mask: one bit for each element, eight to a byte, with the first in the lowest bit."""
    return np.packbits(getattr(operator, mode.lower())(a, b), axis=1, bitorder="little")


def select(mask: Array, a: Array, b: Array) -> Array:
    """Returns `a` where a mask from `compare` has a 1, and `b` elsewhere."""
    return np.where(np.unpackbits(mask.astype(np.uint8), axis=1, count=a.shape[1], bitorder="little"), a, b)


def convert(
    src: Array, mode: RoundMode, saturation: SaturationMode = SaturationMode.ON, *, to: str = "int32_t"
) -> Array:
    """Converts `src` to the dtype `to`, as TCVT does."""
    dtype, exact = DTYPES[to], src.astype(np.float64)
    if dtype.kind in "iu":
        whole = np.nan_to_num(_TO_INTEGER.get(mode, np.rint)(exact))
        if saturation == SaturationMode.ON:
            whole = np.clip(whole, np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.mod(whole, 2.0**32).astype(np.int64).astype(dtype)
    nearest = narrow_floats.astype(exact, dtype)
    if mode in (RoundMode.CAST_NONE, RoundMode.CAST_RINT):
        return nearest
    # A float's neighbours are one step away in its bits, so find the two that the value lies between.
    bits = nearest.view(f"u{dtype.itemsize}")
    inner = bits - (np.abs(narrow_floats.astype(nearest, np.float64)) > np.abs(exact))
    low, high = (np.abs(narrow_floats.astype(one.view(dtype), np.float64)) for one in (inner, inner + 1))
    outwards = {
        RoundMode.CAST_ROUND: (np.abs(exact) - low >= high - np.abs(exact))
        | np.isinf(narrow_floats.unpacked(nearest)),
        RoundMode.CAST_FLOOR: exact < 0,
        RoundMode.CAST_CEIL: exact > 0,
        RoundMode.CAST_TRUNC: False,
        RoundMode.CAST_ODD: inner % 2 == 0,
    }[mode]
    return (inner + (outwards & (low < np.abs(exact)))).view(dtype)
