"""Prints a tensor as torch does."""

import dataclasses
import math
from typing import Any

import numpy as np

from tilewise.core import stand_in
from tilewise.numpy_torch import dtypes
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import NAMES, method
from tilewise.numpy_torch.tensor import Tensor, stored

_PREFIX = "tensor("


@dataclasses.dataclass
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_options = _Options()
_PROFILES = {"default": _Options(), "short": _Options(2, edgeitems=2), "full": _Options(threshold=math.inf)}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    vars(_options).update(vars(_PROFILES.get(profile or "", _options)))
    vars(_options).update({name: one for name, one in given.items() if one is not None}, sci_mode=sci_mode)


class _Numbers:
    """Formats all of a tensor's numbers in one style and width."""

    def __init__(self, shown: Array) -> None:
        self._format, self._point, self.width = "", "", 1
        if shown.dtype.kind == "f":
            shown = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
            low, high = float(np.abs(shown).min(initial=np.inf)), float(np.abs(shown).max(initial=0))
            is_scientific = high / low > 1000 or high > 1e8 or low < 1e-4
            if _options.sci_mode is not None and shown.size:
                is_scientific = _options.sci_mode
            self._format = f".{_options.precision}{'e' if is_scientific else 'f'}"
            if not is_scientific and (shown == np.ceil(shown)).all():
                self._format, self._point = ".0f", "."
        self.width = max((len(self(one)) for one in shown.ravel().tolist()), default=1)

    def __call__(self, number: Any) -> str:
        return (format(number, self._format) + self._point * math.isfinite(number)).rjust(self.width)


def _block(shown: Array, is_cut: list[bool], numbers: _Numbers, indent: int) -> str:
    if not shown.ndim:
        return numbers(shown.item())
    if shown.ndim == 1:
        parts = [numbers(one) for one in shown.tolist()]
    else:
        parts = [_block(one, is_cut[1:], numbers, indent + 1) for one in shown]
    if is_cut[0]:
        parts.insert(_options.edgeitems, " ..." if shown.ndim == 1 else "...")
    if shown.ndim == 1:
        each = max(1, (_options.linewidth - indent) // (numbers.width + 2))
        parts = [", ".join(parts[at : at + each]) for at in range(0, len(parts), each)]
    return "[" + ("," + "\n" * max(1, shown.ndim - 1) + " " * (indent + 1)).join(parts) + "]"


def _contents(tensor: Tensor) -> str:
    shown, edge = stored(tensor), _options.edgeitems
    is_cut = [tensor.numel() > _options.threshold and size > 2 * edge for size in tensor.shape]
    for dim, size in enumerate(tensor.shape):
        if is_cut[dim]:
            key: Any = (*[slice(None)] * dim, [*range(edge), *range(size - edge, size)])
            shown = shown[key]
    shown = dtypes.decode(shown, tensor.dtype)
    return _block(shown, is_cut, _Numbers(shown), len(_PREFIX))


@method("__repr__")
def describe(input: Tensor) -> str:
    notes = ["device='meta'"] * input.is_meta + ["device='cuda:0'"] * stand_in.holds(input)
    plain = [dtypes.get_default_dtype()]
    if input.is_meta or not input.numel():
        text = "..." if input.is_meta else "[]"
        notes += [f"size={tuple(input.shape)}"] * (input.is_meta or input.ndim != 1)
    else:
        text, plain = _contents(input), [*plain, dtypes.int64, dtypes.boolean]
    notes += [f"dtype={input.dtype}"] * (input.dtype not in plain)
    text = _PREFIX + text
    used = len(text) - text.rfind("\n") + 1
    for note in notes:
        if used + len(note) + 2 > _options.linewidth:
            text, used = f"{text},\n{' ' * len(_PREFIX)}{note}", len(_PREFIX) + len(note)
        else:
            text, used = f"{text}, {note}", used + len(note) + 2
    return f"{text})"


@method("__format__")
def _format(input: Tensor, specification: str) -> str:
    if not input.ndim and not input.is_meta:
        return format(input.item(), specification)
    return object.__format__(input, specification)


NAMES.update({"torch.set_printoptions": set_printoptions, "torch._tensor_str._str": describe})
