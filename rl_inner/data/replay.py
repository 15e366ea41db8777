"""A ring of n-step transitions with vector rewards, shared by a block's anchors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.state import Stateful, Tree
from maple_evo.rl_inner.arrays import HOST, Array, beside, counting, namespace, on_host
from maple_evo.rl_inner.data.trajectories import Experience, JointSteps

Floats = NDArray[np.float32]
Columns = dict[str, Floats]  # each is [rows, width]


class Windows(NamedTuple):
    """For each row, the run of rows whose rewards it sums."""

    end: NDArray[np.intp]  # the last of them
    rewards: NDArray[np.float64]  # their discounted sum
    discount: NDArray[np.float64]  # on the value of what follows


def windows(rewards: Floats, stops: NDArray[np.bool_], steps: int, gamma: float) -> Windows:
    """From each row, up to `steps` rows, and none past a stop."""
    end, total = np.arange(len(stops)), rewards.astype(np.float64)
    discount = np.full(len(end), gamma)
    for _ in range(steps - 1):
        going = ~stops[end]
        end = np.where(going, end + 1, end)
        total += np.where(going, discount, 0)[:, None] * rewards[end]
        discount[going] *= gamma
    return Windows(end, total, discount)


class Transitions(NamedTuple):
    """Single agents' n-step moves, so that Q = reward + discount x Q(next). [rows, width] each."""

    observations: Floats
    actions: Floats
    rewards: Floats  # one for each objective
    discounts: Floats
    next_observations: Floats
    masks: Floats
    next_masks: Floats


def n_step(experience: Experience, steps: int, gamma: float) -> Transitions:
    """Sum up to `steps` rewards along each trajectory."""
    end, rewards, discount = windows(experience.rewards, experience.last, steps, gamma)
    discount[experience.terminated[end]] = 0  # a truncated trajectory keeps its future
    return Transitions(
        observations=experience.observations,
        actions=experience.actions,
        rewards=rewards.astype(np.float32),
        discounts=discount.astype(np.float32)[:, None],
        next_observations=experience.next_observations[end],
        masks=experience.masks.astype(np.float32),
        next_masks=experience.next_masks[end].astype(np.float32),
    )


class JointTransitions(NamedTuple):
    """The same for the whole team. Each is [rows, seats, ...], unless it says otherwise."""

    observations: Floats
    masks: NDArray[np.bool_]
    actions: Floats
    acted: NDArray[np.bool_]
    ours: NDArray[np.bool_]
    rewards: NDArray[np.float64]  # [rows, ...]: the task's, the objectives, and each seat's guide
    discounts: NDArray[np.float64]  # [rows, seats + 1]: each seat's, and then the team's
    next_observations: Floats
    next_masks: NDArray[np.bool_]
    next_actions: Floats
    next_acted: NDArray[np.bool_]


def n_step_joint(steps: JointSteps, count: int, gamma: float) -> JointTransitions:
    """Up to `count` steps at a time, but never past one in which any agent finishes."""
    acted, last = steps.acted, steps.last
    earned = np.hstack([steps.team_rewards, steps.guide.reshape(len(last), -1)])
    end, rewards, discount = windows(earned, last | steps.ended.any(axis=1), count, gamma)
    after = np.where(last[end], end, end + 1)  # an episode's last actions stand in for the next
    staying = acted & ~steps.terminated[end]
    next_acted = staying | (acted[after] & ~last[end, None])
    has_future = np.column_stack([staying, next_acted.any(axis=1)])
    return JointTransitions(
        observations=steps.observations,
        masks=steps.masks,
        actions=steps.actions,
        acted=acted,
        ours=steps.ours,
        rewards=rewards,
        discounts=np.where(has_future, discount[:, None], 0),
        next_observations=steps.next_observations[end],
        next_masks=steps.next_masks[end],
        next_actions=steps.actions[after],
        next_acted=next_acted,
    )


class Replay(Stateful):
    """The latest `capacity` rows of any named columns, as float32."""

    def __init__(self, capacity: int, home: Array = HOST) -> None:
        """They are kept where `home` is."""
        self._capacity, self.home = capacity, home
        self._added = 0
        self.columns: Columns = {}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Columns) -> None:
        count = min(len(rows["rewards"]), self._capacity)
        start, xp = self._added % self._capacity, namespace(self.home)
        fitting = min(count, self._capacity - start)  # before the ring's end
        for name, values in rows.items():
            if name not in self.columns:
                shape = (self._capacity, values.shape[1])
                self.columns[name] = xp.zeros(shape, dtype=xp.float32, device=self.home.device)
            latest = beside(self.home, values[len(values) - count :])
            self.columns[name][start : start + fitting] = latest[:fitting]
            if fitting < count:
                self.columns[name][: count - fitting] = latest[fitting:]
        self._added += count

    def filled(self, name: str) -> Floats:
        return self.columns[name][: len(self)]

    def oldest_first(self) -> NDArray[np.int64]:
        """The rows, in the order in which they came."""
        return (self._added + counting(self.home, len(self))) % len(self)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Columns:
        """-> each column as [*shape, width]"""
        rows = rng.integers(len(self), size=shape)
        return {name: values.take(rows, axis=0) for name, values in self.columns.items()}

    def state(self) -> Tree:
        """Only the rows that are filled."""
        filled = {name: on_host(self.filled(name)).copy() for name in self.columns}
        return {"added": self._added, "columns": filled}

    def restore(self, state: Tree) -> None:
        self._added, self.columns = 0, {}
        if state["columns"]:
            self.add(state["columns"])
        self._added = state["added"]
