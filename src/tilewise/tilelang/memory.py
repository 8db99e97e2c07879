"""Global memory: the torch tensors of a launch, seen as NumPy arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tilewise import trace
from tilewise.tilelang import dtypes
from tilewise.tilelang.dtypes import Array

if TYPE_CHECKING:
    import torch


class Storage:
    """The bytes under one or more tensors. Those of a GPU are copied to the CPU, and back."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._whole = tensor.new_empty(0, dtype=dtypes.dtype("uint8").as_torch())
        self._whole.set_(tensor.untyped_storage())
        self.bytes: Array = self._whole.cpu().numpy()
        self._before: Array | None = None

    def begin_writing(self) -> None:
        """Keeps the contents for `undo`."""
        if self._before is None:
            self._before = self.bytes.copy()

    def undo(self) -> None:
        """Puts back what was there before the launch."""
        if self._before is not None:
            self.bytes[:] = self._before

    def close(self) -> None:
        """Makes what was written reach the tensors."""
        if self._before is not None and not self._whole.is_cpu:
            import torch

            self._whole.copy_(torch.from_numpy(self.bytes))


@dataclass(eq=False)
class View:
    """One tensor in its storage."""

    buffer: trace.Buffer
    dtype: dtypes.DType
    storage: Storage | None
    """None for a tensor that has only a shape. It reads as zeros."""
    start: int
    """The place of its first element among `elements`."""

    def __post_init__(self) -> None:
        stored = self.storage.bytes if self.storage else np.empty(0, np.uint8)
        kind = f"int{self.dtype.bits}" if self.dtype.is_narrow else self.dtype.numpy
        self.elements = stored[: stored.size - stored.size % self.dtype.itemsize].view(kind)
        """The whole storage."""

    def read(self, offsets: Array) -> Array:
        """Returns the values at offsets from the tensor's first element."""
        if self.storage is None:
            return np.zeros(offsets.shape, self.dtype.numpy)
        return self.dtype.from_memory(self.elements[self.start :][offsets])

    def write(self, offsets: Array, values: Array) -> None:
        """Stores values at offsets from the tensor's first element."""
        if self.storage is not None:
            self.storage.begin_writing()
            self.elements[self.start :][offsets] = self.dtype.to_memory(values)


class Memory:
    """Opens each storage once, so that tensors which share memory share it here too."""

    def __init__(self) -> None:
        self.storages: dict[int, Storage] = {}
        self.views: list[View] = []

    def open(self, name: str, tensor: torch.Tensor) -> View:
        """Returns the view of a tensor."""
        storage, dtype = None, dtypes.dtype(tensor.dtype)
        if not tensor.is_meta:
            address = tensor.untyped_storage().data_ptr()
            storage = self.storages[address] = self.storages.get(address) or Storage(tensor)
        buffer = trace.Buffer(name, dtype.short_name, dtype.itemsize, tuple(tensor.shape), tensor.stride())
        self.views.append(View(buffer, dtype, storage, int(tensor.storage_offset())))
        return self.views[-1]
