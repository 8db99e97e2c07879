"""What a formula may use: each operation's meaning in NumPy, and how it becomes instructions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.pto.records import Array

CONSTANTS = {"pi": math.pi, "e": math.e}


@dataclass(frozen=True)
class Operation:
    parameters: tuple[str, ...]
    numpy: Callable[..., Any]
    """Its value in 64 bits. It shares nothing with the definition."""
    keys: tuple[str, ...] = ()
    """The instructions that do it directly."""
    definition: str = ""
    """Or else a formula for it, in which no overflow spoils a result that fits. `t = ...; ` names a part."""
    series: str = ""
    """What takes over near 0, where the definition cancels."""
    along_rows: bool = False
    aliases: tuple[str, ...] = ()
    defaults: tuple[float, ...] = ()
    """Of the last parameters."""

    @property
    def reduces(self) -> bool:
        """Whether it gives one number for each row."""
        return self.along_rows and (not self.definition or self.numpy in (_variance, _deviation))


def _sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def _gelu(x: Array) -> Any:
    return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def _log_softmax(x: Array) -> Any:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.logaddexp.reduce(shifted, -1, keepdims=True)


def _variance(x: Array) -> Any:
    return x.var(-1, keepdims=True)


def _deviation(x: Array) -> Any:
    return x.std(-1, keepdims=True)


def _comparison(test: np.ufunc) -> Operation:
    return Operation(_AB, lambda a, b: test(a, b) + 0.0, ("TCMP", "TCMPS", "TSEL"))


def _rows(reduce: Callable[..., Any], *keys: str, **more: Any) -> Operation:
    return Operation(_X, lambda x: reduce(x, axis=-1, keepdims=True), keys, along_rows=True, **more)


def _defined(numpy: Callable[..., Any], definition: str, **more: Any) -> Operation:
    return Operation(_X, numpy, definition=definition, **more)


_X, _AB = ("x",), ("a", "b")

_erf, _erfc = (np.vectorize(function, [float]) for function in (math.erf, math.erfc))

EPSILON = 1e-6
COMPARISONS = {"<": "LT", "<=": "LE", ">": "GT", ">=": "GE", "==": "EQ", "!=": "NE"}
"""Each one's `CmpMode`."""
_TESTS = {
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "==": "equal",
    "!=": "not_equal",
}
_ERFC_OF_SIZE = (
    "t = 2 / (2 + abs(x)); u = t - 0.5; "
    "p = -0.1562591 + u * (0.2681081 + u * (0.09617299 - 0.1905464 * u)); "
    "h = t * exp(-0.6717939 + u * (1.345275 + u * (0.1893221 + u * (u * p - 0.3744086))) - x^2)"
)
"""h = erfc(|x|). The polynomial is a least-squares fit to log(erfc(x) / t) + x², within 1e-6 up to x = 11."""
LOG_OF_SUM = "t = exp(x - max(x)); h = relu(2 * t - 1); s = log1p(sum(t - h) + (sum(h) - 1))"
"""s = log(sum(t)). The largest term is 1, and would absorb the small ones, so it is summed apart in h."""

FUNCTIONS: Mapping[str, Operation] = {
    "+": Operation(_AB, np.add, ("TADD", "TADDS"), aliases=("add",)),
    "-": Operation(_AB, np.subtract, ("TSUB", "TADDS"), aliases=("sub",)),
    "*": Operation(_AB, np.multiply, ("TMUL", "TMULS"), aliases=("mul",)),
    "/": Operation(_AB, np.divide, ("TDIV", "TMULS", "TDIVS_SCALAR_FIRST", "TRECIP"), aliases=("div",)),
    "^": Operation(_AB, np.power, aliases=("pow", "power")),
    "@": Operation(_AB, np.matmul, ("TMATMUL", "TMATMUL_ACC"), aliases=("matmul", "gemm")),
    "transpose": Operation(_X, np.transpose),
    **{symbol: _comparison(getattr(np, name)) for symbol, name in _TESTS.items()},
    "where": Operation(("condition", "a", "b"), lambda test, a, b: np.where(test != 0, a, b), ("TSEL",)),
    "neg": Operation(_X, np.negative, ("TNEG",)),
    "exp": Operation(_X, np.exp, ("TEXP",), aliases=("expf",)),
    "log": Operation(_X, np.log, ("TLOG",), aliases=("ln", "logf")),
    "expm1": _defined(np.expm1, "exp(x) - 1", series="x / (1 - x / 2 + x^2 * (1 / 12 - x^2 / 720))"),
    "log1p": _defined(
        np.log1p, "log(1 + x)", series="q = x / (1 + x / 2); q * (1 + q^2 * (1 / 12 + q^2 / 80))"
    ),
    "sqrt": Operation(_X, np.sqrt, ("TSQRT",), aliases=("sqrtf",)),
    "rsqrt": Operation(_X, lambda x: 1 / np.sqrt(x), ("TRSQRT",)),
    "abs": Operation(_X, np.abs, ("TABS",), aliases=("fabs",)),
    "relu": Operation(_X, lambda x: np.maximum(x, 0), ("TRELU",)),
    "max": Operation(_AB, np.maximum, ("TMAX", "TMAXS"), aliases=("maximum", "fmax")),
    "min": Operation(_AB, np.minimum, ("TMIN", "TMINS"), aliases=("minimum", "fmin")),
    "clamp": Operation(("x", "low", "high"), np.clip, definition="min(max(x, low), high)", aliases=("clip",)),
    "square": _defined(np.square, "x * x"),
    "exp2": _defined(np.exp2, "exp(x * log(2))"),
    "log2": _defined(np.log2, "log(x) / log(2)"),
    "log10": _defined(np.log10, "log(x) / log(10)"),
    "sigmoid": _defined(_sigmoid, "1 / (1 + exp(-x))", aliases=("sigma", "logistic")),
    "tanh": _defined(
        np.tanh, "2 / (1 + exp(-2 * x)) - 1", series="x - x^3 / (3 + 1.2 * x^2)", aliases=("tanhf",)
    ),
    "sinh": _defined(
        np.sinh, "exp(x - log(2)) - exp(-x - log(2))", series="x * (1 + x^2 * (1 / 6 + x^2 / 120))"
    ),
    "cosh": _defined(np.cosh, "exp(x - log(2)) + exp(-x - log(2))"),
    "silu": _defined(lambda x: x * _sigmoid(x), "x * sigmoid(x)", aliases=("swish",)),
    "gelu": _defined(_gelu, "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))"),
    "softplus": _defined(lambda x: np.logaddexp(0, x), "relu(x) + log1p(exp(-abs(x)))"),
    "leaky_relu": Operation(
        ("x", "negative_slope"),
        lambda x, slope: np.where(x > 0, x, slope * x),
        ("TLRELU",),
        aliases=("leakyrelu", "lrelu"),
        defaults=(0.01,),
    ),
    "elu": Operation(
        ("x", "alpha"),
        lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
        definition="relu(x) + alpha * expm1(min(x, 0))",
        defaults=(1.0,),
    ),
    "swiglu": Operation(
        ("gate", "up"), lambda gate, up: gate * _sigmoid(gate) * up, definition="silu(gate) * up"
    ),
    "erfc": _defined(_erfc, f"{_ERFC_OF_SIZE}; where(x < 0, 2 - h, h)"),
    "erf": _defined(
        _erf,
        f"{_ERFC_OF_SIZE}; q = min(x^2, 1); "
        "s = x * (1.1283792 + q * (-0.3761264 + q * (0.1128379 + q * (0.0052240 * q - 0.0268662)))); "
        "where(q < 0.25, s, where(x < 0, h - 1, 1 - h))",
        aliases=("erff",),
    ),
    "normal_cdf": _defined(
        lambda x: _erfc(-x / math.sqrt(2)) / 2, "erfc(-x / sqrt(2)) / 2", aliases=("ndtr",)
    ),
    "sum": _rows(np.sum, "TROWSUM", aliases=("rowsum",)),
    "rowmax": _rows(np.max, "TROWMAX"),
    "rowmin": _rows(np.min, "TROWMIN"),
    "mean": _rows(np.mean, "TDIVS", "TROWSUM"),
    "softmax": _defined(
        lambda x: np.exp(_log_softmax(x)), "exp(x - max(x)) / sum(exp(x - max(x)))", along_rows=True
    ),
    "log_softmax": _defined(
        _log_softmax, f"{LOG_OF_SUM}; x - max(x) - s", along_rows=True, aliases=("logsoftmax",)
    ),
    "var": _defined(_variance, "mean((x - mean(x))^2)", along_rows=True, aliases=("variance",)),
    "std": _defined(_deviation, "sqrt(var(x))", along_rows=True),
    "rmsnorm": Operation(
        ("x", "gamma", "eps"),
        lambda x, gamma, eps: x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps) * gamma,
        definition="x / sqrt(mean(x^2) + eps) * gamma",
        along_rows=True,
        aliases=("rms_norm",),
        defaults=(1.0, EPSILON),
    ),
    "layernorm": Operation(
        ("x", "gamma", "beta", "eps"),
        lambda x, gamma, beta, eps: (
            (x - x.mean(-1, keepdims=True)) / np.sqrt(_variance(x) + eps) * gamma + beta
        ),
        definition="(x - mean(x)) / sqrt(var(x) + eps) * gamma + beta",
        along_rows=True,
        aliases=("layer_norm",),
        defaults=(1.0, 0.0, EPSILON),
    ),
}

ALIASES = {alias: name for name, function in FUNCTIONS.items() for alias in function.aliases}
NAMED = tuple(name for name in FUNCTIONS if name.isidentifier() and name != "transpose")


def find_function(name: str) -> str | None:
    """Returns the key of the function that a name means, in upper or lower case."""
    key = "normal_cdf" if name == "Phi" else ALIASES.get(name.lower(), name.lower())
    return key if key in FUNCTIONS else None
