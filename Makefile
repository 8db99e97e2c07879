# Every target first makes .venv and installs what it needs. book/setup.md has the same commands for Windows.
PYTHON ?= python3
# The book goes in $(OUTPUT)/_build/html.
OUTPUT = .
PORT = 8000

PY = .venv/bin/python
# tests/conftest.py puts the long files first, so xdist must keep its order.
PYTEST = $(PY) -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder
REQUIREMENTS = requirements.txt pyproject.toml
INSTALLED = .venv/installed.txt

.PHONY: book serve slides test test-fast lint sync lab venv

book: venv
	$(PY) -m tilewise.publish.build --output "$(OUTPUT)"

# Cells run in the page only when the book has an http address. This gives it one, on this machine alone.
serve: venv
	$(PY) -m tilewise.publish.runtime.serve --output "$(OUTPUT)" --port "$(PORT)"

# The book's build makes the slides too. This makes them alone: `make slides CHAPTERS="1 4"`.
slides: venv
	$(PY) -m tilewise.publish.slides --output "$(OUTPUT)" $(CHAPTERS)

test: venv
	$(PYTEST)

# The library alone: no book, browser, toolchain or second Python process, and no test marked `slow`.
test-fast: venv
	$(PYTEST) --fast -r fE

lint: venv
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	$(PY) .venv/bin/lint-imports --no-cache --no-logo

sync: venv
	$(PY) -m tilewise.publish.sync

lab: venv
	$(PY) -m tilewise.publish.lab

# Compares contents, not times, so that switching branches does not reinstall.
venv:
	@if ! { test -x $(PY) && cat $(REQUIREMENTS) | cmp -s - $(INSTALLED); }; then \
		set -e; \
		rm -f $(INSTALLED); \
		if ! $(PY) -m pip --version >/dev/null 2>&1; then \
			$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
				{ echo "Tilewise needs Python 3.11 or newer. Name one: make PYTHON=python3.12" >&2; exit 1; }; \
			$(PYTHON) -m venv .venv; \
		fi; \
		$(PY) -m pip install --disable-pip-version-check -r requirements.txt; \
		cat $(REQUIREMENTS) > $(INSTALLED); \
	fi
