"""The noisy episodes that a steered actor learns from."""

import math
from collections.abc import Sequence

import numpy as np

from maple_evo.archive.records import Scores, Team
from maple_evo.archive.state import Stateful
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.anchors import AnchorSet
from maple_evo.methods.maple.settings import MapleSettings
from maple_evo.rl_inner.data.steering import preferences_near
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.seeds import Seeds

MOST_TEAMS = 32  # in a lesson, since each takes time to lay out
EPISODES_AT_ONCE = 4  # of one team, in a kernel that steps many worlds
OPENING_EPISODES = 40  # over which random play gives way to the actor's
# While an objective has had fewer finds than this, exploring is a search for it.
FINDS, SEARCH_EPISODES = 100, 2000
COMMON = 0.9  # unless this share of the episodes were finds
# Shares of the teams.
SEARCHING = 0.6  # then play at random
STROKES = 0.5  # of those, in long strokes, which go far but seldom hit on an exact sequence
AT_RANDOM = 0.05
MIXED = 0.3  # have two preferences among their seats
LASTING = 0.4  # keep each draw of the noise for several moves
FROM_ARCHIVE = 0.2
NOISE_OCTAVES = (-1.5, 1.2)  # a seat's noise is the setting's times 2 to a power in this range
LONGEST_HOLD = 32  # moves


class Explorers(Stateful):
    """No one kind of noise suits every task, so each team draws its own."""

    saved = ("_episodes", "length", "_first_returns", "_finds")

    def __init__(self, settings: MapleSettings, spec: EnvSpec) -> None:
        self._settings, self._spec = settings, spec
        self._episodes = 0
        self._first_returns, self._finds = np.zeros((2, len(spec.objectives)))
        self.length = math.inf  # of the last ones, on average

    def matches(
        self, anchors: AnchorSet, archived: Sequence[Team], seeds: Seeds, number: int
    ) -> list[Match]:
        rng, episodes = seeds.rng("explorers", number), self._settings.explorers(self.length)
        per_team = math.ceil(episodes / MOST_TEAMS)
        if self._spec.plays_many_worlds and episodes >= 8 * EPISODES_AT_ONCE:
            per_team = max(per_team, EPISODES_AT_ONCE)
        count, seats = episodes // per_team, len(self._spec.seats)
        firsts, seconds = (preferences_near(anchors.preferences, count, rng) for _ in range(2))
        episode_seeds = seeds.episodes("training", count * per_team, number).reshape(count, -1)
        matches = []
        for first, second, team_seeds in zip(firsts, seconds, episode_seeds, strict=True):
            second_share = rng.random() if rng.random() < MIXED else 0
            if archived and rng.random() < FROM_ARCHIVE:
                team = archived[int(rng.integers(len(archived)))]
            else:
                team = anchors.steered(
                    np.where(rng.random((seats, 1)) < second_share, second, first)
                )
            matches.append(Match(team, team_seeds, self._exploration(list(anchors.pins), rng)))
        return matches

    def _exploration(self, pinned: list[int], rng: np.random.Generator) -> Exploration:
        """Seats draw their sizes apart. Otherwise a bold move would tend to come with partners'
        blunders, and look worse than it is."""
        spec, hold = self._spec, 1.0
        noise = self._settings.noise * 2 ** rng.uniform(*NOISE_OCTAVES, len(spec.seats))
        is_discrete = np.array([bool(spec.roles[role].groups) for role in spec.seat_roles])
        noise = np.where(is_discrete, noise**2, noise).clip(max=1)
        lasting, longest_hold = LASTING, min(max(self.length / 4, 2), LONGEST_HOLD)
        if rng.random() < max(AT_RANDOM, 1 - self._episodes / OPENING_EPISODES):
            noise[:], lasting = 1, LASTING / 2
        if rng.random() < lasting:
            hold = longest_hold ** rng.random()
        if self.is_searching and rng.random() < SEARCHING:
            noise[:], hold = 1, 1.0
            if rng.random() < STROKES:
                hold = longest_hold ** np.sqrt(rng.random())
        noise[pinned] = 0
        return Exploration(noise[:, None], hold=hold)

    @property
    def is_searching(self) -> bool:
        """It ends in any case, since an objective may simply be constant."""
        is_rare = self._finds.min() < min(FINDS, COMMON * self._episodes)
        return OPENING_EPISODES <= self._episodes < SEARCH_EPISODES and bool(is_rare)

    def note(self, played: Scores) -> None:
        """A find is an episode whose return differs from that of the one before."""
        first = self._first_returns if self._episodes else played.returns[0]
        in_a_row = np.vstack([first, played.returns])
        self._finds = self._finds + np.count_nonzero(np.diff(in_a_row, axis=0), axis=0)
        self._first_returns = in_a_row[-1]  # the next batch's row begins with this one's end
        self._episodes += played.episodes
        self.length = float(played.steps.mean())
