"""A stacked state-value network with any number of outputs, each on its own learned scale."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.policy import dense_shapes
from maple_evo.archive.state import Stateful
from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.backend import Backend, Channels
from maple_evo.rl_inner.learners.batches import Course
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import initial

FORGETTING = 0.05  # of the returns' running moments, per batch


class Critic(Stateful):
    """Inputs are [networks, steps, views, inputs]: one view for a central critic, or one per agent.

    Values are [networks, steps, views * outputs]. The network predicts them in units of the
    returns' running spread, so that neither their size nor their offset slows it.
    """

    saved = ("stack", "_moments", "_batches")

    def __init__(
        self, sizes: Sequence[int], count: int, rng: np.random.Generator, backend: Backend
    ) -> None:
        self._backend = backend
        self.stack = backend.stack(
            initial(dense_shapes("v", sizes), count, rng, 3**0.5, {"v": 0.1})
        )
        self._mean = torch.zeros(count, 1, sizes[-1], device=backend.device)
        self._variance = torch.zeros_like(self._mean)
        self._batches = 0

    def _values(self, inputs: Tensor) -> Tensor:
        scaled = self.stack.frozen.mlp("v", inputs.flatten(1, 2), RELU)
        values = scaled * self._variance.sqrt() + self._mean
        return values.reshape(*inputs.shape[:2], -1)

    def estimate(
        self,
        inputs: Tensor,
        following: Tensor,
        rewards: Tensor,
        course: Course,
        gamma: float,
        decay: float,
    ) -> tuple[Tensor, Tensor]:
        """-> advantages in the rewards' units, and targets for `regression`, shaped as values.

        `following` has the inputs after the steps in `course.cut`.
        """
        values, cut = self._values(inputs), course.cut
        outputs = values.shape[2] // course.span.shape[2]  # for each agent
        spans, continues, truncated = (
            column.repeat_interleave(outputs, dim=2)
            for column in (course.span, course.continues, course.truncated)
        )
        final = torch.zeros_like(values)
        if len(cut):
            final.index_copy_(1, cut, self._values(following) * truncated.index_select(1, cut))
        columns = (rewards, values, final, continues, spans)
        by_step = Channels._make(column.transpose(0, 1).flatten(1) for column in columns)
        gains = self._backend.advantages(by_step, gamma, decay)
        gains = gains.unflatten(1, (len(values), -1)).transpose(0, 1)
        returns = (values + gains).reshape(len(values), -1, self._mean.shape[2])
        return gains, self._rescale(returns).reshape(values.shape)

    def _rescale(self, returns: Tensor) -> Tensor:
        """Update the returns' running moments. -> the returns in those units"""
        self._batches += 1
        rate = max(1 / self._batches, FORGETTING)
        self._mean.lerp_(returns.mean(dim=1, keepdim=True), rate)
        self._variance.lerp_((returns - self._mean).square().mean(dim=1, keepdim=True), rate)
        return (returns - self._mean) / (self._variance.sqrt() + 1e-12)

    def regression(
        self, inputs: Tensor, targets: Tensor, counts: Tensor, factor: float
    ) -> Regression:
        """`targets` are shaped as values, and `counts` [networks, steps, n] weights n parts."""
        counts = counts.repeat_interleave(targets.shape[2] // counts.shape[2], dim=2).float()
        shape = (len(inputs), -1, self._mean.shape[2])
        return self._backend.regression(
            self.stack, inputs.flatten(1, 2), targets.reshape(shape), counts.reshape(shape), factor
        )

    def units(self) -> list[Tensor]:
        """The returns' running mean and variance."""
        return [self._mean, self._variance]

    @property
    def _moments(self) -> NDArray[np.float32]:
        """The returns' mean and variance, as a checkpoint holds them."""
        return torch.stack([self._mean, self._variance]).cpu().numpy()

    @_moments.setter
    def _moments(self, moments: NDArray[np.float32]) -> None:
        self._mean, self._variance = torch.tensor(moments, device=self._mean.device)
