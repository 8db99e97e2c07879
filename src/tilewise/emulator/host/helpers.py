"""The small functions and classes that host code imports from `triton`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilewise.core import stand_in
from tilewise.emulator.constants import ConstexprFunction
from tilewise.emulator.host import testing
from tilewise.emulator.language.target_info import GPUTarget, current_target
from tilewise.errors import CompileError, UnsupportedError


@ConstexprFunction
def cdiv(x: int, y: int) -> int:
    """Returns `x / y`, rounded up."""
    return (x + y - 1) // y


@ConstexprFunction
def next_power_of_2(n: int) -> int:
    """Returns the smallest power of two that is at least `n`."""
    return 1 << int(n - 1).bit_length() if n > 0 else 0


allocators: list[Any] = []
real_allocators: list[Any] = []
"""The context variable in which the real Triton keeps its own, once its launches have been diverted."""


def set_allocator(allocator: Any) -> None:
    """Records that an allocator was set. Emulated descriptors need no scratch memory."""
    allocators[:] = [allocator]


def has_allocator() -> bool:
    """Whether `set_allocator` was called: the emulator's, or that of a real Triton."""
    return any(allocators) or any(type(one.get()).__name__ != "NullAllocator" for one in real_allocators)


def must_use_result(fn: Any, message: Any = None) -> Any:
    return must_use_result if isinstance(fn, str) else fn


class OutOfResources(CompileError):
    """The launch needs more shared memory than the card has."""


def needs_real_triton(name: str, feature: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(
            f"The emulator does not support {name} ({feature}). That needs the real Triton."
        )

    refuse.unsupported = feature  # type: ignore[attr-defined]
    return refuse


@dataclass
class TensorDescriptor:
    """A tensor descriptor made on the host."""

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"

    def __post_init__(self) -> None:
        if not len(self.shape) == len(self.strides) == len(self.block_shape) or self.strides[-1] != 1:
            raise ValueError(
                "A descriptor needs one length, stride and block length an axis, and a last stride of 1."
            )
        if any(stride * self.base.itemsize % 16 for stride in self.strides[:-1]):
            raise ValueError(f"A descriptor's strides must be multiples of 16 bytes; {self.strides} are not.")

    @staticmethod
    def from_tensor(tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> TensorDescriptor:
        return TensorDescriptor(tensor, tensor.shape, tensor.stride(), block_shape, padding)


class Driver:
    """`triton.runtime.driver`: an H100's properties, with its tensors on the stand-in or the CPU."""

    @property
    def active(self) -> Driver:
        return self

    utils = active

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0) if stand_in.is_active() else torch.device("cpu")

    def get_current_target(self) -> GPUTarget:
        """With no stand-in the target is not "cuda", which would send host code on to `torch.cuda`."""
        return current_target() if stand_in.is_active() else replace(current_target(), backend="cpu")

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_benchmarker(self) -> Callable[..., Any]:
        return testing.do_bench

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        return stand_in.CARD.properties
