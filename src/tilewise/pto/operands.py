"""Matches a call to its row of the table, and checks its operands' buffers, dtypes and shapes."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewise.errors import UnsupportedError
from tilewise.pto.context import compile_error, diagnose, fault
from tilewise.pto.hardware import (
    ALIGNMENT,
    BIAS_BYTES,
    BOX_ROWS,
    DTYPES,
    MAX_L1_PITCH,
    CmpMode,
    RoundMode,
    SaturationMode,
    Target,
)
from tilewise.pto.records import PipeStep, Place, TileRegion, Window, format_shape
from tilewise.pto.table import INSTRUCTIONS, RESULTS, ROUTES, Instruction, Operand
from tilewise.pto.tiles import Pointer
from tilewise.trace import Line

MAX_MATMUL_EXTENT = 4095

_SCALAR_ROLES: dict[str, tuple[type, str]] = {
    "scalar": (numbers.Real, "a number"),
    "index": (numbers.Integral, "an integer"),
    "compare": (CmpMode, "a CmpMode"),
    "round": (RoundMode, "a RoundMode"),
    "saturation": (SaturationMode, "a SaturationMode"),
}


def choose_row(name: str, given: Sequence[Any]) -> Instruction:
    """Returns the row that takes operands of these kinds, in these buffers. Raises CompileError."""
    for row in ROUTES[name]:
        if _accepts(row, given):
            return row
    forms = [f"{name}({', '.join(map(_describe_parameter, row.operands))})" for row in ROUTES[name]]
    got = ", ".join(map(_describe_value, given))
    advice = f"It takes {' or '.join(forms)}."
    for other in (name + "S", name.removesuffix("S")):
        if other != name and any(_accepts(row, given) for row in ROUTES.get(other, ())):
            advice += f" For these operands, use {other}."
    if name == "TLOAD" and given and getattr(given[0], "buffer", "") in ("L0A", "L0B"):
        advice += " Load into a Mat tile in L1, and TMOV or TEXTRACT from there."
    if name in ("TLOAD", "TSTORE") and any(isinstance(one, Pointer) for one in given):
        advice += " Make the pointer a window, with GlobalTensor(pointer, Shape(rows, cols))."
    raise compile_error(f"wrong buffer or operand: there is no {name}({got}).", advice)


def _accepts(row: Instruction, given: Sequence[Any]) -> bool:
    return row.accepts_count(len(given)) and all(
        isinstance(value, Place) and value.buffer == operand.buffer
        if operand.buffer
        else isinstance(value, _SCALAR_ROLES[operand.role][0])
        for operand, value in zip(row.operands, given, strict=False)
    )


def _describe_parameter(operand: Operand) -> str:
    text = f"{operand.name} in {operand.buffer}" if operand.buffer else _SCALAR_ROLES[operand.role][1]
    return f"optionally {text}" if operand.optional else text


def _describe_value(value: Any) -> str:
    if isinstance(value, Place):
        return f"{value.name} in {value.buffer}"
    return "a number" if isinstance(value, numbers.Real) else f"a {type(value).__name__}"


def with_role(row: Instruction, given: Sequence[Any], *roles: str) -> tuple[Any, ...]:
    """Returns those of a call's operands that have one of these roles."""
    return tuple(value for one, value in zip(row.operands, given, strict=False) if one.role in roles)


def make_step(key: str, given: Sequence[Any], line: Line) -> PipeStep:
    row = INSTRUCTIONS[key]
    reads, writes = with_role(row, given, "read"), with_role(row, given, "write", "scratch")
    return PipeStep(row.name, row.pipe, line, key, tuple(given), reads, writes)


def check_operands(row: Instruction, given: Sequence[Any], target: Target) -> None:
    """Raises CompileError or KernelFault if the operands' dtypes, layouts or shapes do not agree."""
    dst, *sources = with_role(row, given, "write", "read")
    _check_dtypes(row, given, target)
    _check_layouts(row, dst, sources)
    match row.rule:
        case "matmul":
            _check_matmul(dst, sources)
        case "extract":
            _check_extract(*given)
        case "reduce":
            _check_valid(row, dst, (sources[0].valid[0], dst.valid[1]), sources[0])
        case "per_row":
            for full in sources[:-1]:
                _check_valid(row, full, dst.valid, dst)
            _check_valid(row, sources[-1], (dst.valid[0], sources[-1].valid[1]), dst)
        case "per_column":
            for full in sources[:-1]:
                _check_valid(row, full, dst.valid, dst)
            _check_valid(row, sources[-1], (sources[-1].valid[0], dst.valid[1]), dst)
        case "compare":
            _check_valid(row, sources[-1], sources[0].valid, sources[0])
            _check_mask(row, dst, sources[0])
        case "select":
            for source in sources[1:]:
                _check_valid(row, source, dst.valid, dst)
            _check_mask(row, sources[0], dst)
        case _:
            for source in sources:
                _check_valid(row, source, dst.valid, dst)
    if row.name == "TMOV" and dst.capacity != sources[0].capacity:
        sizes = " and ".join(format_shape(one.capacity) for one in given)
        problem = f"TMOV needs equal capacities, not {sizes}."
        raise compile_error(problem, "To take a part of a tile in L1, use TEXTRACT.")
    if row.rule == "reduce" and (tmp := given[-1]).size < sources[0].size:
        raise compile_error(f"{tmp.name} is too small for {row.name}.", "Size tmp like src.")
    if row.name in ("TPOW", "TPOWS"):
        _check_valid(row, given[-1], dst.valid, dst)
    if row.key == "TMOV_M2B" and sources[0].size % BIAS_BYTES:
        problem = (
            f"a bias moves in pieces of {BIAS_BYTES} bytes, but {sources[0].name} has {sources[0].size:,}."
        )
        raise compile_error(problem, "Widen both tiles, and keep their valid regions.")
    for window in (one for one in given if isinstance(one, Window)):
        _check_pitch(row, window)
    if isinstance(dst, Window):
        _check_distinct_rows(dst)


def _check_mask(row: Instruction, mask: Place, data: Place) -> None:
    if mask.valid[0] != data.valid[0] or mask.valid[1] < mask_bytes(data.valid[1]):
        problem = (
            f"in {row.name}, the valid region of {mask.name} is {format_shape(mask.valid)}, which is no mask "
            f"for the {format_shape(data.valid)} of {data.name}."
        )
        raise fault("shape", problem, "A mask has the same rows, and a byte for every 8 columns.")


def mask_bytes(cols: int) -> int:
    """Returns the bytes in one row of a mask for so many columns."""
    return -(-cols // 8)


def _check_pitch(row: Instruction, window: Window) -> None:
    (rows, cols), (down, across) = window.shape[-2:], window.strides[-2:]
    if row.key != "TLOAD_MAT" and across != 1 and cols > 1:
        problem = f"{window.name} is in Layout.DN, which the machine takes only for a load into L1."
        raise UnsupportedError(diagnose("unsupported", problem))
    if row.key == "TLOAD_MAT" and (pitch := max(down * (rows > 1), across * (cols > 1))) > MAX_L1_PITCH:
        problem = (
            f"the rows of {window.name} are {pitch:,} elements apart, but a load into L1 keeps that pitch in "
            f"16 bits, so the hardware would use {pitch & MAX_L1_PITCH:,}."
        )
        advice = (
            f"Split the matrix into panels of at most {MAX_L1_PITCH:,} columns, or load one row at a time."
        )
        raise fault("bounds", problem, advice)


def _check_dtypes(row: Instruction, given: Sequence[Any], target: Target) -> None:
    dst, *sources = with_role(row, given, "write", "read")
    first = next((one for one in reversed(sources) if one.buffer != "BT"), dst)
    special = {"compare": {"mask": "uint8_t"}, "select": {"mask": "uint8_t", "tmp": "uint32_t"}}.get(
        row.rule, {}
    )
    allowed = row.dtypes + (row.a5_dtypes if target.name == "A5" else ())
    if first.dtype not in allowed:
        takes = f"on {target.name} {row.name} takes {', '.join(allowed)}"
        problem = f"wrong dtype: {first.name} is {first.dtype}, but {takes}."
        raise compile_error(problem, "Convert it with TCVT." if row.operands[0].buffer == "UB" else "")
    for operand, place in zip(row.operands, given, strict=False):
        if not operand.buffer:
            continue
        wanted: tuple[str, ...] = (special.get(operand.name, first.dtype),)
        if row.rule == "convert" and place is dst:
            wanted = RESULTS[row.key][first.dtype]
        elif row.rule == "matmul" and place.buffer in ("L0C", "BT"):
            wanted = ("int32_t" if first.dtype == "int8_t" else "float",)
        if place.dtype not in wanted:
            problem = (
                f"wrong dtype: {place.name} is {place.dtype}, but with {first.name} in {first.dtype}, "
                f"{row.name} needs it to be {' or '.join(wanted)}."
            )
            raise compile_error(problem, "TCVT converts a tile in UB from one dtype to another.")
    if (dtype := DTYPES[dst.dtype]).kind in "iu" and row.rule != "compare":
        limits = np.iinfo(dtype)
        if not all(limits.min <= scalar < limits.max + 1 for scalar in with_role(row, given, "scalar")):
            raise compile_error(f"the scalar does not fit in {dst.dtype}, the dtype of {dst.name}.")


def _check_layouts(row: Instruction, dst: Place, sources: Sequence[Place]) -> None:
    """Checks that a column-major tile is a single column, and is used for one value a row."""
    for place in (dst, *sources):
        if not isinstance(place, TileRegion):
            continue
        per_row = row.rule == "per_row" and place is sources[-1]
        if place.column_major and place.capacity[1] > 1:
            problem = f"{place.name} is column-major, which the machine supports only for a single column."
            raise UnsupportedError(diagnose("unsupported", problem))
        may_be_column = place is dst if row.rule == "reduce" else per_row and len(sources) > 1
        if place.column_major and not may_be_column and row.name not in ("TLOAD", "TSTORE", "TMOV"):
            problem = f"{place.name} is column-major, but {row.name} needs it row-major."
            raise compile_error(problem, f"Give it {ALIGNMENT} bytes a row, and one valid column.")
        if per_row and len(sources) > 1 and not place.column_major:
            across = ALIGNMENT // DTYPES[place.dtype].itemsize
            if place.capacity[1] != across:
                problem = f"{place.name} must hold one value for each row."
                advice = f"Make it a single column with BLayout.ColMajor, or {across} columns wide."
                raise compile_error(problem, advice)


def _check_valid(row: Instruction, place: Place, wanted: tuple[int, int], because: Place) -> None:
    if place.valid == wanted:
        return
    shapes = [
        f"the {'window' if isinstance(one, Window) else 'valid region'} of {one.name} is "
        f"{format_shape(one.valid)}"
        for one in (place, because)
    ]
    short = row.rule != "reduce" and (place.valid[0] < wanted[0] or place.valid[1] < wanted[1])
    kind = "read outside the valid region" if short and isinstance(place, TileRegion) else "shapes differ"
    advice = "Give them the same shape. SetValidShape(rows, cols) sets a tile's."
    if row.rule in ("reduce", "per_row") and place.valid[0] != wanted[0]:
        advice = "Give them the same valid rows, with SetValidShape(rows, cols)."
    raise fault("shape", f"{kind}: in {row.name}, {shapes[0]}, but {shapes[1]}.", advice)


def _check_matmul(c: Any, sources: Sequence[Any]) -> None:
    biases = [one for one in sources if one.buffer == "BT"]
    *sums, a, b = (one for one in sources if one.buffer != "BT")
    tiles = (a, b, *sums, c)
    for bias in biases:
        if bias.valid[1] != c.valid[1]:
            problem = f"{bias.name} has {bias.valid[1]:,} valid columns, but {c.name} has {c.valid[1]:,}."
            raise fault("shape", problem, "A bias has one number for each column of the result.")
    for what, plural in (("capacity", "capacities"), ("valid", "valid regions")):
        (m, k), (rows, n) = getattr(a, what), getattr(b, what)
        if rows != k or any(getattr(one, what) != (m, n) for one in (c, *sums)):
            shapes = ", ".join(f"{one.name} is {format_shape(getattr(one, what))}" for one in tiles)
            text = f"the {plural} do not make a product: {shapes}.", "They must be m × k, k × n and m × n."
            raise compile_error(*text) if what == "capacity" else fault("shape", *text)
    if max(*a.valid, *b.valid) > MAX_MATMUL_EXTENT:
        raise fault("shape", f"m, k and n are at most {MAX_MATMUL_EXTENT:,} in one product.", "Split it.")


def _check_extract(dst: TileRegion, src: TileRegion, row: int, col: int) -> None:
    across = ALIGNMENT // DTYPES[src.dtype].itemsize
    if row % BOX_ROWS or col % across:
        problem = f"the window at ({row}, {col}) of {src.name} is misaligned."
        raise fault("misaligned", problem, f"It must start on a box: a multiple of ({BOX_ROWS}, {across}).")
    for what, kind in (("capacity", "out of bounds"), ("valid", "read outside the valid region")):
        (rows, cols), limit = getattr(dst, what), getattr(src, what)
        if min(row, col) < 0 or row + rows > limit[0] or col + cols > limit[1]:
            text = "capacity" if what == "capacity" else "valid region"
            problem = (
                f"{kind}: TEXTRACT takes {format_shape((rows, cols))} at ({row}, {col}), "
                f"but the {text} of {src.name} is {format_shape(limit)}."
            )
            raise fault("bounds", problem, f"Move the window, or shrink the {text} of {dst.name}.")


def _check_distinct_rows(window: Window) -> None:
    reach = 1
    for step, extent in sorted(zip(window.strides, window.shape, strict=True)):
        if extent > 1 and step < reach:
            problem = (
                f"the rows of this window of {window.name} overlap, so a store would write elements twice."
            )
            raise fault("race", problem, "A row's stride is the width of the whole matrix.")
        reach += (extent - 1) * step
