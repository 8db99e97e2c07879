"""What limits each fp32 version in CUDA, read by Nsight Compute."""

import functools
from collections.abc import Mapping
from pathlib import Path

from tilewise.bench import nsight, timer
from tilewise.bench.observation import Observation

from .cuda_profiled import NAMES

WARP_FMAS = 4096**3 / 32
# Each column has its counter, and the number to divide that by.
UNITS = {
    "L1 and shared, %": ("l1tex__throughput.avg.pct_of_peak_sustained_elapsed", 1),
    "DRAM, %": ("gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", 1),
    "issue slots, %": ("smsp__issue_active.avg.pct_of_peak_sustained_active", 1),
    "instructions an FMA": ("smsp__inst_executed.sum", WARP_FMAS),
    "registers": ("launch__registers_per_thread", 1),
    "occupancy, %": ("sm__warps_active.avg.pct_of_peak_sustained_active", 1),
}
REASONS = ("long_scoreboard", "short_scoreboard", "barrier", "lg_throttle", "mio_throttle", "not_selected")
STALLS = nsight.stall_columns((*REASONS, "selected"))


@functools.cache
def _launches() -> dict[str, nsight.Launch]:
    metrics = [metric for metric, _ in (UNITS | STALLS).values()]
    return nsight.count_script(metrics, Path(__file__).with_name("cuda_profiled.py"), NAMES)


def _counters(name: str, caption: str, columns: Mapping[str, tuple[str, float]]) -> Observation:
    caption = f"{caption}, for two 4,096 × 4,096 matrices in fp32"
    rows = nsight.table(_launches(), columns)
    return Observation(name, caption, ("kernel", *columns), rows, timer.provenance(nsight.METHOD))


def gemm_counters() -> Observation:
    return _counters("gemm counters", "What is busy", UNITS)


def gemm_stalls() -> Observation:
    return _counters("gemm stalls", "A warp's cycles for each instruction", STALLS)
