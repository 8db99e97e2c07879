"""Splits a formula into tokens, and gives each of the many ways to type a symbol one spelling."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tilewise.pto.generator.formula import FormulaError

MAX_CHARACTERS = 2000
MAX_NAME = 32


class FormulaToken(NamedTuple):
    kind: Literal["number", "name", "symbol", "index", "end"]
    text: str
    start: int
    end: int


_SYMBOLS = {
    **{symbol: symbol for symbol in [*"+-*/^@()[]{}|,=√<>?:≈", "<=", ">=", "==", "!=", "if", "else"]},
    **dict.fromkeys(["≤", "⩽", r"\le", r"\leq"], "<="),
    **dict.fromkeys(["≥", "⩾", r"\ge", r"\geq"], ">="),
    **dict.fromkeys(["≠", r"\ne", r"\neq"], "!="),
    **dict.fromkeys(["and", "&", "&&"], "and"),
    **dict.fromkeys([".T", ".t()", r"\top", "⊤"], "transpose"),
    "or": "or",
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys(["×", "·", "⋅", "∙", "•", "∗", "⊙", "✕", r"\cdot", r"\times", r"\odot"], "*"),
    **dict.fromkeys(["÷", "∕", "⁄", r"\div"], "/"),
    **dict.fromkeys(["**", "ˆ"], "^"),
    **dict.fromkeys(["≃", "≅", r"\approx"], "≈"),
    ":=": "=",
    r"\frac": "frac",
    r"\sqrt": "√",
}
_PATTERN = re.compile(
    r"""
      (?P<skip> [\s\u200b\ufeff$`]+ | \\(?:left|right|[bB]igg?[lr]?)(?![a-z]) | \\[,;! ]
              | (?<=\w)\[i\](?!\[j\]) | [;。]\s*$
              | (?:np|numpy|math|torch|tl|F|nn|functional)\.(?=[A-Za-z]) | std:: )
    | (?P<index> (?<=\w) (?: \[j\] | \[i,\s*j\] | \[i\]\[j\] ) )
    | (?P<number> (?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?(?:f(?!\w))?
                | [0-9]+[eE][-+−]?[0-9]+(?:f(?!\w))? | [0-9]+ )
    | \\(?:text|mathrm|operatorname)\{(?P<upright>[A-Za-z][A-Za-z0-9_]*)\}
    | (?P<name> \\?[A-Za-z][A-Za-z0-9_]* )
    | (?P<symbol> \*\* | [:<>=!]= | && | \.T(?!\w) | \.t\(\) | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ADVICE = dict.fromkeys("Σ∑", " Write sum(...) for the sum of a row.")


def _is_superscript(char: str) -> bool:
    return unicodedata.decomposition(char).startswith("<super>")


def _normalise(char: str) -> str:
    """Turns a wide, italic, raised or lowered character into one ordinary character, so positions hold."""
    plain = unicodedata.normalize("NFKC", char)
    return plain if len(plain) == 1 else char


def tokenize(text: str, skipped: int = 0) -> list[FormulaToken]:
    """Returns the tokens that follow the first `skipped` characters."""
    if len(text) > MAX_CHARACTERS:
        problem = f"a formula has at most {MAX_CHARACTERS:,} characters, and this has {len(text):,}."
        raise FormulaError(problem, text, MAX_CHARACTERS)
    plain, found = " " * skipped + "".join(map(_normalise, text[skipped:])), list[FormulaToken]()
    for run in re.finditer(r"\^+|_+", "".join("^" if _is_superscript(char) else "_" for char in text)):
        start, end = run.span()
        inside = list(_scan(text, plain, start, end))
        if run[0][0] == "^":  # x⁻² is x^(-2).
            opening = [FormulaToken("symbol", symbol, start, start) for symbol in "^("]
            inside = [*opening, *inside, FormulaToken("symbol", ")", end - 1, end)]
        found += inside
    return [*found, FormulaToken("end", "", len(text), len(text))]


def _scan(text: str, plain: str, start: int, end: int) -> Iterator[FormulaToken]:
    for match in _PATTERN.finditer(plain, start, end):
        kind, typed, at = match.lastgroup, match[match.lastgroup or 0], match.start()
        if kind == "skip":
            continue
        if kind == "index":
            yield FormulaToken("index", "vector" if typed == "[j]" else "matrix", *match.span())
        elif typed == "Φ":
            yield FormulaToken("name", "Phi", *match.span())
        elif kind == "number":
            yield FormulaToken("number", _number(typed, text, at), *match.span())
        elif typed in _SYMBOLS:
            yield FormulaToken("symbol", _SYMBOLS[typed], *match.span())
        elif kind != "symbol":
            if len(typed) > MAX_NAME:
                raise FormulaError(f"a name has at most {MAX_NAME} characters.", text, at)
            yield FormulaToken("name", typed.lstrip("\\"), *match.span())
        elif (title := unicodedata.name(typed, "")).startswith("GREEK SMALL LETTER"):
            yield FormulaToken("name", title.split()[3].lower().replace("lamda", "lambda"), *match.span())
        elif title.startswith("VULGAR FRACTION"):
            yield FormulaToken("number", repr(unicodedata.numeric(typed)), *match.span())
        elif title.startswith("CJK"):
            word = re.split(r"[\x00-\x7f]", plain[at:])[0]
            raise FormulaError(
                f"unknown operator {word!r}. Write its formula instead, as in y = exp(x).", text, at
            )
        else:
            raise FormulaError(f"{typed!r} has no meaning in a formula.{_ADVICE.get(typed, '')}", text, at)


def _number(typed: str, text: str, at: int) -> str:
    if re.match(r"0[xX][0-9]", text[at : at + 3]):
        raise FormulaError("write numbers in decimal.", text, at)
    typed = typed.removesuffix("f").replace("−", "-")
    value = float(typed)
    if math.isinf(value) or (value == 0 and re.match(r"[0.]*[1-9]", typed)):
        raise FormulaError(f"this number is too {'large' if value else 'small'} for a float.", text, at)
    return typed
