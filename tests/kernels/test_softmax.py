"""The softmax kernels on the emulator: their traffic, their extremes and their refusals."""

import runpy
import sys
import warnings

import pytest
import torch
from tilewise.kernels.softmax.spec import SPEC, formula

import tilewise
from tilewise import bench
from tilewise.bench import catalog
from tilewise.bench.checking import check_case
from tilewise.bench.spec import Case
from tilewise.emulator.host.modules import modules

VERSIONS = ("1_row", "2_online", "3_tile", "4_split")
each_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture(scope="module")
def ladder():
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in modules().items():
            patch.setitem(sys.modules, name, stand_in)
        paths = {version: catalog.Kernel("softmax", "triton", version).path for version in VERSIONS}
        return {version: runpy.run_path(str(path))["softmax"] for version, path in paths.items()}


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings(action="error"):
        yield


@pytest.mark.parametrize(
    ("version", "passes", "programs"), [("1_row", 2, 37), ("2_online", 3, 37), ("3_tile", 2, 3)]
)
def test_its_traffic_and_its_grid_are_as_the_chapter_says(ladder, version, passes, programs):
    with tilewise.emulate() as trace:
        check_case(SPEC, ladder[version], Case((37, 77), torch.float16), "cpu")
    assert (trace.counts.bytes_moved, trace.counts.programs) == (passes * 37 * 77 * 2, programs)


def test_the_eager_formula_is_five_kernels_and_four_times_the_bytes():
    case = Case((4, 4096))
    eager = bench.count_eager(formula, *SPEC.make_inputs(case, "cpu"))
    assert len(eager.ops) == 5
    assert eager.bytes_moved == pytest.approx(4 * SPEC.bytes_moved(case), rel=1e-3)


@each_version
def test_extreme_scores_give_what_pytorch_gives(ladder, version):
    inf, lowest = torch.inf, torch.finfo(torch.float32).min
    x = torch.tensor(
        [[-inf, -inf, 2], [lowest] * 3, [-inf, lowest, -inf], [3e38, -3e38, 0], [-inf] * 3, [0, inf, 1]]
    )
    x = torch.cat([x, torch.tensor([[1, torch.nan, 2]])])
    torch.testing.assert_close(ladder[version](x), x.softmax(-1), equal_nan=True)


@pytest.mark.parametrize("block_size", [1, 4, 16])
@pytest.mark.parametrize("version", ["2_online", "4_split"])
def test_merging_does_not_depend_on_where_the_maximum_or_the_ruled_out_scores_lie(
    ladder, version, block_size
):
    rising = 7 * torch.arange(19.0)
    x = torch.stack(
        [rising, -rising, rising.where(rising > 115, -torch.inf), rising.where(rising < 9, -torch.inf)]
    )
    torch.testing.assert_close(ladder[version](x, block_size), x.softmax(-1), rtol=1e-5, atol=1e-37)


@each_version
def test_views_and_the_widest_row_that_all_take(ladder, version):
    x = torch.randn(2, 32_768, generator=torch.Generator().manual_seed(0))
    for view in (x, x[:, 3:10], x[:, :14:2], x[:1, :5].expand(3, 5), x[:, :1].expand(2, 5)):
        torch.testing.assert_close(ladder[version](view), view.softmax(-1), rtol=1e-5, atol=0)


@each_version
@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (torch.ones(3).long(), TypeError, "not torch.int64"),
        (torch.ones(3).double(), TypeError, "not torch.float64"),
        (torch.ones(3, requires_grad=True), ValueError, "no backward pass"),
        (torch.ones(()), ValueError, r"not the shape \(\)"),
        (torch.ones(3, 0), ValueError, r"not the shape \(3, 0\)"),
        (torch.ones(1).expand(2**30 + 1), ValueError, "columns"),
        (torch.ones(1).expand(2**31, 1), ValueError, "rows"),
    ],
)
def test_what_it_cannot_do_is_refused(ladder, version, x, error, message):
    with pytest.raises(error, match=message):
        ladder[version](x)


@pytest.mark.parametrize("version", ["1_row", "3_tile"])
def test_a_row_that_would_spill_is_refused(ladder, version):
    with pytest.raises(ValueError, match="1 to 32,768 columns"):
        ladder[version](torch.ones(32_769))


@pytest.mark.parametrize("version", ["2_online", "3_tile", "4_split"])
@pytest.mark.parametrize("size", [0, -4, 1000, 2**16])
def test_an_impossible_block_is_refused(ladder, version, size):
    with pytest.raises(ValueError, match=f"power of two up to 32,768, not {size}"):
        ladder[version](torch.ones(3), size)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x.exp() / x.exp().sum(-1, keepdim=True),
        lambda x: torch.nn.functional.pad(x, (0, 1)).softmax(-1)[..., :-1],
        lambda x: formula(x.half()).to(x.dtype),
    ],
    ids=["no maximum", "padded with zero", "fp16 inside"],
)
def test_the_spec_catches_the_chapters_mistakes(mistake):
    with pytest.raises(bench.WrongResult):
        for case in (case for case in SPEC.checks if case.shape == (3, 1025)):
            check_case(SPEC, mistake, case, "cpu")
