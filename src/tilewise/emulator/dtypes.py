"""Triton's types, with the attributes that kernels read from them."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise.core import narrow_floats

TRITON_MAX_TENSOR_NUMEL = 2**20

# name: (NumPy type, mantissa bits, exponent bias). NumPy has no fp8e4b15, so it only has a size here.
_FLOATS: dict[str, tuple[Any, int, int]] = {
    "fp8e4b15": (np.uint8, 3, 15),
    "fp8e4nv": (narrow_floats.DTYPES["float8_e4m3fn"], 3, 7),
    "fp8e4b8": (narrow_floats.DTYPES["float8_e4m3fnuz"], 3, 8),
    "fp8e5": (narrow_floats.DTYPES["float8_e5m2"], 2, 15),
    "fp8e5b16": (narrow_floats.DTYPES["float8_e5m2fnuz"], 2, 16),
    "fp16": (np.float16, 10, 15),
    "bf16": (narrow_floats.DTYPES["bfloat16"], 7, 127),
    "fp32": (np.float32, 23, 127),
    "fp64": (np.float64, 52, 1023),
}
_INTEGERS = ["int1", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


class dtype:
    """The type of one lane."""

    class SIGNEDNESS(enum.Enum):
        SIGNED = 0
        UNSIGNED = 1

    element_ty: dtype

    def __init__(self, name: str) -> None:
        self.name = name
        if name in _FLOATS:
            numpy_type, self.fp_mantissa_width, self.exponent_bias = _FLOATS[name]
        elif name in _INTEGERS or name == "void":
            numpy_type = np.bool_ if name in ("int1", "void") else name
        else:
            raise ValueError(f"Triton has no dtype called {name!r}")
        self.numpy: np.dtype[Any] = np.dtype(numpy_type)
        self.primitive_bitwidth = {"int1": 1, "void": 0}.get(name, self.numpy.itemsize * 8)
        self.itemsize = self.primitive_bitwidth // 8
        if name in _INTEGERS:
            self.int_bitwidth = self.primitive_bitwidth
            self.int_signedness = self.SIGNEDNESS["SIGNED" if self.is_int_signed() else "UNSIGNED"]

    def __getattr__(self, attribute: str) -> Callable[[], bool]:
        """Provides `is_fp16()`, `is_int32()` and the rest: one test for each dtype."""
        name = attribute.removeprefix("is_")
        if name != attribute and (name in _FLOATS or name in _INTEGERS):
            return lambda: self.name == name
        raise AttributeError(f"{vars(self).get('name')} has no attribute {attribute!r}")

    def is_floating(self) -> bool:
        return self.name in _FLOATS

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def is_standard_floating(self) -> bool:
        return self.is_floating() and not self.is_fp8()

    def is_int(self) -> bool:
        return self.name in _INTEGERS

    def is_int_signed(self) -> bool:
        return self.name.startswith("int") and self.name != "int1"

    def is_int_unsigned(self) -> bool:
        return self.is_int() and not self.is_int_signed()

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return self.name.startswith("const_")

    def get_int_min_value(self) -> int:
        return -(1 << self.int_bitwidth - 1) if self.is_int_signed() else 0

    def get_int_max_value(self) -> int:
        return (1 << self.int_bitwidth - self.is_int_signed()) - 1

    @property
    def scalar(self) -> dtype:
        return self.element_ty if self.is_block() else self

    def __eq__(self, other: object) -> bool:
        other = getattr(other, "value", other)
        return isinstance(other, dtype) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


class pointer_type(dtype):
    def __init__(self, element_ty: dtype, address_space: object = 1, const: bool = False) -> None:
        if not isinstance(element_ty, dtype):
            raise TypeError(f"a pointer's element type must be a dtype, not {element_ty!r}")
        self.element_ty, self.address_space, self.const = element_ty, address_space, const
        self.name = f"{'const_' if const else ''}pointer<{element_ty}>"
        self.numpy = np.dtype(np.int64)


class block_type(dtype):
    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty, self.shape = element_ty, tuple(shape)
        self.numel = math.prod(shape)
        self.name = f"{element_ty}{list(shape)}"


void = dtype("void")
int1, int8, int16, int32, int64, uint8, uint16, uint32, uint64 = map(dtype, _INTEGERS)
float8e4b15, float8e4nv, float8e4b8, float8e5, float8e5b16, float16, bfloat16, float32, float64 = map(
    dtype, _FLOATS
)
pi32_t = pointer_type(int32)

FROM_NUMPY = {dtype(name).numpy: dtype(name) for name in [*_FLOATS, *_INTEGERS] if name != "fp8e4b15"}


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return int1 if bitwidth == 1 else dtype(f"{'' if signed else 'u'}int{bitwidth}")
