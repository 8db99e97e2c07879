"""The model and the records, against the real package."""

import dataclasses
import os
import re
import subprocess
import sys

import pytest
import torch

from tilewise import judge
from tilewise.tilelang import Grid, count, lower, package, records

SIGN = """@tilelang.jit
def sign(Out, block_M, block_N, grid=None):
    M, N = T.const("M, N")
    Out: T.Tensor((M, N), T.int32)
    shape = (T.ceildiv(N, block_N), T.ceildiv(M, block_M)) if grid is None else grid
    with T.Kernel(*shape) as (bx, by):
        for i, j in T.Parallel(block_M, block_N):
            Out[by * block_M + i, bx * block_N + j] = T.get_block_binding(1) * shape[0] + bx
"""
GRIDS = [Grid(1000, 700, 256, 128), Grid(1000, 700, 256, 128, launched=(4, 6)), Grid(33, 64, 16, 32)]


@pytest.mark.parametrize(("asked", "recorded"), records.read(), ids=lambda one: getattr(one, "kernel", ""))
def test_a_record_is_what_the_package_generates(real, define, asked, recorded, capfd):
    settings = {name: eval(value, {"torch": torch}) for name, value in asked.settings.items()}
    assert lower(define(asked.python), asked.target, **settings) == recorded, (
        "Run scripts/record_tilelang.py."
    )
    assert capfd.readouterr() == ("", "")


def test_a_setting_at_its_default_needs_no_record_of_its_own(shim, define):
    asked, recorded = records.read()[0]
    source = define(asked.python).compile(N=4096, block=256).get_kernel_source()
    assert source == f"// Recorded from TileLang {package.VERSION}, for sm_90; not run\n{recorded.source}"
    with pytest.raises(LookupError, match=r"no record of this kernel.*pip install tilelang"):
        define(asked.python).compile(N=4096, block=128).get_kernel_source()


@pytest.mark.parametrize("hidden", [("cuda", "ascend"), ("ascend",)], ids=["macOS", "Windows"])
def test_a_build_that_lacks_a_generator_shows_the_records(real, pytestconfig, hidden):
    script = f"""
import runpy, tilelang, tvm_ffi
for name in {hidden}:
    for suffix in ("", "_without_compile"):
        tvm_ffi.remove_global_func(f"target.build.tilelang_{{name}}{{suffix}}")
import tilewise.tilelang
lower = tilewise.tilelang.lower
def shown(*args, **settings):
    listing = lower(*args, **settings)
    assert listing.recorded == (listing.target.replace("sm_75", "cuda").replace("sm_90", "cuda") in {hidden})
    assert listing.target == "ascend" or not listing.refusal
    return listing
tilewise.tilelang.lower = shown
runpy.run_path("notebooks/14_tilelang.py")
"""
    environment = os.environ | {"TILEWISE_BACKEND": "emulator"}
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=pytestconfig.rootpath,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "Ascend code, so that is shown from records" in run.stdout
    assert "1-D core grid" in run.stdout
    assert "Cannot find global function" not in run.stdout


def test_the_pins_agree(pytestconfig):
    for name in ("pyproject.toml", "requirements.txt"):
        pins = re.findall(r"tilelang==([\d.]+)", (pytestconfig.rootpath / name).read_text("utf-8"))
        assert pins == [package.VERSION]
    assert {listing.version for _, listing in records.read()} == {package.VERSION}


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_the_grid_the_model_and_the_package_give_each_element_one_owner(through_c, define, grid):
    sign = define(SIGN)
    settings = {"block_M": grid.block_M, "block_N": grid.block_N, "grid": grid.launched}
    drawn, modelled, compiled = (torch.full((grid.M, grid.N), -1, dtype=torch.int32) for _ in range(3))
    for p in grid:
        drawn[p.first_row : p.first_row + p.rows, p.first_column : p.first_column + p.columns] = p.number
    counts = count(sign, modelled, **settings)
    sign(compiled, **settings)
    assert torch.equal(drawn, compiled)
    assert torch.equal(modelled, compiled)
    assert grid.uncovered == (compiled < 0).sum()
    assert lower(sign, M=grid.M, N=grid.N, **settings).grid == (*grid.shape, 1) == (*counts.grid, 1)


def test_loads_past_either_end_give_zero_as_the_exercise_says(either, define):
    (source,) = re.findall(r"(?ms)^```py\n(.*?)^```", judge.find("put-the-guards-back").statement)
    memory, out = torch.randn(302), torch.full((302,), 7.0)
    x = memory[1:-1]
    define(source)(x, out[1:-1])
    padded = torch.nn.functional.pad(x, (1, 1))
    torch.testing.assert_close(out[1:-1], (padded[:-2] + 2 * x + padded[2:]) / 4)
    assert out[0] == out[-1] == 7


def test_a_grid_of_four_dimensions_is_refused_by_both_in_silence(real, define, capfd):
    four = define("""@tilelang.jit
def four(Out):
    Out: T.Tensor((1,), T.int32)
    with T.Kernel(2, 2, 2, 2):
        Out[0] = 1
""")
    listing = lower(four)
    assert "<= 3" in listing.refusal
    assert listing.refusal in repr(listing)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ValueError, match="not 4"):
        count(four, torch.ones(1, dtype=torch.int32))


def test_the_compilers_warnings_are_printed_and_stay_off_stderr(real, define, capfd):
    uncleared = define("""@tilelang.jit
def uncleared(Out):
    Out: T.Tensor((128,), T.float32)
    with T.Kernel(1):
        tile = T.alloc_fragment((128,), T.float32)
        T.copy(tile, Out)
""")
    out = torch.zeros(128)
    lower(uncleared)
    output = capfd.readouterr()
    assert "tile" in output.out
    assert output.err == ""
    count(uncleared, out)
    assert out.isnan().all()


def test_a_record_is_found_whatever_the_comments_but_not_after_an_edit(shim, define):
    asked, recorded = records.read()[0]
    found = lower(define(asked.python + "    # A note.\n"), N=4096)
    assert found == dataclasses.replace(recorded, recorded=True)
    assert repr(found).startswith("// Recorded from TileLang")
    for source, size in ((asked.python.replace("2 *", "3 *"), 4096), (asked.python, 4097)):
        with pytest.raises(LookupError, match="pip install tilelang"):
            lower(define(source), N=size)


def test_the_listings_show_what_the_chapter_says():
    shown = {(one.kernel, one.target, *asked.settings.values()): one for asked, one in records.read()}
    whole, even, odd = (shown["scale_kernel", "sm_90", n] for n in ("4096", "1000", "1001"))
    assert (whole.grid, whole.threads) == ((16, 1, 1), (128, 1, 1))
    assert [("if (" in one.body, "float2" in one.body) for one in (whole, even, odd)] == [
        (False, True),
        (True, True),
        (True, False),
    ]
    assert "blockIdx.x * 256 + threadIdx.x * 2" in whole.body
    assert "< 125" in even.body
    rows = shown["scale_kernel", "sm_90", "4096", "(64, 2)"]
    assert rows.threads == (64, 2, 1)
    assert "threadIdx.y" not in rows.body
    indices = re.findall(r"= (.*);", shown["indices_kernel", "sm_90"].body)
    assert indices == ["blockIdx.x", "blockIdx.y", "blockIdx.z", "blockIdx.y", "threadIdx.y"]
    t4, h100 = (shown["matmul_kernel", target, "1000", "704"] for target in ("sm_75", "sm_90"))
    assert {(one.grid, one.shared_bytes) for one in (t4, h100)} == {((6, 4, 1), 49_152)}
    assert (t4.threads[0], h100.threads[0]) == (256, 384)
    assert "1-D core grid" in shown["npu_copy_kernel", "ascend", "(6, 4)"].refusal
    assert "'threads'" in shown["npu_threads_kernel", "ascend"].refusal
    assert "thread" not in shown["npu_copy_kernel", "ascend", "(16,)"].body
