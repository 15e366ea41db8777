import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.operators.assembly import mixed, substituted, varied

seatings = st.lists(st.integers(0, 1), min_size=1, max_size=6)
POOLS = [[(role, k) for k in range(6)] for role in range(2)]


def intact(roles):
    return [tuple((role, k) for role in roles) for k in range(3)]


@given(seatings, st.integers(0, 99))
def test_a_mix_seats_two_preferences(roles, seed):
    for lineup in mixed(intact(roles), 5, np.random.default_rng(seed)):
        assert [role for role, _ in lineup] == roles
        assert len({k for _, k in lineup}) == min(2, len(roles))


@given(seatings, st.integers(0, 99))
def test_children_fit_their_seats_and_follow_from_the_seed_alone(roles, seed):
    def children():
        return varied(intact(roles), POOLS, roles, 8, np.random.default_rng(seed))

    random.seed(1)
    before, first = random.getstate(), children()
    assert random.getstate() == before
    random.seed(2)
    assert children() == first
    assert len(first) == 8
    assert all(m in POOLS[role] for child in first for m, role in zip(child, roles, strict=True))


def test_variation_reaches_every_member_and_crosses_parents():
    children = varied([("a",) * 4, ("b",) * 4], ["xyz"], [0] * 4, 300, np.random.default_rng(0))
    assert {member for child in children for member in child} == set("abxyz")
    assert any(set(child) == {"a", "b"} for child in children)


@given(st.text("abc", min_size=1, max_size=6))
def test_substitution_takes_all_of_a_members_seats(lineup):
    assert "".join(substituted(tuple(lineup), "a", "z")) == lineup.replace("a", "z")
