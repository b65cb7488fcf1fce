PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup pins demo test frameworks bench chaos limits fuzz k8s-check schemas

setup: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable . --group dev
	touch $@

# Pins what is new and keeps the rest. ARGS=--upgrade moves every pin.
pins: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

demo: setup
	$(BIN)/fourfold demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deptry services schemas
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
