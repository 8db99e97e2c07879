"""Every TileLang kernel: on the model, through the C target, and compiled for a T4 and an H100."""

import re
import shutil
import subprocess

import pytest
import torch

from tilewise.bench import catalog
from tilewise.bench.checking import check_kernel
from tilewise.bench.spec import Case
from tilewise.tilelang import count, lower

FP32 = {"dtype": torch.float32}
HOPPER = {"block_K": 64, "stages": 4}
SHARED_BYTES = {"sm_75": 64 * 1024, "sm_90a": 227 * 1024}


def jitted(module):
    (found,) = (value for name, value in vars(module).items() if name.endswith("_kernel"))
    return found


def settings(kernel, arch):
    if kernel.op == "matmul":
        return HOPPER if arch == "sm_90a" else {}
    return {} if kernel.version == "1_guarded" else FP32


def small_inputs(kernel):
    case = Case((16, 8, 24), torch.float16) if kernel.op == "matmul" else Case((2051,))
    return catalog.load_spec(kernel.op).make_inputs(case, "cpu")


def test_it_is_right_on_every_awkward_case(either, kernel, load, capfd):
    spec = catalog.load_spec(kernel.op)
    refused = check_kernel(spec, kernel.name, getattr(load(kernel.path), kernel.op), spec.checks, "cpu")
    assert refused == sum(not spec.handles(kernel.name, case) for case in spec.checks) <= 3
    assert capfd.readouterr() == ("", "")


def test_the_c_target_agrees(through_c, kernel, load):
    inputs = small_inputs(kernel)
    got = getattr(load(kernel.path), kernel.op)(*inputs)
    torch.testing.assert_close(got, catalog.load_spec(kernel.op).peer(*inputs))


def test_a_wide_kernel_is_never_given_a_tensor_that_starts_off_16_bytes(shim, kernel, load):
    module = load(kernel.path)
    name = next(name for name in vars(module) if name.endswith("_kernel"))
    launch, starts = getattr(module, name), []

    def watched(*args, **kwargs):
        starts.extend(one.data_ptr() % 16 for one in args if isinstance(one, torch.Tensor))
        launch(*args, **kwargs)

    setattr(module, name, watched)
    shifted = [torch.cat([x.new_ones(1), x.flatten()])[1:].view(x.shape) for x in small_inputs(kernel)]
    torch.testing.assert_close(
        getattr(module, kernel.op)(*shifted), catalog.load_spec(kernel.op).peer(*shifted)
    )
    assert any(starts) == (kernel.version == "1_guarded")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (torch.Tensor.long, TypeError, "not torch.int64"),
        (torch.Tensor.requires_grad_, ValueError, "no backward pass"),
        (lambda x: x.new_ones(1, 1).expand(2**25, 2**25), ValueError, "32-bit offsets|too long a side"),
    ],
)
def test_what_it_cannot_do_is_refused(shim, kernel, load, change, error, message):
    with pytest.raises(error, match=message):
        getattr(load(kernel.path), kernel.op)(*map(change, small_inputs(kernel)))


def test_the_model_counts_the_bytes_in_the_spec(either, kernel, load):
    """Each matmul input fits one tile here, so it too is loaded once."""
    spec, inputs = catalog.load_spec(kernel.op), small_inputs(kernel)
    expected = spec.peer(*inputs)
    out = torch.full_like(expected, torch.nan)
    counts = count(jitted(load(kernel.path)), *inputs, out, **settings(kernel, "sm_75"))
    torch.testing.assert_close(out, expected)
    assert counts.bytes_moved == sum(x.nbytes for x in (*inputs, out))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="There is no nvcc.")
@pytest.mark.parametrize("arch", SHARED_BYTES)
def test_nvcc_compiles_it_with_wide_loads_where_they_are_promised(real, kernel, load, arch, tmp_path):
    listing = lower(jitted(load(kernel.path)), arch, **settings(kernel, arch))
    assert listing.refusal is None
    assert listing.shared_bytes <= SHARED_BYTES[arch]
    (tmp_path / "kernel.cu").write_text(listing.source, "utf-8")
    environment = real.tilelang.env
    includes = [f"-I{environment.TILELANG_TEMPLATE_PATH}", f"-I{environment.CUTLASS_INCLUDE_DIR}"]
    command = ["nvcc", "-std=c++20", "-w", *includes, f"-arch={arch}", "-cubin", "--keep", "kernel.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    ptx = (tmp_path / "kernel.ptx").read_text("utf-8")
    if kernel.op == "matmul":
        assert ("wgmma.mma_async" if arch == "sm_90a" else "mma.sync") in ptx
    else:
        assert bool(re.search(r"ld\.global\S*\.v4\.[fb]32", ptx)) == (kernel.version != "1_guarded")
