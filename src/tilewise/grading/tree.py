"""Lists what a class's folder holds. An archive is a folder like any other, and clutter is left out."""

from __future__ import annotations

import filecmp
import os
import tempfile
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tilewise.grading import archives
from tilewise.grading.archives import Allowance, ArchiveError
from tilewise.grading.files import suffixes

MAX_FILES = 100_000
MAX_EXPORT_MB = 5_000
MAX_ARCHIVE_MB = 200
MAX_ARCHIVE_FILES = 2_000
MAX_NESTING = 3
_TOOL_FILES = ("__macosx", "__pycache__", "node_modules", "site-packages", "thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Entry:
    """A file, a folder or an archive."""

    path: Path
    shown: str
    """Its path from the class's folder."""
    allowance: Allowance | None = None
    """That of the student's archive which it came out of."""
    nesting: int = 0

    @property
    def name(self) -> str:
        return display_name(self.path.name)

    @property
    def is_archive(self) -> bool:
        return archives.is_archive(self.name) and os.path.isfile(self.path)

    @property
    def has_entries(self) -> bool:
        return self.is_archive or os.path.isdir(self.path)

    @property
    def is_code(self) -> bool:
        return self.path.suffix.lower() in suffixes()

    @property
    def may_hold_code(self) -> bool:
        return self.has_entries or self.is_code

    @property
    def stem(self) -> str:
        """Its name, less a file's suffix."""
        if self.is_archive:
            return archives.stem(self.name)
        return self.name if self.has_entries else Path(self.name).stem


class Tree:
    """Reads folders, and unpacks archives in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self.skipped: dict[str, str] = {}
        """Why each file or folder was left out."""
        self._scratch = scratch
        self._unpacked: dict[tuple[Path, int], Path] = {}
        self._listed: set[Path] = set()

    def new_folder(self) -> Path:
        """Returns an empty folder that lasts as long as `scratch`."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def skip(self, entry: Entry, why: str) -> None:
        """Notes that `entry` was left out."""
        self.skipped[entry.shown + "/" * os.path.isdir(entry.path)] = why

    def entries(self, parent: Entry, whole_class: bool = False) -> list[Entry]:
        """Returns what is in a folder or an archive. Raises ArchiveError if it cannot be read.

        Args:
            parent: The folder or archive.
            whole_class: Whether an archive gets the limits of an export, and not those of one student's.
        """
        folder, allowance, nesting = parent.path, parent.allowance, parent.nesting
        if parent.is_archive and whole_class:
            folder = self._unpack(parent, Allowance(MAX_EXPORT_MB, MAX_FILES))
        elif parent.is_archive:
            allowance, nesting = allowance or Allowance(MAX_ARCHIVE_MB, MAX_ARCHIVE_FILES), nesting + 1
            if nesting > MAX_NESTING:
                raise ArchiveError(f"is inside {MAX_NESTING} other archives, which is past the limit")
            folder = self._unpack(parent, allowance)
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise ArchiveError(f"cannot be read: {error.strerror}") from None
        self._listed.update(paths)
        if len(self._listed) > MAX_FILES:
            raise ValueError(f"The class has more than {MAX_FILES:,} files. Is it the right folder?")
        kept = []
        for path in paths:
            entry = Entry(path, f"{parent.shown}/{display_name(path.name)}".lstrip("/"), allowance, nesting)
            if why := _reason_to_skip(path):
                self.skip(entry, why)
            else:
                kept.append(entry)
        return kept

    def files(self, entry: Entry) -> Iterator[tuple[Entry, str]]:
        """Yields each file at or under `entry`. What cannot be opened comes with the reason."""
        if not entry.has_entries:
            yield entry, ""
            return
        try:
            inside = self.entries(entry)
        except ArchiveError as error:
            yield entry, f"{entry.name} {error}."
            return
        if self._is_unpacked_beside_itself(entry):
            self.skip(entry, "an archive whose files are beside it")
            return
        for one in inside:
            yield from self.files(one)

    def _unpack(self, archive: Entry, allowance: Allowance) -> Path:
        if (key := (archive.path, allowance.max_mb)) not in self._unpacked:
            folder = self.new_folder()
            archives.unpack(archive.path, folder, allowance, _is_clutter)
            self._unpacked[key] = folder
        return self._unpacked[key]

    def _is_unpacked_beside_itself(self, entry: Entry) -> bool:
        if not (folder := self._unpacked.get((entry.path, MAX_ARCHIVE_MB))):
            return False
        paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        names = [str(path) for path in paths if not any(map(_is_clutter, path.parts))]
        places = (entry.path.parent, entry.path.parent / entry.stem)
        return any(
            names and filecmp.cmpfiles(folder, place, names, shallow=False)[0] == names for place in places
        )


def display_name(name: str) -> str:
    """Returns a file's name as normal text. macOS splits accents off, and an old archive may not be UTF-8."""
    try:
        name.encode()
    except UnicodeError:
        name = os.fsencode(name).decode("cp1252", "replace")
    return unicodedata.normalize("NFC", name)


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _TOOL_FILES


def _reason_to_skip(path: Path) -> str:
    if _is_clutter(path.name):
        return "hidden, or made by a tool"
    if os.path.isdir(path) and path.is_symlink():
        return "a link to a folder"
    return "a Python environment" * os.path.exists(path / "pyvenv.cfg")
