"""The common functions of `torch.nn.functional`: activations, softmax, norms, attention and losses."""

import contextlib
import enum
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.numpy_torch import devices, dtypes, layout
from tilewise.numpy_torch.dtypes import Array, Kind
from tilewise.numpy_torch.exports import NAMES, both, function, functional, special
from tilewise.numpy_torch.missing import needs_pytorch
from tilewise.numpy_torch.modes import Operator, operator
from tilewise.numpy_torch.ops import copies, indexing, pointwise, products, reductions, views
from tilewise.numpy_torch.ops.broadcasting import arithmetic_type, elementwise, in_fp64
from tilewise.numpy_torch.tensor import Tensor, computed, device_of, values, wide


def _activation(name: str, formula: Callable[..., Array], fused: bool = False) -> Operator:
    def run(input: Tensor, *settings: Any) -> Tensor:
        common = arithmetic_type(name, input, least=Kind.FLOAT)
        return elementwise(in_fp64(lambda x: formula(x, *settings)), input, common=common)

    return Operator(name, run, pointwise=True, fused=fused)


def _apply(run: Operator, inplace: bool, *args: Any) -> Tensor:
    return (run.in_place() if inplace else run)(*args)


def _gelu_formula(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return 0.5 * x * (1 + pointwise.erf(x * math.sqrt(0.5)))


_gelu = _activation("gelu", _gelu_formula)
_silu = _activation("silu", lambda x: x / (1 + np.exp(-x)))
_mish = _activation("mish", lambda x: x * np.tanh(np.log1p(np.exp(x))))
_elu = _activation("elu", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)))
_leaky_relu = _activation("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x))
_softplus = _activation("softplus", lambda x, b, most: np.where(b * x > most, x, np.log1p(np.exp(b * x)) / b))
_log_sigmoid = _activation(
    "log_sigmoid", lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))), fused=True
)
functional("sigmoid")(pointwise.UNARY["sigmoid"])
functional("tanh")(pointwise.UNARY["tanh"])


@functional("gelu")
def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    return _gelu(input, approximate)


@functional("relu")
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _apply(pointwise.UNARY["relu"], inplace, input)


@functional("silu")
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _apply(_silu, inplace, input)


@functional("mish")
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return _apply(_mish, inplace, input)


@functional("elu")
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _apply(_elu, inplace, input, alpha)


@functional("leaky_relu")
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _apply(_leaky_relu, inplace, input, negative_slope)


@functional("softplus")
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return _softplus(input, beta, threshold)


@functional("logsigmoid")
def logsigmoid(input: Tensor) -> Tensor:
    return _log_sigmoid(copies.contiguous(input))


def _shifted(x: Array, dim: int) -> Array:
    return x - np.max(x, dim, keepdims=True)


def _softmax(x: Array, dim: int) -> Array:
    np.exp(exps := _shifted(x, dim), out=exps)  # In place, since a browser has little memory.
    return np.divide(exps, np.sum(exps, dim, keepdims=True), out=exps)


def _log_softmax(x: Array, dim: int) -> Array:
    shifted = _shifted(x, dim)
    return shifted - np.log(np.sum(np.exp(shifted), dim, keepdims=True))


def _export_softmax(name: str, formula: Callable[[Array, int], Array]) -> None:
    @operator(f"_{name}")
    def run(input: Tensor, dim: int) -> Tensor:
        kind, at = arithmetic_type(name, input, least=Kind.FLOAT), layout.axis(dim, input.ndim)
        return computed(
            input.shape,
            kind,
            device_of(input),
            lambda: formula(np.atleast_1d(wide(input)), at).reshape(input.shape),
        )

    def converting(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
        return run(copies.to(input, dtype=dtype), dim)

    def guessing(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
        return converting(input, int(input.ndim not in (0, 1, 3)) if dim is None else dim, dtype)

    special(name)(both(name)(converting))
    functional(name)(guessing)


_export_softmax("softmax", _softmax)
_export_softmax("log_softmax", _log_softmax)


@function("_softmax_backward_data")
@operator("_softmax_backward_data")
def _softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: dtypes.dtype
) -> Tensor:
    def compute() -> Array:
        dy, y = wide(grad_output), wide(output)
        return y * (dy - np.sum(dy * y, dim, keepdims=True))

    return computed(output.shape, input_dtype, device_of(grad_output, output), compute)


NAMES["torch.ops.aten._softmax_backward_data"] = NAMES["torch._softmax_backward_data"]


def _normalized_axes(name: str, input: Tensor, shape: Any, **parameters: Tensor | None) -> layout.Shape:
    shape = layout.integers(shape)
    arithmetic_type(name, input, least=Kind.FLOAT)
    for label, one in parameters.items():
        if one is not None and one.shape != shape:
            raise RuntimeError(
                f"Expected {label} to be of same shape as normalized_shape, but got {label} of shape "
                f"{list(one.shape)} and normalized_shape = {list(shape)}"
            )
        if one is not None and one.dtype is not input.dtype:
            raise needs_pytorch(f"{name} with a {label} of another dtype than its input")
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape [*, "
            f"{', '.join(map(str, shape))}], "
            f"but got input of size{list(input.shape)}"
        )
    return tuple(range(input.ndim - len(shape), input.ndim))


def _scaled(x: Array, weight: Tensor | None, bias: Tensor | None = None) -> Array:
    x = x if weight is None else x * values(weight)
    return x if bias is None else x + values(bias)


@operator("native_layer_norm")
def _native_layer_norm(input: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    axes = _normalized_axes("layer_norm", input, shape, weight=weight, bias=bias)

    def rstd(axes: layout.Shape) -> Array:
        return np.expand_dims(1 / np.sqrt(reductions.variance(wide(input), axes, 0) + eps), axes)

    def compute() -> Array:
        x = wide(input)
        return _scaled((x - x.mean(axes, keepdims=True)) * rstd(axes), weight, bias)

    result = computed(input.shape, input.dtype, device_of(input), compute)
    return (
        result,
        reductions.mean(input, axes, True),
        reductions.reduced(input, axes, True, input.dtype, rstd),
    )


@function("layer_norm")
@functional("layer_norm")
def layer_norm(
    input: Tensor, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    return _native_layer_norm(input, normalized_shape, weight, bias, eps)[0]


@function("rms_norm")
@functional("rms_norm")
@operator("rms_norm", fused=True)
def rms_norm(input: Tensor, normalized_shape: Any, weight: Any = None, eps: float | None = None) -> Tensor:
    axes = _normalized_axes("rms_norm", input, normalized_shape, weight=weight)
    added = dtypes.finfo(dtypes.promote_types(input.dtype, dtypes.float32)).eps if eps is None else eps

    def compute(x: Array) -> Array:
        return _scaled(x / np.sqrt((x * x).mean(axes, keepdims=True) + added), weight)

    return computed(input.shape, input.dtype, device_of(input), lambda: compute(wide(input)))


@functional("normalize")
def normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    length = pointwise.clamp_min(reductions.norm(input, p, dim, keepdim=True), eps)
    return pointwise.div(input, views.expand_as(length, input))


class SDPBackend(enum.Enum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


def sdpa_kernel(backends: Any, set_priority: bool = False) -> contextlib.AbstractContextManager[None]:
    chosen = set(backends if isinstance(backends, list) else [backends])
    if not chosen & {SDPBackend.MATH, SDPBackend.FLASH_ATTENTION}:
        raise needs_pytorch("A back end of attention for GPUs")
    return contextlib.nullcontext()


NAMES.update({"torch.nn.attention.SDPBackend": SDPBackend, "torch.nn.attention.sdpa_kernel": sdpa_kernel})


@functional("scaled_dot_product_attention")
@operator("scaled_dot_product_attention", fused=True)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p or (is_causal and attn_mask is not None):
        raise needs_pytorch("scaled_dot_product_attention with dropout, or with two masks,")
    if not (query.dtype is key.dtype is value.dtype and query.is_floating_point()):
        raise RuntimeError("Expected query, key, and value to have the same floating-point dtype")
    if enable_gqa:
        key, value = (one.repeat_interleave(query.size(-3) // one.size(-3), -3) for one in (key, value))
    if min(query.ndim, key.ndim, value.ndim) < 2 or key.shape[-2:] != (value.shape[-2], query.shape[-1]):
        raise RuntimeError(
            f"Attention cannot combine {list(query.shape)}, {list(key.shape)} and {list(value.shape)}"
        )
    shape = (
        *layout.broadcast(*(one.shape[:-2] for one in (query, key, value))),
        query.shape[-2],
        value.shape[-1],
    )

    def compute() -> Array:
        scores = products.multiplied(wide(query), wide(key).swapaxes(-1, -2))
        scores *= query.shape[-1] ** -0.5 if scale is None else scale
        if is_causal:
            scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
        elif attn_mask is not None:
            mask = values(views.expand(attn_mask, scores.shape))
            scores = np.where(mask, scores, -np.inf) if attn_mask.dtype is dtypes.boolean else scores + mask
        sees_nothing = np.all(scores == -np.inf, -1, keepdims=True)
        return products.multiplied(np.where(sees_nothing, 0, _softmax(scores, -1)), wide(value))

    is_flash = query.ndim == 4 and shape == query.shape and query._strides[-1] == 1
    strides = layout.preserved_strides(query.shape, query._strides) if is_flash else None
    return computed(shape, query.dtype, device_of(query, key, value), compute, strides)


def _reduced_loss(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return (
        losses
        if reduction == "none"
        else (reductions.mean if reduction == "mean" else reductions.total)(losses)
    )


@functional("mse_loss")
@operator("mse_loss")
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    arithmetic_type("mse", input, target, least=Kind.FLOAT)
    return _reduced_loss(pointwise.square(pointwise.sub(input, target)), reduction)


@functional("cross_entropy")
@operator("cross_entropy", fused=True)
def cross_entropy(
    input: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: str = "mean", **others: Any
) -> Tensor:
    if others or input.ndim != 2 or target.shape != input.shape[:1] or target.dtype is not dtypes.int64:
        raise needs_pytorch("cross_entropy, other than of a matrix of scores and a vector of classes,")
    counted = target.ne(ignore_index)
    classes = target.mul(counted)
    if ((classes < 0) | (classes >= input.shape[1])).any():
        raise IndexError("Target is out of bounds.")
    losses = -indexing.gather(input.log_softmax(1), 1, views.unsqueeze(classes, 1))
    losses = pointwise.choose(counted, views.squeeze(losses, 1), 0)
    return losses.sum() / counted.sum() if reduction == "mean" else _reduced_loss(losses, reduction)


@functional("one_hot")
@operator("one_hot", fused=True)
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    if input.dtype is not dtypes.int64:
        raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor.")
    if ((classes := values(input)) < 0).any():
        raise RuntimeError("Class values must be non-negative.")
    count = int(classes.max()) + 1 if num_classes == -1 else num_classes
    if (classes >= count).any():
        raise RuntimeError("Class values must be smaller than num_classes.")
    return computed(
        (*input.shape, count), dtypes.int64, devices.CPU, lambda: classes[..., None] == np.arange(count)
    )


@functional("embedding")
@operator("embedding")
def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    rows = indexing.index_select(weight, 0, copies.reshape(input, -1))
    return views.detach(views.view(rows, (*input.shape, weight.shape[1])))
