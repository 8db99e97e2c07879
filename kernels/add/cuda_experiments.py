"""CUDA's rules of thumb, put to a real GPU: the size of a block, the size of a grid, and a warp's stride."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import torch

from tilewise import cuda, threads
from tilewise.bench import timer
from tilewise.bench.errors import BenchError, WrongResult
from tilewise.bench.observation import Observation
from tilewise.cuda import toolchain

from .spec import SPEC

N = SPEC.headline
GATHERED = 2**23

K = TypeVar("K")


def threads_a_block() -> Observation:
    x, y, out = _vectors()
    sizes = (32, 64, 128, 256, 512, 1024)
    calls = {
        (size, each): functools.partial(_hosts()[name], x, y, out, N, math.ceil(N / (each * size)), size)
        for size in sizes
        for name, each in (("per_thread", 1), ("four_each", 4))
    }
    times = _microseconds(calls, out, lambda key: x + y)
    return Observation(
        "threads a block",
        f"Microseconds for one add at n = {N:,}",
        ("threads a block", "one element a thread", "a float4 a thread"),
        {f"{size:,}": (times[size, 1], times[size, 4]) for size in sizes},
        timer.provenance(),
    )


def grid_size() -> Observation:
    x, y, out = _vectors()
    sms = torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count
    grids = {str(each): each * sms for each in (1, 2, 4, 8, 16, 64)} | {"all needed": math.ceil(N / 256)}
    host = _hosts()["grid_stride"]
    calls = {label: functools.partial(host, x, y, out, N, blocks, 256) for label, blocks in grids.items()}
    times = _microseconds(calls, out, lambda key: x + y)
    return Observation(
        "grid size",
        f"One grid-stride add at n = {N:,}, in blocks of 256, on {sms} SMs",
        ("blocks an SM", "blocks", "iterations", "microseconds"),
        {label: (blocks, math.ceil(N / (256 * blocks)), times[label]) for label, blocks in grids.items()},
        timer.provenance(),
    )


def warp_stride() -> Observation:
    strides = (1, 2, 4, 8, 16, 32)
    x = torch.rand(GATHERED * strides[-1], device=timer.DEVICE)
    out = torch.empty(GATHERED, device=timer.DEVICE)
    calls = {stride: functools.partial(_hosts()["gather"], x, out, GATHERED, stride) for stride in strides}
    times = _microseconds(calls, out, lambda stride: x[::stride][:GATHERED])
    sectors = {s: threads.sectors(range(0, 32 * s, s)) + threads.sectors(range(32)) for s in strides}
    return Observation(
        "warp stride",
        f"out[i] = x[i * stride] for {GATHERED:,} outputs. The sectors, loaded plus stored, are modelled",
        ("stride", "sectors a warp", "microseconds"),
        {str(stride): (sectors[stride], times[stride]) for stride in strides},
        timer.provenance(),
    )


@functools.cache
def _hosts() -> Mapping[str, Callable[..., None]]:
    if timer.DEVICE == "cuda" and toolchain.find_nvcc() is None:
        raise BenchError("Without nvcc these kernels would run on the CPU, so they cannot be timed.")
    return cuda.load(Path(__file__).with_name("folklore.cu")).functions


def _vectors() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    x, y = SPEC.make_inputs(SPEC.timed_case(N), timer.DEVICE)
    return x, y, torch.empty_like(x)


def _microseconds(
    calls: Mapping[K, Callable[[], object]], out: torch.Tensor, expected: Callable[[K], torch.Tensor]
) -> dict[K, int]:
    """Times the calls, once each has been seen to fill `out` rightly."""
    for key, call in calls.items():
        out.fill_(math.nan)
        call()
        if not torch.equal(out, expected(key)):
            raise WrongResult(f"The experiment's kernel is wrong at {key}, so it was not timed.")
    return {key: round(sample.median_ms * 1e3) for key, sample in timer.time_in_turn(calls).items()}
