PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint wheel docs

demo: .venv/.runtime
	$(BIN)/seedwise fit examples/credit.csv --target target --out run/ --overwrite

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2

# The same tests, with every library but PyTorch at the oldest release that pyproject.toml allows.
# Those releases use deprecated parts of their own dependencies, so such warnings are ignored.
test-oldest:
	$(PYTHON) -m venv build/oldest
	sed -nE '/torch/d; s/.*"([a-z-]+)>=([0-9.]+)[";].*/\1==\2.*/p' pyproject.toml > build/oldest/pins.txt
	build/oldest/bin/pip install --quiet --constraint build/oldest/pins.txt --editable ".[test]"
	build/oldest/bin/pytest --numprocesses 2 -W ignore::DeprecationWarning

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The wheel, with no extras and away from the checkout, does the main job.
wheel:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; cd "$$scratch"; \
	$(PYTHON) -m venv env; \
	env/bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	env/bin/pip install --quiet --no-compile seedwise-*.whl; \
	env/bin/seedwise fit "$(CURDIR)/examples/credit.csv" --target target -n 3 --out run; \
	env/bin/seedwise predict run "$(CURDIR)/examples/credit.csv" --out p.csv; \
	grep -q "Stability report" run/report.html

docs: .venv/.dev
	$(BIN)/mkdocs build --strict --quiet

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.runtime
