"""Malthusian RL (Leibo et al. 2019), with one weighting of the objectives for each species."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from maple_evo.archive.records import Scores, Team
from maple_evo.envs.settings import Count
from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.baselines.islands import Islands, IslandSettings, Kinds
from maple_evo.methods.method import Method
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.rl_inner.data.steps import dealt, flatten
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.settings.on_policy import IppoSettings
from maple_evo.seeds import Seeds


class MrlLearner(IppoSettings):
    learns_std: ClassVar[bool] = False  # the method plays the episodes, with a fixed `std`
    can_perceive: ClassVar[bool] = False  # and deals their moves out, so that no episode is whole

    @property
    def learns_alone(self) -> bool:
        """Whether a species needs nothing from the steps of the others."""
        return not (self.embedding or self.task_weight or self.objective_weight)


class _IslandBatches(MrlLearner):
    """For the estimate of memory: a batch is made of the islands' episodes."""

    species: int
    islands: int  # with the one that each species has alone

    def recorded_steps(self, length: float) -> float:
        return self.islands * math.ceil(self.steps * self.species / self.islands / length) * length

    def batch_steps(self, length: float) -> float:
        recorded = self.recorded_steps(length)
        return recorded / self.species if self.learns_alone else recorded


class MrlMethod(IslandSettings):
    """Species that learn by PPO on islands, and move to where they thrive (Leibo et al. 2019)"""

    learners_play: ClassVar[bool] = False

    name: str = "mrl"
    learner: MrlLearner
    places: Count = 12
    """Islands."""

    @property
    def lessons(self) -> int:
        return self.learner.rounds

    def new_teams(self, spec: EnvSpec) -> int:
        return self.teams + self.places

    def recorded_steps(self, length: float) -> float:
        return self._learner_to_estimate().recorded_steps(length)

    def _learner_to_estimate(self) -> _IslandBatches:
        islands = self.places + self.teams
        return _IslandBatches(**dict(self.learner), species=self.teams, islands=islands)

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return Mrl(self, spec, seeds)


class Mrl(Islands):
    settings: MrlMethod

    def _team(self, kinds: Kinds) -> Team:
        return Team(tuple(self.anchors.teams[k].members[seat] for seat, k in enumerate(kinds)))

    def lesson(self, pool: Pool, seeds: Seeds, number: int) -> Training:
        """Each species learns from its own seats on every island, and on one that it has alone."""
        settings, rng, seats = self.settings, seeds.rng("islands", number), len(self.spec.seats)
        lineups = [self.draw(place, rng) for place in range(settings.places)]
        lineups += [[kind] * seats for kind in range(settings.teams)]
        length = self.episode_length(settings.learner.steps)
        count = math.ceil(settings.learner.steps * settings.teams / len(lineups) / length)
        free = ~np.isin(np.arange(seats), list(self.anchors.pins))
        continuous = [self.spec.role_of(seat).actions.kind == "box" for seat in range(seats)]
        noise = np.where(free & continuous, settings.learner.std, 0.0)
        exploration = Exploration(noise[:, None], free)
        episodes = seeds.episodes("training", len(lineups) * count, number).reshape(-1, count)
        teams = zip(map(self._team, lineups), episodes, strict=True)
        matches = [Match(team, team_seeds, exploration) for team, team_seeds in teams]
        recorded = pool.play(matches, "trajectories").trajectories()
        if self.spec.has_fixed_horizon:
            recorded = [Trajectories.joined(recorded)]
        steps = flatten(recorded)

        ends = np.flatnonzero(steps.last)
        episode = np.searchsorted(ends, np.arange(len(steps.last)))  # each step's, by number
        kinds, played = np.repeat(lineups, count, axis=0)[episode], {}
        for role, kind in self.anchors.slots:
            of_role = np.array(self.spec.seat_roles) == role
            of_species = (kinds == kind) & free & of_role  # [steps, seats]
            if settings.learner.learns_alone:  # then no time is spent on the other species' seats
                played[role, kind] = dealt(steps, of_species, np.flatnonzero(of_role))
            else:
                played[role, kind] = steps._replace(acted=steps.acted & of_species)
        return self.anchors.begin(pool, self.units, seeds, number=number, played=played)

    def _lineups(self, seeds: Seeds) -> list[Kinds]:
        rng = seeds.rng("candidates")
        return [self.draw(place, rng) for place in range(self.settings.places)]

    def others(self, pool: Pool, seeds: Seeds) -> list[Team]:
        return list(map(self._team, self._lineups(seeds)))

    def review(self, pool: Pool, played: Mapping[Team, Scores], seeds: Seeds) -> None:
        lineups = enumerate(self._lineups(seeds))
        self.reallocate([(place, kinds, played[self._team(kinds)]) for place, kinds in lineups])
