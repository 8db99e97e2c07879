"""The bytes that a tensor and its views share."""

import sys
from typing import NoReturn

import numpy as np

from tilewise.numpy_torch import devices
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.missing import needs_pytorch

_ALIGNMENT = 64
"""Torch's own. Triton compiles a kernel differently for a pointer that is not aligned."""


class UntypedStorage:
    """`torch.UntypedStorage`. On the meta device it has a size, and no bytes."""

    __module__ = "torch.storage"

    def __init__(
        self, size: int, device: devices.device = devices.CPU, borrowed: Array | None = None
    ) -> None:
        self.device, self._size = device, size
        self._bytes = _allocate(size if device is devices.CPU else 0) if borrowed is None else borrowed
        self._is_fixed = borrowed is not None
        """Whether NumPy shares the bytes, so that they cannot move."""
        self._version = 0
        self._address = self._find_address()

    def _find_address(self) -> int:
        return int(self._bytes.__array_interface__["data"][0]) if self._bytes.size else 0

    @property
    def _cdata(self) -> int:
        return id(self)

    def nbytes(self) -> int:
        return self._size

    size = __len__ = nbytes

    def data_ptr(self) -> int:
        return self._address

    def cpu(self) -> "UntypedStorage":
        return self

    def __reduce__(self) -> NoReturn:
        raise needs_pytorch("Pickling a tensor")

    def _grow(self, size: int) -> None:
        if size <= self._size:
            return
        if self._is_fixed:
            raise RuntimeError("Trying to resize storage that is not resizable")
        if self.device is devices.CPU:
            grown = _allocate(size)
            grown[: self._size] = self._bytes
            self._bytes = grown
        self._size, self._address = size, self._find_address()


def _allocate(size: int) -> Array:
    if size + _ALIGNMENT > sys.maxsize:
        raise MemoryError(f"A tensor of {size:,} bytes is more than this Python can hold.")
    space = np.empty(size + _ALIGNMENT, np.uint8)
    start = -space.__array_interface__["data"][0] % _ALIGNMENT
    return space[start : start + size]
