"""Finds the compilers, runs them, and keeps what they build in a cache that processes can share."""

import contextlib
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewise.core import cache
from tilewise.errors import UnsupportedError

NATIVE = Path(__file__).with_name("native")
MAX_SECONDS = 300
_CHECKSUM = "checksum"
MAX_BUILDS = 500
"""Beyond this many, the cache forgets those that were used longest ago."""


class NoCompiler(UnsupportedError):
    """Raised when this machine has nothing to compile CUDA C++ with."""

    kind = "no_compiler"


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str
    """The output of `--version`."""

    @property
    def title(self) -> str:
        lines = self.version.splitlines()
        return next((line for line in lines if "release" in line), lines[0])

    def run(self, arguments: Sequence[str], folder: Path) -> tuple[bool, str]:
        """Runs it in English, and returns whether it succeeded, and its output."""
        try:
            done = subprocess.run(
                [self.path, *arguments],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise UnsupportedError(f"{Path(self.path).name} was stopped after {MAX_SECONDS} s.") from None
        return done.returncode == 0, done.stdout.decode(errors="replace")


def find_cxx() -> Compiler | None:
    """Finds the C++ compiler for the CPU. Its runtime needs a POSIX system."""
    if sys.platform == "win32":
        return None
    return _first_working([own] if (own := os.environ.get("CXX")) else ["g++", "clang++", "c++"])


def find_nvcc() -> Compiler | None:
    homes = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")])
    return _first_working([*(f"{home}/bin/nvcc" for home in homes), "nvcc", "/usr/local/cuda/bin/nvcc"])


def find_missing() -> str:
    """Names what CUDA C++ needs on a GPU and this machine lacks."""
    return "" if find_nvcc() else "nvcc"


def how_to_get_cxx() -> str:
    if sys.platform == "win32":
        return "Use WSL 2 or Colab: on Windows itself, CUDA C++ cannot run on the CPU."
    if sys.platform == "emscripten":
        return "A browser has none, so run this in the notebook."
    if own := os.environ.get("CXX"):
        return f"CXX is set to {own!r}, which does not run. Unset it, or name g++ or clang++."
    command = "xcode-select --install" if sys.platform == "darwin" else "sudo apt install g++"
    return f"Install a C++ compiler, as with `{command}`, and run this again."


def _first_working(names: Sequence[str]) -> Compiler | None:
    paths = (shutil.which(name) for name in names)
    return next(filter(None, (_identify(os.path.abspath(path)) for path in paths if path)), None)


@functools.cache
def _identify(path: str) -> Compiler | None:
    """Returns the compiler at this path, if it runs. A Mac has a `g++` that only offers to install one."""
    with contextlib.suppress(OSError):
        succeeded, output = Compiler(path, "").run(["--version"], NATIVE)
        if succeeded and output.strip():
            return Compiler(path, output.strip())
    return None


def cached(inputs: Sequence[str], make: Callable[[Path], None]) -> Path:
    """Returns the folder that `make` fills from `inputs`. It appears whole or not at all, with no lock.

    One that has been damaged since is made again.
    """
    key = hashlib.sha256("\0".join([_native_digest(), *inputs]).encode(errors="replace")).hexdigest()
    root = _cache_root()
    folder = root / key[:32]
    if is_intact(folder):
        with contextlib.suppress(OSError):
            folder.touch()
        return folder
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=root))
    try:
        make(draft)
        (draft / _CHECKSUM).write_bytes(_checksum(draft))
        if os.path.lexists(folder) and not is_intact(folder):
            _discard(folder)
        try:
            draft.rename(folder)
        except OSError:
            if not is_intact(folder):  # Otherwise another process has just made the same.
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _evict_oldest(root)
    return folder


def is_intact(folder: Path) -> bool:
    """Whether a folder of the cache holds just what was built in it."""
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """Returns a hash of each file's name, its bytes, and whether it may be run."""
    total = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.name != _CHECKSUM:
            total.update(f"\0{path.name} {os.access(path, os.X_OK)}\0".encode() + path.read_bytes())
    return total.hexdigest().encode()


def _discard(folder: Path) -> None:
    """Moves it away first, so that nobody finds half of it."""
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(prefix="old-", dir=folder.parent) as trash:
        folder.rename(Path(trash, folder.name))


@functools.cache
def _native_digest() -> str:
    """Returns a hash of all that decides a build, apart from the source and the compiler."""
    files = sorted([*NATIVE.rglob("*"), *NATIVE.parent.iterdir()])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()


def _cache_root() -> Path:
    with contextlib.suppress(OSError, RuntimeError):
        root = cache.folder("cuda")
        root.mkdir(parents=True, exist_ok=True)
        runs_programs = sys.platform != "linux" or not os.statvfs(root).f_flag & os.ST_NOEXEC
        if os.access(root, os.W_OK) and runs_programs:
            return root.absolute()
    return Path(_temporary_root().name)


@functools.cache
def _temporary_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tilewise-cuda-", ignore_cleanup_errors=True)


def _evict_oldest(root: Path) -> None:
    with contextlib.suppress(OSError):
        builds = list(root.glob("[0-9a-f]" * 32))
        if len(builds) > MAX_BUILDS:
            for folder in sorted(builds, key=os.path.getmtime)[: len(builds) - MAX_BUILDS // 2]:
                _discard(folder)
