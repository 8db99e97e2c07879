"""A reader of the real book, which is served under a sub-path."""

import re

import pytest
from playwright.sync_api import expect


class Reader:
    """One browser profile. Its `problems` are the pages' errors, and requests that leave the book."""

    def __init__(self, browser, site, **options):
        self.site, self.requests, self.problems = site, [], []
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(120_000)
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.context.on("weberror", lambda error: self.problems.append(error.error.stack))

    def open(self, name, fragment=""):
        page = self.context.new_page()
        page.goto(f"{self.site}/book/{name}.html{fragment}")
        return page

    def close(self):
        self.context.close()
        own = (f"{self.site}/", "blob:", "data:")
        self.problems += [f"asked for {url}" for url in self.requests if not url.startswith(own)]

    @staticmethod
    def cell(page, text):
        """The first runnable cell whose built code has `text`. It is still found after an edit."""
        name = page.locator("[data-cell]", has_text=text).first.get_attribute("data-cell")
        return page.locator(f'[data-cell="{name}"]')

    @staticmethod
    def code(cell):
        """The code that a cell's editor shows."""
        expect(cell.locator(".cm-content")).to_be_visible()
        return "\n".join(cell.locator(".cm-line").all_text_contents())

    @staticmethod
    def write(cell, code):
        cell.get_by_role("textbox").focus()
        expect(cell.locator(".cm-content")).to_be_focused()
        cell.page.keyboard.press("ControlOrMeta+a")
        cell.page.keyboard.insert_text(code)

    def replace(self, cell, old, new):
        cell.get_by_role("textbox").focus()
        code = self.code(cell)
        assert old in code
        self.write(cell, code.replace(old, new))

    @staticmethod
    def press(cell, name):
        cell.get_by_role("button", name=name, exact=True).click()

    def run(self, cell, code=None, state="done"):
        """Runs a cell, with this code if any is given, and returns its output."""
        if code is not None:
            self.write(cell, code)
        cell.evaluate("(cell) => delete cell.dataset.state")
        self.press(cell, "Run")
        expect(cell).to_have_attribute("data-state", re.compile("done|failed|stopped"))
        assert cell.get_attribute("data-state") == state, cell.inner_text()
        return cell.locator(".cell_output")


@pytest.fixture(scope="module")
def site(built, serve):
    return serve(built / "html")


@pytest.fixture
def new_reader(browser, site):
    readers = []

    def make(site=site, **options):
        readers.append(Reader(browser, site, **options))
        return readers[-1]

    yield make
    for reader in readers:
        reader.close()
    assert [problem for reader in readers for problem in reader.problems] == []


@pytest.fixture
def reader(new_reader):
    return new_reader()
