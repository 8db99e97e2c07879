"""bfloat16 and the fp8 formats, as bits in plain NumPy. The results are those of `ml_dtypes`."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class FloatFormat:
    """A float type that NumPy lacks. `eps`, `max`, `min` and `tiny` mean what they do in `np.finfo`."""

    name: str
    bits: int
    mantissa_bits: int
    bias: int
    specials: Literal["ieee", "fn", "fnuz"]
    """`fn` has no infinity, and all ones is NaN. `fnuz` has no infinity, and -0 is NaN."""

    @property
    def storage(self) -> np.dtype[Any]:
        """The unsigned integer type that holds the bits."""
        return np.dtype(f"u{self.bits // 8}")

    @property
    def eps(self) -> float:
        return 2.0**-self.mantissa_bits

    @property
    def max(self) -> float:
        return float(self.decode(np.array(self._largest_code, self.storage)))

    @property
    def min(self) -> float:
        return -self.max

    @property
    def tiny(self) -> float:
        return 2.0 ** (1 - self.bias)

    def decode(self, bits: NDArray[Any]) -> NDArray[np.float32]:
        """Returns the fp32 values that `bits` stand for. It is exact."""
        if self.bits == 16:
            return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)
        return np.asarray(self._values[bits])

    def encode(self, values: ArrayLike) -> NDArray[Any]:
        """Returns the bits of the nearest values, with ties to even."""
        with np.errstate(all="ignore"):
            flat = _as_fp32(np.asarray(values).reshape(-1))
            codes = self._encode_16(flat) if self.bits == 16 else self._encode_8(flat)
        return codes.astype(self.storage).reshape(np.shape(values))

    def _encode_16(self, values: NDArray[np.float32]) -> NDArray[Any]:
        bits = values.view(np.uint32)
        codes = (bits + (bits >> 16 & 1) + 0x7FFF) >> 16
        if (is_nan := np.isnan(values)).any():
            codes[is_nan] = bits[is_nan] >> 16 & 0x8000 | 0x7FC0
        return codes

    def _encode_8(self, values: NDArray[np.float32]) -> NDArray[Any]:
        size = np.fmin(np.abs(values), 2 * self.max)
        # Subnormals have the spacing of the smallest normal numbers.
        exponent = np.frexp(np.maximum(size, self.tiny))[1] - 1
        steps = np.rint(np.ldexp(size, self.mantissa_bits - exponent)).astype(np.int32)
        codes = np.minimum(((exponent + self.bias - 1) << self.mantissa_bits) + steps, self._largest_code + 1)
        if self.specials == "ieee":
            codes[np.isnan(values)] |= 1 << self.mantissa_bits - 1
        negative = np.signbit(values) & (codes != 0) if self.specials == "fnuz" else np.signbit(values)
        return np.where(negative, codes | self._sign, codes)

    @property
    def _sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def _largest_code(self) -> int:
        return self._sign - 1 - {"ieee": 1 << self.mantissa_bits, "fn": 1, "fnuz": 0}[self.specials]

    @functools.cached_property
    def _values(self) -> NDArray[np.float32]:
        exponent, fraction = np.divmod(np.arange(self._sign), 1 << self.mantissa_bits)
        sizes = (fraction * self.eps + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - self.bias)
        sizes[self._largest_code + 1 :] = np.nan
        if self.specials == "ieee":
            sizes[self._largest_code + 1] = np.inf
        values = np.concatenate([sizes, -sizes]).astype(np.float32)
        if self.specials == "fnuz":
            values[self._sign] = -np.nan
        return values


def _as_fp32(values: NDArray[Any]) -> NDArray[np.float32]:
    """An inexact result is made odd, so that rounding it again is the same as rounding once."""
    single = values.astype(np.float32, copy=False)
    if np.can_cast(values.dtype, np.float32):
        return single
    wide = values.astype(np.float64, copy=False)
    toward_zero = single.view(np.uint32) - (np.abs(single) > np.abs(wide))
    return (toward_zero | (single != wide)).view(np.float32)


FORMATS = {
    one.name: one
    for one in (
        FloatFormat("bfloat16", 16, 7, 127, "ieee"),
        FloatFormat("float8_e4m3fn", 8, 3, 7, "fn"),
        FloatFormat("float8_e4m3fnuz", 8, 3, 8, "fnuz"),
        FloatFormat("float8_e5m2", 8, 2, 15, "ieee"),
        FloatFormat("float8_e5m2fnuz", 8, 2, 16, "fnuz"),
    )
}
