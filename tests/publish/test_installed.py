"""Tilewise installed by pip away from the checkout, with no Triton and no package index."""

import json
import os
import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

import tilewise
from tilewise.publish import downloads
from tilewise.publish.addresses import Addresses
from tilewise.publish.reader import notebooks

pytestmark = pytest.mark.slow

SCRIPT = """
import torch, triton, triton.language as tl

@triton.jit
def count(out):
    tl.store(out + tl.arange(0, 4), tl.arange(0, 4))

out = torch.zeros(4)
count[(1,)](out)
print(out.tolist())
"""


class Machine:
    """An environment with the test's own packages, less Tilewise, Triton, TileLang and those in `without`."""

    def __init__(self, folder, without=()):
        venv.create(folder / "env", symlinks=True)
        self.bin, self.home, borrowed = folder / "env/bin", folder / "my work", folder / "borrowed"
        (self.packages,) = folder.glob("env/lib/*/site-packages")
        self.home.mkdir()
        borrowed.mkdir()
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            if not any(name in path.name for name in ("tilewise", "triton", "tilelang", *without)):
                (borrowed / path.name).symlink_to(path)
        (self.packages / "borrowed.pth").write_text(f"{borrowed}\n")

    def run(self, program, *arguments, status=0):
        environment = {"HOME": str(self.home), "PATH": f"{self.bin}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
        # To pip, 0 here means no isolation: a build uses the hatchling that is at hand.
        environment |= {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        environment |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        command = [self.bin / program, *arguments]
        result = subprocess.run(
            command, cwd=self.home, env=environment, capture_output=True, errors="replace"
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def first_cell(self, notebook, then="", status=0):
        return self.run("python", "-c", "".join(notebook["cells"][0]["source"]) + f"\n{then}", status=status)


@pytest.fixture(scope="module")
def repository(tmp_path_factory, copy_sources, git):
    root = copy_sources(tmp_path_factory.mktemp("repository"))
    git(root, "init", "--quiet")
    git(root, "add", ".")
    git(root, "commit", "--quiet", "--message", "Start")
    return root


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    downloads.write(repository, folder)
    return folder / downloads.WHEEL


@pytest.fixture(scope="module")
def chapter(repository):
    return lambda published: notebooks.course(repository / "book", published)["01_grid.ipynb"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_and_the_notebooks_that_it_writes_run(
    pytestconfig, tmp_path, repository, wheel, git, source
):
    machine, pinned = Machine(tmp_path), f"git+{repository.as_uri()}@{git(repository, 'rev-parse', 'HEAD')}"
    machine.run(
        "python", "-m", "pip", "install", wheel if source == "wheel" else f"git+{repository.as_uri()}"
    )

    (machine.home / "script.py").write_text(SCRIPT)
    assert "[0.0, 1.0, 2.0, 3.0]" in machine.run("tilewise", "run", "script.py")
    machine.run("tilewise", "pto", "y = exp(x) + 1", "--check", "-o", "operator.cpp")
    assert "TEXP" in (machine.home / "operator.cpp").read_text("utf-8")

    machine.run("tilewise", "notebooks", "course")
    written = json.loads((machine.home / "course/01_grid.ipynb").read_text("utf-8"))
    assert written["cells"][0]["source"][-1].endswith(f"repository={pinned if source == 'git' else None!r})")
    # One chapter each: the student's is not an answer, and the solutions are.
    name, status = ("01_grid.ipynb", 1) if source == "wheel" else ("01_grid_solution.ipynb", 0)
    machine.run("tilewise", "check", "vector-add", f"course/{name}", "--timeout", "600", status=status)
    runner = pytestconfig.rootpath / "scripts/run_notebooks.py"
    assert ": ok" in machine.run("python", runner, "executed", f"course/{name}")


def test_a_deck_is_built_from_the_wheels_own_chapters(tmp_path, wheel):
    machine = Machine(tmp_path)
    machine.run("python", "-m", "pip", "install", f"{wheel}[slides]")
    (machine.home / "talk.md").write_text("# Talk\n\n## Masks\n@use 2\n@figure viz.counts(\n")
    assert "Wrote 2 slides" in machine.run("tilewise", "slides", "talk.md")
    assert 'data-figure="counts"' in (machine.home / "decks/talk.html").read_text("utf-8")


def test_the_first_cell_says_what_to_fetch_then_installs_the_wheel_once_and_nothing_else(
    tmp_path, wheel, chapter
):
    machine, where = Machine(tmp_path), "import tilewise; print(tilewise.__file__)"
    (machine.home / "tilewise").mkdir()  # As after `git clone`. It is not the package.
    said = machine.first_cell(chapter(Addresses()), status=1)
    assert f"Tilewise is not installed. Download {wheel.name}" in said

    (machine.home / wheel.name).write_bytes(wheel.read_bytes())
    notebook = chapter(Addresses((tmp_path / "no-such-repository").as_uri()))
    assert str(machine.packages / "tilewise/__init__.py") in machine.first_cell(notebook, then=where)
    added = {path.name.partition("-")[0] for path in machine.packages.iterdir()}
    assert added == {"tilewise", "borrowed.pth"}
    assert machine.first_cell(notebook) == ""

    (machine.packages / "tilewise/__init__.py").write_text("__version__ = '0.0.1'")
    assert f"for Tilewise {tilewise.__version__}, but Python has Tilewise 0.0.1" in machine.first_cell(
        notebook
    )


def test_with_no_wheel_the_first_cell_installs_the_notebooks_own_commit(tmp_path, repository, chapter, git):
    machine, clone = Machine(tmp_path), tmp_path / "clone"
    notebook = chapter(Addresses(clone.as_uri(), git(repository, "rev-parse", "HEAD")))
    said = machine.first_cell(notebook, status=1)
    assert "pip could not install" in said
    assert f"Download {downloads.WHEEL}" in said

    git(tmp_path, "clone", "--quiet", repository, clone)
    (clone / "src/tilewise/__init__.py").write_text("raise ImportError('a later commit')")
    git(clone, "commit", "--quiet", "--all", "--message", "Later")
    assert "vector-add" in machine.first_cell(notebook, then="import tilewise; print(tilewise.exercises())")


def test_the_first_cell_asks_only_for_requirements_that_are_absent(tmp_path, wheel, chapter):
    machine = Machine(tmp_path, without=["tqdm"])
    (machine.home / wheel.name).write_bytes(wheel.read_bytes())
    # There is no index to get it from. The second try must not take the half-done first for success.
    for _ in range(2):
        assert "Installing tqdm>=4.66, which" in machine.first_cell(chapter(Addresses()), status=1)


def fake_wheel(folder, name, version, *needs):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{name}/__init__.py", "")
        wheel.writestr(
            f"{name}-{version}.dist-info/METADATA", about + "".join(f"Requires-Dist: {n}\n" for n in needs)
        )
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-{version}.dist-info/RECORD", "")


def test_on_a_colab_gpu_tilelang_is_installed_unless_it_would_replace_a_package(tmp_path, repository, wheel):
    course = notebooks.course(repository / "book", Addresses())
    asking = {name[:2] for name, one in course.items() if "install_on_colab" in str(one["cells"][1])}
    assert asking == {"14", "17"}
    machine, notebook = Machine(tmp_path), course["14_tilelang.ipynb"]
    (machine.home / wheel.name).write_bytes(wheel.read_bytes())
    cell = "import os; os.environ['PIP_FIND_LINKS'] = '.'\n" + "".join(notebook["cells"][1]["source"])
    on_colab = f"import sys; sys.modules['google.colab'] = sys\n{cell}"
    fake_wheel(machine.home, "tqdm", "99")
    fake_wheel(machine.home, "helper", "1")
    fake_wheel(machine.home, "tilelang", "0.1.15", "helper", "tqdm>=99")

    def added():
        return {path.name for path in machine.packages.iterdir()} & {"tilelang", "tqdm", "helper"}

    (odd := machine.packages / "odd-1.dist-info").mkdir()  # As Ubuntu's own packages may be numbered.
    (odd / "METADATA").write_text("Metadata-Version: 2.1\nName: odd\nVersion: 0.23ubuntu1\n")
    (smi := machine.bin / "nvidia-smi").write_text("#!/bin/sh\nexit 1\n")
    smi.chmod(0o755)
    assert "Installing" not in machine.first_cell(notebook, then=on_colab)
    smi.write_text("#!/bin/sh\necho GPU 0\n")
    assert machine.first_cell(notebook, then=cell) == ""
    assert "goes on without it" in machine.first_cell(notebook, then=on_colab)
    assert added() == set()
    fake_wheel(machine.home, "tilelang", "0.1.15", "helper", "tqdm")
    assert (
        machine.first_cell(notebook, then=f"{on_colab}\nimport tilelang") == "Installing tilelang==0.1.15.\n"
    )
    assert added() == {"tilelang", "helper"}
