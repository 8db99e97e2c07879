"""The formulas that an operator's author asks for, as they are typed, against PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tilewise.pto.generator import FormulaError, generate

GELU = "GELU(x) = x * Φ(x) ≈ 0.5 * x * (1 + tanh(sqrt(2/π) * (x + 0.044715 * x^3)))"
X, ROW = (5, 4096), (4096,)


def layer_norm(x, gamma=None, beta=None, eps=1e-6):
    return F.layer_norm(x, x.shape[-1:], gamma, beta, eps)


def rms_norm(x, gamma=None, eps=1e-6):
    return F.rms_norm(x, x.shape[-1:], gamma, eps)


FORMULAS = [
    (GELU, lambda x: F.gelu(x, approximate="tanh"), X),
    ("GELU(x) = xΦ(x)", F.gelu, X),
    (r"\frac{x}{2} (1 + \operatorname{erf}(x / \sqrt{2}))", F.gelu, X),
    ("erf", torch.erf, X),
    ("LeakyReLU", F.leaky_relu, X),
    ("F.leaky_relu(x, negative_slope=0.2)", lambda x: F.leaky_relu(x, 0.2), X),
    ("leaky_relu(x, slope[j])", lambda x, slope: torch.where(x > 0, x, slope * x), X, ROW),
    ("x > 0 ? x : 0.5 * (e^x - 1)", lambda x: F.elu(x, 0.5), X),
    ("elu(x, alpha=2)", lambda x: F.elu(x, 2), X),
    ("swiglu", lambda gate, up: F.silu(gate) * up, X, X),
    ("torch.where(x <= y, x, 2y)", lambda x, y: torch.where(x <= y, x, 2 * y), X, X),
    ("1 if 0 ≤ x < 1 or x == y else 0", lambda x, y: ((x >= 0) & (x < 1) | (x == y)).double(), X, X),
    ("(0.5 > x) * y", lambda x, y: (x < 0.5) * y, X, X),
    ("where(mean(x) > 0, x, -x)", lambda x: torch.where(x.mean(1, True) > 0, x, -x), (9, 7)),
    ("max(x) > 1", lambda x: (x.amax(1, True) > 1).double(), (9, 3)),
    ("var", lambda x: x.var(1, correction=0, keepdim=True), X),
    ("rmsnorm", rms_norm, X, ROW),
    ("rmsnorm(x)", rms_norm, X),
    ("x * rsqrt(mean(x^2) + 1e-6) * gamma", rms_norm, X, ROW),
    ("x / √(mean(x²) + ε) ⊙ γ, ε = 10^-6", rms_norm, (2, 3, 4096), ROW),
    ("Layer Norm", layer_norm, X, ROW, ROW),
    ("layer_norm(x, w, b, eps=1e-5)", lambda *given: layer_norm(*given, 1e-5), X, ROW, ROW),
    ("(x - mean(x)) / sqrt(var(x) + 1e-6) * γ + β", layer_norm, X, ROW, ROW),
    ("a @ b.T", lambda a, b: a @ b.T, (70, 130), (33, 130)),
    ("Aᵀ @ B", lambda a, b: a.T @ b, (130, 70), (130, 33)),
    ("relu(a @ b + bias)", lambda a, b, bias: F.relu(a @ b + bias), (70, 130), (130, 140), (140,)),
    ("silu(x @ w^T + b) + r", lambda x, w, b, r: F.silu(F.linear(x, w, b)) + r, (3, 9), (5, 9), (5,), (3, 5)),
    ("a @ b + c", lambda a, b, c: a @ b + c, (3, 9), (9, 5), (3, 5)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("formula", FORMULAS, ids=lambda one: ascii(one[0][:30]))
def test_it_agrees_with_pytorch(formula, dtype):
    text, reference, *shapes = formula
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]
    got, run = generate(text).run(*inputs, cores=2)
    assert not run.warnings
    assert got.dtype == (np.float16 if dtype == torch.float16 and "@" not in text else np.float32)
    tolerance = 4e-3 if got.dtype == np.float16 else 2e-5
    wanted = reference(*(one.double() for one in inputs)).numpy()
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("size", [1e-4, 300, 2e4])
@pytest.mark.parametrize(("name", "reference"), [("rmsnorm(x)", rms_norm), ("layernorm(x)", layer_norm)])
def test_a_norm_of_halves_sums_in_float(name, reference, size):
    x = (size * torch.rand(X, generator=torch.Generator().manual_seed(0))).half()
    np.testing.assert_allclose(generate(name)(x), reference(x.double()), rtol=1e-3, atol=1e-5)


def test_the_tail_of_the_normal_distribution_keeps_its_digits():
    x = torch.linspace(-12, 0, 500)
    for text in ("Φ(x)", "(1 + erf(x / sqrt(2))) / 2"):
        np.testing.assert_allclose(generate(text)(x), torch.special.log_ndtr(x.double()).exp(), rtol=4e-5)


def test_it_says_which_side_it_used():
    operator = generate(GELU)
    said = (
        "Used the side after ≈: 0.5 * x * (1 + tanh(sqrt(2/π) * (x + 0.044715 * x^3))). Not used: x * Φ(x)."
    )
    assert said in operator.lookup and f"// {said}" in operator.cpp()
    assert operator.listing == generate("gelu").listing
    with pytest.raises(FormulaError, match="write =="):
        generate("x + 1 = y")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((text, "gelu") for text in ("GELU激活函数", "算子: GELU激活函数", "算子：ＧＥＬＵ 激活函数。")),
        *(
            (text, "gelu")
            for text in (f"算子: GELU激活函数\n公式: {GELU}", f"GELU激活函数：{GELU}", f"公式：{GELU}")
        ),
        ("矩阵乘法", "matmul"),
        ("算子：矩阵乘法，公式：C = a @ b", "matmul"),
        ("Leaky ReLU激活函数", "leaky_relu"),
        ("Softmax归一化", "softmax"),
        ("层归一化算子", "layernorm"),
        ("逐元素加法", "add"),
    ],
    ids=lambda text: ascii(text[:16]),
)
def test_a_name_in_chinese(text, name):
    operator = generate(text)
    assert (operator.name, operator.listing) == (name, generate(name).listing)


def test_the_caret_allows_for_wide_characters():
    with pytest.raises(FormulaError) as caught:
        generate("算子: 卷积")
    assert str(caught.value).endswith("\n    算子: 卷积\n          ^")


@pytest.mark.parametrize(
    ("text", "vectors"),
    [
        ("layernorm", "x is rows x cols, gamma is 1 x cols, beta is 1 x cols"),
        ("x * gamma", "x is rows x cols, gamma is rows x cols"),
        ("x * gamma[j]", "x is rows x cols, gamma is 1 x cols"),
        ("rmsnorm(x, gamma[i, j])", "x is rows x cols, gamma is rows x cols"),
        ("sum(x * weight)", "x is rows x cols, weight is rows x cols"),
        ("x @ w.T + b", "x is rows x depth, w is cols x depth, b is 1 x cols"),
    ],
)
def test_the_cpp_says_which_inputs_are_vectors(text, vectors):
    assert f", {vectors}." in generate(text).cpp()


def test_a_call_takes_a_vector_or_a_matrix_whichever_the_formula_has():
    x, row = np.arange(6.0).reshape(2, 3), np.array([1.0, 2, 3])
    np.testing.assert_array_equal(generate("g - x")(row, x), row - x)
    np.testing.assert_array_equal(generate("x * g[j]")(x, x), x * x)


def test_a_function_may_still_name_an_input():
    assert generate("(x - mu) / sqrt(var + eps) * std").inputs == ("x", "mu", "var", "eps", "std")
    assert generate("a^T").inputs == ("a", "T")


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "x * Φ(x)",
        "where(x > y, x, 0.1y)",
        "a @ b.T",
        "relu(a @ b + bias)",
        "x * rsqrt(mean(x^2) + 1e-6) * gamma",
    ],
)
def test_it_passes_its_check(text):
    check = generate(text).check()
    assert check.passed, check


@pytest.mark.parametrize("wrong", ["relu(a @ b + bias) + 0.001", "relu(a @ b - bias)"])
def test_the_check_catches_a_wrong_epilogue_or_product(wrong):
    operator = generate("relu(a @ b + bias)", (16, 32, 16))
    operator._programs = generate(wrong, (16, 32, 16))._programs
    assert not operator.check()
