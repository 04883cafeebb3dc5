PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test lint calibrate bench

report: .venv/.has-product
	$(BIN)/bayesgap verify --out reports

test: .venv/.has-test
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

calibrate: .venv/.has-test
	$(BIN)/pytest -m calibration -s

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
