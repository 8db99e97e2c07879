"""Evaluates a prediction: numbers worked out by hand, against those of a run."""

import functools
import math
import numbers
import random
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tilewise.core.emulation import untraced
from tilewise.core.execution import Answer, Call
from tilewise.core.failure import Failure
from tilewise.errors import FigureRequest, KernelWarning
from tilewise.judge import checks
from tilewise.judge.spec import Prediction, as_tuple, call_by_name
from tilewise.judge.trials import Evaluation, Trial
from tilewise.judge.verdict import Verdict

SEEDS = 2
"""They are fixed, so that an answer always gets the same verdict."""


class PredictionEvaluation(Evaluation[Prediction]):
    """Compares each count with the exercise's `truth`."""

    spec_type = Prediction

    def trials(self, solve: object, gpu: bool) -> Iterator[Trial]:
        answer = self.language.bind(solve, [self.spec.form])
        for name, case in self.cases().items():
            yield Trial(name, functools.partial(self._check, answer, case))
            self.cases_passed += 1

    def cases(self) -> dict[str, Mapping[str, Any]]:
        """Returns each case's arguments, by the case's name."""
        drawn = (case for seed in range(SEEDS) for case in self.spec.cases(random.Random(seed)))
        return {
            ", ".join(f"{name} = {_format(value)}" for name, value in case.items()): case for case in drawn
        }

    def truth(self, case: Mapping[str, Any]) -> tuple[Any, ...]:
        """Returns the numbers that a right answer gives."""
        with untraced(), warnings.catch_warnings(action="ignore", category=KernelWarning):
            return as_tuple(call_by_name(self.spec.truth, case))

    def verdict(self, exercise: str) -> Verdict:
        headline = f"Your prediction holds in all {self.cases_passed} cases."
        return Verdict(exercise, "passed", headline, cases_passed=self.cases_passed)

    def _check(self, answer: Answer, case: Mapping[str, Any]) -> None:
        spec, execution = self.spec, answer.run(Call({name: case[name] for name in answer.form}))
        checks.check_diagnostics(execution)
        if execution.launches:
            raise Failure(
                "rule", "solve launches a kernel, but a prediction must come from arithmetic alone."
            )
        predicted = as_tuple(execution.returned)
        if len(predicted) != len(spec.counts) or not all(isinstance(one, numbers.Real) for one in predicted):
            wanted = "one number" if len(spec.counts) == 1 else f"{len(spec.counts)} numbers"
            got = ", ".join(
                _format(one) if isinstance(one, numbers.Real) else type(one).__name__ for one in predicted[:8]
            )
            raise Failure(
                "result", f"solve must return {wanted} ({', '.join(spec.counts)}), not {got or 'none'}."
            )
        misses = [
            f"For {name} you predict {_format(mine)}, but it is {_format(true)}."
            for name, mine, true in zip(spec.counts, predicted, self.truth(case), strict=True)
            if not _agrees(mine, true, spec.within)
        ]
        if misses:
            make = spec.picture and functools.partial(call_by_name, spec.picture, case)
            raise Failure("wrong", *misses, figure=FigureRequest("exercise_picture", make) if make else None)


def _agrees(mine: Any, true: Any, within: float) -> bool:
    if isinstance(true, numbers.Integral) or not math.isfinite(true):
        return bool(mine == true)
    return bool(true - within * abs(true) <= mine <= true + within * abs(true))


def _format(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}" if value.bit_length() < 200 else "a huge number"
    return f"{value:,.9g}" if isinstance(value, float) else str(value)
