"""Runs a Triton answer on the emulator for the judge."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tilewise.core.execution import Answer, Call, Coverage, Execution, Form
from tilewise.core.failure import Failure, choose_form, format_forms
from tilewise.core.text import count
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.host.autotune import Config
from tilewise.emulator.host.launch import unobserved
from tilewise.launchers.execution import LauncherExecution
from tilewise.trace import Counts, Launch
from tilewise.triton import grid_coverage, hooks

_LANES_PER_PROGRAM = 32
"""Even the narrowest program takes the emulator as long as this many lanes."""
_MOST_TF32_ERROR = 2**14
"""In fp32 roundings: tf32 drops 13 bits from each of two factors."""


def bind(solve: Any, forms: Sequence[Form], device: str) -> Answer:
    """Returns a launcher as an answer. Raises Failure for anything else."""
    if hasattr(solve, "arg_names"):
        advice = (
            f"Write {format_forms(forms)}, which launches the kernel over a grid, and hand that to the judge."
        )
        raise Failure("signature", "This is a kernel, but the judge needs its launcher.", advice)
    return TritonAnswer(solve, choose_form(solve, forms), device)


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgedLaunch(Launch):
    """A launch as an exercise's rule gets it."""

    dtypes: frozenset[str]
    """Triton's names for the types of the kernel's values, such as `fp32`."""
    tuned: bool
    """Whether an autotuner chose its configuration from several."""


class TritonAnswer(Answer):
    """A function that launches Triton kernels."""

    grid_advice = (
        "Let the grid grow with the input, as triton.cdiv(n, BLOCK_SIZE) does, or let each program loop "
        "over several blocks."
    )

    def run(self, call: Call) -> Execution:
        execution = TritonExecution(call)
        with hooks.listening(execution, not call.own_code) as execution.warnings:
            execution.record(self.solve)
        return execution

    def count(self, call: Call) -> Coverage:
        return grid_coverage.count(self.solve, call)


class TritonExecution(LauncherExecution):
    """Listens to the emulator during the call."""

    launches: list[Launch]
    block_sizes: list[int]

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.launches, self.block_sizes, self._tuned = [], [], False
        self._plans: list[Plan] = []
        """One for each launch."""
        self._written: list[set[int]] = []
        """For each launch, the addresses of the tensors that it has a store for."""

    def pick(self, configs: Sequence[Config]) -> Config:
        chosen, self.configs = configs[self.call.config % len(configs)], max(self.configs, len(configs))
        self._tuned = len(configs) > 1
        if self.configs > 1:
            self.note = f"An autotuner may choose any configuration. This was {chosen}."
        return chosen

    def on_launch(
        self, kernel: JitSource, plan: Plan, grid: Any, tensors: list[Any], go: Callable[[], None]
    ) -> None:
        tensors = [one.base if type(one).__name__ == "TensorWrapper" else one for one in tensors]
        if not all(isinstance(one, torch.Tensor) for one in tensors):
            raise TypeError(
                f"{kernel.__name__} was passed a NumPy array, which a GPU cannot reach. Pass tensors."
            )
        self._kernel = kernel
        self.recorder.launch(tensors, go, unobserved()(go))
        self._tuned = False

    @contextlib.contextmanager
    def around_run(self, run: LaunchState) -> Iterator[None]:
        with self._tracking_writes(run):
            yield
        kernel, counts = self._kernel, Counts(**run.counts)
        buffers = tuple(view.buffer for view in run.memory.views)
        self.launches.append(
            JudgedLaunch(
                *(kernel.__name__, kernel.lines, run.grid, buffers, run.scalars, counts, ()),
                dtypes=frozenset(dtype.name for dtype in run.plan.dtypes),
                tuned=self._tuned,
            )
        )
        self._plans.append(run.plan)
        self._written.append({view.address for view in run.memory.views if view.touches - {"load"}})
        lengths = {length for access in run.plan.accesses for length in access.attrs["shape"]}
        self.block_sizes += sorted(lengths - set(self.block_sizes), reverse=True)
        lanes = max(1, math.prod(run.grid) * run.plan.widest)
        accessed = counts.loaded + counts.stored + counts.masked
        self.work += accessed + _LANES_PER_PROGRAM * counts.programs
        # Programs that may wait for each other run one at a time.
        self.iterations += accessed / lanes * (math.prod(run.grid) if run.plan.waits else 1)

    @contextlib.contextmanager
    def _tracking_writes(self, run: LaunchState) -> Iterator[None]:
        """Asks the check for races who wrote what."""
        if run.races is None:
            yield
            return
        updated = {view: view.bits.copy() for view in run.memory.views if "atomic" in view.touches}
        for view in updated:
            view.touches.add("load")  # Atomics are noted only where they could race with something.
        yield
        kinds = [access.kind for access in run.plan.accesses]
        self.recorder.writes.add_launch(run.grid, [access.line for access in run.plan.accesses])
        for view in (view for view in run.memory.views if view.written):
            programs, sites = run.races.writers(view)
            if view in updated:
                # Nor is an atomic whose result is used.
                unnoted = (programs < 0) & (view.bits != updated[view])
                programs[unnoted] = math.prod(run.grid)
                sites[unnoted] = kinds.index("atomic") if "atomic" in kinds else 0
            self.recorder.writes.add_stores(view.address, view.bits.itemsize, programs, sites)

    def explain_unwritten(self, name: str, size: int) -> list[str]:
        if not self.launches:
            return ["solve launched no kernel. A launch looks like kernel[grid](arguments)."]
        output = self.call.outputs.get(name)
        span = range(output.data_ptr(), output.data_ptr() + output.nbytes) if output is not None else ()
        writers = [n for n, written in enumerate(self._written) if any(at in span for at in written)]
        last = writers[-1] if writers else -1
        launch, plan = self.launches[last], self._plans[last]
        stores = [access for access in plan.accesses if access.kind != "load"]
        if not stores:
            return [f"{launch.kernel} has no tl.store, so nothing that it computes reaches memory."]
        if span and not writers:
            return [
                f"No launch stores to {name}. Check the order of the arguments, and each store's pointer."
            ]
        lanes = max(math.prod(store.attrs["shape"]) for store in stores)
        advice = f"{launch.kernel} ran as {count(launch.size, 'program')} of {count(lanes, 'lane')}"
        loops = [op for op in plan.body.walk() if op.kind in ("for", "while")]
        repeats = any(op in stores for loop in loops for body in loop.regions for op in body.walk())
        # Lanes say what a launch can write only if each of them stores once.
        if launch.size and (repeats or len(stores) > 1 or len(writers) > 1):
            advice += ". Do the grid, the loops and the masks together reach every element?"
        elif launch.size * lanes < size:
            advice += (
                f": too few for {count(size, 'element')}. The grid must round up, as triton.cdiv does, or "
                "each program must loop until the input ends."
            )
        else:
            advice += (
                ", which is enough. So look at the store: does each program get offsets of its own from "
                "tl.program_id, and does the mask let every element through?"
            )
        return [f"{advice}\n{stores[-1].line.quote()}"]

    def explain_wrong(self, error: float) -> str:
        rounding = [op for plan in self._plans for op in plan.body.walk() if op.attrs.get("tf32")]
        if rounding and error <= _MOST_TF32_ERROR:
            advice = 'Mind that tl.dot rounds fp32 inputs to tf32, unless it is given input_precision="ieee".'
            return f"{advice}\n{rounding[0].line.quote()}"
        return ""
