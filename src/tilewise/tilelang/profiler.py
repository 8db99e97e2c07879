"""Stands in for TileLang's profiler and autotuner, where there is no GPU to time."""

import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilewise.tilelang.sizes import Sizes, Tensor, evaluate


def do_bench(
    fn: Callable[[], Any], *args: Any, quantiles: Sequence[float] | None = None, **kwargs: Any
) -> Any:
    """Runs the function once, and returns NaN for each time."""
    warnings.warn("There is no GPU to time, so do_bench gives NaN.", stacklevel=2)
    fn()
    return [math.nan] * len(quantiles) if quantiles and len(quantiles) > 1 else math.nan


class Profiler:
    """What `kernel.get_profiler()` returns."""

    def __init__(self, kernel: Callable[..., Any], inputs: Sequence[Any], sizes: Sizes) -> None:
        self.func, self._inputs, self._sizes = kernel, inputs, sizes

    def _get_inputs(self, dynamic_symbolic_constraints: Sizes | None = None) -> list[Any]:
        import torch

        sizes, made = {**self._sizes, **(dynamic_symbolic_constraints or {})}, []
        for kind in self._inputs:
            if not isinstance(kind, Tensor):
                raise TypeError("The profiler makes only tensors. Pass input_tensors=[...].")
            shape = [evaluate(size, sizes) for size in kind.shape]
            values = 2 * torch.rand(shape) - 1 if kind.dtype.is_float else torch.randint(3, shape)
            made.append(values.to(kind.dtype.as_torch()))
        return made

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 0.01,
        rtol: float = 0.01,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        """Raises AssertionError if too many of the kernel's results are far from the reference's."""
        inputs = self._get_inputs() if input_tensors is None else input_tensors
        wanted, got = (_listed(run(*inputs)) for run in (reference_program, self.func))
        if len(got) != len(wanted):
            raise AssertionError(f"The kernel returns {len(got)} tensors, and the reference {len(wanted)}.")
        for ours, theirs in zip(got, wanted, strict=True):
            far = ~ours.double().isclose(theirs.double(), rtol, atol, equal_nan=True)
            if far.sum() > max_mismatched_ratio * far.numel():
                raise AssertionError(
                    f"{int(far.sum()):,} of {far.numel():,} elements differ from the reference."
                )

    def do_bench(self, func: Callable[..., Any] | None = None, *args: Any, **kwargs: Any) -> Any:
        """Runs the kernel, or `func`, once, and returns NaN."""
        inputs = kwargs.get("input_tensors") or self._get_inputs(kwargs.get("dynamic_symbolic_constraints"))
        return do_bench(lambda: (func or self.func)(*inputs), quantiles=kwargs.get("quantiles"))


def _listed(results: Any) -> list[Any]:
    return [] if results is None else list(results) if isinstance(results, list | tuple) else [results]


class Autotuner:
    """Takes the first configuration for the settings that a call leaves open."""

    def __init__(self, jit: Any, configs: Sequence[Mapping[str, Any]] | Callable[..., Any]) -> None:
        self.jit_impl, self._configs = jit, configs

    def _apply(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        configs = self._configs(*args, **kwargs) if callable(self._configs) else self._configs
        names = self.jit_impl.signature.parameters
        chosen = {name: value for name, value in configs[0].items() if name in list(names)[len(args) :]}
        result = method(*args, **chosen | kwargs)
        if hasattr(result, "get_profiler"):
            result.config = {name: kwargs.get(name, value) for name, value in chosen.items()}
        return result

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._apply(self.jit_impl, *args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> Any:
        return self._apply(self.jit_impl.compile, *args, **kwargs)


def autotune(*, configs: Any, **options: Any) -> Callable[[Any], Autotuner]:
    """Stands in for `tilelang.autotune`."""
    return functools.partial(Autotuner, configs=configs)
