PYTHON ?= python3
WORKERS ?= 4
BIN := .venv/bin
# The tests start Python hundreds of times, and each start would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-live chaos bench pins

install: .venv/installed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Bobbin needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv

.venv/installed: requirements.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.txt --editable .
	@touch $@

run: install
	@$(BIN)/bobbin

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.programs
	$(BIN)/pytest --numprocesses $(WORKERS)

test-live: install
	$(BIN)/pytest tests/live

chaos: install
	$(BIN)/python -m tests.chaos

bench: install
	$(BIN)/python -m tests.bench

pins: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.txt
