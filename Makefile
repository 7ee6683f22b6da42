PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
WEB_READY := web/node_modules/.package-lock.json
BUNDLE := src/tidegate/server/static

.PHONY: demo test exports faults fuzz servers lint lint-web web docs tables bench lock

demo: $(READY)
	$(BIN)/tidegate simulate examples/parking --profile city

test: $(READY) servers
	$(BIN)/pytest -n auto -q

# Every query case on Spark, and exported to Spark and to Flink. `test` runs a sample.
exports: $(READY) servers
	TIDEGATE_EXPORTS=all $(BIN)/pytest -q tests/spark tests/flink

# Whole projects under seeded faults. `test` runs a few seeds.
SEEDS ?= 0-2999
faults: $(READY)
	$(BIN)/python -m tests.faults $(SEEDS)

# Mutants of programs, data, packets and state folders, and the largest inputs within the limits.
ROUNDS ?= 40
fuzz: $(READY)
	$(BIN)/python -m tests.fuzz --rounds $(ROUNDS)
	TIDEGATE_LIMITS=all $(BIN)/pytest -q tests/limits

servers:
	@tests/servers/install.sh

lint: $(READY) lint-web
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need Node. The bundle is committed, so that nothing else does.
lint-web: $(WEB_READY)
	cd web && npm run --silent lint
	cd web && npm run --silent build -- --outDir dist --logLevel warn
	@diff -rq web/dist $(BUNDLE) || { echo "The workbench's bundle is stale: run make web."; exit 1; }

web: $(WEB_READY)
	cd web && npm run --silent build

# After an edit to a grammar.
tables: $(READY)
	$(BIN)/python -m tidegate.lang.tables

# Rewrites the tables that come from the code. A test fails while one is stale.
docs: $(READY)
	$(BIN)/python -m tests.docs.tables

bench: $(READY)
	$(BIN)/python -m benchmarks

# Needs uv. Nothing else here does.
lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate --quiet --output-file requirements.lock

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tidegate needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --require-hashes -r requirements.lock
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	@$(BIN)/python -m compileall -q src
	@touch $@

$(WEB_READY): web/package.json web/package-lock.json
	cd web && npm ci --loglevel error
	@touch $@
