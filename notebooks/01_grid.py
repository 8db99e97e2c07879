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
# # The grid
#
# When you write `x + y` for two large tensors on a GPU, thousands of additions happen at the same
# moment, all running the same code. Nothing assigns the work element by element. So how does
# each copy of that code know which elements are its own?
#
# The answer is one line long, and nearly every GPU kernel begins with it. In this chapter you will
# derive that line from an ordinary `for` loop, and then watch it run.
#
# **You will learn to**
#
# - turn a loop into a grid of independent programs;
# - read and write a Triton kernel, and launch it from Python;
# - say which program touches which element, and why their order must not matter.
#
# **Time:** about 45 minutes. You need Python and a little PyTorch. You do not need a GPU.

# %%
import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# `tilewise.setup()` looks for a GPU and says what it found. Without one, the same code runs on an
# **emulator**, which follows the GPU's rules on your CPU. The two Triton imports come after the call,
# so that they get whichever it chose.
#
# ## Start with a loop
#
# Here are two vectors of ten numbers, added the slow and obvious way.

# %%
n = 10
x = torch.arange(n, dtype=torch.float32, device=device)
y = torch.full((n,), 100.0, device=device)

out = torch.zeros_like(x)
for i in range(n):
    out[i] = x[i] + y[i]
print(out.tolist())

# %% [markdown]
# Iteration 7 of this loop needs `x[7]` and `y[7]`, and nothing that any other iteration produced.
# The ten iterations could run backwards, or all at once, and `out` would be the same. A computation like
# this, in which each output comes from the inputs at the same position, is called a **map**. Scaling,
# ReLU and most of what PyTorch calls elementwise operations are maps.
#
# A GPU is built for such work. It has from a few dozen to over a hundred small processors, called
# **streaming multiprocessors** (SMs), and each SM applies one instruction to many numbers at a time.
# To keep it busy we need many separate jobs, each with many numbers. So cut the vectors
# into **blocks** of equal size, and write a function that does one block.


# %%
def add_one_block(pid, block_size):
    for lane in range(block_size):
        offset = pid * block_size + lane
        if offset < n:
            out[offset] = x[offset] + y[offset]


out = torch.zeros_like(x)
for pid in [2, 0, 1]:  # Any order will do.
    add_one_block(pid, block_size=4)
print(out.tolist())

# %% [markdown]
# This is still plain Python, but it holds the whole idea, and five words that the rest of the book uses.
#
# | Word | Means | Here |
# |---|---|---|
# | **program** | one run of the function, on one block | there are three |
# | **program id** | the number that tells a program which one it is | `pid`: 0, 1 or 2 |
# | **grid** | all the programs together | the loop over `pid` |
# | **lane** | a position within a block | `lane`: 0 to 3 |
# | **offset** | a position within the whole tensor | `offset` |
#
# Every program gets the same code and the same data. Only `pid` differs, and from that one number a
# program works out its share:
#
# $$\text{offset} = \text{pid} \times \text{block size} + \text{lane}$$
#
# That is the line: each program computes which elements are its own.
#
# > **Predict.** With ten elements in blocks of four, which program and which lane handle offset 6?
# > Which offsets does program 2 compute, and which of them exist?
#
# <details>
# <summary>Answer</summary>
#
# $6 = 1 \times 4 + 2$, so it is program 1, lane 2. Program 2 computes offsets 8, 9, 10 and 11. The
# tensor ends at offset 9, which is why the function needs its `if`.
#
# </details>
#
# ## The same thing as a kernel
#
# A **kernel** is a function that runs on the GPU. We write ours in **Triton**, a language that looks
# like Python and is compiled to GPU instructions. Going from `add_one_block` to a kernel removes both
# loops. The GPU takes over the loop over programs. The loop over lanes becomes arithmetic on whole
# blocks, as in PyTorch.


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
# Read it as what *one* program does.
#
# 1. `@triton.jit` hands the function's source to Triton's compiler. Python never runs this body, and
#    only a small part of Python is allowed in it.
# 2. `tl.program_id(0)` asks "which program am I?". A grid can have up to three axes, numbered from 0.
#    Ours has one.
# 3. `tl.arange(0, BLOCK_SIZE)` is all the lanes at once: with blocks of four, `[0, 1, 2, 3]`. Adding
#    `pid * BLOCK_SIZE` makes them offsets, so program 1 gets `[4, 5, 6, 7]`.
# 4. `mask` is the `if`, with one true or false for each lane. It switches off the lanes that fall past
#    the end. [The next chapter](../book/02_masks.md) explains it.
# 5. `tl.load` copies a block of values from the GPU's memory into the program, and `tl.store` copies a
#    block back. A kernel returns nothing: what it stores is its result.
#
# The names that end in `_ptr` are **pointers**. Memory is one long row of numbered bytes, and a pointer
# is such a number, an *address*, together with the **dtype**, or type, of what is kept there. When you pass a tensor
# to a kernel, all that arrives is a pointer to its first element. Its shape does not, so we must
# pass `n` ourselves.

# %%
for i in range(3):
    print(f"x[{i}] is {x[i:].data_ptr() - x.data_ptr()} bytes after the start of x")

# %% [markdown]
# A 32-bit float, or **fp32**, takes four bytes, and `x` is **contiguous**: its elements lie in order, with
# no gaps. So neighbours are four addresses apart. Triton does that multiplication for you: `x_ptr + 2`
# points at `x[2]`. Add a block of offsets and you get a block of pointers, so `tl.load(x_ptr + offsets)`
# is the kernel's way to say `x[offsets]`.
#
# GPUs run *threads*: each program is a team of threads on one SM, which NVIDIA calls a *thread block*. In
# NVIDIA's CUDA C++ you describe one thread, as we will in [chapter 12](../book/12_threads.md). In Triton you
# describe one program, and the compiler shares its lanes among the threads.
#
# **NVIDIA uses "lane" differently.** In its manuals, a lane is a thread's index, 0 to 31, in a group of 32
# threads called a *warp*. Our lane is what Triton calls an *element* of a block, and one thread often holds several.
#
# ## Launch it
#
# Your Python runs on the CPU, which is called the **host**. The GPU is the **device**. To **launch** a
# kernel is to tell the device, from the host, "run this many programs, with these arguments".
#
# How many? Enough to cover every element, so the division must round *up*. That is `triton.cdiv`,
# short for ceiling division: `10 // 4` is 2, but `triton.cdiv(10, 4)` is 3.

# %%
out = torch.zeros_like(x)
grid = (triton.cdiv(n, 4),)
add_kernel[grid](x, y, out, n, BLOCK_SIZE=4)
print(grid, out.tolist())

# %% [markdown]
# The square brackets take the grid, as a tuple with one size for each axis. The round brackets take the
# arguments, which are the same for every program.
#
# To avoid repeating that, a kernel comes with a **launcher**: an ordinary function
# that makes the output, sizes the grid and launches. It is also the last place that can see shapes, so
# the checks go here. The grid and the launch are at the bottom.


# %% kernel="kernels/add/triton_1_block.py::add"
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
# ## Watch it run
#
# Inside `with tilewise.emulate()`, launches run on the emulator, even if you have a GPU, and it keeps a
# **trace**: a record of what each program computed, loaded and stored. The figures below are drawn from
# that trace. Edit the kernel, run the cells again, and they will show your version.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    add(x, y, block_size=4)
viz.grid(trace)

# %% [markdown]
# Each row is one program, and the bottom row is the tensor. Point at element 6 to check your
# prediction. Then look at all the rows: every element lies under exactly one program, with
# no gap and no overlap. The two hatched (striped) lanes of program 2 are the ones that the mask switched off.
#
# Now follow one program through the kernel, a line at a time.

# %%
viz.step_through(trace).at(program=1)

# %% [markdown]
# Move `step` forward to the end, and see that `pid` is one number, while `offsets`, `mask`, `x` and `y` each hold
# four. Then change the program. The code is the same, and every difference comes from `pid`.
#
# ## The block size is fixed at compile time
#
# `n` and `BLOCK_SIZE` are both integers, but only one is marked `tl.constexpr`. The mark means that the
# value is known when the kernel is *compiled*. To share a block among threads and reserve space for
# it, the compiler must know how long it is, and Triton also requires that length to be a power of two.
# So the first launch with each new `BLOCK_SIZE` compiles another version of the kernel, which is kept
# for next time. An ordinary argument such as `n` arrives at the launch, and one compiled version serves
# many lengths.
#
# > **Predict.** We add two vectors of 4,096 elements, first in blocks of 64 and then in blocks of
# > 1,024. How many programs run each time? How many elements are loaded, and how many stored?
#
# <details>
# <summary>Answer</summary>
#
# 64 programs, and then 4. Both times, each element of `x` and of `y` is loaded once, which makes 8,192
# loads, and each element of `out` is stored once, which makes 4,096 stores.
#
# </details>

# %%
# Emulator cell: the same on every machine.
a, b = torch.rand(2, 4096, device=device)
with tilewise.emulate() as small_blocks:
    add(a, b, block_size=64)
with tilewise.emulate() as large_blocks:
    add(a, b, block_size=1024)
viz.counts({"blocks of 64": small_blocks, "blocks of 1,024": large_blocks})

# %% [markdown]
# Only the first row differs. The bytes loaded and stored are the same, and so are the **FLOPs**, the
# floating-point operations, which here are the additions. The block size decides how the work is divided, not how much
# there is. Four is good for pictures; real kernels use hundreds or thousands of lanes, so that each
# program has enough to do.
#
# Run the next cell. Its controls launch your kernel again as you move them. Try to
# get a single program, and then a grid with no hatched lane.


# %%
def run(n, block_size):
    a, b = torch.rand(2, n, device=device)
    add(a, b, block_size)


tilewise.explore(viz.grid, run, n=range(1, 25), block_size=[2, 4, 8])

# %% [markdown]
# ## Is it right, and is it fast?
#
# Kernels go wrong at the edges, so test there: one element, one fewer than a block, exactly a block, one
# more, and many blocks. PyTorch supplies the right answers.

# %%
for size in [1, 1023, 1024, 1025, 100_003]:
    a, b = torch.randn(size, device=device), torch.randn(size, device=device)
    torch.testing.assert_close(add(a, b, block_size=1024), a + b)
    print(f"n = {size:>7,} matches, with a grid of {triton.cdiv(size, 1024)}")

# %% [markdown]
# > **Predict.** PyTorch's own `torch.add` is a carefully tuned kernel. On 25 million elements, will our
# > six lines take 10× as long, 2× as long, or about the same?
#
# <details>
# <summary>Answer</summary>
#
# About the same. Both kernels must load every input and store every output, and for so little
# arithmetic that memory traffic is nearly the whole cost. [Chapter 3](../book/03_roofline.md) turns this
# into a prediction in microseconds.
#
# </details>

# %%
viz.timings(bench.measure("add", add, sizes=[25_000_000]))

# %% [markdown]
# Compare the bars within one GPU: they are almost equal. The H100 and H200 are NVIDIA GPUs, and `torch.compile`
# is PyTorch's compiler, which [chapter 4](../book/04_fusion.md) introduces. If you have a GPU, the cell has just
# timed your kernel on it. If not, it shows the book's records: timings saved from those GPUs. The emulator's
# own speed says nothing about a GPU's, so it is never shown as a kernel's time.
#
# ## Break it
#
# ### Forget the program id
#
# Here is the kernel with `pid` left out of the offsets. Before you look, decide what `out` will hold.


# %%
@triton.jit
def no_pid_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.arange(0, BLOCK_SIZE)  # Wrong: the same in every program.
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


out = torch.full_like(x, torch.nan)
with tilewise.emulate() as trace:
    no_pid_kernel[(3,)](x, y, out, n, BLOCK_SIZE=4)
print(out.tolist())
viz.grid(trace)

# %% [markdown]
# All three programs did the first block, and none did the rest. There is
# no error, since every access was to a real element and the three agreed on what to store. We can see
# the damage only because we first filled `out` with **NaN**, the float that means "not a number". `torch.empty_like` returns
# memory with its old contents, which may even be the right answers from an earlier run. Fill the output with NaN when you test.
#
# ### Rely on the order
#
# A GPU makes **no promise about the order** in which programs run. It gives them to SMs as room becomes
# free, so program 2 may finish before program 0 starts, or they may run together. For a map that is
# harmless. But suppose we move every element one place to the left, within the same tensor. As a
# forward loop, `x[i] = x[i + 1]` is correct. As a kernel:


# %%
@triton.jit
def shift_kernel(x_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets + 1 < n
    right = tl.load(x_ptr + offsets + 1, mask=mask)
    tl.store(x_ptr + offsets, right, mask=mask)  # Wrong: others still need these.


try:
    with tilewise.emulate():
        shift_kernel[(3,)](x.clone(), n, BLOCK_SIZE=4)
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# Look at the border between two blocks. Program 0 needs the old `x[4]`, and program 1 overwrites
# `x[4]`. The result depends on which of them gets there first. That is a **race**. A GPU does not report
# races, and may give the right answer a thousand times before it gives a wrong one. The emulator
# stops at the conflict, whatever the order, and calls it a **fault**. The simplest fix is to
# store into a second tensor. [Chapter 6](../book/06_reductions.md) shows how programs can share a result safely.
#
# ## What to remember
#
# - A kernel describes **one program**. A launch runs a **grid** of them, which differ only in their ids.
# - A program finds its share with `pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)`.
# - A kernel sees pointers, not tensors. The launcher knows the shapes, and sizes the grid with `cdiv`.
# - A block's size is a `tl.constexpr` and a power of two.
# - Programs can run in any order, so none should read or write what another one writes.
#
# ## Exercises
#
# Each exercise is a cell for you to finish, with a function named `solve`. Its last line,
# `tilewise.check`, hands that function to the **judge**, which tries it on awkward inputs on the emulator
# and gives a **verdict**. Here is a wrong answer to the first exercise. It has this chapter's kernel, and
# a grid that rounds down.


# %%
def rounds_down(a, b, c, n):
    add_kernel[(max(1, n // 4),)](a, b, c, n, BLOCK_SIZE=4)


tilewise.check("vector-add", rounds_down)

# %% [markdown]
# A test at 1,024 elements, or at any other multiple of four, would have passed it. The judge looks for the
# *smallest* input that fails, so that you can work through it by hand: five elements, one program, and an
# element with no owner.
#
# Open the hints one at a time, and only when you are stuck. To run the cells, see
# [Set up](../book/setup.md).

# %% [markdown] statement="vector-add"
# ### Write it: Add two vectors
#
# Add the vectors `a` and `b`, element by element, into a third: `c[i] = a[i] + b[i]` for every `i` below `n`.
# Define `solve` in either of two forms:
#
# - `solve(a, b, c, n)` fills `c`, which holds nothing useful when you get it.
# - `solve(a, b)` makes a new tensor, fills it and returns it.
#
# All three are contiguous fp32 tensors of one length `n`. Leave `a` and `b` as they are, and touch no
# memory outside the three. Your kernel must do the sum, not PyTorch or NumPy. The block size is yours to
# choose, and `n` need not be a multiple of it.
#
# | `n` | `a` | `b` | `c` |
# |---|---|---|---|
# | 1 | `[0.25]` | `[-4]` | `[-3.75]` |
# | 5 | `[3, -1, 0.5, 8, 0]` | `[4, 1, 0.25, -10, 7]` | `[7, 0, 0.75, -2, 7]` |
#
# With a GPU, a right answer is also timed, at `n` = 25,000,000.
#
# **Limits:** 1 ≤ `n` ≤ 100,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="vector-add"
import torch
import triton
import triton.language as tl


@triton.jit
def vector_add_kernel(a_ptr, b_ptr, c_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, n: int) -> None:
    pass  # Your code here.


tilewise.check("vector-add", solve)

# %% [markdown] solution="vector-add"
# <details>
# <summary>Hint 1</summary>
#
# Start from the plain loop, and cut it into blocks. With blocks of 4 and `n` = 10, which elements are
# program 0's, which are program 2's, and how many programs must there be?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A program's block starts at `tl.program_id(0) * BLOCK_SIZE`. Add `tl.arange(0, BLOCK_SIZE)` to that to get
# the offset of each of its elements. `triton.cdiv(n, BLOCK_SIZE)` divides and rounds up, which counts the programs.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The last block may reach past the end. Make `mask = offsets < n`, and pass it to both loads and to the store.
# The launch is `vector_add_kernel[grid](a, b, c, n, BLOCK_SIZE=1024)`, where `grid` is a tuple of one number.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The launcher rounds the number of programs up, so every element belongs to exactly one program. That gives
# the last program some lanes with no element, and the mask switches those off. The loads need the mask as
# much as the store does: reading past the end of a tensor is a fault even when the value is never used.
#
# Each sum costs 12 bytes of traffic, two loads and a store, for one addition. So on a GPU the time is set by
# how fast memory can deliver those bytes, and any sensible block size comes close to PyTorch.
#
# ```python
# import torch
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def vector_add_kernel(a_ptr, b_ptr, c_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     a = tl.load(a_ptr + offsets, mask=mask)
#     b = tl.load(b_ptr + offsets, mask=mask)
#     tl.store(c_ptr + offsets, a + b, mask=mask)
#
#
# def solve(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, n: int) -> None:
#     grid = (triton.cdiv(n, 1024),)
#     vector_add_kernel[grid](a, b, c, n, BLOCK_SIZE=1024)
#
#
# tilewise.check("vector-add", solve)
# ```
#
# </details>

# %% [markdown] statement="find-the-owner"
# ### Predict the count: Find the owner
#
# A kernel computes `offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)`, and is launched with just
# enough programs to cover `n` elements. One element comes out wrong, and you want to know who computed it.
#
# Write `solve(n, block_size, offset)` in plain Python, with no kernel. Return three integers: how many
# programs run, the id of the program that handles `offset`, and the lane that holds it. The judge launches
# the kernel and compares. You may rely on 0 ≤ `offset` < `n`, and on `block_size` being a power of two.
#
# | `n` | `block_size` | `offset` | Returns |
# |---|---|---|---|
# | `10` | `4` | `6` | `(3, 1, 2)` |
# | `8` | `4` | `7` | `(2, 1, 3)` |
# | `5000` | `512` | `3000` | `(10, 5, 440)` |


# %% exercise="find-the-owner"
def solve(n, block_size, offset):
    programs = 0
    pid = 0
    lane = 0
    return programs, pid, lane


tilewise.check("find-the-owner", solve)

# %% [markdown] solution="find-the-owner"
# <details>
# <summary>Hint 1</summary>
#
# Program 0 has the first `block_size` offsets, program 1 the next, and so on. How many whole blocks come
# before `offset`? How far into its own block is it?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Those are the quotient and the remainder of one division. The number of programs needs a division that
# rounds up, and that adds nothing when `n` is an exact multiple, as in the second example.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The answer is the chapter's line read backwards. Since offset = pid × block size + lane, and a lane is always
# smaller than the block size, dividing an offset by the block size gives back both. So every element has
# exactly one owner.
#
# ```python
# def solve(n, block_size, offset):
#     programs = (n + block_size - 1) // block_size  # This is triton.cdiv.
#     pid = offset // block_size  # Whole blocks before the element.
#     lane = offset % block_size  # What is left over.
#     return programs, pid, lane
#
#
# tilewise.check("find-the-owner", solve)
# ```
#
# </details>

# %% [markdown] statement="reverse-in-place"
# ### Fix it: Reverse in place
#
# `solve(x, n)` should reverse the contiguous fp32 vector `x` in place, for any length `n`. The code
# below sends every element to the right place, but it has a race. Fix it, without making a copy of `x` in
# PyTorch.
#
# | `x` | `n` | `x` afterwards |
# |---|---|---|
# | `[1, 2, 3, 4]` | `4` | `[4, 3, 2, 1]` |
# | `[5, -1, 0.5]` | `3` | `[0.5, -1, 5]` |
# | `[7]` | `1` | `[7]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="reverse-in-place"
import triton
import triton.language as tl


@triton.jit
def reverse_kernel(x_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mirrored = n - 1 - offsets
    mask = offsets < n
    values = tl.load(x_ptr + offsets, mask=mask)
    tl.store(x_ptr + mirrored, values, mask=mask)


def solve(x, n):
    reverse_kernel[(triton.cdiv(n, 256),)](x, n, BLOCK_SIZE=256)


tilewise.check("reverse-in-place", solve)

# %% [markdown] solution="reverse-in-place"
# <details>
# <summary>Hint 1</summary>
#
# Take eight elements in blocks of four. Which elements does program 0 load, and which does it store? What
# does program 1 load, if program 0 has already finished?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# You cannot choose the order of the programs, but you can choose what each one owns. An element and its
# mirror image need each other, and nothing else.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Let each lane swap one pair: load both ends, then store both ends. There are only half as many pairs as
# elements, so the mask and the grid must both shrink.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The broken kernel divides the *elements* among the programs, so each program stores into the block that
# another has not loaded yet. Dividing the *pairs* gives every element a single owner, which both reads and
# writes it, and then any order works. When `n` is odd, the middle element is its own mirror image.
# Counting it as a pair does no harm, and keeps the grid from being empty at `n = 1`.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def reverse_kernel(x_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mirrored = n - 1 - offsets
#     mask = offsets < (n + 1) // 2  # A lane for each pair.
#     # Both loads come first, since each store overwrites what the other needs.
#     front = tl.load(x_ptr + offsets, mask=mask)
#     back = tl.load(x_ptr + mirrored, mask=mask)
#     tl.store(x_ptr + offsets, back, mask=mask)
#     tl.store(x_ptr + mirrored, front, mask=mask)
#
#
# def solve(x, n):
#     pairs = (n + 1) // 2
#     reverse_kernel[(triton.cdiv(pairs, 256),)](x, n, BLOCK_SIZE=256)
#
#
# tilewise.check("reverse-in-place", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Interleave the programs.** In `add_kernel`, change the offsets to
# `pid + tl.arange(0, BLOCK_SIZE) * tl.num_programs(0)`, where `tl.num_programs(0)` is the size of the grid.
# With ten elements and three programs of four lanes, which offsets does program 1 get? Is the sum still right?
#
# <details>
# <summary>Answer</summary>
#
# It gets 1, 4, 7 and 10, and 10 is masked. Each element still has exactly one owner, so the sum is
# right. On large vectors it is a poor choice, though. A GPU fetches memory in runs of neighbouring
# bytes, and these lanes are far apart, so a program uses only a little of each run that it asks for.
# [Chapter 5](../book/05_tiles.md) measures what that costs.
#
# </details>
#
# ## Sources
#
# - Triton's [vector addition tutorial](https://github.com/triton-lang/triton/blob/main/python/tutorials/01-vector-add.py), whose names for things this book follows.
# - Triton's [programming guide](https://github.com/triton-lang/triton/blob/main/docs/programming-guide/chapter-1/introduction.rst), on why it describes programs and not threads.
# - NVIDIA's [CUDA programming model](https://docs.nvidia.com/cuda/cuda-programming-guide/01-introduction/programming-model.html), for host, device, kernel and launch.
# - Modal's GPU Glossary on the [thread block](https://modal.com/gpu-glossary/device-software/thread-block), CUDA's name for the team that runs a program, and on why any order is valid.
