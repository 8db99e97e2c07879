"""The model's `tilelang.language`. This module has the declarations, and gathers the rest."""

import copy as copying
import enum
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tilewise.tilelang import control, dtypes, functions, loops, operations, sizes
from tilewise.tilelang.buffers import GlobalBuffer
from tilewise.tilelang.errors import LaunchRefused, MissingName
from tilewise.tilelang.source import Macro, PrimFunc, Ref
from tilewise.tilelang.state import current, diagnose, not_modelled, refused, state
from tilewise.tilelang.tiles import Local, Reducer, Tile, Variable


def _sizes(names: str, is_constant: bool) -> Any:
    now = state.get()
    found = [sizes.Size.named(name, is_constant) for name in names.replace(",", " ").split()]
    if now and now.sizes is not None:
        found = [size.evaluate(now.sizes) for size in found]
    return found[0] if len(found) == 1 else tuple(found)


def const(name: str, dtype: Any = "int32") -> Any:
    return _sizes(name, True)


def dynamic(name: str, dtype: Any = "int32") -> Any:
    return _sizes(name, False)


def empty(*shape: Any, dtype: Any = "float32") -> control.Output:
    if len(shape) == 2 and isinstance(shape[0], tuple | list):
        shape, dtype = shape
    return control.Output(shape[0] if len(shape) == 1 else shape, dtype)


def macro(function: FunctionType | None = None) -> Any:
    return Macro(function) if function else macro


def prim_func(function: FunctionType | None = None) -> Any:
    return PrimFunc(function) if function else prim_func


def assume(promise: Any) -> None:
    if not control.holds(promise):
        raise LaunchRefused("These tensors break a promise that the kernel makes with T.assume.")


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Tile:
    return Tile(shape, dtype, 1)


def alloc_fragment(shape: Any, dtype: Any, scope: str = "local.fragment") -> Tile:
    return Tile(shape, dtype, 2)


def alloc_local(shape: Any, dtype: Any, scope: str = "local") -> Tile:
    return Local(shape, dtype)


def alloc_var(dtype: Any, init: Any = None, scope: str = "local.var") -> Variable:
    return Variable(dtype, None if isinstance(init, str) else init)


def alloc_reducer(shape: Any, dtype: Any, op: str = "sum", replication: Any = None) -> Reducer:
    return Reducer(shape, dtype, op)


def reshape(src: Any, shape: Any) -> Tile:
    if type(src) is not Tile:
        raise not_modelled("The model reshapes only shared tiles and fragments.")
    shaped, other = Tile(shape, src.dtype, src.level), copying.copy(src)
    if shaped.size != src.size:
        raise refused(f"A tile of shape {src.shape} cannot take the shape {shaped.shape}.")
    other.shape, other.strides = shaped.shape, shaped.strides
    return other


def Layout(shape: Any, forward_fn: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *indices: sizes.as_shape(forward_fn(*indices))


def annotate_layout(layouts: dict[Any, Callable[[], Any]]) -> None:
    """A tile's layout changes no result, but a tensor's moves its elements."""
    for buffer, make in layouts.items():
        if isinstance(buffer, GlobalBuffer):
            buffer.layout = make()
            current().at_program_end.append(functools.partial(setattr, buffer, "layout", None))


def _hint(*args: Any, **kwargs: Any) -> None:
    """Changes a kernel's speed, or orders what the model runs in order anyway."""


def _by_name(*members: Callable[..., Any]) -> dict[str, Any]:
    return {member.__name__: member for member in members}


NAMES: dict[str, dict[str, Any]] = {
    "declarations": {
        **_by_name(sizes.Tensor, sizes.StridedTensor, const, dynamic, empty, macro, prim_func, Ref, assume),
        **_by_name(Layout, annotate_layout),
        **{"Buffer": sizes.Tensor, "symbolic": dynamic, "alloc_global": empty, "dtype": dtypes.dtype},
        **{"SharedBuffer": sizes.Tensor, "FragmentBuffer": sizes.Tensor, "LocalBuffer": sizes.Tensor},
    },
    "dtypes": {name: dtypes.dtype(name) for name in (*dtypes.NAMES, *dtypes.ALIASES)},
    "grid and threads": _by_name(
        *(loops.Kernel, loops.get_block_binding, loops.get_block_bindings, loops.get_block_extent),
        *(loops.get_thread_binding, loops.get_thread_bindings, loops.get_thread_extent),
    ),
    "loops": {
        **_by_name(loops.Parallel, loops.Pipelined, loops.Persistent, loops.grid),
        **dict.fromkeys(("serial", "Serial", "unroll", "Unroll", "vectorized", "Vectorized"), loops.serial),
    },
    "tiles": {
        **_by_name(alloc_shared, alloc_fragment, alloc_local, alloc_var, alloc_reducer, reshape),
        **_by_name(operations.clear, operations.fill, operations.copy, operations.gemm, operations.cumsum),
        "GemmWarpPolicy": enum.IntEnum("GemmWarpPolicy", ["Square", "FullRow", "FullCol"], start=0),
    },
    "reductions and atomics": {
        **operations.REDUCTIONS,
        **_by_name(operations.reducer_init, operations.reducer_update, operations.finalize_reducer),
        **operations.ATOMICS,
    },
    "arithmetic": functions.FUNCTIONS,
    "hints, which it ignores": dict.fromkeys(
        (
            *("use_swizzle", "Fragment", "sync_threads", "no_set_max_nreg"),
            *("annotate_pass_configs", "annotate_compile_flags", "disable_warp_group_reg_alloc"),
        ),
        _hint,
    ),
}
"""Everything that the model has, by topic."""
_ALL = {name: member for topic in NAMES.values() for name, member in topic.items()}
__all__ = sorted(_ALL)


def __getattr__(name: str) -> Any:
    # Names such as `max` and `float` stay out of the module's globals, where they would hide Python's.
    if name in _ALL:
        return _ALL[name]
    advice = "docs/learners/tilelang.md lists what it has."
    raise MissingName(diagnose("unsupported", f"Tilewise's model of TileLang has no T.{name}.", advice))
