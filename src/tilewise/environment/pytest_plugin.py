"""`pytest --tilewise`. Pytest loads this for every run, so until the option is given it imports nothing."""

import contextlib

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tilewise")
    group.addoption(
        "--tilewise",
        action="store_true",
        help="with no GPU, run kernels on the emulator and stand in for cuda",
    )
    group.addoption(
        "--tilewise-strict", action="store_true", help="also fail a test whose kernel is warned of"
    )
    group.addoption("--tilewise-skip", action="append", default=[], metavar="CHECK", help="turn off a check")
    group.addoption(
        "--tilewise-debug", metavar="PROGRAM", help="let this program print and stop: 3, 1,2 or all"
    )


def _is_asked_for(config: pytest.Config) -> bool:
    options = config.known_args_namespace
    return bool(
        options.tilewise or options.tilewise_strict or options.tilewise_skip or options.tilewise_debug
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """A `conftest.py` may import Triton or ask for a GPU, so this cannot wait for `pytest_configure`."""
    if not _is_asked_for(early_config):
        return
    from tilewise.environment.running import kernels_running

    options, undo = early_config.known_args_namespace, contextlib.ExitStack()
    early_config.add_cleanup(undo.close)
    try:
        undo.enter_context(kernels_running(options.tilewise_skip, options.tilewise_debug))
    except (ValueError, RuntimeError) as error:
        raise pytest.UsageError(f"tilewise: {error}") from None
    options.tilewise_strict |= "--strict" in args


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.known_args_namespace.tilewise_strict:
        for item in items:  # A mark outranks the project's own filters.
            item.add_marker(pytest.mark.filterwarnings("error::tilewise.errors.KernelWarning"))


def pytest_report_header(config: pytest.Config) -> list[str]:
    if not _is_asked_for(config):
        return []
    from tilewise.core import languages

    backend = languages.default().backend()
    where = f"the GPU: {backend.reason}" if backend.gpu else f"the emulator, because {backend.reason}"
    return [f"tilewise: kernels run on {where}"]
