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
# # Shared memory and barriers
#
# The threads of [chapter 12](../book/12_threads.md) never exchanged data. But a sum needs every
# thread's value, and a fast transpose needs one thread to store what another loaded. Triton did each in one
# call, `tl.sum` or `tl.trans`. How does a number get from one thread to another? And how can adding a column
# that is never used make a kernel much faster?
#
# **You will learn to**
#
# - pass values between the threads of a block, with a barrier in the right place;
# - count bank conflicts, remove them, and check the count with Nsight Compute;
# - add up a block's values with warp shuffles;
# - say what Triton has been doing for you.
#
# **Time:** about 60 minutes.

# %%
import warnings
from functools import partial

import torch

import tilewise
from tilewise import bench, cuda, threads, viz
from tilewise.bench import experiments

device = tilewise.setup()

from tilewise.kernels.sum.cuda_launcher import sum as sum_with
from tilewise.kernels.transpose.cuda_launcher import transpose

# %% [markdown]
# Like chapter 12's, these two launchers check a tensor and make the output.
#
# ## One side is always strided
#
# The transpose of [chapter 5](../book/05_tiles.md) moves the same bytes as a copy, so a copy's time is our target.
# We start by giving each element of the output a thread.

# %% kernel="kernels/transpose/cuda_1_direct.cu" language="cuda"
# // Transpose: each thread fetches one element of the output.
# __global__ void direct_kernel(const float* x, float* out, int rows, int cols) {
#     int row = blockIdx.x * blockDim.x + threadIdx.x;  // A row of x is a column of out.
#     int col = blockIdx.y * blockDim.y + threadIdx.y;
#     if (row < rows && col < cols) out[col * rows + row] = x[row * cols + col];
# }
#
# extern "C" void transpose_direct(const float* x, float* out, int rows, int cols) {
#     dim3 block(32, 8);
#     dim3 grid((rows + 31) / 32, (cols + 7) / 8);
#     direct_kernel<<<grid, block>>>(x, out, rows, cols);
# }

# %% [markdown]
# `&&` is Python's `and`. A `dim3` numbers a block or a grid in up to three dimensions. This block has
# 32 × 8 = 256 threads. The first dimension counts fastest, so along a warp only `threadIdx.x` changes.
#
# > **Predict.** In a large matrix, how many sectors does one warp's store touch? And its load?
#
# <details>
# <summary>Answer</summary>
#
# `threadIdx.x` moves `row`. In the store that is a step of one element, so 4 sectors. In the load it is a
# step of `cols` elements, so 32. Let `threadIdx.x` move `col` instead, and the two counts just change places.
#
# </details>
#
# This function runs a version on the CPU and lists its accesses. We will explain conflicts soon.


# %%
def show_requests(host):
    with cuda.watch() as watched:
        transpose(host, torch.ones(64, 64, device=device))
    for site in watched[0].sites:
        unit = "sectors" if site.space == "global" else "conflicts"
        cost = getattr(site, unit) / site.requests
        print(f"{site.space} {site.kind:5} {site.array:4} {cost:2.0f} {unit} a request")


# %%
# Emulator cell: the same on every machine.
show_requests(transpose_direct)

# %% [markdown]
# If each thread stores the element that it loaded, one side must be strided. To be coalesced on both sides,
# threads must exchange values.
#
# ## Shared memory
#
# Registers are private to a thread, and global memory is slow. Between them is **shared memory**: a small, fast
# memory inside the SM, 64 KiB on a T4 and 228 KiB on an H100. An array declared `__shared__` exists once for each
# block, and all of that block's threads can read and write it. Unlike a cache, it holds only what you put there.
# Until you do, its values are undefined.
#
# So a block can write a tile of `x` to shared memory by rows, and read it back by columns. Here is the plan in
# Python, for a 3 × 3 tile and warps of three threads.

# %%
small = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
tile = [[None] * 3 for _ in range(3)]

for warp in range(3):
    tile[warp] = [small[warp][t] for t in range(3)]  # Load a row of the input.
for warp in range(3):
    print([tile[t][warp] for t in range(3)])  # Store a row of the output.

# %% [markdown]
# > **Predict.** A kernel has no such loops: each warp simply runs its first line, and then its second.
# > What would be printed if you merged the two loops into one?
#
# <details>
# <summary>Answer</summary>
#
# `[1, None, None]`, then `[2, 5, None]`, then `[3, 6, 9]`. Each warp reads from rows that later warps have
# not yet written. On a GPU, which warps are later changes from run to run.
#
# </details>
#
# The gap between the loops has to be written into the kernel. It is a **barrier**, `__syncthreads()`. No
# thread of the block goes past it until all have reached it, and whatever they wrote before it can be seen
# after it. It says nothing about other blocks, which may not even have started.

# %% kernel="kernels/transpose/cuda_2_shared.cu" language="cuda"
# // Transpose: each block turns one tile in shared memory.
# constexpr int TILE = 32, BLOCK_ROWS = 8;
#
# __global__ void shared_kernel(const float* x, float* out, int rows, int cols) {
#     __shared__ float tile[TILE][TILE];
#     int top = blockIdx.y * TILE, left = blockIdx.x * TILE, t = threadIdx.x;
#
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int r = step + threadIdx.y;
#         bool inside = top + r < rows && left + t < cols;
#         tile[r][t] = inside ? x[(top + r) * cols + left + t] : 0.0f;
#     }
#     __syncthreads();  // A thread is about to read what other warps wrote.
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int c = step + threadIdx.y;
#         if (left + c < cols && top + t < rows) out[(left + c) * rows + top + t] = tile[t][c];
#     }
# }
#
# extern "C" void transpose_shared(const float* x, float* out, int rows, int cols) {
#     dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
#     shared_kernel<<<grid, dim3(TILE, BLOCK_ROWS)>>>(x, out, rows, cols);
# }

# %% [markdown]
# `constexpr` is a constant that the compiler knows, and `0.0f` is zero as a `float`. Each of the 256 threads moves
# four elements. Follow `t`, which runs along the warp. In `x` and in `out` it has a stride of 1, so both are
# coalesced. The transpose happens between `tile[r][t]` and `tile[t][c]`.
#
# The two guards differ, because a thread loads one element and stores another. Near an edge it may have
# nothing to load and still have something to store. So neither guard may be an early `return`.

# %%
# Emulator cell: the same on every machine.
show_requests(transpose_shared)

# %% [markdown]
# Four sectors on each side, as in a copy. But a new cost has appeared, where the tile is read.
#
# ## Banks
#
# Shared memory can serve a whole warp at once because it is really 32 memories, called **banks**. Its 4-byte
# words go to them in turn: word 0 to bank 0, word 1 to bank 1, and word 32 to bank 0 again. In one **pass**, which
# NVIDIA calls a **wavefront**, each bank can deliver one word.
#
# If a warp wants $n$ different words from one bank, it needs $n$ passes. That is an $n$-way **bank conflict**, and
# the profiler counts it as $n - 1$ conflicts. Threads that want the *same* word do not conflict: it is read
# once and sent to them all, in a **broadcast**.
#
# > **Predict.** In a tile that is 32 words wide, `tile[r][c]` is word `32 * r + c`. How many passes does a
# > warp need to read a row? A column? What if each row had one more word?
#
# <details>
# <summary>Answer</summary>
#
# A row is one word from each bank: one pass. A column is words `c`, `32 + c`, `64 + c` and so on, all in
# bank `c`: 32 passes. With rows of 33, each step down the column also moves one bank along, so it is one
# pass again.
#
# </details>

# %%
reads = {"a row": [t for t in range(32)]}
for width in (32, 33, 34):
    reads[f"a column, width {width}"] = [t * width for t in range(32)]
viz.banks(reads, "read").at(read="a column, width 32")

# %% [markdown]
# Each column of the picture is a bank. At a width of 32, the whole warp waits at one of them. Choose 33, and the
# words spread along a diagonal. At 34 they reach only the even banks. The number of passes is the greatest common
# divisor of the width and 32, so any odd width works.
#
# An unused column like this is called **padding**. It is the only change in the next version.

# %% kernel="kernels/transpose/cuda_3_padded.cu" language="cuda"
# // Transpose: the same tile, padded so that no two threads of a warp meet in a bank.
# constexpr int TILE = 32, BLOCK_ROWS = 8;
#
# __global__ void padded_kernel(const float* x, float* out, int rows, int cols) {
#     __shared__ float tile[TILE][TILE + 1];  // The spare column spreads a column over all banks.
#     int top = blockIdx.y * TILE, left = blockIdx.x * TILE, t = threadIdx.x;
#
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int r = step + threadIdx.y;
#         bool inside = top + r < rows && left + t < cols;
#         tile[r][t] = inside ? x[(top + r) * cols + left + t] : 0.0f;
#     }
#     __syncthreads();  // A thread is about to read what other warps wrote.
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int c = step + threadIdx.y;
#         if (left + c < cols && top + t < rows) out[(left + c) * rows + top + t] = tile[t][c];
#     }
# }
#
# extern "C" void transpose_padded(const float* x, float* out, int rows, int cols) {
#     dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
#     padded_kernel<<<grid, dim3(TILE, BLOCK_ROWS)>>>(x, out, rows, cols);
# }

# %%
# Emulator cell: the same on every machine.
show_requests(transpose_padded)

# %% [markdown]
# Every request is now as cheap as possible. We can still raise the bytes in flight: each thread asks for only four floats
# before the barrier. With a tile of 64 × 64, it asks for sixteen.

# %% kernel="kernels/transpose/cuda_4_large.cu" language="cuda"
# // Transpose: a larger tile, of which each thread moves 16 elements.
# constexpr int TILE = 64, BLOCK_ROWS = 4;
#
# __global__ void large_kernel(const float* x, float* out, int rows, int cols) {
#     __shared__ float tile[TILE][TILE + 1];
#     int top = blockIdx.y * TILE, left = blockIdx.x * TILE, t = threadIdx.x;
#
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int r = step + threadIdx.y;
#         bool inside = top + r < rows && left + t < cols;
#         tile[r][t] = inside ? x[(top + r) * cols + left + t] : 0.0f;
#     }
#     __syncthreads();  // A thread is about to read what other warps wrote.
#     for (int step = 0; step < TILE; step += BLOCK_ROWS) {
#         int c = step + threadIdx.y;
#         if (left + c < cols && top + t < rows) out[(left + c) * rows + top + t] = tile[t][c];
#     }
# }
#
# extern "C" void transpose_large(const float* x, float* out, int rows, int cols) {
#     dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
#     large_kernel<<<grid, dim3(TILE, BLOCK_ROWS)>>>(x, out, rows, cols);
# }

# %% [markdown]
# The price is 4× the shared memory.

# %%
for side in (32, 64):
    for gpu in ("H100", "T4"):
        print(f"tile of {side}:", threads.occupancy(gpu, 256, shared_bytes=4 * side * (side + 1)))

# %% [markdown]
# With the larger tile, the T4 holds one block fewer on each SM. A tile of 128 × 128 would not compile for any
# card, because a shared array of fixed size is limited to 48 KiB. We will see below how to get more. Before
# timing, we try awkward shapes.

# %%
bench.check("transpose", partial(transpose, transpose_large), language="cuda")

# %% [markdown]
# ## Predict, then measure
#
# > **Predict.** Version 1 asks for 36 sectors where version 2 asks for 8. Will version 2 be 4× as fast?
#
# <details>
# <summary>Answer</summary>
#
# No. In the H100's record they take almost the same time. Version 2 has replaced 32 sectors with 32 passes. And in
# version 1, the block's eight warps read neighbouring columns, so they want the same sectors, which the L1 cache
# can supply.
#
# </details>

# %%
hosts = {
    "1_direct": transpose_direct,
    "2_shared": transpose_shared,
    "3_padded": transpose_padded,
    "4_large": transpose_large,
}
ladder = {version: partial(transpose, host) for version, host in hosts.items()}
report = bench.recorded("transpose", "cuda")  # For a machine with no compiler, which skips the next line.
report = bench.measure("transpose", ladder, language="cuda")

# %%
viz.timings(report)

# %% [markdown]
# Compare the second bar with the third. They differ by one unused column, which in the H100's record makes the
# kernel 1.7× as fast. The larger tile gains another 3% there, and matches `torch.compile`, the faster of
# PyTorch's two transposes.
#
# Can shared memory really cost so much? For 8,192 × 8,192 elements, version 2 makes about two million requests of
# 32 passes each. That is 500,000 passes on each of the H100's 132 SMs. At one pass a clock cycle, and a clock below
# 2 GHz, they take more than 250 µs. That is longer than a whole copy, which is our roof.

# %%
for version in ladder:
    timing = report.timing(version)
    share = timing.rivals["copy"] / timing.time_ms
    print(f"{version:9}{timing.bandwidth_gb_s:6,.0f} GB/s, {share:.0%} of a copy's speed")
print(timing.provenance)

# %% [markdown]
# Once a version is near 100%, stop. Nothing that you do in shared memory can make global memory faster.
#
# ## Ask the hardware
#
# So far, sectors and conflicts have been a model. But the GPU counts both, and NVIDIA's profiler,
# **Nsight Compute**, reads its counters. Here is a whole program to profile, built like
# [chapter 12's](../book/12_threads.md#a-whole-program). It transposes one tile without padding, and back again with it.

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
# __global__ void tile_kernel(float* x, int width) {
#     extern __shared__ float tile[];
#     int r = threadIdx.y, c = threadIdx.x;
#     tile[r * width + c] = x[r * 32 + c];
#     __syncthreads();  // A thread is about to read what other warps wrote.
#     x[r * 32 + c] = tile[c * width + r];
# }
#
# int main() {
#     float host[1024], *x;
#     for (int i = 0; i < 1024; i++) host[i] = i;
#     CHECK(cudaMalloc(&x, sizeof(host)));
#     CHECK(cudaMemcpy(x, host, sizeof(host), cudaMemcpyHostToDevice));
#     for (int width = 32; width <= 33; width++) {
#         tile_kernel<<<1, dim3(32, 32), 32 * width * sizeof(float)>>>(x, width);
#         CHECK(cudaGetLastError());
#         CHECK(cudaMemcpy(host, x, sizeof(host), cudaMemcpyDeviceToHost));  // Waits for the kernel.
#         printf("width %d: %g %g %g\n", width, host[0], host[1], host[2]);
#     }
#     CHECK(cudaFree(x));
# }

# %% [markdown]
# `extern __shared__` declares **dynamic shared memory**, whose size in bytes is the launch's third argument. It can
# exceed 48 KiB, up to the card's limit, if you first call
# `cudaFuncSetAttribute(tile_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)`.
#
# Save the cell as `tile.cu`, without its first line. Nsight Compute's command is `ncu`:
#
# ```bash
# nvcc -O3 -arch=native -lineinfo tile.cu -o tile
# ncu --metrics l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum ./tile
# ncu --metrics l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum ./tile
# ncu --set full -o report ./tile  # A full report, to open in ncu-ui.
# ```
#
# The first metric counts the conflicts of shared loads: we predict 32 warps × 31, and then 0. The second counts
# the sectors of global loads. Here is the same model for our first three transposes, with 1,024 columns.


# %%
def column(width):
    return [t * width for t in range(32)]


row = range(32)
along, down = threads.sectors(row), threads.sectors(column(1024))
modelled = {
    "1_direct": (down, along, 0, 0),
    "2_shared": (along, along, threads.passes(column(32)) - 1, threads.passes(row) - 1),
    "3_padded": (along, along, threads.passes(column(33)) - 1, threads.passes(row) - 1),
}

# %% [markdown]
# Many machines do not permit reading the counters, and `ncu` then says `ERR_NVGPUCTRPERM`. So this cell shows the
# book's record.

# %%
counted = experiments.find("nsight counters").recorded()
print(f"{'':26}modelled  counted")
for version, numbers in modelled.items():
    rows = zip(counted.columns[1:], numbers, counted.rows[version], strict=True)
    for name, model, count in rows:
        print(f"{version} {name:17}{model:8}{count:9.2f}")
print(f"{counted.caption}; {counted.provenance}.")

# %% [markdown]
# The columns agree in every row. The 32 sectors of version 1 become the 31 conflicts of version 2, which vanish in
# version 3. But neither column says that the first two versions take about the same time.
#
# ## A block's sum
#
# Now we can write the `tl.sum` of [chapter 6](../book/06_reductions.md). Each of 256 threads first adds up sixteen
# elements in a register, and puts the result in shared memory. Then we add the upper half of that array onto the
# lower half, until one value is left.

# %% kernel="kernels/sum/cuda_1_tree.cu" language="cuda"
# // Sum: each block adds up 4,096 elements, by halving an array in shared memory. The total must start at 0.
# constexpr int THREADS = 256, CHUNK = 16 * THREADS;
#
# __global__ void tree_kernel(const float* x, float* total, int n) {
#     __shared__ float partial[THREADS];
#     int t = threadIdx.x;
#     float v = 0.0f;
#     for (int step = 0; step < CHUNK; step += THREADS) {
#         int i = blockIdx.x * CHUNK + step + t;
#         v += i < n ? x[i] : 0.0f;
#     }
#
#     partial[t] = v;
#     for (int gap = THREADS / 2; gap > 0; gap /= 2) {
#         __syncthreads();  // Another thread wrote partial[t + gap] in the round before.
#         if (t < gap) partial[t] += partial[t + gap];
#     }
#     if (t == 0) atomicAdd(total, partial[0]);
# }
#
# extern "C" void sum_tree(const float* x, float* total, int n) {
#     tree_kernel<<<(n + CHUNK - 1) / CHUNK, THREADS>>>(x, total, n);
# }

# %% [markdown]
# Each of the eight rounds needs a barrier, since it reads what the round before wrote. The barrier is outside the
# `if`, because every thread must reach it. `atomicAdd` is `tl.atomic_add`.
#
# Within a warp there is a shorter way. A **shuffle** lets each thread read a register of another thread of its warp.
# `__shfl_down_sync(mask, v, delta)` returns the `v` of the thread `delta` places higher. Here is a warp of eight.

# %%
values = [3, 1, 4, 1, 5, 9, 2, 6]
held = values
for delta in (4, 2, 1):
    taken = threads.shuffle_down(held, delta)
    held = [own + other for own, other in zip(held, taken, strict=True)]
print(held)
viz.shuffle_sum(values)

# %% [markdown]
# Follow the arrows into thread 0, which ends with the sum. If there is no thread `delta` places higher, a thread gets
# its own value back, so the grey cells hold wrong sums. That does no harm, because thread 0's result never
# uses them.
#
# A real warp takes five steps. Then the eight warps put one value each in shared memory, and the first warp
# sums those in the same way.

# %% kernel="kernels/sum/cuda_2_shuffle.cu" language="cuda"
# // Sum: warps add by shuffles, and meet once in shared memory. The total must start at 0.
# constexpr int THREADS = 256, WARPS = THREADS / 32, CHUNK = 16 * THREADS;
#
# // All 32 threads of a warp must call this. The first of them gets the sum.
# __device__ float warp_sum(float v) {
#     for (int delta = 16; delta > 0; delta /= 2) v += __shfl_down_sync(0xffffffff, v, delta);
#     return v;
# }
#
# __global__ void shuffle_kernel(const float* x, float* total, int n) {
#     __shared__ float partial[WARPS];
#     int t = threadIdx.x;
#     float v = 0.0f;
#     for (int step = 0; step < CHUNK; step += THREADS) {
#         int i = blockIdx.x * CHUNK + step + t;
#         v += i < n ? x[i] : 0.0f;
#     }
#
#     v = warp_sum(v);
#     if (t % 32 == 0) partial[t / 32] = v;
#     __syncthreads();  // Warp 0 is about to read what the other warps wrote.
#     if (t < 32) {
#         v = warp_sum(t < WARPS ? partial[t] : 0.0f);
#         if (t == 0) atomicAdd(total, v);
#     }
# }
#
# extern "C" void sum_shuffle(const float* x, float* total, int n) {
#     shuffle_kernel<<<(n + CHUNK - 1) / CHUNK, THREADS>>>(x, total, n);
# }

# %% [markdown]
# `__device__` marks a helper that kernels can call. The mask `0xffffffff` has one bit for each thread, and promises
# that all 32 take part. So `t < 32` admits a whole warp, though only eight of its threads have a value.
#
# > **Predict.** How many barriers does a block pass in each version? How much faster will the second be on
# > a long vector?
#
# <details>
# <summary>Answer</summary>
#
# Eight, and one. But in the H100's record the second is no faster. While one block waits at its barriers, the SM's
# other blocks keep the memory busy.
#
# </details>

# %%
sums = {"1_tree": partial(sum_with, sum_tree), "2_shuffle": partial(sum_with, sum_shuffle)}

# %%
# Emulator cell: the same on every machine.
for version, launcher in sums.items():
    with cuda.watch() as watched:
        total = launcher(torch.ones(4096, device=device))
    (launch,) = watched
    print(f"{version}: total {total:.0f}, barriers {launch.barriers},", end=" ")
    print(f"shuffles {launch.shuffles}, shared bytes {launch.shared_bytes:,}")

# %%
sum_report = bench.recorded("sum", "cuda")  # For a machine with no compiler, which skips the next line.
sum_report = bench.measure("sum", sums, language="cuda")

# %%
viz.timings(sum_report)

# %% [markdown]
# Version 2 replaced seven barriers with 45 shuffles: five in each of eight warps, and five more in the first. Yet
# the first two bars are almost the same. In the H100's record, both are within 2% of `torch.compile`. The tree was
# already memory-bound, so the shuffles had nothing to gain.
#
# Expect shuffles to matter where a block loads little and reduces often, as in a softmax over short rows.
#
# ## Break it on purpose
#
# Both of these kernels should reverse 64 numbers. The first has no barrier. The second has one inside its guard.

# %% language="cuda"
# __global__ void hasty_kernel(float* x) {
#     __shared__ float copy[64];
#     int t = threadIdx.x;
#     copy[t] = x[t];
#     x[t] = copy[63 - t];
# }
#
# __global__ void guarded_kernel(float* x, int n) {
#     __shared__ float copy[128];
#     int t = threadIdx.x;
#     if (t < n) {
#         copy[t] = x[t];
#         __syncthreads();
#         x[t] = copy[n - 1 - t];
#     }
# }
#
# extern "C" void no_barrier(float* x) { hasty_kernel<<<1, 64>>>(x); }
# extern "C" void barrier_in_guard(float* x) { guarded_kernel<<<1, 128>>>(x, 64); }

# %% [markdown]
# > **Predict.** Suppose that you had tested the first kernel on a GPU with 32 numbers and 32 threads.
# > Would the test have failed?
#
# <details>
# <summary>Answer</summary>
#
# Very likely not. One warp usually makes all its stores with one instruction, before any of its loads.
# CUDA does not promise that, and with two warps it is a real race.
#
# </details>

# %%
# Emulator cell: the same on every machine.
for broken in (no_barrier, barrier_in_guard):
    try:
        with tilewise.emulate(), warnings.catch_warnings():
            warnings.simplefilter("error", tilewise.KernelWarning)
            broken(torch.arange(64.0, device=device))
    except (tilewise.KernelFault, tilewise.KernelWarning) as fault:
        print(fault, end="\n\n")

# %% [markdown]
# The first report is a race: one thread writes a word and another reads it, with no barrier between them. On a GPU,
# `compute-sanitizer --tool racecheck` looks for these. The second is only a warning, because the threads that skip
# the barrier have ended. If they had more work to do, the kernel could hang or give wrong answers. Guard the
# accesses, never the barrier.
#
# ## What Triton was doing
#
# | You wrote | The compiler supplied |
# |---|---|
# | `tl.arange`, and `num_warps` | which thread holds which lanes |
# | `mask=` | a guard on each load and store |
# | `tl.load` | neighbouring threads on neighbouring addresses, vectorized where safe |
# | `tl.trans`, between a load and a store | an exchange through shared memory, without conflicts, and its barriers |
# | `tl.sum` | sums in registers, then shuffles, then shared memory between the warps |
#
# In [a listing](../book/11_debugging.md#what-the-compiler-made), look for `st.shared`, `bar.sync` and `shfl.sync`.
# In place of padding, Triton usually **swizzles**: it permutes the words within each row. For example, keep
# column `c` of row `r` at `tile[r][c ^ r]`, where `^` is exclusive or.

# %%
viz.banks({c: [32 * r + (c ^ r) for r in range(32)] for c in (0, 5)}, "column")

# %% [markdown]
# A column now lies in all 32 banks, and no space is wasted. Did we gain anything by writing all this by hand?

# %%
for op, size in (("transpose", 8192), ("sum", 2**26)):
    for language in ("triton", "cuda"):
        records = [t for t in bench.recorded(op, language).timings if t.size == size]
        own = [t for t in records if t.provenance.gpu == records[0].provenance.gpu]
        best = min(own, key=lambda t: t.time_ms)
        print(f"{op:10}{language:7}{best.time_ms * 1e3:5.0f} µs, {best.provenance}")

# %% [markdown]
# No. The two sums take the same time, and Triton's transpose, which has vectorized loads, is 3% *faster* than our
# CUDA version. Both languages end at the same roof.
#
# But you now know the reason for Triton's rules. A program can reduce its own block cheaply, and cannot wait for
# another, because `__shared__` and `__syncthreads()` belong to one thread block. Since Hopper, CUDA can also launch
# a few blocks together as a **cluster**, with a common barrier. They can access each other's shared memory, which
# is called **distributed shared memory**.
#
# ## What to remember
#
# - Shared memory belongs to one block. It lets a thread store what another loaded.
# - Put a barrier between a write and another thread's read, and again before the next overwrite. Every
#   thread of the block must reach it.
# - Word $w$ is in bank $w \bmod 32$. Different words in one bank take turns, and an odd width spreads a column.
# - Reduce in registers first, then by shuffles, and through shared memory last.
# - Counts say what to try, `ncu` checks the counts, and only the time says whether it mattered.
#
# ## Exercises
#
# Count passes, fix a loop's barriers, and write a reduction.

# %% [markdown] statement="bank-passes"
# ### Predict the count: Passes through a tile
#
# A shared tile of floats has rows of `width` words, padding included. Thread `t` of a full warp reads
# `tile[t * row_step][t * col_step]`, which is always inside the tile. Write
# `solve(width, row_step, col_step)`, which returns the passes that the request takes. The steps are at
# least 0. Try for a formula: `math.gcd` gives a greatest common divisor.
#
# | `width` | `row_step` | `col_step` | Returns |
# |---|---|---|---|
# | `32` | `0` | `1` | `1` |
# | `32` | `1` | `0` | `32` |
# | `33` | `1` | `1` | `2` |

# %% exercise="bank-passes"
import math


def solve(width, row_step, col_step):
    passes = math.gcd(width, 32)  # Right for a column. What of the rest?
    return passes


tilewise.check("bank-passes", solve)

# %% [markdown] solution="bank-passes"
# <details>
# <summary>Hint 1</summary>
#
# How many words apart are two neighbouring threads? Only that one number matters.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Stepping round 32 banks by that distance, how many different banks do you visit? The threads are spread
# evenly over them. And what if the distance is 0?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A distance $d$ visits $32 / \gcd(d, 32)$ banks, so each has $\gcd(d, 32)$ words to deliver. The exception
# is $d = 0$, where all threads want one word and get a broadcast. The third example is a warning: the
# padding that fixes a column spoils the diagonal. A layout is free of conflicts only for given accesses.
#
# ```python
# import math
#
#
# def solve(width, row_step, col_step):
#     distance = row_step * width + col_step
#     passes = math.gcd(distance, 32) if distance else 1
#     return passes
#
#
# tilewise.check("bank-passes", solve)
# ```
#
# </details>

# %% [markdown] statement="mirror-rows"
# ### Fix it: Mirror the rows
#
# `extern "C" void solve(float* x, int rows, int cols)` should reverse each row of a contiguous matrix, in
# place.
#
# Four blocks take the rows in turn, and each passes its row through shared memory. The code has two
# mistakes to do with barriers, and a GPU would often let both pass. Fix them.
#
# | `x` | `rows` | `cols` | `x` afterwards |
# |---|---|---|---|
# | `[[1, 2, 3]]` | `1` | `3` | `[[3, 2, 1]]` |
# | `[[1, 2], [3, 4]]` | `2` | `2` | `[[2, 1], [4, 3]]` |
#
# **Limits:** 1 ≤ `rows` ≤ 1,000,000; 1 ≤ `cols` ≤ 256; `rows` × `cols` ≤ 1,000,000.
# An input may hold any finite value.

# %% exercise="mirror-rows" magic_args="--check mirror-rows" language="cuda"
# __global__ void mirror_kernel(float* x, int rows, int cols) {
#     __shared__ float line[256];
#     int t = threadIdx.x;
#     for (int row = blockIdx.x; row < rows; row += gridDim.x) {
#         if (t < cols) {
#             line[t] = x[row * cols + t];
#             __syncthreads();
#             x[row * cols + t] = line[cols - 1 - t];
#         }
#     }
# }
#
# extern "C" void solve(float* x, int rows, int cols) {
#     mirror_kernel<<<4, 256>>>(x, rows, cols);
# }

# %% [markdown] solution="mirror-rows"
# <details>
# <summary>Hint 1</summary>
#
# With 100 columns, which threads reach the barrier? Guard the two accesses, and not what lies between them.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Take a fast thread that has finished one row and starts the next. Where does it write first? Has the thread
# that needs the old value there read it yet?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The first barrier keeps a read from coming before its write. The second keeps the next write from coming
# before that read. Any loop that reuses a shared array needs both, as a tiled matmul's does. With two arrays
# used in turn, one barrier an iteration is enough, which is one reason that fast kernels keep several buffers.
#
# ```cuda
# %%cuda --check mirror-rows
# __global__ void mirror_kernel(float* x, int rows, int cols) {
#     __shared__ float line[256];
#     int t = threadIdx.x;
#     for (int row = blockIdx.x; row < rows; row += gridDim.x) {
#         if (t < cols) line[t] = x[row * cols + t];
#         __syncthreads();  // The row must be whole before anyone reads it.
#         if (t < cols) x[row * cols + t] = line[cols - 1 - t];
#         __syncthreads();  // Everyone must have read it before the next row replaces it.
#     }
# }
#
# extern "C" void solve(float* x, int rows, int cols) {
#     mirror_kernel<<<4, 256>>>(x, rows, cols);
# }
# ```
#
# </details>

# %% [markdown] statement="warp-row-max"
# ### Write it: A warp for each row
#
# Store the largest element of each row of `x` in `out[row]`. Define
# `extern "C" void solve(const float* x, float* out, int rows, int cols)`. The matrix is contiguous.
#
# The loads must be coalesced: they may touch **at most 5 sectors for each 32 elements** of a row, counting a
# row's last few as 32. So a thread cannot have a row to itself. The launch below gives each row one warp.
# `fmaxf(a, b)` is the larger of two floats, and `-INFINITY` is below them all.
#
# | `x` | `rows` | `cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 7, 3]]` | `1` | `3` | `[7]` |
# | `[[-4, -2], [5, 0]]` | `2` | `2` | `[-2, 5]` |
#
# **Limits:** 1 ≤ `rows` ≤ 10,000,000; 1 ≤ `cols` ≤ 10,000,000; `rows` × `cols` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="warp-row-max" magic_args="--check warp-row-max" language="cuda"
# __global__ void row_max_kernel(const float* x, float* out, int cols) {
#     // Your kernel.
# }
#
# extern "C" void solve(const float* x, float* out, int rows, int cols) {
#     row_max_kernel<<<rows, 32>>>(x, out, cols);
# }

# %% [markdown] solution="warp-row-max"
# <details>
# <summary>Hint 1</summary>
#
# Let thread `t` take columns `t`, `t + 32`, `t + 64` and so on, and keep the largest in a register. What
# should it hold if the row has no column `t`?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Five shuffles, with `fmaxf` in place of `+`, bring the answer to thread 0. All 32 threads must make them,
# even in a row of three columns.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# With one warp to a row there is no shared memory and no barrier at all. A thread with no element brings
# −∞, the value that cannot win. A zero would be wrong for any row that is all negative. This is the first
# half of a softmax, and for short rows it is how fast ones are written.
#
# ```cuda
# %%cuda --check warp-row-max
# __global__ void row_max_kernel(const float* x, float* out, int cols) {
#     int row = blockIdx.x, t = threadIdx.x;
#     float best = -INFINITY;
#     for (int col = t; col < cols; col += 32) best = fmaxf(best, x[row * cols + col]);
#     for (int delta = 16; delta > 0; delta /= 2) {
#         best = fmaxf(best, __shfl_down_sync(0xffffffff, best, delta));
#     }
#     if (t == 0) out[row] = best;
# }
#
# extern "C" void solve(const float* x, float* out, int rows, int cols) {
#     row_max_kernel<<<rows, 32>>>(x, out, cols);
# }
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Swizzle it.** Change version 2 to use the swizzle above. How many passes do a row and a column take?
#
# <details>
# <summary>Answer</summary>
#
# One each. With either of `r` and `c` fixed, `c ^ r` takes all 32 values as the other does. In the kernel,
# write `tile[r][t ^ r]` and read `tile[t][c ^ t]`.
#
# ```python
# assert threads.passes([32 * 5 + (t ^ 5) for t in range(32)]) == 1
# assert threads.passes([32 * t + (5 ^ t) for t in range(32)]) == 1
# ```
#
# </details>
#
# **A barrier for the grid.** Why is there no `__syncthreads()` for all the blocks of an ordinary launch?
#
# <details>
# <summary>Answer</summary>
#
# Most of them have not started. They need the slots of the running blocks, which would be waiting for them.
# So launch a second kernel. Or use a **cooperative launch**, which accepts only a grid that fits on the GPU all at
# once, and so can offer `grid.sync()`.
#
# </details>
#
# ## Sources
#
# - NVIDIA's [transpose sample](https://github.com/NVIDIA-developer-blog/code-samples/blob/master/series/cuda-cpp/transpose/transpose.cu)
#   is the classic form of this ladder, with a 32 × 32 tile and one column of padding.
# - Its [reduction with shuffles](https://github.com/NVIDIA-developer-blog/code-samples/tree/master/posts/parallel_reduction_with_shfl)
#   compares several ways to finish a sum.
# - NVIDIA's forum on [reading bank conflicts in Nsight Compute](https://forums.developer.nvidia.com/t/shared-memory-bank-conflicts-and-nsight-metric/115731/2),
#   and on [what the counter counts](https://forums.developer.nvidia.com/t/clarification-bank-conflicts-metric-vs-wavefronts-for-shared-memory-lds-128/359822).
# - The manual of [`ncu`](https://docs.nvidia.com/nsight-compute/NsightComputeCli), and NVIDIA's
#   [introduction to clusters](https://nvlabs.github.io/cuda-oxide/advanced/cluster-programming.html).
