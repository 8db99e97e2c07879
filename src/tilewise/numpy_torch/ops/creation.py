"""New tensors: from data, from a shape, and from a range."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array
from tilewise.numpy_torch.exports import function, method
from tilewise.numpy_torch.layout import Shape, integers
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.modes import Operator, TorchDispatchMode, operator, tree_map_only
from tilewise.numpy_torch.ops import copies
from tilewise.numpy_torch.storage import UntypedStorage
from tilewise.numpy_torch.tensor import (
    Tensor,
    allocate,
    computed,
    fitted,
    is_number,
    number,
    over,
    preserved,
    refuse_autograd,
    values,
)

Fill = Callable[..., Any]
"""Takes a new tensor, and the arguments that are the function's own."""


def placed(
    like: Tensor | None = None,
    default: dtypes.dtype | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    layout: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> tuple[dtypes.dtype, devices.device]:
    """Returns the dtype and the device that a new tensor's options ask for."""
    refuse_autograd(requires_grad)
    refuse_missing(layout)
    if pin_memory:
        raise RuntimeError("Cannot access accelerator device when none is available.")
    if like is None:
        return dtypes.checked(dtype, default), devices.checked(device)
    return dtypes.checked(dtype, like.dtype), devices.checked(device, like._storage.device)


def shaped(sizes: Sequence[Any], size: Any) -> Shape:
    """Returns a shape that was given as `*sizes` or as `size=`."""
    if not sizes and size is None:
        raise TypeError("a new tensor needs its size")
    return integers(sizes or size)


def new_like(input: Tensor, memory_format: Any = None, **options: Any) -> Tensor:
    return allocate(input.shape, *placed(input, **options), preserved(input, memory_format))


def _export_family(name: str, fill: Fill) -> None:
    def plain(*sizes: Any, size: Any = None, memory_format: Any = None, **options: Any) -> Any:
        refuse_missing(memory_format)
        return fill(allocate(shaped(sizes, size), *placed(**options)))

    def like(input: Tensor, **options: Any) -> Any:
        return fill(new_like(input, **options))

    def new(input: Tensor, *sizes: Any, size: Any = None, **options: Any) -> Any:
        return fill(allocate(shaped(sizes, size), *placed(input, **options)))

    function(name)(_from_numbers(Operator(name, plain)))
    function(f"{name}_like")(Operator(f"{name}_like", like))
    method(f"new_{name}")(Operator(f"new_{name}", new))


def _from_numbers(create: Operator) -> Callable[..., Any]:
    """Reads any tensor among the arguments as a number, and takes the dtype from `out`."""

    def call(*args: Any, out: Any = None, **options: Any) -> Any:
        args = tree_map_only(Tensor, lambda one: one.item(), args)
        if out is not None:
            options = options | {"out": out, "dtype": options.get("dtype") or out.dtype}
        return create(*args, **options)

    return call


_export_family("empty", lambda new: new)
_export_family("zeros", lambda new: copies.fill_(new, 0))
_export_family("ones", lambda new: copies.fill_(new, 1))


def sequence(size: Any) -> Shape:
    """Returns a shape that may not be one bare integer."""
    if not isinstance(size, tuple | list):
        raise TypeError(f"argument 'size' must be tuple of ints, not {type(size).__name__}")
    return integers(size)


@function("full")
@_from_numbers
@operator("full")
def full(size: Any, fill_value: Any, **options: Any) -> Tensor:
    value = number(fill_value)
    return copies.fill_(allocate(sequence(size), *placed(None, dtypes.of_number(value), **options)), value)


@function("full_like")
@operator("full_like")
def full_like(input: Tensor, fill_value: Any, **options: Any) -> Tensor:
    return copies.fill_(new_like(input, **options), number(fill_value))


@method("new_full")
@operator("new_full")
def new_full(input: Tensor, size: Any, fill_value: Any, **options: Any) -> Tensor:
    return copies.fill_(allocate(sequence(size), *placed(input, **options)), number(fill_value))


@function("scalar_tensor")
@operator("scalar_tensor")
def scalar_tensor(s: Any, **options: Any) -> Tensor:
    return copies.fill_(allocate((), *placed(**options)), s)


def _strided(like: Tensor | None, size: Any, stride: Any, options: dict[str, Any]) -> Tensor:
    size, stride = sequence(size), sequence(stride)
    if len(size) != len(stride):
        raise RuntimeError(
            f"dimensionality of sizes ({len(size)}) must match dimensionality of strides ({len(stride)})"
        )
    if min(stride, default=0) < 0:
        raise RuntimeError(
            f"Storage size calculation overflowed with sizes={list(size)} and strides={list(stride)}"
        )
    return allocate(size, *placed(like, **options), stride)


@function("empty_strided")
@operator("empty_strided")
def empty_strided(size: Any, stride: Any, **options: Any) -> Tensor:
    return _strided(None, size, stride, options)


@method("new_empty_strided")
@operator("new_empty_strided")
def new_empty_strided(input: Tensor, size: Any, stride: Any, **options: Any) -> Tensor:
    return _strided(input, size, stride, options)


@function("empty_permuted")
@operator("empty_permuted")
def empty_permuted(size: Any, physical_layout: Any, **options: Any) -> Tensor:
    order = layout.axes(physical_layout, len(size))
    steps = layout.contiguous_strides([size[dim] for dim in order])
    return _strided(None, size, [steps[order.index(dim)] for dim in range(len(size))], options)


@function("arange")
@_from_numbers
@operator("arange")
def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    start, end, step = map(number, (0, start, step) if end is None else (start, end, step))
    is_whole = not any(isinstance(one, float) for one in (start, end, step))
    dtype, device = placed(None, dtypes.int64 if is_whole else None, **options)
    if dtype is dtypes.boolean or dtype in dtypes.STORAGE_ONLY:
        raise dtypes.not_implemented("arange_cpu", dtype)
    if not is_whole and not dtype.is_floating_point:
        raise needs_pytorch("torch.arange of integers between floats")
    if not step:
        raise RuntimeError("step must be nonzero")
    if not math.isfinite(end - start):
        raise RuntimeError(f"unsupported range: {start:g} -> {end:g}")
    if (end - start) * step < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    length = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    exact = np.int64 if is_whole else np.float64
    return computed((length,), dtype, device, lambda: np.arange(length, dtype=exact) * step + start)


@function("linspace")
@operator("linspace")
def linspace(start: Any, end: Any, steps: int, **options: Any) -> Tensor:
    dtype, device = placed(**options)
    if not dtype.is_floating_point:
        raise needs_pytorch("torch.linspace of integers")
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")

    def compute() -> Array:
        low, high = (dtypes.rounded(number(one), dtype) for one in (start, end))
        step = dtypes.rounded(
            dtypes.rounded(high - low, dtype) / dtypes.rounded(max(steps - 1, 1), dtype), dtype
        )
        at = np.arange(steps, dtype=np.float64)
        up, down = step * at, step * (steps - 1 - at)
        if dtype._is_narrow:
            up, down = (step * dtypes.rounded(one, dtype) for one in (at, steps - 1 - at))
            up, down = dtypes.rounded(up, dtype), dtypes.rounded(down, dtype)
        return np.where(at < max(steps // 2, 1), low + up, high - down)

    return computed((steps,), dtype, device, compute)


@function("eye")
@operator("eye")
def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    shape = integers((n, n if m is None else m))
    return computed(shape, *placed(**options), lambda: np.eye(shape[0], shape[1], dtype=np.uint8))


@function("from_numpy")
def from_numpy(ndarray: Any) -> Tensor:
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    dtype, size = dtypes.from_numpy(ndarray.dtype), ndarray.itemsize
    if any(step % size for step in ndarray.strides):
        raise ValueError("given numpy array strides not a multiple of the element byte size.")
    if any(step < 0 for step in ndarray.strides):
        raise ValueError(
            "At least one stride in the given numpy array is negative, and tensors with negative strides are "
            "not currently supported. (You can probably work around this by making a copy of your "
            "array  with "
            "array.copy().) "
        )
    strides = tuple(step // size for step in ndarray.strides)
    span = layout.span(ndarray.shape, strides)
    whole = np.lib.stride_tricks.as_strided(ndarray, (span,), (size,)).view(np.uint8)
    return over(UntypedStorage(span * size, borrowed=whole), dtype, ndarray.shape, strides)


def _flattened(data: Any, shape: Shape, dim: int, found: list[Any], kinds: set[dtypes.dtype | type]) -> None:
    """Adds nested data's numbers to `found`, and their types to `kinds`."""
    if isinstance(data, Tensor):
        if data.numel() != 1 or dim < len(shape):
            raise ValueError("only one element tensors can be converted to Python scalars")
        kinds.add(data.dtype)
        found.append(values(data).item())
    elif is_number(data):
        if dim < len(shape):
            raise TypeError("not a sequence")
        found.append(number(data))
        kinds.add(dtypes.from_numpy(data.dtype) if isinstance(data, np.generic) else type(data))
    elif isinstance(data, str):
        raise ValueError("too many dimensions 'str'") if dim else TypeError("new(): invalid data type 'str'")
    elif not isinstance(data, Sequence | np.ndarray):
        raise RuntimeError(f"Could not infer dtype of {type(data).__name__}")
    elif dim == len(shape):
        raise TypeError(f"must be real number, not {type(data).__name__}")
    elif len(data) != shape[dim]:
        raise ValueError(f"expected sequence of length {shape[dim]} at dim {dim} (got {len(data)})")
    else:
        for one in data:
            _flattened(one, shape, dim + 1, found, kinds)


def _from_nested(data: Any, wanted: dtypes.dtype | None) -> Tensor:
    shape: Shape = ()
    first = data
    while isinstance(first, Sequence | np.ndarray) and not isinstance(first, str):
        shape, first = (*shape, len(first)), first[0] if len(first) else None
    found: list[Any] = []
    kinds: set[Any] = set()
    _flattened(data, shape, 0, found, kinds)
    dtype = dtypes.boolean if kinds else dtypes.get_default_dtype()
    for at, kind in enumerate(kinds if wanted is None else ()):
        own = kind if isinstance(kind, dtypes.dtype) else dtypes.of_number(kind())
        dtype = dtypes.promote_types(dtype, own) if at else own
    dtype = wanted or dtype
    if dtype._kind is not dtypes.Kind.INTEGER:
        numbers = np.array(found, np.float64)
    else:
        for value in (min(found), max(found)) if found else ():
            if value >= 2**63 and dtype.is_signed:
                raise ValueError("Overflow when unpacking long long")
            fitted(value, dtype)
        numbers = np.array([int(one) % 2**64 for one in found], np.uint64)
    return computed(shape, dtype, devices.CPU, lambda: numbers.reshape(shape))


def from_data(data: Any, copy: bool, like: Tensor | None = None, **options: Any) -> Tensor:
    """Returns a tensor, a NumPy array or nested numbers as a tensor."""
    if isinstance(data, Tensor):
        if like is None and options.get("device") is None:
            options["device"] = devices.Default.CURRENT_DEVICE
        dtype, device = placed(data if like is None else like, **options)
        return copies.to(data, device, dtype, copy=copy)
    dtype, device = placed(like, **options)
    wanted = None if like is None and options.get("dtype") is None else dtype
    if isinstance(data, np.ndarray):
        return copies.to(from_numpy(data), device, wanted, copy=copy)
    with TorchDispatchMode.disabled():
        return copies.to(_from_nested(data, wanted), device)


@function("tensor")
def tensor(data: Any, **options: Any) -> Tensor:
    return from_data(data, True, **options)


@function("as_tensor")
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    return from_data(data, False, dtype=dtype, device=device)


@method("new_tensor")
def new_tensor(input: Tensor, data: Any, **options: Any) -> Tensor:
    return from_data(data, True, input, **options)
