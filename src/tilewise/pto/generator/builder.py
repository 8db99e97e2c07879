"""Gives each value a tile, wraps the instructions in their loops, and synchronises them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tilewise.pto.conflicts import READ_AFTER_WRITE
from tilewise.pto.generator.formula import FormulaTree
from tilewise.pto.generator.graph import GraphValue, fits
from tilewise.pto.generator.product import Product, output_name
from tilewise.pto.generator.program import EPILOGUE, STEPS, TILES, Tensor, TileProgram, TileSpec
from tilewise.pto.hardware import Pipe, RoundMode
from tilewise.pto.instruction_lists import Call, Dependency, Item, Loop, Sync, synchronise
from tilewise.pto.table import INSTRUCTIONS

_PREFIXES = {"full": "t", "narrow": "r", "column": "c", "mask": "m", "scratch": "s"}


def build(
    formula: FormulaTree, product: Product | None, values: Sequence[GraphValue]
) -> dict[str, TileProgram]:
    """Returns the program for each dtype of the inputs that can have one.

    Args:
        formula: The whole formula.
        product: Its matrix product, if it has one.
        values: The rest of it, lowered.
    """
    output = Tensor(output_name(formula), "rows", "one" if values and values[-1].per_row else "cols")
    tensors = {name: Tensor(name, "one" if name in formula.vectors else "rows") for name in formula.inputs}
    tensors |= {one.name: one for one in product or () if one}
    whole = TileProgram((), {}, output, tuple(tensors.values()))
    if product:
        cube = _on_the_cube(whole, product)
        return {dtype: _with_epilogue(cube, values, dtype == "half") for dtype in ("float", "half")}
    plain = _on_the_vector_unit(whole, values, TILES, False)
    # In half a sum loses digits, A2 and A3 have no power, and SwiGLU's gate underflows before its product.
    has_gate = any(one.op == "swiglu" for one in formula.root.walk())
    if has_gate or any(value.key in ("TROWSUM", "TPOW") for value in values):
        return {
            "float": plain,
            "half": _on_the_vector_unit(replace(whole, element="float"), values, TILES, True),
        }
    scalars = [one for value in values for one in value.args if isinstance(one, float)]
    return dict.fromkeys(
        ("float", "half") if all(fits(one, np.float16) for one in scalars) else ("float",), plain
    )


class _TileAllocator:
    """Hands out the first free tile of a kind, and declares another when none is free."""

    def __init__(self) -> None:
        self.declared: dict[str, TileSpec] = {}
        self.free: set[str] = set()

    def take(self, wanted: TileSpec) -> str:
        own = [name for name, spec in self.declared.items() if spec.kind == wanted.kind and "_" not in name]
        suitable = (name for name in own if name in self.free and self.declared[name] == wanted)
        name = next(suitable, f"{_PREFIXES[wanted.kind]}{len(own)}")
        self.declared[name] = wanted
        self.free.discard(name)
        return name


def _on_the_vector_unit(
    whole: TileProgram, values: Sequence[GraphValue], loop: str, widens: bool
) -> TileProgram:
    """Returns `whole` with the vector unit's items and tiles. `widens` computes halves in float.

    An input's tile is never overwritten, so the next load need not wait for the store.
    """
    tensors = {one.name: one for one in (*whole.inputs, whole.output)}
    last_use = {source: value for value in values for source in value.sources}
    columns = {value.args[1] for value in values if value.key.startswith("TROWEXPAND") and value.args[1:]}
    whole_rows = any(value.per_row for value in values)
    full, tiles, homes = TileSpec("full", element=whole.element), _TileAllocator(), dict[GraphValue, str]()
    once, body = list[Call](), list[Call]()

    def spec_of(value: GraphValue) -> TileSpec:
        spec = full._replace(kind="narrow", across="one") if value.per_row else full
        return spec._replace(kind="mask" if value.is_mask else "column" if value in columns else spec.kind)

    for value in values:
        row = INSTRUCTIONS[value.key]
        if value.key == "TLOAD":
            tensor = tensors[value.args[0]]
            loaded = homes[value] = f"{tensor.name}_tile"
            tiles.declared[loaded] = full._replace(down=tensor.down)
            converts = widens and tensor is not whole.output
            if converts:
                tiles.declared[loaded := f"{tensor.name}_half"] = TileSpec("full", tensor.down)
            # Where a tile holds whole rows, they all use the same part of a vector.
            calls = once if whole_rows and tensor.down == "one" else body
            calls.append(Call("TLOAD", (loaded, tensor.window)))
            calls += [Call("TCVT", (homes[value], loaded, RoundMode.CAST_NONE))] * converts
            continue
        dying = {homes[one] for one in value.sources if last_use[one] is value}
        if row.in_place:
            tiles.free |= dying
        homes[value] = tiles.take(spec_of(value))
        scratches = {"TSEL": TileSpec("scratch", "one", "one", "uint32_t"), "TPOW": spec_of(value)}
        wanted = full if row.rule == "reduce" else scratches.get(value.key)
        scratch = [tiles.take(wanted)] if wanted else []
        body.append(Call(value.key, (homes[value], *(homes.get(one, one) for one in value.args), *scratch)))
        tiles.free |= {*dying, *scratch} - {homes[value]}
    result = homes[values[-1]]
    if widens and loop == TILES:
        tiles.declared[narrowed := f"{whole.output.name}_half"] = spec_of(values[-1])._replace(element="T")
        body.append(Call("TCVT", (narrowed, result, RoundMode.CAST_RINT)))
        result = narrowed
    body.append(Call("TSTORE_VEC", (whole.output.window, result)))
    return replace(whole, items=synchronise([*once, Loop(loop, body)]), tiles=tiles.declared)


def _on_the_cube(whole: TileProgram, product: Product) -> TileProgram:
    """Returns `whole` with the items and tiles of its product."""
    a, b, bias = product
    tiles = {
        **{
            f"{one.name}_l1": TileSpec("transposed" if one.transposed else "staged", *one[1:3])
            for one in (a, b)
        },
        "left": TileSpec("left", a.down, a.across),
        "right": TileSpec("right", b.down, b.across),
        "acc": TileSpec("sums", element="float"),
    }

    def step(multiply: Call) -> list[Call]:
        return [
            Call("TLOAD_MAT", (f"{a.name}_l1", a.window)),
            Call("TLOAD_MAT", (f"{b.name}_l1", b.window)),
            Call("TMOV_M2L", ("left", f"{a.name}_l1")),
            Call("TMOV_M2R", ("right", f"{b.name}_l1")),
            multiply,
        ]

    first = step(Call("TMATMUL", ("acc", "left", "right")))
    if bias:
        staged, placed = f"{bias.name}_l1", f"{bias.name}_bt"
        tiles |= {staged: TileSpec("staged", "one"), placed: TileSpec("bias", "one", element="float")}
        first = [
            Call("TLOAD_MAT", (staged, bias.window)),
            Call("TMOV_M2B", (placed, staged)),
            *step(Call("TMATMUL_BIAS", ("acc", "left", "right", placed))),
        ]
    body: list[Item] = [
        *first,
        Loop(STEPS, step(Call("TMATMUL_ACC", ("acc", "acc", "left", "right")))),
        Call("TSTORE_ACC", (whole.output.window, "acc")),
    ]
    return replace(whole, items=synchronise([Loop(TILES, body)]), tiles=tiles, element="float")


def _with_epilogue(cube: TileProgram, values: Sequence[GraphValue], widens: bool) -> TileProgram:
    """On A2 and A3 the vector unit cannot reach L0C. So a second launch reads the stored product."""
    if not values:
        return cube
    vector = _on_the_vector_unit(cube, values, EPILOGUE, widens)
    window = cube.output.window
    load = next(call for call in vector.calls if window in call.operands)
    boundary = Sync(
        "pipe_barrier", Pipe.ALL, None, Dependency(cube.calls[-1], load, READ_AFTER_WRITE, window, None)
    )
    return replace(cube, items=[*cube.items, boundary, *vector.items], tiles={**cube.tiles, **vector.tiles})
