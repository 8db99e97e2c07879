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
# # Threads
#
# In [chapter 1](../book/01_grid.md), one line of Triton added 1,024 pairs of numbers. A GPU has no
# instruction that does that. So who did the adding? This chapter goes one level down, to CUDA C++, where
# you assign the elements yourself. CUDA comes with common advice: use 256 threads, keep the occupancy high,
# always write a loop. Which of those rules hold when we measure?
#
# **You will learn to**
#
# - write a CUDA kernel, and build it into a program or a PyTorch extension;
# - choose the sizes of a block and a grid, and know how much the choice matters;
# - move four floats with one instruction, safely;
# - count the memory that a warp's addresses really ask for.
#
# **Time:** about 60 minutes. You need no C++ beyond what is explained here.

# %%
from functools import partial

import torch

import tilewise
from tilewise import bench, cuda, threads, viz

device = tilewise.setup()

# %% [markdown]
# With a GPU, NVIDIA's compiler `nvcc` builds the CUDA cells. Without one, your C++ compiler builds them for the
# CPU, with every access checked.
#
# ## One thread, one element
#
# A **thread** is one run of a function, with variables of its own. In Triton you wrote what happens to a
# block of values. In CUDA you write what one thread does, with single numbers. Threads come in equal groups,
# called **thread blocks**, or CTAs (cooperative thread arrays). A thread block stays on one SM, and runs one Triton
# program. In this chapter and the next, "block" means that group.
#
# | Triton | CUDA | Meaning |
# |---|---|---|
# | `tl.program_id(0)` | `blockIdx.x` | which block this is |
# | `tl.num_programs(0)` | `gridDim.x` | how many blocks there are |
# | `32 * num_warps` | `blockDim.x` | how many threads a block has |
# | hidden from you | `threadIdx.x` | which of those threads this is |
#
# All threads run the same code, and only those numbers differ. To find its element, a thread skips the blocks
# before its own, and then the threads before itself. This Python function yields one thread's offsets.
# `threads.launch` calls it for every thread, with that thread's four numbers in `t`.


# %%
def per_thread(t, n):
    i = t.block_idx * t.block_dim + t.thread_idx
    if i < n:
        yield i


# %% [markdown]
# > **Predict.** Ten elements, in three blocks of four threads. Who gets element 6, and who gets nothing?
#
# <details>
# <summary>Answer</summary>
#
# Since 6 = 1 × 4 + 2, thread 2 of block 1. The last two threads of block 2 get nothing.
#
# </details>

# %%
viz.thread_map(threads.launch(per_thread, blocks=3, block_size=4, n=10))

# %% [markdown]
# The thread numbers start again in each block, while the elements go on. The two hatched threads are chapter 2's
# masked lanes. The mask has become an ordinary `if`, called the **guard**.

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

# %% [markdown]
# In C++ every name is declared with its type, and `void` means no result. Braces replace Python's indentation,
# and `//` starts a comment.
#
# `__global__` marks the kernel, which runs on the GPU. `const float* x` points to floats that we only read.
# `x[i]` is a load, and assigning to `out[i]` is a store.
#
# The second function runs on the host. Between `<<<` and `>>>` go the number of blocks and the threads in each.
# Integer division drops the remainder, so adding `block_size - 1` first is our `cdiv`. `extern "C"` lets Python
# find the function, which receives our tensors' addresses.

# %%
x = torch.arange(10.0, device=device)
out = torch.empty_like(x)
add_per_thread(x, 100 * x, out, len(x))
out

# %% [markdown]
# A pointer has no length or strides, so a launcher checks the tensors and makes the output.

# %% kernel="kernels/add/cuda_launcher.py"
"""The Python side of every CUDA add. `host` is the extern "C" function of one version."""

from collections.abc import Callable

import torch


def add(host: Callable[..., None], x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if (x.shape, x.device) != (y.shape, y.device):
        raise ValueError("add needs two tensors of the same shape and device")
    if x.dtype != torch.float32 or y.dtype != torch.float32:
        raise TypeError(f"this add takes fp32, not {x.dtype} and {y.dtype}")
    if x.requires_grad or y.requires_grad:
        raise ValueError("add has no backward pass, so it needs detached tensors")
    n = x.numel()
    if n > 2**30:
        raise ValueError(f"int offsets are safe up to 2**30 elements, not {n}")
    x, y = x.contiguous(), y.contiguous()
    x, y = (t.clone() if t.data_ptr() % 16 else t for t in (x, y))  # A float4 must be aligned.
    out = torch.empty_like(x)
    if n > 0:  # A grid of no blocks is an error.
        host(x, y, out, n)
    return out


# %%
bench.check("add", partial(add, add_per_thread), version="1_thread", language="cuda")

# %% [markdown]
# `partial` fixes the launcher's first argument to this version's host function. The three refused cases have other
# dtypes: Triton compiled a kernel for each, but this source says `float`.
#
# ## A whole program
#
# Without PyTorch, you allocate and copy memory yourself. A C++ program starts at `main`. `#include` is like
# `import`, `sizeof` gives a size in bytes, and `printf` prints. `#define` makes a *macro*: a name that the
# compiler replaces with the text after it.

# %% language="cuda"
# #include <cstdio>
# #include <cstdlib>
#
# #define CHECK(call) do { \
#     cudaError_t error = (call); \
#     if (error != cudaSuccess) { \
#         fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(error)); \
#         exit(1); \
#     } \
# } while (0)
#
# __global__ void square_kernel(float* x, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) x[i] *= x[i];
# }
#
# int main() {
#     float host[3] = {1, 2, 3};
#     float* x;
#     CHECK(cudaMalloc(&x, sizeof(host)));
#     CHECK(cudaMemcpy(x, host, sizeof(host), cudaMemcpyHostToDevice));
#     square_kernel<<<1, 256>>>(x, 3);
#     CHECK(cudaGetLastError());       // Was the launch accepted?
#     CHECK(cudaDeviceSynchronize());  // Did the kernel fault?
#     CHECK(cudaMemcpy(host, x, sizeof(host), cudaMemcpyDeviceToHost));
#     CHECK(cudaFree(x));
#     printf("%g %g %g\n", host[0], host[1], host[2]);
# }

# %% [markdown]
# `&x` is the address of `x`, where `cudaMalloc` puts a pointer to the GPU's memory. CUDA calls return error codes
# and raise nothing, so the macro `CHECK` tests each one. A launch returns no code and does not wait, so it needs
# two checks. Save the cell as `square.cu`, without its first line, and build it for your card:
#
# ```bash
# nvcc -O3 -arch=native square.cu -o square && ./square
# ```
#
# With no GPU, use `tilewise run square.cu`. To call a kernel from PyTorch, build an **extension**. This needs
# `ninja`, and with a GPU the first build takes about a minute. The launch has two more arguments here. The 0
# asks for no shared memory. PyTorch's current stream keeps our kernel in order with PyTorch's own.
#
# ```python
# from torch.utils.cpp_extension import load_inline
#
# source = """
# #include <c10/cuda/CUDAException.h>
# #include <c10/cuda/CUDAStream.h>
#
# __global__ void negate_kernel(float* x, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n) x[i] = -x[i];
# }
#
# void negate(torch::Tensor x) {
#     TORCH_CHECK(x.is_cuda() && x.is_contiguous());
#     int n = x.numel();
#     auto stream = c10::cuda::getCurrentCUDAStream();
#     negate_kernel<<<n / 256 + 1, 256, 0, stream>>>(x.data_ptr<float>(), n);
#     C10_CUDA_KERNEL_LAUNCH_CHECK();
# }
# """
# module = load_inline("negation", "void negate(torch::Tensor x);", source, functions=["negate"])
# ones = torch.ones(3, device=device)
# module.negate(ones)
# print(ones)
# ```
#
# ## Warps, and how big a block should be
#
# The hardware cuts each block into **warps** of 32 consecutive threads, and issues one instruction for a whole
# warp. NVIDIA calls this **SIMT**: single instruction, multiple threads. When a warp's threads disagree at an `if`,
# it takes both paths in turn, with some threads switched off. That is **divergence**. Our guard is cheap, because
# at most one warp disagrees about it.
#
# A load from global memory takes hundreds of clock cycles to arrive. That delay is its **latency**. While one warp
# waits, the SM runs another. An SM has a fixed number of slots for warps, and the share that a kernel can fill is
# its **occupancy**. It takes whole blocks until it runs out of warp slots, block slots, registers or
# [shared memory](../book/13_shared_memory.md).
#
# > **Predict.** An SM of an H100 has slots for 64 warps and 32 blocks. What is the occupancy with blocks
# > of 32 threads? An L4 has slots for 48 warps. What is it with the largest block, of 1,024 threads?
#
# <details>
# <summary>Answer</summary>
#
# On the H100, the 32 blocks bring one warp each: 50%. On the L4, one block takes 32 slots and a second does
# not fit in the other 16: 67%.
#
# </details>

# %%
sizes = (32, 64, 100, 128, 256, 512, 1024)
fits = [threads.occupancy(gpu, size) for gpu in ("H100", "L4", "T4") for size in sizes]
viz.occupancy(fits)

# %% [markdown]
# Each cell is a slot for one warp, and each outline is one block. Change the size and the card, and watch the
# empty slots. Sizes of 128, 256 and 512 fill all three cards with whole warps, which is why they are the usual
# advice. But an SM has only 65,536 registers, and those can run out first.

# %%
for registers in (32, 64, 128):
    print(f"{registers:3} registers a thread:", threads.occupancy("H100", 256, registers))

# %% [markdown]
# What keeps the memory busy is **bytes in flight**: loads that have been asked for and have not yet arrived. By
# **Little's law**, bytes in flight = bandwidth × latency. So 3,000 GB/s at 0.5 µs needs 1.5 MB. The H100 holds
# about 270,000 threads, and each of ours asks for 8 bytes and waits. That is about 2 MB at best, and less while
# threads are starting or finishing. We will try two ways to raise it.
#
# ## A loop over the grid
#
# First, launch fewer threads and let each do more, so that less time goes to starting and finishing. After each
# iteration, every thread steps forward by the size of the whole grid. This is a **grid-stride loop**.


# %%
def grid_stride(t, n):
    i = t.block_idx * t.block_dim + t.thread_idx
    while i < n:
        yield i
        i += t.grid_dim * t.block_dim


launches = [(2, 4), (3, 4), (1, 4), (1, 1)]
viz.thread_map({f"{b} × {s}": threads.launch(grid_stride, b, s, n=19) for b, s in launches})

# %% [markdown]
# Read down a column: one thread's elements are far apart. Read along a row: in each iteration, neighbouring
# threads touch neighbouring elements.
#
# Now change the launch. Each covers every element exactly once, so you can choose the grid for speed, or shrink it
# to one thread to debug. The common advice is 8 to 16 blocks for each SM.

# %% kernel="kernels/add/cuda_2_grid_stride.cu" language="cuda"
# // Vector add: the grid is sized to the GPU, and steps along the vectors until they end.
# __global__ void grid_stride_kernel(const float* x, const float* y, float* out, int n) {
#     int stride = gridDim.x * blockDim.x;
#     for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
#         out[i] = x[i] + y[i];
#     }
# }
#
# extern "C" void add_grid_stride(const float* x, const float* y, float* out, int n) {
#     int device = 0, sms = 0;
#     cudaGetDevice(&device);
#     cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
#     int block_size = 256;
#     int needed = (n + block_size - 1) / block_size;
#     int blocks = needed < 16 * sms ? needed : 16 * sms;
#     grid_stride_kernel<<<blocks, block_size>>>(x, y, out, n);
# }

# %% [markdown]
# A C++ `for` says where to start, when to go on, and how to step. Its middle part is now our guard. `c ? a : b`
# is Python's `a if c else b`, so the grid has at most 16 blocks an SM.
#
# ## Four floats at a time
#
# Second, ask for more with each load. A `float4` is four floats, named `x`, `y`, `z` and `w`. One instruction
# moves all 16 bytes: a **vectorized load**. If `n` is 23, there are five whole `float4`s, and the last three
# elements must be moved singly.


# %%
def four_each(t, n, tail):
    i = t.block_idx * t.block_dim + t.thread_idx
    if i < n // 4:
        yield range(4 * i, 4 * i + 4)
    if tail and n // 4 * 4 + i < n:
        yield n // 4 * 4 + i


ways = {"kept": partial(four_each, tail=True), "dropped": partial(four_each, tail=False)}
viz.thread_map({label: threads.launch(way, 2, 4, n=23) for label, way in ways.items()}, "tail")

# %% [markdown]
# The first three threads also take one element each from the tail. Switch to "dropped": nothing is out of
# bounds, and any test with a round length would pass.

# %% kernel="kernels/add/cuda_3_float4.cu" language="cuda"
# // Vector add: each thread adds four neighbours. All three pointers must be multiples of 16.
# __global__ void float4_kernel(const float* x, const float* y, float* out, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     if (i < n / 4) {
#         float4 a = reinterpret_cast<const float4*>(x)[i];
#         float4 b = reinterpret_cast<const float4*>(y)[i];
#         reinterpret_cast<float4*>(out)[i] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
#     }
#     // The tail: a float4 would overrun the last n % 4 elements, so the first threads take one each.
#     int j = n / 4 * 4 + i;
#     if (j < n) out[j] = x[j] + y[j];
# }
#
# extern "C" void add_float4(const float* x, const float* y, float* out, int n) {
#     int block_size = 256;
#     int blocks = (n + 4 * block_size - 1) / (4 * block_size);
#     float4_kernel<<<blocks, block_size>>>(x, y, out, n);
# }

# %% [markdown]
# `reinterpret_cast` treats the same address as an array of `float4`. The address must be **aligned**: a multiple
# of 16. A new tensor always is, but a view may not be, so the launcher looks at `data_ptr()`.
#
# `cuda.watch` runs the source on the CPU and counts its accesses. A **request** is one load or store instruction,
# made by one warp.

# %%
versions = {"1_thread": add_per_thread, "2_grid_stride": add_grid_stride, "3_float4": add_float4}
ladder = {version: partial(add, host) for version, host in versions.items()}

# %%
# Emulator cell: the same on every machine.
ones = torch.ones(65_536, device=device)
print("               threads  requests    bytes")
for version, launcher in ladder.items():
    with cuda.watch() as watched:
        launcher(ones, ones)
    (launch,) = watched
    requests = sum(site.requests for site in launch.sites)
    moved = launch.bytes_loaded + launch.bytes_stored
    print(f"{version:14}{launch.threads:8,}{requests:10,}{moved:9,}")

# %% [markdown]
# All three move 12 bytes an element, but `float4` needs only 1/4 of the requests. (The loop has few threads here,
# because the CPU acts as a GPU with 4 SMs.)
#
# ## Measure the advice
#
# > **Predict.** The bytes are equal, so the roofline gives all three the same time. Will either change help?
# > Can either beat `torch.add`?
#
# <details>
# <summary>Answer</summary>
#
# In the loop, each thread still asks for 8 bytes and waits. With `float4` it asks for 32. Neither can do much
# better than `torch.add`, which is at the roof already.
#
# </details>

# %%
report = bench.recorded("add", "cuda")  # For a machine with no compiler, which skips the next line.
report = bench.measure("add", ladder, language="cuda")

# %%
viz.timings(report)

# %% [markdown]
# In the H100's record, one element a thread takes 1.1× as long as `torch.add`. The loop gains almost nothing, and
# `float4` matches both `torch.add` and `torch.compile`. By Little's law, expect the first two versions to fall
# further behind on a card with more bandwidth.
#
# > **Predict.** On the H100, blocks of 64 threads give 100% occupancy, and blocks of 32 give 50%. Which is
# > faster: one element a thread in blocks of 64, or `float4` in blocks of 32?

# %%
bench.experiment("threads a block")

# %% [markdown]
# With one element a thread, 256 is the best size in the record. But 64 threads take 2× as long, at the same
# occupancy. And 32 threads with `float4`, at 50% occupancy, are 2× as fast as those 64. Occupancy alone does not
# rank kernels.
#
# The slow entries follow the number of blocks: from 128 threads to 64, and again to 32, the blocks double and so
# does the time. In the record, all three finish about 1,600 blocks a microsecond, and so does `float4` in blocks
# of 32. Their work differs and that rate does not, which points to a limit on how fast the GPU starts blocks.
#
# Next, we vary the loop's grid.

# %%
bench.experiment("grid size")

# %% [markdown]
# One block an SM is only eight warps, which mostly wait. So the first row's time, divided by its iterations,
# is roughly the latency: 0.5 µs in the record. More blocks bring more bytes in flight, until
# eight fill an H100's SM. After that the time changes much less. So "8 to 16" means "enough to fill the GPU".
#
# ## What a warp asks of memory
#
# In a **gather**, each output needs an input from somewhere else, as in `out[i] = x[i * stride]`. **Lay the work
# out by output**: give each output one thread, which fetches what it needs. Then there is no race, and a warp's
# stores are neighbours. Its loads may not be.
#
# As [chapter 5](../book/05_tiles.md) showed, global memory moves in aligned sectors of 32 bytes. Four sectors
# make a 128-byte cache line, but a request fetches only the sectors that its 32 addresses touch. It is coalesced
# when those are as few as possible.
#
# > **Predict.** Thread `t` of a warp loads the float `x[t * stride]`. How many sectors is that at strides of
# > 1, 2, 8 and 32?
#
# <details>
# <summary>Answer</summary>
#
# 4, 8, 32 and 32. A sector holds eight floats, so from a stride of 8, each thread has its own.
#
# </details>

# %%
accesses = {stride: [t * stride for t in range(32)] for stride in (1, 2, 4, 8, 32)}
accesses["1, shifted"] = [t + 1 for t in range(32)]
accesses["−1"] = [31 - t for t in range(32)]
viz.sectors(accesses, "stride").at(stride=2)

# %% [markdown]
# The grey cells are moved and not used. Shifting the warp by one element costs one more sector. Reversing it costs
# nothing, because only the set of sectors counts. On a CPU, you would give each thread a contiguous run of
# elements. Here that would make the warp's stride as long as the run, which is why our loop steps by the grid.

# %%
bench.experiment("warp stride")

# %% [markdown]
# The count includes the 4 sectors of a warp's store. Up to a stride of 8, the time grows with the sectors. At 16
# the count stays the same, but the recorded time grows 1.8×. The H100's L2 cache fetches 64 bytes at a time, unless
# you lower `cudaLimitMaxL2FetchGranularity`, as [chapter 18](../book/18_profiling.md#one-more-puzzle) does. So a
# warp can move more bytes than its sectors hold.
#
# ## Break it on purpose
#
# Leave out the guard, and launch three blocks of four on ten elements.

# %% language="cuda"
# __global__ void unguarded_kernel(const float* x, float* out) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     out[i] = 2 * x[i];
# }
#
# extern "C" void unguarded(const float* x, float* out) {
#     unguarded_kernel<<<3, 4>>>(x, out);
# }

# %%
# Emulator cell: the same on every machine.
try:
    with tilewise.emulate():
        unguarded(x, out)
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# As in [chapter 2](../book/02_masks.md), a GPU would most likely report nothing.
#
# > **Predict.** Now skip the launcher, and give `add_float4` the contiguous view `x[1:]`. What can go wrong?
#
# <details>
# <summary>Answer</summary>
#
# The view starts 4 bytes after `x` does, so its address is not a multiple of 16.
#
# </details>

# %%
# Emulator cell: the same on every machine.
try:
    with tilewise.emulate():
        add_float4(x[1:], x[1:], out, 9)
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# A GPU does notice this one. It stops with "misaligned address", and you must restart Python. Triton avoids this:
# as [chapter 11](../book/11_debugging.md) showed, it vectorizes a load only when it can prove that safe.
#
# ## What to remember
#
# - A CUDA kernel describes one thread. Its element is `blockIdx.x * blockDim.x + threadIdx.x`, behind a guard.
# - Check the error code of every CUDA call and launch.
# - Threads run in warps of 32. Blocks of 128 to 512 threads fill an SM with whole warps.
# - Bandwidth needs bytes in flight. Occupancy is one way to get them, and vectorized loads are another.
# - A grid-stride loop is right under any launch, but is not by itself faster.
# - A `float4` needs an aligned address and a scalar tail.
# - Lay the work out by output, with neighbouring threads on neighbouring addresses.
#
# ## Exercises
#
# Count a warp's sectors, write a gather, and make `float4` safe on any view.
#
# For an easy start, answer chapter 1's `vector-add` in a cell that starts with `%%cuda --check vector-add`. Define
# `extern "C" void solve(const float* A, const float* B, float* C, int N)`.

# %% [markdown] statement="warp-sectors"
# ### Predict the count: A warp's sectors
#
# Thread `t` of a full warp loads the float `x[start + t * stride]`. The tensor `x` begins on the boundary of
# a sector. Write `solve(start, stride)`, which returns how many 32-byte sectors the request touches. Both
# arguments are at least 0. Try for a formula, with no loop over the threads.
#
# | `start` | `stride` | Returns |
# |---|---|---|
# | `0` | `1` | `4` |
# | `3` | `2` | `9` |
# | `5` | `100` | `32` |


# %% exercise="warp-sectors"
def solve(start, stride):
    sectors = 0
    return sectors


tilewise.check("warp-sectors", solve)

# %% [markdown] solution="warp-sectors"
# <details>
# <summary>Hint 1</summary>
#
# A sector holds eight floats. Which sector does thread 0 touch, and which thread 31?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# While the stride is at most 8, the warp skips no sector between those two. What happens when it is more?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# At small strides, the warp pays for the whole span from its first address to its last, used or not. At
# large ones it pays one sector a thread. A start that is not a multiple of 8 adds at most one sector, so a
# bad stride costs far more than a bad start. At a stride of 0, one sector serves all 32 threads.
#
# ```python
# def solve(start, stride):
#     first = start // 8
#     last = (start + 31 * stride) // 8
#     sectors = min(last - first + 1, 32)  # No thread needs more than one.
#     return sectors
#
#
# tilewise.check("warp-sectors", solve)
# ```
#
# </details>

# %% [markdown] statement="small-grid-gather"
# ### Write it: Gather with a small grid
#
# Look each index up in a table: `out[i] = table[index[i]]` for every `i` below `n`. Define
# `extern "C" void solve(const float* table, const int* index, float* out, int n)`.
#
# `index` and `out` have `n` elements. The table's length is not given, but every index is inside it, and an
# index may come up many times. You may launch **at most 8 blocks** in all, of any size.
#
# | `table` | `index` | `n` | `out` afterwards |
# |---|---|---|---|
# | `[5, 6, 7]` | `[2, 0]` | `2` | `[7, 5]` |
# | `[0.5, -1]` | `[1, 1, 0, 1]` | `4` | `[-1, -1, 0.5, -1]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="small-grid-gather" magic_args="--check small-grid-gather" language="cuda"
# __global__ void lookup_kernel(const float* table, const int* index, float* out, int n) {
#     // Your kernel.
# }
#
# extern "C" void solve(const float* table, const int* index, float* out, int n) {
#     lookup_kernel<<<8, 256>>>(table, index, out, n);
# }

# %% [markdown] solution="small-grid-gather"
# <details>
# <summary>Hint 1</summary>
#
# Lay the work out by output: a thread picks an `i`, loads `index[i]`, and then loads from the table. But
# eight blocks have at most 8,192 threads. What happens to the other elements?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Start at the thread's number in the whole grid, and step by the number of threads in the whole grid, while
# `i < n`. Then `<<<8, 256>>>` is right for every `n`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Each output has one owner, so repeated indices are harmless: many threads may read one place. The loads of
# `index` and the stores to `out` are coalesced, and only the table is read at random, at up to 32 sectors a
# request. The mirror image, `out[index[i]] = x[i]`, is a scatter, and there a repeated index is a race.
#
# ```cuda
# %%cuda --check small-grid-gather
# __global__ void lookup_kernel(const float* table, const int* index, float* out, int n) {
#     int stride = gridDim.x * blockDim.x;
#     for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
#         out[i] = table[index[i]];
#     }
# }
#
# extern "C" void solve(const float* table, const int* index, float* out, int n) {
#     lookup_kernel<<<8, 256>>>(table, index, out, n);
# }
# ```
#
# </details>

# %% [markdown] statement="head-and-tail"
# ### Fix it: A head as well as a tail
#
# `extern "C" void solve(float* x, int n)` should double `n` floats in place. The code below works on a new
# tensor whose length is a multiple of 4. But `x` may be a view that starts at any element of a larger
# tensor, and `n` may be any length.
#
# Fix it, and keep it vectorized: **at most six** elements may be loaded in any way but as part of a `float4`.
# `(size_t)x` is the address as a number.
#
# | `x` | `n` | `x` afterwards |
# |---|---|---|
# | `[3]` | `1` | `[6]` |
# | `[1, -2, 0.5, 4, 8]` | `5` | `[2, -4, 1, 8, 16]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="head-and-tail" magic_args="--check head-and-tail" language="cuda"
# __global__ void double_kernel(float* x, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     int vectors = n / 4;
#     float4* body = reinterpret_cast<float4*>(x);
#     if (i < vectors) {
#         float4 v = body[i];
#         body[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
#     }
# }
#
# extern "C" void solve(float* x, int n) {
#     double_kernel<<<(n + 1023) / 1024, 256>>>(x, n);
# }

# %% [markdown] solution="head-and-tail"
# <details>
# <summary>Hint 1</summary>
#
# Cut the vector in three: a head of up to three elements before the first aligned address, a body of whole
# `float4`s, and a tail of up to three.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# `(size_t)x % 16 / 4` is how many floats `x` lies past an aligned address. If that is 1, the head has 3
# elements, and if it is 0, none. What if `n` is shorter than the head?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The body starts at `x + head` and has `(n - head) / 4` vectors. Let the first threads take one element of
# the head and one of the tail each. The grid must have a block even when there is no body.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Six single elements cost nothing beside millions of `float4`s, and nothing had to be copied. The trick
# needs all the pointers to be equally far from alignment, which is certain when there is only one. For `x[1:]`
# plus `y[2:]`, no head aligns both. That is why the chapter's launcher copies instead.
#
# ```cuda
# %%cuda --check head-and-tail
# __global__ void double_kernel(float* x, int n) {
#     int i = blockIdx.x * blockDim.x + threadIdx.x;
#     int past = (size_t)x % 16 / 4;
#     int head = min((4 - past) % 4, n);
#     int vectors = (n - head) / 4;
#     float4* body = reinterpret_cast<float4*>(x + head);
#     if (i < head) x[i] *= 2;
#     int j = head + 4 * vectors + i;
#     if (j < n) x[j] *= 2;
#     if (i < vectors) {
#         float4 v = body[i];
#         body[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
#     }
# }
#
# extern "C" void solve(float* x, int n) {
#     double_kernel<<<(n + 1023) / 1024, 256>>>(x, n);
# }
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **The wrong stride.** A loop steps by `blockDim.x`, not by `gridDim.x * blockDim.x`. Is its add still
# right? Change `grid_stride` and look.
#
# <details>
# <summary>Answer</summary>
#
# Each block runs from its own start to the end of the vector, so most elements are done many times. They
# get the same sum each time, so a test of the values passes, and the kernel is merely very slow. In place,
# as `x[i] += y[i]`, it would be wrong too.
#
# </details>
#
# **The limit on length.** Why does the launcher stop at $2^{30}$ elements, when an `int` reaches
# $2^{31} - 1$?
#
# <details>
# <summary>Answer</summary>
#
# The kernels compute numbers beyond `n` before they compare them with it: `n + block_size - 1`, or `i` after
# its last step. Near the top of an `int` those overflow, and a negative offset passes the guard. For longer
# vectors use `long long`, and widen `blockIdx.x` *before* multiplying it.
#
# </details>
#
# ## Sources
#
# - NVIDIA's [CUDA programming model](https://docs.nvidia.com/cuda/cuda-programming-guide/01-introduction/programming-model.html),
#   for threads, blocks and warps.
# - Modal's GPU Glossary on the [warp](https://modal.com/gpu-glossary/device-software/warp) and on
#   [occupancy](https://modal.com/gpu-glossary/perf/occupancy).
# - `cuda_occupancy.h`, in the CUDA toolkit, is NVIDIA's own calculator. The book's tests compare
#   `threads.occupancy` with it.
# - Nsight Compute's [definitions of a request and a sector](https://forums.developer.nvidia.com/t/problem-about-bank-conflict-test/285476/7),
#   as quoted on NVIDIA's forum.
# - NVIDIA's forum on [cache lines and sectors](https://forums.developer.nvidia.com/t/the-granularity-of-l1-and-l2-caches/290065).
