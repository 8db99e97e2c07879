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
# # Bytes, FLOPs and the roofline
#
# Suppose that you time your `add` on 25 million elements, and a number comes back. Is it a good number?
# Could a week of tuning make it 10× smaller? The timing alone cannot tell you. But two
# simple counts say how long the kernel *should* take, before you run it.
#
# **You will learn to**
#
# - count a kernel's bytes and its arithmetic, and predict its time from them;
# - read a roofline, and say what limits a kernel;
# - time a kernel correctly, with `triton.testing.do_bench`.
#
# **Time:** about 50 minutes. With a GPU, the timings below are your own. Without one, they are the book's
# records.

# %%
import warnings

import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## Count the work
#
# A GPU keeps its tensors in **global memory**. Papers often call it **HBM** (high-bandwidth memory), after
# the kind of **DRAM**, or memory chip, in an A100 or H100. Arithmetic happens elsewhere, in the SMs. Every
# `tl.load` carries numbers to an SM, and every `tl.store` carries them back. So a kernel has two jobs, and
# we count each.
#
# - **Bytes moved**: all that it loads plus all that it stores. An fp32 element is 4 bytes, and a 16-bit
#   float, or **fp16**, is 2.
# - **FLOPs**: its floating-point operations. One addition or multiplication is one FLOP.
#
# > **Predict.** Adding two fp32 vectors of ten elements moves how many bytes, and takes how many FLOPs?
#
# <details>
# <summary>Answer</summary>
#
# Each element takes two loads and one store, of 4 bytes each, and one addition. That is 120 bytes and
# 10 FLOPs. The store is easy to forget.
#
# </details>
#
# The same count, as a plain loop:

# %%
x = torch.arange(10.0, device=device)
y = torch.full_like(x, 100)
out = torch.empty_like(x)

bytes_moved = flops = 0
for i in range(len(x)):
    a, b = x[i], y[i]  # Two loads.
    out[i] = a + b  # One addition, one store.
    bytes_moved += 3 * x.element_size()
    flops += 1

print(f"{bytes_moved} bytes, {flops} FLOPs")

# %% [markdown]
# The emulator can count for the kernel from [chapter 1](../book/01_grid.md).


# %% kernel="kernels/add/triton_1_block.py::add_kernel"
@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pid = tl.program_id(0)
    offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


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
# Do awkward sizes change the count? Here are four, in blocks of 1,024.

# %%
# Emulator cell: the same on every machine.
traces = {}
for n in (1, 1023, 1025, 100_003):
    x, y = torch.ones(n, device=device), torch.ones(n, device=device)
    with tilewise.emulate() as traces[f"n = {n:,}"]:
        add(x, y)
viz.counts(traces)

# %% [markdown]
# The bytes are exactly $12n$ every time. The FLOPs are $n$ rounded up to whole blocks, because a mask
# stops a lane's loads and stores but not its arithmetic. In a large launch that waste is negligible. The
# ratio of FLOPs to bytes is the kernel's **arithmetic intensity**:
#
# $$
# I = \frac{\text{FLOPs}}{\text{bytes moved}} = \frac{n}{12n} = \frac{1}{12}.
# $$
#
# ## Two speed limits
#
# The hardware has a limit for each job. Its **bandwidth** is the bytes that global memory can move each
# second, given in GB/s ($10^9$ bytes a second). Its **compute rate** is the FLOPs that it can do each
# second, given in TFLOP/s ($10^{12}$ a second).
#
# The vendor's data sheet lists both, but real code seldom reaches either. So we measure them, with a
# large copy and a large matrix product, and call the results the GPU's **ceilings**.

# %%
ceilings = bench.ceilings()
roof = ceilings[0]  # Your GPU's if you have one, otherwise the book's.

print(f"Ceilings {roof.provenance}")
print(f"bandwidth     {roof.bandwidth_gb_s:,.0f} GB/s")
print(f"compute rate  {roof.fp32_tflops:,.1f} TFLOP/s in fp32")

# %% [markdown]
# A GPU works at both jobs at once: while some programs wait for their loads, others compute. At best the
# shorter job hides entirely behind the longer, so
#
# $$
# \text{time} \ge \max\left(\frac{\text{bytes moved}}{\text{bandwidth}},\
# \frac{\text{FLOPs}}{\text{compute rate}}\right).
# $$
#
# > **Predict.** For 25,000,000 elements on this GPU, which of the two is longer? By 2×, 10×, or
# > more than 100×? Write down your time for the kernel.
#
# <details>
# <summary>Answer</summary>
#
# There are 300 MB to move, and only 25 million additions. Moving takes more than 100× as long, on any
# GPU in this book.
#
# </details>

# %%
n = 25_000_000
memory_us = 12 * n / (roof.bandwidth_gb_s * 1e9) * 1e6
compute_us = n / (roof.fp32_tflops * 1e12) * 1e6
predicted_us = max(memory_us, compute_us)

print(f"moving the bytes  {memory_us:8,.1f} µs")
print(f"doing the FLOPs   {compute_us:8,.1f} µs")

# %% [markdown]
# A microsecond (µs) is a millionth of a second. Moving the bytes takes far longer, so `add` is
# **memory-bound**, or bandwidth-bound. If arithmetic were free, it would finish no sooner. A kernel whose
# arithmetic takes longer is **compute-bound**.
#
# ## The roofline
#
# One picture holds this reasoning for every kernel. If each byte brings $I$ FLOPs with it, memory can feed
# at most $I \times \text{bandwidth}$ FLOPs a second. And no kernel can exceed the compute rate. So, in
# FLOPs a second,
#
# $$
# \text{speed} \le \min(I \times \text{bandwidth},\ \text{compute rate}).
# $$
#
# Plotted against the intensity $I$, that is a slope and then a flat top: the **roofline**.

# %%
viz.roofline(ceilings, kernels={"add": traces["n = 100,003"]})

# %% [markdown]
# The solid roof is measured, and the dashed one is the data sheet's. Both axes are logarithmic, so equal
# steps are equal factors. Find the corner, called the **ridge point**.
# It lies at the compute rate divided by the bandwidth. Kernels to its left are memory-bound, and kernels
# to its right are compute-bound. Now find the predicted point of `add`, far down the slope.
#
# Choose another GPU. The roof moves, but the point only slides up or down: **intensity belongs to the
# kernel, and the roof belongs to the GPU**. Switch the arithmetic to fp16. The much higher
# flat top comes from the **tensor cores**, units that multiply small matrices. They add no bandwidth, so
# cannot help `add`. [Chapter 8](../book/08_matmul.md) uses them, on GPUs newer than the T4.
#
# Point at `add` to see two times: a bound from the data sheet, and a prediction from the measured roof.
#
# ## How to time a GPU
#
# Reading Python's clock before and after a call can mislead in three ways.
#
# ### The launch returns before the work is done
#
# A launch is **asynchronous**. The host puts the kernel in a queue, called a **stream**, and continues at
# once. The device runs a stream's kernels in order, and PyTorch uses one stream unless you ask for more.
# You seldom notice the queue, because printing a result makes the host wait.
#
# > **Predict.** You read Python's clock, call `add`, and read the clock again. How does the reading change
# > as $n$ goes from a thousand to tens of millions?
#
# <details>
# <summary>Answer</summary>
#
# Very little. You have timed putting a kernel in the stream, not running it.
#
# </details>

# %%
bench.experiment("asynchrony", add)

# %% [markdown]
# Read down "Python, no wait": the work grows up to 100,000×, and the reading does not follow. In the last
# row it is far below what the bandwidth allows. The next column calls `torch.cuda.synchronize()`, which waits
# for the GPU, before reading the clock again. That includes the host's time to launch.
#
# The last column uses **events**: markers in the stream, which the GPU stamps with the time as it reaches
# them. But an idle GPU stamps the start at once, and then waits for Python to launch, so the wait is timed
# too. To time the kernel alone, this column **keeps the GPU busy** until the kernel and both events are queued.
#
# ### The first call is not like the others
#
# Triton compiles a kernel when it is first launched, and again for each new dtype or `BLOCK_SIZE`. This
# experiment defines `add` afresh, and times its calls one by one.

# %%
bench.experiment("warm-up")

# %% [markdown]
# The first row times the compiler, and would dominate a mean of 100 calls. So **warm up** with some untimed
# calls. Then time many, and take the median, which ignores a few slow ones.
#
# ### The cache remembers the last call
#
# Between global memory and the SMs sits the **L2 cache**, a small, faster memory that keeps recently used
# bytes. A benchmark calls a kernel again and again on the same tensors. If they fit in the cache, every
# call but the first finds them there. So **flush** the cache between calls, by writing to a larger,
# unrelated buffer.

# %%
bench.experiment("cache", add)

# %% [markdown]
# In the first row the tensors fit, and the same kernel looks faster when the cache is left alone. In the
# second they are too large, and flushing makes little difference. Both columns are valid, but our
# prediction was about global memory, so we flush.
#
# A cache may also serve repeated loads within one call, so our rooflines count each byte once. A kernel that
# repeats loads also gets a cross: its place with no cache.
#
# ## Measure it
#
# Together, these steps give the method of the "events" column. It needs only PyTorch and a GPU.
#
# ```python
# def gpu_time_ms(call):
#     scratch = torch.empty(256 * 2**20, dtype=torch.uint8, device="cuda")
#     start = torch.cuda.Event(enable_timing=True)
#     end = torch.cuda.Event(enable_timing=True)
#     times_ms = []
#     for _ in range(60):
#         torch.cuda._sleep(2_000_000)  # Keeps the GPU busy for this many cycles.
#         scratch.zero_()  # Flushes the L2 cache.
#         start.record()
#         call()
#         end.record()
#         torch.cuda.synchronize()  # Waits for both stamps.
#         times_ms.append(start.elapsed_time(end))
#     return torch.tensor(times_ms[10:]).median().item()  # Drops the warm-up.
# ```
#
# `_sleep` is private to PyTorch, and you seldom need it, because Triton supplies a timer: **`do_bench`**. It warms up,
# flushes and uses events. It returns milliseconds: the mean, unless you ask for the median.

# %%
warnings.filterwarnings("ignore", "There is no GPU to time")

x, y = torch.rand(2, 1000, device=device)
time_ms = triton.testing.do_bench(lambda: add(x, y), return_mode="median")
print(f"n = 1,000: {time_ms * 1e3:.1f} µs")

# %% [markdown]
# Without a GPU this prints `nan`: emulated time would mean nothing. With one, compare it with the first row of
# the "events" column. In `do_bench` only the flush keeps the GPU busy, so a launcher that is slower than the
# flush adds host time to the result.
#
# From here on we use `bench.measure`. It times as `gpu_time_ms` does, and shows records when there is no GPU. It
# alternates our kernel with PyTorch's, so that a GPU that slows as it heats affects both equally.

# %%
report = bench.measure("add", add, sizes=[n])
timing = report.timings[0]
measured_us = timing.time_ms * 1e3

print(f"\npredicted  {predicted_us:8,.1f} µs")
print(f"add        {measured_us:8,.1f} µs  ({timing.bandwidth_gb_s:,.0f} GB/s)")
print(f"torch.add  {timing.peer_time_ms * 1e3:8,.1f} µs")

# %% [markdown]
# One division predicted the time closely, and our six lines are as fast as PyTorch: both kernels move the
# same bytes through the same memory. A week of tuning would gain almost nothing.

# %%
viz.roofline(report)

# %% [markdown]
# The measured point is almost on the slope. It uses under 1% of the GPU's compute rate, and is
# still about as fast as an add can be. Judge a kernel by its distance from the roof directly above it.
#
# ### Where the prediction fails
#
# Our formula predicts nanoseconds for 1,000 elements. Here are sizes up to 100,000,000, if they fit
# in memory.

# %%
sweep = bench.measure("add", add, sweep=True)
viz.size_sweep(sweep)

# %% [markdown]
# On the right, the times follow the predicted line: twice the elements, twice the time. On the left they
# leave it and go flat. Even a tiny kernel has to be started, wait for its first load, and be seen to
# finish. Where that fixed cost dominates, a kernel is **launch-bound**. Switch the figure to
# bandwidth to see how little of the memory's speed such a launch uses.

# %%
fixed_us = sweep.timings[0].time_ms * 1e3  # The smallest size is all overhead.
break_even = fixed_us / memory_us * n

print(f"fixed cost: {fixed_us:.1f} µs, as long as adding {break_even:,.0f} elements")
print(f"at n = {n:,}, measured - predicted = {measured_us - predicted_us:+.1f} µs")

# %% [markdown]
# The fixed cost is one reason that the measurement missed the prediction. Another is that our ceiling was
# measured with a copy. A copy's bytes are 50% writes and an add's are 33%, and memory does not serve every
# mixture equally fast. So a point can lie a few percent above the measured roof.
#
# These times leave out the host's **launch overhead**, which the "no wait" column showed. In a Python loop over
# small tensors, the GPU spends most of its time waiting for the next launch.
#
# ## Break it on purpose
#
# A kernel can be far below its roof. Here is the same add, moving the same bytes, with different block sizes.

# %%
bench.experiment("block size", add)

# %% [markdown]
# The smallest blocks are much slower. A GPU starts programs at a limited rate, and holds a limited number
# at once. With a few elements each, they never ask for enough bytes to keep the memory busy. Once the blocks
# reach the roof, their size hardly matters. [Chapter 12](../book/12_threads.md) works out
# how many bytes are enough.
#
# A time far *below* the prediction is a worse sign. Suppose you try a smaller block:


# %%
def hasty_add(x, y):
    out = torch.empty_like(x)
    n = x.numel()
    add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK_SIZE=512)
    return out


# %% [markdown]
# > **Predict.** This would take about half of the predicted time. What is wrong with it?
#
# <details>
# <summary>Answer</summary>
#
# The grid is sized for blocks of 1024, but each program covers 512. About half of the output is never
# written. Nothing is out of bounds, so there is no fault to warn you.
#
# </details>

# %%
try:
    bench.measure("add", hasty_add)
except bench.WrongResult as error:
    print(error)

# %% [markdown]
# `bench.measure` checks the result before it times. `do_bench` does not. When a kernel is far above its
# roof, suspect the timer, the cache or the kernel.
#
# ## What to remember
#
# - Count bytes and FLOPs first. Divide each by its ceiling: the longer time is your prediction.
# - Arithmetic intensity is FLOPs per byte. Left of the ridge point, a kernel is memory-bound.
# - Small launches are launch-bound, and the roofline does not describe them.
# - Check a kernel, then time it: warm up, flush the cache, use events on a busy GPU, and take the median.
#   `do_bench` does the timing for you.
# - A kernel on the slope gets faster only by moving fewer bytes. That is [chapter 4](../book/04_fusion.md).
#
# ## Exercises
#
# In the last two, the judge also counts bytes.

# %% [markdown] statement="predict-the-time"
# ### Predict the count: Either side of the ridge
#
# This kernel does more arithmetic as `STEPS` grows.
#
# ```python
# @triton.jit
# def steps_kernel(x_ptr, y_ptr, out_ptr, STEPS: tl.constexpr):
#     offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
#     x = tl.load(x_ptr + offsets)
#     y = tl.load(y_ptr + offsets)
#     for _ in range(STEPS):
#         x = x * 0.5 + y
#     tl.store(out_ptr + offsets, x)
# ```
#
# Write `solve(n, steps, gb_s, tflops)` in plain Python. The kernel runs on fp32 vectors of `n` elements, on
# a GPU with a bandwidth of `gb_s` GB/s and a compute rate of `tflops` TFLOP/s. Return the bytes moved, the
# FLOPs, and the least time that the roofline allows, in microseconds. `n` is a multiple of 1,024, so no
# mask is needed, and `steps` is at least 1.
#
# | `n` | `steps` | `gb_s` | `tflops` | Returns |
# |---|---|---|---|---|
# | `1024` | `1` | `1000` | `20` | `(12288, 2048, 0.012288)` |
# | `1024` | `500` | `1000` | `20` | `(12288, 1024000, 0.0512)` |


# %% exercise="predict-the-time"
def solve(n, steps, gb_s, tflops):
    bytes_moved = 0
    flops = 0
    time_us = 0.0
    return bytes_moved, flops, time_us


tilewise.check("predict-the-time", solve)

# %% [markdown] solution="predict-the-time"
# <details>
# <summary>Hint 1</summary>
#
# Count for one element. Which lines touch memory, and are they inside the loop? How many operations on
# floats are in one iteration? Arithmetic on offsets is not floating-point.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Work out two times, one for the bytes and one for the FLOPs. A GB/s is $10^3$ bytes a microsecond, and a
# TFLOP/s is $10^6$ FLOPs a microsecond.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The GPU does both jobs at once, so do not add the two times.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The intensity is `steps` / 6, and the GPU in the examples has its ridge point at 20 FLOPs per byte. So
# the first 120 steps are free: the predicted time stays that of a plain add. Past the ridge, it grows in
# proportion to `steps`. A real launch as small as those in the examples would be launch-bound, and take far
# longer than either.
#
# ```python
# def solve(n, steps, gb_s, tflops):
#     bytes_moved = 12 * n  # Two loads and a store, whatever the loop does.
#     flops = 2 * steps * n  # A multiplication and an addition on each iteration.
#     memory_us = bytes_moved / (gb_s * 1e3)
#     compute_us = flops / (tflops * 1e6)
#     time_us = max(memory_us, compute_us)  # The shorter hides behind the longer.
#     return bytes_moved, flops, time_us
#
#
# tilewise.check("predict-the-time", solve)
# ```
#
# </details>

# %% [markdown] statement="block-range"
# ### Write it: Load it once
#
# To quantize floats to 8 bits, you first find the range of each block. Write
# `solve(x, out, n, block_size)`, which sets `out[p]` to the largest value in block `p` of `x` minus the
# smallest. The last block may be short. Move no more bytes than the job needs: **4 for each element of
# `x`, and 4 for each of `out`**.
#
# `x` is a contiguous fp32 vector of length `n`. `block_size` is a power of two from 4 to 1,024, and `out`
# has one fp32 element for each block. You have `tl.max` and `tl.min`, and also `tl.where(condition, a, b)`,
# which takes `a` in the lanes where the condition is true and `b` in the rest.
#
# | `x` | `n` | `block_size` | `out` afterwards |
# |---|---|---|---|
# | `[3, 8, 5, 4, 6, 7]` | `6` | `4` | `[5, 1]` |
# | `[-3, -8, -5]` | `3` | `4` | `[5]` |
#
# **Limits:** 1 ≤ `n` ≤ 1,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="block-range"
import triton
import triton.language as tl


@triton.jit
def range_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    pass  # Your code here.


def solve(x, out, n, block_size):
    grid = (triton.cdiv(n, block_size),)
    range_kernel[grid](x, out, n, BLOCK_SIZE=block_size)


tilewise.check("block-range", solve)

# %% [markdown] solution="block-range"
# <details>
# <summary>Hint 1</summary>
#
# Give each block a program, which stores one number: `tl.store(out_ptr + pid, value)`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The maximum and the minimum need opposite padding. Two loads, each with its own `other`, would give the
# right answer for twice the bytes.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Load once. Then make each padded block from the loaded one with `tl.where`, which touches no memory.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A value that has been loaded can be used any number of times. `tl.where` costs a little arithmetic, and
# this far left of the ridge point there is arithmetic to spare.
#
# The judge counts the bytes that a kernel asks for. On a GPU, a second load of the same block so soon after
# the first would probably come from a cache, and cost less than the count says. Loading once does not depend on that.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def range_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     pid = tl.program_id(0)
#     offsets = pid * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     x = tl.load(x_ptr + offsets, mask=mask, other=float("-inf"))
#     largest = tl.max(x, axis=0)
#     # The minimum needs the opposite padding, which takes no second load.
#     smallest = tl.min(tl.where(mask, x, float("inf")), axis=0)
#     tl.store(out_ptr + pid, largest - smallest)
#
#
# def solve(x, out, n, block_size):
#     grid = (triton.cdiv(n, block_size),)
#     range_kernel[grid](x, out, n, BLOCK_SIZE=block_size)
#
#
# tilewise.check("block-range", solve)
# ```
#
# </details>

# %% [markdown] statement="strided-add"
# ### Move fewer bytes: Bytes that the kernel never sees
#
# `solve(x, y, out, n)` adds two fp32 vectors that need not be contiguous, such as `t[::2]` or a column of
# a matrix. The code below gets the right answer, but the whole call moves up to 28 bytes an element. Bring
# it down to **12**, PyTorch's copies included.
#
# A vector's **stride**, `x.stride(0)`, is the distance in memory from each of its elements to the next,
# counted in elements: 1 if it is contiguous, and 2 for `t[::2]`. The strides of `x` and `y` are from 1 to
# 8, and may differ. `out` is contiguous, and all three have length `n`.
#
# In the examples, `t = torch.arange(12.0)`.
#
# | `x` | `y` | `n` | `out` afterwards |
# |---|---|---|---|
# | `t[::4]` | `t[:3]` | `3` | `[0, 5, 10]` |
# | `t[1:5:2]` | `t[::6]` | `2` | `[1, 9]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="strided-add"
import triton
import triton.language as tl


@triton.jit
def sum_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, x + y, mask=mask)


def solve(x, y, out, n):
    x, y = x.contiguous(), y.contiguous()
    grid = (triton.cdiv(n, 1024),)
    sum_kernel[grid](x, y, out, n, BLOCK_SIZE=1024)


tilewise.check("strided-add", solve)

# %% [markdown] solution="strided-add"
# <details>
# <summary>Hint 1</summary>
#
# The kernel moves 12 bytes an element already. To find the other 16, ask what `.contiguous()` has to do
# when there are gaps between the elements.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Leave the inputs where they are. A kernel gets only a pointer to the first element, so pass it each
# stride as one more argument.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Element `i` of `x` is at `x_ptr + i * x_stride`. The mask still compares `i` with `n`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Each `.contiguous()` is a kernel of PyTorch's that reads 4 bytes an element and writes 4, before ours has
# begun. Count the whole call, not only your own kernel. A multiplication in the address replaces both
# copies.
#
# The gaps still cost time. Memory delivers whole runs of neighbouring bytes, skipped elements included,
# so a strided add is slower than its 12 bytes suggest. But so were the copies.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def sum_kernel(x_ptr, y_ptr, out_ptr, n, x_stride, y_stride, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n  # Counts elements, however far apart they lie.
#     x = tl.load(x_ptr + offsets * x_stride, mask=mask)
#     y = tl.load(y_ptr + offsets * y_stride, mask=mask)
#     tl.store(out_ptr + offsets, x + y, mask=mask)
#
#
# def solve(x, y, out, n):
#     grid = (triton.cdiv(n, 1024),)
#     sum_kernel[grid](x, y, out, n, x.stride(0), y.stride(0), BLOCK_SIZE=1024)
#
#
# tilewise.check("strided-add", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Half the bytes.** You change a large add from fp32 to fp16. What happens
# to its time, and where does its point go on the roofline? What if $n$ is 1,000?
#
# <details>
# <summary>Answer</summary>
#
# The time halves. The intensity doubles to 1/6, so the point moves up the slope, to the right. At
# $n = 1{,}000$ nothing changes, because that launch is launch-bound.
#
# </details>
#
# **Over the ridge.** Multiplying two $m \times m$ fp32 matrices takes $2m^3$ FLOPs. At best, each of the
# three matrices is moved once. From what $m$ is it compute-bound, on a GPU
# whose ridge point is at 20 FLOPs per byte?
#
# <details>
# <summary>Answer</summary>
#
# It moves $12m^2$ bytes, so its intensity is $m/6$, which passes 20 at $m = 120$. Unlike an add's, this
# intensity grows with the size. That is why we measured the compute rate with a large matrix product.
# Moving each matrix only once is the hard part, as [chapter 8](../book/08_matmul.md) shows.
#
# </details>
#
# ## Sources
#
# - [All About Rooflines](https://github.com/jax-ml/scaling-book/blob/main/roofline.md), in the JAX scaling
#   book, takes the same model on to matrix products and to many chips.
# - PyTorch's [CUDA semantics](https://docs.pytorch.org/docs/stable/notes/cuda.html#asynchronous-execution)
#   describes streams and events.
# - A [Triton pull request](https://github.com/triton-lang/triton/pull/1893) shows host time entering the timing of short kernels.
# - [Measurements](../docs/reference/measurements.md) gives this book's method in full.
