"""The settings of the `pcma` learner."""

from typing import Literal

from maple_evo.archive.policy import Architecture, Planner
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.settings import Count
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import Block, Learner
from maple_evo.rl_inner.ppo import OnPolicySettings, Weight


class PcmaSettings(OnPolicySettings):
    """PPO with a planner that gives each agent its own preference (Wang et al.)"""

    name: str = "pcma"
    planner: Literal["learned", "random", "same"] = "learned"
    """learned, or one of the paper's ablations: random or same."""
    planner_hidden: tuple[Count, ...] = (64,)
    """The planner's tanh layers."""
    encoder: Count = 32
    """The width of the actor's layer for the preference."""
    balance: bool = False
    """Give each objective's advantages the same spread before they are weighted."""
    diversity_weight: Weight = 0.05
    """λ1, the weight of the agents' preference diversity."""

    def architecture(self, spec: EnvSpec, role: int) -> Architecture:
        planner = Planner(
            mode=self.planner,
            objectives=len(spec.objectives),
            hidden=self.planner_hidden,
            encoder=self.encoder,
        )
        return super().architecture(spec, role).model_copy(update={"planner": planner})

    def learner(self, env: BatchedEnv, block: Block, device: str) -> Learner:
        from maple_evo.rl_inner.learners.on_policy import OnPolicyLearner
        from maple_evo.rl_inner.learners.pcma import PLANNERS

        return OnPolicyLearner(PLANNERS[self.planner], self, env, block, device)
