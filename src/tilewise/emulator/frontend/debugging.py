"""Python's own `print`, f-strings and `breakpoint()` in a kernel, for the programs that the user chooses."""

import builtins
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tilewise.core.checks import ENFORCED, setting
from tilewise.emulator.frontend.structure import map_leaves
from tilewise.emulator.ir import builder, tensor

ADVICE = "To debug one program as Python, use tilewise run --debug 0, or tilewise.emulator.debug(0)."
ALL: tuple[int, ...] = ()
_asked: ContextVar[tuple[int, ...] | None] = ContextVar("debugged", default=None)


def parse(text: str) -> tuple[int, ...]:
    """Returns the program that `text` names: `3`, `1,2`, or `all`."""
    if text.strip() == "all":
        return ALL
    if not re.fullmatch(r"\d{1,10}(,\d{1,10}){0,2}", text.replace(" ", "").strip("()")):
        raise ValueError(f"A program to debug is written as 3, or 1,2, or all, and not as {text!r}.")
    return (*map(int, re.findall(r"\d+", text)), 0, 0)[:3]


@contextmanager
def debug(program: int | Sequence[int] | str = 0) -> Iterator[None]:
    """Makes `print`, f-strings and `breakpoint()` in kernels work as Python's, inside a `with` block.

    Args:
        program: The one program that prints and stops, such as `3` or `(1, 2)`; or `"all"`.
    """
    text = ",".join(map(str, program)) if isinstance(program, tuple | list) else str(program)
    with setting(_asked, parse(text)):
        yield


def chosen() -> tuple[int, ...] | None:
    """Returns the three ids of the program to debug, or `ALL`, or None if debugging was not asked for."""
    if ENFORCED.get():
        return None  # An answer must compile on a GPU.
    if (asked := _asked.get()) is not None:
        return asked
    if text := os.environ.get("TILEWISE_DEBUG"):
        return parse(text)
    return ALL if os.environ.get("TRITON_INTERPRET") == "1" else None


@dataclass(frozen=True)
class LateText:
    """Text with run-time values in it, which is put together when a program gets there."""

    join: Callable[..., str]
    parts: tuple[Any, ...]


def formatted(value: Any, conversion: int, spec: Any) -> LateText:
    """Returns one field of an f-string."""
    convert: Callable[[Any], Any] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(
        conversion, lambda x: x
    )
    return LateText(lambda value, spec: format(convert(value), spec), (value, spec))


def _filled(tree: Any, values: Callable[[tensor], Any]) -> Any:
    def fill(leaf: Any) -> Any:
        if isinstance(leaf, LateText):
            return leaf.join(*_filled(leaf.parts, values))
        return values(leaf) if isinstance(leaf, tensor) else leaf

    return map_leaves(fill, tree)


def _tensors(tree: Any) -> list[tensor]:
    if isinstance(tree, LateText | tuple):
        return [
            one for part in (tree.parts if isinstance(tree, LateText) else tree) for one in _tensors(part)
        ]
    return [tree] if isinstance(tree, tensor) else []


def _call_later(function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    blocks = _tensors(arguments)

    def call(*data: Any) -> None:
        function(*_filled(arguments, dict(zip(blocks, data, strict=True)).__getitem__))

    builder().add("device_print", blocks, python=call, shapes=[one.shape for one in blocks])


def print_later(*values: Any, **options: Any) -> None:
    _call_later(lambda *data: builtins.print(*data, **options), values)


def stop_later(function: Any, scope: Mapping[str, Any]) -> None:
    """Adds a breakpoint in the Python `function`, whose variables are now `scope`."""
    # The debugger reads its place from a frame, so one is made that has the kernel's file, line and names.
    text = "\n" * (builder().line.number - 1) + "breakpoint()\npass"
    code = compile(text, function.__code__.co_filename, "exec").replace(co_name=function.__name__)
    names = list(scope)

    def stop(*data: Any) -> None:
        exec(code, function.__globals__, dict(zip(names, data, strict=True)))

    _call_later(stop, tuple(scope.values()))
