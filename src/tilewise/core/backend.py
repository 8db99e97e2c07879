"""Chooses between the GPU and the CPU. Every language, the judge and the benchmark ask here."""

import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tilewise.core.front_end import FRONT_END

OLDEST_CAPABILITY = (7, 0)
TESTED_TORCH = "2.13.0"
_CUDA_BUILDS = {"12.6": range(70, 75), "13.0": range(75, 130)}
"""Which build of that release to install, by the card's compute capability."""


@dataclass(frozen=True)
class Backend:
    """Where kernels run."""

    gpu: bool
    reason: str
    """The GPU's name, or why there is none to use."""
    missing: str = ""
    """What must be installed, such as `nvcc`, when that alone keeps a GPU from being used."""
    advice: str = ""
    """A sentence on how to make the GPU usable, where the reason has no room for it."""

    @property
    def device(self) -> str:
        """Torch's name for where the tensors go."""
        return "cuda" if self.gpu else "cpu"


def has_real_triton() -> bool:
    """Whether `import triton` would give the real one."""
    loaded = sys.modules.get("triton")
    try:
        return loaded.__name__ == "triton" if loaded else importlib.util.find_spec("triton") is not None
    except (ImportError, ValueError):
        return False


def probe() -> Backend:
    """Finds whether this machine has a GPU that the course can use, whatever `TILEWISE_BACKEND` says."""
    import torch

    if FRONT_END.get():
        return Backend(False, "Python in the page has no GPU")
    if not torch.cuda.is_available():
        cpu_build = torch.version.cuda is None and torch.version.hip is None
        return Backend(
            False, "this build of PyTorch has no GPU support" if cpu_build else "PyTorch sees no GPU"
        )
    name = torch.cuda.get_device_name()
    if torch.cuda.get_device_capability() < OLDEST_CAPABILITY:
        return Backend(False, f"the {name} is too old for Triton")
    if refusal := _check_build():
        return refusal
    if getattr(sys.modules.get("triton"), "__name__", "triton") != "triton":
        return Backend(False, "the emulator has already taken Triton's place (restart Python to change that)")
    if not has_real_triton():
        return Backend(False, f"there is a {name}, but Triton is not installed", "Triton")
    return Backend(True, name)


def torch_can_use_gpu() -> bool:
    """Whether torch's own operations run on a GPU here, whatever Triton can do."""
    import torch

    return torch.cuda.is_available() and _check_build() is None


def _check_build() -> Backend | None:
    """Returns the reason, if torch sees a card but would fail at its first kernel there."""
    import torch

    return (_check_rocm_build if torch.version.hip else _check_cuda_build)(torch.cuda.get_device_name())


def _check_cuda_build(name: str) -> Backend | None:
    import torch

    major, minor = torch.cuda.get_device_capability()
    if _has_code_for(arch := 10 * major + minor, torch.cuda.get_arch_list()):
        return None
    problem = f"this build of PyTorch has no kernels for the {name} (compute capability {major}.{minor})"
    for cuda, cards in _CUDA_BUILDS.items():
        if arch in cards:
            index = f"https://download.pytorch.org/whl/cu{cuda.replace('.', '')}"
            advice = f"Run `pip install --force-reinstall torch=={TESTED_TORCH} --index-url {index}`."
            return Backend(False, f"{problem}; install its build for CUDA {cuda}", advice=advice)
    advice = "Choose the newest CUDA build at https://pytorch.org/get-started/locally/."
    return Backend(False, f"{problem}; install a newer PyTorch", advice=advice)


def _has_code_for(arch: int, targets: Sequence[str]) -> bool:
    """Whether a card runs code built for one of the `targets`. A list that cannot be read counts as yes.

    SASS (`sm_80`) also runs on later cards of the same major version, and PTX (`compute_80`) on every later
    card. The suffix `a` limits either to one capability, and `f` to one major version.
    """
    for target in targets:
        if not (match := re.fullmatch(r"(sm|compute)_(\d+)([af]?)", target)):
            return True
        kind, first, suffix = match[1], int(match[2]), match[3]
        crosses_majors = kind == "compute" and not suffix
        if arch == first or (
            arch > first and suffix != "a" and (crosses_majors or arch // 10 == first // 10)
        ):
            return True
    return not targets


def _check_rocm_build(name: str) -> Backend | None:
    """AMD's code is for one processor, such as `gfx942`, unless its target is generic."""
    import torch

    processor = torch.cuda.get_device_properties(torch.cuda.current_device()).gcnArchName.partition(":")[0]
    built = [target.partition(":")[0] for target in torch.cuda.get_arch_list()]
    if not built or processor in built or not all(re.fullmatch(r"gfx[0-9a-f]+", one) for one in built):
        return None
    problem = f"this build of PyTorch has no kernels for the {name} ({processor})"
    advice = f"This build is for {', '.join(built)}. See https://pytorch.org/get-started/locally/ for others."
    return Backend(False, f"{problem}; install a ROCm build that lists it", advice=advice)


def choose(
    find_missing: Callable[[], str] = lambda: "", find_gpu: Callable[[], Backend] | None = None
) -> Backend:
    """Chooses from the machine and `TILEWISE_BACKEND`.

    Args:
        find_missing: Names what a language needs on a GPU and lacks. It is called only if there is a GPU.
        find_gpu: Takes the place of `probe`, for work that needs neither torch nor Triton.
    """
    asked = os.environ.get("TILEWISE_BACKEND", "").strip().lower()
    if asked not in ("", "gpu", "emulator"):
        raise ValueError(f"TILEWISE_BACKEND is {asked!r}, but it must be 'gpu' or 'emulator', or unset.")
    if asked == "emulator":
        return Backend(False, "TILEWISE_BACKEND asks for it")
    found = (find_gpu or probe)()
    if asked == "gpu" and not found.gpu:
        raise RuntimeError(f"TILEWISE_BACKEND asks for the GPU, but {found.reason}. See `tilewise doctor`.")
    if found.gpu and (missing := find_missing()):
        return Backend(False, f"there is no {missing}", missing)
    return found
