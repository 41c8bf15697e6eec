PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all proofs lint report benchmark

demo: $(VENV)/.installed
	$(BIN)/ulpcheck run tanf --exhaustive

# The quick suite. Tests that need a missing optional part, such as a C compiler or PyTorch, skip.
test: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

# Adds the sweeps of all 2^32 inputs and the other long tests.
test-all: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --dist worksteal

# Prints each proved bound. The quick suite checks them too.
proofs: $(VENV)/.installed
	$(BIN)/python -m proofs

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

report: $(VENV)/.installed
	$(BIN)/ulpcheck gate configs/builtin.toml --profile full --only ieee \
		--report reports/builtin.html --report reports/builtin.md

# Needs a C compiler and MPFR's headers.
benchmark: $(VENV)/.installed-test
	$(BIN)/python benchmarks/sweeps.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	$(BIN)/python -m compileall -q src
	touch $@ $(VENV)/.installed
