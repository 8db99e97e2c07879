"""The judge's verdict on each exercise's solution, its stub, its mutants, and answers written otherwise."""

from pathlib import Path

import pytest

from tilewise import judge

ANSWERS = Path(__file__).with_name("answers")
"""`NAME/right_*.py` must pass. Any other file starts with the reason for which it must fail."""
MISTAKES = {"wrong", "unwritten", "fault", "warning"}
"""Not `compile` or `exception`: code that is merely broken shows nothing about the cases."""
STUB_FAILS_BY = {
    "write": {"unwritten"},
    "fix": MISTAKES,
    "predict": {"wrong"},
    "traffic": {"budget"},
    "cycles": {"budget"},
}


@pytest.mark.slow
def test_the_solution_passes(exercise, verdict_on):
    verdict = verdict_on(exercise.name, exercise.solution)
    assert verdict.passed, str(verdict)


def test_the_stub_fails_as_its_kind_should(exercise, verdict_on):
    verdict = verdict_on(exercise.name, exercise.stub)
    assert verdict.status == "failed"
    assert verdict.reason in STUB_FAILS_BY[exercise.kind], str(verdict)


@pytest.mark.slow
def test_every_mutant_fails(exercise, verdict_on, mutation):
    verdicts = [(m, verdict_on(exercise.name, m.source)) for m in mutation["mutants"](exercise.solution)]
    assert len(verdicts) >= 3
    assert [f"{m.kind}, {m.place}: {v.headline}" for m, v in verdicts if v.reason not in MISTAKES] == []


def test_no_kernel_escapes_mutation_by_its_spelling(exercise, mutation):
    kinds = {mutant.kind for mutant in mutation["mutants"](exercise.solution)}
    always = {"mask_dropped", "bound_included", "floor_grid", "program_id_left_out"}
    if "@pto.kernel" in exercise.solution:
        always = {"synchronisation_dropped", "tail_ignored"}
    if "@tilelang.jit" in exercise.solution:
        always = {"floor_grid", "block_index_left_out", "tile_not_set"}
    assert kinds >= ({"miscounted"} if exercise.kind == "predict" else always)


def test_every_kind_of_mutant_is_used(mutation):
    in_python = [one for one in judge.exercises().values() if one.language == "python"]
    used = {m.kind for exercise in in_python for m in mutation["mutants"](exercise.solution)}
    assert used == {kind.__name__ for kind in mutation["KINDS"]}


def test_it_has_a_right_answer_written_otherwise(exercise):
    assert list((ANSWERS / exercise.name).glob("right_*.py"))


@pytest.mark.parametrize("path", sorted(ANSWERS.glob("*/*.py")), ids=lambda p: f"{p.parent.name}/{p.stem}")
@pytest.mark.slow
def test_an_answer_gets_the_verdict_in_its_name(path, verdict_on):
    verdict = verdict_on(path.parent.name, path.read_text("utf-8"))
    assert ("right" if verdict.passed else verdict.reason) == path.name.partition("_")[0], str(verdict)


def test_a_dot_in_tf32_is_told_so_and_one_in_fp32_is_not(verdict_on):
    source = (ANSWERS / "squared-distances/wrong_tf32.py").read_text("utf-8")
    assert "rounds fp32 inputs to tf32" in str(verdict_on("squared-distances", source))
    solution = judge.find("squared-distances").solution
    verdict = verdict_on("squared-distances", solution.replace("- 2 *", "- 3 *"))
    assert verdict.reason == "wrong" and "tf32" not in str(verdict)
