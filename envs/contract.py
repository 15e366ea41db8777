"""The contract that native tasks and adapted environments both keep."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.spec import EnvSpec

SEED_RANGE = 2**29  # each use of episodes has a range of seeds this long


class Step(NamedTuple):
    """Many worlds after one step, or after a reset, when rewards are zero.

    Rewards are maximised. Narrow roles are padded with zeros. A world never restarts by itself,
    so a seat that has just finished still shows its final observation.
    """

    observations: NDArray[np.float32]  # [worlds, seats, observation_width]
    objectives: NDArray[np.float64]  # [worlds, objectives], what Pareto selection sees
    guide: NDArray[np.float32]  # [worlds, seats, objectives], each agent's own reward
    task: NDArray[np.float32]  # [worlds], the team's scalar reward
    success: NDArray[np.bool_]  # [worlds], the task was achieved in this step
    masks: NDArray[np.bool_]  # [worlds, seats, action_width], the legal discrete actions
    alive: NDArray[np.bool_]  # [worlds, seats], who acts next; a world with nobody is over
    terminated: NDArray[np.bool_]  # [worlds, seats], finished in this step, with no future
    truncated: NDArray[np.bool_]  # [worlds, seats], cut off in this step

    @classmethod
    def blank(cls, spec: EnvSpec, worlds: int) -> "Step":
        seats = (worlds, len(spec.seats))
        return cls(
            observations=np.zeros((*seats, spec.observation_width), np.float32),
            objectives=np.zeros((worlds, len(spec.objectives))),
            guide=np.zeros((*seats, len(spec.objectives)), np.float32),
            task=np.zeros(worlds, np.float32),
            success=np.zeros(worlds, np.bool_),
            masks=np.ones((*seats, spec.action_width), np.bool_),
            alive=np.zeros(seats, np.bool_),
            terminated=np.zeros(seats, np.bool_),
            truncated=np.zeros(seats, np.bool_),
        )

    def copy(self) -> "Step":
        return tuple.__new__(Step, [column.copy() for column in self])


class BatchedEnv(Protocol):
    spec: EnvSpec
    capacity: int  # the most worlds that one reset may start

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        """Start one world per seed. A world depends on its own seed and actions alone."""

    def step(self, actions: NDArray[np.float32]) -> Step:
        """actions: [worlds, seats, action_width] in [-1, 1] or one-hot, read only where alive."""

    def on(self, device: str) -> "BatchedEnv":
        """The same environment, for rollouts on that device if it can run there."""

    def close(self) -> None: ...
