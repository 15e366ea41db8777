"""The settings of the `td3` learner."""

from typing import Annotated, ClassVar, Self

from pydantic import Field

from maple_evo.archive.policy import Architecture
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.settings import Count, Number, Positive, Share
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.learner import Block, Learner, LearnerSettings


class Td3Settings(LearnerSettings):
    """Decentralised TD3, with a Gumbel-softmax for discrete actions"""

    off_policy: ClassVar[bool] = True

    name: str = "td3"
    hidden: tuple[Count, ...] = (64, 64)
    """The actor's tanh layers."""
    critic_hidden: tuple[Count, ...] = (64, 64)
    """Each critic's ReLU layers."""
    lr: Positive = 1e-3
    """Adam's step size."""
    gamma: Share = 0.95
    """The discount in training. Reported returns are never discounted."""
    n_step: Annotated[Count, Field(le=100)] = 3
    """Rewards summed before the critic's estimate takes over."""
    tau: Share = 0.02
    """How fast target networks follow."""
    batch: Count = 128
    """Transitions per update."""
    updates: Count = 150
    """Critic updates per generation."""
    policy_delay: Count = 2
    """Critic updates per actor update."""
    target_noise: Share = 0.2
    """Smoothing of a continuous target action, clipped at 2.5 times this."""
    saturation: Annotated[Number, Field(ge=0)] = 1e-3
    """A penalty on the actor's squared logits, or output before tanh, to keep its gradient."""
    replay: Count = 200_000
    """Transitions kept per block; by default fewer where they would pass 256 MB."""

    def fitted(self, spec: EnvSpec) -> Self:
        transition = 4 * (2 * spec.observation_width + 3 * spec.action_width)
        own: dict[str, float] = {"replay": min(self.replay, 256_000_000 // transition)}
        if not spec.native and any(role.actions.kind == "discrete" for role in spec.roles):
            own["saturation"] = 0.02  # logits stay near each other, where variants can cross them
        return self.model_copy(update={k: own[k] for k in own.keys() - self.model_fields_set})

    def architecture(self, spec: EnvSpec, role: int) -> Architecture:
        own = spec.roles[role]
        sizes = (own.observation_size, *self.hidden, own.actions.size)
        return Architecture(sizes=sizes, discrete=own.actions.kind == "discrete")

    def footprint(self, spec: EnvSpec, block: Block) -> int:
        actor = self.architecture(spec, block.role)
        seen, done = actor.sizes[0], actor.sizes[-1]
        critic = Architecture(sizes=(seen + done, *self.critic_hidden, 1))
        transition = 2 * seen + 3 * done + len(spec.objectives) + 1
        networks = 6 * (actor.size + 2 * critic.size)
        activations = 4 * self.batch * (sum(actor.sizes) + 2 * sum(critic.sizes))
        replay = (4 * self.replay + self.updates * self.batch) * transition  # checkpoints copy it
        return 4 * (replay + len(block.preferences) * (networks + activations))

    def learner(self, env: BatchedEnv, block: Block, device: str) -> Learner:
        from maple_evo.rl_inner.learners.off_policy import OffPolicyLearner
        from maple_evo.rl_inner.learners.td3 import Td3

        return OffPolicyLearner(Td3, self, env.spec, block, device)
