"""A population of whole teams, one per team preference, each trained by the same learner.

The teams learn alone. NSGA-II only chooses which of their past selves the archive keeps.
"""

import math
from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.archive.state import Stateful
from maple_evo.envs.settings import STEP_LIMIT, Count, Weight, by_environment
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.methods.anchors import BLOCK, AnchorSet, block_size
from maple_evo.methods.baselines.flat_keys import FlatKeys
from maple_evo.methods.inherit import inherit
from maple_evo.methods.memory import (
    anchor_memory,
    combined,
    policy_memory,
    recorded_memory,
    selection_memory,
)
from maple_evo.methods.method import Method, Outcome, Outlook, Tuning, WarmStart
from maple_evo.methods.scale import Scale
from maple_evo.methods.survivors import Survivors
from maple_evo.methods.wind_up import wind_up
from maple_evo.operators import preferences
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.rl_inner.learner import LearnerSettings, MemoryUse, Workload
from maple_evo.seeds import Seeds


class PopulationSettings(FlatKeys):
    learners_play: ClassVar[bool] = True  # if they are on-policy, and so replicas can divide that

    teams: Count = by_environment()
    """Team preferences, each with one learning team."""
    preference: tuple[Weight, ...] | None = None
    """A single team's weights on the objectives; by default even."""
    block: Count = BLOCK
    """Teams trained as one stack, on one rank."""
    survivors: Count = by_environment()
    """Teams that NSGA-II keeps to work with."""
    episodes: Count = by_environment()
    """Episodes per team in each of the two rounds of selection."""

    def defaults(self, spec: EnvSpec) -> dict[str, object]:
        """The method's choices for its own keys or its learner's. They outrank tuning."""
        return {}

    def resolved(self, spec: EnvSpec, tuning: Tuning) -> Self:
        method = self.filled(self.defaults(spec)).filled(tuning(self.learner))
        method = method.model_copy(update={"learner": method.learner.fitted(spec)})
        if self.preference is not None:
            self._check_preference(self.preference, spec)
            method = method.with_values({"teams": 1})
        teams = max(7, len(spec.objectives) + 1) if method.weighs_objectives else 1
        episodes = 64 if spec.has_cheap_steps else 2
        method = method.with_defaults({"teams": teams, "episodes": episodes})
        if method.teams > 1:
            method = method.with_values({"preference": None})  # a tuned one is for a single team
        elif not self.is_set("rounds"):  # or selection would take most of a single team's steps
            method = method.with_values({"rounds": 4 * method.value("rounds")})
        return method.with_defaults({"survivors": 6 + 2 * method.teams})

    def widened(self, spec: EnvSpec, width: int, written: Self) -> Self:
        block = self.block if written.is_set("block") else block_size(self.teams, spec, width)
        blocks = math.ceil(self.teams / block) * len(spec.roles)
        learner = self.learner.widened(spec, width if self.learners_play else 1, blocks)
        return self.model_copy(update={"block": block, "learner": learner})

    def for_a_gpu(self, spec: EnvSpec, written: Self) -> Self | None:
        sizes = self.learner.gpu_sizes(spec, self.teams, written.learner.model_fields_set)
        if not (self.learners_play and sizes):
            return None
        sizes["block"] = self.teams
        return self.with_values({key: sizes[key] for key in sizes if not written.is_set(key)})

    def _check_preference(self, preference: tuple[float, ...], spec: EnvSpec) -> None:
        if len(preference) != len(spec.objectives) or not any(preference):
            names = ", ".join(spec.objective_names)
            raise InputError(f"method.preference should weigh each of {names}, and not all by 0")
        if self.teams is not None and self.teams > 1:
            raise InputError(f"method.preference is for one team, and teams is {self.teams}")

    @property
    def weighs_objectives(self) -> bool:
        """Whether the team's objectives, under its preference, are in the reward it learns from."""
        return self.value("objective_weight") > 0

    @property
    def lessons(self) -> int:
        """Per generation. A learner that plays for itself has all of its rounds in one."""
        return 1

    def new_teams(self, spec: EnvSpec) -> int:
        return self.teams

    def training_steps(self, length: float) -> float:
        """Roughly one team's in a generation, where an episode takes `length` steps."""
        return self.learner.own_steps(length)

    def recorded_steps(self, length: float) -> float:
        """Those that the method plays for one lesson, where learners do not play their own."""
        return 0

    def memory(self, spec: EnvSpec, outlook: Outlook) -> MemoryUse:
        length, teams = outlook.episode_steps, self.new_teams(spec)
        # The first generation counts out its episodes before it has seen how long they are.
        assumed = spec.horizon or STEP_LIMIT
        first = self.recorded_steps(assumed) * length / assumed
        later = self.recorded_steps(length) if outlook.generations > 1 else first
        lessons, learners = self.lessons, [self._learner_to_estimate()]
        run_steps = lessons * (first + (outlook.generations - 1) * later)
        workload = Workload(length, outlook.generations * lessons, min(run_steps, outlook.steps))
        return combined(
            anchor_memory(spec, learners, self.teams, self.block, workload),
            recorded_memory(spec, min(later, outlook.steps), self.learner.whole_steps),
            selection_memory(spec, outlook, teams, self.survivors, 2 * self.episodes),
            policy_memory(spec, learners, outlook, self.survivors, lessons * self.teams, teams),
        )

    def _learner_to_estimate(self) -> LearnerSettings:
        return self.learner

    def steps_per_generation(self, spec: EnvSpec, length: float) -> float:
        selection = 2 * (self.new_teams(spec) + self.survivors) * self.episodes * length
        return selection + self.teams * len(spec.roles) * self.training_steps(length)

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return Population(self, spec, seeds)


class OneTeam(PopulationSettings):
    """A single-objective baseline."""

    def defaults(self, spec: EnvSpec) -> dict[str, object]:
        return super().defaults(spec) | {"objective_weight": 0.0}


class OneTeamForATask(PopulationSettings):
    """One team where there is a task reward, and otherwise one per team preference."""

    def defaults(self, spec: EnvSpec) -> dict[str, object]:
        return super().defaults(spec) | {"objective_weight": 0.0 if spec.has_task else 1.0}


class Population(Stateful):
    saved: ClassVar[tuple[str, ...]] = ("anchors", "survivors", "scale")

    def __init__(self, settings: PopulationSettings, spec: EnvSpec, seeds: Seeds) -> None:
        self.settings, self.spec = settings, spec
        weights = preferences.spread(len(spec.objectives), settings.teams)
        if settings.preference:
            weights[0] = np.divide(settings.preference, sum(settings.preference))
        self.anchors = AnchorSet(spec, weights, [settings.learner], settings.block, seeds)
        self.survivors = Survivors(settings.survivors, spec.has_task)
        self.scale = Scale(len(spec.objectives))
        self.plans = self.anchors.plans

    def inherit(self, pool: Pool, warm_start: WarmStart, seeds: Seeds) -> None:
        episodes = self.settings.episodes
        inherit(pool, warm_start, self.anchors, self.survivors, self.scale, episodes, seeds)

    def generation(self, pool: Pool, seeds: Seeds) -> Outcome:
        if not self.anchors.teams:
            self.anchors.start(pool, pins={})
            self.scale.probe(pool, self.anchors.teams[0], seeds)

        episodes = seeds.episodes("selection", self.settings.episodes, 0)
        training = self.begin_training(pool, seeds)
        played = pool.scores(self.survivors.scores, episodes)  # while the teams train
        metrics = self.anchors.finish(pool, training, seeds)
        newcomers = [*self.anchors.teams, *self.others(pool, seeds)]
        played |= pool.scores([team for team in newcomers if team not in played], episodes)
        self.scale.observe(list(played.values()))
        self.review(pool, played, seeds)
        self.survivors.select(pool, played, seeds.episodes("selection", self.settings.episodes, 1))
        return self.survivors.outcome(metrics)

    def wind_up(self, pool: Pool, seeds: Seeds, spend_steps: bool) -> Outcome:
        self.anchors.catch_up(pool, seeds.generation)
        return wind_up(pool, self.anchors.teams, self.survivors, seeds, spend_steps)

    @property
    def units(self) -> NDArray[np.float64]:
        """[objectives]: what learners divide rewards by.

        Where the agents' rewards only shape a task reward, they stay as large as the task set them.
        """
        raw = self.spec.has_task and not self.settings.weighs_objectives
        return np.ones_like(self.scale.span) if raw else self.scale.span

    def others(self, pool: Pool, seeds: Seeds) -> list[Team]:
        """Candidates besides the teams that learn."""
        return []

    def review(self, pool: Pool, played: Mapping[Team, Scores], seeds: Seeds) -> None:
        """Sees the candidates' scores before selection."""

    def begin_training(self, pool: Pool, seeds: Seeds) -> Training:
        """All of this generation's lessons but the last are over on return."""
        training = self.lesson(pool, seeds, 0)
        for number in range(1, self.settings.lessons):
            self.anchors.finish(pool, training, seeds)
            training = self.lesson(pool, seeds, number)
        return training

    def lesson(self, pool: Pool, seeds: Seeds, number: int) -> Training:
        return self.anchors.begin(pool, self.units, seeds)

    def episode_length(self, otherwise: int) -> float:
        return self.survivors.episode_length(self.spec.horizon or otherwise)

    def members(self) -> Iterable[Member]:
        return (m for team in (*self.anchors.teams, *self.survivors.scores) for m in team.members)
