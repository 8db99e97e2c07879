"""What instructions work on: tiles in the core's buffers, and windows of global memory."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from tilewise.pto import context
from tilewise.pto.context import compile_error, fault
from tilewise.pto.hardware import ALIGNMENT, BOX_ROWS, DTYPES, BLayout, Layout, TileType, dtype_name
from tilewise.pto.records import TileRegion, Window, format_shape

DYNAMIC = -1
"""For a tile's valid rows or columns: `SetValidShape` will give them."""


def as_integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise compile_error(f"{what} must be an integer, not {type(value).__name__}.") from None


class Tile:
    """A rectangle in one of the core's buffers.

    `rows` × `cols` is its capacity, which fixes the bytes that it takes. Instructions work on its valid
    region, the rectangle at its top left. Reports call it by its variable's name, unless it is given one.
    """

    def __init__(
        self,
        loc: TileType,
        dtype: Any,
        rows: int,
        cols: int,
        layout: BLayout = BLayout.RowMajor,
        valid_rows: int | None = None,
        valid_cols: int | None = None,
        *,
        name: str | None = None,
    ) -> None:
        self._state = context.current("Tile")
        if not isinstance(loc, TileType) or not isinstance(layout, BLayout):
            advice = "As in Tile(TileType.Vec, float, 16, 64, BLayout.RowMajor, valid_rows, valid_cols)."
            problem = "a tile starts with its TileType, and its fifth argument is a BLayout."
            raise compile_error(problem, advice)
        try:
            self.dtype = dtype_name(dtype)
        except TypeError as error:
            raise compile_error(str(error)) from None
        self.loc, self.layout, self.name = loc, layout, name
        self.rows, self.cols = as_integer(rows, "A tile's rows"), as_integer(cols, "A tile's columns")
        self.nbytes = self.rows * self.cols * DTYPES[self.dtype].itemsize
        self._check_capacity()
        self._serial = next(self._state.serials)
        self._address: int | None = None
        rows = self.rows if valid_rows is None else valid_rows
        cols = self.cols if valid_cols is None else valid_cols
        self._set_valid(rows, cols, allowed=DYNAMIC)

    def _check_capacity(self) -> None:
        across = ALIGNMENT // DTYPES[self.dtype].itemsize
        unit = {
            TileType.Vec: (1, across) if self.layout == BLayout.RowMajor else (across, 1),
            TileType.Mat: (1 if self.rows == 1 else BOX_ROWS, across),  # One row is a bias on its way.
            TileType.Bias: (1, across),
            TileType.Right: (across, BOX_ROWS),
            TileType.Acc: (BOX_ROWS, BOX_ROWS),
        }.get(self.loc, (BOX_ROWS, across))
        text = f"a {self.loc.name} tile of {self.rows:,} × {self.cols:,} {self.dtype}"
        if self.rows < 1 or self.cols < 1:
            raise compile_error(f"{text} holds nothing.", "A capacity is at least 1 × 1.")
        if self.loc == TileType.Bias and self.rows > 1:
            raise compile_error(f"{text} has too many rows.", "A bias is one row.")
        if self.rows % unit[0] or self.cols % unit[1]:
            rows, cols = (-(-n // step) * step for n, step in zip((self.rows, self.cols), unit, strict=True))
            problem = f"{text} is misaligned: its capacity must be a multiple of {unit[0]} × {unit[1]}."
            advice = f"Make it {rows:,} × {cols:,}, with a valid region of {self.rows:,} × {self.cols:,}."
            raise compile_error(problem, advice)
        if self.nbytes > (size := self._state.target.sizes[self.loc]):
            problem = f"{text} is too large: it takes {self.nbytes:,} bytes, and {self.loc} has {size:,}."
            raise compile_error(problem, "Use a smaller tile, and loop.")

    def _set_valid(self, rows: int, cols: int, allowed: int = 1) -> None:
        valid = as_integer(rows, "A tile's valid rows"), as_integer(cols, "A tile's valid columns")
        capacity = self.rows, self.cols
        if not all(n == allowed or 1 <= n <= limit for n, limit in zip(valid, capacity, strict=True)):
            problem = (
                f"a valid region of {format_shape(valid)} must be at least 1 × 1, "
                f"and at most the tile's capacity of {format_shape(capacity)}."
            )
            raise fault("shape", problem, "Take the smaller of the capacity and what is left to do.")
        self._valid = valid

    def SetValidShape(self, rows: int, cols: int) -> None:
        """Sets the valid region for the instructions issued from now on.

        Args:
            rows: From 1 to the tile's capacity.
            cols: From 1 to the tile's capacity.
        """
        self._set_valid(rows, cols)

    def GetValidRow(self) -> int:
        """Returns the valid region's number of rows."""
        return self._valid[0]

    def GetValidCol(self) -> int:
        """Returns the valid region's number of columns."""
        return self._valid[1]

    def _no_operators(self, *_: object) -> NoReturn:
        advice = "Each operation is an instruction, with its result first: TADD(c, a, b) for c = a + b."
        raise compile_error("a tile cannot be used in an expression.", advice)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _no_operators
    __truediv__ = __rtruediv__ = __pow__ = __matmul__ = __neg__ = _no_operators

    def _label(self) -> str:
        if self.name is None:
            self.name = context.variable_name(self) or f"tile {self._serial}"
        return self.name

    def _assign(self, offset: Any) -> None:
        if self._state.auto:
            return
        offset, target = as_integer(offset, "A tile's address"), self._state.target
        end = offset + self.nbytes
        if offset % ALIGNMENT:
            problem = (
                f"{self._label()} is misaligned: its address, {offset:,}, is no multiple of {ALIGNMENT}."
            )
            raise fault("misaligned", problem, "An address counts bytes, not elements.")
        if offset < 0 or end > target.sizes[self.loc]:
            problem = (
                f"{self._label()} does not fit: it would take bytes {offset:,} to {end - 1:,} of {self.loc}, "
                f"which has {target.sizes[self.loc]:,}."
            )
            raise fault("bounds", problem, "Use fewer tiles, or smaller ones.")
        if end > target.usable(self.loc):
            problem = f"{self._label()} reaches into the top of UB, which some instructions use as scratch."
            self._state.warn("scratch", problem, f"Keep tiles below byte {target.usable(self.loc):,}.")
        self._address = offset

    def _place(self) -> TileRegion:
        name = self._label()
        if self._state is not context.current("An instruction"):
            raise fault("misuse", f"{name} belongs to another core or launch.", "Declare it in the kernel.")
        if self._address is None and not self._state.auto:
            advice = f"Call TASSIGN({name}, address) first, or use auto mode."
            raise fault("misuse", f"{name} has no address in {self.loc}.", advice)
        if DYNAMIC in self._valid:
            advice = f"Call {name}.SetValidShape(rows, cols) first."
            raise fault("shape", f"{name} has a dynamic valid region, which nothing has set.", advice)
        return TileRegion(
            buffer=self.loc.value,
            name=name,
            start=self._address or 0,
            size=self.nbytes,
            dtype=self.dtype,
            capacity=(self.rows, self.cols),
            valid=self._valid,
            tile=self._serial,
            column_major=self.loc == TileType.Vec and self.layout == BLayout.ColMajor,
        )


class _CubeTile(Tile):
    _loc: TileType

    def __init__(
        self,
        dtype: Any,
        rows: int,
        cols: int,
        valid_rows: int | None = None,
        valid_cols: int | None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(self._loc, dtype, rows, cols, BLayout.RowMajor, valid_rows, valid_cols, name=name)


class TileLeft(_CubeTile):
    """The left operand of a matrix product, in L0A."""

    _loc = TileType.Left


class TileRight(_CubeTile):
    """The right operand of a matrix product, in L0B."""

    _loc = TileType.Right


class TileAcc(_CubeTile):
    """The result of a matrix product, in L0C."""

    _loc = TileType.Acc


@dataclass(frozen=True)
class Pointer:
    """What a kernel receives for a tensor. Adding an integer moves it by so many elements.

    It holds no data: only TLOAD can read global memory.
    """

    name: str
    dtype: str
    elements: int
    offset: int = 0

    def __add__(self, elements: int) -> Pointer:
        return replace(self, offset=self.offset + as_integer(elements, "What is added to a pointer"))

    __radd__ = __add__

    def __sub__(self, elements: int) -> Pointer:
        return self + -as_integer(elements, "What is taken from a pointer")


def Shape(*extents: int) -> tuple[int, ...]:
    """Returns the shape of a global tensor.

    Args:
        *extents: Up to five, with rows and columns last. Those left out at the front are 1.
    """
    return _pad_to_five(extents, "A Shape")


def Stride(*steps: int) -> tuple[int, ...]:
    """Returns the strides of a global tensor.

    Args:
        *steps: Up to five, in elements, with those of rows and columns last.
    """
    return _pad_to_five(steps, "A Stride")


def _pad_to_five(numbers: Any, what: str) -> tuple[int, ...]:
    if not isinstance(numbers, tuple | list) or not 1 <= len(numbers) <= 5:
        raise compile_error(f"{what.lower()} has one to five integers, as in Shape(rows, cols).")
    return (1,) * (5 - len(numbers)) + tuple(as_integer(one, f"{what}'s entry") for one in numbers)


class GlobalTensor:
    """A window of global memory. With no stride it is dense; part of a matrix needs the matrix's strides."""

    def __init__(
        self,
        pointer: Pointer,
        shape: tuple[int, ...],
        stride: tuple[int, ...] | None = None,
        layout: Layout = Layout.ND,
    ) -> None:
        self._assign(pointer)
        self.shape = _pad_to_five(shape, "A Shape")
        _, b, c, rows, cols = self.shape
        dense = (
            b * c * rows * cols,
            c * rows * cols,
            rows * cols,
            *((1, rows) if layout == Layout.DN else (cols, 1)),
        )
        self.stride = dense if stride is None else _pad_to_five(stride, "A Stride")
        if min(self.shape) < 1 or min(self.stride) < 0:
            problem = (
                f"a global tensor cannot have shape {tuple(shape)} and strides {self.stride[-len(shape) :]}."
            )
            raise fault("shape", problem, "Extents are at least 1, and strides at least 0.")
        if layout == Layout.DN and self.stride[-2] != 1 and rows > 1:
            problem = (
                f"in Layout.DN a column's elements are adjacent, but their stride is {self.stride[-2]:,}."
            )
            raise compile_error(problem, "Write Stride(1, column_stride).")
        if layout != Layout.DN and self.stride[-1] != 1 and cols > 1:
            problem = f"the elements of a row must be adjacent, but their stride is {self.stride[-1]:,}."
            raise compile_error(problem, "Write Stride(row_stride, 1). For a transpose, also pass Layout.DN.")

    def _assign(self, pointer: Any) -> None:
        if not isinstance(pointer, Pointer):
            problem = f"a global tensor needs a pointer, not {type(pointer).__name__}."
            raise compile_error(problem, "Use one of the kernel's tensor parameters, plus an offset.")
        self.pointer = pointer

    def _place(self) -> Window:
        pointer = self.pointer
        window = Window(pointer.name, pointer.offset, self.shape, self.stride, pointer.dtype)
        if window.start < 0 or window.last >= pointer.elements:
            problem = (
                f"out of bounds: this window runs from {window.name}[{window.start:,}] to "
                f"{window.name}[{window.last:,}], but that tensor has {pointer.elements:,} elements."
            )
            advice = "At the tail, shrink both the window's Shape and the tile's valid region."
            raise fault("bounds", problem, advice)
        return window


def TASSIGN(operand: Tile | GlobalTensor, where: int | Pointer) -> None:
    """Places a tile in its buffer, or points a global tensor elsewhere. It moves no data.

    Args:
        operand: A tile or a global tensor.
        where: A byte offset for a tile, or a pointer for a global tensor.
    """
    if not isinstance(operand, Tile | GlobalTensor):
        raise compile_error(f"TASSIGN takes a tile or a global tensor, not {type(operand).__name__}.")
    operand._assign(where)
