"""Torch's random numbers on the CPU: a Mersenne Twister, and the same steps from its bits to each number."""

import functools
import math
import random
import struct
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tilewise.numpy_torch import devices, dtypes
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.tensor import Tensor, computed, stored

_DEFAULT_SEED = 67280421310721
_STATE = struct.Struct("<QiiQ624Q8xd8xi12x")
"""Torch's layout: the seed, the place in the words, the words, and a spare normal number."""
_CHUNK = 2**14
"""Numbers made at once, so that the temporaries stay in the cache."""
_LOG = (
    7.0376836292e-2,
    -1.151461031e-1,
    1.167699874e-1,
    -1.2420140846e-1,
    1.4249322787e-1,
    -1.6668057665e-1,
    2.0000714765e-1,
    -2.4999993993e-1,
    3.3333331174e-1,
)
_SINE = (-1.9515295891e-4, 8.3321608736e-3, -1.6666654611e-1)
_COSINE = (2.443315711809948e-5, -1.388731625493765e-3, 4.166664568298827e-2)
_QUARTER_PI = (0.78515625, 2.4187564849853515625e-4, 3.77489497744594108e-8)
"""These are the coefficients of the Cephes library, which torch uses in fp32 on x86."""


class Generator:
    """`torch.Generator`."""

    __module__ = "torch"
    device = devices.CPU
    _twister: random.Random

    def __new__(cls, device: Any = "cpu") -> Self:
        if devices.checked(device) is not devices.CPU:
            raise RuntimeError("META device type not an accelerator.")
        generator = super().__new__(cls)
        generator._twister = random.Random(0)
        return generator.manual_seed(_DEFAULT_SEED)

    def manual_seed(self, seed: int) -> Self:
        if not isinstance(seed, int):
            raise RuntimeError(f"manual_seed expected a long, but got {type(seed).__name__}")
        self._seed = seed % 2**64
        self._spare: float | None = None
        """Normal numbers come in pairs."""
        # Python has the same generator, but seeds it in another way.
        self._twister.setstate((3, _seeded_state(seed % 2**32), None))
        return self

    def seed(self) -> int:
        return self.manual_seed(random.SystemRandom().getrandbits(53))._seed

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        *words, used = state = self._twister.getstate()[1]
        next_word = 0 if state == _seeded_state(self._seed % 2**32) else used
        spare = (0.0, False) if self._spare is None else (self._spare, True)
        packed = _STATE.pack(self._seed, 625 - used, 1, next_word, *words, *spare)
        return computed((_STATE.size,), dtypes.uint8, devices.CPU, lambda: np.frombuffer(packed, np.uint8))

    def set_state(self, new_state: Tensor) -> Self:
        if new_state.dtype is not dtypes.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if new_state.numel() != _STATE.size:
            raise RuntimeError(f"Expected a state of size {_STATE.size}, but found {new_state.numel()}")
        self._seed, left, _, _, *words, spare, has_spare = _STATE.unpack(stored(new_state).tobytes())
        self._spare = spare if has_spare else None
        self._twister.setstate((3, (*words, 625 - left), None))
        return self

    def _words(self, count: int, wide: bool = False) -> Array:
        """Returns random integers of 32 bits, or if `wide` of 64."""
        words = np.empty(count * (1 + wide), np.uint32)
        for start in range(0, words.size, _CHUNK):
            part = words[start : start + _CHUNK]
            part[:] = np.frombuffer(self._twister.randbytes(4 * part.size), "<u4")
        return words[::2].astype(np.uint64) << 32 | words[1::2] if wide else words

    def _uniform(self, count: int, wide: bool) -> Array:
        """Returns numbers in [0, 1): fp32, or if `wide` fp64."""
        bits, kind = (53, np.float64) if wide else (24, np.float32)
        return (self._words(count, wide) & (2**bits - 1)).astype(kind) * kind(2.0**-bits)

    def _normal_in_blocks(self, count: int, itemsize: int) -> Array:
        """Returns at least 16 normal numbers. A last block that is short is drawn afresh, and overlaps."""
        wide = itemsize == 8
        numbers = np.empty(count, np.float64 if wide else np.float32)
        whole = numbers[: count - count % 16]
        for start in range(0, whole.size, _CHUNK):
            part = whole[start : start + _CHUNK]
            part[:] = self._uniform(part.size, wide)
            _box_muller(part)
        if count % 16:
            self._words(count % 16 * (itemsize >= 4), wide)  # Torch draws these too, and drops them.
            numbers[-16:] = self._uniform(16, wide)
            _box_muller(numbers[-16:])
        return numbers

    def _normal_in_turn(self, count: int) -> Array:
        """Returns normal numbers in fp64, as torch draws them for a short or strided tensor."""
        spare = [] if self._spare is None else [self._spare]
        turn, size = self._uniform(2 * math.ceil(max(0, count - len(spare)) / 2), True).reshape(-1, 2).T
        radius, angle = np.sqrt(-2 * np.log1p(-size)), 2 * math.pi * turn
        numbers = np.concatenate(
            [spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()]
        )
        self._spare = float(numbers[count]) if numbers.size > count else None
        return numbers[:count]


@functools.lru_cache(16)
def _seeded_state(seed: int) -> tuple[int, ...]:
    state = [seed]
    for at in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + at) & 0xFFFFFFFF)
    return (*state, 624)


def _box_muller(numbers: Array) -> None:
    """Turns each 16 uniform numbers into normal ones, in place."""
    blocks = numbers.reshape(-1, 2, 8)
    size, angle = 1 - blocks[:, 0], 2 * math.pi * blocks[:, 1]
    if numbers.dtype == np.float64:
        logarithm, sine, cosine = np.log(size), np.sin(angle), np.cos(angle)
    else:
        logarithm, (sine, cosine) = _log(size), _sine_and_cosine(angle)
    radius = np.sqrt(-2 * logarithm)
    blocks[:, 0], blocks[:, 1] = radius * cosine, radius * sine


def multiply_add(a: Array, b: Array | float, c: Array | float) -> Array:
    """Returns `a * b + c` in fp32, rounded once. A product of two fp32 numbers is exact in fp64."""
    exact = a.astype(np.float64)
    exact *= _in_fp64(b)
    exact += _in_fp64(c)
    return exact.astype(np.float32)


def _in_fp64(value: Array | float) -> Array | float:
    return value.astype(np.float64, copy=False) if isinstance(value, np.ndarray) else float(np.float32(value))


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    x = x.astype(np.float64)
    total = multiply_add(x, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        total = multiply_add(total, x, coefficient)
    return total


def _log(x: Array) -> Array:
    fraction, power = np.frexp(x)
    is_low = fraction < np.float32(math.sqrt(0.5))
    x, exponent = fraction - 1 + fraction * is_low, power.astype(np.float32) - is_low
    square = x * x
    y = multiply_add(_polynomial(_LOG, x) * x, square, exponent * np.float32(-2.1219444e-4))
    return multiply_add(exponent, 0.693359375, x + (y - square / 2))


def _sine_and_cosine(x: Array) -> tuple[Array, Array]:
    """For angles that are not negative."""
    eighth = (x * np.float32(4 / math.pi)).astype(np.int32) + 1 & ~1
    for part in _QUARTER_PI:
        x = multiply_add(eighth, -part, x)
    square = x * x
    cosine = multiply_add(_polynomial(_COSINE, square) * square, square, square / -2) + 1
    sine = multiply_add(_polynomial(_SINE, square) * square, x, x)
    is_swapped = (eighth & 2).astype(bool)
    sine, cosine = np.where(is_swapped, cosine, sine), np.where(is_swapped, sine, cosine)
    return np.where(eighth & 4, -sine, sine), np.where(eighth - 2 & 4, cosine, -cosine)


default_generator = Generator()
default_generator.seed()
