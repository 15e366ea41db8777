"""PCMA (Wang et al.): Algorithm 2, with its equations 1 to 3."""

import torch
from torch import Tensor

from maple_evo.rl_inner.learners import shared_actor
from maple_evo.rl_inner.learners.batches import Batch, Course
from maple_evo.rl_inner.learners.on_policy_loop import OnPolicyContext
from maple_evo.rl_inner.learners.planner_loss import dirichlet_log_density
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.rewards import pcma_advantages
from maple_evo.rl_inner.settings.planner import PcmaSettings
from maple_evo.rl_inner.tensors.actors import Forward, with_identity
from maple_evo.rl_inner.tensors.networks import Networks


def balancing(advantages: Tensor, weights: Tensor) -> Tensor:
    """Factors [anchors, 1, objectives] that bring each objective's advantages near one spread.

    An objective that the policy neglects varies little, so it gains weight until it is pursued.
    No factor exceeds 11, because an objective that never pays has only the critic's noise.
    """
    spread = (advantages.square() * weights[..., None]).sum(dim=(1, 2)).sqrt()[:, None]
    mean = spread.mean(dim=-1, keepdim=True) + 1e-30
    return 1.1 * mean / (spread + 0.1 * mean)


class PreferenceActor:
    """The actor and both critics, for preferences from anywhere. Alone, it is the RAND ablation."""

    def __init__(self, settings: PcmaSettings, context: OnPolicyContext) -> None:
        self.settings, hidden = settings, settings.critic_hidden
        self._forward, self._backend = Forward(context.architecture), context.backend
        self.critics = {
            "team": context.critic(context.joint, *hidden, 1 + context.objectives),
            "individual": context.critic(context.local, *hidden, context.objectives),
        }

    def prepare(self, actor: Networks, batch: Batch) -> Batch:
        guide, rates = batch["guide"], (self.settings.gamma, self.settings.gae)
        rewards = torch.cat([batch["task"], batch["objectives"]], dim=-1)
        team, team_target = self.critics["team"].estimate(
            batch["joint"], batch["next_joint"], rewards, Course.of_team(batch), *rates
        )
        individual, individual_target = self.critics["individual"].estimate(
            batch["local"], batch["next_local"], guide.flatten(2), Course.of_agents(batch), *rates
        )
        targets = {"team_target": team_target, "individual_target": individual_target}
        individual = individual.reshape(guide.shape)
        if self.settings.balance:
            factors = balancing(individual, batch["shares"])
            individual = individual * factors[:, None]
            team[..., 1:] *= factors
        return targets | pcma_advantages(team, individual, batch, self.settings)

    def logits(self, actor: Networks, seen: Tensor, batch: Batch) -> Tensor:
        return self._forward.logits(actor, seen, batch["preferences"])

    def regressions(self, batch: Batch) -> list[Regression]:
        """Equation 1: summed over a critic's outputs, with a mean over agents for its sum."""
        weight, objectives = self.settings.value_weight, batch["objectives"].shape[2]
        team = (batch["joint"], batch["team_target"], torch.ones_like(batch["task"]))
        individual = (batch["local"], batch["individual_target"], batch["acted"])
        return [
            self.critics["team"].regression(*team, weight * (1 + objectives)),
            self.critics["individual"].regression(*individual, weight * objectives),
        ]

    def losses(self, actor: Networks, seen: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {}


class Pcma(PreferenceActor):
    """Adds the learned planner."""

    def prepare(self, actor: Networks, batch: Batch) -> Batch:
        prepared = super().prepare(actor, batch)
        seen = with_identity(actor, batch["seen"])
        alpha = self._forward.concentrations(actor, seen, batch["team_preference"])
        prepared["old_plan_log"] = dirichlet_log_density(alpha, batch["proposed"])
        prepared["team_advantage"] = shared_actor.standardised(
            prepared["team_advantage"], batch["shares"]
        )
        return prepared

    def losses(self, actor: Networks, seen: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Under SAME, agents act on the mean of their draws, so there is no diversity to pay."""
        settings = self.settings
        alpha = self._forward.concentrations(actor, seen, batch["team_preference"])
        bonus = 0 if settings.planner == "same" else settings.diversity_weight
        return {"planner_loss": self._backend.planner_loss(alpha, batch, settings.clip, bonus)}


PLANNERS = {"learned": Pcma, "same": Pcma, "random": PreferenceActor}
