"""In Chromium, the judge passes each exercise's solution and fails its stub. No other cell is run by hand."""

import ast

import pytest

from tilewise import judge


def runs_in_the_page(exercise):
    return exercise.language == "python" and "import tilelang" not in exercise.solution


def edited(stub):
    """Returns the stub with a change that does nothing."""
    module = ast.parse(stub)
    next(node for node in reversed(module.body) if isinstance(node, ast.FunctionDef)).body.append(ast.Pass())
    return ast.unparse(module) + "\n"


IN_THE_PAGE = [exercise for exercise in judge.exercises().values() if runs_in_the_page(exercise)]


@pytest.mark.parametrize("chapter", sorted({exercise.chapter for exercise in IN_THE_PAGE}))
def test_solutions_pass_and_stubs_fail(read_book, built, chapter):
    (path,) = built.glob(f"html/book/{chapter:02}_*.html")
    reader = read_book(f"book/{path.stem}")
    exercises = [exercise for exercise in IN_THE_PAGE if exercise.chapter == chapter]
    offered = reader.page.locator("[data-exercise]").evaluate_all(
        "all => all.map(one => one.dataset.exercise)"
    )
    assert offered == [exercise.name for exercise in exercises]

    faults = []
    for exercise in exercises:
        cell = reader.cell(f'[data-exercise="{exercise.name}"]')
        answers = {
            # With no edit the page only says "not solved yet", whatever the judge found.
            "failed": exercise.cell.replace(exercise.stub, edited(exercise.stub), 1),
            "passed": exercise.cell.replace(exercise.stub, exercise.solution, 1),
        }
        for wanted, code in answers.items():
            cell.get_by_role("textbox").focus()
            cell.locator(".cm-editor").get_by_role("textbox").fill(code)
            _, said = reader.run(cell)
            verdicts = cell.locator(".tw-verdict").evaluate_all("all => all.map(one => one.dataset.status)")
            if verdicts != [wanted]:
                faults.append(f"{exercise.name} should have {wanted}, and got {verdicts}:\n{said[-1500:]}")
    assert not faults, "\n\n".join(faults)
