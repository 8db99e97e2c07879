"""NumPy dtypes for bfloat16 and fp8: those of `ml_dtypes`, or packed ones where that is not installed.

An array of a packed dtype holds the bits. NumPy can move, view and select its elements, but it cannot
compute with them or convert them, so code that may meet one does those through this module.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewise.core.float_formats import FORMATS

try:
    import ml_dtypes

    DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(getattr(ml_dtypes, name)) for name in FORMATS}
except ImportError:  # It has no build for a browser.
    DTYPES = {name: np.dtype([(name, f"V{form.bits // 8}")]) for name, form in FORMATS.items()}

_FORMAT_OF = {DTYPES[name]: form for name, form in FORMATS.items()}


def is_packed(dtype: np.dtype[Any]) -> bool:
    return dtype.names is not None and dtype in _FORMAT_OF


def name_of(dtype: np.dtype[Any]) -> str:
    """Returns the name that NumPy with `ml_dtypes`, and torch, give a dtype."""
    return _FORMAT_OF[dtype].name if dtype in _FORMAT_OF else dtype.name


def finfo(dtype: np.dtype[Any]) -> Any:
    """Returns the `eps` and `max` of any float dtype."""
    return _FORMAT_OF.get(dtype) or np.finfo(dtype)


def unpacked(array: NDArray[Any]) -> NDArray[Any]:
    """Returns a packed array as fp32, and any other as it is."""
    if not is_packed(array.dtype):
        return array
    form = _FORMAT_OF[array.dtype]
    return form.decode(array.view(form.storage))


def astype(array: NDArray[Any], to: Any, copy: bool = True) -> NDArray[Any]:
    """Does what `array.astype` does, from and to packed dtypes too."""
    if array.dtype == to:
        return array.astype(to, copy=copy)
    if is_packed(to := np.dtype(to)):
        return _FORMAT_OF[to].encode(unpacked(array)).view(to)
    return unpacked(array).astype(to, copy=copy)


def computing(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Adapts an elementwise function to arrays of `dtype`. For a packed one it works in fp32, and rounds."""
    if not is_packed(dtype):
        return function

    def in_fp32(*arrays: NDArray[Any]) -> NDArray[Any]:
        result = function(*map(unpacked, arrays))
        return astype(result, dtype) if result.dtype.kind == "f" else result

    return in_fp32


def accumulate(function: np.ufunc, array: NDArray[Any], axis: int) -> NDArray[Any]:
    """Does what `function.accumulate` does in the array's own dtype, which rounds at every step."""
    if not is_packed(array.dtype):
        return function.accumulate(array, axis, array.dtype)
    result, combine = np.moveaxis(array, axis, 0).copy(), computing(function, array.dtype)
    for at in range(1, len(result)):
        result[at : at + 1] = combine(result[at - 1 : at], result[at : at + 1])
    return np.moveaxis(result, 0, axis)
