"""A native task with masks. Door n pays n, and one door, which the agent sees, is locked."""

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.native import Task, team_spec
from maple_evo.envs.spec import DiscreteActions
from maple_evo.envs.stream import uniform


@register_jitable
def reset(state, stream):
    state[0] = int(uniform(stream, 0.0, 3.0))


@register_jitable
def observe(state, observations, masks):
    observations[0, 0] = state[0]
    for door in range(3):
        masks[0, door] = door != state[0]


@register_jitable
def step(state, stream, actions, guide):
    guide[0, 0] += actions[0, 1] + 2 * actions[0, 2]
    trespassed = actions[0, int(state[0])]
    reset(state, stream)
    return np.float32(-trespassed), False, False


def task():
    spec = team_spec("doors", 1, 1, DiscreteActions(groups=(3,)), ["pay"], horizon=6, has_task=True)
    return Task(spec, 1, reset, observe, step)
