PYTHON ?= python3
BIN = .venv/bin
DEMO_AGENTS = factorucb factorucb-no-graph als-egreedy pts colin goblin club linucb random

.PHONY: demo test lint

demo: .venv/demo.installed
	$(BIN)/fbgym compare SyntheticFactor-v0 --tuned --seeds 3 --out results/demo \
		$(addprefix --agent ,$(DEMO_AGENTS))

test: .venv/dev.installed
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[test,lint,bench,vw]"
	touch $@
