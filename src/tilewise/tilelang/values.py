"""A kernel's numbers: one for each lane, with a dtype. A number that all lanes share may stay Python's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.tilelang import dtypes
from tilewise.tilelang.dtypes import BOOL, FLOAT32, INT32, INT64, Array, DType
from tilewise.tilelang.sizes import Size, takes_sizes
from tilewise.tilelang.state import current, not_modelled, refused, state


class Value:
    """An array that broadcasts over the lanes."""

    __array_ufunc__ = None

    def __init__(self, data: Array, dtype: DType) -> None:
        self._data, self.dtype = data, dtype

    @property
    def data(self) -> Array:
        return self._data

    def astype(self, dtype: Any) -> Any:
        return cast(self, dtype)

    def __bool__(self) -> bool:
        raise refused(
            "Python cannot test a value that is known only when the kernel runs.",
            "Use T.max, T.min or T.if_then_else, or put the test in a function marked with @T.macro.",
        )

    def __index__(self) -> int:
        data = self.data
        if self.dtype.is_float or (data != data.flat[0]).any():
            raise not_modelled("The model needs one integer here, the same in every lane.")
        return int(data.flat[0])

    def __neg__(self) -> Value:
        return Value(np.negative(self.data), self.dtype)

    def __pos__(self) -> Value:
        return self

    def __invert__(self) -> Value:
        return Value(np.invert(self.data), self.dtype)

    def __pow__(self, other: Any) -> Value:
        raise refused("TileLang has no ** operator.", "Multiply, or use T.pow.")

    def __abs__(self) -> Value:
        raise refused("Python's abs does not take a TileLang value.", "Use T.abs.")

    __hash__ = object.__hash__


def as_value(given: Any) -> Value:
    """Returns a value. As in TileLang, a Python float is fp32, and an integer is int32 if it fits."""
    if isinstance(given, Value):
        return given
    if isinstance(given, Size):
        return as_value(given.evaluate(current().sizes or {}))
    if isinstance(given, bool | np.bool_):
        dtype = BOOL
    elif isinstance(given, int | np.integer):
        dtype = INT32 if -(2**31) <= given < 2**31 else INT64
    elif isinstance(given, float | np.floating):
        dtype = FLOAT32
    else:
        raise TypeError(f"Expected a number, not {given!r:.60}.")
    return Value(np.asarray(given, dtype.numpy), dtype)


@takes_sizes
def cast(value: Any, dtype: Any) -> Value:
    """Converts a value to another dtype."""
    dtype = dtypes.dtype(dtype)
    if isinstance(value, int | float):  # It may need more than 32 bits.
        return Value(dtype.convert(value), dtype)
    value = as_value(value)
    return Value(value.data if value.dtype is dtype else dtype.convert(value.data), dtype)


DType.cast = cast


def matched(*given: Any) -> tuple[list[Array], DType]:
    """Returns the operands' data in the dtype that they are combined in, and that dtype."""
    values = [as_value(one) for one in given]
    dtype = values[0].dtype
    for value in values[1:]:
        dtype = dtypes.promote(dtype, value.dtype)
    return [value.data if value.dtype is dtype else dtype.convert(value.data) for value in values], dtype


def computed(data: Any, dtype: DType, operations: int | None = None) -> Value:
    """Returns the rounded result of arithmetic, and counts it: by default one operation for each entry."""
    result = Value(dtype.convert(data), dtype)
    if dtype.is_float and (now := state.get()):
        done = result.data.size if operations is None else operations
        now.compute("half2" if dtype.bits == 16 else "fp64" if dtype.bits == 64 else "fp32", done)
    return result


def _operator(symbol: str, function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    compares, is_bitwise = symbol in ("<", "<=", ">", ">=", "==", "!="), symbol in ("&", "|", "^", "<<", ">>")

    def apply(a: Any, b: Any) -> Any:
        if not all(isinstance(one, Value | int | float | np.number) for one in (a, b)):
            return NotImplemented
        if is_bitwise and type(b) is int:  # The constant takes the other side's dtype.
            b = cast(b, a.dtype)
        operands, dtype = matched(a, b)
        if symbol == "/" and not dtype.is_float:
            raise refused("TileLang does not divide integers with /.", "Use //, or cast one side to a float.")
        if dtype.is_float and (is_bitwise or symbol in ("//", "%")):
            raise refused(f"{symbol} takes integers, not {dtype}.")
        return (
            Value(np.asarray(function(*operands)), BOOL) if compares else computed(function(*operands), dtype)
        )

    return apply


def _add_operators() -> None:
    for name, symbol, function in (
        ("add", "+", np.add),
        ("sub", "-", np.subtract),
        ("mul", "*", np.multiply),
        ("truediv", "/", np.divide),
        ("floordiv", "//", np.floor_divide),
        ("mod", "%", np.mod),
        ("and", "&", np.bitwise_and),
        ("or", "|", np.bitwise_or),
        ("xor", "^", np.bitwise_xor),
        ("lshift", "<<", np.left_shift),
        ("rshift", ">>", np.right_shift),
    ):
        apply = _operator(symbol, function)
        setattr(Value, f"__{name}__", apply)
        setattr(Value, f"__r{name}__", lambda self, other, apply=apply: apply(other, self))
    for name, symbol, compare in (
        ("lt", "<", np.less),
        ("le", "<=", np.less_equal),
        ("gt", ">", np.greater),
        ("ge", ">=", np.greater_equal),
        ("eq", "==", np.equal),
        ("ne", "!=", np.not_equal),
    ):
        setattr(Value, f"__{name}__", _operator(symbol, compare))


_add_operators()
