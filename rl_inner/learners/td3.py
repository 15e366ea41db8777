"""TD3 (Fujimoto et al. 2018), with critics on the agent's own observation and action."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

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


def value(critic: Networks, observations: Tensor, actions: Tensor) -> Tensor:
    return critic.mlp("q", torch.cat([observations, actions], dim=-1), RELU)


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
        self.actor, *self.critics = (
            Stack(initial(shapes, anchors, rng, 1, {"actor": 0.1}), device, targets=True)
            for shapes in (actor.parts, critic, critic)
        )
        self.stacks = {"actor": self.actor, "q1": self.critics[0], "q2": self.critics[1]}

    def target(self, batch: Batch) -> Tensor:
        """y = r + γⁿ min(Q1', Q2')(o', a'), where a' is π'(o') smoothed by noise."""
        drive = self.actor.targets.mlp("actor", batch.next_observations, TANH)
        if self._groups:
            action = gumbel_softmax(drive, batch.next_masks, batch.noise, self._groups)
        else:
            noise = self._settings.target_noise * batch.noise.clamp(-2.5, 2.5)
            action = (drive.tanh_() + noise).clamp_(-1, 1)
        q1, q2 = (value(q.targets, batch.next_observations, action) for q in self.critics)
        return torch.addcmul(batch.rewards, batch.discounts, torch.minimum(q1, q2))

    def update(self, batch: Batch, number: int) -> dict[str, Tensor]:
        settings, (anchors, size, _) = self._settings, batch.actions.shape
        target = self.target(batch)
        for critic in self.critics:
            loss = (
                (value(critic.trained, batch.observations, batch.actions) - target).square().sum()
            )
            descend([critic], loss / size, settings.lr)

        if number % settings.policy_delay == 0:
            drive = self.actor.trained.mlp("actor", batch.observations, TANH)
            action = (
                gumbel_softmax(drive, batch.masks, batch.noise, self._groups)
                if self._groups
                else drive.tanh()
            )
            gain = value(self.critics[0].frozen, batch.observations, action).sum()
            penalty = settings.saturation * drive.square().sum()
            descend([self.actor], (penalty - gain) / size, settings.lr)
            for stack in self.stacks.values():
                stack.follow(settings.tau)
        return {"critic_loss": loss.detach() / (anchors * size)}
