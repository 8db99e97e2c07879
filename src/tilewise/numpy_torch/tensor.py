"""`torch.Tensor`: a storage, and a layout in it. Its operations are added by `namespace.py`."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array, Number
from tilewise.numpy_torch.layout import Shape, Size
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.storage import UntypedStorage


class Constant:
    """A layout or a memory format."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"


STRIDED, CONTIGUOUS, PRESERVE = map(Constant, ("strided", "contiguous_format", "preserve_format"))


class Tensor:
    """It has no autograd, and is never sparse."""

    __module__ = "torch"
    __array_priority__ = 1000
    __hash__ = object.__hash__
    layout, is_leaf, grad_fn, grad = STRIDED, True, None, None
    is_sparse = is_quantized = is_nested = False

    _storage: UntypedStorage
    _dtype: dtypes.dtype
    _shape: Size
    _strides: Shape
    _offset: int
    _base: "Tensor | None"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise needs_pytorch("Calling torch.Tensor, in place of torch.tensor,")

    def __init_subclass__(cls) -> None:
        raise needs_pytorch("A subclass of torch.Tensor")

    @property
    def dtype(self) -> dtypes.dtype:
        return self._dtype

    @property
    def shape(self) -> Size:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.numel() * self.itemsize

    @property
    def is_meta(self) -> bool:
        return self._storage.device is devices.META

    @property
    def _version(self) -> int:
        return self._storage._version

    @property
    def requires_grad(self) -> bool:
        return False

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        refuse_autograd(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> "Tensor":
        refuse_autograd(requires_grad)
        return self

    def size(self, dim: int | None = None) -> Any:
        return self._shape if dim is None else self._shape[self._existing(dim)]

    def stride(self, dim: int | None = None) -> Any:
        return self._strides if dim is None else self._strides[self._existing(dim)]

    def _existing(self, dim: int) -> int:
        if not self._shape:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return layout.axis(dim, self.ndim)

    def dim(self) -> int:
        return len(self._shape)

    def numel(self) -> int:
        return math.prod(self._shape)

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        return self.itemsize

    def storage_offset(self) -> int:
        return self._offset

    def untyped_storage(self) -> UntypedStorage:
        return self._storage

    def data_ptr(self) -> int:
        return self._storage.data_ptr() + self._offset * self.itemsize if self.numel() else 0

    def is_contiguous(self, memory_format: Any = CONTIGUOUS) -> bool:
        refuse_missing(memory_format)
        return layout.is_contiguous(self._shape, self._strides)

    def is_floating_point(self) -> bool:
        return self._dtype.is_floating_point

    def is_complex(self) -> bool:
        return False

    def is_signed(self) -> bool:
        return self._dtype.is_signed

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of a 0-d tensor")
        return int(self._shape[0])


def refuse_autograd(requires_grad: bool) -> None:
    if requires_grad:
        raise needs_pytorch("Autograd (requires_grad)")


def over(
    storage: UntypedStorage,
    dtype: dtypes.dtype,
    shape: Sequence[int],
    strides: Sequence[int],
    offset: int = 0,
) -> Tensor:
    """Returns a tensor on a storage that exists."""
    tensor = object.__new__(Tensor)
    tensor._storage, tensor._dtype, tensor._base = storage, dtype, None
    tensor._shape, tensor._strides, tensor._offset = Size(shape), tuple(strides), offset
    return tensor


def allocate(
    shape: Shape, dtype: dtypes.dtype, device: devices.device, strides: Shape | None = None
) -> Tensor:
    """Returns a tensor with memory of its own, which holds anything."""
    if (least := min(shape, default=0)) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension {least}: {list(shape)}")
    strides = layout.contiguous_strides(shape) if strides is None else strides
    return over(UntypedStorage(layout.span(shape, strides) * dtype.itemsize, device), dtype, shape, strides)


def stored(tensor: Tensor) -> Array:
    """Returns a NumPy view of a tensor's memory. A float that NumPy lacks shows as its bits."""
    if tensor.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    kind, size = tensor._dtype._stored, tensor.itemsize
    if 0 in tensor._shape:
        return np.empty(tensor._shape, kind)
    strides = [step * size * (side > 1) for side, step in zip(tensor._shape, tensor._strides, strict=True)]
    return np.ndarray(tensor._shape, kind, tensor._storage._bytes, tensor._offset * size, strides)


def values(tensor: Tensor, dtype: dtypes.dtype | None = None) -> Array:
    """Returns a tensor's numbers, as they would be in `dtype`. They may share its memory."""
    own = dtypes.decode(stored(tensor), tensor._dtype)
    return own if dtype is None or dtype is tensor._dtype else dtypes.rounded(own, dtype)


def wide(tensor: Tensor, dtype: dtypes.dtype | None = None) -> Array:
    """Returns the same with floats in fp64, so that a result is rounded once, and alike on every machine."""
    own = values(tensor, dtype)
    return own.astype(np.float64, copy=False) if own.dtype.kind == "f" else own


def device_of(*operands: Any) -> devices.device:
    is_meta = any(isinstance(one, Tensor) and one.is_meta for one in operands)
    return devices.META if is_meta else devices.CPU


def computed(
    shape: Sequence[int],
    dtype: dtypes.dtype,
    device: devices.device,
    compute: Callable[[], Any],
    strides: Shape | None = None,
) -> Tensor:
    """Returns a new tensor with the numbers that `compute` gives. On the meta device that is not called."""
    result = allocate(tuple(shape), dtype, device, strides)
    if device is devices.CPU and 0 not in shape:
        stored(result)[...] = dtypes.encode(compute(), dtype)
    return result


def moved(
    source: Tensor, shape: Sequence[int], move: Callable[[Array], Any], strides: Shape | None = None
) -> Tensor:
    """Returns a new tensor with the bits that `move` picks from those of `source`."""
    result = allocate(tuple(shape), source._dtype, source._storage.device, strides)
    if not source.is_meta and 0 not in shape:
        stored(result)[...] = move(stored(source))
    return result


def preserved(tensor: Tensor, memory_format: Any = None) -> Shape:
    """Returns the strides for a new tensor like this one."""
    refuse_missing(memory_format)
    if memory_format is CONTIGUOUS:
        return layout.contiguous_strides(tensor._shape)
    return layout.preserved_strides(tensor._shape, tensor._strides)


def begin_write(target: Tensor, *sources: Any) -> None:
    """Raises where torch does, because the order of the writes would matter."""
    if any(size > 1 and not step for size, step in zip(target._shape, target._strides, strict=True)):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a single memory "
            "location. Please clone() the tensor before performing the operation."
        )
    if any(isinstance(one, Tensor) and _partly_overlap(target, one) for one in sources):
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the written-to tensor refer to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    target._storage._version += 1


def _partly_overlap(a: Tensor, b: Tensor) -> bool:
    """Like torch, it can tell only for tensors with no gaps."""
    if a._storage is not b._storage or a.is_meta or not a.numel() or not b.numel():
        return False
    if not all(layout.is_dense(one._shape, one._strides) for one in (a, b)):
        return False
    if (a.data_ptr(), a.nbytes) == (b.data_ptr(), b.nbytes):
        return a._strides != b._strides
    return a.data_ptr() < b.data_ptr() + b.nbytes and b.data_ptr() < a.data_ptr() + a.nbytes


def write(target: Tensor, source: Tensor) -> Tensor:
    """Copies a tensor's values, which are converted and broadcast."""
    if not target.is_meta:
        same = source._dtype is target._dtype
        stored(target)[...] = stored(source) if same else dtypes.encode(values(source), target._dtype)
    return target


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_)


def number(value: Any) -> Number:
    """Returns an argument that must be one number, as Python's own type."""
    if isinstance(value, Tensor) and not value.ndim:
        value = values(value).item()
    if not is_number(value):
        refuse_missing(value)
        raise TypeError(f"argument must be a number, not {type(value).__name__}")
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, complex):
        raise needs_pytorch("A complex number")
    if isinstance(plain, int) and not -(2**63) <= plain < 2**64:
        raise OverflowError("int too big to convert")
    return plain if isinstance(plain, bool | float) else operator.index(plain)


def as_array(value: Number) -> Array:
    """Returns a number with no loss, whatever the size of NumPy's own integer."""
    return np.array(value, np.int64 if type(value) is int and value < 2**63 else None)


def fitted(value: Any, dtype: dtypes.dtype) -> Array:
    """Returns a number to fill a tensor with. Raises if it is out of the dtype's range."""
    value = number(value)
    if dtype.is_floating_point:
        fits = not math.isfinite(value) or abs(value) <= dtypes.finfo(dtype).max
    elif dtype is not dtypes.boolean:
        info = dtypes.iinfo(dtype)
        wraps = not dtype.is_signed and isinstance(value, int)
        fits = (-info.max if wraps else info.min) <= value <= info.max
    if dtype is not dtypes.boolean and not fits:
        raise RuntimeError(f"value cannot be converted to type {dtype._c_name} without overflow")
    return as_array(value)
