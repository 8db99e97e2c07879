"""The part of PyTorch that the course uses, on NumPy, for a browser. Anything else raises `NeedsPyTorch`."""

import sys

from tilewise.numpy_torch.missing import NeedsPyTorch

__all__ = ["NeedsPyTorch", "install", "is_installed", "provides"]


def install() -> None:
    """Makes `import torch` give this package. Raises RuntimeError if the real one is loaded already."""
    from tilewise.numpy_torch import namespace

    if is_installed():
        return
    if sys.modules.get("torch") is not None:
        raise RuntimeError("PyTorch has been imported already, so nothing can take its place.")
    sys.modules.update(namespace.modules())
    sys.meta_path.insert(0, namespace.MissingModules())


def is_installed() -> bool:
    """Whether `import torch` gives this package."""
    return getattr(sys.modules.get("torch"), "__version__", "").endswith("+numpy")


def provides(name: str) -> bool:
    """Whether a name such as `torch.nn.functional.gelu` or `torch.Tensor.sum` works without PyTorch."""
    from tilewise.numpy_torch import namespace

    return namespace.provides(name)
