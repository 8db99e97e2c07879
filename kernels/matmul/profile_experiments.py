"""How evenly a matmul's work is shared among the SMs, read by Nsight Compute."""

from pathlib import Path

from tilewise.bench import nsight, timer
from tilewise.bench.observation import Observation

from .profiled import contestants

COUNTERS = {
    "programs": "launch__grid_size",
    "busiest SM, %": "sm__pipe_tensor_cycles_active.max.pct_of_peak_sustained_elapsed",
    "average SM, %": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
}


def idle_tensor_cores() -> Observation:
    program = Path(__file__).with_name("profiled.py")
    launches = nsight.count_script(COUNTERS.values(), program, list(contestants()))
    return Observation(
        "idle tensor cores",
        "The share of a kernel's time in which an SM's tensor cores are working, in fp16",
        ("M = N = K", *COUNTERS),
        {
            name: tuple(round(launch.counts[counter]) for counter in COUNTERS.values())
            for name, launch in launches.items()
        },
        timer.provenance(nsight.METHOD),
    )
