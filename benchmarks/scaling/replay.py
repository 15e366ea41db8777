"""A model of a cluster: the engine's own scheduler runs a recorded schedule on an imagined clock.

Every rank has a core, and every job takes the time that it was recorded to. Messages cost what
`Network` says, and also the CPU time that packing them took in a real run.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from maple_evo.pool.placement import Place, places
from maple_evo.pool.scheduler import Divisible, Job, Ranks
from maple_evo.pool.worker import Call

Recording = Sequence[dict[str, Any]]  # by rank


class Network(NamedTuple):
    latency: float = 5e-6  # seconds
    per_message: float = 2e-6
    bandwidth: float = 10e9  # bytes a second, to and from each rank

    def seconds(self, size: float, messages: int = 1) -> float:
        return self.latency + messages * self.per_message + size / self.bandwidth


class Handling(NamedTuple):
    """Means from a real run on several ranks."""

    job_seconds: float  # on rank 0, to send a job and take its result
    job_bytes: float
    exchange_seconds: float  # on each rank with replicas, to pack and average their values

    @classmethod
    def of(cls, recording: Recording) -> "Handling":
        leader = recording[0]
        submitted = (works for name, works in leader["schedule"] if name == "submit")
        jobs = sum(len(work.get("stretches", [work])) for works in submitted for work in works)
        hosts = [rank for rank in recording if rank["exchanges"]]
        seconds = [rank["exchange_seconds"] / rank["exchanges"] for rank in hosts]
        exchange = float(np.mean(seconds or [0]))
        return cls(leader["handling"] / jobs, leader["bytes"] / jobs, exchange)


class Task:
    """Stands for a call. It begins when all of its `ranks` have come to it."""

    def __init__(self, seconds: float, ranks: int = 1) -> None:
        self.seconds, self._ranks, self.arrivals = seconds, ranks, list[float]()

    @property
    def end(self) -> float:
        return max(self.arrivals) + self.seconds if len(self.arrivals) == self._ranks else np.inf

    def call(self) -> Call:
        return Call(Task, (self,))


class Cluster:
    """The scheduler's link to the other ranks, and rank 0's worker."""

    group, traffic = None, 0

    def __init__(self, size: int, network: Network, handling: Handling) -> None:
        self.size = self.cores = size
        self.now, self._handling = 0.0, handling.job_seconds / 2
        self._transfer = network.seconds(handling.job_bytes / 2) + self._handling
        self._busy: dict[int, list[Task]] = {}

    def send(self, rank: int, calls: list[Call]) -> None:
        self.now += self._handling
        self._busy[rank], start = [call.arguments[0] for call in calls], self.now + self._transfer
        for task in self._busy[rank]:
            task.arrivals.append(start)
            start = task.end

    def flush(self) -> None:
        pass

    def _first_answer(self) -> tuple[float, int]:
        return min((tasks[-1].end + self._transfer, rank) for rank, tasks in self._busy.items())

    def wait(self) -> None:
        self.now = max(self.now, self._first_answer()[0])

    def receive(self) -> tuple[int, list[tuple[None, float]]] | None:
        arrival, rank = self._first_answer()
        if arrival > self.now:
            return None
        self.now += self._handling
        return rank, [(None, task.seconds) for task in self._busy.pop(rank)]

    def do(self, calls: Sequence[Call]) -> list[tuple[None, float]]:
        for (task,) in (call.arguments for call in calls):
            task.arrivals.append(self.now)
            self.now = task.end
        return [(None, 0.0)] * len(calls)


def _lessons(recording: Recording) -> Iterator[dict[str, Any]]:
    """Each with the seconds of all replicas, whichever ranks held them."""
    for parts in zip(*(rank["lessons"] for rank in recording if rank["lessons"]), strict=True):
        seconds = {int(n): row for part in parts for n, row in part["seconds"].items()}
        yield {
            "seconds": np.array([seconds[number] for number in sorted(seconds)]),
            **{
                name: [size for part in parts for size in part[name]]
                for name in ("means", "gathered")
            },
        }


def _lesson_seconds(
    lesson: dict[str, Any], place: Place, network: Network, handling: Handling
) -> float:
    """Before each exchange, all wait for the slowest rank. Then a few ranks take in all values,
    and send the result back."""
    by_rank = [lesson["seconds"][place.numbers(rank)].sum(axis=0) for rank in place.ranks]
    seconds, ranks = np.max(by_rank, axis=0).sum(), len(place.ranks)
    if ranks == 1:
        return seconds
    slices, others = math.ceil(math.sqrt(ranks)), ranks - 1
    sizes = [(place.per_rank * size / slices, size / slices) for size in lesson["means"]]
    sizes += [(place.per_rank * size, place.replicas * size) for size in lesson["gathered"]]
    for there, back in sizes:
        seconds += network.seconds(others * there, others) + network.seconds(others * back, others)
    return seconds + len(sizes) * handling.exchange_seconds


def _divisible(work: dict[str, Any]) -> Divisible:
    units, seconds = np.cumsum([(0, 0), *work["stretches"]], axis=0).T

    def call(rank: int, start: int, stop: int) -> Call:
        before, after = np.interp([start, stop], units, seconds)
        return Task(after - before).call()

    pace = units[-1] / seconds[-1]
    return Divisible(int(units[-1]), work["grain"], call, lambda start, job: None, lambda: pace)


def replayed(recording: Recording, size: int, network: Network, handling: Handling) -> float:
    """-> the seconds to the mark on `size` ranks, for a run with one learner block"""
    cluster, lessons = Cluster(size, network, handling), _lessons(recording)
    ranks, submitted = Ranks(cluster), list[list[Job | Divisible]]()
    ranks.local = cluster
    replicas = max(len(next(_lessons(recording))["seconds"]), 1)

    def work_of(works: list[dict[str, Any]]) -> list[list[Job | Divisible]]:
        if works[0]["method"] == "play":
            return [[_divisible(work)] if work["stretches"] else [] for work in works]
        lesson = next(lessons) if works[0]["method"] == "train" else None
        if lesson and len(lesson["seconds"]):
            (place,) = places([len(lesson["seconds"])], ranks.hosts)
            task = Task(_lesson_seconds(lesson, place, network, handling), len(place.ranks))
            return [[Job(rank, task.call()) for rank in place.ranks]] * len(works)
        if works[0]["method"] == "save" and len(recording) == 1:  # one rank saved every replica
            (place,) = places([replicas], ranks.hosts)
            seconds = works[0]["seconds"] / len(place.ranks)
            return [[Job(rank, Task(seconds).call()) for rank in place.ranks]]
        hosts = itertools.cycle(ranks.hosts)
        return [[Job(next(hosts), Task(work["seconds"]).call())] for work in works]

    for name, value in recording[0]["schedule"]:
        if name == "serial":
            cluster.now += value
        elif name == "submit" and value:
            new = work_of(value)
            submitted += new
            ranks.submit(list(dict.fromkeys(work for works in new for work in works)))
        elif name == "wait":
            ranks.wait([work for place in value for work in submitted[place]])
    return cluster.now
