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
# # TileLang
#
# Triton decides what goes in shared memory, and which thread does what. In CUDA, you decided both. Could you say
# *where a tile lives*, and leave the threads to a compiler? **TileLang** lets you. It is Python, but its compiler
# writes CUDA C++, which you can now read.
#
# **You will learn to**
#
# - read `T.Kernel` as a grid, and tell block indices from thread indices;
# - find the compiler's guards, what they cost, and what they hide;
# - write a reduction and a matmul, with no barrier and no mask.
#
# **Time:** about 50 minutes.

# %%
import torch
import torch.nn.functional as F

import tilewise
from tilewise import bench, viz
from tilewise.tilelang import Grid, count, lower

device = tilewise.tilelang.setup()

import tilelang
import tilelang.language as T

# %% [markdown]
# With no GPU, kernels run on Tilewise's **model** of TileLang, which is its emulator. If TileLang is not installed,
# the generated code comes from [records](../docs/learners/tilelang.md).
#
# ## A first kernel
#
# We will double a vector, in blocks of 256.


# %%
def scale_loops(xs, block=256):
    out = [0.0] * len(xs)
    for bx in range(len(xs) // block):
        for i in range(block):
            out[bx * block + i] = 2 * xs[bx * block + i]
    return out


# %% [markdown]
# Triton turned the outer loop into the launch, and the inner one into `tl.arange`. TileLang keeps both.


# %%
@tilelang.jit
def scale_kernel(X, Out, block: int = 256, threads=None):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Out: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, block), threads=threads) as bx:
        for i in T.Parallel(block):
            Out[bx * block + i] = 2 * X[bx * block + i]


x = torch.randn(4096, device=device)
out = torch.empty_like(x)
scale_kernel(x, out)
print("The same answers:", out.tolist() == scale_loops(x.tolist()))

# %% [markdown]
# 1. The arguments are tensors, declared with a shape and a dtype. `T.const` names a size that is read from them and
#    compiled in, like a constexpr.
# 2. `with T.Kernel(16) as bx` runs its body as 16 programs, whose id is `bx`. `T.ceildiv` is `triton.cdiv`.
# 3. `T.Parallel` is a loop whose iterations you promise are independent. The compiler divides them among the
#    program's threads, 128 by default.
#
# That call compiled the kernel and launched it. Most TileLang code does these separately: `compile` takes the sizes,
# and returns a kernel that takes only tensors.

# %%
compiled = scale_kernel.compile(N=4096, block=256)
compiled(x, out)
print("The same answers:", torch.equal(out, 2 * x))

# %% [markdown]
# A compiled kernel can show its CUDA C++.
#
# > **Predict.** How many elements does each thread get? Will the CUDA have a loop?
#
# <details>
# <summary>Answer</summary>
#
# Two each, and no loop. They are neighbours, so the thread can move them as one `float2`.
#
# </details>

# %%
source = compiled.get_kernel_source()
print(source[source.rindex("extern") :])

# %% [markdown]
# That is hard to read. To **lower** a kernel is to translate it into a language nearer the machine. Our helper `lower` gets that CUDA
# for an H100, with no GPU, and removes the casts.

# %%
lower(scale_kernel, N=4096)

# %% [markdown]
# Ignore the compiler's own names, such as `__1`, and find `blockIdx.x * 256 + threadIdx.x * 2`. Our `bx` has become
# `blockIdx.x`, and `i` is spread over `threadIdx.x`, as you did by hand in [chapter 12](../book/12_threads.md).
#
# ## Where did the mask go?
#
# Our kernel has no mask, and its CUDA has no guard. None was needed, as 256 divides 4,096.
#
# > **Predict.** With 1,000 elements, the last program has 24 iterations too many. Does it write out of bounds?
#
# <details>
# <summary>Answer</summary>
#
# No. The compiler knows the tensors' shapes, and adds a guard wherever it cannot prove an index in range.
#
# </details>

# %%
lower(scale_kernel, N=1000)

# %% [markdown]
# The `if` means `index < 1000`, with both sides divided by 8 (`>> 2` divides by 4). One test serves both elements of a
# `float2`, since an even length never splits a pair. An odd length does.

# %%
lower(scale_kernel, N=1001)

# %% [markdown]
# Now the `float2` has gone: each element is tested and moved alone. We will measure what that costs.
#
# Outside a tensor, **a store is dropped, and a load gives zero**, as with a Triton mask and `other=0`. We can draw this for
# ten elements in blocks of four.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    scale_kernel(x[:10], out[:10], block=4)
viz.grid(trace)

# %% [markdown]
# Look at program 2. Each iteration is drawn as a lane, and the last two are masked by the compiler. `count` gives
# the numbers alone.

# %%
count(scale_kernel, x[:1000], out[:1000])

# %% [markdown]
# Guards trust the declared shapes, so TileLang checks them before a launch.

# %%
try:
    compiled(x, out[:1000])
except RuntimeError as error:
    print(error)

# %% [markdown]
# ## The grid
#
# `T.Kernel` takes up to three sizes: **x, y and z, in that order**. For a matrix, x usually runs along a row, so
# `bx` picks the columns and `by` the rows.
#
# > **Predict.** A matrix has 1,000 rows and 700 columns, and a tile 256 rows and 128 columns. What is the grid?
#
# <details>
# <summary>Answer</summary>
#
# Columns come first: $\lceil 700/128 \rceil = 6$ and $\lceil 1000/256 \rceil = 4$, so (6, 4). The tiles pass the edges
# by 24 rows and 68 columns.
#
# </details>

# %%
M, N, block_M, block_N = 1000, 700, 256, 128
tiles = [(256, 128), (128, 256), (128, 128), (64, 64), (512, 512)]
viz.tile_grid(*(Grid(M, N, *tile) for tile in tiles))

# %% [markdown]
# Follow the numbers along the top row: x changes fastest. Orange tiles cross an edge. Try larger tiles, which
# usually need more padding.
#
# To check the picture, each program fills its tile with its number. `T.Parallel` with two sizes is two nested loops.


# %%
@tilelang.jit
def sign_kernel(Out, grid, block_M: int = 256, block_N: int = 128):
    M, N = T.const("M, N")
    Out: T.Tensor((M, N), T.int32)
    with T.Kernel(*grid) as (bx, by):
        for i, j in T.Parallel(block_M, block_N):
            Out[by * block_M + i, bx * block_N + j] = by * grid[0] + bx


owners = torch.full((M, N), -1, dtype=torch.int32, device=device)
sign_kernel(owners, grid=(6, 4))
print(owners[::block_M, ::block_N].cpu().numpy())
print("unwritten:", int((owners < 0).sum()))
lower(sign_kernel, M=M, N=N, grid=(6, 4))

# %% [markdown]
# The first element of each tile matches the figure. In the CUDA, read only the two `if`s: one guard for each axis, again
# divided by a constant (700 is 4 × 175).
#
# ## Blocks and threads
#
# `T.get_block_binding(1)` is the *program's* index along y. `T.get_thread_binding(1)` is a *thread's* index along y,
# inside its program. We only lower this kernel, since its stores would race.


# %%
@tilelang.jit
def indices_kernel(Out):
    Out: T.Tensor((5,), T.int32)
    with T.Kernel(6, 4, 2, threads=(64, 2)) as (bx, by, bz):
        Out[0] = bx
        Out[1] = by
        Out[2] = bz
        Out[3] = T.get_block_binding(1)
        Out[4] = T.get_thread_binding(1)


lower(indices_kernel)

# %% [markdown]
# The `as` names and the block bindings are both `blockIdx`. The thread binding is `threadIdx`.
#
# Here `threads=(64, 2)` is two rows of 64 threads. What does `scale_kernel` do with them?

# %%
lower(scale_kernel, N=4096, threads=(64, 2))

# %% [markdown]
# There is no `threadIdx.y`: the second row repeats the work of the first. An atomic add would be counted twice. So
# give `threads=` a single number, unless you index by thread yourself.
#
# ## Vector add, and the price of a guard
#
# With `T.const`, each new length needs a compilation, which takes seconds. `T.dynamic` makes the size an ordinary
# argument.


# %% kernel="kernels/add/tilelang_1_guarded.py::guarded_add_kernel,add"
@tilelang.jit
def guarded_add_kernel(X, Y, Out, block: int = 1024):
    N = T.dynamic("N")  # Known only at launch, so one compilation serves every length.
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)
    Out: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, block), threads=256) as bx:
        start = bx * block
        for i in T.Parallel(block):
            Out[start + i] = X[start + i] + Y[start + i]


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if (x.shape, x.dtype, x.device) != (y.shape, y.dtype, y.device):
        raise ValueError("add needs two tensors of the same shape, dtype and device")
    if x.dtype != torch.float32:
        raise TypeError(f"this add takes fp32, not {x.dtype}")
    if x.requires_grad or y.requires_grad:
        raise ValueError("add has no backward pass, so it needs detached tensors")
    if x.numel() > 2**31 - 1024:
        raise ValueError(f"32-bit offsets do not reach {x.numel()} elements")
    x, y = x.contiguous(), y.contiguous()
    out = torch.empty_like(x)
    if x.numel() > 0:
        guarded_add_kernel(x.view(-1), y.view(-1), out.view(-1))
    return out


# %% [markdown]
# > **Predict.** Each thread has four neighbouring elements, and we will add 25,000,000. Will it use `float4`?
#
# <details>
# <summary>Answer</summary>
#
# No. The same code must also be right for 1,001.
#
# </details>

# %%
guarded_add = add
lower(guarded_add_kernel)

# %% [markdown]
# Every element is tested, though only the last block can have a tail. And neighbouring threads are four elements apart,
# so each load uses only 25% of its sectors' bytes.
#
# As in [chapter 11](../book/11_debugging.md), let each program ask whether its block is full. With no mask to leave
# out, the two branches are the same. This version also takes its dtype as an argument.


# %% kernel="kernels/add/tilelang_2_wide.py::wide_add_kernel,aligned,add"
@tilelang.jit
def wide_add_kernel(X, Y, Out, dtype, block: int = 1024):
    N = T.dynamic("N")
    X: T.Tensor((N,), dtype)
    Y: T.Tensor((N,), dtype)
    Out: T.Tensor((N,), dtype)
    with T.Kernel(T.ceildiv(N, block), threads=256) as bx:
        start = bx * block
        if start + block <= N:  # In this arm the compiler can prove every index in range.
            for i in T.Parallel(block):
                Out[start + i] = X[start + i] + Y[start + i]
        else:
            for i in T.Parallel(block):
                Out[start + i] = X[start + i] + Y[start + i]


def aligned(x: torch.Tensor) -> torch.Tensor:
    """As a vector that starts on a multiple of 16 bytes, which TileLang assumes and does not check."""
    x = x.contiguous().view(-1)
    return x.clone() if x.data_ptr() % 16 else x


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if (x.shape, x.dtype, x.device) != (y.shape, y.dtype, y.device):
        raise ValueError("add needs two tensors of the same shape, dtype and device")
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"add takes fp32, fp16 or bf16, not {x.dtype}")
    if x.requires_grad or y.requires_grad:
        raise ValueError("add has no backward pass, so it needs detached tensors")
    if x.numel() > 2**31 - 2048:
        raise ValueError(f"32-bit offsets do not reach {x.numel()} elements")
    out = x.new_empty(x.shape)
    if x.numel() > 0:
        wide_add_kernel(aligned(x), aligned(y), out.view(-1), x.dtype)
    return out


# %%
wide_add = add
lower(wide_add_kernel, dtype=torch.float32)

# %% [markdown]
# In the first branch, our condition proves every index in range. So the compiler drops the guard, and uses
# `float4`. That saves instructions, not bytes.

# %%
print(count(guarded_add_kernel, x, x, out).bytes_moved // len(x), "bytes an element")
print(count(wide_add_kernel, x, x, out, x.dtype).bytes_moved // len(x), "bytes an element")
ladder = {"1_guarded": guarded_add, "2_wide": wide_add}
adds = bench.measure("add", ladder, language="tilelang")
viz.timings(adds)

# %% [markdown]
# On the recorded H100, the guarded version takes 1.1× as long as `torch.add`. Its sectors predict up to 4×, but the
# cache keeps them between iterations. The second version equals `torch.add` and `torch.compile`.
#
# ## A reduction
#
# Here is a first try at summing each row.


# %%
@tilelang.jit
def racing_sums_kernel(X, Out):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Out: T.Tensor((M,), T.float32)
    with T.Kernel(M) as row:
        for j in T.Parallel(N):
            Out[row] += X[row, j]


# %% [markdown]
# > **Predict.** Each row has its own program. Is the kernel right?
#
# <details>
# <summary>Answer</summary>
#
# No. All the iterations read and write one element. It is [chapter 6](../book/06_reductions.md)'s lost update, inside
# one program.
#
# </details>

# %%
# Emulator cell: the same on every machine.
ones = torch.ones(3, 200, device=device)
try:
    with tilewise.emulate():
        racing_sums_kernel(ones, torch.zeros(3, device=device))
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# A GPU would give sums that are too small. Instead, copy a tile into a **fragment**, which is divided among the
# threads' registers, and let `T.reduce_sum` combine it.


# %%
@tilelang.jit
def row_sums_kernel(X, block_M: int = 4, block_N: int = 128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Out = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, block_M)) as bx:
        tile = T.alloc_fragment((block_M, block_N), T.float32)
        sums = T.alloc_fragment((block_M,), T.float32)
        T.clear(sums)
        for k in T.serial(T.ceildiv(N, block_N)):
            T.copy(X[bx * block_M, k * block_N], tile)
            T.reduce_sum(tile, sums, dim=1, clear=False)
        T.copy(sums, Out[bx * block_M])
    return Out


row_sums_kernel(ones).tolist()

# %% [markdown]
# `T.copy` moves the tile that starts at the given element, and `T.serial` is an ordinary loop. `clear=False` adds
# each tile's sums to those before. `T.empty` declares an output, which the call returns. Neither tail needs any
# code, since the guards pad with zeros.
#
# ## A tiled matmul
#
# Here is [chapter 8](../book/08_matmul.md)'s matmul. You say which memory holds each tile.


# %% kernel="kernels/matmul/tilelang_1_tiles.py::matmul_kernel"
@tilelang.jit
def matmul_kernel(A, B, C, block_M=256, block_N=128, block_K=32, stages=2):
    M, N, K = T.dynamic("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C: T.Tensor((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=256) as (bx, by):
        T.assume(N % 8 == 0)  # Every row starts on a multiple of 16 bytes.
        T.assume(K % 8 == 0)
        a = T.alloc_shared((block_M, block_K), T.float16)
        b = T.alloc_shared((block_K, block_N), T.float16)
        total = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(total)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(A[by * block_M, k * block_K], a)
            T.copy(B[k * block_K, bx * block_N], b)
            T.gemm(a, b, total, policy=T.GemmWarpPolicy.FullRow)
        T.copy(total, C[by * block_M, bx * block_N])


# %% [markdown]
# | You write | It means |
# |---|---|
# | `T.alloc_shared` | a tile in shared memory, laid out to avoid bank conflicts |
# | `T.gemm(a, b, total)` | `total += a @ b`, on tensor cores; `FullRow` gives each warp whole rows |
# | `T.Pipelined` | a loop that copies later tiles early, into `stages` buffers |
# | `T.assume` | a promise, which here allows vectorized copies |
#
# The launcher keeps those promises by padding, so 700 columns become 704. Our helper `pipeline` picks a larger
# `block_K` and more stages on an H100.


# %% kernel="kernels/matmul/tilelang_1_tiles.py::padded,matmul"
def padded(x: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """Contiguous, starting on a multiple of 16 bytes, and filled out to this shape with zeros."""
    if x.shape != (rows, columns):
        x = F.pad(x, (0, columns - x.shape[1], 0, rows - x.shape[0]))
    x = x.contiguous()
    return x.clone() if x.data_ptr() % 16 else x


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if a.dim() != 2 or b.dim() != 2 or a.shape[1] != b.shape[0] or a.device != b.device:
        raise ValueError("matmul needs an M×K and a K×N matrix on one device")
    if (a.dtype, b.dtype) != (torch.float16, torch.float16):
        raise TypeError(f"this matmul takes fp16, not {a.dtype} and {b.dtype}")
    if a.requires_grad or b.requires_grad:
        raise ValueError("matmul has no backward pass, so it needs detached tensors")
    (m, k), n = a.shape, b.shape[1]
    if max(m, n, k) > 65_535 * 256:
        raise ValueError(f"a grid has 65,535 rows of programs at most, so {max(m, n, k)} is too long a side")
    if 0 in (m, n, k):
        return a.new_zeros(m, n)
    wide_n, wide_k = n + -n % 8, k + -k % 8  # Keep the kernel's two promises.
    c = a.new_empty(m, wide_n)
    matmul_kernel(padded(a, m, wide_k), padded(b, wide_k, wide_n), c, **pipeline(a.device))
    return c[:, :n].contiguous()


# %%
from tilewise.kernels.matmul.tilelang_1_tiles import pipeline

bench.check("matmul", matmul, version="1_tiles", language="tilelang")

# %% [markdown]
# The edges need no code, since the guards' zeros add nothing to a sum.
#
# > **Predict.** With `block_K = 32` and two stages, how much shared memory does a program need?
#
# <details>
# <summary>Answer</summary>
#
# Each stage holds $256 \times 32 + 32 \times 128$ numbers of two bytes, so 49,152 bytes in all. `total` is in registers.
#
# </details>
#
# We search the long generated code, for a T4 (`sm_75`) and an H100 (`sm_90`).

# %%
for target in ("sm_75", "sm_90"):
    listing = lower(matmul_kernel, target, M=1000, N=704)
    words = ("__syncthreads", "mbarrier", "tma_load", "mma_sync", "wgmma_ss")
    print(listing.origin, listing.launch, sep="\n  ")
    print("  uses", ", ".join(word for word in words if word in listing.source))

# %% [markdown]
# One source has become two different programs. On the T4, all the threads copy, wait at a barrier, and multiply with
# `mma_sync`, a tensor-core instruction, which Triton does not use on that card.
# On the H100, 128 extra threads request tiles from the TMA, while our 256 multiply with `wgmma_ss`, which reads
# shared memory directly. Giving warps different jobs is **warp specialisation**. The two groups signal through
# `mbarrier`s, barriers kept in shared memory, as [chapter 16](../book/16_pipes.md) explains.

# %%
products = bench.measure("matmul", {"1_tiles": matmul}, language="tilelang")
viz.timings(products)

# %% [markdown]
# On the recorded H100, we take 1.15× as long as cuBLAS or `torch.compile`, like chapter 8's autotuned kernel. With a
# side of 1,024 we take 2.1× as long, because our large tiles make only 32 programs for 132 SMs.
#
# ## Break it on purpose
#
# A common mistake is to write the grid in the order of the shape.
#
# > **Predict.** We launch `sign_kernel` with (4, 6) instead of (6, 4). Do we get an error?
#
# <details>
# <summary>Answer</summary>
#
# No. The guards drop every store below the matrix, and no program reaches the last 188 columns.
#
# </details>

# %%
owners.fill_(-1)
print(count(sign_kernel, owners, grid=(4, 6)))
print("unwritten:", int((owners < 0).sum()))
viz.tile_grid(Grid(M, N, block_M, block_N, launched=(4, 6)))

# %% [markdown]
# Look at the bottom two rows of programs, which do nothing, and at the unwritten strip. Guards make a wrong index
# safe, but not right. So test on a grid that is not square, and first fill the output with an impossible value.
#
# ## A grid with no threads
#
# TileLang has a **dialect**, a version of `T`, for Huawei's Ascend processors. We import it as `npu`, for neural
# processing unit.

# %%
import tilelang.ascend.language as npu


@tilelang.jit
def npu_copy_kernel(X, Out, grid):
    X: npu.Tensor((4096,), npu.float32)
    Out: npu.Tensor((4096,), npu.float32)
    with npu.Kernel(*grid) as core:
        tile = npu.alloc_shared((256,), npu.float32)
        npu.copy(X[core * 256], tile)
        npu.copy(tile, Out[core * 256])


@tilelang.jit
def npu_threads_kernel(Out):
    Out: npu.Tensor((16,), npu.int32)
    with npu.Kernel(16, threads=128) as core:
        Out[core] = core


print(lower(npu_copy_kernel, "ascend", grid=(6, 4)).refusal)
print(lower(npu_threads_kernel, "ascend").refusal)
lower(npu_copy_kernel, "ascend", grid=(16,))

# %% [markdown]
# It refuses a second grid size, and `threads=`: this grid is one row of **cores**. Read the names of the last four
# calls. One moves a whole tile in (`gm2ub`), one moves it out (`ub2gm`), and two make the second wait for the first.
# Threads exist only inside a `SimtVF` region. [Chapter 15](../book/15_formula.md) starts from this machine.
#
# ## What to remember
#
# - You choose where each tile lives. The compiler assigns the threads, and adds the barriers.
# - `T.Kernel` takes the grid's x, y and z, and its `as` names are block indices.
# - The iterations of a `T.Parallel` must be independent. To combine them, use a reduction.
# - Guards handle tails, hide wrong indices, and can prevent vectorized loads. Read the generated code.
#
# ## Exercises
#
# Work out a grid, count a matmul's copies, and do by hand what the compiler did for you. Then fix one TileLang
# kernel, and write another.

# %% [markdown] statement="tile-overhang"
# ### Predict the count: Whose tile, and how much hangs over?
#
# A kernel stores to every element of its tile of an `M`×`N` matrix. As in the chapter, it starts with
# `T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M))`, and its programs are numbered with x fastest.
#
# Write `solve(M, N, block_M, block_N, row, column)` in plain Python. Return two integers: the number of the
# program that stores to (`row`, `column`), and how many stores the guards drop in the whole launch. The
# element is inside the matrix.
#
# | `M` | `N` | `block_M` | `block_N` | `row` | `column` | Returns |
# |---|---|---|---|---|---|---|
# | `4` | `8` | `2` | `4` | `3` | `1` | `(2, 0)` |
# | `5` | `10` | `4` | `4` | `4` | `9` | `(5, 46)` |


# %% exercise="tile-overhang"
def solve(M, N, block_M, block_N, row, column):
    program = 0
    dropped = 0
    return program, dropped


tilewise.check("tile-overhang", solve)

# %% [markdown] solution="tile-overhang"
# <details>
# <summary>Hint 1</summary>
#
# Find `bx` from the column and `by` from the row. How many programs are there in each complete row of tiles
# above this one?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Every program tries to store a whole tile, and exactly `M * N` of those stores happen. Adding up the strip
# on the right and the strip at the bottom is harder, because they share a corner.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The program's number is a row-major offset again, into a matrix of tiles. The dropped stores are the area
# of the tiles minus the area of the matrix. They move no bytes, but in a matmul the arithmetic behind them is
# still done, which is why large tiles suit only large matrices.
#
# ```python
# def solve(M, N, block_M, block_N, row, column):
#     across = (N + block_N - 1) // block_N  # The grid's x.
#     down = (M + block_M - 1) // block_M  # Its y.
#     program = (row // block_M) * across + column // block_N
#     dropped = across * down * block_M * block_N - M * N
#     return program, dropped
#
#
# tilewise.check("tile-overhang", solve)
# ```
#
# </details>

# %% [markdown] statement="guarded-loads"
# ### Predict the count: What a tiled matmul loads
#
# The chapter's `matmul_kernel` multiplies an `M`×`K` matrix by a `K`×`N` one. On each iteration of its loop, a
# program copies a `block_M`×`block_K` tile of `A` and a `block_K`×`block_N` tile of `B` to shared memory.
#
# Write `solve(M, N, K, block_M, block_N, block_K)` in plain Python. Return two integers for the whole launch:
# the elements that are really loaded, and the zeros that the guards put in the tiles instead. The sizes are
# any positive integers, so ignore the launcher's padding of `N` and `K` to multiples of 8.
#
# | `M` | `N` | `K` | `block_M` | `block_N` | `block_K` | Returns |
# |---|---|---|---|---|---|---|
# | `4` | `4` | `4` | `2` | `2` | `2` | `(64, 0)` |
# | `3` | `5` | `3` | `4` | `4` | `2` | `(33, 31)` |


# %% exercise="guarded-loads"
def solve(M, N, K, block_M, block_N, block_K):
    loaded = 0
    zeros = 0
    return loaded, zeros


tilewise.check("guarded-loads", solve)

# %% [markdown] solution="guarded-loads"
# <details>
# <summary>Hint 1</summary>
#
# Follow one element of `A`. Which programs need its row? Does `block_K` change how often it is loaded?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Every iteration of every program fills both tiles completely, with loads or with zeros. Count those places, and
# take away the loads.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# All of `A` is loaded once for each column of programs, and all of `B` once for each row of them. So doubling
# both sides of the tile about halves the loads, while `block_K` affects only the padding. A zero in a tile
# adds nothing to a sum of products, which is why this kernel needs no code for its edges.
#
# ```python
# def solve(M, N, K, block_M, block_N, block_K):
#     across = (N + block_N - 1) // block_N
#     down = (M + block_M - 1) // block_M
#     iterations = (K + block_K - 1) // block_K
#     loaded = across * M * K + down * K * N
#     zeros = across * down * iterations * (block_M + block_N) * block_K - loaded
#     return loaded, zeros
#
#
# tilewise.check("guarded-loads", solve)
# ```
#
# </details>

# %% [markdown] statement="put-the-guards-back"
# ### Write it: Put the guards back
#
# This TileLang kernel smooths a vector. It has no code for either end, and relies on the compiler's guards.
#
# ```py
# @tilelang.jit
# def smooth(X, Out, block: int = 256):
#     N = T.const("N")
#     X: T.Tensor((N,), T.float32)
#     Out: T.Tensor((N,), T.float32)
#     with T.Kernel(T.ceildiv(N, block)) as bx:
#         for i in T.Parallel(block):
#             at = bx * block + i
#             Out[at] = (X[at - 1] + 2 * X[at] + X[at + 1]) / 4
# ```
#
# Write it in Triton, as `solve(x, out, n)`, so that it gives the same results. Both tensors are contiguous
# fp32 vectors of length `n`. Work on `x` where it is, with no padded copy.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[4, 8, 4, 0]` | `4` | `[4, 6, 4, 1]` |
# | `[6]` | `1` | `[3]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# Input values run from −10³⁷ to 10³⁷.

# %% exercise="put-the-guards-back"
import triton
import triton.language as tl


@triton.jit
def smooth_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(x, out, n):
    smooth_kernel[(triton.cdiv(n, 256),)](x, out, n, BLOCK_SIZE=256)


tilewise.check("put-the-guards-back", solve)

# %% [markdown] solution="put-the-guards-back"
# <details>
# <summary>Hint 1</summary>
#
# The compiler guards each access by its own index, and at both ends. There are four accesses here. Which of
# them can share a mask?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A guarded load gives zero. A masked one gives nothing in particular, unless you pass `other`.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The left neighbour of the first element is outside the vector. So are the left neighbours of most lanes
# in the tail.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# One line of TileLang held three different guards and two paddings. The zeros also decided the answer at both
# ends: a vector of ones comes out with 0.75 there. If you had wanted the edge repeated instead, nothing
# would have told you.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def smooth_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     left = tl.load(x_ptr + offsets - 1, mask=mask & (offsets > 0), other=0.0)
#     middle = tl.load(x_ptr + offsets, mask=mask)
#     right = tl.load(x_ptr + offsets + 1, mask=offsets + 1 < n, other=0.0)
#     tl.store(out_ptr + offsets, (left + 2 * middle + right) / 4, mask=mask)
#
#
# def solve(x, out, n):
#     smooth_kernel[(triton.cdiv(n, 256),)](x, out, n, BLOCK_SIZE=256)
#
#
# tilewise.check("put-the-guards-back", solve)
# ```
#
# </details>

# %% [markdown] statement="zeros-win"
# ### Fix it: The zeros win
#
# `solve(x, out, rows, cols)` should store the maximum of each row of `x` in `out`. Its TileLang kernel is right
# on most random matrices, but some rows come out as 0. Fix it, and make no padded copy of `x`.
#
# `x` is a contiguous fp32 matrix of `rows` × `cols`, and `out` is a vector of `rows` elements.
#
# | `x` | `rows` | `cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 5, 2], [4, -1, 0]]` | `2` | `3` | `[5, 4]` |
# | `[[-3, -2, -7]]` | `1` | `3` | `[-2]` |
#
# **Limits:** 1 ≤ `rows` ≤ 1,000,000; 1 ≤ `cols` ≤ 1,000,000; `rows` × `cols` ≤ 100,000,000.
# An input may hold any finite value.

# %% exercise="zeros-win"
import tilelang
import tilelang.language as T


@tilelang.jit
def row_max_kernel(X, Out, block_M: int = 4, block_N: int = 128):
    M, N = T.dynamic("M, N")
    X: T.Tensor((M, N), T.float32)
    Out: T.Tensor((M,), T.float32)
    with T.Kernel(T.ceildiv(M, block_M)) as bx:
        tile = T.alloc_fragment((block_M, block_N), T.float32)
        best = T.alloc_fragment((block_M,), T.float32)
        T.clear(best)
        for k in T.serial(T.ceildiv(N, block_N)):
            T.copy(X[bx * block_M, k * block_N], tile)
            T.reduce_max(tile, best, dim=1, clear=False)
        T.copy(best, Out[bx * block_M])


def solve(x, out, rows, cols):
    row_max_kernel(x, out)


tilewise.check("zeros-win", solve)

# %% [markdown] solution="zeros-win"
# <details>
# <summary>Hint 1</summary>
#
# The wrong rows are those whose numbers are all negative. A zero gets into their maximum in two ways.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# One is the value that `best` starts with. `T.fill` sets a tile to any value, and `-T.infinity(T.float32)` loses
# to every number.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The other is the guard: `T.copy` fills the columns past the end of the row with zeros. Replace them before you
# reduce, with `T.if_then_else` in a `T.Parallel`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A guard always pads with zero, which suits a sum and not a maximum. So here you handle the tail yourself, as
# `other=-float("inf")` does in Triton. The rows past the bottom edge need nothing: their results are never
# stored.
#
# ```python
# import tilelang
# import tilelang.language as T
#
#
# @tilelang.jit
# def row_max_kernel(X, Out, block_M: int = 4, block_N: int = 128):
#     M, N = T.dynamic("M, N")
#     X: T.Tensor((M, N), T.float32)
#     Out: T.Tensor((M,), T.float32)
#     with T.Kernel(T.ceildiv(M, block_M)) as bx:
#         tile = T.alloc_fragment((block_M, block_N), T.float32)
#         best = T.alloc_fragment((block_M,), T.float32)
#         T.fill(best, -T.infinity(T.float32))
#         for k in T.serial(T.ceildiv(N, block_N)):
#             T.copy(X[bx * block_M, k * block_N], tile)
#             for i, j in T.Parallel(block_M, block_N):
#                 tile[i, j] = T.if_then_else(k * block_N + j < N, tile[i, j], -T.infinity(T.float32))
#             T.reduce_max(tile, best, dim=1, clear=False)
#         T.copy(best, Out[bx * block_M])
#
#
# def solve(x, out, rows, cols):
#     row_max_kernel(x, out)
#
#
# tilewise.check("zeros-win", solve)
# ```
#
# </details>

# %% [markdown] statement="linear-relu"
# ### Write it: A linear layer in one kernel
#
# PyTorch keeps a linear layer's weights with one row for each output, so the layer computes `x @ w.T + bias`.
# Write `solve(x, w, bias, out, m, n, k)` in TileLang. It stores `relu(x @ w.T + bias)` in `out`.
#
# `x` is `m` × `k`, `w` is `n` × `k`, `bias` has `n` elements and `out` is `m` × `n`. All are contiguous and fp16.
# Multiply with `T.gemm`, sum in fp32, and store each element once. Make no transposed or padded copy.
#
# In the examples, `h = lambda rows: torch.tensor(rows).half()`.
#
# | `x` | `w` | `bias` | `m` | `n` | `k` | `out` afterwards |
# |---|---|---|---|---|---|---|
# | `h([[1, 2]])` | `h([[3, 1], [-1, -1]])` | `h([1, 2])` | `1` | `2` | `2` | `h([[6, 0]])` |
# | `h([[2], [-1]])` | `h([[3]])` | `h([0.5])` | `2` | `1` | `1` | `h([[6.5], [0]])` |
#
# **Limits:** 1 ≤ `m` ≤ 100,000; 1 ≤ `n` ≤ 100,000; 1 ≤ `k` ≤ 4,096; `m` × `n` × `k` ≤ 100,000,000.
# Input values run from −3 to 3.

# %% exercise="linear-relu"
import tilelang
import tilelang.language as T


@tilelang.jit
def linear_kernel(X, W, Bias, Out, block_M: int = 64, block_N: int = 64, block_K: int = 32):
    M, N, K = T.dynamic("M, N, K")
    X: T.Tensor((M, K), T.float16)
    W: T.Tensor((N, K), T.float16)
    Bias: T.Tensor((N,), T.float16)
    Out: T.Tensor((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M)) as (bx, by):
        row, column = by * block_M, bx * block_N  # Where this program's tile of Out starts.
        pass  # Your code here.


def solve(x, w, bias, out, m, n, k):
    linear_kernel(x, w, bias, out)


tilewise.check("linear-relu", solve)

# %% [markdown] solution="linear-relu"
# <details>
# <summary>Hint 1</summary>
#
# Start from the chapter's matmul. A tile of `W` is now `block_N` × `block_K`, and `T.gemm` takes
# `transpose_B=True`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Loop over `K` with `T.serial`, and leave out the `T.assume` lines: here `k` need not be a multiple of 8.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# After the loop, and before the last `T.copy`, change `total` in a `T.Parallel`. The bias goes with the column,
# so its index is `column + j`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The transpose costs nothing, since `T.gemm` reads the shared tile either way round. The bias and the ReLU are an
# epilogue: they are applied while the tile is still in registers, so they add no pass over `out`. The guards
# cover all three ragged edges, and the bias too.
#
# ```python
# import tilelang
# import tilelang.language as T
#
#
# @tilelang.jit
# def linear_kernel(X, W, Bias, Out, block_M: int = 64, block_N: int = 64, block_K: int = 32):
#     M, N, K = T.dynamic("M, N, K")
#     X: T.Tensor((M, K), T.float16)
#     W: T.Tensor((N, K), T.float16)
#     Bias: T.Tensor((N,), T.float16)
#     Out: T.Tensor((M, N), T.float16)
#     with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M)) as (bx, by):
#         row, column = by * block_M, bx * block_N  # Where this program's tile of Out starts.
#         x = T.alloc_shared((block_M, block_K), T.float16)
#         w = T.alloc_shared((block_N, block_K), T.float16)
#         total = T.alloc_fragment((block_M, block_N), T.float32)
#         T.clear(total)
#         for k in T.serial(T.ceildiv(K, block_K)):
#             T.copy(X[row, k * block_K], x)
#             T.copy(W[column, k * block_K], w)
#             T.gemm(x, w, total, transpose_B=True)
#         for i, j in T.Parallel(block_M, block_N):
#             total[i, j] = T.max(total[i, j] + Bias[column + j], 0)
#         T.copy(total, Out[row, column])
#
#
# def solve(x, w, bias, out, m, n, k):
#     linear_kernel(x, w, bias, out)
#
#
# tilewise.check("linear-relu", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **A third way to the vectorized loads.** With TileLang installed, add `T.assume(N % 4 == 0)` as the first line
# under `T.Kernel` in `guarded_add_kernel`, and lower it again. What have you gained, and lost?
#
# <details>
# <summary>Answer</summary>
#
# It uses `float4` under a single guard, with no second branch. But it is now a kernel for multiples of four
# only, and the launcher has to refuse other lengths, or pad them at the cost of a copy.
#
# </details>
#
# ## Sources
#
# - [TileLang](https://github.com/tile-ai/tilelang), release 0.1.15, which generated every listing here. The
#   details of that code change from release to release.
# - In that package, `tilelang/cuda/language/kernel.py` documents `T.Kernel` and its default threads, and
#   `tilelang/language/kernel.py` the block and thread bindings.
# - `tilelang/ascend/language/kernel.py` documents the grid of cores.
