PYTHON ?= python3
BIN := .venv/bin
TASK ?= What is 918273645 * 564738291?

.PHONY: demo test lint
export TASK

# Solves a task with the tiny embedded model.
demo: .venv/local-installed
	@$(BIN)/conductor solve --model local:tiny "$$TASK"

# Without bytecode, each process that a test starts would compile the project again.
test: .venv/dev-installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses logical $(PYTEST_FLAGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

.venv/%-installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[$*]"
	@touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
