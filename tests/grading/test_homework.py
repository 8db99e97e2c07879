"""From an instructor's own exercise to a handout, and from what students make of it to their scores."""

import ast
import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from tilewise import judge
from tilewise.cli import main
from tilewise.homework import gradescope, student_copy
from tilewise.judge.evaluate import load
from tilewise.judge.prediction import PredictionEvaluation

SOFTPLUS, PREDICTION = judge.find("softplus"), judge.find("count-the-tiles")
SECRETS = ["tl.maximum(x, 0.0)", "The exponential overflows", "BEGIN SOLUTION"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWISE_BACKEND", "emulator")
    monkeypatch.setenv("TILEWISE_EXERCISES", "")  # So that what a command sets is undone.


@pytest.fixture
def own(tmp_path):
    """An instructor's exercise, with the clutter of its making."""
    folder = shutil.copytree(SOFTPLUS.folder, tmp_path / "private/smooth")
    shutil.copy(folder / "solution.py", folder / "solution.py.bak")
    shutil.copy(folder / "solution.py", folder / "draft.py")
    return folder


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    root = tmp_path_factory.mktemp("instructor")
    folder = shutil.copytree(SOFTPLUS.folder, root / "smooth")
    shutil.copy(folder / "solution.py", folder / "draft.py")
    assert (
        main(["assign", str(folder), PREDICTION.name, "-o", str(root / "week-1"), "--title", "<b>One"]) == 0
    )
    shutil.rmtree(folder)
    return root / "week-1"


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def solved_notebook(handout):
    notebook = nbformat.read(handout / "week-1.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace(SOFTPLUS.stub, SOFTPLUS.solution)
    return notebook


def test_a_handout_holds_no_solution(handout):
    files = files_of(handout)
    assert {name for name in files if "/" not in name} == {
        *("README.md", "handout.json", "week-1.ipynb", "smooth.py", "count-the-tiles.py")
    }
    assert {name.rpartition("/")[2] for name in files if "/" in name} == {
        "cases.py",
        "statement.md",
        "stub.py",
    }
    whole = b"".join(files_of(SOFTPLUS.folder).values()).decode()
    for secret in SECRETS:
        assert secret in whole and not any(secret.encode() in data for data in files.values())
    tree = ast.parse(files["exercises/count-the-tiles/cases.py"])
    assert not any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(tree))
    assert files["README.md"].startswith(rb"# \<b\>One")


@pytest.mark.parametrize("name", [one.name for one in judge.exercises().values() if one.kind == "predict"])
def test_a_prediction_keeps_its_cases_and_numbers(name, tmp_path):
    def table(evaluation):
        assert isinstance(evaluation, PredictionEvaluation)
        return [(title, evaluation.truth(case)) for title, case in evaluation.cases().items()]

    copy = student_copy.write(judge.find(name), tmp_path / name, hints=True)
    assert table(load(copy)) == table(load(judge.find(name)))


def test_check_finds_the_handout_beside_the_file(handout, tmp_path):
    answer = shutil.copytree(handout, tmp_path / "mine") / "smooth.py"
    assert main(["check", "smooth", str(answer)]) == 1
    answer.write_text(SOFTPLUS.solution)
    assert main(["check", "smooth", str(answer)]) == 0


@pytest.mark.slow
def test_the_notebook_judges_with_no_other_file(handout, tmp_path):
    notebook = solved_notebook(handout)
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [cell.outputs[-1].data["text/plain"] for cell in notebook.cells if "exercise" in cell.metadata]
    assert shown[0].startswith("smooth: passed") and "count-the-tiles: not solved yet" in shown[1]


def test_the_class_is_judged_by_the_instructors_copy(handout, save, zipped, read_rows):
    files = files_of(handout)
    cases = files["exercises/smooth/cases.py"].replace(b"torch.logaddexp(x, torch.zeros_like(x))", b"x.exp()")
    changed = {"smooth.py": SOFTPLUS.stub.replace("tl.log(1 + ", "("), "exercises/smooth/cases.py": cases}
    export = {
        "ada_1_10_week-1.ipynb": nbformat.writes(solved_notebook(handout)),
        "ben_2_11_all.zip": zipped(files | {"count-the-tiles.py": PREDICTION.solution}),
        "cy_3_12_all.zip": zipped(files | changed),
    }
    assert main(["grade", str(save(zipped(export), "export.zip")), "--handout", str(handout)]) == 0
    assert sorted((row["student"], row["exercise"], row["score"], row["reason"]) for row in read_rows()) == [
        ("ada", "count-the-tiles", "0", "unsolved"),
        ("ada", "smooth", "1", ""),
        ("ben", "count-the-tiles", "1", ""),
        ("ben", "smooth", "0", "unsolved"),
        ("cy", "count-the-tiles", "0", "unsolved"),
        ("cy", "smooth", "0", "wrong"),
    ]


def test_hints_can_be_left_out(own, tmp_path):
    assert main(["assign", str(own), "--no-hints"]) == 0
    assert not any(b"ordinary number" in data for data in files_of(tmp_path / "homework").values())


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "cases.py",
            "import torch\n",
            "import torch  # Compare draft.py.\n",
            "has every line of the solution",
        ),
        ("solution.py", "tl.maximum(x, 0.0)", "x", "The solution of smooth does not pass"),
        (
            "solution.py",
            "# result = tl.log(1 + tl.exp(x))",
            "# result = tl.maximum(0.0, x) + tl.log(tl.exp(-tl.abs(x)) + 1)",
            "The stub of smooth passes",
        ),
        ("statement.md", "| `x` |", "![](plot.png)\n\n| `x` |", "plot.png, which its folder lacks"),
    ],
)
def test_an_unfit_exercise_leaves_no_handout(file, old, new, message, own, tmp_path, capsys):
    (own / file).write_text((own / file).read_text("utf-8").replace(old, new), "utf-8")
    assert main(["assign", str(own)]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["private"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("assign sofplus", "Did you mean 'softplus'"),
        ("assign 99", "Chapter 99 has no exercises"),
        ("assign private/none", "it has no statement.md"),
        ("assign softplus -o private", "never overwritten"),
        ("grade private --handout private", "is not a handout"),
        ("grade private --handout newer", "is in format 2"),
        ("autograder HANDOUT -o grader.tar", "takes a zip file"),
        ("autograder HANDOUT --points pad=2", "no exercise 'pad'"),
    ],
)
def test_one_clear_message(arguments, message, own, handout, save, capsys):
    save('{"format": 2}', "newer/handout.json")
    assert main([str(handout) if word == "HANDOUT" else word for word in arguments.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.fixture
def container(handout, tmp_path):
    """The folders that Gradescope makes, with the autograder unpacked."""
    assert (
        main(["autograder", str(handout), "--points", "2", "--points", "smooth=7.5", "--memory", "500"]) == 0
    )
    with zipfile.ZipFile("autograder.zip") as archive:
        archive.extractall(tmp_path / "autograder/source")
    (tmp_path / "autograder/submission").mkdir()
    return tmp_path / "autograder"


def results(container):
    return json.loads((container / "results/results.json").read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Gradescope runs Linux")
def test_the_autograder_scores_a_submission(container, handout, save):
    assert not [name for name, data in files_of(container).items() if SECRETS[0].encode() in data]
    save(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n', "autograder/python/bin/python").chmod(0o755)
    save(nbformat.writes(solved_notebook(handout)), "autograder/submission/week-1 (1).ipynb")
    script = container / "source/run_autograder"
    subprocess.run(["bash", script], env=os.environ | {"AUTOGRADER_ROOT": str(container)}, check=True)
    tests = [
        (one["score"], one["max_score"], one["status"], one["output_format"])
        for one in results(container)["tests"]
    ]
    assert tests == [(7.5, 7.5, "passed", "text"), (0, 2, "failed", "text")]
    assert results(container)["score"] == 7.5


@pytest.mark.parametrize(
    ("limit", "message"), [("max", "scan.pdf is not a .py"), ("768000000", "has 768 MB")]
)
def test_the_autograder_says_what_it_could_not_judge(limit, message, container, save, monkeypatch):
    monkeypatch.setattr(gradescope, "MEMORY_LIMITS", [save(limit, "memory.max")])
    save("%PDF", "autograder/submission/scan.pdf")
    gradescope.run(container)
    assert "Not judged" in results(container)["output"]
    assert [(message in one["output"], "score" in one) for one in results(container)["tests"]] == [
        (True, False)
    ] * 2
