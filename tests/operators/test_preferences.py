import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.operators.preferences import spread


@given(st.integers(2, 10), st.integers(0, 20))
def test_distinct_weights_with_every_corner(objectives, extra):
    weights = spread(objectives, objectives + extra)
    assert len(np.unique(weights.round(9), axis=0)) == len(weights) == objectives + extra
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.max(axis=0), 1)


def test_the_default_count_has_the_even_weighting():
    np.testing.assert_allclose(spread(2, 7)[:, 0], np.linspace(0, 1, 7))
    assert np.isclose(spread(3, 7), 1 / 3).all(axis=1).any()


def test_the_default_count_favours_no_objective():
    weights = spread(3, 7).round(9)
    assert set(map(tuple, weights)) == set(map(tuple, weights[:, [1, 2, 0]]))
