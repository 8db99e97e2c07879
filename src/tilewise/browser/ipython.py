"""The part of IPython that cells import. A reader's markup shows as text."""

import builtins
import sys
from types import ModuleType

from tilewise.browser.outputs import display


class _Markup:
    def __init__(self, data: object = "") -> None:
        self.data = data

    def __repr__(self) -> str:
        return str(self.data)


def _refuse_input(*args: object) -> None:
    raise RuntimeError("Python in the page cannot wait for typed input. Use print(), or the notebook.")


def install() -> None:
    """Makes `IPython.display` importable, and `display` a built-in name. `get_ipython()` gives None."""
    package, module = ModuleType("IPython"), ModuleType("IPython.display")
    vars(module).update(dict.fromkeys(("HTML", "Markdown", "SVG", "Latex", "Math"), _Markup), display=display)
    vars(package).update(display=module, get_ipython=lambda: None, __path__=[])
    sys.modules.update({"IPython": package, "IPython.display": module})
    vars(builtins).update(display=display, input=_refuse_input, breakpoint=_refuse_input)
