"""What the size of a tile, the order of the tiles, the number format and the shape cost on a real GPU."""

from collections.abc import Callable, Mapping
from functools import partial

import torch

from tilewise.bench import timer
from tilewise.bench.errors import WrongResult
from tilewise.bench.observation import Observation
from tilewise.bench.spec import Case

from . import triton_1_tiled, triton_3_tuned, triton_4_persistent
from .spec import SPEC


def tile_size(n: int = SPEC.headline) -> Observation:
    a, b = SPEC.make_inputs(SPEC.timed_case(n), timer.DEVICE)
    calls = {
        f"{block} × {block}": partial(triton_1_tiled.matmul, a, b, block=block) for block in (16, 32, 64, 128)
    }
    return Observation(
        "tile size",
        f"The tiled kernel on two {n:,} × {n:,} matrices in fp16",
        ("tile", "microseconds", "TFLOP/s"),
        {label: row[:2] for label, row in _race(calls, a, b).items()},
        timer.provenance(),
    )


def matmul_precision(n: int = SPEC.headline) -> Observation:
    a, b = SPEC.make_inputs(Case((n, n, n), torch.float32), timer.DEVICE)
    calls = {
        "fp32": partial(triton_1_tiled.matmul, a, b),
        "tf32": partial(triton_1_tiled.matmul, a, b, tf32=True),
        "tf32, B column by column": partial(triton_1_tiled.matmul, a, b.T.contiguous().T, tf32=True),
        "tf32, cuBLAS": partial(_cublas_in_tf32, a, b),
        "fp16": partial(triton_1_tiled.matmul, a.half(), b.half()),
    }
    return Observation(
        "matmul precision",
        f"The tiled kernel on two {n:,} × {n:,} matrices, with its root-mean-square error against float64",
        ("products in", "microseconds", "TFLOP/s", "error, parts in a million"),
        _race(calls, a, b),
        timer.provenance(),
    )


def _cublas_in_tf32(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        return a @ b
    finally:
        torch.set_float32_matmul_precision(before)


def tile_order(n: int = 2 * SPEC.headline) -> Observation:
    a, b = SPEC.make_inputs(SPEC.timed_case(n), timer.DEVICE)
    orders = {"row by row": 1, "bands of 8 rows": 8}
    calls = {label: partial(triton_3_tuned.matmul, a, b, group=group) for label, group in orders.items()}
    return Observation(
        "tile order",
        f"The tuned kernel on two {n:,} × {n:,} matrices in fp16",
        ("order", "microseconds", "TFLOP/s"),
        {label: row[:2] for label, row in _race(calls, a, b).items()},
        timer.provenance(),
    )


def matmul_shapes(
    shapes: tuple[tuple[int, ...], ...] = ((64, 4096, 4096), (1536, 1536, 1536)),
) -> Observation:
    launchers: dict[str, Callable[..., torch.Tensor]] = {
        "3_tuned": triton_3_tuned.matmul,
        "4_persistent": triton_4_persistent.matmul,
        "cuBLAS": torch.matmul,
    }
    rows = {}
    for shape in shapes:
        a, b = SPEC.make_inputs(Case(shape, torch.float16), timer.DEVICE)
        raced = _race({name: partial(launcher, a, b) for name, launcher in launchers.items()}, a, b)
        rows[" × ".join(f"{side:,}" for side in shape)] = tuple(round(row[1]) for row in raced.values())
    return Observation(
        "matmul shapes", "TFLOP/s in fp16", ("M × N × K", *launchers), rows, timer.provenance()
    )


def _race(
    calls: Mapping[str, Callable[[], torch.Tensor]], a: torch.Tensor, b: torch.Tensor
) -> dict[str, tuple[float, ...]]:
    """Each call's microseconds, TFLOP/s and error in parts in a million, from every 61st row."""
    reference = a[::61].double() @ b.double()
    errors = {
        label: float((call()[::61] - reference).norm() / reference.norm()) for label, call in calls.items()
    }
    for label, error in errors.items():
        if not error < 4 * torch.finfo(torch.float16).eps:
            raise WrongResult(f"matmul is wrong for {label}: its relative error is {error:.2g}.")
    flops = 2 * a.numel() * b.shape[1]
    return {
        label: (round(sample.median_ms * 1e3), round(flops / sample.median_ms / 1e9, 1), errors[label] * 1e6)
        for label, sample in timer.time_in_turn(calls).items()
    }
