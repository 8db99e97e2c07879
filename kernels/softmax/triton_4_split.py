"""Softmax for a few very long rows: many programs share each row, and meet at the end of a launch."""

import torch
import triton
import triton.language as tl


@triton.jit
def parts_kernel(x_ptr, tops_ptr, totals_ptr, n_cols, n_parts, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    start = (pid // n_parts).to(tl.int64) * n_cols
    cols = pid % n_parts * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + start + cols, mask=cols < n_cols, other=float("-inf")).to(tl.float32)
    top = tl.maximum(tl.max(x, axis=0), -3.4028234663852886e38)  # Finite, even if the part is all -inf.
    tl.store(tops_ptr + pid, top)
    tl.store(totals_ptr + pid, tl.sum(tl.exp(x - top), axis=0))


@triton.jit
def merge_kernel(
    x_ptr, tops_ptr, totals_ptr, out_ptr, n_cols, n_parts, BLOCK_SIZE: tl.constexpr, PARTS: tl.constexpr
):
    pid = tl.num_programs(0) - 1 - tl.program_id(0)  # Backwards: the last rows are still in the L2 cache.
    row, parts = pid // n_parts, tl.arange(0, PARTS)
    tops = tl.load(tops_ptr + row * n_parts + parts, mask=parts < n_parts, other=float("-inf"))
    totals = tl.load(totals_ptr + row * n_parts + parts, mask=parts < n_parts, other=0.0)
    top = tl.max(tops, axis=0)
    total = tl.sum(totals * tl.exp(tops - top), axis=0)
    start = row.to(tl.int64) * n_cols
    cols = pid % n_parts * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + start + cols, mask=cols < n_cols).to(tl.float32)
    tl.store(out_ptr + start + cols, tl.exp(x - top) * (1 / total), mask=cols < n_cols)


def as_rows(x: torch.Tensor, max_cols: int) -> torch.Tensor:
    """x as a contiguous matrix, whose rows run along its last dimension."""
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"softmax takes fp32, fp16 or bf16, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("softmax has no backward pass, so it needs a detached tensor")
    if x.ndim == 0 or not 1 <= x.shape[-1] <= max_cols:
        raise ValueError(f"this softmax takes 1 to {max_cols:,} columns, not the shape {tuple(x.shape)}")
    if x.numel() // x.shape[-1] >= 2**31:
        raise ValueError("softmax takes fewer than 2**31 rows")
    return x.reshape(-1, x.shape[-1]).contiguous()


def softmax(x: torch.Tensor, block_size: int = 8192) -> torch.Tensor:
    if not 1 <= block_size <= 32_768 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two up to 32,768, not {block_size}")
    rows = as_rows(x, max_cols=2048 * block_size)  # A program holds a pair for every part of its row.
    n_rows, n_cols = rows.shape
    block_size = min(block_size, triton.next_power_of_2(n_cols))
    n_parts = triton.cdiv(n_cols, block_size)
    out = x.new_empty(x.shape)
    tops, totals = (x.new_empty(n_rows, n_parts, dtype=torch.float32) for _ in range(2))
    if n_rows > 0:
        grid, warps = (n_rows * n_parts,), max(block_size // 1024, 1)
        sizes = n_cols, n_parts, block_size
        parts_kernel[grid](rows, tops, totals, *sizes, num_warps=warps)
        merge_kernel[grid](rows, tops, totals, out, *sizes, triton.next_power_of_2(n_parts), num_warps=warps)
    return out
