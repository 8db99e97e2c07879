"""The playground: runs a script, and reports on its kernels as `tilewise explain` does."""

import itertools
import sys
from types import ModuleType

from tilewise import gpus
from tilewise.browser import failures, notebook
from tilewise.browser.outputs import Outputs
from tilewise.environment import report
from tilewise.environment.explaining import Explanation
from tilewise.environment.running import kernels_running

_NAME, _GPU = "playground.py", "H100"


def explain(source: str, outputs: Outputs) -> bool:
    """Runs a script in a namespace of its own. Returns whether it ended without an error."""
    explanation, module = Explanation(exact=False), ModuleType("__main__")
    sys.modules["__main__"], sys.argv = module, [_NAME]
    error: BaseException | None = None
    try:
        tree = notebook.parse(source, _NAME)
        with kernels_running(), explanation.watching(), explanation.printing_to(sys.stdout):
            exec(compile(tree, notebook.source_path(source, _NAME), "exec", dont_inherit=True), vars(module))
    except BaseException as raised:
        if not isinstance(raised, SystemExit) or raised.code:
            failures.show(error := raised, outputs)
            explanation.note_error(raised)
    if explanation.entries:
        _show_report(explanation, outputs)
    elif error is None:
        outputs.write("stderr", "This code launched no Triton kernel, so there is no report.\n")
    return error is None


def _show_report(explanation: Explanation, outputs: Outputs) -> None:
    gpu = gpus.choose(_GPU)
    parts = report.parts(explanation.findings(gpu, 0), gpu)
    for is_figure, run in itertools.groupby(parts, callable):
        if is_figure:
            for make in run:
                outputs.html(report.drawn(make))  # type: ignore[arg-type]
        else:
            outputs.html(f'<div class="tw-report">{"".join(map(str, run))}</div>')
