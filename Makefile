# make demo        emits examples/heat.toml, builds it and calls it from C++
# make test        runs the tests; those that need a GPU or a missing compiler are skipped
# make lint        runs ruff and mypy
# make bench       times the examples beside their peers; needs an NVIDIA GPU
# make generated   rewrites generated/
#
# Each makes a virtual environment first, unless PYTHON names an interpreter that has the packages.

ifndef PYTHON
PYTHON := .venv/bin/python
environment := .venv/installed
bench_environment := .venv/installed-bench
endif

committed := heat blocking streams
demo := build/demo
backend = $(shell $(MAKE) --no-print-directory -sC $(demo) backend $(MAKEOVERRIDES))
compile_cuda = $(or $(NVCC),nvcc)
compile_hip = HIP_PLATFORM=amd $(or $(HIPCC),hipcc)
compile_host = $(CXX) -I$(demo)/host

.PHONY: demo demo-library test lint bench generated

demo: demo-library
	$(compile_$(backend)) -std=c++17 -I$(demo) examples/heat_main.cpp -L$(demo)/build/$(backend) -lheat -o $(demo)/main
	$(demo)/main

demo-library: $(environment)
	$(PYTHON) -m codegen emit examples/heat.toml -o $(demo)
	$(MAKE) --no-print-directory -C $(demo)

test: $(environment)
	$(PYTHON) -m pytest -q -n auto --dist worksteal

lint: $(environment)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: $(bench_environment)
	$(PYTHON) -m bench

generated: $(environment)
	for name in $(committed); do $(PYTHON) -m codegen emit examples/$$name.toml -o generated/$$name || exit; done

.venv/installed: pyproject.toml
	python3 -m venv .venv
	.venv/bin/pip install --quiet --editable '.[dev]'
	touch $@

.venv/installed-bench: .venv/installed
	.venv/bin/pip install --quiet torch
	touch $@
