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
# # Reductions and races
#
# So far, every element of an output has had one owner. That is why thousands of programs could run in any
# order, without communicating. A sum is different: it has millions of inputs and a single output.
# How can thousands of programs build one number? And when they have, why might the same kernel, on the same
# input and the same GPU, give another answer the next time?
#
# **You will learn to**
#
# - see how a race loses an update, and prevent it with an atomic;
# - sum in passes, at full bandwidth, with the same result on every run;
# - explain why the order of float additions matters;
# - build a histogram and a running total from the same parts.
#
# **Time:** about an hour, after [chapter 5](../book/05_tiles.md).

# %%
import builtins

import numpy as np
import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## Version 1: one program does it all
#
# In plain Python, a sum is a loop with a running total, or **accumulator**.

# %%
x = torch.tensor([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3], device=device)
total = 0.0
for value in x.tolist():
    total += value
print(total)

# %% [markdown]
# It looks as if each addition must wait for the one before. But we may group them as we like. Add the
# elements in pairs, then those sums in pairs, and so on: 1,024 values become one in ten rounds, and within
# a round no addition needs another. `tl.sum`, the reduction that you met in
# [chapter 2](../book/02_masks.md), uses such a tree to share the work among a program's threads.
#
# A block cannot hold millions of elements, though. The simplest fix is a loop *inside* the kernel. One
# program walks along the vector a block at a time, with an accumulator for each lane, and calls `tl.sum` once
# at the end.


# %% kernel="kernels/sum/triton_1_loop.py::sum_loop_kernel"
@triton.jit
def sum_loop_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    totals = tl.zeros((BLOCK_SIZE,), tl.float32)  # One for each lane.
    for start in range(0, n, BLOCK_SIZE):
        offsets = start + tl.arange(0, BLOCK_SIZE)
        totals += tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.store(out_ptr, tl.sum(totals, axis=0))


# %% [markdown]
# The loop's end, `n`, is an ordinary argument, since only a block's size must be known at compile time. The
# masked lanes are added in too, which is why they need `other=0.0`.


# %% kernel="kernels/sum/triton_1_loop.py::as_vector,sum"
def as_vector(x: torch.Tensor, block_size: int) -> torch.Tensor:
    """The elements of x, contiguous and in one row."""
    if x.dtype != torch.float32:
        raise TypeError(f"sum takes fp32, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("sum has no backward pass, so it needs a detached tensor")
    if block_size < 2 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two from 2 up, not {block_size}")
    if x.numel() > 2**31 - block_size:
        raise ValueError(f"32-bit offsets do not reach the end of {x.numel()} elements")
    return x.contiguous().view(-1)


def sum(x: torch.Tensor, block_size: int = 4096) -> torch.Tensor:
    x = as_vector(x, block_size)
    if len(x) == 0:
        return x.new_zeros(())
    out = x.new_empty(())
    sum_loop_kernel[(1,)](x, out, len(x), BLOCK_SIZE=block_size)
    return out


# %% [markdown]
# The book names each launcher after its operation, so this one hides Python's own `sum`. We give each
# version a second name, and restore Python's afterwards.

# %%
loop_sum = sum
bench.check("sum", loop_sum)

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    loop_sum(x, block_size=4)
viz.dataflow(trace)

# %% [markdown]
# Each line of reads is one iteration of the loop, so each lane adds up one column. Everything has the colour of
# one program, which is the problem. A program runs on one SM, so all the other SMs are idle. One SM cannot
# request bytes nearly as fast as the memory can supply them.
#
# ## Break it on purpose
#
# So let us go back to one program for each block. Each sums its own block, which gives a **partial sum**,
# and adds that to the total in memory, just as the Python loop did.


# %% kernel="kernels/sum/hazards.py::racing_kernel"
@triton.jit
def racing_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    total = tl.load(out_ptr)
    tl.store(out_ptr, total + tl.sum(x, axis=0))  # Wrong: total may be out of date by now.


# %% [markdown]
# > **Predict.** We sum a vector of ones with 64 programs of 1,024 lanes, starting from a total of zero. The
# > answer should be 65,536. Will a GPU give exactly that, slightly less, or far less?
#
# <details>
# <summary>Answer</summary>
#
# Far less. A GPU has room for all 64 programs at once, so most of them load the total while it is still zero.
# Each of those then stores 0 + 1,024.
#
# </details>

# %%
bench.experiment("lost updates")

# %% [markdown]
# Each row gives the lowest and the highest answer from 100 launches. With one program the kernel is right, so a
# small test passes. With 64, the H100's record shows just one program's share, every time, and there is no
# error message. So a race need not look random.
#
# To see how, take just two programs, with four elements each. We turn off the emulator's check for races, so
# that it lets them finish.
#
# > **Predict.** Each program loads the total and later stores it. In how many orders can those four steps
# > happen? How many give the right answer?
#
# <details>
# <summary>Answer</summary>
#
# Six, since each load must come before its own store. Only two are right: those in which one program stores
# before the other loads.
#
# </details>

# %%
# Emulator cell: this broken kernel runs on the CPU.
with tilewise.emulator.skip_checks("races"), tilewise.emulate() as racing:
    racing_kernel[(2,)](x, x.new_zeros(()), 8, BLOCK_SIZE=4)
viz.lost_update(racing)

# %% [markdown]
# Time runs down the page, with the total in the middle. Both programs load 0. Program 0 stores its 9, and
# then program 1 stores a total that was computed from the old value, so the 9 is gone. This is a
# **lost update**, a common kind of race. Try the other orders. Nothing in the kernel chooses among them.
#
# A test on a GPU sees only the order that happened. The emulator asks whether any other order could have
# mattered, so with its check on, two programs are enough to find the fault every time.

# %%
# Emulator cell: this broken kernel runs on the CPU.
try:
    with tilewise.emulate():
        racing_kernel[(2,)](x, x.new_zeros(()), 8, BLOCK_SIZE=4)
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# ## Version 2: an atomic
#
# The update is lost in the gap between the load and the store. An **atomic** has no gap. `tl.atomic_add` sends
# a value to the memory, which does the load, the addition and the store as one step, a **read-modify-write**.
# If several arrive for one element, they run one at a time.


# %% kernel="kernels/sum/triton_2_atomic.py::sum_atomic_kernel,sum"
@triton.jit
def sum_atomic_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.atomic_add(out_ptr, tl.sum(x, axis=0), sem="relaxed")


def sum(x: torch.Tensor, block_size: int = 4096) -> torch.Tensor:
    x = as_vector(x, block_size)
    out = x.new_zeros(())  # The kernel adds to whatever is there.
    if len(x) > 0:
        grid = (triton.cdiv(len(x), block_size),)
        sum_atomic_kernel[grid](x, out, len(x), BLOCK_SIZE=block_size)
    return out


# %%
atomic_sum = sum
bench.check("sum", atomic_sum)

# %% [markdown]
# The output must now start at zero, and zeroing it is a small launch of its own. The kernel cannot do that job,
# because no program knows whether it is the first.
#
# By default an atomic also waits for the program's earlier loads and stores, so that it can tell another
# program "my results are ready". A sum sends no such signal, and `sem="relaxed"` skips the wait.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    atomic_sum(x[:8], block_size=4)
viz.lost_update(trace)

# %% [markdown]
# Two orders are left, and both give 31. The atomic has not chosen an order. It has only made sure that no
# update is lost, whichever comes first. With small whole numbers, the order makes no difference.
#
# ## The order of addition
#
# With floats, the order matters. An fp32 number has 24 significant bits, and every sum is rounded to fit them.
#
# > **Predict.** In fp32, what is $(10^8 + 1) - 10^8$? And $(10^8 - 10^8) + 1$?
#
# <details>
# <summary>Answer</summary>
#
# 0, and 1. Near $10^8$ the fp32 numbers are 8 apart, so adding 1 changes nothing.
#
# </details>

# %%
big, one = np.float32(1e8), np.float32(1)
print((big + one) - big, (big - big) + one)

# %% [markdown]
# So float addition is not **associative**: the grouping changes the result. Our atomics arrive in whatever
# order the programs finish, and each order rounds differently. We can imitate that on the CPU, by adding the
# same partial sums in shuffled orders. The last element of `np.cumsum` is a sum taken strictly left to right.

# %%
rng = np.random.default_rng(0)
partials = rng.standard_normal((4096, 256), dtype=np.float32).sum(axis=1)
for _ in range(4):
    print(f"{np.cumsum(rng.permutation(partials))[-1]:.5f}")
print(f"{partials.sum(dtype=np.float64):.5f} in 64 bits")

# %% [markdown]
# The first digits agree, and the last do not. None of these answers is a bug. But a result that changes from
# run to run is a problem: a training run cannot be repeated exactly, and you cannot tell whether an edit
# changed the output. A kernel that gives the same bits every time is **deterministic**.
# `torch.use_deterministic_algorithms(True)` makes PyTorch's own operations use such kernels, or raise an error
# if they have none. It does not check yours.
#
# The order also decides how large the error is. Here are $2^{24}$ random numbers between 0 and 1, added one by
# one and then as a tree.

# %%
level = rng.random(2**24, dtype=np.float32)
print(f"in 64 bits: {level.sum(dtype=np.float64):11,.1f}")
print(f"one by one: {np.cumsum(level)[-1]:11,.1f}")
while len(level) > 1:
    level = level[0::2] + level[1::2]
print(f"as a tree:  {level[0]:11,.1f}")

# %% [markdown]
# The plain loop is wrong by hundreds, and the tree by less than 1. Late in the loop, the total is so large that
# fp32 numbers are 0.5 apart, so every addition rounds away most of an element's digits. The tree, also called
# **pairwise summation**, adds numbers of similar size, and each element goes through only 24 additions. With
# fewer bits the loop fails much sooner, so kernels keep fp32 accumulators even for fp16 inputs.
#
# ## Version 3: partial sums, in passes
#
# To get the same order every time, give every result one owner again. Each program stores its partial sum in a
# place of its own. That leaves a much shorter vector to be summed, and we have a kernel for that: the same one.
# Each launch is a **pass** over what is left, and the last pass leaves one number.


# %% kernel="kernels/sum/triton_3_partials.py::sum_partials_kernel,sum"
@triton.jit
def sum_partials_kernel(x_ptr, partials_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.store(partials_ptr + pid, tl.sum(x, axis=0))


def sum(x: torch.Tensor, block_size: int = 8192) -> torch.Tensor:
    x = as_vector(x, block_size)
    if len(x) == 0:
        return x.new_zeros(())
    while True:
        programs = triton.cdiv(len(x), block_size)
        partials = x.new_empty(programs)
        sum_partials_kernel[(programs,)](x, partials, len(x), BLOCK_SIZE=block_size, num_warps=8)
        if programs == 1:
            return partials[0]
        x = partials


# %%
partials_sum = sum
bench.check("sum", partials_sum)

# %% [markdown]
# Why launch again, rather than have one program wait for the others? Because they may not have started. A GPU
# holds a limited number of programs at a time, so a waiting program could block the ones that it waits for,
# forever. That is a **deadlock**. But launches in one stream run in order, and PyTorch uses one stream unless
# you ask for more. So **the end of a launch is the safe place to wait for every program**.
#
# The launch option `num_warps=8` is new. A **warp** is 32 threads, and a program gets four warps unless you
# ask otherwise. This block is large, so we share it among twice as many.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    partials_sum(x, block_size=4)
viz.dataflow(trace)

# %% [markdown]
# The three numbers that the first launch writes are the three that the second reads. It is the tree again,
# with a whole block meeting at each branch. Its shape depends only on `n` and the block size, and not on which
# program runs first. Does a GPU agree?

# %%
bench.experiment("repeated sums")

# %% [markdown]
# Look at the last column. The passes give one answer, and the atomics give many.
# Deterministic does not mean exact, though, nor equal to PyTorch's sum, which uses another tree. That is why
# `bench.check` compares with a 64-bit sum, and has a tolerance that grows with $n$.

# %%
ladder = {"1_loop": loop_sum, "2_atomic": atomic_sum, "3_partials": partials_sum}
sum = builtins.sum  # The ladder is complete, so Python's own comes back.

# %% [markdown]
# ## Predict, then measure
#
# > **Predict.** For $n = 2^{26}$ and blocks of $8{,}192 = 2^{13}$, how many launches does version 3 make?
# > What share do the partial sums add to the bytes? And how long should it all take, at 3,000 GB/s?
#
# <details>
# <summary>Answer</summary>
#
# Two: $2^{26}$ elements become $2^{13}$, and those become one. Each partial sum is stored once and loaded once,
# which adds 2 parts in 8,192. So the time is that of reading 268 MB, about 90 µs, plus a few µs for the
# launches.
#
# </details>

# %%
# Emulator cell: the same on every machine.
ones = torch.ones(2**20, device=device)
print("           launches  programs  bytes an element")
for version, launcher in ladder.items():
    with tilewise.emulate() as trace:
        launcher(ones)
    counts = trace.counts
    print(f"{version:10} {len(trace.launches):8} {counts.programs:9} {counts.bytes_moved / len(ones):17.3f}")

# %% [markdown]
# The three versions move almost the same bytes, but the first has only one program. The count leaves out
# version 2's zeroing, which is PyTorch's launch. The times below include it.

# %%
report = bench.measure("sum", ladder, sweep=True)
for version in ladder:
    timing = report.timing(version)
    print(
        f"{version:10} {timing.time_ms * 1e3:7,.0f} µs {timing.bandwidth_gb_s:6,.0f} GB/s"
        f" {timing.speedup:6.3f} × the speed of {timing.peer}"
    )
print(f"A copy moves {report.ceilings_for(timing).bandwidth_gb_s:,.0f} GB/s; {timing.provenance}.")

# %% [markdown]
# Versions 2 and 3 come close to the bandwidth of a copy, and to `torch.sum`. Thousands of atomics on one element
# cost little, because each comes after a whole block of loads. The second pass costs about as much as the
# atomics and their zeroing, so here determinism is nearly free. The loop moves the same bytes, but in the
# H100's record it takes over 250× as long.

# %%
viz.roofline(report)

# %% [markdown]
# A sum does one FLOP for four bytes, so it is memory-bound. Two versions share a point just under the roof, and
# the loop is far below it. The roof is the limit of the *whole* GPU, and a kernel can reach it only with enough
# programs to keep every SM busy.

# %%
viz.size_sweep(report).at(show="against PyTorch")

# %% [markdown]
# Here each speed is a multiple of `torch.sum`'s. The loop falls behind as the vector grows, but look at the left
# end. For a few thousand elements one program is enough, and version 2 is slowest, because it needs a second
# launch to zero its output. The next chapter has thousands of short sums, and gives each to a single program.
#
# When a ratio jumps, look at both of its times. In the H100's record, the peak at 65,536 elements comes from
# `torch.sum`, which took longer there than for a vector 16× as long. The stronger rival is `torch.compile`, the
# dashed line. Our best version has between 0.87× and 1.02× its speed.
#
# ## A histogram
#
# A **histogram** counts how often each value occurs. In Python, it is `bins[value] += 1` for every element.
# Now the data decides where a lane writes, so we cannot give each output an owner in advance. That is what
# atomics are for, and since integers are added exactly, their order does no harm. Our values are bytes, so
# there are 256 bins.


# %% kernel="kernels/sum/histogram.py::count_each_kernel"
@triton.jit
def count_each_kernel(x_ptr, bins_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask, other=0).to(tl.int32)
    tl.atomic_add(bins_ptr + x, 1, mask=mask, sem="relaxed")


# %% [markdown]
# The atomic takes a block of pointers, and it is right even when several lanes name the same bin. But those
# lanes must take turns, and so must every other program's. This waiting is called **contention**. The fix is
# **privatization**: each program counts into its own private bins, on the chip, and sends only the result.
# `tl.histogram` does that counting.


# %% kernel="kernels/sum/histogram.py::count_block_kernel,histogram"
@triton.jit
def count_block_kernel(x_ptr, bins_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask, other=0).to(tl.int32)
    counts = tl.histogram(x, 256, mask=mask)  # Unmasked, the padding would count as zeros.
    tl.atomic_add(bins_ptr + tl.arange(0, 256), counts, mask=counts > 0, sem="relaxed")


def histogram(x: torch.Tensor, kernel: triton.JITFunction = count_block_kernel) -> torch.Tensor:
    if x.dtype != torch.uint8:
        raise TypeError(f"histogram takes uint8, whose every value has a bin, not {x.dtype}")
    n = x.numel()
    if n >= 2**31:
        raise ValueError(f"32-bit counts do not reach {n}")
    bins = torch.zeros(256, dtype=torch.int32, device=x.device)
    if n > 0:
        kernel[(triton.cdiv(n, 4096),)](x.contiguous(), bins, n, BLOCK_SIZE=4096)
    return bins


# %% [markdown]
# > **Predict.** How many atomic additions does each kernel make for a block of 4,096 random bytes? And for a
# > block of a black image, where every byte is 0?
#
# <details>
# <summary>Answer</summary>
#
# The first makes 4,096 either way, but for the black image they all queue for one bin. The second makes at
# most 256, and for the black image just one.
#
# </details>

# %%
# Emulator cell: the same on every machine.
noise = torch.from_numpy(rng.integers(256, size=4096, dtype=np.uint8)).to(device)
for name, image in {"noise": noise, "black": 0 * noise}.items():
    for kernel in (count_each_kernel, count_block_kernel):
        with tilewise.emulate() as trace:
            bins = histogram(image, kernel)
        assert bins.tolist() == image.bincount(minlength=256).tolist()
        print(f"{name}, {kernel.__name__:18} atomic additions: {trace.counts.stored:,}")

# %% [markdown]
# Both kernels are right on both images. Here is what those additions cost on a GPU.

# %%
bench.experiment("histogram contention")

# %% [markdown]
# Read across first: counting by blocks is many times faster. Then read down the first column of times. The
# bytes, the programs and the number of atomics are the same in every row. A single bin is by far the slowest,
# because every atomic waits for the same element.
#
# Even the address of the bins matters. In the first row they start at a multiple of 1,024 bytes, and in the last,
# 512 bytes later. On the book's H200 that halves the time. When a kernel's speed depends on its data, time it on
# data like your own.
#
# ## A scan
#
# A **scan**, or **prefix sum**, keeps every running total, and not just the last: `[3, 1, 4]` becomes
# `[3, 4, 8]`. PyTorch calls it `cumsum`. Parallel code uses it to assign positions. Scan the lengths of some
# sequences, and you know where each ends when they are packed into one tensor.
#
# `tl.cumsum` scans a block. What a program lacks is its **carry**, the total of all the blocks before its own.
#
# > **Predict.** Our `x`, in blocks of four, has the partial sums 9, 22 and 8. What are the three carries?
# > Which operation makes them from the partial sums?
#
# <details>
# <summary>Answer</summary>
#
# 0, 9 and 31. They are a scan of the partial sums, shifted by one place. That is an **exclusive** scan: each
# total leaves out its own element.
#
# </details>
#
# So a long scan is a sum of each block, a short scan of those sums, and a scan of each block from its carry.
# For the short scan, the launcher calls itself.


# %% kernel="kernels/scan/triton_1_carry.py::block_sums_kernel,scan_kernel,scan"
@triton.jit
def block_sums_kernel(x_ptr, sums_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.store(sums_ptr + pid, tl.sum(x, axis=0))


@triton.jit
def scan_kernel(x_ptr, carries_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask, other=0.0)
    carry = tl.load(carries_ptr + pid - 1, mask=pid > 0, other=0.0)  # Nothing comes before block 0.
    tl.store(out_ptr + offsets, carry + tl.cumsum(x, axis=0), mask=mask)


def scan(x: torch.Tensor, block_size: int = 2048) -> torch.Tensor:
    if x.dtype != torch.float32:
        raise TypeError(f"scan takes fp32, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("scan has no backward pass, so it needs a detached tensor")
    if x.dim() != 1 or len(x) > 2**31:
        raise ValueError(f"scan takes a vector of up to 2**31 elements, not shape {tuple(x.shape)}")
    if block_size < 2 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two from 2 up, not {block_size}")
    x, n = x.contiguous(), len(x)
    programs = triton.cdiv(n, block_size)
    carries, out = x.new_empty(programs), x.new_empty(n)
    if programs > 1:
        block_sums_kernel[(programs,)](x, carries, n, BLOCK_SIZE=block_size)
        carries = scan(carries, block_size)
    if programs > 0:
        scan_kernel[(programs,)](x, carries, out, n, BLOCK_SIZE=block_size)
    return out


# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    scan(x, block_size=4)
viz.dataflow(trace)

# %% [markdown]
# Follow the 31. The second launch makes it from 9 and 22, and in the third, program 2 loads it as its carry.
# Program 0's carry is a masked load, which gives it 0. No program ever waits for another.
#
# > **Predict.** A scan must move 8 bytes an element, like a copy. About how many does ours move?
#
# <details>
# <summary>Answer</summary>
#
# Twelve. The input is loaded twice, once for the sums and once for the scan. So ours will take at least 1.5× as
# long as a perfect scan.
#
# </details>

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    scan(ones)
print(f"{trace.counts.bytes_moved / len(ones):.2f} bytes an element")

# %% [markdown]
# The small excess is the sums and the carries. A scan can load its input only once, by **decoupled look-back**.
# Each program publishes its block's sum with an atomic. It then adds up the sums of earlier blocks, back to the
# nearest one that has published its whole running total. It waits only for programs that have already started,
# so there is no deadlock. Our second version, `kernels/scan/triton_2_lookback.py`, does this.

# %%
from tilewise.kernels.scan import triton_2_lookback

scans = bench.measure("scan", {"1_carry": scan, "2_lookback": triton_2_lookback.scan})
timing = scans.timing("1_carry")
bytes_per_us = scans.ceilings_for(timing).bandwidth_gb_s * 1e3

print("             bytes  predicted   measured")
for name, each, time_ms in [
    ("1_carry", 12, timing.time_ms),
    ("2_lookback", 8, scans.timing("2_lookback").time_ms),
    (timing.peer, 8, timing.peer_time_ms),
]:
    print(f"{name:12} {each:5} {each * timing.size / bytes_per_us:7,.0f} µs {time_ms * 1e3:7,.0f} µs")
print(f"At {timing.case}, {timing.provenance}.")

# %% [markdown]
# In the H100's record, each of ours takes about what its bytes predict, and look-back is 1.4× as fast as
# `torch.cumsum`. But it is hard to get right, and its last bits can vary between runs. So begin with separate
# launches, and count bytes to see what you could gain.
#
# ## What to remember
#
# - Load, add and store is a race when two programs do it to one element. It passes any test that has only one
#   program.
# - An atomic loses no update, but its order can vary. Zero its output first.
# - Float addition is not associative. For the same bits on every run, store partial results and launch again.
# - Reduce within a program first, so that few atomics contend.
# - The end of a launch is the safe place for programs to wait for one another.
# - Bytes set the limit only if there are enough programs to keep the GPU busy.
#
# ## Exercises
#
# Write a reduction, fix a race, and use a scan.

# %% [markdown] statement="sum-of-squares"
# ### Write it: Sum of squares
#
# Training loops watch the gradient's length, or norm, whose square is the sum of the squares of its elements.
# Write `solve(x, out, n)`, which sets `out[0]` to that sum for a contiguous fp32 vector of length `n`.
# `out` has one element, and starts as NaN.
#
# Use atomics or passes, as you like, but kernels must do all of the arithmetic: the judge refuses an answer
# that finishes with PyTorch's `partials.sum()`. PyTorch may make tensors, and zero them.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[3, -4]` | `2` | `[25]` |
# | `[1, 1, 2, 0, 0.5]` | `5` | `[6.25]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# Input values run from −10¹⁵ to 10¹⁵.

# %% exercise="sum-of-squares"
import triton
import triton.language as tl


@triton.jit
def squares_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(x, out, n):
    pass  # Your code here.


tilewise.check("sum-of-squares", solve)

# %% [markdown] solution="sum-of-squares"
# <details>
# <summary>Hint 1</summary>
#
# Square the block in registers, just before `tl.sum`. There is no need to store the squares.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# An atomic adds to what is already there, so call `out.zero_()` first.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# If you use passes, only the first of them may square.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The squaring fuses into the reduction at no cost: this moves 4 bytes an element, where
# `(x * x).sum()` stores the squares and loads them again. The padding is still zero after it is squared,
# so `other=0.0` is right.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def squares_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
#     tl.atomic_add(out_ptr, tl.sum(x * x, axis=0), sem="relaxed")
#
#
# def solve(x, out, n):
#     out.zero_()  # The kernel adds to whatever is there.
#     squares_kernel[(triton.cdiv(n, 1024),)](x, out, n, BLOCK_SIZE=1024)
#
#
# tilewise.check("sum-of-squares", solve)
# ```
#
# </details>

# %% [markdown] statement="column-totals"
# ### Fix it: Column totals that lose rows
#
# `solve(x, out, n_rows, n_cols)` should set `out[j]` to the sum of column `j` of `x`. That is how the
# gradient of a bias is found, with one row for each example in a batch. The code below is right for small
# batches, and wrong for large ones. Fix it.
#
# `x` is a contiguous fp32 matrix. `out` starts as NaN. On a tile, `tl.sum(tile, axis=0)` adds the rows
# together, and leaves one number for each column.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 2, 3], [10, 20, 30]]` | `2` | `3` | `[11, 22, 33]` |
# | `[[1], [2], [-4]]` | `3` | `1` | `[-1]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 1,000,000; 1 ≤ `n_cols` ≤ 1,000,000; `n_rows` × `n_cols` ≤ 1,000,000.
# Input values run from −10³⁰ to 10³⁰.

# %% exercise="column-totals"
import triton
import triton.language as tl


@triton.jit
def column_totals_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
    tile = tl.load(x_ptr + rows[:, None] * n_cols + cols[None, :], mask=mask, other=0.0)
    so_far = tl.load(out_ptr + cols, mask=cols < n_cols)
    tl.store(out_ptr + cols, so_far + tl.sum(tile, axis=0), mask=cols < n_cols)


def solve(x, out, n_rows, n_cols):
    out.zero_()
    grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
    column_totals_kernel[grid](x, out, n_rows, n_cols, BLOCK=32)


tilewise.check("column-totals", solve)

# %% [markdown] solution="column-totals"
# <details>
# <summary>Hint 1</summary>
#
# Which programs store to `out[0]`? From what number of rows is there more than one?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Either make the load, the addition and the store a single step, or give each column a single owner.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# `tl.atomic_add` takes a block of pointers, a block of values and a mask, just as `tl.store` does.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# All the tiles in one column of the grid add to the same elements, so updates were lost as soon as there
# were more than 32 rows. An atomic fixes that in one line. The other fix is a grid with one axis, in which
# each program loops down its own columns. That gives the same bits on every run, but has few programs when
# the matrix is narrow. [Chapter 9](../book/09_layernorm.md) meets this choice again.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def column_totals_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
#     cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
#     mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
#     tile = tl.load(x_ptr + rows[:, None] * n_cols + cols[None, :], mask=mask, other=0.0)
#     tl.atomic_add(out_ptr + cols, tl.sum(tile, axis=0), mask=cols < n_cols, sem="relaxed")
#
#
# def solve(x, out, n_rows, n_cols):
#     out.zero_()
#     grid = (triton.cdiv(n_rows, 32), triton.cdiv(n_cols, 32))
#     column_totals_kernel[grid](x, out, n_rows, n_cols, BLOCK=32)
#
#
# tilewise.check("column-totals", solve)
# ```
#
# </details>

# %% [markdown] statement="split-by-sign"
# ### Write it: Split by sign
#
# Write `solve(x, out, n)`, which copies the negative elements of `x` to the front of `out`, and the others
# behind them. Within each group the order must stay as it was. Zero is not negative.
#
# Both tensors are contiguous fp32 vectors of length `n`. Kernels must do all of the arithmetic, so leave
# out PyTorch's `sum` and `cumsum`. This is the hardest exercise so far: expect to write two kernels.
# `condition.to(tl.int32)` turns a block of booleans into ones and zeros.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[3, -1, 4, -5, -2]` | `5` | `[-1, -5, -2, 3, 4]` |
# | `[2, 0, -7]` | `3` | `[-7, 2, 0]` |
#
# **Limits:** 1 ≤ `n` ≤ 1,000,000.
# An input may hold any finite value.

# %% exercise="split-by-sign"
import torch
import triton
import triton.language as tl


def solve(x, out, n):
    pass  # Your code here, and your kernels above.


tilewise.check("split-by-sign", solve)

# %% [markdown] solution="split-by-sign"
# <details>
# <summary>Hint 1</summary>
#
# A negative element's place is the number of negative elements before it. That is a scan of ones and zeros.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Let a first kernel count the negative elements in each block. With blocks of 1,024 there are fewer than
# 1,024 counts, so each program of the second kernel can load them all, and add up those before its own.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# If `before` negative elements precede the one at `offset`, then `offset - before` others do. So an element
# that is not negative goes to `total + offset - before`, where `total` counts all the negative ones.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The scan gives every element a place of its own, so the stores need no atomics, although each program
# writes to parts of `out` that depend on the data. Taking places from an atomic counter would separate the
# groups too, but in no fixed order. Split on each bit of an unsigned integer in turn, from the lowest, and
# you have a radix sort.
#
# ```python
# import torch
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def count_negative_kernel(x_ptr, counts_ptr, n, BLOCK_SIZE: tl.constexpr):
#     pid = tl.program_id(0)
#     offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     negative = mask & (tl.load(x_ptr + offsets, mask=mask) < 0)
#     tl.store(counts_ptr + pid, tl.sum(negative.to(tl.int32), axis=0))
#
#
# @triton.jit
# def split_kernel(x_ptr, counts_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     pid, lanes = tl.program_id(0), tl.arange(0, BLOCK_SIZE)
#     counts = tl.load(counts_ptr + lanes, mask=lanes < tl.num_programs(0), other=0)
#     total = tl.sum(counts, axis=0)
#     carry = tl.sum(tl.where(lanes < pid, counts, 0), axis=0)
#
#     offsets = pid * BLOCK_SIZE + lanes
#     x = tl.load(x_ptr + offsets, mask=offsets < n)
#     negative = (x < 0).to(tl.int32)
#     before = carry + tl.cumsum(negative, axis=0) - negative  # Not counting the element itself.
#     places = tl.where(x < 0, before, total + offsets - before)
#     tl.store(out_ptr + places, x, mask=offsets < n)
#
#
# def solve(x, out, n):
#     programs = triton.cdiv(n, 1024)  # At most 977, so the counts fit in one block.
#     counts = torch.empty(programs, dtype=torch.int32, device=x.device)
#     count_negative_kernel[(programs,)](x, counts, n, BLOCK_SIZE=1024)
#     split_kernel[(programs,)](x, counts, out, n, BLOCK_SIZE=1024)
#
#
# tilewise.check("split-by-sign", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **A maximum.** You change version 2 to find the largest element, with `tl.max` and `tl.atomic_max`. What else
# must change? Is it deterministic?
#
# <details>
# <summary>Answer</summary>
#
# Both `other` and the output's first value must be $-\infty$, or a vector of negative numbers gives 0. And it
# is deterministic, since a maximum never rounds. Atomics change a result only where the order can.
#
# </details>
#
# **Zero it in the kernel.** To save a launch, a colleague has program 0 store a zero before its atomic. Program
# 0 usually starts first. What can happen?
#
# <details>
# <summary>Answer</summary>
#
# Another program's atomic can land before the zero does, and is overwritten. It is a lost update again, and a
# worse one, because it is rare enough to pass the tests.
#
# </details>
#
# **An odd length.** In the book's records (`tilewise bench sum --recorded`), version 1 sums $2^{26} - 1$
# elements 2.6× as fast as $2^{26}$. Yet an odd length prevents vectorized loads, which move four elements per
# instruction. What limits a single program, if not bandwidth?
#
# <details>
# <summary>Answer</summary>
#
# Latency. A load takes a long time to return, and no other program fills that time. So what matters is how many
# loads a thread issues before it needs the first. The GPU's instructions (SASS) show the difference, with
# Triton 3.6 on the H100. For the round length, a thread issues its eight vectorized loads two at a time, and so
# waits four times in each iteration. For the odd length, it issues nearly all of its 32 single loads at once.
# [Chapter 12](../book/12_threads.md) explains this with Little's law.
#
# </details>
#
# ## Sources
#
# - PyTorch's [`use_deterministic_algorithms`](https://docs.pytorch.org/docs/stable/generated/torch.use_deterministic_algorithms.html)
#   lists its own operations that can differ from run to run.
# - Merrill and Garland's [Single-pass Parallel Prefix Scan with Decoupled Look-back](https://research.nvidia.com/publication/single-pass-parallel-prefix-scan-decoupled-look-back)
#   describes the look-back scan in NVIDIA's CUB library.
# - The choices for `sem` are described with `tl.atomic_add`, in `triton/language/core.py`.
