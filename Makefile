PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HAS_GPU := $(shell nvidia-smi -L 2>/dev/null | grep -c '^GPU')
ifneq ($(HAS_GPU),0)
GPU_EXTRA := $(if $(shell nvidia-smi | grep 'CUDA Version: 12'),[gpu-cuda12],[gpu])
endif
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: setup setup-dev setup-peers sweep test test-slow lint gate schema bench gpu-check compiler

setup: compiler $(VENV)/.installed

setup-dev: setup $(VENV)/.installed-dev

setup-peers: setup-dev $(VENV)/.installed-peers

compiler:
	@test "$(HAS_GPU)" != 0 || command -v $(firstword $(CXX)) >/dev/null || command -v c++ >/dev/null || { \
	  echo "No C++ compiler was found, and without a GPU the kernels need one."; \
	  echo "Debian or Ubuntu: apt install g++. Fedora: dnf install gcc-c++. macOS: xcode-select --install."; exit 2; }

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) '.$(GPU_EXTRA)'
	$(BIN)/python -m compileall -q harness zeroulp
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) '.[dev]'
	touch $@

$(VENV)/.installed-peers: $(VENV)/.installed-dev
	$(INSTALL) '.[peers]'
	touch $@

sweep: setup
	$(BIN)/zeroulp run

test: setup-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal -m 'not slow'

test-slow: setup-peers
	$(BIN)/pytest --numprocesses auto --dist worksteal -m slow

lint: setup-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Only x86-64 PyTorch has the AVX2 order, so other processors are checked against a recording of it.
ifeq ($(shell uname -m),x86_64)
gate: setup
	$(BIN)/zeroulp run --device cpu --out reports/gate --overwrite --mode compatible
	$(BIN)/zeroulp gate reports/gate --baseline configs/baseline.json
	$(BIN)/zeroulp run --device cpu --out reports/gate-fast --overwrite --mode fast --no-diagnose
	$(BIN)/zeroulp gate reports/gate-fast --baseline configs/baseline.json --mode fast
else
gate: setup
	$(BIN)/zeroulp run --device cpu --out reports/gate --overwrite --reference configs/default.avx2.jsonl --mode compatible
	$(BIN)/zeroulp gate reports/gate --baseline configs/baseline.json
endif

schema: setup
	$(BIN)/python -c 'import json, harness.cases.schema as s; print(json.dumps(s.json_schema(), indent=1))' \
	  > harness/cases/sweep.schema.json

bench: setup
	$(BIN)/zeroulp bench
	$(BIN)/python benchmarks/throughput.py

# Installs nothing: it uses the virtual environment if there is one, else the packages of $(PYTHON).
gpu-check:
	PYTHON=$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) bash .ci/gpu-check
