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
# # Fusion
#
# [Chapter 3](../book/03_roofline.md) ended at a limit. Our `add` was as fast as the memory, PyTorch's was
# too, and neither could be improved. If each of PyTorch's operations is already at its limit, how can a
# kernel of your own beat a formula that is made of them? In this chapter you will
# do the same arithmetic, on the same GPU, in a small fraction of the time.
#
# **You will learn to**
#
# - see the kernels and the memory traffic behind one line of PyTorch;
# - fuse them into one kernel, and predict the gain from a count of bytes;
# - keep a rewritten formula right for extreme inputs;
# - tell when a fused kernel is worth writing yourself.
#
# **Time:** about 45 minutes.

# %%
import math

import torch
import torch.nn.functional as F

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## One line of PyTorch
#
# Our example is **GELU**, the Gaussian error linear unit, which many transformers apply between their
# matrix products. It is a smooth way to keep positive numbers and drop negative ones. We use its common
# tanh form:
#
# $$
# \begin{aligned}
# a &= \sqrt{2/\pi}\,(x + 0.044715\,x^3), \\
# \operatorname{gelu}(x) &= 0.5\,x\,(1 + \tanh a).
# \end{aligned}
# $$
#
# Like `add`, it is a map, or in PyTorch's word, **elementwise**. It takes one line.


# %% kernel="kernels/gelu/spec.py::formula"
def formula(x: torch.Tensor) -> torch.Tensor:
    """GELU, written just as it is defined."""
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


# %%
x = torch.arange(-4.0, 6.0, device=device)
for value, result in zip(x.tolist(), formula(x).tolist(), strict=True):
    print(f"gelu({value:2.0f}) = {result:7.4f}")

# %% [markdown]
# Large positive inputs pass through, large negative ones become almost zero, and there is a small dip between.
#
# PyTorch is **eager**: it runs each operation as soon as Python reaches it. When it is asked for
# `0.5 * x`, it cannot know what will be done with the result. So it launches a kernel that reads all of
# `x`, multiplies, and writes a whole new tensor to global memory. A tensor like that, made only to be read
# by a later operation, is an **intermediate**.
#
# > **Predict.** How many kernels does `formula` launch on a GPU? How many bytes do they move for each fp32
# > element? A plain Python number, such as 0.5, costs no load.
#
# <details>
# <summary>Answer</summary>
#
# Nine: six multiplications, two additions and a tanh. The square root is of a Python number, so the host
# does it. Five of the nine read one tensor and write one, at 8 bytes an element. The other four read two
# tensors, at 12. The total is $5 \times 8 + 4 \times 12 = 88$ bytes.
#
# </details>
#
# On a GPU, `torch.profiler` lists the kernels that ran. Here `bench.count_eager` records each PyTorch
# operation, and the size of each tensor that goes in or comes out. It counts the same with or without a GPU.

# %%
eager = bench.count_eager(formula, x)
for op in eager.ops:
    print(f"{op.name:5} reads {op.bytes_read} bytes, writes {op.bytes_written}")
print(f"{len(eager.ops)} operations, {eager.bytes_moved // len(x)} bytes an element")

# %% [markdown]
# Our `x` has ten elements, so each 40 is one whole tensor. Look at the writes: nine tensors are written,
# and we wanted only the last. The other eight go out to global memory just to be fetched back. The job
# itself needs 8 bytes an element, 4 to read `x` and 4 to write the result.
#
# ## Nine loops, or one
#
# In plain Python, eager PyTorch does this. Each line is a full pass over the data, and leaves a full list
# behind it.


# %%
def nine_loops(xs):
    half = [0.5 * v for v in xs]
    t = [0.044715 * v for v in xs]
    t = [u * v for u, v in zip(t, xs, strict=True)]
    t = [u * v for u, v in zip(t, xs, strict=True)]
    t = [v + u for u, v in zip(t, xs, strict=True)]
    t = [math.sqrt(2 / math.pi) * u for u in t]
    t = [math.tanh(u) for u in t]
    t = [1 + u for u in t]
    return [h * u for h, u in zip(half, t, strict=True)]


# %% [markdown]
# No element needs any other, so you can finish each one before starting the next.


# %%
def one_loop(xs):
    out = []
    for v in xs:
        a = math.sqrt(2 / math.pi) * (v + 0.044715 * v * v * v)
        out.append(0.5 * v * (1 + math.tanh(a)))
    return out


print("The same answers:", one_loop(x.tolist()) == nine_loops(x.tolist()))

# %% [markdown]
# Merging several passes into one is **fusion**. The arithmetic has not changed. What has changed is where
# the intermediates live: `a` is now one short-lived number, not a list.
#
# A kernel has the same advantage. Its variables are held in **registers**, a small memory inside each SM,
# beside the units that do the arithmetic. Using a register costs no global memory traffic. So the
# recipe for a fused kernel is to load once, do everything, and store once.
#
# ## The fused kernel
#
# There is no `tl.tanh`. Triton keeps it with other maths functions in **libdevice**: after
# `from triton.language.extra import libdevice`, a kernel can call `libdevice.tanh(a)`. But the sigmoid,
# $\sigma(z) = 1/(1 + e^{-z})$, gives a shorter formula:
#
# $$
# \begin{aligned}
# \frac{1 + \tanh a}{2} &= \frac{1}{2}\left(1 + \frac{e^{a} - e^{-a}}{e^{a} + e^{-a}}\right) \\
# &= \frac{e^{a}}{e^{a} + e^{-a}} = \sigma(2a).
# \end{aligned}
# $$
#
# So $\operatorname{gelu}(x) = x\,\sigma(2a)$, exactly. That also shows what GELU is: the input times a
# gate, which opens from 0 to 1 as the input grows.


# %% kernel="kernels/gelu/triton_1_fused.py::gelu_kernel"
@triton.jit
def gelu_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)  # exp needs 32 bits.
    a = 0.7978845608028654 * (x + 0.044715 * x * x * x)
    gate = tl.sigmoid(2 * a)  # The same as 0.5 * (1 + tanh(a)).
    tl.store(out_ptr + offsets, x * gate, mask=mask)


# %% [markdown]
# The offsets, the mask, the load and the store are those of `add`. Only the middle is new, and the long
# constant in it is $\sqrt{2/\pi}$. The `.to(tl.float32)` lets the kernel take 16-bit floats too, both fp16
# and **bf16**, which has fewer digits but the range of fp32. The kernel widens them in registers, and `tl.store` rounds the result to the output's dtype. The masked lanes have
# no `other`, which is safe here, because whatever they compute is never stored.


# %% kernel="kernels/gelu/triton_1_fused.py::gelu"
def gelu(x: torch.Tensor, block_size: int = 1024) -> torch.Tensor:
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"gelu takes fp32, fp16 or bf16, not {x.dtype}")
    if x.requires_grad:
        raise ValueError("gelu has no backward pass, so it needs a detached tensor")
    if block_size < 1 or block_size.bit_count() != 1:
        raise ValueError(f"block_size must be a power of two, not {block_size}")
    n = x.numel()
    if n > 2**31:
        raise ValueError(f"32-bit offsets reach 2**31 elements, not {n}")
    x = x.contiguous()
    out = torch.empty_like(x)
    if n > 0:
        gelu_kernel[(triton.cdiv(n, block_size),)](x, out, n, BLOCK_SIZE=block_size)
    return out


# %% [markdown]
# The launcher refuses what the kernel cannot do, and allocates a single tensor. Here it is on
# our ten elements, in blocks of four.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as trace:
    gelu(x, block_size=4)
viz.step_through(trace).at(program=1, step=5)

# %% [markdown]
# Step back and forth through the program. The lines that make `a` and `gate` give every lane a new value,
# yet add nothing to what has been loaded or stored. Memory is touched on two lines only. Here is that
# traffic beside the eager version's.

# %%
viz.traffic({"eager": eager, "fused": trace})

# %% [markdown]
# The fused kernel's bar is as short as the shortest of the nine. All of GELU now moves as many bytes as
# `0.5 * x` did alone.
#
# ## Is it right?
#
# Ten small numbers prove little. Take $n = 1{,}000{,}003$, a prime, so that it will not divide
# into whole blocks. We compare with PyTorch's own GELU, computed in 64-bit floats so that its rounding is
# negligible.

# %%
# Emulator cell: the same on every machine.
big = torch.linspace(-8, 8, 1_000_003, device=device)
with tilewise.emulate() as big_trace:
    result = gelu(big)

reference = F.gelu(big.double(), approximate="tanh")
torch.testing.assert_close(result.double(), reference, rtol=1e-5, atol=1e-6)
print(f"largest error: {(result - reference).abs().max():.1e}")
print(f"eager: {bench.count_eager(formula, big).bytes_moved:10,} bytes")
print(f"fused: {big_trace.counts.bytes_moved:10,} bytes")

# %% [markdown]
# The error is not zero, and should not be. An fp32 number holds about seven significant digits, and every
# operation rounds. So we test against a **tolerance**: a small share of the right answer (`rtol`), plus a
# little for answers near zero (`atol`). Note the `approximate="tanh"`. Without it `F.gelu` computes a
# slightly different function, and a correct kernel fails.
#
# `bench.check` tries the other awkward inputs: one element, none, one fewer than a block and one more,
# negative, tiny and large values, non-contiguous tensors, and 16-bit floats.

# %%
bench.check("gelu", gelu)

# %% [markdown]
# ## Predict, then measure
#
# > **Predict.** GELU takes about nine FLOPs an element, against one for `add`. Is the fused kernel
# > memory-bound or compute-bound? How much faster than `formula` will it be? For the same $n$, will it
# > be slower or faster than `add`?
#
# <details>
# <summary>Answer</summary>
#
# Nine FLOPs for 8 bytes is an intensity of about 1, still far to the left of the ridge point. Both
# versions are memory-bound, so time follows bytes: the fused kernel should be $88/8$ = 11× as fast. It should also
# be *faster* than `add`, despite its arithmetic, since it moves 8 bytes an element and `add` moves 12.
#
# </details>
#
# We time it at $n = 2^{24}$, about 17 million, beside three others: the eager formula, PyTorch's built-in
# `F.gelu`, and `torch.compile(formula)`, which reads the whole formula and generates kernels for it. On a
# GPU, that compilation makes this cell take a while.

# %%
n = 2**24
report = bench.measure("gelu", gelu, sizes=[n], beside="1_fused")
viz.timings(report)

# %% [markdown]
# On each GPU, one bar is long and the other three are close. How do they compare with the bytes?

# %%
timing = report.timings[0]
bytes_per_us = report.ceilings_for(timing).bandwidth_gb_s * 1e3
eager_ms = timing.rivals["eager formula"]

print("        predicted   measured")
for name, counted, time_ms in [
    ("eager", eager.bytes_moved, eager_ms),
    ("fused", trace.counts.bytes_moved, timing.time_ms),
]:
    predicted_us = counted / len(x) * n / bytes_per_us
    print(f"{name}  {predicted_us:7,.0f} µs {time_ms * 1e3:7,.0f} µs")
print(f"{eager_ms / timing.time_ms:.1f} times as fast, {timing.provenance}")

# %% [markdown]
# A count made on ten elements comes close to both times. The eager version is not slow because its kernels are
# bad: it too runs at about the speed of the memory. It just gives the memory 11× the bytes to move.
#
# The gain is not exactly 11. The fixed cost of a launch, from chapter 3, is missing from both
# predictions, and it matters most to the shortest time. Also, our count assumes that every read comes from
# global memory. But each eager kernel reads what the one before has just written, and may find some of it
# still in the L2 cache.
#
# And is it faster than `add`? The book's records have both kernels at this size.

# %%
for op in ("add", "gelu"):
    record = next(t for t in bench.recorded(op, "triton").timings if t.size == n)
    print(f"{op:4} {record.time_ms * 1e3:5.0f} µs, {record.provenance}")

# %% [markdown]
# GELU does 9× the arithmetic in less time. The roofline shows why.

# %%
viz.roofline(report, kernels={"add": 1 / 12})

# %% [markdown]
# The eager formula's intensity is $9/88$, close to that of `add`. Our `gelu` is further right on the slope, at $9/8$.
# Tuning moves a point up towards the roof. **Fusion moves it to the right**, where the roof is higher.
# We counted tanh as one FLOP, though it takes several instructions. Count it as ten, and the point would
# still be left of the ridge.
#
# ### Small tensors gain too
#
# At a few thousand elements the bytes take almost no time, and every kernel is launch-bound.

# %%
viz.timings(bench.measure("gelu", gelu, sizes=[4096], beside="1_fused"))

# %% [markdown]
# The fused kernel still beats the formula, for another reason: it is one launch, not nine. These bars show only
# the GPU's time. The line beneath them includes the host's launch overhead, and there `F.gelu` wins: it is
# launched from C++, and our kernel from Python.
#
# ## Break it on purpose
#
# You could also build tanh from the exponential, as
# $\tanh a = (e^{2a} - 1)/(e^{2a} + 1)$. The algebra is just as exact.


# %%
@triton.jit
def fragile_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)
    e = tl.exp(2 * 0.7978845608028654 * (x + 0.044715 * x * x * x))
    tanh = (e - 1) / (e + 1)
    tl.store(out_ptr + offsets, 0.5 * x * (1 + tanh), mask=mask)


def fragile_gelu(x, block_size=1024):
    x, n = x.contiguous(), x.numel()
    out = torch.empty_like(x)
    fragile_kernel[(triton.cdiv(n, block_size),)](x, out, n, BLOCK_SIZE=block_size)
    return out


print("Agrees from -8 to 8:", torch.allclose(fragile_gelu(big), result, atol=1e-5))

# %% [markdown]
# > **Predict.** It passes on a million inputs. The largest fp32 number is about $e^{88.7}$. Find an
# > ordinary-looking $x$ for which this kernel is wrong.
#
# <details>
# <summary>Answer</summary>
#
# Anything from just over 10 upwards. The cube grows quickly: at $x = 11$, $2a$ is about 113. The
# exponential **overflows** to infinity, and infinity divided by infinity is NaN.
#
# </details>

# %%
try:
    bench.check("gelu", fragile_gelu)
except bench.WrongResult as error:
    print(error)

# %% [markdown]
# The large values caught it. A test on `torch.randn` would not have, since that practically never gives a
# 10. The message offers two causes, so let us look inside.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as broken:
    fragile_gelu(torch.tensor([-11.0, 1.0, 10.0, 11.0], device=device), block_size=4)
viz.step_through(broken).at(step=5)

# %% [markdown]
# Follow the last lane: `e` is infinite, and `tanh` is NaN. Nothing faults, because this is legal
# arithmetic. In a network, that one NaN would spread through the next matrix product.
#
# The sigmoid's exponential overflows too, for very negative inputs. But there the infinity is only in the
# denominator, and $1/(1 + \infty) = 0$ is the right gate. Formulas that are equal in algebra may
# differ in floats. When you rewrite one, test both of its extremes.
#
# ## When to fuse by hand
#
# We beat the formula, but only matched `F.gelu` and `torch.compile`. Both are fused already: the first by
# PyTorch's authors, the second by **Inductor**, PyTorch's compiler, which writes Triton much as you just did.
# All three move 8 bytes an element, and no GELU kernel can move fewer. To read Inductor's kernel, put
# `torch.compile(formula)(x)` in a script, with `x` on a GPU, and run:
#
# ```bash
# TORCH_LOGS=output_code python my_script.py
# ```
#
# So use the built-in operation when there is one, and try `torch.compile` on a chain of elementwise ones.
# Both also give you gradients, which our kernel does not; [chapter 9](../book/09_layernorm.md) shows how to
# add them. Write your own when the count of bytes shows that they move more than the job needs. That happens most when
# the outputs depend on many inputs, as in [softmax](../book/07_softmax.md) and
# [attention](../book/10_attention.md), where keeping the intermediates out of memory takes a different
# algorithm.
#
# The rest of the book uses this method: count, predict, check and measure. [Chapter 5](../book/05_tiles.md)
# begins with two operations that move the same bytes at very different speeds, and finds what our count has missed.
#
# ## What to remember
#
# - Eager PyTorch launches a kernel for each operation, and every intermediate goes through global memory.
# - A fused kernel loads once, keeps its intermediates in registers, and stores once.
# - For memory-bound work, the gain is about the ratio of the bytes. For tiny tensors, it comes from
#   having fewer launches.
# - Left of the ridge point, extra arithmetic is nearly free.
# - Test a rewritten formula on large values of both signs, against a reference in higher precision.
#
# ## Exercises
#
# Count a chain, fuse one, and fix a formula that fails in floats.

# %% [markdown] statement="count-a-chain"
# ### Predict the count: A chain, eager and fused
#
# This function evaluates a polynomial in eager PyTorch.
#
# ```python
# def polynomial(x, degree):
#     t = 0.5 * x
#     for _ in range(degree - 1):
#         t = (t + 1) * x
#     return t
# ```
#
# Write `solve(n, degree, element_size)` in plain Python, for a tensor `x` of `n` elements of `element_size`
# bytes each. Return three integers: the kernels that `polynomial` launches, the bytes that they move, and
# the bytes that one fused kernel would move. `n` and `degree` are at least 1.
#
# | `n` | `degree` | `element_size` | Returns |
# |---|---|---|---|
# | `10` | `1` | `4` | `(1, 80, 80)` |
# | `10` | `3` | `2` | `(5, 240, 40)` |


# %% exercise="count-a-chain"
def solve(n, degree, element_size):
    kernels = 0
    eager_bytes = 0
    fused_bytes = 0
    return kernels, eager_bytes, fused_bytes


tilewise.check("count-a-chain", solve)

# %% [markdown] solution="count-a-chain"
# <details>
# <summary>Hint 1</summary>
#
# Each `*` and each `+` is a kernel. How many come before the loop, and how many in each iteration?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Count whole tensors first. Every kernel writes one. It reads one if its other operand is a Python number,
# and otherwise two.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The fused kernel keeps `t` in registers. Does its traffic depend on `degree` at all?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Each further degree sends five more tensors through global memory eagerly, and none when fused. At degree
# 3 the ratio is already 6×. The longer the chain, the more fusion gains, until the fused kernel has so
# much arithmetic that it crosses the ridge point.
#
# ```python
# def solve(n, degree, element_size):
#     iterations = degree - 1
#     tensor_bytes = n * element_size
#     kernels = 1 + 2 * iterations
#     # 0.5 * x moves two tensors. On each iteration, t + 1 moves two and the product three.
#     eager_bytes = (2 + 5 * iterations) * tensor_bytes
#     fused_bytes = 2 * tensor_bytes  # Load x, store the result.
#     return kernels, eager_bytes, fused_bytes
#
#
# tilewise.check("count-a-chain", solve)
# ```
#
# </details>

# %% [markdown] statement="swiglu"
# ### Move fewer bytes: Fuse a gate
#
# Many language models have a step called SwiGLU, in which one vector opens a gate for another:
# `out[i] = x[i] * sigmoid(x[i]) * y[i]`. The `solve(x, y, out, n)` below is right, and each of its two
# kernels moves no more than it must. Together they move 20 bytes an element. Bring that down to **12**.
#
# All three tensors are contiguous fp32 vectors of length `n`, and `x` and `y` must not change. With a GPU,
# the judge also times your answer beside eager PyTorch.
#
# | `x` | `y` | `n` | `out` afterwards |
# |---|---|---|---|
# | `[0, 1, -1]` | `[5, 2, 2]` | `3` | `[0, 1.4621, -0.53788]` |
# | `[100, -200]` | `[0.5, 3]` | `2` | `[50, 0]` |
#
# **Limits:** 1 ≤ `n` ≤ 100,000,000.
# Input values run from −10¹⁸ to 10¹⁸.

# %% exercise="swiglu"
import triton
import triton.language as tl


@triton.jit
def gate_kernel(x_ptr, gate_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    tl.store(gate_ptr + offsets, x * tl.sigmoid(x), mask=mask)


@triton.jit
def multiply_kernel(gate_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    gate = tl.load(gate_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    tl.store(out_ptr + offsets, gate * y, mask=mask)


def solve(x, y, out, n):
    gate = x.new_empty(n)
    grid = (triton.cdiv(n, 1024),)
    gate_kernel[grid](x, gate, n, BLOCK_SIZE=1024)
    multiply_kernel[grid](gate, y, out, n, BLOCK_SIZE=1024)


tilewise.check("swiglu", solve)

# %% [markdown] solution="swiglu"
# <details>
# <summary>Hint 1</summary>
#
# List the five loads and stores. Which two exist only to carry a value from one kernel to the other?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Using `out` in place of `gate` would save space, but no memory traffic. Write one kernel that loads both
# inputs, and in which `gate` is a variable.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The intermediate cost a store and a load, 8 of the 20 bytes. What is left is the traffic of `add`, so
# expect the time of `add` too: about 20/12 = 1.7× as fast as before. The sigmoid adds almost no time. The
# gain is far smaller than GELU's, because less of the traffic was intermediates.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def swiglu_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     x = tl.load(x_ptr + offsets, mask=mask)
#     y = tl.load(y_ptr + offsets, mask=mask)
#     gate = x * tl.sigmoid(x)  # Stays in registers.
#     tl.store(out_ptr + offsets, gate * y, mask=mask)
#
#
# def solve(x, y, out, n):
#     swiglu_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK_SIZE=1024)
#
#
# tilewise.check("swiglu", solve)
# ```
#
# </details>

# %% [markdown] statement="softplus"
# ### Fix it: Softplus for every input
#
# Softplus, $\log(1 + e^x)$, is another smooth way to keep positive numbers and drop negative ones.
# `solve(x, out, n)` should store it for every element of `x`. The code below follows the formula
# exactly, and passes a test on `torch.randn`. Make it right for every finite input.
#
# Both tensors are contiguous fp32 vectors of length `n`. A result may be off by about a millionth of its
# size, or by a millionth if it is below 1. Besides `tl.exp` and `tl.log`, you may want `tl.abs`, or
# `tl.maximum(a, b)`, which takes the larger of two values in each lane.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[-1, 0, 1]` | `3` | `[0.31326, 0.69315, 1.3133]` |
# | `[-200, 100]` | `2` | `[0, 100]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="softplus"
import triton
import triton.language as tl


@triton.jit
def softplus_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    result = tl.log(1 + tl.exp(x))
    tl.store(out_ptr + offsets, result, mask=mask)


def solve(x, out, n):
    softplus_kernel[(triton.cdiv(n, 1024),)](x, out, n, BLOCK_SIZE=1024)


tilewise.check("softplus", solve)

# %% [markdown] solution="softplus"
# <details>
# <summary>Hint 1</summary>
#
# The answer for 100 is an ordinary number. Is every value on the way to it?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Take $e^x$ out of the bracket: $\log(1 + e^x) = x + \log(1 + e^{-x})$. That form is safe for large $x$.
# Where does it overflow?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Use one form for positive $x$ and the other for negative. In both, the exponent is $-|x|$.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The exponential overflows from $x$ of about 88.7, and the logarithm of infinity is infinity. Rewritten so
# that the exponent is never positive, it stays between 0 and 1. At worst it rounds to 0, and then the
# result is $\max(x, 0)$, which is right. The extra operations move no bytes, so in a fused kernel the
# safety is almost free.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def softplus_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     x = tl.load(x_ptr + offsets, mask=mask)
#     # The exponent is never positive, so exp cannot overflow.
#     result = tl.maximum(x, 0.0) + tl.log(1 + tl.exp(-tl.abs(x)))
#     tl.store(out_ptr + offsets, result, mask=mask)
#
#
# def solve(x, out, n):
#     softplus_kernel[(triton.cdiv(n, 1024),)](x, out, n, BLOCK_SIZE=1024)
#
#
# tilewise.check("softplus", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **In place.** A colleague rewrites part of `formula` with operations such as `t.mul_(x)`, which
# overwrite a tensor rather than make a new one. Does that cut the traffic?
#
# <details>
# <summary>Answer</summary>
#
# No. `t.mul_(x)` still reads two tensors and writes one. It saves space in memory, but moves as
# many bytes.
#
# </details>
#
# **One element fewer.** Predict the time at $n = 2^{24} - 1$. Then run
# `viz.timings(bench.measure("gelu", gelu, sizes=[2**24 - 1], beside="1_fused"))`. Does the count of bytes explain it?
#
# <details>
# <summary>Answer</summary>
#
# The bytes predict no change, but in the book's records our kernel takes about 1.2× as long as `F.gelu`. You met the cause
# in [chapter 2](../book/02_masks.md#what-does-a-tail-cost): $n$ is no longer a multiple of 16, so the
# loads are not vectorized.
# [Chapter 11](../book/11_debugging.md#give-the-compiler-what-it-needs) closes this gap.
#
# </details>
#
# ## Sources
#
# - PyTorch's [`F.gelu`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.gelu.html)
#   gives both forms of the function.
# - Horace He's [Making Deep Learning Go Brrrr From First Principles](https://horace.io/brrr_intro.html)
#   sorts a whole model's time into compute, memory and overhead.
# - Triton's [libdevice tutorial](https://github.com/triton-lang/triton/blob/main/python/tutorials/07-extern-functions.py).
# - `tl.sigmoid` is itself one line of Triton, in `triton/language/standard.py`.
