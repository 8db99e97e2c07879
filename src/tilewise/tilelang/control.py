"""What a translated kernel calls for its assignments, conditions and statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tilewise.tilelang import loops
from tilewise.tilelang.buffers import Element, FromTheEnd
from tilewise.tilelang.dtypes import BOOL, Array
from tilewise.tilelang.sizes import Size, Tensor, takes_sizes
from tilewise.tilelang.state import current, not_modelled, refused
from tilewise.tilelang.tiles import UNNAMED, Tile, Variable
from tilewise.tilelang.values import Value, as_value, cast, matched
from tilewise.trace import Line

__all__ = ["FromTheEnd", "cast"]

MAX_WHILE_ITERATIONS = 100_000


class Output(Tensor):
    """A tensor from `T.empty`, until an assignment names it."""


class Unbound:
    """What a name holds while it has no value. Using it is an error."""

    def __init__(self, name: str, has_ended: bool = False) -> None:
        self._name, self._has_ended = name, has_ended

    def _refuse(self, *args: Any) -> NoReturn:
        if not self._has_ended:
            raise UnboundLocalError(f"{self._name} is used before it has a value")
        raise refused(
            f"{self._name} got its value inside a loop or an `if`, and does not exist outside it.",
            "An assignment names a value once. For a variable that changes, use T.alloc_var or a tile.",
        )

    __getattr__ = __getitem__ = __setitem__ = __bool__ = __index__ = __neg__ = __repr__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __floordiv__ = __mod__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


def at(line: Line) -> None:
    """Starts a statement."""
    now = current()
    for watcher in now.watchers:
        watcher.statement(now)
    now.line = line


def loaded(value: Any) -> Any:
    """Returns the right side of an assignment with its loads made, before the left side can change them."""
    if type(value) is tuple:
        return tuple(map(loaded, value))
    is_live = isinstance(value, Element) or (isinstance(value, Variable) and value.buffer.name != UNNAMED)
    return Value(value.data, value.dtype) if is_live else value


def bind(name: str, value: Any, old: Any = None) -> Any:
    """Returns what a name holds after an assignment."""
    now = current()
    if isinstance(old, Variable) and isinstance(value, Value | int | float) and type(value) is not Variable:
        old[0] = value
        return old
    if isinstance(value, Output):
        name += "'" * sum(other.rstrip("'") == name for other in now.outputs)
        now.outputs.append(name)
        if name not in now.declared:
            now.declared[name] = now.allocate(name, Tensor(value.shape, value.dtype))
        return now.declared[name]
    if isinstance(tile := value.buffer if isinstance(value, Variable) else value, Tile):
        tile.name = name if tile.name == UNNAMED else tile.name
    else:
        for watcher in now.watchers:
            watcher.value(now, name, value)
    return value


def declare(name: str, value: Any, declared: Any) -> Any:
    """Returns what a parameter holds after a line such as `X: T.Tensor((N,), T.float32)`."""
    now = current()
    if now.sizes is not None:
        return value
    now.declared[name] = declared
    return declared if isinstance(declared, Tensor) else Size.named(name)


def after_block(name: str, value: Any, before: Any) -> Any:
    """Returns what a name holds after the loop or the `if` that assigned it."""
    return Unbound(name, True) if isinstance(value, Value) and value is not before else value


def iterate(source: Any) -> Any:
    """TileLang takes Python's `range` for `T.serial`."""
    return loops.serial if source is range else source


class Branch:
    """An `if`. Each arm runs in the lanes that take it, if there are any."""

    def __init__(self, condition: Any) -> None:
        self._condition: Any = condition.data.astype(bool) if isinstance(condition, Value) else condition
        self.is_dynamic = isinstance(condition, Value)

    def __enter__(self) -> Branch:
        self._now = current()
        self._mask: Array | None = self._now.lanes.mask
        return self

    def __exit__(self, *error: object) -> None:
        self._now.lanes = self._now.lanes._replace(mask=self._mask)

    def takes(self, arm: bool) -> bool:
        """Switches to the lanes in which the condition is `arm`. False if there is none."""
        if not self.is_dynamic:
            return isinstance(self._condition, Size) or bool(self._condition) is arm
        self.__exit__()
        is_taken, mask = loops.narrowed(self._condition == arm)
        self._now.lanes = self._now.lanes._replace(mask=mask)
        return is_taken


def select(condition: Any, chosen: Callable[[], Any], other: Callable[[], Any], by_call: bool = False) -> Any:
    """`a if condition else b`, or `T.if_then_else`. A lane loads only for the side that it takes."""
    if isinstance(condition, Size):
        return takes_sizes(lambda test, a, b: a if test else b)(condition, chosen(), other())
    if not isinstance(condition, Value) and not (by_call and current().threads):
        return chosen() if condition else other()
    now, test, sides = current(), as_value(condition).data.astype(bool), []
    lanes = now.lanes
    for arm, side in ((test, chosen), (~test, other)):
        # A side that no lane takes still runs, with every lane off, since the result's dtype depends on it.
        now.lanes = lanes._replace(mask=loops.narrowed(np.asarray(arm))[1])
        try:
            sides.append(loaded(side()))
        finally:
            now.lanes = lanes
    if not isinstance(condition, Value) and all(type(side) is int for side in sides):
        return sides[not condition]
    operands, dtype = matched(*sides)
    return Value(np.where(test, *operands), dtype)


def both(left: Any, right: Callable[[], Any]) -> Any:
    """`left and right`."""
    return select(left, right, lambda: False) if isinstance(left, Value | Size) else left and right()


def either(left: Any, right: Callable[[], Any]) -> Any:
    """`left or right`."""
    return select(left, lambda: True, right) if isinstance(left, Value | Size) else left or right()


@takes_sizes
def negate(condition: Any) -> Any:
    """`not condition`."""
    return Value(np.asarray(condition.data == 0), BOOL) if isinstance(condition, Value) else not condition


def holds(condition: Any) -> bool:
    """Whether a condition is true in every lane that is on."""
    if isinstance(condition, Value):
        return not loops.narrowed(np.asarray(condition.data == 0))[0]
    return isinstance(condition, Size) or bool(condition)


def while_(condition: Callable[[], Any]) -> Iterator[None]:
    """A `while` loop. A lane that has left it stays off."""
    running = np.ones((), bool)
    for _ in range(MAX_WHILE_ITERATIONS):
        with loops.iteration(loops.narrowed(running)[1]):
            running = np.asarray(running & as_value(condition()).data.astype(bool))
        is_running, mask = loops.narrowed(running)
        if not is_running:
            return
        with loops.iteration(mask):
            yield
    raise not_modelled(f"The model stops a while loop after {MAX_WHILE_ITERATIONS:,} iterations.")


def leave() -> None:
    """Comes before `break` and `continue`, which the lanes must take together."""
    now = current()
    if now.lanes.mask is not (now.loop_masks[-1] if now.loop_masks else None):
        raise not_modelled("The model takes a break or a continue only if all the lanes take it together.")
