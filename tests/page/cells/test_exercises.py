"""Exercises that are solved in the page, and the files that they download as."""

import csv
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tilewise import judge

KERNEL = [
    "offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)",
    "mask = offsets < n",
    "total = tl.load(a_ptr + offsets, mask) + tl.load(b_ptr + offsets, mask)",
    "tl.store(c_ptr + offsets, total, mask)",
]
LAUNCH = "vector_add_kernel[(triton.cdiv(n, 1024),)](a, b, c, n, BLOCK_SIZE=1024)"


def exercise(page, name):
    return page.locator(f'[data-exercise="{name}"]')


def checked(code, name):
    return f'{code}\ntilewise.check("{name}", solve)'


@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_exercise_by_keyboard_alone(new_reader, width):
    reader = new_reader(viewport={"width": width, "height": 844})
    page = reader.open("01_grid", "#exercises")
    cell, keys = exercise(page, "vector-add"), page.keyboard
    expect(cell.get_by_role("textbox")).to_be_attached()
    for _ in range(20):
        keys.press("Tab")
        if cell.locator("[role=textbox]:focus").count():
            break
    expect(cell.locator(".cm-content")).to_be_focused()

    def replace_line(number, lines):
        for key in ("ControlOrMeta+Home", *["ArrowDown"] * (number - 1), "End", "Shift+Home"):
            keys.press(key)
        keys.type("\n".join(lines))

    replace_line(12, [LAUNCH.replace("triton.cdiv(n, 1024)", "1")])
    replace_line(8, KERNEL)
    keys.press("Shift+Enter")
    expect(cell.locator("[data-status]")).to_have_attribute("data-status", "failed")
    expect(cell.locator("[data-status]")).to_contain_text("No program wrote c[1024]")
    expect(cell.locator("[data-status] .tw-stage svg")).to_be_visible()
    expect(cell.get_by_role("status")).to_have_text("Not right yet.")
    for box in ("html", ".bd-article-container"):
        assert page.locator(box).evaluate("(box) => box.scrollWidth - box.clientWidth") <= 1, box

    replace_line(15, [LAUNCH])
    keys.press("Tab")
    keys.press("Enter")
    expect(cell.locator("[data-status]")).to_have_attribute("data-status", "passed")
    expect(cell.get_by_role("status")).to_have_text("Passed.")

    answer = reader.code(cell)
    page.reload()
    assert reader.code(cell) == answer
    expect(cell.locator("[data-status]")).to_have_attribute("data-status", "passed")
    expect(
        page.locator(".bd-sidebar-secondary a", has_text="Add two vectors").locator(".solved-mark")
    ).to_have_text("✓")
    for contents in (page.locator(".bd-links"), reader.open("welcome").locator("article table")):
        mark = contents.locator("a", has_text="The grid").locator(".solved-mark")
        expect(mark).to_have_attribute("aria-label", "1 of 3 exercises solved")


def test_the_grader_gives_downloaded_answers_the_verdicts_of_the_page(reader, tmp_path):
    page = reader.open("01_grid")
    add, owner, reverse = (
        exercise(page, name) for name in ("vector-add", "find-the-owner", "reverse-in-place")
    )
    expect(reader.run(owner).locator("[data-status]")).to_have_attribute("data-status", "unsolved")
    solution = checked(judge.exercises()["find-the-owner"].solution, "find-the-owner")
    # This answer has no check, and it uses the chapter's kernel and imports.
    borrowed = "def solve(a, b, c, n):\n    add_kernel[(triton.cdiv(n, 256),)](a, b, c, n, BLOCK_SIZE=256)"
    for cell, code, status in [
        (add, borrowed, "passed"),
        (owner, solution, "passed"),
        (owner, solution.replace("offset % block_size", "0"), "failed"),
        (reverse, checked("def solve(x, n):\n    pass  # 逆序", "reverse-in-place"), "failed"),
    ]:
        expect(reader.run(cell, code).locator("[data-status]")).to_have_attribute("data-status", status)

    with page.expect_download() as one:
        reader.press(owner, "Download")
    one.value.save_as(tmp_path / "class/Bo" / one.value.suggested_filename)
    reader.press(owner, "My passing answer")
    assert reader.code(owner) == solution
    reader.press(owner, "Reset")

    work = reader.open("work")
    expect(work.locator(".your-work")).to_contain_text("You have solved 2 of")
    work.get_by_label("Your name").fill("../Zoë 李")
    with work.expect_download() as archive:
        reader.press(work, "Download answers")
    with zipfile.ZipFile(archive.value.path()) as files:
        files.extractall(tmp_path / "class")

    command = [sys.executable, "-m", "tilewise", "grade", "class", "--jobs", "1", "--timeout", "600"]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows = csv.DictReader((tmp_path / "grades.csv").read_text("utf-8-sig").splitlines(keepends=True))
    assert [(row["student"], row["exercise"], row["status"]) for row in rows] == [
        ("Bo", "find-the-owner", "failed"),
        ("Zoë 李", "vector-add", "passed"),
        ("Zoë 李", "find-the-owner", "passed"),
        ("Zoë 李", "reverse-in-place", "failed"),
    ]
