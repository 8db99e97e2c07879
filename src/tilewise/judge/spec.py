"""What an exercise's `cases.py` declares: what an answer must compute, on which inputs, and at what cost."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tilewise.bench import spec as bench
from tilewise.core.execution import Form
from tilewise.core.language import Feature

if TYPE_CHECKING:
    import torch

__all__ = ["Case", "Computation", "Draw", "Prediction", "Timed", "vector_cases"]

_SCALES = {"tiny": 1e-12, "large": 1e6}
_FP16_SCALES = {"tiny": 1e-3, "large": 1e2}

Edge = Literal["some zeros", "all zeros", "lowest values", "highest values", "values from both ends"]


class ExerciseError(ValueError):
    """There is no such exercise, or its files are not in the format."""


@dataclass(frozen=True)
class Case(bench.Case):
    """One kind of input. The exercise's `inputs` decides what its `shape` and `settings` mean."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    value_range: tuple[float, float] | None = None
    """The statement's, which the judge fills in."""
    edge: Edge | None = None
    """For a case that the judge adds, the part of that range which it tries."""

    @property
    def scale(self) -> float:
        """The size of a typical value. In fp32 even its cube neither overflows nor vanishes."""
        scale = (_FP16_SCALES if self.dtype_name == "fp16" else _SCALES).get(self.values, 1.0)
        return min(scale, max(map(abs, self.value_range)) / 4) if self.value_range else scale

    def random(self, generator: torch.Generator, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        """Returns a tensor with this case's dtype, values and layout.

        Args:
            generator: The source of the random numbers.
            shape: The tensor's shape, if it is not the case's own.
        """
        import torch

        data = super().random(generator, shape)
        if self.value_range is None:
            return data
        low, high = self.value_range
        if self.edge is None:
            return data.clamp_(low, high)
        # Every pattern is random but for the first two elements, so that even a short case has both kinds.
        first = torch.rand(data.shape, generator=generator) < 0.5
        first.view(-1)[:2] = torch.tensor([True, False])[: data.numel()]
        if self.edge in ("some zeros", "all zeros"):
            return data.clamp_(low, high).mul_(~first & (self.edge == "some zeros"))  # Some are -0.0.
        inward = torch.rand(data.shape, generator=generator, dtype=torch.float64) * (high - low) / 2000
        inward.view(-1)[:2] = 0
        at_low = first if self.edge == "values from both ends" else torch.tensor(self.edge == "lowest values")
        return data.copy_(torch.where(at_low, low + inward, high - inward))

    @property
    def name(self) -> str:
        """As in `n = 1,025, block_size = 8, tiny values`."""
        parts = [f"n = {self.shape[0]:,}" if len(self.shape) == 1 else f"shape {self.shape}"]
        parts += [f"{name} = {value}" for name, value in self.settings.items()]
        parts += [self.dtype_name] if self.dtype_name != "fp32" else []
        parts += [f"{self.values} values"] if self.values != "normal" else []
        parts += [self.edge] if self.edge else []
        parts += [f"{self.layout} input"] if self.layout != "contiguous" else []
        return ", ".join(parts)


@dataclass(frozen=True)
class Draw:
    """Makes one case's random inputs, which are the same each time that an answer is judged."""

    case: Case
    generator: torch.Generator
    numbers: random.Random

    def __call__(self, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        """Returns a tensor with the case's dtype, values and layout.

        Args:
            shape: The tensor's shape, if not the case's.
        """
        return self.case.random(self.generator, shape)

    def number(self, low: float, high: float) -> float:
        """Returns a float that is exact in fp32, which is how a kernel receives it.

        Args:
            low: The least value.
            high: The greatest.
        """
        return float(np.float32(self.numbers.uniform(low, high)))

    def integer(self, low: int, high: int) -> int:
        """Returns an integer.

        Args:
            low: The least value.
            high: The greatest, which is included.
        """
        return self.numbers.randint(low, high)


def vector_cases(
    block: int, strided: bool = False, dtypes: Sequence[torch.dtype] | None = None
) -> list[Case]:
    """Returns the lengths and values at which a kernel tends to go wrong.

    Args:
        block: The kernel's block size.
        strided: Whether to add a case whose elements are not adjacent in memory.
        dtypes: Each gets every case. By default there is only fp32.
    """
    lengths = sorted({1, block - 1, block, block + 1, 3 * block, 3 * block + block // 2 + 1} - {0})
    awkward = (min(block, 1024) + 1,)
    cases = []
    for dtype in [Case(()).dtype] if dtypes is None else dtypes:
        cases += [Case((n,), dtype) for n in lengths]
        cases += [
            Case(awkward, dtype, "negative"),
            Case(awkward, dtype, "tiny"),
            Case(awkward, dtype, "large"),
        ]
        cases += [Case(awkward, dtype, layout="strided")] if strided else []
    return cases


@dataclass(frozen=True)
class Timed:
    """What a GPU times once an answer has passed."""

    case: Case
    peer_name: str
    peer: Callable[..., Any]
    """PyTorch's own way. It takes the inputs that it names."""
    flops: int


@dataclass(frozen=True, kw_only=True)
class Computation:
    """An exercise whose `solve` computes tensors by launching kernels."""

    signatures: tuple[str, ...]
    """The forms of `solve`, as in `"a, b, c, n"`. Outputs that a form does not name are returned."""
    inputs: Callable[[Case, Draw], Mapping[str, Any]]
    """Tensors and numbers by name. The tensors' shapes may depend on the case alone."""
    outputs: tuple[str, ...]
    """One that is also an input is updated in place."""
    reference: Callable[..., Any]
    """Takes the inputs that it names, with floats in float64, and gives the outputs."""
    cases: Callable[[int], Iterable[Case]] = vector_cases
    """The cases for a block size, which is a power of two."""
    long_case: Callable[[tuple[int, ...]], Case] | None = None
    """The case for a shape on the way to a bound of the `[limits]`. By default it is like the first case."""
    largest: int = 100_000_000
    """The bound on a case's elements, if the statement has no `[limits]`."""
    output_dtype: torch.dtype | None = None
    """Of floating-point outputs; by default the case's."""
    roundings: float = 1
    """How many fp32 roundings a right answer may make on the way to one element."""
    magnitude: Callable[..., Any] | None = None
    """Like `reference`, but gives the sum of the terms' absolute values. Needed where terms can cancel."""
    terms: Callable[[Case], int] | None = None
    """The length of the reduction behind each element."""
    budget: Callable[[Case], int] | None = None
    """The most bytes that kernels and torch's copies may move."""
    copies: bool = True
    """Whether the launcher may copy an input, as `.contiguous()` does."""
    rule: Callable[[Case, Sequence[Any]], str | None] | None = None
    """Gives a sentence when the launches break some other demand of the statement."""
    max_programs: int | None = None
    """The most programs, or CUDA blocks, in all of a call's launches."""
    cycles: Callable[[Case], int | None] | None = None
    """The most modelled cycles that a case may take."""
    timed: Timed | None = None
    language: str | None = None
    """The one language that it takes, such as `tilelang`. By default, the solution's suffix decides."""
    own_code: bool = False
    """Whether it is no exercise: torch may then do some of the work, and checks may be turned off."""

    def forms(self, returning: bool = True) -> list[Form]:
        """Returns the forms of `solve`.

        Args:
            returning: Whether to include those that return an output.
        """
        forms = map(_form, self.signatures)
        return [form for form in forms if returning or set(form) >= set(self.outputs)]

    def features(self, block: int) -> list[Feature]:
        """Returns what the exercise asks of a language.

        Args:
            block: A block size to make cases from.
        """
        asked = {
            Feature.RETURNS: not self.forms(returning=False),
            Feature.STRIDES: any(case.layout != "contiguous" for case in self.cases(block)),
            Feature.BUDGET: self.budget,
            Feature.RULE: self.rule,
            Feature.NO_COPIES: not self.copies,
            Feature.CYCLES: self.cycles,
            Feature.TIMING: self.timed,
        }
        return [feature for feature, needed in asked.items() if needed]


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """An exercise whose `solve` works out, by arithmetic alone, what a run would count."""

    signature: str
    cases: Callable[[random.Random], Iterable[Mapping[str, Any]]]
    """Arguments by name, smallest first. It is called with a few fixed seeds."""
    truth: Callable[..., Any]
    """Takes the arguments that it names, and gives one number for each of `counts`."""
    counts: tuple[str, ...]
    within: float = 1e-3
    """The relative tolerance where the truth is a float. An integer must be exact."""
    picture: Callable[..., Any] | None = None
    """Takes the arguments that it names, and gives a figure to show with a failure."""

    @classmethod
    def from_table(
        cls,
        signature: str,
        counts: tuple[str, ...],
        table: Sequence[tuple[Mapping[str, Any], tuple[float, ...]]],
        within: float = 1e-3,
    ) -> Prediction:
        """Returns a prediction whose right numbers are listed, so that its code gives away no formula.

        Args:
            signature: As in `"n, block_size"`.
            counts: The numbers' names.
            table: Each case's arguments by name, with its right numbers. The smallest case comes first.
            within: The relative tolerance for floats.
        """

        def truth(**case: Any) -> tuple[float, ...]:
            return next(numbers for arguments, numbers in table if arguments == case)

        cases = [arguments for arguments, _ in table]
        return cls(signature=signature, cases=lambda rng: cases, truth=truth, counts=counts, within=within)

    @property
    def form(self) -> Form:
        """The names of the arguments."""
        return _form(self.signature)


def _form(signature: str) -> Form:
    return tuple(name.strip() for name in signature.split(",") if name.strip())


def call_by_name(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Calls a function with those of the values that it has parameters for."""
    parameters = inspect.signature(function).parameters
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return function(**{name: value for name, value in values.items() if takes_all or name in parameters})


def as_tuple(result: Any) -> tuple[Any, ...]:
    """Returns a function's results as a tuple, however many there are."""
    return tuple(result) if isinstance(result, tuple | list) else (result,)
