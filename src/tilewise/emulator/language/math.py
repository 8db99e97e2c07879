"""`tl.math`: functions of each lane."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.emulator import numerics
from tilewise.emulator.dtypes import dtype, float32, float64, int32, int64, uint32, uint64
from tilewise.emulator.ir import Refusal, tensor
from tilewise.emulator.language.arithmetic import binary, function_operands, lanewise, promote
from tilewise.emulator.language.shapes import to_tensor
from tilewise.emulator.releases import has

__all__ = [
    "abs", "ceil", "cos", "div_rn", "erf", "exp", "exp2", "fdiv", "floor", "fma", "log", "log2", "rsqrt",
    "sin", "sqrt", "sqrt_rn", "umulhi",
]  # fmt: skip


def _require(name: str, allowed: tuple[dtype, ...], *values: Any) -> None:
    for value in values:
        if isinstance(value, tensor) and value.dtype not in allowed:
            raise Refusal(
                f"tl.{name} takes {' or '.join(map(str, allowed))}, not {value.dtype}",
                f"Cast first: x.to(tl.{'float32' if float32 in allowed else 'uint32'}).",
            )


def _of_floats(
    name: str, function: numerics.LaneFunction, allowed: tuple[dtype, ...] = (float32, float64)
) -> Callable[[Any], tensor]:
    def apply(x: Any) -> tensor:
        value = to_tensor(x)
        _require(name, allowed, value)
        return lanewise(name, function, [value], value.dtype, flops=1)

    apply.__name__ = apply.__qualname__ = name
    return apply


exp = _of_floats("exp", np.exp)
exp2 = _of_floats("exp2", np.exp2)
log = _of_floats("log", np.log)
log2 = _of_floats("log2", np.log2)
cos = _of_floats("cos", np.cos)
sin = _of_floats("sin", np.sin)
sqrt = _of_floats("sqrt", np.sqrt)
sqrt_rn = _of_floats("sqrt_rn", np.sqrt, (float32,))
rsqrt = _of_floats("rsqrt", lambda x: 1 / np.sqrt(x))
erf = _of_floats("erf", numerics.erf)
floor = _of_floats("floor", np.floor)
ceil = _of_floats("ceil", np.ceil)


def abs(x: Any) -> tensor:
    (value,) = promote(to_tensor(x))
    return lanewise("abs", np.abs, [value], value.dtype)


def umulhi(x: Any, y: Any) -> tensor:
    _require("umulhi", (int32, int64, uint32, uint64), x, y)
    a, b = function_operands(x, y)
    _require("umulhi", (int32, int64, uint32, uint64), a)
    return lanewise("umulhi", numerics.multiply_high, [a, b], a.dtype)


def fdiv(x: Any, y: Any, ieee_rounding: bool = False, approx: bool = False) -> tensor:
    a, b = promote(x, y, divides=True) if has("weak_functions") else (to_tensor(x), to_tensor(y))
    if a.dtype not in (float32, float64) or a.dtype != b.dtype:
        raise Refusal(f"tl.fdiv needs two fp32 or two fp64 values, not {a.dtype} and {b.dtype}", "Use /.")
    return lanewise("/", np.divide, [a, b], a.dtype, flops=1)


def div_rn(x: Any, y: Any) -> tensor:
    _require("div_rn", (float32,), x, y)
    a, b = function_operands(x, y)
    _require("div_rn", (float32,), a)
    return binary("/", a, b)


def fma(x: Any, y: Any, z: Any) -> tensor:
    operands = function_operands(x, y, z)
    if not operands[0].dtype.is_floating():
        raise Refusal(f"tl.fma needs floats, not {operands[0].dtype}", "Write x * y + z.")
    return lanewise("fma", numerics.fused_multiply_add, operands, operands[0].dtype, flops=2, rounds=False)
