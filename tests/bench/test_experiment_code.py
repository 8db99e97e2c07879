"""The code that is folded under an experiment's table."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_output

from tilewise import bench
from tilewise.bench import experiment_code, experiments, store
from tilewise.publish.chapters.executed import Page
from tilewise.publish.slides.references import Reference

MODULE = """from . import kernels
from .kernels import second as other

SIZE = 4
UNUSED = 5

def wanted():
    unwanted = _helper()  # A comment.
    return kernels.launch(unwanted), other

def unwanted():
    return kernels.third(UNUSED)

def _helper():
    return SIZE
"""
KERNELS = """@jit
def kernel(): ...

def launch(n): kernel(n)

def second(): ...

def third(): ...
"""


def test_it_is_the_function_with_what_it_uses_and_no_more(tmp_path):
    module, kernels = tmp_path / "experiments.py", tmp_path / "kernels.py"
    module.write_text(MODULE)
    kernels.write_text(KERNELS)
    code = experiment_code.read(module, "wanted", kernels)
    blocks = MODULE.strip().split("\n\n")
    assert code[module].split("\n\n") == ["SIZE = 4", blocks[2], blocks[4]]
    assert code[kernels] == KERNELS.partition("\n\ndef third")[0]


@pytest.mark.parametrize("experiment", experiments.registered(), ids=lambda experiment: experiment.name)
def test_every_record_comes_with_its_function_and_its_kernel(experiment):
    code = experiment.recorded().code
    folder = f"kernels/{experiment.op}"
    assert list(code) == [f"{folder}/{experiment.module}.py", f"{folder}/{experiment.kernel_file}"]
    assert "-> Observation:" in code[f"{folder}/{experiment.module}.py"]


def test_a_run_of_the_readers_kernel_does_not_show_the_books(monkeypatch):
    cache = experiments.find("cache")
    measured = replace(cache.recorded(), code={})
    module = SimpleNamespace(cache=lambda add=None: measured)  # The real one imports Triton.
    monkeypatch.setitem(sys.modules, "tilewise.kernels.add.experiments", module)
    assert list(cache.run().code) == ["kernels/add/experiments.py", "kernels/add/triton_1_block.py"]
    assert list(cache.run(print).code) == ["kernels/add/experiments.py"]


def test_it_is_folded_and_stays_text(gpu):
    gpu.present = False
    source = 'if a < b: print("</pre><script>&amp;")'
    seen = replace(bench.experiment("cache"), code={"<i>.py": source})
    fold = BeautifulSoup(seen._repr_html_(), "html.parser").select_one("details:not([open])")
    assert (fold.code.text, fold.pre.text) == ("<i>.py", source)
    assert "<details" not in replace(seen, code={})._repr_html_()


def test_it_is_in_no_text_no_record_and_no_slide():
    def forms(seen):
        shown = new_output("execute_result", {"text/html": seen._repr_html_(), "text/plain": repr(seen)})
        page = Page("book/01_x.md", [new_code_cell("experiment()", outputs=[shown])])
        return repr(seen), store.CODEC.encode(seen), Reference("output", "experiment").resolve(page)

    seen = experiments.find("cache").recorded()
    assert forms(seen) == forms(replace(seen, code={}))
