"""LayerNorm on the emulator: both passes, their refusals, and the operator that joins them."""

import os
import runpy
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import pytest
import torch

import tilewise
from tilewise import bench
from tilewise.bench import catalog
from tilewise.bench.checking import check_case
from tilewise.bench.spec import Case
from tilewise.emulator.host.modules import modules

FORWARD, BACKWARD = catalog.load_spec("layernorm"), catalog.load_spec("layernorm_backward")
SMALL = Case((3, 5))


def load(op, version, name):
    with pytest.MonkeyPatch.context() as patch:
        for module, stand_in in modules().items():
            patch.setitem(sys.modules, module, stand_in)
        return runpy.run_path(str(catalog.Kernel(op, "triton", version).path))[name]


@pytest.fixture(scope="module", params=["1_row", "2_tail"])
def forward(request):
    return load("layernorm", request.param, "layernorm_forward")


@pytest.fixture(scope="module", params=["1_atomic", "2_partial"])
def backward(request):
    return load("layernorm_backward", request.param, "layernorm_backward")


@pytest.fixture(scope="module")
def with_parts():
    return load("layernorm_backward", "2_partial", "layernorm_backward")


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings(action="error"):
        yield


@pytest.mark.parametrize("eps", [0, 1e-5, 0.5])
def test_the_forward_pass_saves_what_pytorch_saves(forward, eps):
    x, weight, bias = FORWARD.make_inputs(Case((2, 3, 7)), "cpu")
    y, mean, rstd = torch.native_layer_norm(x, (7,), weight, bias, eps)
    torch.testing.assert_close(forward(x, weight, bias, eps), (y, mean[..., 0], rstd[..., 0]))


def test_a_constant_row_gives_the_bias(forward):
    _, weight, bias = FORWARD.make_inputs(SMALL, "cpu")
    assert torch.equal(forward(torch.full((5,), 3.0), weight, bias)[0], bias)


def test_both_passes_take_the_widest_row_and_parameters_that_are_views(forward, backward):
    dy, x, weight, _, _ = BACKWARD.make_inputs(Case((2, 16_384)), "cpu")
    weight = weight.repeat_interleave(2)[::2]
    y, mean, rstd = forward(x, weight, weight[:1].expand(16_384))
    torch.testing.assert_close(y, FORWARD.reference(x, weight, weight[:1].expand(16_384)))
    saved = (dy[:1].expand(2, -1), x, weight, mean, rstd)
    torch.testing.assert_close(backward(*saved), BACKWARD.reference(*saved))


@pytest.mark.parametrize("programs", [1, 4, 129, 1000])
def test_partial_sums_are_right_and_cost_what_they_should_for_any_grid(with_parts, programs):
    case = Case((130, 17), torch.float16)
    with tilewise.emulate() as trace:
        check_case(BACKWARD, partial(with_parts, programs=programs), case, "cpu")
    used = min(programs, 130)
    weights, parts = (used - 1) * 17 * 2, used * 2 * 17 * 4
    assert trace.launches[0].size == used
    assert trace.counts.bytes_moved == BACKWARD.bytes_moved(case) + weights + 2 * parts


@pytest.mark.parametrize("case", BACKWARD.checks, ids=lambda case: case.name)
def test_the_reference_gives_what_autograd_gives(case):
    dy, x, weight, mean, rstd = (t.double() for t in BACKWARD.make_inputs(case, "cpu"))
    leaves = [t.clone().requires_grad_() for t in (x, weight, weight)]
    expected = torch.autograd.grad(FORWARD.reference(*leaves), leaves, dy)
    torch.testing.assert_close(BACKWARD.reference(dy, x, weight, mean + 1, rstd + 1), expected)


def test_the_timed_peer_computes_the_same_three_gradients():
    check_case(BACKWARD, BACKWARD.peer, Case((37, 77)), "cpu")


def test_the_specs_catch_the_chapters_mistakes():
    def shortcut(x, weight, bias):
        mean = x.mean(-1, keepdim=True)
        return (x - mean) * ((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5).rsqrt() * weight + bias

    def one_road(dy, x, weight, mean, rstd):
        return rstd[:, None] * dy * weight, *BACKWARD.peer(dy, x, weight, mean, rstd)[1:]

    check_case(FORWARD, shortcut, Case((3, 1025)), "cpu")
    with pytest.raises(bench.WrongResult):
        check_case(FORWARD, shortcut, Case((3, 1025), values="negative"), "cpu")
    with pytest.raises(bench.WrongResult):
        check_case(BACKWARD, one_road, Case((3, 1025), values="large"), "cpu")


BAD_X = [
    ({"x": torch.ones(3, 5).double()}, TypeError, "not torch.float64"),
    ({"x": torch.ones(())}, ValueError, "1 to 16,384 columns"),
    ({"x": torch.ones(3, 0)}, ValueError, "1 to 16,384 columns"),
    ({"x": torch.ones(1, 16_385)}, ValueError, "1 to 16,384 columns"),
    ({"x": torch.ones(5).expand(2**31, 5)}, ValueError, r"2\*\*3"),
    ({"weight": torch.ones(4)}, ValueError, "weight"),
    ({"weight": torch.ones(5).half()}, ValueError, "weight"),
    ({"weight": torch.ones(5, device="meta")}, ValueError, "weight"),
    ({"weight": torch.ones(5, requires_grad=True)}, ValueError, "autograd cannot see"),
]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        *BAD_X,
        ({"bias": torch.ones(1, 5)}, ValueError, "bias"),
        *(({"eps": eps}, ValueError, "eps must be") for eps in (-1, torch.nan)),
    ],
)
def test_the_forward_pass_refuses(forward, change, error, message):
    given = dict(zip(("x", "weight", "bias"), FORWARD.make_inputs(SMALL, "cpu"), strict=True))
    with pytest.raises(error, match=message):
        forward(**given | change)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        *BAD_X,
        ({"dy": torch.ones(5, 3)}, ValueError, "dy must be"),
        ({"mean": torch.ones(3).half()}, ValueError, "mean must be"),
        ({"rstd": torch.ones(2)}, ValueError, "rstd must be"),
    ],
)
def test_the_backward_pass_refuses(backward, change, error, message):
    given = dict(zip(("dy", "x", "weight", "mean", "rstd"), BACKWARD.make_inputs(SMALL, "cpu"), strict=True))
    with pytest.raises(error, match=message):
        backward(**given | change)


@pytest.mark.parametrize("programs", [0, 32_769])
def test_an_impossible_grid_is_refused(with_parts, programs):
    with pytest.raises(ValueError, match="programs must be"):
        with_parts(*BACKWARD.make_inputs(SMALL, "cpu"), programs=programs)


def test_the_operator_passes_opcheck_compiles_and_trains_with_no_triton_and_in_silence(tmp_path):
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("use_layernorm_operator.py")],
        env={**os.environ, "TILEWISE_BACKEND": "emulator", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith("All agree.\n")
