"""Triton's lines in `tilewise doctor`."""

from tilewise.core import doctor, languages
from tilewise.emulator.settings import default_target, nearest_release


def find_tools() -> dict[str, str]:
    """Returns Triton's version, or says that it is missing."""
    version = doctor.installed_version("triton", "triton-windows", "pytorch-triton")
    release = default_target().release
    if version and nearest_release(version) != release:
        version += ", which makes the listings; with no GPU the emulator follows {}.{}".format(*release)
    return {"Triton": version or "not installed; only a GPU needs it"}


def run_test(device: str) -> tuple[bool, str]:
    """Runs the book's first kernel with tensors on `device`. Returns whether it was right, and a sentence."""
    where = "the GPU" if languages.find("triton").activate().gpu else "the emulator"
    right, finding = doctor.try_add_kernel("triton_1_block.py", device)
    return right, f"Kernels run on {where}, {finding}."
