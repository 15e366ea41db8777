"""Catch: four drones capture a target that flees their centroid, without crashing."""

import math

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.native import Floats, Result, Task, team_spec
from maple_evo.envs.stream import Stream, uniform
from maple_evo.envs.tasks import drones
from maple_evo.envs.tasks.drones import DRONES, HORIZON, TARGET, TIME, TOUCHING, distance, shift

TARGET_SPEED, TARGET_FLOOR = np.float32(0.1), 0.2
SURROUNDED = 0.2  # with the centroid this near, the target only dithers
CAPTURE = 0.2
ROOM = np.float32(1)  # drones nearer than this crowd each other
PROGRESS, SPACING = 0, 1


@register_jitable(forceinline=True)
def _from_centroid(state: Floats, axis: int) -> np.float32:
    total = state[axis] + state[3 + axis] + state[6 + axis] + state[9 + axis]
    return state[3 * TARGET + axis] - total / np.float32(DRONES)


@register_jitable(forceinline=True)
def _flee(state: Floats, stream: Stream) -> None:
    away = (_from_centroid(state, 0), _from_centroid(state, 1), _from_centroid(state, 2))
    length = np.float32(math.sqrt(away[0] ** 2 + away[1] ** 2 + away[2] ** 2))
    for axis in range(3):
        heading = away[axis] / length if length > SURROUNDED else uniform(stream, 0.0, 0.1)
        shift(state, TARGET, axis, TARGET_SPEED * heading, TARGET_FLOOR)


@register_jitable
def step(state: Floats, stream: Stream, actions: Floats, guide: Floats) -> Result:
    for drone in range(DRONES):
        guide[drone, PROGRESS] += distance(state, drone, TARGET)
    _flee(state, stream)
    drones.fly(state, actions)
    captured = crashed = False
    for drone in range(DRONES):
        left = distance(state, drone, TARGET)
        guide[drone, PROGRESS] -= left
        captured |= bool(left < CAPTURE)
        crashed |= bool(state[3 * drone + 2] < TOUCHING)
        for other in range(drone):
            apart = distance(state, drone, other)
            crashed |= bool(apart < TOUCHING)
            crowding = max(ROOM - apart, np.float32(0)) / np.float32(DRONES - 1)
            guide[drone, SPACING] -= crowding
            guide[other, SPACING] -= crowding
    state[TIME] += 1
    if crashed:
        return np.float32(-1), False, True
    return np.float32(captured), captured, captured or state[TIME] >= HORIZON


def task() -> Task:
    spec = team_spec(
        "catch", DRONES, drones.OBSERVATIONS, drones.VELOCITIES, ("progress", "spacing"),
        version=1, horizon=HORIZON, reference_point=(-10, -20), has_task=True, has_success=True,
    )  # fmt: skip
    return Task(spec, TIME + 1, drones.scatter, drones.observe, step, drones.draw)
