"""Diagnostics, and the errors and warnings that carry them. Code reads their fields, never their wording."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:
    from tilewise.trace import Fault, Launch, Line


@dataclass(frozen=True)
class Diagnostic:
    """One finding about a kernel. It prints as the place and the message, the lines, and the advice."""

    kind: str
    """A short code, such as `bounds`, `race`, `barrier`, `endless`, `limit` or `compile`."""
    place: Line | None
    message: str
    """One sentence on what is wrong."""
    advice: str = ""
    """What to change."""
    related: tuple[Line, ...] = ()
    """Other lines that the message names. They are quoted after `place`, unless it is among them."""

    @property
    def headline(self) -> str:
        """The place and the message."""
        return f"{self.place}: {self.message}" if self.place else self.message

    def __str__(self) -> str:
        lines = self.related if self.place in (None, *self.related) else (self.place, *self.related)
        quoted = [line.quote() for line in dict.fromkeys(lines) if line]
        return "\n".join(filter(None, [self.headline, *quoted, self.advice]))


class FigureRequest(NamedTuple):
    """Names a function of `tilewise.viz` and its argument, so that a language need not import the figures."""

    name: str
    record: object


class KernelError(Exception):
    """The base of the errors about a kernel. It takes a `Diagnostic`, or a message that has no place."""

    kind: ClassVar[str] = "error"
    """The diagnostic's kind, when only a message is given."""
    show_figure: ClassVar[Callable[[FigureRequest], None]]
    """Draws in a notebook. The package sets it, because records must not import the figures."""

    def __init__(self, diagnostic: Diagnostic | str) -> None:
        super().__init__(str(diagnostic))
        self.diagnostic = (
            Diagnostic(self.kind, None, diagnostic) if isinstance(diagnostic, str) else diagnostic
        )
        self._drawn = False

    @property
    def figure(self) -> FigureRequest | None:
        """The figure that explains this error, if there is one."""
        return None

    def _render_traceback_(self) -> list[str]:
        """Gives IPython the message alone: it has the kernel's line, so a traceback would only bury it."""
        # IPython asks twice: to show the error, and to keep it in its history.
        if self.figure and not self._drawn:
            self._drawn = True
            KernelError.show_figure(self.figure)
        return f"\x1b[31m{type(self).__name__}\x1b[0m: {self}".splitlines()


class CompileError(KernelError):
    """The real compiler would refuse this kernel."""

    kind = "compile"


class UnsupportedError(KernelError, NotImplementedError):
    """A GPU could run this, but the emulator cannot: a feature that it lacks, or a launch past its limits."""

    kind = "unsupported"


class WrongDevice(KernelError, ValueError):
    """A kernel was passed a CPU tensor. Triton raises a ValueError for that."""

    kind = "device"


class KernelFault(KernelError):
    """The kernel went out of bounds, raced, failed a `device_assert`, or never ends."""

    kind = "fault"

    def __init__(self, diagnostic: Diagnostic | str, fault: Fault | None = None) -> None:
        super().__init__(diagnostic)
        self.fault = fault
        """The access at fault, when there is one."""
        self.launch: Launch | None = None
        """The launch up to the fault. It has programs in detail only inside `tilewise.emulate()`."""

    @property
    def figure(self) -> FigureRequest | None:
        return FigureRequest("mask_tail", self) if self.fault else None


class KernelWarning(UserWarning):
    """The kernel is legal, but almost surely wrong."""

    _counts: ClassVar[list[list[str]]] = []

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        for texts in KernelWarning._counts:
            texts.append(str(self))

    @staticmethod
    @contextmanager
    def counted() -> Iterator[list[str]]:
        """Gives the text of each warning that is made inside, even one that a filter hides."""
        texts: list[str] = []
        KernelWarning._counts.append(texts)
        try:
            yield texts
        finally:
            KernelWarning._counts.pop()
