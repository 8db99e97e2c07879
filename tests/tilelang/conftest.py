"""The real TileLang and its stand-in, each kept from leaking into other tests."""

import importlib.util
import os
import shutil
import sys

import pytest

from tilewise.bench import catalog
from tilewise.tilelang import package
from tilewise.tilelang import shim as stand_in

PRELUDE = """import tilelang
import tilelang.ascend.language as npu
import tilelang.language as T


"""


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        found = [k for op in catalog.operations() for k in catalog.kernels(op) if k.language == "tilelang"]
        metafunc.parametrize("kernel", found, ids=lambda k: f"{k.op}/{k.name}")


@pytest.fixture
def real(monkeypatch, tmp_path_factory):
    """The real package."""
    if not package.installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("TileLang is not installed.")
    monkeypatch.setenv("TILELANG_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "tilelang-cache"))
    from tilewise.tilelang import real

    real.be_quiet()
    return real


@pytest.fixture
def through_c(real, monkeypatch):
    """The real package, with every launch going through its C target."""
    if not shutil.which(real.get_cplus_compiler() or ""):
        pytest.skip("There is no C++ compiler.")
    monkeypatch.setattr(
        real.RealKernel, "native", lambda self, arguments: self.for_cpu() or pytest.fail("No C.")
    )


@pytest.fixture
def shim():
    """As if TileLang were not installed, and `setup` had been called."""

    def take_out():
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "tilelang"
        }

    before = take_out()
    stand_in.install()
    yield
    take_out()
    sys.modules.update(before)


@pytest.fixture(params=["real", "shim"])
def either(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def load():
    """A file as a fresh module, with whichever `tilelang` is in place."""

    def load(path):
        found = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(found)
        found.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def define(load, tmp_path_factory):
    """The kernel that some source defines. TileLang reads a kernel from its file."""

    def define(source):
        path = tmp_path_factory.mktemp("kernel") / "kernel.py"
        path.write_text(PRELUDE + source, "utf-8")
        return list(vars(load(path)).values())[-1]

    return define
