"""Several episodes of someone else's environment at once, as `env.instances` asks.

Playing together is only ever tried. An episode that it does not finish is played again alone,
where the guard decides whose fault that was.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.contract import BatchedEnv, Step
from maple_evo.envs.guard import Ending
from maple_evo.envs.spec import EnvSpec


class Attempt(NamedTuple):
    endings: list[Ending | None]  # by world; None if its episode must be played alone
    had_fault: bool


class Together(ABC):
    """The worlds behind an environment whose own `reset` and `step` play one episode."""

    capacity: int  # the most worlds that one reset may start
    # Whether an episode may depend on the others in its group, by rounding or by shared draws.
    # Groups must then be the same at any number of ranks.
    needs_fixed_groups: bool

    @property
    @abstractmethod
    def spec(self) -> EnvSpec: ...

    @abstractmethod
    def reset(self, seeds: NDArray[np.int64]) -> Step: ...

    @abstractmethod
    def step(self, actions: NDArray[np.float32]) -> Step: ...

    @abstractmethod
    def attempt(self, what: str, seeds: NDArray[np.int64], play: Callable[[], None]) -> Attempt:
        """Call `play`, which resets this with the `seeds` and steps it, under the guard."""

    @abstractmethod
    def close(self) -> None: ...


def together_of(env: BatchedEnv) -> Together | None:
    """None where it plays one episode at a time, and for a compiled task."""
    together: Together | None = getattr(env, "together", None)
    return together if together and together.capacity > 1 else None


def is_batched(env: BatchedEnv) -> bool:
    """Whether it is someone else's batched simulator, even one that has a single world."""
    together: Together | None = getattr(env, "together", None)
    return bool(together and together.needs_fixed_groups)


def fixed_group(env: BatchedEnv) -> int:
    """How many consecutive episodes of a batch must go to one rank."""
    together = together_of(env)
    return together.capacity if together and is_batched(env) else 1
