"""What passes between the judge and a language: an answer, one call of it, and what that call did."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tilewise.errors import Diagnostic, FigureRequest
from tilewise.trace import LaunchHeader, Line

if TYPE_CHECKING:
    from numpy.typing import NDArray

Form = tuple[str, ...]
"""The names of the arguments that `solve` takes, in order."""


@dataclass(frozen=True)
class Call:
    """The arguments for one case, by the statement's names."""

    arguments: Mapping[str, Any]
    """In the order of the answer's form."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The tensors that hold data."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """The other tensors, which the answer must fill."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The case's."""
    config: int = 0
    """Which of its configurations an autotuner takes."""
    detailed: bool = False
    """Whether a rule will read the launches, so that they need all their detail."""
    own_code: bool = False
    """Whether it is no answer to an exercise, and so keeps the user's settings for checks and releases."""


class Origin(enum.IntEnum):
    """Where an element's value came from."""

    KERNEL = 0
    KEPT = 1
    """It is as it was given, allocated or zeroed."""
    LIBRARY = 2


class Writer(NamedTuple):
    """Who wrote an element, such as `program 3` or `PyTorch's add`."""

    name: str
    line: Line | None = None
    program: int | None = None
    short_name: str = ""
    """For a figure's cell, if `name` may be too long for one."""


NOBODY, UNSEEN = Writer("nobody"), Writer("NumPy or Python")


class Copy(NamedTuple):
    """A copy that the launcher made, outside any kernel."""

    maker: str
    """Such as `PyTorch`."""
    line: Line | None
    bytes_moved: int
    """Read and written."""
    of_input: bool
    to_host: bool = False


class Coverage(NamedTuple):
    """An upper bound on what launches write, found without running them."""

    programs: int
    elements: float
    """Infinite if a program may loop for as long as its input lasts."""


@dataclass(eq=False)
class Execution:
    """What one call of an answer did. A language overrides the methods to say more than these defaults."""

    writer_noun: ClassVar[str] = "program"
    provenance: ClassVar[str] = "Emulated"
    nan_advice: ClassVar[str] = "Outputs start as NaN here."
    library_advice: ClassVar[str] = "A kernel must work out the values."

    returned: Any = None
    error: BaseException | None = None
    """What the answer raised, or a fault that it caught."""
    warnings: Sequence[Diagnostic] = ()
    launches: Sequence[LaunchHeader] = ()
    copies: Sequence[Copy] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """The answer's own name for each tensor, where messages should use that."""
    block_sizes: Sequence[int] = ()
    iterations: float = 0
    """How many steps had to run one after another. Inputs stop growing when that gets slow."""
    work: int = 0
    """The lanes, threads or instructions that ran, idle ones included. The plan's `max_work` limits it."""
    configs: int = 1
    """The most configurations that one autotuner had to choose from."""
    note: str = ""
    """Said with any failure."""
    cycles: int = 0
    """Modelled, in a language that has `Feature.CYCLES`."""
    library_calls: Sequence[Writer] = ()
    """Computations outside any kernel. They do no harm unless an output depends on them."""
    reads_library_data: bool = False
    """Whether a kernel was given a tensor that such a computation made."""
    replay: Callable[[Mapping[str, Any]], bool] | None = None
    """Puts new values in the inputs, and repeats only the launches and the copies. False after a fault."""
    figures: Mapping[str, FigureRequest] = field(default_factory=dict)
    """The language's own figures for a failure about `elements` or `cycles`."""

    def origins(self, name: str, tensor: Any) -> NDArray[Any] | Origin:
        """Returns the `Origin` of each element of an output, or one for all."""
        return Origin.KERNEL

    def writer(self, name: str, tensor: Any, index: int) -> Writer:
        """Returns who last wrote the element at a flat index."""
        return Writer("a kernel")

    def explain_unwritten(self, name: str, size: int) -> list[str]:
        """Returns paragraphs on why part of an output with `size` elements was not written."""
        return []

    def explain_wrong(self, error: float) -> str:
        """Returns what else may help with wrong values. `error` is the largest, over what is allowed."""
        return ""

    def explain_cycles(self) -> str:
        """Returns where the cycles went."""
        return ""


@dataclass
class Answer(ABC):
    """A reader's `solve`, bound to one of the exercise's forms."""

    program_noun: ClassVar[str] = "program"
    grid_advice: ClassVar[str] = "Let the grid grow with the input, or let each program loop."

    solve: Callable[..., Any]
    form: Form
    device: str = "cpu"
    """Where `run` wants its tensors."""

    @abstractmethod
    def run(self, call: Call) -> Execution:
        """Makes the call on the CPU, with every check on."""

    def count(self, call: Call) -> Coverage | None:
        """Bounds what a call would write, given tensors with no data. None if nothing can be said.

        Raises KernelError for a launch that a GPU would refuse.
        """
        return None
