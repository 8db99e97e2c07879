"""What elementwise operations share: type promotion, broadcasting, and the strides of the result."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.numpy_torch import dtypes, layout
from tilewise.numpy_torch.dtypes import Array, Kind
from tilewise.numpy_torch.exports import function
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.ops import views
from tilewise.numpy_torch.tensor import (
    Tensor,
    allocate,
    as_array,
    device_of,
    is_number,
    number,
    stored,
    values,
)

_PART_ELEMENTS = 2**16
TO_INVERT = "If you are trying to invert a mask, use the `~` or `logical_not()` operator instead."
_NOT_FOR_MASKS = {
    "neg": f"Negation, the `-` operator, on a bool tensor is not supported. {TO_INVERT}",
    "relu": "Boolean inputs not supported for relu",
}


def operand(value: Any) -> Any:
    """Returns an argument that must be a tensor or a number."""
    if isinstance(value, Tensor):
        return value
    if not is_number(value):
        refuse_missing(value)
        raise TypeError(f"argument must be Tensor or Number, not {type(value).__name__}")
    return number(value)


@function("result_type")
def result_type(*operands: Any) -> dtypes.dtype:
    """A scalar tensor counts only if it is of a higher kind than the others, and so in turn does a number."""
    ranks: list[list[dtypes.dtype]] = [[], [], []]
    for one in map(operand, operands):
        if isinstance(one, Tensor):
            ranks[not one.ndim].append(one.dtype)
        else:
            ranks[2].append(dtypes.of_number(one))
    return max(
        (functools.reduce(dtypes.promote_types, rank) for rank in ranks if rank), key=lambda one: one._kind
    )


def elementwise(
    compute: Callable[..., Any],
    *operands: Any,
    common: dtypes.dtype | None = None,
    result: dtypes.dtype | None = None,
    exact_scalar: bool = False,
) -> Tensor:
    """Returns `compute` of the operands' values.

    Args:
        compute: Takes one array for each operand.
        operands: Tensors and numbers.
        common: The dtype that the operands are converted to, if not the promoted one.
        result: The result's dtype, if not `common`.
        exact_scalar: Whether a last operand that is one number keeps fp32 beside narrow floats.
    """
    operands = tuple(map(operand, operands))
    common = common or result_type(*operands)
    layouts = [(one.shape, one._strides) if isinstance(one, Tensor) else ((), ()) for one in operands]
    shape = layout.broadcast(*(own for own, _ in layouts))
    for at, one in enumerate(operands):
        if isinstance(one, Tensor) and one.dtype is not common and result is None:
            layouts[at] = one.shape, layout.preserved_strides(*layouts[at])  # Torch converts it first.

    kinds = [common] * len(operands)
    if exact_scalar and common._is_narrow and math.prod(layouts[-1][0]) == 1:
        kinds[-1] = dtypes.float32
    made = allocate(shape, result or common, device_of(*operands), layout.elementwise_strides(shape, layouts))
    for part in [] if made.is_meta or 0 in shape else _parts(made):
        arrays = (_numbers(one, kind, part) for one, kind in zip(operands, kinds, strict=True))
        stored(part(made))[...] = dtypes.encode(compute(*arrays), made.dtype)
    return made


def _parts(result: Tensor) -> list[Callable[[Tensor], Tensor]]:
    """Returns functions that each cut the same part from any operand. Small temporaries are faster."""
    if result.numel() <= _PART_ELEMENTS:
        return [lambda whole: whole]

    def cut(start: int, whole: Tensor) -> Tensor:
        own = dim - (result.ndim - whole.ndim)
        return (
            whole
            if own < 0 or whole.shape[own] == 1
            else views.sliced(whole, own, slice(start, start + step))
        )

    dim = max(range(result.ndim), key=lambda at: result._strides[at] * (result.shape[at] > 1))
    step = max(1, _PART_ELEMENTS * result.shape[dim] // result.numel())
    return [functools.partial(cut, start) for start in range(0, result.shape[dim], step)]


def _numbers(value: Any, dtype: dtypes.dtype, part: Callable[[Tensor], Tensor]) -> Array:
    return values(part(value), dtype) if isinstance(value, Tensor) else dtypes.rounded(as_array(value), dtype)


def arithmetic_type(
    name: str, *operands: Any, least: Kind = Kind.BOOL, most: Kind = Kind.FLOAT
) -> dtypes.dtype:
    """Returns the promoted dtype. Raises if the operation has no version for it."""
    common = result_type(*operands)
    if common in dtypes.STORAGE_ONLY:
        raise needs_pytorch(f"torch.{name} in {common}")
    if common is dtypes.boolean and name in _NOT_FOR_MASKS:
        raise RuntimeError(_NOT_FOR_MASKS[name])
    if not least <= common._kind <= most:
        raise dtypes.not_implemented(f"{name}_cpu", common)
    return common


def in_fp64(compute: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: compute(*(one.astype(np.float64, copy=False) for one in arrays))
