"""Runs one race on every rank of a launch, and records what each did. `replay.py` reads that.

It wraps the engine's own functions, so the engine knows nothing of it.
"""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import maple_evo
from maple_evo.pool import worker
from maple_evo.pool.held_block import HeldBlock
from maple_evo.pool.launch import launched_rank, launched_size
from maple_evo.pool.scheduler import Divisible, Job, Ranks
from scaling.clock import CLOCK
from scaling.races import RACES, Race


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """From now on `wrapper` is called, with the original function as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(lambda *given, **keys: wrapper(original, *given, **keys)))


def within(context: Callable[[], Any], function: Callable[..., Any], *given: Any) -> Any:
    with context():
        return function(*given)


class Replicas:
    """What this rank's replicas did between their exchanges, in each lesson."""

    def __init__(self) -> None:
        self.lessons: list[dict[str, Any]] = []
        self.exchanges, self.exchange_seconds = 0, 0.0
        self._resumed = 0.0
        around(HeldBlock, "train", self._train)

    def watch(self) -> None:
        """This imports torch, so only a rank that holds replicas does it."""
        from maple_evo.rl_inner.learners import replicas

        around(replicas, "in_step", self._in_step)
        for name in ("mean", "gathered"):
            around(replicas.TakingTurns, name, partial(self._ask, name))

    def _train(self, train: Callable[..., Any], block: HeldBlock, lesson: Any) -> Any:
        self.lessons.append({"seconds": {}, "means": [], "gathered": []})
        return train(block, lesson)

    def _in_step(self, in_step: Callable[..., Any], calls: Sequence[Any], group: Any) -> Any:
        def timed(call: Any) -> Any:
            self._resumed = CLOCK()
            result = call()
            self._pause(call.func.__self__._peers.number)
            return result

        began, seconds = CLOCK(), self.lessons[-1]["seconds"]
        results = in_step([partial(timed, call) for call in calls], group)
        self.exchanges += len(next(iter(seconds.values()))) - 1
        self.exchange_seconds += CLOCK() - began - sum(map(sum, seconds.values()))
        return results

    def _pause(self, number: int) -> None:
        self.lessons[-1]["seconds"].setdefault(number, []).append(CLOCK() - self._resumed)

    def _ask(self, name: str, ask: Callable[..., Any], peers: Any, value: Any) -> Any:
        self._pause(peers.number)
        if peers.number == 0 and name == "mean":
            self.lessons[-1]["means"].append(np.asarray(value).nbytes)
        elif peers.number == 0:
            self.lessons[-1]["gathered"].append(len(pickle.dumps(value)))
        answer = ask(peers, value)
        self._resumed = CLOCK()
        return answer


class Leader:
    """Rank 0's own work, what it handed out and what it waited for, until the race's mark."""

    def __init__(self, race: Race) -> None:
        from maple_evo.engine.limits import Limits
        from maple_evo.engine.loop import Loop
        from maple_evo.engine.run_record import RunRecord

        self.result: dict[str, Any] = {}
        self._race, self._events = race, list[tuple[str, Any]]()
        self._since = self._began = self._handling = 0.0
        around(Loop, "train", self._train)
        around(Ranks, "submit", partial(self._call, "submit"))
        around(Ranks, "wait", partial(self._call, "wait"))
        around(Ranks, "_do", partial(within, CLOCK.left_out))
        around(RunRecord, "close_row", self._close_row)
        around(Limits, "are_spent", lambda are_spent, limits: self.result or are_spent(limits))

    def _train(self, train: Callable[..., None], loop: Any, warm_start: Any) -> None:
        self._events.clear()
        self._link = loop._run.ranks.link
        self._traffic = self._link.traffic if self._link else 0
        self._since, self._began, self._handling = CLOCK(), time.monotonic(), 0.0
        self._cpu = time.process_time()
        train(loop, warm_start)

    def _call(self, name: str, call: Callable[..., None], ranks: Ranks, work: Any) -> None:
        began = CLOCK()
        self._events += [("serial", began - self._since), (name, list(work))]
        call(ranks, work)
        self._since = CLOCK()
        self._handling += self._since - began

    def _close_row(self, close_row: Callable[..., None], record: Any, seconds: float) -> None:
        close_row(record, seconds)
        if self.result or record.rows[-1][self._race.column] < self._race.mark:
            return
        self._reached = [*self._events, ("serial", CLOCK() - self._since)]
        self.result = {
            "seconds": time.monotonic() - self._began,
            "cpu": time.process_time() - self._cpu,
            "steps": record.env_steps + record.report_steps,
            "generations": record.generation,
            "handling": self._handling,
            "bytes": self._link.traffic - self._traffic if self._link else 0,
        }

    def schedule(self) -> list[tuple[str, Any]]:
        """After the run, when every job has its seconds. Work goes by its place among all."""
        places: dict[Job | Divisible, int] = {}
        events = []
        for name, value in self._reached:
            if name == "submit":
                places |= {work: len(places) + n for n, work in enumerate(value)}
                value = list(map(_described, value))
            elif name == "wait":
                value = [places[work] for work in value]
            events.append((name, value))
        return events


def _described(work: Job | Divisible) -> dict[str, Any]:
    if isinstance(work, Job):
        return {"method": work.call.method.__name__, "rank": work.rank, "seconds": work.seconds}
    stretches = [(job.result.scores.episodes, job.seconds) for job in work.jobs]
    return {"method": "play", "grain": work.grain, "stretches": stretches}


def _trained(config: dict[str, Any], output: Path) -> None:
    maple_evo.run(config | {"output": output, "report_share": 0}, quiet=True)


def record(race: Race, width: int, seed: int, folder: Path) -> None:
    """A first, brief run loads the libraries and kernels, which is start-up."""
    config = race.config | {"width": width, "seed": seed}
    brief = {"method": config["method"] | race.warm_up, "report_episodes": 2}
    _trained(config | brief | {"budget": {"generations": 1}}, folder / "runs/warm-up")

    worker.time = SimpleNamespace(perf_counter=CLOCK)
    around(os, "fsync", partial(within, CLOCK.counted))
    if launched_size() > 1:
        from maple_evo.pool.mpi.waiting import Waiting

        around(Waiting, "until", partial(within, CLOCK.left_out))
    replicas, leader = Replicas(), Leader(race) if launched_rank() == 0 else None
    if "torch" in sys.modules:
        replicas.watch()
    began = time.process_time()
    _trained(config | {"budget": {"generations": 1000}}, folder / "runs/race")

    found = {
        "cpu": time.process_time() - began,
        "lessons": replicas.lessons,
        "exchanges": replicas.exchanges,
        "exchange_seconds": replicas.exchange_seconds,
    }
    if leader:
        found |= leader.result | {"schedule": leader.schedule()}
    (folder / f"rank{launched_rank()}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    name, width, seed, folder = sys.argv[1:]
    record(RACES[name], int(width), int(seed), Path(folder))
