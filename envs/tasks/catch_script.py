"""The scripted teams of `catch`."""

from dataclasses import dataclass

import numpy as np

from maple_evo.envs.native import Floats
from maple_evo.envs.tasks.drones import DRONES, STRIDE, places


@dataclass(frozen=True)
class Script:
    """The nearest drones fly straight at the target, and the others hover."""

    chasers: int = DRONES

    def act(self, states: Floats) -> Floats:
        drones, target = places(states)
        rank = np.linalg.norm(target - drones, axis=-1).argsort(axis=1).argsort(axis=1)
        offset = (target - drones) / STRIDE
        fastest = offset / np.maximum(np.abs(offset).max(axis=-1, keepdims=True), 1)
        return fastest * (rank < self.chasers)[..., None]


REFERENCE = [Script(chasers) for chasers in (1, 2, 3, 4)]
