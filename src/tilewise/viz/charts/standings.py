"""Standings: how near the roofline each version of each operation comes, language by language."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tilewise.measurements import Ceilings, Report, Timing
from tilewise.viz.charts import chart
from tilewise.viz.render import palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Choice, Frame
from tilewise.viz.source.profiles import profiles

_LANE = 19


class _Entry(NamedTuple):
    timing: Timing
    ceilings: Ceilings

    @property
    def limits_ms(self) -> dict[str, float]:
        """The time that each resource needs at its measured ceiling."""
        tflops = getattr(self.ceilings, f"{self.timing.arithmetic}_tflops")
        return {
            "memory": self.timing.bytes_moved / self.ceilings.bandwidth_gb_s / 1e6,
            "arithmetic": self.timing.flops / tflops / 1e9,
        }

    @property
    def share(self) -> float:
        return max(self.limits_ms.values()) / self.timing.time_ms

    @property
    def language(self) -> str:
        profile = profiles().get(self.timing.language)
        return profile.title if profile else self.timing.language

    @property
    def sentence(self) -> str:
        timing = self.timing
        name = f"{timing.op} in {self.language}, {timing.version}{' (stale)' * timing.stale}"
        return f"{name}: {words.duration(timing.time_ms)} at {timing.case}, {self.share:.0%} of the roof."


def standings(*reports: Report, sizes: Mapping[str, int] | None = None) -> Figure:
    """Draws each kernel's share of its roof, by operation and language. Control: `gpu`.

    Args:
        *reports: Reports from `tilewise.bench`.
        sizes: The size to draw for an operation, such as `{"add": n}`. By default, its largest.
    """
    if not reports or not all(isinstance(report, Report) for report in reports):
        raise TypeError("standings takes one or more reports from tilewise.bench.")
    cards: dict[str, dict[tuple[str, str], list[_Entry]]] = {}
    pairs = [(timing, report.ceilings_for(timing)) for report in reports for timing in report.timings]
    for timing, ceilings in sorted(pairs, key=lambda pair: not pair[0].provenance.live):
        if ceilings and timing.size == (sizes or {}).get(timing.op, timing.size):
            card = cards.setdefault(timing.provenance.label, {})
            card.setdefault((timing.op, timing.dtype), []).append(_Entry(timing, ceilings))
    if missing := sorted({t.op for t, _ in pairs} - {op for card in cards.values() for op, _ in card}):
        raise ValueError(
            f"There is no timing of {words.join(missing)} at that size, with its GPU's ceilings."
        )
    if not cards:
        raise ValueError("These reports have no timings to draw.")
    frames = {label: _frame([_largest(own) for own in card.values()]) for label, card in cards.items()}
    return Figure("standings", Choice("gpu", frames))


def _largest(entries: Sequence[_Entry]) -> list[_Entry]:
    size = max(entry.timing.size for entry in entries)
    return [entry for entry in entries if entry.timing.size == size]


def _best(entries: Sequence[_Entry]) -> _Entry:
    return max(entries, key=lambda entry: entry.share)


def _peer_share(entries: Sequence[_Entry]) -> float:
    best = _best(entries)
    return best.share * best.timing.time_ms / best.timing.strongest[1]


def _lanes(entries: Sequence[_Entry]) -> dict[str, list[_Entry]]:
    names = [*(profile.title for profile in profiles().values()), *(entry.language for entry in entries)]
    return {name: own for name in names if (own := [e for e in entries if e.language == name])}


def _frame(groups: Sequence[Sequence[_Entry]]) -> Frame:
    entries = [entry for group in groups for entry in group]
    timings = [entry.timing for entry in entries]
    if len(groups) == 1:
        noun, each = f"{timings[0].op} kernel", "in each language"
        bests = [_best(own).share for own in _lanes(entries).values()]
    else:
        noun, each, bests = "kernel", "for each operation", [_best(group).share for group in groups]
    # It counts the kernels, since another figure may draw other versions of the same operation.
    if len(entries) == 1:
        claim = f"This {noun} reaches"
    elif len(entries) == len(bests):
        claim = f"These {len(entries)} {noun}s reach"
    else:
        claim = f"Of these {len(entries)} {noun}s, the fastest {each} reaches"
    reach = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(bests), max(bests))))
    return Frame(
        f"{claim} {reach} of the roof on the {timings[0].provenance.label}",
        chart.origin(timings),
        " ".join(entry.sentence for entry in entries),
        functools.partial(_draw, groups),
        "Point at a dot for its version and its time.",
    )


def _draw(groups: Sequence[Sequence[_Entry]], scene: Scene) -> None:
    shares = [*(entry.share for group in groups for entry in group), *map(_peer_share, groups)]
    top, left, width = max(1.0, *shares), 66, scene.width - 66 - 46
    step = 0.25 * math.ceil(top / 1.5)

    def x(share: float) -> float:
        return left + width * share / top

    ticks = [step * count for count in range(int(top / step) + 1)]
    for tick in ticks:
        scene.label(x(tick), 7, f"{tick:.0%}", anchor="middle")
    y, seen = 20.0, set[str]()
    for group in groups:
        best, lanes = _best(group), _lanes(group)
        timing, op, limits = best.timing, best.timing.op, best.limits_ms
        scene.text(0, y + 9, op, 14, bold=True)
        bound = f"roof: {max(limits, key=lambda name: limits[name])}"
        case = f"n = {timing.size:,}" if timing.case.startswith("n=") else timing.case.split()[0]
        if sum(other[0].timing.op == op for other in groups) > 1 or not scene.narrow:
            bound = f"{timing.dtype} · {bound}"
        about = bound if scene.narrow else f"{case.replace('x', ' × ')} · {bound}"
        scene.label(words.width(op, 14, bold=True) + 10, y + 9, about)
        band = Box(left, y + 20, width, _LANE * len(lanes))
        scene.rect(band._replace(width=x(1) - left), palette.WASH, radius=0)
        for tick in ticks:
            scene.line([(x(tick), band.y), (x(tick), band.bottom)], palette.FAINT)
        peer = x(_peer_share(group))
        scene.line([(peer, band.y - 2), (peer, band.bottom + 2)], palette.TEXT, 2)
        rival, rival_ms = timing.strongest
        say = f"{rival}: {words.duration(rival_ms)}, {_peer_share(group):.0%}."
        chart.point_spot(scene, f"peer-{op}" + f"-{timing.dtype}" * (op in seen), (peer, band.y - 6), say)
        seen.add(op)
        for place, (language, own) in enumerate(lanes.items()):
            middle = band.y + _LANE * (place + 0.5)
            scene.text(left - 9, middle, language, 12, anchor="end", room=left - 9)
            scene.text(scene.width, middle, f"{_best(own).share:.0%}", 12, anchor="end", bold=True)
            paint = chart.run_paint(own[0].timing.provenance)
            scene.line([(x(entry.share), middle) for entry in (*own, own[0])], paint.faded(0.45), 2)
            for entry in sorted(own, key=lambda entry: entry.share):
                at = x(entry.share), middle
                scene.dot(at, 6 if entry is _best(own) else 3.5, paint)
                name = f"kernel-{op}-{entry.timing.language}-{entry.timing.version}"
                chart.point_spot(scene, name, at, entry.sentence)
        y = band.bottom + 8
    scene.height = y
    scene.paragraph(
        "Share of the roof: the roofline's predicted time ÷ the measured time. Further right is better."
    )
    paint = chart.run_paint(groups[0][0].timing.provenance)
    fastest, others = (chart.dot_swatch(paint, radius=radius) for radius in (6, 3.5))
    scene.legend(
        {"the fastest version": fastest, "the others": others, "PyTorch at its fastest": _peer_swatch}
    )


def _peer_swatch(scene: Scene, box: Box) -> None:
    scene.line([(box.centre[0], box.y), (box.centre[0], box.bottom)], palette.TEXT, 2)
