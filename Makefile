PYTHON ?= python3
URL ?= http://127.0.0.1:8080
BIN := .venv/bin
INSTALLED := .venv/installed
SDKS := tests/clients/javascript/node_modules/installed tests/clients/java/target/installed

.PHONY: run test test-clients sdks lint format bench conformance soak chaos check-install lock clean

run: $(INSTALLED)  ## Run the demo, and keep serving
	$(BIN)/podium demo

test: $(INSTALLED)  ## Run the tests; pass more to pytest as ARGS="-k retries"
	$(BIN)/pytest --numprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

test-clients: $(INSTALLED) $(SDKS)  ## Drive a server with the Python, JavaScript and Java SDKs
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup -m "not install" tests/clients $(ARGS)

sdks: $(SDKS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: $(INSTALLED)  ## Measure Podium, and its peers if they are given; ARGS=--help lists the scenarios
	$(BIN)/python -m bench $(ARGS)

conformance: $(INSTALLED)  ## Run the scenarios against the server at URL; for Conductor add ARGS=--reference
	$(BIN)/python -m tests.conformance --url $(patsubst %/api,%,$(URL:/=))/api --jobs 4 $(ARGS)

soak: $(INSTALLED)  ## Run the race, crash and property tests at their full size
	FULL_SIZE=true $(BIN)/pytest --numprocesses=2 --timeout=3600 -m scaled $(ARGS)

chaos: $(INSTALLED)  ## Run workflows while servers and Postgres are killed, paused and cut off
	$(BIN)/python -m tests.chaos $(ARGS)

check-install: $(INSTALLED)  ## Install a wheel and a git URL outside the checkout, and run the order example on each
	$(BIN)/pytest -m install $(ARGS)

lock: $(INSTALLED)  ## Pin the dependencies of pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock

clean:
	rm -rf .venv dist .mypy_cache .pytest_cache .ruff_cache .import_linter_cache $(dir $(SDKS))

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Podium needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

tests/clients/javascript/node_modules/installed: $(addprefix tests/clients/javascript/,package.json package-lock.json)
	cd $(<D) && npm ci --loglevel=error
	touch $@

tests/clients/java/target/installed: tests/clients/java/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies
	touch $@
