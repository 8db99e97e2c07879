"""What each exercise of a homework is worth."""

import re
from collections.abc import Sequence


def read_points(given: Sequence[str], exercises: Sequence[str]) -> dict[str, float]:
    """Returns each exercise's points, 1 by default. Each of `given` is `N`, for all, or `NAME=N`."""
    points: dict[str, float] = {}
    for text in given:
        name, _, number = text.rpartition("=")
        if not re.fullmatch(r"\d{1,6}(\.\d+)?", number):
            raise ValueError(f"--points takes N or NAME=N, as in 2.5 or {exercises[0]}=10, not {text!r}.")
        if name and name not in exercises:
            raise ValueError(f"The homework has no exercise {name!r}. It has: {', '.join(exercises)}.")
        points[name] = float(number)
    each = {name: points.get(name, points.get("", 1.0)) for name in exercises}
    if not any(each.values()):
        raise ValueError("--points must give some exercise more than 0.")
    return each
