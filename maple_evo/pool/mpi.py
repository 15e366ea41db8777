"""Ranks under MPI: rank 0 leads and also works, and the others serve it.

Nothing here waits inside MPI. MPICH's blocking calls spin, and would starve the working ranks
wherever there are more ranks than cores.
"""

import functools
import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from mpi4py import MPI

from maple_evo.errors import BAD_INPUT, explain
from maple_evo.pool.worker import Call, Worker

T = TypeVar("T")
WORLD = MPI.COMM_WORLD
_PATIENCE = 3.0  # seconds that a failed rank gives rank 0 to report for it


def _wait(poll: Callable[[], T | None]) -> T:
    """Sleep between polls for a tenth of the time waited so far, from 20 µs up to 5 ms."""
    start = time.monotonic()
    while (result := poll()) is None:
        time.sleep(min(max((time.monotonic() - start) / 10, 20e-6), 5e-3))
    return result


def _send(messages: dict[int, Any]) -> int:
    """-> the bytes sent"""
    packed = {rank: pickle.dumps(message, protocol=5) for rank, message in messages.items()}
    requests = [WORLD.Isend(content, dest=rank) for rank, content in packed.items()]
    _wait(lambda: MPI.Request.Testall(requests) or None)
    return sum(map(len, packed.values()))


def _receive(source: int, wait: bool = True) -> bytearray | None:
    status = MPI.Status()
    probe = functools.partial(WORLD.improbe, source=source, status=status)
    message = _wait(probe) if wait else probe()
    if message is None:
        return None
    content = bytearray(status.count)
    request = message.Irecv(content)
    _wait(lambda: request.Test() or None)
    return content


def _abort(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    time.sleep(0.2)  # the launcher drops output that it has not passed on yet
    WORLD.Abort(status)
    time.sleep(5)  # MPICH's Abort returns, and the launcher's kill follows
    os._exit(status)


class MpiLink:
    def __init__(self) -> None:
        self.size, self.traffic, self._busy = WORLD.size, 0, 0

    def send(self, calls: dict[int, list[Call]]) -> None:
        self._busy += len(calls)
        self.traffic += _send({rank: ("do", own) for rank, own in calls.items()})

    def receive(self, wait: bool) -> tuple[int, list[tuple[Any, float]]] | None:
        if (content := _receive(MPI.ANY_SOURCE, wait)) is None:
            return None
        rank, failure, results = pickle.loads(content)
        if failure:
            _abort(*failure)
        self._busy, self.traffic = self._busy - 1, self.traffic + len(content)
        return rank, results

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
        while (order := pickle.loads(_receive(0) or b""))[0] == "do":
            _send({0: (WORLD.rank, None, worker.do(order[1]))})
        worker.close()
    except BaseException as error:
        # Rank 0 reports the first failure that it hears of, so that many failing ranks make one
        # message. It may be deep in a job of its own, and then the lowest failed rank speaks.
        failure = _on_rank(WORLD.rank, *explain(error))
        request = WORLD.Isend(pickle.dumps((WORLD.rank, failure, None)), dest=0)
        deadline = time.monotonic() + _PATIENCE + min(0.3 * WORLD.rank, 10)
        _wait(lambda: (request.Test(), time.monotonic() > deadline)[1] or None)
        _abort(*failure)
    return order[1]
