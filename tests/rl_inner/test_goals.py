"""Which objectives are goals, and which rows are then learned from."""

import numpy as np
import pytest

from maple_evo.rl_inner.data.goals import goal_objectives, rows_toward_goals
from maple_evo.rl_inner.data.lateness import late_objectives

from replays import episode, replay_of, spec_of


def deliveries(lengths=(20, 80), is_shown=True, pay=1, steady=0):
    """Each step costs fuel. One episode in five ends with a load, which the agent may see."""
    spec, rng, episodes = spec_of(1), np.random.default_rng(0), []
    for number in range(400):
        rewards = np.zeros((rng.integers(*lengths), 2))
        has_load = number % 5 == 0
        rewards[-1, 0], rewards[:, 1] = pay * has_load, -1
        played = episode(spec, np.add(rewards, [steady, 0]))
        played.observations[:] = has_load if is_shown else rng.random()
        episodes.append(played)
    return replay_of(spec, episodes)


@pytest.mark.parametrize(
    ("given", "is_goal"),
    [({}, True), ({"is_shown": False}, False), ({"lengths": (50, 51)}, False)],
)
def test_pay_at_the_end_is_a_goal_if_it_shows_and_has_no_fixed_time_and_is_otherwise_late(
    given, is_goal
):
    replay, rng = deliveries(**given), np.random.default_rng(0)
    assert goal_objectives(replay, rng).tolist() == [is_goal, False]
    assert late_objectives(replay, rng).tolist() == [not is_goal, False]


@pytest.mark.parametrize("pay", [1, -1])
@pytest.mark.parametrize(("lessons", "others"), [(0, 0.05), (200, 0.2), (440, 1)])
def test_unpaid_episodes_count_for_little_at_first_and_in_the_end_for_as_much(lessons, others, pay):
    replay = deliveries(pay=pay)
    rows = np.arange(len(replay))
    is_kept = np.isin(rows, rows_toward_goals(replay, rows, lessons, np.random.default_rng(0)))
    has_load = replay.by_slot("observations", rows).ravel() > 0
    counts_fully = has_load | (replay.rows_left < 3)  # so a gamble's losses are not hidden
    assert is_kept[counts_fully].all()
    assert is_kept[~counts_fully].mean() == pytest.approx(others, abs=0.01)


def test_without_a_goal_all_rows_count_alike():
    replay = deliveries(is_shown=False)
    rows = np.arange(len(replay))
    assert len(rows_toward_goals(replay, rows, 0, np.random.default_rng(0))) == len(rows)


def test_a_steady_cost_that_is_waived_on_arrival_is_a_goal():
    replay = deliveries(steady=-1)
    assert goal_objectives(replay, np.random.default_rng(0)).tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize(("days", "is_late"), [([7, 21, 30], False), ([20] * 12, True)])
def test_a_few_scattered_finds_are_not_paydays(days, is_late):
    spec, episodes = spec_of(1), []
    for number in range(100):
        rewards = np.zeros((50, 2))
        if number < len(days):
            rewards[days[number], 0] = 1
        episodes.append(episode(spec, rewards))
    found = late_objectives(replay_of(spec, episodes), np.random.default_rng(0))
    assert found.tolist() == [is_late, False]
