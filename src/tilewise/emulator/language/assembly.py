"""`tl.inline_asm_elementwise`, for one PTX instruction that works on each lane by itself."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise.emulator import dtypes, numerics
from tilewise.emulator.ir import Refusal, Unsupported, tensor
from tilewise.emulator.language.arithmetic import cast, lanewise
from tilewise.emulator.language.extra import libdevice
from tilewise.emulator.language.shapes import align, as_tuple, constant, to_tensor
from tilewise.emulator.numerics import Array, LaneFunction, bits_of

_TYPES = {
    "f16": dtypes.float16, "bf16": dtypes.bfloat16, "f32": dtypes.float32, "f64": dtypes.float64,
    "tf32": dtypes.float32, "f16x2": dtypes.float16, "bf16x2": dtypes.bfloat16,
    **{
        f"{letter}{bits}": dtypes.get_int_dtype(bits, letter == "s")
        for letter in "sub" for bits in (16, 32, 64)
    },
}  # fmt: skip
_REGISTER_BYTES = {"h": 2, "r": 4, "f": 4, "l": 8, "d": 8}
_HARMLESS = ("approx", "full", "rn", "lo")
"""Modifiers that the plain NumPy function obeys, within the error that PTX allows."""
_INSTRUCTION = re.compile(r"\s*\{?\s*([a-z]\w*(?:\.\w+)+)\s+([^;{}]*);?\s*\}?\s*")


def _lookup_table(a: Array, b: Array, c: Array, table: Array) -> Array:
    terms = (
        (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) & -(table >> row & 1)
        for row in range(8)
    )
    return functools.reduce(np.bitwise_or, terms)


def _joined(low: Array, high: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


def _permute_bytes(a: Array, b: Array, selectors: Array) -> Array:
    def byte(place: int) -> Array:
        selector = selectors >> 4 * place & 15
        picked = _joined(a, b) >> 8 * (selector & 7) & 255
        return np.where(selector & 8, (picked >> 7) * 255, picked) << 8 * place

    return functools.reduce(np.bitwise_or, map(byte, range(4)))


def _shift(function: LaneFunction) -> LaneFunction:
    """NumPy, like PTX, shifts every bit out when the count is too large."""
    return lambda a, count: function(a, np.minimum(bits_of(count), 8 * a.itemsize).astype(a.dtype))


def _round_to_tf32(x: Array) -> Array:
    return np.where(np.isnan(x), x, ((bits_of(x) + 0x1000) & 0xFFFFE000).view(np.float32))


_ON_NUMBERS: dict[str, tuple[int, LaneFunction]] = {
    "mov": (1, np.copy), "abs": (1, np.abs), "neg": (1, np.negative), "add": (2, np.add),
    "sub": (2, np.subtract), "mul": (2, np.multiply), "min": (2, np.fmin), "max": (2, np.fmax),
}  # fmt: skip
_ON_FLOATS: dict[str, tuple[int, LaneFunction]] = _ON_NUMBERS | {
    "tanh": (1, np.tanh), "ex2": (1, np.exp2), "lg2": (1, np.log2), "sin": (1, np.sin), "cos": (1, np.cos),
    "rcp": (1, np.reciprocal), "sqrt": (1, np.sqrt), "rsqrt": (1, lambda x: 1 / np.sqrt(x)),
    "div": (2, np.divide), "fma": (3, numerics.fused_multiply_add),
}  # fmt: skip
_ON_INTEGERS: dict[str, tuple[int, LaneFunction]] = _ON_NUMBERS | {
    "not": (1, np.invert), "and": (2, np.bitwise_and), "or": (2, np.bitwise_or), "xor": (2, np.bitwise_xor),
    "shl": (2, _shift(np.left_shift)), "shr": (2, _shift(np.right_shift)),
    "mad": (3, lambda a, b, c: a * b + c),
}  # fmt: skip
_ON_WORDS: dict[str, tuple[int, LaneFunction]] = {
    "lop3.b32": (4, _lookup_table),
    "prmt.b32": (3, _permute_bytes),
    "popc.b32": (1, np.bitwise_count),
    "clz.b32": (1, libdevice.count_leading_zeros),
    "brev.b32": (1, libdevice.reverse_bits),
    "mul.hi.u32": (2, numerics.multiply_high),
    "bfe.u32": (3, lambda a, start, length: a >> (start & 255) & ~(np.uint32(2**32 - 1) << (length & 255))),
    "shf.l.wrap.b32": (3, lambda a, b, count: _joined(a, b) << (count & 31) >> 32),
    "shf.r.wrap.b32": (3, lambda a, b, count: _joined(a, b) >> (count & 31)),
    "cvt.rna.tf32.f32": (1, _round_to_tf32),
}
_TO_WHOLE: dict[str, LaneFunction] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _flushed(x: Array) -> Array:
    if x.dtype != np.float32:
        return x
    return np.where(np.abs(x) < np.finfo(np.float32).smallest_normal, np.copysign(0, x), x)


def _decode(opcode: str) -> tuple[int, LaneFunction, dtypes.dtype, dtypes.dtype] | None:
    """Returns an instruction's number of inputs, its function, and the types of its inputs and its result."""
    name, *words = opcode.split(".")
    types = [_TYPES[word] for word in words if word in _TYPES]
    modifiers = [word for word in words if word not in (*_TYPES, *_HARMLESS, "ftz")]
    found = _ON_WORDS.get(opcode)
    if name == "cvt" and len(types) == 2 and not found and "x2" not in opcode and "tf32" not in words:
        rounding = _TO_WHOLE.get(".".join(modifiers)) if modifiers else np.copy
        found = (1, rounding) if rounding else None
    elif len(types) == 1 and not found and not modifiers:
        found = (_ON_FLOATS if types[0].is_floating() else _ON_INTEGERS).get(name)
    if found is None:
        return None
    (inputs, function), (result, source) = found, (types[0], types[-1])
    flush: Callable[[Array], Array] = _flushed if "ftz" in words else lambda x: x

    def lanes(*arrays: Array) -> Array:
        wide = (numerics.convert(one, np.dtype("f4")) if one.itemsize == 2 else one for one in arrays)
        values = function(*map(flush, wide if source.is_floating() else arrays))
        return flush(numerics.convert(values, result.numpy))

    return inputs, lanes, source, result


def _operand(text: str, registers: Sequence[tensor], source: dtypes.dtype, pack: int) -> tensor:
    if match := re.fullmatch(r"\$([1-9]\d*)", text):
        if int(match[1]) > len(registers):
            raise Refusal(f"the assembly reads {text}, but has only {len(registers)} inputs")
        if (value := registers[int(match[1]) - 1]).dtype.itemsize == source.itemsize:
            return cast(value, source, bitcast=True)
    elif pack == 1 and source.is_int() and re.fullmatch(r"-?(0[xX][\da-fA-F]+|[1-9]\d*|0)U?", text):
        bits = dtypes.get_int_dtype(8 * source.itemsize, False)
        return cast(constant(int(text.rstrip("U"), 0) % 256**source.itemsize, bits), source, bitcast=True)
    elif source == dtypes.float32 and re.fullmatch(r"0[fF][\da-fA-F]{8}", text):
        return cast(constant(int(text[2:], 16), dtypes.uint32), source, bitcast=True)
    elif source in (dtypes.float32, dtypes.float64) and re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", text):
        return constant(float(text), source)
    raise Unsupported(f"the operand {text} of this inline assembly")


def inline_asm_elementwise(
    asm: str, constraints: str, args: Any, dtype: Any, is_pure: bool, pack: int
) -> tensor | tuple[tensor]:
    match = _INSTRUCTION.fullmatch(re.sub(r"//.*", "", asm))
    decoded = _decode(match[1]) if match else None
    if not match or not decoded:
        what = f"the instruction {match[1]} in" if match else "more than one plain instruction of"
        raise Unsupported(f"{what} inline assembly")
    inputs, lanes, source, result = decoded
    target, *operands = (one.strip() for one in match[2].split(","))
    out, *others = as_tuple(dtype)
    registers = [to_tensor(one) for one in as_tuple(args)]
    letters = [one.strip().lstrip("=") for one in constraints.split(",")]
    if len(operands) != inputs:
        raise Refusal(f"{match[1]} takes a result and {inputs} more, but is given {len(operands)}")
    # Which lanes share a register is the compiler's choice, so it must not matter.
    sizes = [pack * one.itemsize for one in (out, *(value.dtype for value in registers))]
    fits = sizes == [_REGISTER_BYTES.get(letter) for letter in letters] and out.itemsize == result.itemsize
    if others or target != "$0" or pack != 1 + match[1].endswith("x2") or not fits:
        raise Unsupported("inline assembly whose registers do not each hold one value of the instruction")
    values = align(*(_operand(one, registers, source, pack) for one in operands), *registers)[:inputs]
    flops = int(source.is_floating() and not match[1].startswith(("cvt", "mov"))) * (1 + (inputs == 3))
    answer = cast(lanewise(match[1], lanes, values, result, flops, rounds=False), out, bitcast=True)
    return (answer,) if isinstance(dtype, tuple) else answer
