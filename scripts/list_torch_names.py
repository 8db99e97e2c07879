"""Writes PyTorch's public names for `tilewise.numpy_torch`, which tells a misspelt name from one it lacks."""

import json
import pkgutil

import torch

from tilewise.numpy_torch.namespace import REAL_NAMES


def public_names() -> dict[str, list[str]]:
    """Returns the names in each place. Some of torch's modules are there only once they are imported."""
    modules = [module.name for module in pkgutil.iter_modules(torch.__path__)]
    found = {
        "torch": [*dir(torch), *modules],
        "torch.Tensor": dir(torch.Tensor),
        "torch.nn.functional": dir(torch.nn.functional),
    }
    return {
        place: sorted({one for one in names if not one.startswith("_")}) for place, names in found.items()
    }


if __name__ == "__main__":
    REAL_NAMES.write_text(json.dumps(public_names()) + "\n", "utf-8")
