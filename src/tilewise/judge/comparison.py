"""An exercise that is made from a PyTorch function, and the shapes of its arguments."""

from __future__ import annotations

import bisect
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tilewise.judge.limits import Limits
from tilewise.judge.problem import Problem, make_problem
from tilewise.judge.spec import Case, Computation, Draw, ExerciseError, as_tuple, call_by_name

MAX_ELEMENTS = 2**22
"""The greatest product of the sizes."""
_SMALL_SIDES = (3, 5, 2, 7)
_NUDGE = 1e-6


@dataclass(frozen=True)
class NamedCase(Case):
    """A case whose `shape` holds the value of each named size."""

    names: tuple[str, ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.names, self.shape, strict=True))

    @property
    def name(self) -> str:
        sizes = [f"{name} = {size:,}" for name, size in self.sizes.items()]
        return ", ".join([*sizes, *super().name.removeprefix(f"shape {self.shape}").split(", ")[1:]])


class Arguments:
    """The arguments that `verify` was given, and the cases that they allow."""

    def __init__(
        self, given: Mapping[str, Any], sizes: Mapping[str, Iterable[int] | int], variety: Sequence[Case]
    ) -> None:
        """`variety` has the dtypes, values and layouts to try, in cases with no shape."""
        self._given, self._variety = given, variety
        used = [_size_names(value) for value in given.values()]
        self.names = tuple(dict.fromkeys(name for own in used for name in own))
        if not self.names:
            raise ValueError('No argument has a size to vary. Give a tensor as its shape, such as "M N".')
        if unknown := sizes.keys() - set(self.names):
            raise ValueError(f"No argument has the size {min(unknown)}. They have: {', '.join(self.names)}.")
        every = range(1, (2**20 if len(self.names) == max(map(len, used)) == 1 else 4096) + 1)
        self._allowed = [_lengths(name, sizes.get(name, every)) for name in self.names]
        if (least := math.prod(own[0] for own in self._allowed)) > MAX_ELEMENTS:
            raise ValueError(f"The smallest sizes multiply to {least:,}, and the limit is {MAX_ELEMENTS:,}.")

    @property
    def limits(self) -> Limits:
        bounds = (min(own[-1], MAX_ELEMENTS) for own in self._allowed)
        return Limits(dict(zip(self.names, bounds, strict=True)), MAX_ELEMENTS)

    def case(self, shape: Sequence[int], like: Case | None = None) -> Case:
        """Returns the case with the allowed sizes that are nearest to `shape` from above."""
        like = like or self._variety[0]
        nearest = tuple(
            own[min(bisect.bisect_left(own, side), len(own) - 1)]
            for own, side in zip(self._allowed, shape, strict=True)
        )
        return NamedCase(
            nearest, like.dtype, like.values, like.layout, {}, like.value_range, names=self.names
        )

    def cases(self, block: int) -> Iterator[Case]:
        """Any axis may be the one that a block spans, so each in turn is tried around its size."""
        axes = range(len(self.names))
        others = [_SMALL_SIDES[axis % len(_SMALL_SIDES)] for axis in axes]
        sides = sorted({1, max(1, block - 1), block, block + 1, 2 * block + block // 2 + 1})
        shapes = [[*others[:axis], side, *others[axis + 1 :]] for axis in axes for side in sides]
        shapes += [[1 for _ in axes], [block + 1 + axis for axis in axes]]
        for like in self._variety:
            is_ordinary = (like.values, like.layout) == ("normal", "contiguous")
            for shape in shapes if is_ordinary else [[*others[:-1], min(block, 1024) + 1]]:
                yield self.case(shape, like)

    def inputs(self, case: Case, draw: Draw) -> dict[str, Any]:
        assert isinstance(case, NamedCase)
        with torch.random.fork_rng(devices=()):
            torch.default_generator.manual_seed(draw.integer(0, 2**31))
            return {name: _make(value, case, draw) for name, value in self._given.items()}


def _size_names(value: Any) -> list[str]:
    if isinstance(value, str):
        words = value.replace(",", " ").split()
        if not all(word.isidentifier() or word.isdecimal() for word in words):
            raise ValueError(f'A shape is names and numbers, as in "M 64", and not {value!r}.')
        return [word for word in words if word.isidentifier()]
    if isinstance(value, torch.Tensor):
        raise TypeError('Give a tensor as its shape, such as "M N", or as a function that makes it.')
    parameters = inspect.signature(value).parameters if inspect.isfunction(value) else {}
    return [name for name in parameters if name != "dtype"]


def _lengths(name: str, given: Iterable[int] | int) -> Sequence[int]:
    is_range = isinstance(given, range) and given.step > 0
    lengths: Any = given if is_range else sorted(given) if isinstance(given, Iterable) else [given]
    if not lengths or not all(type(one) is int and one > 0 for one in (lengths[:1] if is_range else lengths)):
        raise ValueError(
            f"The sizes for {name} must be positive integers, as in range(16, 4097, 16) or [64]."
        )
    return lengths


def _make(value: Any, case: NamedCase, draw: Draw) -> Any:
    if isinstance(value, str):
        words = value.replace(",", " ").split()
        shape = tuple(int(word) if word.isdecimal() else case.sizes[word] for word in words)
        if len(shape) < {"contiguous": 0, "strided": 1, "transposed": 2}[case.layout]:
            return draw((*shape, 1, 1))[..., 0, 0]
        return draw(shape)
    made = call_by_name(value, case.sizes | {"dtype": case.dtype}) if inspect.isfunction(value) else value
    return made.detach().cpu().clone() if isinstance(made, torch.Tensor) and not made.is_meta else made


@dataclass(frozen=True)
class Reference:
    """A PyTorch function, whose outputs are the tensors that it returns or writes to."""

    function: Callable[..., Any]
    device: str

    def __call__(self, inputs: Mapping[str, Any]) -> tuple[dict[str, torch.Tensor], list[Any]]:
        """Returns the arguments that it wrote to, and what it returned, with None for any of those."""
        own = {
            name: one.to(self.device, copy=True) if isinstance(one, torch.Tensor) else one
            for name, one in inputs.items()
        }
        before = {name: one._version for name, one in own.items() if isinstance(one, torch.Tensor)}
        returned = as_tuple(self.function(*own.values()))
        written = {name: own[name] for name, version in before.items() if own[name]._version != version}
        is_new = [isinstance(r, torch.Tensor) and all(r is not w for w in written.values()) for r in returned]
        results = [one.detach().cpu() if new else None for one, new in zip(returned, is_new, strict=True)]
        return {name: one.detach().cpu() for name, one in written.items()}, results

    def outputs(self, inputs: Mapping[str, Any]) -> list[torch.Tensor]:
        written, results = self(inputs)
        return [*written.values(), *(one for one in results if one is not None)]


@dataclass(frozen=True, kw_only=True)
class Comparison(Computation):
    """Its `reference` is a `Reference`."""

    rtol: float
    atol: float


class _Compared(Problem):
    """Nobody has said how exact a right answer is, so that is measured: by nudging the reference's inputs."""

    spec: Comparison

    def _prepare(self, spec: Computation, case: Case, draw: Draw) -> None:
        reference = spec.reference
        assert isinstance(reference, Reference)
        try:
            self.inputs = dict(spec.inputs(case, draw))
            plain = reference.outputs(self.inputs)
        except Exception as error:
            problem = f"The reference or an argument fails at {case.name}: {type(error).__name__}: {error}"
            raise ExerciseError(f"{problem}\nIf such sizes are not allowed, say so with sizes=.") from error
        self.tensors = {name: one for name, one in self.inputs.items() if isinstance(one, torch.Tensor)}
        self._dtypes = {name: one.dtype for name, one in self._by_output(plain).items()}
        floats = {name: one.double() for name, one in self.tensors.items() if one.is_floating_point()}

        def outputs(nudged: bool) -> list[torch.Tensor]:
            signs = {
                n: 2 * torch.randint(2, x.shape, generator=draw.generator) - 1 for n, x in floats.items()
            }
            moved = {name: one * (1 + nudged * _NUDGE * signs[name].double()) for name, one in floats.items()}
            return [one.double() for one in reference.outputs(self.inputs | moved)]

        try:
            exact, nudged = outputs(False), [outputs(True) for _ in range(3)]
        except Exception:  # It has no fp64 version, or uses tensors of its own.
            exact, nudged = [one.double() for one in plain], []
        self.expected, self._magnitudes = {}, {}
        for at, (name, dtype) in enumerate(self._dtypes.items()):
            if not dtype.is_floating_point:
                self.expected[name] = plain[at]
                continue
            rounded = exact[at].to(dtype).double()
            self.expected[name] = torch.where(rounded.isinf(), rounded, exact[at])
            size = exact[at].abs().nan_to_num(posinf=0)
            changes = [((one[at] - exact[at]).abs() / _NUDGE).nan_to_num(posinf=0) for one in nudged]
            # One element's nudges may cancel by chance, so each is granted the median's too.
            change = torch.stack(changes).amax(0) if changes else size
            self._magnitudes[name] = size + change + (change.median() if change.numel() else 0)

    def dtype(self, output: str) -> torch.dtype:
        return self._dtypes[output]

    def allowance(self, output: str) -> torch.Tensor:
        if output not in self._magnitudes:
            return torch.zeros(self.expected[output].shape)
        floats = (
            self.dtype(output),
            *(one.dtype for one in self.tensors.values() if one.is_floating_point()),
        )
        coarsest = max(torch.finfo(dtype).eps for dtype in floats)
        sums = (32 + 2 * math.sqrt(max(self.case.shape))) * min(coarsest, torch.finfo(torch.float32).eps)
        return self._magnitudes[output] * (2 * coarsest + sums + self.spec.rtol) + self.spec.atol


make_problem.register(Comparison, _Compared)
