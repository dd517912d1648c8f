PYTHON ?= python3
URL ?= http://127.0.0.1:8080
BIN := .venv/bin
INSTALLED := .venv/installed
SDKS := tests/system/clients/javascript/node_modules/installed tests/system/clients/java/target/installed
NPM := $(shell command -v npm)
UI_INSTALLED := ui/node_modules/.package-lock.json
UI_SOURCES := $(shell find ui/src -type f ! -name schema.d.ts) $(wildcard ui/*.html ui/*.json ui/*.ts)
CONSOLE := api/podium_api/console/index.html
LOWEST := .venv/lowest
# More workers than cores, because tests spend much of their time waiting. Tests of one file share a worker.
PARALLEL := --numprocesses=4 --dist=loadfile --no-loadscope-reorder

.PHONY: run console test-unit test test-extended test-all test-brokers test-retrieval test-clients test-lowest sdks lint lint-python lint-console format bench conformance soak chaos check-install lock clean

run: $(INSTALLED)  ## Run the demo, and leave its server running
	@$(MAKE) --silent console || echo 'Continuing without building the console.'
	$(BIN)/podium demo

console: $(CONSOLE)  ## Build the web console, if its sources have changed

test-unit: $(INSTALLED)  ## Run the tests that need no database, server or other process
	$(BIN)/pytest --numprocesses=2 --dist=loadfile tests/unit $(ARGS)

test: $(INSTALLED)  ## Run the unit tests and most integration tests; pass more to pytest as ARGS="-k retries"
	$(BIN)/pytest $(PARALLEL) -m "not extended" $(ARGS)

test-extended: $(INSTALLED) $(SDKS) $(CONSOLE)  ## Run the tests that `make test` leaves out
	$(BIN)/pytest $(PARALLEL) -m "extended and not model" $(ARGS)

test-all: $(INSTALLED) $(SDKS) $(CONSOLE)  ## Run every test that needs no model
	$(BIN)/pytest $(PARALLEL) -m "not model" $(ARGS)

test-brokers: $(INSTALLED)  ## Install every broker's server, and run the brokers' tests at their full size
	$(BIN)/python -m tests.integration.brokers.servers
	ALL_BROKERS=true FULL_SIZE=true $(BIN)/pytest --timeout=3600 tests/integration/brokers $(ARGS)

test-retrieval: $(INSTALLED)  ## Download a small embedding model, and search with it in both kinds of vector store
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/retrieval
	$(BIN)/uv pip install --quiet --python .cache/retrieval --requirement tests/system/retrieval/requirements.txt
	$(BIN)/pytest -m model tests/system/retrieval $(ARGS)

test-clients: $(INSTALLED) $(SDKS)  ## Drive a server with the Python, JavaScript and Java SDKs
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup -m "not install" tests/system/clients $(ARGS)

test-lowest: $(LOWEST)/installed $(if $(NPM),$(CONSOLE))  ## Run the tests on the lowest versions that pyproject.toml allows
	$(LOWEST)/bin/pytest $(PARALLEL) $(ARGS)

sdks: $(SDKS)

lint: lint-python lint-console

lint-python: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-console: $(INSTALLED) $(UI_INSTALLED)
	cd ui && npm run --silent lint
	cd ui && PATH="$(abspath $(BIN)):$$PATH" npm run --silent types

format: $(INSTALLED) $(if $(NPM),$(UI_INSTALLED))
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(if $(NPM),cd ui && npm run --silent format)

bench: $(INSTALLED)  ## Measure Podium, and its peers if they are given; ARGS=--help lists the scenarios
	$(BIN)/python -m bench $(ARGS)

conformance: $(INSTALLED)  ## Run the scenarios against the server at URL; for Conductor add ARGS=--reference
	$(BIN)/python -m tests.conformance --url $(patsubst %/api,%,$(URL:/=))/api --jobs 4 $(ARGS)

soak: $(INSTALLED)  ## Run the race, crash and property tests at their full size
	FULL_SIZE=true $(BIN)/pytest --numprocesses=2 --timeout=3600 -m scaled $(ARGS)

chaos: $(INSTALLED)  ## Run workflows while servers and Postgres are killed, paused and disconnected
	$(BIN)/python -m tests.system.chaos $(ARGS)

check-install: $(INSTALLED) $(if $(NPM),$(CONSOLE))  ## Install a wheel, a git URL and the lowest versions outside the checkout, and run the order example on each
	FULL_SIZE=true $(BIN)/pytest -m install tests/system/install $(ARGS)

lock: $(INSTALLED)  ## Pin the dependencies of pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11.5 --no-header --no-annotate \
		--quiet --output-file requirements.lock

clean:
	rm -rf .venv dist .mypy_cache .pytest_cache .ruff_cache .import_linter_cache $(dir $(SDKS))
	rm -rf ui/node_modules ui/.cache $(dir $(CONSOLE))

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11, 5) and "Podium needs Python 3.11.5 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

# A package with no lower bound, such as a test tool, stays at its locked version unless that causes a conflict.
$(LOWEST)/installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip compile pyproject.toml --extra demo --extra otel --resolution lowest-direct --no-deps --quiet \
		--output-file $(@D)/bounds.txt
	cp requirements.lock $(@D)/requirements.txt
	$(BIN)/uv pip compile pyproject.toml --all-extras --constraint $(@D)/bounds.txt --quiet \
		--output-file $(@D)/requirements.txt
	$(BIN)/uv pip install --quiet --python $(@D) --requirement $(@D)/requirements.txt --editable .
	touch $@

$(UI_INSTALLED): ui/package.json ui/package-lock.json
	@test -n "$(NPM)" || { echo 'The console needs npm, and Node.js 20.19 or newer.' >&2; exit 1; }
	cd ui && npm ci --include=dev --prefer-offline --loglevel=error

$(CONSOLE): $(UI_SOURCES) | $(UI_INSTALLED)
	cd ui && npm run --silent build

tests/system/clients/javascript/node_modules/installed: $(addprefix tests/system/clients/javascript/,package.json package-lock.json)
	cd $(<D) && npm ci --loglevel=error
	touch $@

tests/system/clients/java/target/installed: tests/system/clients/java/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies
	touch $@
