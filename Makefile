PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-long test-cluster test-upgrade lint bench docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# SITE and QUERY reach the demo through the environment, so that no shell reads or echoes them.
demo: install
	@$(BIN)/python -m demo

test: install
	$(BIN)/pytest --numprocesses=3 --dist=loadfile --no-loadscope-reorder

test-long: install
	$(BIN)/pytest -m 'long and not upgrade' --numprocesses=2 --dist=loadfile

test-cluster: install
	$(BIN)/pytest -m cluster

test-upgrade: install
	$(BIN)/pytest -m upgrade

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

docs: install
	$(BIN)/python -m tests.support.reference > docs/commands.md
