"""The scripted teams of `predator_prey`."""

from dataclasses import dataclass

import numpy as np

from maple_evo.envs.native import Floats
from maple_evo.envs.tasks.particles import bodies, steer
from maple_evo.envs.tasks.predator_prey import (
    BODIES,
    CAUGHT,
    FIRST_OBSTACLE,
    PREDATOR_FORCE,
    PREDATORS,
    RADII,
)  # fmt: skip


@dataclass(frozen=True)
class Script:
    """Hunters head for where their prey is going, and veer away from hazards."""

    hunters: int = PREDATORS  # the others stand still
    only: int | None = None  # hunt this prey alone, and not each the nearest
    caution: float = 1.0

    def act(self, states: Floats) -> Floats:
        places, velocities = bodies(states, BODIES)
        ahead = (places + 0.2 * velocities).clip(-1, 1)
        offsets = ahead[:, None] - ahead[:, :PREDATORS, None]  # [worlds, predators, bodies, 2]
        distances = np.linalg.norm(offsets, axis=-1) + 1e-9
        toward = offsets / distances[..., None]

        prey = slice(PREDATORS, FIRST_OBSTACLE)
        wanted = (states[:, None, CAUGHT:] == 0) & [self.only in (None, n) for n in range(2)]
        nearest = np.where(wanted, distances[..., prey], np.inf).argmin(axis=-1)
        chase = np.take_along_axis(toward[:, :, prey], nearest[..., None, None], axis=2)[:, :, 0]
        chase *= wanted.any(axis=-1)[..., None] & (np.arange(PREDATORS) < self.hunters)[:, None]

        threat = np.maximum(1 - (distances - RADII[0] - np.array(RADII)) / 0.15, 0)
        threat[..., prey] = 0
        veer = -(2 * self.caution * threat[..., None] * toward).sum(axis=2)
        return steer(chase + veer, velocities[:, :PREDATORS], PREDATOR_FORCE)


REFERENCE = [Script(), Script(caution=0), Script(only=0), Script(only=1), Script(hunters=0)]
