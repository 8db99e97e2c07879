"""The parts of an Ascend AI core that a kernel can name: pipes, buffers, element types and rounding modes."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.core import narrow_floats

KIB = 1024
ALIGNMENT = 32
"""Bytes. A tile's address, and the length of its rows, are multiples of this."""
BOX_ROWS = 16
"""The cube unit works on boxes of this many rows, each `ALIGNMENT` bytes long."""
EVENT_IDS = 8
"""Flags for each ordered pair of pipes."""
MAX_L1_PITCH = 65_535
"""Elements from one row to the next, in a matrix that is loaded into L1. The hardware keeps it in 16 bits."""
ORDERED_BOXES = 10
"""The cube orders two products on one accumulator by itself only if the result has so many whole boxes."""
BIAS_BYTES = 64
"""A bias moves to the cube in pieces of this size."""
CLOCK_HZ = 1.85e9
"""The cost model's clock."""


class Pipe(enum.StrEnum):
    """A queue of instructions. The members are in the order in which data passes through them."""

    S = "S"
    MTE2 = "MTE2"
    MTE1 = "MTE1"
    M = "M"
    FIX = "FIX"
    V = "V"
    MTE3 = "MTE3"
    ALL = "ALL"


class TileType(enum.StrEnum):
    """The kind of a tile. Each value is the buffer that holds such a tile."""

    Vec = "UB"
    Mat = "L1"
    Left = "L0A"
    Right = "L0B"
    Acc = "L0C"
    Bias = "BT"


class BLayout(enum.Enum):
    """Whether a tile's rows or its columns are contiguous."""

    RowMajor = enum.auto()
    ColMajor = enum.auto()


class Layout(enum.Enum):
    """How a global tensor lies in memory: row by row (ND), or column by column (DN)."""

    ND = enum.auto()
    DN = enum.auto()


class CmpMode(enum.StrEnum):
    """What TCMP and TCMPS test."""

    EQ = "EQ"
    NE = "NE"
    LT = "LT"
    LE = "LE"
    GT = "GT"
    GE = "GE"


class RoundMode(enum.StrEnum):
    """How TCVT rounds."""

    CAST_NONE = "CAST_NONE"
    CAST_RINT = "CAST_RINT"
    CAST_ROUND = "CAST_ROUND"
    CAST_FLOOR = "CAST_FLOOR"
    CAST_CEIL = "CAST_CEIL"
    CAST_TRUNC = "CAST_TRUNC"
    CAST_ODD = "CAST_ODD"


class SaturationMode(enum.StrEnum):
    """Whether TCVT clamps a value that is out of an integer's range, or wraps it."""

    ON = "ON"
    OFF = "OFF"


DTYPES: Mapping[str, np.dtype[Any]] = {
    "half": np.dtype(np.float16),
    "float": np.dtype(np.float32),
    "bfloat16_t": narrow_floats.DTYPES["bfloat16"],
    "int8_t": np.dtype(np.int8),
    "uint8_t": np.dtype(np.uint8),
    "int16_t": np.dtype(np.int16),
    "uint16_t": np.dtype(np.uint16),
    "int32_t": np.dtype(np.int32),
    "uint32_t": np.dtype(np.uint32),
}
"""By their names in C++, which is how the rest of the machine knows them."""

_NAMES = {narrow_floats.name_of(dtype): name for name, dtype in DTYPES.items()} | {
    name: name for name in DTYPES
}


def dtype_name(dtype: Any) -> str:
    """Returns the C++ name of a NumPy or torch dtype. Python's `float` means 32 bits, as in C++."""
    dtype = narrow_floats.name_of(dtype) if isinstance(dtype, np.dtype) else dtype
    text = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    if text not in _NAMES:
        raise TypeError(f"The machine has no element type {text[:60]}. It has {', '.join(DTYPES)}.")
    return _NAMES[text]


@dataclass(frozen=True)
class Target:
    """One generation of the hardware."""

    name: str
    sizes: Mapping[str, int]
    """Bytes, by buffer."""
    scratch: int
    """Bytes at the top of UB that some instructions overwrite."""
    in_order: frozenset[Pipe]
    """The pipes on which an instruction may use an earlier one's result with no barrier between them."""

    def usable(self, buffer: str) -> int:
        return self.sizes[buffer] - (self.scratch if buffer == TileType.Vec else 0)


_SHARED = {"L1": 512 * KIB, "L0A": 64 * KIB, "L0B": 64 * KIB}
TARGETS = {
    "A3": Target("A3", {"UB": 192 * KIB, **_SHARED, "L0C": 128 * KIB, "BT": KIB}, 8 * KIB, frozenset()),
    "A5": Target("A5", {"UB": 256 * KIB, **_SHARED, "L0C": 256 * KIB, "BT": 4 * KIB}, 0, frozenset({Pipe.V})),
}
"""A2 has the buffers and the instructions of A3."""


def find_target(name: str) -> Target:
    if name not in ("A2", *TARGETS):
        raise ValueError(f"target must be 'A2', 'A3' or 'A5', not {name!r}.")
    return TARGETS["A3" if name == "A2" else name]
