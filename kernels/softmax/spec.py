"""Softmax over the last dimension of an fp32, fp16 or bf16 tensor."""

import torch

from tilewise.bench.spec import Case, Spec, Tolerance, compiled

TIMED_ELEMENTS = 2**25
"""Every timed case has about this many, so the sweep changes the shape and not the bytes."""
MAX_COLUMNS = {"triton_1_row": 32_768, "triton_3_tile": 32_768, "triton_4_split": 2**24}


def formula(x: torch.Tensor) -> torch.Tensor:
    """Softmax over the last dimension, one PyTorch operation at a time."""
    exps = torch.exp(x - x.amax(-1, keepdim=True))
    return exps / exps.sum(-1, keepdim=True)


def builtin(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


def tolerance(case: Case) -> Tolerance:
    """A few dozen fp32 roundings for the sum, then one to the output's dtype.

    An error in an exponent is a relative error in the result, and grows with the distance below the row's
    maximum. Past a distance of 88 the result is below fp32's normal numbers, which a GPU may flush to zero.
    """
    fp32, out = torch.finfo(torch.float32), torch.finfo(case.dtype)
    distance = min(12 * case.scale, 88)
    return Tolerance(
        relative=(32 + 2 * distance) * fp32.eps + out.eps,
        absolute=2 * fp32.smallest_normal + out.smallest_normal * out.eps,
    )


CHECKS = (
    Case((1, 1)),
    Case((3, 1024)),
    Case((3, 1025)),
    Case((0, 77)),
    Case((77,)),
    Case((3, 1025), values="negative"),
    Case((3, 1025), values="large"),
    Case((5, 77), layout="transposed"),
    Case((2, 40_001)),
    Case((37, 77), torch.float16),
    Case((37, 77), torch.float16, values="large"),
    Case((2, 19, 77), torch.bfloat16),
)

SPEC = Spec(
    inputs=lambda case, generator: (case.random(generator),),
    reference=builtin,
    tolerance=tolerance,
    flops=lambda case: 5 * case.elements,  # The formula's operations, with exp as one.
    bytes_moved=lambda case: 2 * case.elements * case.dtype.itemsize,
    checks=CHECKS,
    timed_case=lambda n_cols: Case((max(round(TIMED_ELEMENTS / n_cols), 1), n_cols), torch.float16),
    sweep=(32, 256, 4096, 32_768, 131_072, 2**20),
    extra_sizes=(4097,),
    headline=4096,
    peer_name="torch.softmax",
    peer=builtin,
    rivals=compiled(builtin),
    # Unchecked, since it rounds every intermediate to fp16.
    yardsticks={"eager formula": lambda: formula},
    handles=lambda name, case: case.shape[-1] <= MAX_COLUMNS.get(name, 2**30),
    size_label="columns",
)
