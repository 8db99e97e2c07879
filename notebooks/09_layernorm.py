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
# # LayerNorm and autograd
#
# None of our kernels can be trained. PyTorch finds gradients by recording the operations that it runs, and a
# Triton launch is not one of them: PyTorch sees only that an empty tensor was made.
# What does it take to put a kernel of your own inside a model, so that `loss.backward()` and `torch.compile`
# treat it like a built-in? And since a model will often learn even from wrong gradients, how would you
# know that yours are right?
#
# **You will learn to**
#
# - derive a backward pass, and decide what the forward pass should save for it;
# - write a kernel that sums along the rows and down the columns at once;
# - register kernels as a PyTorch operator, and test that registration;
# - train a model with it, and compare the run with PyTorch's.
#
# **Time:** about 60 minutes.

# %%
import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## The forward pass
#
# An operation's **forward pass** computes its result, which is all that our kernels have done so far.
#
# As numbers pass through the layers of a network, their mean and scale drift. **LayerNorm** brings each row back to
# a mean of 0 and a variance of 1, and then lets the model choose a new scale and offset for each column. For
# a row $x$ of $n$ columns:
#
# $$
# \begin{aligned}
# \mu &= \operatorname{mean}(x), &
# r &= 1 \big/ \sqrt{\operatorname{mean}\big((x - \mu)^2\big) + \varepsilon}, \\
# \hat x &= (x - \mu)\,r, &
# y &= \hat x\,w + b.
# \end{aligned}
# $$
#
# We call $r$ the **rstd**, for reciprocal standard deviation. The small $\varepsilon$ keeps it finite when a
# row is constant. The **weight** $w$ and the **bias** $b$ are vectors of length $n$. They are learned, and
# all rows share them.


# %% kernel="kernels/layernorm/spec.py::formula"
def formula(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5) -> torch.Tensor:
    """LayerNorm, written just as it is defined."""
    centred = x - x.mean(-1, keepdim=True)
    rstd = torch.rsqrt((centred * centred).mean(-1, keepdim=True) + eps)
    return centred * rstd * weight + bias


# %% [markdown]
# This has the structure of [softmax](../book/07_softmax.md): a reduction, some arithmetic, a reduction that
# depends on the first, and more arithmetic. So it gets the same plan, with one row in the registers of each
# program.
#
# > **Predict.** For softmax, a single value of `other` was harmless to both reductions. Is there one here?
#
# <details>
# <summary>Answer</summary>
#
# No. The first sum needs zeros. The second needs padding that is zero after the mean has been subtracted,
# and the mean is not known at the time of the load. So we load zeros, and clear the padding again with
# `tl.where`. Also, divide by `n_cols`, and not the block size.
#
# </details>


# %% kernel="kernels/layernorm/triton_1_row.py::layernorm_kernel"
@triton.jit
def layernorm_kernel(
    x_ptr, weight_ptr, bias_ptr, y_ptr, mean_ptr, rstd_ptr, n_cols, eps, BLOCK_SIZE: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)  # row * n_cols may pass 2**31.
    cols = tl.arange(0, BLOCK_SIZE)
    mask = cols < n_cols
    x = tl.load(x_ptr + row * n_cols + cols, mask=mask, other=0.0).to(tl.float32)
    mean = tl.sum(x, axis=0) / n_cols
    centred = tl.where(mask, x - mean, 0.0)  # Or the padding would become -mean.
    rstd = tl.rsqrt(tl.sum(centred * centred, axis=0) / n_cols + eps)
    weight = tl.load(weight_ptr + cols, mask=mask).to(tl.float32)
    bias = tl.load(bias_ptr + cols, mask=mask).to(tl.float32)
    tl.store(y_ptr + row * n_cols + cols, centred * rstd * weight + bias, mask=mask)
    tl.store(mean_ptr + row, mean)
    tl.store(rstd_ptr + row, rstd)


# %% [markdown]
# The last two lines save each row's `mean` and `rstd` for the backward pass. The launcher accepts any number of
# leading dimensions, and refuses rows too long for the registers.


# %% kernel="kernels/layernorm/triton_1_row.py::check_inputs"
def check_inputs(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float) -> None:
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"layernorm takes fp32, fp16 or bf16, not {x.dtype}")
    if x.ndim == 0 or not 1 <= x.shape[-1] <= 16_384:
        raise ValueError(f"layernorm takes rows of 1 to 16,384 columns, not the shape {tuple(x.shape)}")
    if x.numel() // x.shape[-1] >= 2**31:
        raise ValueError("a grid holds fewer than 2**31 programs, and each row needs one")
    if any((t.shape, t.dtype, t.device) != (x.shape[-1:], x.dtype, x.device) for t in (weight, bias)):
        raise ValueError(f"weight and bias must be {x.dtype} vectors of length {x.shape[-1]}, on {x.device}")
    if not eps >= 0:
        raise ValueError(f"eps must be zero or more, not {eps}")
    if torch.is_grad_enabled() and any(t.requires_grad for t in (x, weight, bias)):
        raise ValueError("autograd cannot see this launcher: use the operator, or torch.no_grad()")


# %% kernel="kernels/layernorm/triton_1_row.py::layernorm_forward,layernorm"
def layernorm_forward(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The result, then the mean and rstd of each row, in fp32."""
    check_inputs(x, weight, bias, eps)
    x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
    y = x.new_empty(x.shape)
    mean, rstd = (x.new_empty(x.shape[:-1], dtype=torch.float32) for _ in range(2))
    n_rows, n_cols = mean.numel(), x.shape[-1]
    block_size = triton.next_power_of_2(n_cols)
    warps = min(max(block_size // 512, 1), 16)
    if n_rows > 0:
        layernorm_kernel[(n_rows,)](
            x, weight, bias, y, mean, rstd, n_cols, float(eps), BLOCK_SIZE=block_size, num_warps=warps
        )
    return y, mean, rstd


def layernorm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5) -> torch.Tensor:
    return layernorm_forward(x, weight, bias, eps)[0]


# %%
# Emulator cell: the same on every machine.
torch.manual_seed(0)
x, dy = torch.randn(2, 64, 1024, device=device)
weight, bias = torch.randn(2, 1024, device=device)
with tilewise.emulate() as fused:
    y, mean, rstd = layernorm_forward(x, weight, bias)
viz.traffic({"eager": bench.count_eager(formula, x, weight, bias), "fused": fused})

# %% [markdown]
# Look at our bar: it reads 3× as much as it writes. Besides its own row, every program loads the
# whole weight and the whole bias.
#
# > **Predict.** So the kernel loads and stores four numbers for each element, where a copy moves two. Will it
# > take 2× as long as a copy?
#
# <details>
# <summary>Answer</summary>
#
# No, about as long. All programs load the *same* weight and bias, a few kilobytes that come from global memory
# once and then stay in the caches. The emulator counts what a kernel asks for. To predict a time, count what
# the caches cannot supply: `x` in, and `y` out.
#
# </details>

# %%
bench.check("layernorm", layernorm)
forward_report = bench.measure("layernorm", {"1_row": layernorm})
viz.timings(forward_report)


# %%
def compare(report, version):
    timing = report.timing(version)
    floor_us = timing.bytes_moved / report.ceilings_for(timing).bandwidth_gb_s / 1e3
    print(f"{version}: {timing.time_ms * 1e3:,.0f} µs, where a copy of its bytes takes {floor_us:,.0f} µs")
    print(f"  {timing.speedup:.2f} × the speed of {timing.peer}, {timing.provenance}")


compare(forward_report, "1_row")

# %% [markdown]
# The kernel takes about as long as the copy, so the weight and the bias are almost free. In the H100's record,
# `torch.compile` comes within 10% of it, from the formula alone. At 4,097 columns our block doubles, and
# `torch.compile` wins. The fix, in `kernels/layernorm/triton_2_tail.py`, holds the row as two blocks: 4,096 lanes
# and a short tail.

# %%
from tilewise.kernels.layernorm import triton_2_tail

viz.timings(bench.measure("layernorm", {"1_row": layernorm, "2_tail": triton_2_tail.layernorm}, sizes=[4097]))

# %% [markdown]
# With almost no padding, `2_tail` is 1.5× as fast as `torch.compile` in that record.
#
# ## What a backward pass is
#
# Training adjusts a model's parameters, such as our weight and bias, to make one number as small as it can.
# That number is the **loss**. To know which way to adjust a tensor, it needs the tensor's **gradient**: how
# fast the loss changes with each of its elements. We write `dx` for the gradient of `x`. It has the shape of
# `x`.
#
# PyTorch's **autograd** finds gradients by walking through the recorded operations from last to first. It gives
# each one the gradient of its output, and asks for the gradients of its inputs. That step is the operation's
# **backward pass**, also called its **vector-Jacobian product**. Ours will be given `dy`, and must return `dx`,
# `dweight` and `dbias`. It needs to know nothing else about the model.
#
# Two of the three are short. Since $y = \hat x\,w + b$, a small change to one column's bias moves that column
# of $y$ equally in every row, and a change to its weight moves it in proportion to $\hat x$. The effects add
# up:
#
# $$
# db = \sum_{\text{rows}} dy, \qquad dw = \sum_{\text{rows}} dy\,\hat x.
# $$
#
# The third takes more care, because a change to one element of $x$ reaches the loss by three paths. It
# moves its own $\hat x$. It moves the mean, and with it the whole row. And it moves the rstd, which
# rescales the whole row. With $g = dy\,w$, which is the gradient of $\hat x$, there is one term for each path:
#
# $$
# dx = r\,\big(g - \operatorname{mean}(g) - \hat x \operatorname{mean}(g\,\hat x)\big).
# $$
#
# <details>
# <summary>The derivation</summary>
#
# Change $x_j$ a little. The mean moves by $1/n$ of the change. The variance moves by $2(x_j - \mu)/n$ of it;
# the mean's own movement cancels here, because the $x_i - \mu$ add up to zero. As $r$ is the variance, plus a
# constant, to the power $-1/2$,
#
# $$
# \frac{\partial r}{\partial x_j} = -\frac{r^3}{2} \cdot \frac{2(x_j - \mu)}{n} = -\frac{r^2\,\hat x_j}{n}.
# $$
#
# Now apply the product rule to $\hat x_i = (x_i - \mu)\,r$. With $\delta_{ij}$ equal to 1 if $i = j$, and
# otherwise 0,
#
# $$
# \frac{\partial \hat x_i}{\partial x_j} = r\left(\delta_{ij} - \frac{1}{n} - \frac{\hat x_i\,\hat x_j}{n}\right).
# $$
#
# Multiply by $g_i$ and add over $i$, and you have $dx_j$.
#
# </details>
#
# Why subtract two means? LayerNorm undoes any shift or stretch of a row, so shifting or stretching
# cannot change the loss, and the formula takes those two directions out of the gradient. We first write it as a
# loop, and compare it with autograd. `requires_grad_` tells PyTorch to record what is done with a tensor, and
# `torch.autograd.grad` walks back through that record, starting from our `dy`.


# %%
def backward_loop(dy, x, weight, mean, rstd):
    dx, dweight, dbias = torch.empty_like(x), torch.zeros_like(weight), torch.zeros_like(weight)
    for row in range(len(x)):
        x_hat = (x[row] - mean[row]) * rstd[row]
        g = dy[row] * weight
        dx[row] = rstd[row] * (g - g.mean() - x_hat * (g * x_hat).mean())
        dweight += dy[row] * x_hat
        dbias += dy[row]
    return dx, dweight, dbias


leaves = [tensor.clone().requires_grad_() for tensor in (x, weight, bias)]
wanted = torch.autograd.grad(formula(*leaves), leaves, dy)
saved = (dy, x, weight, mean, rstd)
for name, ours, theirs in zip(("dx", "dweight", "dbias"), backward_loop(*saved), wanted, strict=True):
    print(f"{name:8} differs by at most {(ours - theirs).abs().max():.1e}")

# %% [markdown]
# The differences are only rounding. Now notice what the loop is given. It needs $\hat x$, and the forward pass
# could have saved that, at the cost of a whole tensor to write and to keep. Instead it saved two numbers a row,
# and we rebuild $\hat x$ from `x` with two FLOPs an element. This is **recomputation**. In a memory-bound
# kernel, computing a value again is cheaper than storing it.
#
# > **Predict.** Turn the loop into a grid, with one row a program. Which lines of its body cause trouble?
#
# <details>
# <summary>Answer</summary>
#
# The two with `+=`. Each row of `dx` has one writer. But every row adds to the same `dweight` and `dbias`,
# and programs that update one element in no set order are a race. What the forward pass shares among all
# rows, the backward pass must sum over all rows.
#
# </details>
#
# ## Backward, version 1: atomics
#
# [Chapter 6](../book/06_reductions.md) had two fixes for that race. The shorter is an atomic add. The
# kernel adds into `sums`, which has one row for `dweight` and one for `dbias`, and is fp32 whatever the inputs
# are.


# %% kernel="kernels/layernorm_backward/triton_1_atomic.py::backward_atomic_kernel"
@triton.jit
def backward_atomic_kernel(
    dy_ptr, x_ptr, weight_ptr, mean_ptr, rstd_ptr, dx_ptr, sums_ptr, n_cols, BLOCK_SIZE: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK_SIZE)
    mask = cols < n_cols
    weight = tl.load(weight_ptr + cols, mask=mask, other=0.0).to(tl.float32)
    x = tl.load(x_ptr + row * n_cols + cols, mask=mask, other=0.0).to(tl.float32)
    dy = tl.load(dy_ptr + row * n_cols + cols, mask=mask, other=0.0).to(tl.float32)
    rstd = tl.load(rstd_ptr + row)
    x_hat = (x - tl.load(mean_ptr + row)) * rstd
    g = dy * weight  # Zero in the padding, which keeps that out of both sums.
    dx = rstd * (g - tl.sum(g, axis=0) / n_cols - x_hat * (tl.sum(g * x_hat, axis=0) / n_cols))
    tl.store(dx_ptr + row * n_cols + cols, dx, mask=mask)
    tl.atomic_add(sums_ptr + cols, dy * x_hat, mask=mask, sem="relaxed")
    tl.atomic_add(sums_ptr + n_cols + cols, dy, mask=mask, sem="relaxed")


# %% kernel="kernels/layernorm_backward/triton_1_atomic.py::check_saved,layernorm_backward"
def check_saved(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> None:
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"layernorm_backward takes fp32, fp16 or bf16, not {x.dtype}")
    if x.ndim == 0 or not 1 <= x.shape[-1] <= 16_384 or x.numel() // x.shape[-1] >= 2**30:
        raise ValueError(f"x must have under 2**30 rows of 1 to 16,384 columns, not {tuple(x.shape)}")
    for name, tensor, shape, dtype in (
        ("dy", dy, x.shape, x.dtype),
        ("weight", weight, x.shape[-1:], x.dtype),
        ("mean", mean, x.shape[:-1], torch.float32),
        ("rstd", rstd, x.shape[:-1], torch.float32),
    ):
        if (tensor.shape, tensor.dtype, tensor.device) != (shape, dtype, x.device):
            raise ValueError(f"{name} must be a {dtype} tensor of shape {tuple(shape)}, on {x.device}")
    if torch.is_grad_enabled() and any(t.requires_grad for t in (dy, x, weight)):
        raise ValueError("autograd cannot see this launcher: use the operator, or torch.no_grad()")


def layernorm_backward(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The gradients of x, weight and bias."""
    check_saved(dy, x, weight, mean, rstd)
    saved = [t.contiguous() for t in (dy, x, weight, mean, rstd)]
    n_rows, n_cols = mean.numel(), x.shape[-1]
    dx = x.new_empty(x.shape)
    sums = x.new_zeros((2, n_cols), dtype=torch.float32)  # 16 bits would round away most of the terms.
    block_size = triton.next_power_of_2(n_cols)
    warps = min(max(block_size // 512, 1), 16)
    if n_rows > 0:
        backward_atomic_kernel[(n_rows,)](*saved, dx, sums, n_cols, BLOCK_SIZE=block_size, num_warps=warps)
    dweight, dbias = sums.to(x.dtype)
    return dx, dweight, dbias


# %% [markdown]
# Here is who writes what, for six rows of four columns.

# %%
# Emulator cell: the same on every machine.
atomic_backward = layernorm_backward  # The next version's launcher has this name too.
corner = (dy[:6, :4], x[:6, :4], weight[:4], mean[:6], rstd[:6])
with tilewise.emulate() as crowded:
    atomic_backward(*corner)
viz.writers(crowded)

# %% [markdown]
# Each row of `dx` has one colour. Each element of `sums` has all six, and with 8,192 rows it would have
# 8,192. The result is right, but updates to one address must take turns, and there are two of them for every
# element of `x`. Their order also varies, so the last bits of the gradients can change from run to run.
#
# ## Backward, version 2: partial sums
#
# The other fix is privatization: each program first adds into sums of its own. With one row a program there is
# nothing to add, so we launch far fewer programs, and give each a loop over many rows. It keeps its own
# `dweight` and `dbias` in registers, and stores these partial sums once, at the end, in its own two rows of a
# tensor called `parts`.


# %% kernel="kernels/layernorm_backward/triton_2_partial.py::backward_partial_kernel"
@triton.jit
def backward_partial_kernel(
    dy_ptr, x_ptr, weight_ptr, mean_ptr, rstd_ptr, dx_ptr, parts_ptr, n_rows, n_cols, BLOCK_SIZE: tl.constexpr
):
    pid = tl.program_id(0)
    cols = tl.arange(0, BLOCK_SIZE)
    mask = cols < n_cols
    weight = tl.load(weight_ptr + cols, mask=mask, other=0.0).to(tl.float32)
    dweight = tl.zeros((BLOCK_SIZE,), tl.float32)
    dbias = tl.zeros((BLOCK_SIZE,), tl.float32)
    for row in range(pid, n_rows, tl.num_programs(0)):
        start = tl.cast(row, tl.int64) * n_cols
        x = tl.load(x_ptr + start + cols, mask=mask, other=0.0).to(tl.float32)
        dy = tl.load(dy_ptr + start + cols, mask=mask, other=0.0).to(tl.float32)
        rstd = tl.load(rstd_ptr + row)
        x_hat = (x - tl.load(mean_ptr + row)) * rstd
        dweight += dy * x_hat
        dbias += dy
        g = dy * weight
        dx = rstd * (g - tl.sum(g, axis=0) / n_cols - x_hat * (tl.sum(g * x_hat, axis=0) / n_cols))
        tl.store(dx_ptr + start + cols, dx, mask=mask)
    tl.store(parts_ptr + 2 * pid * n_cols + cols, dweight, mask=mask)
    tl.store(parts_ptr + (2 * pid + 1) * n_cols + cols, dbias, mask=mask)


# %% [markdown]
# The arithmetic is unchanged. Program `pid` takes row `pid`, then skips ahead by the size of the grid: a
# **grid-stride loop**. The weight is now loaded once a program, outside the loop. A second, small kernel adds
# up the partial sums, with a strip of columns for each program.


# %% kernel="kernels/layernorm_backward/triton_2_partial.py::sum_parts_kernel"
@triton.jit
def sum_parts_kernel(
    parts_ptr, dweight_ptr, dbias_ptr, n_parts, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    cols = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    dweight = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    dbias = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for first in range(0, n_parts, BLOCK_M):
        parts = first + tl.arange(0, BLOCK_M)[:, None]
        mask = (parts < n_parts) & (cols[None, :] < n_cols)
        dweight += tl.load(parts_ptr + 2 * parts * n_cols + cols[None, :], mask=mask, other=0.0)
        dbias += tl.load(parts_ptr + (2 * parts + 1) * n_cols + cols[None, :], mask=mask, other=0.0)
    tl.store(dweight_ptr + cols, tl.sum(dweight, axis=0), mask=cols < n_cols)
    tl.store(dbias_ptr + cols, tl.sum(dbias, axis=0), mask=cols < n_cols)


# %% kernel="kernels/layernorm_backward/triton_2_partial.py::count_sms,layernorm_backward"
@functools.cache
def count_sms(device: torch.device) -> int:
    """Asking the driver is slow, so ask once."""
    return triton.runtime.driver.active.utils.get_device_properties(device.index or 0)["multiprocessor_count"]


def layernorm_backward(
    dy: torch.Tensor,
    x: torch.Tensor,
    weight: torch.Tensor,
    mean: torch.Tensor,
    rstd: torch.Tensor,
    programs: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The gradients of x, weight and bias."""
    check_saved(dy, x, weight, mean, rstd)
    saved = [t.contiguous() for t in (dy, x, weight, mean, rstd)]
    n_rows, n_cols = mean.numel(), x.shape[-1]
    block_size = triton.next_power_of_2(n_cols)
    warps = min(max(block_size // 512, 1), 16)
    if programs is None:
        programs = count_sms(x.device) * min(16 // warps, 8)  # About as many as fit at once.
    if not 1 <= programs <= 32_768:
        raise ValueError(f"programs must be from 1 to 32,768, not {programs}")
    dx = x.new_empty(x.shape)
    if n_rows == 0:
        return dx, x.new_zeros(n_cols), x.new_zeros(n_cols)
    programs = min(programs, n_rows)
    parts = x.new_empty((programs, 2, n_cols), dtype=torch.float32)
    dweight, dbias = x.new_empty(n_cols), x.new_empty(n_cols)
    backward_partial_kernel[(programs,)](*saved, dx, parts, n_rows, n_cols, block_size, num_warps=warps)
    sum_parts_kernel[(triton.cdiv(n_cols, 16),)](parts, dweight, dbias, programs, n_cols, 128, 16)
    return dx, dweight, dbias


# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as private:
    layernorm_backward(*corner, programs=2)
viz.writers(private)

# %% [markdown]
# The two programs take alternate rows of `dx`, and each has two rows of `parts` to itself. No element has
# a second writer, in this launch or the next. The order of the additions is fixed too, so on one card the
# gradients are the same at every run. Now count the traffic, on all 64 rows.

# %%
# Emulator cell: the same on every machine.
with tilewise.emulate() as with_atomics:
    atomic_backward(*saved)
with tilewise.emulate() as with_parts:
    layernorm_backward(*saved, programs=4)
viz.traffic({"atomics": with_atomics, "partial sums": with_parts})

# %% [markdown]
# The job needs three tensors moved: `dy` and `x` in, and `dx` out. The lower bars are not far above that, and
# the second kernel's is tiny. In the upper bar, half is atomics, each of which counts as a load and a
# store.
#
# > **Predict.** The forward pass moves two tensors, and the backward pass three. From the forward time
# > above, what is the best possible backward time? Which version will be closer to it?
#
# <details>
# <summary>Answer</summary>
#
# About 1.5× the forward time. The partial sums are closer. The atomics all go to a
# few kilobytes in the L2 cache, so they cost little bandwidth to global memory, but the cache must execute every one.
#
# </details>
#
# We time the backward pass alone, beside the operation that autograd calls for `F.layer_norm`.

# %%
ladder = {"1_atomic": atomic_backward, "2_partial": layernorm_backward}
for version, launcher in ladder.items():
    bench.check("layernorm_backward", launcher, version=version)
backward_report = bench.measure("layernorm_backward", ladder)
viz.timings(backward_report)

# %%
for version in ladder:
    compare(backward_report, version)

# %% [markdown]
# In the H100's record, the atomics are slowest. The partial sums are 1.4× as fast as the strongest rival,
# `torch.compile`. Our two kernels differ only in how they sum.
#
# ### How many programs?
#
# The grid is no longer set by the data, so we can choose it. The launcher asks the card how many SMs it
# has, and gives each about as many programs as it can hold at once. Like the last matmul of
# [chapter 8](../book/08_matmul.md), the kernel is persistent.

# %%
bench.experiment("partial sums", layernorm_backward)

# %% [markdown]
# With too few programs, SMs are idle. With a program for every row, the partial
# sums are larger than `x` itself, and have to be written out and read back. The best lies between. In the
# H100's record it is two programs for each SM, which is what the launcher chooses at this width.
#
# ### Other widths

# %%
viz.size_sweep(bench.measure("layernorm_backward", ladder, sizes=[256, 1024, 4096, 4097, 16_384]))

# %% [markdown]
# There are always 8,192 rows. In the H100's record:
#
# - **On the left** the tensors are small, so the fixed cost of the launches is a large share of the time.
#   At 256 columns, version 2 is only just faster than `torch.compile`.
# - **At 4,097 columns** the block doubles and the loads are not vectorized, as for softmax. Version 2 takes
#   1.9× as long as at 4,096, and is now almost as slow as PyTorch's backward.
# - **At 16,384 columns** `torch.compile` is fastest, and version 2 slowest. Version 2 holds five vectors as long as a
#   row: `x_hat`, `g`, `weight` and the two sums. That is 81,920 numbers, and an SM has 65,536 registers, so it
#   spills.
#
# ## Making it an operator
#
# We have both passes, but autograd cannot see them yet. An **operator** is a function that is registered with
# PyTorch by name, like its built-ins. `torch.library.custom_op` makes one, and reads its signature from the
# type annotations. With `mutates_args=()` we promise that it does not change its inputs.


# %% kernel="kernels/layernorm/torch_op.py::forward_op,backward_op"
@torch.library.custom_op("tilewise::layernorm", mutates_args=())
def forward_op(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    return layernorm_forward(x, weight, bias, eps)


@torch.library.custom_op("tilewise::layernorm_backward", mutates_args=())
def backward_op(
    dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return layernorm_backward(dy, x, weight, mean, rstd)


# %% [markdown]
# The backward pass is an operator too, because `torch.compile` will want to record that as well. It records by
# running the model on **fake tensors**, which have a shape, strides and a dtype, but no data. No kernel can
# run on those. So each operator needs a **fake** implementation, which returns empty tensors like the real results.


# %% kernel="kernels/layernorm/torch_op.py::forward_fake,backward_fake"
@forward_op.register_fake
def forward_fake(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    mean = x.new_empty(x.shape[:-1], dtype=torch.float32)
    # Not empty_like, which would copy x's strides: the real result is always contiguous.
    return x.new_empty(x.shape), mean, torch.empty_like(mean)


@backward_op.register_fake
def backward_fake(
    dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(weight.shape), x.new_empty(weight.shape)


# %% [markdown]
# Last, we connect the two passes. Autograd calls `save` after the forward pass, and `differentiate` during
# `backward()`. It gives both the same `ctx`, an object that carries things from one to the other. The mean and
# rstd are outputs only so that they can be saved, and we say that no gradient flows through them. Much existing
# code does these same two steps in a subclass of `torch.autograd.Function`, as its `forward` and `backward`
# methods.


# %% kernel="kernels/layernorm/torch_op.py::save,differentiate,layer_norm"
def save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, _, _ = inputs
    _, mean, rstd = output
    ctx.mark_non_differentiable(mean, rstd)
    ctx.set_materialize_grads(False)  # Or autograd would fill tensors with zeros as their gradients.
    ctx.save_for_backward(x, weight, mean, rstd)


def differentiate(ctx: Any, dy: Tensor | None, dmean: None, drstd: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return None, None, None, None
    dx, dweight, dbias = backward_op(dy, *ctx.saved_tensors)
    return dx, dweight, dbias, None  # One for each input. eps has no gradient.


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """F.layer_norm over the last dimension, with first derivatives."""
    return forward_op(x, weight, bias, eps)[0]


# %%
forward_op.register_autograd(differentiate, setup_context=save)

gradients = torch.autograd.grad(layer_norm(*leaves), leaves, dy)
torch.testing.assert_close(gradients, wanted, rtol=1e-4, atol=1e-4)
torch.library.opcheck(forward_op, (*leaves, 1e-5))

# %% [markdown]
# There are two tests here, and you need both. `assert_close` checks the gradients. `opcheck` checks the
# registration: that no input changed, that the backward pass is registered properly, that the fake results look
# like the real ones, and that a recording of the operator gives the same answers. It cannot tell whether the
# gradients are right.
#
# Now the compiler. With `fullgraph=True`, anything that it cannot record is an error.

# %%
compiled = torch.compile(layer_norm, fullgraph=True)
compiled_gradients = torch.autograd.grad(compiled(*leaves), leaves, dy)
print("The same gradients, bit for bit:", all(map(torch.equal, compiled_gradients, gradients)))

# %% [markdown]
# Our operator is opaque: the compiler calls it, but does not look inside. So it can fuse the operations before
# it and after it, but not into it. That is also why this works on the emulator. On a GPU,
# `torch.library.triton_op` is an alternative that lets the compiler see the launches inside.
#
# ### Break it on purpose
#
# A fake is easy to get wrong, since nothing calls it until you compile. Here is an operator that returns only
# the rstd. Its fake has the right shape, but takes its dtype from `x`.


# %%
@torch.library.custom_op("tilewise::careless", mutates_args=())
def careless_op(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return layernorm_forward(x, weight, bias)[2]


careless_op.register_fake(lambda x, weight, bias: x.new_empty(x.shape[:-1]))

for dtype in (torch.float32, torch.float16):
    arguments = [tensor.to(dtype) for tensor in (x, weight, bias)]
    results = torch.library.opcheck(careless_op, tuple(arguments), raise_exception=False)
    print(f"{dtype}: {str(results['test_faketensor']).splitlines()[0]}")

# %% [markdown]
# It passes in fp32, by luck. In fp16 the fake promises two bytes an element and the kernel writes four, so the
# compiler would build the next kernel to read the wrong bytes. Give `opcheck` awkward inputs, just as you would
# a kernel. And check a fake's strides yourself: not every release of PyTorch compares them.
#
# ## Does it train?
#
# The last test is the real job. Our model has two hidden layers, each with a LayerNorm, and learns to imitate a
# fixed random function. It takes the normalisation as an argument. The seed is fixed, so every run has the same
# data and the same first weights. At each step, the optimiser moves every parameter a little way against its
# gradient.


# %%
def train(norm, steps=100):
    torch.manual_seed(0)
    inputs = torch.randn(256, 8).to(device)
    targets = torch.sin(inputs @ torch.randn(8, 1).to(device) / 2)
    linears = torch.nn.ModuleList(torch.nn.Linear(*sizes) for sizes in [(8, 48), (48, 48), (48, 1)])
    norms = torch.nn.ModuleList(torch.nn.LayerNorm(48) for _ in range(2))  # Only for their parameters.
    model = torch.nn.ModuleList([linears, norms]).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.8)
    losses = []
    for _ in range(steps):
        hidden = inputs
        for linear, own in zip(linears[:2], norms, strict=True):
            hidden = F.gelu(norm(linear(hidden), own.weight, own.bias))
        loss = F.mse_loss(linears[2](hidden), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


# %% [markdown]
# We train it three times: with PyTorch's LayerNorm, with ours, and with a mistake. The mistake treats the
# mean and the rstd as constants, which `detach` does. Its forward pass is right, but its `dx` is just $r\,g$,
# which leaves out two of the three paths.


# %%
def pytorch_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


def one_path(x, weight, bias):
    variance, mean = torch.var_mean(x.detach(), -1, correction=0, keepdim=True)
    return (x - mean) * torch.rsqrt(variance + 1e-5) * weight + bias


# %% [markdown]
# > **Predict.** Will our curve match PyTorch's to the last bit? Will the model with the wrong gradient learn
# > at all?
#
# <details>
# <summary>Answer</summary>
#
# Ours adds in another order, so it will differ by rounding, and by too little to see. The wrong gradient
# still points roughly the right way, so that model learns too. A falling loss is no evidence of a right backward
# pass.
#
# </details>

# %%
runs = {"PyTorch": train(pytorch_norm), "ours": train(layer_norm), "wrong dx": train(one_path)}
viz.loss_curves(runs, device)

# %% [markdown]
# Our line lies on top of PyTorch's wide one. The wrong one differs a little, and ends in almost the same place,
# so both look right. Now choose "gap", the distance from PyTorch's run. The mistake's gap is larger than ours
# by several powers of ten. Longer and less stable runs magnify even rounding, so compare gradients first, and
# curves second.
#
# ## What to remember
#
# - A backward pass turns the gradient of the output into the gradients of the inputs. Check the formula against
#   autograd before you write the kernel.
# - Save what is small, and recompute the rest.
# - What all rows share in the forward pass is summed over all rows in the backward pass. Partial sums in
#   registers do that with little traffic, and in a fixed order.
# - An operator needs a launcher, a fake and a backward pass. `opcheck` tests the registration, not the gradients.
# - A model can learn from wrong gradients. Compare it with a reference.
#
# ## Exercises
#
# Fix a variance, and give softmax its backward pass.

# %% [markdown] statement="row-variance"
# ### Fix it: A variance below zero
#
# `solve(x, out, n_rows, n_cols)` should set `out[r]` to the variance of row `r` of `x`: the mean of the squared
# distances from the row's mean. The code below uses a shortcut from statistics, the mean of the squares minus
# the square of the mean. For rows far from zero it gives nonsense, even negative numbers. Fix it, without
# leaving fp32. A row's mean may lie ten thousand standard deviations from zero, and your result may be off by
# as much as rounding that mean to fp32 explains.
#
# `x` is a contiguous fp32 matrix.
#
# | `x` | `n_rows` | `n_cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 3], [5, 5]]` | `2` | `2` | `[1, 0]` |
# | `[[10000, 10001, 10002]]` | `1` | `3` | `[0.66667]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 1,024; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −10¹⁵ to 10¹⁵.

# %% exercise="row-variance"
import triton
import triton.language as tl


@triton.jit
def variance_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tl.arange(0, BLOCK_N)[None, :]
    mask = (rows < n_rows) & (cols < n_cols)
    x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=0.0)
    mean = tl.sum(x, axis=1)[:, None] / n_cols
    variance = tl.sum(x * x, axis=1)[:, None] / n_cols - mean * mean
    tl.store(out_ptr + rows, variance, mask=rows < n_rows)


def solve(x, out, n_rows, n_cols):
    block_n = triton.next_power_of_2(n_cols)
    variance_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)


tilewise.check("row-variance", solve)

# %% [markdown] solution="row-variance"
# <details>
# <summary>Hint 1</summary>
#
# In the second example both terms are about $10^8$, where neighbouring fp32 numbers are 8 apart. What can
# their difference be?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Subtract the mean before you square. Then follow the fourth lane of the second example, which is padding.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The shortcut subtracts two large numbers that agree in all the digits that fp32 keeps. Centring first
# subtracts while the digits are still there. The shortcut is tempting because it needs only one pass, but a
# row that is held in registers can be used twice with no extra traffic. The cost is the padding,
# which centring turns into `-mean`, and which `tl.where` must clear again.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def variance_kernel(x_ptr, out_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
#     cols = tl.arange(0, BLOCK_N)[None, :]
#     mask = (rows < n_rows) & (cols < n_cols)
#     x = tl.load(x_ptr + rows * n_cols + cols, mask=mask, other=0.0)
#     mean = tl.sum(x, axis=1)[:, None] / n_cols
#     centred = tl.where(mask, x - mean, 0.0)  # Subtract first, and make the padding zero again.
#     variance = tl.sum(centred * centred, axis=1)[:, None] / n_cols
#     tl.store(out_ptr + rows, variance, mask=rows < n_rows)
#
#
# def solve(x, out, n_rows, n_cols):
#     block_n = triton.next_power_of_2(n_cols)
#     variance_kernel[(triton.cdiv(n_rows, 4),)](x, out, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)
#
#
# tilewise.check("row-variance", solve)
# ```
#
# </details>

# %% [markdown] statement="softmax-backward"
# ### Write it: Softmax, backwards
#
# Chapter 7's softmax has no backward pass. Write the kernel of `solve(y, dy, dx, n_rows, n_cols)`. Each row
# of `y` is the softmax of a row of some `x`, and `dy` is the gradient of the loss with respect to `y`. Store
# the gradient with respect to `x` in `dx`. You are not given `x`, and do not need it.
#
# All three tensors are contiguous fp32 matrices.
#
# | `y` | `dy` | `n_rows` | `n_cols` | `dx` afterwards |
# |---|---|---|---|---|
# | `[[0.5, 0.5], [0.25, 0.75]]` | `[[1, 0], [3, 3]]` | `2` | `2` | `[[0.25, -0.25], [0, 0]]` |
# | `[[0.25, 0.25, 0.5]]` | `[[4, 0, 2]]` | `1` | `3` | `[[0.5, -0.5, 0]]` |
#
# **Limits:** 1 ≤ `n_rows` ≤ 10,000,000; 1 ≤ `n_cols` ≤ 1,024; `n_rows` × `n_cols` ≤ 10,000,000.
# Input values run from −10³⁰ to 10³⁰.

# %% exercise="softmax-backward"
import triton
import triton.language as tl


@triton.jit
def softmax_backward_kernel(
    y_ptr, dy_ptr, dx_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    pass  # Your code here.


def solve(y, dy, dx, n_rows, n_cols):
    block_n = triton.next_power_of_2(n_cols)
    softmax_backward_kernel[(triton.cdiv(n_rows, 4),)](y, dy, dx, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)


tilewise.check("softmax-backward", solve)

# %% [markdown] solution="softmax-backward"
# <details>
# <summary>Hint 1</summary>
#
# Raising $x_j$ raises its own numerator, and the denominator of the whole row. So
# $\partial y_i / \partial x_j$ is $y_j - y_j^2$ when $i = j$, and $-y_i y_j$ otherwise.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Multiply by $dy_i$ and add over $i$. One sum, $\sum_i y_i\,dy_i$, serves every column of the row.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# $dx_j = y_j\,(dy_j - \sum_i y_i\,dy_i)$. Keep the padding out of that sum.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# It has the form of LayerNorm's `dx`: the incoming gradient, minus the part that the operation cannot pass
# on. Adding a constant to a row does not change its softmax, so each row of `dx` sums to zero. There are no
# parameters, so there are no sums down the columns, and no program needs another's work. To train with it, save
# the *output* in `setup_context`.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def softmax_backward_kernel(
#     y_ptr, dy_ptr, dx_ptr, n_rows, n_cols, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
# ):
#     rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
#     cols = tl.arange(0, BLOCK_N)[None, :]
#     mask = (rows < n_rows) & (cols < n_cols)
#     offsets = rows * n_cols + cols
#     y = tl.load(y_ptr + offsets, mask=mask)
#     dy = tl.load(dy_ptr + offsets, mask=mask)
#     average = tl.sum(tl.where(mask, y * dy, 0.0), axis=1)[:, None]  # Of dy, weighted by y.
#     tl.store(dx_ptr + offsets, y * (dy - average), mask=mask)
#
#
# def solve(y, dy, dx, n_rows, n_cols):
#     block_n = triton.next_power_of_2(n_cols)
#     softmax_backward_kernel[(triton.cdiv(n_rows, 4),)](y, dy, dx, n_rows, n_cols, BLOCK_M=4, BLOCK_N=block_n)
#
#
# tilewise.check("softmax-backward", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **RMSNorm.** Many language models leave out the mean and the bias, so that $\hat x = x\,r$ with
# $r = 1/\sqrt{\operatorname{mean}(x^2) + \varepsilon}$. What becomes of `dx`? How much faster will the
# kernels be?
#
# <details>
# <summary>Answer</summary>
#
# The path through the mean is gone, so $dx = r\,(g - \hat x \operatorname{mean}(g\,\hat x))$. Each kernel loses
# a reduction, but moves almost the same bytes. Where ours are near the roof, expect almost no gain.
#
# </details>
#
# **Why not gradcheck?** `torch.autograd.gradcheck` tests a backward pass by changing each input by $10^{-6}$,
# and watching the output. Why did we not use it?
#
# <details>
# <summary>Answer</summary>
#
# In fp32 the effect of that change is hardly larger than the rounding. So `gradcheck` needs fp64, which our
# launchers refuse. For kernels, compare with autograd on a plain formula, in fp64.
#
# </details>
#
# ## Sources
#
# - PyTorch's [`torch.library`](https://docs.pytorch.org/docs/stable/library.html) describes `custom_op`,
#   `triton_op` and the four tests of `opcheck`.
# - Its tutorial on [adding training to a custom operator](https://docs.pytorch.org/tutorials/advanced/python_custom_ops_registrations.html)
#   says why to prefer `register_autograd` to `torch.autograd.Function`.
# - Triton's [LayerNorm tutorial](https://github.com/triton-lang/triton/blob/main/python/tutorials/05-layer-norm.py)
#   sums down the columns in a third way: one row a program, with a few shared partial sums behind locks.
