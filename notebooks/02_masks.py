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
# # Masks and tails
#
# You have 1,000 numbers and blocks of 256. Three programs are too few, so you launch four, and now you
# have 1,024 lanes for 1,000 numbers. What do the other 24 do?
#
# By default, they do what every lane does: they load, add and store, but **out of bounds**, in memory that
# is outside your tensors. The GPU will very likely let them, and your tests will very likely pass. This chapter is about
# `mask`, the argument that stops them, and about the two mistakes that nearly everyone makes with it.
#
# **You will learn to**
#
# - count the live and the masked lanes of any launch;
# - say what a mask does to a load and to a store, and what it leaves alone;
# - choose a value for `other`;
# - recognise a missing mask, on a GPU and in the emulator.
#
# **Time:** about 45 minutes, after [chapter 1](../book/01_grid.md).

# %%
import warnings

import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## Every block is the same size
#
# In Python the last block would simply be shorter: `x[768:1024]` quietly stops at the end of `x`. A
# kernel cannot do that, for two reasons. Every program runs the same
# compiled code, in which the block size is a constant, so the last block is as long as the rest. And a
# kernel holds only a pointer, which does not know where its tensor ends.
#
# So the last program reaches past the end, and we must tell it which of its lanes count. Here is that
# decision as a plain loop, for ten elements in blocks of four.

# %%
n, block_size = 10, 4
for pid in range(triton.cdiv(n, block_size)):
    offsets = [pid * block_size + lane for lane in range(block_size)]
    mask = [offset < n for offset in offsets]
    print(f"program {pid}: offsets {offsets}, mask {mask}")

# %% [markdown]
# A **mask** is a block of booleans, one for each lane. A lane whose entry is true is **live**, and one
# whose entry is false is **masked**. The elements left over after the last full block, here 8 and 9,
# are the **tail**. Every program computes a mask, but only the one that holds the tail finds a false in
# it.
#
# The kernel is the one from chapter 1. This time, watch where `mask` goes.


# %% kernel="kernels/add/triton_1_block.py::add_kernel"
@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


# %% [markdown]
# Why not write `if offsets < n:`, as we did in Python? Because an `if` sends the whole program one way
# or the other, and `offsets < n` is not one answer but a block of them. So the condition is passed as
# data. `mask` is an ordinary variable, and protects only the
# loads and stores that you pass it to. This kernel touches memory three times, and passes it three
# times.
#
# The launcher is unchanged too.


# %% kernel="kernels/add/triton_1_block.py::add" tags=["hide-input"]
def add(x: torch.Tensor, y: torch.Tensor, block_size: int = 1024) -> torch.Tensor:
    if (x.shape, x.dtype, x.device) != (y.shape, y.dtype, y.device):
        raise ValueError("add needs two tensors of the same shape, dtype and device")
    if not x.is_floating_point():
        raise TypeError(f"add needs floating-point tensors, not {x.dtype}")
    if x.requires_grad or y.requires_grad:
        raise ValueError("add has no backward pass, so it needs detached tensors")
    if block_size < 1 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two, not {block_size}")
    n = x.numel()
    if n > 2**31:
        raise ValueError(f"32-bit offsets reach 2**31 elements, not {n}")
    x, y = x.contiguous(), y.contiguous()  # The kernel assumes no gaps in memory.
    out = torch.empty_like(x)
    if n > 0:
        grid = (triton.cdiv(n, block_size),)
        add_kernel[grid](x, y, out, n, BLOCK_SIZE=block_size)
    return out


# %% [markdown]
# ## Count the lanes
#
# Here is the tail at sizes small enough to count.


# %%
# Emulator cell: the same on every machine.
def run(n, block_size):
    a, b = torch.rand(2, n, device=device)
    add(a, b, block_size)


tails = tilewise.sweep(run, n=range(1, 17), block_size=[2, 4, 8])
viz.mask_tail(tails).at(n=10, block_size=4)

# %% [markdown]
# `tilewise.sweep` ran the kernel on the emulator for every pair of settings. The figure shows the last program. Follow a
# hatched lane downwards: it has an offset like any other, and without the mask it would reach past the
# end of the tensor. Now raise `n` one step at a time. The masked lanes become live one by one until, at
# 12, there are none. At 13, a whole new program appears for one element.
#
# In general, with $n$ elements in blocks of $B$,
#
# $$\text{masked lanes} = \lceil n / B \rceil \times B - n,$$
#
# where $\lceil n / B \rceil$ is `cdiv(n, B)`, the number of programs. The result is always between 0
# and $B - 1$, however large $n$ is.
#
# > **Predict.** With blocks of 256, take $n = 1000$, then $n = 1024$, then $n = 1$. For each, how many
# > programs run, how many lanes are masked, and how many elements are loaded?
#
# <details>
# <summary>Answer</summary>
#
# | Length $n$ | 1000 | 1024 | 1 |
# |---|---|---|---|
# | Programs | 4 | 4 | 1 |
# | Masked lanes | 24 | 0 | 255 |
# | Elements loaded | 2,000 | 2,048 | 2 |
#
# Only live lanes load, once from `x` and once from `y`.
#
# </details>

# %%
# Emulator cell: the same on every machine.
sizes = tilewise.sweep(run, n=[1000, 1024, 1], block_size=[256])
viz.counts({f"n = {settings['n']}": trace for settings, trace in sizes})

# %% [markdown]
# The elements loaded and stored follow $n$ exactly, not the number of lanes. Each masked lane skips two
# loads and a store, so the 24 lanes of $n = 1000$ make 72 masked accesses. Look also at the FLOPs:
# 1,000 elements cost as many as 1,024. We will come back to that.

# %%
viz.mask_tail(sizes).at(n=1000)

# %% [markdown]
# There are the 24 lanes of the opening question: the hatched end of program 3. Switch to $n = 1$ to see
# the other extreme, with one live lane. Run the next cell to try
# other launches. Which block size masks the most lanes for 1,025 elements?

# %%
tilewise.explore(viz.mask_tail, run, n=[1025, 255, 257], block_size=[64, 256, 1024])

# %% [markdown]
# ## A masked lane is neither read nor written
#
# A masked store does not write a zero. It writes nothing. To see that, give
# the kernel an output that is the front of a longer tensor, so that we can inspect what lies beyond the
# end. A slice such as `memory[:10]` is a **view**: it shares its memory with the original.

# %%
x = torch.arange(10, dtype=torch.float32, device=device)
y = torch.full((10,), 100.0, device=device)
memory = torch.full((14,), -1.0, device=device)

add_kernel[(3,)](x, y, memory[:10], 10, BLOCK_SIZE=4)
print(memory.tolist())

# %% [markdown]
# Program 2 had pointers to elements 10 and 11, and both still hold their −1. A masked load is the same:
# it never goes to memory. So it is safe to *compute* an invalid pointer, if
# no live lane uses it.
#
# ## But a masked lane still computes
#
# A mask belongs to a load or a store, not to the lines between them. `x + y` adds whole blocks, masked
# lanes and all, which is why 1,000 elements took 1,024 additions. But if a masked
# lane loaded nothing, what is it adding?
#
# Triton's answer is that the value is **undefined**: it may be anything. If you care, you choose it,
# with the argument `other`, as in `tl.load(pointers, mask=mask, other=-1.0)`. Here is what a real GPU
# held in eight lanes after loading five elements, without `other` and with it.

# %%
bench.experiment("masked lanes")

# %% [markdown]
# Look at the last three lanes. With `other`, they hold what we asked for. Without it you will usually
# see zeros, but that is only what today's compiler does. The language does not promise it.
#
# In vector add none of this matters. Each lane is independent, and the masked store throws the
# undefined sums away. It starts to matter as soon as lanes are *combined*. The next kernel runs as a
# single program, and finds the largest element of a short vector. `tl.max` is a **reduction**: it turns
# a block into one number. The launcher picks the smallest power of two that holds the vector, and lets
# us try different values of `other`.


# %%
@triton.jit
def max_kernel(x_ptr, out_ptr, n, OTHER: tl.constexpr, BLOCK_SIZE: tl.constexpr):
    offsets = tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=OTHER)
    tl.store(out_ptr, tl.max(x, axis=0))


def largest(values, other):
    x = torch.tensor(values, device=device)
    out = torch.empty(1, device=device)
    max_kernel[(1,)](x, out, len(x), other, triton.next_power_of_2(len(x)))
    return out.item()


# %% [markdown]
# > **Predict.** Three elements go in a block of four, with `other=0.0`. What is the result for
# > `[3, 8, 5]`? And for `[-3, -8, -5]`?
#
# <details>
# <summary>Answer</summary>
#
# 8, which is right, and then 0, which is not even in the vector. `tl.max` knows nothing of the mask. It
# sees the block `[-3, -8, -5, 0]`, and its largest value is the **padding**: the value in the masked lane.
#
# </details>

# %%
for other in [0.0, float("-inf")]:
    for values in [[3.0, 8.0, 5.0], [-3.0, -8.0, -5.0]]:
        print(f"other = {other:>4}: the largest of {values} is {largest(values, other)}")

# %% [markdown]
# The second line is the wrong one. A test with `torch.rand`, whose values are never negative, could not
# have found it. Nothing is smaller than $-\infty$, so with that as padding both answers are right. The
# rule is to **pad with the value that changes nothing**:
#
# | Lanes are combined by | `other` |
# |---|---|
# | sum | `0.0` |
# | product | `1.0` |
# | maximum | `float("-inf")` |
# | minimum | `float("inf")` |
#
# The emulator cannot know that a zero you asked for is the wrong one. It does know when you did not
# choose at all, which is what `other=None` means. It follows undefined lanes through the kernel, and warns if one reaches a result.

# %%
with tilewise.emulate(), warnings.catch_warnings(record=True) as caught:
    largest([-3.0, -8.0, -5.0], other=None)
for warning in caught:
    print(warning.message)

# %% [markdown]
# That is the first of the two mistakes: a mask with no `other`, or the wrong one, before a reduction.
# The sums of [chapter 6](../book/06_reductions.md) and the softmax of [chapter 7](../book/07_softmax.md) both
# depend on getting it right.
#
# ## Test the awkward cases
#
# Use sizes on each side of a block's edge, since a multiple of the
# block size has no tail and never masks a lane. And use negative values, which expose a wrong padding of zero.

# %%
for n in [1, 255, 256, 257, 1000, 1024]:
    a, b = -1 - torch.rand(2, n, device=device)  # All negative.
    torch.testing.assert_close(add(a, b, block_size=256), a + b)
    assert largest(a.tolist(), float("-inf")) == a.max().item()

every_other = torch.arange(20.0, device=device)[::2]
torch.testing.assert_close(add(every_other, y), every_other + y)
print("All correct.")

# %% [markdown]
# The last case is awkward in another way. `every_other` is a view with a gap after each
# element, so it is not contiguous. The kernel assumes that it is, and no mask can fix that.
# It passes because the launcher calls `.contiguous()`, which makes a packed copy when it has to.
#
# ## What does a tail cost?
#
# > **Predict.** $2^{24}$ elements fill blocks of 1,024 exactly. One more element needs another program,
# > with 1,023 of its lanes masked. How much longer will the launch take?
#
# <details>
# <summary>Answer</summary>
#
# By the count, very little: 16,385 programs in place of 16,384, and the new one moves a single
# element of each tensor. However long the vector, it has only one tail.
#
# </details>

# %%
viz.timings(bench.measure("add", add, sizes=[2**24, 2**24 + 1]))

# %% [markdown]
# Switch between the two lengths. In the book's records, our kernel takes 2% more time for the longer one on the
# H100, and 6% more on the H200. PyTorch's time hardly changes. One extra program is far too little to explain
# that: the cause is the compiler. When `n` is a multiple of 16,
# Triton compiles a version that relies on it. The mask cannot then change within a group of four neighbours,
# so one instruction, a *vectorized load*, can fetch all four. For other lengths, every program moves them one
# at a time. So the masked lanes are nearly free, but an odd length, or any other that is not a multiple of 16, may not be.
# [Chapter 11](../book/11_debugging.md#how-wide-is-a-load) finds those instructions, and restores them for any length.
#
# ## Break it: leave the mask out
#
# This is the second mistake. In Python, an index past the end raises `IndexError`. Here is what a real
# GPU does. It ran the add kernel with no masks on ten elements in blocks of four, and as before, the
# output was the front of a longer tensor of −1s.

# %%
bench.experiment("missing mask")

# %% [markdown]
# The first ten results are right, and there was no error. But look at elements 10 and 11, near the
# table's right end. They lie outside the output, and they have been overwritten. We arranged for that
# memory to be spare. In a real model it could be the start of a layer's weights, and the symptom would
# appear much later, in code that has nothing wrong with it.
#
# Why does the GPU allow it? The hardware does check addresses, but only against the large regions that
# your process has been given. PyTorch asks for such regions and packs many tensors into each, so one
# step past a tensor is usually still a legal address. An access that lands outside every region does
# fail, with "an illegal memory access was encountered", and after that the process cannot use the GPU
# again until you restart it. At least you then know of the bug.
#
# The bug can be even harder to see. By default PyTorch rounds each GPU allocation up to a multiple of 512
# bytes. Our 1,000 floats take 4,000 bytes and are given 4,096, which is room for exactly 1,024. All 24
# extra lanes use that spare space, and the broken kernel does no harm, until someone changes `n`.
#
# On a GPU, NVIDIA's `compute-sanitizer` finds such accesses. The variable below gives each tensor a region of its own.
#
# ```bash
# PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer python my_script.py
# ```
#
# The emulator needs no GPU: it checks every live lane against the tensor that its pointer came from.
# This kernel has masks on its loads, but not on its store.


# %%
# Emulator cell: this broken kernel never reaches a GPU.
@triton.jit
def careless_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask, other=0.0)
    y = tl.load(y_ptr + offsets, mask=mask, other=0.0)
    tl.store(out_ptr + offsets, x + y)  # Wrong: no mask.


try:
    with tilewise.emulate():
        careless_kernel[(3,)](x, y, torch.empty_like(x), 10, BLOCK_SIZE=4)
except tilewise.KernelFault as error:
    fault = error
    print(fault)
viz.mask_tail(fault)

# %% [markdown]
# The message gives the line, the program, the element and what to change. In the figure, the lanes at fault
# are the two that were hatched in the first figure. Run each new kernel once under `tilewise.emulate()`, at a
# size with a tail, before you trust its results on a GPU.
#
# ## What to remember
#
# - All blocks have the same size, so the last program has up to `BLOCK_SIZE - 1` lanes too many.
# - Pass `mask=offsets < n` to **every** load and store. A masked lane is neither read nor written.
# - Masked lanes still compute, and hold undefined values unless you give `other`. Before a reduction,
#   pad with the value that changes nothing.
# - A GPU seldom reports a missing mask. Right answers do not prove that a kernel stayed in bounds.
# - Test with lengths of 1, `BLOCK_SIZE - 1` and `BLOCK_SIZE + 1`, and with all-negative values.
#
# ## Exercises
#
# A right result is not enough for the judge. It also fails a kernel that goes out of bounds, or that
# stores an undefined value.

# %% [markdown] statement="pad"
# ### Write it: Pad a vector
#
# Sequences of different lengths are padded to one length before they go into a batch. Write
# `solve(x, out, m, n, fill)`, where `x` has `m` elements and `out` has `n`. Copy `x` to the front of
# `out`, and set the rest of `out` to the number `fill`.
#
# Both tensors are contiguous fp32 vectors, and 1 ≤ `m` ≤ `n`. The padding may be empty, or many blocks
# long. Your kernel must write all of `out`; one load and one store are enough.
#
# | `x` | `m` | `n` | `fill` | `out` afterwards |
# |---|---|---|---|---|
# | `[3, 8]` | `2` | `5` | `-1.0` | `[3, 8, -1, -1, -1]` |
# | `[3, 8]` | `2` | `2` | `0.5` | `[3, 8]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="pad"
import triton
import triton.language as tl


@triton.jit
def pad_kernel(x_ptr, out_ptr, m, n, fill, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(x, out, m, n, fill):
    pass  # Your code here.


tilewise.check("pad", solve)

# %% [markdown] solution="pad"
# <details>
# <summary>Hint 1</summary>
#
# Which of the two tensors needs a lane for each of its elements? Size the grid for that one.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The tensors end in different places, so the load and the store need different masks. Some lanes will be
# masked for the load and live for the store. What do they hold?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Give the load `other=fill`. It can be an ordinary argument of the kernel.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A mask belongs to one load or store, and describes the tensor that it touches. Here the two differ, and
# the lanes between `m` and `n` store a value that they never loaded. Without `other` that value would
# be undefined. Programs that lie wholly in the padding load nothing at all.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def pad_kernel(x_ptr, out_ptr, m, n, fill, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     # Past the end of x, a lane reads nothing and holds the fill.
#     values = tl.load(x_ptr + offsets, mask=offsets < m, other=fill)
#     tl.store(out_ptr + offsets, values, mask=offsets < n)
#
#
# def solve(x, out, m, n, fill):
#     grid = (triton.cdiv(n, 256),)  # Cover out, the longer of the two.
#     pad_kernel[grid](x, out, m, n, fill, BLOCK_SIZE=256)
#
#
# tilewise.check("pad", solve)
# ```
#
# </details>

# %% [markdown] statement="difference"
# ### Write it: A mask at the other end
#
# Write `solve(x, out, n)`, which sets `out[i] = x[i] - x[i - 1]`. The first element has no left neighbour,
# so `out[0] = x[0]`. Both tensors are contiguous fp32 vectors of length `n`, and `x` must not change.
#
# To combine two conditions lane by lane, write `(a < b) & (c < d)`, brackets included.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[1, 4, 9, 7]` | `4` | `[1, 3, 5, -2]` |
# | `[-2.5]` | `1` | `[-2.5]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="difference"
import triton
import triton.language as tl


@triton.jit
def difference_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(x, out, n):
    difference_kernel[(triton.cdiv(n, 256),)](x, out, n, BLOCK_SIZE=256)


tilewise.check("difference", solve)

# %% [markdown] solution="difference"
# <details>
# <summary>Hint 1</summary>
#
# A lane cannot look into the lane beside it, but it can load twice: once at its offset, and once at the
# offset before. Programs may read the same element, so long as none writes it.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Which lane of which program would load from offset −1? To a pointer, that is not the last element. It is
# the memory before the tensor.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Give the second load a mask that also rules out offset 0. That lane's result is stored, so choose an
# `other` that makes the subtraction come out as `x[0]`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A tensor has two ends, and a shifted load can go past either. Only the first lane of program 0 is
# special. The first lane of any other program reads the last element of the block before, which is legal
# and is no race, since nothing writes `x`.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def difference_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     here = tl.load(x_ptr + offsets, mask=mask)
#     # Offset 0 has no left neighbour, and subtracting zero leaves it as it is.
#     left = tl.load(x_ptr + offsets - 1, mask=mask & (offsets > 0), other=0.0)
#     tl.store(out_ptr + offsets, here - left, mask=mask)
#
#
# def solve(x, out, n):
#     difference_kernel[(triton.cdiv(n, 256),)](x, out, n, BLOCK_SIZE=256)
#
#
# tilewise.check("difference", solve)
# ```
#
# </details>

# %% [markdown] statement="sum-of-exps"
# ### Fix it: Padding that changes
#
# `solve(x, out, n, block_size)` should set `out[p]` to the sum of $e^v$ over the values $v$ in block `p`
# of `x`. The last block may be short. The author of the code below knew that a sum is padded with zero,
# and yet the last result is often too large. Fix it.
#
# `x` is a contiguous fp32 vector of length `n`. `block_size` is a power of two from 4 to 1,024, and `out`
# has one fp32 element for each block. `tl.exp` works lane by lane, and `tl.sum` is a reduction like
# `tl.max`.
#
# | `x` | `n` | `block_size` | `out` afterwards |
# |---|---|---|---|
# | `[0, 0, 0, 0, 1]` | `5` | `4` | `[4, 2.7183]` |
# | `[-1, -2]` | `2` | `4` | `[0.50321]` |
#
# **Limits:** 1 ≤ `n` ≤ 1,000,000.
# Input values run from −60 to 60.

# %% exercise="sum-of-exps"
import triton
import triton.language as tl


@triton.jit
def sum_of_exps_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.store(out_ptr + pid, tl.sum(tl.exp(x), axis=0))


def solve(x, out, n, block_size):
    grid = (triton.cdiv(n, block_size),)
    sum_of_exps_kernel[grid](x, out, n, BLOCK_SIZE=block_size)


tilewise.check("sum-of-exps", solve)

# %% [markdown] solution="sum-of-exps"
# <details>
# <summary>Hint 1</summary>
#
# Follow the last program of the first example by hand. What are its four lanes after the load? What are
# they when they reach `tl.sum`?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Each masked lane adds $e^0 = 1$. For which value $v$ is $e^v$ zero?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Padding must change nothing *when it reaches the reduction*, and on the way there it goes through the
# same arithmetic as the data. So load with $-\infty$, which `tl.exp` turns into 0. Subtracting the
# number of masked lanes afterwards fails in floating point:
# a sum as small as $e^{-30}$ is rounded away as soon as a 1 is added to it.
#
# When no `other` would survive the arithmetic, clear the lanes just before the reduction instead.
# `tl.where(mask, tl.exp(x), 0.0)` takes its second argument in live lanes, and its third in the rest.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def sum_of_exps_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     pid = tl.program_id(0)
#     offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     # exp(-inf) is 0, so the padding is zero by the time that it is summed.
#     x = tl.load(x_ptr + offsets, mask=offsets < n, other=float("-inf"))
#     tl.store(out_ptr + pid, tl.sum(tl.exp(x), axis=0))
#
#
# def solve(x, out, n, block_size):
#     grid = (triton.cdiv(n, block_size),)
#     sum_of_exps_kernel[grid](x, out, n, BLOCK_SIZE=block_size)
#
#
# tilewise.check("sum-of-exps", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **A real tail.** A language model has a vocabulary of 50,257 tokens, and you process one score for each in
# blocks of 1,024. How many programs run, and how many lanes are masked?
#
# <details>
# <summary>Answer</summary>
#
# 49 blocks cover 50,176 scores and leave a tail of 81. So 50 programs run, and the last has
# $1024 - 81 = 943$ masked lanes.
#
# </details>
#
# **Off by one.** Someone writes `mask = offsets <= n`. With blocks of 256, for which of $n$ = 1,
# 1,000 and 1,024 does the kernel go out of bounds? Would comparing its output with `x + y` reveal it?
#
# <details>
# <summary>Answer</summary>
#
# For 1 and 1,000, where the lane with offset $n$ is now live. For 1,024 no lane has that offset. The
# comparison passes in all three cases, because the first $n$ results are right. Only a bounds check, or
# a look at the memory after the output, can tell.
#
# </details>
#
# ## Sources
#
# - The documentation of `tl.load` and `tl.store` in [Triton's source](https://github.com/triton-lang/triton/blob/main/python/triton/language/core.py), for what `mask` and `other` promise.
# - [A PyTorch pull request](https://github.com/pytorch/pytorch/pull/127311) on how Triton's back ends fill masked lanes with zeros, though the language does not say so.
# - PyTorch's [allocator constants](https://github.com/pytorch/pytorch/blob/main/c10/core/AllocatorConfig.h), for the rounding to 512 bytes and the regions that small tensors share.
