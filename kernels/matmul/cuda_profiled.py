"""A program for Nsight Compute to watch: each fp32 version in CUDA, and then cuBLAS, once each."""

from functools import partial

import torch
from tilewise.kernels.matmul.spec import FP32_VERSIONS

from tilewise.bench.catalog import Kernel

NAMES = (*FP32_VERSIONS, "cuBLAS")

if __name__ == "__main__":
    a, b = torch.randn(2, 4096, 4096, device="cuda")
    launchers = [*(Kernel("matmul", "cuda", version).load() for version in FP32_VERSIONS), torch.matmul]
    calls = [partial(launcher, a, b) for launcher in launchers]
    for call in calls:
        call()
    with torch.cuda.profiler.profile():
        for call in calls:
            call()
        torch.cuda.synchronize()
