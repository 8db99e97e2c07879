"""Runs a program on the tile machine."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilewise import pto
from tilewise.pto.generator.graph import COLUMNS
from tilewise.pto.generator.program import EPILOGUE, STEPS, TILES, Size, TileProgram
from tilewise.pto.hardware import DTYPES, BLayout, Layout
from tilewise.pto.records import Array, Run


def run(
    program: TileProgram, name: str, inputs: Sequence[Array], size: Size, tile: Size, dtype: str, cores: int
) -> tuple[Array, Run]:
    """Runs a program on dense matrices, and returns the output and the record. Unwritten output is NaN."""
    tensors = (program.output, *program.inputs)
    addresses, _ = program.addresses(tile, dtype)
    down, across, steps = (-(-whole // part) for whole, part in zip(size, tile, strict=True))

    def kernel(**pointers: Any) -> None:
        tiles = {}
        for own, spec in program.tiles.items():
            layout = BLayout.ColMajor if spec.kind == "column" else BLayout.RowMajor
            rows, cols = spec.capacity(tile, dtype)
            tiles[own] = pto.Tile(spec.buffer, spec.dtype(dtype), rows, cols, layout, name=own)
            pto.TASSIGN(tiles[own], addresses[own])
        mine = range(pto.get_block_idx(), down * across, pto.get_block_num())

        @functools.lru_cache(maxsize=1)
        def operands(index: int, step: int) -> Mapping[str, Any]:
            first = Size(index // across * tile.rows, index % across * tile.cols, step * tile.depth)
            valid = Size(*(min(part, whole - at) for part, whole, at in zip(tile, size, first, strict=True)))
            known: dict[str, Any] = {COLUMNS: size.cols, **tiles}
            for own, spec in program.tiles.items():
                tiles[own].SetValidShape(*spec.valid(valid, tile, dtype))
            for tensor in tensors:
                top, left = (0 if axis == "one" else first.along(axis) for axis in tensor.stored)
                pitch = size.along(tensor.stored[1])
                form = (
                    (pto.Stride(1, pitch), Layout.DN)
                    if tensor.transposed
                    else (pto.Stride(pitch, 1), Layout.ND)
                )
                start = pointers[f"{tensor.name}_ptr"] + top * pitch + left
                known[tensor.window] = pto.GlobalTensor(start, valid.shape_of(tensor), *form)
            return known

        def at(trip: Mapping[str, int]) -> Mapping[str, Any]:
            number = trip.get(TILES, trip.get(EPILOGUE))
            return operands(0 if number is None else mine[number], trip.get(STEPS, -1) + 1)

        pto.issue(program.items, at, {TILES: len(mine), EPILOGUE: len(mine), STEPS: steps - 1})

    kernel.__name__ = name
    out = np.full(size.shape_of(program.output), np.nan, DTYPES[program.output_dtype(dtype)])
    arguments = {f"{tensor.name}_ptr": array for tensor, array in zip(tensors, (out, *inputs), strict=True)}
    return out, pto.kernel(kernel)[cores](**arguments)
