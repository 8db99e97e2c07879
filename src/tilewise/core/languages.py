"""Finds the languages. Each is a folder of the package with an `adapter.py`, so nothing lists them."""

import functools
import importlib
from pathlib import Path, PurePath

from tilewise.core.front_end import FRONT_END
from tilewise.core.language import Language
from tilewise.core.python_syntax import PYTHON
from tilewise.core.syntax import Syntax


@functools.cache
def _folders_with(module: str) -> list[str]:
    roots = importlib.import_module("tilewise").__path__
    return sorted(path.parent.name for root in roots for path in Path(root).glob(f"*/{module}.py"))


def names() -> list[str]:
    """Returns the languages' names in alphabetical order, and imports none of them."""
    return list(_folders_with("adapter"))


def with_module(module: str) -> list[str]:
    """Returns the names of the languages whose folders have an optional `module`, such as `doctor`."""
    return [name for name in _folders_with(module) if name in names()]


def install_hooks() -> None:
    """Lets each language that has a `hook.py` take over its toolchain, whenever that comes to be imported."""
    if FRONT_END.get():  # The page has no toolchain, and these imports would delay its first result.
        return
    for name in with_module("hook"):
        importlib.import_module(f"tilewise.{name}.hook").install()


def find(name: str) -> Language:
    """Returns the language of that name. Raises ValueError if there is none."""
    if name not in names():
        raise ValueError(f"There is no language named {name!r}. Choose from: {', '.join(names())}.")
    language: Language = importlib.import_module(f"tilewise.{name}.adapter").LANGUAGE
    return language


def available() -> list[Language]:
    """Returns every language."""
    return [find(name) for name in names()]


def default() -> Language:
    """Returns the language that Python source is in, unless it says otherwise."""
    return find(PYTHON.language)


def syntaxes() -> list[Syntax]:
    """Returns Python, then the `SYNTAX` of each language that has a `syntax.py`. It imports no adapter."""
    own = with_module("syntax")
    return [PYTHON, *(importlib.import_module(f"tilewise.{name}.syntax").SYNTAX for name in own)]


def syntax_of(filename: str | PurePath) -> Syntax:
    """Returns the syntax that a file's suffix stands for, in any case. Any other file is Python."""
    return next((one for one in syntaxes() if str(filename).lower().endswith(one.suffix)), PYTHON)
