"""The `maple` method as a config names it: what a run will cost, and how it is built."""

import math

from maple_evo.envs.spec import EnvSpec
from maple_evo.methods.maple.generation import Maple
from maple_evo.methods.maple.scouts import may_scout, scouting_memory
from maple_evo.methods.maple.settings import MapleSettings
from maple_evo.methods.maple.steered import SteeredMaple
from maple_evo.methods.memory import (
    anchor_memory,
    combined,
    policy_memory,
    recorded_memory,
    selection_memory,
)
from maple_evo.methods.method import Method, Outlook
from maple_evo.operators.racing import ADVANCING
from maple_evo.rl_inner.learner import MemoryUse, Workload
from maple_evo.seeds import Seeds

KINDS_OF_CANDIDATE = 6  # one of each plays, however long episodes are


class MapleMethod(MapleSettings):
    """Anchors, CEM variants, team assembly and NSGA-II (Dixit and Tumer 2026)"""

    def build(self, spec: EnvSpec, seeds: Seeds) -> Method:
        return (SteeredMaple if self.is_steered else Maple)(self, spec, seeds)

    def steps_per_generation(self, spec: EnvSpec, length: float) -> float:
        teams = self.new_teams(spec)
        replayed = (teams * self.heats + self.survivors) / 2 if self.heats else 2.5 * self.survivors
        steps = (teams + replayed) * self.episodes * length * self.candidate_share(spec, length)
        if self.has_off_policy_learner:
            explored = self.lessons * self._explored_steps(spec, length)
            steps = max(steps + explored, steps / (1 - self.exploring_share))
        lesson = sum(learner.own_steps(length) for learner in self.learners) / len(self.learners)
        return steps + lesson * self.lessons * self.anchors * len(spec.roles)

    def _explored_steps(self, spec: EnvSpec, length: float) -> float:
        """For one lesson."""
        if self.is_steered and spec.has_cheap_steps:
            return self.learner.explored(self.explorers(length)) * length
        return self.explorers(length) * length

    def memory(self, spec: EnvSpec, outlook: Outlook) -> MemoryUse:
        length, teams = outlook.episode_steps, self.new_teams(spec)
        episodes = self.episodes * max(2**self.heats, 2)  # the most that one candidate plays
        # The first generation explores before it has seen how long episodes are.
        first = self.explorers(spec.horizon or math.inf) * length
        if self.is_steered:
            first = self._explored_steps(spec, length)
        explored = self._explored_steps(spec, length) if outlook.generations > 1 else first
        reused = 0.0
        if self.reuse and self.has_off_policy_learner:
            rivals = min(self.survivors, teams * (outlook.generations - 1))
            raced = 1 + sum(ADVANCING * (2 * ADVANCING) ** heat for heat in range(self.heats))
            reused = (teams * raced + rivals) * self.episodes * length
            reused *= max(self.candidate_share(spec, length), min(KINDS_OF_CANDIDATE / teams, 1))
        lessons = outlook.generations * self.lessons
        later = self.lessons * explored + reused  # candidates are learned from a generation later
        if self.exploring_share:
            later = max(later, self.steps_per_generation(spec, length))
        run_steps = self.lessons * first + (outlook.generations - 1) * later
        workload = Workload(length, lessons, min(run_steps, outlook.steps))

        variants = self.anchors * self.variants
        taught: float = self.anchors * self.lessons + 2 * variants  # a variant has a float64 offset
        tried = self.anchors + variants
        recorded = min(explored + reused, outlook.steps)
        if self.is_steered:
            taught, tried = later / explored, 1 + variants
            recorded /= 2  # its records hold each observation once, and not also as a next one
        parts = [
            anchor_memory(spec, self.learners, self.anchors, self.block, workload),
            recorded_memory(spec, recorded, self.needs_whole_steps),
            selection_memory(spec, outlook, teams, self.survivors, episodes),
        ]
        if may_scout(spec, self.scouts, outlook):
            parts.append(scouting_memory(spec, self.scouts, outlook))
            tried += self.survivors * len(spec.seats) // len(spec.roles)  # one policy for each seat
        policies = policy_memory(spec, self.learners, outlook, self.survivors, taught, tried)
        return combined(*parts, policies)
