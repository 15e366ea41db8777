"""What the settings of our own learners share."""

import pkgutil
from typing import ClassVar, Self

from maple_evo.archive.perception import Perception
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.settings import by_environment
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.rl_inner.learner import Block, Learner, LearnerSettings
from maple_evo.rl_inner.settings.perception import perception_of

BUILDERS = "maple_evo.rl_inner.learners.build"


class BuiltInSettings(LearnerSettings):
    builder: ClassVar[str]  # a function in BUILDERS, which imports torch, and so is only named here
    can_perceive: ClassVar[bool] = False

    memory: bool = False
    """Policies remember an episode, in a GRU."""
    convolve: bool = by_environment()
    """Images and grids go through convolutions; by default if the learner can train them."""

    def fitted(self, spec: EnvSpec) -> Self:
        for key in ("memory", "convolve"):
            if getattr(self, key) and not self.can_perceive:
                raise EnvError(
                    f"`{key}: true` needs maple's default learner (td3 alone, shared, with "
                    "`credit: team`), or ippo, mappo or pcma as the method or as maple's learner, "
                    "or momappo or mo-aim"
                )
        has_images = any(part.image_shape for role in spec.roles for part in role.observation)
        chosen = self.with_defaults({"convolve": has_images and self.can_perceive})
        return LearnerSettings.fitted(chosen, spec)

    @property
    def perceives(self) -> bool:
        return self.memory or self.convolve

    def perception(self, spec: EnvSpec, role: int) -> Perception | None:
        return perception_of(spec.roles[role], self.memory, self.convolve)

    def learner(self, env: BatchedEnv, block: Block, device: str) -> Learner:
        return pkgutil.resolve_name(f"{BUILDERS}:{self.builder}")(self, env, block, device)
