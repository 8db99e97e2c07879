"""Torch's dtypes: how each is stored, its limits, and which one a mix of them gives."""

import builtins
import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewise.core.float_formats import FORMATS
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing

Array = NDArray[Any]
Number = bool | int | float


class Kind(enum.IntEnum):
    """In the order of promotion."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2


class dtype:
    """`torch.dtype`."""

    __module__ = "torch"

    def __init__(self, name: str, title: str, c_name: str) -> None:
        self._name, self._title, self._c_name = name, title, c_name
        """As in `float32`, and the two names by which torch's errors know it."""
        self._format = FORMATS.get(name)
        self._stored: np.dtype[Any] = self._format.storage if self._format else np.dtype(name)
        self.itemsize: int = self._stored.itemsize
        self.is_floating_point, self.is_complex = "float" in name, False
        self.is_signed = self.is_floating_point or self._stored.kind == "i"
        self._kind = Kind.FLOAT if self.is_floating_point else Kind(name != "bool")
        self._is_narrow = self.is_floating_point and self.itemsize < 4
        """Whether its arithmetic is done in fp32."""

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


boolean = dtype("bool", "Bool", "bool")
uint8, int8 = dtype("uint8", "Byte", "uint8_t"), dtype("int8", "Char", "int8_t")
int16, int32 = dtype("int16", "Short", "int16_t"), dtype("int32", "Int", "int")
int64 = dtype("int64", "Long", "int64_t")
float16, bfloat16 = dtype("float16", "Half", "c10::Half"), dtype("bfloat16", "BFloat16", "c10::BFloat16")
float32, float64 = dtype("float32", "Float", "float"), dtype("float64", "Double", "double")
STORAGE_ONLY = (
    *(dtype(f"uint{bits}", f"UInt{bits}", f"uint{bits}_t") for bits in (16, 32, 64)),
    *(dtype(name, name.title()[:7] + name[7:], name) for name in FORMATS if name != "bfloat16"),
)
"""Torch copies and converts these, but has almost no arithmetic for them."""
ALL = (boolean, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64, *STORAGE_ONLY)
ALIASES = {"half": float16, "float": float32, "double": float64, "short": int16, "int": int32, "long": int64}
_FROM_NUMPY = {one._stored: one for one in ALL if not one._format}
_FROM_PYTHON: dict[Any, dtype] = {bool: boolean, int: int64, float: float64}
_default = [float32]


def get_default_dtype() -> dtype:
    return _default[0]


def set_default_dtype(d: dtype) -> None:
    if not checked(d).is_floating_point:
        raise TypeError("only floating-point types are supported as the default type")
    _default[0] = d


def checked(given: Any, otherwise: dtype | None = None) -> dtype:
    """Returns the dtype that an argument names. None stands for `otherwise`, or else for the default."""
    if isinstance(given, dtype):
        return given
    if given is None:
        return otherwise or _default[0]
    refuse_missing(given)
    if isinstance(given, type) and given in _FROM_PYTHON:
        return _FROM_PYTHON[given]
    raise TypeError(f"argument 'dtype' must be torch.dtype, not {type(given).__name__}")


def from_numpy(given: np.dtype[Any]) -> dtype:
    if given.kind == "c":
        raise needs_pytorch("A complex tensor")
    if given not in _FROM_NUMPY:
        raise TypeError(f"can't convert np.ndarray of type numpy.{given.type.__name__}.")
    return _FROM_NUMPY[given]


def of_number(number: Number) -> dtype:
    return boolean if isinstance(number, bool) else int64 if isinstance(number, int) else _default[0]


def decode(stored: Array, kind: dtype) -> Array:
    """Returns stored elements as numbers to compute with. Narrow floats become fp32."""
    if kind._format:
        return kind._format.decode(stored)
    return stored.astype(np.float32) if kind is float16 else stored


def encode(values: Any, kind: dtype) -> Array:
    """Returns numbers as they are stored. Like torch, it reaches a narrow float by way of fp32."""
    array = np.asarray(values)
    if array.dtype == kind._stored and not kind._format:
        return array
    with np.errstate(all="ignore"):
        if kind._is_narrow:
            array = array.astype(np.float32, copy=False)
        elif array.dtype.kind == "f" and kind._kind is Kind.INTEGER and kind.itemsize < 4:
            array = array.astype(np.int64)
        if kind._name == "float8_e4m3fn":  # Torch saturates it, where the format's own rounding gives NaN.
            array = np.clip(array, -448, 448)
        return kind._format.encode(array) if kind._format else array.astype(kind._stored, copy=False)


def rounded(values: Any, kind: dtype) -> Array:
    """Returns the numbers that `values` become in a tensor of this dtype."""
    return decode(encode(values, kind), kind)


def promote_types(type1: dtype, type2: dtype) -> dtype:
    if type1 is type2:
        return type1
    for one, other in ((type1, type2), (type2, type1)):
        if one in STORAGE_ONLY and (one.is_floating_point or not other.is_floating_point):
            family = "Float8 Types" if one.is_floating_point else "uint16, uint32, uint64 types"
            attempt = f"attempted to promote {type1._title} and {type2._title}"
            raise RuntimeError(f"Promotion for {family} is not supported, {attempt}")
    if type1._kind != type2._kind:
        return max(type1, type2, key=lambda one: one._kind)
    if type1.itemsize == type2.itemsize:
        return float32 if type1.is_floating_point else int16
    return max(type1, type2, key=lambda one: one.itemsize)


def can_cast(from_: dtype, to: dtype) -> bool:
    return from_._kind <= to._kind


def floating(kind: dtype) -> dtype:
    """Returns the dtype of a result that is never an integer."""
    return kind if kind.is_floating_point else _default[0]


def not_implemented(name: str, kind: dtype) -> NotImplementedError:
    return NotImplementedError(f"\"{name}\" not implemented for '{kind._title}'")


class finfo:
    """`torch.finfo`."""

    __module__ = "torch"

    def __init__(self, type: Any = None) -> None:
        kind = checked(type)
        if not kind.is_floating_point:
            raise TypeError(
                "torch.finfo() requires a floating point input type. Use torch.iinfo to handle 'torch.finfo'"
            )
        info: Any = kind._format or np.finfo(kind._stored)
        self.bits, self.dtype = 8 * kind.itemsize, kind._name
        self.eps, self.max, self.min = float(info.eps), float(info.max), float(info.min)
        self.tiny = self.smallest_normal = float(info.tiny)
        self.resolution = 10.0 ** -builtins.int(-np.log10(self.eps))

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        return f"finfo({', '.join(f'{name}={getattr(self, name):g}' for name in names)}, dtype={self.dtype})"


class iinfo:
    """`torch.iinfo`."""

    __module__ = "torch"

    def __init__(self, type: Any) -> None:
        kind = checked(type)
        if kind is boolean:
            raise TypeError("torch.bool is not supported by torch.iinfo")
        if kind.is_floating_point:
            raise TypeError(
                "torch.iinfo() requires an integer input type. Use torch.finfo to handle 'torch.iinfo'"
            )
        info = np.iinfo(kind._stored)
        self.bits, self.dtype, self.min, self.max = info.bits, kind._name, int(info.min), int(info.max)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
