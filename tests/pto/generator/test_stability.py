"""Formulas that overflow or cancel as written get their true value, or else fail the check."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tilewise.pto.generator import functions, generate, stable
from tilewise.pto.generator.parser import parse
from tilewise.pto.generator.truth import Evaluation

TILE = (16, 32)
LSE = 1 + math.log1p(math.exp(-1))
"""Of the row [0, -200, 1]."""

TRUE_VALUES = [
    ("log(softmax(x))", [[0, -200, 1]], [-LSE, -200 - LSE, 1 - LSE]),
    ("ln(exp(x) / sum(exp(x)))", [[0, -200, 1]], [-LSE, -200 - LSE, 1 - LSE]),
    ("log2(softmax(2x))", [[0, -200]], [0, -400 / math.log(2)]),
    ("log_softmax(x)", [[0, -20]], [-math.exp(-20), -20]),
    ("x - log(sum(exp(x)))", [[1000, 980]], [-math.exp(-20), -20]),
    ("log(sum(exp(x)))", [[-1000, -1000]], [-1000 + math.log(2)]),
    ("log(mean(exp(x)))", [[1000, 0]], [1000 - math.log(2)]),
    ("-sum(y * log(softmax(x)))", [[0, 0, 1], [0, -200, 1]], [LSE - 1]),
    ("log(softplus(x))", [[-17, -1e4, 0, 3e38]], [-17, -1e4, math.log(math.log(2)), math.log(3e38)]),
    ("log(log(1 + e^x))", [[-17, -200]], [-17, -200]),
    ("softplus(x)", [[-17, -80]], [math.exp(-17), math.exp(-80)]),
    ("log(exp(x))", [[-200, 1e-8, 200]], [-200, 1e-8, 200]),
    ("log(exp(x) + exp(y))", [[200, -200], [200, -1000]], [200 + math.log(2), -200]),
    ("log(3 + exp(x))", [[200, -200]], [200, math.log(3)]),
    ("log(y * exp(x))", [[2, 2], [200, -200]], [200 + math.log(2), -200 + math.log(2)]),
    ("log(1 - sigmoid(x))", [[200, -20]], [-200, -math.exp(-20)]),
    ("log(exp(x) / (1 + exp(x)))", [[-200, 20]], [-200, -math.exp(-20)]),
    ("log(sigmoid(x) * sigmoid(y))", [[-200], [-100]], [-300]),
    ("log(1 - tanh(x)^2)", [[200, 1e-4]], [math.log(4) - 400, -1e-8]),
    ("log(cosh(x))", [[-200, 1e-4]], [200 - math.log(2), 5e-9]),
    ("log(exp(x) - 1)", [[200, 1e-8]], [200, math.log(1e-8)]),
    ("sqrt(exp(x))", [[160, -160]], [math.exp(80), math.exp(-80)]),
    ("tanh(x)", [[1e-3, -1e-9, 1e-30]], [math.tanh(1e-3), -1e-9, 1e-30]),
    ("tanh(x) / x", [[1e-8, -1e-20]], [1, 1]),
    ("sinh(x) / x", [[1e-8]], [1]),
    ("(exp(x) - 1) / x", [[1e-8]], [1]),
    ("(1 - 2^-x) / x", [[1e-8]], [math.log(2)]),
    ("log(1 + x) / x", [[1e-8]], [1]),
    ("(cosh(x) - 1) / x^2", [[1e-8]], [0.5]),
    ("(sigmoid(x) - 0.5) / x", [[1e-8]], [0.25]),
    ("1 - tanh(x)", [[20]], [2 * math.exp(-40)]),
    ("expm1(x) + 1", [[-40]], [math.exp(-40)]),
    ("(1 + x)^(1 / x)", [[1e-8]], [math.e]),
    ("x^y", [[-2, -2, -2, -1, -1, -1e-40], [2, 3, -1, 2**24 - 1, 1e30, 0]], [4, -8, -0.5, -1, 1, 1]),
    ("x^y", [[0, 0, -0.0, 0, -2, -1e-40], [0, 1e-8, 0.5, -1, 0.5, 1e-8]], [1, 0, 0, np.inf, np.nan, np.nan]),
    ("(-2)^x", [[3, 0, 0.5]], [-8, 1, np.nan]),
    ("(-1)^sum(x)", [[1, 2]], [-1]),
    ("(x^1.5)^y", [[0], [0]], [1]),
    ("sigmoid(x)^y", [[-200], [0.01]], [math.exp(-2)]),
]


@pytest.mark.parametrize(("text", "inputs", "wanted"), TRUE_VALUES)
def test_the_operator_and_the_reference_give_the_true_value(text, inputs, wanted):
    operator = generate(text)
    np.testing.assert_allclose(operator(*inputs), wanted, rtol=2e-6, atol=1e-38)
    given = {name: np.array([one], float) for name, one in zip(operator.inputs, inputs, strict=True)}
    with np.errstate(all="ignore"):
        (true,) = Evaluation(parse(text).root, given, precise=True).value
    np.testing.assert_allclose(true, wanted, rtol=1e-7, atol=1e-38)


def test_a_power_finds_its_sign_in_half_too():
    result = generate("x^y")(np.float16([-2, -2, -1, -1, -2]), np.float16([2, 3, 2047, 2050, 0.5]))
    assert result.dtype == np.float16
    np.testing.assert_allclose(result, [4, -8, -1, 1, np.nan], rtol=2e-3)


@pytest.mark.parametrize("name", ["tanh", "sinh", "expm1", "log1p", "softplus"])
def test_a_series_meets_its_definition(name):
    x = np.float32([*np.linspace(-0.9, 3, 3000), *np.geomspace(1e-30, 0.3, 500)])
    np.testing.assert_allclose(generate(name)(x), functions.FUNCTIONS[name].numpy(x.astype(float)), rtol=1e-6)


def test_the_reference_keeps_a_term_that_no_precision_holds():
    root = parse("log(log(1 + exp(x))) + log(1 - tanh(-x))").root
    assert Evaluation(root, {"x": np.array([[-1e38]])}, precise=True).value.item() == pytest.approx(-3e38)


@pytest.mark.parametrize(
    "text", ["log(softmax(x))", "log(softplus(x))", "tanh(x) / x", "x^y", "log(cosh(x))"]
)
@pytest.mark.slow
def test_a_stable_form_agrees_on_every_element(text):
    check = generate(text, TILE).check()
    assert {one.status for one in check.outcomes} == {"ok"}, check
    assert "every element agrees" in repr(check)


@pytest.mark.parametrize(
    "text",
    [
        "-sum(y * log(softmax(x)))",
        "-(y * log(sigmoid(x)) + (1 - y) * log(1 - sigmoid(x)))",
        "x * rsqrt(mean(x^2) + 1e-6)",
        "(x - mean(x)) / sqrt(mean((x - mean(x))^2) + 1e-5) * g + b",
        "x * tanh(softplus(x))",
        "silu(x) * y",
        "softmax(x / 8 + y)",
        "x * y + z",
        "1 / (x + y + z)",
        "x^(y - 1)",
    ],
)
@pytest.mark.slow
def test_a_sound_formula_passes(text):
    check = generate(text, TILE).check()
    assert check, check


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(sqrt(1 + x) - 1) / x", "(sqrt(1 + x) - 1) loses its digits in float"),
        ("log(x + sqrt(x^2 + 1))", "x + sqrt(x^2 + 1) loses its digits in float"),
        ("mean(x^2) - mean(x)^2", "mean(x^2) - mean(x)^2 loses its digits in float"),
        ("x + y - y", "x + y - y loses its digits in float"),
        ("softplus(x) / exp(x)", "softplus(x) underflows float"),
        ("log(sum(y * exp(x)))", "exp(x) overflows float"),
        ("y * exp(x)", "exp(x) overflows float"),
    ],
)
@pytest.mark.slow
def test_a_formula_with_no_stable_form_fails_and_says_where(text, cause):
    check = generate(text, TILE).check()
    remarks = [one.remark for one in check.outcomes if one.status == "FAILED"]
    assert not check and any(one.startswith("At ") and cause in one for one in remarks), check


def test_only_a_result_with_no_true_value_is_counted_as_undefined():
    assert "of them undefined" in repr(generate("log", TILE).check())
    assert "undefined" not in repr(generate("exp(x) / (1 + exp(x))", TILE).check())


def test_a_noted_error_is_not_called_agreement():
    check = generate("x - tanh(x)", TILE).check()
    assert check and "x - tanh(x) loses its digits" in repr(check) and "agrees" not in repr(check)


@pytest.mark.parametrize(
    "text",
    ["log(softmax(x))", "log(softplus(x))", "-sum(y * log(softmax(x)))", "log(exp(x))", "log(1 + x) / x"],
)
@pytest.mark.slow
def test_the_check_fails_a_logarithm_that_is_lowered_as_written(text, monkeypatch):
    monkeypatch.setattr(stable.StableForms, "rewrite", lambda *_: None)
    assert not generate(text, TILE).check()


@pytest.mark.parametrize(
    ("text", "name"), [("tanh", "tanh"), ("tanh(x) / x", "tanh"), ("sinh", "sinh"), ("softplus", "log1p")]
)
def test_the_check_fails_a_function_without_its_series(text, name, monkeypatch):
    monkeypatch.setitem(functions.FUNCTIONS, name, replace(functions.FUNCTIONS[name], series=""))
    assert not generate(text, TILE).check()


def test_the_check_fails_a_power_that_ignores_a_negative_base():
    operator = generate("x^y", TILE)
    operator._programs = generate("exp(log(x) * y)", TILE)._programs
    assert not operator.check()
