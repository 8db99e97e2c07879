"""Decides whether two autotuning configurations gave one result.

They may round differently, pad a buffer to different lengths, and cut a reduction into different parts.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import dtypes
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.numerics import Array

_COMBINES_LANES = ("dot", "fold", "reduce", "arg_reduce", "scan", "accumulate", "atomic")
_LEAST_TOLERANCE, _MOST_TOLERANCE, _TF32_STEP, _FP32_STEP = 1e-4, 0.25, 2.0**-10, 2.0**-23
_MOST_TIES = 0.01
"""The share of integer results, such as an argmax's, that rounding may flip."""


@dataclass(frozen=True)
class Outcome:
    """What one configuration left in one tensor."""

    bits: Array
    loaded: int
    """The elements that its launch loaded, from any tensor."""


def is_repeatable(plan: Plan) -> bool:
    """Whether the result is free of the programs' order, and of random numbers that are drawn by block."""
    return not plan.synchronises and not any(re.search(r"rand\w*4x", op.line.text) for op in plan.body.walk())


def tolerance(plans: Sequence[Plan]) -> float:
    """Returns the share of a tensor's largest value that rounding can explain, or 0 with no floats."""
    floats = {dtype.numpy for plan in plans for dtype in plan.dtypes if dtype.is_floating()}
    steps = [float(narrow_floats.finfo(dtype).eps) for dtype in floats]
    steps += [_TF32_STEP for plan in plans for op in plan.body.walk() if op.attrs.get("tf32")]
    return min(max(8 * max(steps), _LEAST_TOLERANCE), _MOST_TOLERANCE) if steps else 0.0


def _sum_error(plan: Plan, terms: float) -> float:
    """Returns the error of a sum of so many terms of size 1, in the narrowest float that the kernel adds."""
    sums = (op for op in plan.body.walk() if op.kind in _COMBINES_LANES or op.attrs.get("name") == "+")
    types = {plan.dtypes[op.results[0]] for op in sums}
    step = max((float(narrow_floats.finfo(one.numpy).eps) for one in types if one.is_floating()), default=0)
    return max(_FP32_STEP * terms, 2 * step * math.sqrt(terms))


def numbers(bits: Array, dtype: dtypes.dtype) -> Array:
    """Returns a tensor's bits as numbers that NumPy can compute with."""
    values = bits.view(dtype.numpy)
    return narrow_floats.astype(values, np.float64) if dtype.is_floating() else values


def largest(values: Array) -> float:
    """Returns the largest finite magnitude."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


@np.errstate(all="ignore")
def differences(
    before: Array, first: Outcome, second: Outcome, dtype: dtypes.dtype, plans: Sequence[Plan], scale: float
) -> Array:
    """Returns the offsets at which two outcomes differ by more than right configurations can.

    Args:
        before: The tensor's bits before either launch.
        first: One configuration's outcome.
        second: The other's.
        dtype: The tensor's.
        plans: The two configurations' kernels.
        scale: The largest magnitude among the launch's float inputs.
    """
    changed = [outcome.bits != before for outcome in (first, second)]
    at, counts = np.flatnonzero(changed[0] | changed[1]), [int(flags.sum()) for flags in changed]
    a, b = (numbers(outcome.bits[at], dtype) for outcome in (first, second))
    in_both, share = (changed[0] & changed[1])[at], tolerance(plans)
    reduces = any(op.kind in (*_COMBINES_LANES, "for", "while") for op in plans[0].body.walk())
    terms = max(first.loaded, second.loaded) / max(1, len(at))
    if dtype.is_floating():
        # Where large terms cancel, the error is in proportion to them and not to their sum.
        allowed = share * largest(np.where(changed[0][at], a, b)) + scale * _sum_error(plans[0], terms)
        differ = ~(np.isclose(a, b, rtol=0, atol=allowed, equal_nan=True))
    else:
        differ = a != b
        if share and reduces and differ.sum() <= _MOST_TIES * len(at) and in_both[differ].all():
            return at[:0]
    if not differ[in_both].any():
        # One wrote more. That is padding, unless the other also left some of the input unread.
        less, more = (first, second) if counts[0] < counts[1] else (second, first)
        is_padding = min(counts) and less.loaded >= more.loaded > 0
        return at[:0] if is_padding else at[differ]
    if reduces and terms >= 4 and min(counts):
        # These may be partial results, one for each program, that a later step combines.
        pairs = [(a.sum(), b.sum())]
        pairs += [(a.max(), b.max()), (a.min(), b.min())] if first.loaded == second.loaded else []
        margin = allowed * math.sqrt(len(at)) if dtype.is_floating() else 0
        if max(counts) >= 1.25 * min(counts) or any(abs(float(x) - float(y)) <= margin for x, y in pairs):
            return at[:0]
    return at[differ]
