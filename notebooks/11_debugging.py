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
# # Debugging, and what the compiler made
#
# A kernel can fail in two ways, and a GPU reports neither. It can give the wrong answer.
# Or it can give the right answer slowly: the GELU of chapter 4 takes longer on $2^{24} - 1$ elements than on
# $2^{24}$. You cannot easily step through ten thousand programs. So where do you look, when the source seems fine?
#
# **You will learn to**
#
# - recognise eight real mistakes by what they do on a GPU;
# - find them with the emulator, Triton's interpreter and `compute-sanitizer`;
# - read your own kernel as the compiler left it, for a GPU that you need not own;
# - find narrow loads, spilled registers and missing tensor cores there, before timing anything.
#
# **Time:** about 60 minutes.

# %%
import warnings

import torch

import tilewise
from tilewise import bench, compiler, viz

device = tilewise.setup()

import triton
import triton.language as tl

# %% [markdown]
# ## A gallery of mistakes
#
# Each kernel here has one program and a few lanes, and runs without an error. Decide what is wrong, and then
# see what the GPU did. Then we ask the emulator, with this helper. It treats a warning as a fault, as
# your tests should.


# %%
# Emulator cell: kernels given to diagnose never reach a GPU.
def diagnose(kernel, *args, N):
    with tilewise.emulate() as trace, warnings.catch_warnings():
        warnings.simplefilter("error", tilewise.KernelWarning)
        try:
            kernel[(1,)](*args, N=N)
            print("No complaint.")
        except (tilewise.KernelFault, tilewise.KernelWarning) as complaint:
            print(complaint, end="\n\n")
    return trace


# %% [markdown]
# ### The wrong address
#
# One kernel copies eight elements. One rotates them two places to the right. One shuffles them, by
# multiplying each position by a large prime.


# %% kernel="kernels/add/gallery.py::copy_kernel,roll_kernel,shuffle_kernel"
@triton.jit
def copy_kernel(x_ptr, out_ptr, N: tl.constexpr):
    lanes = tl.arange(0, N)
    tl.store(out_ptr + lanes, tl.load(x_ptr + lanes))


@triton.jit
def roll_kernel(x_ptr, out_ptr, shift, N: tl.constexpr):
    lanes = tl.arange(0, N)
    tl.store(out_ptr + lanes, tl.load(x_ptr + (lanes - shift) % N))


@triton.jit
def shuffle_kernel(x_ptr, out_ptr, prime, N: tl.constexpr):
    lanes = tl.arange(0, N)
    tl.store(out_ptr + lanes, tl.load(x_ptr + lanes * prime % N))


# %% [markdown]
# > **Predict.** Each input holds 10 to 17, and the memory around it holds −1. The copy is given a slice,
# > `t[::2]`. The roll has `shift = 2`, and the shuffle `prime = 1_000_000_007`. Which lanes will read a −1?
# > Can a remainder `% N` be outside the tensor at all?

# %%
bench.experiment("wrong addresses")

# %% [markdown]
# Compare each pair of rows. Every −1 is a read of memory that belongs to something else. In a real model, that
# memory would hold plausible numbers.
#
# <details>
# <summary>What went wrong</summary>
#
# **Copy.** A kernel gets a pointer, and nothing else, so it read the gaps in the slice. Pass the stride, as
# in [chapter 5](../book/05_tiles.md).
#
# **Roll.** In Python, `-2 % 8` is 6. In a kernel it is −2: the remainder takes the sign of the number that
# was divided, as in C, and `//` rounds towards zero to match. Only constexprs follow Python's rule.
#
# **Shuffle.** Nothing here looks negative. But `lanes` and `prime` are 32-bit integers, and three times the
# prime is past $2^{31}$, so it overflows and **wraps** to a negative number. The same happens to
# `row * row_stride` in a tensor of more than $2^{31}$ elements, which is why it first appears when a model
# grows. Widen before you multiply: `lanes.to(tl.int64) * prime`.
#
# </details>

# %%
x = torch.arange(10.0, 18.0, device=device)
out = torch.zeros(8, device=device)
diagnose(copy_kernel, x.repeat_interleave(2)[::2], out, N=8)
diagnose(shuffle_kernel, x, out, 1_000_000_007, N=8)
viz.mask_tail(diagnose(roll_kernel, x, out, 2, N=8))

# %% [markdown]
# The emulator finds all three, and names the lanes that have −1 in the table. The figure shows the roll's first
# two lanes reading before the tensor's start. Check the offsets before you add a mask: here it would hide the
# fault and leave the answer wrong. A tool tells you *where* a kernel went wrong, and you must find out *why*.
#
# ### The wrong number of times
#
# The next three stay inside their tensors. One counts how often each number, or *bin*, occurs. One adds 1 in
# place, and lets an autotuner choose its number of warps. One adds up a matrix's rows, from the last to the
# first, with `range(2, -1, -1)`.


# %% kernel="kernels/add/gallery.py::tally_kernel,increment_kernel,sum_rows_kernel"
@triton.jit
def tally_kernel(bins_ptr, counts_ptr, N: tl.constexpr):
    counters = counts_ptr + tl.load(bins_ptr + tl.arange(0, N))
    tl.store(counters, tl.load(counters) + 1)


@triton.autotune([triton.Config({}, num_warps=w) for w in (1, 2)], key=["N"])
@triton.jit
def increment_kernel(x_ptr, N: tl.constexpr):
    lanes = tl.arange(0, N)
    tl.store(x_ptr + lanes, tl.load(x_ptr + lanes) + 1)


@triton.jit
def sum_rows_kernel(x_ptr, out_ptr, start, stop, step, N: tl.constexpr):
    lanes = tl.arange(0, N)
    total = tl.zeros([N], x_ptr.dtype.element_ty)
    for row in range(start, stop, step):
        total += tl.load(x_ptr + row * N + lanes)
    tl.store(out_ptr + lanes, total)


# %% [markdown]
# > **Predict.** The bins are `[0, 0, 0, 1, 1, 2, 3, 3]`. The increment is called twice, each time on a new
# > tensor of zeros. The matrix has three rows of ones. One of these kernels is wrong only on its first
# > call. Which?

# %%
bench.experiment("wrong counts")

# %% [markdown]
# Look at the two calls of the increment. The first added 1 many times, and the second added it once. This bug
# disappears when you run the cell again.
#
# <details>
# <summary>What went wrong</summary>
#
# **Tally.** There is only one program, yet this is the lost update of
# [chapter 6](../book/06_reductions.md). The lanes of a block all load before any of them stores. Three lanes
# read 0, and three lanes write 1. Use `tl.atomic_add`.
#
# **Increment.** An autotuner times each configuration by running it many times, *on your tensors*. That is
# harmless if the kernel only overwrites an output, and wrong if it updates one. The second call finds the
# choice already made, until a new key starts the trials again.
#
# **Sum.** A loop counts downwards only if the compiler can see that its step is negative. This step arrives
# at run time, so the loop assumes that it counts up, asks whether 2 is less than −1, and never starts.
#
# </details>

# %%
bins = torch.tensor([0, 0, 0, 1, 1, 2, 3, 3], device=device)
diagnose(tally_kernel, bins, out, N=8)
diagnose(increment_kernel, out, N=4)
trace = diagnose(sum_rows_kernel, torch.ones(3, 4, device=device), out, 2, -1, -1, N=4)

# %% [markdown]
# This time each piece of advice is the fix. The last two are only warnings, since those kernels break no rule.
#
# ### Legal, and wrong
#
# For the last two mistakes we need no new kernels. Give `copy_kernel` the transpose of a 2 × 2 matrix. And
# run `sum_rows_kernel` forwards, on 3,000 identical rows of fp16.
#
# > **Predict.** A transpose has no gaps, and 3,000 is far below the largest fp16 number. Will the answers
# > be right? Will the emulator object?

# %%
bench.experiment("legal mistakes")

# %%
transposed = torch.arange(1.0, 5.0, device=device).reshape(2, 2).T
diagnose(copy_kernel, transposed, out, N=4)
print(out[:4].tolist())

rows = torch.tensor([0.25, 0.5, 1, 2], device=device).half().repeat(3000, 1)
diagnose(sum_rows_kernel, rows, out, 0, 3000, 1, N=4)
print(out[:4].tolist())

# %% [markdown]
# The emulator gets the same wrong answers as the GPU, and has no complaint. Every address is inside its
# tensor, and every operation is allowed. The copy took the elements in the order of memory, not of the
# view. The sum kept its total in the input's dtype, and from 2,048 upwards fp16 has only even numbers: 2,048
# plus 1 always rounds back to 2,048. Accumulate in fp32, whatever you load.
#
# Only a reference knows what you *meant*, and it helps only if the test has the right input. A contiguous
# matrix and a hundred rows would both have passed.
#
# ### How to find a bug
#
# 1. **Shrink it.** Find the smallest input that fails, and use blocks of 4, so that you can read every lane.
# 2. **Use values that you can trace.** With `torch.arange` as input, each wrong output tells you where it came
#    from. Fill outputs with NaN first, so that unwritten elements show.
# 3. **Emulate it**, and if nothing is reported, follow the first wrong lane with `viz.step_through`.
# 4. **Keep the input** as a test.
#
# The pattern of the errors often shows the cause.
#
# | What you see | Suspect |
# |---|---|
# | wrong only at the ends | a mask, an `other`, a grid that rounds down |
# | right values in the wrong places | a stride |
# | wrong only for huge tensors | 32-bit offsets |
# | different on each run | a race, or an output that was never written |
# | wrong on the first call only | an autotuner |
# | an error that grows with the length | a narrow accumulator |
#
# ### Triton's and NVIDIA's tools
#
# ```bash
# TRITON_INTERPRET=1 python train.py
# CUDA_LAUNCH_BLOCKING=1 python train.py
# PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool memcheck python train.py
# compute-sanitizer --tool racecheck python train.py
# ```
#
# The first command uses Triton's **interpreter**, which runs one program at a time on the CPU, with NumPy. So
# `print` and `breakpoint()` work inside a kernel. It does not check addresses: our roll runs there with no error.
#
# The others need a GPU. A launch is asynchronous, so an "illegal memory access" may be reported at some later
# line. `CUDA_LAUNCH_BLOCKING=1` makes each launch wait, so that the right line fails.
#
# **Compute Sanitizer** comes with the CUDA toolkit. Its `memcheck` reports accesses that are out of bounds or
# misaligned. Turn PyTorch's caching off, as above, or it sees a few large allocations in place of your tensors.
# Its `racecheck` finds races in shared memory only, so it would miss our tally.
#
# On a GPU, `tl.device_print` prints from a kernel, and `tl.device_assert` checks a condition if `TRITON_DEBUG=1`
# is set. NVIDIA's debugger, `cuda-gdb`, can stop a kernel and step through it.
#
# ### Search for a failing input
#
# `tilewise.verify` finds a small failing input, and emulates it. It takes a launcher, a PyTorch function that
# says what you meant, and the shape of each argument. Here is a new kernel with one mistake.
#
# > **Predict.** What is the smallest input on which it is wrong?


# %%
@triton.jit
def row_max_kernel(x_ptr, out_ptr, n_cols, BLOCK_SIZE: tl.constexpr):
    cols = tl.arange(0, BLOCK_SIZE)
    row = tl.load(x_ptr + tl.program_id(0) * n_cols + cols, mask=cols < n_cols, other=0.0)
    if tl.max(row) == 0:
        print("row", row)
    tl.store(out_ptr + tl.program_id(0), tl.max(row))


def row_max(x):
    out = torch.empty(len(x), device=x.device)
    row_max_kernel[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


try:
    tilewise.verify(row_max, lambda x: x.amax(1), "M N")
except AssertionError as failure:
    print(failure)

# %% [markdown]
# A row must be all negative, and short enough to leave a lane masked. Read what the kernel printed: that
# lane holds 0, which beats every real element. The fix is `other=-float("inf")`. In a test suite, leave out
# the `try`, and the test fails with this message.
#
# These commands bring the same checks to any project. They need no GPU, and `device="cuda"` can stay in your code.
#
# | Command | Does |
# |---|---|
# | `tilewise run --strict train.py` | runs a script, and fails on any warning about a kernel |
# | `pytest --tilewise` | runs [your tests](../docs/learners/your-project.md) |
# | `tilewise run --debug 3 train.py` | lets program 3 use f-strings and `breakpoint()` |
# | `tilewise explain train.py` | writes [a report](../docs/learners/explain.md) with each kernel's tiles, roofline and registers |
#
# ## What the compiler made
#
# Now for the kernel that is right but slow. The emulator cannot help here: it counts what your source asks
# for, and a GPU does not run your source. It runs the last of four translations. The first two are in an
# **IR**, or intermediate representation: a program written for the compiler's next stage to read. The third
# is **PTX**, NVIDIA's portable assembly language. The last is **SASS**, the machine code of one kind of chip.
#
# | Stage | Describes | Decides |
# |---|---|---|
# | Triton IR | one program, working on blocks | types and constants |
# | GPU IR | the same, for one kind of card | which thread holds which lanes; what goes in shared memory |
# | PTX | one *thread*, working on single numbers | the instructions |
# | SASS | the same, as the chip runs it | which values get registers |
#
# None of the stages needs a GPU, only the name of one. Here is the kernel of
# [chapter 4](../book/04_fusion.md) again.


# %% kernel="kernels/gelu/triton_1_fused.py::gelu_kernel,gelu"
@triton.jit
def gelu_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask).to(tl.float32)  # exp needs 32 bits.
    a = 0.7978845608028654 * (x + 0.044715 * x * x * x)
    gate = tl.sigmoid(2 * a)  # The same as 0.5 * (1 + tanh(a)).
    tl.store(out_ptr + offsets, x * gate, mask=mask)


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
# `compiler.listing` calls a launcher, catches its launch, and compiles that instead of running it. So the
# tensor needs no data, and we can use PyTorch's `meta` device, where a tensor has only a shape and a dtype.

# %%
masked_gelu = gelu  # A second gelu is coming.
big = torch.empty(2**24, device="meta")
even = compiler.listing(masked_gelu, big, gpu="H100")
even

# %% [markdown]
# A compiled kernel's text is a **listing**, and this is its summary. `sm_90` names the H100's compute capability,
# 9.0. With Triton installed, the listing includes your edits. Without it you get the book's recorded one.
#
# On a GPU you need no helper, because every Triton launch returns its compiled kernel:
#
# ```ipython3
# x = torch.randn(4096, device="cuda")
# compiled = gelu_kernel[(4,)](x, torch.empty_like(x), 4096, BLOCK_SIZE=1024)
# print(compiled.n_regs, compiled.n_spills, compiled.metadata.shared)
# print(compiled.asm["ptx"])  # Or "ttir", "ttgir", "sass".
# ```
#
# Begin with Triton IR, or `ttir`. We ask only for the kernel's declaration, and the lines that mention the mask.

# %%
even.show("ttir", find="tt.func")
even.show("ttir", find="%mask")

# %% [markdown]
# Names that start with `%` are values, and the type of each comes after a colon.
# `BLOCK_SIZE` is no longer an argument: it has become the 1024 in the types. The value
# of `n` is unknown, but it has gained a note, `tt.divisibility = 16`. At each launch, Triton looks at whether
# each integer is a multiple of 16 and whether each pointer is **aligned**, its address a multiple of 16
# bytes. It compiles a version for each combination that it meets. That is **specialisation**.
#
# The next stage, the GPU IR or `ttgir`, assigns the lanes to threads. A program is run by `num_warps` warps
# of 32 threads each. There are four unless you say otherwise, which makes the summary's 128 threads.

# %%
even.show("ttgir", find="#ttg.blocked<")

# %% [markdown]
# This is the block's **layout**, and `sizePerThread` is how many neighbouring lanes a thread takes at a time.
# Thread 0 takes lanes 0 to 3, thread 1 takes 4 to 7, and so on through 128 threads. That covers 512 lanes, so
# the pattern repeats once more, and each thread holds eight.
#
# ### How wide is a load?
#
# > **Predict.** A *vectorized* load moves up to 16 neighbouring bytes for a thread in one instruction, with a
# > single on-off switch for its mask. How many loads will a thread need for its eight fp32 lanes? And how many if
# > the tensor is one element shorter?
#
# <details>
# <summary>Answer</summary>
#
# Two, of four lanes each. If `n` is a multiple of 16, the mask cannot change inside a group of four, so one
# switch will do. If it is not, the compiler must allow for the mask ending anywhere, and it needs eight
# loads with a switch each. All programs share the same code, so all of them pay for the last one's tail.
#
# </details>

# %%
odd = compiler.listing(masked_gelu, big[:-1], gpu="H100")
even.show("ptx", find="ld.global")
odd.show("ptx", find="ld.global")

# %% [markdown]
# Read the first line as: if `%p1` is true, load from global memory a vector of four (`v4`) 32-bit values
# into these four registers. `%p1` is a **predicate**, one thread's bit of your mask. In the second listing
# the `v4` is gone, and there are eight loads. This is the cost of an odd length that
# [chapter 2](../book/02_masks.md#what-does-a-tail-cost) measured.
#
# Each instruction records its line of your source, so we can draw how many instructions each line became.

# %%
viz.instructions({"n = 2²⁴": even, "n = 2²⁴ − 1": odd})

# %% [markdown]
# Switch between the two lengths. The arithmetic stays as it was, while the mask, the load and the store
# grow. Point at `tl.sigmoid`: its exponential has become `ex2.approx`, the hardware's fast power of two.
#
# ### Give the compiler what it needs
#
# The mask is what narrows the loads, and only the last program needs it. So let each program ask whether its
# block is full. All of its threads get the same answer, which makes the branch cheap.


# %% kernel="kernels/gelu/triton_2_wide.py::gelu_of,wide_gelu_kernel"
@triton.jit
def gelu_of(x):
    x = x.to(tl.float32)  # exp needs 32 bits.
    a = 0.7978845608028654 * (x + 0.044715 * x * x * x)
    return x * tl.sigmoid(2 * a)


@triton.jit
def wide_gelu_kernel(x_ptr, out_ptr, n, BLOCK_SIZE: tl.constexpr):
    start = tl.program_id(0) * BLOCK_SIZE
    offsets = start + tl.arange(0, BLOCK_SIZE)
    if n - start >= BLOCK_SIZE:  # Not start + BLOCK_SIZE <= n, which can overflow.
        tl.store(out_ptr + offsets, gelu_of(tl.load(x_ptr + offsets)))
    else:
        mask = offsets < n
        x = tl.load(x_ptr + offsets, mask=mask)
        tl.store(out_ptr + offsets, gelu_of(x), mask=mask)


# %% [markdown]
# In the launcher, only the kernel's name changes.


# %% kernel="kernels/gelu/triton_2_wide.py::gelu"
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
        wide_gelu_kernel[(triton.cdiv(n, block_size),)](x, out, n, BLOCK_SIZE=block_size)
    return out


# %%
bench.check("gelu", gelu)

# %%
viz.instructions(compiler.listing(gelu, big[:-1], gpu="H100"))

# %% [markdown]
# The length is still odd, but the first branch has vectorized loads again. The kernel has *more* instructions
# than before, because `gelu_of` was copied into both branches. A listing counts what is written, not what is
# run, and only the last program takes the second branch.
#
# > **Predict.** The two kernels have the same bytes and FLOPs, so the roofline gives them the same time. At which
# > length will they differ, and what is the most that the new one could gain?

# %%
ladder = {"1_fused": masked_gelu, "2_wide": gelu}
report = bench.measure("gelu", ladder, sizes=[2**24 - 1, 2**24])
viz.timings(report).at(case=f"n={2**24 - 1} fp32")

# %% [markdown]
# Look at the first two bars. In the H100's record, the first kernel takes 1.16× as long as the second, which
# matches `F.gelu`. Now switch to the round length, where both are vectorized, and the gap is gone. So the branch
# recovered all that the mask had lost. (The H200's record is of the first kernel alone.)
#
# Better instructions can only bring a kernel up to its roof. So count bytes first, and open the listing when a
# kernel is well below its roof.
#
# ### Break it: run out of registers
#
# > **Predict.** A thread can have at most 255 registers, of 32 bits each. This kernel loads its whole block
# > before it stores any of it. With 128 threads, at what block size must the registers run out?
#
# <details>
# <summary>Answer</summary>
#
# At 32,768, each thread has 256 lanes to hold, before counting a single offset. Triton does not refuse. As
# with the long rows of [chapter 7](../book/07_softmax.md), the values that do not fit are spilled, and read back
# when they are needed.
#
# </details>

# %%
sizes = (1024, 8192, 32768)
viz.resources({f"blocks of {s:,}": compiler.listing(masked_gelu, big, s) for s in sizes})

# %%
bench.experiment("register pressure", masked_gelu)

# %% [markdown]
# Find the spill in the figure, then its row in the table. Spilled values go to **local memory**. Despite its name,
# that is off the chip: it is a part of global memory, private to one thread. In the H100's record, from Triton
# 3.6, the block that spills takes 1.6× as long as the others. Your source shows none of this traffic.
#
# Look for the spill itself, not for a full bar of registers: some Triton versions use few registers once they
# spill. The fix is a smaller block, or more warps to share it. Using many registers also lets an SM hold fewer
# threads, as [chapter 12](../book/12_threads.md) explains.
#
# ### One line, three cards
#
# A listing also answers questions about a GPU that you do not have. This kernel is the inner loop of
# [chapter 8](../book/08_matmul.md): one tile of a matrix product.


# %%
@triton.jit
def tile_kernel(a_ptr, b_ptr, c_ptr, k, TILE: tl.constexpr, BLOCK_K: tl.constexpr):
    side, steps = tl.arange(0, TILE), tl.arange(0, BLOCK_K)
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, k, BLOCK_K):  # k must be a multiple of BLOCK_K.
        a = tl.load(a_ptr + side[:, None] * k + (start + steps)[None, :])
        b = tl.load(b_ptr + (start + steps)[:, None] * TILE + side[None, :])
        total = tl.dot(a, b, total)
    tl.store(c_ptr + side[:, None] * TILE + side[None, :], total)


def tile_listing(gpu, **settings):
    halves = torch.empty(2**20, dtype=torch.float16, device="meta")
    return compiler.listing(tile_kernel[(1,)], halves, halves, big, 4096, gpu=gpu, **settings)


cards = {gpu: tile_listing(gpu, TILE=64, BLOCK_K=32) for gpu in ("T4", "A100", "H100")}
viz.instructions(cards)

# %% [markdown]
# Watch the `tl.dot` line as you change the card. For the T4 it is many `fma` instructions, each one
# multiply-and-add. That card has tensor cores, but Triton does not use them.
# For the A100 it is a few `mma` instructions, in each of which a warp has the tensor cores
# multiply two small matrices. For the H100 it is `wgmma`, which does so for four warps at once, and reads its
# inputs straight from shared memory. If a product is far too slow, look for `mma` first.
#
# > **Predict.** The tiles of `a` and `b` pass through shared memory, and `num_stages` sets how many iterations
# > are in progress at once. How many bytes is one iteration's pair of fp16 tiles, at 128 × 64 each? An L4
# > gives a program 99 KiB. Will a setting of five stages, tuned on an H100, run there?
#
# <details>
# <summary>Answer</summary>
#
# Two tiles of 128 × 64 × 2 bytes make 32 KiB, so the L4 has room for three pairs. On that card the compiler
# keeps one pair fewer than the number of stages. Five stages need four pairs, so the answer is no.
#
# </details>

# %%
large = {"TILE": 128, "BLOCK_K": 64, "num_warps": 8}
trials = [("H100", 5), ("L4", 5), ("L4", 3)]
viz.resources({f"{gpu}, {s} stages": tile_listing(gpu, num_stages=s, **large) for gpu, s in trials})

# %% [markdown]
# Look for the bar that runs past its frame. Shared memory does not spill: that launch would raise
# `OutOfResources`. An autotuner skips such a configuration, but a fixed one fails on somebody else's card.
#
# ## What to remember
#
# - A GPU reports few mistakes. Emulate each new kernel, and treat warnings as errors.
# - In a kernel, `%` can be negative and integers wrap at 32 bits.
# - The emulator finds what is illegal. Only a reference, on awkward input, finds what is merely wrong.
# - On a GPU, `compute-sanitizer` finds bad addresses, and races in shared memory.
# - The compiler specialises on multiples of 16, and vectorizes a load only when it can prove that safe.
# - In a listing, check four things: load widths, spills, shared memory and matrix instructions.
#
# ## Exercises
#
# Fix two kernels, then do the compiler's job by hand.

# %% [markdown] statement="roll"
# ### Fix it: Round the other way
#
# `solve(x, out, n, shift)` should rotate a vector as `torch.roll` does: every element moves `shift` places
# to the right, and those that fall off the end come back at the start. The code below is right whenever
# `shift` is zero or negative. Make it right for any `shift` from $-3n$ to $3n$.
#
# Both tensors are contiguous fp32 vectors of length `n`.
#
# | `x` | `n` | `shift` | `out` afterwards |
# |---|---|---|---|
# | `[1, 2, 3, 4]` | `4` | `1` | `[4, 1, 2, 3]` |
# | `[1, 2, 3]` | `3` | `8` | `[2, 3, 1]` |
# | `[1, 2, 3]` | `3` | `-3` | `[1, 2, 3]` |
#
# **Limits:** 1 ≤ `n` ≤ 10,000,000.
# An input may hold any finite value.

# %% exercise="roll"
import triton
import triton.language as tl


@triton.jit
def rotate_kernel(x_ptr, out_ptr, n, shift, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    source = (offsets - shift) % n
    x = tl.load(x_ptr + source)  # No mask: the remainder should keep every lane inside.
    tl.store(out_ptr + offsets, x, mask=offsets < n)


def solve(x, out, n, shift):
    rotate_kernel[(triton.cdiv(n, 1024),)](x, out, n, shift, BLOCK_SIZE=1024)


tilewise.check("roll", solve)

# %% [markdown] solution="roll"
# <details>
# <summary>Hint 1</summary>
#
# A mask would stop the fault, but those lanes have a real element to fetch.
# Work out `source` for lane 0 of the first example, by the GPU's rule for `%`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Adding `n` once before the `%` fixes the first example, but not the second. After the `%`, how far below
# zero can `source` be?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A remainder in a kernel takes the sign of the number that was divided, so it lies strictly between $-n$
# and $n$. Adding `n` to just the negative ones gives Python's answer. You could as well reduce `shift` in
# the launcher, where `%` is Python's own, so that the kernel never meets a negative number.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def rotate_kernel(x_ptr, out_ptr, n, shift, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     source = (offsets - shift) % n
#     source = tl.where(source < 0, source + n, source)
#     x = tl.load(x_ptr + source)  # No mask: the remainder should keep every lane inside.
#     tl.store(out_ptr + offsets, x, mask=offsets < n)
#
#
# def solve(x, out, n, shift):
#     rotate_kernel[(triton.cdiv(n, 1024),)](x, out, n, shift, BLOCK_SIZE=1024)
#
#
# tilewise.check("roll", solve)
# ```
#
# </details>

# %% [markdown] statement="tuned-in-place"
# ### Fix it: It worked until it was tuned
#
# `solve(weights, gradient, n, rate)` takes one step of gradient descent, in place:
# `weights[i] -= rate * gradient[i]`. It was right with a fixed block of 1,024. Then someone added an
# autotuner, and with it **two** bugs. Fix both, and keep the autotuner. The judge tries every
# configuration, since a GPU may choose any. You may want `triton.autotune`'s `restore_value`, a list of
# arguments that it puts back after each trial.
#
# Both tensors are contiguous fp32 vectors of length `n`, and `gradient` must not change.
#
# | `weights` | `gradient` | `n` | `rate` | `weights` afterwards |
# |---|---|---|---|---|
# | `[1, 2, 3]` | `[2, 0, -4]` | `3` | `0.5` | `[0, 2, 5]` |
# | `[10]` | `[8]` | `1` | `0.25` | `[8]` |
#
# **Limits:** 1 ≤ `n` ≤ 100,000,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="tuned-in-place"
import triton
import triton.language as tl

STEP_CONFIGS = [triton.Config({"BLOCK_SIZE": size}) for size in (1024, 256)]


@triton.autotune(STEP_CONFIGS, key=["n"])
@triton.jit
def step_kernel(weights_ptr, gradient_ptr, n, rate, BLOCK_SIZE: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = offsets < n
    weights = tl.load(weights_ptr + offsets, mask=mask)
    gradient = tl.load(gradient_ptr + offsets, mask=mask)
    tl.store(weights_ptr + offsets, weights - rate * gradient, mask=mask)


def solve(weights, gradient, n, rate):
    grid = (triton.cdiv(n, 1024),)
    step_kernel[grid](weights, gradient, n, rate)


tilewise.check("tuned-in-place", solve)

# %% [markdown] solution="tuned-in-place"
# <details>
# <summary>Hint 1</summary>
#
# How many times does the kernel run during the first call? The emulator's warning names the argument of
# `triton.autotune` that you need. Would setting the weights to zero between trials do?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The second bug is in the launcher. Who chooses the block size now, and who counts the programs?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# A grid may be a function. Triton calls it with a dictionary of the launch's arguments, the chosen
# `BLOCK_SIZE` among them.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# `restore_value` makes the autotuner save the weights, and put them back after each trial. The other bug
# is worse, because the autotuner prefers it. With too few programs, the small block does a quarter of the
# work, so on a long vector it wins the timing. An autotuner compares only speeds, never results.
#
# ```python
# import triton
# import triton.language as tl
#
# STEP_CONFIGS = [triton.Config({"BLOCK_SIZE": size}) for size in (1024, 256)]
#
#
# @triton.autotune(STEP_CONFIGS, key=["n"], restore_value=["weights_ptr"])
# @triton.jit
# def step_kernel(weights_ptr, gradient_ptr, n, rate, BLOCK_SIZE: tl.constexpr):
#     offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
#     mask = offsets < n
#     weights = tl.load(weights_ptr + offsets, mask=mask)
#     gradient = tl.load(gradient_ptr + offsets, mask=mask)
#     tl.store(weights_ptr + offsets, weights - rate * gradient, mask=mask)
#
#
# def solve(weights, gradient, n, rate):
#     def grid(settings):
#         return (triton.cdiv(n, settings["BLOCK_SIZE"]),)
#
#     step_kernel[grid](weights, gradient, n, rate)
#
#
# tilewise.check("tuned-in-place", solve)
# ```
#
# </details>

# %% [markdown] statement="count-the-loads"
# ### Predict the count: Think like the compiler
#
# The chapter's `gelu_kernel`, with its one masked load, is launched on a new, contiguous tensor of `n`
# elements of `element_size` bytes each, with
# `num_warps` warps and blocks of `block_size`. Write `solve(block_size, num_warps, element_size, n)` in
# plain Python. Return two integers: the bytes that one load instruction moves for one thread, and how many
# load instructions the PTX has.
#
# `n` is at least 2, `element_size` is 2 or 4, and a block has at least one lane for each thread.
#
# | `block_size` | `num_warps` | `element_size` | `n` | Returns |
# |---|---|---|---|---|
# | `1024` | `4` | `4` | `4096` | `(16, 2)` |
# | `1024` | `4` | `2` | `1000` | `(2, 8)` |
# | `256` | `4` | `4` | `48` | `(8, 1)` |


# %% exercise="count-the-loads"
def solve(block_size, num_warps, element_size, n):
    width = 0
    loads = 0
    return width, loads


tilewise.check("count-the-loads", solve)

# %% [markdown] solution="count-the-loads"
# <details>
# <summary>Hint 1</summary>
#
# First find each thread's share of the block. A warp is 32 threads.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Three things limit a load: the widest instruction, the thread's share, and what the compiler knows about
# the mask. 1,000 is a multiple of 8. Is the compiler told so?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The compiler learns only whether `n` is a multiple of 16, so 1,000 is as bad as 1,001. And a load cannot be
# wider than its thread's share: with 128 threads, 16-byte loads need a block of at least 512 in fp32, or
# 1,024 in fp16. More warps on the same block can thus make the loads narrower. With Triton installed, check
# any of your answers with `compiler.listing`.
#
# ```python
# def solve(block_size, num_warps, element_size, n):
#     share_bytes = block_size // (32 * num_warps) * element_size
#     width = min(16, share_bytes) if n % 16 == 0 else element_size
#     loads = share_bytes // width
#     return width, loads
#
#
# tilewise.check("count-the-loads", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **The other end.** `big[1:]` has the same length as `big[:-1]`. Will the new `gelu` keep its vectorized loads?
# And stores? Check with `compiler.listing(gelu, big[1:])`, which needs Triton.
#
# <details>
# <summary>Answer</summary>
#
# Only the stores. The slice starts 4 bytes into its memory, so its pointer is not aligned, and a 16-byte
# load must start at a multiple of 16. The output is a new tensor, and those are always aligned.
#
# </details>
#
# **A size of one.** To avoid the shuffle's overflow, you write `n.to(tl.int64)` in a kernel. It works
# at every size except `n = 1`, where it does not even compile. Why?
#
# <details>
# <summary>Answer</summary>
#
# Specialisation has one more rule: an integer argument that equals 1 becomes a constexpr. That is how a
# stride of 1 gets vectorized loads. But a constexpr is a plain Python number, with no `.to`. Write
# `tl.cast(n, tl.int64)`, which takes either.
#
# </details>
#
# ## Sources
#
# - Triton's [Debugging Triton](https://triton-lang.org/main/programming-guide/chapter-3/debugging.html)
#   describes its printing and asserting operations, and its own interpreter.
# - PyTorch's [CUDA environment variables](https://docs.pytorch.org/docs/2.15/cuda_environment_variables.html)
#   has the settings for debugging on a card.
# - NVIDIA's [Compute Sanitizer manual](https://docs.nvidia.com/compute-sanitizer/ComputeSanitizer) describes
#   `memcheck` and `racecheck`.
# - NVIDIA's [PTX manual](https://docs.nvidia.com/cuda/parallel-thread-execution/index.html) is the reference
#   for every instruction in a listing.
# - In Triton's source, `runtime/jit.py` specialises a launch, `runtime/autotuner.py` runs the trials, and
#   `backends/nvidia/compiler.py` lists the stages.
# - [Listings](../docs/learners/compiler.md) is the manual for `tilewise.compiler`.
