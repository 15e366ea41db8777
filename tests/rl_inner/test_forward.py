import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from maple_evo.archive.records import Architecture, Policy
from maple_evo.rl_inner.forward import WORLDS, Actor, pack

from harness import numpy_actions, random_policy

layers = st.lists(st.integers(1, 150), min_size=2, max_size=5).map(tuple)


def act(policies, observations, noise=0.0):
    seeds = np.arange(len(observations))
    return Actor(pack(policies), np.arange(len(policies)), seeds, noise)(observations)


@given(st.lists(layers, min_size=1, max_size=3), st.integers(1, WORLDS))
@example([(17, 64, 64, 2)], 32)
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
