"""What shows results where there is no IPython: the book's page."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol


class Control(NamedTuple):
    """One setting of `explore`."""

    options: list[Any]
    start: int
    """The position of the option that it opens on."""
    as_buttons: bool
    """Whether it has a button for each option, or else a slider."""


Draw = Callable[[Mapping[str, Any], Callable[[object], None]], None]
"""Takes a value for each setting, and the function that displays."""


class FrontEnd(Protocol):
    """Takes the place of IPython's `display`, and of ipywidgets."""

    def show_verdict(self, exercise: str, status: str, html: str) -> None:
        """Shows the judge's verdict."""

    def explore(self, controls: Mapping[str, Control], draw: Draw) -> object:
        """Returns a value that shows as the controls, with what `draw` displays below them."""


FRONT_END: ContextVar[FrontEnd | None] = ContextVar("front_end", default=None)
