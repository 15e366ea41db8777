"""The learner contract. A learner trains a block of anchors, and knows nothing of the method."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.archive.state import Tree
from maple_evo.envs.contract import SEED_RANGE, BatchedEnv
from maple_evo.envs.settings import Settings
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.data.normaliser import EDGES
from maple_evo.rl_inner.data.steps import Steps
from maple_evo.rl_inner.data.team_steps import TeamSteps
from maple_evo.rl_inner.data.trajectories import Experience, Trajectories
from maple_evo.rl_inner.exploring import Exploring, Findings
from maple_evo.rl_inner.peers import ALONE, Peers
from maple_evo.rl_inner.rollout import Match

TRAINING_SEEDS = SEED_RANGE  # a learner's own episodes take seeds below this, and no other use
DEFAULT_WIDTH = 4  # that of a run on up to so many cores


@dataclass(frozen=True)
class Block:
    """Anchors of one role that are trained as one stack."""

    role: int
    preferences: NDArray[np.float64]  # [anchors, objectives], to begin with
    seed: int
    peers: Peers = ALONE  # its replicas, which all begin with the same seed


@dataclass(frozen=True)
class Lesson:
    """What a block is given for one generation."""

    preferences: NDArray[np.float64]  # [anchors, objectives]; a method may move them
    scale: NDArray[np.float64]  # [objectives]; divide rewards by this before weighting them
    seed: int
    experience: Experience | None = None  # its role's, for an off-policy learner
    teams: Sequence[Team] = ()  # each anchor's intact team, for its partners of other roles
    pinned: tuple[int, ...] = ()  # seats that keep their members in those teams, whatever the role
    partners: Mapping[str, Policy] = field(default_factory=dict)  # their policies
    replacements: Mapping[int, Policy] = field(default_factory=dict)  # by place in the block
    played: Sequence[Steps] = ()  # for an on-policy learner, each anchor's batch, ready made
    numbers: Sequence[int] = ()  # what `experience.anchors` calls each of the block's anchors
    team_steps: TeamSteps | None = None  # in place of `experience`, for a steered learner
    step_limit: int | None = None  # near the budget's end, the most steps that it may take itself
    exploring: Exploring | None = None  # for a steered learner that is to play for itself
    rounds: int = 1  # of that, each with a lesson's updates

    def share(self, number: int, count: int) -> "Lesson":
        """That of one of `count` replicas: a seed of its own, and its part of the steps."""
        seed = int(np.random.default_rng([self.seed, number]).integers(2**63))
        steps = self.team_steps and self.team_steps.dealt((number + self.seed) % count, count)
        limit = self.step_limit and self.step_limit // count
        return replace(self, seed=seed, team_steps=steps, step_limit=limit)


@dataclass(frozen=True)
class Anchors:
    """A block's anchors as they stand."""

    policies: list[Policy]
    members: list[tuple[Member, ...]]  # per anchor, who takes each seat of the role
    metrics: dict[str, float] = field(default_factory=dict)
    env_steps: int = 0  # those that the learner took itself in this lesson
    cut_short: bool = False  # it left some of the lesson out, to keep within its `step_limit`
    findings: Findings | None = None  # of a lesson's `exploring`

    @classmethod
    def seated(
        cls, policies: list[Policy], preferences: NDArray[np.float64], role: int, seats: int
    ) -> "Anchors":
        """Anchors whose policy takes every seat of the role.

        A member gets its agent's number if the policy has an embedding, and its anchor's
        preference if the policy or its planner reads one.
        """
        members = []
        for policy, preference in zip(policies, preferences.tolist(), strict=True):
            given = tuple(preference) if policy.architecture.objectives else ()
            agents = [n if policy.architecture.embedding else 0 for n in range(seats)]
            members.append(tuple(Member(policy.id, role, agent, given) for agent in agents))
        return cls(policies, members)


class Learner(Protocol):
    def anchors(self) -> Anchors: ...

    def train(self, lesson: Lesson) -> Anchors: ...

    def state(self) -> Tree:
        """Everything that later training depends on: nested dicts of arrays and JSON values."""

    def restore(self, state: Tree) -> None: ...


class Request(NamedTuple):
    """Episodes that a learner wants played and recorded."""

    matches: list[Match]
    policies: Mapping[str, Policy]


Rounds = Generator[Request, list[Trajectories], Anchors]


@runtime_checkable
class Requesting(Protocol):
    """A learner that can also leave its episodes to the other ranks."""

    def rounds(self, lesson: Lesson) -> Rounds:
        """As `train`, but it yields each request, and is sent its recorded episodes in order."""


class Workload(NamedTuple):
    """How much play a block has to learn from. Steps are the environment's."""

    episode_steps: float
    lessons: float  # in the whole run
    run_steps: float  # what the method records for off-policy learners, over the whole run


class MemoryUse(NamedTuple):
    """In bytes."""

    held: float  # from one lesson to the next
    saved: float  # what a checkpoint copies
    working: float = 0  # on top of `held`, for a while
    reserved: float = 0  # the largest array that is allocated whole, however little is filled


def network_bytes(architecture: Architecture) -> int:
    return 4 * architecture.size


def normaliser_bytes(inputs: int) -> int:
    """Nearly all of it is three float64 tallies for each band."""
    return 8 * inputs * (3 * len(EDGES) + 5)


def moves_per_step(spec: EnvSpec, role: int) -> float:
    seats = spec.seat_roles.count(role)
    return seats / len(spec.seats) if spec.turn_based else seats


def move_bytes(spec: EnvSpec, role: int) -> int:
    """One agent's transition: two observations, an action, two masks, rewards and flags."""
    observation, action = spec.roles[role].observation_size, spec.roles[role].actions.size
    return 4 * (2 * observation + 3 * action + len(spec.objectives) + 3)


def team_step_bytes(spec: EnvSpec) -> int:
    """The same for all seats at once, each as wide as the widest."""
    columns = 2 * spec.observation_width + 4 * spec.action_width + 2 * len(spec.objectives) + 4
    return 4 * len(spec.seats) * columns


class LearnerSettings(Settings, ABC):
    """A learner's entry point. Importing it must not import torch; `learner` may."""

    off_policy: ClassVar[bool] = False  # learns from the method's episodes, and plays none itself
    whole_steps: ClassVar[bool] = False  # and needs the `steps` of its experience
    keeps_step_limit: ClassVar[bool] = False  # otherwise a lesson that may pass it is not given

    name: str

    def fitted(self, spec: EnvSpec) -> Self:
        """With the defaults that depend on the environment filled in."""
        return self.where_unset(self._defaults(spec))

    def _defaults(self, spec: EnvSpec) -> dict[str, Any]:
        return {}

    def widened(self, spec: EnvSpec, width: int, blocks: int) -> Self:
        """With the defaults that depend on the run's width, which so many `blocks` share."""
        return self

    def gpu_sizes(self, spec: EnvSpec, anchors: int, written: Collection[str]) -> dict[str, Any]:
        """After `fitted`: the values with which its lessons fill a GPU, if they can.

        The keys that the user has `written` will keep theirs.
        """
        return {}

    @property
    def copies(self) -> int:
        """The replicas of each block."""
        return 1

    @abstractmethod
    def architecture(self, spec: EnvSpec, role: int) -> Architecture: ...

    def footprint(self, spec: EnvSpec, block: Block) -> int:
        """Roughly the bytes that a block needs, however much it is given to learn from."""
        return len(block.preferences) * network_bytes(self.architecture(spec, block.role))

    def memory_use(self, spec: EnvSpec, block: Block, workload: Workload) -> MemoryUse:
        """The `footprint`, and whatever grows with the workload."""
        weights = len(block.preferences) * network_bytes(self.architecture(spec, block.role))
        return MemoryUse(held=self.footprint(spec, block), saved=weights)

    def own_steps(self, length: float) -> float:
        """Roughly the steps that an anchor plays in a lesson, where an episode takes `length`."""
        return 0

    def lesson_steps(self, lesson: Lesson, length: float) -> float:
        """Roughly those that a whole block plays in this lesson."""
        if lesson.played or self.off_policy:
            return 0
        return len(lesson.preferences) * self.own_steps(length)

    @abstractmethod
    def learner(self, env: BatchedEnv, block: Block, device: str) -> Learner: ...
