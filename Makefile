# The first of these that is Python 3.11 or newer.
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
WITHOUT_DATABASE := daemon skills/engine triggers/engine
NODE := $(CURDIR)/.tools/node/bin

.PHONY: run install test test-long test-scaled check faults bench tools

# For example: make run ARGS="--port 9000"
run: install
	@exec $(BIN)/agentconsole serve $(ARGS)

install: .venv/installed
	@$(BIN)/python -I computers/novnc.py

test: .venv/installed-dev
	$(PYTEST) -m "not long" $(ARGS)

# The rest: browsers, servers and daemons of a test's own, real runtimes, and sweeps.
test-long: .venv/installed-dev
	$(PYTEST) -m long $(ARGS)

# Both on PostgreSQL and Redis, but for the tests of what has no database.
test-scaled: .venv/installed-dev
	AGENTCONSOLE_TEST_SIZE=scaled $(PYTEST) $(addprefix --ignore tests/,$(WITHOUT_DATABASE)) $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# For example: make faults ARGS="--size scaled --seed 7"
faults: .venv/installed-dev
	$(BIN)/python -m tests.proof.faults $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.run

# Node 24, the pinned runtimes, a Slack emulator, MCP servers, axe-core, the embedding model and noVNC,
# for the tests that drive them.
tools: $(foreach tool,runtimes emulate mcp axe model,.tools/$(tool)/installed)
	PATH="$(NODE):$$PATH" $(BIN)/python -I computers/novnc.py

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "agentconsole needs Python 3.11 or newer." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time, this takes about a minute."
	@$(PIP) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	@touch $@

$(NODE)/node:
	@if node --version 2>/dev/null | grep -q '^v24\.'; then \
		mkdir -p $(NODE) && ln -sf "$$(command -v node)" "$$(command -v npm)" $(NODE); \
	elif conda=$$(command -v micromamba || command -v mamba || command -v conda); then \
		"$$conda" create --quiet --yes --prefix $(CURDIR)/.tools/node --channel conda-forge nodejs=24; \
	else \
		echo "Put Node 24 on PATH, or micromamba to fetch it with." >&2; exit 1; \
	fi

.tools/runtimes/installed: $(wildcard daemon/runtimes/*.py) | $(NODE)/node .venv/installed
	PATH="$(NODE):$$PATH" $(BIN)/python -m daemon.install .tools/runtimes
	@touch $@

# Exactly this version: the test reaches into it, and 1.x is another project of the same name.
.tools/emulate/installed: | $(NODE)/node
	PATH="$(NODE):$$PATH" npm install --prefix .tools/emulate --silent --ignore-scripts \
		--no-package-lock --no-audit --no-fund --save-exact emulate@0.12.2
	@touch $@

# Real MCP servers, which the gateway's tests and its benchmark call.
.tools/mcp/installed: | $(NODE)/node .venv/installed
	PATH="$(NODE):$$PATH" npm install --prefix .tools/mcp --silent --ignore-scripts \
		--no-package-lock --no-audit --no-fund --save-exact \
		@modelcontextprotocol/server-everything@2026.8.31 kubernetes-mcp-server@0.0.67
	$(BIN)/python -m pip install --quiet --upgrade --target .tools/mcp/python mcp-grafana==2.1.1
	chmod +x .tools/mcp/python/mcp_grafana/bin/mcp-grafana
	@touch $@

.tools/axe/installed: | $(NODE)/node
	PATH="$(NODE):$$PATH" npm install --prefix .tools/axe --silent --ignore-scripts \
		--no-package-lock --no-audit --no-fund --save-exact axe-core@4.14.1
	@touch $@

.tools/model/installed: | .venv/installed
	$(BIN)/python -m core.matching.model .tools/model
	@touch $@
