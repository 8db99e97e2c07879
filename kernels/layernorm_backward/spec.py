"""LayerNorm's backward pass: the gradients of x, weight and bias, from dy and what the forward pass saved."""

import torch

from tilewise.bench.spec import Case, Spec, Tolerance, compiled

EPS = 1e-5


def inputs(case: Case, generator: torch.Generator) -> tuple[torch.Tensor, ...]:
    """dy, x, weight, mean and rstd. Only x has the case's values."""
    dy = Case(case.shape, case.dtype, layout=case.layout).random(generator)
    x = case.random(generator)
    weight = Case(case.shape[-1:], case.dtype).random(generator)
    wide = x.double()
    mean = wide.mean(-1)
    rstd = torch.rsqrt((wide - mean[..., None]).square().mean(-1) + EPS)
    return dy, x, weight, mean.float(), rstd.float()


def reference(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """The formula, with statistics of its own in place of the saved ones, which were rounded to fp32."""
    rows = x.reshape(-1, x.shape[-1])
    mean = rows.mean(-1)
    rstd = torch.rsqrt((rows - mean[:, None]).square().mean(-1) + EPS)
    dx, dweight, dbias = formula(dy.reshape(rows.shape), rows, weight, mean, rstd)
    return dx.reshape(x.shape), dweight, dbias


def formula(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """The three gradients of a matrix, one PyTorch operation at a time, in the statistics' dtype."""
    dy, x_hat = dy.to(mean.dtype), (x - mean[:, None]) * rstd[:, None]
    g = dy * weight
    dx = rstd[:, None] * (g - g.mean(-1, keepdim=True) - x_hat * (g * x_hat).mean(-1, keepdim=True))
    return tuple(t.to(x.dtype) for t in (dx, (dy * x_hat).sum(0), dy.sum(0)))


def builtin(
    dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """What autograd calls for F.layer_norm. It wants a bias only for its shape, so the weight stands in."""
    if x.is_cpu and x.dtype != mean.dtype:  # There, fp32 statistics go only with fp32 tensors.
        return tuple(t.to(x.dtype) for t in builtin(dy.float(), x.float(), weight.float(), mean, rstd))
    return torch.ops.aten.native_layer_norm_backward(
        dy, x, x.shape[-1:], mean[..., None], rstd[..., None], weight, weight, [True, True, True]
    )


def tolerance(case: Case) -> Tolerance:
    """fp32 roundings of terms that may cancel, then one to the output's dtype.

    A column's running sum is about √rows, and is rounded once for each row: an error of about rows × eps.
    A row of one element has no variance, so its rstd, which multiplies every error in dx, is 1 / √EPS.
    """
    fp32, out = torch.finfo(torch.float32), torch.finfo(case.dtype)
    n_cols = case.shape[-1]
    rstd = EPS**-0.5 if n_cols == 1 else 1
    return Tolerance(
        relative=16 * fp32.eps + out.eps, absolute=(128 * rstd + 4 * case.elements / n_cols) * fp32.eps
    )


def bytes_moved(case: Case) -> int:
    """dy, x and dx; weight and the two gradients like it; mean and rstd."""
    n_cols = case.shape[-1]
    return 3 * (case.elements + n_cols) * case.dtype.itemsize + 2 * 4 * (case.elements // n_cols)


CHECKS = (
    Case((1, 1)),
    Case((3, 1024)),
    Case((3, 1025)),
    Case((0, 77)),
    Case((3, 401, 77)),  # More rows than programs, and more partial sums than one tile holds.
    Case((3, 1025), values="negative"),
    Case((3, 1025), values="large"),
    Case((5, 77), layout="transposed"),
    Case((37, 77), torch.float16),
    Case((37, 77), torch.bfloat16),
)

SPEC = Spec(
    inputs=inputs,
    reference=reference,
    tolerance=tolerance,
    flops=lambda case: 13 * case.elements,
    bytes_moved=bytes_moved,
    checks=CHECKS,
    timed_case=lambda n_cols: Case((8192, n_cols), torch.float16),
    sweep=(256, 1024, 4096, 16_384),
    extra_sizes=(4097,),
    headline=4096,
    peer_name="PyTorch's backward",
    peer=builtin,
    recorded_rivals=compiled(formula),
    size_label="columns",
)
