"""A population of whole teams, one per team preference, each trained by the same learner.

The teams learn alone. NSGA-II only chooses which of their past selves the archive keeps.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from maple_evo.archive.records import Member, Scores, Team
from maple_evo.envs.settings import Count, Weight, by_environment
from maple_evo.envs.spec import EnvSpec
from maple_evo.errors import InputError
from maple_evo.methods.anchors import AnchorSet, anchor_memory
from maple_evo.methods.inheriting import inherit
from maple_evo.methods.method import Heritage, Method, MethodSettings, Outcome
from maple_evo.methods.scale import Scale
from maple_evo.methods.survivors import Survivors, scores_memory
from maple_evo.operators import preferences
from maple_evo.pool.pool import Pool, Training
from maple_evo.rl_inner.learner import LearnerSettings
from maple_evo.seeds import Seeds


class PopulationSettings(MethodSettings, LearnerSettings):
    """A method made of this and a learner's settings takes the keys of both."""

    if TYPE_CHECKING:
        objective_weight: float
        rounds: int

    teams: Count = by_environment()
    """Team preferences, each with one learning team."""
    preference: tuple[Weight, ...] | None = None
    """A single team's weights on the objectives; by default even."""
    block: Count = 4
    """Teams trained as one stack, on one rank."""
    survivors: Count = by_environment()
    """Teams that NSGA-II keeps, and so the largest front."""
    episodes: Count = by_environment()
    """Episodes per team in each of the two rounds of selection."""

    def resolved(self, spec: EnvSpec) -> Self:
        own, given = self.fitted(spec), self.preference
        if given is not None and (len(given) != len(spec.objectives) or not any(given)):
            names = ", ".join(spec.objective_names)
            raise InputError(f"method.preference should weigh each of {names}, and not all by 0")
        if given and (self.teams or 1) > 1:
            raise InputError(f"method.preference is for one team, and teams is {self.teams}")
        teams = max(7, len(spec.objectives) + 1) if own.objective_weight and not given else 1
        own = own.with_defaults({"teams": teams, "episodes": 64 if spec.native else 2})
        if own.teams == 1 and "rounds" not in self.model_fields_set:
            own = own.model_copy(update={"rounds": 4 * own.rounds})  # or selection would dominate
        return own.with_defaults({"survivors": 6 + 2 * own.teams})

    def memory(self, spec: EnvSpec) -> int:
        teams = self.teams + 3 * self.survivors
        weights = sum(4 * self.architecture(spec, role).size for role in range(len(spec.roles)))
        learners = anchor_memory(spec, [self], self.teams, self.block)
        return learners + teams * (weights + scores_memory(spec, self.episodes))

    def steps_per_generation(self, spec: EnvSpec, length: float) -> float:
        selection = 2 * (self.teams + self.survivors) * self.episodes * length
        return selection + self.teams * len(spec.roles) * self.own_steps(length)

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return Population(self, spec, seeds)


class Population:
    def __init__(self, settings: PopulationSettings, spec: EnvSpec, seeds: Seeds) -> None:
        self.settings, self.spec = settings, spec
        weights = preferences.spread(len(spec.objectives), settings.teams)
        if settings.preference and settings.teams == 1:
            weights[0] = np.divide(settings.preference, sum(settings.preference))
        self.anchors = AnchorSet(spec, weights, [settings], settings.block, seeds)
        self.survivors = Survivors(settings.survivors, spec.has_task)
        self.scale = Scale(len(spec.objectives))
        self.plans = self.anchors.plans

    def inherit(self, pool: Pool, heritage: Heritage, seeds: Seeds) -> None:
        inherit(
            pool, heritage, self.anchors, self.survivors, self.scale, self.settings.episodes, seeds
        )

    def generation(self, pool: Pool, seeds: Seeds) -> Outcome:
        if not self.anchors.teams:
            self.anchors.start(pool, pins={})
            self.scale.probe(pool, self.anchors.teams[0], seeds)

        # Guides that only serve a task reward keep the units in which the task set them against it.
        raw = self.spec.has_task and not self.settings.objective_weight
        span = np.ones_like(self.scale.span) if raw else self.scale.span
        training, episodes = self.begin(pool, span, seeds), self.settings.episodes

        def play(teams: list[Team]) -> dict[Team, Scores]:
            scores = pool.evaluate(teams, seeds.episodes("selection", episodes, 0)).scores
            return dict(zip(teams, scores, strict=True))

        played = play(list(self.survivors.scores))  # while the teams train
        metrics = self.anchors.finish(pool, training, seeds)
        played |= play([team for team in dict.fromkeys(self.anchors.teams) if team not in played])
        self.scale.observe(list(played.values()))
        self.survivors.select(pool, played, seeds.episodes("selection", episodes, 1))
        return Outcome(self.survivors.scores, metrics)

    def begin(self, pool: Pool, scale: Any, seeds: Seeds) -> Training:
        return self.anchors.begin(pool, scale, seeds)

    def members(self) -> Iterable[Member]:
        return (m for team in (*self.anchors.teams, *self.survivors.scores) for m in team.members)

    def _parts(self) -> dict[str, Any]:
        return {"anchors": self.anchors, "survivors": self.survivors, "scale": self.scale}

    def state(self) -> dict[str, Any]:
        return {name: part.state() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])
