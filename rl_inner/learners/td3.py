"""TD3 (Fujimoto et al. 2018), with critics on the agent's own observation and action."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from maple_evo.archive.policy import Architecture, dense_shapes
from maple_evo.rl_inner.learners.networks import Networks, by_group
from maple_evo.rl_inner.learners.off_policy import Batch
from maple_evo.rl_inner.learners.stack import Stack, descend, initial
from maple_evo.rl_inner.td3 import Td3Settings
from maple_evo.rl_inner.tile import RELU, TANH


def gumbel_softmax(logits: Tensor, masks: Tensor, normal: Tensor, groups: Sequence[int]) -> Tensor:
    """A legal one-hot draw from softmax(logits), with the gradient of the relaxed draw.

    -log(-log Φ(z)) of a standard normal z is standard Gumbel.
    """
    gumbel = -(-torch.special.log_ndtr(normal)).clamp(min=1e-20).log()
    return by_group(_straight_through, (logits + gumbel).masked_fill(masks == 0, -1e9), groups)


def _straight_through(scores: Tensor) -> Tensor:
    soft = scores.softmax(dim=-1)
    hard = torch.zeros_like(soft).scatter_(-1, soft.argmax(dim=-1, keepdim=True), 1.0)
    return hard + (soft - soft.detach())


class Td3:
    def __init__(
        self,
        settings: Td3Settings,
        actor: Architecture,
        groups: Sequence[int],
        anchors: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._settings, self._groups = settings, groups
        critic = dense_shapes("q", (actor.sizes[0] + actor.sizes[-1], *settings.critic_hidden, 1))
        parts = initial(actor.parts, anchors, rng, 1, {"actor": 0.1})
        self.actor = Stack(parts, device, targets=True)
        # Every anchor's Q1, then every anchor's Q2.
        self.critics = Stack(initial(critic, 2 * anchors, rng, 1, {}), device, targets=True)
        self._q1 = Networks(self.critics.weights[:anchors], critic)
        self.stacks = {"actor": self.actor, "critics": self.critics}
        self.period = settings.policy_delay

    def update(self, batch: Batch, moves_actor: bool) -> dict[str, Tensor]:
        """The critics take one step for each `settings.batch` transitions, and then the actor."""
        settings, size = self._settings, self._settings.batch
        given = torch.cat([batch.observations, batch.actions], dim=-1).split(size, dim=1)
        for inputs, target in zip(given, self.target(batch).split(size, dim=1), strict=True):
            values = self.critics.trained.mlp("q", inputs, RELU)
            loss = mse_loss(values, target, reduction="sum") / size
            descend([self.critics], loss, settings.lr)
        if moves_actor:
            descend([self.actor], self.actor_loss(batch.part(-size, None)), settings.lr)
            for stack in self.stacks.values():
                stack.follow(settings.tau)
        return {"critic_loss": loss.detach() / len(values)}

    def target(self, batch: Batch) -> Tensor:
        """y = r + γⁿ min(Q1', Q2')(o', a') for both critics, where a' is π'(o') with noise."""
        drive = self.actor.targets.mlp("actor", batch.next_observations, TANH)
        if self._groups:
            action = gumbel_softmax(drive, batch.next_masks, batch.noise, self._groups)
        else:
            noise = batch.noise.clamp(-2.5, 2.5)
            action = drive.tanh_().add_(noise, alpha=self._settings.target_noise).clamp_(-1, 1)
        future = torch.minimum(
            *value(self.critics.targets, batch.next_observations, action).chunk(2)
        )
        target = torch.addcmul(batch.rewards, batch.discounts, future)
        return torch.cat([target, target])

    def actor_loss(self, batch: Batch) -> Tensor:
        """-Q1(o, π(o)), and a penalty that keeps the actor from saturating."""
        drive = self.actor.trained.mlp("actor", batch.observations, TANH)
        if self._groups:
            action = gumbel_softmax(drive, batch.masks, batch.noise, self._groups)
        else:
            action = drive.tanh()
        gain = value(self._q1, batch.observations, action).sum()
        return (self._settings.saturation * (drive * drive).sum() - gain) / drive.shape[1]


def value(critics: Networks, observations: Tensor, actions: Tensor) -> Tensor:
    return critics.mlp(
        "q", torch.cat([observations.expand(len(actions), -1, -1), actions], -1), RELU
    )
