"""Ranks under MPI: rank 0 leads and also works, and the others serve it.

Nothing here waits inside MPI. MPICH's blocking calls spin, and would starve the working ranks
wherever there are more ranks than cores.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from mpi4py import MPI

from maple_evo.errors import BAD_INPUT, explain
from maple_evo.pool.worker import Job, Worker

T = TypeVar("T")
WORLD = MPI.COMM_WORLD
_PATIENCE = 3.0  # seconds that a failed rank gives rank 0 to report for it


def _wait(poll: Callable[[], T | None]) -> T:
    """Sleep between polls for a tenth of the time waited so far, from 20 µs up to 5 ms."""
    start = time.monotonic()
    while (result := poll()) is None:
        time.sleep(min(max((time.monotonic() - start) / 10, 20e-6), 5e-3))
    return result


def _send(messages: dict[int, Any]) -> None:
    requests = [WORLD.isend(message, dest=rank) for rank, message in messages.items()]
    _wait(lambda: MPI.Request.Testall(requests) or None)


def _receive(source: int = MPI.ANY_SOURCE) -> Any:
    request = _wait(lambda: WORLD.improbe(source=source)).irecv()
    return _wait(lambda: test if (test := request.test())[0] else None)[1]


def _abort(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    time.sleep(0.2)  # the launcher drops output that it has not passed on yet
    WORLD.Abort(status)
    time.sleep(5)  # MPICH's Abort returns, and the launcher's kill follows
    os._exit(status)


class MpiRanks:
    def __init__(self) -> None:
        self.size = WORLD.size
        self.local = Worker()
        self._busy: set[int] = set()

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        by_rank: dict[int, list[Job]] = {}
        for job in jobs:
            by_rank.setdefault(job.rank, []).append(job)
        own = by_rank.pop(0, [])
        self._busy = set(by_rank)
        _send({rank: ("do", share) for rank, share in by_rank.items()})
        results = {0: iter(self.local.do(own))}
        while self._busy:
            rank, failure, done = _receive()
            if failure:
                _abort(*failure)
            results[rank] = iter(done)
            self._busy.remove(rank)
        return [next(results[job.rank]) for job in jobs]

    def release(self, result: Any = None, error: BaseException | None = None) -> None:
        """Let the other ranks go, with the leader's result or exit status."""
        status, message = explain(error) if error else (0, "")
        if self._busy:
            _abort(*_on_rank(0, status, message))
        _send(dict.fromkeys(range(1, self.size), ("stop", (status, result))))


def _on_rank(rank: int, status: int, message: str) -> tuple[int, str]:
    if status != BAD_INPUT:
        message = (
            f"error: rank {rank} failed, so all ranks stop:\n{message.removeprefix('error: ')}"
        )
    return status, message


def serve() -> tuple[int, Any]:
    """Work for rank 0 until released. -> its exit status and result"""
    worker = Worker(WORLD.rank)
    try:
        while (order := _receive(0))[0] == "do":
            _send({0: (WORLD.rank, None, worker.do(order[1]))})
        worker.close()
    except BaseException as error:
        # Rank 0 reports the first failure that it hears of, so that many failing ranks make one
        # message. It may be deep in a job of its own, and then the lowest failed rank speaks.
        failure = _on_rank(WORLD.rank, *explain(error))
        request = WORLD.isend((WORLD.rank, failure, None), dest=0)
        deadline = time.monotonic() + _PATIENCE + min(0.3 * WORLD.rank, 10)
        _wait(lambda: (request.Test(), time.monotonic() > deadline)[1] or None)
        _abort(*failure)
    return order[1]
