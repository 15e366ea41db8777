"""The settings of the `td3` learner."""

from typing import Any

from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.settings import Share
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import Block, Learner
from maple_evo.rl_inner.off_policy import OffPolicySettings


class Td3Settings(OffPolicySettings):
    """Decentralised TD3, with a Gumbel-softmax for discrete actions"""

    name: str = "td3"
    target_noise: Share = 0.2
    """Smoothing of a continuous target action, clipped at 2.5 times this."""

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        own = super()._defaults(spec)
        if not spec.native and any(role.actions.kind == "discrete" for role in spec.roles):
            own["saturation"] = 0.02  # logits stay near each other, where variants can cross them
        return own

    def learner(self, env: BatchedEnv, block: Block, device: str) -> Learner:
        from maple_evo.rl_inner.learners.off_policy import OffPolicyLearner
        from maple_evo.rl_inner.learners.td3 import Td3
        from maple_evo.rl_inner.replay import OwnMemory

        return OffPolicyLearner(Td3, OwnMemory, self, env.spec, block, device)
