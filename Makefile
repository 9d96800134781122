# Every target sets up what it needs. The demo has an environment of its own, without torch.
PYTHON ?= python3
WORKERS ?= 2
PYTEST = .venv/bin/python -m pytest
export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin

.PHONY: demo test lint setup programs acceptance faults soak test-gpu reference lock

demo: .venv-demo/ready  ## the whole product on simulated documents
	.venv-demo/bin/deglare demo $(ARGS)

test: setup  ## much of the suite waits, so files run side by side; WORKERS=0 runs them in one process
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(PYTEST) -n $(WORKERS) --dist loadfile $(ARGS)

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

lock: setup  ## renew the versions that install.sh puts on a kiosk
	.venv/bin/python scripts/lock.py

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
