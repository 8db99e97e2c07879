"""Prints a program as C++: a device template, a host launcher and its instantiations."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import resources
from string import Template

import numpy as np

from tilewise.pto.conflicts import READ_AFTER_WRITE
from tilewise.pto.generator.formula import FormulaTree, one_line
from tilewise.pto.generator.graph import COLUMNS
from tilewise.pto.generator.program import STEPS, Axis, Size, Tensor, TileProgram, TileSpec, flatten
from tilewise.pto.generator.tokens import MAX_CHARACTERS
from tilewise.pto.hardware import KIB, MAX_L1_PITCH, TARGETS, CmpMode, Pipe, RoundMode, TileType
from tilewise.pto.instruction_lists import Call, Dependency, Item, Loop, Sync

_HOST_TYPES = {"float": "float", "half": "aclFloat16"}
# The C++ names, for each axis, of the whole extent, the tile's capacity, its valid part and its start.
_EXTENT = {"rows": "rows", "cols": "cols", "depth": "depth", "one": "1"}
_CAPACITY = {"rows": "kTileRows", "cols": "kTileCols", "depth": "kTileDepth", "one": "1"}
_VALID = {"rows": "validRows", "cols": "validCols", "depth": "validDepth", "one": "1"}
_START = {"rows": "row", "cols": "col", "depth": "inner"}
_ROW_MAJOR = "BLayout::RowMajor, DYNAMIC, DYNAMIC"
_COLUMN_MAJOR = "BLayout::ColMajor, DYNAMIC, DYNAMIC"
_ALIASES = {
    "full": "Tile<TileType::Vec, {T}, {rows}, {cols}, " + _ROW_MAJOR,
    "narrow": "Tile<TileType::Vec, {T}, {rows}, 32 / sizeof({T}), " + _ROW_MAJOR,
    "column": "Tile<TileType::Vec, {T}, {rows}, 1, " + _COLUMN_MAJOR,
    "mask": "Tile<TileType::Vec, uint8_t, {rows}, ({cols} + 255) / 256 * 32, " + _ROW_MAJOR,
    "scratch": "Tile<TileType::Vec, {T}, 1, 8, " + _ROW_MAJOR,
    "staged": "Tile<TileType::Mat, {T}, {rows}, {cols}, " + _COLUMN_MAJOR + ", SLayout::RowMajor",
    "staged row": "Tile<TileType::Mat, {T}, 1, {cols}, " + _ROW_MAJOR,
    "transposed": "Tile<TileType::Mat, {T}, {rows}, {cols}, " + _ROW_MAJOR + ", SLayout::ColMajor",
    # A compact tile is laid out by its valid region, which is how the cube unit reads a tail.
    "left": "TileLeftCompact<{T}, {rows}, {cols}, DYNAMIC, DYNAMIC",
    "right": "TileRightCompact<{T}, {rows}, {cols}, DYNAMIC, DYNAMIC",
    "sums": "TileAccCompact<{T}, {rows}, {cols}, DYNAMIC, DYNAMIC",
    "bias": "Tile<TileType::Bias, {T}, 1, {cols}, " + _ROW_MAJOR,
}
"""Each kind of tile's type, less its closing bracket."""
_WINDOWS = {
    "Window": "GlobalTensor<T, Extents, Pitch>",
    "SumsWindow": "GlobalTensor<float, Extents, Pitch>",
    "TransposedWindow": "GlobalTensor<T, Extents, ColumnPitch, Layout::DN>",
}
_EPILOGUE_COMMENT = (
    "\n// The epilogue runs on the vector cores, once the cube cores have stored the product.\n"
)


def emit_source(
    formula: FormulaTree,
    programs: Mapping[str, TileProgram],
    instances: Sequence[tuple[str, Size]],
    style: str,
) -> str:
    """Returns the file, given the program for each dtype."""
    if style not in ("events", "flags"):
        raise ValueError(f"sync must be 'events' or 'flags', not {style!r}.")
    program = programs["float"]
    axes: tuple[Axis, ...] = ("rows", "cols", "depth") if program.is_product else ("rows", "cols")
    tensors = (program.output, *program.inputs)

    def parameters(element: str, space: str = "", named: bool = True) -> str:
        types = [program.output_dtype(element), *[element] * len(program.inputs)]
        names = [f"{one.name}_ptr" if named else "" for one in tensors]
        pointers = [f"{space}{own} *{name}" for own, name in zip(types, names, strict=True)]
        return ", ".join([*pointers, *("int" + f" {axis}" * named for axis in axes)])

    refused = [f"{name} < 1" for name in (*axes, "cores")] + ["cols > kTileCols"] * program.whole_rows
    refused += [f"{axis} > {MAX_L1_PITCH}" for axis in program.pitches]
    pointers = [f"({program.output_dtype('Element')} *){program.output.name}_ptr"]
    pointers += [f"(Element *){one.name}_ptr" for one in program.inputs]
    instantiations = [
        f"template bool launch_{formula.name}<{_HOST_TYPES[dtype]}, {', '.join(map(str, tile[: len(axes)]))}>"
        f"({parameters(_HOST_TYPES[dtype], named=False)}, int, void *);"
        for dtype, tile in instances
    ]
    shared = {
        "tile_parameters": ", ".join(f"int {_CAPACITY[axis]}" for axis in axes),
        "tile_arguments": ", ".join(_CAPACITY[axis] for axis in axes),
        "arguments": ", ".join([*pointers, *axes]),
    }
    kernels = [
        {
            "kernel": f"{formula.name}_{'epilogue' if number else 'kernel'}",
            "parameters": parameters("T", "__gm__ "),
            "body": "\n".join(_indented(_body(programs, number, style == "events"))),
        }
        for number in range(len(program.kernels))
    ]

    def each_kernel(template: str, between: str = "") -> str:
        return between.join(Template(_template(template)).substitute(shared, **own) for own in kernels)

    selects = any(call.key == "TSEL" for call in program.calls)
    return Template(_template("operator")).substitute(
        shared,
        formula=one_line(formula.text, MAX_CHARACTERS).rstrip("\\ "),
        remarks="".join(f"// {remark}\n" for remark in formula.remarks),
        style="Events" if style == "events" else "flags",
        name=formula.name,
        stand_ins=_template("events") * (style == "events") + _template("select") * selects,
        tensors=", ".join(
            f"{one.name} is {' x '.join(map(_EXTENT.__getitem__, one.stored))}" for one in tensors
        ),
        kernels=each_kernel("kernel", _EPILOGUE_COMMENT),
        host_parameters=parameters("T"),
        refused=" || ".join(refused),
        launches=each_kernel("launch"),
        instantiations="\n".join(instantiations),
        end="#undef TSEL\n" * selects,
    )


def _body(programs: Mapping[str, TileProgram], number: int, events: bool) -> list[str]:
    """Returns the lines of one kernel. Where half has a list of its own, the compiler picks between them."""
    bodies = {dtype: list(_KernelWriter(own, number, events).lines()) for dtype, own in programs.items()}
    if bodies.get("half", bodies["float"]) == bodies["float"]:
        return bodies["float"]
    in_float, in_half = (_indented(bodies[dtype]) for dtype in ("float", "half"))
    note = "    // The same, with each half widened to float after its load."
    return ["if constexpr (std::is_same_v<T, float>) {", *in_float, "} else {", note, *in_half, "}"]


def _template(name: str) -> str:
    return (resources.files(__package__) / f"{name}.cpp.in").read_text("utf-8")


def _indented(lines: Iterable[str]) -> list[str]:
    return [line if line[:1] in ("", "#") else f"    {line}" for line in lines]


def _declare_valid(axis: Axis) -> str:
    left, capacity = f"{axis} - {_START[axis]}", _CAPACITY[axis]
    return f"const int {_VALID[axis]} = {left} < {capacity} ? {left} : {capacity};"


def _alias(spec: TileSpec) -> str:
    side = {"rows": "Left", "depth": "Right", "one": "Bias"}[spec.down] if spec.buffer == TileType.Mat else ""
    kind = "Row" if (spec.kind, spec.down) == ("full", "one") else spec.kind.title()
    narrow = "Narrow" * (spec.kind == "mask" and spec.across == "one")
    wide = "Float" * (spec.element == "float" and spec.buffer == TileType.Vec and spec.kind != "mask")
    return f"{narrow}{kind}{side}{wide}Tile"


def _valid(spec: TileSpec) -> str:
    if spec.kind == "mask":  # A byte for every 8 columns, valid or not.
        return f"validRows, {'kTileCols / 8' if spec.across == 'cols' else f'4 / sizeof({spec.element})'}"
    return f"{_VALID[spec.down]}, {_VALID[spec.across]}"


class _KernelWriter:
    """Writes the lines of one device function."""

    def __init__(self, program: TileProgram, number: int, events: bool) -> None:
        self.program, self.items, self.events = program, program.kernels[number], events
        self.names: dict[Dependency | Pipe, str] = {}
        """Of the Events: one for each flag, and one for each pipe that has barriers."""
        used = _names_in(self.items)
        self.tiles = {name: spec for name, spec in program.tiles.items() if name in used}
        self.tensors = [one for one in (*program.inputs, program.output) if one.window in used]
        self.once = _names_in([item for item in self.items if isinstance(item, Call)])
        """What is set up before the loop."""
        self.has_depth = any("depth" in spec for spec in self.tiles.values())

    def lines(self) -> Iterator[str]:
        yield from self.types()
        yield ""
        yield from self.addresses()
        yield ""
        if self.events:
            yield "// Each Event has a fixed id. One from a pipe to itself is a barrier."
            yield from self.declared_events()
            yield ""
        yield "const int64_t across = (cols - 1) / kTileCols + 1;"
        yield "const int64_t tiles = across * ((rows - 1) / kTileRows + 1);"
        if self.once:
            yield "// A tile holds whole rows, so each vector is loaded once."
            yield "const int col = 0, validCols = cols;"
            yield from self.operands(lambda name, axes: name in self.once)
        yield from self.block(self.items)

    def window_type(self, tensor: Tensor) -> str:
        is_sums = tensor is self.program.output and self.program.is_product
        return "SumsWindow" if is_sums else "TransposedWindow" if tensor.transposed else "Window"

    def types(self) -> Iterator[str]:
        for spec in dict.fromkeys(self.tiles.values()):
            form = _ALIASES["staged row" if (spec.kind, spec.down) == ("staged", "one") else spec.kind]
            definition = form.format(T=spec.element, rows=_CAPACITY[spec.down], cols=_CAPACITY[spec.across])
            yield f"using {_alias(spec)} = {definition}>;"
        yield "using Extents = Shape<1, 1, 1, DYNAMIC, DYNAMIC>;"
        yield "using Pitch = pto::Stride<1, 1, 1, DYNAMIC, 1>;"
        if any(one.transposed for one in self.tensors):
            yield "using ColumnPitch = pto::Stride<1, 1, 1, 1, DYNAMIC>;"
        for name in dict.fromkeys(map(self.window_type, self.tensors)):
            yield f"using {name} = {_WINDOWS[name]};"

    def addresses(self) -> Iterator[str]:
        yield "// Byte addresses, each in its tile's own buffer."
        ends: dict[TileType, str] = {}
        for name, spec in self.tiles.items():
            yield f"constexpr unsigned {name}_at = {ends.get(spec.buffer, 0)};"
            ends[spec.buffer] = f"{name}_at + {_alias(spec)}::Numel * sizeof({spec.dtype('T')})"
        for buffer, end in ends.items():
            room = TARGETS["A3"].usable(buffer) // KIB
            yield f'static_assert({end} <= {room} * 1024, "The tiles must fit in {buffer}.");'

    def declared_events(self) -> Iterator[str]:
        for sync in flatten(self.items):
            if not isinstance(sync, Sync) or self.identity(sync) in self.names:
                continue
            ops = [call.row.op for call in (sync.reason.producer, sync.reason.consumer)]
            if sync.flag is None:
                name, ops = f"{sync.pipe.lower()}Barrier", ["VECTOR"] * 2 if sync.pipe == Pipe.V else ops
            else:
                state = "Ready" if sync.reason.kind == READ_AFTER_WRITE else "Free"
                stem = sync.reason.operand.removesuffix("_tile") + state
                names = (stem if number == 1 else f"{stem}{number}" for number in itertools.count(1))
                name = next(one for one in names if one not in self.names.values())
            self.names[self.identity(sync)] = name
            event_id = sync.flag.id if sync.flag else 0
            yield f"Event<Op::{ops[0]}, Op::{ops[1]}, false, EVENT_ID{event_id}> {name};"

    @staticmethod
    def identity(sync: Sync) -> Dependency | Pipe:
        return sync.reason if sync.flag else sync.pipe

    def loop(self, loop: Loop) -> Iterator[str]:
        inner = loop.index == STEPS
        if inner:
            yield "for (int64_t inner = kTileDepth; inner < depth; inner += kTileDepth) {"
            head = [_declare_valid("depth")]
        else:
            yield "for (int64_t tile = get_block_idx(); tile < tiles; tile += get_block_num()) {"
            head = ["const int64_t row = tile / across * kTileRows, col = tile % across * kTileCols;"]
            head += ["// At the edges, the valid region is smaller than the tile."]
            head += [_declare_valid("rows"), _declare_valid("cols")]
            if self.has_depth:
                head += ["const int64_t inner = 0;", _declare_valid("depth")]
        operands = self.operands(lambda name, axes: "depth" in axes if inner else name not in self.once)
        yield from _indented([*head, *operands, "", *self.block(loop.body)])
        yield "}"

    def operands(self, wanted: Callable[[str, Sequence[Axis]], bool]) -> Iterator[str]:
        """Declares tiles and windows, with this iteration's valid region. Declaring moves no data."""
        for name, spec in self.tiles.items():
            if wanted(name, (spec.down, spec.across)):
                yield f"{_alias(spec)} {name}({_valid(spec)});"
                yield f"TASSIGN({name}, {name}_at);"
        for tensor in self.tensors:
            if wanted(tensor.window, tensor.stored):
                down, across = tensor.stored
                terms = [f"{tensor.name}_ptr"]
                terms += [_START[down] + f" * {across}" * (across != "one")] if down != "one" else []
                terms += [_START[across]] if across != "one" else []
                shape = f"Extents({_VALID[tensor.down]}, {_VALID[tensor.across]})"
                pitch = f"{'Column' * tensor.transposed}Pitch({_EXTENT[across]})"
                yield f"{self.window_type(tensor)} {tensor.window}({' + '.join(terms)}, {shape}, {pitch});"

    def call(self, call: Call, *waits: str) -> str:
        def operand(given: object) -> str:
            if isinstance(given, CmpMode | RoundMode):
                return f"{type(given).__name__}::{given}"
            if not isinstance(given, float) and given != COLUMNS:
                return str(given)
            number = f"{np.float32(given)!s}f" if isinstance(given, float) else f"float({given})"
            return number if self.program.element == "float" else f"T({number})"

        return f"{call.row.name}({', '.join([*map(operand, call.operands), *waits])});"

    def block(self, items: Sequence[Item]) -> Iterable[str]:
        return self.with_events(items) if self.events else self.with_flags(items)

    def with_flags(self, items: Sequence[Item]) -> Iterator[str]:
        for guarded, group in itertools.groupby(items, lambda item: isinstance(item, Sync)):
            yield from ["#ifndef __PTO_AUTO__"] * guarded
            for item in group:
                if isinstance(item, Loop):
                    yield from self.loop(item)
                else:
                    yield f"{item};" if isinstance(item, Sync) else self.call(item)
            yield from ["#endif"] * guarded

    def with_events(self, items: Sequence[Item]) -> list[str]:
        """Returns the lines: the waits before a call become arguments and a set takes its result."""
        lines, waits = list[str](), list[str]()
        for before, item in zip([None, *items], items, strict=False):
            if isinstance(item, Sync) and item.name != "set_flag":
                waits.append(self.names[self.identity(item)])
                continue
            if isinstance(item, Call):
                lines.append(self.call(item, *waits))
            elif isinstance(item, Sync) and item.reason.producer is before:
                lines[-1] = f"{self.names[item.reason]} = {lines[-1]}"
            else:
                own = self.loop(item) if isinstance(item, Loop) else [f"{self.names[item.reason]}.Record();"]
                lines += [*(f"{name}.Wait();" for name in waits), *own]
            waits = []
        return lines + [f"{name}.Wait();" for name in waits]


def _names_in(items: Sequence[Item]) -> set[str]:
    return {name for item in flatten(items) if isinstance(item, Call) for name in (*item.reads, *item.writes)}
