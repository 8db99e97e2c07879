"""A program for Nsight Compute to watch: version 4 and cuBLAS, once each, at 1,536 and at 2,048."""

from functools import partial

import torch
from tilewise.kernels.matmul.triton_4_persistent import matmul


def contestants():
    calls = {}
    for n in (1536, 2048):
        a, b = torch.randn(2, n, n, device="cuda", dtype=torch.float16)
        calls[f"{n:,}, version 4"] = partial(matmul, a, b)
        calls[f"{n:,}, cuBLAS"] = partial(torch.matmul, a, b)
    return calls


if __name__ == "__main__":
    calls = contestants().values()
    for call in calls:
        call()  # Compiles it.
    with torch.cuda.profiler.profile():
        for call in calls:
            call()
        torch.cuda.synchronize()
