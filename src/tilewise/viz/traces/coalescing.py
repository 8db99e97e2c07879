"""Coalescing: the 32-byte sectors of memory that one program touches, and how much of each it uses."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewise.threads.limits import SECTOR_BYTES
from tilewise.trace import Launch, Trace
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Frame, by_label
from tilewise.viz.traces.launches import VERBS, launches_of

MAX_ACCESSES = 8
MAX_SECTORS = 128
"""For one load or store. Past either limit, each line of the kernel gets one bar."""
MAX_BARS = 16
SAMPLES = {"program": "one block", "warp": "a few requests"}
"""What is looked at on each line, by what asks for memory together."""
_ORIGIN = "Modelled from the emulated offsets of program 0, with no cache"


class _SectorUse(NamedTuple):
    """One load, store or atomic."""

    verb: str
    tensor: str
    per_sector: int
    used: dict[int, list[int]]
    """For each sector, the places in it that live lanes want."""

    def __str__(self) -> str:
        share = sum(map(len, self.used.values())) / (len(self.used) * self.per_sector)
        sectors = words.count(len(self.used), "sector")
        return f"{self.verb}s {sectors} of {self.tensor}, and uses {words.digits(100 * share)}%"


def coalescing(ways: Mapping[str, Trace | Launch]) -> Figure:
    """Draws the 32-byte sectors that program 0 touches, and how much of each it uses.

    A tensor is taken to start where a sector does, as one that PyTorch has just allocated on a GPU does.

    Args:
        ways: Traces by label, such as `{"by rows": trace}`. The first launch of each is drawn.
    """
    ways = by_label(ways, 'coalescing takes a dict of one or more traces, such as {"by rows": trace}.')
    launches = {label: launches_of(way)[0] for label, way in ways.items()}
    touches = {label: _touches(launch) for label, launch in launches.items()}
    if any(
        len(own) > MAX_ACCESSES or any(len(t.used) > MAX_SECTORS for t in own) for own in touches.values()
    ):
        return as_bars(launches)
    totals = [f"{_total(own)} “{label}”" for label, own in touches.items()]
    headline = f"One program touches {words.join(totals)}"
    detail = " ".join(f"{label}: it {touch}." for label, own in touches.items() for touch in own)
    draw = functools.partial(_draw, touches)
    return Figure("coalescing", Frame(headline, _ORIGIN, detail, draw, "Point at a sector for its offsets."))


def _total(touches: list[_SectorUse]) -> str:
    return words.count(sum(len(touch.used) for touch in touches), "sector")


def _touches(launch: Launch) -> list[_SectorUse]:
    sizes = {buffer.name: buffer.itemsize for buffer in launch.buffers}
    found = []
    for access in launch.programs[0].accesses if launch.programs else ():
        per_sector = SECTOR_BYTES // sizes[access.buffer]
        used: dict[int, list[int]] = {}
        for offset in np.unique(access.offsets[access.mask]).tolist():
            used.setdefault(offset // per_sector, []).append(offset % per_sector)
        if used:
            found.append(_SectorUse(VERBS[access.kind], access.buffer, per_sector, used))
        if len(found) > MAX_ACCESSES or len(used) > MAX_SECTORS:
            break
    return found


class _LineUse(NamedTuple):
    """What one line of a kernel does to one tensor."""

    label: str
    sectors: int
    share: float


def _by_line(launch: Launch) -> list[_LineUse]:
    sizes = {buffer.name: buffer.itemsize for buffer in launch.buffers}
    steps = launch.programs[0].steps if launch.programs else ()
    totals: dict[str, NDArray[Any]] = {}
    for line, access in launch.first_accesses or [(s.line, one) for s in steps for one in s.accesses]:
        if (wanted := np.unique(access.offsets[access.mask]) * sizes[access.buffer]).size:
            label = f"line {line.number} {VERBS[access.kind]}s {access.buffer}"
            counts = np.array(
                [len(np.unique(wanted // SECTOR_BYTES)), wanted.size * sizes[access.buffer]], np.int64
            )
            totals[label] = totals.get(label, 0) + counts
    return [_LineUse(label, int(n), used / n / SECTOR_BYTES) for label, (n, used) in totals.items()]


def used_share(launch: Launch) -> float | None:
    """Returns the share of the sectors' bytes that a program wants, or None if it touches nothing."""
    uses = _by_line(launch)
    return (
        float(np.average([use.share for use in uses], weights=[use.sectors for use in uses]))
        if uses
        else None
    )


def as_bars(launches: Mapping[str, Launch], requester: str = "program") -> Figure:
    """Draws a bar for each line of each launch's kernel, where sectors would be too many."""
    uses = {label: _by_line(launch) for label, launch in launches.items()}
    shares = [
        f"{used_share(one) or 0:.0%}{f' “{label}”' * (len(uses) > 1)}" for label, one in launches.items()
    ]
    detail = " ".join(f"{label}: {_describe(use)}" for label, own in uses.items() for use in own[:MAX_BARS])
    headline = f"Of the bytes in the sectors that it touches, one {requester} uses {words.join(shares)}"
    origin = f"Modelled from the emulated offsets of {SAMPLES[requester]} for each line, with no cache"
    draw = functools.partial(_draw_bars, uses, SAMPLES[requester])
    return Figure("coalescing", Frame(headline, origin, detail, draw, "Point at a bar for its sectors."))


def _describe(use: _LineUse) -> str:
    return f"{use.label}, and uses {use.share:.0%} of {words.count(use.sectors, 'sector')}."


def _draw_bars(uses: Mapping[str, list[_LineUse]], sample: str, scene: Scene) -> None:
    y = 0.0
    for label, own in uses.items():
        if len(uses) > 1:
            cells.heading(scene, y, label, "", scene.width * 0.65)
            y += 26
        worst = sorted(own, key=lambda use: use.share)[:MAX_BARS]
        for use in (use for use in own if use in worst):
            bar = Box(scene.width * 0.5, y + 2, scene.width * 0.5 - 48, 16)
            scene.text(0, y + 10, use.label, 12, room=bar.x - 8)
            scene.rect(bar._replace(width=bar.width * use.share), palette.program_paint(0), radius=0)
            scene.rect(bar, None, palette.MUTED, radius=0)
            scene.text(scene.width, y + 10, f"{use.share:.0%}", 12, anchor="end")
            scene.spot(f"line-{len(scene.spots)}", bar, f"In {sample}, {_describe(use)}")
            y += 24
    scene.height = y + 4
    scene.legend({"fetched": cells.Look(None, palette.MUTED, palette.TEXT), "wanted": cells.live(0)})


def _draw(touches: dict[str, list[_SectorUse]], scene: Scene) -> None:
    per_line = 8 if scene.narrow else 16
    pitch = scene.width / per_line
    y = 0.0
    for label, own in touches.items():
        cells.heading(scene, y, label, _total(own), scene.width * 0.65)
        y += 26
        for number, touch in enumerate(own):
            scene.label(0, y + 9, str(touch))
            y += 20
            for at, (sector, places) in enumerate(touch.used.items()):
                box = Box(at % per_line * pitch + 1, y + at // per_line * 19, pitch - 5, 15)
                parts = box.split(touch.per_sector)
                for place in places:
                    scene.rect(parts[place].inset(parts[0].width / 12), palette.program_paint(0), radius=0)
                scene.rect(box, None, palette.MUTED, radius=0)
                first = sector * touch.per_sector
                offsets = words.span(first, first + touch.per_sector - 1)
                say = (
                    f"This sector is {touch.tensor} at offsets {offsets}. "
                    f"The program {touch.verb}s {len(places)} of the {touch.per_sector}."
                )
                scene.spot(f"sector-{label}-{number}-{at}", box, say)
            y += -(-len(touch.used) // per_line) * 19 + 2
        y += 12
    scene.height = y - 8
    outline = cells.Look(None, palette.MUTED, palette.TEXT)
    scene.legend({"a sector of 32 bytes": outline, "wanted": cells.live(0)})
