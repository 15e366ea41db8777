"""The teams of a stepped rollout, each choosing the actions in its own worlds."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Member
from maple_evo.rl_inner.kernels.tile import Floats
from maple_evo.rl_inner.rollouts.forward import Choices, Flags, decide_now
from maple_evo.rl_inner.rollouts.packing import PLANNING, PackedTeam, pack
from maple_evo.rl_inner.rollouts.senses import PackedSenses, pack_senses, perceive_now

BY_WORLD = ("actions", "drawn", "preferences", "proposed", "streams")  # the fields of Choices


class Lineup(NamedTuple):
    """A team as the kernels take it."""

    heads: PackedTeam
    senses: PackedSenses | None

    @classmethod
    def of(cls, members: Sequence[Member], policies: Mapping[str, Policy]) -> "Lineup":
        return cls(pack(members, policies), pack_senses(members, policies))


class Side:
    """One team in up to WORLDS worlds, which share a forward pass, for one episode in each."""

    def __init__(self, team: Lineup, choices: Choices, scripts: Flags | None = None) -> None:
        self._heads, self._senses = team
        self.choices, self.has_planner = choices, bool(team.heads.programs[:, PLANNING].any())
        if team.senses:
            self.features = team.senses.blank_features(len(choices.actions))
        self._follower = None if scripts is None else _ScriptFollower(scripts)

    def decide(self, observations: Floats, masks: Flags, alive: Flags) -> None:
        """Write `choices`. The arguments are as in a Step."""
        if self._follower:
            masks = self._follower.masks(masks, alive)
        if self._senses:
            perceive_now(self._senses, observations, alive, self.features)
            observations = self.features
        decide_now(self._heads, observations, masks, alive, self.choices)


class Sides:
    """Several, whose worlds follow one another."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.has_planner = any(side.has_planner for side in sides)
        self._joined = {
            name: np.concatenate([getattr(side.choices, name) for side in sides])
            for name in BY_WORLD
        }
        self.choices = sides[0].choices._replace(**self._joined)  # only those fields are everyone's
        edges = accumulate((len(side.choices.actions) for side in sides), initial=0)
        self._places = list(zip(sides, (slice(*pair) for pair in pairwise(edges)), strict=True))
        for side, worlds in self._places:
            views = {name: column[worlds] for name, column in self._joined.items()}
            side.choices = side.choices._replace(**views)

    def decide(self, observations: Floats, masks: Flags, alive: Flags) -> None:
        """The forward pass runs a seat in all of its side's worlds or in none. Where the seat is
        idle that is undone, or its random stream would depend on the worlds beside it."""
        idle = ~alive
        columns = self._joined.values() if np.count_nonzero(idle) else ()
        kept = [(column, column[idle]) for column in columns]
        for side, worlds in self._places:
            side.decide(observations[worlds], masks[worlds], alive[worlds])
        for column, before in kept:
            column[idle] = before


class _ScriptFollower:
    """Leaves each seat only its script's next move, if there is one and it is legal."""

    def __init__(self, scripts: Flags) -> None:
        worlds, seats, _, width = scripts.shape
        # A blank move follows the last, and a seat stays on it once its script has run out.
        moves = np.concatenate([scripts, np.zeros((worlds, seats, 1, width), np.bool_)], axis=2)
        self._moves = moves | ~moves.any(axis=3, keepdims=True)  # without a move, all are open
        self._made = np.zeros((worlds, seats), np.int64)
        self._seats = np.arange(worlds)[:, None], np.arange(seats)

    def masks(self, legal: Flags, alive: Flags) -> Flags:
        wanted = self._moves[*self._seats, self._made]
        self._made[alive & (self._made < self._moves.shape[2] - 1)] += 1
        is_legal = (legal | ~wanted).all(axis=2, keepdims=True)
        return np.where(is_legal, wanted, legal)
