"""The model's grid, threads and loops."""

import contextlib
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tilewise.tilelang.buffers import index_data
from tilewise.tilelang.dtypes import INT32, Array
from tilewise.tilelang.sizes import as_shape
from tilewise.tilelang.state import Lanes, current, not_modelled, refused
from tilewise.tilelang.values import Value

DEFAULT_THREADS = 128
MAX_LANES = 2**24
_GRID_LIMITS = (2**31 - 1, 65_535, 65_535)


def Kernel(*extents: Any, threads: Any = None, **options: Any) -> Iterator[int | tuple[int, ...]]:
    """The model makes a loop over the programs of the `with` statement."""
    if not 1 <= len(extents) <= 3:
        raise refused(f"A grid has one, two or three dimensions, not {len(extents)}.")
    now = current()
    if now.sizes is None:
        return
    grid = now.record.grid = tuple(map(operator.index, extents))
    if not all(0 <= extent <= limit for extent, limit in zip(grid, _GRID_LIMITS, strict=False)):
        problem = f"A GPU cannot launch the grid {grid}: its lengths run from 0 to {_GRID_LIMITS}."
        raise refused(problem, "Put the long axis first.")
    now.threads = tuple(map(operator.index, as_shape(threads or DEFAULT_THREADS)))
    if now.thread_count > 1024:
        raise refused(f"A program has 1,024 threads at most, not {now.thread_count:,}.")
    numbers = now.choose_programs(math.prod(grid))
    for watcher in now.watchers:
        watcher.start(now)
    for number in numbers:
        now.number, now.program = number, tuple(map(int, np.unravel_index(number, grid, order="F")))
        now.lanes, now.has_threads, now.phase = Lanes(), False, 0
        now.record.programs += 1
        line = now.line
        yield now.program if len(grid) > 1 else now.program[0]
        while now.at_program_end:
            now.at_program_end.pop()()
        for watcher in now.watchers:
            watcher.statement(now)
        now.line = line
    for watcher in now.watchers:
        watcher.finish(now)
    now.threads, now.lanes = (), Lanes()


def get_block_binding(dim: int = 0) -> int:
    return current().program[dim]


def get_block_bindings() -> list[int]:
    return list(current().program)


def get_block_extent(dim: int = 0) -> int:
    return current().record.grid[dim]


def get_thread_extent(dim: int = 0) -> int:
    return (*current().threads, 1, 1)[dim]


def get_thread_binding(dim: int = 0) -> Value:
    """From here on, the program's threads are lanes that run each statement together."""
    now = current()
    if now.in_parallel:
        raise not_modelled("The model cannot say which thread runs an iteration of a T.Parallel.")
    now.has_threads, now.lanes = True, Lanes((now.thread_count,), now.lanes.mask)
    indices = np.unravel_index(np.arange(now.thread_count), (*now.threads, 1, 1)[:3], order="F")
    return Value(indices[dim].astype(np.int32), INT32)


def get_thread_bindings() -> list[Value]:
    return [get_thread_binding(dim) for dim in range(3)]


def Parallel(*extents: Any, **hints: Any) -> Iterator[Any]:
    """Makes one iteration, in which each index holds all its values."""
    now, shape = current(), tuple(map(operator.index, extents))
    outer, is_outermost = now.lanes, not now.in_parallel
    inner = Lanes((1,) * now.has_threads) if is_outermost else outer
    if (lanes := math.prod((*shape, *inner.shape))) > MAX_LANES:
        raise not_modelled(f"The model runs {MAX_LANES:,} iterations of a T.Parallel at most, not {lanes:,}.")
    if min(shape) <= 0:
        return
    indices = [
        Value(np.arange(extent, dtype=np.int32).reshape(-1, *[1] * (after + len(inner.shape))), INT32)
        for after, extent in zip(reversed(range(len(shape))), shape, strict=True)
    ]
    now.lanes = Lanes((*shape, *inner.shape), inner.mask)
    if is_outermost:
        now.phase, now.at_parallel_end = now.phase + 1, []
    with iteration(inner.mask):
        yield indices if len(shape) > 1 else indices[0]
    now.lanes = outer
    if is_outermost:
        endings, now.at_parallel_end = now.at_parallel_end or [], None
        for ending in endings:
            ending()


@contextlib.contextmanager
def iteration(mask: Array | None) -> Iterator[None]:
    """Runs one iteration of a loop in the lanes of `mask`."""
    now = current()
    before, line = now.lanes.mask, now.line
    now.lanes = now.lanes._replace(mask=mask)
    now.loop_masks.append(mask)
    try:
        yield
    finally:
        now.loop_masks.pop()
        now.lanes = now.lanes._replace(mask=before)
    for watcher in now.watchers:
        watcher.statement(now)
    now.line = line


def narrowed(condition: Array) -> tuple[bool, Array | None]:
    """Returns whether any lane that is on meets a condition, and the mask of those that do."""
    mask = current().lanes.mask
    chosen = condition if mask is None else condition & mask
    unchanged = chosen.all() if mask is None else not (mask & ~condition).any()
    return bool(chosen.any()), mask if unchanged else chosen


def serial(start: Any, stop: Any = None, step: Any = None, *hints: Any, **more_hints: Any) -> Iterator[Any]:
    """A plain loop. Its bounds may differ from lane to lane."""
    if current().sizes is None:
        return
    bounds = (0, start, 1) if stop is None else (start, stop, 1 if step is None else step)
    first, last, stride = map(index_data, bounds)
    if not (first.ndim or last.ndim or stride.ndim):
        for index in range(first, last, stride):
            with iteration(current().lanes.mask):
                yield index
        return
    for count in itertools.count():
        indices = np.asarray(first + count * stride)
        is_running, mask = narrowed(np.sign(stride) * (last - indices) > 0)
        if not is_running:
            return
        with iteration(mask):
            yield Value(indices.astype(np.int32), INT32) if indices.ndim else int(indices)


def Pipelined(start: Any, stop: Any = None, *hints: Any, **more_hints: Any) -> Iterator[Any]:
    return serial(start, stop)


def grid(*extents: Any) -> Iterator[Any]:
    for indices in itertools.product(*map(range, extents)):
        with iteration(current().lanes.mask):
            yield indices if len(extents) > 1 else indices[0]


def Persistent(
    domain: Sequence[Any], wave_size: Any, index: Any, group_size: Any = 8, *hints: Any, **more_hints: Any
) -> Iterator[Any]:
    """Gives a program every `wave_size`th tile, in strips that are `group_size` columns wide."""
    *rows, columns = map(operator.index, domain)
    width = max(1, min(operator.index(group_size), columns))
    order = (-(-columns // width), *rows, width)
    for number in serial(index, math.prod(order), wave_size):
        strip, *row, along = map(int, np.unravel_index(number, order))
        if (column := strip * width + along) < columns:
            yield (*row, column) if row else column
