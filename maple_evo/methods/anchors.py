"""Anchors: one learning policy per role and preference."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Member, Origin, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.pool.pool import Plan, Pool
from maple_evo.rl_inner.experience import Experience
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson
from maple_evo.seeds import Seeds

Slot = tuple[int, int]  # role, preference


def with_policy(team: Team, old: str, new: str) -> Team:
    """The same agents with the same preferences, on other weights."""
    return Team(tuple(replace(m, policy=new) if m.policy == old else m for m in team.members))


def anchor_memory(
    spec: EnvSpec, learners: Sequence[LearnerSettings], count: int, block: int
) -> int:
    stacked = np.broadcast_to(0.0, (min(block, count, 2**40), len(spec.objectives)))
    return -(-count // block) * sum(
        max(own.footprint(spec, Block(role, stacked, 0)) for own in learners)
        for role in range(len(spec.roles))
    )


class AnchorSet:
    def __init__(
        self,
        spec: EnvSpec,
        preferences: NDArray[np.float64],
        learners: Sequence[LearnerSettings],
        block_size: int,
        seeds: Seeds,
    ) -> None:
        self.preferences = preferences
        self.teams: list[Team] = []  # the intact team of each preference
        self.plans: list[Plan] = []
        self.slots = [(role, k) for role in range(len(spec.roles)) for k in range(len(preferences))]
        self._spec = spec
        self._rows: list[list[int]] = []  # each block's preferences
        self._replaced: set[Slot] = set()
        for role in range(len(spec.roles)):
            for turn, learner in enumerate(learners):
                own = range(turn, len(preferences), len(learners))
                for first in range(0, len(own), block_size):
                    rows = list(own[first : first + block_size])
                    block = Block(role, preferences[rows], seeds.integer("block", len(self.plans)))
                    self.plans.append(Plan(learner, block))
                    self._rows.append(rows)

    def policy(self, slot: Slot) -> str:
        return self.teams[slot[1]].members[self._spec.seat_roles.index(slot[0])].policy

    def members(self) -> list[Member]:
        return list(dict.fromkeys(member for team in self.teams for member in team.members))

    def start(self, pool: Pool) -> None:
        self._take(pool, pool.anchors(), generation=0)

    def replace(self, slot: Slot, policy: str) -> None:
        """The learner takes these weights when it next trains."""
        self.teams[slot[1]] = with_policy(self.teams[slot[1]], self.policy(slot), policy)
        self._replaced.add(slot)

    def train(
        self,
        pool: Pool,
        scale: NDArray[np.float64],
        seeds: Seeds,
        experience: Sequence[Experience] = (),
    ) -> dict[str, float]:
        """-> the learners' metrics, averaged over the blocks that report each."""
        lessons, policies = [], pool.library.policies
        for index, ((learner, block), rows) in enumerate(zip(self.plans, self._rows, strict=True)):
            teams = [self.teams[k] for k in rows]
            partners = {m.policy for team in teams for m in team.members if m.role != block.role}
            lesson = Lesson(
                preferences=self.preferences[rows],
                scale=scale,
                seed=seeds.integer("train", index),
                experience=experience[block.role] if learner.off_policy else None,
                teams=teams,
                partners={name: policies[name] for name in partners},
                replacements={
                    place: policies[self.policy((block.role, k))]
                    for place, k in enumerate(rows)
                    if (block.role, k) in self._replaced
                },
            )
            lessons.append(lesson)
        self._replaced.clear()
        trained = pool.train(lessons)
        self._take(pool, trained, seeds.generation)
        names = dict.fromkeys(name for block in trained for name in block.metrics)
        return {
            name: float(np.mean([b.metrics[name] for b in trained if name in b.metrics]))
            for name in names
        }

    def _take(self, pool: Pool, blocks: Sequence[Anchors], generation: int) -> None:
        waiting = {}
        for plan, rows, block in zip(self.plans, self._rows, blocks, strict=True):
            for k, members, policy in zip(rows, block.members, block.policies, strict=True):
                parent = self.policy((plan.block.role, k)) if self.teams else ""
                pool.library.add(policy, Origin("anchor", k, generation, parent))
                waiting[plan.block.role, k] = iter(members)
        self.teams = [
            Team(tuple(next(waiting[role, k]) for role in self._spec.seat_roles))
            for k in range(len(self.preferences))
        ]

    def state(self) -> dict[str, Any]:
        return {
            "preferences": self.preferences,
            "teams": [asdict(team) for team in self.teams],
            "replaced": sorted(self._replaced),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.preferences = state["preferences"]
        self.teams = [Team.restored(team) for team in state["teams"]]
        self._replaced = {(role, k) for role, k in state["replaced"]}
