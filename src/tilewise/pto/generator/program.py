"""The one instruction list, and what its names stand for. It is explained, run and printed as C++."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tilewise.pto.hardware import ALIGNMENT, BIAS_BYTES, BOX_ROWS, DTYPES, TARGETS, Pipe, TileType
from tilewise.pto.instruction_lists import Call, Item, Loop, Sync

TILES = "tile"
"""The outer loop: over a core's share of the output's tiles."""
EPILOGUE = "output tile"
"""The same loop again, for the vector unit's work after a product."""
STEPS = "step"
"""A product's inner loop: along the depth, after the first step."""

Axis = Literal["rows", "cols", "depth", "one"]
Kind = Literal[
    "full", "narrow", "column", "mask", "scratch", "staged", "transposed", "left", "right", "sums", "bias"
]
"""`narrow` and `column` hold a number for each row: in 32 bytes a row, and in a column-major column."""

_BUFFERS = {
    "staged": TileType.Mat,
    "transposed": TileType.Mat,
    "left": TileType.Left,
    "right": TileType.Right,
    "sums": TileType.Acc,
    "bias": TileType.Bias,
}


class Size(NamedTuple):
    """The extents of a tile, or of the whole problem. Only a product has a depth."""

    rows: int
    cols: int
    depth: int = 1

    def along(self, axis: Axis) -> int:
        return 1 if axis == "one" else int(getattr(self, axis))

    def shape_of(self, matrix: TileSpec | Tensor) -> tuple[int, int]:
        return self.along(matrix.down), self.along(matrix.across)


class TileSpec(NamedTuple):
    kind: Kind
    down: Axis = "rows"
    across: Axis = "cols"
    element: str = "T"
    """Its dtype in C++, where `T` is that of the inputs. For a mask, that of the tiles which it is for."""

    @property
    def buffer(self) -> TileType:
        return _BUFFERS.get(self.kind, TileType.Vec)

    def dtype(self, dtype: str) -> str:
        return "uint8_t" if self.kind == "mask" else self.element.replace("T", dtype)

    def capacity(self, tile: Size, dtype: str) -> tuple[int, int]:
        (rows, cols), unit = tile.shape_of(self), ALIGNMENT // DTYPES[self.dtype(dtype)].itemsize
        if self.kind == "column":
            return rows, 1
        cols = self.valid(tile, tile, dtype)[1] if self.kind == "mask" else cols
        return rows, -(-cols // unit) * unit

    def valid(self, valid: Size, tile: Size, dtype: str) -> tuple[int, int]:
        """Returns its valid region. A mask's spans the whole width of the tiles that it is for."""
        if self.kind == "mask":
            return valid.rows, self._replace(kind="full").capacity(tile, dtype)[1] // 8
        return valid.shape_of(self)

    def nbytes(self, tile: Size, dtype: str) -> int:
        rows, cols = self.capacity(tile, dtype)
        return rows * cols * DTYPES[self.dtype(dtype)].itemsize


class Tensor(NamedTuple):
    """A dense matrix in global memory."""

    name: str
    down: Axis = "rows"
    across: Axis = "cols"
    transposed: bool = False
    """Whether memory holds its transpose."""

    @property
    def stored(self) -> tuple[Axis, Axis]:
        """The axes of the matrix in memory."""
        return (self.across, self.down) if self.transposed else (self.down, self.across)

    @property
    def window(self) -> str:
        return f"{self.name}_gm"


@dataclass(frozen=True)
class TileProgram:
    items: Sequence[Item]
    tiles: Mapping[str, TileSpec]
    output: Tensor
    inputs: tuple[Tensor, ...]
    element: str = "T"
    """The dtype in which the vector unit computes."""

    @property
    def kernels(self) -> list[list[Item]]:
        """The items of each launch. The list waits for every pipe between two of them."""
        groups = itertools.groupby(self.items, lambda item: isinstance(item, Sync) and item.pipe == Pipe.ALL)
        return [list(items) for is_boundary, items in groups if not is_boundary]

    @property
    def pitches(self) -> list[Axis]:
        """The axes that are a row's length in a matrix which is loaded into L1."""
        staged = {call.operands[1] for call in self.calls if call.key == "TLOAD_MAT"}
        return list(
            dict.fromkeys(one.stored[1] for one in self.inputs if one.window in staged and one.down != "one")
        )

    @property
    def is_product(self) -> bool:
        return any(tile.kind == "sums" for tile in self.tiles.values())

    @property
    def whole_rows(self) -> bool:
        """Whether it reduces rows, each of which must then fit in one tile."""
        return any(tile.kind in ("narrow", "column") for tile in self.tiles.values())

    @property
    def calls(self) -> list[Call]:
        return [item for item in flatten(self.items) if isinstance(item, Call)]

    def output_dtype(self, dtype: str) -> str:
        return "float" if self.is_product else dtype

    def column_rows(self, dtype: str) -> int:
        """Returns the fewest rows that a tile can have. A column must fill whole blocks of 32 bytes."""
        sizes = (DTYPES[spec.dtype(dtype)].itemsize for spec in self.tiles.values() if spec.kind == "column")
        return ALIGNMENT // min(sizes, default=ALIGNMENT)

    def addresses(self, tile: Size, dtype: str) -> tuple[dict[str, int], dict[TileType, int]]:
        """Returns each tile's first byte, and the bytes taken in each buffer."""
        starts, ends = dict[str, int](), dict[TileType, int]()
        for name, spec in self.tiles.items():
            starts[name] = ends.get(spec.buffer, 0)
            ends[spec.buffer] = starts[name] + spec.nbytes(tile, dtype)
        return starts, ends

    def tile_problem(self, tile: Size, dtype: str) -> str | None:
        """Returns why this tile cannot be used, or None if it can."""
        unit = BOX_ROWS if self.is_product else ALIGNMENT // DTYPES[dtype].itemsize
        if self.is_product and any(side % unit for side in tile):
            return f"A product's tile has sides that are multiples of {unit}."
        if any(spec.kind == "bias" for spec in self.tiles.values()):
            unit = BIAS_BYTES // DTYPES[dtype].itemsize
        if tile.cols % unit:
            nbytes = unit * DTYPES[dtype].itemsize
            return f"A tile of {dtype} has a multiple of {unit} columns, or {nbytes} bytes."
        for buffer, taken in self.addresses(tile, dtype)[1].items():
            if taken > (room := TARGETS["A3"].usable(buffer)):
                return (
                    f"At that size the tiles take {taken:,} bytes of {buffer}, which has room for {room:,}."
                )
        return None

    def shrink_tile(self, tile: Size, dtype: str) -> Size:
        """Halves the tile until all the tiles fit: its rows first, as far as a column allows."""
        fewest = BOX_ROWS if self.is_product else self.column_rows(dtype)
        while self.tile_problem(tile, dtype):
            if tile.rows > fewest and not (self.is_product and tile.cols > max(tile.rows, 32)):
                tile = tile._replace(rows=tile.rows // 2)
            elif tile.cols > ALIGNMENT:
                tile = tile._replace(cols=tile.cols // 2)
            else:
                raise ValueError("This formula keeps too many values at once for any tile to fit in UB.")
        return tile


def flatten(items: Sequence[Item]) -> Iterator[Call | Sync]:
    for item in items:
        if isinstance(item, Loop):
            yield from flatten(item.body)
        else:
            yield item
