PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install -qq --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadgroup

.PHONY: demo test test-slow lint benchmark

# Two runners share the labeled example, on a server that is stopped again afterwards.
demo: export TORC_HOME := $(CURDIR)/torc_output/demo
demo: .venv/torc-installed
	@set -e; trap '$(BIN)/torc server stop' EXIT; \
	created=$$($(BIN)/torc create examples/yaml/labeled_jobs.yaml); echo "$$created"; \
	id=$${created##* }; \
	$(BIN)/torc run $$id --label windows,gpu --persistent 2>&1 | sed 's/^/[windows,gpu] /' & \
	$(BIN)/torc run $$id --persistent 2>&1 | sed 's/^/[no labels]   /'; \
	wait; \
	$(BIN)/torc jobs list $$id; \
	$(BIN)/torc compute-nodes list $$id; \
	$(BIN)/torc status $$id

test: .venv/dev-installed
	$(PYTEST)

# Slurm, Wine, Chromium, Sentinel, Cluster and the chaos run. Each skips if its programs are missing.
test-slow: .venv/dev-installed
	$(PYTEST) -m slow

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/benchmark-installed
	$(BIN)/python -m benchmarks $(NAMES)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/torc-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/%-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@
