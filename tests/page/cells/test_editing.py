"""A cell's editor and buttons, before Python is needed."""

import string

import pytest
from playwright.sync_api import expect


@pytest.fixture
def cell(reader):
    return reader.cell(reader.open("01_grid"), "def add_kernel")


def test_reading_loads_no_editor_and_no_python_and_stores_nothing(reader):
    page = reader.open("01_grid")
    for cell in page.locator("[data-cell]").all():
        cell.get_by_role("textbox").scroll_into_view_if_needed()
        expect(cell.get_by_role("button", name="Run")).to_have_count(1)
    page.wait_for_load_state("networkidle")
    assert [url for url in reader.requests if "/_static/run/" in url] == []
    assert [key for key in page.evaluate("Object.keys(localStorage)") if "tilewise" in key] == []

    reader.write(reader.cell(page, "def add_kernel"), "x = 1")
    assert [url.rpartition("/")[2] for url in reader.requests if "/_static/run/" in url] == ["editor.js"]


def test_what_is_typed_while_the_editor_loads_is_kept(reader, cell):
    held = []
    cell.page.route("**/run/editor.js", lambda route: held.append(route))
    built = cell.get_by_role("textbox").inner_text()
    with cell.page.expect_request("**/run/editor.js"):
        cell.get_by_role("textbox").fill("a = 1\n\nb = 2")
    cell.page.keyboard.press("Enter")
    cell.page.keyboard.type("c = 4")
    cell.page.keyboard.press("ArrowLeft")
    held[0].continue_()
    expect(cell.locator(".cm-content")).to_be_focused()
    cell.page.keyboard.type("3")
    assert reader.code(cell) == "a = 1\n\nb = 2\nc = 34"
    expect(cell.get_by_role("textbox")).to_have_count(1)
    reader.press(cell, "Undo")
    reader.press(cell, "Undo")
    assert reader.code(cell) == built


def test_a_click_puts_the_cursor_where_it_points(reader, cell):
    cell.get_by_role("textbox").get_by_text("program_id").click(position={"x": 1, "y": 5})
    expect(cell.locator(".cm-content")).to_be_focused()
    cell.page.keyboard.type("my_")
    assert "tl.my_program_id(0)" in reader.code(cell)


def test_a_reset_can_be_undone(reader, cell):
    built = cell.get_by_role("textbox").inner_text()
    reader.write(cell, "mine = 1")
    reader.press(cell, "Reset")
    assert reader.code(cell) == built
    expect(cell.get_by_role("button", name="Run")).to_be_focused()
    reader.press(cell, "Undo")
    assert reader.code(cell) == "mine = 1"
    cell.get_by_role("textbox").press("ControlOrMeta+z")
    assert reader.code(cell) == built


def test_tab_indents_only_while_editing_so_the_editor_is_no_trap(reader, cell):
    keys, run = cell.page.keyboard, cell.get_by_role("button", name="Run")
    built = cell.get_by_role("textbox").inner_text()
    cell.get_by_role("textbox").focus()
    expect(cell.locator(".cm-content")).to_be_focused()
    keys.press("Tab")
    expect(run).to_be_focused()
    assert reader.code(cell) == built

    reader.write(cell, "if x:")
    for key in ("Enter", "Tab", "Tab", "Shift+Tab"):
        keys.press(key)
    assert reader.code(cell) == "if x:\n        "
    keys.press("Escape")
    keys.press("Tab")
    expect(run).to_be_focused()
    assert reader.code(cell) == "if x:\n        "


def test_the_copy_button_copies_the_edit(new_reader):
    reader = new_reader(permissions=["clipboard-read", "clipboard-write"])
    cell = reader.cell(reader.open("01_grid"), "def add_kernel")
    reader.write(cell, "a = 1\nb = 2")
    cell.get_by_role("textbox").hover()
    cell.locator(".copybtn").click()
    assert cell.page.evaluate("navigator.clipboard.readText()") == "a = 1\nb = 2"


def test_a_cell_that_cannot_run_says_why_and_leads_to_the_notebook(reader):
    page = reader.open("12_threads")
    cell = page.locator(".cell", has_text="%%cuda").first
    expect(cell.locator(".cell-note")).to_contain_text("needs a CUDA compiler")
    expect(cell.get_by_role("textbox").or_(cell.get_by_role("button", name="Run"))).to_have_count(0)
    with page.expect_download() as download:
        cell.get_by_role("link", name="the notebook").click()
    assert download.value.suggested_filename == "12_threads.ipynb"


def test_from_a_file_run_says_how_to_serve_the_book(new_reader, built):
    reader = new_reader((built / "html").as_uri(), offline=True)
    cell = reader.cell(reader.open("01_grid"), "viz.grid(trace)")
    reader.press(cell, "Run")
    expect(cell.get_by_role("status")).to_contain_text("make serve")
    expect(cell.locator(".tw-stage svg")).to_be_visible()
    expect(cell.get_by_role("textbox")).to_have_count(0)


def test_every_character_can_be_typed_and_none_is_a_shortcut_of_the_page(reader, cell):
    reader.write(cell, "# ")
    cell.page.keyboard.type(string.punctuation + string.ascii_letters)
    assert reader.code(cell) == f"# {string.punctuation}{string.ascii_letters}"
