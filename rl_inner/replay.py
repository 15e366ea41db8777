"""A ring of n-step transitions with vector rewards, shared by a block's anchors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.experience import Experience

Columns = dict[str, NDArray[np.float32]]


def n_step(experience: Experience, steps: int, gamma: float) -> Columns:
    """Sum up to `steps` rewards along each trajectory, so that Q = reward + discount * Q(next)."""
    end = np.arange(len(experience.last))
    rewards = experience.rewards.astype(np.float64)
    discount = np.full(len(end), gamma)
    for _ in range(steps - 1):
        going = ~experience.last[end]
        end += going
        rewards += (going * discount)[:, None] * experience.rewards[end]
        discount[going] *= gamma
    discount[experience.terminated[end]] = 0  # a truncated trajectory keeps its future
    return {
        "observations": experience.observations,
        "actions": experience.actions,
        "rewards": rewards.astype(np.float32),
        "discounts": discount.astype(np.float32)[:, None],
        "next_observations": experience.next_observations[end],
        "masks": experience.masks.astype(np.float32),
        "next_masks": experience.next_masks[end].astype(np.float32),
    }


class Replay:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._added = 0
        self._columns: Columns = {}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Columns) -> None:
        count = min(len(rows["rewards"]), self._capacity)
        places = (self._added + np.arange(count)) % self._capacity
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self._capacity, values.shape[1]), np.float32)
            self._columns[name][places] = values[len(values) - count :]
        self._added += count

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Columns:
        """-> each column as [*shape, width]"""
        rows = rng.integers(len(self), size=shape)
        return {name: values.take(rows, axis=0) for name, values in self._columns.items()}

    def state(self) -> dict[str, Any]:
        filled = {name: values[: len(self)].copy() for name, values in self._columns.items()}
        return {"added": self._added, "columns": filled}

    def restore(self, state: dict[str, Any]) -> None:
        self._added, self._columns = 0, {}
        if state["columns"]:
            self.add(state["columns"])
        self._added = state["added"]
