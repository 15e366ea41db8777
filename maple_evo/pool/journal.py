"""The work that is done since the last checkpoint, so that a long generation survives a kill.

A generation follows from the checkpoint before it. So a resume runs it again from its start, and
takes from here whatever was already played or learned.
"""

from collections import defaultdict, deque
from dataclasses import asdict
from typing import Any

import numpy as np

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Scores
from maple_evo.archive.state import Tree
from maple_evo.pool.worker import Stretch
from maple_evo.rl_inner.data.team_steps import TeamSteps
from maple_evo.rl_inner.data.trajectories import Experience, Trajectories
from maple_evo.rl_inner.exploring import Findings
from maple_evo.rl_inner.learner import Anchors

Taught = dict[int, Anchors]  # by block
BYTES_PER_SECOND = 20e6  # episodes that make data faster than this are cheaper to play again


class Journal:
    def __init__(self) -> None:
        self._known: dict[str, dict[int, Stretch]] = defaultdict(dict)  # by batch, and start
        self._unsaved: list[tuple[str, int, Stretch]] = []
        self._lessons: list[Taught] = []  # all since the checkpoint
        self._replayed: deque[Taught] = deque()
        self.keeps_lessons = True  # until a learner has had the ranks play for it
        self.unsaved_learning = 0.0  # seconds

    def stretches(self, batch: str) -> dict[int, Stretch]:
        """Those of the batch that an earlier launch played, by their first episode."""
        return self._known.get(batch, {})

    def add_stretch(self, batch: str, start: int, stretch: Stretch, seconds: float) -> None:
        arrays = (array for part in stretch.recorded for array in _columns(part).values())
        size = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        if size < BYTES_PER_SECOND * seconds:
            self._unsaved.append((batch, start, stretch))

    def next_lesson(self) -> Taught | None:
        """What the learners gave at this point of an earlier launch, whose state they now have."""
        return self._replayed.popleft() if self._replayed else None

    def add_lesson(self, taught: Taught, seconds: float) -> None:
        if self.keeps_lessons:
            self._lessons.append(taught)
            self.unsaved_learning += seconds

    @property
    def is_replaying(self) -> bool:
        return bool(self._replayed)

    def forget_unsaved(self) -> None:
        """After a generation that was short enough to play again."""
        self._unsaved, self.unsaved_learning = [], 0.0

    def clear(self) -> None:
        """After a checkpoint."""
        self._known.clear()
        self._lessons, self.keeps_lessons = [], True
        self.forget_unsaved()

    def unsaved_episodes(self) -> Tree | None:
        """They count as saved from now on."""
        entries = [
            {
                "batch": batch,
                "start": start,
                "scores": stretch.scores.columns(),
                "recorded": [_columns(part) for part in stretch.recorded],
                "retries": stretch.retries,
                "fault": stretch.fault,
            }
            for batch, start, stretch in self._unsaved
        ]
        self._unsaved = []
        return {"stretches": entries} if entries else None

    def lessons(self) -> Tree:
        """To be saved with the blocks' states after the last of them."""
        self.unsaved_learning = 0.0
        return {"taught": list(map(plain_taught, self._lessons))}

    def restore_episodes(self, saved: Tree) -> None:
        for entry in saved["stretches"]:
            recorded = list(map(restored, entry["recorded"]))
            stretch = Stretch(Scores(**entry["scores"]), recorded, entry["retries"], entry["fault"])
            self._known[entry["batch"]][entry["start"]] = stretch

    def restore_lessons(self, saved: Tree) -> None:
        self._replayed = deque(map(restored_taught, saved["taught"]))


def restored(columns: Tree) -> Experience | TeamSteps | Trajectories:
    if "rows_left" in columns:
        return TeamSteps(**columns)
    return Experience(**columns) if "rewards" in columns else Trajectories(**columns)


def _columns(part: Experience | TeamSteps | Trajectories) -> Tree:
    return part._asdict() if isinstance(part, Trajectories) else vars(part)


def plain_taught(taught: Taught) -> list[Any]:
    return [[block, _plain(anchors)] for block, anchors in taught.items()]


def restored_taught(plain: list[Any]) -> Taught:
    return {block: _anchors(anchors) for block, anchors in plain}


def _plain(anchors: Anchors) -> Tree:
    return {
        "policies": [[p.architecture.model_dump(), p.weights] for p in anchors.policies],
        "members": [[asdict(member) for member in members] for members in anchors.members],
        "metrics": anchors.metrics,
        "env_steps": anchors.env_steps,
        "findings": anchors.findings and list(anchors.findings),
    }


def _anchors(plain: Tree) -> Anchors:
    policies = [Policy(Architecture(**shape), weights) for shape, weights in plain["policies"]]
    members = [tuple(map(Member.restored, members)) for members in plain["members"]]
    findings = Findings(*plain["findings"]) if plain["findings"] else None
    return Anchors(policies, members, plain["metrics"], plain["env_steps"], findings=findings)
