"""Times the book's cells in Chromium, from the press of Run until the output is drawn. Prints a table.

    python benchmarks/page_speed.py _build/html

The book is served on loopback with no compression, so the times leave out a network's. Exits with 1 if a
target is missed.
"""

import argparse
import json
import shutil
import statistics
import sys
import threading
from pathlib import Path
from typing import Any, ClassVar

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from tilewise import judge
from tilewise.publish.runtime import serve

ROUNDS = 5
CHAPTER = "book/01_grid"
TIMED_RUN = Path(__file__).with_name("page_speed.js").read_text("utf-8")


class CountingHandler(serve.Handler):
    sizes: ClassVar[list[int]] = []
    """In bytes, of each file that was sent."""

    def send_header(self, keyword: str, value: str) -> None:
        if keyword == "Content-Length":
            self.sizes.append(int(value))
        super().send_header(keyword, value)


def run(cell: Locator) -> float:
    """Runs the cell, and returns the seconds that it took."""
    seconds = cell.evaluate(TIMED_RUN)
    if cell.get_attribute("data-state") != "done":
        sys.exit(f"A cell did not run:\n{cell.inner_text()}")
    return seconds


def edit(cell: Locator, code: str) -> None:
    cell.get_by_role("textbox").focus()
    cell.locator(".cm-editor").get_by_role("textbox").fill(code)


def cell_with(page: Page, text: str) -> tuple[Locator, str]:
    """Returns the page's first cell that holds the text, and its code."""
    cells = json.loads(page.locator("#page-cells").text_content() or "")["cells"]
    found = next(cell for cell in cells if text in cell["source"])
    return page.locator(f'[data-cell="{found["id"]}"]'), found["source"]


def first_visit(browser: Browser, site: str) -> dict[str, float]:
    """Runs chapter 1's first figure with an empty cache, after an edit of its kernel, and after a reload."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site}/{CHAPTER}.html", wait_until="networkidle")
        (figure, _), (kernel, code) = cell_with(page, "viz.grid(trace)"), cell_with(page, "def add_kernel")
        CountingHandler.sizes.clear()
        found = {"first": run(figure)}
        edit(kernel, code.replace("x + y", "y + x"))
        found |= {"rerun": run(figure), "download": sum(CountingHandler.sizes) / 1e6}
        page.reload(wait_until="networkidle")
        return found | {"cached": run(figure)}


def whole_book(browser: Browser, site: str, pages: list[Any]) -> tuple[dict[str, float], dict[str, float]]:
    """Returns the seconds of every cell, and of the verdict on every solution, once Python has started."""
    cells, verdicts = {}, {}
    for entry in pages:
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(f"{site}/{entry['page']}.html", wait_until="networkidle")
            run(page.locator("[data-cell]").first)
            for number, cell in enumerate(page.locator("[data-cell]").all()[1:], 2):
                cells[f"runnable cell {number} of {entry['page']}"] = run(cell)
            for name in (one["name"] for one in entry["exercises"]):
                exercise, cell = judge.exercises()[name], page.locator(f'[data-exercise="{name}"]')
                edit(cell, exercise.cell.replace(exercise.stub, exercise.solution, 1))
                verdicts[name] = run(cell)
                if not cell.locator('.tw-verdict[data-status="passed"]').count():
                    sys.exit(f"The solution of {name} did not pass:\n{cell.inner_text()}")
    return cells, verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("book", type=Path, help="the folder of a built book, such as _build/html")
    book = parser.parse_args().book
    if not (listing := book / "_static/cells/pages.json").is_file():
        parser.error(f"{book} is not a built book")
    with serve.server(book, handler=CountingHandler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://{serve.LOOPBACK}:{server.server_port}"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [first_visit(browser, site) for _ in range(ROUNDS)]
        cells, verdicts = whole_book(browser, site, json.loads(listing.read_bytes()))
        print(f"Chromium {browser.version}. The first four rows are medians of {ROUNDS} visits.\n")
        server.shutdown()

    median = {name: statistics.median(visit[name] for visit in visits) for name in visits[0]}
    slowest_verdict, slowest_cell = max(verdicts, key=verdicts.__getitem__), max(cells, key=cells.__getitem__)
    rows = [
        ("the download, with the editor", median["download"], "MB", 15),
        ("the first result: chapter 1's figure, with an empty cache", median["first"], "s", 15),
        ("the same after a reload", median["cached"], "s", None),
        ("that figure again, after an edit of its kernel", median["rerun"], "s", 1),
        (
            f"a typical verdict: the median of {len(verdicts)} solutions",
            statistics.median(verdicts.values()),
            "s",
            10,
        ),
        (f"the slowest verdict, `{slowest_verdict}`", verdicts[slowest_verdict], "s", None),
        (f"the slowest of {len(cells)} cells, {slowest_cell}", cells[slowest_cell], "s", None),
    ]
    print("| what | measured | target |\n|---|---|---|")
    missed = [what for what, value, _, target in rows if target and value > target]
    for what, value, unit, target in rows:
        goal = f"{target} {unit}{', missed' * (what in missed)}" if target else ""
        print(f"| {what} | {value:.2f} {unit} | {goal} |")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
