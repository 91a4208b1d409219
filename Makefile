# Every target sets up what it needs in $(VENV). See docs/development.md.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The version of the lab's control plane, such as 1.33.4. Empty means the one in lab/binaries.py.
export PODTAILOR_LAB_KUBERNETES := $(KUBERNETES)
# Packages are installed without bytecode, which every process would then compile again.
unexport PYTHONDONTWRITEBYTECODE
# Each worker runs whole files, on control planes of its own. 0 runs the tests in pytest's own process.
WORKERS ?= 2
PYTEST = $(BIN)/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: help setup demo test test-unit lint generate test-node bench faults clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "make %-10s %s\n", $$1, $$2}'

setup: $(INSTALLED) ## Install Podtailor and its development tools in .venv

demo: $(INSTALLED) ## See Podtailor at work on a throwaway control plane
	@$(BIN)/python -m lab.demo

test: $(INSTALLED) ## Run the unit, property and real-API-server tests (ARGS go to pytest)
	$(PYTEST) $(ARGS)

# One more worker uses the time in which the others wait for a server.
test-unit: WORKERS = 3
test-unit: $(INSTALLED) ## Run the tests that need no control plane, browser, Helm or simulation
	$(PYTEST) -m "not control_plane and not integration and not node" $(ARGS)

lint: $(INSTALLED) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(INSTALLED) ## Write the CRDs, manifests and docs/reference again from the source
	$(BIN)/python -m deploy.generate
	$(BIN)/python -m lab.reference

test-node: $(INSTALLED) ## Run the tests that need a real kubelet, in a virtual machine
	$(BIN)/python -m pytest -m node --timeout 3600 $(or $(ARGS),tests/node)

bench: $(INSTALLED) ## Measure speed and memory
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(INSTALLED) ## Break things under Podtailor and check that it does no harm
	$(BIN)/python -m benchmarks.faults $(ARGS)

clean: ## Remove .venv, build output and the tools' caches
	rm -rf .venv build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Podtailor needs Python 3.11 or later; try: make PYTHON=python3.11")'
	@echo "Installing Python packages in $(VENV) (once; about half a minute)"
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]' >$(VENV)/pip.log 2>&1 || { tail -n 30 $(VENV)/pip.log; exit 1; }
	@touch $@
