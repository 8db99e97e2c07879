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
# # Matmul
#
# Every kernel so far has waited for memory, and the best we could do was to move each byte once. The matrix
# product, or **matmul**, is different. It does so much arithmetic on so little data that it should be
# compute-bound. Yet the obvious kernel for it is as memory-bound as `add`. Where does the intensity go, and how
# do we get it back? In four versions we will reach a kernel that, on an H100, can match cuBLAS, the NVIDIA
# library behind PyTorch's `a @ b`. Libraries call this operation **GEMM**, for general matrix multiply.
#
# **You will learn to**
#
# - compute a product in tiles with `tl.dot`, and predict its intensity from the tile's size;
# - tell when the tensor cores are used, and what they cost in accuracy;
# - order the programs so that the L2 cache works for you;
# - let an autotuner fit a kernel to the card;
# - keep one program on each SM, and feed it through tensor descriptors.
#
# **Time:** about 60 minutes.

# %%
import functools

import torch

import tilewise
from tilewise import bench, viz

device = tilewise.setup()

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# %% [markdown]
# ## Three loops
#
# A is $M \times K$ and B is $K \times N$. Each element of their product C takes a row of A and a column of B,
# multiplies them pair by pair, and adds up the $K$ results.


# %%
def three_loops(a, b):
    c = [[0] * len(b[0]) for _ in a]
    for i in range(len(a)):
        for j in range(len(b[0])):
            for inner in range(len(b)):
                c[i][j] += a[i][inner] * b[inner][j]
    return c


three_loops([[1, 2], [3, 4]], [[10, 0, 1], [0, 10, 1]])

# %% [markdown]
# > **Predict.** Take $M = N = K = 4096$ in fp16. What is the arithmetic intensity if each matrix moves
# > once? And if each element of C has a program of its own, which loads its row and its column?
#
# <details>
# <summary>Answer</summary>
#
# There are $2n^3$ FLOPs, a multiplication and an addition for each iteration of the innermost loop. Three
# matrices are $6n^2$ bytes, which gives $n/3$, or about 1,365 FLOPs a byte. But a program that computes one
# element loads 4 bytes for every 2 FLOPs. Its intensity is 0.5, whatever the size.
#
# </details>
#
# The gap is **reuse**: using a value many times for each load. Each element of A is needed 4,096 times, and the
# simple kernel fetches it every time.
#
# ## Version 1: a tile for each program
#
# Give a program a whole tile of C, as in [chapter 5](../book/05_tiles.md). It needs a strip of rows from A and
# a strip of columns from B. The strips are too long to hold, so it walks along them, `BLOCK_K` elements at a
# time. On each iteration it loads a tile of each, multiplies the two, and adds the result to an accumulator
# that stays in registers. `tl.dot(a, b, acc)` does all of that arithmetic: it returns `acc + a @ b`.


# %% kernel="kernels/matmul/triton_1_tiled.py::compute_tile"
@triton.jit
def compute_tile(
    a_ptr, b_ptr, c_ptr, m, n, k, a_row_stride, a_col_stride, b_row_stride, b_col_stride, tile_row, tile_col,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    rows = tile_row * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tile_col * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    inner = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + rows * a_row_stride + inner[None, :] * a_col_stride
    b_ptrs = b_ptr + inner[:, None] * b_row_stride + cols * b_col_stride
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        # Padding along K is summed into live results, so it must be zero.
        a = tl.load(a_ptrs, mask=(rows < m) & (inner[None, :] < k - start), other=0.0)
        b = tl.load(b_ptrs, mask=(inner[:, None] < k - start) & (cols < n), other=0.0)
        acc = tl.dot(a, b, acc, input_precision=PRECISION)
        a_ptrs += BLOCK_K * a_col_stride
        b_ptrs += BLOCK_K * b_row_stride
    tl.store(c_ptr + rows * n + cols, acc, mask=(rows < m) & (cols < n))


# %% [markdown]
# There are three edges now, so each load has a mask on both of its axes. The accumulator is fp32 even when
# the inputs are fp16, and it is rounded just once, by the store. Since the addresses come from strides, a
# transposed input needs no copy.
#
# `compute_tile` is a helper, which the compiler inlines. The kernel only chooses a tile, row by row.


# %% kernel="kernels/matmul/triton_1_tiled.py::tiled_kernel,before_ampere,check_operands,matmul"
@triton.jit
def tiled_kernel(
    a_ptr, b_ptr, c_ptr, m, n, k, a_row_stride, a_col_stride, b_row_stride, b_col_stride,
    BLOCK: tl.constexpr, BLOCK_K: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    tile, tile_cols = tl.program_id(0), tl.cdiv(n, BLOCK)
    compute_tile(
        a_ptr, b_ptr, c_ptr, m, n, k, a_row_stride, a_col_stride, b_row_stride, b_col_stride,
        tile // tile_cols, tile % tile_cols, BLOCK, BLOCK, BLOCK_K, PRECISION,
    )  # fmt: skip


def before_ampere() -> bool:
    arch = triton.runtime.driver.active.get_current_target().arch
    return isinstance(arch, int) and arch < 80  # On an AMD card it is a name, such as "gfx942".


def check_operands(a: torch.Tensor, b: torch.Tensor, *also: torch.dtype) -> tuple[int, int, int]:
    """M, N and K, if the kernels can multiply these two."""
    dtypes = [torch.float16, torch.bfloat16, *also]
    if a.dtype not in dtypes or b.dtype != a.dtype:
        raise TypeError(f"a and b must share one of {dtypes}, not {a.dtype} and {b.dtype}")
    if a.dtype == torch.bfloat16 and before_ampere():
        raise TypeError("on this card, matmul cannot take bf16")
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0] or 0 in (*a.shape, *b.shape):
        raise ValueError(f"a must be M×K and b K×N, neither empty, not {list(a.shape)} and {list(b.shape)}")
    if a.device != b.device:
        raise ValueError(f"a and b must be on one device, not {a.device} and {b.device}")
    if a.requires_grad or b.requires_grad:
        raise ValueError("matmul has no backward pass, so it needs detached tensors")
    (m, k), n = a.shape, b.shape[1]
    last = (m - 1) * a.stride(0) + (k - 1) * a.stride(1), (k - 1) * b.stride(0) + (n - 1) * b.stride(1)
    if max(*last, m * k, k * n, m * n) >= 2**31:
        raise ValueError("32-bit offsets reach only 2**31 elements of a matrix")
    return m, n, k


def matmul(a: torch.Tensor, b: torch.Tensor, block: int = 64, tf32: bool = False) -> torch.Tensor:
    m, n, k = check_operands(a, b, torch.float32)
    if block not in (16, 32, 64, 128):
        raise ValueError(f"block must be 16, 32, 64 or 128, not {block}")
    c = a.new_empty(m, n)
    tiled_kernel[(triton.cdiv(m, block) * triton.cdiv(n, block),)](
        a, b, c, m, n, k, *a.stride(), *b.stride(),
        BLOCK=block, BLOCK_K=16 if before_ampere() else min(block, 32), PRECISION="tf32" if tf32 else "ieee",
    )  # fmt: skip
    return c


# %% [markdown]
# The launcher's checks serve all four versions. `arch` is the card's **compute capability**, NVIDIA's version
# number for its features. Triton writes 7.5 as 75, and compilers as `sm_75`.
#
# | Architecture | Compute capability | Cards |
# |---|---|---|
# | Turing | 7.5 | T4 |
# | Ampere | 8.0, 8.6 | A100, RTX 30 series |
# | Ada | 8.9 | L4, RTX 40 series |
# | Hopper | 9.0 | H100, H200 |
# | Blackwell | 10.0, 12.0 | B200, RTX 50 series |
#
# **On a T4**, such as Colab's, these kernels are correct but slow. Triton officially supports only 8.0 and
# later. cuBLAS uses a T4's tensor cores, but Triton does not: `tl.dot` becomes ordinary fp32 arithmetic. That
# needs more registers, so we use a `BLOCK_K` of 16 there. Then 64 × 64 tiles do not spill.
#
# Now watch a product whose sides are not multiples of the tile.


# %%
# Emulator cell: the same on every machine.
def operands(m, n, k, dtype=torch.float16):
    torch.manual_seed(0)
    return torch.randn(m, k).to(device, dtype), torch.randn(k, n).to(device, dtype)


tiled = matmul
with tilewise.emulate() as trace:
    tiled(*operands(40, 48, 56), block=16)
viz.k_loop(trace).at(program=4, step=2)

# %% [markdown]
# Drag the step. One lit tile moves right along A while the other moves down B, and the tile of C stays where it
# is. Nothing is stored until the very last step. On the fourth iteration both tiles hang over the end of K, and
# their hatched lanes are zeros. Then choose program 3 or 5: it loads exactly the same tiles of A as program 4.
#
# ### How much does a tile save?
#
# > **Predict.** An iteration with square tiles of side $T$ loads $2T^2$ elements of fp16. How many FLOPs does it
# > do, and so what is the intensity? Does `BLOCK_K` matter?
#
# <details>
# <summary>Answer</summary>
#
# It does $2T^3$ FLOPs for $4T^2$ bytes, so the intensity is $T/2$. Each loaded value is used $T$ times.
# Doubling `BLOCK_K` doubles the loads and the FLOPs of an iteration alike, so it changes nothing.
#
# </details>

# %%
# Emulator cell: the same on every machine.
a, b = operands(512, 512, 512)
by_tile = {}
for side in (16, 32, 64, 128):
    with tilewise.emulate() as by_tile[side]:
        tiled(a, b, block=side)

predicted = {side: side / 2 for side in by_tile}
viz.scaling({"tiled": by_tile, "half the side": predicted}, against="tile side", show="intensity")

# %% [markdown]
# The count follows the prediction. It falls a little short at the right because the prediction left out the
# store of C, which matters more as the loads shrink. Here are the same four tiles on a GPU.

# %%
bench.experiment("tile size")

# %% [markdown]
# On the book's H100, each doubling of the side from 32 onwards makes the kernel about 2× as fast. The smallest
# tile is slower still: it has too few elements for vectorized loads, of 16 bytes a thread.
#
# Tiles cannot grow without limit. A 256 × 256 accumulator would take all of an SM's registers, so it would
# spill, as the long rows of [chapter 7](../book/07_softmax.md#when-the-row-does-not-fit) did. Our largest tile
# will be 128 × 256. For each place along K it loads $128 + 256$ elements and does $2 \times 128 \times 256$
# FLOPs, an intensity of about 85. Is that enough?
#
# ## Tensor cores, and the digits that they cost
#
# That depends on the roof. From Ampere on, `tl.dot` runs 16-bit inputs on the tensor cores, which multiply
# small matrices many times faster than the ordinary units can. A higher roof has its ridge point further to the
# right.

# %%
roof = bench.ceilings()[0]
print(f"Ridge points in FLOPs per byte, {roof.provenance}")
print(f"fp32: {roof.ridge:4.0f}")
print(f"fp16: {roof.fp16_tflops * 1e3 / roof.bandwidth_gb_s:4.0f}")
print(f"At 64 FLOPs per byte, global memory allows {64 * roof.bandwidth_gb_s / 1e3:.0f} TFLOP/s")

# %% [markdown]
# On an H100, 85 is far below the fp16 ridge. But compare the last line with the table above. The 128 × 128 tile
# has an intensity of 64, and on the book's H100 it ran at 2.6× that limit. So most of its loads never reached
# global memory. Version 2 explains why.
#
# Tensor cores also take fp32. They read each input as **tf32**, which has the range of fp32 but only 10 of its
# 23 fraction bits, those after the leading 1. This is what `tl.dot` does *by default*, whereas PyTorch's
# default is true fp32. So a correct Triton kernel often fails its first comparison. Our helper asks for
# `input_precision="ieee"`, true fp32, unless you pass `tf32=True`.
#
# > **Predict.** fp16 also has 10 fraction bits. Will the error of tf32 be nearer to that of fp32, or of fp16?
#
# <details>
# <summary>Answer</summary>
#
# Of fp16. What tf32 keeps from fp32 is its range, not its digits. It can even be the worse of the two, since
# the extra bits are cut off rather than rounded.
#
# </details>

# %%
bench.experiment("matmul precision")

# %% [markdown]
# On the book's H100, fp16 loses between two and three decimal digits, and is 6× as fast as fp32. But tf32 has
# 2× the error of fp16, and here it is only 1.2× as fast as fp32. (On a T4, `tf32=True` changes nothing.)
#
# That is a result about our layout, not about tf32. An H100's tensor cores take their tiles from shared memory,
# which Triton manages for you. They accept a 16-bit tile of B in either layout, but a tf32 tile only column by
# column. Our B is row-major, so the compiled kernel transposes each tile by copying one element at a time. Store
# B column by column, and the same kernel is 3.1× as fast. cuBLAS is 2.6× as fast again. A
# faster unit helps only if its inputs arrive fast enough.
#
# <details>
# <summary>See it in the compiled kernel</summary>
#
# [Chapter 11](../book/11_debugging.md#what-the-compiler-made) explains this tool, which needs Triton but no
# GPU. Paste these lines into a new cell.
#
# ```ipython3
# from tilewise import compiler
#
# x = torch.empty(4096, 4096, device="meta")
# for name, y in {"B row by row": x, "B column by column": x.T}.items():
#     listing = compiler.listing(tiled, x, y, tf32=True, gpu="H100")
#     print(f"{name}: {listing.describe('load')}")
# ```
#
# With Triton 3.6, A is loaded 16 bytes at a time in both, but the row-major B only 4 bytes at a time. Store B
# column by column, as `b.T.contiguous().T` does, and every load is 16 bytes.
#
# </details>
#
# ## Version 2: grouped order
#
# The emulator counts every load, but a load need not go all the way to global memory. If another program has
# just fetched the same tile, it is still in the L2 cache, which all the SMs share. Version 1 already gains from
# this. The programs that run at the same time are called a **wave**, and a GPU tends to start them in the order
# of their ids. So we can choose who runs together, by choosing which tile each id stands for.
#
# > **Predict.** C is 8 × 8 tiles, and a wave is 8 programs. How many strips of A and B does a wave need if it
# > is one row of C? What if it is 4 tiles high and 2 wide?
#
# <details>
# <summary>Answer</summary>
#
# A row needs one strip of A and all eight of B: nine. The 4 × 2 patch needs four and two: six. As with tiles,
# the squarer a wave is, the less it needs.
#
# </details>
#
# **Grouped order** cuts C into bands of `GROUP` rows of tiles, and numbers each band column by column.


# %% kernel="kernels/matmul/triton_2_grouped.py::grouped_order,grouped_kernel,matmul"
@triton.jit
def grouped_order(tile, tile_rows, tile_cols, GROUP: tl.constexpr):
    """Where a tile lies, counting down each column of a band of GROUP rows, and then band by band."""
    band, place = tile // (GROUP * tile_cols), tile % (GROUP * tile_cols)
    height = tl.minimum(GROUP, tile_rows - band * GROUP)  # The last band may be short.
    return band * GROUP + place % height, place // height


@triton.jit
def grouped_kernel(
    a_ptr, b_ptr, c_ptr, m, n, k, a_row_stride, a_col_stride, b_row_stride, b_col_stride,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    tile_row, tile_col = grouped_order(tl.program_id(0), tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N), GROUP)
    compute_tile(
        a_ptr, b_ptr, c_ptr, m, n, k, a_row_stride, a_col_stride, b_row_stride, b_col_stride,
        tile_row, tile_col, BLOCK_M, BLOCK_N, BLOCK_K, "ieee",
    )  # fmt: skip


def matmul(a: torch.Tensor, b: torch.Tensor, block: int = 64, group: int = 8) -> torch.Tensor:
    m, n, k = check_operands(a, b)
    if block not in (16, 32, 64, 128) or group not in range(1, 65):
        raise ValueError(f"block must be 16, 32, 64 or 128 and group 1 to 64, not {block} and {group}")
    c = a.new_empty(m, n)
    grouped_kernel[(triton.cdiv(m, block) * triton.cdiv(n, block),)](
        a, b, c, m, n, k, *a.stride(), *b.stride(),
        BLOCK_M=block, BLOCK_N=block, BLOCK_K=16 if before_ampere() else min(block, 32), GROUP=group,
    )  # fmt: skip
    return c


# %%
# Emulator cell: the same on every machine.
grouped = matmul
orders = {}
for label, group in {"grouped": 4, "row by row": 1}.items():
    with tilewise.emulate() as orders[label]:
        grouped(*operands(128, 128, 64), block=16, group=group)
viz.tile_order(orders, at_once=8)

# %% [markdown]
# The numbers in C are program ids, and those in A and B say how often this wave loads each tile. Switch between
# the orders, and compare the dark areas. Both make the same number of loads, but in grouped order more of them
# are repeats, which the cache can serve. The order matters most when the matrices are too large for the cache.
#
# ## Version 3: let the card choose
#
# Our launchers use 64 × 64 tiles unless told otherwise, and leave two more settings at their defaults.
#
# - `num_warps` is how many warps run one program. A larger tile needs more of them, since
#   its accumulator is spread over their registers.
# - `num_stages` is the depth of the loop's **pipeline**. With three stages, the tiles for the next two iterations
#   load into shared memory while this one is multiplied. This is called software pipelining.
#
# > **Predict.** How much shared memory do three stages of fp16 tiles take, if A's are 128 × 64 and B's are
# > 64 × 256? A program may have 227 KiB on an H100, and 99 KiB on an L4. (A KiB is 1,024 bytes.)
#
# <details>
# <summary>Answer</summary>
#
# A stage is $(128 + 256) \times 64 \times 2$ bytes, or 48 KiB, and three are 144 KiB. That is what an H100
# uses. On an L4, Triton keeps one buffer fewer, and 96 KiB just fits. On a T4 it builds no pipeline, so
# `num_stages` changes nothing.
#
# </details>
#
# One choice of tiles, warps and stages is a **configuration**, and the best depends on the matrices too. Large
# tiles have the most reuse, but a 512 × 512 result has only eight tiles of 128 × 256, which would leave most
# SMs with nothing to do. Rather than work out every case, we give `triton.autotune` a short list. This
# **autotuner** compiles each entry, times it on the real arguments, and remembers the winner. It starts again
# whenever an argument named in `key` has a new value. Trials cost time, so we first remove the unsuitable
# entries.


# %% kernel="kernels/matmul/triton_3_tuned.py::worth_trying,tuned_kernel,matmul"
def worth_trying(configs, args, **_):
    """Those that fit in shared memory, and have a tile for at least every other SM, if any has."""
    if before_ampere():
        return configs[-1:]
    driver = triton.runtime.driver.active
    card = driver.utils.get_device_properties(driver.get_current_device())
    saved = 0 if driver.get_current_target().arch in range(90, 120) else 1  # Most cards need a buffer fewer.

    def fits(config):
        block_m, block_n, block_k = config.kwargs.values()
        return 2 * (config.num_stages - saved) * (block_m + block_n) * block_k <= card["max_shared_mem"]

    def fills(config):
        block_m, block_n, _ = config.kwargs.values()
        tiles = triton.cdiv(args["m"], block_m) * triton.cdiv(args["n"], block_n)
        return 2 * tiles >= card["multiprocessor_count"]

    fitting = list(filter(fits, configs[:-1]))
    return list(filter(fills, fitting)) or fitting[-1:]


tuned_kernel = triton.autotune(
    configs=[
        triton.Config({"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64}, num_warps=8, num_stages=3),
        triton.Config({"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32}, num_warps=8, num_stages=4),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 128, "BLOCK_K": 128}, num_warps=4, num_stages=4),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 32, "BLOCK_K": 128}, num_warps=4, num_stages=5),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 16}, num_warps=4, num_stages=1),  # For a T4.
    ],
    key=["m", "n", "k"],
    prune_configs_by={"early_config_prune": worth_trying},
)(grouped_kernel)


def matmul(a: torch.Tensor, b: torch.Tensor, group: int = 8) -> torch.Tensor:
    m, n, k = check_operands(a, b)
    if group not in range(1, 65):
        raise ValueError(f"group must be 1 to 64, not {group}")
    c = a.new_empty(m, n)

    def grid(config):
        return (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)

    tuned_kernel[grid](a, b, c, m, n, k, *a.stride(), *b.stride(), GROUP=group)
    return c


# %% [markdown]
# The kernel is the one from version 2. The grid has become a function, because the number of programs depends
# on the configuration. Here is what remains for your card, or for an H100 if you have none. Each line starts
# with `BLOCK_M`, `BLOCK_N` and `BLOCK_K`.

# %%
tuned = matmul
for size in (512, 4096):
    print(f"{size} × {size}:")
    for config in worth_trying(tuned_kernel.configs, {"m": size, "n": size}):
        print("   ", *config.kwargs.values(), f"with {config.num_warps} warps, {config.num_stages} stages")

# %% [markdown]
# After a launch, `tuned_kernel.best_config` holds the winner. Set `TRITON_PRINT_AUTOTUNING=1` to have each
# choice printed. The trials run your kernel many times, so if it updates a tensor in place, list that argument
# in `restore_value`. Now we can time the two orders.

# %%
bench.experiment("tile order")

# %% [markdown]
# These two rows run the same kernel and load the same bytes, so the difference comes from where the bytes were
# found. On the book's H100 grouping is only 1.01× as fast, and a count shows why. A row of this C has 32 of the
# largest tiles, so even row by row, a wave of 132 programs covers four whole rows. If the cache serves the
# repeats, that wave acts as one tile of 512 × 8,192, whose intensity is about 480: past the ridge already.
#
# ## Version 4: stay on the SM, and let hardware fetch
#
# Two overheads remain. A program starts with an empty pipeline, and ends with an **epilogue**, the rounding and
# storing of its tile. During both, its tensor cores are idle. A **persistent** kernel launches just one
# program for each SM, and each program loops over many tiles. It starts at its own id, and skips ahead by
# `tl.num_programs(0)`, the size of the grid. That loop uses `tl.range`, which is `range` with options for the
# compiler: `flatten=True` merges it with the K loop, so that the next tile's loads begin before this tile is
# finished.
#
# The other overhead is all those addresses and masks. Hopper and Blackwell have a unit for them, the Tensor
# Memory Accelerator or **TMA**. The host gives it a **tensor descriptor**: a tensor's address, shape and
# strides, and the shape of a tile. The kernel then asks for a tile by its corner, as in `a.load([top, left])`.
# Whatever lies past an edge is read as zero, and is not written.


# %% kernel="kernels/matmul/triton_4_persistent.py::persistent_kernel"
@triton.jit(do_not_specialize=["m", "n", "k"])
def persistent_kernel(
    a, b, c, m, n, k,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, PIECES: tl.constexpr,
):  # fmt: skip
    tile_rows, tile_cols = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    # The loads run ahead of the stores, into the next tile, so the stores count tiles for themselves.
    storing = tl.program_id(0)
    for tile in tl.range(tl.program_id(0), tile_rows * tile_cols, tl.num_programs(0), flatten=True):
        tile_row, tile_col = grouped_order(tile, tile_rows, tile_cols, 8)
        top, left = tile_row * BLOCK_M, tile_col * BLOCK_N
        acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for step in range(tl.cdiv(k, BLOCK_K)):
            acc = tl.dot(a.load([top, step * BLOCK_K]), b.load([step * BLOCK_K, left]), acc)

        tile_row, tile_col = grouped_order(storing, tile_rows, tile_cols, 8)
        top, left = tile_row * BLOCK_M, tile_col * BLOCK_N
        storing += tl.num_programs(0)
        if PIECES == 1:
            c.store([top, left], acc.to(c.dtype))
        else:
            first, second = acc.reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1).split()
            c.store([top, left], first.to(c.dtype))
            c.store([top, left + BLOCK_N // 2], second.to(c.dtype))


# %% [markdown]
# There are no pointers and no masks. But the result now also passes through shared memory. A 128 × 256 tile
# takes 64 KiB, which does not fit beside four stages. So with `PIECES` at 2, we split the tile into a left and
# a right half, and store one after the other.
#
# Two details affect only the compiler. `storing` always equals `tile`, but a separate counter lets the loads
# run a tile ahead of the stores. And Triton normally compiles another copy of a kernel when an integer argument
# is 1, or a multiple of 16. That would gain nothing here, so `do_not_specialize` turns it off.
#
# The TMA has rules. Each row must be contiguous, and start at a multiple of 16 bytes. A tensor may have at most
# five axes, and a tile's side at most 256 elements. If a matrix's rows do not qualify, the launcher makes a
# padded copy.
#
# An autotuner costs time on every call, so this version chooses by a rule, as libraries do. `plan` multiplies
# each configuration's number of waves by the time of one tile, and takes the smallest result.

# %% kernel="kernels/matmul/triton_4_persistent.py::TILE_TIMES,plan,aligned,matmul"
# (BLOCK_M, BLOCK_N, BLOCK_K, PIECES, warps, stages): the rough time of one tile on an H100, as a ratio.
TILE_TIMES = {
    (128, 256, 64, 2, 8, 4): 1.9,
    (128, 128, 64, 1, 4, 5): 1.0,
    (64, 128, 128, 1, 4, 4): 0.65,
    (64, 32, 256, 1, 4, 4): 0.3,
}


@functools.lru_cache(1024)  # Asking about the card can take longer than a kernel does.
def plan(m: int, n: int, properties, device: int) -> tuple[int, tuple[int, ...]]:
    """The number of programs, and the configuration whose waves should end soonest."""
    card = properties(device)
    sms = card["multiprocessor_count"]

    def tiles(config):
        return triton.cdiv(m, config[0]) * triton.cdiv(n, config[1])

    if card["max_shared_mem"] >= 227 * 1024:
        best = min(TILE_TIMES, key=lambda config: triton.cdiv(tiles(config), sms) * TILE_TIMES[config])
    else:
        best = (64, 64, 16, 1, 8, 1) if before_ampere() else (64, 64, 32, 1, 4, 4)
    return min(sms, tiles(best)), best


def aligned(x: torch.Tensor) -> torch.Tensor:
    """x, or a copy padded with zeros, whose rows are contiguous and start at multiples of 16 bytes."""
    rows, cols = x.shape
    if x.stride() == (cols, 1) and cols % 8 == 0 and x.data_ptr() % 16 == 0:
        return x
    padded = x.new_zeros(rows, triton.cdiv(cols, 8) * 8)
    padded[:, :cols] = x
    return padded


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    m, n, k = check_operands(a, b)
    a, b = aligned(a), aligned(b)
    c = a.new_empty(m, b.shape[1])
    driver = triton.runtime.driver.active
    programs, config = plan(m, n, driver.utils.get_device_properties, driver.get_current_device())
    block_m, block_n, block_k, pieces, warps, stages = config
    persistent_kernel[(programs,)](
        TensorDescriptor.from_tensor(a, [block_m, block_k]),
        TensorDescriptor.from_tensor(b, [block_k, block_n]),
        TensorDescriptor.from_tensor(c, [block_m, block_n // pieces]),
        m, n, k, block_m, block_n, block_k, pieces, num_warps=warps, num_stages=stages,
    )  # fmt: skip
    return c if c.shape[1] == n else c[:, :n].contiguous()


# %% [markdown]
# Cards before Hopper have no TMA. There Triton turns the descriptors back into pointers and masks, so the
# kernel is still right. But our table suits only Hopper and the B200, so on other cards use version 3.

# %%
persistent = matmul
bench.check("matmul", persistent)

# %% [markdown]
# ## Measure the ladder

# %%
ladder = {"1_tiled": tiled, "2_grouped": grouped, "3_tuned": tuned, "4_persistent": persistent}
report = bench.measure("matmul", ladder)
viz.timings(report)

# %%
for version in ladder:
    timing = report.timing(version)
    print(f"{version:13}{timing.tflops:6.1f} TFLOP/s, {timing.speedup:.2f} of cuBLAS's speed")
print(timing.provenance)

# %% [markdown]
# On the book's H100, grouped order gains 1.03×. Version 3 gains another 2.4×, but most of that is tile size:
# against version 1 with 128 × 128, it gains only 1.3×. Version 4 gains 1.1×, and reaches 0.99× the speed of
# cuBLAS.

# %%
viz.roofline(report, kernels={"uncached matmul": 128 * 256 / (128 + 256)})

# %% [markdown]
# The measured points are placed as if each matrix moved once. The hollow point is the limit for tiles of
# 128 × 256 if every load came from global memory. On the book's H100, version 4 runs at 2.9× that rate, because
# most of its loads come from the L2 cache. The cache has a higher roof of its own, which is not drawn.
#
# ### Where we lose
#
# One size can mislead. These are the book's records at others.

# %%
records = bench.recorded("matmul", "triton")
viz.size_sweep(records, rate="tflops")

# %% [markdown]
# At the left there is too little work to fill the card or to hide the cost of a launch.
# Further right the lines dip twice: at 2,304, and at 4,095.
#
# > **Predict.** An H100 has 132 SMs. How many waves of 128 × 256 tiles does a side of 2,048 take, and a side
# > of 2,304? And what is so bad about 4,095, which has the same tiles as 4,096?
#
# <details>
# <summary>Answer</summary>
#
# A side of 2,048 makes 128 tiles: one wave, nearly full. A side of 2,304 makes 162, so a second wave runs with
# 30 SMs busy and 102 idle. That is 2× the time for 1.4× the work, unless smaller tiles divide better. This
# loss is called **wave quantization**, or the tail effect.
#
# A row of 4,095 elements is 8,190 bytes, so seven rows in eight do not start at a multiple of 16 bytes. That
# rules out both vectorized loads and the TMA.
#
# </details>

# %%
print(f"TFLOP/s, {records.timings[0].provenance}")
print(" side  3_tuned  4_persistent  cuBLAS")
for size in (512, 1024, 2048, 2304, 4095, 4096, 8192):
    third, fourth = (records.timing(version, size) for version in ("3_tuned", "4_persistent"))
    print(f"{size:5} {third.tflops:8.0f} {fourth.tflops:13.0f} {fourth.tflops / fourth.speedup:7.0f}")

# %% [markdown]
# - **At 2,304 version 3 loses** to wave quantization. Version 4 changes to 128 × 128, and loses less.
# - **At 4,095 `torch.compile` wins, by padding.** In version 3, each 16-byte load has become eight loads of
#   2 bytes. The pipeline has gone too, and the largest tile spills. Version 4 pads the rows to 4,096. The copies
#   take nearly as long as the product, yet it is 2.6× as fast as cuBLAS. `torch.compile` pads too, then calls
#   cuBLAS, and is 1.5× as fast as version 4.
#
# Here are two more shapes.

# %%
bench.experiment("matmul shapes")

# %% [markdown]
# At 1,536, the book's H100 gives us only 0.7× the speed of cuBLAS. A profiler
# ([chapter 18](../book/18_profiling.md)) shows why.

# %%
bench.experiment("idle tensor cores", recorded_on="H100")

# %% [markdown]
# Our busy SMs work hard, but 72 tiles leave 60 SMs idle. cuBLAS makes 128 tiles, of 192 × 96 according to its
# kernel's name. But the sides of a Triton block must be powers of two.
#
# All these rates leave out Python, which for a small product takes longer than the kernel.

# %%
for version in ladder:
    small = records.timing(version, 256)
    print(f"{version:13}{small.time_ms * 1e3:.0f} µs on the GPU, {small.call_ms * 1e3:.0f} with Python")
print(f"cuBLAS: {small.peer_call_ms * 1e3:.0f} µs with Python")

# %% [markdown]
# ## Break it on purpose
#
# Here are two tempting shortcuts, in a kernel for a single 16 × 16 result. B's padding is zero, and anything
# times zero is zero, so why mask A as well? And the result will be fp16, so why not sum in fp16?


# %%
@triton.jit
def shortcut_kernel(a_ptr, b_ptr, c_ptr, k):
    lanes = tl.arange(0, 16)
    rows, cols = lanes[:, None], lanes[None, :]
    acc = tl.zeros((16, 16), tl.float16)
    for start in range(0, k, 16):
        a = tl.load(a_ptr + rows * k + start + cols)
        b = tl.load(b_ptr + (start + rows) * 16 + cols, mask=start + rows < k, other=0.0)
        acc = (acc + tl.dot(a, b)).to(tl.float16)
    tl.store(c_ptr + rows * 16 + cols, acc)


def shortcut(a, b):
    c = a.new_empty(16, 16)
    shortcut_kernel[(1,)](a, b, c, len(b))
    return c


# %%
# Emulator cell: the same on every machine.
try:
    with tilewise.emulate():
        shortcut(*operands(16, 16, 20))
except tilewise.KernelFault as fault:
    print(fault)

# %% [markdown]
# Each row of A runs on into the next, and the last runs off the end of the tensor. On a GPU this would pass
# most tests, until the stray memory held a NaN or an infinity. Either of those times zero is NaN.
#
# > **Predict.** Let K be 16,384, so that there is no tail, and let every product be 1/16. The sum should be
# > 1,024, and each iteration adds 1. Now make the first product 2,048. What comes out?
#
# <details>
# <summary>Answer</summary>
#
# Just 2,048. From there on, neighbouring fp16 numbers are 2 apart, so adding 1 rounds back to where it began,
# on every one of a thousand iterations.
#
# </details>

# %%
# Emulator cell: the same on every machine.
a = torch.full((16, 16384), 1 / 16, dtype=torch.float16, device=device)
b = torch.ones_like(a).reshape(16384, 16)
a[:, 0] = 2048
with tilewise.emulate():
    print("summed in fp16:", shortcut(a, b)[0, 0].item())
    print("summed in fp32:", tiled(a, b)[0, 0].item())

# %% [markdown]
# The answer is 33% too small, with no fault and no warning. Narrow inputs are fine; a narrow accumulator is
# not.
#
# ## What to remember
#
# - A tile of side $T$ uses each loaded value $T$ times. Registers and shared memory limit $T$.
# - The L2 cache supplies the rest of the reuse. The squarer a wave is, the more it can supply.
# - Accumulate in fp32. Given fp32 inputs, `tl.dot` uses tf32 unless you say otherwise. That costs digits,
#   and its speed depends on the layout of B.
# - Tiles, warps and stages depend on the card and the sizes, so autotune, or choose by a rule.
# - A persistent kernel with descriptors keeps an H100's tensor cores fed from one tile to the next.
# - Time odd sizes too. Wave quantization or an unaligned row can cost more than tuning gained.
#
# ## Exercises
#
# Count what uneven tiles load, then write a product with an epilogue of your own.

# %% [markdown] statement="count-the-tiles"
# ### Predict the count: What the tiles load
#
# A tiled matmul multiplies an `m` × `k` matrix by a `k` × `n` one, with one program for each
# `block_m` × `block_n` tile of the result. Write `solve(m, n, k, block_m, block_n)` in plain Python. Return
# three integers: the programs, the elements of A that they load in all, and the elements of B. Masked lanes
# load nothing, and the tiles need not divide the matrices.
#
# | `m` | `n` | `k` | `block_m` | `block_n` | Returns |
# |---|---|---|---|---|---|
# | `16` | `32` | `10` | `16` | `16` | `(2, 320, 320)` |
# | `17` | `32` | `10` | `16` | `32` | `(2, 170, 640)` |


# %% exercise="count-the-tiles"
def solve(m, n, k, block_m, block_n):
    programs = 0
    a_loaded = 0
    b_loaded = 0
    return programs, a_loaded, b_loaded


tilewise.check("count-the-tiles", solve)

# %% [markdown] solution="count-the-tiles"
# <details>
# <summary>Hint 1</summary>
#
# Pick one element of A. Which tiles of the result need it?
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# A row of A is loaded once by each program along its row of tiles, even by one that has a single live column.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# A is loaded once for each column of tiles, and B once for each row of tiles. So wider tiles save loads of A,
# and taller ones loads of B. `BLOCK_K` appears nowhere: it sets how the loads are cut up, not how many there
# are. In the second example one extra row of A doubles the loads of B.
#
# ```python
# def solve(m, n, k, block_m, block_n):
#     tile_rows = (m + block_m - 1) // block_m
#     tile_cols = (n + block_n - 1) // block_n
#     programs = tile_rows * tile_cols
#     a_loaded = m * k * tile_cols
#     b_loaded = k * n * tile_rows
#     return programs, a_loaded, b_loaded
#
#
# tilewise.check("count-the-tiles", solve)
# ```
#
# </details>

# %% [markdown] statement="squared-distances"
# ### Write it: A matmul in disguise
#
# A nearest-neighbour search needs the squared distance from each of `m` points to each of `n` others. Write
# `solve(x, y, out, m, n, k)`, which stores in `out[i, j]` the sum of `(x[i] - y[j]) ** 2`.
#
# `x` is `m` × `k`, `y` is `n` × `k` and `out` is `m` × `n`. All are contiguous and fp32. The result must be
# as accurate as fp32 arithmetic makes it, to about a millionth of the points' squared lengths.
#
# | `x` | `y` | `m` | `n` | `k` | `out` afterwards |
# |---|---|---|---|---|---|
# | `[[0, 0], [1, 1]]` | `[[3, 4]]` | `2` | `1` | `2` | `[[25], [13]]` |
# | `[[2]]` | `[[2], [-1], [7]]` | `1` | `3` | `1` | `[[0, 9, 25]]` |
#
# **Limits:** 1 ≤ `m` ≤ 1,000,000; 1 ≤ `n` ≤ 1,000,000; 1 ≤ `k` ≤ 1,000,000; `m` × `n` × `k` ≤ 100,000,000.
# Input values run from −10¹⁵ to 10¹⁵.

# %% exercise="squared-distances"
import triton
import triton.language as tl


@triton.jit
def distances_kernel(x_ptr, y_ptr, out_ptr, m, n, k, BLOCK: tl.constexpr):
    pass  # Your code here.


def solve(x, y, out, m, n, k):
    distances_kernel[(triton.cdiv(m, 32), triton.cdiv(n, 32))](x, y, out, m, n, k, BLOCK=32)


tilewise.check("squared-distances", solve)

# %% [markdown] solution="squared-distances"
# <details>
# <summary>Hint 1</summary>
#
# Multiply out the square: $|x - y|^2 = |x|^2 + |y|^2 - 2\,x \cdot y$. The last term, for all pairs, is the
# matrix product of `x` and the transpose of `y`. A tile's transpose is `tile.T`.
#
# </details>
#
# <details>
# <summary>Hint 2</summary>
#
# The K loop already loads both tiles. Keep two more accumulators, vectors this time, for the squared
# lengths, and combine all three after the loop.
#
# </details>
#
# <details>
# <summary>Hint 3</summary>
#
# Are you wrong in the third or fourth digit? Ask what `tl.dot` does to fp32 inputs unless told otherwise.
#
# </details>
#
# <details>
# <summary>Solution</summary>
#
# The loop is the chapter's, and the work after it is an epilogue: the lengths are added while the tile is
# still in registers, so they cost no traffic. Without `input_precision="ieee"` the products would be taken in
# tf32. That would hurt most where it matters most, since for near neighbours the three terms almost cancel.
#
# ```python
# import triton
# import triton.language as tl
#
#
# @triton.jit
# def distances_kernel(x_ptr, y_ptr, out_ptr, m, n, k, BLOCK: tl.constexpr):
#     rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
#     cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]  # Rows of y, and columns of out.
#     dots = tl.zeros((BLOCK, BLOCK), tl.float32)
#     x_squared = tl.zeros((BLOCK,), tl.float32)
#     y_squared = tl.zeros((BLOCK,), tl.float32)
#     for start in range(0, k, BLOCK):
#         inner = start + tl.arange(0, BLOCK)[None, :]
#         x = tl.load(x_ptr + rows * k + inner, mask=(rows < m) & (inner < k), other=0.0)
#         y = tl.load(y_ptr + cols * k + inner, mask=(cols < n) & (inner < k), other=0.0)
#         dots = tl.dot(x, y.T, dots, input_precision="ieee")
#         x_squared += tl.sum(x * x, axis=1)
#         y_squared += tl.sum(y * y, axis=1)
#     distances = x_squared[:, None] + y_squared[None, :] - 2 * dots
#     tl.store(out_ptr + rows * n + tl.trans(cols), distances, mask=(rows < m) & (tl.trans(cols) < n))
#
#
# def solve(x, y, out, m, n, k):
#     distances_kernel[(triton.cdiv(m, 32), triton.cdiv(n, 32))](x, y, out, m, n, k, BLOCK=32)
#
#
# tilewise.check("squared-distances", solve)
# ```
#
# </details>

# %% [markdown]
# ### To think about
#
# **One row.** A language model that writes one word at a time multiplies a single row by a large matrix.
# Which of this chapter's ideas help when $M = 1$?
#
# <details>
# <summary>Answer</summary>
#
# Almost none. This is a matrix-vector product, or **GEMV**. Each element of B is used once, so the intensity is
# about 1, and the job is to read B at full bandwidth. That is why servers gather many users' rows into one GEMM.
#
# </details>
#
# **A long, thin product.** C is a single tile, and K is a million. How would you keep every SM busy?
#
# <details>
# <summary>Answer</summary>
#
# Split K among the programs, and add up their partial tiles, in a second pass or with atomics. This is
# called **split-K**. It is the sum of [chapter 6](../book/06_reductions.md), with tiles in place of numbers.
#
# </details>
#
# ## Sources
#
# - NVIDIA's [Matrix Multiplication Background](https://docs.nvidia.com/deeplearning/performance/pdf/Matrix-Multiplication-Background-User-Guide.pdf)
#   has more on wave quantization.
# - Triton's [persistent matmul tutorial](https://github.com/triton-lang/triton/blob/main/python/tutorials/09-persistent-matmul.py)
#   has grouped order, persistent programs and the 128 × 256 × 64 tile.
#   [Pull request 5779](https://github.com/triton-lang/triton/pull/5779) explains why the epilogue counts tiles
#   for itself.
# - NVIDIA's [PTX manual](https://docs.nvidia.com/cuda/parallel-thread-execution/index.html) says, under
#   `wgmma.mma_async`, that an H100's tensor cores can transpose only 16-bit tiles, and that they cut off the
#   extra bits of tf32.
# - The [CUDA driver API](https://docs.nvidia.com/cuda/cuda-driver-api/group__CUDA__TENSOR__MEMORY.html) lists the
#   TMA's rules.
# - Triton's [pull request 5066](https://github.com/triton-lang/triton/pull/5066) ended its use of tensor cores
#   before Ampere.
