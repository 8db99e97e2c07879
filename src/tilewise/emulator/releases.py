"""The rules that changed between Triton releases, each with the first release that has it."""

from tilewise.core.checks import ENFORCED
from tilewise.emulator.ir import Refusal, builder
from tilewise.emulator.settings import Release

CHANGES: dict[str, tuple[Release, str]] = {
    "chained_comparison": ((3, 9), "`a < b < c` is accepted"),
    "walrus": ((3, 8), "`:=` is accepted"),
    "comprehension_filter": ((3, 9), "a list comprehension's `if` and tuple targets work"),
    "strict_unpacking": ((3, 9), "unpacking a tuple into too few names is refused"),
    "bare_annotation": ((3, 8), "`NAME: tl.constexpr` may stand before the assignment"),
    "run_time_constexpr": ((3, 8), "`NAME: tl.constexpr` on a run-time value is ignored"),
    "star_parameters": ((3, 8), "a helper may take `*args`"),
    "constant_returns": ((3, 7), "a constant that a helper returns stays a constexpr"),
    "plain_defaults": ((3, 7), "a helper's default may be a string, a tuple or a `PropagateNan`"),
    "constexpr_tuples": ((3, 8), "a tuple passed as a constexpr can be unpacked, assigned, sliced or joined"),
    "while_casts": ((3, 9), "a `while` condition may be any scalar, not only a boolean"),
    "index_rank": ((3, 9), "more `:` than a block has axes is refused"),
    "weak_comparison": ((3, 9), "a literal in a comparison adopts the block's dtype"),
    "weak_functions": ((3, 9), "so does one in `minimum`, `maximum`, `clamp`, `fma`, `fdiv` and `umulhi`"),
    "keeps_bf16": ((3, 9), "`minimum`, `maximum`, `clamp`, `argmax` and scans no longer widen bf16"),
    "integer_clamp": ((3, 9), "`clamp` takes integers"),
    "float_division": ((3, 9), "`/` and `%` on fp8 give fp32"),
    "fp8_constants": ((3, 7), "an fp8 constant may be other than 0"),
    "negative_zero": ((3, 8), "`-x` of a float 0.0 is -0.0"),
    "negative_zero_literal": ((3, 9), "the literal -0.0 keeps its sign"),
    "ordered_cat": ((3, 7), "`cat` works without `can_reorder`, along any axis"),
    "dot_follows_acc": ((3, 8), "`dot` takes its output dtype from `acc`"),
    "short_dot": ((3, 8), "`dot` takes K = 8 for fp32 and K = 4 for fp64"),
    "softmax_keeps_axis": ((3, 9), "`softmax` is right along any axis without `keep_dims`"),
    "cumprod_widens": ((3, 9), "`cumprod` widens small integers"),
    "flip_default": ((3, 9), "`flip` defaults to the last axis"),
    "boolean_store": ((3, 9), "a store to a boolean tensor writes `value != 0`"),
    "joined_tuples": ((3, 8), "tuples joined with `+` can go to `tl.zeros` and to helpers"),
    "streaming_load": ((3, 8), 'a load takes `cache_modifier=".cs"`'),
    "lenient_windows": ((3, 8), "a block pointer casts what it stores, and takes int64 offsets and booleans"),
    "evict_normal": ((3, 9), '`eviction_policy="evict_normal"` is accepted'),
    "atomic_barriers": ((3, 9), "an atomic that is not relaxed waits for all of its program's threads"),
    "top_one": ((3, 9), "`topk` takes k = 1"),
    "no_block_pointers": ((3, 9), "block pointers are removed"),
}


def has(change: str) -> bool:
    """Whether the release being emulated has this change."""
    if change == "no_block_pointers" and ENFORCED.get():
        return False  # They are right on every release that has them, so the judge accepts them.
    return builder().target.release >= CHANGES[change][0]


def require(change: str, problem: str, fix: str = "") -> None:
    """Refuses the kernel unless the release has this change. The advice names the first release that does."""
    if not has(change):
        release = "{}.{}".format(*CHANGES[change][0])
        emulate = "" if ENFORCED.get() else f"; TILEWISE_TRITON={release} emulates that"
        raise Refusal(problem, f"{fix} Triton accepts this from {release} on{emulate}.".lstrip())
