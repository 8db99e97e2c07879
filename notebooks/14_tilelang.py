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
# Triton decides for you what goes in shared memory, and which thread does what. In the CUDA of
# [chapter 13](../book/13_shared_memory.md) you decided both, and had to write barriers and index arithmetic.
# Must the two come together? Could you say *where a tile lives*, and still leave the threads to a compiler?
#
# **TileLang** lets you do that. It is Python, like Triton, but its compiler writes CUDA
# C++, which you can now read. So we will check each claim against the generated code.
#
# **You will learn to**
#
# - read `T.Kernel` as a grid, and say which tile each program gets;
# - tell a block index from a thread index, and choose `threads=`;
# - find the guards that the compiler adds, what they cost, and what they hide;
# - write a reduction and a tiled matmul, with no barrier and no mask.
#
# **Time:** about 60 minutes.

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
# The second line of output says how this page ran. With a GPU, TileLang compiles the kernels and runs them on
# it. Without one, they run on Tilewise's **model** of TileLang, which is to TileLang what the emulator is to
# Triton. If TileLang is not installed, the generated code comes from the book's records.
# [The manual](../docs/learners/tilelang.md) has the details.
#
# ## A first kernel
#
# We will double a vector of 4,096 elements, in blocks of 256. In plain Python that is two loops, one over
# the programs and one over a block.


# %%
def scale_loops(xs, block=256):
    out = [0.0] * len(xs)
    for bx in range(len(xs) // block):
        for i in range(block):
            out[bx * block + i] = 2 * xs[bx * block + i]
    return out


# %% [markdown]
# Triton removed both loops: the outer one became the launch, and the inner one `tl.arange`. TileLang
# keeps both in view.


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
# Three things are new.
#
# 1. The arguments are tensors, not pointers, and each is declared with a shape and a dtype. `T.const` names
#    a size that is read from the tensors and compiled in, like a constexpr.
# 2. The grid is inside the function. `with T.Kernel(16) as bx` means: run this body as 16 programs, and call
#    the program id `bx`. `T.ceildiv` is `triton.cdiv`.
# 3. `T.Parallel` is a loop whose iterations do not depend on each other. You promise that, and the compiler
#    divides them among the program's threads.
#
# That call compiled the kernel and launched it. You can also do the two steps separately. `compile` takes the sizes and
# the settings, and returns a kernel that takes only tensors. You will see this form in most TileLang code.

# %%
compiled = scale_kernel.compile(N=4096, block=256)
compiled(x, out)
print("The same answers:", torch.equal(out, 2 * x))

# %% [markdown]
# A compiled kernel can show you the CUDA C++ that TileLang wrote for it.
#
# > **Predict.** We left `threads` as `None`, so TileLang uses its default of 128. How many elements does
# > each thread get? Will the CUDA have a loop in it?
#
# <details>
# <summary>Answer</summary>
#
# Two each, and no loop. A thread's two elements are neighbours, so it can move them as one `float2`.
#
# </details>

# %%
source = compiled.get_kernel_source()
print(source[source.rindex("extern") :])

# %% [markdown]
# We skipped the `#include` lines, and the rest is still hard to read. To **lower** a kernel is to translate it
# into a language nearer the machine, and from here on we use our own `lower`. It asks TileLang for the CUDA that
# it would compile for an H100, and trims the casts and brackets. That needs no GPU.

# %%
lower(scale_kernel, N=4096)

# %% [markdown]
# Names such as `v_` and `__1` are the compiler's own, and you can ignore them. Find
# `blockIdx.x * 256 + threadIdx.x * 2`. Our `bx` has become `blockIdx.x`, and our `i` has been spread
# over `threadIdx.x`. This is the kind of kernel that you wrote by hand in
# [chapter 12](../book/12_threads.md), with a vectorized load.
#
# ## Where did the mask go?
#
# There is no mask in our kernel, and no `if` in the CUDA. None was needed, as 256 divides 4,096.
#
# > **Predict.** With 1,000 elements there are four programs, and the last has 24 iterations too many. Does the
# > kernel write out of bounds?
#
# <details>
# <summary>Answer</summary>
#
# No. A pointer does not know where its tensor ends, but `X` and `Out` were declared with their shapes. The
# compiler tries to prove each index in range, and adds a test wherever it cannot.
#
# </details>

# %%
lower(scale_kernel, N=1000)

# %% [markdown]
# The `if` is the guard. You may have looked for `< 1000`, but the compiler has divided both sides by 8.
# 1,000 is 8 × 125, and `>> 2` is a division by 4. One test serves both elements of a pair, since an even length never splits one.
# An odd length does.

# %%
lower(scale_kernel, N=1001)

# %% [markdown]
# Now the guard is plain to see, and the `float2` has gone: each element is tested and moved alone. We will
# soon measure what that costs.
#
# The rule is simple. Outside a tensor, **a store is dropped, and a load gives zero.** It is what a Triton
# mask does with `other=0`. Inside `tilewise.emulate()`, a TileLang kernel leaves a trace just as a Triton kernel
# does, so we can draw the guard at a size that we can count: ten elements in blocks of four.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    scale_kernel(x[:10], out[:10], block=4)
viz.grid(trace)

# %% [markdown]
# Look at program 2. Each iteration of the `T.Parallel` is drawn as a lane, and the last two are hatched. This is
# the picture of [chapter 2](../book/02_masks.md): the mask is still there, but the compiler writes it.
# `viz.mask_tail`, `viz.counts` and the other figures take this trace too. For the numbers alone there is `count`.

# %%
count(scale_kernel, x[:1000], out[:1000])

# %% [markdown]
# A guard trusts the declared shape, so TileLang compares each tensor with its declaration before the launch.

# %%
try:
    compiled(x, out[:1000])
except RuntimeError as error:
    print(error)

# %% [markdown]
# ## The grid
#
# `T.Kernel` takes up to three sizes. They are the grid's **x, y and z, in that order**, and the names after
# `as` are the program's indices along them. For a matrix the custom is to let x run along a row, so that
# `bx` picks the columns and `by` the rows. That is the opposite order to the matrix's shape.
#
# > **Predict.** A matrix has $M = 1000$ rows and $N = 700$ columns, and a tile has 256 rows and 128 columns.
# > What are the arguments of `T.Kernel`? By how much do the tiles overhang the matrix?
#
# <details>
# <summary>Answer</summary>
#
# Columns come first: $\lceil 700/128 \rceil = 6$ and $\lceil 1000/256 \rceil = 4$. So the grid is (6, 4),
# with 24 programs. They span 1,024 rows and 768 columns, which leaves 24 rows and 68 columns of padding.
#
# </details>
#
# CUDA numbers its programs with x changing fastest. `Grid` does the same arithmetic, so that we can draw it.

# %%
M, N, block_M, block_N = 1000, 700, 256, 128
tiles = [(256, 128), (128, 256), (128, 128), (64, 64), (512, 512)]
viz.tile_grid(*(Grid(M, N, *tile) for tile in tiles))

# %% [markdown]
# Follow the numbers along the top row, then point at program 23. Orange tiles cross an edge, and this one crosses two. Try the other
# tiles: larger ones make fewer programs, but usually more padding. Programs may still run in any order.
#
# To check that picture, each program of this kernel fills its tile with its own number. `T.Parallel` with
# two sizes is two nested loops.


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
# We printed the first element of each tile, and those are the figure's numbers. In the CUDA, read only the
# two `if`s. There is a guard for each axis, again divided by a constant: `blockIdx.x` is compared with the columns
# (700 is 4 × 175), and `blockIdx.y` with the rows.
#
# ## Blocks and threads
#
# TileLang has two functions with nearly the same name. `T.get_block_binding(1)` is the *program's* index
# along y. `T.get_thread_binding(1)` is a *thread's* index along y, inside its program. To see which is which,
# we store both. We will lower this kernel but never run it, as all its threads would race to write the same
# places.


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
# The `as` names and the block bindings are the same thing, `blockIdx`. The function is useful in a helper
# that cannot see the names. The thread binding is `threadIdx`, for when you want to assign work to threads
# yourself.
#
# That kernel also shows that `threads=` may be a tuple. `(64, 2)` is 128 threads again, laid out as two
# rows of 64.
#
# > **Predict.** We give `scale_kernel` those two rows of threads. Which elements does the second row get?
#
# <details>
# <summary>Answer</summary>
#
# You might expect the second half of the block. In this release it gets the same elements as the first row.
#
# </details>

# %%
lower(scale_kernel, N=4096, threads=(64, 2))

# %% [markdown]
# There is no `threadIdx.y` anywhere. `T.Parallel` has shared the block among 64 threads, four elements each,
# and the other 64 repeat their work. Here that is only waste, but an atomic add would be counted twice. Give
# `threads=` a single number, unless you index by thread yourself.
#
# ## Vector add, and the price of a guard
#
# With `T.const`, each new length means a new compilation, which takes seconds. `T.dynamic` makes the size an
# ordinary argument of the CUDA kernel instead. The launcher is like all our others.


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
# > **Predict.** Each of the 256 threads has four neighbouring elements. We will run it on 25,000,000, a
# > multiple of four. Will it use `float4`?
#
# <details>
# <summary>Answer</summary>
#
# No. The compiler does not know that we will. The code has to be right for every length, and so for 1,001.
#
# </details>

# %%
guarded_add = add
lower(guarded_add_kernel)

# %% [markdown]
# Every element of every block pays for a tail that only the last block can have. Worse, neighbouring threads
# are still four elements apart, so each of a warp's loads uses only 25% of the bytes in the sectors
# that it touches. The cache must keep the rest for the next three iterations.
#
# The fix is that of [chapter 11](../book/11_debugging.md): let each program ask whether its block is full.
# With no mask to leave out, it looks strange here: an `if` whose two branches are the same. The second version
# also takes its dtype as an argument, and makes sure that its tensors are aligned for vectorized loads.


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
# The branches are the same to us, but the compiler knows more in the first. It has used our condition to prove
# every index in range, dropped the guard, and moved 128 bits at a time. Only the last program can take the
# second branch. This is chapter 12's `float4` kernel with its scalar tail, from one `if`.
#
# > **Predict.** Which version moves fewer bytes? Can either beat `torch.add`?
#
# <details>
# <summary>Answer</summary>
#
# Neither moves fewer, since both need 12 bytes an element. Vectorized loads save instructions, not bytes. They can bring a kernel up
# to the bandwidth roof, where `torch.add` already is, but not past it.
#
# </details>

# %%
print(count(guarded_add_kernel, x, x, out).bytes_moved // len(x), "bytes an element")
print(count(wide_add_kernel, x, x, out, x.dtype).bytes_moved // len(x), "bytes an element")
ladder = {"1_guarded": guarded_add, "2_wide": wide_add}
adds = bench.measure("add", ladder, language="tilelang")
viz.timings(adds)

# %% [markdown]
# Compare each version with `torch.add`. On the recorded H100, the guarded one takes 1.1× as long, because it tests and
# moves its elements one by one. The sectors alone would predict up to 4×, so the cache saves most of that cost. The second version
# is as fast as `torch.add` and `torch.compile`.
#
# ## A reduction
#
# To sum each row of a matrix, it is tempting to add every element into its row's total.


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
# > **Predict.** Each row has a program of its own, so no two programs meet. Is the kernel right?
#
# <details>
# <summary>Answer</summary>
#
# No. `T.Parallel` promises that its iterations do not depend on each other, and here all of them read and write
# one element. It is the lost update of [chapter 6](../book/06_reductions.md), inside one program.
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
# The model names the line. On a GPU the kernel would run, and give sums that are too small. The fix is to copy
# a tile into the program's registers, as a **fragment**, and let `T.reduce_sum` combine it across the threads.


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
# `T.copy` moves the tile that starts at the given element, and `T.serial` is an ordinary loop. With
# `clear=False`, each tile's sums are added to those before. Neither tail needs any code, since the guards pad
# with zeros. `T.empty` declares an output, which the call allocates and returns.
#
# ## A tiled matmul
#
# TileLang differs most from Triton when a tile is used more than once. Here is the matmul of
# [chapter 8](../book/08_matmul.md), on the grid that we drew.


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
# You say which memory holds each tile.
#
# | You write | It means | In CUDA you would write |
# |---|---|---|
# | `T.alloc_shared` | a tile in shared memory | a `__shared__` array, laid out to avoid bank conflicts |
# | `T.alloc_fragment` | a fragment: a tile divided among the threads' registers | a small array in each thread |
# | `T.copy(A[row, column], a)` | fill `a` from the tile of `A` that starts there | a guarded loop, and barriers |
# | `T.gemm(a, b, total)` | `total += a @ b` | tensor-core instructions |
# | `T.Pipelined` | a loop that copies later tiles while it multiplies this one | several buffers, used in turn |
#
# `stages` is the number of those buffers, and the `policy` says to share `total` among the warps by rows.
# `T.assume` is a promise to the compiler, which lets it use vectorized copies although the sizes are dynamic. Our
# launcher keeps the promise by padding with zeros where it must, so 700 columns become 704. It also calls
# `pipeline`, a helper that we import below, which picks a larger `block_K` and more stages on an H100.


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
# It is right on ragged sizes with no code for the edges. A tile that overhangs is filled with zeros, and
# zeros add nothing to a sum of products.
#
# > **Predict.** With `block_K = 32` and two stages, how many bytes of shared memory does a program need? An
# > fp16 number takes two.
#
# <details>
# <summary>Answer</summary>
#
# One stage holds $256 \times 32 + 32 \times 128 = 12{,}288$ numbers, or 24,576 bytes. Two hold 49,152.
# `total` is in registers, so it takes none.
#
# </details>
#
# The generated code is several pages long, so we will only search it. We lower the one kernel for a T4 (Turing, `sm_75`) and
# for an H100 (Hopper, `sm_90`).

# %%
for target in ("sm_75", "sm_90"):
    listing = lower(matmul_kernel, target, M=1000, N=704)
    words = ("__syncthreads", "mbarrier", "tma_load", "mma_sync", "wgmma_ss")
    print(listing.origin, listing.launch, sep="\n  ")
    print("  uses", ", ".join(word for word in words if word in listing.source))

# %% [markdown]
# The grid and the shared memory are as we predicted, yet these are two different programs. On the T4, all the
# threads copy, wait at a barrier, and multiply with `mma_sync`, that card's tensor-core instruction, which our Triton
# kernels do not get there. On the H100 there are 128 more threads than we asked for. They exist only to request tiles from the TMA, the
# copying unit of chapter 8, while our 256 multiply with `wgmma_ss`, a tensor-core instruction that reads
# both its tiles straight from shared memory. Giving different warps different jobs is called **warp
# specialisation**, and the two groups signal to each other through `mbarrier`s, which are barriers kept in
# shared memory. [Chapter 16](../book/16_pipes.md) teaches that protocol. Is the kernel fast?

# %%
products = bench.measure("matmul", {"1_tiles": matmul}, language="tilelang")
viz.timings(products)

# %% [markdown]
# On the recorded H100, our kernel takes 1.15× as long as cuBLAS or `torch.compile`. That is about the same as the autotuned Triton kernel
# of chapter 8, and slower than its persistent one.
#
# On small matrices the gap is larger. cuBLAS chooses among many kernels, and we have one shape of tile. With a
# side of 1,024, that makes 4 × 8 = 32 programs for the H100's 132 SMs, and we take 2.1× as long as cuBLAS.
# `tilewise bench matmul --recorded` lists the other sizes.
#
# ## Break it on purpose
#
# A common mistake is to write the grid in the order of the shape: rows, then columns.
#
# > **Predict.** We launch `sign_kernel` with (4, 6) instead of (6, 4). That is still 24 programs. Do we get
# > an error?
#
# <details>
# <summary>Answer</summary>
#
# No. Eight programs lie completely below the matrix, and the guards drop all their stores. No program reaches
# column 512 or beyond, so $1000 \times 188$ elements keep whatever they held.
#
# </details>

# %%
owners.fill_(-1)
print(count(sign_kernel, owners, grid=(4, 6)))
print("unwritten:", int((owners < 0).sum()))
viz.tile_grid(Grid(M, N, block_M, block_N, launched=(4, 6)))

# %% [markdown]
# Look at the bottom two rows of programs, which do nothing, and at the strip on the right, which no program
# writes. With no guards those programs would have written out of bounds, and a checker could have named the
# line. Guards make a wrong index safe, but they do not make it right. On a square grid this mistake changes
# nothing, so test on a shape that needs a different number of tiles each way, and fill the output first with
# something impossible.
#
# ## A grid with no threads
#
# Everything so far has assumed a GPU, where a program is a team of threads. TileLang also has a **dialect**,
# a version of `T`, for Huawei's Ascend processors. We import it as `npu`, for neural processing unit, and
# try our two-dimensional grid on it.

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
# It refuses both a second grid size and `threads=`. This grid is one row of **cores**. In the code that it does
# generate, no thread index appears. Read only the names of the last four calls. One instruction moves a whole
# tile in from global memory (`gm2ub`), another moves it out (`ub2gm`), and between them a signal makes the
# second wait for the first. The tile is now the machine's own unit of work. (The
# dialect does have threads, but only inside a region that asks for them, with `SimtVF`.)
# [Chapter 15](../book/15_formula.md) starts from that kind of machine.
#
# ## What to remember
#
# - In TileLang you choose where each tile lives. The compiler chooses the threads' shares and the barriers.
# - `T.Kernel`'s arguments are the grid's x, y and z, and its `as` names are block indices, not thread indices.
# - `threads=` defaults to 128. It may be a tuple, but `T.Parallel` spreads its work along x alone.
# - `kernel.compile(...)` fixes the sizes, and `get_kernel_source()` shows the CUDA.
# - The iterations of a `T.Parallel` must be independent. To combine them, use a reduction.
# - Outside a tensor, loads give zero and stores are dropped. That handles tails, and hides wrong indices.
# - A guard that the compiler cannot remove can prevent vectorized loads. Tell the compiler more, with a constant size,
#   an `if` or a promise, and read what it generates.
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
