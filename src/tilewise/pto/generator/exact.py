"""Real numbers for a formula's true value: 320 bits, no overflow, and no small term lost in a sum."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import mpmath

_mp = mpmath.mp.clone()
_mp.prec = 320
_GAP = 128
"""Terms that are more bits apart than this are kept apart."""
_NOISE = 280
"""A difference that is so many bits below its terms is their rounding, and stands for 0."""
_MAX_EXPONENT = _mp.mpf(2) ** 300
"""exp takes no larger argument, since exp(exp(1e38)) would fill the memory."""
_MAX_SQUARED = 1024
"""The largest whole power that is made from products, and so is exact."""


class Real(NamedTuple):
    """The number head + tail, where the tail is far smaller.

    No precision holds 1 + exp(-1e38), but a pair does, so its logarithm comes out right.
    """

    head: Any
    tail: Any = _mp.zero


def _pair(a: Any, b: Any) -> Real:
    if not a or not b:
        return Real(a or b)
    gap = _mp.mag(a) - _mp.mag(b)
    if not _GAP < abs(gap) < math.inf:  # Near each other, or not both finite.
        return Real(a + b)
    return Real(a, b) if gap > 0 else Real(b, a)


def real(number: float) -> Real:
    return Real(_mp.mpf(number))


def to_float(a: Real) -> float:
    """Returns the nearest float, except that only 0 becomes 0."""
    return float(a.head) or (math.ulp(0) * (1 if a.head > 0 else -1) if a.head else 0.0)


_ONE, _NAN = real(1), real(math.nan)


def negative(a: Real) -> Real:
    return Real(-a.head, -a.tail)


def absolute(a: Real) -> Real:
    return negative(a) if a.head < 0 else a


def add(a: Real, b: Real) -> Real:
    head, tail = _pair(a.head, b.head)
    if _mp.mag(head) < _mp.mag(a.head) - _NOISE:
        head = _mp.zero
    return _pair(head, tail + a.tail + b.tail if a.tail or b.tail else tail)


def subtract(a: Real, b: Real) -> Real:
    return add(a, negative(b))


def multiply(a: Real, b: Real) -> Real:
    head = a.head * b.head
    if not (a.tail or b.tail) or not _mp.isfinite(head):
        return Real(head)
    return _pair(head, a.head * b.tail + a.tail * (b.head + b.tail))


def divide(a: Real, b: Real) -> Real:
    if not b.head:
        return Real(a.head * _mp.inf)
    head = a.head / b.head
    if not (a.tail or b.tail) or not head or not _mp.isfinite(head):
        return Real(head)
    return _pair(head, (a.tail - head * b.tail) / (b.head + b.tail))


def maximum(a: Real, b: Real) -> Real:
    return _NAN if _mp.isnan(a.head) or _mp.isnan(b.head) else max(a, b)


def minimum(a: Real, b: Real) -> Real:
    return _NAN if _mp.isnan(a.head) or _mp.isnan(b.head) else min(a, b)


def compare(mode: str, a: Real, b: Real) -> Real:
    """Returns 1 if a comparison such as `LT` holds, and otherwise 0."""
    is_nan = _mp.isnan(a.head) or _mp.isnan(b.head)
    return real(float(mode == "NE" if is_nan else getattr(operator, mode.lower())(a, b)))


def erfc(a: Real) -> Real:
    if _mp.isnan(a.head):
        return _NAN
    if a.head < 0:
        return subtract(real(2), erfc(negative(a)))
    if a.head > 1e6:  # The first term of its expansion, which is far below any float.
        return divide(exp(negative(multiply(a, a))), Real(a.head * _mp.sqrt(_mp.pi)))
    return subtract(_ONE, erf(a)) if a.head < 1 else Real(_mp.erfc(a.head))


def erf(a: Real) -> Real:
    return Real(_mp.erf(a.head)) if abs(a.head) < 1 else subtract(_ONE, erfc(a))


def exp(a: Real) -> Real:
    if _mp.isfinite(a.head) and abs(a.head) > _MAX_EXPONENT:
        return Real(_mp.exp(_mp.sign(a.head) * _MAX_EXPONENT))
    if a.tail:
        return multiply(exp(Real(a.head)), exp(Real(a.tail)))
    return _pair(_mp.one, a.head + a.head**2 / 2) if _mp.mag(a.head) < -_GAP else Real(_mp.exp(a.head))


def log(a: Real) -> Real:
    if not a.head >= 0:
        return _NAN
    ratio = a.tail and a.tail / a.head
    return _pair(_mp.ln(a.head), ratio and ratio - ratio**2 / 2)


def sqrt(a: Real) -> Real:
    if not a.head >= 0:
        return _NAN
    root = _mp.sqrt(a.head)
    return _pair(root, a.tail and a.tail / (2 * root))


def power(a: Real, b: Real) -> Real:
    """Returns a^b. As in C, a negative base needs a whole exponent, and 0^0 is 1."""
    if _mp.isnan(a.head) or _mp.isnan(b.head):
        return _NAN
    if not b.head or a == _ONE:
        return _ONE
    whole = all(map(_mp.isint, b))
    if whole and abs(b.head) <= _MAX_SQUARED:
        result = _ONE
        for bit in f"{int(abs(b.head)):b}":
            result = multiply(multiply(result, result), a if bit == "1" else _ONE)
        return result if b.head > 0 else divide(_ONE, result)
    size = exp(multiply(b, log(absolute(a) if whole or _mp.isinf(b.head) else a)))
    odd = whole and _mp.isint(b.head / 2) != _mp.isint(b.tail / 2)
    return negative(size) if odd and a.head < 0 else size
