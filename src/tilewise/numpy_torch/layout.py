"""Torch's rules for shapes and strides, on Python's integers, which do not overflow as a browser's do."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

Shape = tuple[int, ...]
Layout = tuple[Shape, Shape]
"""A shape and its strides."""


class Size(tuple[int, ...]):
    """`torch.Size`."""

    __module__ = "torch"
    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: Any) -> "Size":
        return Size(tuple(self) * times)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def integers(given: Any) -> Shape:
    """Returns sizes or dimensions, given as one integer, as a sequence, or as a sequence in `*args`."""
    if not isinstance(given, tuple | list):
        given = (given,)
    elif len(given) == 1 and isinstance(given[0], tuple | list):
        given = given[0]
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        kinds = ", ".join(type(one).__name__ for one in given)
        raise TypeError(f"sizes and dimensions must be a tuple of ints, but these are ({kinds})") from None


def axis(dim: Any, ndim: int) -> int:
    """Returns a dimension counted from the front. A scalar is taken to have one."""
    dim, ndim = operator.index(dim), max(ndim, 1)
    if not -ndim <= dim < ndim:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-ndim}, {ndim - 1}], but got {dim})"
        )
    return int(dim % ndim)


def axes(dims: Any, ndim: int) -> Shape:
    found = tuple(axis(dim, ndim) for dim in integers(dims))
    for dim in found:
        if found.count(dim) > 1:
            raise RuntimeError(f"dim {dim} appears multiple times in the list of dims")
    return found


def replaced(values: Sequence[int], dim: int, *new: int) -> Shape:
    """Returns a shape or strides with one entry replaced by any number of others."""
    return (*values[:dim], *new, *values[dim + 1 :])


def contiguous_strides(shape: Sequence[int]) -> Shape:
    return _strides_in_order(shape, reversed(range(len(shape))), least=1)


def _strides_in_order(shape: Sequence[int], order: Iterable[int], least: int) -> Shape:
    strides, step = [0] * len(shape), 1
    for dim in order:
        strides[dim] = step
        step *= max(shape[dim], least)
    return tuple(strides)


def _is_packed(innermost_first: Iterable[tuple[int, int]]) -> bool:
    step = 1
    for size, stride in innermost_first:
        if size != 1 and stride != step:
            return False
        step *= size
    return True


def is_contiguous(shape: Shape, strides: Shape) -> bool:
    return 0 in shape or _is_packed(zip(reversed(shape), reversed(strides), strict=True))


def is_dense(shape: Shape, strides: Shape) -> bool:
    """Whether the elements fill a stretch of memory once each, in any order of the dimensions."""
    return 0 in shape or _is_packed(sorted(zip(shape, strides, strict=True), key=lambda pair: pair[1]))


def span(shape: Shape, strides: Shape) -> int:
    """Returns how many elements lie from the first to the last."""
    return 0 if 0 in shape else 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))


def broadcast(*shapes: Sequence[int]) -> Shape:
    result = tuple(shapes[0])
    for shape in shapes[1:]:
        sides = []
        pairs = itertools.zip_longest(reversed(result), reversed(shape), fillvalue=1)
        for back, (a, b) in enumerate(pairs, start=1):
            if a != b and 1 not in (a, b):
                raise RuntimeError(
                    f"The size of tensor a ({a}) must match the size of tensor b ({b}) at non-singleton "
                    f"dimension {max(len(result), len(shape)) - back}"
                )
            sides.append(b if a == 1 else a)
        result = tuple(reversed(sides))
    return result


def preserved_strides(shape: Shape, strides: Shape) -> Shape:
    """Returns the strides of a copy, which keeps the order of the dimensions and closes any gaps."""
    return strides if is_dense(shape, strides) else _strides_in_order(shape, _order(shape, [strides]), 1)


def elementwise_strides(shape: Shape, operands: Sequence[Layout]) -> Shape:
    """Returns the strides of an elementwise result, which follow those of the operands."""
    if all(own == shape for own, _ in operands):
        if all(is_contiguous(*one) for one in operands):
            return contiguous_strides(shape)
        if is_dense(*operands[0]) and all(one == operands[0] for one in operands):
            return operands[0][1]
    stretched = []
    for own, strides in operands:
        extra = len(shape) - len(own)
        steps = (step * (a == b) for step, a, b in zip(strides, own, shape[extra:], strict=True))
        stretched.append((*[0] * extra, *steps))
    order = _order(shape, stretched)
    return _strides_in_order(shape, order, least=order == sorted(order, reverse=True))


def _order(shape: Shape, operands: Sequence[Shape]) -> list[int]:
    """Returns the dimensions from the innermost out. The first operand that tells two apart decides."""

    def compare(a: int, b: int) -> int:
        for strides in operands:
            if strides[a] and strides[b]:
                if strides[a] != strides[b]:
                    return strides[a] - strides[b]
                if shape[a] > shape[b]:
                    return 1
        return 0

    order = list(reversed(range(len(shape))))
    for moving in range(1, len(order)):
        for before in reversed(range(moving)):
            if (sign := compare(order[before], order[moving])) < 0:
                break
            if sign:
                order[before], order[moving], moving = order[moving], order[before], before
    return order


def inferred(shape: Shape, elements: int) -> Shape:
    """Returns a shape with its -1 filled in."""
    if shape.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    if (least := min(shape, default=0)) < -1:
        raise RuntimeError(
            f"invalid shape dimension {least} at index {shape.index(least)} of shape {list(shape)}"
        )
    known = abs(math.prod(shape))
    if -1 in shape and not known and not elements:
        raise RuntimeError(
            f"cannot reshape tensor of 0 elements into shape {list(shape)} because the unspecified dimension "
            "size -1 can be any value and is ambiguous"
        )
    result = tuple(elements // max(known, 1) if size == -1 else size for size in shape)
    if math.prod(result) != elements:
        raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {elements}")
    return result


def view_strides(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """Returns the strides that give the same elements a new shape, or None if there are none."""
    if not old or 0 in old:
        return strides if old == new else contiguous_strides(new)
    result, at = [0] * len(new), len(new) - 1
    step, elements, covered = strides[-1], 1, 1
    for dim in reversed(range(len(old))):
        elements *= old[dim]
        if dim and (old[dim - 1] == 1 or strides[dim - 1] == elements * step):
            continue
        # A run of dimensions that are adjacent in memory ends here. New ones must divide it exactly.
        while at >= 0 and (covered < elements or new[at] == 1):
            result[at] = covered * step
            covered, at = covered * new[at], at - 1
        if covered != elements:
            return None
        step, elements, covered = strides[dim - 1], 1, 1
    return tuple(result) if at < 0 else None
