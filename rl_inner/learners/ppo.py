"""PPO on one scalar reward per agent, with a local critic (IPPO) or a central one (MAPPO)."""

from torch import Tensor

from maple_evo.rl_inner.learners.batches import Batch, Course
from maple_evo.rl_inner.learners.on_policy_loop import OnPolicyContext
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.rewards import ppo_rewards
from maple_evo.rl_inner.settings.on_policy import PpoSettings
from maple_evo.rl_inner.tensors.actors import Forward
from maple_evo.rl_inner.tensors.networks import Networks


class Ppo:
    def __init__(self, settings: PpoSettings, context: OnPolicyContext) -> None:
        self._settings = settings
        self._forward = Forward(context.architecture)
        if settings.central:
            self._view, inputs, outputs = "joint", context.joint, context.agents
        else:
            self._view, inputs, outputs = "local", context.local, 1
        self.critics = {"critic": context.critic(inputs, *settings.critic_hidden, outputs)}

    def prepare(self, actor: Networks, batch: Batch) -> Batch:
        settings = self._settings
        advantage, target = self.critics["critic"].estimate(
            batch[self._view], batch[f"next_{self._view}"], ppo_rewards(batch, settings),
            Course.of_agents(batch), settings.gamma, settings.gae,
        )  # fmt: skip
        return {"advantage": advantage, "target": target}

    def logits(self, actor: Networks, seen: Tensor, batch: Batch) -> Tensor:
        return self._forward.logits(actor, seen)

    def regressions(self, batch: Batch) -> list[Regression]:
        critic, weight = self.critics["critic"], self._settings.value_weight
        return [critic.regression(batch[self._view], batch["target"], batch["acted"], weight)]

    def losses(self, actor: Networks, seen: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {}
