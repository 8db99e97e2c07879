"""CUDA's libdevice. Each function takes exactly the listed types: none is promoted for it."""

import functools
import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.emulator import dtypes, numerics
from tilewise.emulator.ir import Refusal, tensor, unsupported
from tilewise.emulator.language.arithmetic import lanewise
from tilewise.emulator.language.shapes import to_tensor
from tilewise.emulator.numerics import Array, LaneFunction, bits_of, from_math

_TYPES = {
    "f": dtypes.float32, "d": dtypes.float64, "i": dtypes.int32, "u": dtypes.uint32, "l": dtypes.int64,
    "U": dtypes.uint64, "b": dtypes.int1,
}  # fmt: skip
_ROUNDINGS: dict[str, LaneFunction] = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return whole + np.copysign(np.abs(x - whole) >= 0.5, x)


def _normal_quantile(p: float) -> float:
    return math.copysign(math.inf, p - 0.5) if p in (0, 1) else statistics.NormalDist().inv_cdf(p)


def _erf_inverse(y: float) -> float:
    x = -_normal_quantile((1 - abs(y)) / 2) / math.sqrt(2)
    if abs(y) < 0.5:  # 1 - y has lost digits, and a Newton step brings them back.
        x -= (math.erf(x) - abs(y)) * math.sqrt(math.pi) / 2 * math.exp(x * x)
    return math.copysign(x, y)


def count_leading_zeros(x: Array) -> Array:
    smeared = bits_of(x).copy()
    for shift in range(x.itemsize.bit_length() + 2):
        smeared |= smeared >> (1 << shift)
    return np.bitwise_count(~smeared)


def reverse_bits(x: Array) -> Array:
    as_bytes = np.ascontiguousarray(x).byteswap()[..., None].view(np.uint8)
    return np.packbits(np.unpackbits(as_bytes, axis=-1), axis=-1, bitorder="little").view(x.dtype)[..., 0]


def _multiply_high(a: Array, b: Array) -> Array:
    return numerics.multiply_high(a, b) - np.where(a < 0, b, 0) - np.where(b < 0, a, 0)


def _norm(*parts: Array) -> Array:
    return np.sqrt(sum(part.astype(np.float64) ** 2 for part in parts))


def _remainder(a: Array, b: Array) -> Array:
    rest = np.fmod(a, 2 * b)
    return rest - np.rint(rest / b) * b


_OF_ONE_FLOAT: dict[str, LaneFunction] = {
    **{
        name: getattr(np, name)
        for name in "floor ceil trunc exp2 sqrt rint sin cos tan log2 exp cosh sinh tanh log log10 log1p expm1 cbrt".split()  # noqa: E501, SIM905
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rcp_rn": np.reciprocal,
    "sqrt_rn": np.sqrt,
    "nearbyint": np.rint,
    "round": _round_half_away,
    "exp10": lambda x: 10.0 ** x.astype(np.float64),
    "sinpi": lambda x: np.sin(np.pi * np.fmod(x.astype(np.float64), 2)) * (x != np.rint(x)),
    "cospi": lambda x: np.cos(np.pi * np.fmod(x.astype(np.float64), 2)) * (np.abs(np.fmod(x, 1)) != 0.5),
    "erf": numerics.erf,
    "erfc": from_math(math.erfc),
    "erfinv": from_math(_erf_inverse),
    "erfcinv": from_math(lambda y: -_normal_quantile(y / 2) / math.sqrt(2)),
    "normcdf": from_math(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
    "normcdfinv": from_math(_normal_quantile),
    "lgamma": from_math(lambda x: math.inf if x <= 0 and x % 1 == 0 else math.lgamma(x)),
    "tgamma": from_math(lambda x: math.copysign(math.inf, x) if x == 0 else math.gamma(x)),
    "cyl_bessel_i0": lambda x: np.i0(x.astype(np.float64)),
    "logb": lambda x: np.floor(np.log2(np.abs(x.astype(np.float64)))),
}
_OF_TWO_FLOATS: dict[str, LaneFunction] = {
    "add_rn": np.add, "sub_rn": np.subtract, "mul_rn": np.multiply, "div_rn": np.divide,
    "copysign": np.copysign, "nextafter": np.nextafter, "atan2": np.arctan2, "hypot": np.hypot,
    "rhypot": lambda a, b: 1 / np.hypot(a, b), "fmod": np.fmod, "remainder": _remainder,
    "fdim": lambda a, b: np.where(a <= b, 0, a - b),
}  # fmt: skip

# name: (signatures such as "fi>f", function)
_FUNCTIONS: dict[str, tuple[str, LaneFunction]] = {
    **{name: ("f>f d>d", function) for name, function in _OF_ONE_FLOAT.items()},
    **{name: ("ff>f dd>d", function) for name, function in _OF_TWO_FLOATS.items()},
    **{
        f"fast_{name}f": ("f>f", _OF_ONE_FLOAT[name])
        for name in ("sin", "cos", "tan", "log", "log2", "log10", "exp", "exp10")
    },
    **{
        f"{source}2{target}_{mode}": (f"{source[0]}>{result}", rounding)
        for source in ("float", "double")
        for target, result in (("int", "i"), ("ll", "l"))
        for mode, rounding in _ROUNDINGS.items()
    },
    **{
        f"{source}2{target}_rn": (f"{letter}>{target[0]}", np.asarray)
        for source, letter in (("int", "i"), ("uint", "u"), ("ll", "l"), ("ull", "U"))
        for target in ("float", "double")
    },
    "double2float_rn": ("d>f", np.asarray),
    "abs": ("i>i l>l f>f d>d", np.abs),
    "pow": ("fi>f di>d ff>f dd>d", np.power),
    "fast_powf": ("ff>f", lambda a, b: np.exp2(b * np.log2(a))),
    "fast_dividef": ("ff>f", np.divide),
    "rsqrt_rn": ("f>f", lambda x: 1 / np.sqrt(x.astype(np.float64))),
    "saturatef": ("f>f", lambda x: np.fmin(np.fmax(x, 0), 1)),
    "fma": ("fff>f ddd>d", numerics.fused_multiply_add),
    "fma_rn": ("fff>f ddd>d", numerics.fused_multiply_add),
    "ldexp": ("fi>f di>d", np.ldexp),
    "scalbn": ("fi>f di>d", np.ldexp),
    "ilogb": ("f>i d>i", _OF_ONE_FLOAT["logb"]),
    "llrint": ("f>l d>l", np.rint),
    "llround": ("f>l d>l", _round_half_away),
    "norm3d": ("fff>f ddd>d", _norm),
    "norm4d": ("ffff>f dddd>d", _norm),
    "rnorm3d": ("fff>f ddd>d", lambda *parts: 1 / _norm(*parts)),
    "rnorm4d": ("ffff>f dddd>d", lambda *parts: 1 / _norm(*parts)),
    "isnan": ("f>b d>b", np.isnan),
    "isinf": ("f>b d>b", np.isinf),
    "finitef": ("f>b", np.isfinite),
    "isfinited": ("d>b", np.isfinite),
    "signbit": ("f>i d>i", np.signbit),
    "popc": ("i>i l>i", lambda x: np.bitwise_count(bits_of(x))),
    "clz": ("i>i l>i", count_leading_zeros),
    "ffs": ("i>i l>i", lambda x: np.bitwise_count(bits_of(x ^ (x - 1))) * (x != 0)),
    "brev": ("i>i l>l", reverse_bits),
    "mulhi": ("ii>i uu>u ll>l UU>U", _multiply_high),
    "hadd": ("ii>i uu>u", lambda a, b: (a.astype(np.int64) + b) >> 1),
    "rhadd": ("ii>i uu>u", lambda a, b: (a.astype(np.int64) + b + 1) >> 1),
    "sad": ("iiu>i uuu>u", lambda a, b, c: np.abs(a.astype(np.int64) - b) + c),
    "int_as_float": ("i>f", lambda x: x.view(np.float32)),
    "uint_as_float": ("u>f", lambda x: x.view(np.float32)),
    "float_as_int": ("f>i", bits_of),
    "float_as_uint": ("f>i", bits_of),
    "longlong_as_double": ("l>d", lambda x: x.view(np.float64)),
    "double_as_longlong": ("d>l", bits_of),
    "double2loint": ("d>i", bits_of),
    "double2hiint": ("d>i", lambda x: bits_of(x) >> 32),
    "hiloint2double": (
        "ii>d",
        lambda high, low: (high.astype(np.int64) << 32 | bits_of(low)).view(np.float64),
    ),
}
_MISSING = ("j0", "j1", "jn", "y0", "y1", "yn", "cyl_bessel_i1", "erfcx", "byte_perm", "mul24", "rcp64h")


def _make(name: str) -> Callable[..., tensor]:
    text, function = _FUNCTIONS[name]
    signatures = {tuple(_TYPES[letter] for letter in one[:-2]): _TYPES[one[-1]] for one in text.split()}

    def apply(*args: Any) -> tensor:
        operands = [to_tensor(arg) for arg in args]
        given = tuple(operand.dtype for operand in operands)
        if given not in signatures:
            allowed = " or ".join(str(list(signature)) for signature in signatures)
            raise Refusal(f"libdevice.{name} takes {allowed}, not {list(given)}", "Cast with .to(...).")
        result = signatures[given]

        def lanes(*arrays: Array) -> Array:
            return numerics.convert(function(*arrays), result.numpy)

        return lanewise(name, lanes, operands, result, flops=result.is_floating())

    apply.__name__ = apply.__qualname__ = name
    return apply


@functools.cache  # `tilewise.compiler` finds an imported function by its identity.
def __getattr__(name: str) -> Callable[..., Any]:
    if name in _FUNCTIONS:
        return _make(name)
    if name in _MISSING or name.endswith(("_rn", "_rz", "_rd", "_ru")):
        return unsupported(f"libdevice.{name}", "a rarely used libdevice function")
    raise AttributeError(f"libdevice has no function called {name}")
