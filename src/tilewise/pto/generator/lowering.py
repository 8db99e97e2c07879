"""From a formula's tree to the instructions that compute it, with a note of each look-up on the way."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tilewise.pto.generator.formula import FormulaError, FormulaTree, Node
from tilewise.pto.generator.functions import FUNCTIONS
from tilewise.pto.generator.graph import Graph, GraphValue, Term, dependencies, fits
from tilewise.pto.generator.parser import parse
from tilewise.pto.generator.stable import StableForms
from tilewise.pto.table import INSTRUCTIONS

MAX_EXPONENT = 1024
MAX_INSTRUCTIONS = 768

_NEAR_ZERO = "min(max(x, -0.25), 0.25)"
_BLEND = "w = 16 * x^2; w * far - (w - 1) * near"
"""Stands in for a comparison. For x from `_NEAR_ZERO`, w rises from 0 to exactly 1."""

_definition = functools.cache(parse)


def lower(formula: FormulaTree, columns: bool) -> tuple[list[GraphValue], dict[str, str]]:
    """Returns the formula's values in order, the result last, and a note on each kind of operation in it.

    `columns` allows column-major tiles, whose rows must fill whole blocks of 32 bytes.
    """
    lowering = _Lowering(formula)
    graph = lowering.graph
    inputs = {name: graph.emit("TLOAD", name) for name in formula.inputs}
    inputs |= {name: graph.emit("TCOLEXPAND", inputs[name]) for name in inputs if name in formula.vectors}
    result = lowering.term(formula.root, inputs)
    if not isinstance(result, GraphValue):
        lowering.check_scalars(formula.root, [result])
        result = graph.spread(result)
    needed = dependencies(result)
    for op, _ in filter(None, map(lowering.stable.calls.get, needed)):
        if op in FUNCTIONS and FUNCTIONS[op].definition:
            lowering.lookups.setdefault(op, _how_built(op))
    values = dependencies(_specialise(needed, columns)[-1])
    if len(values) >= MAX_INSTRUCTIONS:
        problem = f"this formula takes {len(values) + 1:,} instructions, and the most is {MAX_INSTRUCTIONS}."
        raise FormulaError(problem, formula.text, formula.root.start)
    return values, lowering.lookups


class _Lowering:
    def __init__(self, formula: FormulaTree) -> None:
        self.formula, self.graph = formula, Graph()
        self.lookups: dict[str, str] = {}
        self.stable = StableForms(self.graph, self.expand, self.lookups)

    def error(self, problem: str, node: Node) -> FormulaError:
        return FormulaError(problem, self.formula.text, node.start)

    def check_scalars(self, node: Node, terms: Sequence[Term]) -> None:
        for at, term in enumerate(terms):
            if not isinstance(term, GraphValue) and not fits(term):
                problem = f"{term:.6g} is too {'small' if abs(term) < 1 else 'large'} for a 32-bit float."
                raise self.error(problem, node.args[at] if len(node.args) == len(terms) else node)

    def expand(self, definition: str, **names: Term) -> GraphValue:
        """Lowers one of the generator's own formulas, with these terms for its inputs."""
        for part in definition.split("; "):
            value = self.term(_definition(part).root, names, self.formula.root)
            names[part.partition(" = ")[0]] = value
        assert isinstance(value, GraphValue)
        return value

    def term(self, node: Node, names: Mapping[str, Term], within: Node | None = None) -> Term:
        """Lowers a node. `within` is a node of the formula, while `node` is in a definition."""
        if node.op == "number":
            return node.number
        if node.op == "input":
            return names[node.name]
        own = within or node
        if node.op == "transpose":
            raise self.error("a transpose must be a side of a matrix product, as in a @ b.T.", own)
        args = [self.term(one, names, within) for one in node.args]
        self.check_scalars(own, args)
        op, function = node.op, FUNCTIONS[node.op]
        if function.along_rows:
            if not within and not _has_rows(row := node.args[0]):
                raise self.error(f"{self.formula.text_of(row)} has only one number a row.", row)
            args[0] = self.graph.spread(args[0])
        elif all(isinstance(one, float) for one in args):  # Only x^0 leaves numbers that were not folded.
            with np.errstate(all="ignore"):
                return float(function.numpy(*args))
        if op == "where" and isinstance(args[0], float):
            return args[1] if args[0] else args[2]
        if not within and (stable := self.stable.rewrite(op, *args)):
            return stable
        if function.definition:
            if not within:
                self.lookups[op] = _how_built(op)
            return self.defined(op, args)
        if op == "^":
            return self.power(own, args[0], args[1], {} if within else self.lookups)
        if not within:
            self.lookups[op] = ", ".join(dict.fromkeys(INSTRUCTIONS[key].name for key in function.keys))
        if op == "/" and args[1] == 0:
            raise self.error("this divides by zero.", own.args[-1])
        value = self.graph.apply(op, *args)
        return self.stable.uncancel(value) if op in ("+", "-") and (not within or _has_tanh(node)) else value

    def defined(self, op: str, args: Sequence[Term]) -> GraphValue:
        function = FUNCTIONS[op]
        value = self.expand(function.definition, **dict(zip(function.parameters, args, strict=True)))
        if function.series:
            small = self.expand(_NEAR_ZERO, x=args[0])
            value = self.expand(_BLEND, x=small, far=value, near=self.expand(function.series, x=small))
        self.stable.calls[value] = op, args[0]
        return value

    def power(self, node: Node, base: Term, exponent: Term, lookups: dict[str, str]) -> Term:
        graph = self.graph
        if isinstance(exponent, GraphValue):
            return self.stable.power(base, exponent)
        assert isinstance(base, GraphValue)
        if abs(exponent) > MAX_EXPONENT:
            problem = (
                f"an exponent lies between -{MAX_EXPONENT:,} and {MAX_EXPONENT:,}, but this is {exponent:g}."
            )
            raise self.error(problem, node.args[-1])
        title = f"x^{exponent:g}"
        if exponent in (0, 1):
            lookups[title] = "needs no instruction"
            return base if exponent else 1.0
        if abs(exponent) == 0.5:
            lookups[title] = key = "TSQRT" if exponent > 0 else "TRSQRT"
            return graph.emit(key, base)
        if exponent.is_integer():
            first = "1 / x, then " if exponent < 0 else ""
            lookups[title] = f"no instruction: {first}products, by repeated squaring"
            return graph.whole_power(base, int(exponent))
        lookups[title] = f"no instruction: exp({exponent:g} * log(x))"
        value = graph.emit("TEXP", graph.scale(self.stable.log(base), exponent))
        if not self.stable.log_of_positive(base):
            self.stable.calls[value] = "^", base
        return value


def _how_built(op: str) -> str:
    function = FUNCTIONS[op]
    if op in ("erf", "erfc"):
        return "no instruction: exp(-x^2) times a fitted function of 2 / (2 + |x|)" + ", or a series" * (
            op == "erf"
        )
    return f"no instruction: {function.definition}" + ", and a series near 0" * bool(function.series)


def _has_tanh(node: Node) -> bool:
    """Returns whether it adds to a tanh, as GELU does. No other sum in a definition is rewritten."""
    return any(one.op == "tanh" for one in node.args)


def _has_rows(node: Node) -> bool:
    """Returns whether the node has a number for each element."""
    if node.op in ("input", "number"):
        return node.op == "input"
    return not FUNCTIONS[node.op].reduces and any(map(_has_rows, node.args))


def _specialise(values: Sequence[GraphValue], columns: bool) -> list[GraphValue]:
    """Rewrites the values to use the special instructions for −x, 1/x and a value for each row or column."""
    users: dict[GraphValue, list[GraphValue]] = {value: [] for value in values}
    for value in values:
        for source in value.sources:
            users[source].append(value)
    # Only TROWEXPANDSUB and its kin can read a column, so all of a reduction's users take one, or none.
    skipped = {
        value
        for value in values
        if columns
        and value.key == "TROWEXPAND"
        and INSTRUCTIONS[value.args[0].key].rule == "reduce"
        and users[value.args[0]] == [value]
        and all(_takes_spread(user, value, "TROWEXPAND") for user in users[value])
    }
    new: dict[GraphValue, GraphValue] = {}
    for value in values:
        key, args = value.key, value.args
        if value in skipped:
            continue
        if column := next((one for one in value.sources if one in skipped), None):
            key, args = f"TROWEXPAND{key[1:]}", (args[args[0] is column], column.args[0])
        elif row := next(
            (one for one in reversed(value.sources) if _takes_spread(value, one, "TCOLEXPAND")), None
        ):
            key, args = f"TCOLEXPAND{key[1:]}", (args[args[0] is row], row.args[0])
        elif key == "TMULS" and args[1] == -1:
            key, args = "TNEG", args[:1]
        elif key == "TDIVS_SCALAR_FIRST" and args[0] == 1:
            key, args = "TRECIP", args[1:]
        new[value] = replace(value, key=key, args=tuple(new.get(one, one) for one in args))
    return list(new.values())


def _takes_spread(user: GraphValue, spread: GraphValue, key: str) -> bool:
    """Whether `user` has a form that reads what `spread` was made from by the instruction `key`."""
    if spread.key != key or user.key not in ("TADD", "TSUB", "TMUL", "TDIV", "TMAX", "TMIN"):
        return False
    both_spread = all(one.key == key for one in user.args)
    return not both_spread and (user.args[1] is spread or user.key not in ("TSUB", "TDIV"))
