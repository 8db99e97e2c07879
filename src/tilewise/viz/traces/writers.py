"""Writers: which programs write each element of a kernel's outputs, and so where they have to take turns."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tilewise.trace import Buffer, Launch
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Frame, View, notice
from tilewise.viz.traces import launches
from tilewise.viz.traces.tile_map import tile_map

MAX_ROWS = MAX_COLUMNS = 16
MAX_PROGRAMS = 12

_ROW = 22


class _Output(NamedTuple):
    buffer: Buffer
    writers: dict[int, list[int]]
    """By offset, the programs that write there."""
    atomic: bool

    @property
    def most(self) -> int:
        return max(map(len, self.writers.values()))

    @property
    def summary(self) -> str:
        return f"{'atomics' if self.atomic else 'stores'}, {words.count(self.most, 'writer')} at most"


def writers(trace: launches.Traced) -> Figure:
    """Draws each tensor that a launch writes, coloured by the programs that write it. Control: `launch`.

    Args:
        trace: A trace or a launch. Past 12 programs or 16 × 16 elements, it is drawn tile by tile.
    """
    return Figure("writers", launches.each_launch(trace, _view))


def _output(launch: Launch, buffer: Buffer) -> _Output:
    written: dict[int, list[int]] = {}
    atomic = False
    for program in launch.programs:
        writes = [a for a in program.accesses if a.buffer == buffer.name and a.kind != "load"]
        atomic |= any(access.kind == "atomic" for access in writes)
        for offset in {offset for access in writes for offset in access.offsets[access.mask].tolist()}:
            written.setdefault(offset, []).append(program.index)
    return _Output(buffer, written, atomic)


def _columns(buffer: Buffer) -> int:
    return buffer.shape[-1] if buffer.shape else 1


def _is_contiguous(buffer: Buffer) -> bool:
    shape, strides = buffer.shape, buffer.strides
    return all(side <= 1 or strides[at] == math.prod(shape[at + 1 :]) for at, side in enumerate(shape))


def _view(launch: Launch) -> View:
    if launch.size > MAX_PROGRAMS or not all(program.complete for program in launch.programs):
        return tile_map(launch, writes_only=True)
    outputs = [output for buffer in launch.buffers if (output := _output(launch, buffer)).writers]
    if not outputs:
        return notice("Nothing is written", launches.origin(launch), "No lane stores anything.")
    for buffer, _, _ in outputs:
        columns = _columns(buffer)
        if columns > MAX_COLUMNS or buffer.size > MAX_ROWS * columns or not _is_contiguous(buffer):
            return tile_map(launch, writes_only=True)
    busiest = max(outputs, key=lambda output: output.most)
    headline = "No element is written by more than one program"
    if busiest.most > 1:
        headline = f"Up to {busiest.most} programs write one element of {busiest.buffer.name}"
    detail = " ".join(f"{output.buffer.name}: {output.summary}." for output in outputs)
    draw = functools.partial(_draw, outputs, launch.size)
    return Frame(headline, launches.origin(launch), detail, draw, "Point at an element for its writers.")


def _draw(outputs: Sequence[_Output], programs: int, scene: Scene) -> None:
    y = 0.0
    for output in outputs:
        name, columns = output.buffer.name, _columns(output.buffer)
        width = min(scene.width, 84 * columns)
        scene.text(0, y + 9, name, 13, bold=True, mono=True, room=scene.width / 2.2)
        scene.label(max(width, 300), y + 9, output.summary, anchor="end")
        y += 22
        for row in range(output.buffer.size // columns):
            for column, box in enumerate(Box(0, y, width, _ROW).split(columns)):
                own = output.writers.get(row * columns + column, [])
                _draw_element(scene, box.inset(2), own)
                who = words.join([str(program) for program in own])
                by = f"program{'s' * (len(own) > 1)} {who}" if own else "no program"
                say = f"Row {row}, column {column} of {name} is written by {by}."
                scene.spot(f"{name}-{row}-{column}", box, say)
            y += _ROW + 3
        y += 12
    scene.height = y - 8
    scene.legend({f"program {program}": cells.live(program) for program in range(programs)})


def _draw_element(scene: Scene, box: Box, programs: Sequence[int]) -> None:
    if not programs:
        cells.LEFT_ALONE(scene, box)
        return
    for program, part in zip(programs, box.split(len(programs)), strict=True):
        scene.rect(part, palette.program_paint(program), radius=3 if len(programs) == 1 else 0)
        if part.width >= words.width(str(program), 11) + 2:
            scene.text(*part.centre, str(program), 11, palette.ON_COLOUR, "middle")
    if len(programs) > 1:
        scene.rect(box, None, palette.TEXT, radius=0, weight=1.5)
