"""Contains faults in an environment's own code: bounded retries, time-outs, and their traceback."""

import functools
import traceback
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from maple_evo.envs.contract import SEED_RANGE
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.envs.watchdog import Overdue, Watchdog

T = TypeVar("T")


class Guard:
    def __init__(self, settings: EnvSettings, rank: int) -> None:
        self.watchdog = Watchdog(settings.timeout)
        self.incidents: Counter[str] = Counter()
        self.rank, self.last_fault = rank, ""
        self._retries, self._where = settings.retries, f"{settings.name} on rank {rank}"

    def once(self, what: str, call: Callable[[], T]) -> T:
        what = f"{self._where}, {what}"
        try:
            with self.watchdog.watching(what):
                return call()
        except (EnvError, EnvFaultError):
            raise
        except Overdue as error:
            raise EnvFaultError(f"{self.watchdog.complaint(what)}:\n{_theirs(error)}") from None
        except (Exception, SystemExit) as error:
            raise EnvFaultError(f"{what}:\n{_theirs(error)}") from None

    def episode(
        self, who: str, seed: int, play: Callable[[int], T], renew: Callable[[], None]
    ) -> T:
        """A failed episode is dropped whole, and replaced by one with another seed.

        The new seed follows from the old, so that every rank would choose the same, and it stays in
        the old one's range, so that held-out episodes stay held out.
        """
        for left in range(self._retries, -1, -1):
            try:
                return self.once(f"{who}, seed {seed}", functools.partial(play, seed))
            except EnvFaultError as fault:
                if isinstance(fault.__context__, Overdue):
                    raise
                if not left:
                    tries = f"{self._retries + 1} episodes in a row failed. The last: "
                    raise EnvFaultError(tries * bool(self._retries) + str(fault)) from None
                self.last_fault = str(fault)
            self.incidents["retries"] += 1
            seed += zlib.crc32(str(seed).encode()) % SEED_RANGE - seed % SEED_RANGE
            self.once("while building it again", renew)
        raise AssertionError("the last attempt returns or raises")

    def quietly(self, call: Callable[[], object]) -> None:
        """For closing an environment that may be broken."""
        with suppress(EnvFaultError):
            self.once("while closing it", call)


def _theirs(error: BaseException) -> str:
    """The traceback without this package's own frames."""
    report = traceback.TracebackException.from_exception(error)
    ours = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    frames = zip(report.stack, ours, strict=True)
    report.stack[:] = [frame for frame, name in frames if not name.startswith("maple_evo.")]
    lines = list(report.format())
    return "".join(lines[:-1] if isinstance(error, Overdue) else lines).rstrip()


class Guarded(ABC):
    """An environment that runs the user's code, one episode at a time."""

    guard: Guard

    def metrics(self) -> list[float]:
        """Those that its spec names, for the episode that has just ended."""
        return []

    @abstractmethod
    def guarded(self, who: str, seed: int, play: Callable[[int], T]) -> T:
        """Call `play` with the seed, or with another if the environment fails."""
