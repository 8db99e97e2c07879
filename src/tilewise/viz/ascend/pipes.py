"""The pipe timeline: each pipe's instructions against modelled cycles, with flags as arrows."""

import functools
import math
from collections.abc import Mapping, Sequence

from tilewise.pto.hardware import Pipe
from tilewise.pto.records import Hazard, PipeStep, Run, format_busy
from tilewise.viz.ascend.runs import describe_run, each_core, run_of
from tilewise.viz.charts.chart import round_step
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.palette import Paint
from tilewise.viz.render.scene import Box, Point, Scene, Swatch
from tilewise.viz.render.views import Frame

MAX_INSTRUCTIONS = 120
MAX_RUNS = 4

_BAR, _PITCH = 22, 42
_PIPE_ROLES = {
    "S": "scalar",
    "MTE2": "loads",
    "MTE1": "to L0",
    "M": "cube",
    "FIX": "from L0C",
    "V": "vector",
    "MTE3": "stores",
}
_HELD, _SPARE = palette.TEXT, palette.TEXT.faded(0.4)


def pipes(runs: object) -> Figure:
    """Draws a PTO kernel's instructions on each pipe against modelled cycles, with flags and hazards.

    A long run shows its first instructions, or those around its first hazard. Control: `core`.

    Args:
        runs: What a PTO launch returned, a `HazardError`, or `{"label": run}` for up to 4 on one axis.
    """
    if not isinstance(runs, Mapping):
        runs = {"": runs}
    if not 1 <= len(runs) <= MAX_RUNS:
        raise ValueError(f"pipes draws 1 to {MAX_RUNS} runs, not {len(runs)}.")
    named = {str(label): run_of(run) for label, run in runs.items()}
    return Figure("pipes", each_core(list(named.values()), functools.partial(_frame, named)))


class _Panel:
    """One core of one run, cut to the steps that are drawn."""

    def __init__(self, label: str, run: Run, core: int) -> None:
        self.label, self.core = label, run.cores[core]
        self.steps = self.core.steps
        self.hazards = [hazard for hazard in run.hazards if hazard.core == core]
        work = [at for at, step in enumerate(self.steps) if step.key and step.end is not None]
        before = sum(at < self.hazards[0].step for at in work) if self.hazards else 0
        first = max(0, before + 10 - MAX_INSTRUCTIONS)
        self.work, self.total = work[first : first + MAX_INSTRUCTIONS], len(work)
        self.by_pipe = {pipe: [at for at in self.work if self.steps[at].pipe == pipe] for pipe in Pipe}
        self.first = min((self.span(at)[0] for at in self.work), default=0) if first else 0
        self.last = max((self.span(at)[1] for at in self.work), default=1)
        used = {step.pipe for step in self.steps if step.key}
        used |= {self.steps[hazard.step].pipe for hazard in self.hazards}
        self.pipes = [pipe for pipe in Pipe if pipe in used]

    def span(self, at: int) -> tuple[int, int]:
        return self.steps[at].start or 0, self.steps[at].end or 0

    def flags(self) -> list[tuple[int, int]]:
        """Returns the sets and waits that stand between two drawn instructions."""
        return [
            (step.signal, at)
            for at, step in enumerate(self.steps)
            if step.signal is not None and step.end is not None and step.flag
            if self.by_pipe[step.flag.src] and self.by_pipe[step.flag.src][0] < step.signal
            if self.by_pipe[step.pipe] and at < self.by_pipe[step.pipe][-1]
        ]

    @property
    def verdict(self) -> str:
        if self.hazards:
            hazard = self.hazards[0]
            step = self.steps[hazard.step]
            if hazard.other is None or hazard.other_core != hazard.core or not step.key:
                return f"{hazard.kind.capitalize()}: {step.name} on pipe {step.pipe}, line {step.line.number}"
            other = self.steps[hazard.other]
            return f"{hazard.kind.capitalize()}: nothing makes {step.name} wait for {other.name}"
        if not self.core.busy:
            return "This core issues no instruction"
        pipe, busy = max(self.core.busy.items(), key=lambda item: item[1])
        cycles = self.core.cycles
        return f"{cycles:,} cycles, in which the busiest pipe, {pipe}, works {busy / cycles:.0%} of the time"


def _frame(runs: Mapping[str, Run], core: int) -> Frame:
    panels = [_Panel(label, run, core) for label, run in runs.items()]
    headline = panels[0].verdict
    if len(panels) > 1:
        headline = "Cycles: " + words.join([f"{panel.core.cycles:,} for “{panel.label}”" for panel in panels])
        headline = next((f"“{panel.label}”. {panel.verdict}" for panel in panels if panel.hazards), headline)
    what = describe_run(next(iter(runs.values()))) if len(runs) == 1 else words.count(len(runs), "run")
    detail = " ".join(f"{one.label or 'Busy cycles'}: {format_busy(one.core) or 'none'}." for one in panels)
    origin = f"Modelled cycles, not measured · Emulated: {what}"
    hint = "Point at an instruction or an arrow's head."
    return Frame(headline, origin, detail, functools.partial(_draw, panels), hint)


class _Chart:
    """Where a panel's cycles and pipes lie in the scene."""

    def __init__(self, scene: Scene, panel: _Panel, first: float, last: float) -> None:
        self.scene, self.panel, self.first, self.last, self.top = scene, panel, first, last, scene.height
        self.left, self.right = 54, scene.width - 38

    def x(self, cycle: float) -> float:
        share = min(max((cycle - self.first) / (self.last - self.first), 0), 1)
        return self.left + share * (self.right - self.left)

    def y(self, pipe: Pipe) -> float:
        return self.top + self.panel.pipes.index(pipe) * _PITCH

    def box(self, at: int) -> Box:
        start, end = map(self.x, self.panel.span(at))
        return Box(start, self.y(self.panel.steps[at].pipe), max(end - start, 1.5), _BAR)

    def between(self, first: PipeStep, second: PipeStep, start: float, end: float) -> tuple[Point, Point]:
        """Returns a line's ends, from the edge of one pipe's row to the facing edge of another's."""
        above = self.y(first.pipe) <= self.y(second.pipe)
        leaves, arrives = self.y(first.pipe) + _BAR * above, self.y(second.pipe) + _BAR * (not above)
        return (self.x(start), leaves), (self.x(end), arrives)


def _draw(panels: Sequence[_Panel], scene: Scene) -> None:
    first, last = min(panel.first for panel in panels), max(panel.last for panel in panels)
    if any(hazard.kind == "endless wait" for panel in panels for hazard in panel.hazards):
        last += (last - first) // 3 + 1
    legend: dict[str, Swatch] = {}
    for panel in panels:
        if panel.label:
            scene.text(0, scene.height + 9, panel.label, 14, bold=True, room=scene.width - 110)
            scene.text(
                scene.width, scene.height + 9, f"{panel.core.cycles:,} cycles", 14, anchor="end", bold=True
            )
            scene.height += 20
        scene.label(scene.width, scene.height + 7, "busy", 11, "end")
        scene.height += 14
        chart = _Chart(scene, panel, first, last)
        _draw_work(chart)
        legend |= _draw_flags(chart)
        for hazard in panel.hazards:
            _draw_hazard(chart, hazard)
            legend["hazard"] = cells.FAULT
        scene.height += len(panel.pipes) * _PITCH - 6
    _draw_axis(chart)
    scene.legend({"one colour for each piece of the input": _pieces, **legend})
    for panel in panels:
        if len(panel.work) < panel.total:
            scene.paragraph(
                f"{panel.label or 'The run'}: {len(panel.work)} of {panel.total:,} instructions are drawn."
            )


def _draw_work(chart: _Chart) -> None:
    scene, panel, busy = chart.scene, chart.panel, chart.panel.core.busy
    for pipe in panel.pipes:
        y = chart.y(pipe)
        scene.rect(Box(chart.left, y, chart.right - chart.left, _BAR), palette.WASH, radius=0)
        scene.text(0, y + 5, pipe, 12, bold=True)
        scene.label(0, y + 18, _PIPE_ROLES[pipe], 11)
        share = busy.get(pipe, 0) / max(panel.core.cycles, 1)
        scene.text(scene.width, y + _BAR / 2, f"{share:.0%}", 12, anchor="end")
    numbered = any(panel.steps[at].piece for at in panel.work)
    for at in panel.work:
        step, box, (start, end) = panel.steps[at], chart.box(at), panel.span(at)
        look = cells.live(step.piece)
        cells.draw(scene, box, 1, look)
        labels = [f"{step.name} {step.piece}", str(step.piece)] if numbered else [step.name]
        cells.caption(scene, box, labels, look)
        say = f"{step}, line {step.line.number}, on piece {step.piece}: cycles {start:,} to {end:,}."
        scene.spot(f"step-{panel.label}-{at}", box, say)


def _draw_flags(chart: _Chart) -> dict[str, Swatch]:
    scene, panel, legend = chart.scene, chart.panel, dict[str, Swatch]()
    for signal, at in panel.flags():
        wait, raised, (reached, passed) = panel.steps[at], panel.span(signal)[1], panel.span(at)
        begins = next(panel.span(one)[0] for one in panel.by_pipe[wait.pipe] if one > at)
        start, end = chart.between(panel.steps[signal], wait, raised, begins)
        held = begins == passed > reached
        scene.arrow(start, end, _HELD if held else _SPARE)
        name = "flag that makes a pipe wait" if held else "flag set early enough"
        legend[name] = functools.partial(_arrow, _HELD if held else _SPARE)
        waited = f"{wait.pipe} is waiting for it" if held else f"{wait.pipe} loses no time to it"
        say = f"{wait}, line {wait.line.number}: set at cycle {raised:,}, and {waited}."
        scene.spot(f"flag-{panel.label}-{at}", Box(end[0] - 6, end[1] - 6, 12, 12), say)
    return dict(sorted(legend.items(), reverse=True))


def _draw_hazard(chart: _Chart, hazard: Hazard) -> None:
    scene, panel = chart.scene, chart.panel
    step = panel.steps[hazard.step]
    if step.key:
        pair = [hazard.step, *([hazard.other] if hazard.other_core == hazard.core else [])]
        drawn = [at for at in pair if at is not None and at in panel.work]
        for at in drawn:
            scene.rect(chart.box(at), None, palette.DANGER_TEXT, weight=2.5)
        if not drawn:
            return
        box = chart.box(drawn[0])
        if len(drawn) == 2 and (other := panel.steps[drawn[1]]).pipe != step.pipe:
            start, end = chart.between(other, step, other.end or 0, step.start or 0)
            scene.arrow(start, end, palette.DANGER_TEXT)
        box = Box(box.x, box.y, min(box.width, 10), _BAR)
    else:
        earlier = (one.end or 0 for one in panel.steps[: hazard.step] if one.pipe == step.pipe)
        x = min(chart.x(max(earlier, default=0)), chart.right - 10)
        box = Box(x, chart.y(step.pipe), chart.right - x if step.end is None else 10, _BAR)
    cells.FAULT(scene, box)
    cells.caption(scene, box, ["waits for ever"], cells.FAULT)
    scene.spot(f"hazard-{panel.label}-{hazard.step}", box, hazard.diagnostic.headline)


def _draw_axis(chart: _Chart) -> None:
    scene, y = chart.scene, chart.scene.height - 6
    pitch = int(round_step(max((chart.last - chart.first) / (4 if scene.narrow else 8), 1)))
    ticks = range(math.ceil(chart.first / pitch) * pitch, int(chart.last) + 1, pitch)
    scene.line([(chart.left, y), (chart.right, y)], palette.RULE)
    for tick in ticks:
        scene.line([(chart.x(tick), y), (chart.x(tick), y + 4)], palette.RULE)
    cells.spaced(scene, y + 13, [(chart.x(tick), f"{tick:,}") for tick in ticks])
    scene.label((chart.left + chart.right) / 2, y + 29, "modelled cycles", 12, "middle")
    scene.height = y + 42


def _pieces(scene: Scene, box: Box) -> None:
    for piece, part in enumerate(box.split(3)):
        scene.rect(part, palette.program_paint(piece), radius=0)


def _arrow(paint: Paint, scene: Scene, box: Box) -> None:
    scene.arrow((box.x, box.centre[1]), (box.right, box.centre[1]), paint)
