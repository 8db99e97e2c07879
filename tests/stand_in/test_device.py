"""What code may expect of "cuda". With a GPU these same tests run on it, which shows that they are true."""

import copy
import io
import math
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from tilewise.stand_in.device import standing_in

IS_REAL = torch.cuda.is_available()
stand_in_only = pytest.mark.skipif(IS_REAL, reason="This is where the stand-in differs from a GPU.")


@pytest.fixture(autouse=True)
def device():
    with standing_in():
        yield


def card(*shape, **options):
    return torch.rand(shape or (4,), device="cuda", **options)


def host(*shape):
    return torch.rand(shape or (4,))


ON_THE_CARD = [
    "torch.zeros(2, device=0)", "torch.empty(2, device=torch.device('cuda:0'))", "host().cuda(0)",
    "torch.tensor([1], device='cuda')", "torch.as_tensor(np.ones(2), device='cuda')", "host().to(card())",
    "host().to('cuda', torch.half, non_blocking=True)", "host().to(dtype=torch.half, device='cuda')",
    "host().type_as(card())", "card().half()", "card().to(torch.int32)", "card()[1:]", "card().sum()",
    "card() * torch.tensor(2.0)", "torch.tensor(2.0) * card()", "card()[torch.tensor([0, 1])]",
    "card().new_zeros(3)", "card().new_tensor([1.0])", "torch.empty_like(card())", "card().sort().indices",
    "torch.cat([card(), card()])", "card().split(2)[1]", "F.one_hot(card().long())", "card().nonzero()",
    "torch.nn.Parameter(card())", "copy.deepcopy(card())", "card().copy_(host())", "torch.as_tensor(card())",
    "torch.zeros_like(host(), device='cuda')", "torch.add(card(), 1, out=card())", "card().view_as(host())",
    "torch.vmap(torch.sin)(card(2, 2))", "card().to_sparse().to_dense()", "torch.nn.Linear(2, 2).cuda().bias",
    "torch.nn.Linear(2, 2).to(0).weight", "torch.nn.LayerNorm(4, device='cuda')(card())", "card().data",
    "torch.testing.make_tensor(3, dtype=torch.half, device='cuda')", "torch.ops.aten.add(card(), card())",
    "torch.distributions.Normal(card(), 1.0).sample()", "torch.zeros(2, device=torch.device(0))",
    "host().pin_memory().cuda()", "torch.empty(0, device='cuda')", "torch.einsum('i,j', card(), card())",
    "torch.func.grad(lambda x: (x * x).sum())(card())",
]  # fmt: skip
ON_THE_HOST = [
    "host()", "card().cpu()", "card().to('cpu', torch.half)", "card().to(host())", "card().type_as(host())",
    "host().copy_(card())", "torch.zeros_like(card(), device='cpu')", "torch.arange(card().sum().long())",
    "torch.tensor([card().sum(), card().sum()])", "torch.as_tensor(card(), device='cpu')",
    "host().view_as(card())", "torch.nn.Linear(2, 2).cuda().cpu().weight", "torch.empty(2, pin_memory=True)",
]  # fmt: skip


@pytest.mark.parametrize("expression", ON_THE_CARD + ON_THE_HOST)
def test_a_result_knows_its_side(expression):
    result = eval(expression, globals() | {"np": np, "copy": copy})
    on_card = expression in ON_THE_CARD
    assert (result.is_cuda, result.is_cpu, result.get_device()) == (on_card, not on_card, on_card - 1)
    assert result.device == torch.device("cuda:0" if on_card else "cpu")


@pytest.mark.parametrize(
    "expression",
    ["card() + host()", "host() * card()", "card().add_(host())", "card() @ host()", "card() == host()",
     "torch.cat([card(), host()])", "torch.allclose(card(), host())", "torch.nn.Linear(4, 4)(card())",
     "torch.where(host() > 0, card(), 0)", "card() / host()", "torch.equal(card(), host())"],
)  # fmt: skip
def test_the_sides_do_not_mix(expression):
    with pytest.raises(RuntimeError, match="device"):
        eval(expression)


def test_what_else_a_gpu_refuses():
    for convert in (torch.Tensor.numpy, np.asarray):
        with pytest.raises(TypeError, match="cpu"):
            convert(card())
    with pytest.raises(AssertionError, match="device"):
        torch.testing.assert_close(torch.ones(2).cuda(), torch.ones(2))
    with pytest.raises(RuntimeError, match="dtype"):
        card(2, 2).half() @ card(2, 2)
    with pytest.raises(ValueError, match="cuda device"):
        torch.cuda.device(torch.device("cpu"))
    assert card().numpy(force=True).shape == (4,)


@pytest.mark.parametrize("move", ["x.cuda()", "x.to('cuda')", "torch.as_tensor(x, device='cuda')"])
def test_moving_copies_and_staying_does_not(move):
    x = torch.zeros(3)
    there = eval(move)
    back = there.cpu()
    there += 1
    assert (x.tolist(), back.tolist(), there.tolist()) == ([0] * 3, [0] * 3, [1] * 3)
    assert there.cuda() is there and there.to("cuda") is there and x.cpu() is x and not x.is_cuda


def test_a_tensor_prints_its_device():
    assert str(torch.ones(2, device="cuda")) == "tensor([1., 1.], device='cuda:0')"
    assert (
        f"{torch.ones((), device='cuda'):.1f} {torch.ones(1).cuda()}" == "1.0 tensor([1.], device='cuda:0')"
    )
    assert card().type() == "torch.cuda.FloatTensor"


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torchscript_and_a_gpus_own_attention():
    x = card(1, 1, 16, 16).half()
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        assert F.scaled_dot_product_attention(x, x, x).is_cuda
    relu = torch.jit.script(torch.nn.ReLU())
    assert relu(x).is_cuda and not relu(host()).is_cuda


def test_the_default_device():
    with torch.device("cuda"):
        inside, kept = torch.nn.Linear(2, 2)(torch.ones(2)), torch.ones(2, device="cpu")
    torch.set_default_device("cuda")
    try:
        default, made = torch.get_default_device(), torch.empty(2)
    finally:
        torch.set_default_device(None)
    assert (inside.is_cuda, kept.is_cuda, made.is_cuda, torch.ones(1).is_cuda) == (True, False, True, False)
    assert default.type == "cuda"


def test_generators_repeat():
    generator = torch.Generator(device="cuda")
    draws = [torch.rand(3, device="cuda", generator=generator.manual_seed(1)) for _ in range(2)]
    for _ in range(2):
        torch.cuda.manual_seed(2)
        draws.append(card(3))
    assert torch.equal(*draws[:2]) and torch.equal(*draws[2:]) and not torch.equal(*draws[1:3])
    assert generator.device.type == "cuda" and torch.Generator().device.type == "cpu"
    assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_autocast_chooses_a_gpus_dtypes(half):
    x, low = card(4, 4), card(4, 4).to(half)
    narrowed = "x @ x; F.linear(x, low); torch.einsum('ij,jk', x, x); torch.bmm(x[None], x[None]); low.relu()"
    widened = """low.softmax(0); low.sum(); low.exp(); low**2; F.layer_norm(low, (4,)); F.mse_loss(low, low);
        low.cumsum(0); low.rsqrt(); low.log(); low.norm(); 1 / low; low.logsumexp(0); x + low; x.relu();
        F.cross_entropy(low, x[0].long()); F.normalize(low); F.softplus(low); host(2, 2) @ host(2, 2)"""
    with torch.autocast("cuda", dtype=half):
        assert torch.is_autocast_enabled("cuda")
        for texts, dtype in ((narrowed, half), (widened, torch.float32)):
            for text in texts.split(";"):
                assert eval(text.strip(), globals(), {"x": x, "low": low}).dtype == dtype, text
    assert (x @ x).dtype == torch.float32


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, dy):
        assert dy.is_cuda
        return dy * torch.full(dy.shape, 2.0, device=dy.device)


@pytest.mark.parametrize("recomputed", [False, True])
def test_a_backward_pass_sees_the_device_and_gradients_cross(recomputed):
    leaf, gradient, seen = torch.ones(3, requires_grad=True), torch.ones(3), []
    there = leaf.cuda()
    there.retain_grad()
    there.register_hook(lambda one: seen.append(one.is_cuda))
    result = checkpoint(Twice.apply, there, use_reentrant=False) if recomputed else Twice.apply(there)
    result.cpu().backward(gradient)
    assert (leaf.grad.tolist(), seen) == ([2] * 3, [True])
    assert there.grad.is_cuda and not leaf.grad.is_cuda and not gradient.is_cuda


@pytest.mark.parametrize("options", [{}, {"foreach": False}])
def test_a_model_trains_with_mixed_precision(options):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 1)).cuda()
    optimizer, scaler = (
        torch.optim.AdamW(model.parameters(), 0.05, **options),
        torch.amp.GradScaler("cuda", 8),
    )
    x, losses = card(16, 4), []
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            losses.append(F.mse_loss(model(x), x[:, :1]))
        scaler.scale(losses[-1]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 100.0)
        scaler.step(optimizer)
        scaler.update()
    assert losses[-1].item() < losses[0].item() / 4 and all(
        one.is_cuda for one in model.state_dict().values()
    )


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["layer_norm", "group_norm", "rms_norm", "linear", "embedding", "scale"])
def test_half_precision_gradients_are_rounded_once(name, half):
    torch.manual_seed(0)
    x, dy, rows = card(4096, 8).to(half), card(4096, 8).to(half), torch.zeros(4096, dtype=torch.long).cuda()
    operation = {
        "layer_norm": lambda x, w: F.layer_norm(x, (8,), w[0], w[1]),
        "group_norm": lambda x, w: F.group_norm(x, 1, w[0], w[1]),
        "rms_norm": lambda x, w: F.rms_norm(x, (8,), w[0], 1e-6),
        "linear": F.linear,
        "embedding": lambda x, w: F.embedding(rows, w),
        "scale": lambda x, w: x * w[0],
    }[name]
    weight = card(8, 8).to(half).requires_grad_()
    exact = weight.detach().double().requires_grad_()
    operation(x, weight).backward(dy)
    operation(x.double(), exact).backward(dy.double())
    assert weight.grad.dtype == half
    assert (weight.grad - exact.grad).abs().max() <= torch.finfo(half).eps * exact.grad.abs().max()


def test_an_operator_runs_its_cuda_version():
    @torch.library.custom_op("tilewise_tests::which", mutates_args=(), device_types="cuda")
    def which(x: torch.Tensor) -> torch.Tensor:
        return x + torch.ones(1, device=x.device) * x.is_cuda

    which.register_kernel("cpu")(lambda x: x + 10)
    which.register_autograd(lambda ctx, dy: dy * (3 if dy.is_cuda else 0))
    x = torch.zeros(1, device="cuda", requires_grad=True)
    (y := which(x)).backward()
    assert (y.item(), y.is_cuda, x.grad.item(), which(torch.zeros(1)).item()) == (1, True, 3, 10)
    assert torch.ops.tilewise_tests.which(x).item() == 1


def test_a_saved_tensor_comes_back_on_its_device():
    torch.save({"there": card(), "here": host()}, file := io.BytesIO())
    for where, wanted in ((None, [True, False]), ("cpu", [False, False]), ("cuda", [True, True])):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=where)
        assert [one.is_cuda for one in loaded.values()] == wanted


def test_streams_guards_markers_and_threads():
    x, stream, made = card(), torch.cuda.Stream(), []
    stream.wait_stream(torch.cuda.current_stream())
    marker = torch.cuda.nvtx.range("double")
    with torch.cuda.device(x.device), torch.cuda.device_of(x), torch.cuda.stream(stream), marker:
        y = 2 * x
        x.record_stream(stream)
    stream.record_event().synchronize()
    (thread := threading.Thread(target=lambda: made.append(card().is_cuda))).start()
    thread.join()
    assert torch.equal(y, x + x) and stream.query() and made == [True]
    assert torch.accelerator.current_accelerator().type == "cuda" and torch.cuda.device_count() >= 1


def test_memory_is_counted():
    torch.cuda.reset_peak_memory_stats()
    before, x = torch.cuda.memory_allocated(), torch.zeros(2**18, device="cuda")
    view = x[5:]
    del x
    assert torch.cuda.memory_allocated() - before == 2**20
    del view
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (before, before + 2**20)


@stand_in_only
def test_a_compiled_function_gives_results_on_the_device():
    result = torch.compile(lambda x: x.sin() + torch.ones(1, device=x.device), fullgraph=True)(card() * 0)
    assert result.is_cuda and result.tolist() == [1] * 4


@stand_in_only
def test_an_event_gives_no_time_and_the_name_says_what_it_is():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with pytest.warns(UserWarning, match="no GPU to time"):
        assert math.isnan(start.elapsed_time(end))
    assert "stand-in" in torch.cuda.get_device_name()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:1")
    with pytest.raises(NotImplementedError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()


def test_opcheck_takes_an_operator_that_has_only_a_cuda_version():
    @torch.library.custom_op("tilewise_tests::triple", mutates_args=(), device_types="cuda")
    def triple(x: torch.Tensor) -> torch.Tensor:
        assert x.is_cuda
        return torch.empty(x.shape, device=x.device).copy_(3 * x)

    triple.register_fake(torch.empty_like)
    triple.register_autograd(lambda ctx, dy: triple(dy.contiguous()))
    assert set(torch.library.opcheck(triple, (card(requires_grad=True),)).values()) == {"SUCCESS"}
