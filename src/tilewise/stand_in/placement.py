"""Follows tensors through torch's functions: where each result is, what a move copies, what cannot mix."""

import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

from tilewise.core import stand_in
from tilewise.stand_in import precision

DEVICE = torch.device("cuda", 0)
_IN_TORCH = (
    *(
        f"torch.{name}"
        for name in ["amp", "cuda", "distributions", "nn", "optim", "testing", "utils.checkpoint"]
    ),
    "torch._tensor",
    "torch._dynamo.utils",  # `opcheck` copies its arguments there.
)
"""Torch's modules that pass a tensor's device on, or compare it, without going to the driver."""
ANSWERS: dict[Any, Any] = {
    torch.Tensor.device.__get__: DEVICE,
    torch.Tensor.is_cuda.__get__: True,  # type: ignore[attr-defined]
    torch.Tensor.is_cpu.__get__: False,  # type: ignore[attr-defined]
    torch.Tensor.get_device: 0,
}
_MOVES = (torch.Tensor.to, torch.Tensor.cuda, torch.Tensor.cpu, torch.Tensor.type_as)
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)
_ONE_DEVICE = frozenset(
    [
        "addmm",
        "allclose",
        "baddbmm",
        "bmm",
        "cat",
        "concat",
        "conv1d",
        "conv2d",
        "conv3d",
        "cross_entropy",
        "dot",
        "einsum",
        "embedding",
        "equal",
        "gather",
        "group_norm",
        "index_add",
        "index_select",
        "isclose",
        "layer_norm",
        "linear",
        "masked_fill",
        "matmul",
        "mm",
        "mse_loss",
        "mv",
        "outer",
        "rms_norm",
        "scaled_dot_product_attention",
        "scatter",
        "scatter_add",
        "stack",
        "truediv",
        "floordiv",
        "mod",
        "and",
        "or",
        "xor",
    ]
)
"""With torch's pointwise operations, those that are checked for tensors on both sides."""
_pinned: weakref.WeakSet[Any] = weakref.WeakSet()


def is_cuda(device: Any) -> bool:
    """Whether `device` names the stand-in. Raises for a second GPU, as CUDA does."""
    if isinstance(device, str) and device.startswith("cuda"):
        device = torch.device(device)
    if type(device) is int:
        device = torch.device("cuda", device)
    if not isinstance(device, torch.device) or device.type != "cuda":
        return False
    if device.index:
        raise RuntimeError(
            f"CUDA error: invalid device ordinal. Tilewise stands in for cuda:0, not {device}."
        )
    return True


class Placement(TorchFunctionMode):
    """Sees each call of torch's API. Torch turns it off during the call, so what runs inside sees the CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = dict(kwargs or {})
        if torch.compiler.is_compiling() or not stand_in.devices:
            return func(*args, **kwargs)
        if func in ANSWERS:
            told = stand_in.holds(args[0]) and stand_in.is_told(sys._getframe(1), _IN_TORCH)
            return ANSWERS[func] if told else func(*args, **kwargs)
        if func in _MOVES:
            # For a toolchain the tensor is on the CPU already, and `cpu()` must give its own memory.
            stays = func is torch.Tensor.cpu and not stand_in.is_told(sys._getframe(1), ("torch",))
            return func(*args, **kwargs) if stays else _move(func, args, kwargs)
        if func in (torch.device, torch._C._nn._parse_to) and args and type(args[0]) is int:
            return func(torch.device("cuda", args[0]), *args[1:], **kwargs)
        if func is torch.Tensor.is_pinned:
            return stand_in.storage_of(args[0]) in _pinned
        if func is torch.Tensor.pin_memory or kwargs.pop("pin_memory", False):
            result = args[0].clone() if func is torch.Tensor.pin_memory else func(*args, **kwargs)
            _pinned.add(stand_in.storage_of(result))
            return result
        if func in default_device._device_constructors():
            return _create(func, args, kwargs)
        if kwargs.get("device") is not None and func is not torch._C._nn._parse_to:
            return _place(func, args, kwargs)
        tensors = _tensors((*args, *kwargs.values())) if stand_in.devices[0].sizes else []
        elsewhere = [one for one in tensors if not stand_in.holds(one)]
        if len(elsewhere) == len(tensors):
            return func(*args, **kwargs)
        refusal = _refusal(func, kwargs, elsewhere) if stand_in.is_strict() else None
        if refusal and stand_in.is_told(sys._getframe(1), _IN_TORCH):
            raise refusal
        result = self._call(func, args, kwargs, tensors)
        adopt_results(result, elsewhere)
        return result

    def _call(
        self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], tensors: list[torch.Tensor]
    ) -> Any:
        __tracebackhide__ = True
        if func is torch.Tensor.__repr__:
            with self:
                return torch._tensor_str._str(*args, **kwargs)
        if func is torch.Tensor.__format__ and args[0].ndim and not args[1]:
            return self._call(torch.Tensor.__repr__, args[:1], {}, tensors)
        if func is torch.Tensor.type and len(args) == 1 and not kwargs:
            return func(*args).replace("torch.", "torch.cuda.")
        if func is torch.nn.functional.scaled_dot_product_attention:
            # The back end that the reader chose may exist only on a GPU.
            with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
                return precision.call(func, args, kwargs, tensors)
        if func is torch.Tensor.register_hook:
            return func(args[0], lambda gradient: args[1](stand_in.adopt(gradient)))
        if isinstance(func, torch._ops.OpOverloadPacket):
            name = torch._C._jit_resolve_packet(func._qualified_op_name, *args, **kwargs)
            func = getattr(func, name or "default") if "aten::" not in func._qualified_op_name else func
        if isinstance(func, torch._ops.OpOverload) and not torch._library.utils.is_builtin(func):
            # The reader's own operator. Its CUDA version runs, and it too must see the stand-in.
            with self:
                return func.redispatch(_keys_on_cuda(func, tensors[0]), *args, **kwargs)
        return precision.call(func, args, kwargs, tensors)


def adopt_results(results: Any, elsewhere: Sequence[torch.Tensor]) -> None:
    """Puts a call's results on the stand-in, but for views of those of its arguments that are `elsewhere`."""
    for storage in map(stand_in.storage_of, _tensors([results])):
        if all(storage is not stand_in.storage_of(one) for one in elsewhere):
            stand_in.adopt_storage(storage)


def _keys_on_cuda(operator: Any, tensor: torch.Tensor) -> Any:
    """Returns the dispatch keys that a call would have on a GPU, less those that would only pass it on."""
    core = torch._C
    keys = core.DispatchKeySet(core.DispatchKey.CUDA) | core._dispatch_keys(tensor)
    keys = (keys | core._dispatch_tls_local_include_set()) - core._dispatch_tls_local_exclude_set()
    for name in ("BackendSelect", "ADInplaceOrView", "AutocastCPU"):
        if not operator.has_kernel_for_dispatch_key(key := getattr(core.DispatchKey, name)):
            keys = keys.remove(key)
    return keys


def _tensors(values: Iterable[Any]) -> list[torch.Tensor]:
    nested = (value if isinstance(value, list | tuple) else (value,) for value in values)
    return [one for group in nested for one in group if isinstance(one, torch.Tensor)]


@functools.cache
def _needs_one_device(name: str) -> bool:
    if name.startswith("__"):  # An operator: `__radd__` and `__iadd__` are `add`.
        return any(map(_needs_one_device, (name[2:-2], name[3:-2])))
    name = name.removesuffix("_")
    operator = getattr(torch.ops.aten, name, None) if name else None
    overloads = operator.overloads() if isinstance(operator, torch._ops.OpOverloadPacket) else ()
    pointwise = any(torch.Tag.pointwise in getattr(operator, one).tags for one in overloads)
    return name in _ONE_DEVICE or (pointwise and name != "copy")


def _refusal(func: Any, kwargs: dict[str, Any], elsewhere: list[torch.Tensor]) -> Exception | None:
    """Returns the error that a GPU gives for this call, which has a tensor on it, if there is one."""
    name = getattr(func, "__name__", "")
    if name in ("numpy", "__array__") and not kwargs.get("force"):
        return TypeError("A tensor on cuda:0 cannot be converted to NumPy. Copy it with .cpu() first.")
    # A scalar on the CPU may go anywhere. A gradient has no side until the reader's code is handed it.
    mixed = any(one.ndim and one.numel() and one.is_cpu for one in elsewhere)
    if mixed and torch._C._current_graph_task_id() < 0 and _needs_one_device(name):
        where = "some on cuda:0 and some on cpu"
        return RuntimeError(f"Expected all tensors to be on the same device, but {name} got {where}.")
    return None


def _create(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    if kwargs.get("device") is None:
        if func in _FROM_DATA and args and stand_in.holds(args[0]):
            kwargs["device"] = DEVICE
        elif is_cuda(default_device.CURRENT_DEVICE):
            told = stand_in.is_told(sys._getframe(2), ("torch",))
            kwargs["device"] = DEVICE if told else "cpu"
    return func(*args, **kwargs) if kwargs.get("device") is None else _place(func, args, kwargs)


def _place(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Calls a function that is told the device of its result."""
    __tracebackhide__ = True
    if func is torch.device:
        return func(*args, **kwargs)
    if to_card := is_cuda(kwargs["device"]):
        kwargs["device"] = "cpu"
    result = func(*args, **kwargs)
    if not isinstance(result, torch.Tensor):
        return result
    if func in (torch.as_tensor, torch.asarray) and args and to_card != stand_in.holds(args[0]):
        result = result.clone()  # They share their argument's memory where they can.
    return stand_in.adopt(result) if to_card else result


def _move(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    tensor, *rest = args
    if func is torch.Tensor.cuda or func is torch.Tensor.cpu:
        given = rest[0] if rest else kwargs.get("device")
        target = "cpu" if func is torch.Tensor.cpu else DEVICE if given is None else given
        rest, kwargs = [target], {"memory_format": kwargs.get("memory_format", torch.preserve_format)}
    elif func is torch.Tensor.type_as:
        rest, kwargs = [*rest, *kwargs.values()], {}
    elif "device" in kwargs and not rest:
        rest = [kwargs.pop("device")]
    target, was_on_card = rest[0] if rest else None, stand_in.holds(tensor)
    if isinstance(target, torch.Tensor):
        to_card = stand_in.holds(target)
    elif isinstance(target, str | int | torch.device):
        to_card = is_cuda(target)
        rest[0] = "cpu" if to_card else target
    else:
        to_card = was_on_card
    result = tensor.to(*rest, **kwargs)
    if to_card != was_on_card and result is tensor:
        result = tensor.to(tensor.dtype, copy=True)
    if to_card != was_on_card and result.grad_fn is not None:
        # The gradient crosses too, so no storage is ever on both sides.
        result.grad_fn.register_hook(lambda gradients, _: tuple(map(_copy_to_cpu, gradients)))
    return stand_in.adopt(result) if to_card else result


def _copy_to_cpu(gradient: torch.Tensor | None) -> torch.Tensor | None:
    with torch._C.DisableTorchFunction():
        return None if gradient is None else gradient.clone()
