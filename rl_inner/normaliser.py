"""Running observation statistics."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Policy
from maple_evo.envs.compiling import compiled

INHERITED = 1_000_000  # the observations that another run's statistics count as


class Normaliser:
    def __init__(self, size: int) -> None:
        self._count = 0
        self._mean = np.zeros(size)
        self._squares = np.zeros(size)  # summed squared deviations

    def add(self, observations: NDArray[np.float32]) -> None:
        """Chan et al.'s parallel update. observations: [count, size]"""
        count, total = len(observations), self._count + len(observations)
        if count:
            mean, squares = np.zeros((2, len(self._mean)))
            _moments(np.ascontiguousarray(observations, np.float32), mean, squares)
            shift = mean - self._mean
            self._squares += squares
            self._squares += shift**2 * self._count * count / total
            self._mean += shift * count / total
            self._count = total

    def terms(self) -> NDArray[np.float32]:
        """-> [2, size]: mean and scale, as in a Policy. A constant input is only shifted."""
        spread = np.sqrt(self._squares / max(self._count, 1))
        varies = spread > 1e-6 * np.abs(self._mean) + 1e-12
        return np.array([self._mean, 1 / np.where(varies, spread, 1)], np.float32)

    def adopt(self, policy: Policy) -> NDArray[np.float32]:
        """Parameters that act under these statistics as `policy` does under its own.

        With no statistics yet it takes the policy's, or the first batch would change its behaviour.
        """
        if not self._count:
            self._count, (self._mean, scale) = INHERITED, policy.normaliser.astype(np.float64)
            self._squares = INHERITED / scale**2
        mean, scale = self.terms().astype(np.float64)
        own_mean, own_scale = policy.normaliser
        parts = {name: part.astype(np.float64) for name, part in policy.parts().items()}
        for reader in ("actor.0", "planner.0"):
            if f"{reader}.weight" in parts:
                weight = parts[f"{reader}.weight"][: len(mean)]
                parts[f"{reader}.bias"] += (((mean - own_mean) * own_scale)[:, None] * weight).sum(
                    0
                )
                weight *= (own_scale / scale)[:, None]
        del parts["normaliser"]
        return np.concatenate([part.ravel() for part in parts.values()], dtype=np.float32)

    def state(self) -> dict[str, Any]:
        return {"count": self._count, "mean": self._mean.copy(), "squares": self._squares.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        self._count, self._mean, self._squares = state["count"], state["mean"], state["squares"]


@compiled
def _moments(rows: NDArray[np.float32], mean: Any, squares: Any) -> None:
    for row in rows:
        for i in range(len(mean)):
            mean[i] += row[i]
    for i in range(len(mean)):
        mean[i] /= len(rows)
    for row in rows:
        for i in range(len(mean)):
            squares[i] += (row[i] - mean[i]) ** 2
