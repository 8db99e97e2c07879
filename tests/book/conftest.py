"""The chapters and pages of the book that the `built` fixture builds, and a way to open them."""

import pytest
import yaml

from tilewise.publish.chapters import paired


def pytest_generate_tests(metafunc):
    root = metafunc.config.rootpath
    if "chapter" in metafunc.fixturenames:
        metafunc.parametrize("chapter", paired.chapters(root))
    if "page_name" in metafunc.fixturenames:
        metafunc.parametrize("page_name", [*listed_pages(root), "search", "genindex"])


def listed_pages(root):
    toc = yaml.safe_load((root / "_toc.yml").read_text("utf-8"))
    return [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]


@pytest.fixture(scope="session")
def root(pytestconfig):
    return pytestconfig.rootpath


@pytest.fixture
def visit(browser, built):
    """Opens a built page from file://. An error or an outside request, then or later, fails the test."""
    site = (built / "html").as_uri()
    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)
    problems = []

    def on_request(request):
        if not request.url.startswith((site, "data:", "blob:")):
            problems.append(f"asked for {request.url}")

    def open_page(name, width=1280, height=800):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("request", on_request)
        page.on("requestfailed", lambda request: problems.append(f"did not get {request.url}"))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.goto(f"{site}/{name}.html")
        page.wait_for_function("!document.querySelector('.tw-figure:not([data-ready])')")
        return page

    yield open_page
    context.close()
    assert problems == []
