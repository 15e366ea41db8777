"""Times each race at several widths and rank counts. Finished runs are kept, and not repeated."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tables import emit

from scaling.replay import Handling, Network, Recording, replayed

BENCHMARKS = Path(__file__).parents[1]
OUTPUT = BENCHMARKS.parent / "runs/out/scaling"


class Setup(NamedTuple):
    race: str
    width: int
    ranks: int  # of the real run
    modelled: tuple[int, ...] = ()  # the ranks on which its schedule is replayed

    @property
    def name(self) -> str:
        return f"{self.race}-width{self.width}-ranks{self.ranks}"


PAIR, CROWDED = Setup("assurance", 4, 2, modelled=(2,)), Setup("assurance", 32, 32, modelled=(32,))
SETUPS = [
    Setup("assurance", 1, 1),
    Setup("assurance", 4, 1),
    PAIR,
    CROWDED,
    Setup("assurance", 32, 1, modelled=(32, 256)),
    Setup("combat", 4, 1),
    Setup("combat", 32, 1, modelled=(32,)),
    Setup("waiting", 4, 1),
    Setup("waiting", 32, 32, modelled=(32,)),
]


def _folder(output: Path, setup: Setup, seed: int) -> Path:
    return output / f"{setup.name}-seed{seed}"


def _read(output: Path, setup: Setup, seeds: Sequence[int]) -> list[Recording]:
    """Those that are finished."""
    found = []
    for seed in seeds:
        paths = [_folder(output, setup, seed) / f"rank{n}.json" for n in range(setup.ranks)]
        if all(path.exists() for path in paths):
            found.append([json.loads(path.read_text()) for path in paths])
    return found


def _record(output: Path, setup: Setup, seed: int) -> None:
    folder = _folder(output, setup, seed).absolute()
    shutil.rmtree(folder, ignore_errors=True)  # an unfinished run starts afresh
    launcher = [Path(sys.executable).with_name("mpirun"), "-n", str(setup.ranks)]
    command = [sys.executable, "-m", "scaling.recording", setup.race, str(setup.width), str(seed)]
    subprocess.run(
        [*(launcher if setup.ranks > 1 else []), *command, folder], cwd=BENCHMARKS, check=True
    )
    shutil.rmtree(folder / "runs")


def _handling(recording: Recording, runs: dict[Setup, list[Recording]]) -> Handling:
    """A run on one rank has no messages. It takes the cost of jobs from 32 real ranks, and that of
    exchanges from two, which had a core each."""
    if len(recording) > 1:
        return Handling.of(recording)
    exchange = Handling.of(runs[PAIR][0]).exchange_seconds
    return Handling.of(runs[CROWDED][0])._replace(exchange_seconds=exchange)


def _rows(runs: dict[Setup, list[Recording]]) -> Iterator[list[str]]:
    def median(setup: Setup, figure: Callable[[Recording], float]) -> float:
        return float(np.median([figure(recording) for recording in runs[setup]]))

    def seconds(recording: Recording) -> float:
        return recording[0]["seconds"]

    def rate(recording: Recording) -> float:
        return recording[0]["steps"] / recording[0]["seconds"]

    def busiest(recording: Recording) -> float:
        return max(rank["cpu"] for rank in recording)

    def on_one_core(recording: Recording) -> float:
        return replayed(recording, 1, Network(), Handling(0, 0, 0))

    for setup, recordings in runs.items():
        alone = [other for other in runs if (other.race, other.ranks) == (setup.race, 1)]
        best = min(alone or [setup], key=lambda other: median(other, seconds))
        base, models = median(best, seconds), []
        unshared = min(median(other, on_one_core) for other in alone or [setup])
        can_be_replayed = setup.ranks > 1 or {PAIR, CROWDED} <= runs.keys()
        for size in setup.modelled if can_be_replayed else ():
            times = [replayed(each, size, Network(), _handling(each, runs)) for each in recordings]
            models.append(f"{np.median(times):.1f} s on {size}: {unshared / np.median(times):.1f}x")
        yield [
            f"`{setup.race}`",
            str(setup.width),
            str(setup.ranks),
            ", ".join(f"{seconds(recording):.1f}" for recording in recordings),
            f"{base / median(setup, seconds):.2f}x",
            f"{median(setup, rate) / median(best, rate):.1f}x",
            f"{median(setup, busiest) / median(best, busiest):.0%}",
            "; ".join(models),
        ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python benchmarks/scaling", description=__doc__)
    names = [setup.name for setup in SETUPS]
    parser.add_argument("--only", nargs="*", choices=names, default=names, help="run just these")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--output", type=Path, default=OUTPUT)
    parser.add_argument("--write", action="store_true", help="put the table into docs/results.md")
    options = parser.parse_args(arguments)
    for seed in options.seeds:
        for setup in SETUPS:
            if setup.name in options.only and not _read(options.output, setup, [seed]):
                _record(options.output, setup, seed)
    runs = {setup: _read(options.output, setup, options.seeds) for setup in SETUPS}
    header = ["Race", "Width", "Real ranks", "Seconds, by seed", "Sooner", "Steps a second"]
    header += ["Busiest rank's CPU time", "Model"]
    rows = _rows({setup: found for setup, found in runs.items() if found})
    emit("ranks", header, list(rows), options.write)
