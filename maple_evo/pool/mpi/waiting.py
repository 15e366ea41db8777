"""Waiting for MPI without blocking in it.

MPICH's blocking calls spin, and would starve the working ranks wherever there are more ranks than
cores.
"""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from mpi4py import MPI

T = TypeVar("T")
SLEEP_SHARE, LONGEST_SLEEP = 0.05, 5e-3  # of the time waited so far, and in seconds


class Waiting:
    """Polls eagerly at first, and only lets other processes go first. Then it sleeps in between."""

    def __init__(self) -> None:
        self.eager, self.shortest_sleep = 0.0, 7e-4

    def fit(self, ranks: int, cores: int) -> None:
        """A rank with a core to itself loses nothing by keeping it busy for a while."""
        if ranks <= cores:
            self.eager, self.shortest_sleep = 0.25, 2e-5
        elif ranks <= 4 * cores:
            self.eager, self.shortest_sleep = 2e-3, 5e-5

    def until(self, poll: Callable[[], T | None]) -> T:
        start = time.monotonic()
        while (result := poll()) is None:
            waited = time.monotonic() - start
            if waited < self.eager:
                os.sched_yield()
            else:
                time.sleep(min(max(SLEEP_SHARE * waited, self.shortest_sleep), LONGEST_SLEEP))
        return result

    def complete(self, *requests: MPI.Request) -> None:
        """MPI may take in only one message a poll, so there is a poll for each."""
        if requests:
            self.until(lambda: any(MPI.Request.Testall(requests) for _ in requests) or None)


WAIT = Waiting()
