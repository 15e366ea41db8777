"""Draws team TD3's batches from a replay, with the horizon and units that suit its episodes."""

import math

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.arrays import (
    Array,
    beside,
    counting,
    doubles,
    floats,
    namespace,
    on_host,
    places,
    rows_of,
)
from maple_evo.rl_inner.chance import chance_beside
from maple_evo.rl_inner.data.replay import Floats
from maple_evo.rl_inner.data.steering import encoded, preferences_near
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay
from maple_evo.rl_inner.kernels.fused_team_td3 import TeamBatch
from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.peers import Peers
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

RELABELLED = 0.3  # the share of steps that are learned under another preference than their own
SHORTEST_HORIZON, LONGEST_HORIZON = 10, 100  # steps
SHORTENED = 8  # so many movers' discrete choices halve the horizon, and more do not lower it
GROWTH_LESSONS = 300  # over which the horizon doubles, once
GAIT_HORIZON, GAIT_DOUBLING_LESSONS = 20, 500
RETURN_SPREAD = 6  # in the critics' units, at most, so that no objective takes up all of a critic
FADED = 0.1  # where a step counts for less than this, an episode may have been abandoned


def training_discount(replay: TeamReplay, lessons: int, chosen: float | None = None) -> float:
    """A short horizon learns sooner, and a long one learns the true return.

    It starts at a third of the longest episode, or less where more movers add their noise to the
    team's return. If the objectives have a discount, it is theirs, or grows toward it.
    """
    if chosen is not None:
        return chosen
    if replay.is_intricate:
        return _discount_for_a_gait(replay, lessons)
    if replay.discount < 1:
        return replay.discount
    horizon = max(replay.longest / 3 / math.sqrt(replay.slots), SHORTEST_HORIZON)
    if replay.has_choices:  # between which that noise blurs the differences
        horizon /= min(replay.slots, SHORTENED) ** (1 / 3)
    else:
        horizon *= 1 + min(lessons / GROWTH_LESSONS, 1)
    return 1 - 1 / min(horizon, LONGEST_HORIZON)


def _discount_for_a_gait(replay: TeamReplay, lessons: int) -> float:
    """A gait repeats, so a short horizon shows its worth. Only a fall needs a long one."""
    longest = 1 / (1 - replay.discount) if replay.discount < 1 else LONGEST_HORIZON
    short = min(GAIT_HORIZON * 2 ** min(lessons / GAIT_DOUBLING_LESSONS, 16), longest)
    return 1 - 1 / (short * (longest / short) ** falling(replay))


def falling(replay: TeamReplay) -> float:
    """From 0 if episodes run to their limit, to 1 if all steps lead to an earlier end."""
    last_rows = (counting(replay.home, len(replay)) + replay.rows_left) % len(replay)
    return float(_mean(replay.terminated[last_rows], replay.peers) ** 2)


def _mean(counts: Array, peers: Peers) -> np.float64:
    return peers.mean(on_host(counts.sum())[None] / len(counts))[0]


def summed_rewards(replay: TeamReplay) -> int:
    """In a target. Each brings news sooner, and also exploration's noise."""
    most = min(1 + replay.longest // 16, 3)
    return 1 + round((most - 1) * falling(replay)) if replay.is_intricate else most


class TeamBatches:
    """For one lesson, during which the replay does not change."""

    def __init__(
        self, replay: TeamReplay, rewards: Floats, rows: Rows, lesson: Lesson,
        settings: TeamTd3Settings, lessons: int,
    ) -> None:  # fmt: skip
        """`rewards` stand in for the replay's own, and only `rows` are drawn.

        So many `lessons` came before this one.
        """
        self._rows, self._xp = rows, namespace(rows)
        self._replay, self._lesson, self._settings = replay, lesson, settings
        self._time, self._is_last = replay.time, replay.is_last
        self._n_step = settings.n_step or summed_rewards(replay)
        self._gamma = training_discount(replay, lessons, settings.gamma)

        # The objective is the episode's return, so nothing follows its end, even at a time limit.
        ends = places(self._is_last)
        was_abandoned = (replay.discount ** self._time[ends] < FADED) & ~replay.terminated[ends]
        was_abandoned &= self._time[ends] < replay.longest - 1  # whole episodes come first
        self._has_future = ~self._is_last
        self._has_future[ends] = was_abandoned
        self._rewards, self._units = self._standardised(rewards, ends)

    def _standardised(self, rewards: Floats, ends: Rows) -> tuple[Floats, NDArray[np.float64]]:
        """-> rewards with a mean of 0 and a variance of at most 1 for each mover, and their units

        The mean is taken off every step of the longest episode, also those that a role sits out
        and those that an early end misses. All policies then lose the same, and their order stays.
        """
        replay, time = self._replay, self._time
        lasted = (time[replay.after(counting(time, len(replay)))] - time).clip(min=1)  # in steps
        per_row, spread = replay.moments(doubles(rows_of(rewards, self._rows)))
        mean = per_row / _mean(lasted[self._rows], replay.peers)
        size = np.where(spread > 1e-6 * np.abs(mean), spread, np.abs(mean))
        units = np.where(size > 0, size, 1) / np.sqrt(replay.slots)
        lasted[ends] = self._xp.where(self._has_future[ends], 1, replay.longest - time[ends])
        worth = np.cumsum(self._gamma ** np.arange(float(replay.longest)))  # of 1, 2, ... steps
        centred = rewards - rows_of(beside(time, worth[:, None] * mean), lasted - 1)
        units = np.maximum(
            units, replay.moments(replay.returns(centred, self._gamma))[1] / RETURN_SPREAD
        )
        return floats(centred / beside(time, units)), units

    def draw(self, updates: int, rng: np.random.Generator) -> TeamBatch[Floats]:
        replay, steps = self._replay, self._settings.own_steps_per_batch(self._replay.slots)
        xp, rng = self._xp, chance_beside(self._rows, rng)
        rows = self._rows[rng.integers(len(self._rows), size=updates * steps)]
        rewards, discounts, following = self._windows(rows)
        preferences = self._preferences(rows, rng)
        weights = preferences * beside(rows, self._units / self._lesson.scale)
        weights /= weights.sum(axis=2, keepdims=True)

        def by_move(column: NDArray[np.generic]) -> Floats:
            moves = steps * replay.slots
            width = math.prod(column.shape) // (updates * moves)
            return floats(column).reshape(updates, moves, width)

        def inputs_and_time(at: Rows) -> tuple[Floats, Floats, NDArray[np.bool_]]:
            seen, identities, present = replay.movers(at)
            inputs = xp.concat([seen, identities, encoded(preferences)], axis=2)
            return by_move(inputs), by_move(xp.repeat(replay.progress(at), replay.slots)), present

        inputs, time, present = inputs_and_time(rows)
        next_inputs, next_time, next_present = inputs_and_time(following)
        actions = by_move(replay.by_slot("actions", rows))
        noise = rng.standard_normal(actions.shape, np.float32).clip(-2.5, 2.5)
        return TeamBatch(
            inputs=inputs,
            time=time,
            present=by_move(present),
            masks=by_move(replay.by_slot("masks", rows)),
            actions=actions,
            weights=by_move(weights * present[..., None]),
            next_inputs=next_inputs,
            next_time=next_time,
            next_present=by_move(next_present),
            next_masks=by_move(replay.by_slot("masks", following)),
            noise=self._settings.target_noise * noise,
            rewards=rewards.reshape(updates, steps, -1),
            discounts=discounts.reshape(updates, steps, 1),
        )

    def _windows(self, rows: Rows) -> tuple[Floats, Floats, Rows]:
        """-> the sum of up to n rewards, the discount on what follows, and the row that does"""
        xp, device = self._xp, rows.device
        rewards = xp.zeros((len(rows), len(self._units)), dtype=xp.float32, device=device)
        discounts = xp.ones(len(rows), dtype=xp.float32, device=device)
        for _ in range(self._n_step):
            # An abandoned episode's last row stands for all that would have come from there on.
            is_stand_in = self._is_last[rows] & self._has_future[rows]
            rewards += xp.where(is_stand_in, 0, discounts)[:, None] * self._rewards[rows]
            following = self._replay.after(rows)
            waited = self._time[following] - self._time[rows]
            discounts *= xp.where(self._has_future[rows], self._gamma**waited, 0)
            rows = following
        return rewards, discounts, rows

    def _preferences(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """[rows, slots, objectives]. A move's worth depends on what is done next, and by whom, so
        most are learned under the preference that they were made for."""
        as_played = self._replay.by_slot("preferences", rows)
        others = floats(preferences_near(beside(rows, self._lesson.preferences), len(rows), rng))
        is_relabelled = rng.random((len(rows), 1, 1)) < RELABELLED
        is_kept = (as_played != 0).any(axis=2, keepdims=True) & ~is_relabelled
        return self._xp.where(is_kept, as_played, others[:, None])
