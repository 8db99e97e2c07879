"""Plain records of what a launch did on the tile machine. The figures read these, and nothing else of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewise.errors import Diagnostic
from tilewise.pto.hardware import CLOCK_HZ, DTYPES, Pipe, Target
from tilewise.trace import Counts, Line

Array = NDArray[Any]


class Flag(NamedTuple):
    src: Pipe
    dst: Pipe
    id: int

    def __str__(self) -> str:
        return f"PIPE_{self.src}, PIPE_{self.dst}, EVENT_ID{self.id}"


@dataclass(frozen=True, slots=True)
class TileRegion:
    """A tile as one instruction found it."""

    buffer: str
    name: str
    start: int
    size: int
    """`start` and `size` are the bytes that the tile's capacity takes in its buffer."""
    dtype: str = "float"
    capacity: tuple[int, int] = (1, 1)
    valid: tuple[int, int] = (1, 1)
    tile: int = 0
    """Tells one core's tiles apart."""
    column_major: bool = False

    def overlaps(self, other: TileRegion) -> bool:
        return (
            self.buffer == other.buffer
            and self.start < other.start + other.size
            and other.start < self.start + self.size
        )


@dataclass(frozen=True, slots=True)
class Window:
    """A global tensor as one instruction found it. All its numbers count elements."""

    name: str
    """The kernel's parameter that it points into."""
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    buffer: str = "GM"

    @property
    def valid(self) -> tuple[int, int]:
        a, b, c, rows, cols = self.shape
        return a * b * c * rows, cols

    @property
    def last(self) -> int:
        return self.start + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))

    def of(self, flat: Array) -> Array:
        """Returns a view of its elements in an array that has one entry for each element of the tensor."""
        strides = [step * flat.itemsize * (n > 1) for n, step in zip(self.shape, self.strides, strict=True)]
        return np.ndarray(
            self.shape, flat.dtype, flat.view(np.uint8).data, self.start * flat.itemsize, strides
        )


Place = TileRegion | Window


def format_shape(shape: Sequence[int]) -> str:
    return f"{shape[0]:,} × {shape[1]:,}"


@dataclass(frozen=True, slots=True)
class PipeStep:
    """One instruction, `set_flag`, `wait_flag` or `pipe_barrier`, as it was issued."""

    name: str
    pipe: Pipe
    line: Line
    key: str = ""
    """An instruction's row in the table. Synchronisation has none."""
    operands: tuple[Any, ...] = ()
    reads: tuple[Place, ...] = ()
    writes: tuple[Place, ...] = ()
    """The result first, then any scratch tile."""
    flag: Flag | None = None
    inserted: bool = False
    """By auto mode. Its line is then that of the instruction beside it."""
    note: str = ""
    """Something suspicious about it, to be said if it turns out to be in a hazard."""
    start: int | None = None
    end: int | None = None
    """Modelled cycles. A wait lasts from when its pipe reaches it. None if the step is never reached."""
    signal: int | None = None
    """For a wait, the index of the `set_flag` that ends it."""
    piece: int = 0
    """Which piece of the input it works on: 0 for data from the first load of a tensor, and so on."""
    values: Array | None = field(default=None, compare=False, repr=False)
    """What it wrote. Kept only for small tiles, early in a core's work."""

    def __str__(self) -> str:
        if not self.key:
            return f"{self.name}({self.flag or f'PIPE_{self.pipe}'})"
        text = (one.name if isinstance(one, Place) else str(one) for one in self.operands)
        return f"{self.name}({', '.join(text)})"


@dataclass(frozen=True)
class Hazard:
    """Something that the synchronisation leaves to chance, or that can never finish."""

    kind: str
    """`read after write`, `write after read`, `write after write`, `endless wait`, `flag left over` or
    `race between cores`."""
    core: int
    step: int
    """An index into that core's steps."""
    other: int | None
    """The step that it should have come after, or for an endless wait the `set_flag` out of reach."""
    other_core: int
    flag: Flag | None
    """The flag that would fix it, or that is at fault. None where a barrier is needed, or no flag helps."""
    diagnostic: Diagnostic

    @property
    def message(self) -> str:
        return str(self.diagnostic)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, repr=False)
class Core:
    """One block's work, in the order in which the kernel issued it."""

    index: int
    steps: tuple[PipeStep, ...]

    @property
    def cycles(self) -> int:
        """The modelled cycles until its last step ends."""
        return max((step.end or 0 for step in self.steps), default=0)

    @property
    def busy(self) -> dict[str, int]:
        """The modelled cycles for which each pipe works."""
        busy = dict.fromkeys((str(pipe) for pipe in Pipe), 0)
        for step in self.steps:
            if step.key and step.start is not None and step.end is not None:
                busy[step.pipe] += step.end - step.start
        return {pipe: cycles for pipe, cycles in busy.items() if cycles}

    def listing(self, first: int | None = None) -> str:
        """Returns the steps, one on a line. Those that auto mode inserted have a `+`.

        Args:
            first: How many steps to show. By default, all.
        """
        rows = (f"{'+' if step.inserted else ' '} {step.pipe:5} {step}" for step in self.steps[:first])
        return "\n".join(rows)

    def __repr__(self) -> str:
        return f"<core {self.index}: {len(self.steps):,} steps, {self.cycles:,} modelled cycles>"


def format_busy(core: Core) -> str:
    """Returns each pipe's working cycles, as in `MTE2 140, V 56`."""
    return ", ".join(f"{pipe} {cycles:,}" for pipe, cycles in core.busy.items())


@dataclass(frozen=True, repr=False)
class Run:
    """The record of one launch: each core's steps, the hazards, and the modelled time."""

    kernel: str
    target: Target
    auto: bool
    tensors: Mapping[str, int]
    """Each tensor's elements, by the name of its parameter."""
    cores: tuple[Core, ...]
    hazards: tuple[Hazard, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    """The warnings, as data."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.diagnostics))

    @property
    def grid(self) -> tuple[int]:
        return (len(self.cores),)

    @property
    def counts(self) -> Counts:
        """Its blocks, as programs, and the bytes of global memory that it moved."""
        return Counts(len(self.cores), bytes_loaded=self.bytes_loaded, bytes_stored=self.bytes_stored)

    @property
    def cycles(self) -> int:
        """The slowest core's modelled cycles, as if every block had a core, and the memory, to itself."""
        return max(core.cycles for core in self.cores)

    @property
    def time_us(self) -> float:
        """The modelled time, in microseconds."""
        return self.cycles / CLOCK_HZ * 1e6

    @property
    def bytes_loaded(self) -> int:
        return self._bytes_moved_by("TLOAD")

    @property
    def bytes_stored(self) -> int:
        return self._bytes_moved_by("TSTORE")

    def _bytes_moved_by(self, name: str) -> int:
        moved = (step.writes[0] for core in self.cores for step in core.steps if step.name == name)
        return sum(one.valid[0] * one.valid[1] * DTYPES[one.dtype].itemsize for one in moved)

    def __repr__(self) -> str:
        cores = f"{len(self.cores)} core{'s' * (len(self.cores) > 1)}"
        found = f"{len(self.hazards) or 'no'} hazard{'s' * (len(self.hazards) != 1)}"
        where = f"{cores} of an emulated {self.target.name}"
        return f"<{self.kernel} on {where}: {found}, {self.cycles:,} modelled cycles>"
