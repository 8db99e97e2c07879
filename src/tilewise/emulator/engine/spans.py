"""Keeps where each program's loads and stores begin and end, which is enough to draw its tiles."""

from collections import defaultdict
from collections.abc import Callable
from typing import cast

import numpy as np

from tilewise.emulator.engine.layout import LaneLayout
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array
from tilewise.trace import Access, AccessKind

MAX_SPANS = 2**16
"""For one tensor and kind of access. Later programs are left out."""
MAX_LOOPS = 2**12
"""Batches of accesses kept, for the same."""


class SpanRecorder:
    """Collects a launch's `spans` and `first_accesses`."""

    def __init__(self) -> None:
        self._parts: dict[tuple[str, AccessKind], list[Array]] = defaultdict(list)
        self._counts: dict[tuple[str, AccessKind], int] = defaultdict(int)
        self.complete = True
        self.first: dict[Op, Access] = {}

    def access(
        self, op: Op, tensor: str, programs: Array, layout: LaneLayout, describe: Callable[[int], Access]
    ) -> None:
        """`describe` gives the access of one of the `programs`, by its row."""
        key = tensor, cast(AccessKind, op.kind)
        is_full = self._counts[key] >= MAX_SPANS or len(self._parts[key]) >= MAX_LOOPS
        self.complete &= not is_full
        if is_full and op in self.first:
            return
        rows = np.stack(np.broadcast_arrays(programs, *layout.spans()), axis=1)
        if op not in self.first and rows[:, 3].any():
            self.first[op] = describe(int((rows[:, 3] > 0).argmax()))
        if not is_full:
            self._parts[key].append(rows[rows[:, 3] > 0])
            self._counts[key] += len(rows)

    @property
    def spans(self) -> dict[tuple[str, AccessKind], Array]:
        return {key: np.concatenate(parts) for key, parts in self._parts.items()}
