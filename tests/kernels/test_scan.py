"""The scan: its carries at every depth, its traffic and its refusals, on the emulator."""

import runpy
import sys

import pytest
import torch

import tilewise
from tilewise import bench
from tilewise.bench import catalog
from tilewise.bench.checking import check_case
from tilewise.emulator.host.modules import modules

pytestmark = pytest.mark.filterwarnings("error::tilewise.KernelWarning")

SPEC = catalog.load_spec("scan")


def load(version):
    with pytest.MonkeyPatch.context() as patch:
        for module, stand_in in modules().items():
            patch.setitem(sys.modules, module, stand_in)
        return runpy.run_path(str(catalog.Kernel("scan", "triton", version).path))


@pytest.fixture(scope="module")
def scan():
    return load("1_carry")["scan"]


@pytest.mark.parametrize("n", [0, 1, 4, 5, 128, 129, 133, 1000])
def test_look_back_is_right_within_and_across_its_windows(n):
    x = torch.arange(1.0, n + 1) - 300
    assert torch.equal(load("2_lookback")["scan"](x, block_size=4), x.cumsum(0))


@pytest.mark.parametrize("last_total", [None, 0, 37, 38, 69])
def test_look_back_adds_the_sums_back_to_the_nearest_total(last_total):
    kinds = torch.ones(70, dtype=torch.int64)
    values = -torch.arange(70.0) - 1
    if last_total is not None:
        kinds[last_total], kinds[: last_total // 2] = (
            2,
            0,
        )  # It must not wait for blocks that it does not need.
    states = kinds << 32 | values.view(torch.int32).long() & 0xFFFFFFFF
    with pytest.MonkeyPatch.context() as patch:
        for module, stand_in in modules().items():
            patch.setitem(sys.modules, module, stand_in)
        import triton
        import triton.language as tl
    look_back = load("2_lookback")["look_back"]

    @triton.jit
    def carry_kernel(states_ptr, out_ptr, block):
        tl.store(out_ptr, look_back(states_ptr, block, 32))

    out = torch.empty(1)
    carry_kernel[(1,)](states, out, 70)
    assert out.item() == values[last_total:].sum().item()


@pytest.mark.parametrize(("n", "launches"), [(0, 0), (1, 1), (4, 1), (5, 3), (16, 3), (17, 5), (1000, 9)])
def test_the_carries_are_right_at_every_depth(scan, n, launches):
    x = torch.arange(1.0, n + 1)
    with tilewise.emulate() as trace:
        assert torch.equal(scan(x, block_size=4), x * (x + 1) / 2)
    assert len(trace.launches) == launches


def test_it_moves_twelve_bytes_an_element_and_little_more(scan):
    with tilewise.emulate() as trace:
        scan(torch.ones(100_000))
    assert 12 < trace.counts.bytes_moved / 100_000 < 12.01


@pytest.mark.parametrize(
    ("x", "block_size", "error", "message"),
    [
        (torch.ones(4).double(), 4, TypeError, "not torch.float64"),
        (torch.ones(4, requires_grad=True), 4, ValueError, "no backward pass"),
        (torch.ones(2, 2), 4, ValueError, r"not shape \(2, 2\)"),
        (torch.ones(1).expand(2**31 + 1), 4, ValueError, "up to 2"),
        *((torch.ones(4), size, ValueError, f"from 2 up, not {size}") for size in (-4, 0, 1, 1000)),
    ],
)
@pytest.mark.parametrize("version", ["1_carry", "2_lookback"])
def test_what_it_cannot_do_is_refused(version, x, block_size, error, message):
    with pytest.raises(error, match=message):
        load(version)["scan"](x, block_size)


@pytest.mark.parametrize("case", [case for case in SPEC.checks if case.elements], ids=lambda case: case.name)
def test_the_tolerance_takes_a_plain_loop_but_not_a_scan_that_is_one_behind(case):
    check_case(SPEC, lambda x: torch.tensor(x.numpy().cumsum()), case, "cpu")
    with pytest.raises(bench.WrongResult):
        check_case(SPEC, lambda x: x.cumsum(0) - x, case, "cpu")
