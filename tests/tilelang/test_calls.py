"""The ways to call a kernel, and the arguments that are refused, with TileLang and with its stand-in."""

import math
import os
import subprocess
import sys

import pytest
import torch

from tilewise.core.emulation import totals
from tilewise.errors import UnsupportedError
from tilewise.tilelang import count, lower

SCALE = """@tilelang.jit
def scale(X, Y, block: int = 256):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, block)) as bx:
        for i in T.Parallel(block):
            Y[bx * block + i] = X[bx * block + i] * 2.0
"""
MAKER = """def make(N, factor=3.0):
    @T.prim_func
    def main(X: T.Tensor((N,), "float32"), Y: T.Tensor((N,), "float32")):
        with T.Kernel(T.ceildiv(N, 4)) as bx:
            for i in T.Parallel(4):
                Y[bx * 4 + i] = X[bx * 4 + i] * factor
    return main
"""


def test_a_compiled_kernel_runs_and_keeps_its_size(either, define):
    kernel = define(SCALE).compile(N=1000, block=128)
    x, y = torch.randn(1000), torch.empty(1000)
    assert kernel(x, y) is None
    assert torch.equal(y, 2 * x)
    assert count(kernel, x, y).grid == (8,)
    with pytest.raises(RuntimeError, match=r"but has \(999,\)\. The kernel is compiled for N = 1000"):
        kernel(x[1:], y[1:])
    with pytest.raises(TypeError, match=r"takes 2 arguments \(X, Y\), but is given 1"):
        kernel(x)


def test_its_source_is_the_cuda(real, define):
    scale = define(SCALE)
    assert scale.compile(N=4096).get_kernel_source() == lower(scale, N=4096).source
    assert "blockIdx.x" in scale.get_kernel_source(N=4096)


def test_compile_says_which_size_is_missing_or_unknown(either, define):
    with pytest.raises(ValueError, match="needs the size N"):
        define(SCALE).compile(block=4)
    with pytest.raises(TypeError, match="no parameter or size named blocks"):
        define(SCALE).compile(N=8, blocks=4)


@pytest.mark.parametrize("size", ["T.const", "T.dynamic"])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_short_tensor_is_refused_before_anything_is_written(either, define, size, compiled):
    scale, memory = define(SCALE.replace("T.const", size)), torch.zeros(1024)
    with pytest.raises(RuntimeError, match=r"Y is declared with shape \(1024,\), but has \(1000,\)"):
        (scale.compile(N=1024) if compiled else scale)(torch.ones(1024), memory[:1000])
    assert not memory.any()


@pytest.mark.slow
def test_so_it_is_in_a_kernel_that_names_the_c_target(through_c, define):
    scale = define(SCALE.replace("T.const", "T.dynamic").replace(".jit", '.jit(target="c")'))
    memory = torch.zeros(1024)
    with pytest.raises(RuntimeError, match=r"but has \(1000,\)"):
        scale(torch.ones(1024), memory[:1000])
    assert not memory.any()
    scale(torch.ones(1024), memory)
    assert (memory == 2).all()
    assert "blockIdx" not in scale.compile().get_kernel_source()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(4, 1), r"shape \(4,\), but has \(4, 1\)"),
        (torch.ones(4).half(), "declared as torch.float32"),
        (torch.ones(8)[::2], "contiguous"),
        ([1.0] * 4, "must be a tensor"),
        (torch.ones(4, device="meta"), "on one device"),
    ],
    ids=range(5),
)
def test_a_tensor_must_be_as_it_is_declared(either, define, x, message):
    with pytest.raises(TypeError, match=message):
        count(define(SCALE), x, torch.ones(4))


@pytest.mark.parametrize(
    "source",
    [
        f"@tilelang.jit(out_idx=[-1])\n{MAKER}kernel = make(10)",
        f'@tilelang.jit(out_idx=1, target="cuda")\n{MAKER}kernel = make.compile(T.dynamic("n"))',
        f"{MAKER}kernel = tilelang.compile(make(10), out_idx=[1])",
        f'{MAKER}kernel = tilelang.compile(make(T.dynamic("n")), -1)',
        f'@tilelang.autotune(configs=[{{"factor": 3.0}}])\n'
        f"@tilelang.jit(out_idx=[1])\n{MAKER}kernel = make(10)",
    ],
    ids=range(5),
)
def test_a_prim_func_returns_what_out_idx_names(either, define, source):
    x = torch.randn(10)
    assert torch.equal(define(source)(x), 3 * x)


def test_a_prim_func_keeps_the_globals_that_it_was_defined_with(either, define):
    kernel = define("""value = 1.0
@T.prim_func
def fill(Y: T.Tensor((1,), "float32")):
    with T.Kernel(1):
        Y[0] = value
value = 2.0
kernel = tilelang.compile(fill, out_idx=0)
""")
    assert kernel().item() == 1


def test_the_profiler_compares_and_times_nothing(either, define):
    profiler = define(f"{MAKER}kernel = tilelang.compile(make(10), out_idx=[1])").get_profiler()
    profiler.assert_allclose(lambda x: 3 * x)
    with pytest.raises(AssertionError, match="of 10 elements differ"):
        profiler.assert_allclose(lambda x: 3 * x + 1)
    with pytest.warns(UserWarning, match="no GPU to time"):
        assert math.isnan(profiler.do_bench())


def test_the_timer_can_tell_that_the_model_ran(either, define):
    before = totals["programs"]
    define(SCALE)(torch.ones(600), torch.ones(600))
    assert totals["programs"] == before + 3


@pytest.mark.slow
def test_what_is_too_much_for_the_model_goes_to_the_c_target(real, define):
    if not real.shutil.which(real.get_cplus_compiler() or ""):
        pytest.skip("There is no C++ compiler.")
    x, y = torch.randn(100_001), torch.empty(100_001)
    define(SCALE)(x, y, block=1)
    assert torch.equal(y, 2 * x)


def test_a_launch_that_the_model_gives_up_leaves_the_tensors_as_they_were(shim, define):
    y = torch.zeros(512)
    with pytest.raises(UnsupportedError, match=r"kernel\.py:14: .* no T\.dp4a"):
        define(f"{SCALE}        T.dp4a(X, X, Y)")(torch.ones(512), y)
    assert not y.any()


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [False, True])
def test_a_script_written_for_a_gpu_runs_unchanged(pytestconfig, tmp_path, hidden):
    script = tmp_path / "scale.py"
    script.write_text(
        f"import tilelang\nimport tilelang.language as T\nimport torch\n{SCALE}"
        'x = torch.ones(300, device="cuda")\nscale(x, x)\nprint(int(x.sum()))\n',
        "utf-8",
    )
    path = {"PYTHONPATH": str(pytestconfig.rootpath / "tests/without_toolchains")} if hidden else {}
    run = subprocess.run(
        [sys.executable, "-m", "tilewise", "run", script],
        env=os.environ | path,
        capture_output=True,
        text=True,
    )
    assert (run.stdout, run.stderr) == ("600\n", "")


def test_a_library_that_looks_for_tilelang_is_not_given_the_model(pytestconfig, tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "library.py").write_text(
        "import importlib.util\nfound = importlib.util.find_spec('tilelang')\n"
    )
    script = (
        "from tilewise.tilelang import hook; hook.install(); import library; assert not library.found; "
        "import tilelang.language as T; assert T.ceildiv(7, 2) == 4"
    )
    path = os.pathsep.join(map(str, [pytestconfig.rootpath / "tests/without_toolchains", folder]))
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True)
