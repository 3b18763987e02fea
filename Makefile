# `make report` and `make test` each do all their own set-up, into .venv/.
# CUDA 12's wheels also run on newer drivers; `make report CUDA=13` takes CUDA 13's instead.
PYTHON ?= python3
CUDA ?= 12
BIN := .venv/bin
INSTALLED := .venv/installed-cuda$(CUDA)

.PHONY: report test test-slow lint setup published

report: $(INSTALLED)
	$(BIN)/snakemake --cores 1

# The tests start hundreds of processes, and an editable install compiles no bytecode for them.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q workflow/reducelab
	$(BIN)/pytest -n 2 --dist loadfile --ignore tests/cluster -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

setup: $(INSTALLED)

published: $(INSTALLED)
	$(BIN)/reducelab report reports/published -o reports/published/index.html --picture reports/published/cost.png

# CuPy's builds for two CUDA versions cannot share an environment, so only then is it made afresh.
CUPY := .venv/lib/*/site-packages/cupy_cuda
OTHER_CUPY := $(filter-out $(wildcard $(CUPY)$(CUDA)x*),$(wildcard $(CUPY)*))
$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(if $(OTHER_CUPY),--clear) .venv
	$(BIN)/python -m pip install --quiet --editable ".[cuda$(CUDA),slurm,test,lint]"
	touch $@
