"""`generate`, and the operator that it returns."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewise.pto import instruction_lists
from tilewise.pto.generator import builder, cpp, explanation, runner
from tilewise.pto.generator.explanation import InstructionCard, PlainText
from tilewise.pto.generator.formula import FormulaTree
from tilewise.pto.generator.lowering import lower
from tilewise.pto.generator.parser import parse
from tilewise.pto.generator.product import split
from tilewise.pto.generator.program import Size, TileProgram
from tilewise.pto.hardware import DTYPES, MAX_L1_PITCH
from tilewise.pto.records import Array, Run

if TYPE_CHECKING:
    from tilewise.pto.generator.check import CheckReport

_TILES = {"float": Size(64, 64), "half": Size(16, 256)}
_ROW_TILES = {"float": Size(8, 1024), "half": Size(16, 1024)}
_PRODUCT_TILES = {"float": Size(64, 64, 64), "half": Size(128, 128, 64)}
_FLAT_TILE = Size(1, 4096)
"""For a vector, and for rows that are too long for the default."""
_COLUMN_ROWS = 16
"""A column of this many rows fills whole blocks in either dtype."""
_NORMS = ("mean", "var", "std", "rmsnorm", "layernorm")
_MAX_SIDE = 65536


class Operator:
    """A formula as tile instructions. It prints as the four steps, and runs when it is called."""

    def __init__(self, formula: FormulaTree, tile: Sequence[int] | None) -> None:
        self._formula = formula
        self.name, self.inputs = formula.name, formula.inputs
        product, rest = split(formula)
        self._given_tile = None if tile is None else _as_size(tile, product is not None)
        self._lookups: dict[str, str] = {}
        if product:
            first = "TMATMUL_BIAS, which adds the bias too," if product.bias else "TMATMUL"
            self._lookups["@"] = f"{first} for the first step along the depth, and TMATMUL_ACC for the rest"
            if product.left.transposed or product.right.transposed:
                self._lookups["transpose"] = "no instruction: the load into L1 reads it as Layout::DN"
        # A norm's rows are long, so its list must suit a tile of one row, and a column does not.
        is_norm = bool(formula.vectors) or any(one.op in _NORMS for one in formula.root.walk())
        columns = self._given_tile.rows % _COLUMN_ROWS == 0 if self._given_tile else not is_norm
        values, lookups = lower(rest, columns) if rest else ([], {})
        self._lookups |= lookups
        self._programs = builder.build(formula, product, values)
        self._tiles = self._tiles_by_dtype()
        self._with_vectors = functools.cache(
            lambda vectors: (
                self if vectors == formula.vectors else Operator(replace(formula, vectors=vectors), tile)
            )
        )

    @property
    def _program(self) -> TileProgram:
        return self._programs["float"]

    def _tiles_by_dtype(self) -> dict[str, Size]:
        program, given, each = self._program, self._given_tile, self._programs.items()
        if given:
            if problem := program.tile_problem(given, "float"):
                raise ValueError(f"That tile will not do. {problem}")
            return {dtype: given for dtype, own in each if not own.tile_problem(given, dtype)}
        wanted = _PRODUCT_TILES if program.is_product else _ROW_TILES if program.whole_rows else _TILES
        return {dtype: own.shrink_tile(wanted[dtype], dtype) for dtype, own in each}

    @property
    def lookup(self) -> PlainText:
        """Step 1: what the instruction reference has for each operation."""
        return explanation.lookup(self._formula, self._program, self._lookups)

    @property
    def instructions(self) -> PlainText:
        """Step 2: the instructions, and the tiles that they use."""
        return explanation.instructions(self._programs, self._tiles, self._flat_tile("float"))

    @property
    def cards(self) -> tuple[InstructionCard, ...]:
        """Step 3: each instruction explained, in dataflow order."""
        return explanation.cards(self._program)

    def cpp(self, sync: str = "events") -> PlainText:
        """Returns step 4: the C++ source.

        Args:
            sync: `events`, or `flags` for flags and barriers.
        """
        instances = list(self._tiles.items())
        for dtype in self._tiles if self._program.whole_rows else ("float",):
            instances += [(dtype, flat)] if (flat := self._flat_tile(dtype)) else []
        programs = {dtype: self._programs[dtype] for dtype in self._tiles}
        return PlainText(cpp.emit_source(self._formula, programs, list(dict.fromkeys(instances)), sync))

    @property
    def listing(self) -> PlainText:
        """The one list behind all of these, with its loops, flags and barriers."""
        return PlainText(instruction_lists.listing(self._program.items))

    def steps(self, sync: str = "events") -> dict[str, str]:
        """Returns all four steps, by their headings.

        Args:
            sync: As for `cpp`.
        """
        return {
            "Step 1. Look up the operations": self.lookup,
            "Step 2. List the instructions": self.instructions,
            "Step 3. Explain them, in dataflow order": "\n\n".join(map(repr, self.cards)),
            "Step 4. Emit the C++": self.cpp(sync),
        }

    def __repr__(self) -> str:
        return format_sections(self.steps())

    def check(self, seed: int = 0) -> CheckReport:
        """Checks it on the tile machine against the formula's true value, with tails and awkward inputs.

        Args:
            seed: For the random inputs.
        """
        from tilewise.pto.generator.check import run_checks  # Only the check needs mpmath.

        wide = {
            dtype: flat
            for dtype in self._tiles
            if self._program.whole_rows and (flat := self._flat_tile(dtype))
        }
        return run_checks(self._formula, self._programs, self._tiles, wide, seed)

    def __call__(self, *inputs: Any, cores: int = 1) -> Array:
        """Returns the result alone. It takes the arguments of `run`."""
        return self.run(*inputs, cores=cores)[0]

    def run(self, *inputs: Any, cores: int = 1) -> tuple[Array, Run]:
        """Runs it on the tile machine, and returns the result and the record of the run.

        Args:
            *inputs: Arrays or tensors, in the order of `inputs`. It works in half if they all are in half.
                One that has a single row, where the others have more, is shared by all the rows.
            cores: How many cores share the tiles.
        """
        if len(inputs) != len(self.inputs):
            wanted = ", ".join(self.inputs)
            raise TypeError(f"{self.name} takes ({wanted}), but was given {len(inputs)} inputs.")
        arrays = [_as_array(name, one) for name, one in zip(self.inputs, inputs, strict=True)]
        size, shape, vectors = self._problem_size(dict(zip(self.inputs, arrays, strict=True)))
        own = self._with_vectors(vectors)
        all_half = all(one.dtype == np.float16 for one in arrays)
        dtype = "half" if all_half and "half" in own._tiles else "float"
        with np.errstate(over="ignore"):
            dense = [np.ascontiguousarray(one, DTYPES[dtype]) for one in arrays]
        out, run = runner.run(
            own._programs[dtype], self.name, dense, size, own._tile_for(size, dtype), dtype, cores
        )
        return out.reshape(shape), run

    def _problem_size(self, arrays: dict[str, Array]) -> tuple[Size, tuple[int, ...], frozenset[str]]:
        """Returns the problem's size, the result's shape, and the inputs that are given as vectors."""
        program, shapes = self._program, {name: one.shape for name, one in arrays.items()}
        listed = " and ".join(map(str, shapes.values()))
        if program.is_product:
            sides = sorted(
                (one for one in program.inputs if "depth" in one.stored), key=lambda one: one.down == "depth"
            )
            a, b = (shapes.pop(one.name)[:: -1 if one.transposed else 1] for one in sides)
            if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
                wanted = (
                    " × ".join({"rows": "m", "cols": "n", "depth": "k"}[axis] for axis in one.stored)
                    for one in sides
                )
                raise ValueError(f"A product takes matrices of {' and '.join(wanted)}, not {listed}.")
            size, whole = Size(a[0], b[1], a[1]), (a[0], b[1])
            if (pitch := max(map(size.along, program.pitches))) > MAX_L1_PITCH:
                raise ValueError(
                    f"A row of a product's input has at most {MAX_L1_PITCH:,} elements, not {pitch:,}: "
                    "a load into L1 keeps that pitch in 16 bits."
                )
        else:
            whole = max(shapes.values(), key=lambda shape: (math.prod(shape), len(shape)))
            size = Size(math.prod(whole[:-1]), whole[-1])
        if not all(shape in (whole, (size.cols,), (1, size.cols)) for shape in shapes.values()):
            raise ValueError(
                f"The inputs must have one shape, or be vectors as long as its rows, not {listed}."
            )
        vectors = frozenset(name for name, shape in shapes.items() if shape != whole)
        result = (*whole[:-1], 1 if program.output.across == "one" else size.cols)
        return size, result, self._formula.vectors if size.rows == 1 else vectors

    def _flat_tile(self, dtype: str) -> Size | None:
        """Returns a tile of one row, if the choice is free."""
        free = not (self._given_tile or self._program.is_product) and self._program.column_rows("float") == 1
        return self._programs[dtype].shrink_tile(_FLAT_TILE, dtype) if free else None

    def _tile_for(self, size: Size, dtype: str) -> Size:
        tile = self._tiles[dtype]
        if size.cols > tile.cols if self._program.whole_rows else size.rows == 1:
            tile = self._flat_tile(dtype) or tile
        if self._program.whole_rows and size.cols > tile.cols:
            wide = (1, -(-size.cols // 16) * 16)
            try:
                Operator(self._formula, wide)
                advice = f"Generate the operator with tile={wide}."
            except ValueError:
                advice = "No tile of that width fits in UB."
            raise ValueError(
                f"A row must fit in one tile, which has {tile.cols:,} columns, but it has {size.cols:,}. "
                f"{advice}"
            )
        return tile


def _as_size(tile: Sequence[int], product: bool) -> Size:
    sides = ("rows", "columns", "depth")[: 2 + product]
    if not (
        isinstance(tile, Sequence)
        and len(tile) == len(sides)
        and all(isinstance(side, numbers.Integral) and 1 <= side <= _MAX_SIDE for side in tile)
    ):
        raise ValueError(f"This operator's tile is {' × '.join(sides)}, each from 1 to {_MAX_SIDE:,}.")
    return Size(*map(int, tile))


def _as_array(name: str, given: Any) -> Array:
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if str(given.dtype) == "torch.bfloat16" else given  # NumPy has no bfloat16.
    array = np.atleast_1d(given)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    if not array.size:
        raise ValueError(f"{name} is empty, and a tile has at least one element.")
    return array


def format_sections(sections: dict[str, str]) -> str:
    return "\n\n".join(f"{title}\n{'=' * len(title)}\n{text.rstrip()}" for title, text in sections.items())


def generate(formula: str, tile: Sequence[int] | None = None) -> Operator:
    """Turns a formula into PTO instructions. Raises FormulaError, with a position, if it cannot.

    Args:
        formula: A formula, or a known name such as `gelu`.
        tile: Rows and columns, and a depth for a matrix product. The default is one that fits.
    """
    return Operator(parse(formula), tile)
