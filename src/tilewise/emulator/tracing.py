"""`emulate` and `sweep`: run launches on the emulator, on any machine, and keep their trace."""

import contextlib
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tilewise.core import languages
from tilewise.core.emulation import TRACES
from tilewise.emulator.host import real
from tilewise.errors import KernelFault
from tilewise.trace import Sweep, Trace

MAX_COMBINATIONS = 1000


class emulate:
    """Runs every launch inside `with emulate() as trace:` on the emulator, and adds it to `trace`.

    That includes kernels of the real Triton, and TileLang's, which run on its model. GPU tensors are
    copied to the CPU and back.
    """

    def __enter__(self) -> Trace:
        trace = Trace()
        languages.install_hooks()
        self._undo = contextlib.ExitStack()
        self._undo.callback(TRACES.reset, TRACES.set((*TRACES.get(), trace)))
        self._undo.enter_context(real.diverted())
        if torch := sys.modules.get("torch"):
            # On a GPU, backward passes would run on another thread, which this trace does not reach.
            self._undo.enter_context(torch.autograd.set_multithreading_enabled(False))
        return trace

    def __exit__(self, *error: object) -> None:
        self._undo.close()


def sweep(run: Callable[..., Any], /, **settings: Iterable[Any]) -> Sweep:
    """Returns a trace of `run(**combination)` for each combination of the settings' values.

    A combination that goes out of bounds or races keeps its trace, up to the fault.

    Args:
        run: A function that launches kernels. It takes each setting as a keyword.
        **settings: The values to try for each keyword, such as `n=range(1, 17)`. A string or a single
            value stays fixed. There may be 1,000 combinations at most.
    """
    values = {
        name: tuple(itertools.islice(given, MAX_COMBINATIONS + 1))
        if isinstance(given, Iterable) and not isinstance(given, str)
        else (given,)
        for name, given in settings.items()
    }
    count, traces = math.prod(map(len, values.values())), {}
    if not values or not count:
        raise ValueError("A sweep needs values for each setting, as in sweep(run, n=range(1, 17)).")
    if count > MAX_COMBINATIONS:
        raise ValueError(f"A sweep takes at most {MAX_COMBINATIONS} combinations. Give it fewer values.")
    for combination in itertools.product(*values.values()):
        with emulate() as traces[combination]:
            try:
                run(**dict(zip(values, combination, strict=True)))
            except KernelFault as fault:
                if fault.fault is None:
                    raise
    return Sweep(values, traces)


def traced(launcher: Callable[..., object], /, *args: Any, **kwargs: Any) -> Trace:
    """Runs `launcher(*args, **kwargs)` on the emulator, and returns its trace.

    Args:
        launcher: A function that launches kernels, or a kernel with its grid. Its result is dropped.
        *args: Passed to `launcher`.
        **kwargs: Passed to `launcher`.
    """
    with emulate() as trace:
        launcher(*args, **kwargs)
    return trace
