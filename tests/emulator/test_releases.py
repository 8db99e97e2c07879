"""What only some releases accept. Each row's releases are those whose own compiler refused it."""

import collections

import pytest
import torch

import tilewise
from tilewise.core.checks import ENFORCED, setting

PARAMETERS = "out, pair, SHAPE: tl.constexpr, NAMED: tl.constexpr"
HELPERS = """
GLOBAL = tl.constexpr((2, 4))
@triton.jit
def area(shape):
    rows, cols = shape
    return rows * cols
@triton.jit
def times(a, b):
    return a * b
@triton.jit
def by_word(x, KIND: tl.constexpr = "double"):
    return x * 2
@triton.jit
def by_wrapped_word(x, KIND: tl.constexpr = tl.constexpr("double"), D: tl.constexpr = tl.int32, E=None):
    return x * 2
@triton.jit
def by_bare_word(x, KIND="double"):
    return x * 2
@triton.jit
def by_tuple(x, BY: tl.constexpr = (2, 1)):
    return x * BY[0]
"""
ALL = ["3.6", "3.7", "3.8", "3.9"]
ROWS = [
    ("a, b = SHAPE; v = a * b", ALL[:2]),
    ("a, b = NAMED; v = a * b", ALL[:2]),
    ("t = SHAPE; v = t[0] * t[1]", ALL[:2]),
    ("T: tl.constexpr = SHAPE; v = area(T)", ALL[:2]),
    ("v = times(*SHAPE)", ALL[:2]),
    ("v = area(SHAPE[:2])", ALL[:2]),
    ("v = area([n for n in SHAPE])", ALL[:2]),
    ("a, b, c = SHAPE + (1,); v = a * b", ALL[:2]),
    ("v = area(GLOBAL)", ALL),
    ("v = times(*GLOBAL)", ALL[:2]),
    ("v = SHAPE[0] * NAMED.cols", []),
    ("v = tl.sum(tl.full(SHAPE, 1, tl.int32))", []),
    ("T: tl.constexpr = (2, 4); v = area(T)", []),
    ("v = area(pair)", []),
    ("v = by_word(4)", ALL[:1]),
    ("v = by_tuple(4)", ALL[:1]),
    ("v = by_word(4, 'double')", []),
    ("v = by_wrapped_word(4)", []),
    ("v = by_bare_word(4, 'double')", ALL),
    ("v, a = 8, 1, 2", ALL[3:]),
]


def run(kernel):
    out = torch.zeros(1)
    kernel[(1,)](out, (2, 4), (2, 4), collections.namedtuple("Shape", "rows cols")(2, 4))
    return out.item()


@pytest.mark.parametrize(("body", "refusing"), ROWS)
def test_each_release_has_its_own_rule(build, monkeypatch, body, refusing):
    kernel = build(PARAMETERS, f"{body}\ntl.store(out, v)", HELPERS)
    for release in ALL:
        monkeypatch.setenv("TILEWISE_TRITON", release)
        if release in refusing:
            with pytest.raises(tilewise.CompileError):
                run(kernel)
        else:
            assert run(kernel) == 8


@pytest.mark.parametrize("release", ["3.6", "3.9"])
@pytest.mark.parametrize(("body", "refusing"), [row for row in ROWS if row[1] not in ([], ALL)])
def test_the_judge_holds_an_answer_to_every_release(build, monkeypatch, body, refusing, release):
    monkeypatch.setenv("TILEWISE_TRITON", release)
    with setting(ENFORCED, True), pytest.raises(tilewise.CompileError) as caught:
        run(build(PARAMETERS, f"{body}\ntl.store(out, v)", HELPERS))
    assert f"Triton {' and '.join(refusing)} would refuse it" in caught.value.diagnostic.advice
    assert "TILEWISE_TRITON" not in caught.value.diagnostic.advice


def test_the_judge_accepts_a_block_pointer(build):
    body = "tl.store(tl.make_block_ptr(out, (1,), (1,), (0,), (1,), (0,)), 8.0)"
    with setting(ENFORCED, True):
        assert run(build(PARAMETERS, body)) == 8
