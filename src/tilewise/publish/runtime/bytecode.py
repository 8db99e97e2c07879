"""Compiles Python for the page while the book is built, which shortens the first Run."""

import hashlib
import json
import tempfile
from pathlib import Path, PurePosixPath

from tilewise.publish.runtime import packages

_TAG = f"cpython-{packages.PYTHON_VERSION.replace('.', '')}"


def in_place_of_sources(files: dict[str, bytes], home: str) -> dict[str, bytes]:
    """Returns the files with each module as bytecode alone, without docstrings. They will be in `home`."""
    with tempfile.TemporaryDirectory() as scratch:
        compiled = _compile(files, home, Path(scratch).resolve(), optimize=2)
    others = {name: data for name, data in files.items() if name not in compiled}
    return others | {f"{name}c": data for name, data in compiled.items()}


def beside_sources(files: dict[str, bytes], home: str) -> dict[str, bytes]:
    """Returns the files with a `__pycache__`. Only what has changed since an earlier build is compiled."""
    store = packages.cached("bytecode", packages.PINS, lambda folder: None)
    result = dict(files)
    for name, data in _compile(files, home, store, optimize=0).items():
        path = PurePosixPath(name)
        result[f"{path.parent}/__pycache__/{path.stem}.{_TAG}.pyc"] = data
    return result


def _compile(files: dict[str, bytes], home: str, store: Path, optimize: int) -> dict[str, bytes]:
    """Returns each module's bytecode. It is kept in `store`, under a hash of the module's place and text."""
    keys = {
        name: hashlib.sha256(f"{home}/{name}\0".encode() + data).hexdigest()
        for name, data in files.items()
        if name.endswith(".py")
    }
    if missing := [name for name, key in keys.items() if not (store / key).exists()]:
        with tempfile.TemporaryDirectory(dir=store) as scratch:
            folder = Path(scratch)
            for name in missing:
                (folder / keys[name]).write_bytes(files[name])
            job = {"optimize": optimize, "places": {keys[name]: f"{home}/{name}" for name in missing}}
            (folder / "job.json").write_text(json.dumps(job), "utf-8")
            packages.node(*packages.python_arguments(packages.SOURCES / "compile_all.py"), folder=folder)
            for name in missing:
                (folder / keys[name]).replace(store / keys[name])
    return {name: (store / key).read_bytes() for name, key in keys.items()}
