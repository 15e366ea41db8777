"""What one rank holds and can be asked to do."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec

import numpy as np

from maple_evo.archive.checkpoint import PartFile
from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.fingerprint import Fingerprint, spec_difference
from maple_evo.envs.guard import Guarded
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError, EnvSpec
from maple_evo.pool.held_block import HeldBlock, Join, RankGroup, Stored
from maple_evo.pool.placement import Place
from maple_evo.rl_inner.data.team_steps import TeamSteps, preferences_of, team_steps
from maple_evo.rl_inner.data.trajectories import Experience, Trajectories
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson, Request
from maple_evo.rl_inner.peers import Group, OneRank
from maple_evo.rl_inner.rollout import Match, play

P = ParamSpec("P")
# What is recorded of episodes. `steps` is experience with whole steps, and `team` is TeamSteps.
Keep = Literal["", "experience", "steps", "team", "trajectories"]


class Call(NamedTuple):
    """A method of Worker with its arguments, for a rank to run."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]

    @classmethod
    def of(
        cls, method: Callable[Concatenate["Worker", P], Any], *args: P.args, **kwargs: P.kwargs
    ) -> "Call":
        """A type checker holds the arguments, which are positional, to the method's."""
        assert not kwargs
        return cls(method, args)


class Stretch(NamedTuple):
    """Consecutive episodes of a batch, as one rank played them."""

    scores: Scores
    recorded: list[Any]  # their trajectories, or each role's experience, if either is kept
    retries: int
    fault: str  # the message of the last, if there was any


class Worker:
    def __init__(self, rank: int = 0, join: Join | None = None) -> None:
        """`join` connects it to the other ranks that hold a block's replicas."""
        self._rank, self._join = rank, join
        self._env: BatchedEnv | None = None
        self._policies: dict[str, Policy] = {}
        self._blocks: dict[int, HeldBlock] = {}
        self._groups: list[RankGroup] = []
        self._trusts_gpu = rank == 0  # whose launch has checked it

    @property
    def env(self) -> BatchedEnv:
        assert self._env is not None, "start comes first"
        return self._env

    def _env_on(self, device: str) -> BatchedEnv:
        if device == "cuda" and not self._trusts_gpu:
            from maple_evo.rl_inner.learners.gpu_check import check_against_cpu  # and so torch

            check_against_cpu(self.env)
            self._trusts_gpu = True
        return self.env.on(device)

    def do(self, calls: Sequence[Call]) -> list[tuple[Any, float]]:
        """-> each call's result, and the seconds that it took"""
        results = []
        for method, arguments in calls:
            began = time.perf_counter()
            results.append((method(self, *arguments), time.perf_counter() - began))
        return results

    def start(
        self,
        settings: EnvSettings,
        folder: Path,
        path: Sequence[str] = (),
        like: EnvSpec | None = None,
    ) -> None:
        """`path` is rank 0's import path, on which it found any learner of the user's."""
        sys.path[:0] = [place for place in path if place not in sys.path]
        self.close()
        self._env = build_env(settings, folder, self._rank, like)

    def check_same(self, spec: EnvSpec, fingerprint: Fingerprint | None) -> None:
        """Refuse an environment that is not rank 0's."""
        difference = spec_difference(spec, self.env.spec)
        if fingerprint and not difference:
            difference = fingerprint.difference(self.env)
        if difference:
            raise EnvError(
                f"env: {spec.name} is not the same on rank {self._rank} as on rank 0: "
                f"{difference}. Give all ranks the same code and files. If it iterates over a set, "
                "sort that, or set PYTHONHASHSEED"
            )

    def build(
        self, index: int, settings: LearnerSettings, block: Block, device: str, place: Place,
        states: Sequence[Stored],
    ) -> None:  # fmt: skip
        group: Group = OneRank()
        if len(place.ranks) > 1:
            assert self._join
            group = self._join(place)
            self._groups.append(group)
        numbers = place.numbers(self._rank)
        held = HeldBlock(settings, self._env_on(device), block, device, numbers, group)
        held.restore(states)
        self._blocks[index] = held

    def anchors(self, index: int) -> Anchors:
        return self._blocks[index].anchors()

    def train(self, index: int, lesson: Lesson | None) -> Anchors | Request | None:
        return self._blocks[index].train(lesson)

    def resume(self, index: int, trajectories: list[Trajectories]) -> Anchors | Request:
        return self._blocks[index].resume(trajectories)

    def save(self, index: int, paths: Sequence[Path]) -> list[PartFile]:
        return self._blocks[index].save(paths)

    def play(
        self,
        new: list[Policy],
        stale: set[str],
        matches: list[Match],
        keep: Keep,
        pinned: Sequence[int],
        device: str,
    ) -> Stretch:
        for name in stale:
            del self._policies[name]
        self._policies.update({policy.id: policy for policy in new})
        guard = self.env.guard if isinstance(self.env, Guarded) else None
        retries_before = guard.retries if guard else 0
        played = play(self._env_on(device), matches, self._policies, bool(keep))
        scores, recorded = Scores.pooled(played.scores), list[Any](played.trajectories)
        if keep in ("experience", "steps"):
            recorded = self._experience(played.trajectories, matches, pinned, keep == "steps")
        elif keep == "team":
            recorded = self._team_steps(played.trajectories, matches, pinned)
        if not guard:
            return Stretch(scores, recorded, 0, "")
        retries = guard.retries - retries_before
        return Stretch(
            scores, recorded, retries, guard.last_fault if retries or scores.failures else ""
        )

    def _experience(
        self,
        trajectories: list[Trajectories],
        matches: list[Match],
        pinned: Sequence[int],
        whole_steps: bool,
    ) -> list[Experience]:
        """One per role."""
        spec = self.env.spec
        trajectories = (
            [Trajectories.joined(trajectories)] if spec.has_fixed_horizon else trajectories
        )
        labels = np.vstack([np.full((len(m.seeds), len(spec.seats)), m.anchors) for m in matches])
        ends = np.cumsum([len(played.acted) for played in trajectories])
        labelled = list(zip(trajectories, np.split(labels, ends[:-1]), strict=True))
        return [
            Experience.joined(
                [played.experience(spec, role, pinned, whole_steps, by) for played, by in labelled]
            )
            for role in range(len(spec.roles))
        ]

    def _team_steps(
        self, trajectories: list[Trajectories], matches: list[Match], pinned: Sequence[int]
    ) -> list[TeamSteps]:
        """One per role."""
        spec = self.env.spec
        teams, episodes = [m.team for m in matches], [len(m.seeds) for m in matches]
        preferences = preferences_of(teams, episodes, len(spec.objectives))
        roles = range(len(spec.roles))
        return [team_steps(trajectories, spec, role, pinned, preferences) for role in roles]

    def close(self) -> None:
        while self._groups:
            self._groups.pop().close()
        if self._env is not None:
            self._env.close()
            self._env = None
