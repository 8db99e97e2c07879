"""Formulas as people type them, and the refusals, each at its position."""

import math
import pickle
import random

import numpy as np
import pytest

from tilewise.pto.generator import FormulaError, generate

X, Y = np.array([0.5, 1.5, 3.0]), np.array([2.0, -1.0, 0.25])
GELU = 0.5 * X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)))
SIGMOID = 1 / (1 + np.exp(-X))

MEANINGS = [
    *((text, X**3) for text in ("x^3", "x**3", "x³", "pow(x, 3.0)", "x^{3}", "y = x^3;", "\ufeffx ^ 3\r\n")),
    *((text, math.pi * X) for text in ("πx", "pi*x", "PI × x", r"\pi \cdot x", "np.pi * x", "x·π", "𝜋𝑥")),
    *((text, SIGMOID) for text in ("Sigmoid", "1/(1+e^-x)", "1/(1+e⁻ˣ)", "σ(x)", r"\frac{1}{1+e^{-x}}")),
    ("gelu", GELU),
    ("GELU(x) = 0.5 × x × (1 + TANH(√(2/π) × (x + 0.044715 × x³)))", GELU),
    ("y = gelu(x) ≈ 0.5x(1+tanh[√(2/π)(x+0.044715x^3)])", GELU),
    (r"$0.5 x \left(1 + \tanh\left(\sqrt{\frac{2}{\pi}} (x + 0.044715 x^{3})\right)\right)$", GELU),
    ("x * 0.5 * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * x ** 3)))", GELU),
    ("out[i] = 0.5f * expf(x[i]);", 0.5 * np.exp(X)),
    ("ｙ＝（ｘ＋１）＊２", 2 * X + 2),
    ("-x^2", -(X**2)),
    ("2^-x^2", 2 ** -(X**2)),
    ("x^2^3", X**8),
    ("8/x/2", 4 / X),
    ("1 − x − y", 1 - X - Y),
    ("x⁻²", X**-2),
    ("½x²", X**2 / 2),
    ("2e-1x + 2e - x", 0.2 * X + 2 * math.e - X),
    ("(x+1)(y-1)", (X + 1) * (Y - 1)),
    ("||x|-2*|y||", abs(X - 2 * abs(Y))),
    ("x₁ ÷ x₂", X / Y),
    ("max(x, y, 1)", np.maximum(np.maximum(X, Y), 1)),
    ("x - max(x)", X - 3),
    ("f(b, a) = a - b", Y - X),
    ("f(e) = e + 1", X + 1),
    ("(μ - 1)/σ", (X - 1) / Y),
    ("out - t0", X - Y),
    ("x^0 + 2", 3 + 0 * X),
    ("x", X),
]


@pytest.mark.parametrize(("text", "wanted"), MEANINGS, ids=[ascii(text) for text, _ in MEANINGS])
def test_it_means_what_it_says(text, wanted):
    operator = generate(text)
    np.testing.assert_allclose(operator(*(X, Y)[: len(operator.inputs)]), wanted, rtol=1e-5)


REFUSALS = [
    ("", 1, "formula ends"),
    ("x +", 4, "formula ends"),
    ("2 * (x + 1", 11, "close the ( at position 5"),
    ("(x]", 3, "found ']'"),
    ("x)", 2, "expected an operator"),
    ("x ^^ 2", 4, "found '^'"),
    ("1 + tahn(x)", 5, "Did you mean tanh?"),
    ("softmx", 1, "Did you mean softmax?"),
    ("sin x", 5, "not a known function"),
    ("sin²(x)", 1, "unknown function 'sin'"),
    ("sin(x)", 1, "no trigonometric"),
    ("softmax(x, dim=-1)", 15, "Leave dim out"),
    ("f(x)", 1, "f * (...)"),
    ("tanh x", 1, "needs brackets"),
    ("exp(x, y)", 1, "takes 1 argument, not 2"),
    ("1/2x", 4, "divisor"),
    ("e^2x", 4, "exponent"),
    ("√x²", 3, "under the root"),
    (r"\sqrt[3]{x}", 6, "x^(1/3)"),
    ("0,5*x", 2, "point"),
    ("1 000*x", 3, "expected an operator"),
    ("0x10", 1, "decimal"),
    ("where(x = 0, 1, x)", 9, "write =="),
    ("x and y", 1, "join comparisons"),
    ("x if y", 7, "an else"),
    ("x > 0 ? " * 60 + "x", 329, "nest at most 40 deep"),
    ("elu(x, beta=2)", 13, "no further argument"),
    ("swiglu(x)", 1, "takes 2 arguments, not 1"),
    ("x * s[j] + s[i, j]", 12, "both a vector and a matrix"),
    ("x + eps, eps = y", 16, "must be set to a number"),
    ("算子: 卷积", 5, "unknown operator '卷积'"),
    ("y = 池化(x)", 5, "unknown operator '池化'"),
    ("x.T + 1", 1, "a side of a matrix product"),
    ("softmax(a @ b)", 1, "softmax needs whole rows"),
    ("a @ b + a", 9, "a is a side of the product"),
    ("a @ b + c @ d", 9, "one matrix product"),
    ("x*inf", 3, "finite"),
    ("x\x00", 2, "no meaning"),
    ("__import__('os').getcwd()", 1, "no meaning"),
    ("x.__class__", 2, "no meaning"),
    ("3 + 4", 1, "needs an input"),
    ("x + sum(2)", 5, "along a row"),
    ("sum(2 * sum(x))", 5, "only one number a row"),
    ("x / (1 - 1)", 5, "divides by zero"),
    ("x * sqrt(-1)", 5, "undefined"),
    ("relu(a) @ b", 1, "an input or its transpose"),
    ("a @ a", 1, "two different inputs"),
    ("x + 9^9^9^9", 7, "not a finite number"),
    ("x^1e9", 3, "1,024"),
    ("x * 1e50", 5, "too large for a 32-bit float"),
    ("x + 1e-50", 5, "too small for a 32-bit float"),
    ("x + 1e-999", 5, "too small"),
    ("9" * 1900 + "*x", 1, "too large"),
    ("x" * 33, 1, "at most 32 characters"),
    ("x+" * 500_000, 2001, "at most 2,000 characters"),
    ("(" * 900 + "x" + ")" * 900, 42, "at most 40 deep"),
    ("-" * 1500 + "x", 42, "at most 40 deep"),
    ("x^" * 900 + "x", 83, "at most 40 deep"),
    ("|" * 1999, 42, "at most 40 deep"),
    ("x+" * 900 + "x", 403, "at most 200 operations"),
    ("+".join(f"a{i:02}" for i in range(17)), 65, "at most 16 inputs"),
    ("softplus(" * 39 + "x" + ")" * 39, 1, "the most is 768"),
]


@pytest.mark.parametrize(
    ("text", "position", "words"), REFUSALS, ids=[ascii(one[0][:24]) for one in REFUSALS]
)
def test_it_is_refused_at_its_position(text, position, words):
    with pytest.raises(FormulaError) as caught:
        generate(text)
    assert caught.value.position == position
    assert words in caught.value.problem
    assert len(str(caught.value)) < 600


def test_the_caret_points_at_the_place_in_a_long_formula():
    with pytest.raises(FormulaError) as caught:
        generate("x + " * 60 + "# y")
    _, line, caret = str(pickle.loads(pickle.dumps(caught.value))).splitlines()
    assert line[caret.index("^")] == "#"


@pytest.mark.parametrize("text", ["(" * 40 + "x" + ")" * 40, "x+" * 200 + "x", "x^1024", "x".ljust(2000)])
def test_a_formula_at_a_limit_is_taken(text):
    assert generate(text)([1.0]).tolist() == [text.count("+") + 1]


def test_any_random_text_is_parsed_or_refused_cleanly():
    rng = random.Random(0)
    pieces = [
        *"xxxy2010.()()+-*/^²⁻√|,=@{}eπ ",
        "**",
        "tanh(",
        "max(",
        "sum(",
        "pow(",
        "1e38",
        "^0",
        r"\frac",
    ]
    taken = 0
    for _ in range(6000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            taken += "TSTORE" in repr(generate(text))
        except FormulaError as error:
            assert 1 <= error.position <= len(text) + 1, text
    assert taken > 100
