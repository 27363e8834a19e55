PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: conformance setup lint test catalogue test-all bench steady mutation

conformance: setup
	$(BIN)/gpu-conformance run -m quick $(ARGS)

# Where Python may not keep bytecode by itself, each of a run's many processes would compile afresh.
setup: .venv/installed
	@$(BIN)/python -m compileall -q conformance operator

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=operator $(BIN)/lint-imports

test: setup
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"
	$(BIN)/gpu-conformance run -m quick

catalogue: setup
	$(BIN)/gpu-conformance run $(ARGS)

test-all: test
	$(BIN)/gpu-conformance selftest --scope scenarios
	$(BIN)/pytest -n 2 --dist loadfile -m slow

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

steady: setup
	$(BIN)/python -m benchmarks.steady $(ARGS)

mutation: setup
	$(BIN)/python -m benchmarks.mutation $(ARGS)

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --require-hashes -r requirements.lock
	$(PIP) install --no-deps --no-build-isolation --editable .
	touch $@
