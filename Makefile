PYTHON ?= python3
VENV ?= .venv
TESTS ?= tests
BIN := $(VENV)/bin
FRONT_END := $(shell find cosmos_notebook/document/frontend)
# Bytecode is compiled on first use, which is quicker than at install if it is then kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: lab test test-slow test-agents test-all lint bench stress docs real-model

lab: $(VENV)/has-lab
	$(BIN)/cosmos-notebook install
	$(BIN)/jupyter lab --ip=127.0.0.1 --allow-root $(LAB_FLAGS) \
	  --LabApp.default_url=/lab/tree/notebooks/tour.ipynb

test: $(VENV)/has-dev
	$(BIN)/python -m tests.support.tools
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder --durations=5 $(TESTS)

test-slow:
	$(MAKE) test TESTS="--slow $(TESTS)"

test-agents: $(VENV)/has-dev
	$(BIN)/python -m tests.support.acp_agents $(BIN)/pytest --agents -n 2 --dist loadgroup tests/acp

test-all:
	$(MAKE) test TESTS="--all $(TESTS)"

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.11 lint --error-on-warnings cosmos_notebook tests/support/dialogs.js

bench: $(VENV)/has-dev $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

stress: $(VENV)/has-dev
	$(BIN)/python -m tests.support.tools
	$(BIN)/python -m tests.support.acp_agents $(BIN)/python -m tests.support.stress

real-model: $(VENV)/has-dev
	$(BIN)/python -m benchmarks real_model

docs: $(VENV)/has-dev
	$(BIN)/python -m tests.support.reference

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# The front-end extension is copied at install, even at an editable one.
$(VENV)/has-%: pyproject.toml constraints.txt $(FRONT_END) | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --no-compile -c constraints.txt -e '.[$*]'
	touch $@
