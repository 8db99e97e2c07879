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
# # Attention
#
# Attention is how a language model relates each word of a text to the words before it. For 4,096 words it fills
# a table of 17 million scores, and a model makes many such tables in every layer. The softmax in the
# middle seems to need each row of it whole. Can we get the exact result without ever storing the table? Yes,
# with the online softmax of [chapter 7](../book/07_softmax.md) between two of the tiled products of
# [chapter 8](../book/08_matmul.md). The method is known as FlashAttention.
#
# **You will learn to**
#
# - count what attention costs when its scores go through global memory;
# - fuse two matrix products and a softmax into one loop;
# - skip the work that a causal mask would throw away, and balance the rest;
# - build a transformer block from the book's kernels, and time it against PyTorch's.
#
# **Time:** about 60 minutes.

# %%
import math

import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# %% [markdown]
# ## The formula
#
# A **token** is one position in the sequence, such as a word. Each has three vectors of length $d$: a
# **query**, a **key** and a **value**, which are rows of $Q$, $K$ and $V$. The dot product of one token's query
# with another's key is a **score**: how much the second matters to the first. A softmax turns a query's scores
# into weights that sum to 1, and its result is the weighted average of the values:
#
# $$
# \text{out} = \operatorname{softmax}\!\left(\frac{Q K^\top}{\sqrt{d}}\right) V.
# $$
#
# A model that predicts the next token must not look ahead. So attention is **causal**: query $i$ sees only
# keys 0 to $i$, and its other scores are set to $-\infty$.
#
# A layer runs several copies of all this side by side, each with its own queries, keys and values. Each copy is
# a **head**. For a batch of sequences of $n$ tokens, the tensors are batch × heads × $n$ × $d$.


# %% kernel="kernels/attention/spec.py::formula"
def formula(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Causal attention, written just as it is defined."""
    n, d = q.shape[-2:]
    position = torch.arange(n, device=q.device)
    scores = q @ k.mT / math.sqrt(d)
    scores = torch.where(position[None, :] <= position[:, None], scores, -math.inf)
    return scores.softmax(dim=-1) @ v


# %% [markdown]
# > **Predict.** Take one head with $n = 4096$ and $d = 128$, in fp16. How large are the three inputs and the
# > output together? How large is `scores`, and how many times does it cross global memory?
#
# <details>
# <summary>Answer</summary>
#
# The four tensors are about 1 MB each. The scores are $4096^2 \times 2$ bytes, about 34 MB. The first product
# writes them. The division, the mask and the softmax each read them and write them, and the last product reads
# them. That is eight crossings, for an intermediate.
#
# </details>
#
# A tensor on PyTorch's `meta` device has a shape but no data, so we can count this without running it.


# %%
def count_formula(n):
    return bench.count_eager(formula, *torch.empty(3, 1, 1, n, 128, dtype=torch.float16, device="meta"))


viz.traffic({"eager": count_formula(4096)})

# %% [markdown]
# The two bars named `bmm` are the matrix products, which do nearly all the FLOPs. The three longer bars
# between them do almost none. We could fuse those, as in [chapter 4](../book/04_fusion.md), but the scores
# would still be written twice and read twice. So we must fuse the products too.
#
# ## One query, one pass
#
# A weight depends on the largest score of its row, and on the row's total. Neither is
# known until the last key. Chapter 7 solved that by keeping a running maximum, and rescaling the running total
# whenever the maximum rose. The weighted sum of the values, `acc`, is a running total
# too, so it can be rescaled by the same factor, `shrink`. The FlashAttention papers write $m$ for our `peak`,
# and $\ell$ for `total`.


# %%
def one_pass(scores, values):
    peak, total, acc = -math.inf, 0.0, 0.0
    for score, value in zip(scores, values, strict=True):
        new_peak = max(peak, score)
        weight, shrink = math.exp(score - new_peak), math.exp(peak - new_peak)
        total = total * shrink + weight
        acc = acc * shrink + weight * value
        peak = new_peak
        print(f"score {score}: shrink by {shrink:.3f}, total {total:.3f}, acc {acc:6.3f}")
    return acc / total


scores, values = [1.0, 0.0, 3.0, 2.0], [10.0, 20.0, 30.0, 40.0]
print(f"one pass: {one_pass(scores, values):.4f}")
print(f"softmax:  {torch.tensor(scores).softmax(dim=0) @ torch.tensor(values):.4f}")

# %% [markdown]
# Look at the third line. A score of 3 arrives, and everything gathered so far shrinks by $e^{1-3}$, as if we
# had known that maximum from the start. The division waits until the end. Each score is used once and then
# forgotten, and nothing has been approximated.
#
# ## Version 1: fuse it
#
# Now do that in tiles. A program takes `BLOCK` queries of one head, and loops over the keys and values,
# `BLOCK` at a time. `peak` and `total` have an entry for each query, and the accumulator a row. Two helpers
# move whole rows of a head.


# %% kernel="kernels/attention/triton_1_fused.py::load_rows,store_rows"
@triton.jit
def load_rows(ptr, head, rows, n, D: tl.constexpr):
    offsets = (head * n + rows[:, None]) * D + tl.arange(0, D)[None, :]
    return tl.load(ptr + offsets, mask=rows[:, None] < n, other=0.0)


@triton.jit
def store_rows(ptr, head, rows, n, D: tl.constexpr, values):
    offsets = (head * n + rows[:, None]) * D + tl.arange(0, D)[None, :]
    tl.store(ptr + offsets, values, mask=rows[:, None] < n)


# %% kernel="kernels/attention/triton_1_fused.py::fused_kernel"
@triton.jit(do_not_specialize=["n"])
def fused_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, scale, D: tl.constexpr, BLOCK: tl.constexpr):
    head, first = tl.program_id(1), tl.program_id(0) * BLOCK
    queries = first + tl.arange(0, BLOCK)
    q = load_rows(q_ptr, head, queries, n, D)
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    acc = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, n, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        k = load_rows(k_ptr, head, keys, n, D)
        v = load_rows(v_ptr, head, keys, n, D)
        scores = tl.dot(q, k.T) * scale
        scores = tl.where(keys[None, :] <= queries[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_peak[:, None])
        shrink = tl.exp(peak - new_peak)
        total = total * shrink + tl.sum(weights, axis=1)
        acc = tl.dot(weights.to(v.dtype), v, acc * shrink[:, None])
        peak = new_peak
    store_rows(out_ptr, head, queries, n, D, acc / total[:, None])


# %% [markdown]
# Compare the loop with `one_pass`, line by line. The first `tl.dot` makes a tile of scores, and the second
# consumes it, so the tile never leaves the SM. The weights are rounded to fp16 on the way, for the tensor
# cores, but all three running values stay in fp32.
#
# The tail needs no mask of its own among the scores. A key past the end comes after every real query, so the
# causal mask hides it already. Rows are `D` long, so they are aligned at any `n`. As in chapter 8,
# `do_not_specialize` stops Triton compiling another copy for multiples of 16.


# %% kernel="kernels/attention/triton_1_fused.py::before_ampere,check_heads,choose_block,attention"
def before_ampere() -> bool:
    arch = triton.runtime.driver.active.get_current_target().arch
    return isinstance(arch, int) and arch < 80  # On an AMD card it is a name, such as "gfx942".


def check_heads(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    if q.dtype not in (torch.float16, torch.bfloat16):
        raise TypeError(f"attention takes fp16 or bf16, not {q.dtype}")
    if q.dtype == torch.bfloat16 and before_ampere():
        raise TypeError("on this card, attention cannot take bf16")
    if not (q.shape, q.dtype, q.device) == (k.shape, k.dtype, k.device) == (v.shape, v.dtype, v.device):
        raise ValueError("q, k and v must have the same shape, dtype and device")
    if q.ndim != 4 or q.shape[3] not in (16, 32, 64, 128) or 0 in q.shape:
        raise ValueError(f"q must be batch × heads × n × d, with d 16, 32, 64 or 128, not {list(q.shape)}")
    if q.requires_grad or k.requires_grad or v.requires_grad:
        raise ValueError("attention has no backward pass, so it needs detached tensors")
    if q.numel() >= 2**31 or q.shape[0] * q.shape[1] > 65_535 or q.shape[2] > 10**6:
        raise ValueError("the offsets and the grid reach 2**31 elements, 65,535 heads and a million tokens")


def choose_block(block: int | None) -> int:
    if block is None:  # Without tensor cores, larger tiles do not fit in the registers.
        return 16 if before_ampere() else 64
    if block not in (16, 32, 64):
        raise ValueError(f"block must be 16, 32 or 64, not {block}")
    return block


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, block: int | None = None) -> torch.Tensor:
    check_heads(q, k, v)
    (batch, heads, n, d), block = q.shape, choose_block(block)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = torch.empty_like(q)
    grid = (triton.cdiv(n, block), batch * heads)
    fused_kernel[grid](q, k, v, out, n, d**-0.5, D=d, BLOCK=block)
    return out


# %% [markdown]
# On a T4, Triton uses no tensor cores, and it does not officially support that card. The launcher gives it
# blocks of 16, which do not spill registers. Every version is correct there, but expect little of the H100's
# gains.

# %%
fused = attention
bench.check("attention", fused)

# %% [markdown]
# > **Predict.** The scores no longer cross global memory. When $n$ doubles, will the bytes that the emulator
# > counts double, or quadruple?
#
# <details>
# <summary>Answer</summary>
#
# They will still nearly quadruple. There are twice as many programs, and each loads all of the keys and
# values, which are twice as long.
#
# </details>


# %%
# Emulator cell: the same on every machine.
def random_heads(n, d, heads=1):
    torch.manual_seed(0)
    return torch.randn(3, 1, heads, n, d).to(device, torch.float16)


lengths = (128, 256, 512, 1024, 2048)
by_length = {}
for n in lengths:
    with tilewise.emulate() as by_length[n]:
        fused(*random_heads(n, 128), block=64)

series = {
    "eager": {n: count_formula(n) for n in lengths},
    "fused, every load": by_length,
    "fused, each element once": {n: 4 * n * 128 * 2 for n in lengths},
}
viz.scaling(series, against="sequence length")

# %% [markdown]
# The two upper lines end up parallel. But they differ in *what* is moved. The eager line is huge
# intermediates, each written once and read once. The fused line is the same $K$ and $V$, loaded again
# and again, and for one head they fit easily in the L2 cache. If the cache serves those repeats, global
# memory sees only the dashed line, which grows as $n$ rather than as $n^2$.

# %%
bench.experiment("scores in memory")

# %% [markdown]
# The counts are only about 2× apart, but on the book's H100 the fused kernel is 4× to 5× as fast. Read the
# last two columns. The eager formula's memory nearly quadruples from row to row, and soon decides how long a
# sequence you can run at all. The fused kernel allocates only its result. Its time still grows as $n^2$,
# because the FLOPs do.
#
# ## Version 2: skip what the mask hides
#
# Our kernel computes every tile of scores, and then sets about half of those tiles to $-\infty$. The fix is to
# end the loop at the program's own last query. Only the `for` line changes.


# %% kernel="kernels/attention/triton_2_skipping.py::skipping_kernel,attention"
@triton.jit(do_not_specialize=["n"])
def skipping_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, scale, D: tl.constexpr, BLOCK: tl.constexpr):
    head, first = tl.program_id(1), tl.program_id(0) * BLOCK
    queries = first + tl.arange(0, BLOCK)
    q = load_rows(q_ptr, head, queries, n, D)
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    acc = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, first + BLOCK, BLOCK):  # Later keys are hidden from all of these queries.
        keys = start + tl.arange(0, BLOCK)
        k = load_rows(k_ptr, head, keys, n, D)
        v = load_rows(v_ptr, head, keys, n, D)
        scores = tl.dot(q, k.T) * scale
        scores = tl.where(keys[None, :] <= queries[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_peak[:, None])
        shrink = tl.exp(peak - new_peak)
        total = total * shrink + tl.sum(weights, axis=1)
        acc = tl.dot(weights.to(v.dtype), v, acc * shrink[:, None])
        peak = new_peak
    store_rows(out_ptr, head, queries, n, D, acc / total[:, None])


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, block: int | None = None) -> torch.Tensor:
    check_heads(q, k, v)
    (batch, heads, n, d), block = q.shape, choose_block(block)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = torch.empty_like(q)
    grid = (triton.cdiv(n, block), batch * heads)
    skipping_kernel[grid](q, k, v, out, n, d**-0.5, D=d, BLOCK=block)
    return out


# %% [markdown]
# > **Predict.** With 96 tokens in blocks of 16, how many of the 36 tiles are left? How many of those still
# > need the mask?
#
# <details>
# <summary>Answer</summary>
#
# $1 + 2 + \dots + 6 = 21$ are left, and only the 6 on the diagonal need the mask.
#
# </details>

# %%
# Emulator cell: the same on every machine.
skipping = attention
pictures = {}
for label, launcher in {"skipping": skipping, "fused": fused}.items():
    with tilewise.emulate() as pictures[label]:
        launcher(*random_heads(96, 16), block=16)
viz.causal_tiles(pictures)

# %% [markdown]
# Each row of tiles is one program, working from left to right. Switch to `fused` to see the hatched work that
# we have saved. Two problems remain. The solid tiles are fully visible, so masking them is wasted work. And the
# rows are now unequal: the last program has 6× the work of the first.
#
# ## Version 3: a lean loop
#
# For each score, the two products do $4d = 512$ FLOPs, and the softmax does a handful. But the products run on
# the tensor cores, which on an H100 are about 15× as fast as the units that do the rest, and the exponential is
# slower still. So a few instructions for each score take much of the time. Let us remove some.
#
# - **Use base 2.** The hardware computes $2^x$, and `tl.exp(x)` is really $2^{x \log_2 e}$. We already multiply
#   each score by $1/\sqrt{d}$, so the launcher folds $\log_2 e$ into that, and the kernel calls `tl.exp2`.
# - **Scale late.** The largest scaled score is the largest score, scaled. So take the maximum first, and scale
#   one number for each row. That leaves `dots * scale - new_peak`, and a GPU does a multiplication followed by an
#   addition as one instruction.
# - **Mask only the diagonal.** The other tiles are fully visible. The `if` below tests one number for the whole
#   program, not one for each lane.


# %% kernel="kernels/attention/triton_3_lean.py::absorb,lean_kernel,attention"
@triton.jit
def absorb(dots, v, peak, total, acc, scale):
    """One step of the online softmax, in base 2. `dots` is q · k, and `scale` includes log2(e)."""
    new_peak = tl.maximum(peak, tl.max(dots, axis=1) * scale)
    weights = tl.exp2(dots * scale - new_peak[:, None])
    shrink = tl.exp2(peak - new_peak)
    total = total * shrink + tl.sum(weights, axis=1)
    return new_peak, total, tl.dot(weights.to(v.dtype), v, acc * shrink[:, None])


@triton.jit(do_not_specialize=["n"])
def lean_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, scale, D: tl.constexpr, BLOCK: tl.constexpr):
    head, first = tl.program_id(1), tl.program_id(0) * BLOCK
    queries = first + tl.arange(0, BLOCK)
    q = load_rows(q_ptr, head, queries, n, D)
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    acc = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, first + BLOCK, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        k = load_rows(k_ptr, head, keys, n, D)
        v = load_rows(v_ptr, head, keys, n, D)
        dots = tl.dot(q, k.T)
        if start == first:  # Every query sees all of the keys in earlier tiles.
            dots = tl.where(keys[None, :] <= queries[:, None], dots, float("-inf"))
        peak, total, acc = absorb(dots, v, peak, total, acc, scale)
    store_rows(out_ptr, head, queries, n, D, acc / total[:, None])


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, block: int | None = None) -> torch.Tensor:
    check_heads(q, k, v)
    (batch, heads, n, d), block = q.shape, choose_block(block)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = torch.empty_like(q)
    grid = (triton.cdiv(n, block), batch * heads)
    lean_kernel[grid](q, k, v, out, n, d**-0.5 * math.log2(math.e), D=d, BLOCK=block)
    return out


# %%
# Emulator cell: the same on every machine.
lean = attention
ladder = {"1_fused": fused, "2_skipping": skipping, "3_lean": lean}
traces = {}
for version, launcher in ladder.items():
    with tilewise.emulate() as traces[version]:
        launcher(*random_heads(1024, 128), block=64)
viz.counts(traces)

# %% [markdown]
# Version 2 nearly halves both the loads and the FLOPs. Version 3 shows no gain, since the emulator
# counts the arithmetic that you wrote, not the instructions that it becomes. For those we must ask the
# compiler, as [chapter 11](../book/11_debugging.md#what-the-compiler-made) explains.
#
# Compiled by Triton 3.6 for an H100, the loop of version 3 has about 25% fewer instructions than that of
# version 2. Base 2 saves the most, because `tl.exp` also spends instructions on keeping the smallest results,
# which `tl.exp2` rounds to zero. Scaling late saves one instruction a score, as planned. But our `if` saves
# nothing! The compiled loop has no branch for it: it works out the mask on every tile, and then chooses whether
# to use it. An `if` says what the result must be, and does not promise that any work is skipped.
#
# ## Version 4: fit it to the card
#
# The last version borrows from chapter 8. Tensor descriptors take over the addresses and the masks at the
# edges, and each card gets its own tiles, of `BLOCK_M` queries by `BLOCK_N` keys. As with matmul, a taller
# tile means more reuse: with 128 queries to a program, the keys and values are loaded half as often.
#
# The new problem is the unequal rows.
#
# > **Predict.** Two SMs must run programs of lengths 1, 2, 3, 4, 5 and 6. Whenever an SM is free, it takes the
# > next. When do they finish if the programs start in that order? And in the reverse order?
#
# <details>
# <summary>Answer</summary>
#
# Shortest first, one SM runs 1, 3 and 5, and the other 2, 4 and 6, which ends at 12. Longest first, they
# run 6, 3, 2 and 5, 4, 1, which ends at 11. The best possible is 10.5. Short programs are good for filling
# gaps, so keep them for the end.
#
# </details>
#
# So we start the longest programs first. But if we did that across all heads, every program in a wave
# would want different keys, and the L2 cache could not help. So take 8 or 16 heads at a time, like chapter 8's
# grouped order, and within a group go from the longest rows to the shortest.
#
# A grid of three axes gives that order with no division. A GPU tends to start programs as three nested loops
# would, with axis 0 innermost. So axis 0 picks a head within the group, axis 1 a block of queries, counted from
# the end, and axis 2 the group.


# %% kernel="kernels/attention/triton_4_tuned.py::longest_first,tuned_attention_kernel"
@triton.jit
def longest_first():
    """This program's head and block of queries, in a grid of (heads in a group, blocks, groups)."""
    head = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    return head, tl.num_programs(1) - 1 - tl.program_id(1)


@triton.jit(do_not_specialize=["heads", "n"])
def tuned_attention_kernel(
    q, k, v, out, heads, n, scale, D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    head, block = longest_first()
    b, h, first = head // heads, head % heads, block * BLOCK_M
    queries = first + tl.arange(0, BLOCK_M)
    q_tile = q.load([b, h, first, 0]).reshape(BLOCK_M, D)
    peak = tl.full((BLOCK_M,), -1e38, tl.float32)  # Finite, since the first tile may hide a whole row.
    total = tl.zeros((BLOCK_M,), tl.float32)
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    for start in range(first + BLOCK_M - BLOCK_N, -1, -BLOCK_N):  # From the diagonal, back to key 0.
        dots = tl.dot(q_tile, k.load([b, h, start, 0]).reshape(BLOCK_N, D).T)
        if start >= first:  # A second loop for these tiles would have to fill its own pipeline.
            keys = start + tl.arange(0, BLOCK_N)
            dots = tl.where(keys[None, :] <= queries[:, None], dots, float("-inf"))
        v_tile = v.load([b, h, start, 0]).reshape(BLOCK_N, D)
        peak, total, acc = absorb(dots, v_tile, peak, total, acc, scale)
    acc *= (1 / total)[:, None]
    out.store([b, h, first, 0], acc.to(out.dtype).reshape(1, 1, BLOCK_M, D))


# %% [markdown]
# Compiled for an H100, this kernel has a real branch, which skips the mask off the diagonal. A separate loop for
# the diagonal would start with an empty pipeline. The loop runs backwards because that measured slightly faster;
# we have not profiled why.
#
# The descriptors have all four axes, with strides of their own. So `q`, `k` and `v` can be views into one
# larger tensor, as they are in a real model, and need no copy.


# %% kernel="kernels/attention/triton_4_tuned.py::choose_tiles,describe,attention"
def choose_tiles(n: int) -> tuple[int, int, int, int]:
    """BLOCK_M, BLOCK_N, warps and stages. Those for Hopper were chosen by timing an H100."""
    arch = triton.runtime.driver.active.get_current_target().arch
    if arch in range(90, 120):  # Hopper and the B200, with 227 KiB of shared memory.
        return (128, 64, 4, 2) if n > 1024 else (64, 64, 4, 3)
    if arch in range(120, 130):  # The RTX 50 series, with 99 KiB.
        return 64, 64, 4, 2
    return (16, 16, 4, 1) if before_ampere() else (32, 32, 4, 1)


def describe(x: torch.Tensor, rows: int) -> TensorDescriptor:
    """Of x, or of a copy unless x's rows are contiguous and start at multiples of 16 bytes."""
    *outer, last = x.stride()
    if last != 1 or x.data_ptr() % 16 or 0 in outer or math.gcd(*outer) % 8:
        x = x.new_empty(x.shape).copy_(x)
    return TensorDescriptor.from_tensor(x, block_shape=[1, 1, rows, x.shape[3]])


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    check_heads(q, k, v)
    batch, heads, n, d = q.shape
    block_m, block_n, warps, stages = choose_tiles(n)
    inputs = describe(q, block_m), describe(k, block_n), describe(v, block_n)
    out = describe(torch.empty_like(inputs[0].base), block_m)  # Its axes lie in memory as q's do.
    group = math.gcd(batch * heads, 8 if n > 2048 else 16)
    tuned_attention_kernel[(group, triton.cdiv(n, block_m), batch * heads // group)](
        *inputs, out, heads, n, d**-0.5 * math.log2(math.e), d, block_m, block_n,
        num_warps=warps, num_stages=stages,
    )  # fmt: skip
    return out.base


# %%
tuned = ladder["4_tuned"] = attention
bench.check("attention", tuned)

# %% [markdown]
# We timed these candidates once, so no call needs an autotuner.

# %%
bench.experiment("attention tiles")

# %% [markdown]
# The H100's first configuration fills an SM's shared memory: 32 KiB of queries, and three stages of 64 KiB. The
# last two are small enough for two programs to share an SM, so that one can use the tensor cores while the
# other does its softmax. On the book's H100 those two are the fastest. Unlike in matmul, even 64 × 64, with
# twice the loads, beats the largest tiles.
#
# We have timed only Hopper. On cards with no TMA, start from version 3.
#
# ## Measure the ladder
#
# PyTorch's fused attention is `scaled_dot_product_attention`, or SDPA. Behind that one name are several
# kernels, its **back ends**. The one named `flash` is **FlashAttention-2**, which needs Ampere or later. On an
# H100, PyTorch 2.11 prefers a kernel from **cuDNN**, NVIDIA's library for neural networks. `sdpa_kernel` lets
# you choose. Here it picks the unfused back end, which runs on any device.

# %%
from torch.nn.attention import SDPBackend, sdpa_kernel

q, k, v = random_heads(200, 64)
with sdpa_kernel(SDPBackend.MATH):  # Or FLASH_ATTENTION, or CUDNN_ATTENTION.
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
print(f"largest difference: {(tuned(q, k, v) - expected).abs().max():.4f}")

# %% [markdown]
# We time SDPA's own choice, and FlashAttention-2 where it runs. The record adds `torch.compile` of SDPA, which
# gains nothing. The case is 4 sequences of 4,096 tokens, with 16 heads and $d = 128$.

# %%
report = bench.measure("attention", ladder)
viz.timings(report)

# %%
for version in ladder:
    timing = report.timing(version)
    print(f"{version:11}{timing.tflops:6.1f} TFLOP/s, {timing.speedup:.2f} of SDPA's speed")
for rival, time_ms in timing.rivals.items():
    print(f"{version} has {time_ms / timing.time_ms:.2f} of the speed of {rival}")
print(timing.provenance)

# %% [markdown]
# These rates count only the useful FLOPs, those of the two products on and below the diagonal. On the book's
# H100, version 2 is 1.85× as fast as version 1. Version 3, which the emulator could not tell from version 2,
# gains another 1.4×. That takes it past FlashAttention-2, which was designed before Hopper.
#
# Version 4 gains 1.4× again, and reaches 0.96× the speed of SDPA with cuDNN. Larger tiles explain only 1.1× of
# that step. The rest comes from the descriptors, the new order and the skipped mask together.

# %%
eager = count_formula(4096)
viz.roofline(report, kernels={"eager formula": 2 * 128 * 4096**2 / eager.bytes_moved})

# %% [markdown]
# No tuning could lift the eager formula above its hollow point. Counting each element once, fused attention
# does $n/4$ FLOPs a byte, so here it is compute-bound. The flat roof is the measured speed of cuBLAS, and on the
# book's H100 we reach 70% of it. Against the data sheet's 989 TFLOP/s, attention reaches 54%, and our matmul
# 75%. A program gives the tensor cores nothing to do during its softmax. FlashAttention-3, which we do not time,
# overlaps the two.

# %%
viz.size_sweep(bench.recorded("attention", "triton"), rate="tflops")

# %% [markdown]
# In this record, version 4 has 0.91× to 0.98× the speed of SDPA from 512 tokens up. Short sequences are far
# slower for each FLOP. Below about 1,000 tokens, $n/4$ is left of the ridge point. A program also has few
# iterations, so its start, its finish and its diagonal tile take much of its time. At 4,097 tokens the rows
# stay aligned, unlike at matmul's odd size, so the time grows only 1.05×.
#
# These rates leave out Python, which takes longer than the kernel when a sequence is short.

# %%
bench.experiment("call cost")

# %% [markdown]
# Descriptors are costly to make, and to pass at the launch. So for short sequences, call SDPA or version 3.
# A CUDA graph ([chapter 18](../book/18_profiling.md#cuda-graphs)) can also replay launches without Python.
#
# ## Break it on purpose
#
# The easiest thing to forget is the new step: rescaling the accumulator.


# %%
@triton.jit
def forgetful_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, D: tl.constexpr, BLOCK: tl.constexpr):
    queries = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    q = load_rows(q_ptr, 0, queries, n, D)
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    acc = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, n, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        k, v = load_rows(k_ptr, 0, keys, n, D), load_rows(v_ptr, 0, keys, n, D)
        dots = tl.where(keys[None, :] <= queries[:, None], tl.dot(q, k.T), float("-inf"))
        peak, total, fresh = absorb(dots, v, peak, total, tl.zeros_like(acc), D**-0.5 * 1.442695)
        acc += fresh  # The old part is never shrunk.
    store_rows(out_ptr, 0, queries, n, D, acc / total[:, None])


# %% [markdown]
# > **Predict.** Make every value 1. Any average of ones is 1, so the right answer is known without a reference.
# > With blocks of 16, which queries will be wrong? Too large, or too small?
#
# <details>
# <summary>Answer</summary>
#
# The first 16 are right, since their peak is settled in the first iteration. A later query is wrong whenever
# its largest score comes after the first tile. Its total was rescaled and its accumulator was not, so the
# result is too large.
#
# </details>

# %%
# Emulator cell: the same on every machine.
q, k, v = random_heads(64, 16)
out = torch.empty_like(q)
with tilewise.emulate():
    forgetful_kernel[(4,)](q, k, torch.ones_like(v), out, 64, D=16, BLOCK=16)
for program, results in enumerate(out[0, 0, :, 0].view(4, 16)):
    print(f"program {program}: results from {results.min():.2f} to {results.max():.2f}")

# %% [markdown]
# A test with one tile of tokens would have passed. Test an online algorithm on several tiles, and check
# properties that must hold, as we did here. Another is causality: changing the last token must change no earlier
# result.
#
# ## A transformer block
#
# We now have kernels for the forward pass of a **transformer block**, the layer that a language model
# repeats (no relation to a program's block). A whole model also needs embeddings, positions and a loss. A block
# has two halves. In the first, tokens exchange information through attention. In the second, each token goes
# alone through two products with a GELU between them. Each half begins with a LayerNorm, and ends by adding its
# result to its input.
#
# We import the earlier kernels. `Ops` is a named tuple of the five launchers, and `PYTORCH` is the same tuple
# with PyTorch's functions in it.

# %%
from tilewise.kernels.add.triton_1_block import add
from tilewise.kernels.attention.transformer import PYTORCH, Ops, random_weights
from tilewise.kernels.gelu.triton_1_fused import gelu
from tilewise.kernels.layernorm.triton_1_row import layernorm
from tilewise.kernels.matmul.triton_4_persistent import matmul

ours = Ops(layernorm, matmul, tuned, gelu, add)


# %% kernel="kernels/attention/transformer.py::transformer_block"
def transformer_block(x: torch.Tensor, w: dict[str, torch.Tensor], heads: int, ops: Ops) -> torch.Tensor:
    batch, n, width = x.shape
    x = x.reshape(batch * n, width)

    qkv = ops.matmul(ops.layernorm(x, w["gain"][0], w["bias"][0]), w["qkv"])
    q, k, v = qkv.view(batch, n, 3, heads, width // heads).permute(2, 0, 3, 1, 4)
    attended = ops.attention(q, k, v).transpose(1, 2).reshape(batch * n, width)
    x = ops.add(x, ops.matmul(attended, w["mix"]))

    hidden = ops.gelu(ops.matmul(ops.layernorm(x, w["gain"][1], w["bias"][1]), w["up"]))
    return ops.add(x, ops.matmul(hidden, w["down"])).view(batch, n, width)


# %% [markdown]
# All the arithmetic goes through `ops`, so the same function runs on our kernels or on PyTorch's. The rest is
# views, which move no bytes. We compare both with PyTorch in float64, on a length that leaves tails.

# %%
weights = random_weights(256, device)
x = torch.randn(2, 77, 256, device=device).half()
exact = transformer_block(x.double(), {name: w.double() for name, w in weights.items()}, 2, PYTORCH)

for name, ops in {"the book's kernels": ours, "PyTorch": PYTORCH}.items():
    result = transformer_block(x, weights, 2, ops)
    torch.testing.assert_close(result.double(), exact, rtol=0.01, atol=0.02)
    print(f"{name:19} largest error {(result - exact).abs().max():.4f}")

# %% [markdown]
# The two errors are alike: both come from rounding each intermediate to fp16.
#
# > **Predict.** At a width of 2,048 and 4,096 tokens, the four products do $24 \times 2048^2$ FLOPs a token,
# > and attention about $2 \times 4096 \times 2048$. Which will take most of the time? What about the other five
# > launches, with almost no FLOPs at all?
#
# <details>
# <summary>Answer</summary>
#
# The products have 6× the FLOPs of attention, so they dominate. The two counts would be equal only at about
# 25,000 tokens. The other five are memory-bound, so FLOPs say nothing about them. Together they move 18 tensors
# the size of `x`, which on an H100 takes almost as long as attention.
#
# </details>

# %%
bench.experiment("transformer block")

# %% [markdown]
# Each part is timed by itself, and then the whole. On the book's H100, our ten launches come within 2% of eager
# PyTorch: we win on LayerNorm, and the other parts are about equal. On a T4 expect a large loss, since only
# PyTorch uses its tensor cores. We have not timed the block under `torch.compile`, which fuses operations. We
# could fuse too: a matmul epilogue would remove most of the time of `gelu` and `add`.
#
# ## What to remember
#
# - Eager attention is memory-bound, and its memory grows as $n^2$, all for an intermediate.
# - An online softmax lets each tile of scores be made, used and dropped. Rescale the accumulator with the total.
# - The fused kernel reloads keys and values, and relies on the L2 cache to make that cheap.
# - Skip the tiles that the mask would empty, mask only the diagonal, and start the longest programs first.
# - Beside tensor cores, a few ordinary instructions for each score are a large cost. Only the compiled code can
#   tell you which ones you have removed.
# - This is the forward pass only. Training also needs a backward pass, which recomputes the scores
#   instead of storing them.
#
# ## Exercises
#
# Count the tiles when they are not square, then adapt the kernel to another mask.

# %% [markdown] statement="count-the-skips"
# ### Predict the count: Three kinds of tile
#
# Causal attention over `n` tokens cuts its scores into tiles of `block_m` queries by `block_n` keys. Write
# `solve(n, block_m, block_n)` in plain Python. Return three integers: how many tiles are fully visible and
# need no mask, how many are partly masked, and how many are fully masked and can be skipped.
#
# `n` is a multiple of `block_m`, which is a multiple of `block_n`, which is at least 16.
#
# | `n` | `block_m` | `block_n` | Returns |
# |---|---|---|---|
# | `48` | `16` | `16` | `(3, 3, 3)` |
# | `128` | `64` | `16` | `(4, 8, 4)` |


# %% exercise="count-the-skips"
def solve(n, block_m, block_n):
    visible = 0
    partly_masked = 0
    skipped = 0
    return visible, partly_masked, skipped


tilewise.check("count-the-skips", solve)

# %% [markdown] solution="count-the-skips"
# <details>
# <summary>Hint 1</summary>
#
# Start with square tiles. How many lie on the diagonal, and how do the rest divide?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Now cut each square into `block_m // block_n` narrower tiles. Is any piece of a square on the diagonal
# fully visible, or fully masked? Look at its first query, and at its last.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The tiles on the diagonal grow in proportion to `n`, and the others as its square. So in a long sequence
# nearly every computed tile is fully visible, so it is worth skipping the mask there. In a short
# one the diagonal is most of the work, and tall tiles waste much of it.
#
# ```python
# def solve(n, block_m, block_n):
#     programs = n // block_m
#     per_square = block_m // block_n
#     partly_masked = programs * per_square
#     visible = skipped = programs * (programs - 1) // 2 * per_square
#     return visible, partly_masked, skipped
#
#
# tilewise.check("count-the-skips", solve)
# ```
#
# </details>

# %% [markdown] statement="sliding-window"
# ### Fix it: A window that slides
#
# In sliding-window attention, each query sees only the last `window` keys, its own included. The
# `solve(q, k, v, out, n, window)` below changes the chapter's kernel in the two obvious places: the mask, and
# where the loop starts. Yet some rows come out as NaN. Fix it.
#
# The four tensors are contiguous fp32 matrices of `n` × 16, and `window` is at least 1. The scores are
# scaled by $1/\sqrt{16}$. In the examples, `t = torch.eye(16)[:3]`.
#
# | `q` | `k` | `v` | `n` | `window` | `out` afterwards |
# |---|---|---|---|---|---|
# | `t` | `t` | `t` | `3` | `1` | `t` |
# | `0 * t` | `t` | `t` | `3` | `2` | `(t + t[[0, 0, 1]]) / 2` |
#
# **Limits:** 1 ≤ `n` ≤ 62,500.
# Input values run from −1,000 to 1,000.

# %% exercise="sliding-window"
import triton
import triton.language as tl


@triton.jit
def window_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, window, BLOCK: tl.constexpr):
    first = tl.program_id(0) * BLOCK
    queries = first + tl.arange(0, BLOCK)[:, None]
    features = tl.arange(0, 16)[None, :]
    q = tl.load(q_ptr + queries * 16 + features, mask=queries < n)
    peak = tl.full((BLOCK, 1), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK, 1), tl.float32)
    acc = tl.zeros((BLOCK, 16), tl.float32)
    first_tile = tl.maximum(first - window + 1, 0) // BLOCK
    for start in range(first_tile * BLOCK, first + BLOCK, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        offsets = tl.minimum(keys, n - 1)[:, None] * 16 + features  # Past the end, repeat the last key.
        k, v = tl.load(k_ptr + offsets), tl.load(v_ptr + offsets)
        mask = (keys[None, :] <= queries) & (keys[None, :] > queries - window)
        scores = tl.where(mask, tl.dot(q, k.T, input_precision="ieee") / 4, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1, keep_dims=True))
        weights, shrink = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        total = total * shrink + tl.sum(weights, axis=1, keep_dims=True)
        acc = tl.dot(weights, v, acc * shrink, input_precision="ieee")
        peak = new_peak
    tl.store(out_ptr + queries * 16 + features, acc / total, mask=queries < n)


def solve(q, k, v, out, n, window):
    window_kernel[(triton.cdiv(n, 32),)](q, k, v, out, n, window, BLOCK=32)


tilewise.check("sliding-window", solve)

# %% [markdown] solution="sliding-window"
# <details>
# <summary>Hint 1</summary>
#
# The loop starts at the first tile that the program's *first* query can see. What does its *last* query see
# of that tile?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# For a row that has seen nothing yet, `peak` and `new_peak` are both −∞. What is their difference?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Softmax is the same whatever you subtract, so long as it is finite and is the same for the whole row.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# In plain causal attention every query sees key 0, so every peak is finite after the first iteration. With a
# window, a row may be fully masked in its first tile, and −∞ − (−∞) is NaN. A finite starting peak fixes it:
# the masked weights are then exactly 0, and the first real score takes over. Now that the loop has both
# ends near the diagonal, the work grows as `n` × `window` rather than as `n`².
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def window_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, window, BLOCK: tl.constexpr):
#     first = tl.program_id(0) * BLOCK
#     queries = first + tl.arange(0, BLOCK)[:, None]
#     features = tl.arange(0, 16)[None, :]
#     q = tl.load(q_ptr + queries * 16 + features, mask=queries < n)
#     peak = tl.full((BLOCK, 1), -1e38, tl.float32)  # Finite, for rows that see nothing of the first tile.
#     total = tl.zeros((BLOCK, 1), tl.float32)
#     acc = tl.zeros((BLOCK, 16), tl.float32)
#     first_tile = tl.maximum(first - window + 1, 0) // BLOCK
#     for start in range(first_tile * BLOCK, first + BLOCK, BLOCK):
#         keys = start + tl.arange(0, BLOCK)
#         offsets = tl.minimum(keys, n - 1)[:, None] * 16 + features  # Past the end, repeat the last key.
#         k, v = tl.load(k_ptr + offsets), tl.load(v_ptr + offsets)
#         mask = (keys[None, :] <= queries) & (keys[None, :] > queries - window)
#         scores = tl.where(mask, tl.dot(q, k.T, input_precision="ieee") / 4, float("-inf"))
#         new_peak = tl.maximum(peak, tl.max(scores, axis=1, keep_dims=True))
#         weights, shrink = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
#         total = total * shrink + tl.sum(weights, axis=1, keep_dims=True)
#         acc = tl.dot(weights, v, acc * shrink, input_precision="ieee")
#         peak = new_peak
#     tl.store(out_ptr + queries * 16 + features, acc / total, mask=queries < n)
#
#
# def solve(q, k, v, out, n, window):
#     window_kernel[(triton.cdiv(n, 32),)](q, k, v, out, n, window, BLOCK=32)
#
#
# tilewise.check("sliding-window", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **One new token.** When a model writes text, each step has a single new query for each head. The keys and values
# of thousands of earlier tokens are kept in memory, in the **KV cache**. What limits that kernel, and how would you
# fill the card?
#
# <details>
# <summary>Answer</summary>
#
# Each key is used once, so it is memory-bound again, and there may be fewer heads than SMs. Split the keys
# among several programs. Each returns its own `peak`, `total` and `acc`, and a second kernel merges them, by
# rescaling each to the largest peak and adding. This is **Flash-Decoding**: split-K, for attention.
#
# </details>
#
# ## Sources
#
# - The method is from Dao, Fu, Ermon, Rudra and Ré's FlashAttention.
#   [Its repository](https://github.com/Dao-AILab/flash-attention) links to that paper and its sequels, of which
#   the third is written for the H100.
# - PyTorch's [`scaled_dot_product_attention`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html)
#   defines the operation, and [`SDPBackend`](https://docs.pytorch.org/docs/stable/generated/torch.nn.attention.SDPBackend.html)
#   lists its back ends. [Pull request 162073](https://github.com/pytorch/pytorch/pull/162073) made cuDNN the
#   default on Hopper.
# - Dao, Haziza, Massa and Sizov describe
#   [Flash-Decoding](https://github.com/pytorch/pytorch.github.io/blob/c6a608850f946ebd28d2d21f52c9471513428079/_posts/2023-10-13-flash-decoding.md).
