"""Trains and scores each run in a process of its own."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import maple_evo
from gauntlet.catalogue import TASKS
from gauntlet.results import Result, Results, Run

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
RESULT = "result.json"


def train_and_score(run: Run, factor: float, overrides: list[str], folder: Path) -> Result:
    trial = TASKS[run.task].trials[run.trial]
    budget = {unit: amount * factor for unit, amount in trial.budget.items()}
    if "steps" in budget:
        budget["steps"] = math.ceil(budget["steps"])
    method = {"name": "maple", "memory": trial.memory}
    config = {"env": trial.env, "method": method, "budget": budget, "seed": run.seed}
    began, cpu_began = time.monotonic(), time.process_time()
    archive = maple_evo.run(config | {"output": folder}, overrides)
    seconds, cpu_seconds = time.monotonic() - began, time.process_time() - cpu_began
    score = trial.score(archive)
    return Result(score, len(archive.teams), archive.env_steps, seconds, cpu_seconds, overrides)


def _launch(results: Results, overrides: list[str], run: Run) -> bool:
    """An unfinished run starts afresh, since the code may have changed. -> whether it finished"""
    folder, log = results.folder / run.name, results.folder / f"{run.name}.log"
    shutil.rmtree(folder, ignore_errors=True)
    job = json.dumps([run, results.factor, overrides, str(folder)])
    with log.open("w") as output:
        process = subprocess.run(
            [sys.executable, "-m", "gauntlet.running", job],
            cwd=Path(__file__).parents[1],
            env=os.environ | ONE_THREAD,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    if process.returncode:
        print(f"{run.name} failed; see {log}", file=sys.stderr)
        return False
    result = Result(**json.loads((folder / RESULT).read_text()))
    results.add(run, result)
    shutil.rmtree(folder / "checkpoint", ignore_errors=True)  # the bulk of a run's folder
    print(
        f"{run.name}: {result.score:.4g} with {result.teams} teams, after {result.steps:,} steps "
        f"and {result.seconds:.0f} s",
        file=sys.stderr,
    )
    return True


def launch_all(runs: list[Run], results: Results, overrides: list[str], jobs: int) -> bool:
    """-> whether all finished"""
    results.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs) as threads:
        finished = list(threads.map(partial(_launch, results, overrides), runs))
    return all(finished)


if __name__ == "__main__":
    fields, factor, overrides, folder = json.loads(sys.argv[1])
    result = train_and_score(Run(*fields), factor, overrides, Path(folder))
    Path(folder, RESULT).write_text(json.dumps(result._asdict()))
