"""A kernel's Python function, with the values that it takes from outside."""

import contextlib
import inspect
from types import CodeType, FunctionType
from typing import Any

from tilewise.tilelang.translation import Translation, translate


class Ref:
    """Marks a macro's parameter that stands for a place, so that assigning to it stores."""


def outer_values(function: FunctionType, names: frozenset[str]) -> dict[str, Any]:
    """Returns what those of the names that are globals, or belong to an enclosing function, hold now."""
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            found[name] = cell.cell_contents
    return found


def names_in(code: CodeType) -> frozenset[str]:
    """Returns the globals and attributes that code names, in its inner functions too."""
    return frozenset(code.co_names).union(*(names_in(one) for one in code.co_consts if inspect.iscode(one)))


class Source:
    """A function as TileLang sees it at one moment: a later change to a global does not reach it."""

    def __init__(self, function: FunctionType) -> None:
        self.function, self.name = function, function.__name__
        self.translation: Translation = translate(function)
        self.outer = outer_values(function, self.translation.names)

    def annotations(self) -> dict[str, Any]:
        """Returns the parameters' annotations, with any that are text evaluated."""
        given, scope = self.function.__annotations__, self.function.__globals__ | self.outer
        # A dtype is a kind of string too.
        return {name: eval(kind, scope) if type(kind) is str else kind for name, kind in given.items()}


class Macro:
    """Stands in for what `T.macro` returns."""

    def __init__(self, function: FunctionType) -> None:
        self.orig_func = function


class PrimFunc:
    """Stands in for what `T.prim_func` returns."""

    def __init__(self, function: FunctionType) -> None:
        self.orig_func, self.model_source = function, Source(function)
