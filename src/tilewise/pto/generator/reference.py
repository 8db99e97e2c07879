"""The instruction reference, as a page of Markdown made from the machine's table.

Refresh it with `python -m tilewise.pto.generator.reference docs/reference/pto-instructions.md`.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewise.pto.generator.explanation import format_numbers
from tilewise.pto.generator.functions import FUNCTIONS
from tilewise.pto.table import INSTRUCTIONS, RESULTS, Instruction

_INTRODUCTION = """\
# PTO instruction reference

These are the instructions of [the tile machine](../learners/pto.md), which has the part of Ascend's PTO
instruction set that the book uses. [The generator](../learners/pto-generator.md) looks a formula's operations
up here. The page is made from the table that the machine runs on, which also computes each example's result.
To refresh the page, run
`python -m tilewise.pto.generator.reference docs/reference/pto-instructions.md`.

An instruction's result comes first. It works on the valid region of its tiles, and may take Events as further
arguments. Dtypes are those of A2 and A3. Cycles are modelled; nothing here has run on an NPU."""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def _group(row: Instruction) -> str:
    if row.is_transfer:
        return "Moving data"
    if row.rule in ("reduce", "per_row"):
        return "Along rows, on the vector unit"
    if row.rule == "per_column":
        return "With one row for all, on the vector unit"
    return "On the cube unit" if row.rule == "matmul" else "Element by element, on the vector unit"


def _meaning(row: Instruction) -> str:
    return row.meaning + " On A2 and A3, dst must not be src." * (not row.in_place)


def _dtypes(row: Instruction) -> str:
    if row.key in RESULTS:
        return "; ".join(f"{source} → {', '.join(results)}" for source, results in RESULTS[row.key].items())
    return ", ".join(row.dtypes) + f"; on A5 also {', '.join(row.a5_dtypes)}" * bool(row.a5_dtypes)


def page() -> str:
    rows = INSTRUCTIONS.values()
    parts = [_INTRODUCTION]
    for group in dict.fromkeys(map(_group, rows)):
        cells = [
            (
                f"`{row.signature}`",
                _meaning(row),
                f"`{', '.join(map(format_numbers, row.example))}` → `{format_numbers(row.example_result)}`",
            )
            for row in rows
            if _group(row) == group
        ]
        parts += [f"## {group}", _table(("Instruction", "Does", "Example"), cells)]
    built = [
        (
            f"`{name}({', '.join(function.parameters)})`",
            f"`{function.definition}`",
            function.series and f"`{function.series}`",
        )
        for name, function in FUNCTIONS.items()
        if function.definition
    ]
    facts = [
        (
            f"`{row.signature}`",
            row.stage,
            row.pipe,
            f"`{row.op}`",
            _dtypes(row),
            str(row.cost) + " (an estimate)" * (not row.cost.published),
        )
        for row in rows
    ]
    parts += [
        "## What has no instruction",
        "The generator builds these from the others, and "
        "[powers](../learners/pto-generator.md#lowering) too.",
        _table(("Function", "Is built as", "Blended within ±0.25 into"), built),
        "## Pipes, dtypes and costs",
        _table(("Instruction", "Stage", "Pipe", "An Event's `Op`", "Dtypes", "Modelled cost"), facts),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tilewise.pto.generator.reference FILE.md")
    Path(sys.argv[1]).write_text(page(), "utf-8", newline="\n")
