"""Opens torch tensors and NumPy arrays as views of memory, without importing torch."""

import functools
import gc
import itertools
import sys
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import dtypes
from tilewise.emulator.engine.memory import View, span_of
from tilewise.emulator.frontend.names import normalize
from tilewise.emulator.numerics import Array
from tilewise.trace import Buffer

_BY_NAME = {narrow_floats.name_of(numpy): dtype for numpy, dtype in dtypes.FROM_NUMPY.items()}
_seen: list[weakref.ref[Any]] = []


class TensorWrapper:
    """A tensor whose bits a kernel should read as another dtype, or from `start` elements in."""

    def __init__(self, base: Any, dtype: Any, start: int = 0) -> None:
        self.base, self.dtype, self.start = base, dtype, start

    def __getattr__(self, name: str) -> Any:
        return getattr(self.base, name)


def reinterpret(tensor: Any, dtype: Any) -> TensorWrapper:
    return TensorWrapper(unwrapped(tensor), dtype)


def start_of(value: Any) -> int:
    return value.start if isinstance(value, TensorWrapper) else 0


def pointed_into(holder: Any) -> TensorWrapper | None:
    """Returns the tensor that an object with `data_ptr()` and `dtype` points into. Triton takes those."""
    address, torch = holder.data_ptr(), sys.modules["torch"]
    for tensor in itertools.chain(getattr(holder, "__dict__", {}).values(), _every_tensor()):
        if isinstance(tensor, torch.Tensor) and not tensor.is_meta:
            storage, size = tensor.untyped_storage(), element_type(holder).numpy.itemsize
            if storage.data_ptr() <= address < storage.data_ptr() + max(1, storage.nbytes()):
                kind = getattr(torch, f"int{8 * size}")
                whole = torch.empty(0, dtype=kind, device=storage.device).set_(storage)
                return TensorWrapper(whole, holder.dtype, (address - storage.data_ptr()) // size)
    return None


def _every_tensor() -> Iterator[Any]:
    """Yields the tensors of the last search first, since a new search of all objects is slow."""
    yield from (one for one in (seen() for seen in _seen) if one is not None)
    torch: Any = sys.modules.get("torch")
    kinds = (torch.Tensor, torch.nn.Parameter) if torch else ()
    found = [one for one in gc.get_objects() if type(one) in kinds]
    # A meta tensor claims the address 0, and has no memory there.
    found = [one for one in found if one.layout == torch.strided and not one.is_meta]
    _seen[:] = map(weakref.ref, found)
    yield from found


def outline(tensor: Any) -> Array:
    """Returns an array with all that a compiler asks of `tensor`: its dtype, and whether it is aligned."""
    dtype = element_type(tensor).numpy
    return _outlines(dtype, address_of(tensor) % 16 == 0)


@functools.cache
def _outlines(dtype: np.dtype[Any], aligned: bool) -> Array:
    space = np.zeros(48, np.uint8)
    start = -space.ctypes.data % 16 + (0 if aligned else 8)
    return space[start : start + 16].view(dtype)


def unwrapped(value: Any) -> Any:
    return value.base if type(value).__name__ == "TensorWrapper" else value


def is_tensor(value: Any) -> bool:
    torch, value = sys.modules.get("torch"), unwrapped(value)
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def address_of(tensor: Any) -> int:
    """Returns the address of the first element. A tensor with no data is taken to have its storage at 0."""
    start, tensor = start_of(tensor), unwrapped(tensor)
    if isinstance(tensor, np.ndarray):
        return int(tensor.ctypes.data)
    if tensor.untyped_storage().device.type == "meta":
        return int(tensor.storage_offset() * tensor.itemsize)
    return int(tensor.data_ptr() + start * tensor.itemsize)


def element_type(value: Any) -> dtypes.dtype:
    if isinstance(dtype := normalize(value.dtype), dtypes.dtype):
        return dtype
    if isinstance(value.dtype, np.dtype) and narrow_floats.is_packed(value.dtype):
        return dtypes.FROM_NUMPY[value.dtype]
    name = str(value.dtype).removeprefix("torch.")
    if name not in _BY_NAME:
        raise TypeError(f"Triton has no dtype for {value.dtype}")
    return _BY_NAME[name]


class TensorMapper:
    """Opens one launch's tensors. Those on a GPU are copied here, and back again by `close`."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._on_device: dict[View, int] = {}
        """For each view of a copy, its key in `_copies`."""

    def open(self, name: str, value: Any) -> View:
        dtype, value = element_type(value), unwrapped(value)
        size = dtype.numpy.itemsize
        if size != value.itemsize:
            raise TypeError(f"{name} has {value.itemsize}-byte elements, so it cannot be read as {dtype}")
        if isinstance(value, np.ndarray):
            if any(step < 0 or step % size for step in value.strides):
                raise TypeError(f"{name} has strides that a GPU tensor cannot have. Pass a copy of it.")
            strides, address = tuple(step // size for step in value.strides), value.ctypes.data
            span = span_of(value.shape, strides)
            bits = np.lib.stride_tricks.as_strided(value.view(f"u{size}"), (span,), (size,))
        else:
            strides, address = value.stride(), value.data_ptr()
            start, span = value.storage_offset() * size, span_of(value.shape, strides)
            bits = self._bytes(name, value)[start : start + span * size].view(f"u{size}")
        view = View(Buffer(name, dtype.name, size, tuple(value.shape), strides), dtype, bits, address)
        if not isinstance(value, np.ndarray) and value.device.type != "cpu":
            self._on_device[view] = value.untyped_storage().data_ptr()
        return view

    def _bytes(self, name: str, tensor: Any) -> Array:
        torch, storage = sys.modules["torch"], tensor.untyped_storage()
        if storage.device.type == "meta":
            raise TypeError(f"{name} is a meta tensor, which has no data for a kernel to work on")
        if storage.device.type != "cpu":
            if storage.data_ptr() not in self._copies:
                # The emulator's own plumbing must not show up among the reader's eager operations.
                with torch._C._DisableTorchDispatch():
                    self._copies[storage.data_ptr()] = storage, storage.cpu()
            storage = self._copies[storage.data_ptr()][1]
        if not storage.nbytes():
            return np.zeros(0, np.uint8)
        # Not Tensor.numpy(), which would stop the reader's tensor from ever being resized.
        layout = {"data": (storage.data_ptr(), False), "shape": (storage.nbytes(),), "typestr": "|u1"}
        return np.asarray(SimpleNamespace(__array_interface__=layout, owner=storage))

    def find(self, address: int) -> View | None:
        """Returns the tensor behind an address that the kernel read from a table of pointers."""
        for candidate in _every_tensor():
            span = span_of(candidate.shape, candidate.stride()) * candidate.itemsize
            if candidate._base is None and candidate.data_ptr() <= address < candidate.data_ptr() + span:
                return self.open(f"the tensor at {candidate.data_ptr():#x}", candidate)
        return None

    def close(self, written: list[View]) -> None:
        changed = {view.parent or view for view in written}
        for key in {key for view, key in self._on_device.items() if view in changed}:
            on_device, here = self._copies[key]
            with sys.modules["torch"]._C._DisableTorchDispatch():
                on_device.copy_(here)


def read_bits(tensors: dict[str, Any]) -> dict[str, Array]:
    """Returns a copy of what each tensor holds now, on any device."""
    opened = TensorMapper()
    return {name: opened.open(name, value).bits.copy() for name, value in tensors.items()}


def write_bits(tensors: dict[str, Any], contents: dict[str, Array]) -> None:
    """Writes back what `read_bits` returned."""
    opened = TensorMapper()
    views = [opened.open(name, tensors[name]) for name in contents]
    for view, bits in zip(views, contents.values(), strict=True):
        if not np.array_equal(view.bits, bits):  # An input may be read-only.
            view.bits[...] = bits
    opened.close(views)
