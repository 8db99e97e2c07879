"""`tl.dot_scaled`, as cards before Blackwell do it: widen each operand to 16 bits, scale it, and multiply."""

from typing import Any

import numpy as np

from tilewise.emulator import dtypes
from tilewise.emulator.ir import Refusal, tensor
from tilewise.emulator.language import shapes
from tilewise.emulator.language.arithmetic import binary, cast, lanewise
from tilewise.emulator.language.reductions import dot
from tilewise.emulator.numerics import Array

_FORMATS = {
    "e2m1": dtypes.uint8, "e4m3": dtypes.float8e4nv, "e5m2": dtypes.float8e5, "bf16": dtypes.bfloat16,
    "fp16": dtypes.float16,
}  # fmt: skip
_E2M1 = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel().astype(np.float32)
_E8M0 = np.array([0, *np.exp2(np.arange(-126.0, 128)), np.nan], np.float32)
"""A scale is the exponent of a bf16 whose other bits are zero."""


def _unpacked(x: tensor) -> tensor:
    """Each byte holds two numbers along the last axis, the first in its low half."""
    low = lanewise("cast", lambda bits: _E2M1[bits & 15], [x], dtypes.float32)
    high = lanewise("cast", lambda bits: _E2M1[bits >> 4], [x], dtypes.float32)
    return shapes.interleave(low, high)


def _scale_values(bits: Array) -> Array:
    return _E8M0[bits.view(np.uint8)]


def _widened(name: str, x: tensor, scale: Any, format: str, k_pack: bool, to: dtypes.dtype) -> tensor:
    """Returns an operand whose last axis is K, with its scales applied."""
    if format not in _FORMATS:
        raise Refusal(f"{name}_format is one of {', '.join(_FORMATS)}, not {format!r}")
    stored = _FORMATS[format]
    if x.dtype not in (stored, dtypes.uint8 if stored.itemsize == 1 else dtypes.uint16):
        raise Refusal(f"{name} is {x.dtype}, which cannot hold {format}")
    if format == "e2m1":
        x = _unpacked(x) if k_pack else shapes.trans(_unpacked(shapes.trans(x)))
    elif not k_pack:
        raise Refusal("only e2m1 can be packed along another axis than K")
    else:
        x = cast(x, stored, bitcast=True)
    x = cast(x, to)
    if scale is None:
        return x
    scale, (*rows, depth) = shapes.block(scale, "tl.dot_scaled"), x.shape
    if scale.dtype.itemsize != 1 or list(scale.shape) not in ([*rows, depth // 32], [*rows, depth // 16]):
        wanted = dtypes.block_type(dtypes.uint8, (*rows, max(1, depth // 32)))
        raise Refusal(f"{name}_scale must be {wanted}, one for each 32 elements along K, but is {scale}")
    factors = scale if scale.dtype.is_fp8() else lanewise("cast", _scale_values, [scale], dtypes.float32)
    groups = shapes.reshape(x, *scale.shape, depth // scale.shape[-1])
    return shapes.reshape(binary("*", groups, shapes.expand_dims(cast(factors, to), -1)), *x.shape)


def dot_scaled(
    lhs: Any,
    lhs_scale: Any,
    lhs_format: str,
    rhs: Any,
    rhs_scale: Any,
    rhs_format: str,
    acc: Any = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: Any = dtypes.float32,
) -> tensor:
    a, b = shapes.block(lhs, "tl.dot_scaled"), shapes.block(rhs, "tl.dot_scaled")
    if not len(a.shape) == len(b.shape) in (2, 3) or out_dtype != dtypes.float32:
        raise Refusal(f"tl.dot_scaled multiplies two matrices into fp32, but got {a} and {b} for {out_dtype}")
    to = dtypes.float16 if "fp16" in (lhs_format, rhs_format) else dtypes.bfloat16
    a = _widened("lhs", a, lhs_scale, lhs_format, lhs_k_pack, to)
    b = _widened("rhs", shapes.trans(b), rhs_scale, rhs_format, rhs_k_pack, to)
    return dot(a, shapes.trans(b), acc)
