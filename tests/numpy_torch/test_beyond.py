"""What only PyTorch has says so by name, where it is used."""

import json
import runpy
import sys

import pytest
import torch

from tilewise import numpy_torch
from tilewise.core.backend import TESTED_TORCH
from tilewise.numpy_torch import namespace

REFUSED = {
    "torch.compile(abs)": "torch.compile",
    "torch.fft.fft(x)": "torch.fft.fft",
    "from torch import nn; nn.Linear(2, 2)": "torch.nn.Linear",
    "import torch.optim as optim; optim.SGD([x])": "torch.optim.SGD",
    "from torch.utils.cpp_extension import load; load()": "torch.utils.cpp_extension.load",
    "class Mine(torch.autograd.Function): pass": "torch.autograd.Function",
    "class Mine(torch.Tensor): pass": "A subclass of torch.Tensor",
    "class Mine(torch.overrides.TorchFunctionMode): pass": "A TorchFunctionMode of your own",
    "with torch.autocast('cpu'): pass": "torch.autocast",
    "if torch.backends.mkl.is_available: pass": "torch.backends.mkl.is_available",
    "torch.ops.aten.add(x, x)": "torch.ops.aten.add",
    "F.conv2d(x, x)": "torch.nn.functional.conv2d",
    "F.pad(x, (1, 1), 'reflect')": "torch.nn.functional.pad with mode='reflect'",
    "x.backward()": "torch.Tensor.backward",
    "x.real": "torch.Tensor.real",
    "x.data = x": "Assigning to torch.Tensor.data",
    "x.requires_grad_()": "Autograd (requires_grad)",
    "x.requires_grad = True": "Autograd (requires_grad)",
    "torch.randn(2, requires_grad=True)": "Autograd (requires_grad)",
    "x.to(torch.complex64)": "torch.complex64",
    "x * 1j": "A complex number",
    "x.to('mps')": "The device mps",
    "x.contiguous(memory_format=torch.channels_last)": "torch.channels_last",
    "torch.zeros(2, layout=torch.sparse_coo)": "torch.sparse_coo",
    "x.to(torch.float8_e5m2) + 1": "torch.add in torch.float8_e5m2",
    "torch.outer(x[0], x[0], out=x)": "The out= of outer",
    "import pickle; pickle.dumps(x)": "Pickling a tensor",
    "from tilewise import bench; bench.count_eager(torch.diag, x)": "Counting the operations inside diag",
}
ACCEPTED = [
    "from torch import nn, optim; from torch.profiler import profile; import torch.distributed",
    "def f(model: torch.nn.Module | None): pass",
    "assert not isinstance(x, torch.nn.Parameter) and x.dtype != torch.complex64",
]
JUDGED = {
    "judged('add(a, b, torch.fft.fft(c))')": ("error", "torch.fft.fft needs PyTorch"),
    "judged('torch.empty(2**62)')": ("error", "A browser has little memory"),
    "judged('torch.emtpy(n)')": ("failed", "has no attribute 'emtpy'"),
}


@pytest.fixture(scope="module")
def outcomes(results_of):
    return results_of("cpython", "beyond.py", *REFUSED, *ACCEPTED, *JUDGED)


@pytest.mark.parametrize("code", REFUSED)
def test_it_says_what_needs_pytorch(code, outcomes):
    assert outcomes[code].startswith(f"NeedsPyTorch: {REFUSED[code]} needs PyTorch")


@pytest.mark.parametrize("code", ACCEPTED)
def test_a_mention_is_no_error(code, outcomes):
    assert outcomes[code] == ""


@pytest.mark.parametrize("code", JUDGED)
def test_an_answer_fails_only_for_its_own_mistake(code, outcomes):
    status, words = JUDGED[code]
    assert outcomes[code].startswith(f"RuntimeError: {status} ") and words in outcomes[code]


def test_it_does_not_displace_pytorch():
    assert numpy_torch.provides("torch.nn.functional.gelu") and numpy_torch.provides("torch.Tensor.sum")
    assert not any(map(numpy_torch.provides, ["torch.compile", "torch.Tensor.backward", "torch.emtpy"]))
    with pytest.raises(RuntimeError, match="imported already"):
        numpy_torch.install()
    assert sys.modules["torch"] is torch and not numpy_torch.is_installed()


@pytest.mark.skipif(not torch.__version__.startswith(TESTED_TORCH), reason="another release has other names")
def test_the_list_of_real_names_is_current_and_no_name_is_made_up(pytestconfig):
    listed = json.loads(namespace.REAL_NAMES.read_text("utf-8"))
    real = runpy.run_path(str(pytestconfig.rootpath / "scripts/list_torch_names.py"))["public_names"]()
    assert listed == real, "Run scripts/list_torch_names.py."
    modules = namespace.modules()
    for place, names in listed.items():
        ours = vars(modules["torch"].Tensor if place == "torch.Tensor" else modules[place])
        assert {name for name in ours if not name.startswith("_")} <= set(names)
