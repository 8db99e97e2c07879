"""Timings: a kernel's time as a bar, beside those of its peer and rivals from the same run."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from tilewise.measurements import Report, Timing
from tilewise.viz.charts import chart
from tilewise.viz.render import palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Choice, Frame

MAX_SCALE_RATIO = 3
"""GPUs further apart than this each get a scale, or the faster one's bars would be too short to compare."""
MAX_BAR_RATIO = 30
"""A bar this many times as long as the next is cut short, or the others would be too short to compare."""
_CUT_BAR_RATIO = 4
_CLEARLY_FASTER = 0.98
_MOSTLY_ARITHMETIC = 20
"""FLOPs per byte, from which a kernel's rate is told in FLOPs rather than in bytes."""


class _Bar(NamedTuple):
    name: str
    time_ms: float
    timing: Timing
    ours: bool


def timings(report: Report) -> Figure:
    """Draws each kernel's time as a bar beside its peer's and rivals', in one group for each GPU.

    It opens on the largest case. Control: `case`.

    Args:
        report: A report from `tilewise.bench`.
    """
    every = chart.timings_of(report)
    cases: dict[str, list[Timing]] = {}
    for timing in sorted(every, key=lambda timing: timing.size):
        cases.setdefault(timing.case, []).append(timing)
    opening = max(every, key=lambda timing: (timing.provenance.live, timing.size)).case
    options = {case: _frame(own) for case, own in cases.items()}
    return Figure("timings", Choice("case", options, opening, slider=len(options) > 3))


def _bars(own: Sequence[Timing]) -> list[_Bar]:
    best = min(own, key=lambda timing: timing.time_ms)
    others = {best.peer: best.peer_time_ms, **best.rivals}
    return [
        *(_Bar(chart.kernel_name(timing, own), timing.time_ms, timing, True) for timing in own),
        *(_Bar(name, time_ms, best, False) for name, time_ms in sorted(others.items(), key=lambda o: o[1])),
    ]


def _sentence(bar: _Bar) -> str:
    timing = bar.timing
    start = f"{bar.name} on {timing.provenance.label}: {words.duration(bar.time_ms)}"
    if not bar.ours:
        return f"{start}, {bar.time_ms / timing.time_ms:.2f}× the kernel's time."
    spread = f"the middle half of the runs lie within {words.duration(timing.spread_ms)}"
    rate = f"{words.digits(timing.bandwidth_gb_s)} GB/s"
    if timing.intensity >= _MOSTLY_ARITHMETIC:
        rate = words.flop_rate(timing.tflops)
    return f"{start}, or {rate}; {spread}."


def _call_costs(label: str, bars: Sequence[_Bar]) -> str:
    """Returns a sentence on what calls cost with Python included, or "" if that was not recorded."""
    best = bars[-1].timing  # The peer's and rivals' bars come last, and hold the fastest kernel's timing.
    costs = [(bar.name, bar.timing.call_ms) for bar in bars if bar.ours] + [(best.peer, best.peer_call_ms)]
    listed = "; ".join(f"{name} {words.duration(cost)}" for name, cost in costs if cost)
    return (
        listed and f"A call in a loop, with Python included and the cache not flushed, on {label}: {listed}."
    )


def _frame(own: Sequence[Timing]) -> Frame:
    labels = dict.fromkeys(timing.provenance.label for timing in own)
    groups = {label: _bars([t for t in own if t.provenance.label == label]) for label in labels}
    lead = next(iter(groups.values()))[-1].timing
    place = f"n = {lead.size:,}" if lead.case.startswith("n=") else lead.case.split()[0].replace("x", "×")
    several = len({t.version for t in own if t.provenance.label == lead.provenance.label}) > 1
    headline = (
        f"At {place}, {'the fastest ' * several}{lead.op} takes {words.duration(lead.time_ms)}: "
        f"{lead.speedup:.2f}× the speed of {lead.peer}"
    )
    rival, rival_ms = lead.strongest
    if rival_ms < _CLEARLY_FASTER * lead.peer_time_ms:
        headline += f", and {rival_ms / lead.time_ms:.2f}× that of {rival}"
    sentences = [_sentence(bar) for bars in groups.values() for bar in bars]
    detail = " ".join(filter(None, [*sentences, *map(_call_costs, groups, groups.values())]))
    draw = functools.partial(_draw, groups)
    return Frame(headline, chart.origin(own), detail, draw, "Point at a bar for its numbers.")


def _longest_ms(bars: Sequence[_Bar]) -> float:
    """Returns the time that a bar of the full length stands for."""
    *_, second, slowest = sorted(bar.time_ms for bar in bars)
    return _CUT_BAR_RATIO * second if slowest > MAX_BAR_RATIO * second else slowest


def _draw_cut(scene: Scene, box: Box, paint: palette.Paint) -> None:
    """Draws a bar with a slanting gap in it."""
    x, top, bottom = box.x + 0.8 * box.width, box.y, box.bottom
    scene.polygon([(box.x, top), (x + 4, top), (x - 4, bottom), (box.x, bottom)], paint)
    scene.polygon([(x + 12, top), (box.right, top), (box.right, bottom), (x + 4, bottom)], paint)


def _draw(groups: dict[str, list[_Bar]], scene: Scene) -> None:
    widest = max(words.width(bar.name, 13, bold=bar.ours) for bars in groups.values() for bar in bars)
    gutter = 0 if scene.narrow else min(widest + 12, 230)
    slowest = {label: _longest_ms(bars) for label, bars in groups.items()}
    one_scale = max(slowest.values()) <= MAX_SCALE_RATIO * min(slowest.values())
    y, notes = 0.0, [] if one_scale else ["Each group has its own scale."]
    for label, bars in groups.items():
        scene.label(0, y + 8, f"{label} · {bars[0].timing.dtype} · median time, shorter is better")
        y += 22
        longest = max(slowest.values()) if one_scale else slowest[label]
        for bar in bars:
            if scene.narrow:
                scene.text(0, y + 8, bar.name, bold=bar.ours)
                y += 17
            else:
                scene.text(gutter - 10, y + 12, bar.name, anchor="end", bold=bar.ours, room=gutter - 10)
            length = max(2, (scene.width - gutter - 62) * min(bar.time_ms / longest, 1))
            box = Box(gutter, y, length, 18 if scene.narrow else 24)
            paint = chart.run_paint(bar.timing.provenance) if bar.ours else palette.GREY.faded(0.6)
            paint = paint.faded(0.3) if bar.ours and bar.timing.stale else paint
            if bar.time_ms > longest:
                _draw_cut(scene, box, paint)
                ratio = words.digits(_CUT_BAR_RATIO * bar.time_ms / slowest[label])
                notes.append(f"{label}: the broken bar is cut short. Its time is {ratio}× the next one's.")
            else:
                scene.rect(box, paint)
            scene.text(box.right + 7, box.centre[1], words.duration(bar.time_ms), bold=bar.ours)
            scene.spot(f"bar-{label}-{bar.name}", box, _sentence(bar))
            y = box.bottom + 6
        y += 10
    scene.height = y - 10
    for note in filter(None, [*notes, *map(_call_costs, groups, groups.values())]):
        scene.paragraph(note)
