"""The reader's code is kept through reloads, two tabs, storage that fails, and a new edition of the book."""

import hashlib
import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

KERNEL, ANSWER = "def add_kernel", '[data-exercise="vector-add"]'
FILL = """for (let size = 2 ** 23, key = 0; size >= 1; ) {
    try { localStorage.setItem(key++, "x".repeat(size)); } catch { size /= 2; }
}"""


@pytest.fixture
def prefix(site):
    return f"tilewise:1:{urlsplit(site).path}/:"


def stored(page):
    return {
        key: text
        for key, text in page.evaluate("({ ...localStorage })").items()
        if key.startswith("tilewise")
    }


def kept_code(reader):
    work = reader.open("work").locator(".your-work")
    expect(work).to_contain_text("You have solved")
    return work.locator(".kept-code pre").all_inner_texts()


def test_an_edit_survives_a_reload_until_it_is_reset(reader, prefix):
    page = reader.open("01_grid")
    cell = reader.cell(page, KERNEL)
    digest = hashlib.sha256(cell.get_by_role("textbox").inner_text().encode()).hexdigest()[:16]
    reader.write(cell, "mine = '</script> é'")
    assert list(stored(page)) == [f"{prefix}draft:book/01_grid/{digest}-1"]
    page.reload()
    assert reader.code(cell) == "mine = '</script> é'"
    expect(cell.get_by_role("status")).to_contain_text("your saved code")
    reader.press(cell, "Reset")
    assert stored(page) == {}


def test_the_documented_format_is_read_and_other_versions_and_books_are_left_alone(reader, prefix):
    draft = json.dumps({"code": "saved = 1", "page": "book/01_grid"})
    others = {
        f"{prefix.replace(':1:', ':2:')}draft:exercise/find-the-owner": draft,
        "tilewise:1:/another/:draft:exercise/find-the-owner": draft,
    }
    own = {
        f"{prefix}draft:exercise/vector-add": draft,
        f"{prefix}answer:vector-add": json.dumps({"code": "saved = 1", "needs": [], "status": "passed"}),
        f"{prefix}draft:exercise/reverse-in-place": '{"code": "cut sho',
    }
    page = reader.open("01_grid")
    page.evaluate("(records) => Object.assign(localStorage, records)", others | own)
    page.reload()
    assert reader.code(page.locator(ANSWER)) == "saved = 1"
    expect(page.locator(".bd-links .solved-mark")).to_have_text("1/3")
    for name in ("find-the-owner", "reverse-in-place"):
        cell = page.locator(f'[data-exercise="{name}"]')
        expect(cell.get_by_role("textbox")).to_contain_text("def solve")
        reader.write(cell, "new = 1")
    assert others.items() <= stored(page).items()
    assert kept_code(reader) == ['{"code": "cut sho']


def test_two_tabs_show_each_others_edits(reader):
    first, second = reader.open("01_grid"), reader.open("01_grid")
    kernel = reader.cell(first, KERNEL)
    reader.write(kernel, "first = 1")
    reader.write(second.locator(ANSWER), "second = 2")
    expect(first.locator(ANSWER).get_by_role("textbox")).to_have_text("second = 2")
    reader.write(first.locator(ANSWER), "third = 3")
    expect(second.locator(ANSWER).get_by_role("textbox")).to_have_text("third = 3")
    first.reload()
    assert (reader.code(kernel), reader.code(first.locator(ANSWER))) == ("first = 1", "third = 3")
    assert kept_code(reader) == []


def test_a_tab_that_missed_an_edit_keeps_a_copy_of_it(reader):
    asleep = reader.context.new_page()
    asleep.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
    asleep.goto(f"{reader.site}/book/01_grid.html")
    expect(asleep.locator(ANSWER).get_by_role("textbox")).to_be_attached()
    reader.write(reader.open("01_grid").locator(ANSWER), "an hour's work")
    asleep.wait_for_function("Object.values(localStorage).some((text) => text.includes('hour'))")
    reader.write(asleep.locator(ANSWER), "a slip")
    assert kept_code(reader) == ["an hour's work"]


def test_with_full_storage_it_warns_and_saves_once_there_is_room(reader):
    page = reader.open("01_grid")
    page.evaluate(FILL)
    cell = page.locator(ANSWER)
    reader.write(cell, "mine = 1")
    expect(cell.get_by_role("alert")).to_contain_text("Not saved")
    with page.expect_event("dialog") as dialog:
        page.close(run_before_unload=True)
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()

    page.evaluate("localStorage.clear()")
    reader.write(reader.cell(page, KERNEL), "other = 2")
    expect(cell.locator(".cell-warning")).to_be_hidden()
    page.reload()
    assert reader.code(cell) == "mine = 1"


def test_with_blocked_storage_an_answer_can_still_be_written_and_downloaded(reader):
    refuse = "get() { throw new DOMException('Blocked', 'SecurityError'); }"
    reader.context.add_init_script(f"Object.defineProperty(window, 'localStorage', {{ {refuse} }})")
    cell = reader.open("01_grid").locator(ANSWER)
    reader.write(cell, "mine = 1")
    expect(cell.get_by_role("alert")).to_contain_text("Not saved")
    with cell.page.expect_download() as download:
        reader.press(cell, "Download")
    assert download.value.path().read_text("utf-8") == "# tilewise exercise: vector-add\n\n# %%\nmine = 1\n"
    # The theme's own scripts do not allow for this.
    reader.problems[:] = [problem for problem in reader.problems if "/_static/cells" in problem]


def test_an_edit_of_a_cell_that_the_book_has_changed_is_kept(reader):
    page = reader.open("01_grid")
    cell = reader.cell(page, KERNEL)
    old_id = cell.get_attribute("data-cell")
    reader.write(cell, "mine = 1")
    reader.write(page.locator(ANSWER), "answer = 1")

    def new_edition(route):
        reply = route.fetch()
        route.fulfill(
            response=reply, body=reply.text().replace(old_id, f"{old_id}0").replace("Your code here", "Write")
        )

    reader.context.route(lambda url: url.endswith(("01_grid.html", "pages.json")), new_edition)
    page.reload()
    expect(reader.cell(page, KERNEL).get_by_role("textbox")).to_contain_text("tl.program_id")
    assert reader.code(page.locator(ANSWER)) == "answer = 1"
    page.locator(".kept-notice").get_by_role("link", name="Your work").click()
    expect(page.locator(".kept-code pre")).to_have_text(["mine = 1"])
    page.once("dialog", lambda dialog: dialog.accept())
    reader.press(page, "Delete")
    expect(page.locator(".kept-code")).to_have_count(0)
