"""Episodes as they were played, and the views of them that learners take.

| View | A row is | For |
|---|---|---|
| `Experience` | one agent's move | off-policy learners |
| `JointSteps` | a step of the whole team | off-policy learners with a central critic |
| `steps.Steps` | a step of the whole team, with what it acted on | on-policy learners |
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.arrays import namespace, on_host

NO_ANCHOR = -1


class Moves(NamedTuple):
    """Each is [episodes, steps, seats]."""

    span: NDArray[np.int32]  # the steps whose rewards belong to the move; 1 where nobody acted
    continues: NDArray[np.bool_]  # the agent moves again after them
    terminated: NDArray[np.bool_]  # nothing follows them


class JointSteps(NamedTuple):
    """The whole team's steps, episode after episode."""

    observations: NDArray[np.float32]  # [steps, seats, observation_width]
    masks: NDArray[np.bool_]  # [steps, seats, action_width]
    guide: NDArray[np.float32]  # [steps, seats, objectives], each agent's own reward
    acted: NDArray[np.bool_]  # [steps, seats]
    terminated: NDArray[np.bool_]  # [steps, seats]
    actions: NDArray[np.float32]  # [steps, seats, action_width], in [-1, 1] or one-hot
    ours: NDArray[np.bool_]  # [steps, seats], the seat is one of those that learn
    ended: NDArray[np.bool_]  # [steps, seats], terminated or truncated
    next_observations: NDArray[np.float32]
    next_masks: NDArray[np.bool_]
    team_rewards: NDArray[np.float32]  # [steps, 1 + objectives], the task's first
    last: NDArray[np.bool_]  # [steps], the episode ends here


class Trajectories(NamedTuple):
    """Episodes as they were played."""

    observations: NDArray[np.float32]  # [episodes, steps + 1, seats, observation_width]
    masks: NDArray[np.bool_]  # [episodes, steps + 1, seats, action_width]
    actions: NDArray[np.float32]  # [episodes, steps, seats, action_width], before clipping
    preferences: NDArray[np.float32]  # [episodes, steps, seats, objectives], as acted on
    proposed: NDArray[np.float32]  # the same, as each planner drew them
    guide: NDArray[np.float32]  # [episodes, steps, seats, objectives], each agent's lasting reward
    objectives: NDArray[np.float32]  # [episodes, steps, objectives]
    task: NDArray[np.float32]  # [episodes, steps]
    acted: NDArray[np.bool_]  # [episodes, steps, seats]
    terminated: NDArray[np.bool_]  # [episodes, steps, seats]
    truncated: NDArray[np.bool_]  # [episodes, steps, seats]; the episode's end may go unmarked

    @classmethod
    def blank(cls, spec: EnvSpec, episodes: int, steps: int) -> "Trajectories":
        seats, objectives = len(spec.seats), len(spec.objectives)
        return cls(
            observations=np.zeros((episodes, steps + 1, seats, spec.observation_width), np.float32),
            masks=np.ones((episodes, steps + 1, seats, spec.action_width), np.bool_),
            actions=np.zeros((episodes, steps, seats, spec.action_width), np.float32),
            preferences=np.zeros((episodes, steps, seats, objectives), np.float32),
            proposed=np.zeros((episodes, steps, seats, objectives), np.float32),
            guide=np.zeros((episodes, steps, seats, objectives), np.float32),
            objectives=np.zeros((episodes, steps, objectives), np.float32),
            task=np.zeros((episodes, steps), np.float32),
            acted=np.zeros((episodes, steps, seats), np.bool_),
            terminated=np.zeros((episodes, steps, seats), np.bool_),
            truncated=np.zeros((episodes, steps, seats), np.bool_),
        )

    @classmethod
    def joined(cls, parts: Sequence["Trajectories"]) -> "Trajectories":
        """Parts of one length, as a native task's are, without the steps that none of them took."""
        longest = max(int(on_host(part.acted.any(axis=(0, 2)).sum())) for part in parts)
        unused = parts[0].acted.shape[1] - longest
        xp = namespace(parts[0].acted)
        return cls._make(
            xp.concat([column[:, : column.shape[1] - unused] for column in columns])
            for columns in zip(*parts, strict=True)
        )

    def between(self, start: int, stop: int) -> "Trajectories":
        """These episodes."""
        return Trajectories._make(column[start:stop] for column in self)

    def moves(self) -> Moves:
        """A move lasts until the agent's next, which in a turn-based game is some steps later."""
        if on_host((self.acted == self.acted[..., :1]).all()):  # everyone moves at once
            going = self.acted & ~(self.terminated | self.truncated)
            going[:, :-1] &= self.acted[:, 1:]
            going[:, -1] = False
            xp = namespace(going)
            return Moves(xp.ones_like(going, dtype=xp.int32), going, self.acted & self.terminated)
        steps = self.acted.shape[1]
        time = np.arange(steps, dtype=np.int32)[:, None]

        def next_time(flags: NDArray[np.bool_]) -> NDArray[np.int32]:
            """At each step, the first step from there on that is flagged, or else `steps`."""
            return np.minimum.accumulate(np.where(flags, time, steps)[:, ::-1], axis=1)[:, ::-1]

        last = self.acted.any(axis=2).sum(axis=1)[:, None, None] - 1
        end = next_time(self.terminated | self.truncated | (time >= last))
        again = next_time(np.pad(self.acted, ((0, 0), (0, 1), (0, 0)))[:, 1:]) + 1
        stop = np.where(self.acted, np.minimum(again, end + 1), time + 1)
        terminated = np.take_along_axis(self.terminated, stop - 1, axis=1)
        return Moves(stop - time, self.acted & (again <= end), self.acted & terminated)

    def experience(
        self,
        spec: EnvSpec,
        role: int,
        without: Sequence[int] = (),
        whole_steps: bool = False,
        anchors: ArrayLike = NO_ANCHOR,
    ) -> "Experience":
        """The moves of the role's seats, but for those in `without`.

        `anchors` labels who made them, and broadcasts to [episodes, seats].
        """
        seats = np.array(spec.seat_roles) == role
        seats[list(without)] = False
        episode, seat, step = np.nonzero((self.acted & seats).transpose(0, 2, 1))
        at, moves = (episode, step, seat), self.moves()
        span, rewards = moves.span[at], self.guide[at]
        for later in range(1, span.max(initial=0)):
            lasting = span > later
            rewards[lasting] += self.guide[episode[lasting], step[lasting] + later, seat[lasting]]
        observed = self.observations[..., : spec.roles[role].observation_size]
        actions = spec.roles[role].actions
        masks = self.masks[..., : actions.size if actions.kind == "discrete" else 0]
        return Experience(
            observations=observed[at],
            masks=masks[at],
            actions=self.actions[..., : actions.size][at].clip(-1, 1),
            rewards=rewards,
            next_observations=observed[episode, step + span, seat],
            next_masks=masks[episode, step + span, seat],
            terminated=moves.terminated[at],
            last=~moves.continues[at],
            anchors=np.broadcast_to(anchors, self.acted[:, 0].shape)[episode, seat],
            steps=self.joint_steps(seats)._asdict() if whole_steps else {},
        )

    def joint_steps(self, ours: NDArray[np.bool_]) -> JointSteps:
        """`ours` [seats] marks those that learn."""
        at = episode, step = np.nonzero(self.acted.any(axis=2))
        return JointSteps(
            observations=self.observations[at],
            masks=self.masks[at],
            guide=self.guide[at],
            acted=self.acted[at],
            terminated=self.terminated[at],
            actions=self.actions[at].clip(-1, 1),
            ours=np.tile(ours, (len(step), 1)),
            ended=self.terminated[at] | self.truncated[at],
            next_observations=self.observations[episode, step + 1],
            next_masks=self.masks[episode, step + 1],
            team_rewards=np.column_stack([self.task[at], self.objectives[at]]),
            last=np.diff(episode, append=-1) != 0,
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
    # [transitions], the number of the anchor that the acting policy came from
    anchors: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    # The fields of `JointSteps` by name, as a checkpoint holds them. Empty unless asked for.
    steps: dict[str, NDArray[Any]] = field(default_factory=dict)

    def joint_steps(self) -> JointSteps:
        return JointSteps(**self.steps)

    @staticmethod
    def joined(parts: Sequence["Experience"]) -> "Experience":
        if len(parts) == 1:
            return parts[0]
        steps = {key: np.concatenate([part.steps[key] for part in parts]) for key in parts[0].steps}
        names = (name for name in vars(parts[0]) if name != "steps")
        columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in names}
        return Experience(**columns, steps=steps)
