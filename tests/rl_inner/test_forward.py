from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from maple_evo.archive.policy import Architecture, Planner, Policy
from maple_evo.archive.records import Member
from maple_evo.rl_inner.data.normaliser import Normaliser
from maple_evo.rl_inner.rollouts.forward import Choices, Exploration, decide_now
from maple_evo.rl_inner.rollouts.packing import WORLDS, pack
from maple_evo.rl_inner.tensors.actors import Forward, with_identity
from maple_evo.rl_inner.tensors.networks import Networks

from harness import numpy_actions, random_policy

layers = st.lists(st.integers(1, 150), min_size=2, max_size=5).map(tuple)


def decide(members, policies, observations, exploration=None, masks=None, alive=None, objectives=1):
    worlds, seats, _ = observations.shape
    width = max(policy.architecture.sizes[-1] for policy in policies)
    spec = SimpleNamespace(seats=range(seats), action_width=width, objectives=range(objectives))
    spec.roles = [SimpleNamespace(groups=(width,) if policies[0].architecture.discrete else ())]
    spec.seat_roles = [0] * seats
    choices = Choices.blank(spec, np.arange(worlds), exploration or Exploration())
    masks = np.ones(choices.actions.shape, bool) if masks is None else masks
    alive = np.ones((worlds, seats), bool) if alive is None else alive
    decide_now(pack(members, {p.id: p for p in policies}), observations, masks, alive, choices)
    return choices


def act(policies, observations, noise=0.0, sample=False, masks=None):
    members = [Member(policy.id) for policy in policies]
    return decide(members, policies, observations, Exploration(noise, sample), masks).actions


@given(st.lists(layers, min_size=1, max_size=3), st.integers(1, WORLDS))
@example([(17, 64, 64, 2)], 32)
@example([(32, 5, 48, 1), (64, 3)], 9)
@example([(1, 1), (3, 65, 17, 129, 5), (64, 63, 16)], 7)
def test_matches_numpy_for_any_sizes_and_any_batch(architectures, worlds):
    rng = np.random.default_rng(worlds)
    policies = [random_policy(sizes, rng) for sizes in architectures]
    width = max(sizes[0] for sizes in architectures)
    observations = rng.normal(size=(worlds, len(policies), width)).astype(np.float32)
    actions = act(policies, observations)
    for seat, (policy, sizes) in enumerate(zip(policies, architectures, strict=True)):
        expected = numpy_actions(policy.weights, sizes, observations[:, seat, : sizes[0]])
        np.testing.assert_allclose(actions[:, seat, : sizes[-1]], expected, atol=1e-5)
    np.testing.assert_array_equal(act(policies, observations[-1:]), actions[-1:])


def test_tanh_is_accurate_and_bounded_everywhere():
    identity = Policy(Architecture(sizes=(1, 1)), np.array([0, 1, 1, 0]))
    x = np.float32([*np.linspace(-10, 10, 100 * WORLDS - 4), -1e30, 1e30, 0, 1e-20])
    y = np.concatenate([act([identity], part) for part in x.reshape(-1, WORLDS, 1, 1)]).ravel()
    np.testing.assert_allclose(y, np.tanh(x.astype(float)), atol=4e-7)
    assert np.abs(y).max() <= 1


def test_noise_is_normal_and_independent_between_seats():
    shape = Architecture(sizes=(1, 200))
    still = Policy(shape, np.zeros(shape.size))
    noise = act([still, still], np.zeros((WORLDS, 2, 1), np.float32), noise=0.1)
    by_seat = noise.transpose(1, 0, 2).reshape(2, -1) / 0.1
    np.testing.assert_allclose(np.cov(by_seat), np.eye(2), atol=0.05)
    np.testing.assert_allclose(
        [by_seat.mean(), (np.abs(by_seat) > 2).mean()], [0, 0.0455], atol=0.02
    )


@pytest.mark.parametrize(
    ("exploration", "expected"),
    [
        ({}, [1, 0, 0, 0]),
        ({"sample": True}, [0.665, 0.245, 0, 0.09]),
        ({"noise": 0.6}, [0.6, 0.2, 0, 0.2]),
    ],
)
def test_discrete_actions_are_legal_and_come_at_the_right_rates(exploration, expected):
    policy = Policy(Architecture(sizes=(1, 4), discrete=True), np.array([0] * 6 + [1, 0, 9, -1]))
    masks = np.tile(np.bool_([1, 1, 0, 1]), (WORLDS, 500, 1))
    actions = act(
        [policy] * 500, np.zeros((WORLDS, 500, 1), np.float32), masks=masks, **exploration
    )
    assert (actions.sum(axis=-1) == 1).all()
    assert not actions[..., 2].any()
    np.testing.assert_allclose(actions.mean(axis=(0, 1)), expected, atol=0.012)


def shared(sizes, rng, mode="learned", hidden=(7,), encoder=5, agents=3):
    planner = Planner(mode=mode, objectives=3, hidden=hidden, encoder=encoder) if mode else None
    policy = random_policy(sizes, rng, agents=agents, embedding=4, planner=planner)
    return policy, [Member(policy.id, 0, n, (0.2, 0.3, 0.5) if mode else ()) for n in range(agents)]


@given(
    st.lists(st.integers(1, 90), min_size=3, max_size=5).map(tuple),
    st.sampled_from([None, "learned", "same", "random"]),
    st.lists(st.integers(1, 70), max_size=2).map(tuple),
    st.integers(1, 40),
    st.integers(1, WORLDS),
)
def test_a_shared_actor_and_its_planner_match_the_learners_torch(
    sizes, mode, hidden, encoder, worlds
):
    rng = np.random.default_rng(worlds)
    policy, members = shared(sizes, rng, mode, hidden, encoder)
    observations = rng.normal(size=(worlds, 3, sizes[0])).astype(np.float32)
    choices = decide(members, [policy], observations, objectives=3)

    parts = Networks(torch.tensor(policy.weights)[None], policy.architecture.parts)
    mean, scale = parts["normaliser"][0]
    seen = with_identity(parts, (torch.tensor(observations)[None] - mean) * scale)
    forward, preferences = Forward(policy.architecture), None
    if mode:
        alpha = torch.ones(1, worlds, 3, 3)
        if mode != "random":
            given = torch.tensor([0.2, 0.3, 0.5]).expand(1, worlds, 3)
            alpha = forward.concentrations(parts, seen, given)
        preferences = alpha / alpha.sum(dim=-1, keepdim=True)
        if mode == "same":
            preferences = preferences.mean(dim=2, keepdim=True).expand_as(alpha)
        np.testing.assert_allclose(choices.preferences, preferences[0], atol=1e-5)
    expected = forward.logits(parts, seen, preferences).tanh()[0]
    np.testing.assert_allclose(choices.actions, expected, atol=2e-5)


def test_sampled_preferences_follow_the_dirichlet():
    policy, members = shared((1, 2, 1), np.random.default_rng(0), hidden=(), agents=200)
    parts = {name: 0 * part for name, part in policy.parts().items()}
    parts["planner.0.bias"] += [-30, 0, 6]
    policy = Policy(policy.architecture, np.concatenate([p.ravel() for p in parts.values()]))
    members = [Member(policy.id, 0, m.agent, m.preference) for m in members]
    choices = decide(
        members,
        [policy],
        np.zeros((WORLDS, 200, 1), np.float32),
        Exploration(sample=True),
        objectives=3,
    )
    alpha = 1 + np.logaddexp(0, [-30, 0, 6])
    for draws, concentration in zip(choices.proposed.reshape(-1, 3).T, alpha, strict=True):
        assert (
            stats.kstest(draws, stats.beta(concentration, alpha.sum() - concentration).cdf).pvalue
            > 0.01
        )


def test_only_living_members_count_toward_a_shared_preference():
    policy, members = shared((2, 3, 1), np.random.default_rng(0), "same")
    alive = np.bool_([[1, 0, 1]])
    choices = decide(members, [policy], np.ones((1, 3, 2), np.float32), alive=alive, objectives=3)
    np.testing.assert_allclose(
        choices.preferences[0, 0], choices.proposed[alive].mean(axis=0), rtol=1e-6
    )


def test_an_adopted_planner_acts_as_before_under_new_statistics():
    rng, normaliser = np.random.default_rng(0), Normaliser(4)
    policy, members = shared((4, 6, 2), rng)
    observations = rng.normal(1, 2, (9, 3, 4)).astype(np.float32)
    normaliser.add(observations.reshape(-1, 4))
    weights = np.concatenate([normaliser.terms().ravel(), normaliser.adopt(policy)])
    adopted = Policy(policy.architecture, weights)
    before = decide(members, [policy], observations, objectives=3)
    members = [Member(adopted.id, 0, m.agent, m.preference) for m in members]
    after = decide(members, [adopted], observations, objectives=3)
    np.testing.assert_allclose(after.preferences, before.preferences, atol=1e-5)
    np.testing.assert_allclose(after.actions, before.actions, atol=1e-5)
