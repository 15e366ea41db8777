"""Goals: objectives that pay for the state in which a team chooses to end its episode.

Most episodes wander and reach none, and would crowd the few that do out of a batch.
"""

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.arrays import beside, doubles, namespace, on_host, places, rows_of
from maple_evo.rl_inner.chance import chance_beside
from maple_evo.rl_inner.data.causes import FEATURES, explained, features
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay

SHOWN = 0.4  # the share of the variance of a last step's pay that its move must explain
MOST_EPISODES = 2000  # in that regression
ENDING = 3  # rows: the most that a target sums by default
FIRST_FLOOR = 0.05  # the share of an unpaid episode's rows that is learned from at first
DOUBLING_LESSONS = 100  # of that share


def goal_objectives(replay: TeamReplay, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Steady until the end, which mostly comes early and pays for what the last move shows.

    -> [objectives]. The last is assumed until there are episodes enough to test it.
    """
    ends = places(replay.is_last)
    is_early = on_host(replay.time[ends, None] < replay.longest - 1)
    if not is_early.any():
        return np.zeros(replay.rewards.shape[1], np.bool_)
    pay = on_host(_beyond_the_steady(replay)[ends])
    is_goal = np.asarray(2 * ((pay != 0) & is_early).sum(axis=0) > (pay != 0).sum(axis=0))
    if not is_goal.any() or len(ends) < 2 * FEATURES:
        return is_goal
    chosen = rng.choice(len(ends), min(MOST_EPISODES, len(ends)), replace=False)
    causes = features(replay, ends[beside(ends, chosen)], int(rng.integers(2**63)))
    pay = pay[chosen]
    return is_goal & (explained(causes - causes.mean(axis=0), pay - pay.mean(axis=0)) > SHOWN)


def _beyond_the_steady(replay: TeamReplay) -> NDArray[np.float64]:
    """Each row's rewards, less those of every step before an episode's last, such as 0 or -1.

    It is 0 for an objective that varies among those steps.
    """
    before_last = rows_of(replay.rewards, places(~replay.is_last))
    if not len(before_last):
        return doubles(namespace(before_last).zeros_like(replay.rewards))
    is_steady = (before_last == before_last[0]).all(axis=0)
    return (replay.rewards - doubles(before_last[0])) * is_steady


def rows_toward_goals(
    replay: TeamReplay, rows: Rows, lessons: int, rng: np.random.Generator
) -> Rows:
    """Of these rows, every episode's ending, the rest of those whose gain or loss on a goal was
    near the largest, and a few others.

    With all endings, a gamble that is lost counts as often as one that is won. Chance earlier in
    an episode can still look kinder than it is, so the others' share grows with the `lessons`.
    """
    doublings = lessons / DOUBLING_LESSONS
    if doublings >= -np.log2(FIRST_FLOOR):
        return rows
    is_goal = goal_objectives(replay, rng)
    if not is_goal.any():
        return rows
    xp, chance = namespace(rows), chance_beside(rows, rng)
    pay = abs(_beyond_the_steady(replay)[:, beside(rows, np.flatnonzero(is_goal))])
    rows_left = replay.rows_left[rows]
    share_of_most = xp.max(pay[(rows + rows_left) % len(replay)] / xp.max(pay, axis=0), axis=1)
    is_drawn = chance.random(rows.shape) < FIRST_FLOOR * 2**doublings + share_of_most**3
    return rows[places(is_drawn | (rows_left < ENDING))]
