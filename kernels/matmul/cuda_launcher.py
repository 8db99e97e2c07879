"""The Python side of every CUDA matmul. `host` is the extern "C" function of one version."""

from collections.abc import Callable

import torch
import torch.nn.functional as F


def padded(x: torch.Tensor, rows: int, cols: int) -> torch.Tensor:
    """x, or a copy filled out with zeros to this shape, contiguous and at a multiple of 16 bytes."""
    if x.shape != (rows, cols):
        x = F.pad(x, (0, cols - x.shape[1], 0, rows - x.shape[0]))
    x = x.contiguous()
    return x.clone() if x.data_ptr() % 16 else x


def matmul(host: Callable[..., None], a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0] or 0 in (*a.shape, *b.shape):
        raise ValueError(f"a must be M×K and b K×N, neither empty, not {list(a.shape)} and {list(b.shape)}")
    if (a.dtype, a.device) != (b.dtype, b.device):
        raise TypeError(f"a is {a.dtype} on {a.device}, but b is {b.dtype} on {b.device}")
    if a.requires_grad or b.requires_grad:
        raise ValueError("matmul has no backward pass, so it needs detached tensors")
    m, wide = len(a), 16 // a.element_size()
    k, n = (-(-side // wide) * wide for side in b.shape)  # Every row must start at a multiple of 16 bytes.
    if max(m * k, k * n, m * n) > 2**30 or max(m, n) > 500_000:
        raise ValueError("the offsets and the grid reach 2**30 elements, and 500,000 rows or columns of C")
    c = a.new_empty(m, n)
    host(padded(a, m, k), padded(b, k, n), c, m, n, k)
    return c[:, : b.shape[1]].contiguous()
