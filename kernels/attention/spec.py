"""Causal attention, forward: softmax(q kᵀ / √d) v. A case's shape is (batch, heads, n, d)."""

import math

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from tilewise.bench.spec import Case, Launcher, Spec, Tolerance, compiled


def formula(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Causal attention, written just as it is defined."""
    n, d = q.shape[-2:]
    position = torch.arange(n, device=q.device)
    scores = q @ k.mT / math.sqrt(d)
    scores = torch.where(position[None, :] <= position[:, None], scores, -math.inf)
    return scores.softmax(dim=-1) @ v


def reference(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """A few heads at a time, since the scores of them all would not fit in float64."""
    at_once = max(1, 2**24 // q.shape[2] ** 2)
    parts = zip(*(x.flatten(0, 1).split(at_once) for x in (q, k, v)), strict=True)
    return torch.cat([formula(*part) for part in parts]).view(q.shape)


def builtin(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def flash() -> Launcher:
    if torch.cuda.is_available() and torch.cuda.get_device_capability() < (8, 0):
        raise RuntimeError("PyTorch's flash back end needs an A100 or a later card")

    def flash_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return builtin(q, k, v)

    return flash_attention


def tolerance(case: Case) -> Tolerance:
    """The result is an average of values, each at most about 6 times the typical size.

    Every weight is rounded to the input's dtype, by half an eps. Its score, of size scale², is a sum of d
    terms in fp32, and an error there is a relative error in the weight. That part matters only for large
    inputs, when two scores nearly tie.
    """
    fp32, out = torch.finfo(torch.float32), torch.finfo(case.dtype)
    weight_error = out.eps / 2 + 2 * math.sqrt(case.shape[3]) * case.scale**2 * fp32.eps
    return Tolerance(relative=out.eps, absolute=6 * case.scale * weight_error)


def flops(case: Case) -> int:
    """Two products of 2d FLOPs, for each query and each key that it may see. The softmax is left out."""
    return 2 * case.elements * (case.shape[2] + 1)


SPEC = Spec(
    inputs=lambda case, generator: tuple(case.random(generator) for _ in "qkv"),
    reference=reference,
    tolerance=tolerance,
    flops=flops,
    bytes_moved=lambda case: 4 * case.elements * case.dtype.itemsize,
    checks=(
        *(Case((1, 2, n, 32), torch.float16) for n in (1, 63, 64, 65)),
        Case((2, 6, 130, 32), torch.float16),
        Case((1, 2, 200, 128), torch.float16),
        Case((1, 2, 130, 32), torch.float16, values="negative"),
        Case((1, 2, 130, 32), torch.float16, values="large"),
        Case((1, 2, 70, 32), torch.float16, layout="strided"),
        Case((1, 2, 70, 32), torch.float16, layout="transposed"),
    ),
    timed_case=lambda n: Case((4, 16, n, 128), torch.float16),
    sweep=(128, 512, 1024, 2048, 4096, 8192),
    extra_sizes=(4097,),
    headline=4096,
    size_label="tokens",
    peer_name="SDPA",
    peer=builtin,
    rivals={"SDPA, flash back end": flash},
    recorded_rivals=compiled(builtin),
)
