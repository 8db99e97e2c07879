"""Which Triton release and GPU the emulator stands in for."""

import os
import re
from dataclasses import dataclass

Release = tuple[int, int]
OLDEST_RELEASE: Release = (3, 6)
NEWEST_RELEASE: Release = (3, 9)
RELEASES = [(3, minor) for minor in range(OLDEST_RELEASE[1], NEWEST_RELEASE[1] + 1)]


@dataclass(frozen=True)
class TritonTarget:
    """The compiler and card whose rules apply. The default is Colab's Triton on an H100."""

    release: Release = OLDEST_RELEASE
    capability: int = 90


def nearest_release(version: str) -> Release:
    major, minor = re.findall(r"\d+", version)[:2]
    return min(max((int(major), int(minor)), OLDEST_RELEASE), NEWEST_RELEASE)


def default_target() -> TritonTarget:
    asked = os.environ.get("TILEWISE_TRITON", "").strip()
    if not asked:
        return TritonTarget()
    known = [f"{major}.{minor}" for major, minor in RELEASES]
    if ".".join(asked.split(".")[:2]) not in known:
        raise ValueError(f"TILEWISE_TRITON is {asked!r}, but it must be one of {', '.join(known)}.")
    return TritonTarget(nearest_release(asked))
