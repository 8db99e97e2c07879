"""Why `torch.softmax` is slow at 4,096 columns: timings, timelines and counters. These need a GPU."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from triton.testing import do_bench

from tilewise.bench import nsight, timeline, timer
from tilewise.bench.observation import Observation

from .classifier import capture, classifier, two_softmaxes
from .profiled import contestants
from .spec import formula
from .triton_1_row import softmax

DO_BENCH = "triton.testing.do_bench; L2 flushed before each call; median"
# Each column has its counter, and the number to divide that by.
SPEED_OF_LIGHT = {
    "µs": ("gpu__time_duration.sum", 1e3),
    "compute, %": ("sm__throughput.avg.pct_of_peak_sustained_elapsed", 1),
    "DRAM, %": ("gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", 1),
    "issue slots, %": ("smsp__issue_active.avg.pct_of_peak_sustained_active", 1),
    "instructions, millions": ("smsp__inst_executed.sum", 1e6),
    "SM clock, MHz": ("sm__cycles_elapsed.avg.per_second", 1e6),
}
MEMORY = {
    "DRAM read, MB": ("dram__bytes_read.sum", 1e6),
    "DRAM written, MB": ("dram__bytes_write.sum", 1e6),
    "load requests, thousands": ("l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", 1e3),
    "load sectors, thousands": ("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 1e3),
}
OCCUPANCY = {
    "threads a block": ("launch__block_size", 1),
    "registers a thread": ("launch__registers_per_thread", 1),
    "theoretical, %": ("sm__maximum_warps_per_active_cycle_pct", 1),
    "achieved, %": ("sm__warps_active.avg.pct_of_peak_sustained_active", 1),
}
REASONS = (
    "long_scoreboard",
    "short_scoreboard",
    "barrier",
    "wait",
    "math_pipe_throttle",
    "mio_throttle",
    "not_selected",
    "selected",
)
STALLS = nsight.stall_columns(REASONS)


def _scores(n_rows: int = 8192, n_cols: int = 4096) -> torch.Tensor:
    return torch.randn(n_rows, n_cols, device="cuda", dtype=torch.float16)


def _microseconds(calls: Mapping[str, Callable[[], object]]) -> dict[str, tuple[float, ...]]:
    return {name: (round(do_bench(call, return_mode="median") * 1e3, 1),) for name, call in calls.items()}


def softmax_and_copy() -> Observation:
    rows = _microseconds({"copy": _scores().clone, "torch.softmax": contestants()["torch.softmax"]})
    caption = "8,192 × 4,096 fp16 elements"
    return Observation("softmax and copy", caption, ("call", "µs"), rows, timer.provenance(DO_BENCH))


def softmax_fixes() -> Observation:
    x = _scores()
    compiled = torch.compile(formula)
    calls = {name: call for name, call in contestants().items() if name != "4,097 columns"}
    rows = _microseconds(calls | {"torch.compile": lambda: compiled(x), "copy": x.clone})
    caption = "8,192 × 4,096 fp16 elements"
    return Observation("softmax fixes", caption, ("kernel", "µs"), rows, timer.provenance(DO_BENCH))


@functools.cache
def _launches() -> dict[str, nsight.Launch]:
    metrics = [
        metric for table in (SPEED_OF_LIGHT, MEMORY, OCCUPANCY, STALLS) for metric, _ in table.values()
    ]
    return nsight.count_script(metrics, Path(__file__).with_name("profiled.py"), list(contestants()))


def _counters(name: str, caption: str, columns: Mapping[str, tuple[str, float]]) -> Observation:
    rows = nsight.table(_launches(), columns)
    caption = f"{caption}, for a softmax of 8,192 × 4,096 fp16 elements"
    return Observation(name, caption, ("kernel", *columns), rows, timer.provenance(nsight.METHOD))


def speed_of_light() -> Observation:
    return _counters("speed of light", "Shares of the card's peak rates", SPEED_OF_LIGHT)


def memory_counters() -> Observation:
    return _counters("memory counters", "Traffic", MEMORY)


def occupancy_counters() -> Observation:
    return _counters("occupancy counters", "Occupancy", OCCUPANCY)


def stall_reasons() -> Observation:
    return _counters("stall reasons", "A warp's cycles for each instruction", STALLS)


def _model(batch: int) -> tuple[torch.nn.Sequential, torch.Tensor]:
    return classifier("cuda", torch.float16), _scores(batch, 256)


def large_batch() -> Observation:
    model, x = _model(8192)
    return timeline.record("large batch", "The classifier on 8,192 rows", lambda: model(x))


def small_batch() -> Observation:
    model, x = _model(8)
    return timeline.record("small batch", "The classifier on 8 rows", lambda: model(x))


def graph_replay() -> Observation:
    model, x = _model(8)
    graph, _out = capture(model, x)
    return timeline.record("graph replay", "The classifier on 8 rows, as a CUDA graph", graph.replay)


def one_stream() -> Observation:
    a, b, same = _scores(32, 2**20), _scores(32, 2**20), torch.cuda.current_stream()
    caption = "Two softmaxes of 32 × 1,048,576 on one stream"
    return timeline.record("one stream", caption, lambda: two_softmaxes(a, b, same))


def two_streams() -> Observation:
    a, b, side = _scores(32, 2**20), _scores(32, 2**20), torch.cuda.Stream()
    caption = "Two softmaxes of 32 × 1,048,576 on two streams"
    return timeline.record("two streams", caption, lambda: two_softmaxes(a, b, side))


def _with_our_softmax(body: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
    return softmax(body(x))


def model_times() -> Observation:
    rows: dict[str, tuple[float, ...]] = {}
    for batch in (8, 8192):
        model, x = _model(batch)
        versions: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
            "torch.softmax": model,
            "our softmax": functools.partial(_with_our_softmax, model[:-1]),
        }
        for name, version in versions.items():
            graph, out = capture(version, x)
            graph.replay()
            torch.testing.assert_close(out, model(x))
            calls = functools.partial(version, x), graph.replay
            rows[f"{batch:,} rows, {name}"] = tuple(round(1e3 * timer.loop_ms(call, 200)) for call in calls)
    return Observation(
        "model times",
        "One call of the classifier, with Python included and no profiler",
        ("batch", "eager, µs", "CUDA graph, µs"),
        rows,
        timer.provenance("Python's clock; 200 calls in a row, then a wait for the GPU; median of 5"),
    )
