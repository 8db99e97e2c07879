"""The model's functions of numbers, such as `T.exp` and `T.max`. `FUNCTIONS` has them by name."""

import builtins
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.tilelang import dtypes
from tilewise.tilelang.dtypes import BOOL, FLOAT32, Array
from tilewise.tilelang.sizes import takes_sizes
from tilewise.tilelang.state import not_modelled
from tilewise.tilelang.values import Value, as_value, cast, computed, matched


def _erf(x: Array) -> Array:
    import torch

    return torch.from_numpy(np.array(x)).erf().numpy()


def _of_floats(function: Callable[..., Any]) -> Callable[..., Value]:
    def apply(*args: Any) -> Value:
        operands, dtype = matched(*args)
        if not dtype.is_float:
            operands, dtype = [FLOAT32.convert(one) for one in operands], FLOAT32
        return computed(function(*operands), dtype)

    return apply


def _of_numbers(of_integers: Callable[..., int], function: Callable[..., Any]) -> Callable[..., Any]:
    """Python's integers stay Python's, so that they can be sizes."""

    def apply(*args: Any) -> Any:
        if all(isinstance(one, int) for one in args):
            return of_integers(*args)
        operands, dtype = matched(*args)
        return computed(function(*operands), dtype)

    return apply


def _test(function: Callable[[Array], Any]) -> Callable[[Any], Value]:
    return lambda x: Value(np.asarray(function(as_value(x).data)), BOOL)


def _keeping_junk(choose: np.ufunc) -> Callable[[Array, Array], Array]:
    """A GPU's max and min ignore a NaN. The model's do too, except one from a tile that nothing wrote."""

    def apply(a: Array, b: Array) -> Array:
        chosen: Array = choose(a, b)
        for side in (a, b):
            if side.dtype.kind == "f" and np.isnan(side).any():
                chosen = np.where(dtypes.is_junk(side), side, chosen)
        return chosen

    return apply


maximum, minimum = _keeping_junk(np.fmax), _keeping_junk(np.fmin)
_max, _min = _of_numbers(builtins.max, maximum), _of_numbers(builtins.min, minimum)


def _truncated(a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b


def _round(x: Any, rounding_mode: str = "ties-to-even") -> Value:
    if rounding_mode == "ties-to-even":
        return _of_floats(np.rint)(x)
    return _of_floats(lambda y: np.trunc(y + np.copysign(0.5, y).astype(np.float64)))(x)


def _select(condition: Any, chosen: Any, other: Any) -> Value:
    operands, dtype = matched(chosen, other)
    return Value(np.where(as_value(condition).data, *operands), dtype)


def _reinterpret(value: Any, dtype: Any) -> Value:
    if isinstance(value, str):  # TileLang takes the two in either order.
        value, dtype = dtype, value
    value, dtype = as_value(value), dtypes.dtype(dtype)
    if value.dtype.bits != dtype.bits:
        raise not_modelled(f"The model cannot reinterpret {value.dtype} as {dtype}, which has another size.")
    stored = np.asarray(value.dtype.to_memory(value.data))
    return Value(
        dtype.from_memory(stored.view(f"int{dtype.bits}" if dtype.is_narrow else dtype.numpy)), dtype
    )


def _constant(pick: Callable[[dtypes.DType], Any]) -> Callable[[Any], Any]:
    return lambda dtype: cast(pick(dtypes.dtype(dtype)), dtype)


_SAME_IN_NUMPY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "floor", "ceil", "trunc"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "fmod", "hypot", "copysign"),
)
_OF_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "exp10": lambda x: np.power(10, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": _erf,
    "pow": np.power,
}
_OPERATORS = {
    **{"floordiv": "floordiv", "floormod": "mod", "shift_left": "lshift", "shift_right": "rshift"},
    **{"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor", "bitwise_not": "invert"},
    **{"And": "and_", "Or": "or_"},
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_floats(function) for name, function in _OF_FLOATS.items()},
    **{f"__{name}": _of_floats(_OF_FLOATS[name]) for name in ("exp", "exp10", "log", "log2", "sin", "cos")},
    **{name: getattr(operator, builtin) for name, builtin in _OPERATORS.items()},
    **{name: _test(getattr(np, name)) for name in ("isnan", "isinf", "isfinite")},
    "Not": _test(np.logical_not),
    "max": _max,
    "min": _min,
    "clamp": lambda x, min_val, max_val: _min(_max(x, min_val), max_val),
    "abs": _of_numbers(abs, np.abs),
    "round": _round,
    "ceildiv": lambda a, b: (a + b - 1) // b,
    "cdiv": lambda a, b: (a + b - 1) // b,
    "truncdiv": _of_numbers(lambda a, b: int(_truncated(a, b)), _truncated),
    "truncmod": _of_numbers(lambda a, b: int(np.fmod(a, b)), np.fmod),
    "if_then_else": _select,
    "Select": _select,
    "cast": cast,
    "Cast": lambda dtype, value: cast(value, dtype),
    "reinterpret": _reinterpret,
    "infinity": _constant(lambda dtype: math.inf),
    "min_value": _constant(lambda dtype: dtype.limits[0]),
    "max_value": _constant(lambda dtype: dtype.limits[1]),
}
FUNCTIONS = {name: takes_sizes(function) for name, function in _FUNCTIONS.items()}
