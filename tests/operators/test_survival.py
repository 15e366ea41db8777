from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from maple_evo.operators.survival import fronts, non_dominated, survive

shapes = st.tuples(st.integers(1, 14), st.integers(1, 4))
tied_returns = arrays(float, shapes, elements=st.integers(0, 3), fill=st.nothing())


def dominates(a, b):
    return (a >= b).all() and (a > b).any()


@given(st.integers(0, 999), st.integers(2, 40), st.integers(2, 4), st.data())
def test_agrees_with_deap(seed, teams, objectives, data):
    returns = np.random.default_rng(seed).normal(size=(teams, objectives)) * 10.0 ** np.arange(
        objectives
    )
    count = data.draw(st.integers(1, teams))
    fitness = type("Fitness", (base.Fitness,), {"weights": (1.0,) * objectives})
    population = [SimpleNamespace(n=n, fitness=fitness(tuple(r))) for n, r in enumerate(returns)]
    theirs = {one.n for one in tools.selNSGA2(population, count)}
    ours = set(survive(returns, count).tolist())
    # The two may differ only in which of the equally uncrowded end points they cut.
    assert len(ours) == count
    assert all(population[n].fitness.crowding_dist == np.inf for n in ours ^ theirs)
    rank = {n: r for r, front in enumerate(fronts(returns)) for n in front}
    assert len({rank[n] for n in ours ^ theirs}) <= 1
    assert [sorted(front) for front in fronts(returns)] == [
        sorted(one.n for one in front) for front in tools.sortNondominated(population, teams)
    ]


@given(tied_returns, st.integers(1, 16))
def test_no_loser_dominates_a_survivor(returns, count):
    kept = survive(returns, count).tolist()
    assert len(set(kept)) == len(kept) == min(count, len(returns))
    losers = set(range(len(returns))) - set(kept)
    assert not any(dominates(returns[a], returns[b]) for a in losers for b in kept)


@given(tied_returns)
def test_the_front_has_each_undominated_point_once(returns):
    expected = {tuple(b) for b in returns if not any(dominates(a, b) for a in returns)}
    assert sorted(map(tuple, returns[non_dominated(returns)])) == sorted(expected)


def test_copies_do_not_crowd_out_distinct_points():
    returns = np.array([[0.0, 4], [0, 4], [4, 0], [4, 0], [2, 2]])
    assert sorted(survive(returns, 3)) == [0, 2, 4]


def test_nan_is_refused():
    with pytest.raises(ValueError, match="finite"):
        survive(np.array([[1, 1], [np.nan, np.nan]]), 1)
