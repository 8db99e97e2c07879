"""Evaluates a formula, and finds the parts of it that a dtype cannot compute as they are written.

It reads the formula's tree, and knows nothing of the instructions or of the lowering's definitions.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import numpy as np

from tilewise.pto.generator import exact
from tilewise.pto.generator.formula import Node
from tilewise.pto.generator.functions import COMPARISONS, FUNCTIONS
from tilewise.pto.generator.parser import parse
from tilewise.pto.records import Array

Trouble = Literal["overflows", "underflows", "divides by zero", "cancels"]
TROUBLES: tuple[Trouble, ...] = get_args(Trouble)

_CANCELLATION = 8
"""A sum cancels if it is so many times smaller than its terms."""
_SELECTIONS = ("neg", "abs", "relu", "max", "min", "clamp", "rowmax", "rowmin", "where", *COMPARISONS)
"""These round nothing."""

_EXACT: Mapping[str, Callable[..., exact.Real]] = {
    "+": exact.add,
    "-": exact.subtract,
    "*": exact.multiply,
    "/": exact.divide,
    "^": exact.power,
    "neg": exact.negative,
    "abs": exact.absolute,
    "max": exact.maximum,
    "min": exact.minimum,
    "exp": exact.exp,
    "log": exact.log,
    "sqrt": exact.sqrt,
    "erf": exact.erf,
    "erfc": exact.erfc,
    "where": lambda condition, a, b: a if condition.head else b,
    **{symbol: functools.partial(exact.compare, mode) for symbol, mode in COMPARISONS.items()},
}
_FOLDS = {"sum": exact.add, "rowmax": exact.maximum, "rowmin": exact.minimum}
_TEXTBOOK = {
    "rsqrt": "1 / sqrt(x)",
    "relu": "max(x, 0)",
    "clamp": "min(max(x, low), high)",
    "square": "x * x",
    "exp2": "2^x",
    "expm1": "exp(x) - 1",
    "log1p": "log(1 + x)",
    "log2": "log(x) / 0.6931471805599453",
    "log10": "log(x) / 2.302585092994046",
    "sigmoid": "1 / (1 + exp(-x))",
    "tanh": "1 - 2 / (exp(2 * x) + 1)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "silu": "x * sigmoid(x)",
    "gelu": "x * sigmoid(sqrt(8 / pi) * (x + 0.044715 * x * x * x))",
    "softplus": "max(x, 0) + log(1 + exp(-abs(x)))",
    "leaky_relu": "max(x, 0) + negative_slope * min(x, 0)",
    "elu": "where(x > 0, x, alpha * (exp(x) - 1))",
    "swiglu": "gate * up / (1 + exp(-gate))",
    "normal_cdf": "erfc(-x * 0.7071067811865476) / 2",
    "var": "sum((x - mean(x))^2) / sum(x^0)",
    "std": "sqrt(var(x))",
    "rmsnorm": "gamma * x / sqrt(eps + mean(x * x))",
    "layernorm": "rmsnorm(x - mean(x), gamma, eps) + beta",
    "mean": "sum(x) / sum(x^0)",
    "softmax": "exp(x - max(x)) / sum(exp(x - max(x)))",
    "log_softmax": "x - max(x) - log(sum(exp(x - max(x))))",
}
_parse = functools.cache(parse)
_to_real, _to_float = np.frompyfunc(exact.real, 1, 1), np.frompyfunc(exact.to_float, 1, 1)


def reads_rows(root: Node) -> bool:
    """Returns whether an element's value depends on the rest of its row."""
    return any(node.args and FUNCTIONS[node.op].along_rows for node in root.walk())


def _evaluate(root: Node, inputs: Mapping[str, Array], precise: bool) -> dict[Node, Array]:
    values, shared = dict[Node, Array](), dict[tuple[Any, ...], Array]()
    for node in root.walk():
        args = [values[one] for one in node.args]
        key = node.op, node.name, node.number, *map(id, args)
        if node.op == "input":
            shared[key] = inputs[node.name]
        elif key not in shared and node.op == "number":
            number = np.full((1, 1), node.number)
            shared[key] = _to_real(number) if precise else number
        elif key not in shared:
            shared[key] = _apply_exactly(node.op, args) if precise else FUNCTIONS[node.op].numpy(*args)
        values[node] = shared[key]
    return values


def _apply_exactly(op: str, args: list[Array]) -> Any:
    if op in _EXACT:
        return np.frompyfunc(_EXACT[op], len(args), 1)(*args)
    if op in _FOLDS:
        return np.frompyfunc(_FOLDS[op], 2, 1).reduce(args[0], axis=1, keepdims=True)
    root = _parse(_TEXTBOOK[op]).root
    return _evaluate(root, dict(zip(FUNCTIONS[op].parameters, args, strict=True)), True)[root]


class Evaluation:
    """A formula on matrices, in 64 bits or, if `precise`, in `exact.Real`s. Turn NumPy's warnings off."""

    def __init__(self, root: Node, inputs: Mapping[str, Array], precise: bool = False) -> None:
        given = {name: _to_real(one) for name, one in inputs.items()} if precise else inputs
        self._root, self._precise, self._values = root, precise, _evaluate(root, given, precise)
        self.parts = list(self._values)
        self.value = self.of(root)

    def of(self, part: Node) -> Array:
        """Returns a part's value, rounded to 64 bits."""
        return _to_float(self._values[part]).astype(float) if self._precise else self._values[part]

    def sides(self) -> dict[Node, Array]:
        """Returns, for each part that has a pole, a step or an edge, on which side its operand lies."""
        edges = dict.fromkeys(("/", "^", "log", "log2", "log10", "sqrt", "rsqrt"), 0) | {"log1p": -1}
        parts = (one for one in self.parts if one.op in edges and not _is_polynomial(one))
        steps = {one: self.of(one) != 0 for one in self.parts if one.op in COMPARISONS}
        return steps | {one: self.of(one.args[one.op == "/"]) < edges[one.op] for one in parts}

    def has_zero(self) -> Array:
        """Returns which rows have a part that came out as 0, which in 64 bits may be an underflow."""
        computed = (one for one in self.parts if one.args and one.op not in _SELECTIONS)
        return functools.reduce(
            np.logical_or, ((self.of(one) == 0).any(1) for one in computed), np.array(False)
        )

    def troubles(self, dtype: np.dtype[np.floating]) -> dict[Trouble, Array]:
        """Returns, for each trouble and element, the index in `parts` of a part that has it, or -1.

        That is the innermost part, except for a cancellation: an inner one is often exact, as in x - y.
        """
        found: dict[Node, Array] = {}
        outermost = (np.array(TROUBLES) == "cancels")[:, None, None]
        for index, node in enumerate(self.parts):
            own = _own_troubles(node, self.of(node), list(map(self.of, node.args)), dtype, node is self._root)
            chosen = np.where(np.array(np.broadcast_arrays(*own)), index, -1)
            for one in reversed(node.args):
                inner = found[one].max(2, keepdims=True) if FUNCTIONS[node.op].along_rows else found[one]
                chosen = np.where(outermost | (inner < 0), np.maximum(chosen, inner), inner)
            found[node] = chosen
        return dict(zip(TROUBLES, found[self._root], strict=True))


def _is_polynomial(node: Node) -> bool:
    power = node.args[-1]
    return node.op == "^" and power.op == "number" and power.number >= 0 and power.number.is_integer()


def _own_troubles(
    node: Node, value: Array, args: list[Array], dtype: np.dtype[np.floating], is_result: bool
) -> tuple[Any, ...]:
    """Returns where a part has each of `TROUBLES`. The result itself may be out of range with no harm."""
    size, terms = np.abs(value), [np.abs(one) for one in args]
    largest = float(np.finfo(dtype).max) * (1 - 4 * float(np.finfo(dtype).eps))
    smallest, pole, cancels = underflow_limit(dtype), np.array(False), np.array(False)
    grows = bool(node.args) and node.op not in _SELECTIONS and not node.op.startswith("log")
    overflows = (size > largest) & (grows and not is_result)
    inner = np.array(0)  # The size of a part of a named function that can underflow before its result does.
    if node.op in ("+", "-"):
        cancels = size * _CANCELLATION < np.maximum(*terms)
    elif node.op in ("sum", "mean"):
        total = FUNCTIONS[node.op].numpy(terms[0])
        cancels, overflows = size * _CANCELLATION < total, overflows | (total > largest)
        smallest *= max(1, terms[0].shape[1] / 128) if node.op == "mean" else 1  # It divides each term.
    elif node.op == "^":  # A base near 1 loses its difference from 1, and a large exponent its parity.
        cancels = (np.abs(terms[0] - 1) * _CANCELLATION < 1) & bool(node.args[0].args)
        cancels = cancels | (args[0] < 0) & (terms[1] * np.finfo(dtype).eps > 1) & bool(node.args[1].args)
    elif node.op in ("log", "log2", "log10") and node.args[0].args:
        cancels = np.abs(terms[0] - 1) * _CANCELLATION < 1
    elif node.op == "log1p" and node.args[0].args:
        cancels = np.abs(args[0] + 1) * _CANCELLATION < 1
    elif node.op in ("softmax", "log_softmax"):
        overflows |= np.ptp(args[0], 1, keepdims=True) > largest
        cancels = (terms[0].max(1, keepdims=True) > _CANCELLATION) & bool(node.args[0].args)  # In x - max(x).
    elif node.op in ("var", "std", "rmsnorm", "layernorm"):
        scale = terms[0].max(1, keepdims=True)
        spread = np.abs(args[0] - args[0].mean(1, keepdims=True) * (node.op != "rmsnorm"))
        peak = spread.max(1, keepdims=True)
        overflows = overflows | (peak > math.sqrt(largest)) | (scale > largest / 2)
        if node.op == "layernorm":
            cancels = (spread * _CANCELLATION < scale) | (size * _CANCELLATION < terms[2])
        elif node.op != "rmsnorm":
            cancels = peak * _CANCELLATION < scale
        inner = peak**2 if node.op in ("var", "std") else spread / np.maximum(peak, 1)
    elif node.op == "swiglu":
        inner = np.maximum(np.abs(FUNCTIONS["silu"].numpy(args[0])), math.ulp(0))
    if node.op in ("/", "rsqrt", "^"):
        pole = (args[node.op == "/"] == 0) & (node.op != "^" or args[1] < 0)
    underflows = (size > 0) & (size < smallest) & (not is_result) | (inner > 0) & (inner < smallest)
    return overflows & ~pole, underflows, pole, cancels


def underflow_limit(dtype: np.dtype[np.floating]) -> float:
    """Returns the size below which a value may become 0, as x / (1 + exp(-x)) does once exp overflows."""
    return float(np.finfo(dtype).tiny) * math.log(float(np.finfo(dtype).max))
