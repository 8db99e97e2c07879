"""`torch.testing.assert_close`, with torch's tolerances and its words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tilewise.core import stand_in
from tilewise.numpy_torch import dtypes
from tilewise.numpy_torch.exports import NAMES
from tilewise.numpy_torch.modes import TorchFunctionMode
from tilewise.numpy_torch.ops import copies, creation, pointwise
from tilewise.numpy_torch.tensor import Tensor, is_number, values

_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
"""Relative and absolute. Other dtypes must be equal."""


class _Mismatch(Exception):
    def __init__(self, message: str, path: str) -> None:
        super().__init__(message + (f"\n\nThe failure occurred for item {path}" if path else ""))


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError(
            "Both 'rtol' and 'atol' must be either specified or omitted, "
            f"but got no {'rtol' if rtol is None else 'atol'}."
        )
    checked = {"shape": True, "stride()": check_stride, "device": check_device, "dtype": check_dtype}
    try:
        with TorchFunctionMode.disabled():
            for path, a, b in _pairs(actual, expected, ""):
                default = [_TOLERANCES.get(one.dtype, (0.0, 0.0)) for one in (a, b)]
                relative, absolute = map(max, *default) if rtol is None or atol is None else (rtol, atol)
                if problem := _attributes(a, b, checked) or _values(a, b, relative, absolute, equal_nan):
                    raise _Mismatch(problem, path)
    except _Mismatch as mismatch:
        raise AssertionError(msg(str(mismatch)) if callable(msg) else msg or str(mismatch)) from None


def _pairs(a: Any, b: Any, path: str) -> Iterator[tuple[str, Tensor, Tensor]]:
    if all(isinstance(one, Sequence) and not isinstance(one, str) for one in (a, b)):
        if len(a) != len(b):
            raise _Mismatch(f"The length of the sequences mismatch: {len(a)} != {len(b)}", path)
        for at, pair in enumerate(zip(a, b, strict=True)):
            yield from _pairs(*pair, f"{path}[{at}]")
    elif isinstance(a, Mapping) and isinstance(b, Mapping):
        if a.keys() != b.keys():
            raise _Mismatch(
                f"The keys of the mappings do not match:\nMissing keys in the actual mapping: "
                f"{sorted(b.keys() - a.keys())}\n"
                f"Additional keys in the actual mapping: {sorted(a.keys() - b.keys())}",
                path,
            )
        for key in a:
            yield from _pairs(a[key], b[key], f"{path}[{key!r}]")
    elif is_number(a) and is_number(b):
        yield path, _as_tensor(a), _as_tensor(b)
    elif type(a) is type(b) and isinstance(a, Tensor | np.ndarray):
        yield path, creation.as_tensor(a), creation.as_tensor(b)
    elif a is not None or b is not None:
        raise TypeError(f"No comparison pair was able to handle inputs of type {type(a)} and {type(b)}.")


def _as_tensor(number: Any) -> Tensor:
    return creation.tensor(number, dtype=dtypes.float64 if isinstance(number, float) else None, device="cpu")


def _attributes(a: Tensor, b: Tensor, checked: Mapping[str, bool]) -> str:
    def read(tensor: Tensor) -> tuple[Any, ...]:
        device = "cuda:0" if stand_in.holds(tensor) else tensor.device
        return tensor.shape, tensor.stride(), device, tensor.dtype

    for (name, is_checked), first, second in zip(checked.items(), read(a), read(b), strict=True):
        if is_checked and first != second:
            return f"The values for attribute '{name}' do not match: {first} != {second}."
    return ""


def _values(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> str:
    if a.is_meta or b.is_meta:
        return ""
    a, b = (copies.to(one, dtypes.promote_types(a.dtype, b.dtype)) for one in (a, b))
    if not (wrong := ~values(pointwise.isclose(a, b, rtol, atol, equal_nan))).any():
        return ""
    relation = "close" if rtol or atol else "equal"
    for_absolute, for_relative = (f" (up to {one} allowed)" * (relation == "close") for one in (atol, rtol))
    if not a.ndim:
        difference = abs(a.item() - b.item())
        return (
            f"Scalars are not {relation}!\n\nExpected {b.item()} but got {a.item()}.\n"
            f"Absolute difference: {difference}{for_absolute}\n"
            f"Relative difference: {difference / abs(b.item()) if b.item() else float('inf')}{for_relative}"
        )
    if not a.is_floating_point():
        a, b = copies.to(a, dtypes.int64), copies.to(b, dtypes.int64)
    absolute = pointwise.sub(a, b).abs()
    lines = [f"Mismatched elements: {wrong.sum()} / {wrong.size} ({wrong.sum() / wrong.size:.1%})"]
    for name, errors, allowed in (
        ("absolute", absolute, for_absolute),
        ("relative", pointwise.div(absolute, b.abs()), for_relative),
    ):
        sizes = np.where(wrong, values(errors), 0)
        at = tuple(map(int, np.unravel_index(sizes.argmax(), sizes.shape)))
        lines.append(f"Greatest {name} difference: {sizes[at].item()} at index {at}{allowed}")
    return "\n".join([f"Tensor-likes are not {relation}!\n", *lines])


NAMES["torch.testing.assert_close"] = assert_close
