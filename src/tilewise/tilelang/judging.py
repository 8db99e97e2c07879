"""Runs a TileLang answer on the model for the judge."""

import contextlib
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import torch

from tilewise.core.checks import ENFORCED, setting
from tilewise.core.emulation import untraced
from tilewise.core.execution import Answer, Call, Coverage, Execution
from tilewise.core.places import innermost_line
from tilewise.core.text import count
from tilewise.core.usage import charged_to_answer
from tilewise.errors import Diagnostic, KernelError, UnsupportedError
from tilewise.launchers.execution import LauncherExecution
from tilewise.launchers.shapes_only import shapes_only
from tilewise.tilelang import hook, model
from tilewise.tilelang.errors import LaunchRefused
from tilewise.tilelang.launch import Launch
from tilewise.tilelang.races import PROGRAM_SHIFT, RaceWatcher
from tilewise.tilelang.state import GlobalAccess, LaunchState, ModelLaunch, Watcher

MAX_SAMPLED_ACCESSES = 256
"""A sampled program that makes more is taken to loop over the input."""
_GAP = "This may well be right: the judge runs TileLang on a model, which does not have all of it."


class TileLangAnswer(Answer):
    """A function that launches TileLang kernels."""

    grid_advice = "Let the grid grow with the input, as T.ceildiv(N, block) does."

    def run(self, call: Call) -> Execution:
        execution = TileLangExecution(call)
        with _on_the_model(execution.launch):
            execution.record(self.solve)
        execution.error = execution.gap or execution.error
        return execution

    def count(self, call: Call) -> Coverage:
        sampler = _Sampler()
        with _on_the_model(lambda launch: launch.run(None, [sampler], sampler.choose)), shapes_only():
            self.solve(*call.arguments.values())
        stored = sum(programs * max(lanes.values(), default=0) for programs, lanes in sampler.grids)
        return Coverage(sum(programs for programs, _ in sampler.grids), stored)


class TileLangExecution(LauncherExecution):
    """Makes the call's launches on the model."""

    provenance = "Modelled"
    nan_advice = "Outputs, tensors from torch.empty, and tiles that nothing has written start as NaN here."
    launches: list[ModelLaunch]
    block_sizes: list[int]

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.launches, self.block_sizes = [], []
        self.gap: UnsupportedError | None = None
        """What the model could not run, even if the answer caught the error."""

    def launch(self, launch: Launch) -> ModelLaunch:
        """Stands in for one launch."""
        tensors, races, meter = launch.tensors, RaceWatcher(), _Meter()

        def run() -> None:
            launch.check_compiles()
            self.launches.append(launch.run(races, [meter]))

        try:
            with torch._C._DisableTorchDispatch():
                self.recorder.launch(list(tensors.values()), run, lambda: _replay(launch))
        except Exception as error:
            is_wrong = isinstance(error, KernelError | LaunchRefused | NameError | AssertionError)
            if is_wrong and not isinstance(error, UnsupportedError):
                raise
            problem = error.diagnostic.message if isinstance(error, KernelError) else error
            line = innermost_line(traceback.extract_tb(error.__traceback__))
            self.gap = UnsupportedError(
                Diagnostic("unsupported", line, f"the model stops here: {problem}", _GAP)
            )
            raise self.gap from None
        for grid, shadows in races.grids:
            self.recorder.writes.add_launch(grid, races.lines)
            for name, shadow in shadows.items():
                address = tensors[name].untyped_storage().data_ptr()
                for users in (users for kind, users in shadow.items() if kind != "load"):
                    programs = users.last >> PROGRAM_SHIFT
                    self.recorder.writes.add_stores(address, tensors[name].itemsize, programs, users.site)
        self.block_sizes += meter.block_sizes
        self.iterations += meter.steps
        return self.launches[-1]

    def explain_unwritten(self, name: str, size: int) -> list[str]:
        if not self.launches:
            return ["solve launched no kernel."]
        last = self.launches[-1]
        ran = f"{last.kernel} made {count(last.stored, 'store')} in {count(last.programs, 'program')}."
        return [f"{ran} The grid must round up, as T.ceildiv does, and each program needs its own indices."]


def _replay(launch: Launch) -> None:
    with untraced(), setting(ENFORCED, True), charged_to_answer(False):
        launch.run()


class _Meter(Watcher):
    """Notes the sides of the blocks that a launch moves, and how many steps it takes."""

    def __init__(self) -> None:
        self.block_sizes: dict[int, None] = {}
        self.steps = 0.0

    def access(self, now: LaunchState, access: GlobalAccess) -> None:
        self.block_sizes |= dict.fromkeys(side for side in access.offsets.shape if side > 1)
        self.steps += 1

    def statement(self, now: LaunchState) -> None:
        self.steps += 0.25


class _Sampler(Watcher):
    """Runs the first, middle and last programs of each grid, and counts the lanes of their stores."""

    def __init__(self) -> None:
        self.grids: list[tuple[int, Counter[int]]] = []

    def choose(self, programs: int) -> Sequence[int]:
        self._accesses = Counter[int]()
        self.grids.append((programs, Counter()))
        return sorted({0, programs // 2, programs - 1}) if programs else ()

    def access(self, now: LaunchState, access: GlobalAccess) -> None:
        self._accesses[now.number] += 1
        if self._accesses[now.number] > MAX_SAMPLED_ACCESSES:
            raise UnsupportedError("A program loops, so its grid sets no bound on what it writes.")
        self.grids[-1][1][now.number] += 0 if access.kind == "load" else access.offsets.size


@contextlib.contextmanager
def _on_the_model(launch: Callable[[Launch], object]) -> Iterator[None]:
    """Gives `launch` every launch, those of the real TileLang's kernels too, with every check on."""
    hook.install()
    with untraced(), setting(ENFORCED, True), setting(model.INTERCEPT, launch):
        yield
