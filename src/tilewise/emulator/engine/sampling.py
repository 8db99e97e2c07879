"""Runs only some programs of a launch that would take long, and estimates the counts of all of them."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.emulator.engine import unwritten
from tilewise.emulator.engine.state import LaunchState

_GROUPS = 48
"""About how many runs of neighbouring programs make up a sample."""


@dataclass
class Sampling:
    """Asks for launches to be sampled."""

    budget: int = 2**26
    """Lanes loaded and stored, with allowances for arithmetic and for each operation. It takes about 1 s."""
    has_sampled: bool = False
    """Whether some launch was cut short, so that tensors no longer hold what they should."""


SAMPLING: ContextVar[Sampling | None] = ContextVar("sampling", default=None)


def has_sampled() -> bool:
    return (sampling := SAMPLING.get()) is not None and sampling.has_sampled


class Sampler:
    """Chooses one launch's programs: the first few, then one run from each equal stretch, then the last."""

    def __init__(self, run: LaunchState, sampling: Sampling) -> None:
        self._run, self._sampling, self._total = run, sampling, math.prod(run.grid)
        self._estimate: tuple[Counter[Any], Counter[Any]] = Counter(), Counter()
        self.skipped = 0

    def _tallies(self) -> tuple[Counter[Any], Counter[Any]]:
        return self._run.counts, self._run.work.arithmetic if self._run.work else Counter()

    def _cost(self) -> float:
        """Returns the work of an average program so far."""
        counts = self._run.counts
        lanes = counts["loaded"] + counts["stored"] + counts["masked"]
        # Programs that wait for each other run one at a time, where each operation costs as much as a block.
        overhead = lanes / self._run.plan.widest * 2**14 if self._run.plan.waits else 0
        return (lanes + counts["flops"] / 256 + overhead) / counts["programs"] + 32

    def batches(self, batch: int) -> Iterator[range]:
        """Yields the programs to run next, at most `batch` at a time."""
        total, budget, done = self._total, self._sampling.budget, 0
        # Programs that wait may need all the earlier ones, so of those only the first are run.
        share = 1 if self._run.plan.waits else 1 / 3
        while done < total:
            cost = self._cost() if done else 0
            if cost * total > 1.5 * budget and cost * done >= share * budget and total - done > 16:
                break
            # The first programs may be the lightest, so their number only doubles.
            yield range(done, done := min(total, done + max(1, min(batch, done))))
        else:
            return
        if self._run.plan.waits:
            self._count_again(({}, {}), done, total - done)
        else:
            yield from self._spread(done, min(batch, max(1, int(budget / _GROUPS / cost))), cost)
        self.skipped = total - self._run.counts["programs"]
        self._sampling.has_sampled |= self.skipped > 0

    def _spread(self, first: int, size: int, cost: float) -> Iterator[range]:
        last = self._total - 1
        groups = max(8, int(self._sampling.budget * 2 / 3 / cost / size))
        edges = np.unique(np.linspace(first, last, groups + 1).astype(np.int64)).tolist()
        numbers = random.Random(0)
        for start, stop in itertools.pairwise(edges):
            length = min(size, stop - start)
            before, at = tuple(map(Counter.copy, self._tallies())), numbers.randint(start, stop - length)
            yield range(at, at + length)
            self._count_again(before, length, stop - start - length)
        yield range(last, last + 1)

    def _count_again(self, before: tuple[Any, ...], ran: int, skipped: int) -> None:
        for estimate, now, earlier in zip(self._estimate, self._tallies(), before, strict=True):
            estimate.update({key: (n - earlier.get(key, 0)) * skipped // ran for key, n in now.items()})

    def finish(self) -> None:
        """Adds the estimates, and puts zeros where the skipped programs would have written."""
        if not self.skipped:
            return
        ran = self._run.counts["programs"]
        for tally, estimate in zip(self._tallies(), self._estimate, strict=True):
            tally.update(estimate)
        if self._run.work:
            self._run.work.extrapolate(self._total / ran)
        for view in self._run.memory.views:
            if view.written:
                unwritten.clear(view)
