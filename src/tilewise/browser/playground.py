"""The playground: runs a script, and reports on its kernels as `tilewise explain` does."""

import functools
import itertools
import sys
from types import ModuleType

from tilewise import gpus, pto, viz
from tilewise.browser import failures, notebook
from tilewise.browser.outputs import Outputs
from tilewise.environment import report
from tilewise.environment.explaining import Explanation
from tilewise.environment.running import kernels_running

_NAME, _GPU = "playground.py", "H100"
MAX_PTO_KERNELS = 4


def explain(source: str, outputs: Outputs) -> bool:
    """Runs a script in a namespace of its own. Returns whether it ended without an error."""
    explanation, module = Explanation(exact=False), ModuleType("__main__")
    sys.modules["__main__"], sys.argv = module, [_NAME]
    error: BaseException | None = None
    runs: list[pto.Run] = []
    try:
        tree = notebook.parse(source, _NAME)
        with (
            kernels_running(),
            explanation.watching(),
            explanation.printing_to(sys.stdout),
            pto.record() as runs,
        ):
            exec(compile(tree, notebook.source_path(source, _NAME), "exec", dont_inherit=True), vars(module))
    except BaseException as raised:
        if not isinstance(raised, SystemExit) or raised.code:
            failures.show(error := raised, outputs)
            explanation.note_error(raised)
    if explanation.entries:
        _show_report(explanation, outputs)
    _show_runs(runs, outputs)
    if not explanation.entries and not runs and error is None:
        outputs.write("stderr", "This code launched no kernel, so there is no report.\n")
    return error is None


def _show_runs(runs: list[pto.Run], outputs: Outputs) -> None:
    """Shows the last run of each PTO kernel. One with a hazard has been drawn with its error."""
    latest = {run.kernel: run for run in runs if not run.hazards}
    for run in list(latest.values())[:MAX_PTO_KERNELS]:
        outputs.display(run)
        for figure in (viz.pipes, viz.buffers):
            outputs.html(report.drawn(functools.partial(figure, run)))
    if len(latest) > MAX_PTO_KERNELS:
        outputs.write("stderr", f"Only the first {MAX_PTO_KERNELS} PTO kernels are drawn.\n")


def _show_report(explanation: Explanation, outputs: Outputs) -> None:
    gpu = gpus.choose(_GPU)
    parts = report.parts(explanation.findings(gpu, 0), gpu)
    for is_figure, run in itertools.groupby(parts, callable):
        if is_figure:
            for make in run:
                outputs.html(report.drawn(make))  # type: ignore[arg-type]
        else:
            outputs.html(f'<div class="tw-report">{"".join(map(str, run))}</div>')
