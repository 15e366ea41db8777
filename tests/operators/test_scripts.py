import numpy as np

from maple_evo.operators import imitation, scripts


def test_children_stay_one_hot_and_climb_to_a_target():
    rng, choices = np.random.default_rng(0), np.eye(4, dtype=bool)
    target, parents = choices[rng.integers(4, size=(2, 6))], choices[np.zeros((1, 2, 6), int)]
    for _ in range(30):
        children = scripts.varied(parents, choices[rng.integers(4, size=(64, 2, 6))], rng)
        assert (children.sum(axis=3) == 1).all()
        both = np.concatenate([children, parents])
        shares = (both & target).sum(axis=(2, 3))[..., None]
        parents = both[scripts.elites(shares.sum(axis=1, dtype=float), shares, 8, rng)]
    np.testing.assert_array_equal(parents[0], target)


def test_elites_keep_the_first_of_each_division_of_labour():
    shares = np.array([[0, 1], [2, 0], [1, 1], [2, 0], [0, 0]], float)[..., None]
    kept = scripts.elites(shares.sum(axis=1), shares, 3, np.random.default_rng(0))
    assert (sorted(kept[:2]), kept[2]) == ([1, 2], 0)


def test_a_correction_makes_every_choice_and_changes_nothing_that_is_right():
    rng = np.random.default_rng(0)
    features, logits = rng.normal(size=(6, 8)), rng.normal(size=(6, 5))
    logits[:, 4] = -np.inf
    wanted = np.column_stack([rng.integers(2, size=6), rng.integers(2, 4, size=6)])
    chosen = np.eye(5, dtype=bool)[wanted].any(axis=1)
    after = logits + features @ imitation.correction(features, logits, chosen, (2, 3))
    np.testing.assert_array_equal(
        np.column_stack([after[:, :2].argmax(axis=1), 2 + after[:, 2:].argmax(axis=1)]), wanted
    )
    assert np.abs(imitation.correction(features, after, chosen, (2, 3))).max() < 1e-9
