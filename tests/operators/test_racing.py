import numpy as np

from maple_evo.operators import racing


def test_a_clear_loser_stops_and_a_close_call_goes_on():
    means = np.array([[0, 0], [4.9, 4.9], [9, 0], [3, 3], [0, 1], [5, 5]])
    assert racing.advancing(means, np.full((6, 2), 0.2), runners=5) == [2, 1]


def test_a_doubtful_team_goes_on_where_a_well_known_one_with_its_mean_stops():
    means, errors = np.array([[4, 4], [4, 4], [5, 5]]), np.array([[0.1] * 2, [2] * 2, [0.1] * 2])
    assert racing.advancing(means, errors, runners=2) == [1]


def test_a_heat_is_always_thinned():
    front = np.column_stack([np.arange(10), -np.arange(10)])
    assert len(racing.advancing(front, np.ones((10, 2)), runners=10)) == 6


def test_two_episodes_that_agree_do_not_make_a_team_certain():
    errors = racing.errors(np.array([[0.0], [4.0]]), np.array([2, 10_000]))
    np.testing.assert_allclose(errors.ravel(), [np.sqrt(2 * 4 / 3 / 2), 0.02], rtol=1e-3)


def test_a_dead_heat_leaves_somebody():
    assert racing.advancing(np.zeros((3, 2)), np.zeros((3, 2)), runners=3) == [0, 1]
