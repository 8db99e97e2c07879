# ---
# jupyter:
#   jupytext:
#     custom_cell_magics: cuda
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
# # One kernel, four languages
#
# You have now met four ways to write a kernel. Adding two vectors takes two lines in one of them, and more than
# twenty in another. Do the extra lines make it faster? And how much must you learn again for a fifth language?
#
# **You will learn to**
#
# - read a kernel in any language by asking four questions;
# - tell what a language decides from what the algorithm decides;
# - port a kernel without losing its guards;
# - choose a language, and know when to stop tuning.
#
# **Time:** about 25 minutes.

# %%
import torch

import tilewise
from tilewise import bench, cuda, pto, viz
from tilewise.pto import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_V,
    GlobalTensor,
    Shape,
    Tile,
    TileType,
    set_flag,
    wait_flag,
)
from tilewise.tilelang import count

device = tilewise.tilelang.setup()

import tilelang
import tilelang.language as T
import triton
import triton.language as tl

# %% [markdown]
# With no C++ compiler, the cells that call CUDA are skipped. PTO runs on the book's tile machine:
# **nothing in this book ran on an NPU.**
#
# ## Four questions
#
# In vector add, only `x + y` is about adding. The rest is work that every kernel has, and that you, a compiler or
# the hardware must do. So ask of any kernel:
#
# 1. **Who indexes?** Many workers run one piece of code, and each must find its own share.
# 2. **Who guards the tail?** The shares have a fixed size, and the data does not.
# 3. **Who moves the data?** It is in global memory, and the arithmetic is somewhere else.
# 4. **Who synchronises?** Nothing may be read before it is written, or overwritten while it is needed.
#
# We give four kernels one launcher and one test. `bench.check` reads the
# operation's **spec**: its reference, its awkward cases and its tolerance.


# %%
def launcher(launch):
    def run(*inputs):
        first = inputs[0]
        if any((t.shape, t.dtype) != (first.shape, first.dtype) for t in inputs):
            raise ValueError("the inputs must have one shape and one dtype")
        flat = [t.float().contiguous().view(-1) for t in inputs]
        flat = [t.clone() if t.data_ptr() % 16 else t for t in flat]  # Vectorized loads need this.
        out = torch.empty_like(flat[0])
        if len(out) > 0:
            launch(*flat, out, len(out))
        return out.view(first.shape).to(first.dtype)

    return run


# %% [markdown]
# ## Vector add, four times
#
# > **Predict.** In which language does `add` have no code for the tail? In which does it need to synchronise?
#
# <details>
# <summary>Answer</summary>
#
# TileLang has no code for the tail, because its tensors carry their shapes. Only PTO synchronises. On a GPU
# each element stays with one thread from its load to its store, and the hardware makes that thread wait for
# its own loads.
#
# </details>
#
# **Triton** describes one *program*, which works on a block of values.


# %% kernel="kernels/add/triton_1_block.py::add_kernel"
@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


# %%
triton_add = launcher(lambda x, y, out, n: add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, 1024))
bench.check("add", triton_add)

# %% [markdown]
# **CUDA** describes one *thread*, which works on single numbers. The mask has become an `if`.

# %% kernel="kernels/add/cuda_1_thread.cu" language="cuda"
# // Vector add: each thread adds one element.
# __global__ void per_thread_kernel(const float* x, const float* y, float* out, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) out[i] = x[i] + y[i];
# }
#
# extern "C" void add_per_thread(const float* x, const float* y, float* out, int n) {
#     int block_size = 256;
#     int blocks = (n + block_size - 1) / block_size;
#     per_thread_kernel<<<blocks, block_size>>>(x, y, out, n);
# }

# %%
cuda_add = launcher(lambda x, y, out, n: add_per_thread(x, y, out, n))
bench.check("add", cuda_add, language="cuda")

# %% [markdown]
# **TileLang** describes the *grid*, with a program inside it. It is not given `n`.


# %% kernel="kernels/add/tilelang_1_guarded.py::guarded_add_kernel"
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


# %%
tilelang_add = launcher(lambda x, y, out, n: guarded_add_kernel(x, y, out))
bench.check("add", tilelang_add, language="tilelang")

# %% [markdown]
# **PTO** describes one *core*, which gives whole tiles to its pipes. Find the one line that adds.


# %% kernel="kernels/add/pto_1_tiles.py::add_tiles_kernel"
@pto.kernel
def add_tiles_kernel(out_ptr, x_ptr, y_ptr, n, TILE):
    x, y, out = (Tile(TileType.Vec, x_ptr.dtype, 1, TILE) for _ in range(3))
    for place, tile in enumerate((x, y, out)):
        pto.TASSIGN(tile, place * tile.nbytes)

    set_flag(PIPE_V, PIPE_MTE2, 0)  # The first iteration has no earlier one to wait for.
    set_flag(PIPE_MTE3, PIPE_V, 0)
    for start in range(pto.get_block_idx() * TILE, n, pto.get_block_num() * TILE):
        count = min(TILE, n - start)
        for tile in (x, y, out):
            tile.SetValidShape(1, count)

        wait_flag(PIPE_V, PIPE_MTE2, 0)  # The last sum has read x and y.
        pto.TLOAD(x, GlobalTensor(x_ptr + start, Shape(1, count)))
        pto.TLOAD(y, GlobalTensor(y_ptr + start, Shape(1, count)))
        set_flag(PIPE_MTE2, PIPE_V, 0)

        wait_flag(PIPE_MTE2, PIPE_V, 0)  # x and y have arrived.
        wait_flag(PIPE_MTE3, PIPE_V, 0)  # The last store has read out.
        pto.TADD(out, x, y)
        set_flag(PIPE_V, PIPE_MTE2, 0)
        set_flag(PIPE_V, PIPE_MTE3, 0)

        wait_flag(PIPE_V, PIPE_MTE3, 0)  # The sum is complete.
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), out)
        set_flag(PIPE_MTE3, PIPE_V, 0)
    wait_flag(PIPE_V, PIPE_MTE2, 0)  # No flag may be left raised.
    wait_flag(PIPE_MTE3, PIPE_V, 0)


# %%
pto_add = launcher(lambda x, y, out, n: add_tiles_kernel[4](out, x, y, n, 1024))
bench.check("add", pto_add, language="pto")

# %% [markdown]
# All four pass. The figure sorts their lines by our four questions.

# %%
viz.duties(triton=add_kernel, cuda=add_per_thread, tilelang=guarded_add_kernel, pto=add_tiles_kernel).at(
    who="guard"
)

# %% [markdown]
# Look at the places that say "none". TileLang's tail is still guarded, by its compiler. The three GPU kernels have
# nothing to synchronise, because their threads share no data. The table also covers kernels whose threads do.
#
# | | Triton | CUDA | TileLang | PTO |
# |---|---|---|---|---|
# | You describe | a program | a thread | a grid of programs | a core |
# | Who indexes | you, down to the block | you, down to the thread | you, down to the tile | you, down to the tile |
# | Who guards the tail | you, with a mask | you, with an `if` | the compiler | you, with a valid region |
# | Who moves data on the chip | the compiler | you, through shared memory | you, with `T.copy` | you, into every buffer |
# | Who synchronises | the compiler | you, with barriers | the compiler | you with flags, or auto mode |
#
# The last row is about the inside of one program.
#
# ## What the language does not change
#
# We count the bytes that each kernel moves, for 10,000 elements.

# %%
# Emulator cell: the same on every machine.
x = torch.randn(10_000, device=device)

with tilewise.emulate() as trace:
    triton_add(x, x)
print(f"Triton   {trace.counts.bytes_moved:,} bytes, by {trace.counts.programs} programs")

counted = count(guarded_add_kernel, x, x, torch.empty_like(x))
print(f"TileLang {counted.bytes_moved:,} bytes, by {counted.programs} programs")

with pto.record() as runs:
    pto_add(x, x)
print(f"PTO      {runs[0].bytes_loaded + runs[0].bytes_stored:,} bytes, by {len(runs[0].cores)} cores")

with cuda.watch() as watched:
    cuda_add(x, x)
seen = watched[0]
print(f"CUDA     {seen.bytes_loaded + seen.bytes_stored:,} bytes, by {seen.threads:,} threads")

# %% [markdown]
# The counts agree. Bytes and FLOPs belong to the algorithm, so on one card every language has the same roof.
#
# ## Testing a port
#
# The book also has [GELU](../book/04_fusion.md) in all four languages, in `kernels/gelu/`. Each computes the same formula.
# We compile the CUDA one here, and import the others.

# %% kernel="kernels/gelu/cuda_1_fused.cu" language="cuda"
# // GELU in its tanh form: each thread loads one element, does all the arithmetic, and stores it.
# __global__ void gelu_kernel(const float* x, float* out, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) {
#         float v = x[i];
#         // Without the f, a constant is a double, and so is the arithmetic that it touches.
#         float a = 0.7978845608f * (v + 0.044715f * v * v * v);
#         out[i] = v / (1.0f + expf(-2.0f * a));  // The same as 0.5 * v * (1 + tanh(a)).
#     }
# }
#
# extern "C" void gelu_fused(const float* x, float* out, int n) {
#     int block_size = 256;
#     int blocks = (n + block_size - 1) / block_size;
#     gelu_kernel<<<blocks, block_size>>>(x, out, n);
# }

# %% [markdown]
# > **Predict.** All four pass the same test. Do they give the same answers, bit for bit?
#
# <details>
# <summary>Answer</summary>
#
# Usually not. Triton multiplies by a reciprocal where the others divide, PTO merges two constants, and
# there is more than one way to compute an exponential. Each choice rounds differently.
#
# </details>

# %%
from tilewise.kernels.gelu import pto_1_auto, tilelang_1_fused, triton_2_wide

gelus = {
    "triton": triton_2_wide.gelu,
    "tilelang": tilelang_1_fused.gelu,
    "pto": pto_1_auto.gelu,
    "cuda": launcher(lambda x, out, n: gelu_fused(x, out, n)),
}
for language, gelu in gelus.items():
    bench.check("gelu", gelu, language=language)

# %%
ramp = torch.linspace(-6, 6, 10_000, device=device)
exact = torch.nn.functional.gelu(ramp.double(), approximate="tanh")
for language, gelu in gelus.items():
    result = gelu(ramp)
    differ = int((result != gelus["triton"](ramp)).sum())
    print(f"{language:9} largest error {(result - exact).abs().max():.1e}; {differ:5,} differ from Triton's")

# %% [markdown]
# The errors are all of about the same size. So do not test a port for equality with the old kernel. Test both against the
# reference, with a tolerance. Then time it, since a correct port can still be slow.
#
# ## Which is the fastest?
#
# > **Predict.** CUDA gives us the most control. For add, GELU, transpose and sum, are our best CUDA kernels the fastest?
#
# <details>
# <summary>Answer</summary>
#
# No. They are within 3% of our best Triton kernels. With the same ideas, both reach the same roof.
#
# </details>
#
# The figure has the book's recorded kernels. A kernel's **share of the roof** is the time that the
# [roofline](../book/03_roofline.md) predicts, divided by the time taken.

# %%
sizes = {"add": 25_000_000, "gelu": 2**24, "transpose": 8192, "sum": 2**26}
sizes |= dict.fromkeys(["softmax", "layernorm", "matmul", "attention"], 4096)
viz.standings(*map(bench.recorded, sizes), sizes=sizes)

# %% [markdown]
# Each dot is one version of a kernel, and the vertical line is the fastest of PyTorch's ways. Find the leftmost
# dot of `gelu`: it is our CUDA port, which takes 1.3× as long as `F.gelu`. With `float4` loads, it is equal.
#
# A long line shows how much an idea can gain. The large dots of one operation are much closer. So when you read that
# one language beats another, ask whether the two kernels use the same ideas.
#
# Control matters most in a GEMM. Choose the H200 to see the ladder that [chapter 19](../book/19_gemm.md) climbs in CUDA.
#
# ## How to choose
#
# Start with the language that does the most for you. Take more control when a measurement shows that you need it.
#
# | When | Use |
# |---|---|
# | PyTorch has the operation, or it is a chain of elementwise ones | PyTorch, or `torch.compile` |
# | you can save bytes with a fused reduction, or a variant of attention | Triton |
# | you need to say where each tile lives, and how it is pipelined | TileLang |
# | threads must do different things, or you need an instruction that the others lack | CUDA |
# | the machine is an Ascend NPU | PTO, in auto mode first |
#
# CUDA runs only on NVIDIA's GPUs, and PTO on Ascend. Triton also compiles for AMD's GPUs.
#
# The method is the same in every language.
#
# 1. **Write the reference**, and the awkward cases.
# 2. **Count** the bytes and the FLOPs. The roofline turns them into a time.
# 3. **Move fewer bytes**, if you can: fuse, tile, or compute again.
# 4. **Write the plainest kernel**, answering the four questions, and check it.
# 5. **Measure.** Near the roof, stop. Far from it, find the reason with [chapter 18](../book/18_profiling.md)'s profilers.
#
# ## Projects
#
# Take the slowest step of a model that you use, and begin at step 1. Or try a project.
#
# - **Port a kernel.** Write softmax in CUDA or in TileLang.
# - **Fuse a loss.** Cross-entropy is [chapter 7](../book/07_softmax.md)'s online softmax with a backward pass like
#   [chapter 9](../book/09_layernorm.md)'s. Afterwards, compare yours with Liger Kernel's.
# - **Train with your attention.** [Chapter 10](../book/10_attention.md) left out the backward pass.
# - **Go below 16 bits.** Triton's tutorials have a block-scaled GEMM.
#
# ## What to remember
#
# - Ask of any kernel who indexes, who guards the tail, who moves the data, and who synchronises. A new language is a new
#   set of answers.
# - The algorithm fixes the bytes and the FLOPs, and the machine fixes the roof. The language decides how much work it is to
#   get there.
# - Correct kernels may differ in their last bits. Test them all against one reference.
#
# ## Exercises
#
# Three ports. In each, ask what the old language was doing that the new one will not.

# %% [markdown] statement="port-to-triton"
# ### Write it: From CUDA to Triton
#
# This CUDA kernel looks up values in a table. A negative index means "nothing here", as it does for the
# padding in a batch of sentences.
#
# ```cuda
# __global__ void lookup(const float* table, const int* index, float* out, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i >= n) return;
#     int j = index[i];
#     if (j < 0) out[i] = 0.0f;
#     else out[i] = table[j];
# }
# ```
#
# Write it in Triton, as `solve(table, index, out, n)`. The int32 vector `index` and the fp32 vector `out`
# are contiguous, of length `n`. An index is either negative or a place in the fp32 vector `table`.
#
# | `table` | `index` | `n` | `out` afterwards |
# |---|---|---|---|
# | `[5, 6, 7]` | `torch.tensor([2, -1, 0, 2]).int()` | `4` | `[7, 0, 5, 7]` |
# | `[5]` | `torch.tensor([-100]).int()` | `1` | `[0]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="port-to-triton"
import triton
import triton.language as tl


@triton.jit
def lookup_kernel(table_ptr, index_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(table, index, out, n):
    lookup_kernel[(triton.cdiv(n, 256),)](table, index, out, n, BLOCK_SIZE=256)


tilewise.check("port-to-triton", solve)

# %% [markdown] solution="port-to-triton"
# <details>
# <summary>Hint 1</summary>
#
# A thread can return, or take one arm of an `if`. A lane can do neither: all the lanes go through every line.
# What does each of the two `if`s keep from happening?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# `tl.where(j < 0, 0.0, tl.load(table_ptr + j))` chooses after the load has been made. The load itself must
# not happen.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The second load needs both conditions, since a masked lane's `j` is undefined. Its `other` is the first arm.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# An `if` that only chooses a value becomes `tl.where`. An `if` that protects a load or a store becomes a mask,
# and each one that encloses the access joins that mask with `&`. The hardware does much the same for the CUDA: a
# warp takes both arms, with some of its threads switched off.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def lookup_kernel(table_ptr, index_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     j = tl.load(index_ptr + offsets, mask=mask)
#     values = tl.load(table_ptr + j, mask=mask & (j >= 0), other=0.0)
#     tl.store(out_ptr + offsets, values, mask=mask)
#
#
# def solve(table, index, out, n):
#     lookup_kernel[(triton.cdiv(n, 256),)](table, index, out, n, BLOCK_SIZE=256)
#
#
# tilewise.check("port-to-triton", solve)
# ```
#
# </details>

# %% [markdown] statement="port-to-cuda"
# ### Fix it: From Triton to CUDA
#
# This Triton kernel cuts a vector into groups of 256, of which the last may be short. From each element it
# subtracts the largest of its group.
#
# ```py
# offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
# x = tl.load(x_ptr + offsets, mask=offsets < n, other=-float("inf"))
# tl.store(out_ptr + offsets, x - tl.max(x), mask=offsets < n)
# ```
#
# Below is a faulty port, `extern "C" void solve(const float* x, float* out, int n)`. It has lost work that Triton's
# compiler did automatically, and one thing that the Triton code says. Fix it.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[1, 4, 2]` | `3` | `[-3, 0, -2]` |
# | `[-5, -2]` | `2` | `[-3, 0]` |
#
# **Limits:** 1 ≤ `n` ≤ 1,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="port-to-cuda" magic_args="--check port-to-cuda" language="cuda"
# __global__ void below_max_kernel(const float* x, float* out, int n) {
#     __shared__ float largest[256];
#     int t = threadIdx.x, i = blockIdx.x * 256 + t;
#     if (i >= n) return;
#     float v = x[i];
#     largest[t] = v;
#     for (int half = 128; half > 0; half /= 2) {
#         if (t < half) largest[t] = fmaxf(largest[t], largest[t + half]);
#     }
#     out[i] = v - largest[0];
# }
#
# extern "C" void solve(const float* x, float* out, int n) {
#     below_max_kernel<<<(n + 255) / 256, 256>>>(x, out, n);
# }

# %% [markdown] solution="port-to-cuda"
# <details>
# <summary>Hint 1</summary>
#
# A masked lane does not leave. It holds `other`, and takes part in `tl.max`. What is in the place of a
# thread that has returned? Minus infinity is `-INFINITY`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# `tl.max` hid the barriers. Each round of the loop reads what other threads wrote in the round before, and
# the last line reads what thread 0 wrote.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Every thread of a block must reach every `__syncthreads()`. So guard the load and the store, and nothing else.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A mask is not an early return. It switches off one access, and the lane goes on, which is just what a barrier
# needs. The two are interchangeable only while the threads share no data, as in `add`. One
# call of `tl.max` stood for a shared array, a tree and all its barriers.
#
# ```cuda
# %%cuda --check port-to-cuda
# __global__ void below_max_kernel(const float* x, float* out, int n) {
#     __shared__ float largest[256];
#     int t = threadIdx.x, i = blockIdx.x * 256 + t;
#     float v = i < n ? x[i] : -INFINITY;  // Padding must lose the max.
#     largest[t] = v;
#     __syncthreads();  // The first round reads other threads' values.
#     for (int half = 128; half > 0; half /= 2) {
#         if (t < half) largest[t] = fmaxf(largest[t], largest[t + half]);
#         __syncthreads();  // So does the next round, or the last line.
#     }
#     if (i < n) out[i] = v - largest[0];
# }
#
# extern "C" void solve(const float* x, float* out, int n) {
#     below_max_kernel<<<(n + 255) / 256, 256>>>(x, out, n);
# }
# ```
#
# </details>

# %% [markdown] statement="port-to-pto"
# ### Write it: From Triton to PTO
#
# Here is the gate that you fused in chapter 4.
#
# ```py
# x = tl.load(x_ptr + offsets, mask=mask)
# y = tl.load(y_ptr + offsets, mask=mask)
# tl.store(out_ptr + offsets, x * tl.sigmoid(x) * y, mask=mask)
# ```
#
# Write it for the tile machine, as the kernel `solve(out, x, y, n)`. The pointers lead to fp32 vectors of
# length `n`. Three tiles are placed for you, and the indexing, the tail, the moves and the synchronisation
# are yours. The judge launches the kernel itself, on one core and on several, and never in auto mode.
#
# | `x` | `y` | `n` | `out` afterwards |
# |---|---|---|---|
# | `[0, 1, -1]` | `[5, 2, 2]` | `3` | `[0, 1.4621, -0.53788]` |
# | `[100, -200]` | `[0.5, 3]` | `2` | `[50, 0]` |
#
# **Limits:** 1 ≤ `n` ≤ 2,000.
# Input values run from −10¹⁸ to 10¹⁸.

# %% exercise="port-to-pto"
from tilewise import pto


@pto.kernel
def solve(out, x, y, n):
    a, b, t = (pto.Tile(pto.TileType.Vec, float, 1, 64) for _ in range(3))
    for place, tile in enumerate((a, b, t)):
        pto.TASSIGN(tile, place * tile.nbytes)
    pass  # Your code here.


tilewise.check("port-to-pto", solve)

# %% [markdown] solution="port-to-pto"
# <details>
# <summary>Hint 1</summary>
#
# Answer the four questions in turn. The chapter's `add` has the loop over a core's tiles, the valid shapes and
# the moves.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# There is no sigmoid, but $x\,\sigma(x) = x / (1 + e^{-x})$. With the product, that is `TMULS`, `TEXP`, `TADDS`,
# `TDIV` and `TMUL`.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Get it right first, with `pto.pipe_barrier(pto.PIPE_ALL)` after every instruction. Then see which of those can
# become a flag or a barrier on `PIPE_V`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Three lines have become about thirty, and the traffic is still 12 bytes an element. The mask turned into
# valid shapes, the grid into a loop, and the one expression into five instructions on whole tiles. Only the flags
# and barriers have no counterpart in the Triton. The loads wait for the vector unit and not for the store, so
# they overlap with it.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(out, x, y, n):
#     a, b, t = (pto.Tile(pto.TileType.Vec, float, 1, 64) for _ in range(3))
#     for place, tile in enumerate((a, b, t)):
#         pto.TASSIGN(tile, place * tile.nbytes)
#     pto.set_flag(pto.PIPE_V, pto.PIPE_MTE2, 0)  # Every tile starts free.
#     pto.set_flag(pto.PIPE_MTE3, pto.PIPE_V, 0)
#     for start in range(64 * pto.get_block_idx(), n, 64 * pto.get_block_num()):
#         count = min(64, n - start)
#         for tile in (a, b, t):
#             tile.SetValidShape(1, count)
#
#         pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE2, 0)  # a and b are free.
#         pto.TLOAD(a, pto.GlobalTensor(x + start, pto.Shape(1, count)))
#         pto.TLOAD(b, pto.GlobalTensor(y + start, pto.Shape(1, count)))
#         pto.set_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)
#
#         pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)  # a and b are ready.
#         pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_V, 0)  # t is free.
#         pto.TMULS(t, a, -1)
#         pto.pipe_barrier(pto.PIPE_V)  # Each instruction reads what the one before writes.
#         pto.TEXP(t, t)
#         pto.pipe_barrier(pto.PIPE_V)
#         pto.TADDS(t, t, 1)
#         pto.pipe_barrier(pto.PIPE_V)
#         pto.TDIV(t, a, t)
#         pto.pipe_barrier(pto.PIPE_V)
#         pto.TMUL(t, t, b)
#         pto.set_flag(pto.PIPE_V, pto.PIPE_MTE2, 0)
#         pto.set_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)
#
#         pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)  # t is ready.
#         pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), t)
#         pto.set_flag(pto.PIPE_MTE3, pto.PIPE_V, 0)
#     pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE2, 0)  # Leave no flag raised.
#     pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_V, 0)
#
#
# tilewise.check("port-to-pto", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **A fifth language.** In some language, a kernel's whole body is `out[...] = x[...] + y[...]`. Beside it you give a block's
# shape, and a function from the program's id to the number of its block. What do the four questions tell you to look up?
#
# <details>
# <summary>Answer</summary>
#
# You index, through that function. The body names no address, so the compiler must move each block in and out, and
# synchronise those moves. That leaves the tail. Look up what a block holds where it hangs over the end: it does not matter for
# `add`, and it decides whether a sum is right.
#
# </details>
#
# **A rewrite.** A Triton kernel runs at 92% of its roof. A colleague offers to make it 2× as fast in CUDA. When could
# that be true?
#
# <details>
# <summary>Answer</summary>
#
# Only if the new kernel has another roof, by moving fewer bytes or doing less arithmetic: narrower numbers, say, or fusion with
# a neighbour. Otherwise there is less than 10% to gain. And the same change would probably work in Triton.
#
# </details>
#
# ## Sources
#
# - [Triton's README](https://github.com/triton-lang/triton) lists the hardware that it supports, and its
#   [tutorials](https://triton-lang.org/main/getting-started/tutorials) go on to grouped and block-scaled matmuls.
# - [Liger Kernel](https://github.com/linkedin/Liger-Kernel) is a library of Triton kernels for training, with their backward passes.
# - [CUTLASS](https://github.com/NVIDIA/cutlass) is NVIDIA's library of C++ templates for GEMM.
# - [GPU MODE's lectures](https://github.com/gpu-mode/lectures) cover profiling, narrow numbers, and communication between GPUs.
