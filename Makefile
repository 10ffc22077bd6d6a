PYTHON ?= python3
BIN := .venv/bin
# The public data sets that benchmarks and experiments read.
DATA ?= ../shared/data
# How long `make fuzz` takes in all.
FUZZ_SECONDS ?= 600

EXTRAS := torch,chem,parquet,grakel,dask,tune,dev

# Python compiles what the tests import, once. pip would compile far more, on one core.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest quick chromium lint docs fuzz bench paper dist test-install test-lowest test-core

demo: .venv/core
	$(BIN)/graphcert demo

test:
	$(MAKE) --no-print-directory -j 2 chromium .venv/all
	$(MAKE) --no-print-directory -j 2 pytest lint docs

pytest: .venv/all
	$(BIN)/pytest -n 2 --dist worksteal

quick: .venv/all
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

chromium:
	.ci/ensure-chromium

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/all
	$(BIN)/mkdocs build --strict

# Compiled code checks its bounds here, and so needs a cache of its own.
fuzz: .venv/all
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.numba_cache \
		GRAPHCERT_FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/pytest tests/fuzz

paper: .venv/all
	$(BIN)/python -m experiments.paper --data $(DATA)

dist: .venv/all
	rm -rf dist
	$(BIN)/python -m build

test-install: dist
	PYTHON=$(PYTHON) .ci/check-install dist $(DATA)/MUTAG

# The tests, with every dependency at the lower end of its range.
test-lowest: chromium
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) .ci/lowest.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet -c .venv-lowest/constraints.txt -e ".[$(EXTRAS)]"
	.venv-lowest/bin/pytest -n 2 --dist worksteal

# The tests that need no extra, as for a new Python that PyTorch or RDKit do not support yet.
test-core:
	$(PYTHON) -m venv --clear .venv-core
	.venv-core/bin/pip install --quiet -e . hypothesis mpmath pytest pytest-xdist
	.venv-core/bin/pytest -n 2 --dist worksteal --core

bench: .venv/all
	$(BIN)/python -m benchmarks --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@ .venv/core
