PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test frameworks bench chaos limits fuzz k8s-check schemas

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --editable . --group dev
	touch $@

demo: setup
	$(BIN)/fourfold demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest -q -n 3

schemas: setup
	$(BIN)/python -m fourfold_schemas.generate

frameworks: setup
	$(BIN)/uv venv --quiet --allow-existing --python .venv .venv-frameworks
	$(BIN)/uv pip install --quiet --python .venv-frameworks --group frameworks
	$(BIN)/pytest -q -s tests/frameworks/recipes.py $(ARGS)

bench: setup
	$(BIN)/uv pip install --quiet --python .venv --editable . --group peers
	$(BIN)/uv venv --quiet --allow-existing --python .venv .venv-headroom
	$(BIN)/uv pip install --quiet --python .venv-headroom --group headroom
	$(BIN)/python -m benchmarks $(ARGS)

chaos: setup
	$(BIN)/python -m tests.chaos $(ARGS)

limits: setup
	$(BIN)/python -m tests.faults.limits $(ARGS)

fuzz: setup
	$(BIN)/python -m tests.faults.fuzz $(ARGS)

k8s-check:
	k8s/check
