"""What one rank holds and can be asked to do."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.guard import Guarded
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.rl_inner.experience import Experience
from maple_evo.rl_inner.learner import Anchors, Block, Learner, LearnerSettings, Lesson
from maple_evo.rl_inner.rollout import Match, play


class Job(NamedTuple):
    rank: int
    verb: str  # a method of Worker
    arguments: tuple[Any, ...]


class Evaluated(NamedTuple):
    scores: list[Scores]  # one per team
    experience: list[Experience]  # one per role, if recorded


class Worker:
    def __init__(self, rank: int = 0) -> None:
        self._rank = rank
        self._env: BatchedEnv | None = None
        self._policies: dict[str, Policy] = {}
        self._learners: dict[int, Learner] = {}

    @property
    def env(self) -> BatchedEnv:
        assert self._env is not None, "start comes first"
        return self._env

    def do(self, jobs: Sequence[Job]) -> list[Any]:
        return [getattr(self, job.verb)(*job.arguments) for job in jobs]

    def start(self, settings: EnvSettings, folder: Path, path: Sequence[str] = ()) -> None:
        """`path` is rank 0's import path, on which it found any learner of the user's."""
        sys.path[:0] = [place for place in path if place not in sys.path]
        self._env = build_env(settings, folder, self._rank)

    def build(
        self, index: int, settings: LearnerSettings, block: Block, device: str, state: Any
    ) -> None:
        self._learners[index] = settings.learner(self.env, block, device)
        if state is not None:
            self._learners[index].restore(state)

    def anchors(self, index: int) -> Anchors:
        return self._learners[index].anchors()

    def train(self, index: int, lesson: Lesson) -> Anchors:
        return self._learners[index].train(lesson)

    def state(self, index: int) -> dict[str, Any]:
        return self._learners[index].state()

    def play(
        self, new: list[Policy], stale: set[str], matches: list[Match], record: bool
    ) -> Evaluated:
        self._policies = {k: policy for k, policy in self._policies.items() if k not in stale}
        self._policies.update({policy.id: policy for policy in new})
        spec, played = self.env.spec, play(self.env, matches, self._policies, record)
        experience = [
            Experience.joined([tape.experience(spec, role) for tape in played.tapes])
            for role in range(len(spec.roles) if record else 0)
        ]
        return Evaluated(played.scores, experience)

    def incidents(self) -> tuple[dict[str, int], str]:
        """-> what has gone wrong since the last call, by kind, and the latest fault's message."""
        if not isinstance(self._env, Guarded):
            return {}, ""
        counts = dict(self._env.guard.incidents)
        self._env.guard.incidents.clear()
        return counts, self._env.guard.last_fault

    def close(self) -> None:
        if self._env is not None:
            self._env.close()


class Ranks(Protocol):
    """Rank 0's view of all ranks. Its own worker is one of them."""

    size: int
    local: Worker

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        """-> each job's result, in the order of `jobs`."""


class OneRank:
    size = 1

    def __init__(self) -> None:
        self.local = Worker()

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        return self.local.do(jobs)
