"""The model's operations on whole tiles: copies, products, reductions and atomics."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.core.checks import ENFORCED
from tilewise.tilelang import dtypes, functions
from tilewise.tilelang.buffers import Buffer, Element, Region, spread
from tilewise.tilelang.dtypes import Array, DType
from tilewise.tilelang.state import Lanes, current, not_modelled, refused
from tilewise.tilelang.tiles import Reducer, Tile, Variable
from tilewise.tilelang.values import Value, cast, computed
from tilewise.trace import Arithmetic

_TF32_BITS = np.uint32(0xFFFFE000)


def _region(given: Any, extents: tuple[int, ...] = ()) -> Region:
    """A buffer is the whole of itself. An element starts a region with these extents in its last axes."""
    if isinstance(given, Region):
        return given
    if isinstance(given, Element):
        starts = tuple(Value(index, dtypes.dtype(index.dtype)) for index in given.indices)
        return Region(given.buffer, starts, ((1,) * len(starts) + extents)[-len(starts) :])
    buffer = given.buffer if isinstance(given, Variable) else given
    if not isinstance(buffer, Buffer):
        raise refused(f"Expected a tensor, a tile or a part of one, not {type(given).__name__}.")
    return Region(buffer, (0,) * len(buffer.shape), buffer.shape)


def _lanes(*regions: Region) -> Lanes:
    """The threads do an operation together, and so once, unless each has operands of its own."""
    now = current()
    if not any(region.varies for region in regions) and not now.in_parallel:
        return Lanes()
    if now.in_parallel and any(
        region.block and region.buffer.level and not region.varies for region in regions
    ):
        raise not_modelled("The model takes no operation on a whole tile inside a T.Parallel.")
    return now.lanes


def _is_whole_tile(region: Region, lanes: Lanes) -> bool:
    starts_at_zero = all(type(start) is int and start == 0 for start in region.starts)
    is_plain = type(region.buffer) is Tile and not lanes.shape
    return is_plain and starts_at_zero and region.extents == region.buffer.shape


def _read(region: Region, lanes: Lanes) -> Array:
    """Returns an array with the region's extents, followed by the lanes' axes."""
    if isinstance(tile := region.buffer, Tile) and _is_whole_tile(region, lanes):
        return tile.data.reshape(tile.shape)
    indices, spanned = region.spanned(lanes)
    values = spread(region.buffer.load(indices, spanned, True), spanned.shape)
    return values.reshape((*region.extents, *lanes.shape))


def _write(region: Region, values: Array, lanes: Lanes) -> None:
    values = values.reshape((*region.block, *lanes.shape))
    if isinstance(tile := region.buffer, Tile) and _is_whole_tile(region, lanes):
        tile.data[:] = values.reshape(-1)
        tile.written()
    else:
        indices, spanned = region.spanned(lanes)
        region.buffer.store(indices, values, spanned, True)


def _paired(source: Any, destination: Any) -> tuple[Region, Region]:
    """Gives two sides one block. As in TileLang, it is that of the side which is nearer the registers."""
    if isinstance(source, Buffer) and isinstance(destination, Buffer) and source.shape != destination.shape:
        raise refused(
            f"{source.name} has shape {source.shape}, but {destination.name} has {destination.shape}."
        )
    read = _region(source, _region(destination).extents)
    written = _region(destination, read.extents)
    block = (read if read.buffer.level >= written.buffer.level else written).block
    if len(read.block) != len(written.block) or any(map(int.__lt__, block, read.block)):
        raise refused(f"A region of shape {read.extents} does not fit one of shape {written.extents}.")

    def with_block(region: Region) -> Region:
        sides = iter(block)
        return region._replace(extents=tuple(1 if extent == 1 else next(sides) for extent in region.extents))

    return with_block(read), with_block(written)


def _converted(values: Array, source: DType, destination: DType) -> Array:
    return values if source is destination else destination.convert(values)


def copy(src: Any, dst: Any, **hints: Any) -> None:
    if isinstance(src, Element) and isinstance(dst, Element):
        dst.buffer.store(dst.indices, cast(src, dst.dtype).data, current().lanes)
        return
    read, written = _paired(src, dst)
    lanes = _lanes(read, written)
    _write(written, _converted(_read(read, lanes), read.buffer.dtype, written.buffer.dtype), lanes)


def fill(buffer: Any, value: Any) -> None:
    region = _region(buffer)
    lanes = _lanes(region)
    _write(region, spread(cast(value, region.buffer.dtype).data, (*region.block, *lanes.shape)), lanes)
    if isinstance(buffer, Reducer):
        buffer.is_final = False


def clear(buffer: Any) -> None:
    fill(buffer, 0)


def _matrix(region: Region, transposed: bool) -> Array:
    if len(region.extents) < 2 or any(extent != 1 for extent in region.extents[:-2]):
        raise refused(f"T.gemm takes matrices, but {region.buffer.name} has shape {region.extents}.")
    values = _read(region, Lanes()).reshape(region.extents[-2:])
    return values.T if transposed else values


def gemm(
    A: Any,
    B: Any,
    C: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: Any = None,
    clear_accum: Any = False,
    **hints: Any,
) -> None:
    import torch

    left, right, total = map(_region, (A, B, C))
    a, b, c = _matrix(left, transpose_A), _matrix(right, transpose_B), _matrix(total, False)
    if a.shape[1] != b.shape[0] or c.shape != (a.shape[0], b.shape[1]):
        raise refused(f"T.gemm cannot add the product of {a.shape} and {b.shape} to {c.shape}.")
    inputs, sums = left.buffer.dtype, total.buffer.dtype
    kind = _arithmetic(inputs, sums)
    if kind == "tf32" and ENFORCED.get():  # The judge must not pass what a GPU's tensor cores would fail.
        a, b = ((side.view(np.uint32) & _TF32_BITS).view(np.float32) for side in (a, b))
    # Torch multiplies, because NumPy's threads and torch's slow each other down when they take turns.
    product = (torch.from_numpy(a.astype(c.dtype)) @ torch.from_numpy(b.astype(c.dtype))).numpy()
    current().compute(kind, 2 * a.size * b.shape[1])
    _write(total, sums.convert(product if cast(clear_accum, "bool").data else product + c), Lanes())


def _arithmetic(inputs: DType, sums: DType) -> Arithmetic:
    if not inputs.is_float:
        return "int8"
    kinds: dict[int, Arithmetic] = {8: "fp8", 16: "fp16 sums" if sums.bits == 16 else "fp16", 32: "tf32"}
    return kinds.get(inputs.bits, "fp64")


def _folded(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    """Combines along the first axis in halves, as a tree of threads does."""
    while len(values) > 1:
        half = len(values) // 2
        values = np.concatenate([combine(values[:half], values[half : 2 * half]), values[2 * half :]])
    return values[0]


def _reduce(
    combine: Callable[[Array, Array], Array],
    of_magnitudes: bool,
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    **hints: Any,
) -> None:
    read, written = _region(buffer), _region(out)
    if not (read.buffer.level and written.buffer.level):
        raise refused("A reduction takes tiles, not tensors.", "Use T.copy to move the data in and out.")
    dim += len(read.extents) * (dim < 0)
    before, after = read.extents[:dim], read.extents[dim + 1 :]
    if written.extents not in ((*before, *after), (*before, 1, *after)):
        raise refused(
            f"Reducing {read.extents} along axis {dim} gives shape {(*before, *after) or (1,)}, "
            f"but {written.buffer.name} has {written.extents}."
        )
    lanes, dtype = _lanes(read, written), written.buffer.dtype
    values = np.moveaxis(_converted(_read(read, lanes), read.buffer.dtype, dtype), dim, 0)
    result = _folded(combine, np.abs(values) if of_magnitudes else values)
    if not clear:
        result = combine(_read(written, lanes).reshape(result.shape), result)
    _write(written, computed(result, dtype, values.size - result.size * clear).data, lanes)


_COMBINERS: dict[str, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "abssum": np.add,
    "max": functions.maximum,
    "absmax": functions.maximum,
    "min": functions.minimum,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}
REDUCTIONS = {
    f"reduce_{name}": functools.partial(_reduce, combine, name.startswith("abs"))
    for name, combine in _COMBINERS.items()
}


def cumsum(src: Any, dst: Any = None, dim: int = 0, reverse: bool = False) -> None:
    read, written = _region(src), _region(src if dst is None else dst)
    values, step = np.moveaxis(_read(read, Lanes()), dim, 0), -1 if reverse else 1
    sums = np.moveaxis(np.cumsum(values[::step], 0, values.dtype)[::step], 0, dim)
    _write(written, computed(sums, written.buffer.dtype).data, Lanes())


def _atomic(
    combine: np.ufunc, dst: Any, value: Any, memory_order: Any = None, return_prev: bool = False, **hints: Any
) -> Value | None:
    now = current()
    if isinstance(dst, Element) and not isinstance(value, Buffer | Region):
        values, lanes = cast(value, dst.dtype).data, now.lanes
        if not now.in_parallel and not now.has_threads:  # Every thread of the program runs this line.
            lanes = Lanes((now.thread_count,))
        found = dst.buffer.update(dst.indices, values, lanes, combine)
        if return_prev and lanes is not now.lanes:
            raise not_modelled(
                "Each thread gets another value from this atomic. Call T.get_thread_binding first."
            )
        return Value(found, dst.dtype) if return_prev else None
    read, written = _paired(value, dst)
    lanes = _lanes(read, written)
    indices, spanned = written.spanned(lanes)
    values = written.buffer.dtype.convert(_read(read, lanes)).reshape(spanned.shape)
    written.buffer.update(indices, values, spanned, combine)
    return None


ATOMICS = {
    f"atomic_{name}": functools.partial(_atomic, combine)
    for name, combine in {"add": np.add, "max": np.maximum, "min": np.minimum}.items()
}


def reducer_init(reducer: Reducer, init: Any = None) -> None:
    fill(reducer, reducer.identity if init is None else init)


def reducer_update(target: Element, value: Any) -> None:
    if not isinstance(reducer := target.buffer, Reducer):
        raise refused("T.reducer_update takes an element of a tile from T.alloc_reducer.")
    reducer.update(target.indices, cast(value, target.dtype).data, current().lanes, reducer.combine)


def finalize_reducer(reducer: Reducer, dst: Any = None, **hints: Any) -> None:
    reducer.is_final = True
    if dst is not None:
        copy(reducer, dst)
