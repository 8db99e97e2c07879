"""A machine for Ascend's PTO tile instructions, on NumPy, that reports missing synchronisation.

The instructions themselves, such as `TLOAD` and `TADD`, are made from the table `INSTRUCTIONS`.
"""

from typing import Any

from tilewise.pto import language, table
from tilewise.pto.hardware import (
    DTYPES,
    EVENT_IDS,
    TARGETS,
    BLayout,
    CmpMode,
    Layout,
    Pipe,
    RoundMode,
    SaturationMode,
    TileType,
)
from tilewise.pto.instruction_lists import Call, Loop, Sync, issue, listing, synchronise
from tilewise.pto.language import (
    Event,
    PtoSetWaitFlag,
    auto_mode,
    get_block_idx,
    get_block_num,
    pipe_barrier,
    set_flag,
    wait_flag,
)
from tilewise.pto.launch import HazardError, kernel, record
from tilewise.pto.records import Run
from tilewise.pto.table import INSTRUCTIONS, Op
from tilewise.pto.tiles import (
    DYNAMIC,
    TASSIGN,
    GlobalTensor,
    Shape,
    Stride,
    Tile,
    TileAcc,
    TileLeft,
    TileRight,
)

_FROM_TABLES: dict[str, Any] = {
    **{name: language.instruction(name) for name in table.ROUTES},
    **{f"PIPE_{pipe}": pipe for pipe in Pipe},
    **{f"EVENT_ID{number}": number for number in range(EVENT_IDS)},
    **{name: name for name in DTYPES if name != "float"},  # Python's own `float` serves for that one.
}

__all__ = [
    "DYNAMIC",
    "INSTRUCTIONS",
    "TARGETS",
    "TASSIGN",
    "BLayout",
    "Call",
    "CmpMode",
    "Event",
    "GlobalTensor",
    "HazardError",
    "Layout",
    "Loop",
    "Op",
    "PtoSetWaitFlag",
    "RoundMode",
    "Run",
    "SaturationMode",
    "Shape",
    "Stride",
    "Sync",
    "Tile",
    "TileAcc",
    "TileLeft",
    "TileRight",
    "TileType",
    "auto_mode",
    "get_block_idx",
    "get_block_num",
    "issue",
    "kernel",
    "listing",
    "pipe_barrier",
    "record",
    "set_flag",
    "synchronise",
    "wait_flag",
]
__all__ += list(_FROM_TABLES)
globals().update(_FROM_TABLES)


def __getattr__(name: str) -> Any:
    if name in ("TTANH", "TSIGMOID", "TERF"):
        example = f"tilewise pto {name[1:].lower()}"
        raise AttributeError(f"The machine has no {name}. `{example}` shows how to build it from TEXP.")
    if name.startswith("T") and name.isupper():
        raise AttributeError(f"The machine has no {name}. It has a part of PTO: {', '.join(table.ROUTES)}.")
    raise AttributeError(f"module 'tilewise.pto' has no attribute {name!r}")
