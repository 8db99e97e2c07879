"""Runs one core's instructions on NumPy, in the order of their issue, and checks what each one reads.

With no hazard, every order that the pipes could take gives these same values.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.errors import Diagnostic, KernelFault
from tilewise.pto.context import on_core
from tilewise.pto.hardware import DTYPES, Target
from tilewise.pto.operands import mask_bytes
from tilewise.pto.records import Array, PipeStep, Place, TileRegion, Window, format_shape
from tilewise.pto.table import INSTRUCTIONS, Instruction

MAX_KEPT_STEPS = 400
MAX_KEPT_ELEMENTS = 64
"""A step's values are kept for the figures if it is this early, and they are this few."""


@dataclass
class _Contents:
    """What a tile holds at one address. Outside the last write's valid region it holds nothing."""

    region: TileRegion
    writer: PipeStep
    piece: int
    values: Array | None
    """None after use as scratch."""
    overwriter: tuple[PipeStep, TileRegion] | None = None


class _Core:
    def __init__(self, index: int, memory: Mapping[str, Array], target: Target) -> None:
        self.index, self.memory, self.target = index, memory, target
        self.contents: dict[tuple[int, int], _Contents] = {}
        self.intact: dict[tuple[int, int], _Contents] = {}
        self.loads: Counter[str] = Counter()

    def fault(
        self, kind: str, step: PipeStep, problem: str, advice: str, earlier: PipeStep | None = None
    ) -> KernelFault:
        related = (earlier.line, step.line) if earlier else ()
        return KernelFault(Diagnostic(kind, step.line, on_core(self.index, problem), advice, related))

    def run(self, step: PipeStep) -> tuple[int, Array]:
        row, dst = INSTRUCTIONS[step.key], step.writes[0]
        self.check_aliases(step, row)
        dtype, inputs, piece = DTYPES[dst.dtype], list[Any](), 0
        scalar_dtype = DTYPES[step.reads[0].dtype] if row.rule == "compare" else dtype
        for operand, given in zip(row.operands, step.operands, strict=False):
            if operand.role == "read":
                values, own = self.read(step, given, _read_extent(row, step, given))
                inputs.append(values)
                piece = max(piece, own)
            elif operand.role == "scalar":
                inputs.append(narrow_floats.astype(np.array(_to_float(given)), scalar_dtype))
            elif not operand.buffer:
                inputs.append(given)
        inputs = [narrow_floats.unpacked(one) if isinstance(one, np.ndarray) else one for one in inputs]
        result = row.function(*inputs, **({"to": dst.dtype} if row.name == "TCVT" else {}))
        rows, cols = result.shape if row.rule in ("reduce", "compare") else dst.valid
        result = np.broadcast_to(
            narrow_floats.astype(np.atleast_2d(result)[:rows, :cols], dtype), (rows, cols)
        )
        if isinstance(dst, Window):
            dst.of(self.memory[dst.name])[...] = result.reshape(dst.shape)
        for place in step.writes:
            if isinstance(place, TileRegion):
                self.write(_Contents(place, step, piece, result if place is dst else None))
        return piece, result

    def check_aliases(self, step: PipeStep, row: Instruction) -> None:
        """Raises KernelFault if a result overlaps a source, other than element for element."""
        places = [one for one in (*step.writes, *step.reads) if isinstance(one, TileRegion)]
        for at, written in enumerate(one for one in step.writes if isinstance(one, TileRegion)):
            for other in places[at + 1 :]:
                if not written.overlaps(other):
                    continue
                scratch = len(step.writes) > 1 and (at == 1 or other is step.writes[1])
                in_place = row.in_place or (self.target.name == "A5" and row.rule == "same")
                if _layout(written) != _layout(other):
                    problem = _describe_overlap(written, other) + "."
                    raise self.fault("overlap", step, problem, _placement_advice(written, other))
                if scratch or not in_place:
                    problem = f"{row.name} would overwrite {other.name} before it has finished with it."
                    advice = f"Give it separate tiles for {'tmp' if scratch else 'dst'} and the rest."
                    raise self.fault("overlap", step, problem, advice)

    def read(self, step: PipeStep, place: Place, extent: tuple[int, int]) -> tuple[Array, int]:
        if isinstance(place, Window):
            self.loads[place.name] += 1
            return place.of(self.memory[place.name]).reshape(place.valid), self.loads[place.name] - 1
        held = self.contents.get((place.tile, place.start))
        if held is None:
            problem = f"{step.name} reads {place.name}, which nothing has written."
            advice = "A tile starts with whatever its buffer held. Load it, or compute it, first."
            if step.name == "TMATMUL_ACC" and place.buffer == "L0C":
                advice = "Start the sum with TMATMUL, which overwrites."
            raise self.fault("uninitialised", step, problem, advice)
        if held.overwriter:
            overwriter, other = held.overwriter
            problem = (
                f"{_describe_overlap(place, other)}, so {overwriter.name} (line {overwriter.line.number}) "
                f"has overwritten what {step.name} reads."
            )
            raise self.fault("overlap", step, problem, _placement_advice(place, other), overwriter)
        if held.values is None:
            problem = f"{step.name} reads {place.name}, which {held.writer.name} has used as scratch."
            advice = "Give that instruction another tile for tmp."
            raise self.fault("overlap", step, problem, advice, held.writer)
        rows, cols = held.values.shape
        if extent[0] > rows or extent[1] > cols:
            problem = (
                f"read outside the valid region: {step.name} reads {format_shape(extent)} of {place.name}, "
                f"but {held.writer.name} (line {held.writer.line.number}) wrote only {rows:,} × {cols:,}."
            )
            advice = "The rest is undefined. Keep the valid region as it was."
            raise self.fault("uninitialised", step, problem, advice, held.writer)
        return held.values[: extent[0], : extent[1]], held.piece

    def write(self, new: _Contents) -> None:
        for key, held in list(self.intact.items()):
            if held.region.overlaps(new.region):
                held.overwriter = new.writer, new.region
                del self.intact[key]
        key = new.region.tile, new.region.start
        self.contents[key] = self.intact[key] = new


def _layout(tile: TileRegion) -> tuple[object, ...]:
    return tile.start, tile.size, tile.capacity


def _to_float(scalar: Any) -> float:
    """Converts a scalar. An integer too large for any float becomes infinite."""
    return float(scalar) if abs(scalar) < 2**1000 or scalar != scalar else np.inf if scalar > 0 else -np.inf


def _read_extent(row: Instruction, step: PipeStep, place: Place) -> tuple[int, int]:
    """Returns how much of an operand is read, from its top left."""
    if row.rule == "extract":
        dst, _, top, left = step.operands
        return top + dst.valid[0], left + dst.valid[1]
    if row.rule == "select" and place is step.reads[0]:
        return place.valid[0], mask_bytes(step.writes[0].valid[1])
    if row.rule == "per_column" and place is step.reads[-1]:
        return 1, place.valid[1]
    if row.rule == "per_row" and place is step.reads[-1]:
        if len(step.reads) > 1 and isinstance(place, TileRegion) and not place.column_major:
            return place.valid[0], place.capacity[1]  # The hardware uses the whole 32 bytes of each row.
        return place.valid[0], 1
    return place.valid


def _describe_overlap(one: TileRegion, other: TileRegion) -> str:
    spans = (f"{own.name} (bytes {own.start:,} to {own.start + own.size - 1:,})" for own in (one, other))
    return f"overlapping tiles: {' and '.join(spans)} share part of {one.buffer}"


def _placement_advice(one: TileRegion, other: TileRegion) -> str:
    low, high = sorted((one, other), key=lambda own: (own.start, own.tile))
    advice = f"Place {high.name} at {low.start + low.size:,} or later."
    return f"TASSIGN counts bytes, and {low.name} takes {low.size:,}. {advice}"


def execute(
    index: int, steps: Sequence[PipeStep], memory: Mapping[str, Array], target: Target
) -> dict[int, tuple[int, Array | None]]:
    """Runs the steps on `memory`. Returns each instruction's piece and kept values, by its index."""
    core, results = _Core(index, memory, target), {}
    with np.errstate(all="ignore"):
        for at, step in enumerate(steps):
            if step.key:
                piece, values = core.run(step)
                is_kept = at < MAX_KEPT_STEPS and values.size <= MAX_KEPT_ELEMENTS
                results[at] = piece, narrow_floats.unpacked(values) if is_kept else None
    return results
