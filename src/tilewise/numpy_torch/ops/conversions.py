"""A tensor's values as Python's numbers and lists, and as NumPy's arrays."""

from typing import Any

import numpy as np

from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import method
from tilewise.numpy_torch.modes import operator
from tilewise.numpy_torch.ops import creation, pointwise, views
from tilewise.numpy_torch.tensor import Tensor, is_number, stored, values


@operator("_local_scalar_dense")
def _scalar(input: Tensor) -> Any:
    if input.is_meta:
        raise RuntimeError("Tensor.item() cannot be called on meta tensors")
    return values(input).item()


@method("item")
def item(input: Tensor) -> Any:
    if input.numel() != 1:
        raise RuntimeError(f"a Tensor with {input.numel()} elements cannot be converted to Scalar")
    return _scalar(input)


def _only(input: Tensor) -> Any:
    if input.numel() != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return _scalar(input)


method("__float__")(lambda input: float(_only(input)))
method("__int__")(lambda input: int(_only(input)))


@method("__index__")
def _index(input: Tensor) -> int:
    if input.numel() != 1 or input.is_floating_point():
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(_scalar(input))


@method("__bool__ is_nonzero")
def _truth(input: Tensor) -> bool:
    if input.numel() != 1:
        amount = "more than one value" if input.numel() else "no values"
        raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
    return bool(_scalar(input))


@method("__contains__")
def _contains(input: Tensor, element: Any) -> bool:
    if not isinstance(element, Tensor) and not is_number(element):
        raise RuntimeError(
            f"Tensor.__contains__ only supports Tensor or scalar, but you passed in a {type(element)}."
        )
    return bool(pointwise.BINARY["eq"](input, element).any())


@method("__reversed__")
def _reversed(input: Tensor) -> Tensor:
    return input.flip(0) if input.ndim else input


@method("tolist")
def tolist(input: Tensor) -> Any:
    return values(input).tolist()


@method("numpy")
def numpy(input: Tensor, *, force: bool = False) -> Array:
    if input.is_meta:
        raise TypeError(
            "can't convert meta device type tensor to numpy. Use Tensor.cpu() to copy the tensor to "
            "host memory first."
        )
    if input.dtype._format:
        raise TypeError(f"Got unsupported ScalarType {input.dtype._title}")
    input._storage._is_fixed = True
    return stored(views.detach(input))


@method("__array__")
def _array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    return np.array(numpy(input), dtype, copy=copy)


@method("__array_wrap__")
def _wrap(input: Tensor, array: Array, *context: Any) -> Tensor:
    return creation.from_numpy(array.astype(np.uint8) if array.dtype == bool else array)
