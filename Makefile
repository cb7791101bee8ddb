# `make run` and `make test` each do all their own set-up on Debian or Ubuntu.
#   make run ARGS="scene.ply --up z"      make test ARGS="tests/cli -k orbit"

BIN := .venv/bin
ARGS ?=

.PHONY: run test system-run system-test

run: .venv/installed-run
	$(BIN)/splatview $(ARGS)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 $(ARGS)

system-run system-test: system-%:
	@bash scripts/set_up.sh $*

.venv/installed-run: pyproject.toml | system-run
	$(BIN)/python -m pip install --editable ".[video,ui,serve]"
	@touch $@

.venv/installed-test: pyproject.toml | system-test
	$(BIN)/python -m pip install --editable ".[test]"
	@touch $@ .venv/installed-run
