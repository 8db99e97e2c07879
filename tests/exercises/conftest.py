"""Parametrises the tests over every exercise, so that a new one is tested by being added."""

import runpy
import sys

import pytest

from tilewise import emulator, judge
from tilewise.core import languages


def pytest_generate_tests(metafunc):
    if "exercise" in metafunc.fixturenames:
        # tests/cuda asks the same of those in CUDA.
        in_python = [one for one in judge.exercises().values() if one.language == "python"]
        metafunc.parametrize("exercise", in_python, ids=lambda exercise: exercise.name)


@pytest.fixture
def load(tmp_path_factory):
    """The `solve` of some source. The emulator is its `triton`, without becoming the other tests' too."""

    def load(source):
        path = tmp_path_factory.mktemp("answer") / "answer.py"
        path.write_text(source, "utf-8")
        languages.install_hooks()
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "triton", emulator)
            patch.setitem(sys.modules, "triton.language", emulator.language)
            names = {"__name__": "answer"}
            exec(compile(source, str(path), "exec"), names)
        return names["solve"]

    return load


@pytest.fixture
def verdict_on(load):
    return lambda name, source: judge.judge(name, load(source), gpu=False)


@pytest.fixture(scope="session")
def mutation(pytestconfig):
    return runpy.run_path(str(pytestconfig.rootpath / "tests/exercises/mutants.py"))
