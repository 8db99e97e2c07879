"""Whether the stand-in device is there, which tensors are on it, and whose code is told so."""

import contextlib
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from tilewise.gpus import GPUS

CARD = next(gpu for gpu in GPUS if gpu.name == "H100")
_TOOLCHAINS = ("tilewise", "triton", "tilelang", "tvm", "tvm_ffi")
"""These work on the memory itself, so they are told where it really is."""
_FORWARDING_FUNCTIONS = ("__torch_function__", "get_default_device", "_get_device_with_index")
_FORWARDERS = (
    "torch.overrides",
    "tilewise.emulator.host.allocation",
    "tilewise.numpy_torch.exports",
    "tilewise.numpy_torch.modes",
)


@dataclass
class Device:
    """One stand-in device."""

    strict: bool = True
    """Whether it refuses CPU tensors where a GPU would."""
    used: bool = False
    """Whether anything has been put on it. A script that never does so may launch on CPU tensors."""
    allocated: int = 0
    peak: int = 0
    sizes: dict[int, int] = field(default_factory=dict)
    """The bytes of each storage on it, by the storage's handle."""

    def release(self, handle: int) -> None:
        self.allocated -= self.sizes.pop(handle)


devices: list[Device] = []
"""The one that is there, or none."""


def is_active() -> bool:
    return bool(devices)


def is_strict() -> bool:
    return bool(devices) and devices[0].strict


@contextlib.contextmanager
def lenient() -> Iterator[None]:
    """Refuses nothing inside, so that an answer gets the same verdict as in a notebook with no stand-in."""
    device = devices[0] if devices else Device()
    before, device.strict = (device.strict, device.used), False
    try:
        yield
    finally:
        device.strict, device.used = before


@contextlib.contextmanager
def bypassed() -> Iterator[None]:
    """Saves the time of following tensors, in code that only reads their layout and works on their memory."""
    with sys.modules["torch"]._C.DisableTorchFunction() if devices else contextlib.nullcontext():
        yield


def storage_of(tensor: Any) -> Any:
    """Returns the CPU storage that holds a torch tensor's values, or None."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        if tensor.layout != torch.strided:
            tensor = tensor._values() if tensor.is_sparse else tensor.values()
        storage = tensor.untyped_storage()
    return storage if storage.device.type == "cpu" else None


def holds_storage(storage: Any) -> bool:
    return bool(devices) and storage is not None and storage._cdata in devices[0].sizes


def holds(tensor: Any) -> bool:
    """Whether `tensor`, which may be anything, is on the stand-in."""
    if not devices or not devices[0].sizes or not isinstance(tensor, sys.modules["torch"].Tensor):
        return False
    return holds_storage(storage_of(tensor))


def adopt_storage(storage: Any) -> None:
    if devices and storage is not None and not holds_storage(storage):
        device = devices[0]
        device.used, device.sizes[storage._cdata] = True, storage.nbytes()
        device.allocated += storage.nbytes()
        device.peak = max(device.peak, device.allocated)
        weakref.finalize(storage, device.release, storage._cdata).atexit = False


def adopt(tensor: Any) -> Any:
    """Puts a tensor and its views on the stand-in, if there is one, with no copy. Returns the tensor."""
    if devices:
        adopt_storage(storage_of(tensor))
    return tensor


def left_behind(tensors: dict[str, Any], alone: bool) -> list[str]:
    """Returns the names of a launch's tensors that a GPU could not reach.

    Args:
        tensors: The launch's tensors.
        alone: Whether they count even if none of the others is on the stand-in.
    """
    if not is_strict() or not devices[0].used:
        return []
    torch = sys.modules["torch"]
    # An empty tensor is passed as a null pointer, and pinned memory is mapped into the GPU.
    behind = [
        name
        for name, one in tensors.items()
        if not holds(one) and not (isinstance(one, torch.Tensor) and (not one.numel() or one.is_pinned()))
    ]
    return behind if alone or any(map(holds, tensors.values())) else []


def _callers(frame: FrameType | None) -> Iterator[str]:
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if name not in _FORWARDERS and frame.f_code.co_name not in _FORWARDING_FUNCTIONS:
            yield name
        frame = frame.f_back


def is_told(frame: FrameType | None, in_torch: tuple[str, ...]) -> bool:
    """Whether the code that runs in `frame` is told that there is a GPU.

    Args:
        frame: The caller.
        in_torch: The starts of the names of those of torch's own modules that are told.
    """
    name = next(_callers(frame), "")
    if (package := name.partition(".")[0]) == "torch":
        return name.startswith(in_torch)
    return package not in _TOOLCHAINS or name.startswith("tilewise.kernels.")
