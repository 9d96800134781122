# Every target sets up what it needs. The demo has an environment of its own, without torch.
PYTHON ?= python3
PYTEST = .venv/bin/python -m pytest
export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin

.PHONY: demo test lint setup programs acceptance faults soak test-gpu reference

demo: .venv-demo/ready  ## the whole product on simulated documents
	.venv-demo/bin/deglare demo $(ARGS)

test: setup
	$(PYTEST) $(ARGS)

test-gpu: .venv-gpu/ready  ## TensorRT on this machine's GPU; on a Jetson, after install.sh
	.venv-gpu/bin/python -m pytest -m gpu tests/gpu $(ARGS)

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	shellcheck install.sh .ci/run scripts/*.sh

acceptance faults soak: setup  ## the long runs, which print their figures
	$(PYTEST) -s -m $@ --timeout 3600 $(ARGS)

reference: setup  ## rewrite the default configuration, its page and the JSON schemas from the code
	.venv/bin/python -m deglare.tools.reference

setup: .venv/ready

programs:
	@scripts/system-packages.sh test

.venv/ready: pyproject.toml | programs
	scripts/environment.sh $(PYTHON) .venv dev
	touch $@

.venv-gpu/ready: pyproject.toml
	scripts/environment.sh $(PYTHON) .venv-gpu gpu
	touch $@

.venv-demo/ready: pyproject.toml
	scripts/system-packages.sh demo
	scripts/environment.sh $(PYTHON) .venv-demo demo
	touch $@
