"""TD3 (Fujimoto et al. 2018), with critics on the agent's own observation and action."""

import torch
from torch import Tensor

from maple_evo.rl_inner.kernels.fused_td3 import Batch
from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.draws import gumbel, gumbel_softmax
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyContext, each_update
from maple_evo.rl_inner.learners.stack import descend
from maple_evo.rl_inner.settings.td3_settings import Td3Settings
from maple_evo.rl_inner.tensors.actors import Forward
from maple_evo.rl_inner.tensors.graphs import Metrics, Tensors
from maple_evo.rl_inner.tensors.networks import Networks


class Td3:
    def __init__(self, settings: Td3Settings, context: OffPolicyContext) -> None:
        self._settings, self._groups, sizes = settings, context.groups, context.architecture.sizes
        self._forward = Forward(context.architecture)
        self.actor = context.actor(targets=True)
        self.critics = context.critics(2, sizes[0] + sizes[-1], *settings.critic_hidden, 1)
        self._q1 = Networks(self.critics.weights[::2], self.critics.frozen.shapes)
        self.stacks = {"actor": self.actor, "critics": self.critics}

    def learn(self, columns: Tensors, since_actor: int) -> Metrics:
        batch = Batch(**columns)
        if self._groups:
            noise = gumbel(batch.noise)
        else:
            noise = self._settings.target_noise * batch.noise.clamp(-2.5, 2.5)
        loss = self.updates(batch._replace(noise=noise), since_actor)
        return {"critic_loss": loss / len(self.critics.weights)}

    def updates(self, batch: Batch[Tensor], since_actor: int) -> Tensor | float:
        """A lesson's, which `FusedTd3` does in one compiled loop. -> the critics' last loss"""
        for number, part in each_update(batch._asdict(), self._settings.updates, since_actor):
            loss = self.update(Batch(**part), number)
        return loss

    def update(self, batch: Batch[Tensor], number: int) -> Tensor:
        """The `number`th update. -> the critics' loss"""
        settings, size = self._settings, self._settings.batch
        values = value(self.critics.trained, batch.observations, batch.actions)
        loss = (values - twice(self.target(batch))).square().sum() / size
        descend([self.critics], loss, settings.lr)

        if number % settings.policy_delay == 0:
            logits = self._forward.logits(self.actor.trained, batch.observations)
            if self._groups:
                action = gumbel_softmax(logits, batch.masks, batch.noise, self._groups)
            else:
                action = logits.tanh()
            gain = value(self._q1, batch.observations, action).sum()
            penalty = settings.saturation * logits.square().sum()
            descend([self.actor], (penalty - gain) / size, settings.lr)
            for stack in self.stacks.values():
                stack.follow(settings.tau)
        return loss.detach()

    def target(self, batch: Batch[Tensor]) -> Tensor:
        """y = r + γⁿ min(Q1', Q2')(o', a'), where a' is π'(o') smoothed by noise."""
        logits = self._forward.logits(self.actor.targets, batch.next_observations)
        if self._groups:
            action = gumbel_softmax(logits, batch.next_masks, batch.noise, self._groups)
        else:
            action = (logits.tanh() + batch.noise).clamp(-1, 1)
        both = value(self.critics.targets, batch.next_observations, twice(action))
        return batch.rewards + batch.discounts * torch.minimum(both[::2], both[1::2])


def value(critics: Networks, observations: Tensor, actions: Tensor) -> Tensor:
    inputs = torch.cat([observations.expand(len(actions), -1, -1), actions], dim=-1)
    return critics.mlp("v", inputs, RELU)


def twice(anchors: Tensor) -> Tensor:
    """Once for each of an anchor's critics."""
    return torch.stack([anchors, anchors], dim=1).flatten(0, 1)
