"""The judge's core needs nothing but NumPy, so that a browser can load it."""

import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys

sys.modules.update(dict.fromkeys(["torch", "matplotlib", "psutil"]))  # Importing one now fails.

import tilewise
from tilewise.core import languages

TORCH_EDGES = {f"tilewise.judge.{name}" for name in ("problem", "gpu_check", "comparison", "verification")}
for package in (tilewise.core, tilewise.judge):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name not in TORCH_EDGES:
            importlib.import_module(module.name)
assert len(languages.available()) == 4
assert tilewise.threads.__name__ == "tilewise.threads" and tilewise.measurements and tilewise.gpus
assert "vector-add" in tilewise.exercises()
"""


def test_it_imports_without_torch_matplotlib_or_psutil():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
