"""`triton.language`. Each function checks types as the compiler does, and adds operations to the kernel."""

# ruff: noqa: F401, F403, I001
from builtins import slice, tuple

from tilewise.emulator.constants import PropagateNan, const, constexpr
from tilewise.emulator.dtypes import (
    TRITON_MAX_TENSOR_NUMEL, bfloat16, block_type, dtype, float8e4b8, float8e4b15, float8e4nv, float8e5,
    float8e5b16, float16, float32, float64, get_int_dtype, int1, int8, int16, int32, int64, pi32_t,
    pointer_type, uint8, uint16, uint32, uint64, void,
)  # fmt: skip
from tilewise.emulator.ir import tensor
from tilewise.emulator.ir import unsupported as _unsupported
from tilewise.emulator.language import extra, math, random, target_info
from tilewise.emulator.language.arithmetic import (
    add, cast, clamp, full, maximum, minimum, mul, sub, where, zeros, zeros_like,
)  # fmt: skip
from tilewise.emulator.language.assembly import inline_asm_elementwise
from tilewise.emulator.language.basics import (
    arange, assume, cdiv, condition, debug_barrier, device_assert, device_print, expect_zero, max_constancy,
    max_contiguous, multiple_of, num_programs, program_id, range, sigmoid, static_assert, static_print,
    static_range, swizzle2d,
)  # fmt: skip
from tilewise.emulator.language.descriptors import (
    load_tensor_descriptor, make_tensor_descriptor, store_tensor_descriptor, tensor_descriptor,
)  # fmt: skip
from tilewise.emulator.language.math import *
from tilewise.emulator.language.memory import (
    atomic_add, atomic_and, atomic_cas, atomic_load, atomic_max, atomic_min, atomic_or, atomic_store,
    atomic_xchg, atomic_xor, load, store,
)  # fmt: skip
from tilewise.emulator.language.random import (
    pair_uniform_to_normal, philox, philox_impl, rand, rand4x, randint, randint4x, randn, randn4x,
    uint_to_uniform_float,
)  # fmt: skip
from tilewise.emulator.language.reductions import (
    argmax, argmin, associative_scan, bitonic_merge, cumprod, cumsum, dot, gather, histogram,
    map_elementwise, max, min, reduce, reduce_or, softmax, sort, sum, topk, xor_sum,
)  # fmt: skip
from tilewise.emulator.language.scaled import dot_scaled
from tilewise.emulator.language.shapes import (
    broadcast, broadcast_to, cat, expand_dims, flip, interleave, join, permute, ravel, reshape, split,
    squeeze, to_tensor, trans, unsqueeze, view,
)  # fmt: skip
from tilewise.emulator.language.windows import advance, make_block_ptr

atomic_poll = _unsupported("tl.atomic_poll", "timed waits")
constexpr_type = _unsupported("tl.constexpr_type", "the compiler's own type objects")
