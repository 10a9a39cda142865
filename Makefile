PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find cpp python -name '*.[ch]pp' -o -name '*.py')

.PHONY: demo test lint install

install: $(VENV)/installed

demo: install
	$(BIN)/genecurve demo --out demo --force

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(filter %pp,$(SOURCES))

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(BIN)/pip $(SOURCES)
	$(BIN)/pip install ".[test,lint]"
	touch $@
