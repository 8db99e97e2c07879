"""Copies of one tensor: to new memory, another dtype, another device or another shape."""

import functools
import math
from typing import Any

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.exports import attribute, both, method
from tilewise.numpy_torch.missing import needs_pytorch, refuse_missing
from tilewise.numpy_torch.modes import check_fills, operator
from tilewise.numpy_torch.ops import views
from tilewise.numpy_torch.tensor import (
    CONTIGUOUS,
    Tensor,
    allocate,
    as_array,
    begin_write,
    computed,
    fitted,
    is_number,
    number,
    preserved,
    stored,
    values,
    write,
)


@both("clone")
@operator("clone", pointwise=True)
def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    return write(
        allocate(input.shape, input.dtype, input._storage.device, preserved(input, memory_format)), input
    )


@method("contiguous")
def contiguous(input: Tensor, memory_format: Any = CONTIGUOUS) -> Tensor:
    return input if input.is_contiguous(memory_format) else clone(input, memory_format=CONTIGUOUS)


@both("reshape")
def reshape(input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    new = layout.inferred(layout.integers(sizes if shape is None else shape), input.numel())
    if layout.view_strides(input.shape, input._strides, new) is None:
        return views.detach(views.view(clone(input, memory_format=CONTIGUOUS), new))
    return views.view(input, new)


@method("reshape_as")
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return reshape(input, other.shape)


@both("flatten")
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    start, end, shape = layout.axis(start_dim, input.ndim), layout.axis(end_dim, input.ndim), input.shape
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if start == end and input.ndim:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


@both("ravel")
def ravel(input: Tensor) -> Tensor:
    return views.view(contiguous(input), -1)


@operator("_to_copy")
def _to_copy(input: Tensor, dtype: dtypes.dtype, device: devices.device, memory_format: Any) -> Tensor:
    return write(allocate(input.shape, dtype, device, preserved(input, memory_format)), input)


@method("to")
def to(
    input: Tensor,
    *targets: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    flags = [one for one in targets if isinstance(one, bool)]
    for target in targets[: len(targets) - len(flags)]:
        refuse_missing(target)
        if isinstance(target, Tensor):
            device, dtype = target._storage.device, target.dtype
        elif isinstance(target, dtypes.dtype | type):
            dtype = target
        elif target is not None:
            device = target
    device, dtype = devices.checked(device, input._storage.device), dtypes.checked(dtype, input.dtype)
    refuse_missing(memory_format)
    if copy or any(flags[1:]) or dtype is not input.dtype or device is not input._storage.device:
        return _to_copy(input, dtype, device, memory_format)
    return input


for _name, _dtype in {
    **dtypes.ALIASES,
    **{"bfloat16": dtypes.bfloat16, "bool": dtypes.boolean, "byte": dtypes.uint8, "char": dtypes.int8},
}.items():
    method(_name)(functools.wraps(to)(functools.partial(to, dtype=_dtype)))


@method("type_as")
def type_as(input: Tensor, other: Tensor) -> Tensor:
    return to(input, other)


@method("type")
def _type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if isinstance(dtype, str):
        raise needs_pytorch("Tensor.type with the name of a type")
    place = "meta." if input.is_meta else ""
    return f"torch.{place}{input.dtype._title}Tensor" if dtype is None else to(input, dtype=dtype)


@method("cpu")
def cpu(input: Tensor, memory_format: Any = None) -> Tensor:
    return to(input, devices.CPU, memory_format=memory_format)


@method("cuda")
def cuda(input: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Tensor:
    return to(input, "cuda")


@method("pin_memory")
def pin_memory(input: Tensor) -> Tensor:
    raise RuntimeError("Cannot access accelerator device when none is available.")


method("is_pinned")(lambda input: False)
method("get_device")(lambda input: -1)
attribute("device")(lambda input: input._storage.device)
attribute("is_cpu")(lambda input: not input.is_meta)
attribute("is_cuda")(lambda input: False)


@method("__deepcopy__")
def _deep_copy(input: Tensor, memo: dict[Any, Any]) -> Tensor:
    """Views of one storage stay views of one copy."""
    if (key := ("storage", id(input._storage))) not in memo:
        whole = views.set_(allocate((0,), dtypes.uint8, devices.CPU), input._storage)
        memo[key] = copy_(allocate(whole.shape, dtypes.uint8, input._storage.device), whole)._storage
    copied = views.detach(input)
    copied._storage = memo[key]
    return copied


@operator("copy_")
def _copy(input: Tensor, src: Any) -> Tensor:
    if is_number(src):
        value = as_array(number(src))
        src = computed((), dtypes.from_numpy(value.dtype), devices.CPU, lambda: value)
    check_fills(input, src.shape)
    layouts = [(one._storage, one._offset, one.shape, one._strides, one.dtype) for one in (input, src)]
    if layouts[0] == layouts[1]:
        return input
    begin_write(input, src)
    return write(input, src)


@method("copy_")
def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    if not isinstance(src, Tensor) and not is_number(src):
        raise TypeError(f"copy_(): argument 'other' (position 1) must be Tensor, not {type(src).__name__}")
    return _copy(input, src)


@method("fill_")
@operator("fill_")
def fill_(input: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(
            f"fill_ only supports 0-dimension value tensor but got tensor with {value.ndim} dimensions."
        )
    input._storage._version += 1
    if not input.is_meta:
        # In one narrow float, torch lets a number overflow to infinity.
        within = dtypes.float64 if input.numel() == 1 and input.dtype._is_narrow else input.dtype
        numbers = values(value) if isinstance(value, Tensor) else fitted(value, within)
        stored(input)[...] = dtypes.encode(numbers, input.dtype)
    return input


@method("zero_")
@operator("zero_")
def zero_(input: Tensor) -> Tensor:
    return fill_(input, 0)
