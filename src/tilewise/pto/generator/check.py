"""Runs a program on the machine against its formula: on tails, on several cores, and on awkward values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tilewise.core.text import count
from tilewise.errors import KernelFault
from tilewise.pto.generator import runner
from tilewise.pto.generator.comparison import Comparison, Status, compare_product
from tilewise.pto.generator.formula import FormulaTree
from tilewise.pto.generator.product import split
from tilewise.pto.generator.program import Size, Tensor, TileProgram
from tilewise.pto.hardware import DTYPES
from tilewise.pto.records import Array

Values = Literal[
    "normal", "positive", "negative", "large", "whole", "tiny", "corners", "mixed", "close", "extreme"
]

_ORDINARY = ("normal", "positive", "negative")
_SMALLEST = 1e-10
"""Of the sizes at which a float must get the formula right. The largest is the last of `_LARGE`."""
_LARGE = (1, 5, 10, 11, 12, 17, 20, 44, 45, 50, 88, 89, 100, 200, 1000, 10_000)
"""Around where exp(x), exp(2x) and exp(x³) leave the range of half and of float."""


class CheckCase(NamedTuple):
    name: str
    size: Size
    values: Values = "normal"
    cores: int = 1


class CheckResult(NamedTuple):
    dtype: str
    case: str
    status: Status
    compared: int
    """How many elements: all of the result, or none after a hazard."""
    remark: str = ""
    nans: int = 0
    """How many results are NaN. With the status `ok`, the formula is undefined for all of those."""


@dataclass(frozen=True, repr=False)
class CheckReport:
    """The verdict on an operator. It is true if it passed, and prints as a table."""

    outcomes: tuple[CheckResult, ...]

    @property
    def passed(self) -> bool:
        failed = any(one.status == "FAILED" for one in self.outcomes)
        return not failed and any(one.compared > one.nans for one in self.outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = list[str]()
        width = max(len(one.case) for one in self.outcomes)
        for one in self.outcomes:
            undefined = f", {one.nans:,} of them undefined" * (one.nans > 0 and one.status == "ok")
            lines.append(
                f"{one.dtype:5}  {one.case:{width}}  {one.status:6}  {one.compared:,} compared{undefined}"
            )
            lines += [f"    {line}" for line in one.remark.splitlines()]
            if one.status == "FAILED" and one.compared and lines[-1] in lines[:-1] and "\n" in one.remark:
                lines.pop()  # The advice has been given.
        if self.passed and (noted := sum(one.status == "note" for one in self.outcomes)):
            verdict = f"Passed, with no hazards, but some results are off: see the {count(noted, 'note')}."
        elif self.passed:
            verdict = "Passed: no hazards, and every element agrees with the formula."
        elif failed := sum(one.status == "FAILED" for one in self.outcomes):
            verdict = f"Failed in {failed} of {len(self.outcomes)} cases."
        else:
            verdict = "Failed: the formula is undefined on every input, so nothing could be compared."
        return "\n".join([*lines, f"{verdict} Emulated on the tile machine; nothing ran on an NPU."])


@np.errstate(all="ignore")
def run_checks(
    formula: FormulaTree,
    programs: Mapping[str, TileProgram],
    tiles: Mapping[str, Size],
    wide: Mapping[str, Size],
    seed: int,
) -> CheckReport:
    """Checks each dtype's program at its tile, and at its `wide` tile for long rows if it has one."""
    rng, results = np.random.default_rng(seed), []
    for dtype, tile in tiles.items():
        cases = [(case, tile) for case in _cases(programs[dtype], tile)]
        if dtype in wide:
            cases.append((CheckCase("long rows", Size(3, wide[dtype].cols - 1), cores=2), wide[dtype]))
        for case, own in cases:
            try:
                results.append(_check(formula, programs[dtype], case, own, dtype, rng))
            except KernelFault as fault:
                results.append(CheckResult(dtype, case.name, "FAILED", 0, str(fault)))
    return CheckReport(tuple(results))


def _check(
    formula: FormulaTree,
    program: TileProgram,
    case: CheckCase,
    tile: Size,
    dtype: str,
    rng: np.random.Generator,
) -> CheckResult:
    """A product and its epilogue are judged apart, the second on what the first really gave."""
    inputs = {one.name: _random_input(case, one, dtype, rng) for one in program.inputs}

    def run(part: TileProgram) -> Array:
        return runner.run(part, formula.name, [*inputs.values()], case.size, tile, dtype, case.cores)[0]

    out, (product, rest) = run(program), split(formula)
    status: Status = "ok"
    if product:
        stored = run(replace(program, items=program.kernels[0])) if rest else out
        status, remark = compare_product(product, inputs, stored)
        inputs[program.output.name] = stored
    if rest and status == "ok":
        # Most formulas give out somewhere. It is a fault in a float, short of the extremes.
        result = program.output_dtype(dtype)
        comparison = Comparison(rest, result, result == "float" and case.values != "extreme", rng)
        status, remark = comparison.run(
            {name: inputs[name] for name in rest.inputs}, out, case.values not in _ORDINARY
        )
    return CheckResult(dtype, case.name, status, out.size, remark, int(np.isnan(out).sum()))


def _cases(program: TileProgram, tile: Size) -> Iterator[CheckCase]:
    rows, cols, depth = tile
    deep, wide = (3 * depth + 5 if program.is_product else 1), cols + (-3 if program.whole_rows else 3)
    yield CheckCase("one element", Size(1, 1))
    yield CheckCase("one whole tile", tile)
    yield CheckCase("tails", Size(rows + 1, wide, deep))
    yield CheckCase("tails, 3 cores", Size(3 * rows + 2, wide, deep), "positive", cores=3)
    # Short rows, so that they differ in their largest value. Two cores have nothing to do.
    short = Size(rows, min(cols, 29), max(1, depth - 1))
    yield CheckCase("negative, idle cores", short, "negative", cores=3)
    short = short._replace(rows=32)
    yield CheckCase("large values", short, "large")
    yield CheckCase("zeros, whole numbers", short, "whole")
    yield CheckCase("tiny values", short, "tiny")
    yield CheckCase("mixed sizes", short, "mixed")
    if not program.is_product:
        yield CheckCase("zero, tiny and large", short, "corners")
        yield CheckCase("close values", short, "close")
        yield CheckCase("extreme values", short, "extreme")


def _random_input(case: CheckCase, tensor: Tensor, dtype: str, rng: np.random.Generator) -> Array:
    down, across = map(case.size.along, tensor.stored)
    shape = down, across
    signs = rng.choice([-1, 1], shape)
    if case.values in ("positive", "negative"):
        signs[:] = 1 if case.values == "positive" else -1
    elif case.values != "normal":  # Some rows have one sign, or sum(log(x)) would never be defined.
        signs[::2], signs[1::4] = 1, -1
        signs[2::4] = rng.choice([-1, 1], (len(signs[2::4]), 1))
    return np.asarray(signs * _sizes(case.values, shape, dtype, rng) + 0.0, DTYPES[dtype])


def _sizes(values: Values, shape: tuple[int, int], dtype: str, rng: np.random.Generator) -> Array:
    info = np.finfo(DTYPES[dtype])
    smallest = max(_SMALLEST, float(info.tiny))

    def between(low: float, high: float) -> Array:
        return np.exp(rng.uniform(np.log(low), np.log(high), shape))

    def any_of(*choices: Array) -> Array:
        return np.choose(rng.integers(len(choices), size=shape), choices)

    whole = rng.choice([0, 0, 0.5, 1, 1, 2, 3], shape)
    match values:
        case "large":
            return rng.choice(_LARGE, shape)
        case "whole":
            return whole
        case "tiny":  # Each row has its own size, so that a sum is tiny too.
            return between(smallest, 0.5)[:, :1] * rng.uniform(1, 2, shape)
        case "corners":  # So few that nearly every pair of them meets, with either sign.
            return rng.choice([0, 0, max(1e-8, smallest), 1, 20, 100, 200], shape)
        case "mixed":
            return any_of(whole, between(smallest, 1), between(0.1, 200), between(1, 1000))
        case "close":  # To each other, along a row and across the inputs.
            centres = np.resize([1, 1, 100, 0.5, 3], (shape[0], 1))
            return centres * (1 + between(float(info.eps) / 8, 0.1)[:, :1] * rng.normal(size=shape))
        case "extreme":
            ends = [0, info.smallest_subnormal, info.tiny, info.eps, 1, 1e4, np.sqrt(info.max), info.max]
            return any_of(
                rng.choice(np.array(ends, float), shape), between(float(info.tiny), float(info.max))
            )
    return np.abs(rng.normal(0, 2, shape))
