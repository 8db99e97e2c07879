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
# # From formula to tile instructions
#
# In [chapter 4](../book/04_fusion.md) you typed GELU into a kernel almost as it is printed, and a compiler did
# the rest. Now suppose that the processor has no threads and no lanes. Each of its instructions does one thing to a
# whole block of numbers, and tanh is not among them. How does a formula become a program for it? Could a program do
# that job for you?
#
# **You will learn to**
#
# - picture an Ascend core, and write a kernel for it in tile instructions;
# - turn a formula into such instructions in four steps;
# - build a missing function from others, without overflow;
# - handle a tail with a valid region, where a GPU would use a mask.
#
# **Time:** about 50 minutes.
#
# **Nothing in this chapter ran on an NPU.** The kernels run on the book's [tile machine](../docs/learners/pto.md), which
# computes their values with NumPy. It gives times in cycles, the ticks of the chip's clock. Those are **modelled** from
# Huawei's published costs, and not measured.

# %%
import math

import torch
import torch.nn.functional as F

import tilewise
from tilewise import pto, viz
from tilewise.pto import GlobalTensor, Shape, Tile, TileType
from tilewise.pto.generator import generate

device = tilewise.setup()

# %% [markdown]
# ## A processor that works on tiles
#
# Huawei's **Ascend** chips are **NPUs**, neural processing units: built for the same work as a GPU, with a different
# design. Such a chip has a few dozen **cores**, and each core runs a single program. A core's speed comes from the
# size of its instructions, one of which can add thousands of numbers.
#
# Those instructions cannot reach global memory (GM). Each core has a small memory of its own, the **unified
# buffer** (UB), with 192 KiB on the chips that we model, and its **vector unit** computes only on what is there.
# A **tile** is a rectangle of numbers in that buffer. **PTO** is Huawei's library of instructions on tiles. It
# is C++, and our machine lets you write the same calls in Python.
#
# | | In Triton | In PTO |
# |---|---|---|
# | a block of values is | a variable, which the compiler places | a tile, which you declare |
# | arithmetic is | an expression, such as `2 * x + 1` | one instruction for each operation |
# | memory is reached by | a pointer for each lane | a **window**: a start, a shape and strides |
# | a tail is handled by | a mask | a valid region |
#
# So every kernel has three stages: load a tile from GM into UB, compute from tile to tile, and store a tile back.
# Here is $y = 2x + 1$, as plain Python in that style. Each line finishes the whole tile before the next begins.

# %%
memory = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
for start in range(0, len(memory), 8):
    t = memory[start : start + 8]  # TLOAD
    t = [2 * v for v in t]  # TMULS
    t = [v + 1 for v in t]  # TADDS
    memory[start : start + 8] = t  # TSTORE
memory

# %% [markdown]
# Eager PyTorch also makes a pass for each operation, but this is fused: global memory is read once and written once.
# The real kernel has the same shape. We pass the arithmetic in as a function, since only that will change.


# %%
@pto.kernel(auto=True)
def elementwise(out_ptr, x_ptr, n, compute, TILE):
    x = Tile(TileType.Vec, float, 1, TILE)  # In UB, with 1 row of TILE elements.
    t = Tile(TileType.Vec, float, 1, TILE)
    y = Tile(TileType.Vec, float, 1, TILE)
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        for tile in (x, t, y):
            tile.SetValidShape(1, count)
        pto.TLOAD(x, GlobalTensor(x_ptr + start, Shape(1, count)))
        compute(y, x, t)
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), y)


def twice_plus_one(y, x, t):
    pto.TMULS(t, x, 2)
    pto.TADDS(y, t, 1)


# %% [markdown]
# An instruction names its result first, so `TMULS(t, x, 2)` means `t = x * 2`. A `GlobalTensor` is a window.
# The next section explains `SetValidShape`.
#
# `auto=True` turns on **auto mode**, which does two jobs for us. It gives each tile an address in UB, and it makes
# each instruction wait for those that it depends on. The waiting is needed because loads, arithmetic and stores are
# done by separate engines, called **pipes**, which all run at once. The vector unit's pipe is named V, and the loads'
# is named MTE2. To launch, put the number of cores in square brackets.


# %%
# Emulator cell: the same on every machine.
def apply(compute, x, tile=8):
    out = torch.empty_like(x)
    return out, elementwise[1](out, x, len(x), compute, tile)


ten = torch.arange(10.0, device=device)
result, run = apply(twice_plus_one, ten)
viz.buffers(run).at(step=3)

# %% [markdown]
# Step through the instructions. Only the load and the store cross between GM and UB. From step 5, see how little of
# each tile is in use. Under each tile's name is its address, in bytes.
#
# ## Valid regions are this machine's masks
#
# A tile has two sizes. Its **capacity** is fixed when the kernel is compiled, and decides how many bytes it takes.
# Each row must fill a multiple of 32 bytes, so 8 floats is the narrowest that we could have chosen. Its **valid
# region** is the rectangle at its top left that instructions work on. That can be any size that fits, and can
# change between iterations. Whatever lies outside it is undefined.
#
# > **Predict.** Suppose that we forget the `min`, and always take `count = TILE`. What happens with ten elements
# > in tiles of eight? What if we shrink the windows, but not the tiles?
#
# <details>
# <summary>Answer</summary>
#
# The second load reads elements 8 to 15 of a tensor that has ten, just like the unmasked load of
# [chapter 2](../book/02_masks.md). If only the windows shrink, a window of 1 × 2 is loaded into a region of 1 × 8,
# and the two must agree. The tile machine refuses both.
#
# </details>


# %%
@pto.kernel(auto=True)
def no_tail(out_ptr, x_ptr, n):
    x = Tile(TileType.Vec, float, 1, 8)
    for start in range(0, n, 8):
        pto.TLOAD(x, GlobalTensor(x_ptr + start, Shape(1, 8)))
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, 8)), x)


try:
    no_tail[1](torch.empty_like(ten), ten, 10)
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# A valid region is less flexible than a mask. It is always a rectangle, so it cannot select every second element,
# or a triangle. But it also limits the arithmetic. A masked lane in Triton still computes, which is why a
# maximum needed `other=-inf`. Here the maximum of a row simply stops where the valid region does.
#
# ## GELU by hand, in four steps
#
# $$
# \begin{aligned}
# a &= \sqrt{2/\pi}\,(x + 0.044715\,x^3), \\
# \operatorname{gelu}(x) &= 0.5\,x\,(1 + \tanh a).
# \end{aligned}
# $$
#
# ### Step 1: look up the operations
#
# Go through the formula, and find each operation in [the instruction reference](../docs/reference/pto-instructions.md).
# Ask of each operand whether it is a tile or a **scalar**, one number for all the elements. An instruction that
# takes a scalar ends in S.
#
# | In the formula | Operands | Instruction |
# |---|---|---|
# | $\sqrt{2/\pi}$ | scalars only | none: work it out beforehand |
# | $x^3$ | tile × tile, twice | `TMUL`, `TMUL` |
# | $0.044715 \times \ldots$ | tile × scalar | `TMULS` |
# | $x + \ldots$ | tile + tile | `TADD` |
# | $1 + \ldots$ | tile + scalar | `TADDS` |
# | $\tanh$ | a tile | there is none |
#
# Building a missing operation from simpler ones is called **lowering** it. There is an
# exponential, `TEXP`, and a division, `TDIV`, so the textbook suggests $\tanh a = (e^{2a} - 1)/(e^{2a} + 1)$.
#
# ### Step 2: list the instructions
#
# Work from the innermost bracket outwards, so that every value is made before it is used. Each one needs a tile,
# but a result may overwrite a value that nothing will read again.

# %%
C = math.sqrt(2 / math.pi)


def inner(t, x, factor):
    """t = factor * a"""
    pto.TMUL(t, x, x)
    pto.TMUL(t, t, x)
    pto.TMULS(t, t, 0.044715)
    pto.TADD(t, t, x)
    pto.TMULS(t, t, factor * C)  # Two scalars make one instruction.


def gelu_textbook(y, x, t):
    inner(t, x, 2)
    pto.TEXP(t, t)
    pto.TADDS(y, t, -1)
    pto.TADDS(t, t, 1)
    pto.TDIV(t, y, t)  # tanh(a)
    pto.TADDS(t, t, 1)
    pto.TMUL(t, t, x)
    pto.TMULS(y, t, 0.5)


# %% [markdown]
# > **Predict.** You met this tanh in chapter 4. For which of −11, −1, 0, 1, 10 and 11 is the result wrong, and
# > which instruction is the first to make a NaN?
#
# <details>
# <summary>Answer</summary>
#
# Only for 11. There $2a$ is about 113, and the largest float is about $e^{88.7}$, so `TEXP` gives infinity. Adding or
# subtracting 1 leaves it so. The NaN comes from `TDIV`, which divides infinity by infinity.
#
# </details>

# %%
# Emulator cell: the same on every machine.
edges = torch.tensor([-11.0, -1.0, 0.0, 1.0, 10.0, 11.0], device=device)
result, run = apply(gelu_textbook, edges)
viz.buffers(run).at(step=10)

# %% [markdown]
# Follow the last element back from step 10 to step 7, where it becomes infinite. Nothing faults, because this is
# legal arithmetic. An overflow is harmless if it ends up only in a divisor, since $2/\infty = 0$. So rewrite the
# fraction with only one exponential:
#
# $$
# \tanh a = \frac{2}{1 + e^{-2a}} - 1.
# $$
#
# That is a safe tanh. Inside GELU it becomes simpler still. The $-1$ cancels the $+1$, and the 2 cancels the 0.5:
#
# $$
# \operatorname{gelu}(x) = \frac{x}{1 + e^{-2a}}.
# $$


# %%
def gelu_safe(y, x, t):
    inner(t, x, -2)
    pto.TEXP(t, t)
    pto.TADDS(t, t, 1)
    pto.TDIVS(y, 2, t)  # With the scalar first, the result needs a tile of its own.
    pto.TADDS(y, y, -1)  # tanh(a)
    pto.TADDS(y, y, 1)
    pto.TMUL(y, y, x)
    pto.TMULS(y, y, 0.5)


def gelu_short(y, x, t):
    inner(t, x, -2)
    pto.TEXP(t, t)
    pto.TADDS(t, t, 1)
    pto.TDIV(y, x, t)


# %% [markdown]
# > **Predict.** On a GPU, GELU was memory-bound, and its arithmetic was nearly free. In this machine's model,
# > loading 256 bytes takes about 4.4 cycles. A vector instruction takes 1 or 2 for the same bytes, and a division 4 or 5.
# > Will `gelu_short` be any faster than the other two?
#
# <details>
# <summary>Answer</summary>
#
# Yes. Even its eight instructions take 15 cycles for those 256 bytes, more than 3× the load. So on one core this
# kernel is compute-bound, and every instruction saved is time saved.
#
# </details>

# %%
# Emulator cell: the same on every machine.
wide = torch.linspace(-12, 12, 4 * 4096 + 3, device=device)
reference = F.gelu(wide.double(), approximate="tanh")

print("                 wrong   modelled cycles: all  vector  loads")
for version in (gelu_textbook, gelu_safe, gelu_short):
    result, run = apply(version, wide, tile=4096)
    wrong = ~torch.isclose(result.double(), reference, rtol=1e-5, atol=1e-6)
    busy = run.cores[0].busy
    print(f"{version.__name__:15} {wrong.sum():6,} {run.cycles:22,} {busy['V']:7,} {busy['MTE2']:6,}")

# %% [markdown]
# The last two columns say how long the vector unit and the loads were busy. `gelu_safe` is correct but a little
# slower, and `gelu_short` is correct and faster. In all three, the vector unit works far longer than the loads: we are to the
# right of this core's [ridge point](../book/03_roofline.md). (The model gives each core its own path to memory. On a chip they share one.)
#
# ### Step 3: explain each instruction
#
# Read the list in the order in which the data flows, and write a short description, a *card*, for each line. Here is
# the division's.
#
# | `TDIV(y, x, t)` | |
# |---|---|
# | Stage | the vector unit |
# | Function | divides one tile by another, element by element |
# | Input → output | `x` and `t` in UB → `y` in UB |
# | Example | for $x = 2$: 2 / 1.023 → 1.955 |
# | Synchronisation | waits until `TADDS` has written `t`; then tells the store that `y` is ready |
#
# Pipes wait for one another only when told to. One pipe signals another with a **flag**, and a **barrier** makes a
# pipe finish what it has begun. Auto mode inserts both; in [chapter 16](../book/16_pipes.md) you will.
#
# ### Step 4: write the C++
#
# The source for a real chip has three parts. A **device function** is the kernel: it declares the tiles and the
# windows, and then makes our calls under the same names. A **launcher** on the host starts it on some number of
# cores. Both are templates over the dtype and the tile's capacity, so a list of **instantiations** names the
# versions to compile. This step makes no new decision, so a program can do it.
#
# ## The generator
#
# `generate` does all four steps. Give it the formula as you would write it on paper, or the name of a common one.

# %%
op = generate("GELU(x) = x Φ(x) ≈ 0.5x(1 + tanh(√(2/π) × (x + 0.044715x³)))")
op.lookup

# %% [markdown]
# The line has two formulas: the exact GELU, with the normal distribution function Φ, and the approximation, which
# the generator uses. Below that is our table from step 1. (The last question of this chapter explains the "series near 0".)
# The generator has no rule for GELU, only small rules: cancel the ones in $1 + \tanh$, merge consecutive scalars, drop
# a $+0$ or a $\times 1$, and turn a product with $1/(1 + e^z)$ into a division.
#
# > **Predict.** With those rules, how many instructions will it list, with the load and the store? We used three
# > tiles. How few are enough?
#
# <details>
# <summary>Answer</summary>
#
# Ten, the same as `gelu_short`. Two tiles are enough: the division is the last to read `t`, so its result can go
# there, and `y` is not needed.
#
# </details>

# %%
op.instructions

# %% [markdown]
# Tiles are scarce. Some instructions use the top 8 KiB of UB for themselves, and the rest holds only eleven tiles of
# 64 × 64 floats. So the generator reuses a tile as soon as its value has been read for the last time, as a compiler
# does in **register allocation**. `op.run` runs the list, and we draw what each tile held.

# %%
# Emulator cell: the same on every machine.
values, run = op.run(edges)
viz.lifetimes(run)

# %% [markdown]
# Time runs downwards, and each bar is one value, from its write to its last read. The input is needed until the
# division, so it keeps its tile throughout. Every other value is used once, by the very next instruction, so they
# all take turns in `t0`. The number of tiles depends on how many bars lie side by side, not on the formula's length.
#
# The generator also writes step 3's cards, with three sample numbers. Here are two. MTE3 is the pipe that stores.

# %%
print(op.cards[0], op.cards[8], sep="\n\n")

# %% [markdown]
# Compare the second with the card that we wrote. It has one signal more: once the division has read `x_tile`, the
# next iteration's load may overwrite it. That signal is easy to forget.
#
# Step 4 prints the same list as C++.

# %%
op.cpp()

# %% [markdown]
# Numbered comments mark the three parts. In the first, find our ten instructions at the
# bottom of the loop, and above them `validRows` and `validCols`, which do the job of our `min`. The names such as
# `xReady` are **Events**, the library's wrapper for a flag: assigning to one signals it, and passing it as a last
# argument waits for it. `op.cpp("flags")` spells the flags out instead. This C++ has been
# [compiled and run on Huawei's CPU simulator](../docs/learners/pto-generator.md#on-the-makers-simulator), though never on a chip.
#
# From a shell, `tilewise pto gelu --check -o gelu.cpp` does all of this, and writes the file.
#
# ## Is it right?
#
# The cards, the C++ and the run all come from one list, so we test that list. `check` runs it
# against the formula's true value, in `float` and in `half`, which is PTO's name for fp16. It tries tails in both
# directions, several cores, zeros, and values from the smallest to the largest that the dtype holds.

# %%
op.check()

# %% [markdown]
# The generator lowers `tanh` safely, and rewrites some well-known traps such as `log(softmax(x))`. Otherwise it follows
# your formula exactly. Let us break it on purpose.

# %%
generate("(exp(2x) - 1) / (exp(2x) + 1)").check()

# %% [markdown]
# In `float`, the cases with inputs above 44 overflow, and the report names the part that did. The largest `half` is
# 65,504, only $e^{11.1}$. Many formulas overflow there, so the check prints a note, not a failure.
#
# ## Beyond one element at a time
#
# The same four steps serve for formulas that look along a row. Here is the safe softmax of
# [chapter 7](../book/07_softmax.md), where `max` and `sum` give one number for each row.
#
# > **Predict.** The formula has `exp(x - max(x))` in it twice. How many `TEXP`s will there be?
#
# <details>
# <summary>Answer</summary>
#
# One. The generator never repeats an instruction on the same values. This is **common subexpression elimination**.
#
# </details>

# %%
softmax = generate("exp(x - max(x)) / sum(exp(x - max(x)))")
softmax.instructions

# %% [markdown]
# `TROWMAX` and `TROWSUM` leave a column in `c0`. Their last operand is a *scratch* tile, for temporary values. The
# two `TROWEXPAND` instructions apply each row's number to the whole row.

# %%
# Emulator cell: the same on every machine.
scores = torch.tensor([[1.0, 2.0, 3.0], [-1000.0, -1000.0, -1001.0]], device=device)
values, run = softmax.run(scores)
print(values)
viz.lifetimes(run)

# %% [markdown]
# The bar that `TEXP` starts has two readers: that is the shared exponential. The two bars that nothing reads are
# scratch. The sum's scratch goes to `t1`, because `t0` is still needed, and `x_tile` is left free for the next load.
#
# Look at the second row of the printed result, too. Only 3 of the tile's 1,024 columns are valid. If that row's maximum
# included a 0 from the others, every exponential would be 0, and the result NaN.
#
# A norm adds two things. Its weights are vectors, which every row shares, and its sum must not be taken in `half`.
# Here each square is 90,000, which `half` cannot hold.

# %%
norm = generate("x / sqrt(mean(x^2) + 1e-6) * gamma")
rows, gamma = torch.full((2, 4096), 300.0).half(), torch.linspace(1, 2, 4096).half()
print(norm(rows, gamma)[:, [0, -1]])
norm.instructions

# %% [markdown]
# `gamma` is loaded once, and `TCOLEXPANDMUL` multiplies every row by it. The result is right because `TCVT` converts the inputs to `float`. [The manual](../docs/learners/pto-generator.md#formulas) has the other things that a formula can use, such as
# `where(x > 0, x, y)`.
#
# `generate("relu(a @ b + bias)")` works too, but its data goes to a unit made for matrix products.
# [Chapter 16](../book/16_pipes.md) covers that unit.
#
# ## What to remember
#
# - An Ascend core loads a tile into its unified buffer, computes from tile to tile, and stores a tile back.
# - From formula to kernel: look up the operations, list the instructions, explain each in dataflow order, write the C++.
# - A tile's capacity is fixed. Its valid region shrinks at a tail, together with the window.
# - Lower a missing function so that an overflow can occur only in a divisor, and test both extremes.
# - Each instruction is a pass over a tile, so algebra that saves one saves time. Reuse a tile after its last read.
#
# ## Exercises
#
# Count a lowering, fix a tail, and lower a formula yourself. In the last two, `solve` is the kernel itself, and the
# judge runs it on one core without auto mode. So each tile gets an address in bytes from `TASSIGN`, and the
# instructions are kept in order in the simplest way: `pipe_barrier(PIPE_ALL)` waits until everything before it has finished.

# %% [markdown] statement="count-a-power"
# ### Predict the count: A power, tile by tile
#
# The generator lowers a whole power by **repeated squaring**. For an even $p$ it makes $x^{p/2}$ and squares
# it. For an odd $p$ above 1 it makes $x^{p-1}$ and multiplies by $x$. So $x^5$ is made from $x^2$ and $x^4$.
# And $x^1$ needs no arithmetic: the loaded tile is stored as it is.
#
# Write `solve(power, rows, cols)` in plain Python, for `x^power` on a matrix of `rows` × `cols`, in tiles of
# 16 × 64. Return two integers: how many tiles there are, and how many instructions run in all. Count loads and
# stores, but not synchronisation. All three arguments are at least 1.
#
# | `power` | `rows` | `cols` | Returns |
# |---|---|---|---|
# | `3` | `16` | `64` | `(1, 4)` |
# | `8` | `17` | `65` | `(4, 20)` |


# %% exercise="count-a-power"
def solve(power, rows, cols):
    tiles = 0
    instructions = 0
    return tiles, instructions


tilewise.check("count-a-power", solve)

# %% [markdown] solution="count-a-power"
# <details>
# <summary>Hint 1</summary>
#
# A tile at an edge runs the same instructions as any other, on a smaller valid region.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Write the power in binary. Halving drops a digit, and subtracting 1 clears a 1. Python has
# `power.bit_length()` and `power.bit_count()`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# Each binary digit after the first costs a squaring, and each 1 after the first costs a product with $x$. So
# $x^{16}$ takes four instructions, and $x^{15}$ takes six. The second example shows the price of a tail: one more
# row and one more column make 4× the instructions, 75% of them on nearly empty tiles.
#
# ```python
# def solve(power, rows, cols):
#     tiles = -(-rows // 16) * -(-cols // 64)
#     squarings, products = power.bit_length() - 1, power.bit_count() - 1
#     instructions = tiles * (squarings + products + 2)  # And a load and a store.
#     return tiles, instructions
#
#
# tilewise.check("count-a-power", solve)
# ```
#
# </details>

# %% [markdown] statement="ragged-edges"
# ### Fix it: Ragged edges
#
# The kernel `solve(out, x, rows, cols)` should double a dense fp32 matrix, in tiles of 4 × 16. It is right
# for a matrix of exactly one tile. Make it right for any shape.
#
# `GlobalTensor(pointer, Shape(rows, cols), Stride(row_stride, 1))` is a window whose rows start `row_stride`
# elements apart. With no `Stride`, each of its rows is taken to follow the one before.
#
# | `x` | `rows` | `cols` | `out` afterwards |
# |---|---|---|---|
# | `[[1, 2, 3]]` | `1` | `3` | `[[2, 4, 6]]` |
# | `[[1], [-2]]` | `2` | `1` | `[[2], [-4]]` |
#
# **Limits:** 1 ≤ `rows` ≤ 2,000; 1 ≤ `cols` ≤ 2,000; `rows` × `cols` ≤ 2,000.
# Input values run from −10³⁸ to 10³⁸.

# %% exercise="ragged-edges"
from tilewise import pto


@pto.kernel
def solve(out, x, rows, cols):
    t = pto.Tile(pto.TileType.Vec, float, 4, 16)
    pto.TASSIGN(t, 0)
    for row in range(0, rows, 4):
        for col in range(0, cols, 16):
            source = pto.GlobalTensor(x + row * cols + col, pto.Shape(4, 16))
            target = pto.GlobalTensor(out + row * cols + col, pto.Shape(4, 16))
            pto.TLOAD(t, source)
            pto.pipe_barrier(pto.PIPE_ALL)
            pto.TMULS(t, t, 2)
            pto.pipe_barrier(pto.PIPE_ALL)
            pto.TSTORE(target, t)
            pto.pipe_barrier(pto.PIPE_ALL)


tilewise.check("ragged-edges", solve)

# %% [markdown] solution="ragged-edges"
# <details>
# <summary>Hint 1</summary>
#
# A matrix has a tail in each direction. The tile's valid region and both windows must shrink together.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Take a matrix of 32 columns. Where in memory is the second row of the first tile?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# There were two mistakes, and the machine can catch only one. A window that runs past the tensor is a fault. A
# window with the wrong stride is perfectly legal, and just holds the wrong elements. A window's rows lie as far
# apart as those of the whole matrix, however narrow the window is.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(out, x, rows, cols):
#     t = pto.Tile(pto.TileType.Vec, float, 4, 16)
#     pto.TASSIGN(t, 0)
#     for row in range(0, rows, 4):
#         for col in range(0, cols, 16):
#             height, width = min(4, rows - row), min(16, cols - col)
#             t.SetValidShape(height, width)
#             source = pto.GlobalTensor(x + row * cols + col, pto.Shape(height, width), pto.Stride(cols, 1))
#             target = pto.GlobalTensor(out + row * cols + col, pto.Shape(height, width), pto.Stride(cols, 1))
#             pto.TLOAD(t, source)
#             pto.pipe_barrier(pto.PIPE_ALL)
#             pto.TMULS(t, t, 2)
#             pto.pipe_barrier(pto.PIPE_ALL)
#             pto.TSTORE(target, t)
#             pto.pipe_barrier(pto.PIPE_ALL)
#
#
# tilewise.check("ragged-edges", solve)
# ```
#
# </details>

# %% [markdown] statement="lower-elu"
# ### Write it: A formula with an if in it
#
# The activation ELU is $x$ where $x > 0$, and $e^x - 1$ elsewhere. Our machine has no comparison, and no
# instruction that chooses between two tiles. Finish the kernel `solve(out, x, n)` with those in
# [the reference](../docs/reference/pto-instructions.md), so that it stores the ELU of every finite input.
#
# Both pointers lead to fp32 vectors of length `n`. A result may be off by about a millionth of its size, or
# by a millionth if it is below 1.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[-1, 0, 2]` | `3` | `[-0.63212, 0, 2]` |
# | `[-200, 100]` | `2` | `[-1, 100]` |
#
# **Limits:** 1 ≤ `n` ≤ 2,000.
# An input may hold any finite value.

# %% exercise="lower-elu"
from tilewise import pto


@pto.kernel
def solve(out, x, n):
    a, b = pto.Tile(pto.TileType.Vec, float, 1, 256), pto.Tile(pto.TileType.Vec, float, 1, 256)
    pto.TASSIGN(a, 0)
    pto.TASSIGN(b, a.nbytes)
    for start in range(0, n, 256):
        count = min(256, n - start)
        a.SetValidShape(1, count)
        b.SetValidShape(1, count)
        pto.TLOAD(a, pto.GlobalTensor(x + start, pto.Shape(1, count)))
        pto.pipe_barrier(pto.PIPE_ALL)
        # Compute and store, with a barrier after each instruction.


tilewise.check("lower-elu", solve)

# %% [markdown] solution="lower-elu"
# <details>
# <summary>Hint 1</summary>
#
# Write it as the sum of two parts, each of which is 0 wherever the other one applies.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# One part is `TRELU`. For the other, what could you do to $x$ so that $e^x - 1$ is 0 for every positive input?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Try your formula first with `generate("...").check()`, and read its `.instructions`.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# ELU is $\max(x, 0) + (e^{\min(x, 0)} - 1)$. Taking the minimum before the exponential does two jobs: it switches
# that part off, and it keeps the exponential from overflowing. Two tiles are enough, since `TRELU` is the last to
# need $x$ and may overwrite it. It shares no tile with `TADDS`, so those two need no barrier between them.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(out, x, n):
#     a, b = pto.Tile(pto.TileType.Vec, float, 1, 256), pto.Tile(pto.TileType.Vec, float, 1, 256)
#     pto.TASSIGN(a, 0)
#     pto.TASSIGN(b, a.nbytes)
#     for start in range(0, n, 256):
#         count = min(256, n - start)
#         a.SetValidShape(1, count)
#         b.SetValidShape(1, count)
#         pto.TLOAD(a, pto.GlobalTensor(x + start, pto.Shape(1, count)))
#         pto.pipe_barrier(pto.PIPE_ALL)
#         pto.TMINS(b, a, 0)
#         pto.pipe_barrier(pto.PIPE_ALL)
#         pto.TEXP(b, b)
#         pto.pipe_barrier(pto.PIPE_ALL)
#         pto.TADDS(b, b, -1)
#         pto.TRELU(a, a)
#         pto.pipe_barrier(pto.PIPE_ALL)
#         pto.TADD(a, a, b)
#         pto.pipe_barrier(pto.PIPE_ALL)
#         pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), a)
#         pto.pipe_barrier(pto.PIPE_ALL)
#
#
# tilewise.check("lower-elu", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **The same polynomial, twice.** Predict the instructions and the tiles for `x^4 + 2x^3 + 3x^2 + 4x`, and for
# `(((x + 2)x + 3)x + 4)x`. Then ask the generator.
#
# <details>
# <summary>Answer</summary>
#
# The first takes nine vector instructions, even with $x^2$ shared, and needs tiles for the powers and the running sum
# at once. The second, Horner's form, takes six, and one tile besides the input. The generator does not find it for you.
#
# </details>
#
# **Safe, but not exact.** Our safe tanh, $2/(1 + e^{-2a}) - 1$, gives 0 for $a = 10^{-9}$, where the right answer is very
# nearly $a$. What goes wrong, and why does GELU not suffer from it? Then read `generate("tanh").instructions`, which gets it right.
#
# <details>
# <summary>Answer</summary>
#
# The last instruction subtracts 1 from a number close to 1, where floats are about $10^{-7}$ apart. So the error is
# always about that size. That is negligible in a result near 1, but it turns $10^{-9}$ into 0. In GELU that subtraction was cancelled before it could
# be done. For a tanh on its own, the generator also computes a short series that is accurate near 0. With no comparison
# to choose between the two, it blends them, with a weight that goes from 0 at $a = 0$ to 1 at $|a| = 0.25$. That takes
# 20 instructions in place of 7, counting the load and the store.
#
# </details>
#
# ## Sources
#
# - Huawei's [PTO tile library](https://github.com/hw-native-sys/pto-isa), version 9.1.0:
#   `include/pto/common/pto_instr.hpp` declares the instructions, and `pto_tile.hpp` beside it the tiles and windows.
#   It has more instructions than our machine does, among them a general power and comparisons, but no tanh.
# - [The generator's page](../docs/learners/pto-generator.md) has its whole grammar, its rules and its limits.
