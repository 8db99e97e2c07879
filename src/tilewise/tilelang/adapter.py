"""TileLang's adapter."""

from collections.abc import Sequence
from typing import Any

from tilewise.core.backend import Backend
from tilewise.core.execution import Answer, Form
from tilewise.core.failure import choose_form
from tilewise.core.language import CasePlan, Feature, Language
from tilewise.core.python_syntax import PYTHON
from tilewise.core.references import refers_to
from tilewise.tilelang import backend, hook


class TileLang(Language):
    """Kernels run on the GPU, or on the model. The judge uses the model."""

    name, title, syntax, cpu_name = "tilelang", "TileLang", PYTHON, "the model of TileLang"
    features = frozenset(Feature) - {Feature.CYCLES}
    plan = CasePlan(max_elements=2**18)

    def find_missing(self) -> str:
        return backend.find_missing()

    def activate(self) -> Backend:
        hook.install()
        return self.backend()

    def recognises(self, solve: Any) -> bool:
        return refers_to(solve, "tilelang", "tilewise.tilelang")

    def bind(self, solve: Any, forms: Sequence[Form]) -> Answer:
        from tilewise.tilelang.judging import TileLangAnswer

        return TileLangAnswer(solve, choose_form(solve, forms), self.backend().device)


LANGUAGE = TileLang()
