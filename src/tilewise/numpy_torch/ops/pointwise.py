"""Elementwise operations."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array, Kind
from tilewise.numpy_torch.exports import both, function, in_place, method, special
from tilewise.numpy_torch.modes import Operator, operator
from tilewise.numpy_torch.ops import copies, creation
from tilewise.numpy_torch.ops.broadcasting import (
    TO_INVERT,
    arithmetic_type,
    elementwise,
    in_fp64,
    result_type,
)
from tilewise.numpy_torch.tensor import (
    Tensor,
    as_array,
    computed,
    device_of,
    fitted,
    is_number,
    number,
    values,
)


def from_math(compute: Callable[[float], float]) -> Callable[[Array], Array]:
    """Applies a function that NumPy lacks."""
    return lambda x: np.fromiter(map(compute, x.flat), np.float64, x.size).reshape(x.shape)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


erf, erfc = from_math(math.erf), from_math(math.erfc)
_TRIGONOMETRY = ("cos", "cosh", "sin", "sinh", "tan", "tanh")
_TO_FLOAT: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sqrt")},
    **{name: getattr(np, name) for name in _TRIGONOMETRY},
    **{f"a{name} arc{name}": getattr(np, f"arc{name}") for name in _TRIGONOMETRY},
    "erf": erf,
    "erfc": erfc,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": sigmoid,
}
UNARY: dict[str, Operator] = {}


def _export_unary(names: str, run: Callable[[str, Tensor], Tensor]) -> None:
    def call(input: Tensor) -> Tensor:
        return run(name, input)

    name = names.split()[0]
    UNARY[name] = in_place(names)(Operator(name, call, pointwise=True))


def _to_float(compute: Callable[..., Any], name: str, *operands: Any) -> Tensor:
    return elementwise(in_fp64(compute), *operands, common=dtypes.floating(arithmetic_type(name, *operands)))


def _keeping_type(compute: Callable[..., Any], least: Kind, most: Kind, name: str, *operands: Any) -> Tensor:
    return elementwise(compute, *operands, common=arithmetic_type(name, *operands, least=least, most=most))


def _sign(x: Array) -> Array:
    return (x > 0).astype(np.int8) - (x < 0)


def _whole(compute: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: compute(x) if x.dtype.kind == "f" else x


for _names, _compute in _TO_FLOAT.items():
    _export_unary(_names, functools.partial(_to_float, _compute))
_SAME_TYPE: dict[str, tuple[Callable[..., Any], Kind, Kind]] = {
    "abs absolute": (np.abs, Kind.INTEGER, Kind.FLOAT),
    "bitwise_not": (np.invert, Kind.BOOL, Kind.INTEGER),
    "ceil": (_whole(np.ceil), Kind.INTEGER, Kind.FLOAT),
    "floor": (_whole(np.floor), Kind.INTEGER, Kind.FLOAT),
    "frac": (lambda x: x - np.trunc(x), Kind.FLOAT, Kind.FLOAT),
    "neg negative": (np.negative, Kind.INTEGER, Kind.FLOAT),
    "relu": (lambda x: np.where(x < 0, 0, x), Kind.INTEGER, Kind.FLOAT),
    "sign": (_sign, Kind.BOOL, Kind.FLOAT),
    "sgn": (_sign, Kind.BOOL, Kind.FLOAT),
    "trunc fix": (_whole(np.trunc), Kind.INTEGER, Kind.FLOAT),
}
"""With the least and the greatest kind that each takes."""
for _names, (_compute, _least, _most) in _SAME_TYPE.items():
    _export_unary(_names, functools.partial(_keeping_type, _compute, _least, _most))
for _name in ("erf", "erfc", "exp2", "expm1", "log1p"):
    special(_name)(UNARY[_name])
special("expit")(UNARY["sigmoid"])


def _export_test(name: str, compute: Callable[[Array], Array], fused: bool = False) -> Operator:
    def test(input: Tensor) -> Tensor:
        return elementwise(compute, input, result=dtypes.boolean)

    return both(name)(Operator(name, test, pointwise=True, fused=fused))


_export_test("isnan", lambda x: x != x)
_export_test("isinf", np.isinf)
_export_test("isposinf", lambda x: x == np.inf)
_export_test("isneginf", lambda x: x == -np.inf)
_export_test("isfinite", np.isfinite, fused=True)
_export_test("signbit", np.signbit)
in_place("logical_not")(_export_test("logical_not", np.logical_not))


@in_place("round")
@operator("round", pointwise=True)
def _round(input: Tensor, *, decimals: int = 0) -> Tensor:
    def compute(x: Array) -> Array:
        scale = x.dtype.type(10.0 ** abs(decimals))
        return np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale

    return _keeping_type(
        _whole(compute), Kind.FLOAT if decimals else Kind.INTEGER, Kind.FLOAT, "round", input
    )


@in_place("nan_to_num")
@operator("nan_to_num", pointwise=True)
def nan_to_num(input: Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Tensor:
    if not input.is_floating_point():
        return copies.clone(input)
    most = dtypes.finfo(input.dtype).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    return elementwise(
        lambda x: x if np.isfinite(x).all() else np.nan_to_num(x, nan=nan or 0, posinf=high, neginf=low),
        input,
    )


def _scaled_sum(name: str, input: Any, other: Any, alpha: Any, sign: int) -> Tensor:
    common, alpha = arithmetic_type(name, input, other), number(alpha)
    if sign < 0 and any(booleans := [result_type(one) is dtypes.boolean for one in (input, other)]):
        advice = "Use the `^` or `logical_xor()` operator instead." if all(booleans) else TO_INVERT
        what = "two bool tensors" if all(booleans) else "a bool tensor"
        raise RuntimeError(f"Subtraction, the `-` operator, with {what} is not supported. {advice}")
    if isinstance(alpha, float) and not common.is_floating_point:
        raise RuntimeError("For integral input tensors, argument alpha must not be a floating point number.")
    if alpha == 1:
        return elementwise(np.add if sign > 0 else np.subtract, input, other, common=common)
    factor = dtypes.rounded(as_array(sign * alpha), common)
    if common.is_floating_point:  # Torch's multiply-add rounds once.
        return elementwise(lambda a, b: b * factor.astype(np.float64) + a, input, other, common=common)
    return elementwise(lambda a, b: a + factor * b, input, other, common=common)


@in_place("add")
@operator("add", pointwise=True)
def add(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    return _scaled_sum("add", input, other, alpha, 1)


@in_place("sub subtract")
@operator("sub", pointwise=True)
def sub(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    return _scaled_sum("sub", input, other, alpha, -1)


@function("rsub")
@operator("rsub", pointwise=True)
def rsub(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    return _scaled_sum("sub", other, input, alpha, -1)


@in_place("mul multiply")
@operator("mul", pointwise=True)
def mul(input: Any, other: Any) -> Tensor:
    return elementwise(
        np.multiply, input, other, common=arithmetic_type("mul", input, other), exact_scalar=True
    )


def _dividing(compute: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def divide(a: Array, b: Array) -> Array:
        if b.dtype.kind != "f" and not b.all():
            raise RuntimeError("ZeroDivisionError")
        return compute(a, b)

    return divide


def _truncated(a: Array, b: Array) -> Array:
    return np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


@in_place("div divide true_divide")
@operator("div", pointwise=True)
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode not in (None, "trunc", "floor"):
        raise RuntimeError(
            f"div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '{rounding_mode}'"
        )
    if rounding_mode is None:
        common = dtypes.floating(arithmetic_type("div", input, other))
        return elementwise(np.divide, input, other, common=common, exact_scalar=True)
    common = arithmetic_type(f"div_{rounding_mode}", input, other, least=Kind.INTEGER)
    compute = _dividing(np.floor_divide if rounding_mode == "floor" else _truncated)
    return elementwise(compute, input, other, common=common, exact_scalar=True)


@in_place("floor_divide")
@operator("floor_divide", pointwise=True)
def floor_divide(input: Any, other: Any) -> Tensor:
    return div(input, other, rounding_mode="floor")


def _integer_power(base: Array, exponent: Array) -> Array:
    inverse = np.where(np.abs(base) == 1, np.where(exponent % 2, base, 1), 0)
    return np.where(exponent < 0, inverse, np.power(base, np.maximum(exponent, 0)))


@in_place("pow")
@operator("pow", pointwise=True)
def power(input: Any, exponent: Any) -> Tensor:
    common = arithmetic_type("pow", input, exponent, least=Kind.INTEGER)
    if not common.is_floating_point:
        if is_number(exponent) and exponent < 0:
            raise RuntimeError("Integers to negative integer powers are not allowed.")
        return elementwise(_integer_power, input, exponent, common=common)
    if is_number(exponent) and (shortcut := _POWERS.get(exponent)):
        return elementwise(shortcut, input, common=common)
    result = elementwise(in_fp64(np.power), input, exponent, common=common)
    return result if isinstance(input, Tensor) else copies.contiguous(result)


_POWERS: dict[Any, Callable[[Array], Array]] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: np.sqrt,
    -0.5: lambda x: 1 / np.sqrt(x),
}
_power_ = power.in_place()


@both("square")
def square(input: Tensor, **out: Any) -> Tensor:
    return power(input, 2, **out)


@method("square_")
def square_(input: Tensor) -> Tensor:
    return _power_(input, 2)


BINARY = {"add": add, "sub": sub, "mul": mul, "div": div, "floor_divide": floor_divide, "pow": power}


def _export_binary(names: str, run: Callable[[str, Any, Any], Tensor], numbers: bool = True) -> None:
    def call(input: Any, other: Any) -> Tensor:
        if not numbers and not (isinstance(input, Tensor) and isinstance(other, Tensor)):
            at, wrong = (
                ("'other' (position 2)", other)
                if isinstance(input, Tensor)
                else ("'input' (position 1)", input)
            )
            raise TypeError(f"{name}(): argument {at} must be Tensor, not {type(wrong).__name__}")
        return run(name, input, other)

    name = names.split()[0]
    BINARY[name] = (in_place if numbers else both)(names)(Operator(name, call, pointwise=True))


def _comparison(compute: Callable[..., Any], name: str, *operands: Any) -> Tensor:
    return elementwise(compute, *operands, result=dtypes.boolean)


for _names, _compute in {
    "eq": np.equal,
    "ne not_equal": np.not_equal,
    "lt less": np.less,
    "le less_equal": np.less_equal,
    "gt greater": np.greater,
    "ge greater_equal": np.greater_equal,
    **{name: getattr(np, name) for name in ("logical_and", "logical_or", "logical_xor")},
}.items():
    _export_binary(_names, functools.partial(_comparison, _compute))
for _names, (_compute, _least, _most) in {
    "remainder": (_dividing(np.remainder), Kind.INTEGER, Kind.FLOAT),
    "fmod": (_dividing(np.fmod), Kind.INTEGER, Kind.FLOAT),
    "bitwise_left_shift": (np.left_shift, Kind.INTEGER, Kind.INTEGER),
    "bitwise_right_shift": (np.right_shift, Kind.INTEGER, Kind.INTEGER),
    **{
        f"bitwise_{name}": (getattr(np, f"bitwise_{name}"), Kind.BOOL, Kind.INTEGER)
        for name in ("and", "or", "xor")
    },
}.items():
    _export_binary(_names, functools.partial(_keeping_type, _compute, _least, _most))
for _name in ("maximum", "minimum", "fmax", "fmin"):
    _export_binary(_name, functools.partial(_keeping_type, getattr(np, _name), Kind.BOOL, Kind.FLOAT), False)
for _name in ("logaddexp", "logaddexp2", "hypot"):
    _export_binary(
        _name, functools.partial(_keeping_type, in_fp64(getattr(np, _name)), Kind.FLOAT, Kind.FLOAT), False
    )
_export_binary("atan2 arctan2", functools.partial(_to_float, np.arctan2), False)
_export_binary("copysign", functools.partial(_to_float, np.copysign))


def _bounded(name: str, input: Tensor, low: Any, high: Any) -> Tensor:
    bounds = [(passes, one) for passes, one in ((np.less, low), (np.greater, high)) if one is not None]
    if not bounds:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    common = arithmetic_type(name, input, *(one for _, one in bounds))
    for _, one in bounds:
        if not isinstance(one, Tensor):
            fitted(one, common)

    def compute(x: Array, *limits: Array) -> Array:
        for (passes, _), limit in zip(bounds, limits, strict=True):
            if (outside := passes(x, limit) | (limit != limit)).any():
                x = np.where(outside, limit, x)
        return x

    return elementwise(compute, input, *(one for _, one in bounds), common=common)


@in_place("clamp clip")
@operator("clamp", pointwise=True)
def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return _bounded("clamp", input, min, max)


@in_place("clamp_min")
@operator("clamp_min", pointwise=True)
def clamp_min(input: Tensor, min: Any) -> Tensor:
    return _bounded("clamp_min", input, min, None)


@in_place("clamp_max")
@operator("clamp_max", pointwise=True)
def clamp_max(input: Tensor, max: Any) -> Tensor:
    return _bounded("clamp_max", input, None, max)


@in_place("addcmul")
@operator("addcmul", pointwise=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Any = 1) -> Tensor:
    factor = number(value) if result_type(input, tensor1, tensor2).is_floating_point else int(value)
    return _keeping_type(
        lambda x, a, b: x + factor * a * b, Kind.INTEGER, Kind.FLOAT, "addcmul", input, tensor1, tensor2
    )


@in_place("lerp")
@operator("lerp", pointwise=True)
def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    for one in (end, weight):
        if isinstance(one, Tensor) and one.ndim and one.dtype is not input.dtype:
            raise RuntimeError(f"expected dtype {input.dtype._c_name} but got dtype {one.dtype._c_name}")
    common = arithmetic_type("lerp", input, least=Kind.FLOAT)
    return elementwise(
        in_fp64(lambda a, b, w: a + w * (b - a)), input, end, weight, common=common, exact_scalar=True
    )


@operator("where", pointwise=True)
def select(condition: Tensor, input: Tensor, other: Tensor) -> Tensor:
    common, operands = result_type(input, other), (condition, input, other)
    shape = layout.broadcast(*(one.shape for one in operands))
    strides = layout.elementwise_strides(shape, [(one.shape, one._strides) for one in operands])

    def compute() -> Array:
        return np.where(values(condition), values(input, common), values(other, common))

    return computed(shape, common, device_of(*operands), compute, strides)


def choose(condition: Tensor, input: Any, other: Any, **out: Any) -> Tensor:
    """`torch.where` with three arguments."""
    if not isinstance(condition, Tensor):
        raise TypeError(f"where(): argument 'condition' must be Tensor, not {type(condition).__name__}")
    if condition.dtype not in (dtypes.boolean, dtypes.uint8):
        raise RuntimeError(
            "where expected condition to be a boolean tensor, but got a tensor with dtype "
            f"{condition.dtype._title}"
        )
    common, sides = result_type(input, other), [input, other]
    for at, one in enumerate(sides):
        if not isinstance(one, Tensor):
            sides[at] = creation.scalar_tensor(one, dtype=common, device=devices.CPU)
    if not all(isinstance(one, Tensor) for one in (input, other)):
        sides = [copies.to(one, common) for one in sides]
    return select(condition, *sides, **out)


@both("isclose")
@operator("isclose", fused=True)
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    if not isinstance(other, Tensor):
        raise TypeError(
            f"isclose(): argument 'other' (position 2) must be Tensor, not {type(other).__name__}"
        )
    if input.dtype is not other.dtype:
        raise RuntimeError(f"{input.dtype._title} did not match {other.dtype._title}")
    close = BINARY["eq"](input, other)
    if equal_nan:
        close = close | (input.isnan() & other.isnan())
    if not rtol and not atol:
        return close
    a, b = (copies.to(one, dtypes.floating(one.dtype)) for one in (input, other))
    error = sub(a, b).abs()
    return close | (error.isfinite() & (error <= add(mul(b, rtol).abs(), atol)))
