"""Rank 0 leads and also works, and the other ranks serve it."""

import os
import pickle
import sys
import time
from typing import Any, NoReturn

from mpi4py import MPI

from maple_evo.envs import activity
from maple_evo.errors import BAD_INPUT, STOPPED_EARLY, exits_as_errors, explain
from maple_evo.pool.mpi.group import MpiGroup
from maple_evo.pool.mpi.messages import (
    WORLD,
    Transfer,
    all_gathered,
    arriving,
    complete,
    packed,
    received,
    send,
)
from maple_evo.pool.mpi.waiting import WAIT
from maple_evo.pool.scheduler import HANDS_ON
from maple_evo.pool.worker import Call, Worker
from maple_evo.process.cores import own_allowance, usable_cores

_PATIENCE = 3.0  # seconds that a failed rank gives rank 0 to report for it
_LOOK_UP = 0.2  # seconds after which a waiting rank 0 looks whether it should stop


def _count_cores() -> int:
    """All ranks do this together, first."""
    cores = usable_cores(all_gathered(WORLD, own_allowance()))
    WAIT.fit(WORLD.size, cores)
    return cores


def _abort(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    activity.end(activity.Stage.GAVE_UP, status)
    time.sleep(0.2)  # the launcher drops output that it has not passed on yet
    WORLD.Abort(status)
    time.sleep(5)  # MPICH's Abort returns, and the launcher's kill follows
    os._exit(status)


class MpiLink:
    """Transfers go on side by side, so that a slow rank holds up no other."""

    group = MpiGroup

    def __init__(self) -> None:
        self.cores = _count_cores()
        self.size, self.traffic, self._busy = WORLD.size, 0, 0
        self._outgoing: list[Transfer] = []
        self._incoming: list[Transfer] = []

    def send(self, rank: int, calls: list[Call]) -> None:
        self._outgoing.append(send(rank, packed(("do", calls))))
        self._busy, self.traffic = self._busy + 1, self.traffic + len(self._outgoing[-1].content)

    def flush(self) -> None:
        complete(*self._outgoing, *self._incoming)

    def wait(self) -> None:
        if self.size <= HANDS_ON:
            self.flush()
        deadline = time.monotonic() + _LOOK_UP
        WAIT.until(lambda: self._arrived() is not None or time.monotonic() > deadline or None)

    def _arrived(self) -> int | None:
        self._outgoing = [sent for sent in self._outgoing if not sent.request.Test()]
        self._incoming += iter(lambda: arriving(MPI.ANY_SOURCE), None)
        if self.size <= HANDS_ON:
            complete(*self._incoming)
        return next((n for n, (request, _) in enumerate(self._incoming) if request.Test()), None)

    def receive(self) -> tuple[int, list[tuple[Any, float]]] | None:
        if (place := self._arrived()) is None:
            return None
        content = self._incoming.pop(place).content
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
        order = packed(("stop", (status, result)))
        complete(*(send(rank, order) for rank in range(1, self.size)))


def _on_rank(rank: int, status: int, message: str) -> tuple[int, str]:
    if status not in (BAD_INPUT, STOPPED_EARLY):
        message = (
            f"error: rank {rank} failed, so all ranks stop:\n{message.removeprefix('error: ')}"
        )
    return status, message


def serve() -> tuple[int, Any]:
    """Work for rank 0 until released. -> its exit status and result"""
    _count_cores()
    worker = Worker(WORLD.rank, MpiGroup)
    try:
        with exits_as_errors():
            while (order := received(0))[0] == "do":
                complete(send(0, packed((WORLD.rank, None, worker.do(order[1])))))
            worker.close()
    except BaseException as error:
        # Rank 0 reports the first failure that it hears of, so that many failing ranks make one
        # message. It may be deep in a job of its own, and then the lowest failed rank speaks.
        failure = _on_rank(WORLD.rank, *explain(error))
        report = send(0, packed((WORLD.rank, failure, None)))
        deadline = time.monotonic() + _PATIENCE + min(0.3 * WORLD.rank, 10)

        def patience_is_over() -> bool | None:
            report.request.Test()  # which keeps the message moving
            return True if time.monotonic() > deadline else None

        WAIT.until(patience_is_over)
        _abort(*failure)
    return order[1]
