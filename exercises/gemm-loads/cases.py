"""The truth comes from walking the kernel's loops, so it needs no compiler. A test holds it to a trace."""

import itertools
from random import Random

from tilewise.judge.spec import Prediction

SIGNATURE = "m, n, k, tile, tile_k, rows, cols"


def truth(m: int, n: int, k: int, tile: int, tile_k: int, rows: int, cols: int) -> tuple[int, int]:
    from_global = from_shared = 0
    for top, left, start in itertools.product(range(0, m, tile), range(0, n, tile), range(0, k, tile_k)):
        from_global += (min(tile, m - top) + min(tile, n - left)) * min(tile_k, k - start)
        from_shared += tile * tile // (rows * cols) * tile_k * (rows + cols)
    return from_global, from_shared


def cases(rng: Random) -> list[dict[str, int]]:
    chosen = [(4, 4, 2, 4, 2, 1, 1), (4, 4, 2, 4, 2, 2, 2), (8, 4, 4, 4, 2, 2, 1), (5, 3, 3, 4, 2, 2, 1)]
    chosen += [(1, 1, 1, 32, 32, 1, 1), (256, 384, 64, 128, 16, 8, 16)]
    for tile, tile_k, rows, cols in ((32, 32, 1, 1), (64, 8, 8, 4), (128, 16, 8, 16)):
        chosen.append((*(rng.randint(130, 600) for _ in "mnk"), tile, tile_k, rows, cols))
    return [dict(zip(SIGNATURE.split(", "), case, strict=True)) for case in chosen]


EXERCISE = Prediction(
    signature=SIGNATURE,
    cases=cases,
    truth=truth,
    counts=("floats from global memory", "floats from shared memory"),
)
