"""What exploring has shown so far, and so how it goes on."""

import math
from collections.abc import Sequence

import numpy as np

from maple_evo.archive.records import Team
from maple_evo.archive.state import Stateful
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.maple.settings import MapleSettings
from maple_evo.rl_inner.exploring import Exploring, Findings

OPENING_EPISODES = 40  # over which random play gives way to the actor's
AT_RANDOM = 0.05  # the share of the teams that still play so afterwards
# While an objective has had fewer finds than this, exploring is a search for it.
FINDS, SEARCH_EPISODES = 100, 2000
COMMON = 0.9  # unless this share of the episodes were finds


class Explorers(Stateful):
    saved = ("_episodes", "length", "_last_returns", "_finds")

    def __init__(self, settings: MapleSettings, spec: EnvSpec) -> None:
        self._settings, self._episodes = settings, 0
        self._last_returns, self._finds = np.zeros((2, len(spec.objectives)))
        self.length = math.inf  # of the last ones, on average

    def plan(self, archived: Sequence[Team]) -> Exploring:
        return Exploring(
            episodes=self._settings.explorers(self.length),
            length=self.length,
            noise=self._settings.noise,
            at_random=max(AT_RANDOM, 1 - self._episodes / OPENING_EPISODES),
            is_searching=self.is_searching,
            archived=archived,
        )

    @property
    def is_searching(self) -> bool:
        """It ends in any case, since an objective may simply be constant."""
        is_rare = self._finds.min() < min(FINDS, COMMON * self._episodes)
        return OPENING_EPISODES <= self._episodes < SEARCH_EPISODES and bool(is_rare)

    def note(self, findings: Findings) -> None:
        """A find is an episode whose return differs from that of the one before."""
        returns = findings.returns
        in_a_row = np.vstack([self._last_returns if self._episodes else returns[0], returns])
        self._finds = self._finds + np.count_nonzero(np.diff(in_a_row, axis=0), axis=0)
        self._last_returns = returns[-1]
        self._episodes += len(returns)
        self.length = findings.steps / len(returns)
