PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed
	$(BIN)/python -m axis_jax.web.build_pages

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	# openpi's client pins a NumPy that JAX has left behind, and works with the current one.
	# bddl's evaluator, which checks ours, needs only NumPy and future of all that it declares.
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --no-deps openpi-client==0.1.2 bddl==3.6.0
	touch $@

demo: install
	$(BIN)/axis demo --out runs/demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m axis_jax.web.build_pages lint
