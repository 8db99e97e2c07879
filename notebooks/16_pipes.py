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
# # Pipes, flags and the cube unit
#
# In [chapter 15](../book/15_formula.md) a formula became a list of tile instructions: load, compute, store.
# Run from top to bottom, it gives the right answer. But on an Ascend NPU, without the flags that auto mode
# inserted, it may be right a thousand times and then wrong once. How can three lines in the right order be a bug? And why would anyone build a processor
# that way?
#
# **You will learn to**
#
# - see a kernel as several pipes that run at once, and order them with flags;
# - find a missing flag, even when the answer comes out right;
# - hide one pipe's work behind another's by double buffering;
# - multiply matrices on the cube unit, and tell which pipe limits a kernel.
#
# **Time:** about 60 minutes.
#
# Nothing in this chapter ran on an NPU. The kernels run on the book's [tile machine](../docs/learners/pto.md), which
# computes their values with NumPy. Its cycles are **modelled** from Huawei's published costs, and not
# measured: use them to compare versions, and not to predict microseconds.

# %%
import torch

import tilewise
from tilewise import pto, viz
from tilewise.pto import PIPE_MTE2, PIPE_MTE3, PIPE_V, GlobalTensor, Shape, Stride, Tile, TileType

device = tilewise.setup()

# %% [markdown]
# ## One list, several queues
#
# A GPU hides the wait for memory by keeping many programs ready: while one waits for a load, another
# computes. An Ascend core runs a single program. It stays busy in another way, by having separate engines for
# moving and for computing. Each is a **pipe**, with a queue of its own.
#
# | Pipe | Runs | From | To |
# |---|---|---|---|
# | MTE2 | `TLOAD` | global memory (GM) | the unified buffer (UB) |
# | V | vector instructions, such as `TADD` | UB | UB |
# | MTE3 | `TSTORE` | UB | GM |
#
# MTE stands for memory transfer engine. The kernel's own code, with its loops and its arithmetic on offsets,
# runs on a small scalar unit. When it meets an instruction, it only **issues** it: it drops the instruction into
# the right queue and continues at once. In plain Python:

# %%
program = [("MTE2", "load x"), ("V", "y = 2 * x"), ("V", "y = y + 1"), ("MTE3", "store y")]

queues = {}
for pipe, instruction in program:
    queues.setdefault(pipe, []).append(instruction)
queues

# %% [markdown]
# Look at what has been lost. The store came last in the program, but it is first in its queue. Unless
# something holds it back, it starts at once, and stores a `y` that nobody has computed. The hardware does not
# notice that two instructions use the same tile. You must tell it.
#
# ## Flags
#
# A **flag** is a signal from one pipe to another, and it takes two calls.
#
# - `set_flag(src, dst, id)` joins the queue of `src`. It raises the flag once everything before it on that
#   pipe has finished.
# - `wait_flag(src, dst, id)` joins the queue of `dst`. It stops that pipe, and no other, until the flag is
#   raised. Then it lowers the flag again.
#
# Each ordered pair of pipes has eight flags, with ids from 0 to 7. The C++ names them `EVENT_ID0` and so on,
# as do the machine's reports, but we will write the numbers. Here is $y = 2x + 1$ on one tile, with a flag wherever
# a tile passes to another pipe. `TASSIGN` gives each tile its address in UB, in bytes.


# %%
@pto.kernel
def one_tile(out_ptr, x_ptr):
    x, y = Tile(TileType.Vec, float, 2, 8), Tile(TileType.Vec, float, 2, 8)
    pto.TASSIGN(x, 0)
    pto.TASSIGN(y, x.nbytes)

    pto.TLOAD(x, GlobalTensor(x_ptr, Shape(2, 8)))
    pto.set_flag(PIPE_MTE2, PIPE_V, 0)

    pto.wait_flag(PIPE_MTE2, PIPE_V, 0)  # x has arrived.
    pto.TMULS(y, x, 2)
    pto.pipe_barrier(PIPE_V)  # TADDS reads what TMULS writes.
    pto.TADDS(y, y, 1)
    pto.set_flag(PIPE_V, PIPE_MTE3, 0)

    pto.wait_flag(PIPE_V, PIPE_MTE3, 0)  # y is complete.
    pto.TSTORE(GlobalTensor(out_ptr, Shape(2, 8)), y)


# %% [markdown]
# One line is not a flag. Even within the vector pipe, an instruction may start before the one ahead of it has
# finished. `pipe_barrier(PIPE_V)` waits until the earlier ones have finished. The Ascend generations that we model, A2 and A3,
# need this between dependent vector instructions; the later A5 does not.
#
# We run it on one core.

# %%
# Emulator cell: the same on every machine.
small = torch.arange(16.0, device=device)
run = one_tile[1](torch.empty_like(small), small)
viz.buffers(run).at(step=2)

# %% [markdown]
# Step through the four instructions, and read under each what its pipe had to wait for. The vector
# instructions never touch global memory: they read and write UB, between a load that fills it and a store that
# empties it.
#
# ## Break it on purpose
#
# `kernel.without(src, dst)` is the same kernel with the flags between two pipes taken out.
#
# > **Predict.** We remove the flag from MTE2 to V. When does `TMULS` start? What would a simulator say that
# > runs the instructions one after another?
#
# <details>
# <summary>Answer</summary>
#
# `TMULS` starts at cycle 0, together with the load, and multiplies whatever UB held before. A simulator that
# keeps to the written order gets the right answer, and sees nothing wrong. Huawei's own CPU simulator works
# that way: it checks values, and ignores every flag.
#
# </details>

# %%
try:
    one_tile.without(PIPE_MTE2, PIPE_V)[1](torch.empty_like(small), small)
except pto.HazardError as error:
    print(error)

# %% [markdown]
# A **hazard** is a pair of instructions that touch the same bytes, at least one of them writing, with nothing
# to force their order. It is the race of [chapter 6](../book/06_reductions.md), between pipes instead of
# programs. There are three kinds, each named for the order that you meant.
#
# | Hazard | What can go wrong |
# |---|---|
# | read after write | the reader comes too early, and gets the old data |
# | write after read | the writer comes too early, and destroys data that is still needed |
# | write after write | the two finish in the wrong order, and the old value stays |
#
# ## A loop needs flags that point backwards
#
# A real tensor does not fit in UB, so a kernel takes it a piece at a time, through the same tiles. Let us
# compute $e^x$ in pieces of 2,048 elements. The simplest way to be safe is `pipe_barrier(PIPE_ALL)`, which stops
# everything until every pipe is empty.

# %%
TILE = 2048


@pto.kernel
def exp_barriers(out_ptr, x_ptr, n):
    x, y = Tile(TileType.Vec, float, 1, TILE), Tile(TileType.Vec, float, 1, TILE)
    pto.TASSIGN(x, 0)
    pto.TASSIGN(y, x.nbytes)
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        x.SetValidShape(1, count)
        y.SetValidShape(1, count)
        pto.TLOAD(x, GlobalTensor(x_ptr + start, Shape(1, count)))
        pto.pipe_barrier(pto.PIPE_ALL)
        pto.TEXP(y, x)
        pto.pipe_barrier(pto.PIPE_ALL)
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), y)
        pto.pipe_barrier(pto.PIPE_ALL)


# %%
# Emulator cell: the same on every machine.
n = 6 * TILE
data = torch.linspace(-3, 3, n, device=device)
result = torch.empty_like(data)

barriers = exp_barriers[1](result, data, n)
for step in barriers.cores[0].steps[:6:2]:
    print(f"{step.name:6} {step.end - step.start:3} cycles")
viz.pipes(barriers)

# %% [markdown]
# Each row is a pipe, time runs to the right, and each piece of the input keeps its colour. At any moment,
# two of the three pipes are idle. The lines above the figure give one piece's three costs.
#
# Flags can do better, because they stop only the pipe that must wait. But the two that we have are no longer
# enough. They point forwards, and say "the data is ready". Nothing yet stops MTE2 from loading
# piece 1 into `x` while V is still reading piece 0. That is a write after read. So each tile also needs a
# **backward flag**, from its reader to its writer, which says "the tile is free".
#
# The first iteration has no earlier reader, so we set the backward flags once before the loop. The last
# iteration leaves them raised, so we wait for them once after it. For now, read `slots` as 1 and `slot` as 0.


# %%
@pto.kernel
def exp_flags(out_ptr, x_ptr, n, slots):
    x = [Tile(TileType.Vec, float, 1, TILE) for _ in range(slots)]
    y = [Tile(TileType.Vec, float, 1, TILE) for _ in range(slots)]
    for place, tile in enumerate(x + y):
        pto.TASSIGN(tile, place * tile.nbytes)
    for slot in range(slots):  # Every tile starts free.
        pto.set_flag(PIPE_V, PIPE_MTE2, slot)
        pto.set_flag(PIPE_MTE3, PIPE_V, slot)

    for piece, start in enumerate(range(0, n, TILE)):
        slot, count = piece % slots, min(TILE, n - start)
        x[slot].SetValidShape(1, count)
        y[slot].SetValidShape(1, count)

        pto.wait_flag(PIPE_V, PIPE_MTE2, slot)  # x is free.
        pto.TLOAD(x[slot], GlobalTensor(x_ptr + start, Shape(1, count)))
        pto.set_flag(PIPE_MTE2, PIPE_V, slot)

        pto.wait_flag(PIPE_MTE2, PIPE_V, slot)  # x is ready.
        pto.wait_flag(PIPE_MTE3, PIPE_V, slot)  # y is free.
        pto.TEXP(y[slot], x[slot])
        pto.set_flag(PIPE_V, PIPE_MTE2, slot)
        pto.set_flag(PIPE_V, PIPE_MTE3, slot)

        pto.wait_flag(PIPE_V, PIPE_MTE3, slot)  # y is ready.
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), y[slot])
        pto.set_flag(PIPE_MTE3, PIPE_V, slot)

    for slot in range(slots):  # Leave no flag raised.
        pto.wait_flag(PIPE_V, PIPE_MTE2, slot)
        pto.wait_flag(PIPE_MTE3, PIPE_V, slot)


# %% [markdown]
# The load, the exponential and the store follow one pattern. Wait until the input is ready and the output is
# free; do the work; then tell both neighbours.

# %%
one_slot = exp_flags[1](result, data, n, slots=1)
viz.pipes(one_slot)

# %% [markdown]
# Arrows are flags: those that point down are forward, and those that point up are backward. Each store now runs
# at the same time as the next load. But in the top two rows, MTE2 and V still take turns, because they
# share the one `x`.
#
# Without the sets before the loop, the first wait would never end, and on the chip the kernel would hang. Without
# the waits after it, a flag would stay raised, and the next kernel would not wait for it. The machine reports these as an
# *endless wait* and a *flag left over*: delete either of those two short loops, and see.
#
# ### Right by luck
#
# > **Predict.** Find the faint arrows from MTE3 up to V. They are set long before V needs them. If we remove
# > that flag, does the timeline change? Is the kernel still right?
#
# <details>
# <summary>Answer</summary>
#
# The timeline does not change by a cycle, since each store ends before the next load does. But the kernel is now
# right only because of those particular costs. If another core delays one store,
# `TEXP` will overwrite `y` while it is being stored.
#
# </details>

# %%
try:
    exp_flags.without(PIPE_MTE3, PIPE_V)[1](result, data, n, slots=1)
except pto.HazardError as error:
    print(error)
    lucky = error.run
viz.pipes(lucky)

# %% [markdown]
# The red arrow is the missing flag. The two instructions that it would join do not overlap at all, and a test
# on the chip might pass for months. The machine reports them anyway, because it ignores the timing. It
# asks whether a chain of flags and barriers leads from the end of one instruction to the start of the other.
# If so, the first **happens before** the second, however slow any pipe may be. If not, it is a hazard.
#
# ## Double buffering
#
# To stop MTE2 and V taking turns, give them two tiles. While V reads one, MTE2 fills the other, and then they
# swap. This is **double buffering**, and our kernel can do it already. Each **slot** is an `x` and a `y`, and uses its own
# number as the id of its flags, so that "slot 0 is free" cannot be mistaken for "slot 1 is free". Triton's compiler does
# the same for you when you set `num_stages`, as in [chapter 8](../book/08_matmul.md).
#
# > **Predict.** Use the three costs that were printed above. With two slots, how many cycles does each further
# > piece add? What would a third slot gain?
#
# <details>
# <summary>Answer</summary>
#
# 139, the cost of one load. When all the pipes work at once, only the slowest counts. A third slot gains nothing,
# since MTE2 is already never idle.
#
# </details>

# %%
two_slots = exp_flags[1](result, data, n, slots=2)
viz.pipes({"barriers": barriers, "flags, one slot": one_slot, "flags, two slots": two_slots})

# %% [markdown]
# All three run the same instructions. In the last, the loads have no gaps, and the other work
# overlaps them. That is why the pipes are left unordered. Six pieces are few, so the idle time at both ends still shows. Let us take more, with a
# tail, and check the values too.

# %%
long = torch.linspace(-3, 3, 200 * TILE + 1, device=device)
for slots in (1, 2, 3):
    out = torch.empty_like(long)
    run = exp_flags[1](out, long, len(long), slots)
    torch.testing.assert_close(out, long.exp())
    print(f"slots={slots}: {run.cycles:,} cycles, with MTE2 busy for {run.cores[0].busy['MTE2']:,}")

# %% [markdown]
# With two slots the kernel takes only a little longer than its loads, and a third slot changes nothing.
# This is the roofline of [chapter 3](../book/03_roofline.md), seen from inside. There we took a kernel's time to be
# the *larger* of its memory time and its arithmetic time. That holds only if the two overlap; with barriers you pay
# their *sum*. With two slots our kernel is on its roof. It is memory-bound, and only moving fewer bytes could help.
#
# Fast GEMM kernels on Hopper GPUs use the same protocol. A **producer** warp loads tiles into slots of shared memory,
# and **consumer** warps multiply them. Each slot has two `mbarrier`s, usually called *full* and *empty*: our "ready" and
# "free". TileLang generated such a kernel in [chapter 14](../book/14_tilelang.md).
#
# ## Auto mode
#
# Flags follow from who reads and writes which tile, so a compiler can work them out. That is the **auto
# mode** of chapter 15, in which you write neither flags nor addresses. We can now judge its work.


# %%
@pto.kernel(auto=True)
def exp_auto(out_ptr, x_ptr, n, slots):
    x = [Tile(TileType.Vec, float, 1, TILE) for _ in range(slots)]
    y = [Tile(TileType.Vec, float, 1, TILE) for _ in range(slots)]
    for piece, start in enumerate(range(0, n, TILE)):
        slot, count = piece % slots, min(TILE, n - start)
        x[slot].SetValidShape(1, count)
        y[slot].SetValidShape(1, count)
        pto.TLOAD(x[slot], GlobalTensor(x_ptr + start, Shape(1, count)))
        pto.TEXP(y[slot], x[slot])
        pto.TSTORE(GlobalTensor(out_ptr + start, Shape(1, count)), y[slot])


for slots, by_hand in [(1, one_slot), (2, two_slots)]:
    run = exp_auto[1](result, data, n, slots)
    print(f"slots={slots}: {run.cycles:,} cycles in auto mode, {by_hand.cycles:,} by hand")
print(run.cores[0].listing(first=9))

# %% [markdown]
# The listing shows the first iteration, with each step's pipe. The lines marked `+` were inserted, and they cost the same cycles
# as ours. But with one slot, auto mode is as slow as we were: you still decide how many tiles to declare.
# (This is the book's auto mode. Huawei's compiler has the same job, and may choose other flags.)
#
# ## The cube unit
#
# Matrix products have an engine of their own, the **cube unit**, as a GPU has tensor cores. In the model it multiplies
# two 16 × 16 blocks of fp16, which PTO calls `half`, in one cycle. It does not use UB. Its data takes a longer path,
# through three more pipes. (On the chip, the cube unit and the vector unit belong to neighbouring cores. Our machine
# puts them in one.)
#
# | Pipe | Runs | From | To |
# |---|---|---|---|
# | MTE2 | `TLOAD` | GM | L1, a staging buffer of 512 KiB |
# | MTE1 | `TMOV`, or `TEXTRACT` for part of a tile | L1 | L0A (left operand) and L0B (right), 64 KiB each |
# | M | `TMATMUL`, `TMATMUL_ACC` | L0A and L0B | L0C, the accumulator, 128 KiB |
# | FIX | `TSTORE` | L0C | GM |
#
# Despite their names, L1 and the L0 buffers are not caches. Like UB, they hold only what your instructions put there.
# A tile in L1 has the type `TileType.Mat`, and `TileLeft`, `TileRight` and `TileAcc` make the other three.
#
# The algorithm is that of [chapter 8](../book/08_matmul.md). Each core owns one tile of $C = AB$. It needs whole rows
# of $A$ and whole columns of $B$, which may be far too long for L0A and L0B. So it loops over $K$, the length that they share,
# in steps, and sums the steps' products:
#
# $$
# C = A_0 B_0 + A_1 B_1 + \dots
# $$
#
# `TMATMUL` overwrites the accumulator, so it takes the first step, and nothing has to be zeroed. `TMATMUL_ACC` adds
# each of the others. The sum stays in L0C, in fp32, and is stored once.


# %%
@pto.kernel(auto=True)
def cube_matmul(c_ptr, a_ptr, b_ptr, M, K, N, TILE_M, TILE_K, TILE_N):
    down, across = divmod(pto.get_block_idx(), -(-N // TILE_N))
    row, col = down * TILE_M, across * TILE_N
    m, n = min(TILE_M, M - row), min(TILE_N, N - col)

    a_l1 = [Tile(TileType.Mat, pto.half, TILE_M, TILE_K) for _ in range(2)]
    b_l1 = [Tile(TileType.Mat, pto.half, TILE_K, TILE_N) for _ in range(2)]
    left, right = pto.TileLeft(pto.half, TILE_M, TILE_K), pto.TileRight(pto.half, TILE_K, TILE_N)
    acc = pto.TileAcc(float, TILE_M, TILE_N, m, n)

    for step, start in enumerate(range(0, K, TILE_K)):
        slot, k = step % 2, min(TILE_K, K - start)
        for a, b in [(a_l1[slot], b_l1[slot]), (left, right)]:
            a.SetValidShape(m, k)
            b.SetValidShape(k, n)
        pto.TLOAD(a_l1[slot], GlobalTensor(a_ptr + row * K + start, Shape(m, k), Stride(K, 1)))
        pto.TLOAD(b_l1[slot], GlobalTensor(b_ptr + start * N + col, Shape(k, n), Stride(N, 1)))
        pto.TMOV(left, a_l1[slot])
        pto.TMOV(right, b_l1[slot])
        if step == 0:
            pto.TMATMUL(acc, left, right)
        else:
            pto.TMATMUL_ACC(acc, left, right)
    pto.TSTORE(GlobalTensor(c_ptr + row * N + col, Shape(m, n), Stride(N, 1)), acc)


# %% [markdown]
# A window's `Stride` is that of the whole matrix, since its rows lie as far apart as the matrix's do. The tiles in L1
# are double buffered. The launcher starts a core for each tile of $C$, and checks the product. We begin with sizes
# that leave a tail in every direction.


# %%
# Emulator cell: the same on every machine.
def multiply(M, K, N, tile_m, tile_k, tile_n):
    a, b = torch.randn(M, K, device=device).half(), torch.randn(K, N, device=device).half()
    c = torch.empty(M, N, device=device)
    cores = -(-M // tile_m) * -(-N // tile_n)
    run = cube_matmul[cores](c, a, b, M, K, N, tile_m, tile_k, tile_n)
    torch.testing.assert_close(c.double(), a.double() @ b.double(), rtol=1e-4, atol=1e-2)
    return run


viz.buffers(multiply(50, 80, 56, 32, 32, 32)).at(step=10)

# %% [markdown]
# Each step of $K$ has its own colour. Step forwards, and watch the windows slide along $A$ and down $B$ while `acc` stays
# where it is. On the last step of $K$, only half of each input tile is valid. Then choose core 3, which has the corner of
# $C$, and so a tail in every direction.
#
# > **Predict.** One step loads two $T \times 64$ tiles of `half`, at about 78 bytes a cycle. Their product is
# > $(T/16)^2 \times 4$ blocks, at one a cycle. Which pipe is the busiest for $T = 32$? For $T = 128$?
#
# <details>
# <summary>Answer</summary>
#
# MTE2, both times. The loads take about $3.3\,T$ cycles, and the product $T^2/64$. That is about 104 against 16 for
# the small tile, and 418 against 256 for the large one. They would be equal at a $T$ of about 210.
#
# </details>

# %%
viz.pipes(multiply(128, 384, 128, 128, 64, 128))

# %% [markdown]
# MTE2 works without a gap until the input ends. Below it, MTE1 and M take turns, since they share one `left` and one
# `right`. Those flags also keep the products in order. The cube does that by itself only if the accumulator has at least
# ten 16 × 16 blocks. For a smaller one, you need such flags or `pipe_barrier(PIPE_M)`.
#
# The long bar at the end is the store, on FIX and not on MTE3. It matters less as $K$ grows, so let us try a long $K$.

# %%
print("     tile  FLOPs/byte  MTE2 busy  cube busy")
for tile_m, tile_n in [(16, 16), (32, 32), (64, 64), (128, 128), (128, 256)]:
    run = multiply(tile_m, 4096, tile_n, tile_m, 64, tile_n)
    intensity = 2 * tile_m * 4096 * tile_n / (run.bytes_loaded + run.bytes_stored)
    load, cube = (run.cores[0].busy[pipe] / run.cycles for pipe in ("MTE2", "M"))
    print(f"{tile_m:3} × {tile_n:3}  {intensity:10.0f}  {load:9.0%}  {cube:9.0%}")

# %% [markdown]
# As on a GPU, a tile with 2× the sides has 2× the loads and 4× the arithmetic, so the cube gets more to do.
# The last tile fills L0C, so there is no larger one.
#
# But look at the last two rows: the cube is far from busy, and MTE2 has begun to idle too. When *no* pipe is busy all the
# time, look at the overlap. Part of the idle time is the final store, which overlaps nothing. The rest comes from
# MTE1 and M: moving into L0 and multiplying, one after the other, now take longer than the loads. The last question
# below asks you to fix that.
#
# ## What to remember
#
# - An Ascend core's pipes run at once. The written order of two instructions guarantees nothing.
# - A tile that changes pipes needs a forward flag, "ready". Every reused tile needs a backward one, "free", which is set before
#   the loop and awaited after it.
# - A right answer does not prove a kernel free of hazards. Only the happens-before order does.
# - Double buffering turns the sum of the pipes' times into their maximum. After that, only the busiest pipe matters.
# - A matrix product goes GM → L1 → L0A and L0B → L0C → GM, with `TMATMUL` for the first step of $K$ and `TMATMUL_ACC` for
#   the rest.
#
# ## Exercises
#
# Predict a pipeline, fix one, speed one up, and synchronise the cube by hand. In the last three, `solve` is the kernel
# itself.

# %% [markdown] statement="pipeline-cycles"
# ### Predict the count: The length of a pipeline
#
# A kernel takes `tiles` equal pieces through a load, one vector instruction and a store. For one piece these
# take `load`, `work` and `store` cycles. Any of the three may be the slowest.
#
# Write `solve(tiles, load, work, store)` in plain Python. Return two integers: the kernel's cycles with a
# `pipe_barrier(PIPE_ALL)` after every instruction, and its cycles with flags and as many slots as it can use.
# `tiles` is at least 1. The judge lays out both timelines and compares.
#
# | `tiles` | `load` | `work` | `store` | Returns |
# |---|---|---|---|---|
# | `1` | `100` | `50` | `70` | `(220, 220)` |
# | `4` | `100` | `50` | `70` | `(880, 520)` |
# | `4` | `10` | `50` | `20` | `(320, 230)` |


# %% exercise="pipeline-cycles"
def solve(tiles, load, work, store):
    with_barriers = 0
    overlapped = 0
    return with_barriers, overlapped


tilewise.check("pipeline-cycles", solve)

# %% [markdown] solution="pipeline-cycles"
# <details>
# <summary>Hint 1</summary>
#
# With barriers nothing overlaps. With flags, draw the third example: once the slowest pipe has started, does
# it ever stop?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The first piece takes as long as it would alone. How much later does each further piece finish?
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The first piece fills the pipeline, and after it one piece leaves for each turn of the slowest pipe, wherever
# in the line that pipe stands. So overlap can at best turn a sum of three costs into their maximum: a gain of
# 3× when they are equal, and almost none when one is much larger than the others.
#
# ```python
# def solve(tiles, load, work, store):
#     one_piece = load + work + store
#     with_barriers = tiles * one_piece
#     overlapped = one_piece + (tiles - 1) * max(load, work, store)
#     return with_barriers, overlapped
#
#
# tilewise.check("pipeline-cycles", solve)
# ```
#
# </details>

# %% [markdown] statement="missing-flags"
# ### Fix it: Right on the simulator
#
# The kernel `solve(out, x, n)` should store `x[i] * x[i] + 1` in `out[i]`. If its instructions run one after
# another, it does. On pipes it has two hazards. Fix them, and leave no flag raised.
#
# Both pointers lead to fp32 vectors of length `n`. The judge launches the kernel itself, on one core and on
# several, and never in auto mode.
#
# | `x` | `n` | `out` afterwards |
# |---|---|---|
# | `[1, 2, 3]` | `3` | `[2, 5, 10]` |
# | `[-0.5]` | `1` | `[1.25]` |
#
# **Limits:** 1 ≤ `n` ≤ 2,000.
# Input values run from −10¹⁸ to 10¹⁸.

# %% exercise="missing-flags"
from tilewise import pto


@pto.kernel
def solve(out, x, n):
    t = pto.Tile(pto.TileType.Vec, float, 1, 64)
    pto.TASSIGN(t, 0)
    for start in range(64 * pto.get_block_idx(), n, 64 * pto.get_block_num()):
        count = min(64, n - start)
        t.SetValidShape(1, count)
        pto.TLOAD(t, pto.GlobalTensor(x + start, pto.Shape(1, count)))
        pto.set_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)
        pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)
        pto.TMUL(t, t, t)
        pto.TADDS(t, t, 1)
        pto.set_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)
        pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)
        pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), t)


tilewise.check("missing-flags", solve)

# %% [markdown] solution="missing-flags"
# <details>
# <summary>Hint 1</summary>
#
# List who touches `t`, in order, over two iterations. Between each neighbouring pair there must be a flag or, if
# they share a pipe, a barrier.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# This kernel works in place, so the last to use `t` is not the vector unit. Which pipe must the next load
# wait for?
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# A flag that points back to the top of a loop takes four lines: a set before the loop, a wait and a set
# inside it, and a wait after it.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# `TADDS` reads what `TMUL` writes, so they need a barrier although they share a pipe. And the next load
# overwrites the tile that the store is reading, so the backward flag runs from MTE3 to MTE2. It also covers the
# vector instructions, which finished before the store began. The price of working in one tile is that no two
# pipes can ever work at once.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(out, x, n):
#     t = pto.Tile(pto.TileType.Vec, float, 1, 64)
#     pto.TASSIGN(t, 0)
#     pto.set_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, 0)  # The tile starts free.
#     for start in range(64 * pto.get_block_idx(), n, 64 * pto.get_block_num()):
#         count = min(64, n - start)
#         t.SetValidShape(1, count)
#         pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, 0)  # The last store has read t.
#         pto.TLOAD(t, pto.GlobalTensor(x + start, pto.Shape(1, count)))
#         pto.set_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)
#         pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_V, 0)
#         pto.TMUL(t, t, t)
#         pto.pipe_barrier(pto.PIPE_V)  # TADDS reads what TMUL writes.
#         pto.TADDS(t, t, 1)
#         pto.set_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)
#         pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE3, 0)
#         pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), t)
#         pto.set_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, 0)
#     pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, 0)
#
#
# tilewise.check("missing-flags", solve)
# ```
#
# </details>

# %% [markdown] statement="double-buffer"
# ### Take fewer cycles: Keep the loads coming
#
# The kernel `solve(out, x, y, n)` stores `x[i] * y[i]` in `out[i]`. It is right and safe, but only one pipe
# works at a time. For `n` = 65,536 on one core, bring it down to **9,400** modelled cycles. The loads alone take
# about 8,900.
#
# The pointers lead to fp32 vectors of length `n`. The judge launches the kernel itself, on one core, and
# never in auto mode.
#
# | `x` | `y` | `n` | `out` afterwards |
# |---|---|---|---|
# | `[1, 2, 3]` | `[4, 5, -6]` | `3` | `[4, 10, -18]` |
# | `[0.5]` | `[8]` | `1` | `[4]` |
#
# **Limits:** 1 ≤ `n` ≤ 65,536.
# Input values run from −10¹⁸ to 10¹⁸.

# %% exercise="double-buffer"
from tilewise import pto


@pto.kernel
def solve(out, x, y, n):
    a = pto.Tile(pto.TileType.Vec, float, 1, 2048)
    b = pto.Tile(pto.TileType.Vec, float, 1, 2048)
    pto.TASSIGN(a, 0)
    pto.TASSIGN(b, a.nbytes)
    for start in range(0, n, 2048):
        count = min(2048, n - start)
        a.SetValidShape(1, count)
        b.SetValidShape(1, count)
        pto.TLOAD(a, pto.GlobalTensor(x + start, pto.Shape(1, count)))
        pto.TLOAD(b, pto.GlobalTensor(y + start, pto.Shape(1, count)))
        pto.pipe_barrier(pto.PIPE_ALL)
        pto.TMUL(a, a, b)
        pto.pipe_barrier(pto.PIPE_ALL)
        pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), a)
        pto.pipe_barrier(pto.PIPE_ALL)


tilewise.check("double-buffer", solve)

# %% [markdown] solution="double-buffer"
# <details>
# <summary>Hint 1</summary>
#
# Flags in place of the barriers are not enough, since the next loads would still wait for their tiles. MTE2
# must never wait, so it needs a second pair of tiles to fill.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Use the slot's number as the id of each of its flags. If the product stays in `a[slot]`, one backward flag
# for each slot will do: from the store to the load.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# While one slot is multiplied and stored, the other is loaded. The product and the store together take less
# time than two loads, so a slot is always free again before MTE2 wants it. What is left above the loads' own
# time is the last piece's product and store, which overlap no load. Larger tiles would make that
# part longer, not shorter.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(out, x, y, n):
#     a = [pto.Tile(pto.TileType.Vec, float, 1, 2048) for _ in range(2)]
#     b = [pto.Tile(pto.TileType.Vec, float, 1, 2048) for _ in range(2)]
#     for place, tile in enumerate(a + b):
#         pto.TASSIGN(tile, place * tile.nbytes)
#     for slot in range(2):
#         pto.set_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, slot)
#     for piece, start in enumerate(range(0, n, 2048)):
#         slot, count = piece % 2, min(2048, n - start)
#         a[slot].SetValidShape(1, count)
#         b[slot].SetValidShape(1, count)
#         pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, slot)  # This slot's last store has finished.
#         pto.TLOAD(a[slot], pto.GlobalTensor(x + start, pto.Shape(1, count)))
#         pto.TLOAD(b[slot], pto.GlobalTensor(y + start, pto.Shape(1, count)))
#         pto.set_flag(pto.PIPE_MTE2, pto.PIPE_V, slot)
#         pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_V, slot)
#         pto.TMUL(a[slot], a[slot], b[slot])
#         pto.set_flag(pto.PIPE_V, pto.PIPE_MTE3, slot)
#         pto.wait_flag(pto.PIPE_V, pto.PIPE_MTE3, slot)
#         pto.TSTORE(pto.GlobalTensor(out + start, pto.Shape(1, count)), a[slot])
#         pto.set_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, slot)
#     for slot in range(2):
#         pto.wait_flag(pto.PIPE_MTE3, pto.PIPE_MTE2, slot)
#
#
# tilewise.check("double-buffer", solve)
# ```
#
# </details>

# %% [markdown] statement="split-k"
# ### Write it: The cube, by hand
#
# Write the kernel `solve(c, a, b, m, k, n)`, which stores the matrix product of `a` and `b` in `c`, with
# flags of your own. `a` is `m` × `k`, `b` is `k` × `n` and `c` is `m` × `n`. All are dense and fp32.
#
# The tiles are declared and placed for you, and take 32 columns of `a` at a time, in a plain loop. (That is not
# split-K, which shares `k` among cores.) The judge launches the kernel
# itself, on one core, and never in auto mode. It accepts anything that is free of hazards, even `pipe_barrier(PIPE_ALL)`
# everywhere, so start with that, and then replace every barrier with flags.
#
# | `a` | `b` | `m` | `k` | `n` | `c` afterwards |
# |---|---|---|---|---|---|
# | `[[1, 2]]` | `[[3], [4]]` | `1` | `2` | `1` | `[[11]]` |
# | `[[1], [2]]` | `[[3, 4]]` | `2` | `1` | `2` | `[[3, 4], [6, 8]]` |
#
# **Limits:** 1 ≤ `m` ≤ 32; 1 ≤ `k` ≤ 1,000; 1 ≤ `n` ≤ 32.
# Input values run from −10¹⁵ to 10¹⁵.

# %% exercise="split-k"
from tilewise import pto


@pto.kernel
def solve(c, a, b, m, k, n):
    a_l1, b_l1 = pto.Tile(pto.TileType.Mat, float, 32, 32), pto.Tile(pto.TileType.Mat, float, 32, 32)
    left, right = pto.TileLeft(float, 32, 32), pto.TileRight(float, 32, 32)
    acc = pto.TileAcc(float, 32, 32, m, n)
    for tile in (a_l1, left, right, acc):
        pto.TASSIGN(tile, 0)  # Each is in a buffer of its own.
    pto.TASSIGN(b_l1, a_l1.nbytes)
    for start in range(0, k, 32):
        a_l1.SetValidShape(m, min(32, k - start))
        # Set the other valid regions, load, move and multiply. After the loop, store.


tilewise.check("split-k", solve)

# %% [markdown] solution="split-k"
# <details>
# <summary>Hint 1</summary>
#
# Get the values right first, with `pto.pipe_barrier(pto.PIPE_ALL)` after every instruction. The first product
# is a `TMATMUL`, and the others are `TMATMUL_ACC`. A window of `a` needs `pto.Stride(k, 1)`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# Then follow the data. It passes from MTE2 to MTE1, to M, and after the loop to FIX. Each hand-over is a flag.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# The next iteration overwrites the tiles in L1, which MTE1 reads, and those in L0A and L0B, which M reads. That makes
# two backward flags.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# There are three forward flags and two backward ones. A product this small must also wait for the one before.
# The flags from M to MTE1 and back ensure that. With two slots in L0, you would need `pipe_barrier(PIPE_M)`.
# The store is on FIX, not MTE3. Even with a single slot, the next
# loads overlap the product, since L1 is free as soon as its tiles have been moved on.
#
# ```python
# from tilewise import pto
#
#
# @pto.kernel
# def solve(c, a, b, m, k, n):
#     a_l1, b_l1 = pto.Tile(pto.TileType.Mat, float, 32, 32), pto.Tile(pto.TileType.Mat, float, 32, 32)
#     left, right = pto.TileLeft(float, 32, 32), pto.TileRight(float, 32, 32)
#     acc = pto.TileAcc(float, 32, 32, m, n)
#     for tile in (a_l1, left, right, acc):
#         pto.TASSIGN(tile, 0)  # Each is in a buffer of its own.
#     pto.TASSIGN(b_l1, a_l1.nbytes)
#     pto.set_flag(pto.PIPE_MTE1, pto.PIPE_MTE2, 0)
#     pto.set_flag(pto.PIPE_M, pto.PIPE_MTE1, 0)
#     for start in range(0, k, 32):
#         depth = min(32, k - start)
#         for tile in (a_l1, left):
#             tile.SetValidShape(m, depth)
#         for tile in (b_l1, right):
#             tile.SetValidShape(depth, n)
#
#         pto.wait_flag(pto.PIPE_MTE1, pto.PIPE_MTE2, 0)  # The last moves have read L1.
#         pto.TLOAD(a_l1, pto.GlobalTensor(a + start, pto.Shape(m, depth), pto.Stride(k, 1)))
#         pto.TLOAD(b_l1, pto.GlobalTensor(b + start * n, pto.Shape(depth, n), pto.Stride(n, 1)))
#         pto.set_flag(pto.PIPE_MTE2, pto.PIPE_MTE1, 0)
#
#         pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_MTE1, 0)
#         pto.wait_flag(pto.PIPE_M, pto.PIPE_MTE1, 0)  # The last product has read L0A and L0B.
#         pto.TMOV(left, a_l1)
#         pto.TMOV(right, b_l1)
#         pto.set_flag(pto.PIPE_MTE1, pto.PIPE_MTE2, 0)
#         pto.set_flag(pto.PIPE_MTE1, pto.PIPE_M, 0)
#
#         pto.wait_flag(pto.PIPE_MTE1, pto.PIPE_M, 0)
#         if start == 0:
#             pto.TMATMUL(acc, left, right)
#         else:
#             pto.TMATMUL_ACC(acc, left, right)
#         pto.set_flag(pto.PIPE_M, pto.PIPE_MTE1, 0)
#     pto.wait_flag(pto.PIPE_MTE1, pto.PIPE_MTE2, 0)
#     pto.wait_flag(pto.PIPE_M, pto.PIPE_MTE1, 0)
#
#     pto.set_flag(pto.PIPE_M, pto.PIPE_FIX, 0)
#     pto.wait_flag(pto.PIPE_M, pto.PIPE_FIX, 0)
#     pto.TSTORE(pto.GlobalTensor(c, pto.Shape(m, n)), acc)
#
#
# tilewise.check("split-k", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **Which flags are needed?** In `exp_flags`, each load of `x` overwrites what the load before it wrote. That is a write
# after write, on one pipe, with no barrier. Why is it not reported?
#
# <details>
# <summary>Answer</summary>
#
# Happens-before follows chains. The first load happens before `TEXP`, by the forward flag, and `TEXP` happens before the
# second load, by the backward one. So the two loads are in order already.
#
# </details>
#
# **Double buffer L0.** Give `cube_matmul` two slots of `left` and `right`, and run the table again. Which rows change?
# Do the tiles still fit?
#
# <details>
# <summary>Answer</summary>
#
# The last two, and the last the most. There MTE1 and M now overlap, and MTE2 is the limit again: it is idle only at the
# end, for the last product and the store. A `right` of 64 × 256 in `half`
# takes 32 KiB, so two fill L0B exactly. The flags no longer order the products, so for the two smallest tiles auto mode
# adds `pipe_barrier(PIPE_M)`.
#
# </details>
#
# ## Sources
#
# - Huawei's [PTO tile library](https://github.com/hw-native-sys/pto-isa), version 9.1.0:
#   `docs/auto_mode/Auto_Mode_Overview.md` for auto mode, and `docs/isa` for each instruction's limits.
# - The cycles come from the default parameters in its `include/pto/costmodel`.
#   [The tile machine's page](../docs/learners/pto.md#cycles) says what the model leaves out.
# - NVIDIA's [Tilus tutorial](https://nvidia.github.io/tilus/latest/_sources/tutorials/matmul-hopper/v3.rst) builds a Hopper GEMM with a
#   producer and consumers.
