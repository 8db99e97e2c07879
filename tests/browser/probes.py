"""Prints, as JSON, what kernels give in the cases where a browser's NumPy differs: narrow floats and 32 bits.

It needs no torch. With `ml_dtypes` on a 64-bit machine it gives the reference.
"""

import hashlib
import json
import warnings

import numpy as np

import tilewise
from tilewise import emulator as triton
from tilewise import pto, viz
from tilewise.core import narrow_floats

tl = triton.language
BF16 = narrow_floats.DTYPES["bfloat16"]
PROBES = {}


def probe(function):
    PROBES[function.__name__] = function


def numbers(*shape):
    return np.random.default_rng(0).uniform(-4, 4, shape).astype(np.float32)


def digest(*arrays):
    return [hashlib.sha256(one.tobytes()).hexdigest()[:16] for one in arrays]


def fault_of(launch):
    try:
        with tilewise.emulate(), warnings.catch_warnings(action="error"):
            launch()
    except (tilewise.KernelFault, tilewise.KernelWarning) as error:
        return [str(error), repr(viz.mask_tail(error)) if getattr(error, "fault", None) else ""]
    raise AssertionError("there was no fault")


@triton.jit
def smaller(a, b):
    return tl.where(a < b, a, b)


@triton.jit
def compute(x_ptr, out_ptr, scale: tl.bfloat16, N: tl.constexpr):
    at = tl.arange(0, N)
    x, y = tl.load(x_ptr + at), tl.load(x_ptr + N + at, at < N - 3, other=1.5)
    largest, _ = tl.max(x, 0, return_indices=True)
    results = (
        x + y, x - y, x * y * scale, x / y, x % y, -x, tl.abs(x), tl.fma(x, y, x), x * 0.3,
        tl.maximum(x, y), tl.clamp(x, -1.0, 1.0), smaller(x, y), (x == y) + (x >= y), tl.sort(x),
        tl.sum(x), largest, tl.argmin(x, 0), tl.reduce(x, 0, smaller), tl.associative_scan(x, 0, smaller),
        tl.cumsum(x, dtype=tl.bfloat16), tl.cumprod(x), (x * 100).to(tl.int32), at * 37, x.to(tl.float16),
        x.to(tl.int16, bitcast=True), (x.to(tl.float32) / 3).to(tl.bfloat16, fp_downcast_rounding="rtz"),
        (x * 200).to(tl.float8e4nv).to(tl.float32), tl.abs(x.to(tl.float8e5)).to(tl.float16),
    )  # fmt: skip
    for row in tl.static_range(len(results)):
        tl.store(out_ptr + row * N + at, results[row])


@probe
def bf16_arithmetic():
    x, out = narrow_floats.astype(numbers(128), BF16), np.zeros((28, 64), BF16)
    trace = tilewise.traced(compute[(1,)], x, out, 0.7, 64)
    values = [one for step in trace.launches[0].programs[0].steps for one in step.values if one.name == "y"]
    return [*digest(*out), values[0].data.astype(float).tolist(), repr(viz.step_through(trace).at(step=2))]


@triton.jit
def tally(x_ptr, sums_ptr, old_ptr, N: tl.constexpr, BINS: tl.constexpr):
    at = tl.arange(0, N)
    tl.atomic_add(sums_ptr + at % BINS, tl.load(x_ptr + at))
    tl.store(old_ptr + at, tl.atomic_add(sums_ptr + N + at % BINS, tl.load(x_ptr + at)))


@probe
def bf16_atomics():
    results = []
    for bins in (2, 32):
        sums, old = np.zeros(128, BF16), np.zeros(64, BF16)
        tally[(1,)](narrow_floats.astype(numbers(64), BF16), sums, old, 64, bins)
        results += digest(sums, old)
    return results


@triton.jit
def square(x_ptr, out_ptr, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)
    tl.store(out_ptr + at, tl.dot(tl.load(x_ptr + at), tl.load(x_ptr + at)))


@probe
def narrow_dots():
    results = []
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
        out = np.zeros((32, 32), BF16)
        square[(1,)](narrow_floats.astype(np.rint(numbers(32, 32) * 4), narrow_floats.DTYPES[name]), out, 32)
        results += digest(out)
    return results


@pto.kernel(auto=True)
def round_trip(narrow_ptr, wide_ptr, x_ptr, mode):
    x, wide = (pto.Tile(pto.TileType.Vec, "float", 1, 64) for _ in range(2))
    narrow = pto.Tile(pto.TileType.Vec, "bfloat16_t", 1, 64)
    pto.TLOAD(x, pto.GlobalTensor(x_ptr, pto.Shape(1, 64), pto.Stride(2**40, 1)))
    pto.TCVT(narrow, x, mode)
    pto.TCVT(wide, narrow, pto.RoundMode.CAST_NONE)
    pto.TSTORE(pto.GlobalTensor(narrow_ptr, pto.Shape(1, 64)), narrow)
    pto.TSTORE(pto.GlobalTensor(wide_ptr, pto.Shape(1, 64)), wide)


@probe
def bf16_tiles():
    results = []
    for mode in ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC"):
        narrow, wide = np.zeros(64, BF16), np.zeros(64, np.float32)
        run = round_trip[1](narrow, wide, numbers(64), pto.RoundMode[mode])
        results += [*digest(narrow, wide), repr(viz.buffers(run).at(step=2))]
    return results


@triton.jit
def copy(x_ptr, out_ptr, n, jitter, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    source = at + tl.program_id(0) % 3 * jitter
    tl.store(out_ptr + at, tl.load(x_ptr + source, source < n, other=0), at < n)


@probe
def long_vectors():
    x, results = numbers(3_000_017), []
    for block, jitter in ((1024, 0), (1024, 1), (2**16, 7)):
        out = np.zeros_like(x)
        trace = tilewise.traced(copy[(triton.cdiv(len(x), block),)], x, out, len(x), jitter, block)
        results += [*digest(out), trace.launches[0].distinct_bytes]
    return results


@triton.jit
def transpose(x_ptr, out_ptr, m, n, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = (rows < m) & (columns < n)
    tl.store(out_ptr + columns * m + rows, tl.load(x_ptr + rows * n + columns, mask), mask)


@probe
def large_tiles():
    x, out = numbers(1001, 1030), np.zeros((1030, 1001), np.float32)
    trace = tilewise.traced(transpose[(16, 17)], x, out, 1001, 1030, 64)
    return [bool((out == x.T).all()), repr(viz.tiles(trace))]


@triton.jit
def far(x_ptr, out_ptr, start, step, live):
    at = tl.arange(0, 4)
    tl.store(out_ptr + at, tl.load(x_ptr + start + at.to(tl.int64) * step, at < live, other=-1))


@probe
def offsets_past_32_bits():
    x, out = numbers(8), np.zeros(4, np.float32)
    far[(1,)](x, out, 2, 2**40, 1)
    cases = ((2**32, 1), (0, 2**32), (0, 2**30), (-(2**32), 2), (2**31, 0))
    return [out.tolist(), *(fault_of(lambda case=case: far[(1,)](x, out, *case, 4)) for case in cases)]


@triton.jit
def wide_integers(out_ptr, x_ptr):
    at, pid = tl.arange(0, 4), tl.program_id(0).to(tl.int64)
    row = out_ptr + pid * 16 + at
    tl.store(row, at.to(tl.int64) * 2**31 + pid * 2**33)
    tl.store(row + 4, (tl.arange(4, 8).to(tl.int64) + 2**31) * 3)
    tl.store(row + 8, tl.histogram(at, 4) + tl.gather(at, 3 - at, 0))
    tl.store(row + 12, tl.load(((x_ptr + at).to(tl.int64) + 4).to(tl.pointer_type(tl.int32))))


@probe
def integers_past_32_bits():
    out = np.zeros(48, np.int64)
    wide_integers[(3,)](out, np.arange(8, dtype=np.int32))
    return out.tolist()


@triton.jit
def late_race(out_ptr, last):
    tl.store(out_ptr + tl.minimum(tl.program_id(0), last), tl.atomic_add(out_ptr + last + 1, 1))


@probe
def race_among_many_programs():
    return fault_of(lambda: late_race[(300_000,)](np.zeros(300_000, np.int32), 299_998))


@probe
def expanded_view():
    out, x = np.zeros(4, np.float32), np.broadcast_to(numbers(8)[::2], (2**20, 4))
    return fault_of(lambda: far[(1,)](x, out, 0, 1, 4))


if __name__ == "__main__":
    machine = {"index_bits": 8 * np.intp(0).itemsize, "packed": narrow_floats.is_packed(BF16)}
    print(json.dumps({"machine": machine, **{name: function() for name, function in PROBES.items()}}))
