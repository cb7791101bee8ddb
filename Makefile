# Each target does its own set-up on Debian or Ubuntu; portability needs Debian 12.
#   make run ARGS="scene.ply --up z"        the command
#   make test ARGS="tests/cli -k orbit"     the linters and the tests
#   make docs                               the documentation site, in build/site
#   make long                               the slow tests, and those that need PyTorch
#   make lowest                             an installed copy, with the oldest dependencies allowed
#   make portability                        other drivers, Metal's text, and DirectX 12 under Wine

BIN := .venv/bin
ARGS ?=

.PHONY: run test docs long lowest portability system-run system-test system-portability

run: .venv/installed-run
	$(BIN)/splatview $(ARGS)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -m "not long" $(ARGS)

docs: .venv/installed-test
	$(BIN)/mkdocs build --strict

long: .venv/installed-torch
	$(BIN)/pytest -n 2 -m long $(ARGS)

lowest: .venv/installed-test
	.ci/lowest

portability: .venv/installed-test | system-portability
	$(BIN)/pytest -n 2 --dist loadgroup tests/portability $(ARGS)

system-run system-test system-portability: system-%:
	@bash scripts/set_up.sh $*

.venv/installed-run: pyproject.toml | system-run
	$(BIN)/python -m pip install --editable ".[video,ui,serve,cpu]"
	@touch $@

.venv/installed-test: pyproject.toml | system-test
	$(BIN)/python -m pip install --editable ".[test]"
	@touch $@ .venv/installed-run

.venv/installed-torch: .venv/installed-test
	$(BIN)/python -m pip install --editable ".[test-torch]"
	@touch $@
