PYTHON ?= python3
# More than the cores, since the tests that start processes often wait.
WORKERS ?= $(shell echo $$(($$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 2)))
BIN := $(CURDIR)/.venv/bin
PIP := .venv/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
INSTALL_INPUTS := pyproject.toml constraints.txt

export PATH := $(BIN):$(PATH)
# The cloud SDKs are too large to compile whole, or again at each import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo quick test test-installs lint soak bench rehearse docs cli

install: .venv/base.done

demo: .venv/base.done
	@.venv/bin/trainshed demo

quick: .venv/dev.done
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/pytest --quiet --numprocesses auto -m "not engine and not slow and not hypothesis"

test: lint cli
	.venv/bin/pytest --numprocesses $(WORKERS) --dist loadgroup -m "not installs"

# In one process, so that each environment is made once.
test-installs: .venv/dev.done cli
	.venv/bin/pytest -m installs tests/release

lint: .venv/dev.done
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-logo
	.venv/bin/mypy
	for program in policies/__main__.py stacks/*/__main__.py; do .venv/bin/mypy $$program || exit; done

soak: .venv/dev.done
	TRAINSHED_SOAK=1 .venv/bin/pytest --numprocesses auto --maxschedchunk 1 $(shell grep -rl --include="test_*.py" TRAINSHED_SOAK tests)

bench: .venv/dev.done
	.venv/bin/python -m tools.benchmarks.policies
	.venv/bin/python -m tools.benchmarks.saving
	.venv/bin/python -m tools.benchmarks.hetzner

rehearse: .venv/rehearse.done
	.venv/bin/python -m tests.rehearsal $(if $(SCENES),-k "$(SCENES)")

docs: .venv/dev.done
	.venv/bin/python -m tools.docs

# Says which Pulumi CLI the tests run. One on the contributor's PATH takes the place of one that we installed.
cli: .venv/base.done
	@.venv/bin/python -m trainshed.pulumi_cli

.venv/base.done: $(INSTALL_INPUTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Trainshed needs Python 3.11 or newer: try make PYTHON=python3.11")'
	@echo "Installing Trainshed in .venv"
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@.venv/bin/python -m trainshed.pulumi_cli
	@touch $@

.venv/dev.done: .venv/base.done
	$(PIP) --editable '.[dev,gke,oci,equinix-metal,train]'
	.venv/bin/pip install --quiet --no-compile --no-deps --upgrade --target .venv/equinix-current pulumi-equinix==0.33.1
	@touch $@

.venv/rehearse.done: .venv/dev.done
	$(PIP) --editable '.[rehearse]'
	@touch $@
