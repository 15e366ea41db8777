"""A user's compiled task in which one objective is shared, and the other is not."""

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.native import Task, team_spec
from maple_evo.envs.spec import BoxActions


@register_jitable
def _reset(state, stream):
    state[0] = 0


@register_jitable
def _observe(state, observations, masks):
    observations[:, 0] = 0


@register_jitable
def _step(state, stream, actions, guide):
    for agent in range(len(actions)):
        guide[agent, 0] += actions[0, 0]
        guide[agent, 1] += -actions[agent, 0]
    return np.float32(0), False, False


def compiled_pair():
    """Both agents get the first one's action, and each pays its own."""
    moves = BoxActions(shape=(1,), low=(-1,), high=(1,))
    spec = team_spec("pair", 2, 1, moves, ["shared", "own"], horizon=3)
    return Task(spec, 1, _reset, _observe, _step)
