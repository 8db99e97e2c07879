"""One launch on the model: checks the arguments against their declarations, and runs the programs."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewise.core import stand_in, unwritten
from tilewise.core.checks import active_checks, setting
from tilewise.core.emulation import TRACES, is_tracing, totals
from tilewise.errors import KernelFault
from tilewise.tilelang import dtypes
from tilewise.tilelang.adoption import adopt, runnable
from tilewise.tilelang.buffers import GlobalBuffer
from tilewise.tilelang.errors import LaunchRefused
from tilewise.tilelang.memory import Memory
from tilewise.tilelang.races import NeedsReaders, RaceWatcher
from tilewise.tilelang.recorder import TraceRecorder
from tilewise.tilelang.sizes import Size, Sizes, Tensor, evaluate
from tilewise.tilelang.source import Source
from tilewise.tilelang.state import LaunchState, ModelLaunch, Watcher, every_program, state
from tilewise.tilelang.values import cast

if TYPE_CHECKING:
    import torch

Declared = Mapping[str, Tensor | dtypes.DType]
"""The type of each argument that a compiled kernel is given at its launch."""


def is_tensor(value: Any) -> bool:
    """Whether a value is one of torch's tensors."""
    return hasattr(value, "untyped_storage")


def allocate(kind: Tensor, sizes: Sizes, device: Any, as_unwritten: bool) -> torch.Tensor:
    """Returns a new tensor of a declared type. `as_unwritten` fills it so that a use of it shows."""
    import torch

    shape = [int(evaluate(size, sizes)) for size in kind.shape]
    tensor = torch.empty(shape, dtype=kind.dtype.as_torch(), device=device)
    if as_unwritten and not tensor.is_meta:
        unwritten.fill(tensor)
    return tensor


def call(source: Source, arguments: Mapping[str, Any], now: LaunchState) -> Any:
    """Runs a kernel's function on the model's own values, and returns what it returns."""
    signature = inspect.signature(source.function)
    given = inspect.BoundArguments(signature, {name: arguments[name] for name in signature.parameters})
    with setting(state, now), np.errstate(all="ignore"):
        return runnable(source, now.sizes)(*given.args, **given.kwargs)


def bind_sizes(declared: Declared, arguments: Mapping[str, Any], known: Sizes) -> dict[str, int]:
    """Returns the sizes that the arguments have. Raises LaunchRefused if one is not as it is declared."""
    sizes, origins = dict(known), dict.fromkeys(known, "The kernel is compiled for")
    tensors = {}
    for name, value in arguments.items():
        kind = declared[name]
        if not isinstance(kind, Tensor):
            sizes[name] = value
            continue
        if value is None:  # TileLang takes it for a tensor that the kernel does not use.
            continue
        if not is_tensor(value):
            raise LaunchRefused(f"{name} must be a tensor, not {type(value).__name__}.")
        tensors[name] = kind, value
        wanted = (
            zip(kind.shape, value.shape, strict=False),
            zip(kind.strides or (), value.stride(), strict=False),
        )
        for size, actual in (*wanted[0], *wanted[1]):
            if isinstance(size, Size) and size.name and size.name not in sizes:
                sizes[size.name], origins[size.name] = actual, f"{name} has"
    for name, (kind, tensor) in tensors.items():
        shape = tuple(evaluate(size, sizes) for size in kind.shape)
        if shape != tuple(tensor.shape):
            named = [size.name for size in kind.shape if isinstance(size, Size) and size.name in origins]
            why = "".join(f" {origins[n]} {n} = {sizes[n]}." for n in named if origins[n] != f"{name} has")
            raise LaunchRefused(f"{name} is declared with shape {shape}, but has {tuple(tensor.shape)}.{why}")
        if str(tensor.dtype) != f"torch.{kind.dtype}":
            raise LaunchRefused(f"{name} is declared as torch.{kind.dtype}, but is {tensor.dtype}.")
        if kind.strides is None and not tensor.is_contiguous():
            raise LaunchRefused(f"{name} must be contiguous.")
        strides = tuple(evaluate(size, sizes) for size in kind.strides or tensor.stride())
        if any(n > 1 and a != b for n, a, b in zip(shape, strides, tensor.stride(), strict=True)):
            raise LaunchRefused(f"{name} is declared with strides {strides}, but has {tensor.stride()}.")
    if len(devices := {str(tensor.device) for _, tensor in tensors.values()}) > 1:
        raise LaunchRefused(f"The tensors must be on one device, not on {' and '.join(sorted(devices))}.")
    if behind := stand_in.left_behind({name: one for name, (_, one) in tensors.items()}, alone=False):
        raise LaunchRefused(f"The tensors must be on one device, but {behind[0]} is on the CPU.")
    return sizes


@dataclass(frozen=True)
class Launch:
    """A kernel with all its arguments, which have been checked."""

    name: str
    source: Source
    settings: Mapping[str, Any]
    """The arguments that are compiled in."""
    arguments: Mapping[str, Any]
    """The others, and the tensors from `T.empty`."""
    declared: Declared
    sizes: Sizes
    shown: Mapping[str, int]
    """More settings for a trace to show: those of the function that made a `T.prim_func`."""
    check_compiles: Callable[[], None]
    """Raises the error with which the real TileLang, if it is installed, refuses to make CUDA of it."""

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: value for name, value in self.arguments.items() if is_tensor(value)}

    def run(
        self,
        races: RaceWatcher | None = None,
        watchers: Sequence[Watcher] = (),
        choose_programs: Callable[[int], Sequence[int]] = every_program,
    ) -> ModelLaunch:
        """Runs the programs, and adds the launch to the open traces. Only a fault leaves part of it done.

        Args:
            races: What to find races with, if the caller wants to read it afterwards.
            watchers: They see every access, perhaps more than once.
            choose_programs: Picks the programs to run, given their number.
        """
        memory = Memory()
        values: dict[str, Any] = {
            name: GlobalBuffer(memory.open(name, one.detach())) for name, one in self.tensors.items()
        }
        for name, value in self.arguments.items():
            if name not in values:
                values[name] = None if value is None else cast(value, self.declared[name])
        if races is None and memory.storages and "races" in active_checks():
            races = RaceWatcher()
        values |= adopt(dict(self.settings), self.sizes)
        try:
            while True:
                try:
                    return self._attempt(memory, values, [*filter(None, [races]), *watchers], choose_programs)
                except KernelFault:
                    raise
                except Exception as error:
                    for storage in memory.storages.values():
                        storage.undo()
                    if not (races and isinstance(error, NeedsReaders)):
                        raise
                    races.reset()
        finally:
            for storage in memory.storages.values():
                storage.close()

    def _scratch(self, kind: Tensor) -> torch.Tensor:
        is_meta = any(tensor.is_meta for tensor in self.tensors.values())
        return allocate(kind, self.sizes, "meta" if is_meta else "cpu", True)

    def _attempt(
        self,
        memory: Memory,
        values: Mapping[str, Any],
        watchers: Sequence[Watcher],
        choose_programs: Callable[[int], Sequence[int]],
    ) -> ModelLaunch:
        recorder = TraceRecorder(self.source, memory, {**self.shown, **self.sizes, **self.settings})
        watchers = [*watchers, recorder] if is_tracing() else watchers
        now = LaunchState(ModelLaunch(self.name), self.sizes, watchers, choose_programs, dict(values))
        now.allocate = lambda name, kind: GlobalBuffer(memory.open(name, self._scratch(kind)))
        try:
            call(self.source, values, now)
        except KernelFault as fault:
            fault.launch = recorder.stop(now, fault.fault) if recorder.is_open else None
            _report(now.record, recorder)
            raise
        _report(now.record, recorder)
        return now.record


def _report(record: ModelLaunch, recorder: TraceRecorder) -> None:
    totals.update(dataclasses.asdict(record.counts))
    for open_trace in TRACES.get():
        open_trace.launches.extend(recorder.launches)
