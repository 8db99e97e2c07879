"""Attention on a real GPU: the cost of storing the scores, the choice of tiles, and a whole block."""

from collections.abc import Callable
from functools import partial
from unittest import mock

import torch

from tilewise.bench import catalog, timer
from tilewise.bench.errors import WrongResult
from tilewise.bench.observation import Observation
from tilewise.bench.spec import Case

from . import transformer, triton_1_fused, triton_3_lean, triton_4_tuned
from .spec import SPEC, builtin, formula
from .transformer import PYTORCH, Ops, random_weights

Call = Callable[[], torch.Tensor]
HOPPER_TILES = [(128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 2), (64, 64, 4, 3)]


def scores_in_memory(lengths: tuple[int, ...] = (1024, 2048, 4096), heads: int = 16) -> Observation:
    rows: dict[str, tuple[float, ...]] = {}
    for n in lengths:
        q, k, v = SPEC.make_inputs(Case((1, heads, n, 128), torch.float16), timer.DEVICE)
        calls = {"eager": partial(formula, q, k, v), "fused": partial(triton_1_fused.attention, q, k, v)}
        _compare("The fused kernel", calls["fused"](), calls["eager"]())
        times_us = [round(sample.median_ms * 1e3) for sample in timer.time_in_turn(calls).values()]
        rows[f"{n:,}"] = (*times_us, *(round(_peak_bytes(call) / 1e6) for call in calls.values()))
    return Observation(
        "scores in memory",
        f"Time and peak extra memory of causal attention, for {heads} heads with d = 128, in fp16",
        ("n", "eager, µs", "fused, µs", "eager, MB", "fused, MB"),
        rows,
        timer.provenance(),
    )


def attention_tiles(case: Case | None = None) -> Observation:
    case = case or SPEC.timed_case(SPEC.headline)
    inputs = SPEC.make_inputs(case, timer.DEVICE)
    expected = builtin(*inputs)

    def launch(tiles: tuple[int, int, int, int]) -> torch.Tensor:
        with mock.patch.object(triton_4_tuned, "choose_tiles", lambda n: tiles):
            return triton_4_tuned.attention(*inputs)

    candidates = [triton_4_tuned.choose_tiles(case.shape[2])]
    if candidates[0] in HOPPER_TILES:  # No other card has the shared memory for them all.
        candidates = HOPPER_TILES
    calls = {"{} × {}, {} warps, {} stages".format(*tiles): partial(launch, tiles) for tiles in candidates}
    for label, call in calls.items():
        _compare(label, call(), expected)
    return Observation(
        "attention tiles",
        f"Version 4 with each candidate for this card, at {case.name}",
        ("queries × keys", "microseconds", "TFLOP/s"),
        {
            label: (round(sample.median_ms * 1e3), round(SPEC.flops(case) / sample.median_ms / 1e9))
            for label, sample in timer.time_in_turn(calls).items()
        },
        timer.provenance(),
    )


def transformer_block(batch: int = 2, n: int = 4096, heads: int = 16) -> Observation:
    width = 128 * heads
    (x, *_) = SPEC.make_inputs(Case((batch, n, width), torch.float16), timer.DEVICE)
    block = partial(transformer.transformer_block, x, random_weights(width, timer.DEVICE), heads)
    makers = (book_ops(), PYTORCH)
    _compare("The block", *map(block, makers))

    # One run notes every operation's arguments, so that the operations can also be timed apart.
    spies = Ops(*(mock.Mock(side_effect=op) for op in PYTORCH))
    block(spies)

    def replay(name: str, ops: Ops) -> None:
        for call in getattr(spies, name).call_args_list:
            getattr(ops, name)(*call.args)

    parts: dict[str, Callable[[Ops], object]] = {
        f"{getattr(spies, name).call_count} × {name}": partial(replay, name) for name in Ops._fields
    }
    parts["the whole block"] = block
    samples = timer.time_in_turn(
        {(label, ops): partial(parts[label], ops) for label in parts for ops in makers}
    )
    return Observation(
        "transformer block",
        f"Microseconds for {batch} × {n:,} tokens, with width {width:,} and {heads} heads, in fp16",
        ("part", "the book's kernels", "PyTorch"),
        {label: tuple(round(samples[label, ops].median_ms * 1e3) for ops in makers) for label in parts},
        timer.provenance(),
    )


def book_ops() -> Ops:
    """The last Triton version of each operation."""
    return Ops(*([k for k in catalog.kernels(op) if k.language == "triton"][-1].load() for op in Ops._fields))


def _compare(what: str, result: torch.Tensor, expected: torch.Tensor) -> None:
    """Both are computed in fp16, so they may differ by several of its roundings."""
    error = float((result.float() - expected.float()).norm() / expected.float().norm())
    if not error < 8 * torch.finfo(torch.float16).eps:
        raise WrongResult(f"{what} differs from PyTorch's result, by a relative error of {error:.2g}.")


def call_cost(n: int = 128) -> Observation:
    """Times the steps of version 4's launcher one by one. The kernel is shorter than its launch."""
    q, k, v = SPEC.make_inputs(SPEC.timed_case(n), timer.DEVICE)
    tuned = triton_4_tuned
    with mock.patch.object(tuned, "tuned_attention_kernel", mock.MagicMock()) as spy:
        tuned.attention(q, k, v)
    (grid,), arguments = spy.__getitem__.call_args.args, spy[None].call_args

    def check_and_choose() -> None:
        tuned.check_heads(q, k, v)
        tuned.choose_tiles(n)

    steps: dict[str, Callable[[], object]] = {
        "checks and tiles": check_and_choose,
        "output and four descriptors": lambda: [
            tuned.describe(x, 64) for x in (q, k, v, torch.empty_like(q))
        ],
        "launch": partial(tuned.tuned_attention_kernel[grid], *arguments.args, **arguments.kwargs),
        "version 4, whole call": partial(tuned.attention, q, k, v),
        "version 3, whole call": partial(triton_3_lean.attention, q, k, v),
        "SDPA, whole call": partial(builtin, q, k, v),
    }
    for step in steps.values():
        step()
    return Observation(
        "call cost",
        f"The launcher of version 4 at {n} tokens, step by step, with Python included",
        ("step", "microseconds"),
        {name: (round(1e3 * timer.loop_ms(step, 200)),) for name, step in steps.items()},
        timer.provenance("Python's clock; 200 calls in a row, then a wait for the GPU; median of 5"),
    )


def _peak_bytes(call: Call) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before
