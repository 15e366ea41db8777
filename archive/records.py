"""Members, teams and scores. All are immutable, and ids follow from content."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import identify


@dataclass(frozen=True)
class Origin:
    """An anchor's unbroken training counts as one step of its lineage, so lineages stay short."""

    kind: Literal["anchor", "variant"]
    anchor: int
    generation: int
    parent: str = ""  # what a variant was sampled from, or whose weights an anchor last took
    since: int = 0  # the generation in which that happened
    run: str = ""  # the name of the run that made it, if that is another


def lineage(policies: Iterable[str], origins: Mapping[str, Origin]) -> dict[str, Origin]:
    """The origins of these policies, each followed by those of its ancestors."""
    found: dict[str, Origin] = {}
    for policy in policies:
        while policy in origins and policy not in found:
            found[policy] = origins[policy]
            policy = origins[policy].parent
    return found


@dataclass(frozen=True)
class Member:
    """What fills a seat. Agent and preference matter only to a network that agents share."""

    policy: str
    role: int = 0
    agent: int = 0
    preference: tuple[float, ...] = ()

    @cached_property
    def id(self) -> str:
        if not self.agent and not self.preference:
            return self.policy
        return identify(f"{self.policy} {self.agent} {list(self.preference)}".encode())

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Member":
        """The inverse of `asdict`, after a trip through JSON."""
        return cls(**{**state, "preference": tuple(state["preference"])})


@dataclass(frozen=True)
class Team:
    members: tuple[Member, ...]  # one per seat

    @cached_property
    def id(self) -> str:
        return identify(" ".join(member.id for member in self.members).encode())

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Team":
        return cls(tuple(map(Member.restored, state["members"])))


@dataclass(frozen=True, eq=False)
class Scores:
    """One team's episodes: raw, undiscounted returns."""

    seeds: NDArray[np.int64]  # [episodes]
    returns: NDArray[np.float64]  # [episodes, objectives]
    steps: NDArray[np.int64]  # [episodes]
    task: NDArray[np.float64]  # [episodes]; zero where the environment has no task reward
    success: NDArray[np.bool_]  # [episodes]
    agent_returns: NDArray[np.float32]  # [episodes, seats, objectives], each agent's own
    agent_preferences: NDArray[np.float32]  # the same shape, mean over steps; zero with no planner
    metrics: NDArray[np.float64]  # [episodes, metrics], those that the spec names

    @classmethod
    def blank(
        cls, seeds: NDArray[np.int64], seats: int, objectives: int, metrics: int = 0
    ) -> "Scores":
        """For a rollout to add into."""
        count = len(seeds)
        return cls(
            seeds,
            np.zeros((count, objectives)),
            np.zeros(count, np.int64),
            np.zeros(count),
            np.zeros(count, np.bool_),
            np.zeros((count, seats, objectives), np.float32),
            np.zeros((count, seats, objectives), np.float32),
            np.zeros((count, metrics)),
        )

    @property
    def episodes(self) -> int:
        return len(self.seeds)

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        return self.returns.mean(axis=0)

    @property
    def stderr(self) -> NDArray[np.float64]:
        return self.returns.std(axis=0, ddof=1) / math.sqrt(self.episodes)

    @cached_property
    def merit(self) -> tuple[float, float]:
        """What the best team has most of: task return, and to break ties, its agents' returns."""
        return float(self.task.mean()), float(self.agent_returns.mean(dtype=np.float64))

    def columns(self) -> dict[str, NDArray[Any]]:
        """The per-episode arrays, by the names that the constructor takes."""
        return {name: getattr(self, name) for name in self.__match_args__}

    def latest(self, episodes: int) -> "Scores":
        if self.episodes <= episodes:
            return self
        return Scores(**{name: values[-episodes:] for name, values in self.columns().items()})

    def signed(self, signs: NDArray[np.float64]) -> "Scores":
        """Flip the minimised objectives. Adding zero keeps -0.0 out of reports."""
        own = self.agent_returns * signs.astype(np.float32) + np.float32(0)
        return replace(self, returns=self.returns * signs + 0.0, agent_returns=own)

    @staticmethod
    def pooled(parts: Sequence["Scores"]) -> "Scores":
        if len(parts) == 1:
            return parts[0]
        columns = [part.columns() for part in parts]
        return Scores(**{name: np.concatenate([c[name] for c in columns]) for name in columns[0]})
