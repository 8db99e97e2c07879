"""What the built book offers for download, and its figures shown as Colab shows outputs."""

import html
import zipfile
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tilewise.publish import downloads

PATIENCE = 120_000
FRAME = '<iframe sandbox="allow-scripts" width="860" height="1560" srcdoc="{}"></iframe>'


def test_its_page_offers_its_two_notebooks_and_the_wheel(built, chapter):
    page = built / f"html/book/{chapter}.html"
    (row,) = BeautifulSoup(page.read_text("utf-8"), "html.parser").select("h1 + .run-chapter")
    student, solved, wheel = (page.parent / link["href"] for link in row.select('a[href^="../notebooks/"]'))
    assert (student.name, solved.name) == (f"{chapter}.ipynb", f"{chapter}_solution.ipynb")
    assert f"tilewise/publish/book/{chapter}.md" in zipfile.ZipFile(wheel).namelist()

    executed = nbformat.read(built / f"jupyter_execute/book/{chapter}.ipynb", 4).cells
    ran = [cell.source for cell in executed if cell.cell_type == "code"]
    offered = [cell.source for cell in nbformat.read(student, 4).cells if cell.cell_type == "code"]
    # The notebook adds the cells that install, and leaves out the one that this build keeps off the page.
    assert offered[1 + any("import tilelang" in cell for cell in ran) :] == ran[:-1]


def test_the_buttons_save_their_files_even_from_a_book_on_disk(browser, built):
    with browser.new_context(offline=True) as context:
        context.set_default_timeout(PATIENCE)
        for label, name in (("Download notebook", "01_grid.ipynb"), ("Wheel", downloads.WHEEL)):
            page = context.new_page()
            page.goto((built / "html/book/01_grid.html").as_uri())
            with page.expect_download() as download:
                page.get_by_role("link", name=label, exact=True).click()
            assert download.value.suggested_filename == name
            assert Path(download.value.path()).read_bytes() == (built / "html/notebooks" / name).read_bytes()


def test_each_figure_works_alone_in_a_frame(browser, built, chapter):
    """Colab gives each cell's output a frame of its own, so no figure can lean on another's script."""
    notebook = nbformat.read(built / f"jupyter_execute/book/{chapter}.ipynb", 4)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = [data["text/html"] for data in outputs if 'class="tw-figure"' in data.get("text/html", "")]
    assert figures
    problems = []
    with browser.new_context(offline=True, viewport={"width": 900, "height": 1600}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith("data:") or problems.append(request.url))
        for figure in figures:
            # One frame at a time, and on screen: a browser does not draw the others.
            page.set_content(FRAME.format(html.escape(figure)))
            frame = page.frame_locator("iframe")
            expect(frame.locator(".tw-figure:not([data-ready])")).to_have_count(0)
            expect(frame.locator(".tw-stage svg").first).to_be_attached()
            choices = frame.locator('.tw-control button[data-value][aria-pressed="false"]:visible')
            if choices.count():
                control, value = choices.first.evaluate(
                    "(b) => [b.closest('.tw-control').dataset.control, b.dataset.value]"
                )
                choices.first.click()
                chosen = frame.get_by_role("group", name=control, exact=True).first.locator(
                    '[aria-pressed="true"]'
                )
                expect(chosen).to_have_attribute("data-value", value)
    assert problems == []
