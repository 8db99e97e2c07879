"""TileLang's line in `tilewise doctor`."""

from tilewise.core import doctor
from tilewise.tilelang.package import INSTALL, VERSION


def find_tools() -> dict[str, str]:
    """Returns TileLang's version, and how to get the book's if it is another or missing."""
    finding = doctor.installed_version("tilelang")
    if finding is None:
        finding = f"not installed; chapters 14 and 17 use a model of it. To get it: {INSTALL}"
    elif finding.partition("+")[0] != VERSION:
        finding += f", but the book is written for {VERSION}: {INSTALL}"
    return {"TileLang": finding}
