"""A critic on every seat's observation and action, and what it needs from a team's steps."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyContext
from maple_evo.rl_inner.tensors.graphs import Tensors
from maple_evo.rl_inner.tensors.networks import Networks

# The prefix of a step's columns, or of those of the later step that its target is built on.
When = Literal["", "next_"]


def identified(actor: Networks, observations: Tensor, who: Tensor) -> Tensor:
    """Observations [1, rows, seats, width], each with the embedding of the one-hot `who`."""
    seen = observations.expand(len(actor.flat), -1, -1, -1)
    if "embedding" not in actor.shapes:
        return seen
    identity = (who.flatten(1, 2) @ actor["embedding"]).unflatten(1, who.shape[1:3])
    return torch.cat([seen, identity.expand(-1, seen.shape[1], -1, -1)], dim=-1)


class CentralCritic:
    """It reads the `team_` columns of a `JointMemory`'s sample."""

    def __init__(self, context: OffPolicyContext, hidden: tuple[int, ...], outputs: int) -> None:
        spec, self._sizes = context.spec, context.architecture.sizes
        self._regression = context.backend.regression
        inputs = len(spec.seats) * (spec.observation_width + spec.action_width)
        self.stack = context.critics(1, inputs, *hidden, outputs)
        ids = np.eye(len(spec.seats))[:, np.array(spec.seat_roles) == context.role]
        self.who = torch.tensor(ids[None, None], dtype=torch.float32, device=context.backend.device)

    def observations(self, batch: Tensors, when: When) -> Tensor:
        """Every seat's, cut to what our actor takes."""
        return batch[f"team_{when}observations"][..., : self._sizes[0]]

    def masks(self, batch: Tensors, when: When) -> Tensor:
        return batch[f"team_{when}masks"][..., : self._sizes[-1]]

    def value(
        self, networks: Networks, batch: Tensors, when: When, actions: Tensor, seats: Tensor
    ) -> Tensor:
        """With `actions` in those of `seats` that act. The others do as they were recorded to."""
        recorded = batch[f"team_{when}actions"]
        actions = torch.nn.functional.pad(actions, (0, recorded.shape[-1] - self._sizes[-1]))
        joint = torch.lerp(recorded, actions, seats * batch[f"team_{when}acted"])
        return networks.mlp("v", _inputs(batch[f"team_{when}observations"], joint), RELU)

    def learn(self, batch: Tensors, targets: Tensor, counts: Tensor, lr: float) -> Tensor | float:
        inputs = _inputs(batch["team_observations"], batch["team_actions"])
        return self._regression(self.stack, inputs, targets, counts).whole_step(lr)


def _inputs(observations: Tensor, actions: Tensor) -> Tensor:
    return torch.cat([observations.flatten(2).expand(len(actions), -1, -1), actions.flatten(2)], -1)
