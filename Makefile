# `make run` trains runs/assurance.yaml, and `make test` runs every check. Both install first.
PYTHON ?= python3
RANKS ?= 2
BIN := .venv/bin

.PHONY: install run test benchmark

install: .venv/installed

.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[mpich,momaland,cuda,tensorboard,dev]"
	touch $@

run: install
	$(BIN)/mpirun -n $(RANKS) $(BIN)/maple-evo run runs/assurance.yaml $(ARGS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m pytest -n 2 --dist worksteal

benchmark: install
	$(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/adapter.py
	$(BIN)/python benchmarks/inspecting.py
