"""Tensors of random numbers, which for one seed are those that torch draws on a CPU."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tilewise.numpy_torch import dtypes
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import NAMES, function, method
from tilewise.numpy_torch.generator import Generator, default_generator, multiply_add
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import Operator, operator
from tilewise.numpy_torch.ops import creation
from tilewise.numpy_torch.tensor import Tensor, allocate, begin_write, computed, number, stored


def _drawn(target: Tensor, draw: Callable[[int], Array]) -> Tensor:
    """Fills a tensor in the order of its memory."""
    begin_write(target)
    if not target.is_meta and target.numel():
        ordered = stored(target).transpose(sorted(range(target.ndim), key=lambda dim: -target._strides[dim]))
        ordered[...] = dtypes.encode(draw(target.numel()), target.dtype).reshape(ordered.shape)
    return target


def _check_float(name: str, target: Tensor) -> None:
    if not target.is_floating_point() or target.dtype in dtypes.STORAGE_ONLY:
        raise dtypes.not_implemented(name, target.dtype)


def _stretched(x: Array, scale: Any, shift: Any) -> Array:
    if (scale, shift) == (1, 0):
        return x
    return x * scale + shift if x.dtype == np.float64 else multiply_add(x, scale, shift)


@method("normal_")
@operator("normal_")
def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    source = generator or default_generator
    _check_float("normal_kernel_cpu", input)
    if std < 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std:g}")
    if input.numel() >= 16 and input.is_contiguous():
        return _drawn(
            input, lambda count: _stretched(source._normal_in_blocks(count, input.itemsize), std, mean)
        )
    return _drawn(input, lambda count: _stretched(source._normal_in_turn(count), std, mean))


@method("uniform_")
@operator("uniform_")
def uniform_(input: Tensor, low: float = 0, to: float = 1, *, generator: Generator | None = None) -> Tensor:
    source, wide = generator or default_generator, input.dtype is dtypes.float64
    _check_float("check_uniform_bounds", input)
    if low > to:
        raise RuntimeError(
            f"uniform_ expects to return a [from, to) range, but found from={low:g} > to={to:g}"
        )

    def draw(count: int) -> Array:
        width = to - low if wide else np.float32(to) - np.float32(low)
        numbers = dtypes.rounded(_stretched(source._uniform(count, wide), width, low), input.dtype)
        return np.where(numbers == dtypes.rounded(to, input.dtype), low, numbers)

    return _drawn(input, draw)


@method("random_")
@operator("random_")
def random_(input: Tensor, low: int, to: int | None = None, *, generator: Generator | None = None) -> Tensor:
    low, high = (0, low) if to is None else (low, to)
    if not all(isinstance(number(one), int) for one in (low, high)):
        raise TypeError("the bounds of random integers must be int, not float")
    low, high, source = int(low), int(high), generator or default_generator
    if low >= high:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}")
    if input.is_floating_point():
        if max(-low, high - 1) > 2 / dtypes.finfo(input.dtype).eps:
            raise needs_pytorch(f"Drawing integers that {input.dtype} cannot hold")
    else:
        info = dtypes.iinfo(dtypes.uint8 if input.dtype is dtypes.boolean else input.dtype)
        for name, bound in (("from", low), ("to - 1", high - 1)):
            if not info.min <= bound <= (1 if input.dtype is dtypes.boolean else info.max):
                raise RuntimeError(f"{name} is out of bounds for {input.dtype._c_name}")
    span = high - low
    return _drawn(input, lambda count: (source._words(count, span >= 2**28) % span).astype(np.int64) + low)


def _export_pair(name: str, fill: Operator) -> None:
    def plain(*sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Tensor:
        return fill(allocate(creation.shaped(sizes, size), *creation.placed(**options)), generator=generator)

    def like(input: Tensor, *, generator: Any = None, **options: Any) -> Tensor:
        return fill(creation.new_like(input, **options), generator=generator)

    function(name)(Operator(name, plain))
    function(f"{name}_like")(Operator(f"{name}_like", like))


_export_pair("rand", uniform_)
_export_pair("randn", normal_)


@function("randint")
@operator("randint")
def randint(
    *given: Any, low: int = 0, high: Any = None, size: Any = None, generator: Any = None, **options: Any
) -> Tensor:
    numbers = [*given, *(one for one in (high, size) if one is not None)]
    if len(numbers) not in (2, 3):
        raise TypeError("randint() takes high and size, or low, high and size")
    low, high, size = [low, *numbers][-3:]
    result = allocate(creation.sequence(size), *creation.placed(None, dtypes.int64, **options))
    return random_(result, low, high, generator=generator)


@function("randint_like")
@operator("randint_like")
def randint_like(
    input: Tensor, low: int = 0, high: Any = None, *, generator: Any = None, **options: Any
) -> Tensor:
    return random_(creation.new_like(input, **options), low, high, generator=generator)


@function("normal")
@operator("normal")
def normal(mean: Any, std: Any = 1.0, size: Any = None, *, generator: Any = None, **options: Any) -> Tensor:
    if size is None:
        raise needs_pytorch("torch.normal with a tensor of means or deviations")
    return normal_(
        allocate(creation.sequence(size), *creation.placed(**options)), mean, std, generator=generator
    )


@function("randperm")
@operator("randperm")
def randperm(n: int, *, generator: Any = None, **options: Any) -> Tensor:
    def shuffled() -> Array:
        order = list(range(n))
        for at, word in enumerate((generator or default_generator)._words(n - 1).tolist()):
            other = at + word % (n - at)
            order[at], order[other] = order[other], order[at]
        return np.array(order, np.int64)

    return computed((n,), *creation.placed(None, dtypes.int64, **options), shuffled)


def manual_seed(seed: Any) -> Generator:
    return default_generator.manual_seed(int(seed))


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True) -> Iterator[None]:
    saved = default_generator.get_state()
    try:
        yield
    finally:
        if enabled:
            default_generator.set_state(saved)


NAMES.update({"torch.Generator": Generator, "torch.random.fork_rng": fork_rng})
for _name, _value in {
    "default_generator": default_generator,
    "manual_seed": manual_seed,
    "seed": default_generator.seed,
    "initial_seed": default_generator.initial_seed,
    "get_rng_state": default_generator.get_state,
    "set_rng_state": default_generator.set_state,
}.items():
    NAMES[f"torch.{_name}"] = NAMES[f"torch.random.{_name}"] = _value
