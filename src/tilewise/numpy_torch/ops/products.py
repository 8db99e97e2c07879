"""Products of matrices. Like torch, `matmul` comes down to `dot`, `mv`, `mm` or `bmm`."""

import math
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import NAMES, both, function, functional, in_place, linalg, method
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import operator
from tilewise.numpy_torch.ops import copies, pointwise, views
from tilewise.numpy_torch.tensor import Tensor, computed, device_of, values, wide


def multiplied(a: Array, b: Array) -> Array:
    """Returns `a @ b`. With no BLAS, NumPy is fast only if both run along the sum in memory."""
    if b.ndim > 1:
        b = np.ascontiguousarray(b.swapaxes(-1, -2)).swapaxes(-1, -2)
    return np.ascontiguousarray(a) @ b


def _check(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    if not isinstance(b, Tensor):
        raise TypeError(f"{name}(): argument (position 2) must be Tensor, not {type(b).__name__}")
    if (a.ndim, b.ndim) != ranks:
        raise RuntimeError(
            f"{name} expects {ranks[0]}D and {ranks[1]}D tensors, but got {a.ndim}D and {b.ndim}D"
        )
    if name == "mm" and a.shape[1] != b.shape[0]:
        shapes = " and ".join("x".join(map(str, one.shape)) for one in (a, b))
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")
    if a.shape[-1] != b.shape[-2:][0] or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(f"size mismatch: {name} cannot multiply {list(a.shape)} and {list(b.shape)}")
    if a.dtype is not b.dtype:
        raise RuntimeError(
            f"expected m1 and m2 to have the same dtype, but got: {a.dtype._c_name} != {b.dtype._c_name}"
        )
    if a.dtype in dtypes.STORAGE_ONLY:
        raise needs_pytorch(f"torch.{name} in {a.dtype}")
    if a.dtype is dtypes.boolean:
        raise dtypes.not_implemented(name, a.dtype)


def _product(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> Tensor:
    _check(name, a, b, ranks)
    shape = (*a.shape[:-1], *b.shape[-1:][: b.ndim - 1])
    return computed(shape, a.dtype, device_of(a, b), lambda: multiplied(wide(a), wide(b)))


@both("dot")
@operator("dot")
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    return _product("dot", input, tensor, (1, 1))


@both("mv")
@operator("mv")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    return _product("mv", input, vec, (2, 1))


@both("mm")
@operator("mm")
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return _product("mm", input, mat2, (2, 2))


@both("bmm")
@operator("bmm")
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    return _product("bmm", input, mat2, (3, 3))


@in_place("addmm")
@operator("addmm")
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    _check("mm", mat1, mat2, (2, 2))
    if input.dtype is not mat2.dtype:
        raise RuntimeError(
            f"self and mat2 must have the same dtype, but got {input.dtype._title} and {mat2.dtype._title}"
        )
    start = views.expand(input, len(mat1), mat2.shape[1])

    def compute() -> Array:
        return alpha * multiplied(wide(mat1), wide(mat2)) + (beta * wide(start) if beta else 0)

    return computed(start.shape, input.dtype, device_of(input, mat1, mat2), compute)


def _rows_are_even(tensor: Tensor) -> bool:
    """Whether all the dimensions but the last can be viewed as one."""
    steps = tensor._strides
    return not tensor.numel() or all(
        steps[at] == steps[at + 1] * tensor.shape[at + 1] for at in range(tensor.ndim - 2)
    )


def _as_rows(tensor: Tensor) -> Tensor:
    return copies.reshape(tensor, math.prod(tensor.shape[:-1]), tensor.shape[-1])


@linalg("matmul")
@both("matmul")
def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    if not isinstance(other, Tensor):
        raise TypeError(f"matmul(): argument 'other' (position 2) must be Tensor, not {type(other).__name__}")
    if not input.ndim or not other.ndim:
        raise RuntimeError(
            f"both arguments to matmul need to be at least 1D, but they are {input.ndim}D and {other.ndim}D"
        )
    if direct := {(1, 1): dot, (2, 1): mv, (2, 2): mm}.get((input.ndim, other.ndim)):
        return direct(input, other, **({} if out is None else {"out": out}))
    if out is not None:
        return _matmul_into(input, other, out=out)
    if input.ndim == 1:
        if other.ndim > 2 and _rows_are_even(flipped := views.transposed_matrices(other)):
            return matmul(flipped, input)
        return views.detach(views.squeeze(matmul(views.unsqueeze(input, 0), other), -2))
    if input.ndim == other.ndim == 3 and len(other) == 1 != len(input):
        other = views.select(other, 0, 0)
    if other.ndim <= 2 and _rows_are_even(input):
        return views.detach(views.view(matmul(_as_rows(input), other), (*input.shape[:-1], *other.shape[1:])))
    if other.ndim == 1:
        return views.detach(views.squeeze(_batched(input, views.unsqueeze(other, 1)), -1))
    return _batched(input, other)


@operator("matmul", fused=True)
def _matmul_into(input: Tensor, other: Tensor) -> Tensor:
    return matmul(input, other)


def _batched(a: Tensor, b: Tensor) -> Tensor:
    batch = layout.broadcast(a.shape[:-2], b.shape[:-2])
    stacks = (
        copies.reshape(views.expand(one, (*batch, *one.shape[-2:])), math.prod(batch), *one.shape[-2:])
        for one in (a, b)
    )
    return views.detach(views.view(bmm(*stacks), (*batch, a.shape[-2], b.shape[-1])))


@method("__matmul__")
def _at(input: Tensor, other: Any) -> Any:
    return matmul(input, other) if isinstance(other, Tensor) else NotImplemented


NAMES["torch.Tensor.__matmul__"].__name__ = "matmul"


@both("outer")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    for name, one in (("self", input), ("vec2", vec2)):
        if one.ndim != 1:
            raise RuntimeError(f"outer: Expected 1-D argument {name}, but got {one.ndim}-D")
    return pointwise.mul(views.unsqueeze(input, 1), vec2)


@functional("linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if bias is None:
        return matmul(input, views.t(weight))
    return addmm(bias, input, views.t(weight)) if input.ndim == 2 else _linear(input, weight, bias)


@operator("linear", fused=True)
def _linear(input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.ndim != 2 or bias.ndim > 1:
        raise needs_pytorch("torch.nn.functional.linear with these ranks")
    return views.detach(
        views.view(addmm(bias, _as_rows(input), views.t(weight)), (*input.shape[:-1], len(weight)))
    )


@function("einsum")
@operator("einsum", fused=True)
def einsum(equation: Any, *operands: Any) -> Tensor:
    """The result is contiguous. Torch's has whatever strides its order of work gives."""
    tensors = operands[0] if len(operands) == 1 and isinstance(operands[0], tuple | list) else operands
    if not isinstance(equation, str) or len(tensors) < 2 or device_of(*tensors) is devices.META:
        raise needs_pytorch("This form of torch.einsum")
    if any(one.dtype is not tensors[0].dtype for one in tensors):
        raise needs_pytorch("torch.einsum of different dtypes")
    try:
        result = np.einsum(equation, *map(wide, tensors))
    except ValueError as error:
        raise RuntimeError(f"einsum(): {error}") from None
    return computed(result.shape, tensors[0].dtype, devices.CPU, lambda: result)


@function("cdist")
@operator("cdist", fused=True)
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "") -> Tensor:
    if p != 2 or x1.dtype is not x2.dtype or x1.dtype not in (dtypes.float32, dtypes.float64):
        raise needs_pytorch("torch.cdist, other than with p=2 in fp32 or fp64,")
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError("X1 and X2 must be matrices with the same number of columns.")
    shape = (*layout.broadcast(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])

    def compute() -> Array:
        a, b, squares = wide(x1), values(x2), np.zeros(shape)
        for k in range(x1.shape[-1]):
            squares += (a[..., :, None, k] - b[..., None, :, k]) ** 2
        return np.sqrt(squares)

    return computed(shape, x1.dtype, device_of(x1, x2), compute)
