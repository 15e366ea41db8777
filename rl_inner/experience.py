"""What episodes leave behind for learners."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.spec import EnvSpec


class Tape(NamedTuple):
    """Episodes as they were played."""

    observations: NDArray[np.float32]  # [episodes, steps + 1, seats, observation_width]
    masks: NDArray[np.bool_]  # [episodes, steps + 1, seats, action_width]
    actions: NDArray[np.float32]  # [episodes, steps, seats, action_width], before clipping
    preferences: NDArray[np.float32]  # [episodes, steps, seats, objectives], as acted on
    proposed: NDArray[np.float32]  # the same, as each planner drew them
    guide: NDArray[np.float32]  # [episodes, steps, seats, objectives], each agent's own reward
    objectives: NDArray[np.float32]  # [episodes, steps, objectives]
    task: NDArray[np.float32]  # [episodes, steps]
    acted: NDArray[np.bool_]  # [episodes, steps, seats]
    terminated: NDArray[np.bool_]  # [episodes, steps, seats]

    @classmethod
    def blank(cls, spec: EnvSpec, episodes: int, steps: int) -> "Tape":
        seats, objectives = len(spec.seats), len(spec.objectives)
        return cls(
            np.zeros((episodes, steps + 1, seats, spec.observation_width), np.float32),
            np.ones((episodes, steps + 1, seats, spec.action_width), np.bool_),
            np.zeros((episodes, steps, seats, spec.action_width), np.float32),
            np.zeros((episodes, steps, seats, objectives), np.float32),
            np.zeros((episodes, steps, seats, objectives), np.float32),
            np.zeros((episodes, steps, seats, objectives), np.float32),
            np.zeros((episodes, steps, objectives), np.float32),
            np.zeros((episodes, steps), np.float32),
            np.zeros((episodes, steps, seats), np.bool_),
            np.zeros((episodes, steps, seats), np.bool_),
        )

    def experience(self, spec: EnvSpec, role: int) -> "Experience":
        seats = np.array(spec.seat_roles) == role
        episode, seat, step = np.nonzero((self.acted & seats).transpose(0, 2, 1))
        at = (episode, step, seat)
        acts_again = np.pad(self.acted, ((0, 0), (0, 1), (0, 0)))[episode, step + 1, seat]
        seen = self.observations[..., : spec.roles[role].observation_size]
        actions = spec.roles[role].actions
        masks = self.masks[..., : actions.size if actions.kind == "discrete" else 0]
        return Experience(
            observations=seen[at],
            masks=masks[at],
            actions=self.actions[..., : actions.size][at].clip(-1, 1),
            rewards=self.guide[at],
            next_observations=seen[episode, step + 1, seat],
            next_masks=masks[episode, step + 1, seat],
            terminated=self.terminated[at],
            last=self.terminated[at] | ~acts_again,
        )


@dataclass(frozen=True)
class Experience:
    """One role's transitions, one agent's trajectory after another."""

    observations: NDArray[np.float32]  # [transitions, observation]
    masks: NDArray[np.bool_]  # [transitions, action]; no columns for continuous actions
    actions: NDArray[np.float32]  # [transitions, action], in [-1, 1] or one-hot
    rewards: NDArray[np.float32]  # [transitions, objectives], maximised
    next_observations: NDArray[np.float32]  # [transitions, observation]
    next_masks: NDArray[np.bool_]
    terminated: NDArray[np.bool_]  # [transitions], nothing follows
    last: NDArray[np.bool_]  # [transitions], the trajectory ends here, terminated or cut off

    @staticmethod
    def joined(parts: Sequence["Experience"]) -> "Experience":
        columns = [vars(part) for part in parts]
        return Experience(**{key: np.concatenate([c[key] for c in columns]) for key in columns[0]})
