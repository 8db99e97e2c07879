"""Reads a formula as people type it. The text is never evaluated as Python.

From loosest to tightest: `if else` and `? :`, then `or`, `and` and comparisons, then `+ -`, then
`* / @` and a product with no sign, then a leading `-`, then `^`.
"""

import difflib
import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tilewise.core.text import count
from tilewise.pto.generator.formula import FormulaError, FormulaTree, Node, one_line
from tilewise.pto.generator.functions import COMPARISONS, CONSTANTS, FUNCTIONS, NAMED, find_function
from tilewise.pto.generator.titles import read_title
from tilewise.pto.generator.tokens import MAX_CHARACTERS, FormulaToken, tokenize

MAX_DEPTH = 40
"""Of brackets, signs and powers inside one another."""
MAX_OPERATIONS = 200
MAX_INPUTS = 16

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ALSO_INPUTS = ("sigma", "var", "variance", "std", "phi")
"""Names of functions that, with no bracket after them, are inputs."""
_KEYWORDS = {"epsilon": "eps", "weight": "gamma", "bias": "beta", "slope": "negative_slope"}
_KNOWN = (*NAMED, "pow", "matmul")
_VECTORS = ("gamma", "beta", "bias", "weight")


def parse(text: str) -> FormulaTree:
    if not isinstance(text, str):
        raise TypeError(f"A formula is a string, such as 'x * sigmoid(x)', not {type(text).__name__}.")
    title = read_title(text[:MAX_CHARACTERS])
    found = tokenize(text, title.end)
    if len(found) == 1 and title.typed:
        if not title.function:
            advice = f"Write its formula, or use one of: {', '.join(_KNOWN)}."
            raise FormulaError(f"unknown operator {title.typed!r}. {advice}", text, title.start)
        return _usual_call(title.function)
    if len(found) == 2 and found[0].kind == "name":
        if find_function(found[0].text):
            return _usual_call(found[0].text)
        if len(found[0].text) > 2 and found[0].text.lower() not in CONSTANTS:
            raise FormulaError(_unknown_function(found[0].text), text, found[0].start)
    return _Parser(text, found, title.function).formula()


def _usual_call(name: str) -> FormulaTree:
    """Returns a function of its usual inputs."""
    function = FUNCTIONS[find_function(name) or name]
    required = len(function.parameters) - len(function.defaults)
    inputs = [one for at, one in enumerate(function.parameters) if at < required or one in _VECTORS]
    return parse(f"{name if name == 'Phi' else name.lower()}({', '.join(inputs)})")


def _unknown_function(name: str) -> str:
    if name.lower() in ("sin", "cos", "tan"):
        advice = "The tile machine has no trigonometric functions."
    elif name == "phi":
        advice = "The normal distribution function is a capital Φ, or Phi."
    elif close := difflib.get_close_matches(name.lower(), _KNOWN, 1, cutoff=0.75):
        advice = f"Did you mean {close[0]}? The functions are {', '.join(_KNOWN)}."
    else:
        advice = f"The functions are {', '.join(_KNOWN)}."
    product = f" For a product, write {name} * (...)." if len(name) <= 2 else ""
    return f"unknown function {name!r}.{product} {advice}"


def _outside_brackets(tokens: Sequence[FormulaToken], *symbols: str) -> list[int]:
    """Returns the places of these symbols, where no bracket is open."""
    depths = itertools.accumulate((one.text in _CLOSERS) - (one.text in _CLOSERS.values()) for one in tokens)
    pairs = enumerate(zip(tokens, depths, strict=True))
    return [at for at, (one, depth) in pairs if not depth and one.kind == "symbol" and one.text in symbols]


def _is_condition(node: Node) -> bool:
    is_joined = node.op in ("min", "max") and all(map(_is_condition, node.args))
    return is_joined or node.op in COMPARISONS or (node.op == "number" and node.number in (0, 1))


def _usual_vectors(root: Node) -> set[str]:
    """Returns the inputs that are vectors by custom: the weights of a norm, and the bias of a product."""
    calls = [one for one in root.walk() if one.args]
    rows = [one for one in calls if FUNCTIONS[one.op].along_rows]
    products = [one for one in calls if one.op == "@"]
    found = set(_VECTORS) if rows or products else set()
    found |= {part.name for one in rows for part in one.args[1:3]}
    if any(one.op == "+" and one.args[0] in products and one.args[1].name == "b" for one in calls):
        found.add("b")
    matrices = [*(one.args[0] for one in rows), *products]
    return found - {part.name for one in matrices for part in one.walk()}


class _Parser:
    def __init__(self, text: str, found: list[FormulaToken], title: str) -> None:
        self.text, self.tokens = text, found
        self.at = self.depth = self.operations = 0
        self.in_bars = False
        self.title, self.declared = title, list[str]()
        self.constants: dict[str, float] = {}
        self.indexed: dict[str, str] = {}
        """For an input with an index, `vector` or `matrix`."""
        self.remarks: list[str] = []
        self.inputs: list[str] = []
        self.folded: list[Node] = []
        self.names_without_bracket = {
            one.text for one, after in itertools.pairwise(found) if after.text not in _CLOSERS
        }
        """What appears somewhere with no bracket after it. For such a name, `x(1 + x)` is a product."""

    @property
    def next(self) -> FormulaToken:
        return self.tokens[self.at]

    @property
    def last(self) -> FormulaToken:
        return self.tokens[self.at - 1]

    def take(self, *symbols: str) -> FormulaToken | None:
        if self.next.kind != "symbol" or self.next.text not in symbols:
            return None
        self.at += 1
        return self.last

    def error(self, problem: str, where: FormulaToken | Node | None = None) -> FormulaError:
        return FormulaError(problem, self.text, (where or self.next).start)

    def expected(self, what: str) -> FormulaError:
        if self.next.kind == "end":
            return self.error(f"expected {what}, but the formula ends.")
        advice = ""
        if self.next.text == "," and self.at and self.last.kind == self.tokens[self.at + 1].kind == "number":
            advice = " Write a number with a point and no commas, as in 1000.5."
        if self.next.text == "=":
            advice = " To compare, write ==."
        typed = self.text[self.next.start : max(self.next.end, self.next.start + 1)]
        return self.error(f"expected {what}, but found {typed!r}.{advice}")

    def formula(self) -> FormulaTree:
        self.take_constants()
        while self.heading():
            pass
        self.take_last_side()
        first = self.next
        root = self.expression()
        if self.next.kind != "end":
            raise self.expected("an operator")
        if not self.inputs:
            raise self.error("this formula is only a number. It needs an input, such as x.", first)
        called = first.kind == "name" and find_function(first.text)
        if not self.title and called and all(one.op in ("input", "number") for one in root.args):
            is_call = self.text[root.start : root.end].endswith(")") and root.op == called
            self.title = first.text.lower() if is_call or all(one.op == "input" for one in root.args) else ""
        name = self.title or ("matmul" if root.op == "@" else "formula")
        inputs = dict.fromkeys([*(one for one in self.declared if one in self.inputs), *self.inputs])
        usual = _usual_vectors(root)
        vectors = {one for one in inputs if self.indexed.get(one, "vector" * (one in usual)) == "vector"}
        vectors = vectors if len(vectors) < len(inputs) else set()
        remarks = tuple(dict.fromkeys(self.remarks))
        return FormulaTree(
            self.text, name, tuple(inputs), root, tuple(self.folded), frozenset(vectors), remarks
        )

    def take_constants(self) -> None:
        """Takes each `, eps = 1e-6` from the end."""
        for comma in reversed(_outside_brackets(self.tokens, ",")):
            match self.tokens[comma + 1 :]:
                case [FormulaToken("name", name), FormulaToken("symbol", "="), *rest]:
                    part = _Parser(self.text, rest, "")
                    value = part.sum()
                    if value.op != "number" or part.next.kind != "end":
                        raise self.error(f"{name} must be set to a number.", value)
                    self.constants[name], end = value.number, self.tokens[comma].start
                    self.tokens = [*self.tokens[:comma], FormulaToken("end", "", end, end)]
                case _:
                    return

    def take_last_side(self) -> None:
        """Of `exact ≈ approximate`, or of several sides after a heading, keeps only the last."""
        signs = [at for at in _outside_brackets(self.tokens, "=", "≈") if at > self.at]
        if not signs or not (self.at or self.tokens[signs[-1]].text == "≈"):
            return
        sign = self.tokens[signs[-1]]
        unused, used = (
            one_line(part, 200)
            for part in (self.text[self.next.start : sign.start], self.text[sign.end : self.tokens[-1].start])
        )
        self.remarks.append(f"Used the side after {sign.text}: {used}. Not used: {unused}.")
        self.at = signs[-1] + 1

    def heading(self) -> bool:
        """Takes `y =` or `f(x, y) =`."""
        ahead = self.tokens[self.at :]
        marks = {"=": "=", "≈": "=", "(": "(", ")": ")", ",": ","}
        ahead = [one for one in ahead if one.kind != "index"]
        shape = "".join("n" if one.kind == "name" else marks.get(one.text, "$") for one in ahead).partition(
            "="
        )
        parameters = shape[0].count("n") - 1
        if not shape[1] or shape[0] not in ("n", f"n({','.join('n' * parameters)})"):
            return False
        if len(ahead[0].text) > 1:
            self.title = ahead[0].text.lower()
        self.declared += [one.text for one in ahead[2 : len(shape[0]) : 2]]
        self.at = self.tokens.index(ahead[len(shape[0])]) + 1
        return True

    def make(self, op: str, start: int, *args: Node) -> Node:
        node = Node(op, start, self.last.end, args)
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise self.error(f"a formula has at most {MAX_OPERATIONS} operations.", self.last)
        if op in ("@", "transpose") or any(one.op != "number" for one in args):
            return node
        typed = one_line(self.text[start : node.end])
        if FUNCTIONS[op].along_rows:
            raise self.error(f"{typed} works along a row, so it needs an input, and not a number.", node)
        with np.errstate(all="ignore"):
            value = float(FUNCTIONS[op].numpy(*(np.float64(one.number) for one in args)))
        if not np.isfinite(value):
            raise self.error(f"{typed} is {'undefined' if np.isnan(value) else 'not a finite number'}.", node)
        node = Node("number", start, node.end, number=value)
        if op != "neg":
            self.folded = [one for one in self.folded if one.start < start] + [node]
        return node

    def expression(self) -> Node:
        node = self.logic()
        if self.take("?"):
            chosen = self.nested()
            if not self.take(":"):
                raise self.expected("a : to go with the ?")
            return self.make("where", node.start, node, chosen, self.nested())
        if self.take("if"):
            condition = self.logic()
            if not self.take("else"):
                raise self.expected("an else to go with the if")
            return self.make("where", node.start, condition, node, self.nested())
        return node

    def nested(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"conditions nest at most {MAX_DEPTH} deep.")
        node = self.expression()
        self.depth -= 1
        return node

    def logic(self) -> Node:
        """A comparison is 1 or 0, so `and` is a minimum and `or` a maximum."""
        groups = [self.comparison()]
        while word := self.take("and", "or"):
            if word.text == "or":
                groups.append(self.comparison())
            else:
                groups[-1] = self.joined("min", groups[-1], self.comparison())
        return functools.reduce(functools.partial(self.joined, "max"), groups)

    def joined(self, op: str, *sides: Node) -> Node:
        for side in sides:
            if not _is_condition(side):
                raise self.error("`and` and `or` join comparisons, such as x > 0.", side)
        return self.make(op, sides[0].start, *sides)

    def comparison(self) -> Node:
        left, tests = self.sum(), []
        while sign := self.take(*COMPARISONS):
            right = self.sum()
            tests.append(self.make(sign.text, left.start, left, right))
            left = right
        return functools.reduce(functools.partial(self.joined, "min"), tests) if tests else left

    def sum(self) -> Node:
        node = self.product()
        while sign := self.take("+", "-"):
            node = self.make(sign.text, node.start, node, self.product())
        return node

    def product(self) -> Node:
        node, divided = self.signed(), False
        while True:
            if sign := self.take("*", "/", "@"):
                node, divided = self.make(sign.text, node.start, node, self.signed()), sign.text == "/"
            elif self.starts_factor():
                if divided:
                    raise self.error("is this part of the divisor? Add brackets or a *: 1/(2x), or 1/2 * x.")
                node = self.make("*", node.start, node, self.signed())
            else:
                return node

    def starts_factor(self) -> bool:
        """Returns whether a product with no sign goes on. A number ends it: `x 2` is likely a mistake."""
        symbols = (*_CLOSERS, "√", "frac", *"|" * (not self.in_bars))
        return self.next.kind == "name" or self.next.text in symbols

    def signed(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:
            raise self.error(f"brackets, signs and powers nest at most {MAX_DEPTH} deep.")
        if sign := self.take("+", "-"):
            node = self.signed()
            node = self.make("neg", sign.start, node) if sign.text == "-" else node
        elif sign := self.take("√"):
            if self.next.text == "[":
                raise self.error("write another root as a power, such as x^(1/3).")
            under = self.reject_ambiguous(self.atom(), "under the root")
            if self.last.kind != "symbol" and self.next.text == "^":
                raise self.error("is this power under the root? Add brackets.")
            node = self.power(self.make("sqrt", sign.start, under))
        else:
            node = self.power(self.atom())
        self.depth -= 1
        return node

    def power(self, base: Node) -> Node:
        if self.take_transpose():
            return self.make("transpose", base.start, base)
        if not self.take("^"):
            return base
        exponent = self.reject_ambiguous(self.signed(), "in the exponent")
        if len(base.name) > 2 and self.text.startswith(base.name, base.start) and self.next.text == "(":
            raise self.error(_unknown_function(base.name), base)  # sin²(x) is no product.
        return self.make("^", base.start, base, exponent)

    def take_transpose(self) -> bool:
        """Takes `.T`. In a formula with a product, `^T` is that too, and not a power."""
        typed = " ".join(one.text for one in self.tokens[self.at : self.at + 4]) + " "
        forms = ["transpose", "^ transpose", "^ { transpose }"]
        if any(one.text == "@" or find_function(one.text) == "@" for one in self.tokens):
            forms += ["^ T", "^ ( T )", "^ { T }"]
        form = next((one for one in forms if typed.startswith(f"{one} ") and self.next.kind == "symbol"), "")
        self.at += len(form.split())
        return bool(form)

    def reject_ambiguous(self, node: Node, where: str) -> Node:
        """Refuses `e^2x` and `√2x`, which people read in two ways."""
        if self.last.kind != "symbol" and self.next.kind == "name" and self.next.start == self.last.end:
            raise self.error(f"is this {where}? Add brackets or a *.")
        return node

    def atom(self) -> Node:
        token = self.next
        if token.kind == "number":
            self.at += 1
            return Node("number", token.start, token.end, number=float(token.text))
        if token.kind == "name":
            self.at += 1
            return self.name(token)
        if self.take("frac"):
            return self.make("/", token.start, *self.bracketed(), *self.bracketed())
        if self.take("|"):
            outside, self.in_bars = self.in_bars, True
            inner = self.sum()
            if not self.take("|"):
                raise self.expected(f"a | to close the one at position {token.start + 1}")
            self.in_bars = outside
            return self.make("abs", token.start, inner)
        if token.text not in _CLOSERS:
            raise self.expected("a number, a name or a bracket")
        return replace(self.bracketed()[0], start=token.start, end=self.last.end)

    def bracketed(self, keywords: dict[str, Node] | None = None) -> list[Node]:
        """Takes one expression, or a call's arguments if there is a place for those that are named."""
        if not (opener := self.take(*_CLOSERS)):
            raise self.expected("a bracket")
        outside, self.in_bars = self.in_bars, False
        inner = [self.expression()]
        while keywords is not None and self.take(","):
            if self.next.kind == "name" and self.tokens[self.at + 1].text == "=":
                name, self.at = self.next, self.at + 2
                if name.text in ("dim", "axis", "keepdim", "keepdims"):
                    advice = f"Leave {name.text} out: sum, max, softmax and the like always work along a row."
                    raise self.error(f"expected a ), but found '='. {advice}", self.last)
                keywords[name.text] = self.expression()
            else:
                inner.append(self.expression())
        if not self.take(closer := _CLOSERS[opener.text]):
            raise self.expected(f"a {closer} to close the {opener.text} at position {opener.start + 1}")
        self.in_bars = outside
        return inner

    def name(self, token: FormulaToken) -> Node:
        name, called = token.text, self.next.text in _CLOSERS
        key = None if name in self.declared else find_function(name)
        if key and called:
            return self.call(key, token)
        if name in self.constants:
            return Node("number", token.start, token.end, number=self.constants[name])
        if key and name.lower() not in _ALSO_INPUTS:
            raise self.error(f"{name} is a function, so it needs brackets: {name}(x).", token)
        if (constant := "pi" if name.lower() == "pi" else name) in CONSTANTS and name not in self.declared:
            return Node("number", token.start, token.end, number=CONSTANTS[constant])
        if name.lower() in ("inf", "infty", "infinity", "nan"):
            raise self.error("a formula's numbers must be finite.", token)
        is_factor = name in self.names_without_bracket or name == "x" or token.end - token.start < len(name)
        if called and not is_factor:
            raise self.error(_unknown_function(name), token)
        if self.next.kind == "name" and self.text[token.start : token.end] == name and len(name) > 2:
            raise self.error(f"expected an operator after {name!r}, which is not a known function.")
        if name not in self.inputs:
            self.inputs.append(name)
        if len(self.inputs) > MAX_INPUTS:
            raise self.error(f"a formula has at most {MAX_INPUTS} inputs.", token)
        if self.next.kind == "index":
            if self.indexed.setdefault(name, self.next.text) != self.next.text:
                raise self.error(f"{name} cannot be both a vector and a matrix.", token)
            self.at += 1
        return Node("input", token.start, self.last.end, name=name)

    def call(self, key: str, token: FormulaToken) -> Node:
        keywords: dict[str, Node] = {}
        args = self.bracketed(keywords)
        if key in ("max", "min"):
            key = f"row{key}" if len(args) == 1 else key
            while len(args) > 2:
                args[:2] = [self.make(key, token.start, *args[:2])]
        wanted, defaults = FUNCTIONS[key].parameters, FUNCTIONS[key].defaults
        form, given = f"{token.text}({', '.join(wanted)})", len(args)
        keywords = {_KEYWORDS.get(name, name): value for name, value in keywords.items()}
        for name in keywords.keys() - set(wanted[given:]):
            raise self.error(f"{form} has no further argument named {name}.", keywords[name])
        usual = dict(zip(reversed(wanted), reversed(defaults), strict=False))
        for name in wanted[given:]:
            if name in keywords:
                args.append(keywords[name])
            elif name in usual:
                args.append(Node("number", token.start, self.last.end, number=usual[name]))
                self.remarks.append(f"In {key}, {name} is {usual[name]:g}.")
        if len(args) != len(wanted):
            least = f"{len(wanted) - len(defaults)} to " * bool(defaults)
            raise self.error(f"{form} takes {least}{count(len(wanted), 'argument')}, not {given}.", token)
        if key in ("var", "std"):
            self.remarks.append(f"{key} divides by the row's length n, as NumPy does, and not by n - 1.")
        return self.make(key, token.start, *args)
