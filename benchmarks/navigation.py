"""The default `maple` against BenchMARL's MAPPO on VMAS's navigation, at equal CPU time.

Both maximise the agents' mean return on one thread. The mark is the best return that MAPPO shows
under each of its settings. Our time includes selection and reports, and neither has its imports.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import emit

import maple_evo

HERE = Path(__file__).parent
PEER = [HERE.parent / ".venv-peers/bin/python", HERE / "peers/benchmarl_mappo.py"]
ARGS = {"n_agents": 3, "shared_rew": False}  # where BenchMARL's task differs from VMAS's own
FLOOR = -100  # with one objective, the hypervolume is the best return less this
Curve = list[tuple[float, float]]  # CPU seconds, and the return of 64 episodes


def theirs(settings: str, seed: int, seconds: float) -> Curve:
    command = [*PEER, settings, str(seed), str(seconds)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])


def ours(seed: int, seconds: float) -> Curve:
    env = {"name": "vmas:navigation", "args": ARGS, "reference_point": [FLOOR]}
    config = {"env": env | {"aggregate": "mean"}, "method": "maple", "report_episodes": 64}
    with tempfile.TemporaryDirectory() as folder:
        config |= {"budget": {"minutes": seconds / 60}, "seed": seed, "output": folder}
        began, cpu_began = time.monotonic(), time.process_time()
        history = maple_evo.run(config, quiet=True).history
    cpu_share = (time.process_time() - cpu_began) / (time.monotonic() - began)
    return list(zip(history["seconds"] * cpu_share, history["hypervolume"] + FLOOR, strict=True))


def first_reached(curve: Curve, mark: float) -> float:
    return min((seconds for seconds, value in curve if value >= mark), default=np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--write", action="store_true", help="put the table into docs/results.md")
    options, rows = parser.parse_args(), []
    for seed in options.seeds:
        own = ours(seed, options.seconds)
        for settings in ("default", "quick"):
            curve = theirs(settings, seed, options.seconds)
            mark = max(value for _, value in curve)
            slow, fast = first_reached(curve, mark), first_reached(own, mark)
            best = max(value for _, value in own)
            times = [f"{slow:.0f}", f"{fast:.0f}" if fast < np.inf else "never"]
            rows.append(
                [str(seed), settings, f"{mark:.2f}", f"{best:.2f}", *times, f"{slow / fast:.1f}x"]
            )
    header = ["Seed", "MAPPO's settings", "Its best return", "Ours", "Its seconds to that"]
    emit("navigation", [*header, "Our seconds to it", "Sooner"], rows, options.write)


if __name__ == "__main__":
    main()
