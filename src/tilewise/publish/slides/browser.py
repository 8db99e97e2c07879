"""Opens a built deck in Chromium, and prints it as a handout."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Error, Page, sync_playwright

from tilewise.publish.files import PublishError
from tilewise.publish.slides.layout import HEIGHT, WIDTH


class NoBrowser(PublishError):
    """There is no Chromium to start."""


@contextmanager
def chromium() -> Iterator[Browser]:
    """Starts the Chromium on PATH, or else Playwright's own."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path)
        except Error:
            raise NoBrowser("This needs `chromium` on PATH, or `playwright install chromium`.") from None
        yield browser
        browser.close()


@contextmanager
def opened(browser: Browser, deck: Path, problems: list[str]) -> Iterator[Page]:
    """Opens the deck offline. Errors, and requests that leave its folder, are added to `problems`."""
    inside = (deck.parent.resolve().as_uri(), "data:", "about:")
    with browser.new_context(offline=True, viewport={"width": WIDTH, "height": HEIGHT}) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on(
            "request", lambda r: None if r.url.startswith(inside) else problems.append(f"asked for {r.url}")
        )
        page.on("requestfailed", lambda request: problems.append(f"did not get {request.url}"))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(deck.resolve().as_uri())
        page.wait_for_selector("html[data-ready]", state="attached")
        yield page


def write_handouts(decks: Sequence[Path]) -> None:
    """Writes a PDF beside each deck's HTML, with a page for each slide. With no Chromium, says what to do."""
    for deck in decks:
        deck.with_suffix(".pdf").unlink(missing_ok=True)
    try:
        # Playwright refuses a thread that has an event loop, as a notebook's does.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_print_each, decks).result()
    except NoBrowser as problem:
        print(f"No PDF was written. {problem} Or print a deck from your browser.")


def _print_each(decks: Sequence[Path]) -> None:
    with chromium() as browser:
        for deck in decks:
            with opened(browser, deck, []) as page:
                page.pdf(path=deck.with_suffix(".pdf"), prefer_css_page_size=True, tagged=True)
