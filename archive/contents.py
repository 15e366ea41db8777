"""What an archive holds. Returns here are in the user's own signs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Member, Origin, Scores, Team


@dataclass(frozen=True)
class Entry:
    team: Team
    scores: Scores


@dataclass(frozen=True)
class Contents:
    objectives: list[str]
    directions: list[str]
    reference_point: list[float]
    hypervolume: float
    generation: int
    env_steps: int
    report_steps: int
    config: dict[str, Any]
    config_folder: str  # where the environment's module may be; empty for a built-in one
    spec: dict[str, Any]
    versions: dict[str, str]
    history: dict[str, NDArray[np.number]]  # columns, one row per generation
    front: list[Entry]
    best: Entry | None  # by task return, where there is one; it need not be on the front
    saved: dict[str, Entry]  # composed by the user, by name
    policies: Mapping[str, Policy]  # at least those of `members()`, unless read without weights
    origins: Mapping[str, Origin]

    def entries(self) -> list[Entry]:
        return [*self.front, *filter(None, [self.best]), *self.saved.values()]

    def members(self) -> dict[str, Member]:
        return {member.id: member for entry in self.entries() for member in entry.team.members}
