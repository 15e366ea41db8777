"""The settings of the `maple` method."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from maple_evo.envs.settings import Count, Number, Settings, Share, Whole
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.methods.anchors import Learners
from maple_evo.methods.method import Method, MethodSettings
from maple_evo.methods.variants import CemSettings
from maple_evo.rl_inner.learner import Block, LearnerSettings
from maple_evo.seeds import Seeds

# Defaults for a native task, and for any other environment, whose steps cost 100 times more.
SIZES = {
    "variants": (4, 2),
    "mixes": (12, 4),
    "children": (24, 6),
    "survivors": (32, 12),
    "episodes": (32, 2),
    "exploration": (128, 16),
}


class RefreshSettings(Settings):
    every: Whole = 10
    """Generations between challenges to the anchors; 0 for none."""
    confidence: Annotated[Number, Field(ge=0.5, lt=1)] = 0.99
    """How sure it must be that a challenger is better."""


class MapleSettings(MethodSettings):
    """Anchors, CEM variants, team assembly and NSGA-II (Dixit and Tumer 2026)"""

    name: str = "maple"
    learner: Learners = "td3"
    """A name, a mapping with `name` and its settings, or a list that takes the anchors in turn."""
    anchors: Count | None = None
    """Preferences, each with one learning policy per role."""
    block: Count = 4
    """Anchors trained as one stack, on one rank."""
    variants: Whole | None = None
    """CEM samples per anchor and generation; 0 for no CEM."""
    mixes: Whole | None = None
    """Teams per generation that mix two anchors."""
    children: Whole | None = None
    """Teams per generation that vary the survivors."""
    survivors: Count | None = None
    """Teams that NSGA-II keeps, and so the largest front."""
    episodes: Count | None = None
    """Episodes per candidate team."""
    exploration: Count | None = None
    """Noisy episodes per generation for the learners."""
    noise: Share = 0.3
    """The standard deviation of their action noise, where actions span -1 to 1."""
    cem: CemSettings = CemSettings()
    refresh: RefreshSettings = RefreshSettings()

    @property
    def learners(self) -> tuple[LearnerSettings, ...]:
        return self.learner if isinstance(self.learner, tuple) else (self.learner,)

    def size(self, name: str) -> int:
        """A setting that `resolved` has filled in."""
        return int(getattr(self, name))

    def resolved(self, spec: EnvSpec) -> Self:
        objectives = len(spec.objectives)
        if self.anchors is not None and self.anchors < objectives:
            raise InputError(
                f"method.anchors is {self.anchors}, fewer than the {objectives} objectives"
            )
        defaults = {name: sizes[0 if spec.native else 1] for name, sizes in SIZES.items()}
        defaults["anchors"] = max(7, objectives + 1)
        return self.model_copy(
            update={k: v for k, v in defaults.items() if getattr(self, k) is None}
        )

    def memory(self, spec: EnvSpec) -> int:
        anchors, seats, objectives = self.size("anchors"), len(spec.seats), len(spec.objectives)
        variants, survivors = anchors * self.size("variants"), self.size("survivors")
        blocks = -(-anchors // self.block)
        stacked = np.broadcast_to(0.0, (min(self.block, anchors, 2**40), objectives))
        total = 0
        for role in range(len(spec.roles)):
            total += blocks * max(
                own.memory(spec, Block(role, stacked, 0)) for own in self.learners
            )
            weights = 4 * max(own.architecture(spec, role).size for own in self.learners)
            total += weights * (8 * anchors + 5 * variants + 3 * survivors)
        teams = anchors + variants * len(spec.roles) + self.size("mixes") + self.size("children")
        episode = 8 * (objectives + 2)
        total += (teams + 3 * survivors) * (2000 + 8 * seats + 3 * episode * self.size("episodes"))
        transition = 4 * (2 * spec.observation_width + spec.action_width + objectives)
        return total + 4 * self.size("exploration") * (spec.horizon or 100) * seats * transition

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        from maple_evo.methods.maple import Maple

        return Maple(self, spec, seeds)
