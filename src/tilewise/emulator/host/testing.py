"""`triton.testing`. Emulated time is not performance, so nothing here is timed."""

import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.core import stand_in
from tilewise.core.checks import skip_checks

_UNTIMED = "There is no GPU to time, so do_bench gives NaN."


def do_bench(
    fn: Callable[[], Any],
    warmup: int = 25,
    rep: int = 100,
    grad_to_none: Any = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Runs the function once, and returns NaN for each time."""
    warnings.warn(_UNTIMED, stacklevel=2)
    fn()
    if quantiles is not None and len(quantiles) > 1:
        return [math.nan] * len(quantiles)
    return [math.nan] if return_mode == "all" else math.nan


def do_bench_cudagraph(fn: Callable[[], Any], rep: int = 20, *args: Any, **kwargs: Any) -> Any:
    return do_bench(fn, 0, rep, *args, **kwargs)


def get_dram_gbps(device: Any = None) -> float:
    return stand_in.CARD.bandwidth_gb_s


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    def as_array(value: Any) -> Any:
        return value.detach().cpu().double().numpy() if hasattr(value, "detach") else value

    atol, rtol = (bound(x.dtype) if callable(bound) else bound for bound in (atol, rtol))
    np.testing.assert_allclose(
        as_array(x), as_array(y), rtol or 0, 1e-2 if atol is None else atol, err_msg=err_msg
    )


@dataclass
class Benchmark:
    """The description of a sweep."""

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: Mapping[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Any = None

    def smallest(self) -> dict[str, Any]:
        """Returns the point whose numbers have the least product, by name."""
        points = [x if isinstance(x, list | tuple) else [x] * len(self.x_names) for x in self.x_vals]
        least = min(points, key=lambda point: math.prod(n for n in point if isinstance(n, numbers.Real)))
        return dict(zip(self.x_names, least, strict=True))


class Mark:
    def __init__(self, fn: Callable[..., Any], benchmarks: Any) -> None:
        self.fn, self.benchmarks = fn, benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        diff_col: bool = False,
        save_precision: int = 6,
        **kwargs: Any,
    ) -> None:
        """Runs each line of each sweep at its smallest size, so that its kernels are checked."""
        for sweep in [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks:
            if not len(sweep.x_vals):
                continue
            point = sweep.smallest()
            # Even the smallest size is large for a CPU, so an autotuner runs one configuration.
            with warnings.catch_warnings(), skip_checks("autotune"):
                warnings.filterwarnings("ignore", _UNTIMED)
                for line in sweep.line_vals:
                    self.fn(**point, **{sweep.line_arg: line}, **sweep.args, **kwargs)
            where = ", ".join(f"{name} = {value}" for name, value in point.items())
            print(f"{sweep.plot_name or self.fn.__name__}: ran at {where} only. There is no GPU to time.")


def perf_report(benchmarks: Any) -> Callable[[Callable[..., Any]], Mark]:
    return lambda fn: Mark(fn, benchmarks)
