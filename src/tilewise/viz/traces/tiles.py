"""Tiles: each program's lanes laid over a matrix, and the same lanes in flat memory."""

import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tilewise.trace import Access, Buffer, Launch
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Choice, Frame, View, notice
from tilewise.viz.traces.footprint import accesses_by_program, extent
from tilewise.viz.traces.launches import VERBS, Traced, each_launch, origin, program_name
from tilewise.viz.traces.tile_map import tile_map

MAX_PROGRAMS = 32
MAX_SPAN = 256
"""Elements of memory, from a matrix's first to its last."""
MAX_SIDE = 32
"""Rows or columns of a matrix, or of a block."""
STRIP = 64
"""Elements in one line of the flat memory."""

Place = tuple[int, int]


class _Lane(NamedTuple):
    program: int
    place: Place
    """A row and a column, which may lie past the matrix's edge."""
    offset: int
    live: bool
    stray: bool
    """Live, though past an edge."""

    @property
    def look(self) -> cells.Look:
        return cells.lane(self.program, self.live, inside=not self.stray)


def tiles(trace: Traced) -> Figure:
    """Draws which program has which part of a matrix: lane by lane if it is small, and else tile by tile.

    Controls: `launch`, `tensor`, `program`.

    Args:
        trace: A trace from `tilewise.emulate()`, one of its launches, or a `KernelFault`.
    """
    return Figure("tiles", each_launch(trace, _tensors))


def _offset(matrix: Buffer, place: Place) -> int:
    return place[0] * matrix.strides[0] + place[1] * matrix.strides[1]


def _places(matrix: Buffer) -> dict[int, Place]:
    return {_offset(matrix, (r, c)): (r, c) for r, c in np.ndindex(matrix.shape)}


def _tensors(launch: Launch) -> View:
    accesses = accesses_by_program(launch, launch.fault)
    used = [(a.buffer, a.kind) for own in accesses.values() for a in own]
    matrices = {b.name: b for b in launch.buffers if len(b.shape) == 2 and b.size}
    drawn = [(name, kind) for name, kind in dict.fromkeys(used) if name in matrices]
    if any(len(buffer.shape) > 2 for buffer in launch.buffers) and not drawn:
        return tile_map(launch)
    if not drawn:
        return notice("No matrix to draw", origin(launch), "This launch touches no tensor with two axes.")
    sides = [side for own in accesses.values() for access in own for side in access.offsets.shape]
    sides += [side for name, _ in drawn for side in matrices[name].shape]
    span = max(extent(matrices[name]) for name, _ in drawn)
    cut_short = not launch.fault and not all(program.complete for program in launch.programs)
    if cut_short or launch.size > MAX_PROGRAMS or max(sides) > MAX_SIDE or span > MAX_SPAN:
        return tile_map(launch)
    options: dict[str, View] = {}
    initial = None
    for name, kind in drawn:
        label = f"{name} ({VERBS[kind]})" if sum(name == other for other, _ in drawn) > 1 else name
        lanes = [
            lane
            for program, own in accesses.items()
            for access in own
            if (access.buffer, access.kind) == (name, kind)
            for lane in _lanes(program, access, matrices[name])
        ]
        options[label] = _programs(launch, matrices[name], VERBS[kind], list(dict.fromkeys(lanes)))
        if launch.fault and (name, kind) == (launch.fault.buffer.name, launch.fault.access.kind):
            initial = label
    return Choice("tensor", options, initial)


def _lanes(program: int, access: Access, matrix: Buffer) -> Iterator[_Lane]:
    """Places each lane by its block's shape, since an offset past the right edge is also in the next row."""
    places, laid = _places(matrix), _lay_out(access, matrix)
    for lane in np.ndindex(access.offsets.shape):
        offset, live = int(access.offsets[lane]), bool(access.mask[lane])
        place = laid.get(lane)
        # A block with one axis may run on from row to row on purpose.
        if live and (place is None or len(lane) < 2):
            place = places.get(offset, place)
        if place is not None:
            inside = all(0 <= at < side for at, side in zip(place, matrix.shape, strict=True))
            yield _Lane(program, place, offset, live, live and not inside)


def _lay_out(access: Access, matrix: Buffer) -> dict[tuple[int, ...], Place]:
    """Returns each lane's place if the block is a rectangle that starts in the matrix, and else none."""
    shape = access.offsets.shape
    corner = _places(matrix).get(int(access.offsets.flat[0]))
    if corner is None or len(shape) > 2 or not access.mask.flat[0]:
        return {}
    lanes = np.indices(shape).reshape(len(shape), access.offsets.size)
    along = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]] if len(shape) == 2 else [[[0], [1]], [[1], [0]]]
    for axes in along if shape else []:
        at = np.array(corner)[:, None] + np.array(axes) @ lanes
        if np.array_equal(np.array(matrix.strides) @ at, access.offsets.ravel()):
            return {tuple(lane): (r, c) for lane, (r, c) in zip(lanes.T.tolist(), at.T.tolist(), strict=True)}
    return {}


def _programs(launch: Launch, matrix: Buffer, verb: str, lanes: list[_Lane]) -> View:
    options = {"all": _frame(launch, matrix, verb, lanes, None)}
    for program in dict.fromkeys(lane.program for lane in lanes):
        options[program_name(launch, program)] = _frame(launch, matrix, verb, lanes, program)
    stray = next((program_name(launch, lane.program) for lane in lanes if lane.stray), None)
    return Choice("program", options, stray, slider=len(options) > 7)


def _frame(launch: Launch, matrix: Buffer, verb: str, lanes: list[_Lane], program: int | None) -> Frame:
    shown = [lane for lane in lanes if program in (None, lane.program)]
    offsets = sorted({lane.offset for lane in shown if lane.live})
    masked = words.count(sum(not lane.live for lane in shown), "masked lane")
    strays = sum(lane.stray for lane in shown)
    subject = f"{matrix.name} ({matrix.shape[0]} × {matrix.shape[1]})"
    if program is None:
        programs = len({lane.program for lane in shown})
        who = f"{words.count(programs, 'program')} {verb}{'s' * (programs == 1)}"
        headline = f"{who} {words.count(len(offsets), 'element')} of {subject}, with {masked}"
    else:
        who = f"Program {program_name(launch, program)} {verb}s"
        runs = sum(offset - 1 not in offsets for offset in offsets)
        headline = f"{who} {words.count(len(offsets), 'element')}, in {words.count(runs, 'run')} of memory"
    if strays:
        headline = f"{who} past the edge of {subject}, with {words.count(strays, 'live lane')}"
    listed = words.spans(offsets) or "none"
    detail = f"The strides of {subject} are {matrix.strides}. The offsets are {listed}."
    draw = functools.partial(_draw, launch, matrix, verb, lanes, shown)
    return Frame(headline, origin(launch), detail, draw, "Point at a cell to find it in memory.")


def _sentence(launch: Launch, matrix: Buffer, verb: str, place: Place, lane: _Lane | None) -> str:
    element = f"{matrix.name}[{place[0]}, {place[1]}]"
    if lane is None:
        return f"{element} is at offset {_offset(matrix, place)}."
    who = f"Program {program_name(launch, lane.program)}"
    if lane.live and not lane.stray:
        return f"{who} {verb}s {element}, at offset {lane.offset}."
    actual = _places(matrix).get(lane.offset)
    there = f"{matrix.name}[{actual[0]}, {actual[1]}]" if actual else "outside the matrix"
    state = "live" if lane.live else "masked"
    return f"{who} has a {state} lane at row {place[0]}, column {place[1]}. Offset {lane.offset} is {there}."


def _draw(
    launch: Launch, matrix: Buffer, verb: str, lanes: list[_Lane], shown: list[_Lane], scene: Scene
) -> None:
    n_rows, n_cols = matrix.shape
    # Every program's lanes set the scale, so that the matrix stays put when another is chosen.
    rows = max([n_rows, *(lane.place[0] + 1 for lane in lanes)])
    columns = max([n_cols, *(lane.place[1] + 1 for lane in lanes)])
    left, top = 24, 38
    pitch = min(36, (scene.width - left - 1) / columns, 420 / rows)
    font = cells.fitting_size([str(max([extent(matrix), *(o.offset for o in lanes)]))], pitch, pitch)

    scene.label(0, 8, f"{matrix.name} by row and column. Each cell shows its offset")
    cells.spaced(scene, top - 10, [(left + (c + 0.5) * pitch, str(c)) for c in range(n_cols)])
    for r in range(0, n_rows, 1 if pitch >= 14 else 4):
        scene.label(left - 7, top + (r + 0.5) * pitch, str(r), 11, "end")
    scene.height = top + max([n_rows, *(lane.place[0] + 1 for lane in shown)]) * pitch + 10
    memory = _draw_memory(scene, matrix, {lane.offset: lane for lane in shown if lane.live})

    owners: dict[Place, _Lane | None] = {(r, c): None for r in range(n_rows) for c in range(n_cols)}
    owners |= {lane.place: lane for lane in sorted(shown, key=lambda lane: lane.live)}
    for (r, c), lane in owners.items():
        box = Box(left + c * pitch + 1, top + r * pitch + 1, pitch - 2, pitch - 2)
        offset = _offset(matrix, (r, c))
        (lane.look if lane else cells.PLAIN)(scene, box, str(offset), font)
        say = _sentence(launch, matrix, verb, (r, c), lane)
        scene.spot(f"cell-{r}-{c}", box, say, memory[offset : offset + 1])
    scene.rect(Box(left, top, n_cols * pitch, n_rows * pitch), None, palette.TEXT, radius=0, weight=2)

    programs = {f"program {program_name(launch, lane.program)}": cells.live(lane.program) for lane in shown}
    entries = programs if len(programs) <= 6 else {}
    for lane in shown:
        if lane.stray or not lane.live:
            entries.setdefault("live, but past the edge" if lane.stray else "masked lane", lane.look)
    scene.legend(entries)


def _draw_memory(scene: Scene, matrix: Buffer, live: Mapping[int, _Lane]) -> list[Box]:
    """Draws flat memory below everything so far. Returns the box of each offset."""
    span, places = extent(matrix), _places(matrix)
    pitch = min(24, scene.width / min(span, STRIP))
    scene.label(0, scene.height + 8, f"{matrix.name} in memory, by offset")
    scene.height += 20
    boxes: list[Box] = []
    for start in range(0, span, STRIP):
        line = range(start, min(span, start + STRIP))
        boxes += Box(0, scene.height, len(line) * pitch, 26).split(len(line))
        for offset in line:
            plain = cells.PLAIN if offset in places else cells.LEFT_ALONE
            (live[offset].look if offset in live else plain)(scene, boxes[offset].inset(0.5))
        ticks = [(boxes[o].centre[0], str(o)) for o in line if o % max(*matrix.strides, 1) == 0]
        cells.spaced(scene, scene.height + 36, ticks)
        scene.height += 48
    return boxes
