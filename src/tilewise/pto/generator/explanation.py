"""The first three steps in words: the look-ups, the list of instructions, and a card for each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.core.text import text_table
from tilewise.pto.conflicts import READ_AFTER_WRITE, WRITE_AFTER_READ
from tilewise.pto.generator.formula import FormulaTree, one_line
from tilewise.pto.generator.functions import COMPARISONS
from tilewise.pto.generator.graph import COLUMNS
from tilewise.pto.generator.program import STEPS, Size, Tensor, TileProgram, flatten
from tilewise.pto.hardware import MAX_L1_PITCH, TARGETS, Pipe
from tilewise.pto.instruction_lists import Call, Loop, Sync
from tilewise.pto.records import Array

_SAMPLES = ([[-1, 0.5, 2]], [[3, 1, -2]], [[0.25, 4, 1]])
_POSITIVE_SAMPLES = ([[0.25, 0.5, 2]], [[3, 1, 1.5]], [[0.75, 4, 1]])
_MATRICES = ([[1, 2], [3, 4]], [[2], [4]])
_TITLES = {
    "neg": "-x",
    "rowmax": "max of a row",
    "rowmin": "min of a row",
    "sum": "sum of a row",
    "normal_cdf": "Φ",
}
_SYMBOLS = ("+", "-", "*", "/", "@", *COMPARISONS)


class PlainText(str):
    """A string that a notebook shows as it is, with no quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class InstructionCard:
    """One instruction, explained."""

    number: int
    call: str
    stage: str
    function: str
    flow: str
    """From its inputs to its output."""
    example: str
    synchronisation: tuple[str, ...]

    def __repr__(self) -> str:
        fields = {"stage": self.stage, "function": self.function, "input → output": self.flow}
        fields |= {"example": self.example, "synchronisation": ("\n" + " " * 21).join(self.synchronisation)}
        return "\n".join([f"{self.number:2}. {self.call}", *(f"    {k:17}{v}" for k, v in fields.items())])


def format_numbers(values: Any) -> str:
    """Formats a scalar, a row or a matrix, to four digits."""
    if not isinstance(values, np.ndarray | list):
        return f"{values:.4g}" if isinstance(values, int | float | np.number) else str(values)
    if np.ndim(values) == 2 and len(values) == 1:
        return format_numbers(values[0])
    return f"[{', '.join(map(format_numbers, values))}]"


def _format_call(call: Call) -> str:
    operands = (f"{one:.7g}" if isinstance(one, float) else one for one in call.operands)
    return f"{call.row.name}({', '.join(operands)})"


def lookup(formula: FormulaTree, program: TileProgram, found: Mapping[str, str]) -> PlainText:
    rows = [(formula.text_of(node), f"a constant: {node.number:.7g}") for node in formula.folded]
    rows += [(f"a {op} b" if op in _SYMBOLS else _TITLES.get(op, op), how) for op, how in found.items()]
    rows += {call.row.stage: call.row.name for call in program.calls if call.row.is_transfer}.items()
    inputs = (name + " (a vector, shared by the rows)" * (name in formula.vectors) for name in formula.inputs)
    head = [f"Formula: {one_line(formula.text, 200)}", *formula.remarks, f"Inputs: {', '.join(inputs)}", ""]
    root, tail = formula.root, []
    if root.op == "*" and len(formula.inputs) == 2 and all(one.op == "input" for one in root.args):
        matrix = " @ ".join(one.name for one in root.args)
        tail = ["", f"This product is element by element. For a matrix product, write {matrix}."]
    for name in (one for one in formula.inputs if one in ("eps", "epsilon")):
        tail += ["", f"{name} is an input here. To make it a number, end the formula with `, {name} = 1e-6`."]
    return PlainText("\n".join([*head, text_table(rows), *tail]))


def instructions(
    programs: Mapping[str, TileProgram], tiles: Mapping[str, Size], flat: Size | None
) -> PlainText:
    program, tile = programs["float"], tiles["float"]
    calls = program.calls
    rows = [(f"{at:2}. {_format_call(call)}", call.row.stage) for at, call in enumerate(calls, 1)]
    counts = Counter(call.row.name for call in calls)
    kinds = ", ".join(name + f" × {count}" * (count > 1) for name, count in counts.items())
    lines = [text_table(rows), "", f"{len(calls)} instructions: {kinds}."]
    for buffer, taken in program.addresses(tile, "float")[1].items():
        names = ", ".join(name for name, spec in program.tiles.items() if spec.buffer == buffer)
        lines.append(f"{buffer}: {names}, in {taken:,} of {TARGETS['A3'].usable(buffer):,} bytes.")
    once = sum(isinstance(item, Call) for item in program.items)
    lines += [f"The first {'load is' if once == 1 else f'{once} loads are'} made once."] * bool(once)
    they = "The rest" if once else "They"
    lines.append(f"{they} repeat for each {tile.rows} × {tile.cols} tile of the output, here in float.")
    if program.is_product:
        (outer,) = (item for item in program.kernels[0] if isinstance(item, Loop))
        (inner,) = (item for item in outer.body if isinstance(item, Loop) and item.index == STEPS)
        last = sum(isinstance(item, Call) for item in flatten([outer])) - 1
        span = f"{last + 1 - sum(isinstance(item, Call) for item in inner.body)} to {last}"
        lines.append(f"{span} repeat for each step of {tile.depth} along the depth, after the first.")
        if len(program.kernels) > 1:
            lines.append(
                f"From {last + 2} on they are a second kernel, since the vector unit cannot reach L0C."
            )
        lines.append(f"A row of either matrix has at most {MAX_L1_PITCH:,} elements.")
    if program.whole_rows:
        wide = f", or {flat.cols:,} in the tile of one row" if flat and flat.cols > tile.cols else ""
        lines.append(f"A row must fit in one tile, so it has at most {tile.cols:,} columns{wide}.")
    if "half" not in programs:
        lines.append("There is no version for half, which cannot hold one of the scalars.")
    elif len(programs["half"].calls) > len(calls):
        lines.append("In half, TCVT widens the inputs, and the vector unit computes in float.")
    return PlainText("\n".join(lines))


def cards(program: TileProgram) -> tuple[InstructionCard, ...]:
    calls = program.calls
    examples = list(_examples(program, _SAMPLES))
    if any(np.isnan(result).any() for _, result in examples):
        examples = list(_examples(program, _POSITIVE_SAMPLES))
    made = []
    for number, (call, (given, result)) in enumerate(zip(calls, examples, strict=True), 1):
        row = call.row
        places = {name: own.buffer for own, name in zip(row.operands, call.operands, strict=False)}
        sources = ", ".join(f"{name} in {places[name]}" for name in dict.fromkeys(call.reads)) or "a scalar"
        flow = f"{sources} → {call.writes[0]} in {places[call.writes[0]]}"
        waits = tuple(_synchronisation(program, call)) or ("none of its own: its neighbours' covers it",)
        example = f"{', '.join(map(format_numbers, given))} → {format_numbers(result)}"
        function = f"{row.signature}: {row.meaning}"
        stage = f"{row.stage}, on pipe {row.pipe}"
        made.append(InstructionCard(number, _format_call(call), stage, function, flow, example, waits))
    return tuple(made)


def _sample(tensor: Tensor, numbers: Any, shape: tuple[int, int]) -> Array:
    return np.resize(np.array(numbers, np.float32), (1 if tensor.down == "one" else shape[0], shape[1]))


def _examples(program: TileProgram, samples: Sequence[Any]) -> Iterator[tuple[list[Any], Array]]:
    """Yields each call's inputs and result, by following a few numbers through the whole list."""
    shape = (2, 1) if program.is_product else (1, 3)
    numbered = enumerate(one for one in program.inputs if "depth" not in one.stored)
    held = {one.window: _sample(one, samples[at % len(samples)], shape) for at, one in numbered}
    for one in program.inputs:
        held.setdefault(one.window, np.array(_MATRICES[one.down == "depth"], np.float32))
    for call in program.calls:
        given = [
            held[one] if own.buffer else shape[1] if one == COLUMNS else one
            for own, one in zip(call.row.operands, call.operands, strict=False)
            if own.role in ("read", "scalar", "compare")
        ]
        with np.errstate(all="ignore"):
            result = np.atleast_2d(call.row.function(*given))
        if (
            call.key in ("TEXPANDS", "TROWEXPAND", "TCOLEXPAND")
            and program.tiles[call.writes[0]].across != "one"
        ):
            result = np.broadcast_to(result, shape)
        held[call.writes[0]] = result
        yield given, result


def _synchronisation(program: TileProgram, call: Call) -> Iterator[str]:
    number = {id(one): at for at, one in enumerate(program.calls, 1)}
    syncs = {one.reason: one for one in flatten(program.items) if isinstance(one, Sync)}
    for reason, sync in syncs.items():
        if reason.consumer is call:
            earlier = f"{number[id(reason.producer)]}. {reason.producer.row.name}"
            verb = "read" if reason.kind == WRITE_AFTER_READ else "written"
            when = f", for the {reason.carried} before" if reason.carried else ""
            flag = sync.flag
            what = f"waits for flag {flag.src} → {flag.dst}" if flag else f"barrier on {sync.pipe}"
            what = "waits for the first kernel" if sync.pipe == Pipe.ALL else what
            yield f"{what}, until {earlier} has {verb} {reason.operand}{when}"
    for reason, sync in syncs.items():
        if sync.flag and reason.producer is call:
            state = "ready" if reason.kind == READ_AFTER_WRITE else "free"
            yield f"sets flag {sync.flag.src} → {sync.flag.dst}: {reason.operand} is {state}"
