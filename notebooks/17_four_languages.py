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
# twenty in another. Do the extra lines buy speed? And when you meet a fifth language, as you will, how much
# must you learn again?
#
# In this last chapter we write the same two kernels in all four, hold them to one test, and sort what
# differs from what does not.
#
# **You will learn to**
#
# - read a kernel in any language by asking four questions;
# - tell what a language decides from what the algorithm decides;
# - carry a kernel from one language to another without losing its guards;
# - choose a language, and know when to stop tuning.
#
# **Time:** about 60 minutes.

# %%
import torch

import tilewise
from tilewise import bench, cuda, pto, viz
from tilewise.pto import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_V,
    GlobalTensor,
    RoundMode,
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
# The output says where Triton and TileLang run on this machine. On a GPU, CUDA and TileLang also need `nvcc`.
# A language that lacks a tool runs on the CPU, and its times come from the book's records. With no compiler at
# all, the cells that call CUDA are skipped. PTO always runs on the book's tile machine, on the CPU, and works on
# copies of tensors that are on a GPU. **Nothing in this book ran on an NPU.**
#
# ## Four questions
#
# Here is vector add once more, as the plain Python with which [chapter 1](../book/01_grid.md) began.


# %%
def add_loops(xs, ys, block=4):
    n, out = len(xs), [None] * len(xs)
    for start in range(0, n, block):  # Which share is mine?
        stop = min(start + block, n)  # Where does the data end?
        x, y = xs[start:stop], ys[start:stop]  # Fetch it,
        out[start:stop] = [a + b for a, b in zip(x, y, strict=True)]  # and put the sums back.
    return out


add_loops(range(10), range(0, 1000, 100))

# %% [markdown]
# Only `a + b` is about adding. The rest is work that every kernel has, whatever it computes, and that somebody
# must do: you, a compiler, or the hardware. So ask of any kernel:
#
# 1. **Who indexes?** Many workers run one piece of code, and each must find its own share.
# 2. **Who guards the tail?** The shares have a fixed size, and the data does not.
# 3. **Who moves the data?** It is in global memory, and the arithmetic is somewhere else.
# 4. **Who synchronises?** Nothing may be read before it is written, or overwritten while it is needed.
#
# Our loop has no code for the last one, since Python finishes each line before it starts the next. A kernel
# language is, for the most part, one set of answers to these four questions.
#
# ## One spec, one launcher
#
# To compare fairly, we hold everything else still. Each operation in this book has one **spec**, which gives its
# reference, its awkward cases, its tolerance, and its bytes and FLOPs. `bench.check` reads that, and sees only
# tensors going in and coming out.
#
# The launcher can be shared too. All those that we wrote did the same chores, and differed in the one line that
# launches. So this one takes that line as an argument.


# %%
def launcher(launch, dtypes=(torch.float32, torch.float16, torch.bfloat16)):
    def run(*inputs):
        first = inputs[0]
        if any((t.shape, t.dtype) != (first.shape, first.dtype) for t in inputs):
            raise ValueError("the inputs must have one shape and one dtype")
        dtype = first.dtype if first.dtype in dtypes else torch.float32
        flat = [t.to(dtype).contiguous().view(-1) for t in inputs]
        flat = [t.clone() if t.data_ptr() % 16 else t for t in flat]  # Wide loads must be aligned.
        out = torch.empty_like(flat[0])
        if len(out) > 0:
            launch(*flat, out, len(out))
        return out.view(first.shape).to(first.dtype)

    return run


# %% [markdown]
# If a kernel lacks a dtype, the launcher converts to fp32 and back. That keeps the answer right, at the price of
# extra trips through memory. For contiguous fp32 tensors, which are what we will time, it copies nothing.
#
# ## Vector add, four times
#
# > **Predict.** Before you read on, answer the four questions from memory. In which language does `add` have
# > no code for the tail? In which does it need to synchronise?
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
# **Triton** describes one *program*, which works on a block of values at once. You build the offsets and the
# mask. The compiler deals the lanes out to threads.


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
# **CUDA** describes one *thread*, which works on single numbers. The mask has become an `if`, and the loads and
# the store are plain square brackets. The C++ that follows the kernel sizes the grid.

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
cuda_add = launcher(lambda x, y, out, n: add_per_thread(x, y, out, n), [torch.float32])
bench.check("add", cuda_add, language="cuda")

# %% [markdown]
# **TileLang** describes the *grid*, with a program inside it. It is the nearest to our Python loop, and the only
# one that is not given `n`.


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
tilelang_add = launcher(lambda x, y, out, n: guarded_add_kernel(x, y, out), [torch.float32])
bench.check("add", tilelang_add, language="tilelang")

# %% [markdown]
# **PTO** describes one *core*, which gives whole tiles to its pipes. A launch has a few cores, not thousands
# of programs, so each loops over its share. Find the one line that adds.


# %% kernel="kernels/add/pto_1_tiles.py::add_tiles_kernel"
@pto.kernel
def add_tiles_kernel(out_ptr, x_ptr, y_ptr, n, TILE):
    x, y, out = (Tile(TileType.Vec, x_ptr.dtype, 1, TILE) for _ in range(3))
    for place, tile in enumerate((x, y, out)):
        pto.TASSIGN(tile, place * tile.nbytes)

    set_flag(PIPE_V, PIPE_MTE2, 0)  # The first trip has no earlier one to wait for.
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
pto_add = launcher(
    lambda x, y, out, n: add_tiles_kernel[4](out, x, y, n, 1024), [torch.float32, torch.float16]
)
bench.check("add", pto_add, language="pto")

# %% [markdown]
# Four texts that look nothing alike have met one spec. Now let us put our questions to them. The figure sorts
# the lines of the four cells above by the words in them, so it follows your edits.

# %%
viz.duties(triton=add_kernel, cuda=add_per_thread, tilelang=guarded_add_kernel, pto=add_tiles_kernel).at(
    who="guard"
)

# %% [markdown]
# Look first at the places that say "none", and then choose each of the four columns in turn. Everybody indexes. The tail is a
# mask, an `if`, nothing at all, and a valid region. Under "move", only PTO says where the data is to *go*;
# the others leave it in registers that the compiler picks. And the longest row of marks, PTO's flags, does
# what a GPU does in hardware.
#
# "None" can mean two things. TileLang's tail is still guarded, by its compiler. But the three GPU kernels really
# have nothing to synchronise. That would change as soon as their threads shared a tile, and this table covers
# that case too.
#
# | | Triton | CUDA | TileLang | PTO |
# |---|---|---|---|---|
# | You describe | a program | a thread | a grid of programs | a core |
# | Who indexes | you, down to the block | you, down to the thread | you, down to the tile | you, down to the tile |
# | Who guards the tail | you, with a mask | you, with an `if` | the compiler | you, with a valid region |
# | Who moves data on the chip | the compiler | you, through shared memory | you, with `T.copy` | you, into every buffer |
# | Who synchronises | the compiler | you, with barriers | the compiler | you with flags, or auto mode |
#
# The last row is about the inside of one program, block or core. From one of those to another, no language
# keeps order for you: that takes an atomic or another launch, as in [chapter 6](../book/06_reductions.md).
#
# ## What the language does not change
#
# > **Predict.** Each kernel adds 10,000 fp32 elements. Which moves the fewest bytes to and from global memory?
#
# <details>
# <summary>Answer</summary>
#
# It is a tie. Each reads 80,000 bytes and writes 40,000. Masked lanes, idle threads and the part of a tile
# outside its valid region all move nothing.
#
# </details>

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
print(
    f"CUDA     {watched[0].bytes_loaded + watched[0].bytes_stored:,} bytes, by {watched[0].threads:,} threads"
)

# %% [markdown]
# Each language has a counter of its own, and they all agree. The bytes and the FLOPs belong to the algorithm,
# so all four kernels have the same intensity, and on one card the same roof. A language can only decide how
# near to that roof you come.
#
# We can measure that as a **share of the roof**: the time that the [roofline](../book/03_roofline.md)
# predicts, divided by the time taken. For `add`, the prediction is its bytes at the speed of a plain copy.
#
# > **Predict.** Rank the three GPU kernels. CUDA gave us the most control, so does it win?
#
# <details>
# <summary>Answer</summary>
#
# Control helps only if you use it, and our CUDA kernel moves one float at a time. So does the TileLang
# kernel, because of its guards. Triton sees at the launch that `n` is a multiple of 16, and moves four.
# So it is chapter 1's kernel that leads.
#
# </details>

# %%
reports = [
    bench.measure("add", {"1_block": triton_add}),
    bench.measure("add", {"1_guarded": tilelang_add}, language="tilelang"),
]

# %%
reports.append(bench.measure("add", {"1_thread": cuda_add}, language="cuda"))

# %%
viz.standings(*reports)

# %% [markdown]
# The upright line is `torch.add`, and a dot to its left is slower. On the book's H100, Triton is on the line,
# TileLang is about a tenth behind, and CUDA comes last. It would be easy to stop here and publish a ranking of
# languages. But these are only first attempts, and chapters [12](../book/12_threads.md) and
# [14](../book/14_tilelang.md) went further. Here is every version in the book's records.

# %%
viz.standings(bench.recorded("add"), sizes={"add": 25_000_000})

# %% [markdown]
# Follow each line to its large dot. On the H100 the ranking has gone: all three stand on PyTorch's line. By
# three routes, they arrived at the same wide loads: Triton's compiler chose them, in CUDA we wrote `float4`,
# and in TileLang we helped the compiler to prove them safe. When you read that one language beats another,
# ask whether the two kernels were the same kernel.
#
# ## GELU, four times
#
# `add` has next to no arithmetic. [GELU](../book/04_fusion.md) has a formula, and so it has intermediates,
# which must be kept somewhere. With $a$ for the argument of its tanh, all four versions compute
# $x / (1 + e^{-2a})$, the form that survives overflow. That lesson was about floats, so it holds in every
# language.
#
# The Triton kernel is the one from [chapter 11](../book/11_debugging.md), which keeps its wide loads at any
# length. TileLang's comes straight after it.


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


# %% kernel="kernels/gelu/tilelang_1_fused.py::gelu_block,gelu_kernel"
@T.macro
def gelu_block(X, Out, start, block):
    for i in T.Parallel(block):
        x = T.cast(X[start + i], T.float32)  # exp needs 32 bits.
        a = 0.7978845608028654 * (x + 0.044715 * x * x * x)
        Out[start + i] = x / (1 + T.exp(-2 * a))  # The same as 0.5 * x * (1 + tanh(a)).


@tilelang.jit
def gelu_kernel(X, Out, dtype, block: int = 1024):
    N = T.dynamic("N")
    X: T.Tensor((N,), dtype)
    Out: T.Tensor((N,), dtype)
    with T.Kernel(T.ceildiv(N, block), threads=128) as bx:
        if bx * block + block <= N:  # A whole block needs no guards, so it gets wide loads.
            gelu_block(X, Out, bx * block, block)
        else:
            gelu_block(X, Out, bx * block, block)


# %% [markdown]
# The two kernels have the same shape. Compare the two `if`s. Both set the whole blocks apart from the last
# one, and for the same reason: a test on each element stands in the way of moving four at once. A trick that
# you learn in one language is often a fact about the hardware, and works in the next. (`T.macro` pastes its
# body wherever it is called.) For CUDA we take the plainest kernel, with one element for each thread.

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
# In all three, the formula is written as a formula, and `a` lives in a register. PTO has no expressions on
# tiles, so we take the formula apart into instructions, as in [chapter 15](../book/15_formula.md). This time
# auto mode places the tiles and sets the flags.


# %% kernel="kernels/gelu/pto_1_auto.py::gelu_auto_kernel"
@pto.kernel(auto=True)
def gelu_auto_kernel(out_ptr, x_ptr, n, TILE):
    x, t, y = (Tile(TileType.Vec, float, 1, TILE) for _ in range(3))
    narrow = x_ptr.dtype != "float"  # 16-bit values are widened in UB: their cubes would overflow or round.
    loaded, result = (Tile(TileType.Vec, x_ptr.dtype, 1, TILE) for _ in range(2)) if narrow else (x, y)

    for start in range(pto.get_block_idx() * TILE, n, pto.get_block_num() * TILE):
        count = min(TILE, n - start)
        for tile in (x, t, y, loaded, result):
            tile.SetValidShape(1, count)

        pto.TLOAD(loaded, GlobalTensor(x_ptr + start, Shape(1, count)))
        if narrow:
            pto.TCVT(x, loaded, RoundMode.CAST_NONE)
        pto.TMUL(t, x, x)
        pto.TMUL(t, t, x)
        pto.TMULS(t, t, 0.044715)
        pto.TADD(t, t, x)
        pto.TMULS(t, t, -2 * 0.7978845608028654)
        pto.TEXP(t, t)  # If this overflows, the quotient is 0, which is right.
        pto.TADDS(t, t, 1)
        pto.TDIV(y, x, t)
        if narrow:
            pto.TCVT(result, y, RoundMode.CAST_RINT)
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), result)


# %%
gelus = {
    "triton": launcher(lambda x, out, n: wide_gelu_kernel[(triton.cdiv(n, 1024),)](x, out, n, 1024)),
    "tilelang": launcher(lambda x, out, n: gelu_kernel(x, out, x.dtype), [torch.float32]),
    "pto": launcher(lambda x, out, n: gelu_auto_kernel[4](out, x, n, 1024)),
    "cuda": launcher(lambda x, out, n: gelu_fused(x, out, n), [torch.float32]),
}
for language, gelu in gelus.items():
    print(f"{language:9}", end="")
    bench.check("gelu", gelu, language=language)

# %% [markdown]
# (The TileLang kernel can take 16-bit floats too. We let the launcher convert them, which saves two
# compilations.)
#
# > **Predict.** All four pass. Do they give the same answers, bit for bit?
#
# <details>
# <summary>Answer</summary>
#
# Not as a rule. Triton multiplies by a reciprocal where the others divide, the PTO kernel folds two constants
# into one, and there is more than one way to compute an exponential. Every such choice rounds differently.
#
# </details>

# %%
ramp = torch.linspace(-6, 6, 10_000, device=device)
exact = torch.nn.functional.gelu(ramp.double(), approximate="tanh")
for language, gelu in gelus.items():
    result = gelu(ramp)
    differ = int((result != gelus["triton"](ramp)).sum())
    print(f"{language:9} largest error {(result - exact).abs().max():.1e}; {differ:5,} differ from Triton's")

# %% [markdown]
# The errors are all of one size, in about the seventh digit. So when you port a kernel, do not test it for
# equality with the old one. Test both against the reference, with a tolerance.

# %%
viz.standings(bench.recorded("gelu"), sizes={"gelu": 2**24})

# %% [markdown]
# These are the book's records; to time your own edit, use `bench.measure` as we did for `add`. On the H100,
# Triton is level with PyTorch, and TileLang is just behind. They stop short of 100% because the roof allows
# nothing for the fixed cost of a launch, and on so short a kernel that is about a tenth of the time.
#
# Now look at the CUDA dot, which takes a third longer. Each of its threads asks for only four bytes before it
# waits, half as many as in its `add`, and by the estimate of [chapter 12](../book/12_threads.md) that is too few
# bytes in flight. We have not timed a `float4` version, so that is the likely cause and not a proven one. It
# makes a good first project.
#
# ### The dot that is missing
#
# PTO is in none of these figures, since we have no measurement of it. We do have the tile machine's
# **modelled** cycles. They cannot be set beside a GPU's microseconds, but they can compare two kernels on
# that machine.
#
# > **Predict.** On a GPU, GELU is faster than `add`, since it moves 8 bytes an element against 12. Will that hold here?
#
# <details>
# <summary>Answer</summary>
#
# Not for these two kernels. GELU's intermediates stay out of global memory, so it is fused. But they are
# tiles in UB, the unified buffer, not in registers, and each of its eight vector instructions makes a full pass over one.
#
# </details>

# %%
# Emulator cell: the same on every machine.
data = torch.randn(4 * 2048, device=device)
out = torch.empty_like(data)
modelled = {
    "add": add_tiles_kernel[1](out, data, data, len(data), 2048),
    "gelu": gelu_auto_kernel[1](out, data, len(data), 2048),
}
for name, run in modelled.items():
    print(f"{name:4} {run.cycles:,} modelled cycles; busy: {run.cores[0].busy}")
viz.pipes(modelled)

# %% [markdown]
# Find the fullest row of each timeline. For `add` it is MTE2, the loads. For GELU it is V, the vector unit.
# In this model, the formula that was nearly free on a GPU is the limit. The kernel's intensity is what it
# was, but the ridge point belongs to the machine. (In the model, one core has the memory to itself. With
# every core loading, the balance would shift back towards the loads.) The method carries over to new
# hardware: count, and find the busiest part. Its conclusions may not.
#
# ## Break it on purpose
#
# Let us make one mistake in all four. We go round the launcher, and pass a `y` that is one element short.
#
# > **Predict.** Which languages can notice by themselves, without the book's checkers?
#
# <details>
# <summary>Answer</summary>
#
# Only TileLang. Its kernel declares that `X` and `Y` have the same length, and the host code that it generates
# for a GPU tests that before it launches, as our model does here. (Its C target, for the CPU, skips that test.) The other
# three receive bare pointers and an `n`, and believe you.
#
# </details>

# %%
# Emulator cell: the same on every machine.
ten, nine, sums = (torch.ones(n, device=device) for n in (10, 9, 10))
mistakes = {
    "Triton": lambda: add_kernel[(3,)](ten, nine, sums, 10, 4),
    "TileLang": lambda: count(guarded_add_kernel, ten, nine, sums),
    "PTO": lambda: add_tiles_kernel[1](sums, ten, nine, 10, 8),
    "CUDA": lambda: add_per_thread(ten, nine, sums, 10),
}
for language, mistake in mistakes.items():
    try:
        with tilewise.emulate():
            mistake()
    except (tilewise.KernelFault, ValueError) as error:
        print(f"{language}: {str(error).splitlines()[0]}")

# %% [markdown]
# TileLang refuses the call. In the others, a lane, a window and a thread are each blamed for the same element. Every mask, valid region and `if` was
# right, and guarded the wrong length. Those three reports come from our checkers, and real hardware would
# most likely have read whatever came next.
#
# That does not make TileLang safe. In chapter 14, its guards turned a wrong grid into silence. A duty that
# you keep is one that you can get wrong, and a duty that you hand over is one whose failures you may not see.
# Either way, you need a reference and awkward input.
#
# ## How to choose
#
# Hand over as much as you can, and take a duty back when a measurement says that the compiler does it badly.
#
# | When | Use | Because |
# |---|---|---|
# | PyTorch has the operation, or it is a chain of elementwise ones | PyTorch, or `torch.compile` | it has gradients, and is often near the roof already |
# | a count of bytes shows a gap: a fused reduction, a variant of attention | Triton | it is short, and the threads and barriers are done for you |
# | you need to say where each tile lives, and how it is pipelined | TileLang | you place the tiles, and can read the CUDA that results |
# | threads must do different things, or you need an instruction that the others lack | CUDA | every feature of an NVIDIA GPU is within reach |
# | the machine is an Ascend NPU | PTO, in auto mode first | its tiles and pipes are the hardware's own |
#
# Weigh the years after you write it, too. CUDA ties you to NVIDIA, and PTO to Ascend, while Triton also
# compiles for AMD's GPUs. TileLang is young, and this book pins its release. And a kernel that your
# colleagues can read will get mended.
#
# ## The whole book in one picture
#
# Here are the book's main operations, with every version in every language that we timed, each against its
# own roof.

# %%
sizes = {"add": 25_000_000, "gelu": 2**24, "transpose": 8192, "sum": 2**26}
sizes |= dict.fromkeys(["softmax", "layernorm", "matmul", "attention"], 4096)
viz.standings(*map(bench.recorded, sizes), sizes=sizes)

# %% [markdown]
# Read the H100's picture in four ways.
#
# - **Along a line** are the versions of one kernel, and each step between them was one idea: coalesce, launch
#   enough programs, reuse a tile, skip what is masked. The long lines show how much an idea can be worth. Dots
#   that sit together, as softmax's do, are ideas that pay at some other size.
# - **Down a group** is the change of language, and it is worth much less. Two large dots lie apart only where
#   one kernel lacks an idea: CUDA's GELU has no wide loads, and TileLang's matmul is level with the Triton one
#   that has not yet been made persistent.
# - **The upright line** is PyTorch. We tie with it on `add` and GELU, edge past it on the sum, and beat it
#   clearly on the transpose, softmax and LayerNorm, so a built-in operation is worth measuring too. We lose on
#   matmul by a little, and on attention by about a tenth.
# - **The right-hand end** is the roof, which no language moves. Most of these roofs are the memory's. Only where
#   a tile is used many times, in matmul and attention, does arithmetic take over. A roof is itself a
#   measurement, so a share can pass 100% by a little, as cuBLAS's does. Attention's roof counts only its two
#   products, and nothing for the softmax between them, and even PyTorch stays well short of it.
#
# The largest gains are not in the picture at all. No kernel here sends a whole intermediate through memory,
# and each is judged by the least bytes that its operation needs. Getting the count down to that, from eager
# GELU's 88 bytes an element to 8, or from attention's square of scores to none, came before any tuning.
#
# So here is the book, as a method.
#
# 1. **Write the reference**, and the awkward cases.
# 2. **Count** the bytes and the FLOPs. The roofline turns them into a time.
# 3. **Move fewer bytes**, if you can: fuse, tile, or compute again.
# 4. **Write the plainest kernel**, answering the four questions, and check it.
# 5. **Measure.** Near the roof, stop. Far from it, find the reason, change one thing, and check again.
#
# ## Where to go next
#
# The best next kernel is one that you need. Profile a model that you use, take its slowest step, and begin at
# step 1. If you would rather have a project, here are four, from the smallest up.
#
# - **Port a ladder.** Give the CUDA GELU its `float4` and see whether it catches up, or write softmax in TileLang. `bench.check` is ready for both.
# - **Fuse a loss.** Cross-entropy is [chapter 7](../book/07_softmax.md)'s online softmax with a backward pass like
#   [chapter 9](../book/09_layernorm.md)'s. Afterwards, compare yours with Liger Kernel's.
# - **Train with your attention.** [Chapter 10](../book/10_attention.md) left out the backward pass.
# - **Go below 16 bits.** Narrower numbers mean fewer bytes, and a matmul that scales them block by block. Triton's tutorials
#   have one, and CUTLASS shows how far a matmul in CUDA can be taken.
#
# We also stayed on one card. Between several GPUs there is one more link, slower than the memory, and the
# first thing to do about it will be familiar: count the bytes that cross it.
#
# ## What to remember
#
# - Ask of any kernel who indexes, who guards the tail, who moves the data, and who synchronises. A new language is a new
#   set of answers.
# - The algorithm fixes the bytes and the FLOPs, and the machine fixes the roof. The language decides how much work it is to
#   get there.
# - Compare kernels, not languages: the same idea tends to reach the same speed.
# - Right kernels may differ in their last bits. Hold them all to one reference.
# - Start with the language that does the most for you, and leave it when a measurement tells you to.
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
# Below is a hasty port, `extern "C" void solve(const float* x, float* out, int n)`. It has lost what Triton
# did without being asked, and one thing that it was asked. Mend it.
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
# needs. The two are interchangeable only while the threads have nothing to say to each other, as in `add`. One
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
# **A rewrite.** A Triton kernel runs at 92% of its roof. A colleague offers to make it twice as fast in CUDA. When could
# that be true?
#
# <details>
# <summary>Answer</summary>
#
# Only if the new kernel has another roof, by moving fewer bytes or doing less arithmetic: narrower numbers, say, or fusion with
# a neighbour. Otherwise there is less than a tenth to gain. And the same change would probably work in Triton.
#
# </details>
#
# ## Sources
#
# - [Triton's README](https://github.com/triton-lang/triton) lists the hardware that it supports, and its
#   [tutorials](https://triton-lang.org/main/getting-started/tutorials) go on to grouped and block-scaled matmuls.
# - [Liger Kernel](https://github.com/linkedin/Liger-Kernel) is a library of Triton kernels for training, with their backward passes.
# - [CUTLASS](https://github.com/NVIDIA/cutlass) is NVIDIA's library of C++ templates for matrix products.
# - [GPU MODE's lectures](https://github.com/gpu-mode/lectures) cover profiling, narrow numbers, and communication between GPUs.
