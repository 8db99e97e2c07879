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
# # Profiling
#
# `torch.softmax` takes 110 µs on an H100, for 8,192 rows of 4,096 fp16 scores. An H200 has about 1.4× the
# bandwidth, and a softmax should be memory-bound, so we expect it to be faster there. It takes 110 µs. Why?
#
# A timer cannot say, and neither can a count of bytes. We need a **profiler**: a tool that records what a program
# did while it ran. We will use two. One finds the kernel that matters, and the other finds what limits it.
#
# **You will learn to**
#
# - find a model's slowest kernel, and the GPU's idle time, with `torch.profiler`;
# - read Nsight Compute's speed of light, memory counters, occupancy and stall reasons;
# - test a diagnosis by changing one thing at a time;
# - remove launch overhead with a CUDA graph, and overlap small kernels with streams.
#
# **Time:** about 55 minutes. The profiles below are records, so you need no GPU. With one, leave out
# `recorded_on` to profile your own card, which may have another limit. The counters also need `ncu`.

# %%
import os
import warnings

import torch
from torch import nn

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
from tilewise.kernels.softmax.triton_1_row import softmax, softmax_row_kernel

# %% [markdown]
# ## First, is it slow?
#
# Start with [chapter 3](../book/03_roofline.md)'s timer, and with a time to compare against. A softmax must read
# its input once and write its output once. A copy moves the same bytes.

# %%
warnings.filterwarnings("ignore", "There is no GPU to time")

scores = torch.randn(8192, 4096, dtype=torch.float16, device=device)
for name, call in [("copy", scores.clone), ("torch.softmax", lambda: torch.softmax(scores, -1))]:
    print(f"{name:14} {triton.testing.do_bench(call, return_mode='median') * 1e3:6.1f} µs")

# %% [markdown]
# Without a GPU that prints `nan`. Here is the same measurement on our two cards.

# %%
for card in ("H100", "H200"):
    print(bench.experiment("softmax and copy", recorded_on=card), end="\n\n")

# %% [markdown]
# The copy gains from the faster memory, and the softmax gains nothing. On the H200 it takes 2.9× as long as the
# copy. So this kernel is not memory-bound, whatever the roofline says of its formula. Its limit must be something
# that the two cards share.
#
# ## Does it matter? `torch.profiler`
#
# A slow kernel is worth your time only if your model spends time in it. Here is a small model that ends in our
# softmax.


# %% kernel="kernels/softmax/classifier.py::classifier"
def classifier(device, dtype):
    layers = [nn.LayerNorm(256), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 4096), nn.Softmax(dim=-1)]
    return nn.Sequential(*layers).to(device, dtype).requires_grad_(False)


# %% [markdown]
# `torch.profiler` records each PyTorch operator on the host and, if there is a GPU, each kernel. Warm up first, or
# you will profile the libraries' start-up.

# %%
os.environ["KINETO_LOG_LEVEL"] = "6"  # Silences the profiler's own log lines.

model = classifier(device, torch.float32)
x = torch.randn(1024, 256, device=device)
model(x)  # The warm-up.
with torch.profiler.profile(acc_events=True) as profiler:
    model(x)

ops = sorted(profiler.key_averages(), key=lambda op: (-op.self_device_time_total, -op.self_cpu_time_total))
print(f"{'name':32} calls  self CPU, µs  self GPU, µs")
for op in ops[:6]:
    print(f"{op.key:32.32} {op.count:5} {op.self_cpu_time_total:13,.0f} {op.self_device_time_total:13,.0f}")

# %% [markdown]
# Operators call other operators: `linear` calls `addmm`. An operator's "self" time leaves out those calls. On a
# GPU, each kernel gets a row too, and the CPU column shows the time to launch, not the time to compute.
# `print(profiler.key_averages().table())` gives every row and column.
#
# A table hides *when* things happened. `profiler.export_chrome_trace("trace.json")` saves a **timeline**, which
# you can open at [ui.perfetto.dev](https://ui.perfetto.dev). It has a row for the host, and one for each stream.
#
# > **Predict.** On 8,192 rows in fp16, the last linear layer does 17 billion FLOPs, and the softmax about
# > 170 million. Which takes longer on an H100?
#
# <details>
# <summary>Answer</summary>
#
# The softmax. The linear layer runs on tensor cores, and writes the scores once. The softmax reads them and writes
# them again, so even a perfect one would take about as long. This one takes 2.8× as long.
#
# </details>

# %%
viz.timeline({"8,192 rows": bench.experiment("large batch", recorded_on="H100")})

# %% [markdown]
# Each line joins a call to its kernel. On the left, the GPU waits for each launch; we will return to those gaps.
# On the right, the host has finished while the GPU is still in the second linear layer. The softmax is the longest
# bar, with about 2/3 of the time that the GPU works. Point at it to read its kernel's name,
# `cunn_SoftMaxForwardReg`. We need that name for the next tool.
#
# ## Why is it slow? Nsight Compute
#
# A GPU has **hardware counters**, which count events such as instructions and sectors.
# [Chapter 13](../book/13_shared_memory.md#ask-the-hardware) read a few with Nsight Compute, `ncu`. Now we ask for its
# full report. Save these lines as `one.py`.
#
# ```ipython3
# import torch
#
# x = torch.randn(8192, 4096, device="cuda", dtype=torch.float16)
# torch.softmax(x, -1)
# ```
#
# ```bash
# ncu --set full --clock-control none -k regex:SoftMax -c 1 -o softmax python one.py
# ncu -i softmax.ncu-rep                  # The report, as text. ncu-ui opens it in a window.
# ncu -i softmax.ncu-rep --page source    # Each SASS instruction, and how often it ran.
# ```
#
# `-k` chooses kernels by name, and `-c 1` stops after one launch. The GPU cannot collect all its counters at once,
# so `ncu` **replays** the kernel many times, and flushes the caches before each. By default it also locks the
# clocks; `--clock-control none` leaves them alone. Even so, its times can differ from `do_bench`'s by several
# microseconds, so compare only times from one tool. If you get `ERR_NVGPUCTRPERM`, the machine lets only an
# administrator read the counters.
#
# The report is long. Read four of its sections, in this order.
#
# ### 1. Speed of light: which limit is nearest?
#
# A unit's **speed of light** is its peak rate. This section gives the share of that rate which the kernel used, for
# the busiest part of the memory system and the busiest part of the SM. Here are some lines from an H100. DRAM is its HBM.
#
# ```text
# Section: GPU Speed Of Light Throughput
# Metric Name             Metric Unit Metric Value
# SM Frequency                    Ghz         1.97
# Memory Throughput                 %        32.86
# DRAM Throughput                   %        32.86
# Duration                         us       108.16
# Compute (SM) Throughput           %        74.26
# ```
#
# | Memory | Compute | The kernel is | Look next at |
# |---|---|---|---|
# | high | lower | memory-bound | whether it moves more bytes than it must |
# | lower | high | compute-bound | which instructions it runs |
# | low | low | **latency-bound**: it mostly waits | the grid's size, occupancy and stall reasons |
#
# As a rough rule, "high" starts at 60%. So this softmax is compute-bound. Yet its formula has only five FLOPs for
# each element. How can that be?
#
# "Compute" counts more than FLOPs. An SM has four **warp schedulers**. In each clock cycle, each of them can
# **issue** one instruction, for one warp. That chance is an **issue slot**, and every instruction takes one: an
# addition, but also a load, a comparison, a branch, or a step of an address calculation. Let us compare PyTorch's
# kernel with ours from [chapter 7](../book/07_softmax.md), which gives a row eight warps.

# %%
BOTH = "torch.softmax", "8 warps, vectorized"
light = bench.experiment("speed of light", recorded_on="H100")
light.only(*BOTH)

# %% [markdown]
# PyTorch's kernel issues 4.7× as many instructions as ours, and fills 3/4 of the issue slots. Ours is at the other
# limit, DRAM.
#
# > **Predict.** An H100 has 132 SMs. Use the table to find the least time in which it can issue PyTorch's
# > instructions. An H200 has the same SMs, at the same clock. What is its least time?
#
# <details>
# <summary>Answer</summary>
#
# There are 132 × 4 slots in each cycle, and about 2,000 cycles in a microsecond: roughly a million slots a
# microsecond. So 83 million instructions need about 80 µs, on either card. Bandwidth is not in the formula.
#
# </details>

# %%
for card in ("H100", "H200"):
    row = bench.experiment("speed of light", recorded_on=card).rows["torch.softmax"]
    time_us, _, dram_percent, _, millions, clock_mhz = row
    issue_us = millions * 1e6 / (132 * 4 * clock_mhz)
    print(f"{card}: issuing needs {issue_us:.0f} of {time_us:.0f} µs. DRAM is {dram_percent:.0f}% busy.")

# %% [markdown]
# That answers the opening question. **The kernel is limited by its instructions, and the H200 issues them no faster.**
# Its faster memory is only idle for longer. The other three sections help to explain the instructions.
#
# ### 2. Memory: does it move too much?
#
# First count what a softmax should move, so that we can judge the counters.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as one_row:
    softmax(scores[:1])
print(f"8,192 rows load {8192 * one_row.counts.bytes_loaded / 1e6:.1f} MB, and store as much")

# %%
bench.experiment("memory counters", recorded_on="H100").only(*BOTH)

# %% [markdown]
# Both kernels read just those bytes, in the same number of sectors. So both are coalesced. They
# seem to write too little, because the last stores are still in the L2 cache when a kernel ends.
#
# The difference is in the requests, each of which is one warp's load instruction. PyTorch makes 8× as many. Its
# loads are scalar, 2 bytes for each thread, and ours are vectorized, with 16.
#
# ### 3. Occupancy: are there enough warps?
#
# **Theoretical occupancy** is what [chapter 12](../book/12_threads.md) calculated from a block's threads, registers
# and shared memory. **Achieved occupancy** is the average that the counters saw.

# %%
bench.experiment("occupancy counters", recorded_on="H100").only(*BOTH)

# %% [markdown]
# The slow kernel has the higher occupancy, so more warps would not help. But look at the first column. PyTorch
# gives a row 1,024 threads, so each has only 4 elements, where ours have 16. Some work does not shrink with a
# thread's share: finding its row, and the shuffles and barriers of two reductions. With 4× the warps, that work
# is done 4× as often.
#
# ### 4. Stall reasons: what are the warps waiting for?
#
# A warp that cannot issue its next instruction is **stalled**. The section "Warp State Statistics" divides a warp's
# cycles among the **stall reasons**. A *scoreboard* is the hardware's note that a result has not yet arrived.
#
# | State | The warp is waiting for |
# |---|---|
# | long scoreboard | a load from global or local memory |
# | short scoreboard | shared memory, a shuffle, or a special function such as `exp` |
# | barrier | the other warps of its block |
# | wait | the result of ordinary arithmetic |
# | math pipe throttle, MIO throttle | a busy arithmetic unit, or a full queue for shared memory and special functions |
# | not selected | its turn: it is ready, but the scheduler chose another warp |
# | selected | nothing: it issues in this cycle |
#
# > **Predict.** Which state is the longest in PyTorch's kernel, and which in ours? Which kernel's warps wait longer
# > for each instruction?
#
# <details>
# <summary>Answer</summary>
#
# "Not selected" in PyTorch's, where ready warps queue for issue slots. "Long scoreboard" in ours, which waits for
# memory. Ours wait longer, although our kernel is the faster.
#
# </details>

# %%
viz.stalls(bench.experiment("stall reasons", recorded_on="H100").only(*BOTH))

# %% [markdown]
# Compare the longest bar of each kernel. A stall is not always a problem: a memory-bound kernel at its roof *must* spend its
# time waiting for memory. And these are cycles for each instruction, so a kernel with fewer instructions can have
# longer bars. Use stall reasons to explain the speed of light, and never as a score.
#
# ## Test the diagnosis
#
# We have two possible causes: too many warps for a row, and scalar loads. A profile suggests a cause, and an experiment
# tests it. So we give our own kernel each flaw, and then both. `num_warps=32` gives it the first. For the second,
# we start its tensors one element past an aligned address, so that Triton cannot vectorize.
#
# > **Predict.** Which of the two flaws costs more?
#
# <details>
# <summary>Answer</summary>
#
# The warps, by far. On the H100 they add about 30 µs, and the scalar loads about 5.
#
# </details>

# %%
bench.experiment("softmax fixes", recorded_on="H100")

# %% [markdown]
# Our kernel with eight warps is close to the copy, so there we stop. The strongest rival, `torch.compile`,
# takes 1.6× as long. Now profile the version with both flaws, to see whether it is slow for the reason
# that we gave.

# %%
light.only("torch.softmax", "32 warps, scalar", "8 warps, vectorized")

# %% [markdown]
# It is, but only in part. The two flaws raise the instructions from 18 million to 41 million, which is half of
# PyTorch's count. Its kernel also computes each exponential twice, and divides every element by the sum. We keep the
# exponentials, and multiply by one reciprocal.
#
# And with 32 warps, neither limit is near: that kernel is latency-bound. An SM holds only two blocks of 1,024
# threads, where it held eight of 256. So it works on two rows at a time, and while both are being reduced, it has no
# loads in flight. Removing one limit shows you the next, so profile again after every change.
#
# Last, put the fix into the model, and check the result before you time it.


# %%
def fixed_model(x):
    return softmax(model[:-1](x))


for n_rows in (1, 3, 8):
    torch.testing.assert_close(fixed_model(x[:n_rows]), model(x[:n_rows]))

model_times = bench.experiment("model times", recorded_on="H100")
model_times.only("8,192 rows, torch.softmax", "8,192 rows, our softmax")

# %% [markdown]
# Read the "eager" column. The kernel became 2.2× as fast, and the model 1.5×, because its other kernels take as long
# as before. This is **Amdahl's law**: a fix can save at most the time that its part took.
#
# ## When the GPU waits for the host
#
# A model that answers one user runs on a few rows, not on thousands.
#
# > **Predict.** We run the same model on 8 rows, which is 1/1,024 of the work. By what factor does its time fall?
#
# <details>
# <summary>Answer</summary>
#
# Only 2.3×, in our record. The kernels become very short, but Python and PyTorch need as long as before to launch them.
#
# </details>

# %%
small_batch = bench.experiment("small batch", recorded_on="H100")
viz.timeline({"8 rows": small_batch})

# %% [markdown]
# Now the host's row is full, and the GPU's is almost empty. Each kernel has ended long before the next is launched.
# The model is **launch-bound**, and Nsight Compute cannot show that, since it looks at one kernel at a time. Do not trust
# the picture's length: recording slows the host, here by about 2×.
#
# ### CUDA graphs
#
# One remedy is [fusion](../book/04_fusion.md), which leaves fewer kernels. Another is a **CUDA graph**: a recording
# of a sequence of launches, with their grids and arguments. You **capture** it once. Then one call, `graph.replay()`,
# launches them all, with none of the Python between them. The warm-up runs on a second stream, explained below.
# The capture itself is the second `with` block.


# %% kernel="kernels/softmax/classifier.py::capture"
def capture(model, static_x):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(static_x)  # Libraries set themselves up in the first call, which cannot be captured.
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        static_out = model(static_x)  # Recorded, not run.
    return graph, static_out


# %%
viz.timeline({"eager": small_batch, "graph": bench.experiment("graph replay", recorded_on="H100")})

# %% [markdown]
# The same five kernels now run with almost no gaps. Here are the times for many calls in a loop, with no profiler.

# %%
model_times

# %% [markdown]
# On 8 rows the graph is 6× as fast. On 8,192 it gains almost nothing: in a loop, the host launches the next call's
# kernels while the softmax runs.
#
# See the second row, too: in eager mode, our "fix" makes the small model *slower*. Its launcher is Python, and
# costs the host more than PyTorch's C++. A faster kernel helps only when the GPU is the limit.
#
# ### Break it on purpose
#
# A graph records addresses, not variable names. We can imitate one on any machine, by binding a launch to its
# arguments.


# %%
def capture_softmax(x):
    out = torch.empty_like(x)
    return lambda: softmax_row_kernel[(len(x),)](x, out, 4, BLOCK_SIZE=4), out


# %% [markdown]
# > **Predict.** We capture a softmax of four zeros. Then we assign new scores to `static_x`, and replay. What is in
# > `static_out`?
#
# <details>
# <summary>Answer</summary>
#
# The softmax of the zeros. The assignment moved the name to another tensor, and the launch still reads the old
# address.
#
# </details>

# %%
# Emulator cell: the same on every machine.
static_x = captured_x = torch.zeros(1, 4, device=device)
replay, static_out = capture_softmax(static_x)
new_scores = torch.tensor([[0.0, 0, 0, 99]], device=device)

with tilewise.emulate():
    static_x = new_scores
    replay()
    print("assigned:", static_out.round(decimals=2).tolist())
    captured_x.copy_(new_scores)
    replay()
    print("copied:  ", static_out.round(decimals=2).tolist())

# %% [markdown]
# There is no error, only an old answer. So copy each input *into* the captured tensor, and copy the output away
# before the next replay. Shapes, Python numbers and the choices of `if` statements are fixed at capture too. And
# nothing in the captured code may wait for the GPU, as `.item()` does.
# `torch.compile(model, mode="reduce-overhead")` captures graphs and copies the inputs for you.
#
# ### Streams
#
# A timeline can also look full while most of the GPU is idle. A softmax of 32 very long rows has 32 blocks, for 132
# SMs. The next kernel in its stream must wait for it, even if it needs none of its results. Kernels in *different*
# streams may run at the same time, and then it is your job to say what must wait for what.


# %% kernel="kernels/softmax/classifier.py::two_softmaxes"
def two_softmaxes(a, b, side):
    main = torch.cuda.current_stream()
    side.wait_stream(main)  # b may still be being written.
    out_a = torch.softmax(a, -1)
    with torch.cuda.stream(side):
        out_b = torch.softmax(b, -1)
    main.wait_stream(side)  # Later kernels may read out_b.
    out_b.record_stream(main)  # Its memory must not be reused until they have.
    return out_a, out_b


# %% [markdown]
# Here `side` is a `torch.cuda.Stream()`. `wait_stream` makes one stream wait for the work that is already in
# another, and does not stop the host. Leave one out, and you have a race.

# %%
viz.timeline({name: bench.experiment(name, recorded_on="H100") for name in ("one stream", "two streams")})

# %% [markdown]
# With two streams the kernels overlap, and each takes only a little longer. That works because each leaves most SMs
# free. Two kernels that each fill the GPU, or its bandwidth, would only share it.
#
# ## One more puzzle
#
# In chapters [5](../book/05_tiles.md) and [12](../book/12_threads.md), loads with a stride of 16 floats took almost 2×
# as long as those with a stride of 8. Both need one 32-byte sector for each float. The counter `dram__bytes_read.sum`
# says what really moved. We also vary the size of a fetch, with
# `cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 32)`.

# %%
bench.experiment("fetch size", recorded_on="H100")

# %% [markdown]
# Read the row for 16. By default this card fetches 64 bytes for each float: the sector that was asked for, and its
# neighbour. At a stride of 8 the neighbour is needed anyway, and at 16 it is wasted. With a limit of 32, the extra
# bytes disappear, and so does most of the extra time. The last two rows show that bytes are not the only cost: the
# time keeps growing as the loads move further apart.
#
# ## What to remember
#
# - Work from the outside in: a timer and a time to compare against, then a timeline, then one kernel's counters.
# - Gaps in the GPU's row mean that the host is the limit. Fuse, remove waits, or capture a CUDA graph.
# - Read the speed of light first. It says whether a kernel is memory-bound, compute-bound or latency-bound.
# - Every instruction takes an issue slot, so a kernel with few FLOPs can be compute-bound.
# - High occupancy and short stalls are not goals. Time is.
# - Test a diagnosis by changing one thing, and then time the whole model with no profiler.
#
# ## Exercises
#
# Predict two profiles, and then remove a loop of launches.

# %% [markdown] statement="issue-slots"
# ### Predict the count: Count the issue slots
#
# A kernel gives each of `n_rows` rows a block of `warps` warps. The block's threads share the row's `n_cols`
# elements, and all make as many iterations as the busiest one, at one element an iteration. A warp issues
# `fixed` instructions once, and `each` more in each iteration.
#
# Write `solve(n_rows, n_cols, warps, fixed, each)`. It returns the instructions that Nsight Compute would count,
# and the least time in µs in which 100 SMs can issue them at 2,000 MHz. An SM has four schedulers.
#
# | `n_rows` | `n_cols` | `warps` | `fixed` | `each` | Returns |
# |---|---|---|---|---|---|
# | `8000` | `4096` | `32` | `100` | `10` | `(35840000, 44.8)` |
# | `8000` | `4096` | `8` | `100` | `10` | `(16640000, 20.8)` |
# | `1000` | `33` | `1` | `60` | `10` | `(80000, 0.1)` |

# %% exercise="issue-slots"
import math


def solve(n_rows, n_cols, warps, fixed, each):
    iterations = math.ceil(n_cols / warps)  # A first try. Is it right?
    instructions = iterations * each
    time_us = 0.0
    return instructions, time_us


tilewise.check("issue-slots", solve)

# %% [markdown] solution="issue-slots"
# <details>
# <summary>Hint 1</summary>
#
# Count for one warp first. How many iterations do 32 threads need for 33 elements?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The profiler counts an instruction once for a warp, not once for each thread. And 2,000 MHz is 2,000 cycles
# in each microsecond.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# In the first two examples, the iterations cost the same in all: 10,240,000 instructions. Only the fixed part
# grows with the warps, because every warp repeats it. So fewer warps issue fewer instructions, until a thread
# runs out of registers. The time is only a lower bound, since a scheduler often has no warp that is ready.
#
# ```python
# import math
#
#
# def solve(n_rows, n_cols, warps, fixed, each):
#     iterations = math.ceil(n_cols / (32 * warps))
#     instructions = n_rows * warps * (fixed + each * iterations)
#     time_us = instructions / (100 * 4 * 2000)
#     return instructions, time_us
#
#
# tilewise.check("issue-slots", solve)
# ```
#
# </details>

# %% [markdown] statement="idle-gpu"
# ### Predict the count: How long is the GPU idle?
#
# A model launches `n` kernels on one stream. Each call takes `call_us` on the host. Its kernel can start when
# that call has ended and the kernel before it has ended, and then takes `kernel_us`. After every `every`
# launches, the model prints a result, so the host waits until the GPU has finished.
#
# Write `solve(n, call_us, kernel_us, every)`. The first call starts at time 0. Return the time at which the last
# kernel ends, and how much of that time the GPU was idle. All the numbers are positive integers.
#
# | `n` | `call_us` | `kernel_us` | `every` | Returns |
# |---|---|---|---|---|
# | `4` | `10` | `3` | `100` | `(43, 31)` |
# | `4` | `10` | `30` | `100` | `(130, 10)` |
# | `4` | `10` | `30` | `1` | `(160, 40)` |


# %% exercise="idle-gpu"
def solve(n, call_us, kernel_us, every):
    end_us = n * (call_us + kernel_us)  # Right only if the host always waits.
    idle_us = n * call_us
    return end_us, idle_us


tilewise.check("idle-gpu", solve)

# %% [markdown] solution="idle-gpu"
# <details>
# <summary>Hint 1</summary>
#
# Keep two clocks, one for the host and one for the GPU, and move both for each launch.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A kernel starts at the later of two times. What does a wait do to the host's clock?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# With no waits, the slower of the host and the GPU sets the pace, and the other's time is hidden. A wait empties
# the stream, so the GPU is idle for the whole of the next call. With a wait after every launch, the two times
# add. This is why a training loop reads `loss.item()` only once in many steps.
#
# ```python
# def solve(n, call_us, kernel_us, every):
#     host_us = end_us = 0
#     for launch in range(1, n + 1):
#         host_us += call_us
#         end_us = max(host_us, end_us) + kernel_us
#         if launch % every == 0:
#             host_us = end_us  # The host waits.
#     idle_us = end_us - n * kernel_us
#     return end_us, idle_us
#
#
# tilewise.check("idle-gpu", solve)
# ```
#
# </details>

# %% [markdown] statement="one-launch"
# ### Write it: One launch for the whole batch
#
# A batch holds sentences of different lengths, one in each row of `x`, and a model needs each sentence's mean.
# It runs `out[r] = x[r, : lengths[r].item()].mean()` for each row. Its timeline is almost empty: every row costs
# a wait and at least one launch. A CUDA graph cannot capture the waits.
#
# Write the kernel of `solve(x, lengths, out, n_rows, n_cols)`, which does the same in **one launch**. `x` is a
# contiguous fp32 matrix. `lengths` is an int32 vector, with values from 1 to `n_cols`. Past its length, a row may
# also hold $-\infty$.
#
# | `x` | `lengths` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|---|
# | `[[1, 3, 50], [2, 4, 9]]` | `[2, 3]` | `2` | `3` | `[2, 5]` |
# | `[[-7, -torch.inf]]` | `[1]` | `1` | `2` | `[-7]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 1,024; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −10³⁰ to 10³⁰.

# %% exercise="one-launch"
import triton
import triton.language as tl


@triton.jit
def mean_kernel(x_ptr, lengths_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    pass  # Your code here.


def solve(x, lengths, out, n_rows, n_cols):
    block_n = triton.next_power_of_2(n_cols)
    mean_kernel[(triton.cdiv(n_rows, 4),)](x, lengths, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)


tilewise.check("one-launch", solve)

# %% [markdown] solution="one-launch"
# <details>
# <summary>Hint 1</summary>
#
# The host does not need to know the lengths. A kernel can load them, and make a mask from what it has loaded.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Load one length for each row of the tile, as a column. The last tile may have rows that do not exist: which
# length makes such a row load nothing?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The grid and the arguments now depend only on the shapes, and everything that changes is read from GPU memory.
# So the host never waits, and a CUDA graph of this launch stays right when new lengths are copied into the same
# tensor. Multiplying by the mask would not work here, since $0 \times \infty$ is NaN.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def mean_kernel(x_ptr, lengths_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
#     cols = tl.arange(0, BLOCK_N)[None, :]
#     # A row that does not exist gets the length 0, so it loads nothing.
#     lengths = tl.load(lengths_ptr + rows, mask=rows < n_rows, other=0)
#     x = tl.load(x_ptr + rows * n_cols + cols, mask=cols < lengths, other=0.0)
#     tl.store(out_ptr + rows, tl.sum(x, axis=1)[:, None] / lengths, mask=rows < n_rows)
#
#
# def solve(x, lengths, out, n_rows, n_cols):
#     block_n = triton.next_power_of_2(n_cols)
#     mean_kernel[(triton.cdiv(n_rows, 4),)](x, lengths, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)
#
#
# tilewise.check("one-launch", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **One more column.** In chapter 7, our softmax took 1.9× as long on 4,097 columns as on 4,096. Which counters
# would you read, and what do you expect? Check with `light.only("4,097 columns")`.
#
# <details>
# <summary>Answer</summary>
#
# The bytes from DRAM are the same. But the loads are scalar, so there are 8× as many requests, and half of the block
# is padding. The kernel issues 2.9× as many instructions, and DRAM is less than half busy. Like PyTorch's kernel, it
# is now almost no faster on the H200.
#
# </details>
#
# ## Sources
#
# - NVIDIA's [Kernel Profiling Guide](https://docs.nvidia.com/nsight-compute/pdf/ProfilingGuide.pdf) describes
#   Nsight Compute's sections, metrics and replay.
# - Modal's GPU Glossary explains [a warp's states](https://modal.com/gpu-glossary/perf/warp-execution-state).
# - PyTorch's kernels are in
#   [`SoftMax.cu`](https://github.com/pytorch/pytorch/blob/main/aten/src/ATen/native/cuda/SoftMax.cu). The records are
#   of PyTorch 2.11, and another release or another width may use another kernel.
# - NVIDIA's [checklist for CUDA graphs in PyTorch](https://docs.nvidia.com/dl-cuda-graph/torch-cuda-graph/quick-checklist.html)
#   lists what captured code may not do.
