# Each target installs what it needs into .venv or a folder beside it, at pinned versions.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PINS := pyproject.toml constraints.txt
LEROBOTS := 0.6 0.7
LOWEST_TESTS := tests/logs tests/spec tests/arm/test_physical.py tests/demo/test_command.py \
	$(patsubst %,tests/api/test_%.py,access bad_input management openapi streams) \
	$(patsubst %,tests/storage/test_%.py,commands folder formats modelfile released)

.PHONY: demo test test-external test-lowest test-lerobot lint docs bench pins

demo: .venv/.demo
	$(BIN)/cmac-service demo $(ARGS)

# The kernels are compiled once here, not by each test process at the same time.
# Many tests wait for the clock, so it takes three processes to keep two cores busy.
test: .venv/.test
	$(BIN)/cmac-service compile
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m "not external" $(ARGS)

# The other tests. They drive browsers, C and C++ compilers, qemu, nginx, libfranka and Python 3.10.
test-external: .venv/.test
	$(BIN)/cmac-service compile
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m external $(ARGS)

# What leans most on the libraries, with each at the lowest version that pyproject.toml allows.
test-lowest: .venv-lowest/.test
	.venv-lowest/bin/cmac-service compile
	.venv-lowest/bin/pytest -W ignore::DeprecationWarning --numprocesses 2 --dist worksteal $(LOWEST_TESTS) $(ARGS)

# The plugin as users install it, beside the oldest and the newest LeRobot. It needs micromamba.
test-lerobot: $(LEROBOTS:%=test-lerobot-%)

test-lerobot-%: .venv-lerobot-%/.lerobot
	.venv-lerobot-$*/bin/python -m pip install --quiet --constraint .ci/lerobot-$*.txt . ./clients/lerobot
	.venv-lerobot-$*/bin/python -m pytest tests/lerobot $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 -p cmac_client
	$(BIN)/lint-imports

docs: .venv/.test
	$(BIN)/python -m support.reference

bench: .venv/.bench
	$(BIN)/python -m benchmarks.kernel
	$(BIN)/python -m benchmarks.transport

# Pin the versions that .venv holds, after upgrading there.
pins:
	$(BIN)/python -m pip freeze --all --exclude-editable > constraints.txt

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip
	touch $@

.venv/.demo: .venv/.pip $(PINS)
	$(INSTALL) --editable ".[demo]"
	touch $@

.venv/.test: .venv/.pip $(PINS)
	$(INSTALL) --editable ".[demo,ros]" --group test --group lint
	touch $@

.venv/.bench: .venv/.test
	$(INSTALL) --group bench
	touch $@

.venv-lowest/.test: $(PINS) support/floors.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) support/floors.py > .venv-lowest/floors.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint constraints.txt --upgrade pip
	.venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/floors.txt \
		--editable ".[demo,ros]" --group test
	touch $@

# PyPI's PyTorch brings several gigabytes of CUDA, and conda-forge's does not. Both LeRobots share it.
.venv-torch/.torch:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv-torch" --override-channels --channel conda-forge \
		python=3.12 pytorch-cpu=2.10 torchvision=0.25
	touch $@

.PRECIOUS: .venv-lerobot-%/.lerobot
.venv-lerobot-%/.lerobot: .venv-torch/.torch .ci/lerobot-%.txt
	.venv-torch/bin/python -m venv --clear --system-site-packages .venv-lerobot-$*
	.venv-lerobot-$*/bin/python -m pip install --quiet --constraint .ci/lerobot-$*.txt \
		"lerobot[dataset,dynamixel,feetech,hardware]" pytest
	touch $@
