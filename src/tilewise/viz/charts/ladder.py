"""A ladder: the speed of several versions of one operation against size, beside PyTorch's own ways."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilewise.measurements import Report, Timing
from tilewise.viz.charts import chart
from tilewise.viz.render import palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.palette import Paint
from tilewise.viz.render.scene import Box, Point, Scene
from tilewise.viz.render.views import Choice, Frame

_HUES = ("#8a7fe0", "#e69f00", "#2b8fd6", "#009e73", "#cc79a7", "#d55e00", "#b5c43a")
_UNITS = {"bandwidth": "GB/s", "tflops": "TFLOP/s"}
_MIN_SIZE_RATIO = 1.05
"""Two sizes nearer than this, such as 4,095 and 4,096, would share a place on a logarithmic axis."""


class _Line(NamedTuple):
    name: str
    times: list[tuple[Timing, float]]
    """At each size, smallest first: a timing from that contest, and this line's milliseconds in it."""
    mark: str = ""
    """What its dots say, so that no version is told by hue alone. Empty for PyTorch's lines."""


def ladder(report: Report, rate: str) -> Figure:
    """Draws each version's speed against size, one GPU at a time. Controls: `show`, `record`."""
    cards: dict[str, list[Timing]] = {}
    for timing in sorted(report.timings, key=lambda t: not t.provenance.live):
        cards.setdefault(timing.provenance.label, []).append(timing)
    options = {
        name: Choice("record", {label: _frame(report, own, show) for label, own in cards.items()})
        for name, show in (("speed", rate), ("against PyTorch", "ratio"))
    }
    return Figure("size-sweep", Choice("show", options))


def _lines(timings: Sequence[Timing]) -> list[_Line]:
    languages = {t.language for t in timings}
    ours: dict[str, _Line] = {}
    others: dict[str, dict[int, tuple[Timing, float]]] = {}
    for t in sorted(timings, key=lambda t: (t.language, t.version, t.size)):
        name = f"{t.language} {t.version}" if len(languages) > 1 else t.version
        name += " (stale)" if t.stale else ""
        step = t.version.partition("_")[0]
        mark = step if len(languages) == 1 and step.isdigit() else chr(ord("a") + len(ours))
        ours.setdefault(name, _Line(name, [], mark)).times.append((t, t.time_ms))
        for other, time_ms in {t.peer: t.peer_time_ms, **t.rivals}.items():
            others.setdefault(other, {}).setdefault(t.size, (t, time_ms))
    return [*ours.values(), *(_Line(name, [at[n] for n in sorted(at)]) for name, at in others.items())]


def _value(show: str, timing: Timing, time_ms: float) -> float:
    if show == "ratio":
        return timing.peer_time_ms / time_ms
    return timing.flops / time_ms / 1e9 if show == "tflops" else timing.bytes_moved / time_ms / 1e6


def _sentence(show: str, name: str, timing: Timing, time_ms: float) -> str:
    said = f"{name} at {timing.case}: {words.duration(time_ms)}"
    if show in _UNITS:
        said += f", or {words.digits(_value(show, timing, time_ms))} {_UNITS[show]}"
    if name != timing.peer:
        said += f"; {timing.peer_time_ms / time_ms:.2f}× the speed of {timing.peer}"
    return f"{said}."


def _lead(timing: Timing) -> float:
    return timing.strongest[1] / timing.time_ms


def _frame(report: Report, timings: Sequence[Timing], show: str) -> Frame:
    sizes = sorted({t.size for t in timings})
    best = [max((t for t in timings if t.size == size), key=_lead) for size in sizes]
    low, high = min(best, key=_lead), max(best, key=_lead)
    headline = f"The best {low.op} version has {_lead(high):.2f}× the speed of "
    if f"{_lead(low):.2f}" == f"{_lead(high):.2f}":
        headline += high.strongest[0]
    else:
        other = low.strongest[0] if len({t.strongest[0] for t in best}) == 1 else "PyTorch's fastest way"
        headline += f"{other} at size {high.size:,}, and {_lead(low):.2f}× at {low.size:,}"
    lines = _lines(timings)
    detail = " ".join(
        dict.fromkeys(_sentence(show, line.name, *line.times[end]) for line in lines for end in (0, -1))
    )
    draw = functools.partial(_draw, show, lines, report.size_label)
    return Frame(headline, chart.origin(timings), detail, draw, "Point at a dot for its numbers.")


def _size_axis(title: str, sizes: Sequence[int]) -> tuple[chart.Scale, Callable[[int], float]]:
    """Returns a scale for the rising sizes, and a function that gives a size's value on it."""
    if all(larger >= _MIN_SIZE_RATIO * smaller for smaller, larger in itertools.pairwise(sizes)):
        return _log_size_scale(title, [max(size, 1) for size in sizes]), lambda size: max(size, 1)
    ticks = [float(place) for place in range(len(sizes))]

    def label(place: float) -> str:
        return f"{sizes[int(place)]:,}"

    title += " (evenly spaced, not to scale)"
    return chart.Scale(title, -0.4, ticks[-1] + 0.4, ticks, label, log=False, stagger=True), sizes.index


def _log_size_scale(title: str, sizes: Sequence[int]) -> chart.Scale:
    """Returns a scale in powers of two, which is what the sweeps are made of."""
    low = math.floor(math.log2(min(sizes)))
    high = max(math.ceil(math.log2(max(sizes))), low + 1)
    ticks = [2.0**power for power in range(low, high + 1, math.ceil((high - low) / 8))]

    def label(size: float) -> str:
        return f"{size:,.0f}" if ticks[-1] < 1e6 else words.short(size)

    return chart.Scale(title, 2 ** (low - 0.2), 2 ** (high + 0.2), ticks, label, True)


def _marker(scene: Scene, at: Point, paint: Paint, mark: str) -> None:
    if mark:
        scene.dot(at, 6.5, paint)
        scene.text(*at, mark, 10, palette.ON_COLOUR, "middle", bold=True)
    else:
        scene.dot(at, 2.5, paint)


def _swatch(paint: Paint, dashed: bool, mark: str, scene: Scene, box: Box) -> None:
    chart.line_swatch(paint, 2, dashed=dashed)(scene, box)
    _marker(scene, box.centre, paint, mark)


def _draw(show: str, lines: Sequence[_Line], size_label: str, scene: Scene) -> None:
    every = [pair for line in lines for pair in line.times]
    peer = every[0][0].peer
    title = f"Speed, {_UNITS[show]}" if show in _UNITS else f"Speed, as a multiple of {peer}'s"
    x, place = _size_axis(size_label[:1].upper() + size_label[1:], sorted({t.size for t, _ in every}))
    y = chart.linear_scale(title, max(_value(show, *pair) for pair in every), words.digits)
    plot = chart.Chart(scene, x, y)

    styles = {line.name: (Paint(_HUES[i % len(_HUES)]), False) for i, line in enumerate(lines) if line.mark}
    rivals = [line.name for line in lines if not line.mark and line.name != peer]
    styles[peer] = (palette.TEXT, False)
    styles |= {name: (palette.TEXT.faded(0.7 / (i + 1)), True) for i, name in enumerate(rivals)}
    dots: list[tuple[Point, Paint, str]] = []
    for line in sorted(lines, key=lambda line: bool(line.mark)):
        paint, dashed = styles[line.name]
        points = [plot.at(place(t.size), _value(show, t, time_ms)) for t, time_ms in line.times]
        scene.line(points, paint, 2 if line.mark else 1.5, dashed=dashed)
        for at, (timing, time_ms) in zip(points, line.times, strict=True):
            dots.append((at, paint, line.mark))
            say = _sentence(show, line.name, timing, time_ms)
            chart.point_spot(scene, f"{line.name}-{timing.size}", at, say)
    for index, (at, paint, mark) in enumerate(dots):
        if mark and any(math.dist(at, later) < 10 for later, _, _ in dots[index + 1 :]):
            scene.dot(at, 6.5, paint)  # Versions that tie share a place, where only the top mark can be read.
        else:
            _marker(scene, at, paint, mark)
    scene.legend({line.name: functools.partial(_swatch, *styles[line.name], line.mark) for line in lines})
