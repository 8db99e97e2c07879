"""Chooses the cases to try an answer on, and finds the smallest that it fails.

Every choice follows from counts and never from the clock, so an answer always meets the same cases.
"""

import bisect
import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tilewise import numpy_torch
from tilewise.core.execution import Execution
from tilewise.core.failure import Failure
from tilewise.core.language import CasePlan
from tilewise.judge.cases import BLOCKS, Cases
from tilewise.judge.counting import Counter, Outline
from tilewise.judge.spec import Case
from tilewise.judge.trials import Trial

MAX_BLOCKS = 4
"""Block sizes to follow up. An answer that fits its block to the input would offer them without end."""
MAX_CONFIGS = 32
MAX_BOUND_ELEMENTS = 10_000_000
"""A case at a bound of the statement is run up to this size, although the plan stops others sooner."""
MAX_BROWSER_ELEMENTS = 5_000_000
"""A browser has memory for no more. It is past 1,024 × 4,096, where many two-pass reductions go wrong."""
MAX_ITERATIONS = 1000
"""Iterations run one by one on a CPU, so sizes stop growing before there are more."""
MAX_CAPPED_COST = 8
"""What it is worth to run a case past the size at which an answer's grid stops growing."""
SHORT = 4096
_FIRST_INEXACT = 2**24 + 1
"""The first length that fp32 cannot hold, at which a grid of `ceil((float)n / 256)` is a block short."""
_SLOW_TO_FAIL = ("endless", "limit")

Check = Callable[[Case, int], tuple[Execution, Outline]]
"""Takes a case and an autotuner's configuration, and raises Failure unless the answer is right."""


def _to_count(top: Case) -> list[Case]:
    """Returns the cases to count on the way to a bound that is too large to run."""
    inexact = tuple(min(side, _FIRST_INEXACT) for side in top.shape)
    return [top] if inexact == top.shape else [top, dataclasses.replace(top, shape=inexact)]


class Search:
    """Gives the trials on the CPU. What an answer does in one decides the next."""

    def __init__(self, cases: Cases, plan: CasePlan, check: Check, counter: Counter) -> None:
        self._cases, self._plan, self._check, self._counter = cases, plan, check, counter
        self._passed: dict[tuple[str, int], Outline] = {}
        """By the case's name and the configuration."""
        self._costs: dict[str, float] = {}
        """By the case's name. A case may cost up to 1."""
        self._blocks: dict[int, list[int]] = defaultdict(list)
        """For each configuration, the block sizes that the answer was seen to use."""
        self._configs = 1
        self.left_out: Case | None = None
        """A case that would have been run, but for a browser's memory."""

    def trials(self) -> Iterator[Trial]:
        """Yields short cases, then those around the answer's own block sizes, then ever larger ones."""
        first = self._runnable(self._cases.for_blocks(self._plan.first_blocks))
        for config in itertools.takewhile(lambda config: config < self._configs, range(MAX_CONFIGS)):
            for case in itertools.chain(first[-1:] if config else first, self._around_blocks(config)):
                yield self._shrinking(case, config)
        for ladder in self._cases.ladders():
            yield from self._climb(ladder)

    def for_the_gpu(self) -> list[Case]:
        """Returns a few of the cases that passed, since on a GPU each new size may mean compiling."""
        cases = self._cases.for_blocks([min([*self._blocks[0][:1], 1024]), *self._plan.first_blocks[1:]])
        return [case for case in cases if (case.name, 0) in self._passed]

    def _runnable(self, cases: Sequence[Case], limit: float = math.inf) -> list[Case]:
        return [case for case in cases if case.elements <= min(limit, self._plan.max_elements)]

    def _around_blocks(self, config: int) -> Iterator[Case]:
        # The list grows while it is read.
        for block in itertools.islice(self._blocks[config], MAX_BLOCKS):
            yield from self._runnable(self._cases.for_blocks(block * n for n in self._plan.block_multiples))

    def _climb(self, ladder: list[Case]) -> Iterator[Trial]:
        """Runs ever larger cases for as long as they stay quick, and counts the last if that was not one."""
        top = ladder[-1]
        runnable = ladder if top.elements <= MAX_BOUND_ELEMENTS else []
        runnable = [case for case in ladder if case.elements <= self._plan.max_elements] + runnable[-1:]
        ran: list[Case] = []
        while case := self._next_step(runnable, ran):
            if case.elements > MAX_BROWSER_ELEMENTS and numpy_torch.is_installed():
                self.left_out = case
                case = [one for one in ladder if one.elements <= MAX_BROWSER_ELEMENTS][-1]
                runnable = [one for one in runnable if one.elements <= case.elements]
            yield self._step(case, ladder)
            if (case.name, 0) not in self._passed:
                break
            ran += [] if case in ran else [case]
        if not ran or ran[-1] is top:
            return
        passed = [self._passed[case.name, 0] for case in ran]
        for case, config in itertools.product(_to_count(top), range(min(self._configs, MAX_CONFIGS))):
            yield Trial(case.name, functools.partial(self._counter.check, passed, case, config))
        untried = [case for case in runnable if ran[-1].elements < case.elements < top.elements]
        affordable = [case for case in untried if self._predict(ran, case) <= MAX_CAPPED_COST]
        if capped := self._counter.first_capped(passed, affordable, top):
            yield self._step(capped, ladder)

    def _step(self, case: Case, ladder: list[Case]) -> Trial:
        """Returns a trial that also passes if the case is past a limit of the CPU's, and not of a GPU's."""

        def check() -> None:
            try:
                self._try(case, 0)
            except Failure as failure:
                if (failure.reason, failure.kind) != ("unsupported", "limit"):
                    raise

        return self._shrinking(case, 0, ladder)._replace(check=check)

    def _next_step(self, ladder: list[Case], ran: list[Case]) -> Case | None:
        if len(ran) < 2:  # It takes two to see how the cost grows.
            return next((case for case in ladder if case not in ran), None)
        size, detailed = ran[-1].elements, self._plan.detailed_elements
        larger = [case for case in ladder if case.elements > size]
        near = [case for case in larger if case.elements <= (self._plan.growth + 1) * size] or larger[:1]
        # A rule is to see the largest case that it can.
        near = [case for case in near if case.elements <= detailed] or near
        return next((case for case in reversed(near) if self._predict(ran, case) <= 1), None)

    def _predict(self, ran: list[Case], case: Case) -> float:
        """Estimates a case's cost. What every case costs alike, such as a large fixed grid, is left out."""
        base = self._costs[ran[0].name]
        before, last = (max(0, self._costs[one.name] - base) for one in [ran[0], *ran][-2:])
        power = math.log(last / before, ran[-1].elements / ran[-2].elements) if before and last else 1
        return last * (case.elements / ran[-1].elements) ** min(max(power, 1), 2)

    def _shrinking(self, case: Case, config: int, ladder: Sequence[Case] = ()) -> Trial:
        trial = self._trial(case, config)
        if self._plan.fixed:
            return trial
        return trial._replace(shrink=functools.partial(self._shrink, case, config, ladder))

    def _shrink(self, case: Case, config: int, ladder: Sequence[Case], failure: Failure) -> Failure:
        """Tries the short cases one by one. Among longer ones, it takes failures to begin at some size."""

        def fails(other: Case) -> bool:
            nonlocal case, failure
            if found := self._trial(other, config).run():
                case, failure = other, found
            return found is not None

        def at_length(n: int) -> Case:
            return dataclasses.replace(case, shape=(n,))

        limit = min(case.elements - 1, self._plan.detailed_elements)
        smaller = self._runnable(self._cases.for_blocks(BLOCKS[:21], edges=bool(case.edge)), limit)
        if not any(fails(other) for other in smaller if other.elements <= SHORT):
            if failure.kind in _SLOW_TO_FAIL:
                return failure
            bisect.bisect_left(self._runnable(ladder, limit), True, key=fails)
            bisect.bisect_left(
                [one for one in smaller if SHORT < one.elements < case.elements], True, key=fails
            )
        for axis in range(len(case.shape)) if failure.kind not in _SLOW_TO_FAIL else ():
            if (shorter := self._cases.shorter(case, axis)) and not fails(shorter[0]):
                bisect.bisect_left(shorter, True, key=fails)
        # Lengths between the cases' own are safe to try only where the exercise takes any length.
        if (
            all(at_length(n) in self._cases.for_blocks([4]) for n in (1, 3, 4, 5))
            and len(case.shape) == 1
            and 1 < case.elements <= 16 * SHORT
            and failure.kind not in _SLOW_TO_FAIL
            and fails(at_length(case.elements - 1))
        ):
            bisect.bisect_left(range(1, case.elements), True, key=lambda n: fails(at_length(n)))
        return failure

    def _trial(self, case: Case, config: int) -> Trial:
        return Trial(case.name, functools.partial(self._try, case, config))

    def _try(self, case: Case, config: int) -> None:
        if (case.name, config) in self._passed:
            return
        execution, self._passed[case.name, config] = self._check(case, config)
        self._configs = max(self._configs, execution.configs)
        powers = (1 << (size - 1).bit_length() for size in execution.block_sizes)
        self._blocks[config] += [one for one in dict.fromkeys(powers) if one not in self._blocks[config]]
        if not config:
            self._costs[case.name] = (
                execution.iterations / MAX_ITERATIONS + execution.work / self._plan.max_work
            )
