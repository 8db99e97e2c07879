"""Arithmetic that records instructions instead of computing, and simplifies as it goes.

Asking twice for one result gives one `GraphValue`, which is all that sharing a subexpression takes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.pto.generator.functions import COMPARISONS, FUNCTIONS
from tilewise.pto.hardware import CmpMode
from tilewise.pto.table import INSTRUCTIONS

COLUMNS = "cols"
"""The one scalar that is known only at the launch."""

_COMMUTES = ("TADD", "TMUL", "TMAX", "TMIN")


@dataclass(frozen=True, eq=False)
class GraphValue:
    key: str
    """The instruction that makes it."""
    args: tuple[Any, ...]
    """Values and scalars, or the name of the input that is loaded."""
    per_row: bool
    """Whether it has one number for each row, and not one for each element."""
    serial: int

    @property
    def is_mask(self) -> bool:
        return INSTRUCTIONS[self.key].rule == "compare"

    @property
    def sources(self) -> list[GraphValue]:
        return [one for one in self.args if isinstance(one, GraphValue)]


Term = GraphValue | float


def fits(number: float, dtype: type[np.floating[Any]] = np.float32) -> bool:
    """Returns whether the dtype holds the number to full precision."""
    return number == 0 or float(np.finfo(dtype).tiny) <= abs(number) <= float(np.finfo(dtype).max)


def exponent_of(term: Term) -> GraphValue | None:
    """Returns z if the term is 1 + exp(z)."""
    match term:
        case GraphValue("TADDS", (GraphValue("TEXP", (GraphValue() as z,)), 1)):
            return z
    return None


class Graph:
    def __init__(self) -> None:
        self.values: dict[tuple[str, tuple[Any, ...]], GraphValue] = {}

    def emit(self, key: str, *args: Any) -> GraphValue:
        sources = [one for one in args if isinstance(one, GraphValue)]
        if len({one.per_row for one in sources}) > 1:
            return self.emit(key, *(self.spread(one) if one in sources else one for one in args))
        if key in _COMMUTES and (key, args[::-1]) in self.values:
            args = args[::-1]
        stays_per_row = key != "TROWEXPAND" and any(one.per_row for one in sources)
        per_row = stays_per_row or INSTRUCTIONS[key].rule == "reduce"
        return self.values.setdefault((key, args), GraphValue(key, args, per_row, len(self.values)))

    def spread(self, term: Term) -> GraphValue:
        """Returns the term with a number for each element."""
        if not isinstance(term, GraphValue):
            return self.fill(term, False)
        if term.per_row and term.is_mask:  # Bits cannot be spread, so the comparison is made again.
            return self.emit(
                term.key, *(self.spread(one) if one in term.sources else one for one in term.args)
            )
        return self.emit("TROWEXPAND", term) if term.per_row else term

    def fill(self, term: Term, per_row: bool) -> GraphValue:
        """Returns a number as a tile, with one entry for each row or for each element."""
        if isinstance(term, GraphValue):
            return term
        made = GraphValue("TEXPANDS", (term,), per_row, len(self.values))
        return self.values.setdefault(("TEXPANDS", (term, per_row)), made)

    def select(self, condition: GraphValue, chosen: Term, other: Term) -> GraphValue:
        """Returns `chosen` where the condition is not 0, and `other` elsewhere."""
        match condition:
            case GraphValue("TSEL", (mask, GraphValue("TEXPANDS", (1,)), GraphValue("TEXPANDS", (0,)))):
                pass
            case _:
                mask = condition if condition.is_mask else self.emit("TCMPS", condition, 0.0, CmpMode.NE)
        for plain, scaled, modes in ((chosen, other, ("GT", "GE")), (other, chosen, ("LT", "LE"))):
            match mask, scaled:
                case GraphValue("TCMPS", (x, 0, mode)), GraphValue("TMULS", (y, slope)):
                    if x is plain is y and mode in modes:
                        return self.emit("TLRELU", x, slope)
        per_row = all(one.per_row for one in (mask, chosen, other) if isinstance(one, GraphValue))
        return self.emit("TSEL", mask, self.fill(chosen, per_row), self.fill(other, per_row))

    def compare(self, op: str, a: Term, b: Term) -> GraphValue:
        """Returns 1 where a comparison holds, and 0 elsewhere."""
        if not isinstance(a, GraphValue):
            op, a, b = op.translate(str.maketrans("<>", "><")), b, a
        key = "TCMP" if isinstance(b, GraphValue) else "TCMPS"
        return self.select(self.emit(key, a, b, CmpMode(COMPARISONS[op])), 1.0, 0.0)

    def apply(self, op: str, *args: Term) -> GraphValue:
        """Returns the result of an operation that has instructions. Not all of `args` may be numbers."""
        match op, args:
            case "+" | "*" | "max" | "min", [float(number), value]:
                return self.apply(op, value, number)
            case "+", [GraphValue() as value, float(number)]:
                return self.shift(value, number)
            case "-", [value, float(number)]:
                return self.apply("+", value, -number)
            case "-", [float(number), value]:
                return self.apply("+", self.apply("neg", value), number)
            case "neg", [value]:
                return self.apply("*", value, -1.0)
            case "*", [GraphValue() as value, float(number)]:
                return self.scale(value, number)
            case "*", [GraphValue() as a, GraphValue() as b]:
                return self.multiply(a, b)
            case "/", [value, float(number)]:
                return self.apply("*", value, 1 / number) if fits(1 / number) else self.emit("TDIVS", *args)
            case "/", [float(), _]:
                return self.emit("TDIVS_SCALAR_FIRST", *args)
            case "max", [value, 0]:
                return self.emit("TRELU", value)
            case "max" | "min", [_, float()]:
                return self.emit(f"T{op.upper()}S", *args)
            case _, [a, b] if op in COMPARISONS:
                return self.compare(op, a, b)
            case "where", [GraphValue() as condition, a, b]:
                return self.select(condition, a, b)
            case "leaky_relu", [x, slope] if isinstance(x, float) or isinstance(slope, GraphValue):
                positive = self.compare(">", x := self.spread(x), 0.0)
                return self.select(positive, x, self.apply("*", x, slope))
            case "mean", [value]:  # Dividing first keeps the sum as small as its terms.
                return self.emit("TROWSUM", self.emit("TDIVS", value, COLUMNS))
        return self.emit(FUNCTIONS[op].keys[0], *args)

    def scale(self, value: GraphValue, factor: float) -> GraphValue:
        if value.key == "TMULS" and fits(value.args[1] * factor):
            return self.scale(value.args[0], value.args[1] * factor)
        if value.key == "TDIVS_SCALAR_FIRST" and fits(value.args[0] * factor):
            return self.emit(value.key, value.args[0] * factor, value.args[1])
        return value if factor == 1 else self.emit("TMULS", value, factor)

    def shift(self, value: GraphValue, offset: float) -> GraphValue:
        if value.key == "TADDS" and fits(value.args[1] + offset):
            return self.shift(value.args[0], value.args[1] + offset)
        return value if offset == 0 else self.emit("TADDS", value, offset)

    def multiply(self, a: GraphValue, b: GraphValue) -> GraphValue:
        for other, gate in ((a, b), (b, a)):
            # x × (c / (1 + exp(z))) is one division. The divisor is at least 1, so nothing new overflows.
            if gate.key == "TDIVS_SCALAR_FIRST" and exponent_of(gate.args[1]) and abs(gate.args[0]) <= 2:
                factor = gate.args[0]
                if other.key == "TMULS" and abs(other.args[1]) <= 1 and fits(factor * other.args[1]):
                    other, factor = other.args[0], factor * other.args[1]
                return self.scale(self.emit("TDIV", other, gate.args[1]), factor)
        return self.emit("TMUL", a, b)

    def whole_power(self, base: GraphValue, exponent: int) -> GraphValue:
        if exponent == 1:
            return base
        if exponent < 0:
            return self.whole_power(self.apply("/", 1.0, base), -exponent)
        root = self.whole_power(base, exponent // 2)
        square = self.emit("TMUL", root, root)
        return self.emit("TMUL", square, base) if exponent % 2 else square


def dependencies(result: GraphValue) -> list[GraphValue]:
    """Returns all that the result depends on: the loads, and then the rest in the order of their making."""
    found, waiting = {result}, [result]
    while waiting:
        new = set(waiting.pop().sources) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda one: (one.key != "TLOAD", one.serial))
