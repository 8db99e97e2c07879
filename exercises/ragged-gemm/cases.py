"""A case's shape is (m, n, k). A buffer is first used again in the third iteration."""

import math
from collections.abc import Sequence
from typing import Any

from tilewise.judge.spec import Case, Computation

TILE = 16
SHAPES = ((1, 1, 1), (1, 1, 2), (2, 3, 17), (16, 16, 16), (35, 3, 5), (3, 35, 5), (17, 18, 50), (32, 32, 64))


def rule(case: Case, launches: Sequence[Any]) -> str | None:
    down, across, along = (math.ceil(side / TILE) for side in case.shape)
    iterations = down * across * (along + 1)
    if (barriers := sum(launch.barriers for launch in launches)) > iterations:
        return f"The blocks pass {barriers:,} barriers, but with two buffers {iterations:,} are enough."
    allowed = 2 * TILE * TILE * iterations
    if (floats := sum(launch.bytes_loaded for launch in launches) // 4) > allowed:
        return f"The blocks load {floats:,} floats from global memory, but with tiles {allowed:,} are enough."
    return None


EXERCISE = Computation(
    signatures=("a, b, c, m, n, k",),
    inputs=lambda case, draw: {
        "a": draw((case.shape[0], case.shape[2])),
        "b": draw((case.shape[2], case.shape[1])),
        **dict(zip("mnk", case.shape, strict=True)),
    },
    outputs=("c",),
    reference=lambda a, b: a @ b,
    cases=lambda block: [Case(shape) for shape in SHAPES],
    terms=lambda case: case.shape[2],
    magnitude=lambda a, b: a.abs() @ b.abs(),
    rule=rule,
)
