"""Reuse: the part of a product that a block, a warp and a thread compute, and the floats that each needs."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewise.cuda.launches import Launch
from tilewise.threads.limits import WARP_SIZE
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Frame, choice

MAX_SIDE = 512
_STRIP, _GAP = 9, 4

Runs = list[tuple[int, int]]
"""Stretches of neighbours, each as its first index and its length."""


class _Part(NamedTuple):
    level: str
    owned: NDArray[np.bool_]
    """Which elements of C the first block, warp or thread stores."""

    @property
    def sides(self) -> tuple[int, int]:
        return int(self.owned.any(axis=1).sum()), int(self.owned.any(axis=0).sum())

    @property
    def reuse(self) -> float:
        return int(self.owned.sum()) / sum(self.sides)

    @property
    def sentence(self) -> str:
        rows, cols = self.sides
        return (
            f"For each step along K, the first {self.level} does {words.count(int(self.owned.sum()), 'FMA')} "
            f"with {words.count(rows, 'float')} of A and {cols:,} of B: {_number(self.reuse)} for each float."
        )


def reuse(launches: Launch | Mapping[Any, Launch], shape: tuple[int, int, int]) -> Figure:
    """Draws what the first block, warp and thread of a CUDA matmul compute. Control: `version`.

    Args:
        launches: A launch from `cuda.watch()`, or several by label. Its result is row-major.
        shape: The product's M, N and K. M and N are at most 512.
    """
    if len(shape) != 3 or min(shape) < 1 or max(shape[:2]) > MAX_SIDE:
        raise ValueError(f"shape must be (M, N, K), with M and N from 1 to {MAX_SIDE}, not {shape!r}.")
    labelled = launches if isinstance(launches, Mapping) else {"only": launches}
    return Figure("reuse", choice("version", labelled, functools.partial(_frame, shape)))


def _number(value: float) -> str:
    return f"{round(value, 1):,g}" if value >= 1 else f"{value:.2g}"


def _parts(launch: Launch, m: int, n: int) -> list[_Part]:
    stores = [site for site in launch.sites if site.space == "global" and site.kind != "load"]
    if (
        len({site.array for site in stores}) != 1
        or stores[0].region.size != m * n * stores[0].region.item_bytes
    ):
        raise ValueError(f"{launch.kernel} does not store to just one array, of {m:,} × {n:,} elements.")
    item = stores[0].region.item_bytes
    accesses = np.concatenate(
        [np.stack([s.block, s.thread, s.offset // item, s.size // item]) for s in stores], 1
    )
    block, thread, start, length = accesses[:, accesses[0] == accesses[0].min()]
    first = thread.min()
    levels = {
        "block": block >= 0,
        "warp": thread // WARP_SIZE == first // WARP_SIZE,
        "thread": thread == first,
    }
    parts = []
    for level, chosen in levels.items():
        owned = np.zeros(m * n, np.bool_)
        for step in range(length.max()):
            owned[(start + step)[chosen & (length > step)]] = True
        parts.append(_Part(level, owned.reshape(m, n)))
    return parts


def _frame(shape: tuple[int, int, int], launch: Launch) -> Frame:
    if not isinstance(launch, Launch):
        raise TypeError(f"reuse draws a launch from cuda.watch(), not a {type(launch).__name__}.")
    parts = _parts(launch, *shape[:2])
    floats = {"global": 0, "shared": 0}
    for site in launch.sites:
        if site.kind == "load":
            floats[site.space] += int(site.size.sum()) // site.region.item_bytes
    rates = [
        f"{_number(math.prod(shape) / count)} for each {'float loaded ' * (not place)}from {space} memory"
        for place, (space, count) in enumerate(floats.items())
        if count
    ]
    headline = f"FMAs: {', and '.join(rates)}" if rates else f"{launch.kernel} loads nothing"
    origin = f"Emulated on the CPU: {launch.as_written}, for M × N × K = {' × '.join(map(str, shape))}"
    detail = " ".join(part.sentence for part in parts)
    return Frame(
        headline, origin, detail, functools.partial(_draw, parts), "Point at a square for its counts."
    )


def _runs(flags: NDArray[np.bool_]) -> Runs:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(int(start), int(end - start)) for start, end in edges.reshape(-1, 2)]


def _draw(parts: list[_Part], scene: Scene) -> None:
    pitch = (scene.width + 12) / len(parts)
    for place, part in enumerate(parts):
        left = place * pitch
        scene.text(left, 9, f"one {part.level}", 14, bold=True)
        square = _draw_part(part, scene, left, min(pitch - 12, 210))
        rows, cols = part.sides
        lines = [words.count(int(part.owned.sum()), "FMA"), f"{rows} + {cols} floats"]
        for line, text in enumerate(lines):
            scene.label(left, square.bottom + 14 + 17 * line, text, room=pitch - 6)
        scene.text(left, square.bottom + 50, f"reuse {_number(part.reuse)}", 14, bold=True)
        scene.spot(f"part-{part.level}", square, part.sentence)
        scene.height = square.bottom + 64
    scene.paragraph(
        "The counts are for one step along K. The left strip is a column of A, and the top one a row of B."
    )
    key = {"floats that it needs": palette.BLUE, "its part of C": palette.ORANGE}
    scene.legend({name: cells.Look(paint, paint, palette.ON_COLOUR) for name, paint in key.items()})


def _draw_part(part: _Part, scene: Scene, left: float, width: float) -> Box:
    m, n = part.owned.shape
    unit = (width - _STRIP - _GAP) / max(m, n)
    square = Box(left + _STRIP + _GAP, 24 + _STRIP + _GAP, n * unit, m * unit)
    of_a, of_b = Box(left, square.y, _STRIP, square.height), Box(square.x, 24, square.width, _STRIP)
    for box in (square, of_a, of_b):
        scene.rect(box, palette.FAINT, radius=0)

    def extent(length: int) -> float:
        return max(length * unit, 2.5)  # One element must still be seen.

    for row, height in _runs(part.owned.max(axis=1)):
        scene.rect(of_a._replace(y=square.y + row * unit, height=extent(height)), palette.BLUE, radius=0)
    for col, length in _runs(part.owned.max(axis=0)):
        scene.rect(of_b._replace(x=square.x + col * unit, width=extent(length)), palette.BLUE, radius=0)
    row = 0
    for runs, alike in itertools.groupby(map(_runs, part.owned)):
        height = len(list(alike))
        for col, length in runs:
            box = Box(square.x + col * unit, square.y + row * unit, extent(length), extent(height))
            scene.rect(box, palette.ORANGE, radius=0)
        row += height
    return square
