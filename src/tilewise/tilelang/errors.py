"""What the model raises. Each is also the built-in error that a caller of TileLang would catch."""

from tilewise.errors import CompileError, KernelFault, UnsupportedError


class LaunchRefused(TypeError, ValueError, RuntimeError):
    """TileLang itself would refuse these arguments, or the kernel promises that they never come."""


class KernelRefused(CompileError, ValueError):
    """TileLang's compiler would refuse this kernel."""


class OutsideTile(KernelFault, IndexError):
    """An index is outside a tile, which gets no guard."""


class NotModelled(UnsupportedError, ValueError):
    """TileLang may run this, but the model cannot."""


class MissingName(UnsupportedError, AttributeError):
    """The model has no function of this name."""
