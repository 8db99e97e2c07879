"""Compares every element of a result with the formula's true value.

The tolerance depends on the function alone, and not on how it is written or lowered.
"""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from tilewise.pto.generator.formula import FormulaTree
from tilewise.pto.generator.product import Product
from tilewise.pto.generator.truth import Evaluation, Trouble, reads_rows, underflow_limit
from tilewise.pto.hardware import DTYPES
from tilewise.pto.records import Array

Status = Literal["ok", "note", "FAILED"]
Inputs = Mapping[str, Array]

RELATIVE = {"float": 2e-5, "half": 2e-2}
"""The share of the true value that is always allowed. exp turns one rounding of 88 into a quarter of it."""
NUDGE = 4
"""Also allowed: as much as the true value moves when the inputs move by so many steps of the dtype."""
ABSOLUTE = 16
"""In steps of the dtype at 1. A smaller error that a part of the formula explains is only noted."""
NOTED = 1e-3
"""So is one below this share of the true value."""
NEGLIGIBLE = 1e-30
"""A smaller error is allowed where a part leaves the dtype's range, as in y / (1 + exp(-x))."""

_NUDGES = (2, 2, 4, 8, 16)
"""How many nearby inputs are tried in each round, while some element is still wrong."""
_FIT = "Rewrite it so that no part is much larger or smaller than the result, or use a named function."
_ADVICE: Mapping[Trouble, str] = {
    "overflows": _FIT,
    "underflows": _FIT,
    "cancels": "Rewrite it so that it does not depend on a small difference between larger numbers.",
}


class _Findings(NamedTuple):
    truth: Evaluation
    troubles: dict[Trouble, Array]
    wrong: Array
    failed: Array
    """Those of the wrong elements that deserve more than a note."""


class Comparison:
    """Judges one result. Unless `strict`, any error that a part of the formula explains is only noted."""

    def __init__(self, formula: FormulaTree, dtype: str, strict: bool, rng: np.random.Generator) -> None:
        self.formula, self.dtype, self.strict, self.rng = formula, dtype, strict, rng.spawn(1)[0]
        info = np.finfo(DTYPES[dtype])
        self.step, self.tiny, self.largest = float(info.eps), float(info.tiny), float(info.max)

    def run(self, inputs: Inputs, out: Array, awkward: bool) -> tuple[Status, str]:
        """Returns the status, and a remark on the worst kind of error, at the simplest inputs that have it.

        64 bits settle most elements. The rest are evaluated precisely, as are any `awkward` ones at which
        64 bits might make the same mistake as the kernel.
        """
        inputs, got = {name: one.astype(float) for name, one in inputs.items()}, out.astype(float)
        cols = max(one.shape[1] for one in inputs.values())
        inputs = {name: np.broadcast_to(one, (len(got), cols)) for name, one in inputs.items()}
        if not reads_rows(self.formula.root):  # Each element is then a row of its own.
            inputs, got = {name: one.reshape(-1, 1) for name, one in inputs.items()}, got.reshape(-1, 1)
        quick = self.examine(inputs, got, Evaluation(self.formula.root, inputs))
        doubtful = np.zeros(len(got), bool)
        if awkward:
            doubtful |= quick.truth.has_zero() | (np.max([*quick.troubles.values()], (0, 2)) >= 0)
        rows = np.flatnonzero(doubtful | quick.wrong.any(1))
        rows = rows[np.unique(np.hstack([*inputs.values(), got])[rows], axis=0, return_index=True)[1]]
        sizes = sum(np.abs(np.log(np.abs(one[rows]) + (one[rows] == 0))).sum(1) for one in inputs.values())
        note = ""
        for row in rows[np.argsort(sizes, kind="stable")]:
            if note and not doubtful[row] and not quick.failed[row].any():
                continue
            own, result = {name: one[[row]] for name, one in inputs.items()}, got[[row]]
            truth = Evaluation(self.formula.root, own, precise=True)
            if self.agrees(result, truth.value).all():
                continue
            found = self.examine(own, result, truth, precise=True, only_failures=bool(note))
            if found.failed.any():
                return "FAILED", self.describe(own, result, found, found.failed)
            if not note and found.wrong.any():
                note = self.describe(own, result, found, found.wrong)
        return "note" if note else "ok", note

    def agrees(self, got: Array, true: Array, slack: Array | float = 0) -> Array:
        """Returns where the result is right: NaN for no value, and infinite for one that is too large."""
        floor = np.where(got == 0, underflow_limit(DTYPES[self.dtype]), self.tiny)
        got, true = (np.clip(one, -self.largest, self.largest) for one in (got, true))
        close = np.abs(got - true) <= RELATIVE[self.dtype] * np.abs(true) + slack + floor
        return np.asarray(close | np.isnan(got) & np.isnan(true))

    def examine(
        self,
        inputs: Inputs,
        got: Array,
        truth: Evaluation,
        precise: bool = False,
        only_failures: bool = False,
    ) -> _Findings:
        true, troubles = np.broadcast_to(truth.value, got.shape), truth.troubles(DTYPES[self.dtype])
        troubles = {name: np.broadcast_to(one, got.shape).copy() for name, one in troubles.items()}
        error, pole = np.abs(got - true), troubles["divides by zero"]
        out_of_range = (troubles["overflows"] >= 0) | (troubles["underflows"] >= 0)
        wrong = ~self.agrees(got, true) & ~(out_of_range & (error < NEGLIGIBLE))
        wrong &= ~((pole >= 0) & np.isinf(got) & np.isinf(true))  # A zero has no true sign.
        small = error < np.maximum(ABSOLUTE * self.step, NOTED * np.abs(true))
        excused = (out_of_range | (troubles["cancels"] >= 0)) & (small | (not self.strict)) | np.isnan(true)
        sides = truth.sides()
        for count in _NUDGES:
            pending = wrong & ~(excused | (pole >= 0)) if only_failures else wrong
            if not len(rows := np.flatnonzero(pending.any(1))):
                break
            copies = np.tile(rows, count)
            nudged = {name: self.nudge(one[copies]) for name, one in inputs.items()}
            near = Evaluation(self.formula.root, nudged, precise)
            ends = [np.clip(one, -self.largest, self.largest) for one in (near.value, true[copies])]
            moved = np.where(np.isfinite(near.value), np.nan_to_num(np.abs(ends[0] - ends[1])), 0)
            wrong[rows] &= ~self.agrees(got[rows], true[rows], moved.reshape(count, len(rows), -1).max(0))
            for part, side in near.sides().items():
                crossed = side != np.broadcast_to(sides[part], (len(got), side.shape[1]))[copies]
                crossed = crossed.any(1).reshape(count, -1).any(0)
                pole[rows[crossed]] = truth.parts.index(part)
        return _Findings(truth, troubles, wrong, wrong & ~excused & (pole < 0))

    def nudge(self, values: Array) -> Array:
        return np.asarray(values * (1 + NUDGE * self.step * self.rng.integers(-1, 2, values.shape)))

    def describe(self, inputs: Inputs, got: Array, found: _Findings, shown: Array) -> str:
        column, failed = int(shown[0].argmax()), found.failed.any()
        places = []
        for name, (row,) in inputs.items():
            own = f"{name} = {row[column]:.7g}" if len(row) == got.shape[1] else name
            places.append(own + f" in a row from {row.min():.7g} to {row.max():.7g}" * (len(row) > 1))
        true = np.broadcast_to(found.truth.value, got.shape)[0, column]
        remark = f"At {', '.join(places)} it gives {got[0, column]:.6g}, and "
        if np.isnan(true):
            return f"{remark}the formula is undefined."
        remark += f"the true value is {0 if abs(true) < 1e-300 else true:.6g}"
        causes = {name: one[0, column] for name, one in found.troubles.items() if one[0, column] >= 0}
        if not causes:
            return f"{remark}: the gap is more than rounding explains."
        # With a finite result, digits were lost, so a cancellation is the likelier cause.
        lost = "cancels" in causes and "overflows" not in causes and np.isfinite(got[0, column])
        trouble = "cancels" if lost and "divides by zero" not in causes else next(iter(causes))
        how = {
            "cancels": f"loses its digits in {self.dtype}",
            "divides by zero": "is within rounding of a pole or a step",
        }
        part = self.formula.text_of(found.truth.parts[causes[trouble]])
        remark += f": {part} {how.get(trouble, f'{trouble} {self.dtype}')}."
        return f"{remark}\n{_ADVICE[trouble]}" if failed else remark


def compare_product(product: Product, inputs: Inputs, got: Array) -> tuple[Status, str]:
    """Judges a matrix product. It is summed in float, with roundings that go up as often as down."""
    a, b = (inputs[one.name].astype(float) for one in product[:2])
    a, b = a.T if product.left.transposed else a, b.T if product.right.transposed else b
    bias = inputs[product.bias.name].astype(float) if product.bias else 0
    step = (NUDGE + math.sqrt(len(b))) * float(np.finfo(np.float32).eps)
    true, allowed = a @ b + bias, step * (np.abs(a) @ np.abs(b) + np.abs(bias))
    for row, column in np.argwhere(~(np.abs(got - true) <= allowed))[:1]:
        values = f"it gives {got[row, column]:.6g}, and the true value is {true[row, column]:.6g}"
        return "FAILED", f"At row {row}, column {column} {values}: the gap is more than rounding explains."
    return "ok", ""
