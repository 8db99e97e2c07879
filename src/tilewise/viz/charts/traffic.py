"""Traffic: the bytes that each operation or launch moves, laid end to end so that they add up."""

import functools
from collections.abc import Mapping

from tilewise.measurements import EagerOp, Traffic
from tilewise.trace import Launch, Trace
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Frame, by_label
from tilewise.viz.traces.launches import launches_of

MAX_ROWS = 16


def traffic(ways: Mapping[str, Traffic | Trace | Launch]) -> Figure:
    """Draws the bytes that each eager operation or launch reads and writes, laid end to end.

    Args:
        ways: Ways to compute one thing, by label: each a trace, or a count from `bench.count_eager`.
    """
    usage = 'traffic takes a dict of one or more ways, such as {"eager": traffic, "fused": trace}.'
    counted = {label: _as_traffic(way) for label, way in by_label(ways, usage).items()}
    origins = [
        f"{label}: {'PyTorch operations intercepted' if isinstance(way, Traffic) else 'emulated'}"
        for label, way in ways.items()
    ]
    totals = sorted(counted, key=lambda label: counted[label].bytes_moved)
    least, most = counted[totals[0]].bytes_moved, counted[totals[-1]].bytes_moved
    if least and most > least:
        headline = f"“{totals[-1]}” moves {words.digits(most / least)}× the bytes of “{totals[0]}”"
    else:
        each = [f"“{label}” moves {words.size(way.bytes_moved)}" for label, way in counted.items()]
        headline = words.join(each)
    detail = " ".join(f"{label}: {_total(way)}." for label, way in counted.items())
    origin = f"Counted, not measured ({'; '.join(origins)})"
    hint = "Point at a bar for its exact bytes."
    return Figure("traffic", Frame(headline, origin, detail, functools.partial(_draw, counted), hint))


def _as_traffic(way: object) -> Traffic:
    if isinstance(way, Traffic):
        return way
    launches = launches_of(way)
    return Traffic(tuple(EagerOp(o.kernel, o.counts.bytes_loaded, o.counts.bytes_stored) for o in launches))


def _total(way: Traffic) -> str:
    return f"{words.count(len(way.ops), 'kernel')}, {words.size(way.bytes_moved)}"


def _rows(way: Traffic) -> list[EagerOp]:
    if len(way.ops) <= MAX_ROWS:
        return list(way.ops)
    rest = way.ops[MAX_ROWS - 1 :]
    read, written = sum(op.bytes_read for op in rest), sum(op.bytes_written for op in rest)
    return [*way.ops[: MAX_ROWS - 1], EagerOp(f"{len(rest):,} more", read, written)]


def _draw(counted: dict[str, Traffic], scene: Scene) -> None:
    widths = [words.width(op.name, 12, mono=True) for way in counted.values() for op in _rows(way)]
    gutter = max((width + 12 for width in widths if width + 12 <= scene.width * 0.29), default=0)
    scale = (scene.width - gutter - 54) / max(1, *(way.bytes_moved for way in counted.values()))
    y = 0.0
    for label, way in counted.items():
        cells.heading(scene, y, label, _total(way), scene.width / 2)
        y += 29
        x = gutter
        for place, op in enumerate(_rows(way), 1):
            if words.width(op.name, 12, mono=True) + 12 <= gutter:
                scene.text(gutter - 10, y + 9, op.name, 12, anchor="end", mono=True)
            else:  # A long name gets a line of its own.
                scene.text(0, y + 7, op.name, 12, mono=True)
                y += 17
            scene.line([(gutter, y + 9), (x, y + 9)], palette.FAINT)
            box = Box(x, y, max(op.bytes_moved * scale, 1), 18)
            for look, moved in ((cells.READ, op.bytes_read), (cells.WRITTEN, op.bytes_written)):
                if moved:
                    scene.rect(Box(x, y, moved * scale, 18), look.fill, look.stroke, radius=0)
                    x += moved * scale
            scene.label(x + 6, y + 9, words.size(op.bytes_moved))
            say = f"{op.name} reads {op.bytes_read:,} bytes and writes {op.bytes_written:,}."
            scene.spot(f"bar-{label}-{place}", box, say)
            y += 22
        y += 14
    scene.height = y - 12
    scene.legend({"bytes read": cells.READ, "bytes written": cells.WRITTEN})
