# `make run` trains runs/assurance.yaml, and `make test` runs every check. Both install first.
PYTHON ?= python3
RANKS ?= 2
BIN := .venv/bin
PIP = $(BIN)/python -m pip install --quiet $(PIP_FLAGS) -c constraints.txt
# Where CARLA's client has no wheel, its tests are skipped.
CARLA := "carla; sys_platform == 'linux' and platform_machine == 'x86_64' and python_version < '3.13'"

.PHONY: install run test quick kernels lint benchmark gpu

install: .venv/installed

# In two steps, so that checks can begin while the simulators' large wheels arrive.
.venv/core: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e ".[mpich,dev]"
	touch $@

.venv/installed: .venv/core
	$(PIP) -e ".[momaland,mo-gymnasium,vmas,lbforaging,rware,mamujoco,sumo-rl,starcraft,traffic,cuda,tensorboard]" $(CARLA)
	touch $@

run: .venv/core
	$(BIN)/mpirun -n $(RANKS) $(BIN)/maple-evo run runs/assurance.yaml $(ARGS)

test: .venv/core
	$(MAKE) --no-print-directory -j 3 install lint kernels
	$(BIN)/python -m pytest -n 2 --dist worksteal

# Lint, and the tests that neither train nor start a process.
quick: install lint
	$(BIN)/python -m pytest -n 2 --dist worksteal --quick -q

# Those that most tests need, so that both of pytest's workers do not compile them.
kernels: .venv/core
	$(BIN)/python tests/support/warm.py

lint: .venv/core
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	touch $@

# ARGS=--write puts those tables that have a place there into docs/results.md.
benchmark: install .venv-peers/installed
	$(BIN)/python benchmarks/speed.py $(ARGS)
	$(BIN)/python benchmarks/scaling $(ARGS)
	$(BIN)/python benchmarks/growth.py $(ARGS)
	$(BIN)/python benchmarks/battles.py $(ARGS)
	$(BIN)/python benchmarks/adapter.py
	$(BIN)/python benchmarks/batched.py
	$(BIN)/python benchmarks/navigation.py $(ARGS)
	$(BIN)/python benchmarks/remembering.py
	$(BIN)/python benchmarks/inspecting.py

# Tests a GPU and times it against the CPU, into runs/out/gpu-report.md.
gpu: install
	$(BIN)/python benchmarks/gpu $(ARGS)

# Hours in all. ARGS="--tasks tuning --jobs 2" runs a part; see docs/gauntlet.md.
.PHONY: gauntlet
gauntlet: install kernels
	$(BIN)/python benchmarks/gauntlet $(ARGS)
