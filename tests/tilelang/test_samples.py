"""Each sample gives its reference's result: on the model, through TileLang's C target, and on a GPU."""

import ast
from pathlib import Path

import pytest
import torch

from tilewise.core.checks import setting
from tilewise.tilelang import model

PATH = Path(__file__).with_name("samples.py")
MARKS = {
    node.name: ast.unparse(node.decorator_list[0])
    for node in ast.parse(PATH.read_text("utf-8")).body
    if isinstance(node, ast.FunctionDef) and node.decorator_list
}
NAMES = [name for name, mark in MARKS.items() if mark.startswith("sample(")]


def test_on_the_model(either, load, subtests):
    samples = load(PATH)
    assert list(samples.SAMPLES) == NAMES
    for name in NAMES:
        with subtests.test(name):
            samples.check(name)


@pytest.mark.slow
def test_tilelang_makes_cuda_of_each(real, load):
    samples, compiled = load(PATH), []
    with setting(model.INTERCEPT, lambda launch: compiled.append((launch.check_compiles(), launch.run()))):
        for name in NAMES:
            samples.check(name)
    assert len(compiled) == len(NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if "in_c=False" not in MARKS[name]])
def test_through_the_c_target(through_c, load, name):
    load(PATH).check(name)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
@pytest.mark.parametrize("name", NAMES)
def test_on_a_gpu(real, load, name):
    load(PATH).check(name, "cuda")
