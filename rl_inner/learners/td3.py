"""TD3 (Fujimoto et al. 2018), with critics on the agent's own observation and action."""

import numpy as np
import torch
from torch import Tensor

from maple_evo.archive.records import Architecture
from maple_evo.rl_inner.learners.off_policy import Batch
from maple_evo.rl_inner.learners.stack import Stack
from maple_evo.rl_inner.td3 import Td3Settings


class Td3:
    def __init__(
        self,
        settings: Td3Settings,
        actor: Architecture,
        anchors: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._settings = settings
        critic = (actor.sizes[0] + actor.sizes[-1], *settings.critic_hidden, 1)
        self.actor = Stack(anchors, actor.sizes, torch.tanh_, rng, device, last_gain=0.1)
        self.critics = [Stack(anchors, critic, torch.relu_, rng, device) for _ in range(2)]
        self.stacks = {"actor": self.actor, "q1": self.critics[0], "q2": self.critics[1]}

    def target(self, batch: Batch) -> Tensor:
        """y = r + γⁿ min(Q1', Q2')(o', π'(o') + clipped noise)"""
        noise = self._settings.target_noise * batch.noise.clamp(-2.5, 2.5)
        action = (self.actor.of_target(batch.next_observations).tanh_() + noise).clamp_(-1, 1)
        following = torch.cat([batch.next_observations, action], dim=-1)
        q1, q2 = (critic.of_target(following) for critic in self.critics)
        return torch.addcmul(batch.rewards, batch.discounts, torch.minimum(q1, q2))

    def update(self, batch: Batch, number: int) -> dict[str, Tensor]:
        settings, (anchors, size, _) = self._settings, batch.actions.shape
        target = self.target(batch)
        taken = torch.cat([batch.observations, batch.actions], dim=-1)
        for critic in self.critics:
            loss = (critic(taken) - target).square().sum() / size
            critic.descend(loss, settings.lr)

        if number % settings.policy_delay == 0:
            drive = self.actor(batch.observations)
            value = self.critics[0].frozen(torch.cat([batch.observations, drive.tanh()], dim=-1))
            penalty = settings.saturation * drive.square().sum()
            self.actor.descend((penalty - value.sum()) / size, settings.lr)
            for stack in self.stacks.values():
                stack.follow(settings.tau)
        return {"critic_loss": loss.detach() / anchors}
