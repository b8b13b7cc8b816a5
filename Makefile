PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test pins

run: $(INSTALLED)
	$(BIN)/forecastd demo

test: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[train,plot]"
	touch $@

# Record the versions now in .venv. The build tag goes, so that torch resolves on any machine.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -v -i -E '^(nvidia|cuda|triton)' > constraints.txt
