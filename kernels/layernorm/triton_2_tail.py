"""LayerNorm that holds a row as a full block and a short tail, so that an odd width adds little padding."""

import torch
import triton
import triton.language as tl


@triton.jit
def layernorm_tail_kernel(
    x_ptr, weight_ptr, bias_ptr, y_ptr, mean_ptr, rstd_ptr, n_cols, eps,
    BLOCK_SIZE: tl.constexpr, TAIL_SIZE: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0).to(tl.int64)  # row * n_cols may pass 2**31.
    x_ptr, y_ptr = x_ptr + row * n_cols, y_ptr + row * n_cols
    cols, tail_cols = tl.arange(0, BLOCK_SIZE), BLOCK_SIZE + tl.arange(0, TAIL_SIZE)
    mask = tail_cols < n_cols  # Only the tail needs one.
    x = tl.load(x_ptr + cols).to(tl.float32)
    tail = tl.load(x_ptr + tail_cols, mask=mask, other=0.0).to(tl.float32)
    mean = (tl.sum(x, axis=0) + tl.sum(tail, axis=0)) / n_cols
    x, tail = x - mean, tl.where(mask, tail - mean, 0.0)
    rstd = tl.rsqrt((tl.sum(x * x, axis=0) + tl.sum(tail * tail, axis=0)) / n_cols + eps)
    tl.store(y_ptr + cols, x * rstd * tl.load(weight_ptr + cols) + tl.load(bias_ptr + cols))
    weight, bias = tl.load(weight_ptr + tail_cols, mask=mask), tl.load(bias_ptr + tail_cols, mask=mask)
    tl.store(y_ptr + tail_cols, tail * rstd * weight + bias, mask=mask)
    tl.store(mean_ptr + row, mean)
    tl.store(rstd_ptr + row, rstd)


def check_inputs(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float) -> None:
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"layernorm takes fp32, fp16 or bf16, not {x.dtype}")
    if x.ndim == 0 or not 1 <= x.shape[-1] <= 16_384:
        raise ValueError(f"layernorm takes rows of 1 to 16,384 columns, not the shape {tuple(x.shape)}")
    if x.numel() // x.shape[-1] >= 2**31:
        raise ValueError("a grid holds fewer than 2**31 programs, and each row needs one")
    if any((t.shape, t.dtype, t.device) != (x.shape[-1:], x.dtype, x.device) for t in (weight, bias)):
        raise ValueError(f"weight and bias must be {x.dtype} vectors of length {x.shape[-1]}, on {x.device}")
    if not eps >= 0:
        raise ValueError(f"eps must be zero or more, not {eps}")
    if torch.is_grad_enabled() and any(t.requires_grad for t in (x, weight, bias)):
        raise ValueError("autograd cannot see this launcher: use the operator, or torch.no_grad()")


def layernorm_forward(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The result, then the mean and rstd of each row, in fp32."""
    check_inputs(x, weight, bias, eps)
    x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
    y = x.new_empty(x.shape)
    mean, rstd = (x.new_empty(x.shape[:-1], dtype=torch.float32) for _ in range(2))
    n_rows, n_cols = mean.numel(), x.shape[-1]
    block_size = triton.next_power_of_2(n_cols + 1) // 2  # The largest power of two that the row fills.
    tail_size = triton.next_power_of_2(max(n_cols - block_size, 1))
    warps = min(max(block_size // 512, 1), 16)
    if n_rows > 0:
        layernorm_tail_kernel[(n_rows,)](
            x, weight, bias, y, mean, rstd, n_cols, float(eps), block_size, tail_size, num_warps=warps
        )
    return y, mean, rstd


def layernorm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5) -> torch.Tensor:
    return layernorm_forward(x, weight, bias, eps)[0]
