"""Makes `torch.empty` and its kin fill what they return, so that a kernel that reads it is found."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import MethodType
from typing import Any

from tilewise.core import unwritten
from tilewise.core.checks import ENFORCED
from tilewise.core.emulation import is_tracing

MAX_FILLED_BYTES = 2**28
"""Of a larger tensor only the start is filled, since pages that are never touched take no memory."""
_FUNCTIONS = ("empty", "empty_like", "empty_strided", "empty_permuted")
_METHODS = ("new_empty", "new_empty_strided")


class _Allocator:
    """Stands in for one of torch's functions. It equals the original, which torch looks up in its tables."""

    def __init__(self, original: Any) -> None:
        self.original = original
        functools.update_wrapper(self, original)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.original

    def __hash__(self) -> int:
        return hash(self.original)

    def __reduce__(self) -> Any:
        return self.original.__reduce__()

    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        is_bound = tensor is not None and self.original.__name__ in _METHODS
        return MethodType(self, tensor) if is_bound else self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        import torch

        result = self.original(*args, **kwargs)
        if torch.compiler.is_compiling() or type(result) is not torch.Tensor or "out" in kwargs:
            return result
        # Torch's own code writes what it allocates, and the judge fills new memory itself.
        if not ENFORCED.get() and not sys._getframe(1).f_globals.get("__name__", "").startswith("torch."):
            device = result.device.type
            if device == "cpu" or (device == "cuda" and is_tracing()):
                with contextlib.suppress(RuntimeError):  # Sparse and batched tensors have no storage.
                    unwritten.fill(result, MAX_FILLED_BYTES)
        return result


def install() -> list[tuple[Any, str, Any]]:
    """Replaces the functions, if torch is loaded. Returns the owner, name and original of each."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "compiler") or isinstance(torch.empty, _Allocator):
        return []
    places = [*((torch, name) for name in _FUNCTIONS), *((torch.Tensor, name) for name in _METHODS)]
    replaced = [(owner, name, getattr(owner, name)) for owner, name in places]
    for owner, name, original in replaced:
        setattr(owner, name, _Allocator(original))
    for name in _FUNCTIONS:  # TorchScript knows a function by its identity.
        torch.jit._builtins._register_builtin(getattr(torch, name), f"aten::{name}")
    return replaced


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """Replaces the functions inside a `with` block."""
    replaced = install()
    try:
        yield
    finally:
        for owner, name, original in replaced:
            setattr(owner, name, original)
