import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.operators import cem

score_lists = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=12).map(np.array)


def test_finds_the_optimum_of_an_ill_scaled_bowl():
    rng, optimum = np.random.default_rng(0), np.array([1.0, -2, 0.5, 3, -1])
    gaussian = cem.Gaussian.around_anchor(5, sigma=1)
    for generation in range(150):
        samples = cem.sample(gaussian, 20, rng)
        scores = -(((samples - optimum) * [1, 3, 10, 1, 0.5]) ** 2).sum(axis=1)
        floor = cem.variance_floor(1, 1e-3, 0.8, generation)
        gaussian = cem.update(gaussian, samples, scores, floor, rate=0.7)
    np.testing.assert_allclose(gaussian.mean, optimum, atol=0.01)


def test_update_by_hand():
    # Four samples have two elites, weighted log 3 and log 1.5.
    a, b = np.log([3, 1.5]) / np.log(4.5)
    samples, scores = np.array([[2.0], [0], [4], [-2]]), np.array([5.0, 1, 9, 0])
    after = cem.update(cem.Gaussian(np.ones(1), np.ones(1)), samples, scores, 0, 0.5, pull=0.1)
    np.testing.assert_allclose(after.mean, 0.9 * (1 + 0.5 * (3 * a + b)))
    np.testing.assert_allclose(after.variance, 0.5 + 0.5 * (9 * a + b))


@given(st.integers(1, 9), st.integers(1, 6), st.integers(0, 99))
def test_samples_come_in_mirrored_pairs(count, size, seed):
    gaussian = cem.Gaussian(np.arange(size, dtype=float), np.full(size, 0.3))
    steps = cem.sample(gaussian, count, np.random.default_rng(seed)) - gaussian.mean
    assert steps.shape == (count, size)
    np.testing.assert_allclose(steps[1::2], -steps[0 : count // 2 * 2 : 2], atol=1e-12)


@given(score_lists)
def test_weights_follow_rank_alone(scores):
    weights = cem.rank_weights(scores)
    assert np.isclose(weights.sum(), 1)
    assert (weights[:, None] >= weights)[scores[:, None] >= scores].all()
    np.testing.assert_array_equal(weights, cem.rank_weights(np.exp(scores)))
    np.testing.assert_array_equal(weights[::-1], cem.rank_weights(scores[::-1]))


@given(score_lists, st.floats(0, 2))
def test_variance_never_falls_below_the_floor(scores, floor):
    gaussian = cem.Gaussian.around_anchor(3, 0.1)
    samples = cem.sample(gaussian, len(scores), np.random.default_rng(0))
    assert (cem.update(gaussian, samples, scores, floor, rate=1).variance >= floor).all()


def test_equal_scores_leave_the_mean_alone():
    gaussian = cem.Gaussian.around_anchor(4, 1)
    samples = cem.sample(gaussian, 6, np.random.default_rng(0))
    np.testing.assert_allclose(cem.update(gaussian, samples, np.zeros(6), 0, 1).mean, 0, atol=1e-12)
