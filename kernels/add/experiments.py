"""What a real GPU does with a missing mask, a careless stopwatch or a tiny block. These all need a GPU."""

import os
import runpy
import statistics
import tempfile
from functools import partial
from unittest import mock

import torch
import triton

from tilewise.bench import compare, timer
from tilewise.bench.checking import check_case
from tilewise.bench.errors import BenchError
from tilewise.bench.observation import Observation
from tilewise.bench.spec import Launcher

from . import hazards, triton_1_block
from .spec import SPEC


def missing_mask() -> Observation:
    """Each tensor is the start of a longer buffer, so the stray lanes land in memory that we own."""
    n, block_size, length = 10, 4, 14
    x = torch.arange(length, dtype=torch.float32, device="cuda")
    y, out = torch.full_like(x, 100), torch.full_like(x, -1)
    before = tuple(out.tolist())
    hazards.unmasked_add_kernel[(triton.cdiv(n, block_size),)](x[:n], y[:n], out[:n], BLOCK_SIZE=block_size)
    return Observation(
        "missing mask",
        f"An add with no mask, in blocks of {block_size}. Only the first {n} elements belong to out",
        ("element", *map(str, range(length))),
        {"before": before, "after": tuple(out.tolist())},
        timer.provenance("one launch, on views of longer buffers"),
    )


def masked_lanes() -> Observation:
    n, block_size = 5, 8
    x = torch.arange(1, block_size + 1, dtype=torch.float32, device="cuda")
    bare, filled = torch.full_like(x, 99), torch.full_like(x, 99)
    hazards.show_lanes_kernel[(1,)](x[:n], bare, filled, n, BLOCK_SIZE=block_size)
    return Observation(
        "masked lanes",
        f"The {block_size} lanes of a load whose mask lets {n} through",
        ("lane", *map(str, range(block_size))),
        {"no other": tuple(bare.tolist()), "other=-1": tuple(filled.tolist())},
        timer.provenance("one launch, storing every lane"),
    )


def asynchrony(add: Launcher = triton_1_block.add) -> Observation:
    rows: dict[str, tuple[float, ...]] = {}
    for n in (1_000, 25_000_000, 100_000_000):
        if n > 1_000 and not compare.fits(SPEC, SPEC.timed_case(n)):
            print(f"Skipped n = {n:,}: it does not fit in this GPU's free memory.")
            continue
        call = _checked_call(add, n)
        events_ms = timer.time_in_turn({n: call})[n].median_ms
        no_wait_s, wait_s = (
            statistics.median(timer.host_seconds(call, wait) for _ in range(50)) for wait in (False, True)
        )
        rows[f"{n:,}"] = (no_wait_s * 1e6, wait_s * 1e6, events_ms * 1e3)
    return Observation(
        "asynchrony",
        "Microseconds for one add, by three stopwatches",
        ("n", "Python, no wait", "Python, waiting", "events"),
        rows,
        timer.provenance(f"Python's clock: median of 50, from an idle GPU. Events: {timer.METHOD}"),
    )


def warm_up() -> Observation:
    """Uses a new copy of the kernel and an empty cache folder, so that Triton has never seen it."""
    n = 1_000_000
    x, y = SPEC.make_inputs(SPEC.timed_case(n), "cuda")
    triton_1_block.add(x, y)  # Triton's own start-up is no part of this kernel's.
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, TRITON_CACHE_DIR=empty):
        call = partial(runpy.run_path(triton_1_block.__file__)["add"], x, y)
        times_s = [timer.host_seconds(call, wait=True) for _ in range(100)]
    return Observation(
        "warm-up",
        f"Calls to a newly defined add, at n = {n:,}",
        ("call", "microseconds"),
        {str(number): (round(times_s[number - 1] * 1e6),) for number in (1, 2, 3, 10, 100)},
        timer.provenance("Python's clock, waiting for the GPU; an empty compilation cache"),
    )


def cache(add: Launcher = triton_1_block.add) -> Observation:
    rows: dict[str, tuple[float, ...]] = {}
    for label, share in (("half the L2", 0.5), ("16 × the L2", 16)):
        n = int(share * timer.l2_bytes() / 12) // 1024 * 1024
        call = _checked_call(add, n)
        kept, flushed = (timer.time_in_turn({n: call}, flush)[n].median_ms * 1e3 for flush in (False, True))
        rows[f"{label} ({12 * n / 1e6:,.0f} MB)"] = (kept, flushed)
    return Observation(
        "cache",
        "Microseconds for one add, repeated on the same tensors",
        ("x, y and out fill", "cache left alone", "cache flushed"),
        rows,
        timer.provenance("CUDA events; warmed up; median"),
    )


def block_size(add: Launcher = triton_1_block.add) -> Observation:
    n = SPEC.headline
    rows: dict[str, tuple[float, ...]] = {}
    for size in (16, 64, 256, 1024, 4096):
        time_ms = timer.time_in_turn({n: _checked_call(partial(add, block_size=size), n)})[n].median_ms
        rows[f"{size:,}"] = (triton.cdiv(n, size), round(time_ms * 1e3))
    return Observation(
        "block size",
        f"One add at n = {n:,}",
        ("block size", "programs", "microseconds"),
        rows,
        timer.provenance(),
    )


def _checked_call(add: Launcher, n: int) -> partial[object]:
    case = SPEC.timed_case(n)
    if not compare.fits(SPEC, case):
        raise BenchError(f"This experiment needs {case.name}, which does not fit in this GPU's free memory.")
    check_case(SPEC, add, case, "cuda")
    return partial(add, *SPEC.make_inputs(case, "cuda"))
