PYTHON ?= python3
# Most tests wait on a control plane, so there is work for more processes than two cores.
WORKERS ?= 3
BIN := .venv/bin
VENV := .venv/.installed

.PHONY: test lint demo

test: $(VENV)
	$(BIN)/python -c 'from trimtab.programs import PINS, find; list(map(find, PINS))'
	$(BIN)/pytest -n $(WORKERS) --dist loadfile

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)
	$(BIN)/python examples/demo.py

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
