# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Softmax
#
# A language model ends each step with a row of scores, one for every word that it knows, and turns them
# into probabilities. Every one of those probabilities depends on every score in the row. In
# [chapter 4](../book/04_fusion.md) we fused a formula by finishing each element before picking up the next.
# How do you fuse one in which no element can be finished until all of them have been seen? And what if
# the row is too long for a program to hold?
#
# **You will learn to**
#
# - keep an exponential from overflowing, and choose padding that survives it;
# - fuse two reductions and the arithmetic between them into one kernel;
# - find a maximum and a sum that depends on it in a single pass, which is the idea behind fast attention;
# - choose a program's share of the work from the shape of the input.
#
# **Time:** about 55 minutes.

# %%
import math

import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## From scores to probabilities
#
# The scores, called **logits**, can be any numbers. Probabilities must be positive, and add up to 1.
# **Softmax** makes them positive with an exponential, and then divides by the sum of the row:
#
# $$
# \operatorname{softmax}(x)_i = \frac{e^{x_i}}{\sum_j e^{x_j}}.
# $$
#
# > **Predict.** The three rows below differ only by a constant. What should their softmaxes be? And what will
# > they be in fp32? Its largest number is about $e^{88.7}$, and its smallest about $e^{-103}$.
#
# <details>
# <summary>Answer</summary>
#
# They should be equal, since adding $c$ multiplies the top and the bottom of the fraction by the same $e^c$.
# But in the second row every exponential overflows, which gives $\infty/\infty$. In the third, every one
# **underflows**: it is too small for the dtype, and becomes zero. That gives $0/0$. Both are NaN.
#
# </details>

# %%
scores = torch.tensor([[1.0, 2, 3], [101, 102, 103], [-199, -198, -197]], device=device)
print(scores.exp() / scores.exp().sum(-1, keepdim=True))

# %% [markdown]
# Since a constant does not change the exact result, we can choose one that keeps the floats in range. Subtract
# the row's maximum, $m$. This is called **safe softmax**:
#
# $$
# \operatorname{softmax}(x)_i = \frac{e^{x_i - m}}{d}, \qquad d = \sum_j e^{x_j - m}.
# $$
#
# No exponent is now positive, so nothing overflows. One of them is zero, so $d$ is at least 1. A term may
# still underflow, but only when it is far too small to matter beside that 1.


# %% kernel="kernels/softmax/spec.py::formula"
def formula(x: torch.Tensor) -> torch.Tensor:
    """Softmax over the last dimension, one PyTorch operation at a time."""
    exps = torch.exp(x - x.amax(-1, keepdim=True))
    return exps / exps.sum(-1, keepdim=True)


# %%
print(formula(scores))

# %% [markdown]
# > **Predict.** How many kernels does `formula` launch? For a matrix of $N$ elements with long rows, about
# > how many elements do they move, and how many must any softmax move?
#
# <details>
# <summary>Answer</summary>
#
# Five. The maximum and the sum each read $N$, and write only one number a row. The subtraction, the
# exponential and the division each read $N$ and write $N$. That is $8N$, where $2N$ is enough: read the scores
# once, and write the probabilities once. So a fused kernel can be about 4× as fast.
#
# </details>
#
# ## Version 1: one row a program
#
# Elements depend on each other along a row, but rows do not depend on each other at all. So the loop that
# becomes our grid is the loop over rows.


# %%
def softmax_loop(rows):
    out = []
    for row in rows:  # Each iteration will be a program.
        top = max(row)
        exps = [math.exp(score - top) for score in row]
        total = sum(exps)
        out.append([e / total for e in exps])
    return out


print([round(p, 4) for p in softmax_loop(scores.tolist())[1]])

# %% [markdown]
# The body goes over the row several times. That costs no traffic if the row is in registers, so we make the
# block as long as the row. The reductions are then inside one program. They need none of
# [chapter 6](../book/06_reductions.md)'s atomics or second launches.


# %% kernel="kernels/softmax/triton_1_row.py::softmax_row_kernel"
@triton.jit
def softmax_row_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * n_cols  # The product may pass 2**31.
    cols = tl.arange(0, BLOCK_SIZE)
    mask = cols < n_cols
    # Padding must lose the max and add nothing to the sum, so fill with -inf.
    x = tl.load(x_ptr + start + cols, mask=mask, other=float("-inf")).to(tl.float32)
    top = tl.max(x, axis=0)
    exps = tl.exp(x - top)
    total = tl.sum(exps, axis=0)
    tl.store(out_ptr + start + cols, exps * (1 / total), mask=mask)


# %% [markdown]
# `top` and `total` are $m$ and $d$: single numbers, which Triton broadcasts across the block. Both are computed
# in fp32 whatever the input's dtype: an fp16 sum stops growing once its terms are under about 1/2,000 of it.
# The first line widens the program id to 64 bits. Earlier launchers had to refuse a tensor of more than
# $2^{31}$ elements, and the scores of a large model can pass that.
#
# The launcher views any tensor as a matrix of rows, and rounds the row's length up to a power of two.
# It also sets `num_warps`: a long row needs more threads to share its lanes than the default four warps have,
# and a short one fewer.


# %% kernel="kernels/softmax/triton_1_row.py::as_rows,softmax"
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


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows = as_rows(x, max_cols=32_768)
    n_rows, n_cols = rows.shape
    out = x.new_empty(x.shape)
    block_size = triton.next_power_of_2(n_cols)
    warps = min(max(block_size // 512, 1), 32)  # 16 lanes a thread, where that is possible.
    if n_rows > 0:
        softmax_row_kernel[(n_rows,)](rows, out, n_cols, BLOCK_SIZE=block_size, num_warps=warps)
    return out


# %% [markdown]
# Here are three rows of five scores, in blocks of eight.

# %%
# Emulator cell: the same on every machine.
row_softmax = softmax  # Each version's launcher has this name, so we keep them apart.
x = torch.tensor([[1.0, 3, 0, 2, 3], [-2, -1, -4, -1, -3], [5, 5, 5, 5, 5]], device=device)
with tilewise.emulate() as small:
    row_softmax(x)
viz.step_through(small).at(program=1, step=6)

# %% [markdown]
# Follow the last three lanes, which lie past the end of the row. They are loaded as $-\infty$, so they lose
# the maximum, even in this row of negative scores. Then the exponential turns them into exact zeros, which
# add nothing to the sum. A maximum must be padded with $-\infty$, and a sum with 0. Since $e^{-\infty} = 0$,
# one value of `other` serves both.
#
# ### Break it on purpose
#
# Zero is the usual padding. Let us try it.


# %%
@triton.jit
def zero_padded_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
    cols = tl.arange(0, BLOCK_SIZE)
    offsets, mask = tl.program_id(0) * n_cols + cols, cols < n_cols
    x = tl.load(x_ptr + offsets, mask=mask, other=0.0)
    exps = tl.exp(x - tl.max(x, axis=0))
    tl.store(out_ptr + offsets, exps / tl.sum(exps, axis=0), mask=mask)


# %% [markdown]
# > **Predict.** Each row of the result should add up to 1. Will it add up to more or to less? Which of the
# > three rows of `x` has the largest error? For which widths would a test miss the mistake?
#
# <details>
# <summary>Answer</summary>
#
# Less. The padding acts as three more scores of 0, which take their share of the probability and are
# then not stored. They take most from the negative row, where 0 is the best score, and hardly anything from
# the row of fives. A width that is a power of two has no padding, so it hides the mistake.
#
# </details>

# %%
# Emulator cell: the same on every machine.
leaky = torch.empty_like(x)
with tilewise.emulate():
    zero_padded_kernel[(3,)](x, leaky, 5, BLOCK_SIZE=8)
print("padded with 0:   ", [round(total, 3) for total in leaky.sum(-1).tolist()])
print("padded with -inf:", [round(total, 3) for total in row_softmax(x).sum(-1).tolist()])

# %% [markdown]
# There is no fault, no warning and no NaN. The results are positive, and even in the right order. Only a
# comparison with a reference, at an awkward width, finds a mistake like this, which is why `bench.check`
# has such widths.

# %%
bench.check("softmax", row_softmax, version="1_row")

# %% [markdown]
# It refuses one case, a very long row, which we handle below. First, count the bytes.

# %%
# Emulator cell: the same on every machine.
wide = torch.randn(4, 4096, dtype=torch.float16, device=device)
eager = bench.count_eager(formula, wide)
with tilewise.emulate() as fused:
    row_softmax(wide)
viz.traffic({"eager": eager, "one row a program": fused})

# %% [markdown]
# Look at the two reductions, whose bars are all reading. They fetch a whole tensor to make four numbers, and
# the next kernel fetches the same tensor again. Our one bar is as long as the exponential's alone.
#
# ### Predict, then measure
#
# We time 8,192 rows of 4,096 fp16 scores. The bytes that we have just counted, scaled up and divided by the
# bandwidth of a copy, give the prediction.

# %%
report = bench.measure("softmax", {"1_row": row_softmax})
viz.timings(report)

# %%
timing = report.timing("1_row")
bytes_per_us = report.ceilings_for(timing).bandwidth_gb_s * 1e3

print("                predicted   measured")
for name, counted, time_ms in [
    ("eager formula", eager.bytes_moved, timing.rivals["eager formula"]),
    ("torch.softmax", fused.counts.bytes_moved, timing.peer_time_ms),
    ("ours", fused.counts.bytes_moved, timing.time_ms),
]:
    print(f"{name:14} {counted * 8192 / 4 / bytes_per_us:7,.0f} µs {time_ms * 1e3:7,.0f} µs")
print(f"{timing.speedup:.2f} × the speed of torch.softmax, {timing.provenance}")

# %% [markdown]
# Ours is close to its prediction, so there is little left to gain. In the H100's record it is 6× as fast as
# the formula, and not the 4× that we counted, because the formula's kernels reach less of the bandwidth. A
# count of bytes gives only the least possible time. The strongest rival there, `torch.compile`, takes 1.7× as long
# as ours.
#
# `torch.softmax` is one fused kernel too, with the same bytes to move. Yet in that record it takes 2.3× as long
# as ours, so bandwidth is not its limit. [Chapter 18](../book/18_profiling.md) finds that it runs 4.7× as many
# instructions. We have one advantage: PyTorch's kernels were compiled in advance for any width, and ours was
# compiled for this block size. A built-in is not always at the roof, and a count of bytes tells you when it is not.
#
# ## When the row does not fit
#
# Our kernel needs a register for every lane. An SM has 65,536 registers of four bytes, on every card from the
# T4 to the H100, and a program runs on one SM. Indices, addresses and temporaries need registers too.
#
# > **Predict.** Some models have a vocabulary of more than 100,000 words, or tokens. What happens if we
# > ignore the launcher's limit, and ask for a block of 131,072 lanes?
#
# <details>
# <summary>Answer</summary>
#
# It compiles, and gives the right answer. The compiler **spills** the values that have no register: it stores
# them in local memory, which is each thread's own part of global memory, and loads them back when they are
# needed. The traffic that fusion removed returns, with no line in the source to show it.
#
# </details>
#
# The emulator does not model registers, so this needs a real card. Each line of the table has the same number
# of elements in all, cut into rows of another length. A spilled "word" is four bytes, the size of a register.

# %%
bench.experiment("long rows")

# %% [markdown]
# Look at the last line. A program has at most 1,024 threads, which leaves each with at most 64 registers for
# its 128 lanes. So the compiler spills, and in the H100's record the same elements take 8.6× as long as in the
# first line. To check a kernel of your own on a GPU, keep what its launch returns,
# `compiled = kernel[grid](...)`, and read `compiled.n_regs` and `compiled.n_spills`.
#
# That is why the launcher stops at 32,768 columns. A longer row must be taken a block at a time, in a loop.
#
# The plain way takes three loops: one for the maximum, one for the sum, and one to store the results. Each
# loads the row again. The third cannot be avoided, since no result is known until the whole row has been seen.
# And the first two seem impossible to merge, because every term of the sum has the maximum in it.
#
# ## Version 2: online softmax
#
# Suppose that we merge them anyway, and use the largest score *so far*, $m$. Our sum so far is
# $d = \sum_j e^{x_j - m}$. Now a block arrives with a larger score, $m'$. Every term that we have added is
# wrong, and the scores behind them are gone. But they are all wrong by the same factor:
#
# $$
# e^{x_j - m'} = e^{x_j - m} \cdot e^{m - m'}.
# $$
#
# So one multiplication **rescales** the whole sum, and then we can add the new block's terms:
#
# $$
# d' = d \cdot e^{m - m'} + \sum_{j \in \text{block}} e^{x_j - m'}.
# $$
#
# This is **online softmax**. "Online" means that it updates its answer as each block arrives. It keeps only two
# numbers, however long the row: the **running maximum** $m$ and the **running sum** $d$, which papers on
# attention call $\ell$. It is exact, and no exponent is ever positive.

# %%
row = [1.0, 2, 0, 1.5, 0.5, 1, 1.5, 0, 2.5, 4, 1, 3, 2, 3.5]
top, total = -math.inf, 0.0
for first in range(0, len(row), 4):
    block = row[first : first + 4]
    new_top = max(top, *block)
    total = total * math.exp(top - new_top) + sum(math.exp(score - new_top) for score in block)
    top = new_top
print(f"online: {total:.6f}, all at once: {sum(math.exp(score - max(row)) for score in row):.6f}")

# %% [markdown]
# The kernel is that loop, followed by the one that stores.


# %% kernel="kernels/softmax/triton_2_online.py::softmax_online_kernel"
@triton.jit
def softmax_online_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * n_cols
    # The lowest finite fp32. From -inf, a first block of all -inf would give -inf - -inf, a NaN.
    top = tl.full((), -3.4028234663852886e38, tl.float32)
    total = tl.zeros((), tl.float32)
    for first in range(0, n_cols, BLOCK_SIZE):
        cols = first + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + start + cols, mask=cols < n_cols, other=float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x, axis=0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), axis=0)
        top = new_top
    for first in range(0, n_cols, BLOCK_SIZE):
        cols = first + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + start + cols, mask=cols < n_cols).to(tl.float32)
        tl.store(out_ptr + start + cols, tl.exp(x - top) * (1 / total), mask=cols < n_cols)


# %% kernel="kernels/softmax/triton_2_online.py::softmax"
def softmax(x: torch.Tensor, block_size: int = 8192) -> torch.Tensor:
    if not 1 <= block_size <= 32_768 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two up to 32,768, not {block_size}")
    rows = as_rows(x, max_cols=2**30)  # Column numbers have 32 bits.
    n_rows, n_cols = rows.shape
    out = x.new_empty(x.shape)
    block_size = min(block_size, triton.next_power_of_2(n_cols))
    warps = min(max(block_size // 512, 1), 32)
    if n_rows > 0:
        softmax_online_kernel[(n_rows,)](rows, out, n_cols, BLOCK_SIZE=block_size, num_warps=warps)
    return out


# %% [markdown]
# > **Predict.** Take the 14 scores of `row` in blocks of four. After which blocks does the old sum shrink,
# > and by what factor?
#
# <details>
# <summary>Answer</summary>
#
# Only at the third, where the maximum goes from 2 to 4. The factor is $e^{2 - 4}$, about 0.135. At the
# second and the fourth the factor is $e^0 = 1$, so the kernel needs no `if`.
#
# </details>

# %%
# Emulator cell: the same on every machine.
online_softmax = softmax
with tilewise.emulate() as online:
    online_softmax(torch.tensor(row, device=device), block_size=4)
viz.online_softmax(online).at(block=3)

# %% [markdown]
# The lower bars are the terms of the sum. Switch between blocks 2 and 3, and watch the first eight shrink
# together, from their dashed outlines. The kernel no longer has those terms, and does not need them: it
# multiplies only their total.
#
# One line differs from the Python. The kernel starts `top` at the lowest finite number, and not at $-\infty$.
# Real scores can be $-\infty$, since that is how a model forbids a token. If the whole first block were
# $-\infty$, the maximum would stay at $-\infty$, and $-\infty - (-\infty)$ is NaN. From a finite start those
# terms are plain zeros.

# %%
forbidden = torch.tensor([-math.inf] * 4 + [0.0, 0.0], device=device)
print(online_softmax(forbidden, block_size=4))
bench.check("softmax", online_softmax, version="2_online")

# %% [markdown]
# This version accepts every case. What does that cost?

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as twice:
    online_softmax(wide, block_size=1024)
viz.traffic({"one row a program": fused, "online": twice})

# %% [markdown]
# The reading part of the bar has doubled: $3N$ elements move, against $2N$ for a row that fits, and $4N$ for
# three plain loops. But the emulator counts every load. On a GPU, if the row is still in a cache, the second
# read is nearly free.
#
# ## Version 3: several rows a program
#
# Rows can also be too short. A **mixture-of-experts** (MoE) model has many small networks, say 32, and its
# **router** chooses among them. That takes a softmax over 32 scores for every token.
#
# > **Predict.** Version 1 moves the least possible bytes at any width. Give it about a million rows of 32
# > fp16 scores, which is as many elements as we timed before. Will it take as long as before?
#
# <details>
# <summary>Answer</summary>
#
# No: in the H100's record, over 13× as long. It launches a million programs, and each loads only 64
# bytes. As in [chapter 3](../book/03_roofline.md)'s experiment with small blocks, the GPU spends its time
# starting and ending programs, and the memory is idle.
#
# </details>
#
# The fix is a tile from [chapter 5](../book/05_tiles.md), with `BLOCK_M` rows of `BLOCK_N` columns. With
# `axis=1`, a reduction gives one number for each row, and `[:, None]` makes those numbers a column, to be
# broadcast back along the rows.


# %% kernel="kernels/softmax/triton_3_tile.py::softmax_tile_kernel"
@triton.jit
def softmax_tile_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tl.arange(0, BLOCK_N)[None, :]
    mask = (rows < n_rows) & (cols < n_cols)
    x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=float("-inf")).to(tl.float32)
    exps = tl.exp(x - tl.max(x, axis=1)[:, None])  # NaN in a row past the end, which is never stored.
    totals = tl.sum(exps, axis=1)[:, None]
    tl.store(out_ptr + rows * n_cols + cols, exps * (1 / totals), mask=mask)


# %% kernel="kernels/softmax/triton_3_tile.py::softmax"
def softmax(x: torch.Tensor, tile_size: int = 2048) -> torch.Tensor:
    if not 1 <= tile_size <= 32_768 or tile_size.bit_count() != 1:
        raise ValueError(f"tile_size must be a power of two up to 32,768, not {tile_size}")
    rows = as_rows(x, max_cols=32_768)
    n_rows, n_cols = rows.shape
    out = x.new_empty(x.shape)
    block_n = triton.next_power_of_2(n_cols)
    block_m = max(tile_size // block_n, 1)
    warps = min(max(block_m * block_n // 512, 1), 32)
    if n_rows > 0:
        grid = (triton.cdiv(n_rows, block_m),)
        softmax_tile_kernel[grid](rows, out, n_rows, n_cols, block_m, block_n, num_warps=warps)
    return out


# %% [markdown]
# The launcher keeps the tile's area constant, so the shorter the rows, the more of them a program takes. For
# long rows `block_m` is 1, and we are back at version 1.

# %%
# Emulator cell: the same on every machine.
tile_softmax = softmax
narrow = torch.randn(1024, 32, dtype=torch.float16, device=device)
traces = {}
for name, launcher in [("one row a program", row_softmax), ("a tile a program", tile_softmax)]:
    with tilewise.emulate() as traces[name]:
        launcher(narrow)
viz.counts(traces)

# %% [markdown]
# The bytes are the same. Only the number of programs has changed.
#
# ## Version 4: several programs a row
#
# Rows can also be too few. Given 32 long rows, version 2 launches 32 programs, and most SMs are idle. So give
# each program a *part* of a row. A first launch stores the maximum $m_k$ and the sum $d_k$ of each part $k$. In a
# second launch, each program rescales its row's sums to one maximum, and adds them:
#
# $$
# m = \max_k m_k, \qquad d = \sum_k d_k \, e^{m_k - m}.
# $$
#
# Then it loads its own part again, and stores the results. This is chapter 6's sum in passes, with a pair instead
# of a number. We import it from `kernels/softmax/triton_4_split.py`, and try `forbidden` in three parts.

# %%
from tilewise.kernels.softmax.triton_4_split import softmax as split_softmax

print(split_softmax(forbidden, block_size=2))

# %% [markdown]
# ## Which version, when?
#
# Now we time all four. The number of elements stays at $2^{25}$, and only the shape changes, from a
# million short rows to 32 very long ones. The figure divides the least possible bytes by the time, so a
# perfect softmax would be a flat line at the bandwidth of a copy.

# %%
bench.check("softmax", tile_softmax, version="3_tile")
ladder = {"1_row": row_softmax, "2_online": online_softmax, "3_tile": tile_softmax, "4_split": split_softmax}
viz.size_sweep(bench.measure("softmax", ladder, sweep=True))

# %% [markdown]
# Read it from left to right. Version 1 is hard to see, since it lies under version 2 on short rows and under
# version 3 on long ones. In the H100's record:
#
# - **On short rows** the tile is fastest. The others have too many small programs, and are slower than
#   `torch.softmax` too.
# - **At 4,096 columns** versions 1 to 3 are almost equal. The online kernel finishes sooner than global memory
#   could move $3N$ elements, so its second read must come from a cache. Version 4 also reads twice, but a
#   launch apart, and takes about what $3N$ predicts.
# - **On longer rows** the cache helps less. At 131,072 columns the online kernel takes 1.8× as long as a copy,
#   where its count predicts 1.5×.
# - **At the far right** only version 4 keeps the SMs busy. It is 3.8× as fast as version 2, and 1.5× as fast as
#   `torch.compile`.
#
# `torch.softmax` is unusually slow at 4,096 columns, the width that we timed first. At 32,768 our best is only
# 1.3× as fast as `torch.compile`, and on short rows the two are equal. So never judge a kernel by one shape.
#
# A sweep over powers of two hides one more cost. Add a single column.

# %%
viz.timings(bench.measure("softmax", ladder, sizes=[4097]))

# %% [markdown]
# There are two rows fewer, so the bytes are about the same. Yet in the H100's record our best takes 1.9×
# as long as before, while `torch.softmax` changes little. Two things have changed for us. The block has doubled
# to 8,192 lanes, so half of the arithmetic is done on padding. And the width is no longer a multiple of 16, so
# the loads are not vectorized, as in [chapter 2](../book/02_masks.md#what-does-a-tail-cost): a thread makes 16
# loads of one element instead of two loads of eight. If you can choose a model's widths, choose round ones.
#
# No version wins everywhere, so a library keeps several behind one name. Ours needs two.


# %%
def any_softmax(x):
    return tile_softmax(x) if x.shape[-1] <= 32_768 else split_softmax(x)


bench.check("softmax", any_softmax)

# %% [markdown]
# ## What to remember
#
# - Subtract the row's maximum before the exponential. The exact result is the same, and nothing overflows.
# - Pad with $-\infty$: it loses the maximum, and its exponential adds nothing to the sum.
# - When a row fits in registers, a program can go over it many times for one load. When it does not, the
#   compiler spills, with no warning.
# - Online softmax keeps a running maximum and a running sum, and multiplies the sum by $e^{m - m'}$ when the
#   maximum rises. [Chapter 10](../book/10_attention.md) builds attention on this.
# - Equal bytes need not take equal time. Each program needs enough work, and the GPU needs enough programs.
#
# ## Exercises
#
# Fix a log-softmax, add a causal mask, and save a pass.

# %% [markdown] statement="log-softmax"
# ### Fix it: The logarithm of zero
#
# A classifier's loss is the logarithm of a probability. `solve(x, out, n_rows, n_cols)` should store the
# logarithm of the softmax of each row of `x`. The code below subtracts the maximum, as it should, and
# passes a test on `torch.randn`. Yet when the right class has a very low score, the loss is infinite.
# Make it right for all scores within the limits below.
#
# Both tensors are contiguous fp32 matrices.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 1], [0, 1]]` | `2` | `2` | `[[-0.69315, -0.69315], [-1.3133, -0.31326]]` |
# | `[[0, 200, -100]]` | `1` | `3` | `[[-200, 0, -300]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 1,024; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −1,000 to 1,000.

# %% exercise="log-softmax"
import triton
import triton.language as tl


@triton.jit
def log_softmax_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tl.arange(0, BLOCK_N)[None, :]
    mask = (rows < n_rows) & (cols < n_cols)
    x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=float("-inf"))
    shifted = x - tl.max(x, axis=1)[:, None]
    totals = tl.sum(tl.exp(shifted), axis=1)[:, None]
    result = tl.log(tl.exp(shifted) / totals)
    tl.store(out_ptr + rows * n_cols + cols, result, mask=mask)


def solve(x, out, n_rows, n_cols):
    block_n = triton.next_power_of_2(n_cols)
    log_softmax_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)


tilewise.check("log-softmax", solve)

# %% [markdown] solution="log-softmax"
# <details>
# <summary>Hint 1</summary>
#
# Follow the first lane of the second example. What is `tl.exp(shifted)` there, in fp32?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The logarithm of a quotient is a difference, and the logarithm undoes the exponential. Which exponential
# do you still need?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# $e^{-200}$ underflows to zero, and $\log 0 = -\infty$. But $\log(e^{x - m} / d) = (x - m) - \log d$, and in
# that form the tiny number is never made. The terms of $d$ may still underflow, harmlessly, since one of
# them is 1. This is why PyTorch's `cross_entropy` takes logits, and not probabilities.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def log_softmax_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
#     cols = tl.arange(0, BLOCK_N)[None, :]
#     mask = (rows < n_rows) & (cols < n_cols)
#     x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=float("-inf"))
#     shifted = x - tl.max(x, axis=1)[:, None]
#     totals = tl.sum(tl.exp(shifted), axis=1)[:, None]
#     result = shifted - tl.log(totals)  # A total is at least 1, so its logarithm is safe.
#     tl.store(out_ptr + rows * n_cols + cols, result, mask=mask)
#
#
# def solve(x, out, n_rows, n_cols):
#     block_n = triton.next_power_of_2(n_cols)
#     log_softmax_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)
#
#
# tilewise.check("log-softmax", solve)
# ```
#
# </details>

# %% [markdown] statement="causal-softmax"
# ### Write it: No looking ahead
#
# In a language model, position $r$ may look only at positions up to its own. This is a **causal mask**. Write
# the kernel of `solve(x, out, n_rows, n_cols)`, so that row $r$ of `out` is the softmax of columns 0 to $r$ of
# that row of `x`, followed by zeros. A row whose number is past the last column sees them all.
#
# Both tensors are contiguous fp32 matrices. `out` starts as NaN, so you must store the zeros too.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[5, 9], [0, 0], [0, 1]]` | `3` | `2` | `[[1, 0], [0.5, 0.5], [0.26894, 0.73106]]` |
# | `[[-3, 500, 7]]` | `1` | `3` | `[[1, 0, 0]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 1,024; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −1,000 to 1,000.

# %% exercise="causal-softmax"
import triton
import triton.language as tl


@triton.jit
def causal_softmax_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    pass  # Your code here.


def solve(x, out, n_rows, n_cols):
    block_n = triton.next_power_of_2(n_cols)
    causal_softmax_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)


tilewise.check("causal-softmax", solve)

# %% [markdown] solution="causal-softmax"
# <details>
# <summary>Hint 1</summary>
#
# Start from the chapter's tile kernel. It already has a way to keep a lane out of both the maximum and the
# sum. What does such a lane hold at the end?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Treat the hidden columns as padding when you load, and as real elements when you store. That takes two
# masks.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A hidden score is loaded as $-\infty$, so its result is the zero that we want, and for a square matrix
# nearly half of the loads are saved. Hiding the scores after taking the maximum would be wrong: in the
# second example the 500 would make the one visible exponential underflow, and leave 0 / 0.
# [Chapter 10](../book/10_attention.md) uses this mask, and skips whole blocks with it.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def causal_softmax_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
#     cols = tl.arange(0, BLOCK_N)[None, :]
#     mask = (rows < n_rows) & (cols < n_cols)
#     # Two masks: the future is left out of the load, but its zeros must still be stored.
#     visible = mask & (cols <= rows)
#     x = tl.load(x_ptr + rows * n_cols + cols, mask=visible, other=float("-inf"))
#     exps = tl.exp(x - tl.max(x, axis=1)[:, None])
#     tl.store(out_ptr + rows * n_cols + cols, exps / tl.sum(exps, axis=1)[:, None], mask=mask)
#
#
# def solve(x, out, n_rows, n_cols):
#     block_n = triton.next_power_of_2(n_cols)
#     causal_softmax_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)
#
#
# tilewise.check("causal-softmax", solve)
# ```
#
# </details>

# %% [markdown] statement="one-pass-logsumexp"
# ### Move fewer bytes: A row in one pass
#
# `solve(x, out, n_rows, n_cols)` sets `out[r]` to $\log \sum_j e^{x_{rj}}$, which is all that a classifier's
# loss needs of a row, besides one score. The code below is right, but it reads `x` twice. Load each element
# of `x` **once**, and store each element of `out` once.
#
# `x` is a contiguous fp32 matrix, and a row may be too long for one block. A score is either within the
# limits below or, for a forbidden token, $-\infty$. Each row has at least one finite score.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[0, 0], [500, 501]]` | `2` | `2` | `[0.69315, 501.31]` |
# | `[[-torch.inf, -torch.inf, -7]]` | `1` | `3` | `[-7]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 10,000,000; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −10⁷ to 10⁷.

# %% exercise="one-pass-logsumexp"
import triton
import triton.language as tl


@triton.jit
def logsumexp_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
    row = tl.program_id(0)
    top = tl.full((), float("-inf"), tl.float32)
    for block in range(tl.cdiv(n_cols, BLOCK_SIZE)):
        cols = block * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + row * n_cols + cols, mask=cols < n_cols, other=float("-inf"))
        top = tl.maximum(top, tl.max(x, axis=0))
    total = tl.zeros((), tl.float32)
    for block in range(tl.cdiv(n_cols, BLOCK_SIZE)):
        cols = block * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
        x = tl.load(x_ptr + row * n_cols + cols, mask=cols < n_cols, other=float("-inf"))
        total += tl.sum(tl.exp(x - top), axis=0)
    tl.store(out_ptr + row, top + tl.log(total))


def solve(x, out, n_rows, n_cols):
    logsumexp_kernel[(n_rows,)](x, out, n_cols, BLOCK_SIZE=1024)


tilewise.check("one-pass-logsumexp", solve)

# %% [markdown] solution="one-pass-logsumexp"
# <details>
# <summary>Hint 1</summary>
#
# Merge the two loops. When a block raises the maximum, by what factor is the sum so far too large?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The two-pass code may start `top` at $-\infty$. What would your factor be if the whole first block were
# $-\infty$ too?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# This is the first pass of online softmax, and since the result is one number a row, there is no second
# pass. Half of the traffic is gone. A finite start keeps $-\infty - (-\infty)$, which is NaN, out of both
# exponents; it only has to be below every finite score.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def logsumexp_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
#     row = tl.program_id(0)
#     top = tl.full((), -1e38, tl.float32)  # Finite, in case the first block is all -inf.
#     total = tl.zeros((), tl.float32)
#     for block in range(tl.cdiv(n_cols, BLOCK_SIZE)):
#         cols = block * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#         x = tl.load(x_ptr + row * n_cols + cols, mask=cols < n_cols, other=float("-inf"))
#         new_top = tl.maximum(top, tl.max(x, axis=0))
#         total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), axis=0)
#         top = new_top
#     tl.store(out_ptr + row, top + tl.log(total))
#
#
# def solve(x, out, n_rows, n_cols):
#     logsumexp_kernel[(n_rows,)](x, out, n_cols, BLOCK_SIZE=1024)
#
#
# tilewise.check("one-pass-logsumexp", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Nothing left.** What do our kernels give for a row in which every score is $-\infty$?
#
# <details>
# <summary>Answer</summary>
#
# NaN, as `torch.softmax` does. Version 1 gets there by $-\infty - (-\infty)$, and the online kernel by
# $0 \times (1/0)$. With every token forbidden, no probabilities can add up to 1. To get zeros instead, use
# `tl.where`.
#
# </details>
#
# ## Sources
#
# - Maxim Milakov and Natalia Gimelshein,
#   [Online normalizer calculation for softmax](https://arxiv.org/abs/1805.02867) (2018), is the origin of
#   version 2.
# - NVIDIA's tuning guides, such as
#   [the one for the H100](https://docs.nvidia.com/cuda/hopper-tuning-guide/index.html), give each
#   architecture's number of registers.
# - Triton sets `n_regs` and `n_spills` in
#   `triton/compiler/compiler.py`.
