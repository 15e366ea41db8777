"""The settings of the `maple` method."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, SerializeAsAny, ValidationInfo, model_validator

from maple_evo.envs.settings import Count, Number, Settings, Share, Whole, by_environment
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.methods.anchors import BLOCK, block_size
from maple_evo.methods.choice import Learners, choose_learners
from maple_evo.methods.maple.presets import (
    can_scout,
    gpu_defaults,
    has_discrete_cem,
    preset_defaults,
)
from maple_evo.methods.method import MethodSettings, Tuning
from maple_evo.methods.variants import CemSettings
from maple_evo.pool.worker import Keep
from maple_evo.rl_inner.learner import DEFAULT_WIDTH, LearnerSettings
from maple_evo.rl_inner.settings.td3_settings import Td3Settings
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings
from maple_evo.seeds import MAX_EPISODES

# A discrete choice changes only when its logits cross, so small variants would repeat their anchor.
DISCRETE_CEM = {"sigma": 0.08, "sigma_end": 0.05}

MOST_EXPLORERS = 512


class RefreshSettings(Settings):
    every: Whole = by_environment()
    """Generations between those in which the archive refreshes the anchors; 0 for never."""
    confidence: Annotated[Number, Field(ge=0.5, lt=1)] = 0.99
    """How sure it must be that a challenger is better."""


def _learners(given: object, info: ValidationInfo) -> Learners:
    return choose_learners(given, info, paper=info.data.get("preset") == "paper")


def _with_memory(learner: object, memory: object) -> object:
    if isinstance(learner, LearnerSettings):
        learner = learner.model_dump(exclude_unset=True) | {"name": learner.name}
    keys = {"name": learner or "td3"} if isinstance(learner, str | None) else learner
    if not isinstance(keys, dict):
        return keys
    if keys.get("memory") not in (None, memory):
        raise ValueError("`memory` is given both here and in `learner`, with different values")
    return keys | {"memory": memory}


class MapleSettings(MethodSettings):
    """The keys and their defaults. `MapleMethod` adds what they cost, and builds the method."""

    shorthands: ClassVar[tuple[str, ...]] = ("memory",)

    name: str = "maple"
    preset: Literal["default", "paper"] = "default"
    """Whose defaults the other keys take: ours, or those of the paper's algorithm."""
    learner: Annotated[SerializeAsAny[Any], PlainValidator(_learners)] = "td3"
    """A name, a mapping with `name` and its settings, or a list that takes the anchors in turn."""
    anchors: Count = by_environment()
    """Preferences, each with one learning policy per role."""
    margin: Share = by_environment()
    """The share of each preference that is even, so that no anchor ignores an objective."""
    block: Count = by_environment()
    """Anchors trained as one stack, on one rank."""
    lessons: Count = by_environment()
    """The fewest lessons per generation, each after its own exploring episodes."""
    exploring_share: Annotated[Number, Field(ge=0, le=0.99)] = by_environment()
    """Further lessons are given until exploring has this share of a generation's steps."""
    variants: Whole = by_environment()
    """CEM samples per anchor and generation; 0 for no CEM."""
    mixes: Whole = by_environment()
    """Teams per generation that mix two anchors."""
    children: Whole = by_environment()
    """Teams per generation that vary the survivors."""
    renewals: Whole = by_environment()
    """Teams per generation that fill a line-up of the front with the latest anchors."""
    scouts: Annotated[Whole, Field(le=MAX_EPISODES)] = by_environment()
    """Steps per generation of search over scripts, where play is short and deterministic."""
    survivors: Count = by_environment()
    """Teams that NSGA-II keeps to work with."""
    episodes: Count = by_environment()
    """Episodes that each candidate team plays first."""
    candidate_steps: Whole = by_environment()
    """With `credit: team`, fewer candidates play if those episodes would pass this; 0 for all."""
    heats: Annotated[Whole, Field(le=10)] = by_environment()
    """Further rounds, each twice as long, for those that may be on the front; 0 for no race."""
    exploration: Count = by_environment()
    """Noisy episodes per lesson for the learners."""
    exploration_steps: Whole = by_environment()
    """Where episodes are short, more are played, to reach about this many steps."""
    reuse: bool = by_environment()
    """Off-policy anchors also learn from the candidates' episodes."""
    overlap: bool = by_environment()
    """Learning goes on during selection; by default in a wide run on a compiled task."""
    noise: Share = 0.3
    """Their action noise, where actions span -1 to 1, or the chance of a random discrete action."""
    archive: bool = True
    """Archived members join new teams, as children of the survivors and as the variants' hosts."""
    cem: CemSettings = CemSettings()
    refresh: RefreshSettings = RefreshSettings()

    @model_validator(mode="before")
    @classmethod
    def _give_memory_to_learners(cls, given: object) -> object:
        """`memory` is a key of every other method, so here too it may stand beside the name."""
        if not (isinstance(given, dict) and "memory" in given):
            return given
        keys = dict(given)
        memory, learners = keys.pop("memory"), keys.get("learner")
        if memory is None:  # a key that is left blank takes its default
            return keys
        if isinstance(learners, list | tuple):
            return keys | {"learner": [_with_memory(each, memory) for each in learners]}
        return keys | {"learner": _with_memory(learners, memory)}

    @classmethod
    def blocks(cls) -> dict[str, type[Settings]]:
        return {"learner": TeamTd3Settings} | super().blocks()

    @property
    def learners(self) -> tuple[LearnerSettings, ...]:
        return self.learner if isinstance(self.learner, tuple) else (self.learner,)

    @property
    def has_off_policy_learner(self) -> bool:
        """If so, MAPLE plays the episodes that it learns from. Other learners play their own."""
        return any(learner.off_policy for learner in self.learners)

    @property
    def is_shared(self) -> bool:
        """Whether a block's anchors share their networks."""
        return all(isinstance(each, Td3Settings) and each.shared for each in self.learners)

    @property
    def is_steered(self) -> bool:
        """Whether all anchors are one actor, which takes any preference."""
        return isinstance(self.learner, TeamTd3Settings)

    @property
    def record(self) -> Keep:
        """What its off-policy learners need of an episode."""
        if self.is_steered:
            return "team"
        return "steps" if self.needs_whole_steps else "experience"

    @property
    def needs_whole_steps(self) -> bool:
        """Whether a learner looks at all seats of a step, and not only at its own role's."""
        return any(learner.whole_steps for learner in self.learners)

    def resolved(self, spec: EnvSpec, tuning: Tuning) -> Self:
        objectives = len(spec.objectives)
        if self.anchors is not None and self.anchors < objectives:
            raise InputError(
                f"method.anchors is {self.anchors}, fewer than the {objectives} objectives"
            )
        learners = tuple(
            learner.where_unset(tuning(learner)).fitted(spec) for learner in self.learners
        )
        if self.scouts and not can_scout(spec, learners):
            raise InputError(
                "method.scouts needs discrete actions, and a learner without a planner, such as td3"
            )
        paper = self.preset == "paper"
        defaults = preset_defaults(paper, spec, learners)
        refresh = self.refresh.with_defaults({"every": defaults.pop("refresh")})
        update: dict[str, object] = {"refresh": refresh}
        if has_discrete_cem(spec):
            update["cem"] = self.cem.where_unset(DISCRETE_CEM)
        update["learner"] = learners if len(learners) > 1 else learners[0]
        defaults["block"] = (self.anchors or defaults["anchors"]) if self.is_shared else BLOCK
        return self.model_copy(update=update).with_defaults(defaults)

    def widened(self, spec: EnvSpec, width: int, written: Self) -> Self:
        plays_for_itself = self.is_steered and spec.has_cheap_steps
        if self.overlap and not plays_for_itself:
            raise InputError("method.overlap needs the default learner, and a compiled task")
        update: dict[str, Any] = {}
        if written.block is None and not self.is_shared:
            update["block"] = block_size(self.anchors, spec, width)
        if written.exploration is None and not spec.has_cheap_steps and width > DEFAULT_WIDTH:
            update["exploration"] = max(self.exploration, width - 1)  # an episode for each rank
        blocks = math.ceil(self.anchors / update.get("block", self.block)) * len(spec.roles)
        learners = tuple(learner.widened(spec, width, blocks) for learner in self.learners)
        update["learner"] = learners if len(learners) > 1 else learners[0]
        overlap = plays_for_itself and width > DEFAULT_WIDTH
        return self.model_copy(update=update).with_defaults({"overlap": overlap})

    def for_a_gpu(self, spec: EnvSpec, written: Self) -> Self | None:
        given = written.learners[0].model_fields_set
        sizes = self.learners[0].gpu_sizes(spec, self.anchors, given)
        if len(self.learners) > 1 or not sizes:
            return None
        own = gpu_defaults(spec) if self.is_steered else {"block": self.anchors}
        learner = self.learner.model_copy(update={k: sizes[k] for k in sizes.keys() - given})
        unset = {key: value for key, value in own.items() if getattr(written, key) is None}
        return self.model_copy(update=unset | {"learner": learner})

    def explorers(self, length: float) -> int:
        """Noisy episodes per lesson. Each costs a reset, so there is a limit."""
        most = MOST_EXPLORERS if self.is_steered else 16 * self.exploration
        return max(self.exploration, min(round(self.exploration_steps / length), most))

    def new_teams(self, spec: EnvSpec) -> int:
        trials = self.anchors * self.variants * (1 if self.is_steered else len(spec.roles))
        return self.anchors + trials + self.mixes + self.children + self.renewals

    def candidate_share(self, spec: EnvSpec, length: float) -> float:
        """Of each kind of candidate, where an episode takes `length` steps."""
        if not (self.is_steered and self.candidate_steps):
            return 1
        return min(self.candidate_steps / (self.new_teams(spec) * self.episodes * length), 1)
