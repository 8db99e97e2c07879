"""Adds the cases that follow from an exercise's limits: the ends of its values, and its greatest sizes."""

import dataclasses
from collections.abc import Iterable
from typing import get_args

from tilewise.core.language import CasePlan
from tilewise.judge.limits import Limits
from tilewise.judge.spec import Case, Computation, Edge

BLOCKS = [2**power for power in range(32)]
MAX_EDGE_ELEMENTS = 2**14


class Cases:
    """Every case of one exercise, in one language."""

    def __init__(self, spec: Computation, limits: Limits | None, plan: CasePlan) -> None:
        self._spec, self._limits, self._plan = spec, limits, plan

    def for_blocks(self, blocks: Iterable[int], edges: bool = True) -> list[Case]:
        """Returns the cases for these block sizes: smallest first, and at one size, ordinary values first.

        Args:
            blocks: Powers of two.
            edges: Whether to add the cases at the ends of the range of values.
        """
        found: dict[str, Case] = {}
        for block in blocks:
            own = [self._in_range(case) for case in self._spec.cases(block) if self._allows(case)]
            found |= {case.name: case for case in [*own, *(self._edges(own) if edges else [])]}
        return sorted(
            found.values(),
            key=lambda c: (c.elements, bool(c.edge), c.values != "normal", c.layout != "contiguous"),
        )

    def ladders(self) -> list[list[Case]]:
        """Returns lists of ever larger cases, each of which ends at a bound of the statement."""
        if self._limits is None:
            blocks = [] if self._plan.fixed else BLOCKS[: self._spec.largest.bit_length()]
            longest = {c.elements: c for block in blocks for c in self.for_blocks([block])[-1:]}
            return [[longest[size] for size in sorted(longest)]] if longest else []
        first = self.for_blocks(self._plan.first_blocks[:1])[0]
        make = self._spec.long_case or (lambda shape: dataclasses.replace(first, shape=shape))
        return [
            [self._in_range(make(sizes + first.shape[len(sizes) :])) for sizes in ladder]
            for ladder in self._limits.ladders()
        ]

    def shorter(self, case: Case, axis: int) -> list[Case]:
        """Returns the case at each smaller size along one axis, where every size is known to be allowed.

        Args:
            case: One that failed.
            axis: The place of a size in its shape.
        """
        if not (self._spec.own_code and self._spec.long_case) or case.shape[axis] > MAX_EDGE_ELEMENTS:
            return []
        sides = ((*case.shape[:axis], side, *case.shape[axis + 1 :]) for side in range(1, case.shape[axis]))
        shapes = dict.fromkeys(self._spec.long_case(shape).shape for shape in sides)
        return [dataclasses.replace(case, shape=shape) for shape in shapes if shape != case.shape]

    def _allows(self, case: Case) -> bool:
        if self._limits:
            return self._limits.allows(case.shape)
        return self._plan.fixed or case.elements <= self._spec.largest

    def _in_range(self, case: Case) -> Case:
        return (
            dataclasses.replace(case, value_range=self._limits.values)
            if self._limits and self._limits.values
            else case
        )

    def _edges(self, own: list[Case]) -> list[Case]:
        """Reuses the cases that the exercise tries unusual values on, or else its largest small one."""
        if not (self._limits and self._limits.values):
            return []
        small = [case for case in own if case.elements <= MAX_EDGE_ELEMENTS]
        unusual = [case for case in small if case.values != "normal"]
        low, high = self._limits.values
        return [
            dataclasses.replace(case, values="normal", edge=edge)
            for case in unusual or sorted(small, key=lambda case: case.elements)[-1:]
            for edge in get_args(Edge)
            if low <= 0 <= high or edge not in ("some zeros", "all zeros")
        ]
