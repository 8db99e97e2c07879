"""A case's shape is (m, n, k). Each axis in turn has several tiles and a tail."""

from collections.abc import Sequence
from typing import Any

import torch

from tilewise.judge.spec import Case, Computation

COUNTED = (64, 64, 16)
"""The largest case that a rule can see, and one that whole tiles fill."""
SHAPES = ((1, 1, 1), (3, 2, 5), (131, 3, 5), (3, 131, 5), (5, 3, 67), COUNTED, (65, 70, 19))
MIN_REUSE = {"shared": 2, "global": 8}


def reference(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return (a @ b + bias).relu()


def rule(case: Case, launches: Sequence[Any]) -> str | None:
    if len(launches) > 1:
        return f"solve makes {len(launches)} launches, but the epilogue belongs in the GEMM's own kernel."
    if case.shape != COUNTED:
        return None
    loads = [site for launch in launches for site in launch.sites if site.kind != "store"]
    for space, reuse in MIN_REUSE.items():
        floats = sum(int(site.size.sum()) for site in loads if site.space == space) // 4
        if floats * reuse > case.elements:
            return (
                f"The threads load {floats:,} floats from {space} memory for {case.elements:,} FMAs. "
                f"A reuse of {reuse} allows {case.elements // reuse:,}."
            )
    return None


EXERCISE = Computation(
    signatures=("a, b, bias, c, m, n, k",),
    inputs=lambda case, draw: {
        "a": draw((case.shape[0], case.shape[2])),
        "b": draw((case.shape[2], case.shape[1])),
        "bias": draw((case.shape[1],)),
        **dict(zip("mnk", case.shape, strict=True)),
    },
    outputs=("c",),
    reference=reference,
    cases=lambda block: [Case(shape) for shape in SHAPES],
    terms=lambda case: case.shape[2] + 1,
    magnitude=lambda a, b, bias: reference(a.abs(), b.abs(), bias.abs()),
    rule=rule,
)
