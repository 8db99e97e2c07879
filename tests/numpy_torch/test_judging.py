"""On NumPy, the judge and the benchmark give the verdicts that they give on PyTorch."""

import runpy
from pathlib import Path

import pytest

from tilewise.bench import catalog
from tilewise.judge.search import MAX_BROWSER_ELEMENTS

pytestmark = pytest.mark.slow
NAMES = list(runpy.run_path(str(Path(__file__).with_name("verdicts.py")))["answers"]())
SOLUTIONS = [name for name in NAMES if name.endswith("/right_solution")]
MISTAKES = [name for name in NAMES if "/right_" not in name]
SAME_CASES, SMALLER_CASES = "scale-rows/right_solution", "sum-of-squares/right_solution"
ONLY_AT_THE_BOUND = "sum-of-squares/wrong_second_pass_holds_1024_partials"


@pytest.fixture(scope="module")
def on_pytorch(results_of):
    """`tests/exercises` shows that the other solutions pass there."""
    return results_of("cpython", "verdicts.py", "torch", f"/(?!right_)|{SAME_CASES}|{SMALLER_CASES}")


@pytest.fixture(scope="module")
def solutions(results_of):
    """`tests/page` judges them in a browser too."""
    return results_of("cpython", "verdicts.py", "numpy", "/right_solution")


@pytest.fixture(scope="module")
def mistakes(results_of):
    return results_of("pyodide", "verdicts.py", "numpy", "/(?!right_)")


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_solution_passes(name, solutions):
    assert solutions[name]["status"] == "passed", solutions[name]


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_fails_in_the_same_words(name, mistakes, on_pytorch):
    ours, real = mistakes[name], on_pytorch[name]
    assert real["status"] == "failed"
    assert name.endswith("/stub") or real["reason"] == name.partition("/")[2].partition("_")[0]
    if name == ONLY_AT_THE_BOUND:
        assert (ours["case"], real["case"]) == (f"n = {MAX_BROWSER_ELEMENTS:,}", "n = 10,000,000")
        ours = ours | {key: real[key] for key in ("case", "details", "picture")}
    assert ours == real


def test_a_pass_is_the_same_if_no_case_is_too_large(solutions, on_pytorch):
    assert solutions[SAME_CASES] == on_pytorch[SAME_CASES]


def test_a_pass_on_smaller_cases_says_so(solutions, on_pytorch):
    ours, real = solutions[SMALLER_CASES], on_pytorch[SMALLER_CASES]
    assert "up to 5,000,000 elements" in ours["headline"] and "up to 10,000,000 elements" in real["headline"]
    note = "A browser tries smaller cases. In Python the judge also runs one of 10,000,000 elements."
    assert ours["details"] == [note, *real["details"]]


def test_the_books_triton_kernels_pass_their_checks_and_a_wrong_one_does_not(results_of):
    kernels = [one for op in catalog.operations() for one in catalog.kernels(op) if one.language == "triton"]
    start = "from tilewise.bench import catalog, check; "
    right = [f"{start}check({k.op!r}, catalog.{k!r}.load(), {k.version!r})" for k in kernels]
    unwritten = f"{start}check('add', lambda a, b: torch.empty_like(a))"
    errors = results_of("cpython", "beyond.py", unwritten, *right)
    assert "The output starts as NaN" in errors.pop(unwritten)
    assert errors == dict.fromkeys(right, "")
