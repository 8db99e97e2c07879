"""A case's shape is (m, n, k). Each axis in turn has several tiles and a tail."""

from collections.abc import Sequence
from typing import Any

import torch

from tilewise.judge.spec import Case, Computation


def cases(block: int) -> list[Case]:
    side = min(block, 128)
    long = 2 * side + 3
    shapes = [(1, 1, 1), (3, 2, 5), (side, side, side), (long, 3, 5), (3, long, 5), (5, 3, long)]
    return [Case(shape, torch.float16) for shape in (*shapes, (side + 1, side + 2, side - 1 or 1))]


def reference(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return (x @ w.T + bias).relu()


def rule(case: Case, launches: Sequence[Any]) -> str | None:
    if not any(launch.arithmetic["fp16"] for launch in launches):
        return "No T.gemm multiplied fp16 tiles into an fp32 one, so the tensor cores stayed idle."
    if (stored := sum(launch.stored for launch in launches)) > case.shape[0] * case.shape[1]:
        return f"The kernels stored {stored:,} elements, but `out` has {case.shape[0] * case.shape[1]:,}."
    return None


EXERCISE = Computation(
    signatures=("x, w, bias, out, m, n, k",),
    inputs=lambda case, draw: {
        "x": draw(case.shape[::2]),
        "w": draw(case.shape[1:]),
        "bias": draw(case.shape[1:2]),
        **dict(zip("mnk", case.shape, strict=True)),
    },
    outputs=("out",),
    reference=reference,
    cases=cases,
    terms=lambda case: case.shape[2] + 1,
    magnitude=lambda x, w, bias: reference(x.abs(), w.abs(), bias.abs()),
    copies=False,
    rule=rule,
    language="tilelang",
)
