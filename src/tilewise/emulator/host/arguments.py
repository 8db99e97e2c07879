"""Specialisation: which arguments are compile-time constants, and which types the others get."""

import functools
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilewise.emulator import dtypes
from tilewise.emulator.constants import ConstexprFunction
from tilewise.emulator.frontend.names import normalize
from tilewise.emulator.frontend.source import JitSource
from tilewise.emulator.frontend.structure import from_python, rebuild_tuple
from tilewise.emulator.host import tensors
from tilewise.emulator.ir import Refusal

_ANNOTATIONS = {
    "int": "int32", "bool": "int1", "float": "fp32", "i32": "int32", "i64": "int64", "u32": "uint32",
    "u64": "uint64", "float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64",
    **{dtype.name: dtype.name for dtype in dtypes.FROM_NUMPY.values()},
}  # fmt: skip


@dataclass(frozen=True)
class KernelParam:
    """One parameter of a kernel, with the attributes of Triton's class of this name."""

    num: int
    name: str
    annotation: str
    default: Any
    do_not_specialize: bool

    @property
    def is_constexpr(self) -> bool:
        return "constexpr" in self.annotation

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty


def parameters(source: JitSource, do_not_specialize: Sequence[int | str]) -> list[KernelParam]:
    def text(annotation: Any) -> str:
        return getattr(annotation, "__name__", str(annotation)).rsplit(".", 1)[-1]

    return [
        KernelParam(
            num, name, text(p.annotation), p.default, num in do_not_specialize or name in do_not_specialize
        )
        for num, (name, p) in enumerate(source.signature.parameters.items())
    ]


@dataclass(frozen=True, eq=False)
class RunTimeArg:
    """An argument that the compiled kernel receives at each launch."""

    name: str
    dtype: dtypes.dtype
    value: Any

    @property
    def is_aligned(self) -> bool:
        """Whether it is an address or an integer that is a multiple of 16, as the compiler is told."""
        if self.dtype.is_ptr():
            return tensors.address_of(self.value) % 16 == 0
        return self.dtype.is_int() and not self.dtype.is_bool() and self.value % 16 == 0


@dataclass(frozen=True, eq=False)
class HostDescriptor:
    """A tensor descriptor that was made on the host."""

    parts: tuple[Any, ...]
    """The arguments of `tl.make_tensor_descriptor`."""


def as_tensor(name: str, value: Any) -> Any:
    """Returns an argument, or the tensor behind it if it has only `data_ptr()` and `dtype`."""
    if type(value) is int or tensors.is_tensor(value) or not hasattr(value, "data_ptr"):
        return value
    if not hasattr(value, "dtype") or (found := tensors.pointed_into(value)) is None:
        raise Refusal(f"{name} needs a dtype, and a data_ptr() that points into some torch tensor")
    return found


def specialise(parameter: KernelParam, value: Any) -> Any:
    """Returns an argument as the compiler sees it: a constant, or run-time values with their types."""
    if not parameter.is_constexpr:
        return _specialise(parameter, parameter.name, value)
    if tensors.is_tensor(value):
        raise Refusal(
            f"{parameter.name} is marked tl.constexpr, but was given a tensor", "Check the arguments' order."
        )
    return from_python(normalize(value), is_global=False)


def _specialise(parameter: KernelParam, name: str, value: Any) -> Any:
    if tensors.is_tensor(value):
        element = tensors.element_type(value)
        return RunTimeArg(name, dtypes.pointer_type(element, const=parameter.annotation == "const"), value)
    if isinstance(value, int | float):
        return _number(parameter, name, value)
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", None)
        names = [f"{name}.{fields[i]}" if fields else f"{name}[{i}]" for i in range(len(value))]
        return rebuild_tuple(value, map(functools.partial(_specialise, parameter), names, value))
    if type(value).__name__ == "TensorDescriptor":
        shape = tuple(RunTimeArg(f"{name}.shape[{i}]", dtypes.int32, n) for i, n in enumerate(value.shape))
        strides = tuple(
            RunTimeArg(f"{name}.strides[{i}]", dtypes.int64, n) for i, n in enumerate(value.strides[:-1])
        )
        base = _specialise(parameter, name, value.base)
        return HostDescriptor((base, shape, (*strides, 1), tuple(value.block_shape), value.padding))
    normalized = normalize(value)
    is_function = isinstance(normalized, JitSource | ConstexprFunction)
    if value is None or type(value).__name__ == "constexpr" or is_function:
        return normalized
    if isinstance(value, list):
        fix = "Pass a tuple, or a tensor."
    elif type(value).__module__ == "numpy":
        fix = "Convert it with int() or float()."
    else:
        fix = f"Mark the parameter as {parameter.name}: tl.constexpr."
    raise Refusal(f"a kernel cannot take {type(value).__name__} as its run-time argument {name}", fix)


def _number(parameter: KernelParam, name: str, value: float) -> Any:
    if annotated := _ANNOTATIONS.get(parameter.annotation):
        dtype = dtypes.dtype(annotated)
        if dtype.is_int() and isinstance(value, float):
            raise Refusal(f"{name} is annotated as {dtype}, but was given {value}")
        return RunTimeArg(name, dtype, value)
    if isinstance(value, bool | float):
        return RunTimeArg(name, dtypes.int1 if isinstance(value, bool) else dtypes.float32, value)
    if value == 1 and not parameter.do_not_specialize:
        return 1
    for dtype in (dtypes.int32, dtypes.int64, dtypes.uint64):
        if dtype.get_int_min_value() <= value <= dtype.get_int_max_value():
            return RunTimeArg(name, dtype, value)
    raise Refusal(f"{name} is {value}, which does not fit in 64 bits")


def key_of(value: Any, found: list[RunTimeArg]) -> Any:
    """Returns the cache key of a specialised argument, and appends its run-time parts to `found`."""
    if isinstance(value, RunTimeArg):
        found.append(value)
        return value.dtype.name
    if isinstance(value, tuple | HostDescriptor):
        items = value.parts if isinstance(value, HostDescriptor) else value
        return type(value), *(key_of(item, found) for item in items)
    # repr keeps 1, 1.0 and True apart, and 0.0 and -0.0.
    return (value,) if isinstance(value, JitSource | ConstexprFunction) else (type(value), repr(value))
