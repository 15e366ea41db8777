"""The method contract. A method never sees a rank, a file or a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.archive.state import Tree
from maple_evo.envs.settings import Settings
from maple_evo.envs.spec import EnvSpec
from maple_evo.pool.blocks import Plan
from maple_evo.pool.pool import Pool
from maple_evo.rl_inner.learner import LearnerSettings, MemoryUse
from maple_evo.seeds import Seeds

# For a learner, the defaults tuned on the run's task. A method's keys may be among them.
Tuning = Callable[[LearnerSettings], Mapping[str, object]]


@dataclass(frozen=True)
class Outcome:
    teams: dict[Team, Scores]  # those the method keeps, with the scores that it selected on
    metrics: dict[str, float]
    dropped: dict[Team, Scores] = field(default_factory=dict)  # those that it has just let go
    untried: list[Team] = field(default_factory=list)  # which the budget left no time to select on


@dataclass(frozen=True)
class WarmStart:
    """What a warm start brings from another run. Its scores stay behind."""

    teams: list[Team]
    pins: dict[int, Member]  # by seat


@dataclass(frozen=True)
class Outlook:
    """How far a run may go, for an estimate of its memory."""

    episode_steps: float
    generations: float
    steps: float  # the budget's limit, or infinity
    front: float  # the teams in the archive
    has_chance: bool  # the same actions may be paid differently on different seeds


class Method(Protocol):
    plans: list[Plan]  # its learner blocks

    def inherit(self, pool: Pool, warm_start: WarmStart, seeds: Seeds) -> None:
        """Before the first generation. The pool's policy store holds the members' policies."""

    def generation(self, pool: Pool, seeds: Seeds) -> Outcome: ...

    def wind_up(self, pool: Pool, seeds: Seeds, spend_steps: bool) -> Outcome:
        """After the pool has stopped a generation at the budget. No generation follows this."""

    def members(self) -> Iterable[Member]:
        """Whose policies must be kept for the next generation."""

    def state(self) -> Tree:
        """Everything that later generations depend on: nested dicts of arrays and JSON values."""

    def restore(self, state: Tree) -> None: ...


class MethodSettings(Settings, ABC):
    name: str

    @abstractmethod
    def resolved(self, spec: EnvSpec, tuning: Tuning) -> Self:
        """With the defaults that depend on the environment filled in.

        What the user wrote comes first, then `tuning`, and then a learner's own defaults.
        """

    def widened(self, spec: EnvSpec, width: int, written: Self) -> Self:
        """After `resolved`, shaped to fill so many ranks. The keys that were `written` stay."""
        return self

    def for_a_gpu(self, spec: EnvSpec, written: Self) -> Self | None:
        """After `widened`, shaped to fill one GPU with a compiled task; None if it cannot be."""
        return None

    @abstractmethod
    def memory(self, spec: EnvSpec, outlook: Outlook) -> MemoryUse:
        """What the population, its learners and the front's policies need. It allocates none."""

    @abstractmethod
    def new_teams(self, spec: EnvSpec) -> int:
        """Candidates per generation."""

    @abstractmethod
    def steps_per_generation(self, spec: EnvSpec, length: float) -> float:
        """Roughly, where an episode takes `length` steps."""

    @abstractmethod
    def build(self, spec: EnvSpec, seeds: Seeds) -> Method: ...
