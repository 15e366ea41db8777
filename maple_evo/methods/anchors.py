"""Anchors: one learning policy per role and preference."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import EVERY_ANCHOR, Member, Origin, Team
from maple_evo.archive.state import Stateful, Tree
from maple_evo.envs.spec import EnvSpec
from maple_evo.pool.blocks import Plan
from maple_evo.pool.pool import Pool
from maple_evo.pool.training import Training
from maple_evo.rl_inner.data.steps import Steps
from maple_evo.rl_inner.data.team_steps import TeamSteps
from maple_evo.rl_inner.data.trajectories import Experience
from maple_evo.rl_inner.exploring import Exploring, Steerable
from maple_evo.rl_inner.learner import DEFAULT_WIDTH, Anchors, Block, LearnerSettings, Lesson
from maple_evo.seeds import Seeds

Slot = tuple[int, int]  # names an anchor: its role, and the index k of its preference
BLOCK = 4  # separate anchors that are trained as one stack


def block_size(anchors: int, spec: EnvSpec, width: int) -> int:
    """A wide run has smaller stacks, so that more ranks hold one."""
    if width <= DEFAULT_WIDTH:
        return BLOCK
    return min(math.ceil(anchors * len(spec.roles) / (width - 1)), BLOCK)


class AnchorSet(Stateful):
    """The anchors of one role and one learner are trained in blocks, each on one rank."""

    saved = ("preferences",)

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
        self.pins: dict[int, Member] = {}  # by seat: members that every team keeps
        self._spec = spec
        self._rows: list[list[int]] = []  # each block's preferences
        self._replaced: set[Slot] = set()  # whose learners have yet to take new weights
        self._pin({})
        for role in range(len(spec.roles)):
            for turn, learner in enumerate(learners):
                taught = range(turn, len(preferences), len(learners))  # this learner's preferences
                for first in range(0, len(taught), block_size):
                    rows = list(taught[first : first + block_size])
                    block = Block(role, preferences[rows], seeds.integer("block", len(self.plans)))
                    self.plans.append(Plan(learner, block))
                    self._rows.append(rows)

    @property
    def slots(self) -> list[Slot]:
        """A role whose seats are all pinned has nothing to learn."""
        return [(role, k) for role in self._first_free_seat for k in range(len(self.preferences))]

    def _pin(self, pins: Mapping[int, Member]) -> None:
        self.pins = dict(pins)
        first_seats: dict[int, int] = {}
        for seat, role in enumerate(self._spec.seat_roles):
            if seat not in pins:
                first_seats.setdefault(role, seat)
        self._first_free_seat = dict(sorted(first_seats.items()))  # by role, if it has one

    def policy(self, slot: Slot) -> str:
        role, k = slot
        return self.teams[k].members[self._first_free_seat[role]].policy

    def members(self) -> list[Member]:
        return list(dict.fromkeys(member for team in self.teams for member in team.members))

    def free(self, team: Team, role: int) -> list[Member]:
        """Those in the role's seats that are not pinned."""
        return [m for n, m in enumerate(team.members) if m.role == role and n not in self.pins]

    def seated(self, lineup: Iterable[Member]) -> Team:
        """With the pinned members in their seats."""
        return Team(tuple(self.pins.get(seat, member) for seat, member in enumerate(lineup)))

    @property
    def steerable(self) -> Steerable:
        return Steerable(self.teams, self.preferences, self.pins)

    def with_policy(self, team: Team, old: str, new: str) -> Team:
        """The same agents with the same preferences, on other weights."""
        return self.seated(replace(m, policy=new) if m.policy == old else m for m in team.members)

    def start(self, pool: Pool, pins: Mapping[int, Member]) -> None:
        self._pin(pins)
        self._take(pool, pool.first_anchors(), generation=0)

    def catch_up(self, pool: Pool, generation: int) -> None:
        """Take the learners' policies as they stand, also in the middle of a lesson."""
        self._take(pool, pool.latest_anchors(), generation)

    def replace(self, slot: Slot, policy: str) -> None:
        """The learner takes these weights when it next trains."""
        role, k = slot
        team = self.teams[k].members
        self.teams[k] = self.seated(
            replace(member, policy=policy) if member.role == role else member for member in team
        )
        self._replaced.add(slot)

    def take_over(self, k: int, team: Team, policies: Mapping[str, Policy]) -> None:
        """Preference k goes on from each role's commonest policy in `team` that has its shape."""
        for role in self._first_free_seat:
            shape = policies[self.policy((role, k))].architecture
            alike = [
                m.policy for m in self.free(team, role) if policies[m.policy].architecture == shape
            ]
            if alike:
                self.replace((role, k), Counter(alike).most_common(1)[0][0])

    def begin(
        self,
        pool: Pool,
        scale: NDArray[np.float64],
        seeds: Seeds,
        experience: Sequence[Experience | TeamSteps] = (),
        number: int = 0,
        played: Mapping[Slot, Steps] | None = None,
        exploring: Exploring | None = None,
        rounds: int = 1,
        is_ahead: bool = False,
    ) -> Training:
        """Start this generation's `number`th lesson. The anchors change only in `finish`.

        With `exploring`, learners play so many `rounds` of such episodes for themselves.
        """
        lessons, policies = {}, pool.policy_store.policies
        for index, ((learner, block), rows) in enumerate(zip(self.plans, self._rows, strict=True)):
            if block.role not in self._first_free_seat:
                continue
            teams = [self.teams[k] for k in rows]
            partners = {m.policy for team in teams for m in team.members if m.role != block.role}
            partners |= {member.policy for member in self.pins.values()}
            if exploring:
                partners |= {m.policy for t in (*teams, *exploring.archived) for m in t.members}
            recorded = experience[block.role] if learner.off_policy and experience else None
            lessons[index] = Lesson(
                preferences=self.preferences[rows],
                scale=scale,
                seed=seeds.integer("train", index + number * len(self.plans)),
                experience=recorded if isinstance(recorded, Experience) else None,
                team_steps=recorded if isinstance(recorded, TeamSteps) else None,
                played=[played[block.role, k] for k in rows] if played else (),
                teams=teams,
                numbers=rows,
                pinned=tuple(self.pins),
                partners={name: policies[name] for name in partners},
                replacements={
                    place: policies[self.policy((block.role, k))]
                    for place, k in enumerate(rows)
                    if (block.role, k) in self._replaced
                },
                exploring=exploring,
                rounds=rounds,
            )
        return pool.begin(lessons, is_ahead)

    def finish(self, pool: Pool, training: Training, seeds: Seeds) -> dict[str, float]:
        """-> the learners' metrics, averaged over the blocks that report each."""
        trained = pool.finish(training)
        self._take(pool, trained, seeds.generation)
        self._replaced.clear()
        reports = [block.metrics for block in trained.values()]
        names = dict.fromkeys(name for report in reports for name in report)
        return {name: float(np.mean([r[name] for r in reports if name in r])) for name in names}

    def _take(self, pool: Pool, blocks: Mapping[int, Anchors], generation: int) -> None:
        """Store the blocks' policies, and seat their members in the intact teams."""
        waiting = {}  # by slot: the members that have no seat yet
        for index, block in blocks.items():
            role, rows = self.plans[index].block.role, self._rows[index]
            if role not in self._first_free_seat:
                continue
            for k, members, policy in zip(rows, block.members, block.policies, strict=True):
                parent, since = self._descent(pool, (role, k), generation)
                anchor = EVERY_ANCHOR if policy.architecture.steered_by else k
                pool.policy_store.add(policy, Origin("anchor", anchor, generation, parent, since))
                waiting[role, k] = iter(members)
        self.teams = [
            self.seated(
                next(waiting[role, k]) if role in self._first_free_seat else self.pins[seat]
                for seat, role in enumerate(self._spec.seat_roles)
            )
            for k in range(len(self.preferences))
        ]

    def _descent(self, pool: Pool, slot: Slot, generation: int) -> tuple[str, int]:
        """-> whose weights the anchor last took, and when"""
        if not self.teams:
            return "", 0
        if slot in self._replaced:
            return self.policy(slot), generation
        before = pool.policy_store.origins[self.policy(slot)]
        return before.parent, before.since

    def state(self) -> Tree:
        return super().state() | {
            "teams": [asdict(team) for team in self.teams],
            "replaced": sorted(self._replaced),
            "pins": [[seat, asdict(member)] for seat, member in self.pins.items()],
        }

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self.teams = [Team.restored(team) for team in state["teams"]]
        self._replaced = {(role, k) for role, k in state["replaced"]}
        self._pin({seat: Member.restored(member) for seat, member in state["pins"]})
