"""What the judge's loop asks of each kind of exercise: trials to run, and the verdict if all of them pass."""

import contextlib
import io
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import ClassVar, Generic, NamedTuple, TypeVar

from tilewise.core.failure import Failure
from tilewise.core.language import Feature, Language
from tilewise.judge.limits import Limits
from tilewise.judge.verdict import Verdict

Spec = TypeVar("Spec")
_MAX_CHARACTERS = 1500
_MAX_LINES = 12


class Trial(NamedTuple):
    """One case, ready to run."""

    name: str
    check: Callable[[], object]
    """Raises Failure unless the answer is right."""
    shrink: Callable[[Failure], Failure] = lambda failure: failure
    """From this trial's failure, finds that of the smallest case."""

    def run(self) -> Failure | None:
        """Returns the failure, if there is one. What the answer prints is hidden, but for a failure's."""
        printed = _Tail()
        try:
            with contextlib.redirect_stdout(printed):
                self.check()
        except Failure as failure:
            failure.case = self.name
            if lines := "".join(printed.characters).strip().splitlines()[-_MAX_LINES:]:
                failure.details.append("\n    ".join(["In this case your code printed:", *lines]))
            return failure
        return None


class _Tail(io.TextIOBase):
    """Keeps the end of what is written to it."""

    def __init__(self) -> None:
        self.characters: deque[str] = deque(maxlen=_MAX_CHARACTERS)

    def write(self, text: str) -> int:
        self.characters.extend(text[-_MAX_CHARACTERS:])
        return len(text)


class Evaluation(ABC, Generic[Spec]):
    """Evaluates one answer to one exercise."""

    spec_type: ClassVar[type]
    """What `cases.py` must set `EXERCISE` to."""

    def __init__(self, spec: Spec, language: Language, limits: Limits | None) -> None:
        """`language` is the exercise's own, unless its spec names another."""
        self.spec, self.language, self.limits = spec, language, limits
        self.cases_passed = 0
        self.device: str | None = None
        """Where an answer's tensors go, if not where its language puts them."""

    def features(self) -> list[Feature]:
        """Returns what the exercise asks of its language."""
        return []

    def check_limits(self) -> None:
        """Raises ValueError if the statement has limits that the cases cannot follow."""
        if self.limits:
            raise ValueError("this kind of exercise takes no [limits]")

    def admit(self, guest: Language) -> None:
        """Goes on in the answer's language, which is not the exercise's. Raises Failure if it cannot."""
        if guest.syntax is not self.language.syntax:
            raise self._wrong_language(guest)
        self.language = guest

    def _wrong_language(self, guest: Language) -> Failure:
        syntax = self.language.syntax
        wanted = self.language.title if guest.syntax is syntax else syntax.title
        where = f", in a {syntax.suffix} file or a {syntax.magic} cell" if syntax.magic else ""
        return Failure("signature", f"This exercise must be answered in {wanted}{where}.")

    @abstractmethod
    def trials(self, solve: object, gpu: bool) -> Iterator[Trial]:
        """Yields the trials. Each has passed by the time that the next is asked for."""

    @abstractmethod
    def verdict(self, exercise: str) -> Verdict:
        """Returns the verdict on an answer that has passed every trial."""
