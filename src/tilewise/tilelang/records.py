"""The listings that the book shows, kept for machines that have no TileLang."""

import dataclasses
import inspect
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType

from tilewise.core.fingerprint import fingerprint
from tilewise.core.store import RecordFile
from tilewise.tilelang.listing import Listing
from tilewise.tilelang.package import INSTALL, installed

PATH = Path(__file__).with_name("listings.json")


@dataclass(frozen=True)
class LoweringRequest:
    """A kernel, and what it is lowered for."""

    python: str
    """The kernel's source."""
    target: str
    settings: dict[str, str]
    """The `repr` of each."""

    @property
    def key(self) -> tuple[object, ...]:
        """What identifies the request. Comments and layout play no part."""
        return fingerprint(self.python.encode()), self.target, *sorted(self.settings.items())


def request(function: FunctionType, target: str, settings: Mapping[str, object]) -> LoweringRequest:
    """Returns the request for a kernel's function. A setting that has its default value is left out."""
    defaults = {name: repr(one.default) for name, one in inspect.signature(function).parameters.items()}
    given = {name: repr(value) for name, value in settings.items() if repr(value) != defaults.get(name)}
    return LoweringRequest(textwrap.dedent(inspect.getsource(function)), target, given)


@dataclass(frozen=True)
class _StoredListing:
    request: LoweringRequest
    listing: Listing


def read(path: Path = PATH) -> list[tuple[LoweringRequest, Listing]]:
    """Returns the records in the file `path`. Raises ValueError if it is damaged or in a newer format."""
    return [(one.request, one.listing) for one in RecordFile(path, _StoredListing).read()]


def write(records: Iterable[tuple[LoweringRequest, Listing]], path: Path = PATH) -> None:
    """Replaces the file `path` with `records`. Of equal requests, the last is kept."""
    unique = {asked.key: _StoredListing(asked, listing) for asked, listing in records}
    RecordFile(path, _StoredListing).write(unique.values())


def find(wanted: LoweringRequest) -> Listing:
    """Returns the recorded listing for the request `wanted`. Raises LookupError if there is none."""
    for asked, listing in read():
        if asked.key == wanted.key:
            return dataclasses.replace(listing, recorded=True)
    problem, advice = "TileLang is not installed", f"run {INSTALL} and restart Python"
    if installed():
        problem, advice = (
            f"This build of TileLang generates no code for {wanted.target}",
            "use Linux or Colab",
        )
    raise LookupError(
        f"{problem}, and the book has no record of this kernel with these settings. "
        f"To see what it makes of your own, {advice}."
    )
