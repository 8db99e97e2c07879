"""What a real GPU does when many programs want one element. These all need a GPU."""

from functools import partial

import torch
import triton

from tilewise.bench import timer
from tilewise.bench.errors import WrongResult
from tilewise.bench.observation import Observation

from . import hazards, triton_2_atomic, triton_3_partials
from .histogram import count_block_kernel, count_each_kernel
from .spec import SPEC


def lost_updates() -> Observation:
    """The elements are ones, so every partial sum is exact and only the race can spoil the total."""
    block_size, runs = 1024, 100
    rows: dict[str, tuple[float, ...]] = {}
    for programs in (1, 2, 64, 16_384):
        n = programs * block_size
        x = torch.ones(n, device=timer.DEVICE)
        totals = [x.new_zeros(()) for _ in range(runs)]
        for total in totals:
            hazards.racing_kernel[(triton.cdiv(n, block_size),)](x, total, n, BLOCK_SIZE=block_size)
        answers = torch.stack(totals).tolist()
        rows[f"{programs:,}"] = (n, min(answers), max(answers))
    return Observation(
        "lost updates",
        f"The racing sum of a vector of ones, in blocks of {block_size:,}",
        ("programs", "right answer", "lowest", "highest"),
        rows,
        timer.provenance(f"{runs} launches at each size"),
    )


def repeated_sums() -> Observation:
    case, runs = SPEC.timed_case(2**24), 100
    (x,) = SPEC.make_inputs(case, timer.DEVICE)
    rows: dict[str, tuple[float, ...]] = {}
    for name, launcher in (
        ("atomic", triton_2_atomic.sum),
        ("partials", triton_3_partials.sum),
        (SPEC.peer_name, SPEC.peer),
    ):
        rows[name] = (runs, len(set(torch.stack([launcher(x) for _ in range(runs)]).tolist())))
    return Observation(
        "repeated sums",
        f"The same {case.elements:,} random fp32 elements, summed again and again",
        ("version", "runs", "different answers"),
        rows,
        timer.provenance("results compared for equality"),
    )


def histogram_contention() -> Observation:
    n = 2**23
    generator = torch.Generator(timer.DEVICE).manual_seed(n)
    kernels = {"an atomic an element": count_each_kernel, "counted by blocks": count_block_kernel}
    spare = torch.zeros(1024, dtype=torch.int32, device=timer.DEVICE)
    first = -spare.data_ptr() % 1024 // 4  # Where the bins start at a multiple of 1,024 bytes.
    rows = {
        "256": (256, first),
        "16": (16, first),
        "1": (1, first),
        "256, moved 512 bytes": (256, first + 128),
    }
    calls = {}
    for row, (values, start) in rows.items():
        x = torch.randint(values, (n,), generator=generator, dtype=torch.uint8, device=timer.DEVICE)
        bins = spare[start : start + 256]
        for name, kernel in kernels.items():
            calls[row, name] = partial(kernel[(n // 4096,)], x, bins, n, BLOCK_SIZE=4096)
            bins.zero_()
            calls[row, name]()
            if not torch.equal(bins.long(), torch.bincount(x, minlength=256)):
                raise WrongResult(f"The histogram ({name}) is wrong for bytes of {values} values.")
    samples = timer.time_in_turn(calls)
    return Observation(
        "histogram contention",
        f"Microseconds for a histogram of {n:,} random bytes",
        ("bins in use", *kernels),
        {row: tuple(round(samples[row, name].median_ms * 1e3) for name in kernels) for row in rows},
        timer.provenance(),
    )
