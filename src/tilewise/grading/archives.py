"""Unpacks a zip or tar file into a folder of its own, within limits."""

import errno
import functools
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

_SUFFIX = re.compile(r"\.(zip|tgz|tar|(tar\.)?(gz|bz2|xz)|rar|7z)$", re.IGNORECASE)
_UTF_8_NAMES, _ENCRYPTED = 0x800, 0x1
_MAX_NAME_BYTES = 240
_MAX_FOLDER_DEPTH = 50
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError)


class ArchiveError(Exception):
    """An archive cannot be opened. The message continues a sentence that starts with its name."""


@dataclass
class Allowance:
    """What an archive may unpack to, together with the archives inside it."""

    max_mb: int
    max_files: int
    bytes_used: int = 0
    files_used: int = 0

    def charge(self, size: int, files: int) -> None:
        """Counts `size` bytes in `files` files. Raises ArchiveError past a limit."""
        self.bytes_used += size
        self.files_used += files
        if self.bytes_used > self.max_mb * 10**6:
            raise ArchiveError(f"unpacks to more than {self.max_mb:,} MB, which is the limit")
        if self.files_used > self.max_files:
            raise ArchiveError(f"holds more than {self.max_files:,} files, which is the limit")


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a folder."""


def is_archive(name: str) -> bool:
    """Returns whether a file's name is that of an archive, of a kind that can be unpacked or not."""
    return bool(_SUFFIX.search(name))


def stem(name: str) -> str:
    """Returns an archive's name without its suffixes."""
    return _SUFFIX.sub("", name)


def unpack(archive: Path, folder: Path, allowance: Allowance, is_clutter: Callable[[str], bool]) -> None:
    """Writes the archive's plain files in `folder`. Links and devices are left out.

    Args:
        archive: The file.
        folder: An empty folder. Nothing is written outside it.
        allowance: It is charged in full before any file is written.
        is_clutter: Whether a folder of that name is left empty.

    Raises:
        ArchiveError: If the archive is at fault.
        OSError: If the disk is full.
    """
    if archive.suffix.lower() in (".rar", ".7z"):
        raise ArchiveError("is not a zip or tar file, and only those are opened")
    try:
        seen = set()
        for parts, member in _members(archive, is_clutter):
            allowance.charge(member.size, files=parts not in seen)
            seen.add(parts)
        for parts, member in _members(archive, is_clutter):
            path = folder.joinpath(*parts)
            (path.parent if member.open else path).mkdir(parents=True, exist_ok=True)
            if member.open and (source := member.open()):
                with source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
    except NotImplementedError:
        raise ArchiveError("is compressed by a method that Python cannot read") from None
    except _DAMAGE:
        raise ArchiveError("is damaged, or is not the kind of archive that its name says") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ArchiveError(f"cannot be unpacked: {error.strerror or error}") from None


def _members(archive: Path, is_clutter: Callable[[str], bool]) -> Iterator[tuple[tuple[str, ...], _Member]]:
    is_zip = archive.suffix.lower() == ".zip"
    for member in _zip_members(archive) if is_zip else _tar_members(archive):
        parts = _safe_parts(member.name)
        if clutter := [index for index, part in enumerate(parts[:-1]) if is_clutter(part)]:
            # A tar file has no index, so even what is left out must be decompressed.
            parts, member = parts[: clutter[0] + 1], _Member(member.name, member.size * (not is_zip), None)
        yield tuple(parts), member


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = entry.filename
            if not entry.flag_bits & _UTF_8_NAMES:
                with suppress(UnicodeError):  # macOS writes UTF-8 and does not say so.
                    name = name.encode("cp437").decode()
            if entry.flag_bits & _ENCRYPTED:
                raise ArchiveError("needs a password")
            if name.endswith(("/", "\\")):
                yield _Member(name, 0, None)
            elif not stat.S_ISLNK(entry.external_attr >> 16):
                yield _Member(name, entry.file_size, functools.partial(archive.open, entry))


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for entry in archive:
            if entry.isdir():
                yield _Member(entry.name, 0, None)
            elif entry.isfile():
                yield _Member(entry.name, entry.size, functools.partial(archive.extractfile, entry))


def _safe_parts(name: str) -> list[str]:
    """Splits a member's path into names that every system takes as plain names."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if any(not part.strip(". ") for part in parts):
        raise ArchiveError("holds a path that leads out of its own folder")
    if len(parts) > _MAX_FOLDER_DEPTH:
        raise ArchiveError(f"has folders more than {_MAX_FOLDER_DEPTH} deep, which is the limit")
    return [_shortened(re.sub(r'[:*?"<>|]', "_", part)) for part in parts]


def _shortened(name: str) -> str:
    data = name.encode(errors="surrogateescape")
    if len(data) <= _MAX_NAME_BYTES:
        return name
    return (data[: _MAX_NAME_BYTES - 40] + b"~" + data[-39:]).decode(errors="ignore")
