"""Atomic updates. Lanes that meet at one element take turns, in the order of programs and then lanes."""

from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator.numerics import Array, bits_of

_COMBINE: dict[str, Any] = {
    "add": np.add, "max": np.fmax, "min": np.fmin,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip


def _updated(name: str, old: Array, operands: list[Array]) -> Array:
    if name == "cas":
        return np.where(bits_of(old) == bits_of(operands[0]), operands[1], old)
    return (
        operands[0]
        if name == "xchg"
        else narrow_floats.computing(_COMBINE[name], old.dtype)(old, operands[0])
    )


def update(name: str, array: Array, offsets: Array, operands: list[Array], return_old: bool) -> Array:
    """Updates `array` at flat `offsets`. With `return_old`, it returns what each lane found there."""
    if name in ("and", "or", "xor") and array.dtype.kind == "f":
        return update(name, bits_of(array), offsets, [bits_of(operands[0])], return_old).view(array.dtype)
    old = np.zeros(len(offsets), array.dtype)
    if name in _COMBINE and not return_old and not narrow_floats.is_packed(array.dtype):
        _COMBINE[name].at(array, offsets, operands[0])
        return old
    order = np.argsort(offsets, kind="stable")
    _, firsts, counts = np.unique(offsets[order], return_index=True, return_counts=True)
    if name in _COMBINE and len(firsts) < counts.max(initial=0):
        for lanes in np.split(order, firsts[1:]):
            at = offsets[lanes[:1]]
            running = narrow_floats.accumulate(
                _COMBINE[name], np.concatenate([array[at], operands[0][lanes]]), 0
            )
            old[lanes], array[at] = running[:-1], running[-1]
        return old
    for turn in range(counts.max(initial=0)):
        lanes = order[firsts[counts > turn] + turn]
        old[lanes] = array[offsets[lanes]]
        array[offsets[lanes]] = _updated(name, old[lanes], [operand[lanes] for operand in operands])
    return old
