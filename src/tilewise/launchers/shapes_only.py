"""Runs torch code on tensors that have a shape but no data."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tilewise.core import stand_in
from tilewise.stand_in.placement import ANSWERS, is_cuda


class _Shortcuts(TorchFunctionMode):
    """Takes "cuda" for the meta device, and spares torch a second of loading its compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        has_cuda = stand_in.is_active() or torch.cuda.is_available()
        if has_cuda and func in ANSWERS and args[0].is_meta and stand_in.is_told(sys._getframe(1), ()):
            return ANSWERS[func]
        if func is torch.Tensor.cuda:
            return args[0].to("meta")
        if func is torch.Tensor.to:
            args = ["meta" if is_cuda(one) else one for one in args]
        if is_cuda(kwargs.get("device")):
            kwargs["device"] = "meta"
        if func in (torch.rand, torch.randn) and args:
            return torch.empty(*args, dtype=kwargs.get("dtype"), device="meta")
        if func in (torch.empty_like, torch.zeros_like) and args:
            return torch.empty(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype, device="meta")
        return func(*args, **kwargs)


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    """Makes every new tensor on torch's meta device."""
    with torch.device("meta"), _Shortcuts():
        yield
