"""`tilewise.setup()`, the first call of every chapter."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from tilewise.core import languages, stand_in
from tilewise.core.places import ipython_shell

if TYPE_CHECKING:
    import torch


def setup() -> torch.device:
    """Picks the GPU or the emulator, says which and why, and returns the device to put tensors on.

    Call it before `import triton`. `TILEWISE_BACKEND=emulator` or `gpu` overrides the choice.
    """
    import torch

    backend = languages.default().activate()
    if shell := ipython_shell():
        shell.extension_manager.load_extension("tilewise")
    if backend.gpu:
        print(f"Kernels run on the GPU: {backend.reason}, with Triton {sys.modules['triton'].__version__}.")
    else:
        print(f"Kernels run on Tilewise's emulator, on the CPU, because {backend.reason}.")
    return torch.device("cuda" if stand_in.is_active() else backend.device)
