"""What learners compute with, in plain torch on any device.

`compiled.CompiledBackend` does the same with our own kernels on the CPU. `build.py` chooses between
the two, once for each learner.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.rl_inner.arrays import Array, on_host
from maple_evo.rl_inner.learners import shared_actor
from maple_evo.rl_inner.learners.planner_loss import planner_loss
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import Stack
from maple_evo.rl_inner.tensors.graphs import Tensors
from maple_evo.rl_inner.tensors.networks import Networks


class Channels(NamedTuple):
    """The arrays of `steps.advantages`. Each is [steps, channels]."""

    rewards: Tensor
    values: Tensor
    final_values: Tensor
    continues: Tensor
    spans: Tensor


class Backend:
    networks: ClassVar[type[Networks]] = Networks
    regression: ClassVar[type[Regression]] = Regression

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def home(self) -> Array:
        """An array of the kind in which a learner keeps its data."""
        return torch.empty(0, device=self.device)

    def stack(self, parts: Mapping[str, NDArray[np.float64]], targets: bool = False) -> Stack:
        return Stack(parts, self.device, targets)

    def gather(self, column: Tensor, steps: Tensor) -> Tensor:
        """-> column[:, steps]"""
        return column.index_select(1, steps)

    def actor_loss(
        self, logits: Tensor, log_std: Tensor, batch: Tensors, groups: Sequence[int], clip: float,
        bonus: float,
    ) -> Tensor:  # fmt: skip
        return shared_actor.actor_loss(logits, log_std, batch, groups, clip, bonus)

    def planner_loss(self, alpha: Tensor, batch: Tensors, clip: float, bonus: float) -> Tensor:
        return planner_loss(alpha, batch, clip, bonus)

    def advantages(self, channels: Channels, gamma: float, decay: float) -> Tensor:
        """`steps.advantages` as a scan: each pass doubles how far every sum reaches."""
        rewards, values, final, continues, spans = channels
        steps = len(rewards)
        stop = (torch.arange(steps, device=rewards.device)[:, None] + spans.long()).clamp(max=steps)
        earned = rewards.clone()
        for later in range(1, int(on_host(spans.max()))):  # only turns last several steps
            earned[:-later] += rewards[later:] * (spans[:-later] > later)
        goes_on, ahead = continues & (stop < steps), stop.clamp(max=steps - 1)
        gains = earned + gamma * torch.where(goes_on, values.gather(0, ahead), final) - values
        weights = goes_on * (gamma * decay)
        for _ in range(steps.bit_length()):
            gains = gains + weights * gains.gather(0, ahead)
            weights, ahead = weights * weights.gather(0, ahead), ahead.gather(0, ahead)
        return gains
