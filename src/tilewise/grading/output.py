"""A new file that is whole at every moment, even after a kill or on a full disk."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


class OutputFile:
    """Takes the first of `paths` that is free, and writes `data` there. No other file is ever replaced."""

    def __init__(self, paths: Iterator[Path], data: bytes) -> None:
        for self.path in paths:
            try:
                self.path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise self._error(error, "Name another file with --output.") from None
        else:
            raise ValueError(f"{self.path} already exists, and is never overwritten. Name another file.")
        try:
            self._replace(data)
        except OSError as error:
            self.path.unlink()
            raise self._error(error, "Name another file with --output.") from None

    def update(self, data: bytes, last: bool = False) -> None:
        """Replaces the contents in one step. Raises ValueError, and leaves the old ones, if it cannot."""
        try:
            self._replace(data)
        except PermissionError:
            # Windows refuses while a spreadsheet has the file open.
            if last:
                self.path = OutputFile(numbered(self.path), data).path
        except OSError as error:
            raise self._error(error, "It is whole, and has the scores up to here.") from None

    def _replace(self, data: bytes) -> None:
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            with suppress(OSError):
                draft.unlink()

    def _error(self, error: OSError, advice: str) -> ValueError:
        return ValueError(f"{self.path} cannot be written: {error.strerror}. {advice}")


def numbered(path: Path) -> Iterator[Path]:
    """Yields `grades.csv`, `grades-2.csv`, `grades-3.csv` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
