"""Where a launch on the model has got to, and what it has counted."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilewise.errors import Diagnostic
from tilewise.tilelang.dtypes import Array
from tilewise.tilelang.errors import KernelRefused, NotModelled
from tilewise.tilelang.memory import View
from tilewise.tilelang.sizes import Sizes
from tilewise.trace import AccessKind, Arithmetic, Counts, Line

MAX_PROGRAMS = 100_000


@dataclass
class ModelLaunch:
    """A launch's traffic with global memory, in elements. What a guard stopped is not loaded or stored."""

    kernel: str
    grid: tuple[int, ...] = ()
    programs: int = 0
    loaded: int = 0
    stored: int = 0
    guarded_loads: int = 0
    guarded_stores: int = 0
    bytes_loaded: int = 0
    bytes_stored: int = 0
    flops: int = 0
    arithmetic: Counter[Arithmetic] = field(default_factory=Counter)

    @property
    def bytes_moved(self) -> int:
        return self.bytes_loaded + self.bytes_stored

    @property
    def counts(self) -> Counts:
        moved = self.loaded, self.stored, self.bytes_loaded, self.bytes_stored
        return Counts(self.programs, *moved, self.guarded_loads + self.guarded_stores, self.flops)

    def __repr__(self) -> str:
        return (
            f"Modelled: grid {self.grid}, {self.programs:,} programs, {self.bytes_moved:,} bytes moved\n"
            f"{self.loaded:,} loads, and {self.guarded_loads:,} more that guards turned into zeros\n"
            f"{self.stored:,} stores, and {self.guarded_stores:,} more that guards dropped"
        )


class Lanes(NamedTuple):
    """What runs a statement at once: the iterations of a `T.Parallel`, the threads, or a tile's elements.

    An inner loop puts its axes first, so that the values of the outer ones still broadcast.
    """

    shape: tuple[int, ...] = ()
    mask: Array | None = None
    """False for a lane that an `if` has switched off. None if all are on."""


class GlobalAccess(NamedTuple):
    """One load, store or atomic on a tensor, by every lane at once."""

    kind: AccessKind
    view: View
    offsets: Array
    live: Array | None
    """False where a guard or an `if` stops the lane. None if nothing does."""
    values: Array
    """What was loaded, or what is about to be stored."""

    def of_live(self, array: Array) -> Array:
        """Returns the entries of the live lanes, in one axis."""
        return array.reshape(-1) if self.live is None else array[self.live]


class Watcher:
    """Is told what a launch does. This one does nothing about it."""

    def start(self, now: LaunchState) -> None:
        """A `T.Kernel` begins."""

    def access(self, now: LaunchState, access: GlobalAccess) -> None:
        """An access is about to take effect."""

    def statement(self, now: LaunchState) -> None:
        """The statement at `now.line` has ended."""

    def value(self, now: LaunchState, name: str, value: Any) -> None:
        """A name has been given a value, or a tile has been written."""

    def finish(self, now: LaunchState) -> None:
        """The last program of a `T.Kernel` has ended."""


def every_program(programs: int) -> Sequence[int]:
    """Returns the numbers of the programs to run, which count with x fastest."""
    if programs > MAX_PROGRAMS:
        raise not_modelled(f"The model runs {MAX_PROGRAMS:,} programs at most, not {programs:,}.")
    return range(programs)


@dataclass(eq=False)
class LaunchState:
    """What the model's functions share while they run a kernel."""

    record: ModelLaunch
    sizes: Sizes | None
    """None during the first pass, which runs no program and only collects `declared`."""
    watchers: Sequence[Watcher] = ()
    choose_programs: Callable[[int], Sequence[int]] = every_program
    declared: dict[str, Any] = field(default_factory=dict)
    """The parameters' types, and the outputs' after them. In the second pass, their values."""
    outputs: list[str] = field(default_factory=list)
    """The names of the tensors from `T.empty`, in order."""
    allocate: Callable[[str, Any], Any] = lambda name, declared: declared
    """Returns what stands for a tensor from `T.alloc_global` that has not been allocated yet."""
    line: Line | None = None
    program: tuple[int, ...] = ()
    number: int = 0
    """The program's."""
    threads: tuple[int, ...] = ()
    lanes: Lanes = field(default_factory=Lanes)
    has_threads: bool = False
    """Whether the program has asked for a thread's index. The lanes' last axis is then the threads."""
    phase: int = 0
    """Grows with each statement outside a `T.Parallel`. The lanes of one phase are in no order."""
    at_parallel_end: list[Callable[[], None]] | None = None
    """What to call when the outermost `T.Parallel` ends. None outside one."""
    at_program_end: list[Callable[[], None]] = field(default_factory=list)
    loop_masks: list[Array | None] = field(default_factory=list)
    """The lanes that began this iteration, for each open loop."""

    @property
    def in_parallel(self) -> bool:
        return self.at_parallel_end is not None

    @property
    def thread_count(self) -> int:
        return math.prod(self.threads)

    def compute(self, kind: Arithmetic, operations: int) -> None:
        """Counts arithmetic."""
        self.record.arithmetic[kind] += operations
        self.record.flops += operations * (kind != "int8")


state: ContextVar[LaunchState | None] = ContextVar("state", default=None)


def current() -> LaunchState:
    """Returns the state of the running launch."""
    if (now := state.get()) is None:
        raise KernelRefused("This belongs inside a function marked with @tilelang.jit or @T.prim_func.")
    return now


def diagnose(kind: str, problem: str, advice: str = "") -> Diagnostic:
    """Returns a diagnostic at the line that is running."""
    now = state.get()
    return Diagnostic(kind, now.line if now else None, problem, advice)


def refused(problem: str, advice: str = "") -> KernelRefused:
    """Returns the error for a line that TileLang would not compile."""
    return KernelRefused(diagnose("compile", problem, advice))


def not_modelled(problem: str) -> NotModelled:
    """Returns the error for a line that the model cannot run."""
    return NotModelled(diagnose("unsupported", problem))
