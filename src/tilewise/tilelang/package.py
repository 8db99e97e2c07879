"""Which TileLang the book is written for, and whether this machine has it."""

import sys
from importlib.machinery import PathFinder

VERSION = "0.1.15"
INSTALL = f"`pip install tilelang=={VERSION}`"


def installed() -> bool:
    """Returns whether the real package is there to be imported."""
    if "tilelang" in sys.modules:
        return hasattr(sys.modules["tilelang"], "lower")
    finders = [one for one in sys.meta_path if not type(one).__module__.startswith("tilewise.")]
    return any(getattr(one, "find_spec", PathFinder.find_spec)("tilelang", None) for one in finders)
