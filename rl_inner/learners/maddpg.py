"""MADDPG (Lowe et al. 2017). A role's agents share an actor, and a critic with a value for each."""

import torch
from torch import Tensor

from maple_evo.rl_inner.learners.central import CentralCritic, identified
from maple_evo.rl_inner.learners.draws import gumbel, gumbel_softmax
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyContext, each_update
from maple_evo.rl_inner.learners.stack import descend
from maple_evo.rl_inner.settings.off_policy import MaddpgSettings
from maple_evo.rl_inner.tensors.actors import Forward
from maple_evo.rl_inner.tensors.graphs import Metrics, Tensors


class Maddpg:
    def __init__(self, settings: MaddpgSettings, context: OffPolicyContext) -> None:
        self._settings, self._groups = settings, context.groups
        self._forward = Forward(context.architecture)
        self.actor = context.actor(targets=True)
        self.critic = CentralCritic(context, settings.critic_hidden, len(context.spec.seats))
        self.stacks = {"actor": self.actor, "critic": self.critic.stack}

    def learn(self, batch: Tensors, since_actor: int) -> Metrics:
        settings = self._settings
        for number, part in each_update(batch, settings.updates, since_actor):
            counts = (part["team_ours"] * part["team_acted"])[..., 0]
            loss = self.critic.learn(part, self.target(part), counts, settings.lr)
            if number % settings.policy_delay == 0:
                descend([self.actor], self.actor_loss(part), settings.lr)
                for stack in self.stacks.values():
                    stack.follow(settings.tau)
        return {"critic_loss": loss / len(self.actor.weights)}

    def _action(self, logits: Tensor, masks: Tensor, noise: Tensor) -> Tensor:
        if not self._groups:
            return logits.tanh()
        return gumbel_softmax(logits, masks, gumbel(noise[..., : logits.shape[-1]]), self._groups)

    @torch.no_grad()
    def target(self, batch: Tensors) -> Tensor:
        """y_i = r_i + γⁿ Q_i'(o', a'), where each a'_j is π'(o'_j)."""
        actor, critic = self.actor.targets, self.critic
        seen = identified(actor, critic.observations(batch, "next_"), critic.who)
        logits = self._forward.logits(actor, seen)
        actions = self._action(logits, critic.masks(batch, "next_"), batch["team_next_noise"])
        future = critic.value(critic.stack.targets, batch, "next_", actions, batch["team_ours"])
        return batch["team_rewards"][..., :-1] + batch["team_discounts"][..., :-1] * future

    def actor_loss(self, batch: Tensors) -> Tensor:
        """-Q_i(o, a), where one agent i of each step acts anew and the others as they did."""
        actor, critic, focus = self.actor.trained, self.critic, batch["team_focus"]
        given = (critic.observations(batch, ""), critic.masks(batch, ""), batch["team_noise"])
        observations, masks, noise = ((focus * column).sum(dim=2, keepdim=True) for column in given)
        seen = identified(actor, observations, focus.transpose(2, 3) @ critic.who)
        logits = self._forward.logits(actor, seen)
        actions = self._action(logits, masks, noise)
        gain = (critic.value(critic.stack.frozen, batch, "", actions, focus) * focus[..., 0]).sum()
        return (self._settings.saturation * logits.square().sum() - gain) / self._settings.batch
