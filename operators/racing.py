"""Racing: which teams are still worth more episodes."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ADVANCING = 0.6  # the largest share of a heat that goes on to the next
PRIOR_EPISODES = 2  # what the spread of all teams counts as, beside a team's own


def errors(variances: Floats, episodes: NDArray[np.int64]) -> Floats:
    """Standard errors, which a few episodes that happen to agree cannot make zero.

    variances: [teams, objectives], about each team's own mean; episodes: [teams]
    """
    count = episodes[:, None]
    squares = variances * count
    typical = squares.sum(axis=0) / max((count - 1).sum(), 1)
    return np.sqrt((squares + PRIOR_EPISODES * typical) / (count - 1 + PRIOR_EPISODES) / count)


def margins(points: Floats, rivals: Floats) -> Floats:
    """-> [points, rivals]: how much a rival must gain on every objective to match a point"""
    return (points[:, None] - rivals).max(axis=2)


def advancing(means: Floats, errors: Floats, runners: int) -> list[int]:
    """Those of the first `runners` teams that may yet be non-dominated, the likeliest first.

    A runner is given a standard error more, and each of its rivals half of one less.
    """
    leads = margins((means + errors)[:runners], means - errors / 2)
    np.fill_diagonal(leads, np.inf)
    least = leads.min(axis=1)
    best = np.argsort(-least, kind="stable")[: math.ceil(ADVANCING * runners)]
    return best[least[best] >= 0].tolist()
