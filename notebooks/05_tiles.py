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
# # Tiles and strides
#
# To **transpose** a matrix is to turn its rows into columns. That takes no arithmetic. Each element is loaded
# once and stored once, just as in a copy, so by [chapter 3](../book/03_roofline.md)'s count the two should take
# the same time. Yet on the book's H100, eager PyTorch's transpose takes 3× as long as its copy. What does the count
# of bytes miss? And can we get the lost time back?
#
# **You will learn to**
#
# - find any element of any view from its strides;
# - cover a matrix with a grid of two axes, and mask the tails on both;
# - count the sectors that a load or a store touches, and see which accesses waste bandwidth;
# - write a transpose that runs at about the speed of a copy.
#
# **Time:** about an hour.

# %%
import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## A matrix is a vector with strides
#
# Memory has only one axis. PyTorch stores a matrix one row after another, an order called
# **row-major**. Here is a matrix of six rows and ten columns, in which each element's value is its own
# offset.

# %%
x = torch.arange(60.0, device=device).view(6, 10)
print(x.int().cpu().numpy())
print("strides:", x.stride())

# %% [markdown]
# One step down a column moves ten elements through memory, and one step along a row moves one. Those two
# numbers are the **strides**, and they are all that a kernel needs to find an element:
#
# $$
# \text{offset} = \text{row} \times \text{row stride} + \text{column} \times \text{column stride}.
# $$
#
# A tensor is only a pointer, a shape and strides. So PyTorch can make a view by changing those, and
# leave every element where it is.
#
# > **Predict.** What are the strides of `x.T`? Of `x[:, ::2]`, which keeps every other column? And of
# > `x[0].expand(4, 10)`, which repeats the first row four times?
#
# <details>
# <summary>Answer</summary>
#
# `(1, 10)`: the same two numbers, swapped. Then `(10, 2)`. And `(0, 1)`, since a step down must reach the same
# elements again.
#
# </details>

# %%
views = {
    "x.T": x.T,
    "x[:, ::2]": x[:, ::2],
    "x[0].expand(4, 10)": x[0].expand(4, 10),
    "x[2:, 3:]": x[2:, 3:],
}
for name, view in views.items():
    start = view.storage_offset()
    print(f"{name:18} shape {tuple(view.shape)!s:7} strides {view.stride()!s:7} starts at {start}")

# %% [markdown]
# Look at the last one. It starts at offset 23, but a kernel can ignore that: it receives a pointer to the
# view's first element. Its rows are seven long and still ten apart. **The length of a row and the row
# stride are different numbers**, although they are equal in a contiguous matrix.
#
# Like every view, `x.T` moves nothing. The cost comes when something needs the elements in their new order,
# and calls `x.T.contiguous()`. We will write that operation. As a plain loop, it reads through
# the strides of `x`, and writes to a contiguous result whose rows are `n_rows` long.

# %%
memory, out = x.flatten().tolist(), [None] * x.numel()
(n_rows, n_cols), (row_stride, col_stride) = x.shape, x.stride()
for row in range(n_rows):
    for col in range(n_cols):
        out[col * n_rows + row] = memory[row * row_stride + col * col_stride]
print("The same as PyTorch's:", out == x.T.flatten().tolist())

# %% [markdown]
# ## Version 1: a piece of a row
#
# Two loops suggest a grid with two axes. A launch on the grid `(6, 3)` runs 18 programs, and each has two
# ids, `tl.program_id(0)` and `tl.program_id(1)`. We let the first choose a row, and the second a block of
# columns within it.


# %% kernel="kernels/transpose/triton_1_row.py::transpose_row_kernel"
@triton.jit
def transpose_row_kernel(x_ptr, out_ptr, n_rows, n_cols, row_stride, col_stride, BLOCK_SIZE: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.program_id(1) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = cols < n_cols
    x = tl.load(x_ptr + row * row_stride + cols * col_stride, mask=mask)
    tl.store(out_ptr + cols * n_rows + row, x, mask=mask)


# %% [markdown]
# The two addresses are those of the loop. The launcher passes the strides, so it needs no `.contiguous()`,
# and accepts any view. One of its checks is new: axis 0 of a grid can hold about two billion
# programs, but axes 1 and 2 only 65,535 each.


# %% kernel="kernels/transpose/triton_1_row.py::check_matrix,transpose"
def check_matrix(x: torch.Tensor, block_rows: int, block_cols: int) -> None:
    if x.dim() != 2:
        raise ValueError(f"transpose takes a matrix, not a tensor of shape {tuple(x.shape)}")
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"transpose takes fp32, fp16 or bf16, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("transpose has no backward pass, so it needs a detached tensor")
    for size in (block_rows, block_cols):
        if size < 1 or size.bit_count() != 1:
            raise ValueError(f"each side of a block must be a power of two, not {size}")
    n_rows, n_cols = x.shape
    reach = max(x.numel(), (n_rows - 1) * x.stride(0) + (n_cols - 1) * x.stride(1) + 1)
    if reach > 2**31:
        raise ValueError(f"32-bit offsets reach 2**31 elements, not {reach}")
    if triton.cdiv(n_cols, block_cols) > 65_535:
        raise ValueError(f"axis 1 of a grid holds 65,535 programs, too few for {n_cols} columns")


def transpose(x: torch.Tensor, block_size: int = 1024) -> torch.Tensor:
    check_matrix(x, 1, block_size)
    n_rows, n_cols = x.shape
    out = x.new_empty((n_cols, n_rows))
    if x.numel() > 0:
        grid = (n_rows, triton.cdiv(n_cols, block_size))
        transpose_row_kernel[grid](x, out, n_rows, n_cols, *x.stride(), BLOCK_SIZE=block_size)
    return out


# %%
by_rows = transpose
bench.check("transpose", by_rows)

# %% [markdown]
# It is right. The test cases include a single row, a single column and two kinds of view. Every
# version's launcher is called `transpose`, so we keep this one as `by_rows`. Now watch where one program's
# lanes go.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    by_rows(x, block_size=8)
viz.tiles(trace).at(tensor="out_ptr", program="(2, 0)")

# %% [markdown]
# The grid of numbers is the result, and the strip beneath it is the same elements as they lie in memory. This
# program's eight are a column, so they lie a whole row apart. In a matrix of 8,192 rows, each would be 32 kB
# from the next. Now switch the tensor to `x_ptr`. There the same eight are neighbours, and form one unbroken
# **run** of memory.
#
# ## Memory moves in sectors
#
# That matters, because a GPU cannot fetch four bytes from global memory. The memory is divided into **sectors**
# of 32 bytes, or eight fp32 elements, and it moves whole sectors or nothing. When the lanes of a load or a
# store want neighbouring elements, the hardware combines them, and one sector serves eight lanes. Such an
# access is **coalesced**. When the lanes are scattered, each needs a sector to itself, and 28 of every 32 bytes
# are wasted.
#
# Sectors reach an SM through the L2 cache, and then through the SM's own, smaller **L1 cache**. Both group four
# sectors into a **cache line** of 128 bytes, but can fill a line one sector at a time. So we count sectors.
#
# > **Predict.** A kernel copies a fixed number of fp32 elements, but loads them from `t[::stride]`. How does
# > the number of sectors loaded change as the stride goes 1, 2, 4, 8, 16?
#
# <details>
# <summary>Answer</summary>
#
# It doubles three times, and then stops. At a stride of 8 every element already has its own sector, so by
# this count 16 is no worse.
#
# </details>

# %%
bench.experiment("strided copy")

# %% [markdown]
# Every entry moves the same number of elements, so chapter 3 would predict one time for all. Instead the time
# grows with the stride. With gaps in the loads it less than doubles at first, because the stores cost the same
# in every row.
#
# The H100's record shows two costs that our count misses. At strides of 2 to 8, gaps cost 1.6× as much in the
# stores as in the loads: a store that fills part of a sector must be merged with the rest of it. And the loads'
# time doubles again from 8 to 16. By default, this card's L2 cache fetches 64 bytes at a time, which is two
# sectors, as [chapter 18](../book/18_profiling.md#one-more-puzzle) measures. So a count of sectors is only an
# estimate of the cost.
#
# ## Version 2: a piece of a column
#
# Scattered stores are slow, so let us avoid them. Give each program a piece of a column of `x`, which is
# a piece of a row of the result.


# %% kernel="kernels/transpose/triton_2_column.py::transpose_column_kernel,transpose"
@triton.jit
def transpose_column_kernel(x_ptr, out_ptr, n_rows, n_cols, row_stride, col_stride, BLOCK_SIZE: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    col = tl.program_id(1)
    mask = rows < n_rows
    x = tl.load(x_ptr + rows * row_stride + col * col_stride, mask=mask)
    tl.store(out_ptr + col * n_rows + rows, x, mask=mask)


def transpose(x: torch.Tensor, block_size: int = 1024) -> torch.Tensor:
    check_matrix(x, block_size, 1)
    n_rows, n_cols = x.shape
    out = x.new_empty((n_cols, n_rows))
    if x.numel() > 0:
        grid = (triton.cdiv(n_rows, block_size), n_cols)
        transpose_column_kernel[grid](x, out, n_rows, n_cols, *x.stride(), BLOCK_SIZE=block_size)
    return out


# %%
by_columns = transpose
bench.check("transpose", by_columns)

# %% [markdown]
# > **Predict.** Take a 64 × 64 matrix and blocks of 64 lanes. How many sectors does one program of version 1
# > touch, load and store together? And one of version 2?
#
# <details>
# <summary>Answer</summary>
#
# Version 1 loads 64 neighbours, which is 8 sectors, and stores to 64 different ones: 72. Version 2 loads 64
# and stores 8, which is 72 again. A copy would touch 16.
#
# </details>

# %%
# Emulator cell: the same on every machine.
square = torch.randn(64, 64, device=device)
with tilewise.emulate() as row_trace:
    by_rows(square, block_size=64)
with tilewise.emulate() as column_trace:
    by_columns(square, block_size=64)
viz.coalescing({"by rows": row_trace, "by columns": column_trace})

# %% [markdown]
# Each box is a sector, and its coloured part is what the program wanted. We have only moved the waste from
# the store to the load. Eager PyTorch does the same: it writes the result in order, and fetches
# each element from wherever the strides say.
#
# No block with one axis can avoid this. Neighbours in `x` are a row apart in the result, and neighbours in the
# result are a row apart in `x`. A program needs neighbours in **both** directions.
#
# ## Version 3: a tile
#
# A block may have two axes, and then we call it a **tile**. Its offsets are built from two ordinary ranges.
# Indexing with `None` adds an axis of length one, so `rows[:, None]` is a column and `cols[None, :]` is a
# row. When the two meet in arithmetic, each is repeated to fit the other. This is **broadcasting**, and
# since Triton follows PyTorch's rules for it, we can try it on tensors.

# %%
rows, cols = 4 + torch.arange(4), 8 + torch.arange(4)
print(rows[:, None] * row_stride + cols[None, :] * col_stride)
print((rows[:, None] < n_rows) & (cols[None, :] < n_cols))

# %% [markdown]
# Those are the offsets and the mask of the 4 × 4 tile at the bottom right of `x`. A matrix has a tail on
# each axis, and this tile reaches past both edges. A lane is live only if its row **and** its column are inside.
# Keep the parentheses, because Python applies `&` before `<`.
#
# The kernel loads such a tile, transposes it with `tl.trans`, and stores it at the mirrored place. The mask
# must be transposed too. By convention, a tile has `BLOCK_M` rows and `BLOCK_N` columns, and each is a power of
# two.


# %% kernel="kernels/transpose/triton_3_tile.py::transpose_tile_kernel,transpose"
@triton.jit
def transpose_tile_kernel(
    x_ptr, out_ptr, n_rows, n_cols, row_stride, col_stride, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
    x_offsets = rows[:, None] * row_stride + cols[None, :] * col_stride
    tile = tl.load(x_ptr + x_offsets, mask=mask)
    out_offsets = cols[:, None] * n_rows + rows[None, :]
    tl.store(out_ptr + out_offsets, tl.trans(tile), mask=tl.trans(mask))


def transpose(x: torch.Tensor, block_m: int = 64, block_n: int = 64) -> torch.Tensor:
    check_matrix(x, block_m, block_n)
    n_rows, n_cols = x.shape
    out = x.new_empty((n_cols, n_rows))
    if x.numel() > 0:
        grid = (triton.cdiv(n_rows, block_m), triton.cdiv(n_cols, block_n))
        transpose_tile_kernel[grid](x, out, n_rows, n_cols, *x.stride(), BLOCK_M=block_m, BLOCK_N=block_n)
    return out


# %%
by_tiles = transpose
bench.check("transpose", by_tiles)

# %% [markdown]
# > **Predict.** Cover our 6 × 10 matrix with tiles of 4 × 4. What is the grid? How many lanes of the loads
# > are masked in all, and how many programs have none?
#
# <details>
# <summary>Answer</summary>
#
# The grid is `(2, 3)`, rounding up on each axis. Six tiles have 96 lanes for 60 elements, so 36 are masked.
# Only two programs, (0, 0) and (0, 1), have none: every tile in the last row or column has a tail.
#
# </details>

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    by_tiles(x, block_m=4, block_n=4)
viz.tiles(trace)

# %% [markdown]
# The thick frame is the matrix, and the hatched lanes are outside it. Switch to `out_ptr` and follow one
# colour: each tile is mirrored in the diagonal, with its tails. Now look at a single program, and at
# the strip of memory beneath it.

# %%
viz.tiles(trace).at(program="(0, 1)")

# %% [markdown]
# **A tile is not one piece of memory.** It is a short run for each of its rows. But now the store has runs too:
# in `out_ptr`, the same sixteen elements are again four runs of four. Make the runs eight long, and each is a
# whole sector.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as tile_trace:
    by_tiles(square, block_m=8, block_n=8)
viz.coalescing({"by rows": row_trace, "by tiles": tile_trace})

# %% [markdown]
# The program still has 64 lanes, but every sector that it touches is full. The scattering now happens between
# the load and the store, inside the SM, where it is cheap. The compiler passes the tile through **shared
# memory**, a small, fast memory that all the threads of one program can use. In
# [chapter 13](../book/13_shared_memory.md) you will do that by hand.
#
# On a GPU, NVIDIA's profiler, Nsight Compute, counts the sectors that each kernel in a script loads. For stores,
# change `op_ld` to `op_st`.
#
# ```bash
# ncu --metrics l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum python my_script.py
# ```
#
# ## Predict, then measure
#
# > **Predict.** If time were proportional to sectors, how long would each version take, as a multiple of a copy?
#
# <details>
# <summary>Answer</summary>
#
# A copy touches 16 sectors for 64 elements, and so does the tile. The other two touch 72, which is 4.5× as many.
#
# </details>
#
# A transpose has no FLOPs, so it is memory-bound, and a copy of the same matrix is the time to aim for. Our
# three versions make a **ladder**: each differs from the last by one idea. `bench.measure` times them in turn.

# %%
ladder = {"1_row": by_rows, "2_column": by_columns, "3_tile": by_tiles}
report = bench.measure("transpose", ladder, sweep=True)
viz.timings(report)

# %% [markdown]
# The tile's bar is almost the same as the copy's, so we have won the lost time back. Eager PyTorch's,
# `x.T.contiguous()`, is about as long as version 2's, which visits the elements in the same order. `torch.compile`
# generates a tiled transpose that is almost as fast as ours, so try it before you write your own.

# %%
print("          bytes  sectors  predicted  measured")
for version, counted in zip(ladder, (row_trace, column_trace, tile_trace), strict=True):
    load, store = counted.launches[0].programs[0].accesses
    sectors = len(set(load.offsets.ravel() // 8)) + len(set(store.offsets.ravel() // 8))
    timing = report.timing(version)
    ratio = timing.time_ms / timing.rivals["copy"]
    print(f"{version:8} {counted.counts.bytes_moved:6,} {sectors:8} {sectors / 16:8.1f} × {ratio:7.1f} ×")
print(f"Times are multiples of a copy's at {timing.case}, {timing.provenance}.")

# %% [markdown]
# The bytes are those of the whole 64 × 64 matrix, and the sectors those of one program. The bytes are the same
# for all three, and explain nothing. The sectors show which version is fastest, and that it should be close to
# a copy.
#
# Versions 1 and 2 have the same count, but in the H100's record version 1 takes 2.1× as long. It scatters its
# stores, which cost more, as the strided copy showed. Version 2 scatters its loads, and the L2 cache can help
# those: other programs want the rest of each sector, and may find it still there. Count to find waste, and then
# measure what it costs.
#
# ### Which shape of tile?
#
# Versions 1 and 2 are also tiles, with one side of length 1. We can go from one to the other, with a fixed
# number of lanes.

# %%
bench.experiment("transpose tiles", by_tiles)

# %% [markdown]
# The slow shapes are those with a side shorter than a sector. A side of just eight elements, which is one
# sector, gives most of the gain. So a tile need only be long enough on both axes, and small enough for an SM's
# registers and shared memory.
#
# ### Other sizes

# %%
viz.size_sweep(report)

# %% [markdown]
# This figure shows speed, so higher is better. At the left, every version is launch-bound. As the matrix grows,
# the tile's line follows the copy's, and version 2's follows eager PyTorch's. In the H100's record,
# `torch.compile` beats the tile at the two smallest sizes, and is slightly slower at the others.
# Last, remove one row and one column from the largest matrix.

# %%
viz.timings(bench.measure("transpose", {"3_tile": by_tiles}, sizes=[8191]))

# %% [markdown]
# In the H100's record the tile now takes 1.3× as long as the copy, and `torch.compile` takes 1.5×. Two things
# have changed. With rows of 8,191
# elements, most runs are **misaligned**: they begin in the middle of a sector, which they share with the next
# tile. And the compiler moves one element per instruction, as it did for odd lengths in
# [chapter 2](../book/02_masks.md#what-does-a-tail-cost). Neither affects the copy, which sees one long vector.
# This is one reason why models have sizes that are multiples of 64.
#
# ## Break it on purpose
#
# ### Ignore the strides
#
# The most common mistake with matrices is to assume that they are contiguous. Here we give the tile kernel the
# view `small.T`, but with the strides that a contiguous matrix of that shape would have.

# %%
# Emulator cell: this wrong launch never reaches a GPU.
small = torch.arange(6.0, device=device).view(2, 3)
result = torch.empty_like(small)
with tilewise.emulate():
    transpose_tile_kernel[(1, 1)](small.T, result, 3, 2, row_stride=2, col_stride=1, BLOCK_M=4, BLOCK_N=4)
print("wanted:", small.tolist())
print("got:   ", result.tolist())

# %% [markdown]
# The right numbers are in the wrong places, and there is no error, since every offset is inside the
# tensor. Only a test with a view finds this. Either pass the strides, or call `.contiguous()` and pay for a copy.
#
# ### Mask the offset
#
# In a vector, the mask compared the offset with the number of elements. This kernel does the same, to double a
# contiguous matrix in place.


# %%
@triton.jit
def double_kernel(x_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    offsets = rows[:, None] * n_cols + cols[None, :]
    mask = offsets < n_rows * n_cols  # Wrong: one test for two axes.
    tl.store(x_ptr + offsets, 2 * tl.load(x_ptr + offsets, mask=mask), mask=mask)


# %% [markdown]
# > **Predict.** No live lane can leave the tensor. So what goes wrong in our 6 × 10 matrix, with tiles of
# > 4 × 4? Think of the lane at row 0, column 10.
#
# <details>
# <summary>Answer</summary>
#
# Its offset is 10, which passes the test, and which is also the offset of row 1, column 0. That element
# belongs to another program. It may be doubled once or twice, depending on their order.
#
# </details>

# %%
# Emulator cell: this broken kernel never reaches a GPU.
try:
    with tilewise.emulate():
        double_kernel[(2, 3)](x.clone(), 6, 10, BLOCK=4)
except tilewise.KernelFault as error:
    fault = error
    print(fault)
viz.tiles(fault)

# %% [markdown]
# The red lanes are past the right edge of the matrix. Now find them in the strip. In memory there is no
# right edge, so they have wrapped around to the start of the next row. With 12 columns there would be no such
# lanes, and the kernel would have passed.
#
# Two programs now use one element, so the emulator reports a race. The fix is a mask for each axis, since these
# programs should share nothing. In [the next chapter](../book/06_reductions.md), programs must share an element.
#
# ## What to remember
#
# - An element's offset is the sum of each index times its stride. A view changes the strides, and moves
#   nothing.
# - Build a tile's offsets by broadcasting `rows[:, None]` against `cols[None, :]`. Mask each axis
#   separately, and join the two with `&`.
# - Global memory moves sectors of 32 bytes. A load or a store is coalesced when it uses all of those that
#   it touches.
# - When the input and the output run in different directions, use a tile that is long in both.
# - Test with sides that differ, tails on both axes, and views.
#
# ## Exercises
#
# Count some sectors, write a kernel for any view, fix one, and fuse a transpose.

# %% [markdown] statement="sectors-of-a-tile"
# ### Predict the count: Sectors of a tile
#
# One program transposes a tile of `block_m` rows and `block_n` columns, from the corner of a contiguous
# 256 × 256 matrix whose elements take `element_size` bytes each. Both the input and the output start
# where a 32-byte sector does.
#
# Write `solve(block_m, block_n, element_size)` in plain Python. Return two integers: how many sectors the
# program's load touches, and how many its store touches. The tile's sides are powers of two up to 128, and
# an element takes 1, 2, 4 or 8 bytes.
#
# | `block_m` | `block_n` | `element_size` | Returns |
# |---|---|---|---|
# | `1` | `64` | `4` | `(8, 64)` |
# | `8` | `8` | `4` | `(8, 8)` |
# | `4` | `32` | `2` | `(8, 32)` |


# %% exercise="sectors-of-a-tile"
def solve(block_m, block_n, element_size):
    loaded = 0
    stored = 0
    return loaded, stored


tilewise.check("sectors-of-a-tile", solve)

# %% [markdown] solution="sectors-of-a-tile"
# <details>
# <summary>Hint 1</summary>
#
# Each row of the tile is one run of memory. How many runs does the load have, and how many bytes are in each?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A run shorter than 32 bytes still costs a whole sector. For the store, the two sides change places.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A tile wastes nothing once both of its sides are 32 bytes long. That is 8 lanes in fp32, but 16 in fp16
# and 32 for bytes, so a tile that suits one dtype can be too narrow for a smaller one.
#
# ```python
# def solve(block_m, block_n, element_size):
#     def sectors(runs, length):
#         return runs * max(1, length * element_size // 32)  # A short run still costs a sector.
#
#     loaded = sectors(block_m, block_n)
#     stored = sectors(block_n, block_m)
#     return loaded, stored
#
#
# tilewise.check("sectors-of-a-tile", solve)
# ```
#
# </details>

# %% [markdown] statement="scale-rows"
# ### Write it: Scale the rows of any view
#
# Write `solve(x, scale, out, n_rows, n_cols)`, which sets `out[i, j] = x[i, j] * scale[i]`.
#
# The matrix `x` may be any view: transposed, sliced, or with one row repeated. Read it in place,
# without a copy. `scale` and `out` are contiguous, and all three are fp32.
#
# In the examples, `t = torch.arange(6.0).view(2, 3)`.
#
# | `x` | `scale` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|---|
# | `t` | `[1, 10]` | `2` | `3` | `[[0, 1, 2], [30, 40, 50]]` |
# | `t.T` | `[1, 2, -1]` | `3` | `2` | `[[0, 3], [2, 8], [-2, -5]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 1,000,000; 1 ≤ `n_cols` ≤ 1,000,000; `n_rows` × `n_cols` ≤ 1,000,000.
# Input values run from −10¹⁸ to 10¹⁸.

# %% exercise="scale-rows"
import triton
import triton.language as tl


@triton.jit
def scale_rows_kernel(x_ptr, scale_ptr, out_ptr, n_rows, n_cols, row_stride, col_stride, BLOCK: tl.constexpr):
    pass  # Your code here.


def solve(x, scale, out, n_rows, n_cols):
    pass  # Your code here.


tilewise.check("scale-rows", solve)

# %% [markdown] solution="scale-rows"
# <details>
# <summary>Hint 1</summary>
#
# Start from the tile kernel. `x` needs both of its strides. What are the strides of `out`?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A tile needs one scale for each of its rows. Load those as a block with one axis, under a mask of its own.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# `scale[:, None]` is a column, which broadcasts across the tile.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Each tensor has its own offsets and its own mask, made from the same `rows` and `cols`. The scales are
# loaded once for a tile, not once for each element, and broadcasting reuses them from registers. A view
# with a repeated row needs no special care: its row stride is 0, and the formula still holds.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def scale_rows_kernel(x_ptr, scale_ptr, out_ptr, n_rows, n_cols, row_stride, col_stride, BLOCK: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
#     cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
#     mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
#     x = tl.load(x_ptr + rows[:, None] * row_stride + cols[None, :] * col_stride, mask=mask)
#     scale = tl.load(scale_ptr + rows, mask=rows < n_rows)
#     tl.store(out_ptr + rows[:, None] * n_cols + cols[None, :], x * scale[:, None], mask=mask)
#
#
# def solve(x, scale, out, n_rows, n_cols):
#     grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
#     scale_rows_kernel[grid](x, scale, out, n_rows, n_cols, *x.stride(), BLOCK=32)
#
#
# tilewise.check("scale-rows", solve)
# ```
#
# </details>

# %% [markdown] statement="quarter-turn"
# ### Fix it: Tested only on squares
#
# `solve(x, out, n_rows, n_cols)` should rotate an image 90° to the left, so that its last column
# becomes the first row of `out`. The code below passed its author's tests, at 64 × 64 and at 512 × 512. It
# has three mistakes.
#
# `x` has `n_rows` rows and `n_cols` columns, and `out` the reverse. Both are contiguous fp32 matrices.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 2], [3, 4]]` | `2` | `2` | `[[2, 4], [1, 3]]` |
# | `[[1, 2, 3], [4, 5, 6]]` | `2` | `3` | `[[3, 6], [2, 5], [1, 4]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 1,000,000; 1 ≤ `n_cols` ≤ 1,000,000; `n_rows` × `n_cols` ≤ 1,000,000.
# An input may hold any finite value.

# %% exercise="quarter-turn"
import triton
import triton.language as tl


@triton.jit
def turn_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
    tile = tl.load(x_ptr + rows[:, None] * n_cols + cols[None, :], mask=mask)
    out_rows = n_rows - 1 - cols
    out_offsets = out_rows[:, None] * n_cols + rows[None, :]
    tl.store(out_ptr + out_offsets, tl.trans(tile), mask=mask)


def solve(x, out, n_rows, n_cols):
    grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
    turn_kernel[grid](x, out, n_rows, n_cols, BLOCK=32)


tilewise.check("quarter-turn", solve)

# %% [markdown] solution="quarter-turn"
# <details>
# <summary>Hint 1</summary>
#
# Both of those sizes are square, and both are multiples of the tile's side. What does each of those hide?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# On paper, `x[r, c]` goes to `out[n_cols - 1 - c, r]`. How long is a row of `out`?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The tile is transposed before it is stored. What else must be transposed?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# In a square matrix `n_rows` and `n_cols` are the same number, which hid two of the mistakes. With no tails
# every lane of the mask is true, which hid the third. One test with two different sides, neither a multiple
# of the tile's, finds them all.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def turn_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
#     cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
#     mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
#     tile = tl.load(x_ptr + rows[:, None] * n_cols + cols[None, :], mask=mask)
#     out_rows = n_cols - 1 - cols
#     out_offsets = out_rows[:, None] * n_rows + rows[None, :]  # A row of out is n_rows long.
#     tl.store(out_ptr + out_offsets, tl.trans(tile), mask=tl.trans(mask))
#
#
# def solve(x, out, n_rows, n_cols):
#     grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
#     turn_kernel[grid](x, out, n_rows, n_cols, BLOCK=32)
#
#
# tilewise.check("quarter-turn", solve)
# ```
#
# </details>

# %% [markdown] statement="add-transposed"
# ### Move fewer bytes: A transpose that is never stored
#
# `solve(x, y, out, n_rows, n_cols)` sets `out = x + y.T`. The code below is right, but it first makes a
# transposed copy of `y`, and so moves 20 bytes an element. Bring that down to **12**.
#
# The judge counts bytes, not sectors, so use `viz.coalescing`, as the chapter does, to see whether your answer
# wastes any. With a GPU, the judge also times it beside PyTorch's `x + y.T`.
#
# `x` and `out` have `n_rows` rows and `n_cols` columns, and `y` the reverse. All are contiguous fp32
# matrices.
#
# | `x` | `y` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|---|
# | `[[1, 2], [3, 4]]` | `[[10, 20], [30, 40]]` | `2` | `2` | `[[11, 32], [23, 44]]` |
# | `[[1, 2, 3]]` | `[[10], [20], [30]]` | `1` | `3` | `[[11, 22, 33]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 5,000; 1 ≤ `n_cols` ≤ 5,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="add-transposed"
import triton
import triton.language as tl


@triton.jit
def add_transposed_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


def solve(x, y, out, n_rows, n_cols):
    n = n_rows * n_cols
    add_transposed_kernel[(triton.cdiv(n, 1024),)](x, y.T.contiguous(), out, n, BLOCK=1024)


tilewise.check("add-transposed", solve)

# %% [markdown] solution="add-transposed"
# <details>
# <summary>Hint 1</summary>
#
# `y.T[i, j]` is `y[j, i]`, so the kernel can read `y` in place. What is that element's offset?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# With a block of one axis, either `x` or `y` is read down a column. Which shape of block has whole sectors
# in both directions?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# This is fusion again. The transposed matrix was an intermediate, and now only a tile of it ever exists,
# on the chip. No `tl.trans` is needed: the offsets for `y` already put `y[j, i]` in lane `[i, j]`. When
# the consumer of a transpose is your own kernel, the cheapest transpose is a change of strides.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def add_transposed_kernel(x_ptr, y_ptr, out_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
#     cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
#     mask = (rows < n_rows) & (cols < n_cols)
#     x = tl.load(x_ptr + rows * n_cols + cols, mask=mask)
#     y = tl.load(y_ptr + cols * n_rows + rows, mask=mask)
#     tl.store(out_ptr + rows * n_cols + cols, x + y, mask=mask)
#
#
# def solve(x, y, out, n_rows, n_cols):
#     grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
#     add_transposed_kernel[grid](x, y, out, n_rows, n_cols, BLOCK=32)
#
#
# tilewise.check("add-transposed", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Already transposed.** Which of the three versions are coalesced when the input is itself a view such as
# `square.T`? Check with `viz.coalescing`.
#
# <details>
# <summary>Answer</summary>
#
# Versions 2 and 3. In that view the neighbours run down the columns, so version 2 has become a plain copy,
# and version 1 is scattered on both sides. Coalescing depends on both the kernel and the strides.
#
# </details>
#
# **Three columns.** A million points in space are kept as a 1,000,000 × 3 matrix. What share of the lanes is
# live in tiles of 64 × 64? What would you choose?
#
# <details>
# <summary>Answer</summary>
#
# Three in 64, or under 5%. The sectors are full, but each program has very little to move. Tiles of
# 1,024 × 4 keep 75% of the lanes live. They lose nothing by being narrow: such a tile spans whole
# rows, so its runs join into one.
#
# </details>
#
# ## Sources
#
# - PyTorch's [Tensor Views](https://docs.pytorch.org/docs/stable/tensor_view.html) lists the operations that
#   return a view.
# - NVIDIA's
#   [CUDA C++ Best Practices Guide](https://docs.nvidia.com/cuda/cuda-c-best-practices-guide/index.html#coalesced-access-to-global-memory)
#   states the rule of 32 bytes. It applies to 32 threads at a time, so a count over a whole block, like ours,
#   is a lower bound.
# - NVIDIA's forum explains
#   [cache lines and sectors](https://forums.developer.nvidia.com/t/the-granularity-of-l1-and-l2-caches/290065).
