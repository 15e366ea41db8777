"""The noisy episodes that a steered actor learns from.

No one kind of noise suits every task, so each exploring team draws its own.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.steering import preferences_near
from maple_evo.rl_inner.data.team_steps import slots
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.forward import Exploration

MOST_TEAMS = 32  # in a lesson, since each takes time to lay out
EPISODES_AT_ONCE = 4  # of one team, in a kernel that steps many worlds
# Shares of the teams.
SEARCHING = 0.6  # play at random during a search
STROKES = 0.5  # of those, in long strokes, which go far but seldom hit on an exact sequence
MIXED = 0.3  # have two preferences among their seats
LASTING = 0.4  # keep each draw of the noise for several moves
FROM_ARCHIVE = 0.2
NOISE_OCTAVES = (-1.5, 1.2)  # a seat's noise is the setting's times 2 to a power in this range
LONGEST_HOLD = 32  # moves
BOLDEST = 4


def boldness(spec: EnvSpec) -> float:
    """A factor on the chance of a random choice.

    Critics learn of a choice only when it is tried, and every other mover adds noise to the lesson.
    """
    movers = sum(slots(spec, role) for role in range(len(spec.roles)))
    return min(math.sqrt(movers), BOLDEST)


class Steerable(NamedTuple):
    """Anchors whose members take any preference."""

    teams: Sequence[Team]
    preferences: NDArray[np.float64]  # [anchors, objectives]
    pinned: Collection[int]  # seats, whose members stay as they are

    def team(self, by_seat: NDArray[np.float64]) -> Team:
        """Each seat has the nearest anchor's member, with its own of these preferences."""
        nearest = np.square(by_seat[:, None] - self.preferences).sum(axis=2).argmin(axis=1)
        members = []
        for seat, (k, preference) in enumerate(zip(nearest, by_seat.tolist(), strict=True)):
            member = self.teams[k].members[seat]
            if seat not in self.pinned:
                member = replace(member, preference=tuple(preference))
            members.append(member)
        return Team(tuple(members))


@dataclass(frozen=True)
class Exploring:
    """How to explore for a lesson."""

    episodes: int
    length: float  # of an episode, as far as is known
    noise: float
    at_random: float  # the share of the teams that play so
    is_searching: bool  # for an objective that has seldom varied
    archived: Sequence[Team]

    def matches(
        self, spec: EnvSpec, anchors: Steerable, seeds: NDArray[np.int64], rng: np.random.Generator
    ) -> list[Match]:
        """On these episode seeds, but for a few that are left over."""
        per_team = math.ceil(len(seeds) / MOST_TEAMS)
        if spec.plays_many_worlds and len(seeds) >= 2 * EPISODES_AT_ONCE:
            per_team = max(per_team, EPISODES_AT_ONCE)
        count, seats = len(seeds) // per_team, len(spec.seats)
        firsts, seconds = (preferences_near(anchors.preferences, count, rng) for _ in range(2))
        by_team = seeds[: count * per_team].reshape(count, per_team)
        matches = []
        for first, second, team_seeds in zip(firsts, seconds, by_team, strict=True):
            second_share = rng.random() if rng.random() < MIXED else 0
            if self.archived and rng.random() < FROM_ARCHIVE:
                team = self.archived[int(rng.integers(len(self.archived)))]
            else:
                team = anchors.team(np.where(rng.random((seats, 1)) < second_share, second, first))
            matches.append(Match(team, team_seeds, self.draw(spec, anchors.pinned, rng)))
        return matches

    def draw(self, spec: EnvSpec, pinned: Collection[int], rng: np.random.Generator) -> Exploration:
        """Seats draw their sizes apart. Otherwise a bold move would tend to come with partners'
        blunders, and look worse than it is."""
        noise, hold = self.noise * 2 ** rng.uniform(*NOISE_OCTAVES, len(spec.seats)), 1.0
        is_discrete = np.array([bool(spec.roles[role].groups) for role in spec.seat_roles])
        noise = np.where(is_discrete, noise**2 * boldness(spec), noise).clip(max=1)
        lasting, longest_hold = LASTING, min(max(self.length / 4, 2), LONGEST_HOLD)
        if rng.random() < self.at_random:
            noise[:], lasting = 1, LASTING / 2
        if rng.random() < lasting:
            hold = longest_hold ** rng.random()
        if self.is_searching and rng.random() < SEARCHING:
            noise[:], hold = 1, 1.0
            if rng.random() < STROKES:
                hold = longest_hold ** np.sqrt(rng.random())
        noise[list(pinned)] = 0
        return Exploration(noise[:, None], hold=hold)


class Findings(NamedTuple):
    """What a method needs to know of exploring episodes."""

    returns: NDArray[np.float64]  # [episodes, objectives]
    means: NDArray[np.float64]  # [teams, objectives]
    steps: int

    @classmethod
    def of(cls, teams: Sequence[Scores]) -> "Findings":
        returns = np.concatenate([scores.returns for scores in teams])
        steps = sum(int(scores.steps.sum()) for scores in teams)
        return cls(returns, np.array([scores.mean for scores in teams]), steps)

    @classmethod
    def joined(cls, parts: Sequence["Findings | None"]) -> "Findings | None":
        if not (found := [part for part in parts if part]):
            return None
        returns, means, steps = zip(*found, strict=True)
        return cls(np.concatenate(returns), np.concatenate(means), sum(steps))
