"""Advantages and each loss, against hand calculations and torch's trainer distributions."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions

from maple_evo.archive.records import Team
from maple_evo.envs.native import team_spec
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import BoxActions
from maple_evo.rl_inner.data.steps import advantages, dealt, flatten
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.learner import Block, Lesson
from maple_evo.rl_inner.learners import pcma, planner_loss, rewards, shared_actor
from maple_evo.rl_inner.settings.on_policy import IppoSettings, MappoSettings
from maple_evo.rl_inner.settings.planner import PcmaSettings

from harness import toy

T = torch.tensor


def learner(settings, env):
    env = build_env(EnvSettings(**env), Path.cwd())
    return settings.fitted(env.spec).learner(env, Block(0, np.array([[0.25, 0.75]]), 0), "cpu")


def silent(settings):
    """Two agents on `spread`, with every weight zero: uniform actions, α = 1 + log 2, values 0."""
    trainer = learner(settings, {"name": "spread"})
    for stack in (trainer.actor, *(critic.stack for critic in trainer.algorithm.critics.values())):
        stack.weights.zero_()
    return trainer


def one_step(**columns):
    batch = {
        "local": torch.zeros(1, 1, 2, 16),
        "seen": torch.zeros(1, 1, 2, 14), "joint": torch.zeros(1, 1, 1, 28),
        "acted": torch.ones(1, 1, 2, dtype=bool), "masks": torch.ones(1, 1, 2, 5, dtype=bool),
        "actions": torch.eye(5)[:2][None, None], "team_preference": T([[[0.25, 0.75]]]),
        "preferences": T([[[[0.5, 0.5], [0.2, 0.8]]]]), "proposed": torch.full((1, 1, 2, 2), 0.5),
    }  # fmt: skip
    return batch | {name: T([[values]]) for name, values in columns.items()}


def losses(trainer, batch):
    errors = [fit.loss(torch.arange(fit.rows)) for fit in trainer.algorithm.regressions(batch)]
    return {
        k: loss.item() for k, loss in (trainer.losses(batch) | {"critic_loss": sum(errors)}).items()
    }


def test_dealt_trajectories_stay_in_order_and_are_cut_where_a_seat_is_full():
    """Two episodes of three steps. Seats 0 and 1 are ours, and seat 2 is another role's."""
    spec = team_spec("three", 3, 1, BoxActions(shape=(1,), low=(-1,), high=(1,)), "ab")
    played = Trajectories.blank(spec, 2, 3)
    played.acted[:] = True
    played.guide[..., 0] = np.arange(18).reshape(2, 3, 3)
    chosen = np.repeat([[True, True, False], [False, True, False]], 3, axis=0)
    result = dealt(flatten([played]), chosen, np.array([0, 1]))
    assert result.guide[..., 0].T[:2].tolist() == [[0, 3, 6, 1, 4], [7, 10, 13, 16, 0]]
    assert result.continues.T[:2].tolist() == [[1, 1, 0, 1, 0], [0, 1, 1, 0, 0]]
    assert result.acted.tolist() == [[True, True, False]] * 5


def test_advantages_by_hand():
    """γ = λ = 0.5. Two steps that terminate, then two that are cut off in a state worth 8."""
    earned, values, final = np.float32([[1, 2, 3, 4], [2, 4, 1, 2], [0, 0, 0, 8]])[..., None]
    continues, spans = np.bool_([[1], [0], [1], [0]]), np.ones((4, 1), np.float32)
    estimate = advantages(earned, values, final, continues, spans, 0.5, 0.5)
    # δ = 1 + 2 - 2, 2 - 4, 3 + 1 - 1, 4 + 4 - 2, and A = δ + A' / 4.
    assert estimate.ravel().tolist() == [1 - 2 / 4, -2, 3 + 6 / 4, 6]
    # If the first move lasts until the last row, δ = 1 + 2 + 3 + 2 / 2 - 2.
    spans[0] = 3
    assert advantages(earned, values, final, continues, spans, 0.5, 0.5)[0] == 5 + 6 / 4


@pytest.mark.parametrize(("truncate", "value"), [(False, 1), (True, 10)])
@pytest.mark.parametrize("kind", [IppoSettings, MappoSettings, PcmaSettings])
def test_a_truncated_step_keeps_its_future(kind, truncate, value):
    settings = kind(
        gamma=0.9,
        steps=8,
        rounds=300,
        epochs=3,
        minibatches=1,
        lr=0.01,
        critic_hidden=(),
        guide_weight=0,
    )
    trainer = learner(settings, toy("Constant", reward=[1, 1], steps=1, truncate=truncate))
    trainer.train(
        Lesson(np.array([[0.25, 0.75]]), np.ones(2), 0, teams=[Team(trainer.anchors().members[0])])
    )
    critic = list(trainer.algorithm.critics.values())[-1]
    inputs = T([[[[0.0, 0, 1][: critic.stack.frozen["v.0.weight"].shape[1]]]]])
    np.testing.assert_allclose(critic._values(inputs), value, rtol=0.1)


def test_the_clipped_surrogate_by_hand():
    ratios, gains = T([1.5, 1.5, 0.5, 0.5, 1.1]), T([2.0, -2, 2, -2, 1])
    surrogate = shared_actor.clipped_surrogate(ratios.log(), gains, 0.2)
    np.testing.assert_allclose(surrogate, [2.4, -3, 1, -1.6, 1.1], rtol=1e-6)


def test_densities_and_entropies_match_torchs_distributions():
    x, y, z = torch.randn(3, 4, 3, generator=torch.Generator().manual_seed(0))
    normal = distributions.Independent(distributions.Normal(x, z.exp()), 1)
    torch.testing.assert_close(
        shared_actor.gaussian(x, y, z), (normal.log_prob(y), normal.entropy())
    )
    legal = distributions.Categorical(logits=x[:, :2])
    ours = shared_actor.categorical(x, T([0.0, 1, 0]), T([True, True, False]), [3])
    torch.testing.assert_close(ours, (legal.log_prob(T(1)), legal.entropy()))
    alpha, point = 1 + x.exp(), y.softmax(dim=-1)
    expected = distributions.Dirichlet(alpha).log_prob(point)
    torch.testing.assert_close(planner_loss.dirichlet_log_density(alpha, point), expected)


def test_dead_agents_do_not_count_in_standardising():
    values, shares = T([[[1.0, 99], [3, 99]]]), T([[[0.5, 0], [0.5, 0]]])
    np.testing.assert_allclose(shared_actor.standardised(values, shares)[0, :, 0], [-1, 1])


@given(st.integers(0, 99), st.lists(st.booleans(), min_size=1, max_size=5), st.integers(2, 4))
def test_closed_form_diversity_matches_sampling(seed, alive, objectives):
    rng = np.random.default_rng(seed)
    alpha = 1 + rng.exponential(3, (len(alive), objectives))
    draws = np.array([rng.dirichlet(row, 20_000) for row in alpha])[alive]
    sampled = np.square(draws[:, None] - draws).sum(axis=(0, 1, 3)).mean() / (
        2 * max(sum(alive), 1) ** 2
    )
    assert float(planner_loss.diversity(T(alpha), T(alive))) == pytest.approx(sampled, rel=0.03)


def test_pcma_weights_team_and_individual_advantages_as_by_hand():
    settings = PcmaSettings(objective_weight=2, guide_weight=0.1)
    team, individual = T([[[1.0, 4, 8]]]), T([[[[2.0, 4], [10, -10]]]])
    result = rewards.pcma_advantages(team, individual, one_step(), settings)
    assert result["team_advantage"].item() == 1 + 2 * (1 + 6)
    np.testing.assert_allclose(result["advantage"], [[[15 + 0.35, 15 - 1.1]]], rtol=1e-6)


def test_balancing_by_hand():
    """Spreads of 3, 1 and 0 about their mean of 4/3."""
    advantages = T([[[[3.0, -1, 0], [-3, 1, 0], [99, 99, 99]]]])
    factors = pcma.balancing(advantages, T([[[0.5, 0.5, 0]]]))
    np.testing.assert_allclose(factors, [[[4.4 / 9.4, 4.4 / 3.4, 11]]], rtol=1e-5)


def test_entropy_cannot_drive_the_noise_past_the_action_range():
    trainer = learner(IppoSettings(entropy=100, lr=0.1, steps=20, rounds=5), toy("Constant"))
    trainer.train(
        Lesson(np.ones((1, 2)), np.ones(2), 0, teams=[Team(trainer.anchors().members[0])])
    )
    assert trainer.state()["noise"]["weights"].tolist() == [[0]]


@pytest.mark.parametrize("planner", ["learned", "same", "random"])
def test_pcmas_losses_by_hand(planner):
    trainer = silent(
        PcmaSettings(planner=planner, diversity_weight=0.5, entropy=0.1, value_weight=0.5)
    )
    alpha = 1 + np.log(2)
    density = float(distributions.Beta(alpha, alpha).log_prob(T(0.5)))
    batch = one_step(
        old_log=[float(np.log(0.1)), float(np.log(0.2))], advantage=[1.0, -3],  # ratios 2 and 1
        old_plan_log=[density + 1, density], team_advantage=[2.0],  # ratios 1/e and 1
        team_target=[1.0, 2, 2], individual_target=[1.0, 1, 0, 2], task=[0.0], objectives=[0.0, 0],
    )  # fmt: skip
    expected = {
        "actor_loss": -(1.2 - 3) / 2 - 0.1 * np.log(5),
        "critic_loss": 0.5 * (9 + (2 + 4) / 2),
    }
    if planner != "random":
        diversity = 0.25 / (2 * alpha + 1)  # E|p - q|² / 4, and each coordinate is Beta(α, α)
        bonus = 0.5 * diversity if planner == "learned" else 0
        expected["planner_loss"] = -(2 / np.e + 2) / 2 - bonus
    assert losses(trainer, batch) == pytest.approx(expected, rel=1e-5)


def test_ppos_reward_and_critic_loss_by_hand():
    settings = MappoSettings(task_weight=2, objective_weight=1, guide_weight=0.5, value_weight=0.5)
    batch = one_step(
        task=[3.0], objectives=[4.0, 8], guide=[[1.0, 3], [0, -4]], target=[1.0, 3],
        old_log=[0.0, 0], advantage=[0.0, 0],
    )  # fmt: skip
    assert rewards.ppo_rewards(batch, settings).tolist() == [[[6 + 7 + 1.25, 6 + 7 - 1.5]]]
    assert losses(silent(settings), batch)["critic_loss"] == 0.5 * (1 + 9) / 2
