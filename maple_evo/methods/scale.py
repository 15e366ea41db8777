"""One scale for all objectives, so that their units do not decide the front."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores, Team
from maple_evo.archive.state import Stateful
from maple_evo.pool.pool import Pool
from maple_evo.seeds import Seeds

PROBES = 16  # episodes of random play


class Scale(Stateful):
    saved = ("_low", "_high")

    def __init__(self, objectives: int) -> None:
        self._low = np.full(objectives, np.inf)
        self._high = np.full(objectives, -np.inf)

    def observe(self, scores: Sequence[Scores]) -> None:
        self.widen([team_scores.mean for team_scores in scores])

    def widen(self, means: Sequence[NDArray[np.float64]] | NDArray[np.float64]) -> None:
        self._low = np.min([self._low, *means], axis=0)
        self._high = np.max([self._high, *means], axis=0)

    def probe(self, pool: Pool, untrained: Team, seeds: Seeds) -> None:
        """A first scale, from random play."""
        episodes = seeds.episodes("training", PROBES)[:, None]
        self.observe(pool.evaluate([untrained] * PROBES, episodes, noise=1).scores)

    @property
    def span(self) -> NDArray[np.float64]:
        """[objectives]: from the worst mean return seen to the best.

        An objective that has never varied beyond rounding takes its own size, or 1 if it is zero.
        """
        span, size = self._high - self._low, np.abs(self._high)
        return np.where(span > 1e-9 * size, span, np.where(size > 0, size, 1.0))
