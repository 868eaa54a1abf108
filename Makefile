# Every target sets up what it needs, from Python 3.15 and a C compiler alone.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test lint faults benchmark schemas

install: .venv/.installed

demo: install
	@$(BIN)/stream-nb demo

# Three workers suit two cores, because many tests wait for Kafka.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

faults: install
	$(BIN)/python -m tests.faults

benchmark: install
	$(BIN)/python -m benchmarks

schemas: install
	$(BIN)/python schemas/generate.py

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.1

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --quiet --python .tools/bin/python
	@touch $@
