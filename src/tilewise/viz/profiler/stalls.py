"""Stalls: where a warp's cycles go, between one instruction and the next."""

import functools
from collections.abc import Mapping

from tilewise.viz.profiler import tables
from tilewise.viz.render import cells, palette, words
from tilewise.viz.render.figure import Figure
from tilewise.viz.render.scene import Box, Scene
from tilewise.viz.render.views import Frame

MEANINGS = {
    "long scoreboard": "waits for a load from global or local memory",
    "short scoreboard": "waits for shared memory, a shuffle or a special function",
    "barrier": "waits for the other warps of its block",
    "wait": "waits for the result of ordinary arithmetic",
    "math pipe throttle": "waits for an arithmetic unit that is busy",
    "lg throttle": "waits for room in the queue for global and local memory",
    "mio throttle": "waits for room in the queue for shared memory and special functions",
    "not selected": "is ready, but the scheduler issues for another warp",
    "selected": "issues an instruction",
    "other": "waits for another reason",
}

Cycles = Mapping[str, float]


def stalls(table: tables.Table) -> Figure:
    """Draws, for each kernel, the cycles that a warp spends in each state for one instruction.

    Args:
        table: The result of `bench.experiment("stall reasons")`. Its rows are drawn on one scale.
    """
    tables.require(table, "all", "stall reasons")
    cycles = {}
    for name, (*parts, total) in table.rows.items():
        cycles[name] = dict(zip(table.columns[1:-1], parts, strict=True))
        cycles[name]["other"] = max(0, total - sum(parts))
    longest = {name: max(own, key=own.__getitem__) for name, own in cycles.items()}
    noun = "state"
    if set(longest.values()) == {"selected"}:  # That is always one cycle, and says nothing about the kernel.
        stalled = [reason for reason in table.columns[1:-1] if not reason.endswith("selected")] or ["other"]
        noun, longest = "stall", {name: max(stalled, key=own.__getitem__) for name, own in cycles.items()}
    each = [f"“{reason}” in {name}" for name, reason in list(longest.items())[:2]]
    headline = f"A warp's longest {noun} is {', and '.join(each)}"
    detail = " ".join(
        f"{name}: {words.join([f'{reason} {value:.1f}' for reason, value in own.items()])} cycles."
        for name, own in cycles.items()
    )
    draw = functools.partial(_draw, cycles)
    hint = "Point at a bar for its meaning."
    return Figure("stalls", Frame(headline, tables.origin([table], "Nsight Compute"), detail, draw, hint))


def _share(cycles: Cycles, reason: str) -> str:
    return f"{cycles[reason] / (sum(cycles.values()) or 1):.0%}"


def _draw(kernels: dict[str, dict[str, float]], scene: Scene) -> None:
    gutter = max(words.width(reason, 12) for own in kernels.values() for reason in own) + 10
    # Two kernels fit side by side on a wide page, where their rows can be compared.
    across = 1 if scene.narrow else min(len(kernels), 2)
    pitch = (scene.width - gutter + 16) / across
    scale = (pitch - 16 - 34) / (max(value for own in kernels.values() for value in own.values()) or 1)
    y = 0.0
    for place, (name, cycles) in enumerate(kernels.items()):
        left, y = gutter + pitch * (place % across), place // across * (40 + 20 * len(cycles))
        title = f"{name}: {sum(cycles.values()):.1f} cycles"
        scene.text(
            0 if scene.narrow else left, y + 9, title, 14, bold=True, room=None if across == 1 else pitch
        )
        y += 24
        for reason, value in cycles.items():
            if place % across == 0:
                scene.text(gutter - 8, y + 8, reason, 12, anchor="end")
            box = Box(left, y, max(value * scale, 1), 16)
            (cells.WRITTEN if reason.endswith("selected") else cells.READ)(scene, box)
            scene.text(box.right + 5, y + 8, f"{value:.1f}", 12, palette.MUTED)
            meaning = MEANINGS.get(reason, MEANINGS["other"])
            say = f"{name}, {reason}: for {_share(cycles, reason)} of its cycles, a warp {meaning}."
            scene.spot(f"bar-{name}-{reason}", box._replace(width=box.width + 30), say)
            y += 20
    scene.height = y + 4
    scene.paragraph("Cycles for each instruction that a warp issues, on average")
    scene.legend({"stalled": cells.READ, "ready to issue": cells.WRITTEN})
