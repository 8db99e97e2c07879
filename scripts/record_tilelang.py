"""Records what TileLang generates for chapter 14, for readers who do not have it.

Run it after changing a kernel or a call of `lower` in that chapter. It needs TileLang, but no GPU.
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import tilewise.tilelang
from tilewise.tilelang import Listing, lowering, model, package, records

CHAPTER = Path(__file__).parents[1] / "notebooks/14_tilelang.py"


def main() -> None:
    if not package.installed():
        sys.exit(f"This needs TileLang: pip install tilelang=={package.VERSION}")
    seen = []

    def lower(kernel: Any, target: str = "sm_90", /, **settings: Any) -> Listing:
        listing = lowering.lower(kernel, target, **settings)
        seen.append((records.request(model.function_of(kernel), target, settings), listing))
        return listing

    with mock.patch.object(tilewise.tilelang, "lower", lower):
        runpy.run_path(str(CHAPTER))
    records.write(seen)
    print(f"Recorded {len(seen)} listings in {records.PATH}.")


if __name__ == "__main__":
    main()
