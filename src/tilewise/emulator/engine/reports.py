"""Operations that only report: `device_print`, `device_assert` and the trace's steps."""

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator import numerics, wording
from tilewise.emulator.engine.state import LaunchState
from tilewise.emulator.engine.values import (
    BatchFrame,
    PointerValue,
    Value,
    dense,
    first_flagged,
    one_program,
    unmarked,
)
from tilewise.emulator.ir import Op

MAX_PRINTS = 1000
"""Lines that one launch prints."""


def step(run: LaunchState, op: Op, frame: BatchFrame, *values: Value) -> None:
    if run.recorder is not None:
        run.recorder.step(frame, op.line, op.attrs["shown"])


def device_assert(run: LaunchState, op: Op, frame: BatchFrame, holds: Value) -> None:
    if "asserts" in run.checks and (failed := ~dense(holds)).any():
        row, flags = first_flagged(failed, op.attrs["shape"])
        who = f"{run.name(frame.programs[row])}{wording.which_lanes(flags)}"
        raise wording.fault("assert", op.line, f"{who}: {op.attrs['message']}")


def _text(run: LaunchState, op: Op, value: Value, row: int, shape: tuple[int, ...]) -> str:
    if pointer := type(value) is PointerValue:
        value = run.memory.addresses(value.view, dense(value.offsets))
    data = one_program(value, row, shape)
    if op.attrs["hex"] or pointer:
        return np.array2string(numerics.bits_of(data), formatter={"int": hex})
    return str(narrow_floats.unpacked(data))


def _data(run: LaunchState, value: Value, row: int, shape: tuple[int, ...]) -> object:
    """Returns a program's value for Python: an array, a number, or for a pointer its tensor and offsets."""
    if type(value) is PointerValue:
        view = value.view if type(value.view) is int else one_program(value.view, row, shape).flat[0]
        return f"{run.memory.views[view].buffer.name} + {one_program(value.offsets, row, shape)}"
    return narrow_floats.unpacked(one_program(value, row, shape))[()]


def device_print(run: LaunchState, op: Op, frame: BatchFrame, *values: Value) -> None:
    """Prints one line for each program, where a GPU prints one for each lane."""
    for row, program in enumerate(frame.programs.tolist()):
        if run.debugged and run.debugged != (*run.pid(program), 0, 0)[:3]:
            continue
        if python := op.attrs.get("python"):
            python(
                *(
                    _data(run, unmarked(one), row, n)
                    for one, n in zip(values, op.attrs["shapes"], strict=True)
                )
            )
            continue
        run.prints += 1
        if run.prints == MAX_PRINTS + 1:
            print(f"{op.line}: the rest is left out after {MAX_PRINTS} lines. Print under `if pid == 0:`.")
        if run.prints > MAX_PRINTS:
            return
        shaped = zip(values, op.attrs["shapes"], strict=True)
        texts = [_text(run, op, unmarked(value), row, shape) for value, shape in shaped]
        prefix = op.attrs["prefix"].rstrip(": ") + ":" if texts else op.attrs["prefix"]
        print(f"pid {(*run.pid(program), 0, 0)[:3]}", prefix, *texts)
