"""Tests a GPU and times it against the CPU. Each part goes into one report, whatever fails."""

import argparse
import importlib.metadata
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from contest import contest
from tables import emit, table

from gpu.race import BENCHMARKS, MARK, Finish, race
from maple_evo.envs.compiler import processor
from maple_evo.process.cores import own_allowance, usable_cores

REPORT = BENCHMARKS.parent / "runs/out/gpu-report.md"
PACKAGES = ("maple-evo", "torch", "numba", "numba-cuda", "numpy")
CORES = usable_cores([own_allowance()] * (os.cpu_count() or 1))
RATES = {
    "Evaluation on `assurance`, 64 teams of 2,048 episodes": "evaluation assurance 2048 {}",
    "The same with 32 episodes": "evaluation assurance 32 {}",
    "Training by `pcma` on `spread`": "on_policy pcma spread {}",
}


def _output_of(*command: object) -> str:
    done = subprocess.run(
        list(map(str, command)), cwd=BENCHMARKS.parent, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True,
    )  # fmt: skip
    return f"```\n{done.stdout}```\n"


def machine(_: Sequence[int]) -> str:
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PACKAGES)
    gpus = _output_of("nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv")
    return f"{CORES} cores of {processor()}; {versions}\n\n{gpus}"


def tests(_: Sequence[int]) -> str:
    workers = ["-n", min(CORES, 12), "--dist", "worksteal"]
    return _output_of(sys.executable, "-m", "pytest", "-q", "--tb=short", *workers, "tests/gpu")


def rates(_: Sequence[int]) -> str:
    rows = []
    for title, call in RATES.items():
        gpu, cpu = contest({d: f"ours:{call.format(d)}" for d in ("cuda", "cpu")}, 2).values()
        steps = [f"{result.rate / 1e6:.3g} M" for result in (gpu, cpu)]
        rows.append([title, *steps, f"{gpu.rate / cpu.rate:.0f}x"])
    return table(["Steps a second", "GPU", "One core", "Ratio"], rows)


def races(seeds: Sequence[int]) -> str:
    entrants = {"One core": ("cpu", 1), f"{CORES} cores": ("cpu", CORES), "GPU": ("cuda", 1)}
    finishes = {}
    for name, entrant in entrants.items():
        race(*entrant, seed=0, generations=1)  # compiles what it needs
        finishes[name] = [race(*entrant, seed) for seed in seeds]

    def columns(name: str, figure: Callable[[Finish], float]) -> list[str]:
        own, slowest = ([figure(each) for each in finishes[n]] for n in (name, "One core"))
        texts = [
            f"{figure(each):.1f}" + ("" if each.hypervolume >= MARK else " (not reached)")
            for each in finishes[name]
        ]
        return [", ".join(texts), f"{np.median(slowest) / np.median(own):.1f}x"]

    rows = [
        [name, *columns(name, lambda f: f.generations), *columns(name, lambda f: f.command)]
        for name in entrants
    ]
    return table(["To 1.10", "Seconds of generations", "Sooner", "Whole command", "Sooner"], rows)


PARTS = {part.__name__: part for part in (machine, tests, rates, races)}


def report(parts: Sequence[str], seeds: Sequence[int], file: Path) -> bool:
    """The file grows with each part. -> whether all succeeded"""
    text, is_sound = "# maple-evo on a GPU\n", True
    file.parent.mkdir(parents=True, exist_ok=True)
    for name in parts:
        began = time.perf_counter()
        try:
            found = PARTS[name](seeds)
        except (Exception, SystemExit) as error:
            cause = getattr(error, "output", None) or traceback.format_exc()
            found, is_sound = f"**Failed.**\n\n```\n{cause}```\n", False
        section = f"\n## {name.capitalize()} ({time.perf_counter() - began:.0f} s)\n\n{found}"
        print(section, flush=True)
        text += section
        file.write_text(text)
    print(f"The report is in {file}")
    return is_sound


def without_a_gpu(seeds: Sequence[int], write: bool) -> None:
    from gpu import counts  # and so torch

    rows = [counts.row("assurance", "maple"), counts.row("spread", "pcma")]
    emit("gpu counts", counts.HEADER, rows, write)
    for seed in seeds:
        finish = race("cuda", 1, seed)
        share = 1.1 * finish.hypervolume / MARK
        print(f"seed {seed}: {share:.2f} after {finish.steps:,} steps", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python benchmarks/gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[101])
    parser.add_argument("--output", type=Path, default=REPORT)
    parser.add_argument("--stand-in", action="store_true", help="count and train on CPU tensors")
    parser.add_argument("--write", action="store_true", help="put those counts into the docs")
    options = parser.parse_args(arguments)
    if options.stand_in:
        os.environ["MAPLE_EVO_GPU_STAND_IN"] = "1"
        without_a_gpu(options.seeds, options.write)
    elif not report(options.only, options.seeds, options.output):
        sys.exit(1)
