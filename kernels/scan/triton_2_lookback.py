"""Scan in one pass, by decoupled look-back: a program finds its carry in what earlier ones publish."""

import torch
import triton
import triton.language as tl

# What a block has published: nothing, its own sum, or the total of itself and all the blocks before it.
NOTHING, SUM, TOTAL = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


@triton.jit
def publish(state_ptr, value, KIND: tl.constexpr):
    """The kind and the value share one 64-bit word, so nobody can see one without the other."""
    tl.atomic_xchg(state_ptr, value.to(tl.uint32, bitcast=True).to(tl.int64) | (KIND << 32), sem="relaxed")


@triton.jit
def look_back(states_ptr, block, WINDOW: tl.constexpr):
    """The total of the blocks before `block`: their sums, back to the nearest one that has a total."""
    carry, end = 0.0, block
    while end > 0:
        blocks = end - WINDOW + tl.arange(0, WINDOW)
        states = tl.atomic_add(states_ptr + blocks, 0, mask=blocks >= 0, sem="relaxed")  # An atomic load.
        states = tl.where(blocks >= 0, states, TOTAL << 32)  # The total before block 0 is zero.
        kinds, values = (states >> 32).to(tl.int32), states.to(tl.uint32).to(tl.float32, bitcast=True)
        last_total = tl.max(tl.where(kinds == TOTAL, blocks, -WINDOW), axis=0)
        needed = blocks >= last_total
        if tl.min(tl.where(needed, kinds, SUM), axis=0) != NOTHING:  # Otherwise, read this window again.
            carry += tl.sum(tl.where(needed, values, 0.0), axis=0)
            end = tl.where(last_total == -WINDOW, end - WINDOW, 0)
    return carry


@triton.jit
def lookback_kernel(x_ptr, started_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    # Not the program id: a program may wait only for those that have already started.
    block = tl.atomic_add(started_ptr, 1, sem="relaxed").to(tl.int32)
    states_ptr = started_ptr + 1
    offsets = block * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    own = tl.sum(x, axis=0)
    publish(states_ptr + block, own, SUM)
    sums = tl.cumsum(x, axis=0)
    carry = look_back(states_ptr, block, 32)
    publish(states_ptr + block, carry + own, TOTAL)
    tl.store(out_ptr + offsets, carry + sums, mask=offsets < n)


def scan(x: torch.Tensor, block_size: int | None = None) -> torch.Tensor:
    if block_size is None:
        block_size = 4096 if x.numel() > 2**20 else 2048
    if x.dtype != torch.float32:
        raise TypeError(f"scan takes fp32, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("scan has no backward pass, so it needs a detached tensor")
    if x.dim() != 1 or len(x) > 2**31:
        raise ValueError(f"scan takes a vector of up to 2**31 elements, not shape {tuple(x.shape)}")
    if block_size < 2 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two from 2 up, not {block_size}")
    x, n = x.contiguous(), len(x)
    programs = triton.cdiv(n, block_size)
    out = x.new_empty(n)
    if programs > 0:
        board = x.new_zeros(1 + programs, dtype=torch.int64)  # The programs started, then each block's state.
        lookback_kernel[(programs,)](x, board, out, n, BLOCK_SIZE=block_size)
    return out
