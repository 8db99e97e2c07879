"""Triton's adapter."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

from tilewise.core import languages
from tilewise.core.backend import Backend
from tilewise.core.execution import Answer, Form
from tilewise.core.language import Feature, Language
from tilewise.core.python_syntax import PYTHON
from tilewise.core.references import refers_to


class Triton(Language):
    """Kernels run on the GPU, or on the emulator in Triton's place."""

    name, title, syntax, cpu_name = "triton", "Triton", PYTHON, "the emulator"
    features = frozenset(Feature) - {Feature.CYCLES}

    def activate(self) -> Backend:
        # Fusing a * b + c is every supported release's default, but 3.9 warns unless it is asked for.
        os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
        languages.install_hooks()  # Python source is taken for Triton, but may import another toolchain.
        if (backend := self.backend()).gpu:
            importlib.import_module("triton")
        else:
            from tilewise.emulator import triton_shim

            triton_shim.install()
        return backend

    def recognises(self, solve: Any) -> bool:
        return refers_to(solve, "triton", "tilewise.emulator")

    def bind(self, solve: Any, forms: Sequence[Form]) -> Answer:
        from tilewise.triton import judging

        # On a GPU machine even an emulated answer gets GPU tensors, which its launcher may insist on.
        return judging.bind(solve, forms, self.backend().device)


LANGUAGE = Triton()
