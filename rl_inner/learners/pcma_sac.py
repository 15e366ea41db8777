"""Off-policy PCMA: SAC on vector values, with a planner that raises a team critic plus λ1 D_α."""

import torch
from torch import Tensor

from maple_evo.rl_inner.learners.central import CentralCritic, When, identified
from maple_evo.rl_inner.learners.draws import dirichlet
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyContext
from maple_evo.rl_inner.learners.planner_loss import diversity
from maple_evo.rl_inner.learners.rewards import pcma_utility
from maple_evo.rl_inner.learners.sac import Sac
from maple_evo.rl_inner.settings.off_policy import PcmaSacSettings
from maple_evo.rl_inner.tensors.graphs import Tensors
from maple_evo.rl_inner.tensors.networks import Networks


class PcmaSac(Sac):
    """An agent's critics value the team's reward, and each of its own rewards."""

    settings: PcmaSacSettings

    def __init__(self, settings: PcmaSacSettings, context: OffPolicyContext) -> None:
        self._objectives = len(context.spec.objectives)
        super().__init__(settings, context, values=1 + self._objectives)
        self.team = CentralCritic(context, settings.critic_hidden, 1)
        self.stacks["team"] = self.team.stack

    @torch.no_grad()
    def preferences(self, seen: Tensor, batch: Tensors, noise: Tensor) -> Tensor:
        alpha = self._forward.concentrations(self.actor.frozen, seen.detach(), batch["preference"])
        return dirichlet(alpha, noise[..., -self._objectives :])

    def rewards(self, batch: Tensors) -> Tensor:
        return batch["rewards"]

    def utility(self, values: Tensor, preferences: Tensor | None) -> Tensor:
        assert preferences is not None
        return pcma_utility(values, preferences)

    def _team_value(
        self, planner: Networks, critic: Networks, batch: Tensors, when: When
    ) -> tuple[Tensor, Tensor]:
        """-> the team's value when our agents act on new draws from `planner`, and its α"""
        actor, noise = self.actor.frozen, batch[f"team_{when}noise"]
        observations, masks = self.team.observations(batch, when), self.team.masks(batch, when)
        seen = identified(actor, observations, self.team.who)
        alpha = self._forward.concentrations(planner, seen, batch["team_preference"])
        logits = self._forward.logits(
            actor, seen, dirichlet(alpha, noise[..., -self._objectives :])
        )
        actions, _ = self.act("frozen", logits, observations, masks, noise)
        return self.team.value(critic, batch, when, actions, batch["team_ours"]), alpha

    def policy_loss(self, batch: Tensors) -> Tensor:
        """The team critic serves only the planner, and so takes a step just before it."""
        settings, critic = self.settings, self.team.stack
        with torch.no_grad():
            future, _ = self._team_value(self.actor.frozen, critic.targets, batch, "next_")
            targets = batch["team_rewards"][..., -1:] + batch["team_discounts"][..., -1:] * future
        self.team.learn(batch, targets, torch.ones_like(targets[:1]), settings.lr)
        critic.follow(settings.tau)

        value, alpha = self._team_value(self.actor.trained, critic.frozen, batch, "")
        apart = diversity(alpha, (batch["team_ours"] * batch["team_acted"])[..., 0])
        gain = value[..., 0] + settings.diversity_weight * apart
        return super().policy_loss(batch) - gain.mean(dim=1).sum()
