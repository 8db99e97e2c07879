"""Counts what limits a traced launch's speed: its distinct bytes, and its arithmetic by kind."""

from collections import Counter

import numpy as np

from tilewise.emulator.engine.layout import LaneLayout
from tilewise.emulator.engine.memory import Memory, View
from tilewise.emulator.engine.plan import Plan
from tilewise.emulator.engine.spans import SpanRecorder
from tilewise.emulator.ir import Op
from tilewise.emulator.numerics import Array
from tilewise.trace import Arithmetic

_BY_ITEMSIZE: dict[int, Arithmetic] = {2: "half2", 8: "fp64"}


class WorkCounter:
    """Marks each byte that is loaded or stored. Tensors that overlap share their marks."""

    def __init__(self, plan: Plan, memory: Memory) -> None:
        self._plan, self._memory = plan, memory
        self._spans: dict[View, tuple[int, int]] = {}
        self._marks: dict[tuple[str, int, int], Array] = {}
        self.arithmetic: Counter[Arithmetic] = Counter()
        self.spans = SpanRecorder()
        self._unsampled_bytes = 0

    @property
    def distinct_bytes(self) -> int:
        return self._unsampled_bytes + sum(int(np.count_nonzero(marks)) for marks in self._marks.values())

    def extrapolate(self, factor: float) -> None:
        """Adds the distinct bytes of the programs that did not run, which are `factor` - 1 times as many."""
        moved: Counter[tuple[str, int, int]] = Counter()
        for view, span in self._spans.items():
            for (name, kind), rows in self.spans.spans.items():
                for side in ("load", "store") if kind == "atomic" else (kind,):
                    moved[side, *span] += (
                        int(rows[:, 3].sum()) * view.bits.itemsize * (name == view.buffer.name)
                    )
        for key, marks in self._marks.items():
            if seen := int(np.count_nonzero(marks)):
                reach = len(marks) - int((marks != 0).argmax()) - int((marks[::-1] != 0).argmax())
                # If the sample uses bytes again, so may the rest: it must then show that it ranges widely.
                if moved[key] <= seen or seen * factor >= reach:
                    self._unsampled_bytes += min(int(seen * factor), reach) - seen

    def compute(self, op: Op, programs: int) -> None:
        if op.kind == "dot":
            self.arithmetic[op.attrs["arithmetic"]] += op.attrs["operations"] * programs
        elif flops := op.attrs.get("flops"):
            itemsize = self._plan.dtypes[op.results[0]].numpy.itemsize
            self.arithmetic[_BY_ITEMSIZE.get(itemsize, "fp32")] += flops * programs

    def repeat_since(self, before: Counter[Arithmetic], times: int) -> None:
        """Counts the arithmetic done since `before` that many more times."""
        for kind, count in (self.arithmetic - before).items():
            self.arithmetic[kind] += count * times

    def access(self, kind: str, view: View, layout: LaneLayout) -> None:
        if view not in self._spans:
            group = [view, *self._memory.overlapping(view)]
            self._spans[view] = min(one.address for one in group), max(one.end for one in group)
        every_byte = ~np.zeros(1, view.bits.dtype)
        if kind != "store":
            loaded, fetched = self._marks_of("load", view), every_byte
            if ("store", *self._spans[view]) in self._marks:
                # What the launch stored before it first loaded it need not come from global memory.
                fetched = layout.read(loaded) | ~layout.read(self._marks_of("store", view))
            layout.write(loaded, fetched)
        if kind != "load":
            layout.write(self._marks_of("store", view), every_byte)

    def _marks_of(self, kind: str, view: View) -> Array:
        """Returns the marks of a view's bytes, grouped into its elements."""
        low, high = self._spans[view]
        if (kind, low, high) not in self._marks:
            self._marks[kind, low, high] = np.zeros(high - low, np.uint8)
        return self._marks[kind, low, high][view.address - low : view.end - low].view(view.bits.dtype)
