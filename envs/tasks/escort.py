"""Escort: four drones stay near a target that flies to its goal, and far from each other."""

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.native import Floats, Result, Task, team_spec
from maple_evo.envs.stream import Stream
from maple_evo.envs.tasks import drones
from maple_evo.envs.tasks.drones import DRONES, HORIZON, TARGET, TIME, TOUCHING, distance

PACE = TIME + 1  # the target's step, (x, y, z)
GOAL, LEGS = (-2.0, -2.0, 3.0), 52  # the target stops one leg short of its goal
NEARNESS, SPACING = 0, 1


@register_jitable
def reset(state: Floats, stream: Stream) -> None:
    drones.scatter(state, stream)
    for axis in range(3):
        state[PACE + axis] = (np.float32(GOAL[axis]) - state[3 * TARGET + axis]) / np.float32(LEGS)


@register_jitable
def step(state: Floats, stream: Stream, actions: Floats, guide: Floats) -> Result:
    state[TIME] += 1
    if state[TIME] < LEGS:
        for axis in range(3):
            state[3 * TARGET + axis] += state[PACE + axis]
    drones.fly(state, actions)
    collided = drones.crashed(state)
    for drone in range(DRONES):
        guide[drone, NEARNESS] -= distance(state, drone, TARGET)
        collided |= bool(guide[drone, NEARNESS] > -TOUCHING)
        for other in range(DRONES):
            guide[drone, SPACING] += distance(state, drone, other) / np.float32(DRONES - 1)
    return np.float32(-int(collided)), False, state[TIME] >= HORIZON


def task() -> Task:
    spec = team_spec(
        "escort", DRONES, drones.OBSERVATIONS, drones.VELOCITIES, ("nearness", "spacing"),
        version=1, horizon=HORIZON, reference_point=(-5000, 0), has_task=True,
    )  # fmt: skip
    return Task(spec, PACE + 3, reset, drones.observe, step, drones.draw)
