"""The paper's MAPLE at other sizes and lengths. `--write` updates the docs."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from tables import emit

import maple_evo

BIN = Path(sys.executable).parent
CONFIG = Path(__file__).parents[1] / "runs/assurance.yaml"
POPULATION = {"anchors": 7, "mixes": 12, "children": 24, "survivors": 32}
BRIEF = ("method.learner.updates=4", "method.learner.replay=5000", "method.episodes=2",
         "method.exploration=16", "method.variants=1", "report_episodes=4")  # fmt: skip


def largest_process(launched: psutil.Process) -> int:
    """Its bytes. The command itself only supervises the process that does the work."""
    try:
        return max((child.memory_info().rss for child in launched.children(True)), default=0)
    except psutil.NoSuchProcess:
        return 0


def run(generations: int, *overrides: str) -> dict[str, Any]:
    """-> its seconds a generation after the first, and samples of its memory"""
    with tempfile.TemporaryDirectory() as folder:
        settings = ("method.preset=paper", f"output={folder}", f"budget.generations={generations}")
        command = [BIN / "maple-evo", "run", CONFIG, "--quiet"]
        command += [f"--set={setting}" for setting in (*settings, *overrides)]
        memory, process = [], psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            memory.append(largest_process(process))
            time.sleep(0.1)
        seconds = maple_evo.open_archive(folder).history["seconds"]
    return {"pace": (seconds[-1] - seconds[1]) / (generations - 2), "memory": memory}


def main(write: bool) -> None:
    run(3)  # fills the caches
    usual = run(5)
    large = run(5, *(f"method.{name}={10 * size}" for name, size in POPULATION.items()))
    memory = run(1000, *BRIEF)["memory"]
    tenth = len(memory) // 10
    rows = [
        ["Ten times the population: time", f"{large['pace'] / usual['pace']:.1f}x"],
        ["Ten times the population: peak memory",
         f"{max(large['memory']) / max(usual['memory']):.1f}x"],
        ["1,000 brief generations: MB after each of nine tenths of the run",
         ", ".join(f"{memory[n * tenth - 1] / 1e6:.0f}" for n in range(1, 10))],
    ]  # fmt: skip
    emit("growth", ["On one rank", "Result"], rows, write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    main(**vars(parser.parse_args()))
