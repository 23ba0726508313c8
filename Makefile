PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow lint docs bench

demo: $(VENV)/installed
	$(BIN)/rlplug train q-learning gridworld

test: lint docs
	$(BIN)/pytest -q --numprocesses auto --dist worksteal

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -q --numprocesses auto --dist worksteal -m slow -rP

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build --strict

bench: $(VENV)/installed
	$(BIN)/python -m benchmarks $(PARTS)

# torch comes first and by itself, so that pip takes the pinned build.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) "torch==2.13.0; sys_platform == 'linux'"
	$(PIP) --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(PIP) --editable '.[dev]'
	touch $@
