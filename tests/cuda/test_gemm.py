"""Chapter 19's seven GEMMs: their edges, their launcher, their registers, and the counts that it states."""

import functools
import runpy

import pytest
import torch
from tilewise.kernels.matmul.cuda_launcher import matmul
from tilewise.kernels.matmul.spec import FP32_VERSIONS

import tilewise
from tilewise import cuda, judge
from tilewise.bench.catalog import Kernel
from tilewise.cuda import nvcc, toolchain

SHAPE = 128, 128, 32
FMAS = 128 * 128 * 32


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("TILEWISE_BACKEND", "emulator")


@functools.cache
def host_of(version):
    (host,) = cuda.load(Kernel("matmul", "cuda", version).path).functions.values()
    return host


def whole_numbers(*shape):
    """Their products and sums are exact in fp32, in any order."""
    return torch.randint(-9, 10, shape, generator=torch.Generator().manual_seed(sum(shape))).float()


@functools.cache
def trace(version, m, n, k):
    with cuda.watch() as launches:
        host_of(version)(torch.ones(m, k), torch.ones(k, n), torch.empty(m, n), m, n, k)
    return launches[0]


def floats_loaded(launch):
    loads = [site for site in launch.sites if site.kind == "load"]
    return tuple(sum(int(s.size.sum()) for s in loads if s.space == at) // 4 for at in ("global", "shared"))


@pytest.mark.parametrize("version", FP32_VERSIONS[:4])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (129, 3, 7), (3, 131, 9), (33, 31, 65)])
def test_the_scalar_versions_need_no_padding(version, m, n, k):
    a, b, c = whole_numbers(m, k), whole_numbers(k, n), torch.full((m, n), torch.nan)
    host_of(version)(a, b, c, m, n, k)
    assert torch.equal(c, a @ b)


@pytest.mark.parametrize("version", FP32_VERSIONS[4:])
def test_a_misaligned_view_faults_unless_the_launcher_copies_it(version):
    a, b = whole_numbers(41)[1:].view(5, 8), whole_numbers(99)[3:].view(8, 12)
    assert torch.equal(matmul(host_of(version), a, b), a @ b)
    with pytest.raises(tilewise.KernelFault, match="align"):
        host_of(version)(a, b, torch.empty(5, 12), 5, 12, 8)


def meta(*shape):
    return torch.empty(shape, device="meta")


@pytest.mark.parametrize(
    ("a", "b", "error", "message"),
    [
        (torch.ones(2, 3), torch.ones(4, 2), ValueError, r"not \[2, 3\] and \[4, 2\]"),
        (torch.ones(3), torch.ones(3, 2), ValueError, "must be M×K"),
        (torch.ones(2, 0), torch.ones(0, 2), ValueError, "neither empty"),
        (torch.ones(2, 2), torch.ones(2, 2).half(), TypeError, "but b is torch.float16"),
        (torch.ones(2, 2).half(), torch.ones(2, 2).half(), TypeError, "float32"),
        (torch.ones(2, 2), meta(2, 2), TypeError, "on meta"),
        (torch.ones(2, 2, requires_grad=True), torch.ones(2, 2), ValueError, "no backward pass"),
        (meta(2**15 + 1, 4), meta(4, 2**15), ValueError, r"2\*\*30 elements"),
        (meta(2**15, 2**15 + 1), meta(2**15 + 1, 4), ValueError, r"2\*\*30 elements"),
        (meta(500_001, 4), meta(4, 4), ValueError, "500,000 rows"),
    ],
)
def test_the_launcher_refuses(a, b, error, message):
    with pytest.raises(error, match=message):
        matmul(host_of("7_buffered"), a, b)


@pytest.mark.slow
@pytest.mark.skipif(toolchain.find_nvcc() is None, reason="needs nvcc")
@pytest.mark.parametrize("arch", [75, 90])
@pytest.mark.parametrize("version", FP32_VERSIONS[3:])
def test_a_register_tile_does_not_spill(version, arch):
    (needs,) = nvcc.registers(toolchain.find_nvcc(), host_of(version).module.source, arch).values()
    assert needs.spilled_bytes == 0
    assert needs.registers > (128 if version >= "6" else 64), "The sums are not in registers."


@pytest.mark.parametrize(("version", "a", "b"), [("1_naive", 32, 1), ("2_coalesced", 1, 4)])
def test_the_sectors_of_a_request(version, a, b):
    sectors = {site.array: site.sectors / site.requests for site in trace(version, 32, 32, 32).sites}
    assert (sectors["a"], sectors["b"]) == (a, b)


@pytest.mark.parametrize(
    ("version", "of_global", "of_shared", "barriers"),
    [
        ("3_shared", 16, 0.5, 32),
        ("4_registers", 64, 4, 8),
        ("5_vectorized", 64, 4, 4),
        ("6_warps", 64, 16 / 3, 4),
        ("7_buffered", 64, 16 / 3, 2),
    ],
)
def test_the_reuse_and_the_barriers(version, of_global, of_shared, barriers):
    launch = trace(version, *SHAPE)
    assert [FMAS / floats for floats in floats_loaded(launch)] == pytest.approx([of_global, of_shared])
    assert launch.barriers == barriers
    assert not any(site.conflicts for site in launch.sites if site.kind == "load")


def test_vectors_need_about_a_quarter_of_the_requests():
    scalar, vector = (sum(site.requests for site in trace(v, *SHAPE).sites) for v in FP32_VERSIONS[3:5])
    assert (scalar, vector) == (5120, 1376)


def test_version_7_races_in_one_buffer():
    host = host_of("7_buffered")
    assert host.source == Kernel("matmul", "cuda", "7_buffered").path.read_text("utf-8")
    broken = cuda.compile(host.source.replace("now ^= 1", "now = 0")).gemm_buffered
    matmul(broken, torch.ones(4, 16), torch.ones(16, 4))  # One iteration overwrites nothing.
    with pytest.raises(tilewise.KernelFault, match="race on a_tile"):
        matmul(broken, torch.ones(4, 17), torch.ones(17, 4))


@pytest.mark.parametrize(
    ("version", "tiles"),
    [("3_shared", (32, 32, 1, 1)), ("4_registers", (128, 8, 8, 8)), ("6_warps", (128, 16, 8, 16))],
)
def test_the_exercise_on_loads_counts_what_the_kernels_do(version, tiles):
    truth = runpy.run_path(str(judge.find("gemm-loads").folder / "cases.py"))["truth"]
    assert floats_loaded(trace(version, 131, 36, 20)) == truth(131, 36, 20, *tiles)
