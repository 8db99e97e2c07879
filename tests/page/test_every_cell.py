"""Every cell of the built book that has a Run button runs in Chromium, and shows what the build showed."""

import json

import pytest

from tilewise.core import paths
from tilewise.publish.chapters import paired

CHAPTERS = [f"book/{stem}" for stem in paired.chapters(paths.CHECKOUT)]
SHOWN = """cell => ({
  anything: Boolean(cell.querySelector(".cell_output")?.childElementCount),
  figure: Boolean(cell.querySelector(".cell_output .tw-figure")),
  verdicts: [...cell.querySelectorAll(".tw-verdict")].map((verdict) => verdict.dataset.status),
})"""


@pytest.fixture(scope="module")
def runnable(built):
    """The ids of each page's runnable cells."""
    pages = json.loads((built / "html/_static/cells/pages.json").read_bytes())
    return {page["page"]: page["cells"] for page in pages}


def faults_of(reader, ids):
    """Runs a page's cells from top to bottom, and returns what went wrong."""
    cells = reader.page.locator("[data-cell]")
    assert cells.count() == len(ids)
    assert cells.get_by_role("button", name="Run", exact=True, include_hidden=True).count() == len(ids)
    assert cells.locator(".cell_input [role=textbox]").count() == len(ids)
    faults = []
    for number, one in enumerate(ids, 1):
        cell = reader.cell(f'[data-cell="{one}"]')
        expected = cell.evaluate(SHOWN)
        state, said = reader.run(cell)
        shown = cell.evaluate(SHOWN)
        if one == "playground" or cell.locator(".tw-explore").count():  # These draw only when they run.
            expected |= {"anything": True, "figure": True}
        if expected["verdicts"]:  # A stub's verdict has its figure only where the reader can edit it.
            shown["figure"] = expected["figure"]
        if state != "done" or shown != expected or cell.locator("[data-kind=stderr]").count():
            code = cell.get_by_role("textbox").inner_text()
            faults.append(
                f"Runnable cell {number} is {state}: {shown}, built {expected}.\n{code[:200]}\n{said[-1500:]}"
            )
    reader.page.wait_for_function("!document.querySelector('.tw-figure:not([data-ready])')")
    return faults


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapters_cells_run(read_book, runnable, name):
    faults = faults_of(read_book(name), runnable[name])
    assert not faults, "\n\n".join(faults)


def test_the_other_pages_cells_run(read_book, runnable):
    others = sorted(set(runnable) - set(CHAPTERS))
    assert {"book/playground", "book/welcome"} <= set(others)
    faults = [f"{name}: {fault}" for name in others for fault in faults_of(read_book(name), runnable[name])]
    assert not faults, "\n\n".join(faults)
