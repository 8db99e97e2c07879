"""A statement's limits decide the hardest cases: every axis at its bound, and the ends of the values."""

import math

import pytest
import torch

from tilewise import judge
from tilewise.core.language import CasePlan
from tilewise.judge.cases import Cases
from tilewise.judge.evaluate import load
from tilewise.judge.limits import FP32_MAX, Limits
from tilewise.judge.spec import Case

COMPUTATIONS = [one for one in judge.exercises().values() if one.kind != "predict"]


@pytest.mark.parametrize("exercise", COMPUTATIONS, ids=lambda exercise: exercise.name)
def test_every_exercise_has_a_case_at_each_bound_and_at_each_end_of_its_values(exercise):
    evaluation, limits = load(exercise), exercise.limits
    cases = Cases(evaluation.spec, limits, evaluation.language.plan)
    tops = [ladder[-1].shape for ladder in cases.ladders()]
    for axis, bound in enumerate(limits.sizes.values()):
        assert max(shape[axis] for shape in tops) == bound
    most = limits.product or math.prod(limits.sizes.values())
    assert 0.95 * most <= math.prod(tops[-1][: len(limits.sizes)]) <= most
    assert all(limits.allows(case.shape) for ladder in cases.ladders() for case in ladder)
    assert len({case.edge for case in cases.for_blocks(evaluation.language.plan.first_blocks)}) == 6


@pytest.mark.parametrize("layout", ["contiguous", "strided", "transposed"])
@pytest.mark.parametrize(("low", "high"), [(-60, 60), (-FP32_MAX, FP32_MAX), (-1, 1000)])
def test_values_reach_the_ends_of_the_range_and_never_pass_them(low, high, layout):
    def draw(edge, values="normal"):
        return Case((7, 9), values=values, layout=layout, value_range=(low, high), edge=edge).random(
            torch.Generator().manual_seed(1)
        )

    middle = (low + high) / 2
    assert draw("lowest values").min() == low and draw("lowest values").max() < middle
    assert draw("highest values").max() == high and draw("highest values").min() > middle
    both = draw("values from both ends")
    assert (both.min(), both.max()) == (low, high)
    assert 0 < draw("some zeros").count_nonzero() < 63 and not draw("all zeros").any()
    assert low <= draw(None, "large").min() and draw(None, "large").max() <= high
    assert both.is_contiguous() == (layout == "contiguous")


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ({"sizes": {"n": 2000}}, "1 ≤ `n` ≤ 2,000."),
        ({"sizes": {"n": 9}, "values": "finite"}, "1 ≤ `n` ≤ 9.\nAn input may hold any finite value."),
        (
            {"sizes": {"a": 50, "b": 8}, "product": 100, "values": [-1e38, 2.5e9]},
            "1 ≤ `a` ≤ 50; 1 ≤ `b` ≤ 8; `a` × `b` ≤ 100.\nInput values run from −10³⁸ to 2.5 × 10⁹.",
        ),
        ({"sizes": {"n": 1}, "values": [0.5, 1000]}, "1 ≤ `n` ≤ 1.\nInput values run from 0.5 to 1,000."),
    ],
)
def test_the_limits_are_written_out(table, text):
    assert str(Limits.from_table(table)) == f"**Limits:** {text}"
    assert all(Limits.from_table(table).ladders())


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("values = [0, 1]", "must give sizes"),
        ("sizes = { n = 9 }\nlargest = 9", "may give product and values"),
        ("sizes = 9", "integers from 1"),
        ("sizes = {}", "integers from 1"),
        ("sizes = { n = 1e6 }", "integers from 1"),
        ("sizes = { n = 0 }", "integers from 1"),
        ("sizes = { n = 9 }\nproduct = 8", "greater than the product"),
        ("sizes = { n = 9 }\nvalues = [1, -1]", "two fp32 numbers in order"),
        ("sizes = { n = 9 }\nvalues = [-inf, inf]", "two fp32 numbers in order"),
        ("sizes = { m = 9, n = 9 }", "fewer axes"),
    ],
)
def test_a_mistake_in_the_limits_is_named(make_exercise, table, words):
    spec = 'Computation(signatures=("x,",), inputs=lambda c, d: {"x": d()}, outputs=("x",), reference=abs)'
    path = make_exercise(spec) / "statement.md"
    text = path.read_text().replace("format = 1", "format = 2")
    path.write_text(text.replace("order = 1", f"order = 1\n[limits]\n{table}"))
    with pytest.raises(judge.ExerciseError, match=words):
        judge.judge("made-up", lambda x: None)


def test_an_exercise_with_no_limits_gets_no_case_that_it_did_not_ask_for():
    cases = Cases(load(judge.find("vector-add")).spec, None, CasePlan())
    assert not any(case.edge or case.value_range for case in cases.for_blocks([4, 1024]))
    assert [ladder[-1].elements for ladder in cases.ladders()] == [67_108_865]


ROWS = """
@triton.jit
def kernel(x, out, n_cols, BLOCK: tl.constexpr):
    row, columns = tl.program_id(AXIS), tl.arange(0, BLOCK)
    scores = tl.load(x + row * n_cols + columns, mask=columns < n_cols, other=PADDING)
    scores -= tl.max(scores)
    tl.store(out + row * n_cols + columns, scores - tl.log(tl.sum(tl.exp(scores))), mask=columns < n_cols)
def solve(x, out, n_rows, n_cols):
    CHECK
    kernel[GRID](x, out, n_cols, WIDTH)
"""
RIGHT = {"AXIS": "0", "PADDING": "-float('inf')", "CHECK": "pass", "GRID": "(n_rows,)", "WIDTH": "1024"}


@pytest.mark.parametrize(
    ("change", "reason", "words"),
    [
        ({}, "", "passed"),
        ({"PADDING": "-900"}, "wrong", "lowest values"),
        ({"AXIS": "1", "GRID": "(1, n_rows)"}, "compile", "a GPU cannot launch the grid (1, 10000000)"),
        ({"GRID": "(min(n_rows, 65535),)"}, "unwritten", "No program wrote out[65535, 0]"),
        ({"CHECK": "assert n_rows < 2**23"}, "exception", "shape (10000000, 1)"),
        ({"CHECK": "assert x.device.type == 'cuda'"}, "", "passed"),
        ({"CHECK": "if n_cols > 9999 or not x.is_cuda: raise ValueError"}, "", "passed"),
        ({"CHECK": "torch.cuda.get_device_properties(0)"}, "", "passed"),
        ({"CHECK": "assert x.is_cuda and n_rows < 2**23"}, "exception", "shape (10000000, 1)"),
        ({"CHECK": "assert torch.cuda.device_count() > 1"}, "unsupported", "may well be right"),
        ({"CHECK": "assert x.device == out.device and n_cols > 1"}, "exception", "shape (1, 1)"),
    ],
)
def test_a_row_kernel_meets_every_bound(verdict_on, change, reason, words):
    if reason == "unsupported" and torch.cuda.is_available():
        pytest.skip("needs a machine with no GPU")
    source = ROWS
    for name, text in (RIGHT | change).items():
        source = source.replace(name, text)
    verdict = verdict_on(source, "log-softmax")
    assert verdict.reason == reason and words in str(verdict), str(verdict)


@pytest.mark.parametrize("name", ["pad", "find-the-owner"])
def test_one_answer_gets_one_verdict(name):
    source = judge.find(name).solution.replace("other=fill", "other=0").replace("//", "% 500 //")
    first, second = (judge.judge(name, judge.solve_from(source), gpu=False) for _ in range(2))
    assert first.reason == "wrong" and first == second
