"""Loads, stores and atomics, with their checks and counts."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from tilewise.core import narrow_floats
from tilewise.emulator.engine import atomics, diagnoses, unwritten
from tilewise.emulator.engine.lanes import with_marks
from tilewise.emulator.engine.layout import LaneLayout
from tilewise.emulator.engine.state import AccessSite, LaunchState
from tilewise.emulator.engine.synchronisation import check_order, synchronise, watched
from tilewise.emulator.engine.values import (
    Affine,
    BatchFrame,
    Marked,
    Value,
    dense,
    marks_of,
    unmarked,
)
from tilewise.emulator.ir import Op, Shape
from tilewise.emulator.numerics import Array, bits_of


def _sites(run: LaunchState, op: Op, frame: BatchFrame, pointer: Value, mask: Value) -> Iterator[AccessSite]:
    """Yields one site for each tensor that the pointer's lanes point into: nearly always one."""
    flags, address_marks, pointer = dense(mask), marks_of(pointer), unmarked(pointer)
    if type(mask) is Marked:
        use = f"masks a {op.kind} with a value"
        diagnoses.warn_marked_lanes(run, op, frame, run.plan.undefined(mask.marks), use)
    live = flags.size if flags.size == 1 and flags.item() else int(np.count_nonzero(flags))
    lanes = len(frame.programs) * math.prod(op.attrs["shape"])
    run.counts["masked"] += lanes - lanes // flags.size * live
    if type(pointer.view) is int:
        parts = [(pointer.view, None if live == flags.size else flags)]
    else:
        parts = [(view, flags & (pointer.view == view)) for view in np.unique(pointer.view).tolist()]
    for view, part in parts:
        site = AccessSite(run, op, frame, run.memory.views[view], pointer.offsets, part, address_marks)
        yield site
        moved = lanes if part is None else lanes // part.size * int(np.count_nonzero(part))
        for count in {"load": ("loaded",), "store": ("stored",)}.get(op.kind, ("loaded", "stored")):
            run.counts[count] += moved
            run.counts[f"bytes_{count}"] += moved * site.view.bits.itemsize
        if address_marks is not None:
            use = f"reaches {site.view.buffer.name} with an offset"
            diagnoses.warn_marked_lanes(run, op, frame, site.live(address_marks), use)


def _in_bounds(site: AccessSite, shape: Shape) -> LaneLayout:
    view = site.view
    layout = LaneLayout(site.offsets, site.mask, shape, view.bits.size)
    outside = layout.outside()
    if view.owned is not None and (in_gaps := layout.live(~layout.read(view.owned))).any():
        outside = in_gaps if outside is None else outside | in_gaps
    if outside is None:
        return layout
    flags = layout.to_block(outside, False)
    if "bounds" in site.run.checks:
        raise diagnoses.out_of_bounds(site, flags)
    # With the check off, such lanes are masked: the emulator never touches memory that is not the tensor's.
    return LaneLayout(site.offsets, site.live(~flags), shape, view.bits.size)


def _varying_shape(site: AccessSite, other: Array) -> Shape:
    """Returns the shape to read, with length 1 along axes where all programs or lanes read the same."""
    offsets = site.offsets
    shapes = [other.shape, () if site.mask is None else site.mask.shape]
    if isinstance(offsets, Affine):
        shapes += [offsets.base.shape, tuple(length for _, length in offsets.ramps)]
    else:
        shapes.append(offsets.shape)
    return tuple(
        max(shape[axis] for shape in shapes if len(shape) >= -axis) for axis in range(-other.ndim, 0)
    )


def _split_hint_marks(run: LaunchState, pointer: Value) -> tuple[Value, Array | None]:
    """Takes the marks of false hints off a load's pointer: they matter only if what it reads does."""
    if type(pointer) is not Marked or run.plan.last_hint == run.plan.last_wrap:
        return pointer, None
    hinted = run.plan.undefined(pointer.marks) * (pointer.marks <= run.plan.last_hint)
    return Marked(pointer.value, pointer.marks - hinted), hinted


def load(
    run: LaunchState, op: Op, frame: BatchFrame, pointer: Value, mask: Value, other: Value = None
) -> Value:
    dtype, result = run.plan.dtypes[op.results[0]].numpy, None
    fill = np.zeros((1,) * (len(op.attrs["shape"]) + 1), dtype) if other is None else dense(other)
    pointer, misread = _split_hint_marks(run, pointer)
    suspect = [] if misread is None else [misread * dense(mask)]
    for site in _sites(run, op, frame, pointer, mask):
        behind = fill if result is None else result
        layout = _in_bounds(site, site.full_shape if watched(site) else _varying_shape(site, behind))
        check_order(site, layout)
        laid = layout.read(site.view.bits)
        laid = laid != 0 if dtype == np.bool_ else laid.view(dtype)
        if layout.mask is not None:
            np.copyto(laid, layout.from_block(behind), where=~layout.mask)
        result = layout.to_block(laid, behind)
        if site.view.has_unwritten and (found := unwritten.marks(site, result)) is not None:
            suspect.append(found)
        site.record(result, layout)
        if op.attrs["acquires"]:
            synchronise(site)
    marks = op.attrs["mark"] if other is None and "undefined" in run.checks else marks_of(other)
    loaded: Value = result
    if marks is not None and not (flags := dense(mask)).all():
        loaded = Marked(result, ~flags * np.asarray(marks, np.uint16))
    return functools.reduce(with_marks, suspect, loaded)


def _check_value(site: AccessSite, value: Value) -> None:
    if type(value) is Marked:
        marks, use = site.run.plan.undefined(value.marks), f"writes {site.view.buffer.name} a value"
        diagnoses.warn_marked_lanes(site.run, site.op, site.frame, site.live(marks), use)


def store(run: LaunchState, op: Op, frame: BatchFrame, pointer: Value, mask: Value, value: Value) -> None:
    values = dense(value)
    for site in _sites(run, op, frame, pointer, mask):
        layout = _in_bounds(site, site.full_shape)
        _check_value(site, value)
        _write(site, layout, layout.from_block(bits_of(values)))
        site.record(values, layout)


def _write(site: AccessSite, layout: LaneLayout, new: Array) -> None:
    run, bits = site.run, site.view.bits
    changes = functools.cache(lambda: layout.live(layout.read(bits) != new))
    check_order(site, layout, changes)
    if run.races is not None and site.op.attrs["updates"] and not layout.lanes_differ():
        _check_lost_updates(site, layout, changes())
    if run.plan.counts_changes:
        run.memory.changes += bool(changes().any())
    layout.write(bits, new)
    site.view.written = True
    if run.races is not None and not layout.distinct:
        _check_collisions(site, layout, layout.live(layout.read(bits) != new))


def _check_lost_updates(site: AccessSite, layout: LaneLayout, changes: Array) -> None:
    """Raises if several lanes load, change and store one element, even to the same value."""
    offsets = np.where(changes, layout.offsets(), -1)
    ordered = np.sort(offsets.reshape(len(offsets), -1), axis=1)
    repeated = np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0))
    if len(repeated):
        row, at = repeated[0]
        lanes = layout.to_block(offsets == ordered[row, at], False)[row]
        raise diagnoses.race_between_lanes(site, row, lanes)


def _check_collisions(site: AccessSite, layout: LaneLayout, overwritten: Array) -> None:
    """Raises if a store's own lanes have overwritten each other with different values."""
    if not overwritten.any():
        return
    lost, kept = layout.to_block(overwritten, False), layout.to_block(layout.live(~overwritten), False)
    row, lanes = site.first(lost)
    offsets = np.broadcast_to(dense(site.offsets), site.full_shape)
    same_element = offsets == offsets[row][lanes].flat[0]
    winner, _ = site.first(kept & same_element)
    if winner == row:
        raise diagnoses.race_between_lanes(site, row, same_element[row] & (lost | kept)[row])
    raise diagnoses.race_between_programs(site, row, lanes, int(site.frame.programs[winner]), site.op)


def _without_reads(site: AccessSite, layout: LaneLayout, operand: Value) -> LaneLayout:
    """Masks the lanes that add 0 only to read their element."""
    if (
        site.op.attrs["role"] != "ticket"
        or not watched(site)
        or (adds := narrow_floats.unpacked(dense(operand)) != 0).all()
    ):
        return layout
    live = layout.to_block(layout.live(np.ones(layout.offsets().shape, np.bool_)), False)
    return LaneLayout(site.offsets, live & adds, site.full_shape, layout.size)


def atomic(
    run: LaunchState, op: Op, frame: BatchFrame, pointer: Value, mask: Value, *operands: Value
) -> Value:
    dtype = run.plan.dtypes[op.results[0]].numpy
    result = np.zeros((len(frame.programs), *op.attrs["shape"]), dtype)
    for site in _sites(run, op, frame, pointer, mask):
        layout = _in_bounds(site, site.full_shape)
        _check_value(site, operands[-1])
        check_order(site, _without_reads(site, layout, operands[0]))
        live = layout.to_block(layout.live(np.ones(layout.offsets().shape, np.bool_)), False)
        offsets, *values = (
            np.broadcast_to(dense(one), result.shape)[live] for one in (site.offsets, *operands)
        )
        before = site.view.bits[offsets] if run.plan.counts_changes else None
        if site.view.has_unwritten:
            unwritten.check_atomic(site, live, offsets)
        array, return_old = site.view.bits.view(dtype), op.attrs["acquires"] or run.recorder is not None
        result[live] = atomics.update(op.attrs["name"], array, offsets, values, return_old)
        run.memory.changes += before is not None and bool((site.view.bits[offsets] != before).any())
        site.view.written = True
        site.record(dense(operands[-1]), layout)
        synchronise(site)
    return result
