"""The scripted teams of `escort`."""

from dataclasses import dataclass

import numpy as np

from maple_evo.envs.native import Floats
from maple_evo.envs.tasks.drones import STRIDE, places

# Each drone takes the corner on the side where it starts, so that their paths do not cross.
CORNERS = np.array([[-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 1, 0]], np.float32) / 2**0.5


@dataclass(frozen=True)
class Script:
    """A level square around the target, which the walls squeeze where it does not fit."""

    radius: float

    def act(self, states: Floats) -> Floats:
        drones, target = places(states)
        return ((target + self.radius * CORNERS - drones) / STRIDE).clip(-1, 1)


REFERENCE = [Script(radius) for radius in (0.5, 1, 2, 4, 8)]
