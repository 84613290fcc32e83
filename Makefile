PYTHON ?= python3

DEMO := .envs/demo
OLDEST := .envs/oldest
R := .envs/r
PYTEST := -m pytest -q -n 2 --dist loadgroup

# Two test processes on two cores: BLAS threads would only compete.
test: export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint docs bench r-env recent-python

recent-python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later, and $(PYTHON) is %d.%d. Try: make $(MAKECMDGOALS) PYTHON=python3.12" % sys.version_info[:2])'

demo: recent-python
	$(PYTHON) -m venv --clear $(DEMO)
	$(DEMO)/bin/python -m pip install -q .
	$(DEMO)/bin/python -m sm_robust

# Everything on the newest statsmodels with R, then the quick tests on the oldest.
test: $(R)/ready $(OLDEST)/ready
	$(R)/bin/python $(PYTEST) --require-r
	$(OLDEST)/bin/python $(PYTEST) -m "not r and not simulation"

lint: $(R)/ready
	$(R)/bin/ruff check .
	$(R)/bin/ruff format --check .
	$(R)/bin/mypy
	$(R)/bin/lint-imports

docs: $(R)/ready
	$(R)/bin/python -m sphinx -q -W docs docs/_build

bench: $(R)/ready
	$(R)/bin/python -m benchmarks $(TABLES)

r-env: $(R)/ready

$(R)/ready: pyproject.toml tools/r_environment.py | recent-python
	$(PYTHON) -m venv --clear .envs/installer
	.envs/installer/bin/python -m pip install -q "py-rattler>=0.20,<1"
	.envs/installer/bin/python tools/r_environment.py $(R)
	$(R)/bin/python -m pip install -q -e ".[r,test,lint,docs,ecosystem]" "statsmodels==0.15.*"
	touch $@

$(OLDEST)/ready: pyproject.toml | recent-python
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install -q -e ".[test]" "statsmodels==0.14.6"
	touch $@
