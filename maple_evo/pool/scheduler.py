"""Rank 0 hands out work, and does some itself. Where work runs never changes its result."""

import math
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from maple_evo.envs.fingerprint import Fingerprint
from maple_evo.envs.settings import EnvSettings
from maple_evo.pool.held_block import Join
from maple_evo.pool.worker import Call, Worker
from maple_evo.rl_inner.rollout import compile_for

HANDS_ON = 8  # with more ranks than this, rank 0 takes no shared work, so that none waits for it
SHORTEST_STRETCH = 2e-3  # seconds, since each costs two messages
LONGEST_STRETCH = 0.25  # so that rank 0 soon hears of progress, and can stop in time


@dataclass(eq=False)
class Job:
    """A call on one rank."""

    rank: int
    call: Call
    done: bool = False
    result: Any = None
    seconds: float = 0.0
    on_done: Callable[["Job"], None] | None = None
    has_peers: bool = False  # other ranks' jobs cannot end without it


@dataclass(eq=False)
class Divisible:
    """Units of work that go, a stretch at a time, to whichever rank is free."""

    units: int
    grain: int  # stretches are multiples of this
    call: Callable[[int, int, int], Call]  # rank, start, stop
    on_done: Callable[[int, Job], None]  # a stretch's start, and its job
    pace: Callable[[], float | None]  # units a second, once that is known
    taken: int = 0
    jobs: list[Job] = field(default_factory=list)  # in the order of their units

    @property
    def done(self) -> bool:
        return self.taken == self.units and all(job.done for job in self.jobs)


class Link(Protocol):
    """The other ranks."""

    size: int
    cores: int  # that the ranks have between them
    traffic: int  # bytes sent and received

    @property
    def group(self) -> Join: ...

    def send(self, rank: int, calls: list[Call]) -> None:
        """It need not have arrived until the next `flush` or `wait`."""

    def flush(self) -> None: ...

    def wait(self) -> None:
        """Until there is something to receive, or a fraction of a second has passed."""

    def receive(self) -> tuple[int, list[tuple[Any, float]]] | None:
        """-> a rank, with the result and the seconds of each call that it was last sent"""


class Ranks:
    def __init__(self, link: Link | None = None) -> None:
        self.link, self.local = link, Worker(join=link.group if link else None)
        self.size, self.cores = (link.size, link.cores) if link else (1, 1)
        self.busy: dict[int, list[Job]] = {}
        self.seconds: defaultdict[object, float] = defaultdict(float)  # of all ranks, by method
        self.job_seconds = 0.0  # that rank 0 has spent on jobs, or waiting for them
        self.watch: Callable[[], None] = lambda: None  # called between jobs; it may raise
        self.is_working = False  # rank 0 is in a job of its own
        self._waiting: dict[int, list[Job]] = {}
        self._shared: deque[Divisible] = deque()

    @property
    def hosts(self) -> list[int]:
        """The ranks that may hold learners. Rank 0 comes last, and only where ranks are scarce."""
        others = list(range(1, self.size))
        return others if self.size > HANDS_ON else [*others, 0]

    def start_others(
        self, settings: EnvSettings, folder: Path, fingerprint: Fingerprint | None
    ) -> None:
        """Each builds the environment that rank 0 has, and checks that it is the same."""
        spec = self.local.env.spec
        compile_for(self.local.env)  # once, so that the others only load the kernels
        calls = (
            Call.of(Worker.start, settings, folder, sys.path, spec),
            Call.of(Worker.check_same, spec, fingerprint),
        )
        self.run([Job(rank, call) for rank in range(1, self.size) for call in calls])

    def submit(self, work: Sequence[Job | Divisible]) -> None:
        """Other ranks begin at once, and rank 0 when it next waits."""
        for item in work:
            if isinstance(item, Job):
                self._waiting.setdefault(item.rank, []).append(item)
            elif item.units:
                self._shared.append(item)
        self._hand_out()

    def wait(self, work: Sequence[Job | Divisible]) -> None:
        while not all(item.done for item in work):
            self.watch()
            jobs, began = self._next(0), time.perf_counter()
            if jobs:
                if self.link:
                    self.link.flush()
                self._finish(jobs, self._do(jobs))
            elif self.link:
                self.link.wait()
            self.job_seconds += time.perf_counter() - began
            self._receive()
            self._hand_out()

    def _do(self, jobs: list[Job]) -> list[tuple[Any, float]]:
        self.is_working = True
        try:
            return self.local.do([job.call for job in jobs])
        finally:
            self.is_working = False

    def _receive(self) -> None:
        while self.link and self.busy and (answer := self.link.receive()):
            self._finish(self.busy.pop(answer[0]), answer[1])

    def abandon(self) -> None:
        """Drop all work that no rank has begun, or may be waiting for."""
        needed = {rank: [j for j in jobs if j.has_peers] for rank, jobs in self._waiting.items()}
        self._waiting = {rank: jobs for rank, jobs in needed.items() if jobs}
        self._shared.clear()

    def settle(self) -> None:
        """Until all work that is left has ended."""
        self.wait([job for jobs in (*self._waiting.values(), *self.busy.values()) for job in jobs])

    def drain(self, patience: float) -> None:
        """Wait, for at most so many seconds, until the other ranks have ended their jobs."""
        deadline = time.monotonic() + patience
        while self.link and self.busy and time.monotonic() < deadline:
            self.link.wait()
            self._receive()

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        self.submit(jobs)
        self.wait(jobs)
        return [job.result for job in jobs]

    def _next(self, rank: int) -> list[Job]:
        """Guided self-scheduling: an even share of what is left. Rank 0 takes a third of
        that, because a rank that finishes meanwhile has to wait for it."""
        if rank == 0 and len(self._waiting.get(0, ())) > 1:  # one at a time, to watch in between
            return [self._waiting[0].pop(0)]
        if rank in self._waiting:
            return self._waiting.pop(rank)
        if not self._shared or (rank == 0 and self.size > HANDS_ON):
            return []
        work = self._shared[0]
        share = (work.units - work.taken) / self.size / (1 if rank or self.size == 1 else 3)
        pace = work.pace()
        share = min(max(share, SHORTEST_STRETCH * pace), LONGEST_STRETCH * pace) if pace else 1
        stop = min(work.taken + math.ceil(share / work.grain) * work.grain, work.units)
        call = work.call(rank, work.taken, stop)
        work.jobs.append(Job(rank, call, on_done=partial(work.on_done, work.taken)))
        work.taken = stop
        if stop == work.units:
            self._shared.popleft()
        return work.jobs[-1:]

    def _hand_out(self) -> None:
        for rank in range(1, self.size):
            if self.link and rank not in self.busy and (jobs := self._next(rank)):
                self.busy[rank] = jobs
                self.link.send(rank, [job.call for job in jobs])

    def _finish(self, jobs: list[Job], results: list[tuple[Any, float]]) -> None:
        for job, (result, seconds) in zip(jobs, results, strict=True):
            job.done, job.result, job.seconds = True, result, seconds
            self.seconds[job.call.method] += seconds
            if job.on_done:
                job.on_done(job)
