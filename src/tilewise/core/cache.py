"""Where Tilewise keeps files that it can make again."""

import os
from pathlib import Path


def folder(name: str) -> Path:
    """Returns the cache's folder of that name, which may not exist yet."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache")
    return Path(os.environ.get("TILEWISE_CACHE") or Path(caches, "tilewise").expanduser(), name)
