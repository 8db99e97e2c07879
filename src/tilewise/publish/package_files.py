"""Tilewise's own files, for the places where it runs without being installed."""

from collections.abc import Callable
from pathlib import Path

from tilewise.core import paths

Files = dict[str, bytes]


def package_files(without: tuple[str, ...]) -> Files:
    """Returns the package as its wheel lays it out, less the folders in `without`, such as `publish/`."""
    places = {"": paths.PACKAGE, "kernels/": paths.KERNELS, "judge/exercises/": paths.EXERCISES}
    return {
        f"tilewise/{place}{name}": data
        for place, folder in places.items()
        if not place.startswith(without)
        for name, data in read_folder(folder, lambda path: not path.as_posix().startswith(without)).items()
    }


def read_folder(folder: Path, wanted: Callable[[Path], bool]) -> Files:
    """Returns the wanted files by their paths in `folder`. Hidden files and Python's caches are left out."""
    found = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes()
        for path in found
        if wanted(path) and not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }
