"""The scripted teams of `assurance`, a yardstick for learned fronts. They see every item."""

import itertools
from dataclasses import dataclass

import numpy as np

from maple_evo.envs.native import Floats
from maple_evo.envs.tasks.assurance import AGENTS, BODIES, FIRST_NECTAR, FIRST_SAP, SPEED, TIME


@dataclass(frozen=True)
class Script:
    """Seats (0, 1) and (2, 3) are pairs. Whoever is not hunting nectar goes to the nearest sap."""

    pairs: int  # how many of the pairs hunt
    switch: int = 50  # the step at which they stop
    detour: float = 0.0  # a hunter takes any sap this near

    def act(self, states: Floats) -> Floats:
        """states: [worlds, state] -> actions [worlds, agents, 2]."""
        places = states[:, :TIME].reshape(-1, 2, BODIES).transpose(0, 2, 1)
        offsets = places[:, None] - places[:, :AGENTS, None]  # [worlds, agents, bodies, 2]
        distances = np.linalg.norm(offsets, axis=-1)

        sap = distances[..., FIRST_SAP:FIRST_NECTAR]
        farther_partner = distances[..., FIRST_NECTAR:].reshape(len(states), 2, 2, -1).max(axis=2)
        nectar = farther_partner.argmin(axis=-1).repeat(2, axis=1)
        hunting = (
            (np.arange(AGENTS) < 2 * self.pairs)
            & (states[:, TIME, None] < self.switch)
            & (sap.min(axis=-1) > self.detour)
        )
        target = np.where(hunting, FIRST_NECTAR + nectar, FIRST_SAP + sap.argmin(axis=-1))
        actions = np.take_along_axis(offsets, target[..., None, None], axis=2)[:, :, 0] / SPEED
        return actions / np.maximum(np.linalg.norm(actions, axis=-1, keepdims=True), 1)


REFERENCE = [
    Script(*settings)
    for settings in itertools.product((0, 1, 2), (10, 20, 30, 40, 50), (0.0, 0.15, 0.2, 0.3))
]
