"""Sends every Triton launch to a listener, through the emulator's hooks."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from tilewise.core.checks import ENFORCED
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.host import autotune, launch, real
from tilewise.errors import Diagnostic


class Listener(Protocol):
    """Sees the launches of one call."""

    def on_launch(
        self, kernel: JitSource, plan: Plan, grid: Any, tensors: list[Any], go: Callable[[], None]
    ) -> None:
        """Stands in for a launch. `go` makes it, and may be called again later."""

    def around_run(self, run: LaunchState) -> contextlib.AbstractContextManager[object]:
        """Entered while the launch's memory is open."""

    def pick(self, configs: Sequence[autotune.Config]) -> autotune.Config:
        """Chooses for an autotuner."""


@contextlib.contextmanager
def listening(listener: Listener, enforced: bool) -> Iterator[list[Diagnostic]]:
    """Emulates every launch, for the listener alone. Gives the list of their warnings."""
    warnings: list[Diagnostic] = []
    with launch.unobserved(), real.diverted(), contextlib.ExitStack() as undo:
        launch.WATCHER.set(listener.around_run)
        launch.INTERCEPT.set(listener.on_launch)
        launch.WARNED.set(warnings)
        undo.callback(ENFORCED.reset, ENFORCED.set(enforced))
        undo.callback(autotune.PICK.reset, autotune.PICK.set(listener.pick))
        yield warnings
