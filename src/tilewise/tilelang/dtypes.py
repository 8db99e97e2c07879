"""TileLang's dtypes, and its rules for mixing them. Floats under 32 bits are held as rounded fp32."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tilewise.core import unwritten
from tilewise.tilelang.errors import NotModelled

NAMES = (
    *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
ALIASES = {"float": "float32", "half": "float16", "double": "float64", "int": "int32", "long": "int64"}

Array = NDArray[Any]


class DType(str):
    """A dtype is its name, as in TileLang. Calling it converts a value."""

    cast: ClassVar[Callable[[Any, DType], Any]]
    """Set by the module that defines values."""

    def __init__(self, name: str) -> None:
        self.is_float = "float" in name
        self.bits = 8 if name == "bool" else int(re.findall(r"\d+", name)[0])
        self.itemsize = self.bytes = self.bits // 8
        self.is_narrow = self.is_float and self.bits < 32
        self.numpy = np.dtype("float32" if self.is_narrow else str(name))
        """What holds its values."""
        self.short_name = "int1" if name == "bool" else name.replace("bfloat", "bf").replace("float", "fp")
        """As a trace spells it."""

    def __call__(self, value: Any) -> Any:
        return DType.cast(value, self)

    def __repr__(self) -> str:
        return f"dtype('{self}')"

    def as_torch(self) -> Any:
        """Returns torch's dtype of the same name."""
        import torch

        return getattr(torch, self)

    def convert(self, values: Any) -> Array:
        """Returns the values rounded to this dtype."""
        held: Array = np.asarray(values).astype(self.numpy, copy=False)
        return self.from_memory(self.to_memory(held)) if self.is_narrow else held

    def to_memory(self, values: Array) -> Array:
        """Returns values as memory holds them, which for a narrow float is as integers."""
        if not self.is_narrow:
            return values
        import torch

        if self.bits == 8:  # A GPU's conversion to fp8 saturates.
            values = np.clip(values, *self.limits)
        narrow = torch.from_numpy(np.array(values, np.float32)).to(self.as_torch())
        return narrow.view(getattr(torch, f"int{self.bits}")).numpy()

    def from_memory(self, stored: Array) -> Array:
        """Undoes `to_memory`."""
        if not self.is_narrow:
            return stored
        import torch

        return torch.from_numpy(np.asarray(stored)).view(self.as_torch()).float().numpy()

    @property
    def limits(self) -> tuple[Any, Any]:
        """The least and the greatest finite value."""
        import torch

        if self == "bool":
            return False, True
        info = (torch.finfo if self.is_float else torch.iinfo)(self.as_torch())
        return info.min, info.max

    def junk(self, size: int) -> Array:
        """Returns values that show when they are used: a NaN that no arithmetic makes, or a huge integer."""
        if self.is_float:
            return np.full(size, unwritten.WORD, np.uint32).view(np.float32).astype(self.numpy, copy=False)
        return np.full(size, self.limits[1], self.numpy)


def dtype(given: Any) -> DType:
    """Returns the dtype for a name, or for a dtype of TileLang's or torch's, or for `int` or `float`."""
    if type(given) is DType:
        return given
    name = getattr(given, "__name__", None) or str(given).removeprefix("torch.")
    return _named(ALIASES.get(name, name))


@functools.cache
def _named(name: str) -> DType:
    if name not in NAMES:
        raise NotModelled(f"Tilewise's model of TileLang has no dtype {name}. It has {', '.join(NAMES)}.")
    return DType(name)


BOOL, INT32, INT64, FLOAT32 = map(dtype, ("bool", "int32", "int64", "float32"))


def promote(a: DType, b: DType) -> DType:
    """Returns the dtype in which TileLang combines two others."""
    if a is b:
        return a
    return max(a, b, key=lambda d: (d.is_float, d is not BOOL, d.bits, d.startswith(("uint", "float"))))


def is_junk(values: Array) -> Array:
    """Returns True for each NaN that came from `DType.junk`, and not from arithmetic such as 0 / 0."""
    payload = np.asarray(values, np.float32).view(np.uint32) & 0x3FFFFF
    return np.asarray(np.isnan(values) & (payload != 0))
