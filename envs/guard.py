"""Contains faults in an environment's own code: retries, blame, time-outs, and their traceback."""

import functools
import traceback
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.contract import SEED_RANGE
from maple_evo.envs.credentials import hidden
from maple_evo.envs.random_play import STYLES
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.envs.watchdog import Overdue, Watchdog

T = TypeVar("T")
BAD_SEEDS_PER_TRY = 4  # once an episode has finished, this many times more seeds may fail in a row


class EpisodeFaultError(EnvFaultError):
    """The environment raised, or gave a NaN. Unlike a time-out, that can be tried again."""


class TeamFaultError(EnvFaultError):
    """The episode failed every time for this team, and other play finished it."""


class Guard:
    def __init__(self, settings: EnvSettings, rank: int) -> None:
        self.watchdog = Watchdog(settings.timeout)
        self.rank, self.last_fault = rank, ""
        self.retries = 0  # episodes that were played again, or replaced; it only rises
        self._tries, self._where = settings.retries + 1, f"{settings.name} on rank {rank}"
        self._bad_seeds: set[int] = set()
        self._has_scored = self._has_explored = False
        self._failed_explorations = 0

    def once(self, what: str, call: Callable[[], T]) -> T:
        what = f"{self._where}, {what}"
        try:
            with self.watchdog.watching(what):
                return call()
        except (EnvError, EnvFaultError) as error:
            raise type(error)(hidden(str(error))) from None
        except Overdue as error:
            raise EnvFaultError(f"{self.watchdog.complaint(what)}:\n{_theirs(error)}") from None
        except MemoryError as error:
            raise EnvFaultError(f"{what}: ran out of memory:\n{_theirs(error)}") from None
        except (Exception, SystemExit) as error:
            raise EpisodeFaultError(f"{what}:\n{_theirs(error)}") from None

    def finishes(self, what: str, call: Callable[[], object], renew: Callable[[], None]) -> bool:
        """After a fault, the environment is built again. With no retries, a fault is final."""
        try:
            self.once(what, call)
        except EpisodeFaultError as fault:
            if self._tries == 1:
                raise
            self.last_fault = str(fault)
            self.once("while building it again", renew)
            return False
        return True

    def explores(self, what: str, call: Callable[[], object], renew: Callable[[], None]) -> bool:
        """As `finishes`, for an episode that is not scored. Not all of those may fail."""
        if self.finishes(what, call, renew):
            self._has_explored = True
            return True
        self._failed_explorations += 1
        if not self._has_explored and self._failed_explorations >= max(self._tries, len(STYLES)):
            raise self._gave_up(self._failed_explorations)
        return False

    def scores(self, what: str, call: Callable[[], object], renew: Callable[[], None]) -> bool:
        """As `finishes`, for episodes that are scored."""
        finished = self.finishes(what, call, renew)
        self._has_scored = self._has_scored or finished
        return finished

    def episode(
        self,
        who: str,
        seed: int,
        play: Callable[[int], object],
        others_finish: Callable[[int], bool],
        renew: Callable[[], None],
    ) -> None:
        """Call `play` until it finishes, or until the fault proves to be the team's.

        A seed on which `others_finish` is false is replaced. The new seed follows from the old,
        so that every team and rank gets the same, and it stays in the old one's range, so that
        held-out episodes stay held out.
        """
        seeds = self._tries * (BAD_SEEDS_PER_TRY if self._has_scored else 1)
        for _ in range(seeds):
            attempt = functools.partial(
                self.finishes, f"{who}, seed {seed}", functools.partial(play, seed), renew
            )
            for number in range(1 if seed in self._bad_seeds else self._tries):
                if attempt():
                    self.retries, self._has_scored = self.retries + number, True
                    return
            fault = self.last_fault
            if seed not in self._bad_seeds and others_finish(seed):
                if attempt():  # an outage may just have ended
                    self.retries += self._tries
                    return
                raise TeamFaultError(self.last_fault)
            self._bad_seeds.add(seed)
            self.retries, self.last_fault = self.retries + 1, fault
            seed += zlib.crc32(str(seed).encode()) % SEED_RANGE - seed % SEED_RANGE
        raise self._gave_up(seeds)

    def _gave_up(self, episodes: int) -> EnvFaultError:
        return EnvFaultError(f"{episodes} episodes in a row failed. The last: {self.last_fault}")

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
    return hidden("".join(lines[:-1] if isinstance(error, Overdue) else lines).rstrip())


class Ending(NamedTuple):
    """What is known of an episode once it is over, besides its steps."""

    tallies: NDArray[np.float64]
    metrics: list[float]  # those that the spec names
    failed: bool
    cut_off: bool  # by our limit on its steps, and not by the environment


class Guarded(ABC):
    """An environment that runs the user's code, one episode at a time."""

    guard: Guard

    @abstractmethod
    def ending(self) -> Ending:
        """Of the episode that was played last."""

    @abstractmethod
    def guarded(self, who: str, seed: int, play: Callable[[int], T]) -> T:
        """Call `play` with the seed, or with another if that fails for everyone.

        If the fault is the team's, its episode ends there, as one that has `failed`.
        """

    @abstractmethod
    def explored(self, what: str, play: Callable[[], object]) -> bool:
        """Call `play` once. -> whether it went without a fault"""
