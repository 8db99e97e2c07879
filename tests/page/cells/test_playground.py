"""The playground, and links that carry its code."""

import re

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def fragment(pytestconfig):
    """The reference's own function, which makes a link's fragment."""
    manual = (pytestconfig.rootpath / "docs/reference/browser-storage.md").read_text("utf-8")
    exec(re.search(r"(?s)```python\n(.*?)```", manual)[1], names := {})
    return names["fragment"]


def test_it_gives_output_diagnosis_and_pictures_on_a_phone(new_reader):
    reader = new_reader(viewport={"width": 390, "height": 844})
    cell = reader.open("playground").locator("[data-cell]")
    output = reader.run(cell)
    expect(output).to_contain_text("[3., 3., 3., 3., 3., 3.]")
    expect(output.get_by_role("heading", name="scale_rows_kernel")).to_be_visible()
    expect(output.locator(".tw-stage svg").first).to_be_visible()
    assert (
        cell.page.locator(".bd-article-container").evaluate("(box) => box.scrollWidth - box.clientWidth") <= 1
    )

    reader.replace(cell, "lanes, mask=mask)", "lanes)")
    expect(reader.run(cell, state="failed")).to_contain_text("playground.py:11: program 2 reads x_ptr[18]")
    expect(output.locator(".tw-stage svg").first).to_be_visible()


def test_a_link_carries_the_code_and_never_runs_it(new_reader):
    author, friend, code = new_reader(), new_reader(), "print('héllo 世界 <b>')\n\n# ?&#%+/"
    cell = author.open("playground").locator("[data-cell]")
    author.write(cell, code)
    author.press(cell, "Copy link")
    expect(cell.get_by_label("Link to this code")).to_be_visible()
    address, _, data = cell.get_by_label("Link to this code").input_value().partition("#")
    assert address == cell.page.url

    cell = friend.open("playground", f"#{data}").locator("[data-cell]")
    expect(cell.get_by_role("status")).to_contain_text("came from a link")
    assert friend.code(cell) == code
    cell.page.wait_for_load_state("networkidle")
    assert [url.rpartition("/")[2] for url in friend.requests if "/_static/run/" in url] == ["editor.js"]


def test_a_link_never_costs_the_reader_their_own_code(reader, fragment):
    page = reader.open("playground")
    cell = page.locator("[data-cell]")
    reader.write(cell, "mine = 1")
    page.goto(page.url + fragment("theirs = 2"))
    expect(cell.get_by_role("textbox")).to_have_text("theirs = 2")
    assert reader.code(reader.open("playground").locator("[data-cell]")) == "mine = 1"

    reader.write(cell, "theirs = 3")
    expect(page).to_have_url(re.compile(r"\.html$"))
    page.reload()
    assert reader.code(cell) == "theirs = 3"
    expect(reader.open("work").locator(".kept-code pre")).to_have_text(["mine = 1"])


def test_a_bad_link_says_what_is_wrong(reader, fragment):
    for bad, said in [
        (fragment("print('a long enough line')")[:-9], "damaged"),
        ("#code=1.%%%", "damaged"),
        ("#code=2.eJwDAAAAAAE", "format"),
        (fragment("#" * 5_000_000), "200 kB"),
    ]:
        cell = reader.open("playground", bad).locator("[data-cell]")
        expect(cell.get_by_role("status")).to_contain_text(said)
        expect(cell.get_by_role("textbox")).to_contain_text("scale_rows_kernel")
