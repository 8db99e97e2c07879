"""Which tests are fast, the order of a parallel run, and the fixtures that several folders share."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
TESTS = Path(__file__).parent
BUILD_SECONDS = 3600
"""The time limit of a test that may build the book, or wait for another worker to."""

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores, and spare threads of torch and NumPy would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption(
        "--fast", action="store_true", help="no book, browser, toolchain, child Python or slow test"
    )
    parser.addoption("--book-output", metavar="FOLDER", help="keep the book that is tested in FOLDER/_build")
    parser.addoption("--reuse-book", action="store_true", help="test the book that --book-output already has")


def pytest_configure(config):
    """Makes the tests that need a toolchain skip themselves in a fast run."""
    if config.getoption("fast"):
        runpy.run_path(str(TESTS / "without_toolchains/sitecustomize.py"))
        os.environ.pop("CI", None)  # It would make a missing toolchain a failure.


def pytest_collection_finish(session):
    """Stops a fast run's tests from starting Python. Any earlier, it would stop xdist's workers too."""
    if session.config.getoption("fast"):
        subprocess.Popen = PopenWithoutPython


class PopenWithoutPython(subprocess.Popen):
    """Skips the test instead of starting Python, which would take seconds to import torch."""

    def __init__(self, args, *rest, **options):
        if isinstance(args, list | tuple) and Path(args[0]).name.startswith("python"):
            pytest.skip("starts another Python")
        super().__init__(args, *rest, **options)


def is_slow(item):
    in_book = item.path.is_relative_to(TESTS / "book")
    return (
        in_book
        or not {"browser", "built"}.isdisjoint(item.fixturenames)
        or item.get_closest_marker("slow") is not None
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Selects a fast run's tests. A parallel run keeps a file on one worker, and starts long ones first."""
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]
    ranks = {}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.relative_to(TESTS).as_posix()))
        if "built" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(BUILD_SECONDS))
        ranks[item.path] = min(start_rank(item), ranks.get(item.path, 3))
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: ranks[item.path])


def start_rank(item):
    """One worker builds the book while the others run long tests. Short tests come last, to fill the gaps."""
    if "built" in item.fixturenames:
        return 0 if item.path.name == "test_chapters.py" else 2
    return 1 if is_slow(item) else 3


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would its children. Some tests press it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(scope="session")
def environment():
    """The variables that chapters run with: none of the user's settings, except the site's address."""
    settings = {name for name in os.environ if name.startswith("TILEWISE_")} - {"TILEWISE_SITE"}
    return {name: value for name, value in os.environ.items() if name not in settings}


@pytest.fixture(scope="session")
def built(environment, pytestconfig, tmp_path_factory):
    """The `_build` folder of the real book. A run of pytest builds it anew, once for all its workers.

    Each chapter ends with one more cell, kept out of the site, that runs the Python in its prose.
    """
    root, this_run = pytestconfig.rootpath, tmp_path_factory.getbasetemp()
    if hasattr(pytestconfig, "workerinput"):
        this_run = this_run.parent
    output = pytestconfig.invocation_params.dir / (pytestconfig.getoption("book_output") or this_run / "book")
    if pytestconfig.getoption("reuse_book") and (output / "_build/html/index.html").is_file():
        return output / "_build"
    failure = this_run / "book-failure.txt"
    with FileLock(this_run / "book.lock"):
        if not failure.exists():
            failure.write_text("The book's build was stopped.", "utf-8")
            last_cell = (root / "tests/book/last_cell.txt").read_text("utf-8")
            options = ["--output", output, "--last-cell", last_cell]
            command = [sys.executable, "-m", "tilewise.publish.build", *options]
            result = subprocess.run(command, cwd=root, env=environment, capture_output=True, errors="replace")
            log = f"The book did not build.\n{result.stdout[-2000:]}\n{result.stderr[-6000:]}"
            failure.write_text(log if result.returncode else "", "utf-8")
    if message := failure.read_text("utf-8"):
        pytest.fail(message, pytrace=False)
    return output / "_build"


@pytest.fixture(scope="session")
def browser():
    """One headless Chromium for the whole run: the one on PATH, or else Playwright's own."""
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=120_000)  # The default of 5 s is within reach of a busy machine.
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=path)
        except Error as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "The page tests need Chromium. Put `chromium` on PATH, or run "
                f"`.venv/bin/playwright install chromium`.\n{error}",
            )
        yield chromium
        chromium.close()
