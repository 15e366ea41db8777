"""Which objectives are paid long after the moves that earned them."""

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.arrays import beside, doubles, namespace, on_host, places
from maple_evo.rl_inner.data.causes import explained, features
from maple_evo.rl_inner.data.goals import goal_objectives
from maple_evo.rl_inner.data.team_replay import TeamReplay

RARE = 0.15  # the largest share of the steps that are an objective's paydays, if it has any
PAYMENTS = 4  # on the average payday; with fewer, the pay is only rare
SHORTEST = 16  # steps; in shorter episodes, any pay comes soon enough
FEWEST_ROWS, MOVES = 2000, 16_000  # for the regression below
EXPLAINED = 0.007  # less than this share of a reward's changes is nothing


def late_objectives(replay: TeamReplay, rng: np.random.Generator) -> NDArray[np.bool_]:
    """-> [objectives]"""
    is_late = _has_paydays(replay) & ~goal_objectives(replay, rng)
    if replay.longest >= SHORTEST and not is_late.all():
        is_late |= _is_unexplained(replay, rng)
    return is_late & on_host((replay.rewards != 0).any(axis=0))


def _has_paydays(replay: TeamReplay) -> NDArray[np.bool_]:
    """It is paid only when an episode ends, or at a few fixed times."""
    time, is_last = replay.time, replay.is_last[:, None]
    is_paid = (replay.rewards != 0) & ~is_last
    rows, objectives = namespace(time).nonzero(is_paid)
    by_time = beside(time, np.zeros((replay.longest, replay.rewards.shape[1]), np.bool_))
    by_time[time[rows], objectives] = True
    are_few = on_host((by_time[time] | is_last).sum(axis=0)) / len(time) <= RARE
    return are_few & on_host(is_paid.sum(axis=0) >= PAYMENTS * by_time.sum(axis=0))


def _is_unexplained(replay: TeamReplay, rng: np.random.Generator) -> NDArray[np.bool_]:
    """It changes from step to step, and nothing that the agents see or do in those steps says how.

    Changes are regressed, since a policy that earned much before tends to earn much now too.
    """
    rewards = replay.rewards
    inner = places(replay.rows_left >= 2)
    if len(inner) < FEWEST_ROWS:
        return np.zeros(rewards.shape[1], np.bool_)
    wanted = max(MOVES // replay.slots // replay.peers.count, FEWEST_ROWS)
    rows = inner[beside(inner, rng.choice(len(inner), min(wanted, len(inner)), replace=False))]
    following, seed = replay.after(rows), int(rng.integers(2**63))
    causes = features(replay, following, seed) - features(replay, rows, seed)
    changes = on_host(doubles(rewards[following] - rewards[rows]))
    changes_often = (changes != 0).sum(axis=0) > FEWEST_ROWS / 10
    return changes_often & (explained(causes, changes) < EXPLAINED)
