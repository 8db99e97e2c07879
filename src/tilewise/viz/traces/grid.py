"""The grid: one row for each program, its lanes standing above the elements that they touch."""

import functools
import itertools
import math

from tilewise.trace import Launch
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, CellNumber, Scene, Sentence, Spot
from tilewise.viz.render.views import Choice, Frame, View
from tilewise.viz.traces import memory, tile_map
from tilewise.viz.traces.footprint import LaneRun, TensorFootprint, accesses_by_program, extent, footprint
from tilewise.viz.traces.launches import VERBS, Traced, each_launch, nothing_touched, origin, program_name

_ROW_SIZES = ((4, 32, 8), (8, 24, 5), (16, 16, 3), (math.inf, 11, 2))
"""For up to so many programs, a row's height and the gap below it."""


def grid(trace: Traced) -> Figure:
    """Draws which program touches which elements, and with which lane.

    It opens on the tensor that is written, and draws a large matrix tile by tile.
    Controls: `launch`, `tensor`.

    Args:
        trace: A trace from `tilewise.emulate()`, one of its launches, or a `KernelFault`.
    """
    return Figure("grid", each_launch(trace, _tensors))


def _tensors(launch: Launch) -> View:
    accesses = accesses_by_program(launch, launch.fault).values()
    spans = tile_map.spans_of(launch)
    used = {(access.buffer, access.kind) for own in accesses for access in own} | spans.keys()
    frames, labels = {}, {}
    for buffer in launch.buffers:
        kinds = [kind for kind in VERBS if (buffer.name, kind) in used]
        for kind in kinds:
            label = f"{buffer.name} ({VERBS[kind]})" if len(kinds) > 1 else buffer.name
            usage = footprint(launch, buffer, kind, launch.fault)
            # Lanes that had to be thinned, or that the trace has lost, make no picture.
            is_large = len(buffer.shape) > 1 and (usage.thinned or not usage.exact)
            is_large |= not any(usage.rows.values())
            as_tiles = is_large and not launch.fault and (buffer.name, kind) in spans
            frames[label] = tile_map.frame(launch, buffer, kind) if as_tiles else _frame(launch, usage)
            labels[buffer.name, kind] = label
    initial = next((label for (_, kind), label in labels.items() if kind != "load"), None)
    if launch.fault:
        initial = labels.get((launch.fault.buffer.name, launch.fault.access.kind))
    return Choice("tensor", frames, initial) if frames else nothing_touched(launch)


def _headline(launch: Launch, usage: TensorFootprint) -> str:
    name, verb = usage.buffer.name, VERBS[usage.kind]
    for index, runs in usage.rows.items():
        if any(run.live and not run.inside for run in runs):
            return f"Program {program_name(launch, index)} {verb}s outside {name}"
    if usage.shared:
        floor = "" if usage.exact else "at least "
        shared = words.count(usage.shared, "element")
        return f"Programs overlap: they {verb} {floor}{shared} of {name} more than once"
    if launch.fault:
        return f"A fault stopped the launch; this is what it had done to {name}"
    if usage.untouched:
        return memory.describe_untouched(usage)
    programs, elements = words.count(launch.size, "program"), words.count(usage.buffer.size, "element")
    if not usage.exact:
        return f"{programs} for the {elements} of {name}"
    working = sum(any(run.live for run in runs) for runs in usage.rows.values())
    if working < len(usage.rows):
        how_many = "some" if len(usage.rows) < launch.size else working or "none"
        return f"Of {programs}, {how_many} {verb}{'s' if how_many in (1, 'none') else ''} {name}"
    return f"{programs} {verb}{'s' if launch.size == 1 else ''} the {elements} of {name}"


def _frame(launch: Launch, usage: TensorFootprint) -> Frame:
    sentences = []
    for index, runs in usage.rows.items():
        spans = [words.span(run.offset, run.stop - 1) for run in runs if run.live]
        listed = words.join(spans if len(spans) <= 3 else [*spans[:2], "more"])
        touched = f"{usage.buffer.name} at {listed}" if spans else "nothing"
        sentences.append(f"Program {program_name(launch, index)} {VERBS[usage.kind]}s {touched}.")
    detail = " ".join(sentences if len(sentences) <= 6 else [*sentences[:3], "And so on.", sentences[-1]])
    hint = "Point at an element to find its program and lane, or at a lane to find its element."
    draw = functools.partial(_draw, launch, usage)
    return Frame(_headline(launch, usage), origin(launch), detail, draw, hint)


def _sentence(launch: Launch, usage: TensorFootprint, index: int, run: LaneRun) -> Sentence:
    who: Sentence = [f"Program {program_name(launch, index)}, ", *run.describe_lane()]
    if not run.live:
        return [*who, " has offset ", CellNumber(run.offset), ", but is masked: it touches nothing."]
    end = "]." if run.inside else "], which is outside the tensor."
    return [*who, f" {VERBS[usage.kind]}s {usage.buffer.name}[", CellNumber(run.offset), end]


def _draw(launch: Launch, usage: TensorFootprint, scene: Scene) -> None:
    height, gap = next((height, gap) for rows, height, gap in _ROW_SIZES if len(usage.rows) <= rows)
    font = min(13, height)
    prefix = "p" if scene.narrow else "program "
    names = {index: prefix + program_name(launch, index) for index in usage.rows}
    gutter = max(words.width(name, font) for name in names.values()) + 12
    axis = memory.axis_for(usage, gutter, scene.width - gutter - 1, 54)

    scene.label(0, 7, f"Each program{' (p)' if scene.narrow else ''}, and its lanes")
    y = 22.0
    row_boxes: dict[int, tuple[float, float]] = {}
    for before, index in itertools.pairwise([-1, *usage.rows, launch.size]):
        if index - before > 1:
            left_out = words.count(index - before - 1, "more program")
            scene.label(gutter - 16, y + 5, "…", 13, "end")
            scene.label(axis.x(extent(usage.buffer)) - 8, y + 9, left_out, anchor="end")
            y += 20 + gap
        if index < launch.size:
            row_boxes[index] = y, height
            y += height + gap
    tensor_y, tensor_height = y + 22, 34

    if sum(map(len, usage.rows.values())) <= 96:
        for index, runs in usage.rows.items():
            top = row_boxes[index][0] + height
            for run in runs:
                if run.live and run.inside:
                    band = axis.box(run.offset, run.stop, top - 2, tensor_y - top + 4)
                    paint = palette.program_paint(index).faded(0.17)
                    scene.rect(band.inset(min(1, band.width / 4)), paint, radius=0)
    every_run = [run for runs in usage.rows.values() for run in runs]
    size = cells.fitting_size((run.lane_label(run.length - 1) for run in every_run), axis.pitch, height)
    for index, runs in usage.rows.items():
        scene.text(gutter - 10, row_boxes[index][0] + height / 2, names[index], font, anchor="end")
        # In a block of several rows, a masked lane may share its offset with a live one: live goes on top.
        ordered = sorted(runs, key=lambda run: (run.live, run.offset))
        lanes = [(run, cells.lane(index, run.live, run.inside)) for run in ordered]
        memory.draw_lanes(scene, axis, row_boxes[index], lanes, LaneRun.lane_label, size)
        for run, look in lanes:
            box = axis.box(run.offset, run.stop, *row_boxes[index])
            if axis.pitch < cells.MIN_CELL and run.live and memory.is_isolated(run, runs):
                span = f"{run.lane_label(0)} to {run.lane_label(run.length - 1)}"
                cells.caption(scene, box, [f"lanes {span}", span], look)
            links = [Box(box.x, tensor_y, box.width, tensor_height)] if run.live and run.inside else []
            say = _sentence(launch, usage, index, run)
            scene.spots.append(Spot(f"program-{index}-lane-{run.lane}", box, say, run.length, links))

    y = tensor_y + tensor_height + 13
    if not memory.draw_tensor(scene, usage, launch, axis, tensor_y, tensor_height, row_boxes):
        memory.draw_offsets(scene, usage, axis, y - 2)
        y += 17
    if not scene.narrow:
        middle = tensor_y + tensor_height / 2
        scene.text(gutter - 10, middle, usage.buffer.name, anchor="end", bold=True, room=gutter - 10)
    end = extent(usage.buffer)
    if any(run.stop > end for run in every_run):
        scene.line([(axis.x(end), 18), (axis.x(end), tensor_y + tensor_height)], palette.RULE, dashed=True)
    shape = f" ({' × '.join(map(str, usage.buffer.shape))})" if len(usage.buffer.shape) > 1 else ""
    scene.label(gutter, y, f"{usage.buffer.name}{shape} in memory, by offset")
    scene.height = y + 13

    entries = {}
    for index, runs in usage.rows.items():
        for run in runs:
            if not run.live:
                entries["masked lane"] = cells.masked(index)
            elif not run.inside:
                entries["out of bounds"] = cells.FAULT
    scene.legend(entries | memory.legend_entries(usage))
    if not all(memory.is_isolated(run, runs) for runs in usage.rows.values() for run in runs):
        scene.paragraph("Where several lanes of one program have the same offset, only one is shown.")
    if usage.thinned:
        scene.paragraph("The lanes are too scattered to draw them all: some of each program's are left out.")
