"""Team TD3's records, targets and late pay, against hand calculations."""

import numpy as np
import pytest
import torch

from maple_evo.envs.native import team_spec
from maple_evo.envs.spec import DiscreteActions
from maple_evo.rl_inner.data.team_steps import NOBODY
from maple_evo.rl_inner.exploring import Exploring
from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.learners.compiled import CompiledBackend
from maple_evo.rl_inner.learners.late_pay import LatePay
from maple_evo.rl_inner.learners.team_batches import TeamBatches, summed_rewards, training_discount
from maple_evo.rl_inner.rollout import Match, blank_team, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

from lessons import environment, learner, lesson
from replays import DIAL, episode, replay_of, spec_of, steps_of

CHOICE = DiscreteActions(groups=(2,), starts=(0,))


def test_a_move_in_turns_earns_all_that_the_team_is_paid_until_its_role_moves_again():
    spec = spec_of(3, turn_based=True)
    spec = spec.model_copy(update={"seat_roles": (0, 1, 1), "roles": spec.roles * 2})
    played = episode(spec, [[2**n, 0] for n in range(5)])
    played.acted[0] = np.eye(3, dtype=bool)[[0, 1, 0, 2, 0]]
    steps = steps_of(spec, [played, played], role=1)
    assert steps.rewards[:, 0].tolist() == [2 + 4, 8 + 16] * 2
    assert steps.agents.tolist() == [[0], [1]] * 2
    assert (steps.time.tolist(), steps.rows_left.tolist()) == ([1, 3] * 2, [1, 0] * 2)


def test_a_pinned_or_finished_agent_leaves_its_slot_empty():
    spec = spec_of(3)
    played = episode(spec, np.ones((2, 2)))
    played.acted[0, 1, 2] = False
    steps = steps_of(spec, [played], pinned=[0])
    assert steps.agents.tolist() == [[NOBODY, 1, 2], [NOBODY, 1, NOBODY]]


def drawn_returns(replay, gamma):
    """-> the distinct pairs of a first step's summed rewards and remaining discount"""
    settings = TeamTd3Settings(gamma=gamma, n_step=100, batch=64)
    firsts = np.flatnonzero(replay.time == 0)
    given = Lesson(np.eye(2), np.ones(2), 0)
    rows = np.concatenate([np.repeat(firsts, 1000), np.arange(len(replay))])
    batch = TeamBatches(replay, replay.rewards, rows, given, settings, 0).draw(
        1, np.random.default_rng(0)
    )
    is_first = batch.time[0, :, 0] == batch.time.min()
    pairs = np.column_stack([batch.rewards[0, :, 0], batch.discounts[0, :, 0]])
    return np.unique(pairs[is_first], axis=0)


def test_centring_keeps_the_gaps_between_episodes_of_different_lengths():
    """Their returns at a discount of 0.5 are 1, 1.5 and 3."""
    spec = spec_of(1)
    paid = ([1], [1, 1], [2, 1, 1, 2])
    replay = replay_of(spec, [episode(spec, np.outer(each, [1, 0])) for each in paid])
    (low, middle, high), discounts = drawn_returns(replay, 0.5).T
    assert (high - low) / (middle - low) == pytest.approx(2 / 0.5, rel=1e-4)
    assert not discounts.any()


@pytest.mark.parametrize("period", [1, 2, 5])
def test_centring_keeps_them_for_a_role_that_moves_only_now_and_then(period):
    """Their returns are 10, 20 and 40."""
    spec = spec_of(1)
    episodes = [
        episode(spec, np.full((steps, 2), pay)) for steps, pay in ((10, 1), (20, 1), (20, 2))
    ]
    for played in episodes:
        played.acted[0, np.arange(played.acted.shape[1]) % period > 0] = False
    low, middle, high = drawn_returns(replay_of(spec, episodes), 1)[:, 0]
    assert (high - low) / (middle - low) == pytest.approx(30 / 10, rel=1e-4)


@pytest.mark.parametrize(
    ("discount", "terminated", "left"), [(1, False, 0), (0.5, True, 0), (0.5, False, 0.5**5)]
)
def test_only_an_episode_that_the_discount_let_go_has_a_future(discount, terminated, left):
    spec = spec_of(1, discount=discount)
    whole = episode(spec, np.ones((9, 2)), terminated=False)
    replay = replay_of(spec, [whole, episode(spec, np.ones((6, 2)), terminated)])
    assert set(drawn_returns(replay, 0.5)[:, 1]) == {0, left}


def test_a_steady_cost_is_scaled_by_its_long_sums_and_not_by_its_small_steps():
    """Episodes cost 1 or 3 in each of 100 steps, so their returns are 100 from their mean."""
    spec = spec_of(1)
    replay = replay_of(spec, [episode(spec, np.full((100, 2), cost)) for cost in (-1, -3)])
    returns_left = np.outer([1, -1], np.arange(1, 101))
    unit = returns_left.std() / 6
    np.testing.assert_allclose(drawn_returns(replay, 1)[:, 0], [-100 / unit, 100 / unit], rtol=1e-4)


@pytest.mark.parametrize(("actions", "late_horizon"), [(DIAL, 40), (CHOICE, 20)])
def test_the_horizon_grows_only_where_actions_are_continuous(actions, late_horizon):
    spec = team_spec("test", 1, 1, actions, ("a", "b"), version=1)
    replay = replay_of(spec, [episode(spec, np.ones((60, 2)))])
    horizons = [1 / (1 - training_discount(replay, lessons)) for lessons in (0, 1000)]
    assert horizons == pytest.approx([20, late_horizon])


@pytest.mark.parametrize(("agents", "horizon"), [(1, 100), (8, 21.2), (64, 7.5)])
def test_many_agents_choices_are_learned_over_a_shorter_horizon(agents, horizon):
    spec = team_spec("test", agents, 1, CHOICE, ("a", "b"), version=1)
    replay = replay_of(spec, [episode(spec, np.ones((360, 2)))])
    assert 1 / (1 - training_discount(replay, 0)) == pytest.approx(horizon, rel=0.01)


@pytest.mark.parametrize(("actions", "factor"), [(CHOICE, 3), (DIAL, 1)])
def test_many_agents_try_more_choices_but_have_no_more_noise(actions, factor):
    plan, rng = Exploring(1, 10, 0.1, 0, False, []), np.random.default_rng(0)

    def noise(agents):
        spec = team_spec("test", agents, 1, actions, ("a", "b"), version=1)
        return np.mean([plan.draw(spec, (), rng).noise for _ in range(2000)])

    assert noise(9) / noise(1) == pytest.approx(factor, rel=0.07)


@pytest.mark.parametrize(("actions", "factor"), [(CHOICE, 1), (DIAL, 2.5)])
def test_only_a_continuous_actor_takes_longer_steps_with_replicas(actions, factor):
    spec = team_spec("test", 2, 1, actions, ("a", "b"), version=1)
    settings = TeamTd3Settings(replicas=8).fitted(spec)
    assert settings.of_a_replica(spec).lr == pytest.approx(factor * settings.lr)


@pytest.mark.parametrize(("falls", "horizon", "summed"), [(False, 20, 1), (True, 100, 3)])
def test_a_body_has_a_short_horizon_unless_it_falls(falls, horizon, summed):
    spec = team_spec("test", 1, 32, DIAL, ("a", "b"), version=1)
    spec = spec.model_copy(update={"native": False, "discount": 0.99})
    replay = replay_of(spec, [episode(spec, np.ones((60, 2)), terminated=falls)])
    assert 1 / (1 - training_discount(replay, 0)) == pytest.approx(horizon)
    assert training_discount(replay, 10**4) == pytest.approx(0.99)
    assert summed_rewards(replay) == summed


@pytest.mark.parametrize(("native", "updates"), [(True, [800] * 3), (False, [800, 400, 200])])
def test_only_an_intricate_task_gets_fewer_updates_in_later_lessons(native, updates):
    spec = team_spec("test", 1, 32, DIAL, ("a", "b"), version=1)
    spec, settings = spec.model_copy(update={"native": native}), TeamTd3Settings(updates=800)
    assert [settings.updates_after(lessons, spec) for lessons in (200, 400, 10**4)] == updates


@pytest.mark.parametrize("delay", [7, 20])
def test_late_pay_goes_back_to_the_moves_that_earned_it_and_no_return_changes(delay):
    """The first objective is paid at once, with noise. What is owed at the end is paid then."""
    spec, rng, episodes = spec_of(2), np.random.default_rng(0), []
    for _ in range(300):
        played = episode(spec, np.zeros((20, 2)))
        played.actions[:] = rng.uniform(-1, 1, played.actions.shape)
        earned = played.actions.sum(axis=(0, 2, 3))
        played.objectives[0, :, 0] = earned + rng.normal(0, 2, 20)
        np.add.at(played.objectives[0, :, 1], np.minimum(np.arange(20) + delay, 19), earned)
        episodes.append(played)
    replay = replay_of(spec, episodes, moves=2 * 20 * 250 + 6)  # the oldest has lost its start
    seen = spec.roles[0].observation_size
    late_pay = LatePay(spec, 0, seen, (32,), CompiledBackend(torch.device("cpu")), rng)
    late_pay.review(replay, rng)
    rewards, rows = late_pay.rewards(replay, 200, 0, rng)

    assert len(rows) == 20 * 250
    moved, paid = (each[rows].reshape(-1, 20, 2) for each in (rewards, replay.rewards))
    np.testing.assert_array_equal(moved[..., 0], paid[..., 0])
    np.testing.assert_allclose(moved.sum(axis=1), paid.sum(axis=1), atol=1e-3)
    earned = replay.by_slot("actions", rows).sum(axis=(1, 2)).reshape(-1, 20)
    assert np.corrcoef(moved[:, :-1, 1].ravel(), earned[:, :-1].ravel())[0, 1] > 0.95


def test_a_learner_that_takes_a_policy_gives_the_same_one_back():
    teacher, pupil = (learner("team", "catch", lr=lr) for lr in (0.05, 1e-3))
    policy = teacher.train(lesson(teacher, "catch")).policies[0]
    pupil._take(policy)
    np.testing.assert_allclose(pupil.anchors().policies[0].weights, policy.weights, atol=1e-5)


@pytest.mark.parametrize(("hold", "kept"), [(1, 0), (4, 0.75)])
def test_held_noise_is_drawn_again_once_in_so_many_moves(hold, kept):
    env = environment("assurance")
    team, policies = blank_team(env.spec)
    match = Match(team, np.arange(32), Exploration(0.5, hold=hold))
    (played,) = play(env, [match], policies, record=True).trajectories
    assert (np.diff(played.actions, axis=1) == 0).mean() == pytest.approx(kept, abs=0.02)
    assert played.actions.std() == pytest.approx(0.5, abs=0.03)
