"""`load_inline` and `load` with no GPU. With one, the tests of right code also run on the real PyTorch."""

import contextlib
import re
from pathlib import Path

import pytest
import torch

import tilewise
from tilewise import cuda
from tilewise.bench.catalog import Kernel
from tilewise.cuda import hook, toolchain
from tilewise.errors import KernelWarning, UnsupportedError
from tilewise.stand_in.device import standing_in

PATH = Path(__file__).with_name("extension.cu")
HAS_GPU = torch.cuda.is_available() and toolchain.find_nvcc()
SQUARE = """__global__ void square_kernel(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }
torch::Tensor square(torch::Tensor x) {
    auto out = x.clone();
    square_kernel<<<1, x.numel()>>>(out.data_ptr<float>());
    return out;
}"""


def line_of(mark):
    text = PATH.read_text("utf-8")
    return text[: text.index(f"// at {mark}")].count("\n") + 1


@pytest.fixture
def extensions(monkeypatch):
    monkeypatch.setenv("TILEWISE_BACKEND", "emulator")
    hook.install()
    from torch.utils import cpp_extension

    return cpp_extension


@pytest.fixture(params=["cpu", "stand-in", "gpu"])
def device(request, extensions, monkeypatch):
    if request.param == "gpu":
        monkeypatch.setenv("TILEWISE_BACKEND", "gpu") if HAS_GPU else pytest.skip("needs a GPU and nvcc")
    with standing_in() if request.param == "stand-in" else contextlib.nullcontext():
        yield "cpu" if request.param == "cpu" else "cuda"


@pytest.fixture
def module(device, extensions):
    return extensions.load("tilewise_test_extension", [str(PATH)])


on_the_stand_in = pytest.mark.parametrize("device", ["stand-in"], indirect=True)


def test_load_inline(device, extensions):
    module = extensions.load_inline(
        "squares", "torch::Tensor square(torch::Tensor x);", SQUARE, functions=["square"]
    )
    x = torch.arange(4.0, device=device)
    out = module.square(x)
    assert (out.tolist(), x.tolist(), out.device.type) == ([0, 1, 4, 9], [0, 1, 2, 3], device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_dispatch_and_named_arguments(module, device, dtype):
    x = torch.arange(70.0, device=device).to(dtype).view(7, 10)
    assert torch.equal(module.scale(x), 2 * x) and torch.equal(module.scale(x[2:], factor=0.25), x[2:] / 4)


def test_torchs_operations_see_what_kernels_wrote_and_kernels_what_they_wrote(module, device):
    x, bias = torch.arange(15.0, device=device).view(3, 5), torch.ones(3, device=device)
    sums, total, (top, where) = module.mixed(x, bias)
    assert (sums.tolist(), sums.dtype, total) == ([[26], [88.5], [151]], torch.float64, 265.5)
    assert (top.tolist(), where.tolist(), module.mixed(x, None)[1]) == ([4, 9, 14], [4, 4, 4], 262.5)


def test_a_view_is_written_in_place(module, device):
    whole = torch.ones(6, device=device)
    assert module.add_row_sums(torch.ones(5, 2, device=device).T, whole[3:5]) is None
    assert whole.tolist() == [1, 1, 1, 6, 6, 1]


def test_torchs_own_errors(module, device):
    x = torch.ones(3, 4, device=device)
    with pytest.raises(RuntimeError, match=r"x has strides \[1, 4\]"):
        module.scale(x.T)
    with pytest.raises(RuntimeError, match=r"\"scale\" not implemented for 'Long'"):
        module.scale(x.long())
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Double"):
        module.add_row_sums(x, x.double())
    for arguments in ((x, "two"), (1.0,), (x, 1, 1.5), (x, 1, 1, 1)):
        with pytest.raises(TypeError):
            module.scale(*arguments)


@on_the_stand_in
def test_mistakes_are_named_at_their_lines(module):
    x = torch.ones(3, 4, device="cuda")
    with pytest.raises(
        tilewise.KernelFault, match=rf"extension.cu:{line_of('scale')}: .* x\[12\], but x has 12"
    ):
        module.scale(x, 2, 1)
    with pytest.warns(
        KernelWarning, match=rf"extension.cu:{line_of('sums')}: .* sums\[0\], which nothing has"
    ):
        assert module.forgets_to_clear(x).isnan().all()
    with pytest.raises(tilewise.KernelFault, match=r"sums\[0\], but that tensor is on the CPU"):
        module.forgets_the_device(x)
    with pytest.raises(RuntimeError, match="x must be a CUDA tensor"):
        module.scale(x.cpu())


@on_the_stand_in
def test_watch_sees_its_launches(module):
    with cuda.watch() as launches:
        module.scale(torch.ones(40, device="cuda"))
    assert [(site.array, site.sectors) for site in launches[0].sites] == [("x", 5), ("out", 5)]


@pytest.mark.parametrize(
    ("old", "new", "error", "said"),
    [
        ("x.clone()", "y.clone()", tilewise.CompileError, "cuda.cu:3: .*'y'"),
        (
            "x.clone()",
            "torch::nn::functional::relu(x)",
            UnsupportedError,
            "cuda.cu:3: nn::functional needs a GPU",
        ),
        (
            "torch::Tensor square",
            "TORCH_LIBRARY(a, m) {}\ntorch::Tensor square",
            UnsupportedError,
            "TORCH_LIBRARY",
        ),
    ],
)
def test_what_does_not_build(extensions, old, new, error, said):
    with pytest.raises(error, match=said):
        extensions.load_inline("squares", "", SQUARE.replace(old, new))


def test_chapter_19s_extension_multiplies_and_refuses(device, pytestconfig):
    chapter = (pytestconfig.rootpath / "book/19_gemm.md").read_text("utf-8")
    host = cuda.load(Kernel("matmul", "cuda", "7_buffered").path).gemm_buffered
    names = {"torch": torch, "device": device, "gemm_buffered": host}
    exec(re.search(r"(?s)```python\n(from torch.utils.cpp_extension.*?)```", chapter)[1], names)
    sgemm, a, b = names["module"].sgemm, names["a"], names["b"]
    torch.testing.assert_close(sgemm(b.T, b), b.T @ b, atol=1e-4, rtol=0)
    for left, right, message in [
        (a, a, "shapes do not match"),
        (a, b[:, :35], "multiples of 4"),
        (a[:0], b, "empty or too long"),
        (a.view(-1)[1:21].view(1, 20), b, "must be aligned"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            sgemm(left, right)
