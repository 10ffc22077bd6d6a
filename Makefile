PYTHON ?= python3
BIN := .venv/bin
# The public data sets that benchmarks and experiments read.
DATA ?= ../shared/data

.PHONY: demo test lint bench

demo: .venv/core
	$(BIN)/graphcert demo

test: lint
	$(BIN)/pytest -n 2

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/all
	$(BIN)/python -m benchmarks --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[torch,chem,grakel,dask,tune,dev]"
	touch $@ .venv/core
