"""TD3 (Fujimoto et al. 2018), with critics on the agent's own observation and action."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import Architecture, dense_shapes
from maple_evo.rl_inner import fused_td3
from maple_evo.rl_inner.learners import devices
from maple_evo.rl_inner.learners.networks import Networks, by_group
from maple_evo.rl_inner.learners.off_policy import Batch
from maple_evo.rl_inner.learners.stack import Stack, descend, initial
from maple_evo.rl_inner.td3 import Td3Settings
from maple_evo.rl_inner.vectors import RELU, TANH


def gumbel(normal: Tensor) -> Tensor:
    """-log(-log Φ(z)) of a standard normal z is standard Gumbel."""
    return -(-torch.special.log_ndtr(normal)).clamp(min=1e-20).log()


def gumbel_softmax(logits: Tensor, masks: Tensor, noise: Tensor, groups: Sequence[int]) -> Tensor:
    """A legal one-hot draw from softmax(logits), with the gradient of the relaxed draw."""
    return by_group(_straight_through, (logits + noise).masked_fill(masks == 0, -1e9), groups)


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
        critic = dense_shapes("v", (actor.sizes[0] + actor.sizes[-1], *settings.critic_hidden, 1))
        parts = initial(actor.parts, anchors, rng, 1, {"actor": 0.1})
        self.actor = Stack(parts, device, targets=True)
        twins = initial(critic, 2 * anchors, rng, 1, {})  # each anchor's Q1, and then its Q2
        self.critics = Stack(twins, device, targets=True)
        self._q1 = Networks(self.critics.weights[::2], critic)
        self.stacks = {"actor": self.actor, "critics": self.critics}
        self.period = settings.policy_delay

    def learn(self, batch: Batch, done: int) -> dict[str, Any]:
        settings, smoothing = self._settings, self._settings.target_noise
        noise = gumbel(batch.noise) if self._groups else smoothing * batch.noise.clamp(-2.5, 2.5)
        batch = batch._replace(noise=noise)
        if devices.is_compiled(noise):
            chains = self.actor.frozen.chain("actor", TANH), self.critics.frozen.chain("v", RELU)
            given = (
                chains,
                Batch._make(own.numpy() for own in batch),
                self._groups,
                done,
                settings,
            )
            loss: Any = fused_td3.lesson(self.actor.arrays, self.critics.arrays, *given)
        else:
            parts = zip(*(own.split(settings.batch, dim=1) for own in batch), strict=True)
            for number, part in enumerate(parts, start=done + 1):
                loss = self.update(Batch(*part), number)
        return {"critic_loss": loss / len(self.critics.weights)}

    def update(self, batch: Batch, number: int) -> Tensor:
        """The `number`th update. On the CPU, `fused_td3` does the same. -> the critics' loss"""
        settings, size = self._settings, self._settings.batch
        values = value(self.critics.trained, batch.observations, batch.actions)
        loss = (values - twice(self.target(batch))).square().sum() / size
        descend([self.critics], loss, settings.lr)

        if number % settings.policy_delay == 0:
            drive = self.actor.trained.mlp("actor", batch.observations, TANH)
            if self._groups:
                action = gumbel_softmax(drive, batch.masks, batch.noise, self._groups)
            else:
                action = drive.tanh()
            gain = value(self._q1, batch.observations, action).sum()
            penalty = settings.saturation * drive.square().sum()
            descend([self.actor], (penalty - gain) / size, settings.lr)
            for stack in self.stacks.values():
                stack.follow(settings.tau)
        return loss.detach()

    def target(self, batch: Batch) -> Tensor:
        """y = r + γⁿ min(Q1', Q2')(o', a'), where a' is π'(o') smoothed by noise."""
        drive = self.actor.targets.mlp("actor", batch.next_observations, TANH)
        if self._groups:
            action = gumbel_softmax(drive, batch.next_masks, batch.noise, self._groups)
        else:
            action = (drive.tanh() + batch.noise).clamp(-1, 1)
        both = value(self.critics.targets, batch.next_observations, twice(action))
        return batch.rewards + batch.discounts * torch.minimum(both[::2], both[1::2])


def value(critics: Networks, observations: Tensor, actions: Tensor) -> Tensor:
    inputs = torch.cat([observations.expand(len(actions), -1, -1), actions], dim=-1)
    return critics.mlp("v", inputs, RELU)


def twice(anchors: Tensor) -> Tensor:
    """Once for each of an anchor's critics."""
    return torch.stack([anchors, anchors], dim=1).flatten(0, 1)
