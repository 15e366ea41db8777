"""The time that a rank would have taken with a core to itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class BusyClock:
    """CPU time, less that of polling, and with the waits for a disk or a simulator."""

    def __init__(self) -> None:
        self._offset = 0.0

    def __call__(self) -> float:
        return time.process_time() + self._offset

    @contextmanager
    def counted(self) -> Iterator[None]:
        before, began = self(), time.monotonic()
        yield
        self._offset += before + time.monotonic() - began - self()

    @contextmanager
    def left_out(self) -> Iterator[None]:
        before = self()
        yield
        self._offset += before - self()


CLOCK = BusyClock()
