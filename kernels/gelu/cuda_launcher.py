"""The Python side of every CUDA GELU. `host` is the extern "C" function of one version."""

from collections.abc import Callable

import torch


def gelu(host: Callable[..., None], x: torch.Tensor) -> torch.Tensor:
    if x.dtype != torch.float32:
        raise TypeError(f"this gelu takes fp32, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("gelu has no backward pass, so it needs a detached tensor")
    n = x.numel()
    if n > 2**30:
        raise ValueError(f"int offsets are safe up to 2**30 elements, not {n}")
    x = x.contiguous()
    x = x.clone() if x.data_ptr() % 16 else x  # A float4 must be aligned.
    out = torch.empty_like(x)
    if n > 0:
        host(x, out, n)
    return out
