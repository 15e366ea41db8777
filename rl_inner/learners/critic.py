"""A stacked state-value network with any number of outputs, each on its own learned scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import dense_shapes
from maple_evo.rl_inner.learners.networks import Networks
from maple_evo.rl_inner.learners.stack import Stack, initial
from maple_evo.rl_inner.tile import RELU
from maple_evo.rl_inner.trajectories import advantages

FORGETTING = 0.05  # of the returns' running moments, per batch


class Critic:
    """Inputs are [networks, steps, views, inputs]: one view for a central critic, or one per agent.

    Values are [networks, steps, views * outputs]. The network predicts them in units of the
    returns' running spread, so that neither their size nor their offset slows it.
    """

    def __init__(
        self, sizes: Sequence[int], count: int, rng: np.random.Generator, device: torch.device
    ) -> None:
        self.stack = Stack(
            initial(dense_shapes("v", sizes), count, rng, 3**0.5, {"v": 0.1}), device
        )
        self._mean = torch.zeros(count, 1, sizes[-1], device=device)
        self._variance = torch.zeros_like(self._mean)
        self._batches = 0

    def _scaled(self, parts: Networks, inputs: Tensor) -> Tensor:
        return parts.mlp("v", inputs.flatten(1, 2), RELU)

    def _values(self, inputs: Tensor) -> Tensor:
        values = self._scaled(self.stack.frozen, inputs) * self._variance.sqrt() + self._mean
        return values.reshape(*inputs.shape[:2], -1)

    def estimate(
        self,
        inputs: Tensor,
        following: Tensor,
        rewards: Tensor,
        course: Sequence[Tensor],
        gamma: float,
        decay: float,
    ) -> tuple[Tensor, Tensor]:
        """-> advantages in the rewards' units, and targets for `errors`, shaped as values.

        `course` is each move's span, whether it continues, and whether it was truncated.
        """
        values = self._values(inputs)
        repeats = values.shape[2] // course[0].shape[2]
        spans, continues, truncated = (own.repeat_interleave(repeats, dim=2) for own in course)
        final = torch.zeros_like(values)
        cut = truncated.any(dim=2).any(dim=0)  # few steps are, so only they get a second pass
        final[:, cut] = self._values(following[:, cut]) * truncated[:, cut] if cut.any() else 0
        columns = (rewards, values, final, continues, spans)
        r, v, f, c, s = (column.transpose(0, 1).flatten(1).cpu().numpy() for column in columns)
        gains = torch.tensor(advantages(r, v, f, c, s, gamma, decay), device=values.device)
        gains = gains.unflatten(1, (len(values), -1)).transpose(0, 1)
        returns = (values + gains).reshape(len(values), -1, self._mean.shape[2])
        return gains, self._rescale(returns).reshape(values.shape)

    def _rescale(self, returns: Tensor) -> Tensor:
        self._batches += 1
        rate = max(1 / self._batches, FORGETTING)
        self._mean.lerp_(returns.mean(dim=1, keepdim=True), rate)
        self._variance.lerp_((returns - self._mean).square().mean(dim=1, keepdim=True), rate)
        return (returns - self._mean) / (self._variance.sqrt() + 1e-12)

    def errors(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """-> squared errors, shaped as values"""
        return (self._scaled(self.stack.trained, inputs).reshape(targets.shape) - targets).square()

    def state(self) -> dict[str, Any]:
        moments = torch.stack([self._mean, self._variance]).cpu().numpy()
        return {"stack": self.stack.state(), "moments": moments, "batches": self._batches}

    def restore(self, state: dict[str, Any]) -> None:
        self.stack.restore(state["stack"])
        self._mean, self._variance = torch.tensor(state["moments"], device=self._mean.device)
        self._batches = state["batches"]
