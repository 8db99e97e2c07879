"""The dtypes in which a GPU works: under autocast, and inside operations on half-precision tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = frozenset(
    [
        "__matmul__",
        "__rmatmul__",
        "addbmm",
        "addmm",
        "addmv",
        "baddbmm",
        "bmm",
        "conv1d",
        "conv2d",
        "conv3d",
        "conv_transpose1d",
        "conv_transpose2d",
        "conv_transpose3d",
        "einsum",
        "linalg_matmul",
        "linalg_multi_dot",
        "linear",
        "matmul",
        "mm",
        "mv",
        "multi_head_attention_forward",
        "scaled_dot_product_attention",
    ]
)
_AUTOCAST_TO_HALF = _PRODUCTS | {"addr", "prelu"}
_AUTOCAST_TO_FLOAT = frozenset(
    [
        "__pow__",
        "__rdiv__",
        "__rpow__",
        "__rtruediv__",
        "acos",
        "asin",
        "binary_cross_entropy_with_logits",
        "cdist",
        "cosh",
        "cosine_similarity",
        "cross_entropy",
        "cumprod",
        "cumsum",
        "dist",
        "erfinv",
        "exp",
        "expm1",
        "group_norm",
        "huber_loss",
        "kl_div",
        "l1_loss",
        "layer_norm",
        "linalg_vector_norm",
        "log",
        "log10",
        "log1p",
        "log2",
        "log_softmax",
        "logsumexp",
        "mse_loss",
        "nll_loss",
        "norm",
        "normalize",
        "pdist",
        "pow",
        "prod",
        "reciprocal",
        "renorm",
        "rsqrt",
        "sinh",
        "smooth_l1_loss",
        "softmax",
        "softmin",
        "softplus",
        "sum",
        "tan",
    ]
)
_SUM_IN_FLOAT = _PRODUCTS | {"dot", "embedding", "group_norm", "layer_norm", "rms_norm", "tensordot"}
"""A GPU adds up in fp32 here, forward and backward. Torch's CPU code is less exact, or far slower."""


def call(
    func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], tensors: Sequence[torch.Tensor]
) -> Any:
    """Calls one of torch's functions on the stand-in. `tensors` are those among its arguments."""
    name = getattr(func, "__name__", "")
    if kwargs.get("out") is not None or kwargs.get("max_norm") is not None or kwargs.get("sparse"):
        return func(*args, **kwargs)
    floats = {one.dtype for one in tensors if one.is_floating_point()}
    if torch.is_autocast_enabled("cuda") and torch.float64 not in floats and kwargs.get("dtype") is None:
        if name in _AUTOCAST_TO_HALF:
            floats = {torch.get_autocast_dtype("cuda")}
        elif name in _AUTOCAST_TO_FLOAT:
            floats = {torch.float32}
        if name in _AUTOCAST_TO_HALF or name in _AUTOCAST_TO_FLOAT:
            args, kwargs = _cast((args, kwargs), *floats)
    if name not in _SUM_IN_FLOAT or len(floats) != 1 or (half := floats.pop()) not in _HALVES:
        return func(*args, **kwargs)
    if name == "embedding" and not (torch.is_grad_enabled() and any(one.requires_grad for one in tensors)):
        return func(*args, **kwargs)  # Only its backward pass adds anything up.
    args, kwargs = _cast((args, kwargs), torch.float32)
    wanted = kwargs.pop("out_dtype", half)
    return _cast(func(*args, **kwargs), wanted)


def _cast(tree: Any, dtype: torch.dtype) -> Any:
    return tree_map_only(torch.Tensor, lambda one: one.to(dtype) if one.is_floating_point() else one, tree)
