"""Asks TileLang what it makes of a kernel, or looks the answer up where it cannot say."""

import re
from typing import Any

from tilewise.tilelang import model, package, records
from tilewise.tilelang.listing import Listing


def lower(kernel: Any, target: str = "sm_90", /, **settings: Any) -> Listing:
    """Returns the source that TileLang generates for a kernel. Nothing runs.

    Args:
        kernel: A function under `@tilelang.jit` or `@T.prim_func`.
        target: An NVIDIA architecture such as `sm_90`, or `ascend`.
        **settings: The kernel's sizes, and its arguments other than tensors.
    """
    if not isinstance(target, str) or not re.fullmatch(r"sm_\d{2,3}a?|ascend", target):
        raise ValueError(f'target must be like "sm_75" or "sm_90", or be "ascend", not {target!r}.')
    function = model.function_of(kernel)
    if package.installed():
        from tilewise.tilelang import real

        if real.generates(target):
            return real.lower(kernel, target, settings)
    return records.find(records.request(function, target, settings))
