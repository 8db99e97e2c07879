"""Promotion, casts and operators: which type a result has, and which operands are refused."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import dtypes, numerics
from tilewise.emulator.constants import PropagateNan
from tilewise.emulator.dtypes import bfloat16, dtype, float16, float32, float64, int1, int64
from tilewise.emulator.ir import Refusal, builder, emit, tensor
from tilewise.emulator.language.shapes import align, constant, literal_type, stretch, to_tensor
from tilewise.emulator.releases import has, require

_FUNCTIONS: dict[str, numerics.LaneFunction] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": numerics.divide_toward_zero,
    "%": numerics.remainder, "&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor,
    "<<": np.left_shift,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
}  # fmt: skip
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BITWISE = ("&", "|", "^", "<<", ">>")


def require_not_fp8(x: tensor) -> tensor:
    if x.dtype.is_fp8():
        raise Refusal(
            f"a GPU can load, store, cast and tl.dot {x.dtype}, but not compute with it",
            "Cast first: x.to(tl.float32).",
        )
    return x


def lanewise(
    name: str,
    function: numerics.LaneFunction,
    args: Sequence[tensor],
    result: dtype,
    flops: int = 0,
    rounds: bool = True,
) -> tensor:
    """Applies a NumPy function to each lane of operands that broadcast.

    With `rounds` false, the function takes narrow floats as they are stored, and converts them itself.
    """
    if name not in ("cast", "bitcast", "abs"):
        require_not_fp8(args[0])
    if rounds:
        function = narrow_floats.computing(function, args[0].dtype.numpy)
    args = align(*args)
    flops *= args[0].numel
    return emit("elementwise", args, result, args[0].shape, name=name, function=function, flops=flops)


def _kind_rank(of: dtype) -> int:
    return 2 if of.is_floating() else 0 if of.is_bool() else 1


def _common_type(a: dtype, b: dtype, divides: bool) -> dtype:
    pair = {a, b}
    if float64 in pair or float32 in pair:
        return float64 if float64 in pair else float32
    if divides and (pair & {float16, bfloat16} or (has("float_division") and 2 in map(_kind_rank, pair))):
        return float32
    if float16 in pair:
        return float16
    if bfloat16 in pair:
        return bfloat16 if a == b else float32
    if a.is_fp8() and b.is_fp8():
        return a if a == b else float16
    if not (a.is_int() and b.is_int()):
        raise Refusal(f"{a} and {b} have no common type", "Cast one of them with .to(...).")
    if divides and a.int_signedness != b.int_signedness:
        raise Refusal(f"/, // and % refuse to mix {a} and {b}", "Cast both to signed, or both to unsigned.")
    return max(a, b, key=lambda one: (one.int_bitwidth, one.is_int_unsigned()))


def _type_of(value: Any) -> dtype:
    return value.dtype if isinstance(value, tensor) else literal_type(value)


def promote(*values: Any, divides: bool = False) -> list[tensor]:
    """Casts operands to one type. A literal adopts the others' type, unless it is of a higher kind."""
    if any(_type_of(value).is_ptr() for value in values):
        raise Refusal(
            "this operation needs numbers, but one operand is a pointer",
            "A pointer takes only + and - with an integer. To get what it points to, use tl.load.",
        )
    typed = [value.dtype for value in values if isinstance(value, tensor)]
    highest = max(map(_kind_rank, typed), default=-1)
    literals = [literal_type(value) for value in values if not isinstance(value, tensor)]
    deciding = typed + [one for one in literals if _kind_rank(one) > highest]
    common = functools.reduce(lambda a, b: _common_type(a, b, divides), deciding, deciding[0])
    for value in values:
        fits = isinstance(value, tensor) or not common.is_int()
        if not fits and not common.get_int_min_value() <= value <= common.get_int_max_value():
            raise Refusal(
                f"the literal {value} takes the other operand's type, {common}, and does not fit in it",
                "Cast the other operand to a wider or signed type first, as in x.to(tl.int64).",
            )
    return [cast(value, common) if isinstance(value, tensor) else constant(value, common) for value in values]


def function_operands(*values: Any) -> list[tensor]:
    """Promotes for `maximum`, `fma` and the like, where older releases give a literal its own type."""
    return promote(*(values if has("weak_functions") else map(to_tensor, values)))


def cast(input: Any, dtype: Any, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor:
    x = to_tensor(input)
    if not isinstance(dtype, dtypes.dtype):
        raise Refusal(f"a cast needs a Triton dtype, not {dtype!r}", "Use tl.float32, tl.int64, x.dtype, ...")
    source, to = x.dtype, dtype.scalar
    if source == to:
        return x
    if source.is_ptr() or to.is_ptr():
        return _cast_pointer(x, to)
    if bitcast:
        if source.primitive_bitwidth != to.primitive_bitwidth:
            raise Refusal(f"a bitcast keeps the bits, but {source} and {to} differ in width")
        return lanewise("bitcast", lambda a: a.view(to.numpy), [x], to, rounds=False)
    if fp_downcast_rounding is not None:
        if fp_downcast_rounding not in ("rtne", "rtz"):
            raise Refusal(f"fp_downcast_rounding is 'rtne' or 'rtz', not {fp_downcast_rounding!r}")
        if not (source.is_floating() and to.is_floating() and to.itemsize < source.itemsize):
            raise Refusal(f"fp_downcast_rounding is for casts to a narrower float, not {source} to {to}")
    if any(a.is_fp8() and b not in (float16, bfloat16, float32) for a, b in ((source, to), (to, source))):
        raise Refusal(f"{source} cannot be cast to {to}", "Go through tl.float32.")
    toward_zero = fp_downcast_rounding == "rtz"
    if toward_zero and to == dtypes.float8e4nv:
        raise Refusal(f"a cast to {to} can only round to the nearest", "Leave fp_downcast_rounding out.")
    return lanewise("cast", lambda a: numerics.convert(a, to.numpy, toward_zero), [x], to, rounds=False)


def _cast_pointer(x: tensor, to: dtype) -> tensor:
    if to.is_ptr() and x.dtype.is_ptr():
        return emit("retype_pointer", [x], to, x.shape, to=to.element_ty)
    if to.is_ptr() and x.dtype in (int64, dtypes.uint64):
        return emit("to_pointer", [x], to, x.shape, to=to.element_ty)
    if to in (int64, dtypes.uint64, int1):
        return cast(emit("to_address", [x], int64, x.shape), to)
    raise Refusal(f"{x.dtype} cannot be cast to {to}", "An address is a 64-bit integer.")


def _move_pointer(pointer: tensor, offset: tensor) -> tensor:
    if not offset.dtype.is_int():
        raise Refusal(
            f"a pointer moves by a whole number of elements, but this offset is {offset.dtype}",
            "Two pointers cannot be added." if offset.dtype.is_ptr() else "Divide with // rather than /.",
        )
    pointer, offset = align(pointer, offset)
    return emit("move_pointer", [pointer, offset], pointer.dtype, pointer.shape)


def _add_to_dot(product: tensor, addend: tensor) -> tensor | None:
    """Returns `dot(a, b) + c` as `dot(a, b, c)`, as the compiler does. In fp16 the two round differently."""
    dot = next((op for op in reversed(builder().region.ops) if product.slot in op.results), None)
    if dot is None or dot.kind != "dot" or len(dot.args) > 2:
        return None
    product, addend = align(product, addend)
    if product.shape != dot.attrs["shape"]:
        return None
    result = builder().new_value(float16, product.shape)
    # The first dot stays, and counts the products.
    attrs: dict[str, Any] = dot.attrs | {
        "flops": result.numel,
        "operations": result.numel,
        "arithmetic": "half2",
    }
    builder().add("dot", [addend], [result], **attrs).args = (*dot.args, addend.slot)
    return result


def binary(symbol: str, a: Any, b: Any) -> tensor:
    if symbol in ("+", "-") and _type_of(a).is_ptr():
        return _move_pointer(a, to_tensor(b) if symbol == "+" else negate(to_tensor(b)))
    if symbol == "+" and _type_of(b).is_ptr():
        return _move_pointer(b, to_tensor(a))
    if symbol in _COMPARISONS and not has("weak_comparison"):
        a, b = to_tensor(a), to_tensor(b)
    x, y = promote(a, b, divides=symbol in ("/", "//", "%"))
    if symbol == "/" and x.dtype.is_int():
        x, y = cast(x, float32), cast(y, float32)
    if symbol in ("//", *_BITWISE) and not x.dtype.is_int():
        brackets = "Put each comparison in brackets: (a < b) & (c < d)."
        fix = brackets if symbol in _BITWISE else "Use tl.floor(a / b)."
        raise Refusal(f"{symbol} needs integers, but its operands are {x.dtype}", fix)
    if symbol == ">>":
        # The block that is written first decides, not the promoted type.
        signed = (a if isinstance(a, tensor) else b).dtype.is_int_signed()
        function = numerics.arithmetic_shift_right if signed else numerics.logical_shift_right
    else:
        function = _FUNCTIONS[symbol]
    if symbol in _COMPARISONS:
        return lanewise(symbol, function, [x, y], int1)
    if x.dtype.is_bool() and symbol not in "&|^":
        function = numerics.on_booleans(function)
    if symbol == "+" and x.dtype == float16 and (fused := _add_to_dot(x, y) or _add_to_dot(y, x)):
        return fused
    return lanewise(symbol, function, [x, y], x.dtype, flops=x.dtype.is_floating())


def add(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return binary("+", x, y)


def sub(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return binary("-", x, y)


def mul(x: Any, y: Any, sanitize_overflow: bool = True) -> tensor:
    return binary("*", x, y)


def negate(x: tensor) -> tensor:
    if x.dtype.is_floating() and has("negative_zero"):
        return lanewise("negate", np.negative, [x], x.dtype, flops=1)
    promote(x)
    return sub(constant(0, x.dtype), x)


def invert(x: tensor) -> tensor:
    if not x.dtype.is_int():
        raise Refusal(f"~ needs an integer or a mask, not {x.dtype}")
    return lanewise("~", np.invert, [x], x.dtype)


def as_boolean(value: Any, user: str) -> tensor:
    x = to_tensor(value)
    if not x.dtype.is_bool():
        raise Refusal(f"{user} needs a boolean, but this is {x.dtype}", "Compare first, as in x != 0.")
    return x


def logical_and(input: Any, other: Any) -> tensor:
    return binary("&", as_boolean(input, "`and`"), as_boolean(other, "`and`"))


def logical_or(input: Any, other: Any) -> tensor:
    return binary("|", as_boolean(input, "`or`"), as_boolean(other, "`or`"))


def where(condition: Any, x: Any, y: Any) -> tensor:
    pointers = _type_of(x).is_ptr() and _type_of(x) == _type_of(y)
    operands = align(cast(condition, int1), *((x, y) if pointers else promote(x, y)))
    return emit("where", operands, operands[1].dtype, operands[1].shape)


def widen_bf16(x: Any) -> Any:
    """Casts bf16 to fp32, as older releases do before they compare or scan it."""
    return cast(x, float32) if not has("keeps_bf16") and _type_of(x) == bfloat16 else x


def _pick(larger: bool, x: tensor, y: tensor, propagate_nan: PropagateNan) -> tensor:
    if x.dtype.is_floating() and PropagateNan(propagate_nan) is PropagateNan.NONE:
        function: Any = np.fmax if larger else np.fmin
    else:
        function = np.maximum if larger else np.minimum
    return lanewise("pick", function, [x, y], x.dtype, flops=x.dtype.is_floating())


def minimum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    a, b = function_operands(widen_bf16(x), widen_bf16(y))
    return _pick(False, a, b, propagate_nan)


def maximum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    a, b = function_operands(widen_bf16(x), widen_bf16(y))
    return _pick(True, a, b, propagate_nan)


def clamp(x: Any, min: Any, max: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    value, low, high = function_operands(*map(widen_bf16, (x, min, max)))
    if value.dtype.is_int():
        require("integer_clamp", "tl.clamp needs floats", "Use tl.minimum and tl.maximum.")
    return _pick(False, _pick(True, value, low, propagate_nan), high, propagate_nan)


def full(shape: Any, value: Any, dtype: Any) -> tensor:
    if not isinstance(shape, tuple):
        raise Refusal(
            f"a shape is a tuple or a list, not {shape!r}", "Write one axis as (BLOCK,) or [BLOCK]."
        )
    if isinstance(value, tensor) and value.shape:
        raise Refusal(f"tl.full repeats a scalar, but this value is {value}", "Use tl.broadcast_to.")
    scalar = cast(value, dtype) if isinstance(value, tensor) else constant(value, dtype)
    return stretch(scalar, builder().block_shape(shape))


def zeros(shape: Any, dtype: Any) -> tensor:
    return full(shape, 0, dtype)


def zeros_like(input: Any) -> tensor:
    return full(input.shape, 0, input.dtype)
