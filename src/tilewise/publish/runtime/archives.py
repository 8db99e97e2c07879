"""The files that the first Run downloads. They are compressed here, since a server may not do it."""

import gzip
import io
import lzma
import zipfile
from pathlib import Path

from tilewise.publish.package_files import Files, package_files, read_folder
from tilewise.publish.runtime import bytecode, packages

_STANDARD_LIBRARY = f"/lib/python{packages.PYTHON_VERSION.replace('.', '')}.zip"
_SITE_PACKAGES = f"/lib/python{packages.PYTHON_VERSION}/site-packages"
_NOT_IN_THE_PAGE = ("publish/", "homework/")
_LITTLE_USED = ("tilewise/kernels/", "tilewise/judge/exercises/")
"""A page imports few of these modules, so their bytecode is not worth its download."""
_ONLY_FOR_DEVELOPERS = {"tests", "f2py", "include", "_examples", "_pyinstaller", "licenses"}


def compressed() -> Files:
    """Returns each file, gzipped, under the name by which worker.js knows it."""
    inputs = [*packages.PINS, *(packages.SOURCES / name for name in ("archives.py", "bytecode.py"))]
    others = read_folder(packages.cached("archives", inputs, _write_others), lambda path: True)
    return others | {"tilewise.zip": _gzip(_zip(_tilewise()))}


def _write_others(folder: Path) -> None:
    pyodide = packages.node_modules() / "pyodide"
    names = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json")
    files = {name: (pyodide / name).read_bytes() for name in names}
    with zipfile.ZipFile(pyodide / "python_stdlib.zip") as archive:
        library = {name: archive.read(name) for name in archive.namelist()}
    files["python_stdlib.zip"] = _zip(bytecode.in_place_of_sources(library, _STANDARD_LIBRARY))
    wheels = read_folder(packages.site_packages(), _is_needed_to_run)
    # A browser cannot read xz, which is a third smaller. Python can, and it is running by the time of these.
    files["wheels.zip.xz"] = lzma.compress(_zip(bytecode.in_place_of_sources(wheels, _SITE_PACKAGES)))
    for name, data in files.items():
        (folder / name).write_bytes(_gzip(data))


def _is_needed_to_run(path: Path) -> bool:
    return path.suffix not in (".pyi", ".pxd", ".a") and _ONLY_FOR_DEVELOPERS.isdisjoint(path.parts)


def _tilewise() -> Files:
    """Returns the package, laid out as in its wheel. It keeps its sources, which diagnoses quote."""
    files = package_files(without=_NOT_IN_THE_PAGE)
    compiled = {name: data for name, data in files.items() if not name.startswith(_LITTLE_USED)}
    return files | bytecode.beside_sources(compiled, _SITE_PACKAGES)


def _zip(files: Files) -> bytes:
    """Returns an archive with no dates and no compression: gzip does better on the whole than zip on each."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def _gzip(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)
