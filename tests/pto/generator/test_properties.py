"""Seeded random formulas agree with NumPy, run free of hazards, and need all of their synchronisation."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from tilewise import pto
from tilewise.pto.generator import generate, runner
from tilewise.pto.generator.program import Size, flatten


def softmax(a):
    return np.exp(a) / np.exp(a).sum(-1, keepdims=True)


# Each keeps its operands in its domain and its slope small, so that one plain tolerance serves.
FORMS = {
    "({} + {})": np.add,
    "({} − {})": np.subtract,
    "({} * {})": np.multiply,
    "({} / (1 + ({})²))": lambda a, b: a / (1 + b * b),
    "max({}, {})": np.maximum,
    "min({}, {})": np.minimum,
    "({} * sigmoid({}))": lambda a, b: a / (1 + np.exp(-b)),
    "((1 + |{}|)^tanh({}))": lambda a, b: (1 + abs(a)) ** np.tanh(b),
    "leaky_relu({}, 0.2)": lambda a: np.maximum(a, 0.2 * a),
    "elu({})": lambda a: np.where(a > 0, a, np.expm1(np.minimum(a, 0))),
    "erf({})": np.vectorize(math.erf),
    "(-{})": np.negative,
    "(0.5 * {} - 2)": lambda a: a / 2 - 2,
    "(1 - {} / 3)": lambda a: 1 - a / 3,
    "tanh({})^3": lambda a: np.tanh(a) ** 3,
    "(2 + abs({}))^-2": lambda a: (2 + abs(a)) ** -2,
    "(1 + abs({}))^0.3": lambda a: (1 + abs(a)) ** 0.3,
    "(3 / sqrt(1 + abs({})))": lambda a: 3 / np.sqrt(1 + abs(a)),
    "rsqrt(2 + relu({}))": lambda a: (2 + np.maximum(a, 0)) ** -0.5,
    "exp(-abs({}))": lambda a: np.exp(-abs(a)),
    "ln(1 + exp({}))": lambda a: np.log1p(np.exp(a)),
    "clamp({}, -1, 0.5)": lambda a: np.clip(a, -1, 0.5),
    "gelu({})": lambda a: a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))),
}
ROW_FORMS = {
    "({} - max({} + x))": lambda a, b, x: a - (b + x).max(-1, keepdims=True),
    "(mean({} * x) * {})": lambda a, b, x: (a * x).mean(-1, keepdims=True) * b,
    "(tanh(min({} - x)) - {})": lambda a, b, x: np.tanh((a - x).min(-1, keepdims=True)) - b,
    "({} / sum(1 + |{} * x|))": lambda a, b, x: a / (1 + abs(b * x)).sum(-1, keepdims=True),
    "softmax({} + {} - x)": lambda a, b, x: softmax(a + b - x),
}


def random_formula(rng, inputs, rows):
    """Text, and its value. Parts are drawn from those made so far, so that many are shared."""
    parts = list(inputs.items())
    for _ in range(rng.randint(2, 7)):
        form = rng.choice(list(ROW_FORMS if rows and rng.random() < 0.4 else FORMS))
        chosen = [parts[-1], rng.choice([one for one in parts if len(one[0]) < 60])][: form.count("{}")]
        rng.shuffle(chosen)
        texts, values = zip(*chosen, strict=True)
        value = FORMS[form](*values) if form in FORMS else ROW_FORMS[form](*values, inputs["x"])
        parts.append((form.format(*texts), value))
    return parts[-1]


def drawn(seed):
    rng, rows = random.Random(seed), seed % 2
    tile = rng.choice([(16, 16), (3, 16), (1, 32)])
    shape = rng.randint(1, 40), rng.randint(1, tile[1] if rows else 40)
    values = np.random.default_rng(seed).uniform(-2, 2, (3, *shape)).astype(np.float32)
    inputs = dict(zip("xyz", values.astype(np.float64), strict=True))
    text, wanted = random_formula(rng, inputs, rows)
    return text, tile, inputs, wanted


@pytest.mark.parametrize("seed", range(120))
def test_a_random_formula_agrees_with_numpy_and_has_no_hazard(seed):
    text, tile, inputs, wanted = drawn(seed)
    operator = generate(text, tile)
    got, run = operator.run(*(inputs[name] for name in operator.inputs), cores=seed % 3 + 1)
    assert not run.hazards and not run.warnings
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=text)


@pytest.mark.parametrize("seed", range(200, 220))
@pytest.mark.slow
def test_the_check_finds_nothing_in_a_random_formula_but_its_own_troubles(seed):
    text, tile, _, _ = drawn(seed)
    outcomes = generate(text, tile).check(seed).outcomes
    unexplained = [one for one in outcomes if one.status != "ok" and " overflows " not in one.remark]
    assert all(one.status == "note" and " loses its digits " in one.remark for one in unexplained), text


def without(items, gone):
    """A barrier alone, or every set and wait of one flag."""
    return [
        pto.Loop(item.index, without(item.body, gone)) if isinstance(item, pto.Loop) else item
        for item in items
        if not (isinstance(item, pto.Sync) and item.reason is gone)
    ]


def has_hazard(program, depth):
    size, tile = Size(32, 16, depth), Size(16, 16, 16 if program.is_product else 1)
    inputs = [np.ones((size.along(one.down), size.along(one.across)), np.float32) for one in program.inputs]
    try:
        runner.run(program, "kernel", inputs, size, tile, "float", 1)
    except pto.HazardError:
        return True
    return False


@pytest.mark.parametrize(
    "text",
    [
        "gelu",
        "softmax",
        "matmul",
        "x",
        "layernorm",
        "x > y",
        "relu(a @ b + bias)",
        *(drawn(s)[0] for s in range(300, 310)),
    ],
)
@pytest.mark.slow
def test_removing_any_flag_or_barrier_is_reported(text):
    program = generate(text)._program
    depths = (16, 48) if program.is_product else (1,)
    reasons = {item.reason for item in flatten(program.items) if isinstance(item, pto.Sync)}
    assert len(reasons) >= 2 and not any(has_hazard(program, depth) for depth in depths)
    for reason in reasons:
        broken = replace(program, items=without(program.items, reason))
        assert any(has_hazard(broken, depth) for depth in depths), reason


@pytest.mark.parametrize("seed", range(8))
def test_a_product_of_random_sizes(seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.integers(1, 70, 3)
    a, b = (
        rng.integers(-9, 9, shape).astype(np.float16 if seed % 2 else float) for shape in [(m, k), (k, n)]
    )
    operator = generate("f(b, a) = a @ b", tile=(16, 32, 16))
    np.testing.assert_array_equal(operator(b, a, cores=seed % 3 + 1), a.astype(float) @ b.astype(float))
