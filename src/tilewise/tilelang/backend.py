"""Says where TileLang kernels run: on the GPU, or on the model."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from tilewise.core import stand_in
from tilewise.core.front_end import FRONT_END
from tilewise.core.setup import setup as setup_course
from tilewise.tilelang import shim
from tilewise.tilelang.package import INSTALL, VERSION, installed

if TYPE_CHECKING:
    import torch


def find_missing() -> str:
    """Names what TileLang needs on a GPU and this machine lacks."""
    if not installed():
        return "TileLang"
    from tilewise.tilelang import real

    return "" if real.has_nvcc() else "nvcc"


def setup() -> torch.device:
    """Does what `tilewise.setup` does, imports TileLang or its stand-in, and says where its kernels run.

    A GPU that TileLang cannot use stays with Triton and CUDA. The model then copies tensors to the CPU.
    """
    device = setup_course()
    on_the_model = "on Tilewise's model, on the CPU"
    if not installed():
        if not sys.modules.get("tilelang"):
            shim.install()
        if FRONT_END.get():
            print("TileLang does not run in this page. Use the notebook for its cells.")
            return device
        print(
            f"TileLang is not installed, so its kernels run {on_the_model}, and the code that it generates "
            f"is shown from records. To get it: {INSTALL}, then restart Python."
        )
        return device
    from tilewise.tilelang import real

    real.be_quiet()
    version = sys.modules["tilelang"].__version__
    if device.type != "cuda" or stand_in.is_active():
        message = f"TileLang {version} is installed. With no GPU, its kernels run {on_the_model}."
    elif real.has_nvcc():
        message = f"TileLang {version} runs its kernels on the GPU."
    else:
        message = f"TileLang {version} finds no nvcc, so its kernels run {on_the_model}."
    if lacking := [
        title for target, title in (("sm_90", "CUDA"), ("ascend", "Ascend")) if not real.generates(target)
    ]:
        message += f" This build generates no {' or '.join(lacking)} code, so that is shown from records."
    if version.partition("+")[0] != VERSION:
        message += f" The book is written for {VERSION}: {INSTALL}."
    print(message)
    return device
