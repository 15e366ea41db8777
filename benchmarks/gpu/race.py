"""The default job on `assurance`, in a process of its own, until its front reaches the mark."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BENCHMARKS = Path(__file__).parents[1]
MARK = 1.1 * 922  # of the scripts' hypervolume
MOST_GENERATIONS = 60


class Finish(NamedTuple):
    generations: float  # seconds, from the start of the first
    command: float  # seconds, from the launch to the exit
    steps: int
    hypervolume: float


def race(device: str, ranks: int, seed: int, generations: int = MOST_GENERATIONS) -> Finish:
    launcher = [Path(sys.executable).with_name("mpirun"), "-n", str(ranks)] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gpu.race", device, str(seed), str(generations), folder]
        began = time.perf_counter()
        subprocess.run([*launcher, *command], cwd=BENCHMARKS, check=True)
        seconds = time.perf_counter() - began
        timing, ending = (json.loads(Path(folder, f).read_text()) for f in ("timing.json", "end"))
    return Finish(timing["seconds"], seconds, *ending)


def _run(device: str, seed: int, generations: int, folder: str) -> None:
    import maple_evo
    from maple_evo.engine.limits import Limits

    are_spent = Limits.are_spent

    def has_reached_the_mark(limits: Limits) -> bool:
        last = limits._record.rows[-1]
        Path(folder, "end").write_text(json.dumps([last["env_steps"], last["hypervolume"]]))
        return last["hypervolume"] >= MARK or are_spent(limits)

    Limits.are_spent = has_reached_the_mark
    config = {"env": "assurance", "method": "maple", "budget": {"generations": generations}}
    keys = {"device": device, "seed": seed, "output": folder, "report_share": 0}
    maple_evo.run(config | keys, quiet=True)


if __name__ == "__main__":
    _run(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
