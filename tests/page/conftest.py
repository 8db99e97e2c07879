"""Serves a folder under a sub-path, as GitHub Pages does, and opens the built book from there."""

import contextlib
import json
import threading

import pytest

from tilewise.publish.runtime import serve as serving

SUB_PATH = "/a/course"
PATIENCE_S = 600
# Playwright's own click scrolls and searches the whole page, which takes as long as most cells do.
RUN = """cell => new Promise((resolve) => {
  new MutationObserver((_, observer) => {
    if (cell.dataset.state === "running") return;
    observer.disconnect();
    const parts = [...cell.querySelectorAll(".cell-status, .cell_output")];
    resolve([cell.dataset.state, parts.map((part) => part.textContent).join("\\n")]);
  }).observe(cell, { attributeFilter: ["data-state"] });
  cell.querySelector("[data-action=run]").click();
})"""


@contextlib.contextmanager
def _serving(folder, intercept=lambda request: False):
    class Handler(serving.Handler):
        def do_GET(self):
            if not self.path.startswith(f"{SUB_PATH}/"):
                self.send_error(404)
            elif not intercept(self):
                super().do_GET()

        def translate_path(self, path):
            return super().translate_path(path.removeprefix(SUB_PATH))

    with serving.server(folder, handler=Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://{serving.LOOPBACK}:{server.server_port}{SUB_PATH}"
        server.shutdown()


@pytest.fixture(scope="module")
def serve():
    """Serves a folder until the file's tests end, and returns its address, with no slash at the end.

    `intercept(request)` sees each request first, and returns true if it has answered.
    """
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(_serving(*arguments, **options))


class Reader:
    """A page of the book in a browser, and what a reader does with its cells."""

    def __init__(self, page):
        self.page = page

    def cell(self, selector):
        """Returns a cell, unfolded."""
        cell = self.page.locator(selector)
        cell.evaluate(
            "cell => document.querySelectorAll('details').forEach("
            "fold => fold.open ||= fold.contains(cell) || fold.contains(cell.querySelector('.cell-tools')))"
        )
        return cell

    def run(self, cell):
        """Presses Run and waits. Returns how the cell ended, and all that it says."""
        return cell.evaluate(RUN)


@pytest.fixture
def read_book(browser, built, serve):
    """Opens a page of the real book. An error or an outside request, then or later, fails the test."""
    site = serve(built / "html")
    manifest = json.loads((built / "html/_static/run/manifest.json").read_bytes())
    manifest["limits"]["time_s"] = (
        PATIENCE_S  # A busy machine must not stop a cell. The benchmark times them.
    )
    problems = []

    def on_request(request):
        if not request.url.startswith((site, "data:", "blob:")):
            problems.append(f"asked for {request.url}")

    def open_page(name):
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.goto(f"{site}/{name}.html")
        page.locator("[data-cell] [role=textbox]").first.wait_for(state="attached")  # Scripts make these.
        return Reader(page)

    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        context.on("request", on_request)
        context.route(f"{site}/_static/run/manifest.json", lambda route: route.fulfill(json=manifest))
        yield open_page
    assert problems == []
