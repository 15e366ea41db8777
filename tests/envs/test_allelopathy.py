import numpy as np
import pytest

import maple_evo
from maple_evo.envs.native import NativeEnv
from maple_evo.envs.tasks import allelopathy

STAY, EAST = np.eye(5, dtype=np.float32)[[0, 3]]


def test_a_steady_diet_pays_more_up_to_its_cap_and_a_switch_starts_again():
    env = NativeEnv(allelopathy.task("biased", agents=1))
    env.reset(np.zeros(1, np.int64))
    agents, grid = allelopathy.parts(env.states[0])
    agents[0, :2], paid = (13, 3), []
    for kind in [1] * 10 + [2, 2, 1]:
        grid[3, (int(agents[0, 0]) + 1) % 16] = kind
        step = env.step(EAST[None, None])
        paid.append(step.objectives[0].tolist())
    assert paid == [[n, 0] for n in (1, 2, 3, 4, 5, 6, 7, 8, 8, 8)] + [[0, 1], [0, 2], [1, 0]]
    windows = step.observations[0, 0, :50].reshape(2, 5, 5)
    np.testing.assert_array_equal(windows, grid[1:6, 8:13] == np.array([1, 2])[:, None, None])


def test_a_shrub_grows_less_among_the_other_type():
    env = NativeEnv(allelopathy.task(agents=1))
    env.reset(np.arange(1000))
    _, grids = allelopathy.parts(env.states)
    grids[:] = 0
    grids[:, ::2] = 2  # 10 of them are near any empty cell, and a fresh A or two at most
    env.step(np.tile(STAY, (1000, 1, 1)))
    a, b = ((grids[:, 1::2] == kind).sum() for kind in (1, 2))
    assert b / a == pytest.approx(11, rel=0.2)


def test_the_original_scale_is_an_argument_and_bad_ones_are_named():
    env = maple_evo.make_env("allelopathy", agents=32, size=32, steps=1000)
    assert len(env.reset(seed=0)[0]) == 32
    for args, message in (({"size": 4}, "size should be from 5"), ({"variant": []}, "or biased")):
        with pytest.raises(ValueError, match=message):
            maple_evo.make_env("allelopathy", **args)
