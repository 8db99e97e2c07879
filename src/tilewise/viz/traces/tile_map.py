"""A tensor of any size as a matrix, with each program's tiles in place of its elements."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewise.trace import AccessKind, Buffer, Launch
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Choice, Frame, View
from tilewise.viz.traces.footprint import accesses_by_program, extent
from tilewise.viz.traces.launches import VERBS, nothing_touched, origin, program_name

MAX_TILES_ACROSS = 32
MAX_TILES = 1100
MAX_TENSORS = 8
_LEFT, _TOP = 52, 38


class _Tile(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int
    """`bottom` and `right` are one past the last."""
    dense: bool
    """Whether the lanes fill it. If not, they lie somewhere in it."""


class _Map(NamedTuple):
    buffer: Buffer
    kind: AccessKind
    shape: tuple[int, int]
    tiles: Mapping[_Tile, list[int]]
    """The programs that touch each."""
    whole: bool
    """Whether no program's tiles are missing."""


def spans_of(launch: Launch) -> Mapping[tuple[str, AccessKind], NDArray[Any]]:
    """Returns `launch.spans`, or for a language that keeps none, those of the programs kept in detail."""
    if launch.spans:
        return {key: rows for key, rows in launch.spans.items() if len(rows)}
    found: dict[tuple[str, AccessKind], list[tuple[int, ...]]] = {}
    for program, accesses in accesses_by_program(launch, None).items():
        for access in accesses:
            if (live := access.offsets[access.mask]).size:
                row = program, live.min(), live.max(), live.size
                found.setdefault((access.buffer, access.kind), []).append(row)
    return {key: np.array(rows, np.int64) for key, rows in found.items()}


def tile_map(launch: Launch, writes_only: bool = False) -> View:
    """Returns a `tensor` control, which opens on one that is written."""
    spans = spans_of(launch)
    keys = [(b, kind) for b in launch.buffers for kind in VERBS if (b.name, kind) in spans]
    keys = [(buffer, kind) for buffer, kind in keys if kind != "load" or not writes_only]
    options: dict[str, View] = {}
    for buffer, kind in sorted(keys, key=lambda key: key[1] == "load")[:MAX_TENSORS]:
        twice = sum(buffer is other for other, _ in keys) > 1
        options[f"{buffer.name} ({VERBS[kind]})" if twice else buffer.name] = frame(launch, buffer, kind)
    return Choice("tensor", options) if options else nothing_touched(launch)


def _corners(buffer: Buffer, spans: NDArray[Any], pitch: int) -> tuple[NDArray[Any], tuple[int, int]]:
    """Returns each span as a `_Tile`, and the shape of the matrix whose rows are `pitch` apart in memory."""
    _, first, last, lanes = spans.T
    step = min((s for s, n in zip(buffer.strides, buffer.shape, strict=True) if n > 1 and s), default=1)
    (top, left), (bottom, right) = (np.divmod(offsets, pitch) for offsets in (first, last))
    columns = -(-min(pitch, extent(buffer)) // step)
    if len(buffer.shape) == 2 and pitch in buffer.strides and min(buffer.strides):
        columns = buffer.shape[buffer.strides[0] == pitch] if min(buffer.shape) > 1 else columns
    left, right = left // step, right // step
    is_run = (last - first) // step + 1 <= lanes
    wraps = (bottom > top) & ((right < left) | is_run)
    left, right = np.where(wraps, 0, left), np.where(wraps, columns - 1, right)
    dense = (bottom - top + 1) * (right - left + 1) <= lanes
    return np.stack([top, left, bottom + 1, right + 1, dense], axis=1), (-(-extent(buffer) // pitch), columns)


def _map(launch: Launch, buffer: Buffer, kind: AccessKind) -> _Map:
    spans = spans_of(launch)[buffer.name, kind]
    strides = sorted({s for s, n in zip(buffer.strides, buffer.shape, strict=True) if n > 1 and s})
    # Of the ways to fold the tensor into a matrix, the one in which most accesses are full rectangles.
    folds = [_corners(buffer, spans, pitch) for pitch in strides[1:] or [max(1, extent(buffer))]]
    corners, shape = max(folds, key=lambda fold: fold[0][:, 4].sum())
    if len(buffer.shape) == 2 and min(buffer.shape) > 1 and 0 < buffer.strides[0] < buffer.strides[1]:
        corners, shape = corners[:, [1, 0, 3, 2, 4]], shape[::-1]
    tiles: dict[_Tile, list[int]] = {}
    order = np.argsort(spans[:, 0], kind="stable")
    rows = zip(spans[order, 0].tolist(), corners[order].tolist(), strict=True)
    for program, own in itertools.groupby(rows, key=lambda row: row[0]):
        for tile in _joined([_Tile(*row) for _, row in own]):
            tiles.setdefault(tile, []).append(program)
    traced = len(launch.programs) == launch.size and all(one.complete for one in launch.programs)
    whole = not launch.fault and (launch.has_all_spans if launch.spans else traced)
    return _Map(buffer, kind, shape, tiles, whole)


def _joined(tiles: list[_Tile]) -> list[_Tile]:
    """Joins the tiles of a loop that walks along a row or a column into one strip."""
    strips: list[_Tile] = []
    for tile in sorted(set(tiles)):
        last = strips[-1] if strips and strips[-1].dense == tile.dense else None
        if last and (last.top, last.bottom, last.right) == (tile.top, tile.bottom, tile.left):
            strips[-1] = last._replace(right=tile.right)
        elif last and (last.left, last.right, last.bottom) == (tile.left, tile.right, tile.top):
            strips[-1] = last._replace(bottom=tile.bottom)
        else:
            strips.append(tile)
    return strips


def frame(launch: Launch, buffer: Buffer, kind: AccessKind) -> Frame:
    """Returns the picture of one kind of access to one tensor."""
    found = _map(launch, buffer, kind)
    first, most = next(iter(found.tiles)), max(map(len, found.tiles.values()))
    height, width = first.bottom - first.top, first.right - first.left
    size = words.count(width, "element") if found.shape[0] == 1 else f"a {height:,} × {width:,} tile"
    if (own := sum(found.tiles[first][0] in programs for programs in found.tiles.values())) > 1:
        size += f" and {own - 1:,} more"
    verb, name = (
        VERBS[kind],
        f"{buffer.name} ({' × '.join(f'{side:,}' for side in buffer.shape) or 'scalar'})",
    )
    headline = f"Program {program_name(launch, found.tiles[first][0])} {verb}s "
    headline += f"{size if first.dense else f'some of {size}'} of {name}"
    if most > 1:
        headline += f", and {'up to' if found.whole else 'at least'} {most:,} programs {verb} one tile"
    detail = " ".join(_sentence(launch, found, tile) for tile in itertools.islice(found.tiles, 3))
    draw = functools.partial(_draw, launch, found)
    return Frame(headline, origin(launch), detail, draw, "Point at a tile for its programs and its place.")


def _sentence(launch: Launch, found: _Map, tile: _Tile) -> str:
    programs = found.tiles[tile]
    names = [program_name(launch, program) for program in programs[:3]]
    who = words.join(names + [f"{len(programs) - 3:,} more"] * (len(programs) > 3))
    where = f"elements {words.span(tile.left, tile.right - 1)}"
    if found.shape[0] > 1:
        where = (
            f"rows {words.span(tile.top, tile.bottom - 1)}, columns {words.span(tile.left, tile.right - 1)}"
        )
    noun, verb = ("Programs", VERBS[found.kind]) if programs[1:] else ("Program", f"{VERBS[found.kind]}s")
    return f"{noun} {who} {verb} {'part of ' * (not tile.dense)}{where}."


def _overlap(a: _Tile, b: _Tile) -> bool:
    return a.top < b.bottom and b.top < a.bottom and a.left < b.right and b.left < a.right


def _draw(launch: Launch, found: _Map, scene: Scene) -> None:
    sides = np.array([(tile.bottom - tile.top, tile.right - tile.left) for tile in found.tiles])
    # Only as much of the matrix is drawn as leaves a tile large enough to see.
    across = MAX_TILES_ACROSS // 2 if scene.narrow else MAX_TILES_ACROSS
    rows, columns = map(int, np.minimum(found.shape, np.median(sides, axis=0) * across))
    first = next(iter(found.tiles))
    top, left = (
        0 if end <= n else start for start, end, n in zip(first[:2], first[2:4], (rows, columns), strict=True)
    )
    rows, columns = min(rows, found.shape[0] - top), min(columns, found.shape[1] - left)
    width = scene.width - _LEFT - 2
    least = 14 * rows / np.median(sides[:, 0])
    area = Box(
        _LEFT, _TOP, width, 40 if rows == 1 else min(440, max(60, least, width * rows / columns / 1.5))
    )
    x_scale, y_scale = area.width / columns, area.height / rows
    rest = cells.PLAIN if not found.whole else cells.LEFT_ALONE
    rest(scene, area)

    shown = [t for t in found.tiles if t.top < top + rows and t.left < left + columns]
    shown = [t for t in shown if t.bottom > top and t.right > left][:MAX_TILES]
    key: dict[str, cells.Look] = {}
    labelled: list[_Tile] = []
    for tile in shown:
        x, y = max(tile.left - left, 0), max(tile.top - top, 0)
        wide, high = min(tile.right - left, columns) - x, min(tile.bottom - top, rows) - y
        box = Box(area.x + x * x_scale, area.y + y * y_scale, max(1, wide * x_scale), max(1, high * y_scale))
        programs, inner = found.tiles[tile], box.inset(min(0.75, box.width / 4, box.height / 4))
        look = cells.live(programs[0]) if tile.dense else cells.earlier(programs[0])
        scene.rect(inner, look.fill, palette.TEXT if len(programs) > 1 else None, radius=0)
        name = program_name(launch, programs[0]) if len(programs) == 1 else f"{len(programs):,} programs"
        size = cells.fitting_size([name], box.width, box.height)
        if size and not any(_overlap(tile, other) for other in labelled):
            labelled.append(tile)
            scene.text(*box.centre, name, min(size, 12), look.text, "middle")
        scene.spot(f"tile-{tile.top}-{tile.left}-{len(scene.spots)}", box, _sentence(launch, found, tile))
        if not tile.dense:
            key["only some elements"] = cells.earlier(0)
        elif len(programs) > 1:
            key["several programs"] = cells.Look(cells.live(0).fill, palette.TEXT, palette.TEXT)
        else:
            key["one program"] = cells.live(0)

    folded = f"{found.buffer.name} as a {found.shape[0]:,} × {found.shape[1]:,} matrix"
    title = found.buffer.name if len(found.buffer.shape) <= 2 else folded
    scene.label(0, 8, title if (rows, columns) == found.shape else f"Part of {title}")
    starts = sorted({left, *(tile.left for tile in shown if tile.left > left)})
    cells.spaced(
        scene, _TOP - 10, [(area.x + (at - left) * x_scale, f"{at:,}") for at in [*starts, left + columns]]
    )
    last_label = -1e9
    row_starts = {top, top + rows, *(tile.top for tile in shown if tile.top > top)}
    for at in sorted(row_starts) if found.shape[0] > 1 else ():
        if (level := area.y + (at - top) * y_scale) >= last_label + 26:
            scene.label(_LEFT - 6, last_label := level, f"{at:,}", 11, "end")
    scene.height = area.bottom + 12
    covered = sum((t.bottom - t.top) * (t.right - t.left) for t in shown) >= rows * columns
    scene.legend(
        key | ({} if covered else {"untouched" if found.whole else "untouched, or not traced": rest})
    )
