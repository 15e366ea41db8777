"""Anchors: one learning policy per role and preference."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator, SerializeAsAny, TypeAdapter, ValidationInfo

from maple_evo.archive.records import Member, Origin, Team
from maple_evo.envs.spec import EnvSpec
from maple_evo.operators import assembly
from maple_evo.pool.pool import Plan, Pool
from maple_evo.registry import LEARNERS, choose
from maple_evo.rl_inner.experience import Experience
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson
from maple_evo.seeds import Seeds

Slot = tuple[int, int]  # role, preference


def _one_learner(given: Any, info: ValidationInfo) -> LearnerSettings:
    return choose(given, info, LEARNERS, LearnerSettings)  # type: ignore[type-abstract]


def _learners(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, list | tuple):
        return _one_learner(given, info)
    if not given:
        raise ValueError("should name at least one learner")
    mix = TypeAdapter(tuple[Annotated[Any, PlainValidator(_one_learner)], ...])
    learners = mix.validate_python(given, context=info.context)
    return learners if len(learners) > 1 else learners[0]


# One learner, or several that take the anchors in turn.
Learners = Annotated[SerializeAsAny[Any], PlainValidator(_learners)]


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
        self.members: dict[Slot, Member] = {}
        self.plans: list[Plan] = []
        self._spec = spec
        self._blocks: list[list[Slot]] = []
        self._replaced: set[Slot] = set()
        for role in range(len(spec.roles)):
            for turn, learner in enumerate(learners):
                own = range(turn, len(preferences), len(learners))
                for first in range(0, len(own), block_size):
                    rows = list(own[first : first + block_size])
                    block = Block(role, preferences[rows], seeds.integer("block", len(self.plans)))
                    self.plans.append(Plan(learner, block))
                    self._blocks.append([(role, k) for k in rows])

    def teams(self) -> list[Team]:
        """The intact team of each preference."""
        roles, count = range(len(self._spec.roles)), len(self.preferences)
        anchors = [[self.members[role, k] for k in range(count)] for role in roles]
        return [Team(lineup) for lineup in assembly.intact(anchors, self._spec.seat_roles)]

    def start(self, pool: Pool) -> None:
        self._take(pool, pool.anchors(), generation=0)

    def replace(self, slot: Slot, member: Member) -> None:
        """The learner takes the member's weights when it next trains."""
        self.members[slot] = member
        self._replaced.add(slot)

    def train(
        self, pool: Pool, experience: Sequence[Experience], scale: NDArray[np.float64], seeds: Seeds
    ) -> dict[str, float]:
        """-> the learners' metrics, averaged over the blocks that report each."""
        lessons = []
        for index, slots in enumerate(self._blocks):
            replacements = {
                place: pool.library.policies[self.members[slot].policy]
                for place, slot in enumerate(slots)
                if slot in self._replaced
            }
            role, seed = slots[0][0], seeds.integer("train", index)
            lessons.append(Lesson(experience[role], scale, seed, replacements))
        self._replaced.clear()
        trained = pool.train(lessons)
        self._take(pool, trained, seeds.generation)
        names = dict.fromkeys(name for block in trained for name in block.metrics)
        return {
            name: float(np.mean([b.metrics[name] for b in trained if name in b.metrics]))
            for name in names
        }

    def _take(self, pool: Pool, blocks: Sequence[Anchors], generation: int) -> None:
        for slots, block in zip(self._blocks, blocks, strict=True):
            for slot, member, policy in zip(slots, block.members, block.policies, strict=True):
                parent = self.members[slot].policy if slot in self.members else ""
                pool.library.add(policy, Origin("anchor", slot[1], generation, parent))
                self.members[slot] = member

    def state(self) -> dict[str, Any]:
        return {
            "members": [[slot, asdict(member)] for slot, member in self.members.items()],
            "replaced": sorted(self._replaced),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.members = {(role, k): Member.restored(m) for (role, k), m in state["members"]}
        self._replaced = {(role, k) for role, k in state["replaced"]}
