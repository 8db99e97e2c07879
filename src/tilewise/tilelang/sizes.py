"""Sizes that are not known until a launch, and the declarations of tensors that use them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tilewise.tilelang import dtypes
from tilewise.tilelang.errors import LaunchRefused

Sizes = Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Size:
    """A size from `T.const` or `T.dynamic`, or a formula of such sizes."""

    evaluate: Callable[[Sizes], Any]
    name: str = ""
    """Empty for a formula."""
    is_constant: bool = False
    """Whether it is compiled in."""

    @classmethod
    def named(cls, name: str, is_constant: bool = False) -> Size:
        def look_up(sizes: Sizes) -> int:
            if name not in sizes:
                raise LaunchRefused(f"{name} is in no tensor's shape, so its value is unknown.")
            return sizes[name]

        return cls(look_up, name, is_constant)

    def __repr__(self) -> str:
        return self.name or "a formula of sizes"

    __hash__ = object.__hash__


def evaluate(value: Any, sizes: Sizes) -> Any:
    """Returns the number that a `Size` stands for. Anything else is itself."""
    return value.evaluate(sizes) if isinstance(value, Size) else value


def takes_sizes(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function return a `Size` when it is given one."""

    @functools.wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        if any(type(one) is Size for one in args):
            return Size(lambda sizes: function(*(evaluate(one, sizes) for one in args), **kwargs))
        return function(*args, **kwargs)

    return apply


def _add_operators() -> None:
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift", "and", "or"):
        apply = takes_sizes(getattr(operator, f"__{name}__"))
        setattr(Size, f"__{name}__", apply)
        setattr(Size, f"__r{name}__", lambda self, other, apply=apply: apply(other, self))
    for name in ("neg", "lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Size, f"__{name}__", takes_sizes(getattr(operator, name)))


_add_operators()


class Tensor:
    """Declares a tensor's shape and dtype, as `T.Tensor((M, N), T.float32)` or `T.Tensor[[M, N], ...]`."""

    def __init__(self, shape: Any, dtype: Any = "float32", strides: Any = None) -> None:
        self.shape, self.dtype = as_shape(shape), dtypes.dtype(dtype)
        self.strides = None if strides is None else tuple(strides)
        """None for a contiguous tensor."""

    def __class_getitem__(cls, key: Any) -> Tensor:
        return cls(*key) if isinstance(key, tuple) and isinstance(key[0], tuple | list) else cls(key)


def StridedTensor(shape: Any, strides: Any, dtype: Any = "float32") -> Tensor:
    return Tensor(shape, dtype, strides)


def as_shape(shape: Any) -> tuple[Any, ...]:
    """Returns a sequence of sizes, or one size, as a tuple."""
    return tuple(shape) if isinstance(shape, tuple | list) else (shape,)
