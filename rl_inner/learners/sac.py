"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018), on an agent's own view."""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.policy import dense_shapes
from maple_evo.rl_inner.kernels.simd import RELU, TANH
from maple_evo.rl_inner.learners import shared_actor
from maple_evo.rl_inner.learners.central import When, identified
from maple_evo.rl_inner.learners.draws import gumbel, gumbel_softmax
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyContext, each_update
from maple_evo.rl_inner.learners.stack import descend, initial
from maple_evo.rl_inner.learners.td3 import twice
from maple_evo.rl_inner.settings.off_policy import SacSettings
from maple_evo.rl_inner.tensors.actors import Forward
from maple_evo.rl_inner.tensors.graphs import Metrics, Tensors
from maple_evo.rl_inner.tensors.networks import Networks

View = Literal["trained", "frozen"]  # which of a Stack's networks: with gradients or without


class Draw(NamedTuple):
    """Each is [anchors, rows, seats, width]."""

    logits: Tensor
    action: Tensor
    entropy: Tensor  # exact for discrete actions, and else estimated from this draw
    preferences: Tensor | None


class Sac:
    """The archived policy is the mean. A small network of its own gives the spread around it."""

    def __init__(self, settings: SacSettings, context: OffPolicyContext, values: int = 1) -> None:
        """`values` is the number of each critic's outputs."""
        self.settings, self._groups, architecture = settings, context.groups, context.architecture
        observed, size = architecture.sizes[0], architecture.sizes[-1]
        self._regression = context.backend.regression
        self._forward = Forward(context.architecture)
        self.actor = context.actor(targets=False)
        inputs = observed + architecture.agents + size
        self.critics = context.critics(2, inputs, *settings.critic_hidden, values)
        first = np.full((context.anchors, 1, 1, 1), math.log(settings.temperature))
        self.temperature = context.backend.stack({"log": first})
        self.stacks = {
            "actor": self.actor,
            "critics": self.critics,
            "temperature": self.temperature,
        }
        self._descending = [self.actor, self.temperature]
        if not self._groups:
            parts = initial(
                dense_shapes("s", (observed, 32, size)), context.anchors, context.rng, 1, {}
            )
            self.stacks["spread"] = context.backend.stack(parts)
            self._descending.append(self.stacks["spread"])

    def learn(self, batch: Tensors, since_actor: int) -> Metrics:
        settings = self.settings
        for number, part in each_update(batch, settings.updates, since_actor):
            targets = twice(self.target(part)).flatten(1, 2)
            inputs = self._inputs(part, "", part["actions"]).flatten(1, 2)
            regression = self._regression(
                self.critics, inputs, targets, torch.ones_like(targets[:1])
            )
            loss = regression.whole_step(settings.lr)
            if number % settings.policy_delay == 0:
                descend(self._descending, self.policy_loss(part), settings.lr)
                self.critics.follow(settings.tau)
        return {
            "critic_loss": loss / len(self.critics.weights),
            "temperature": self.temperature.weights.exp().mean(),
        }

    def preferences(self, seen: Tensor, batch: Tensors, noise: Tensor) -> Tensor | None:
        """What the actor takes beside its observation, if it has a planner."""
        return None

    def rewards(self, batch: Tensors) -> Tensor:
        """One for each of a critic's values."""
        return batch["rewards"].sum(dim=-1, keepdim=True)

    def utility(self, values: Tensor, preferences: Tensor | None) -> Tensor:
        """The one number that the actor raises, from a critic's values."""
        return values

    def draw(self, view: View, batch: Tensors, when: When) -> Draw:
        actor, noise = getattr(self.actor, view), batch[f"{when}noise"]
        observations, masks = batch[f"{when}observations"], batch[f"{when}masks"]
        seen = identified(actor, observations, batch["who"])
        preferences = self.preferences(seen, batch, noise)
        logits = self._forward.logits(actor, seen, preferences)
        return Draw(logits, *self.act(view, logits, observations, masks, noise), preferences)

    def act(
        self, view: View, logits: Tensor, observations: Tensor, masks: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """-> an action, and the entropy"""
        noise = noise[..., : logits.shape[-1]]
        if self._groups:
            action = gumbel_softmax(logits, masks, gumbel(noise), self._groups)
            _, entropy = shared_actor.categorical(logits, action, masks, self._groups)
            return action, entropy[..., None]
        spread = getattr(self.stacks["spread"], view).mlp("s", observations, TANH)
        log_std = 3 * (spread + 0.5).tanh() - 2  # between -5 and 1
        action = (logits + log_std.exp() * noise).tanh()
        gaussian = log_std + (noise.square() + math.log(2 * math.pi)) / 2
        return action, (gaussian + (1 + 1e-6 - action.square()).log()).sum(dim=-1, keepdim=True)

    def _inputs(self, batch: Tensors, when: When, actions: Tensor) -> Tensor:
        known = [batch[f"{when}observations"]]
        if self.settings.embedding:
            known.append(batch["who"])
        return torch.cat([*(part.expand(len(actions), -1, -1, -1) for part in known), actions], -1)

    def _lower(self, critics: Networks, batch: Tensors, when: When, draw: Draw) -> Tensor:
        """The values of whichever twin expects less."""
        both = critics.mlp("v", twice(self._inputs(batch, when, draw.action)), RELU)
        first, second = both.unflatten(0, (-1, 2)).unbind(1)
        return torch.where(self.utility(first - second, draw.preferences) < 0, first, second)

    @torch.no_grad()
    def target(self, batch: Tensors) -> Tensor:
        """y = r + γⁿ (min Q'(o', a') + temperature x entropy), where a' is drawn from π(o')."""
        draw = self.draw("frozen", batch, "next_")
        future = self._lower(self.critics.targets, batch, "next_", draw)
        future[..., :1] += self.temperature.frozen["log"].exp() * draw.entropy
        return self.rewards(batch) + batch["discounts"] * future

    def policy_loss(self, batch: Tensors) -> Tensor:
        """The actor's and the temperature's, which share no weights."""
        draw, log = self.draw("trained", batch, ""), self.temperature.trained["log"]
        value = self.utility(self._lower(self.critics.frozen, batch, "", draw), draw.preferences)
        gain = value + log.detach().exp() * draw.entropy
        excess = log * (draw.entropy.detach() - self._wanted_entropy(batch["masks"]))
        penalty = self.settings.saturation * draw.logits.square().sum()
        return ((excess - gain).sum() + penalty) / self.settings.batch

    def _wanted_entropy(self, masks: Tensor) -> Tensor | float:
        if not self._groups:
            return -masks.shape[-1]
        counts = (
            group.sum(dim=-1, keepdim=True) for group in masks.split(list(self._groups), dim=-1)
        )
        return self.settings.entropy_share * sum(count.clamp(min=1).log() for count in counts)
