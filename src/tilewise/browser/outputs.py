"""Turns what a cell prints and displays into messages for the page, up to a limit."""

import contextlib
import io
import json
import pprint
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from tilewise.core.checks import setting
from tilewise.core.front_end import FRONT_END, Control, Draw
from tilewise.core.places import display_name
from tilewise.errors import KernelWarning

MAX_CHARACTERS = 100_000
MAX_MESSAGES = 2_000
MAX_HTML_CHARACTERS = 10_000_000
"""These three are for one request. An error is shown even after them, and has a limit of its own."""
MAX_ERROR_CHARACTERS = 20_000
_LIMIT_NOTE = (
    f"\nThe rest of the output is left out. One run shows at most {MAX_CHARACTERS:,} characters, "
    f"{MAX_MESSAGES:,} lines and {MAX_HTML_CHARACTERS // 10**6} MB of figures.\n"
)


class Exploration:
    """What `explore` returns in the page."""

    def __init__(self, controls: Mapping[str, Control], draw: Draw) -> None:
        self.controls, self.draw = controls, draw
        self.chosen = {name: control.start for name, control in controls.items()}

    def __repr__(self) -> str:
        return f"<controls for {', '.join(self.controls)}>"


class Outputs:
    """The outputs of one request."""

    def __init__(self, emit: Callable[[str], None], register: Callable[[Exploration], str]) -> None:
        """`register` keeps an exploration for later requests, and returns its id."""
        self._emit, self._register = emit, register
        self._characters = self._html_characters = self._messages = 0
        self._is_full = self._is_muted = False
        self._stream, self._pending = "stdout", ""
        self._widget: dict[str, str] = {}
        self.needs: list[str] = []
        """The earlier statements that the cell uses. A verdict lists them, for the downloaded answer."""

    def send(self, kind: str, **fields: Any) -> None:
        """Sends a message, whatever the limits."""
        self.flush()
        if not self._is_muted:
            self._emit(json.dumps({"type": kind, **fields, **self._widget}))

    def write(self, stream: str, text: str) -> None:
        """Adds text. It is sent at the end of each line, so that it survives if the cell is stopped."""
        if self._is_full or self._is_muted:
            return
        if stream != self._stream:
            self.flush()
        self._stream, self._pending = stream, self._pending + text[: MAX_CHARACTERS + 1]
        if "\n" in text or len(self._pending) > MAX_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        text, self._pending = self._pending, ""
        if kept := text[: MAX_CHARACTERS - self._characters]:
            self.send("text", stream=self._stream, text=kept)
        if text:
            self._characters += len(text)
            self._count_message()

    def html(self, html: str, kind: str = "html", **fields: Any) -> None:
        """Sends markup that Tilewise has made."""
        self.flush()
        if not self._is_full and not self._is_muted:
            self._html_characters += len(html)
            if self._html_characters <= MAX_HTML_CHARACTERS:
                self.send(kind, html=html, **fields)
            self._count_message()

    def _count_message(self) -> None:
        self._messages += 1
        self._is_full = (
            self._characters > MAX_CHARACTERS
            or self._html_characters > MAX_HTML_CHARACTERS
            or self._messages >= MAX_MESSAGES
        )
        if self._is_full:
            self.send("text", stream="stderr", text=_LIMIT_NOTE)

    def error(self, text: str) -> None:
        if len(text) > MAX_ERROR_CHARACTERS:
            text = f"{text[: MAX_ERROR_CHARACTERS // 2]}\n…\n{text[-MAX_ERROR_CHARACTERS // 2 :]}"
        self.send("error", text=text)

    def display(self, value: object) -> None:
        """Shows a value: as HTML if Tilewise made it and it has any, and otherwise as text."""
        if self._is_muted or self._is_full:
            return
        if isinstance(value, Exploration):
            self._show_controls(value)
        elif _is_ours(value, "_ipython_display_"):
            return  # A verdict, which has been shown.
        elif _is_ours(value, "_repr_html_"):
            self.html(type(value)._repr_html_(value))  # type: ignore[attr-defined]
        else:
            is_container = type(value) in (dict, list, tuple, set)
            self.write("result", pprint.pformat(value, sort_dicts=False) if is_container else repr(value))
            self.flush()

    def show_verdict(self, exercise: str, status: str, html: str) -> None:
        self.html(html, "verdict", exercise=exercise, status=status, needs=self.needs)

    def explore(self, controls: Mapping[str, Control], draw: Draw) -> object:
        return Exploration(controls, draw)

    def _show_controls(self, exploration: Exploration) -> None:
        widget = self._register(exploration)
        controls = [
            {
                "name": name,
                "kind": "buttons" if control.as_buttons else "slider",
                "options": [f"{option!s:.80}" for option in control.options],
                "value": exploration.chosen[name],
            }
            for name, control in exploration.controls.items()
        ]
        self.send("controls", widget=widget, controls=controls)
        self.redraw(widget, exploration)

    def redraw(self, widget: str, exploration: Exploration) -> None:
        """Shows what the controls now choose. Each message names the widget."""
        values = {name: exploration.controls[name].options[at] for name, at in exploration.chosen.items()}
        self._widget = {"widget": widget}
        try:
            exploration.draw(values, self.display)
        finally:
            self.flush()
            self._widget = {}

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Drops all output."""
        self.flush()
        self._is_muted = True
        try:
            yield
        finally:
            self._is_muted = False

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        """Takes what the code inside prints, warns of and displays."""
        with warnings.catch_warnings():
            pass  # This makes Python forget which warnings it has shown, so that a rerun shows them again.
        plain_showwarning, warnings.showwarning = warnings.showwarning, self._show_warning
        try:
            with (
                contextlib.redirect_stdout(_Stream(self, "stdout")),
                contextlib.redirect_stderr(_Stream(self, "stderr")),
                setting(_CURRENT, self),
                setting(FRONT_END, self),
            ):
                yield
        finally:
            warnings.showwarning = plain_showwarning
            self.flush()

    def _show_warning(
        self, message: Any, category: type, filename: str, lineno: int, file: Any = None, line: Any = None
    ) -> None:
        place = "" if issubclass(category, KernelWarning) else f"{display_name(filename)}:{lineno}: "
        self.write("stderr", f"{place}{category.__name__}: {message}\n")


_CURRENT: ContextVar[Outputs | None] = ContextVar("outputs", default=None)


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, outputs: Outputs, name: str) -> None:
        self._outputs, self._name = outputs, name

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        # A logger keeps the stream of the request that made it.
        (_CURRENT.get() or self._outputs).write(self._name, text)
        return len(text)


def _is_ours(value: object, method: str) -> bool:
    return type(value).__module__.startswith("tilewise.") and hasattr(type(value), method)


def display(*values: object, **options: object) -> None:
    """Shows each value below the cell, as IPython's function of this name does."""
    if outputs := _CURRENT.get():
        for value in values:
            outputs.display(value)
