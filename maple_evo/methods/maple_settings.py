"""The settings of the `maple` method."""

from typing import Annotated, Self

from pydantic import Field

from maple_evo.envs.settings import Count, Number, Settings, Share, Whole, by_environment
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.methods.anchors import anchor_memory
from maple_evo.methods.method import Method, MethodSettings
from maple_evo.methods.survivors import scores_memory
from maple_evo.methods.variants import CemSettings
from maple_evo.registry import Learners
from maple_evo.rl_inner.learner import LearnerSettings
from maple_evo.seeds import Seeds

# Defaults for a native task, and for any other environment, whose steps cost 100 times more.
SIZES = {
    "variants": (4, 2),
    "mixes": (12, 4),
    "children": (24, 6),
    "survivors": (32, 12),
    "episodes": (32, 2),
    "exploration": (128, 16),
    "exploration_steps": (0, 2000),
    "reuse": (False, True),
    "margin": (0.0, 0.15),
}
# A discrete choice changes only when its logits cross, so small variants would repeat their anchor.
DISCRETE_CEM = {"sigma": 0.08, "sigma_end": 0.05}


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
    anchors: Count = by_environment()
    """Preferences, each with one learning policy per role."""
    margin: Share = by_environment()
    """The share of each preference that is even, so that no anchor ignores an objective."""
    block: Count = 4
    """Anchors trained as one stack, on one rank."""
    variants: Whole = by_environment()
    """CEM samples per anchor and generation; 0 for no CEM."""
    mixes: Whole = by_environment()
    """Teams per generation that mix two anchors."""
    children: Whole = by_environment()
    """Teams per generation that vary the survivors."""
    survivors: Count = by_environment()
    """Teams that NSGA-II keeps, and so the largest front."""
    episodes: Count = by_environment()
    """Episodes per candidate team."""
    exploration: Count = by_environment()
    """Noisy episodes per generation for the learners."""
    exploration_steps: Whole = by_environment()
    """Where episodes are short, more are played, to reach about this many steps."""
    reuse: bool = by_environment()
    """Off-policy anchors also learn from the candidates' episodes."""
    noise: Share = 0.3
    """Their action noise, where actions span -1 to 1, or the chance of a random discrete action."""
    archive: bool = True
    """Archived members join new teams, as children of the survivors and as the variants' hosts."""
    cem: CemSettings = CemSettings()
    refresh: RefreshSettings = RefreshSettings()

    @property
    def learners(self) -> tuple[LearnerSettings, ...]:
        return self.learner if isinstance(self.learner, tuple) else (self.learner,)

    def resolved(self, spec: EnvSpec) -> Self:
        objectives = len(spec.objectives)
        if self.anchors is not None and self.anchors < objectives:
            raise InputError(
                f"method.anchors is {self.anchors}, fewer than the {objectives} objectives"
            )
        defaults = {name: sizes[0 if spec.native else 1] for name, sizes in SIZES.items()}
        defaults["anchors"] = max(7, objectives + 1)
        update = {}
        if not spec.native and any(role.actions.kind == "discrete" for role in spec.roles):
            defaults["variants"] = 6
            update["cem"] = self.cem.model_copy(
                update={k: v for k, v in DISCRETE_CEM.items() if k not in self.cem.model_fields_set}
            )
        learners = tuple(learner.fitted(spec) for learner in self.learners)
        own = self.model_copy(
            update=update | {"learner": learners if len(learners) > 1 else learners[0]}
        )
        return own.with_defaults(defaults)

    def memory(self, spec: EnvSpec) -> int:
        anchors, survivors = self.anchors, self.survivors
        variants = anchors * self.variants
        total = anchor_memory(spec, self.learners, anchors, self.block)
        for role in range(len(spec.roles)):
            weights = 4 * max(own.architecture(spec, role).size for own in self.learners)
            total += weights * (8 * anchors + 5 * variants + 3 * survivors)
        teams = anchors + variants * len(spec.roles) + self.mixes + self.children
        total += (teams + 3 * survivors) * scores_memory(spec, self.episodes)
        step = 4 * (2 * spec.observation_width + 3 * spec.action_width + 3 * len(spec.objectives))
        recorded = self.exploration + self.reuse * (teams + survivors) * self.episodes
        return total + 4 * recorded * (spec.horizon or 100) * len(spec.seats) * step

    def explorers(self, length: float) -> int:
        """Noisy episodes per generation. Each costs a reset, so there are at most 16 times more."""
        wanted = min(round(self.exploration_steps / length), 16 * self.exploration)
        return max(self.exploration, wanted)

    def steps_per_generation(self, spec: EnvSpec, length: float) -> float:
        teams = self.anchors * (1 + self.variants * len(spec.roles)) + self.mixes + self.children
        episodes = (teams + 2.5 * self.survivors) * self.episodes
        if any(own.off_policy for own in self.learners):
            episodes += self.explorers(length)
        own = sum(own.own_steps(length) for own in self.learners) / len(self.learners)
        return episodes * length + own * self.anchors * len(spec.roles)

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        from maple_evo.methods.maple import Maple

        return Maple(self, spec, seeds)
