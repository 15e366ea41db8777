import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from maple_evo.operators.linear_support import corner_weights, next_weights

shapes = st.tuples(st.integers(1, 8), st.integers(1, 4))


def test_by_hand():
    returns = np.array([[8.0, 0], [0, 4], [6, 3], [1, 1]])
    # 6w + 3(1 - w) meets 4(1 - w) at w = 1/7, and 8w at w = 3/5.
    np.testing.assert_allclose(corner_weights(returns)[:, 0], [0, 1 / 7, 3 / 5, 1])
    # With (1, 0), (0, 1) and (1/2, 1/2) solved, (8, 1) and (5, 4) are still possible: a gain of
    # 0.4 at 3/5, and of 5/7 at 1/7.
    tried = np.array([[1, 0], [0, 1], [0.5, 0.5]])
    np.testing.assert_allclose(next_weights(returns, tried, 5)[:, 0], [1 / 7, 3 / 5])


@given(arrays(float, shapes, elements=st.integers(-5, 9), fill=st.nothing()))
def test_an_exact_solver_finds_the_whole_convex_front(points):
    def solve(weight):
        return points[(points @ weight).argmax()]

    tried = np.eye(points.shape[1])
    found = np.array([solve(weight) for weight in tried])
    while len(weight := next_weights(found, tried, 1)):
        tried, found = np.vstack([tried, weight]), np.vstack([found, solve(weight[0])])
    weights = np.random.default_rng(0).dirichlet(np.ones(points.shape[1]), 200).T
    np.testing.assert_allclose(
        (found @ weights).max(axis=0), (points @ weights).max(axis=0), atol=0.03
    )
