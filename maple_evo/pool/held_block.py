"""A block's learner on one rank: all of it, or some of its replicas."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from maple_evo.archive.checkpoint import PartFile
from maple_evo.archive.state import Tree
from maple_evo.envs.contract import BatchedEnv
from maple_evo.pool.placement import Place
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.learner import (
    Anchors,
    Block,
    LearnerSettings,
    Lesson,
    Request,
    Requesting,
    Rounds,
)
from maple_evo.rl_inner.peers import Group

Stored = Tree | PartFile | None  # a replica's state, where to read it, or none for a new one


class RankGroup(Group, Protocol):
    def close(self) -> None: ...


Join = Callable[[Place], RankGroup]


class HeldBlock:
    def __init__(
        self, settings: LearnerSettings, env: BatchedEnv, block: Block, device: str,
        numbers: range, group: Group,
    ) -> None:  # fmt: skip
        self._numbers, self._count, self._group = numbers, settings.copies, group
        blocks = [block]
        if self._count > 1:
            from maple_evo.rl_inner.learners.replicas import TakingTurns  # and so torch

            blocks = [replace(block, peers=TakingTurns(n, self._count)) for n in numbers]
        self._learners = [settings.learner(env, each, device) for each in blocks]
        self._has_cheap_steps = env.spec.has_cheap_steps
        self._waiting: Rounds | None = None  # a lesson that waits for its episodes

    def restore(self, states: Sequence[Stored]) -> None:
        for learner, state in zip(self._learners, states, strict=True):
            if state is not None:
                learner.restore(state.read() if isinstance(state, PartFile) else state)

    def save(self, paths: Sequence[Path]) -> list[PartFile]:
        pairs = zip(paths, self._learners, strict=True)
        return [PartFile.written(path, learner.state()) for path, learner in pairs]

    def anchors(self) -> Anchors:
        return self._learners[0].anchors()

    def train(self, lesson: Lesson | None) -> Anchors | Request | None:
        """Only the rank with replica 0 is given the lesson, and only it answers.

        Where steps are costly, all ranks play the episodes of a learner that can ask.
        """
        if self._count > 1:
            from maple_evo.rl_inner.learners.replicas import train_together

            given = self._group.gathered([lesson])[0]
            assert given
            taught = train_together(self._learners, self._numbers, self._count, self._group, given)
            return taught if lesson else None
        assert lesson
        (learner,) = self._learners
        if self._has_cheap_steps or not isinstance(learner, Requesting):
            return learner.train(lesson)
        rounds = self._waiting = learner.rounds(lesson)
        return _advance(lambda: next(rounds))

    def resume(self, trajectories: list[Trajectories]) -> Anchors | Request:
        rounds = self._waiting
        assert rounds
        return _advance(lambda: rounds.send(trajectories))


def _advance(step: Callable[[], Request]) -> Anchors | Request:
    """A lesson either asks for more episodes, or ends with its anchors."""
    try:
        return step()
    except StopIteration as end:
        return end.value
