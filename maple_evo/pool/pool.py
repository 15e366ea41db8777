"""What methods ask of the ranks: to train, with `begin` and `finish`, and to `play`.

`evaluate`, `scores` and `held_out` play teams in ways that their scores can be compared.

Ranks decide only where work runs. An episode depends on its team and seed, a block on its own
state and lesson, and results are merged in the order in which they were asked for. Training and
play raise an OutOfStepsError if the run's budget of steps does not reach.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores, Team, blamed
from maple_evo.archive.state import Tree
from maple_evo.envs.contract import SEED_RANGE
from maple_evo.pool.batch import Batch
from maple_evo.pool.blocks import Blocks, Plan
from maple_evo.pool.held_block import Stored
from maple_evo.pool.journal import Journal, Taught
from maple_evo.pool.player import OutOfStepsError, Player
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.scheduler import Ranks
from maple_evo.pool.training import Trainer, Training
from maple_evo.pool.worker import Keep
from maple_evo.rl_inner.learner import Lesson
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.forward import Exploration


class Evaluated(NamedTuple):
    scores: list[Scores]  # one per team
    experience: list[Any]  # an Experience or TeamSteps, per role, if recorded


class Pool:
    def __init__(self, ranks: Ranks, plans: Sequence[Plan], device: str = "cpu") -> None:
        """`device` is where teams are evaluated, on every rank, so that all round alike."""
        self.policy_store, self.journal = PolicyStore(), Journal()
        self.player = Player(ranks, self.policy_store, self.journal, device)
        self.blocks = Blocks(ranks, plans)
        self.trainer = Trainer(ranks, self.blocks, self.player, self.journal)
        self.lowest = np.full(len(ranks.local.env.spec.objectives), np.inf)  # of any mean return
        self.has_chance = True  # false while no team's episodes have ever differed
        self._ranks, self._plans, self._spec = ranks, plans, ranks.local.env.spec

    @property
    def steps(self) -> int:
        """All environment steps taken through this pool."""
        return self.player.steps

    @property
    def anchor_teams(self) -> int:
        return sum(len(plan.block.preferences) for plan in self._plans if plan.block.role == 0)

    def build(self, device: str, parts: Mapping[str, Stored]) -> None:
        """The learners go on from those of a checkpoint's `parts` that there are."""
        self.blocks.build(device, parts.get)

    def first_anchors(self) -> Taught:
        """Before any lesson."""
        taught = self.journal.next_lesson() or self.blocks.anchors()
        self.journal.add_lesson(taught, seconds=0)
        return taught

    def latest_anchors(self) -> Taught:
        """After any lesson that has begun."""
        if self.trainer.ahead:
            with suppress(OutOfStepsError):
                self.finish(self.trainer.ahead)
        return self.blocks.anchors()

    def begin(self, lessons: Mapping[int, Lesson], is_ahead: bool = False) -> Training:
        """Start these blocks' lessons. Until `finish`, free ranks can evaluate.

        Lessons that are `ahead` are for the next generation to finish.
        """
        return self.trainer.begin(lessons, is_ahead)

    def finish(self, training: Training) -> Taught:
        return self.trainer.finish(training)

    def evaluate(
        self,
        teams: Sequence[Team],
        seeds: NDArray[np.int64],
        noise: float = 0,
        record: Keep = "",
        pinned: Sequence[int] = (),
        sample: bool = False,
        step_limit: int | None = None,
    ) -> Evaluated:
        """seeds: [episodes], shared by the teams, or [teams, episodes].

        `noise` and `sample` are an Exploration's. `pinned` seats do not explore, and leave no
        experience. Episodes are abandoned at the `step_limit`.
        """
        if not teams:
            return Evaluated([], [])
        looks_for_chance = not self.has_chance and seeds.ndim == 1 and not (noise or sample)
        if looks_for_chance:
            seeds = _apart(seeds, len(teams))
        by_team = np.broadcast_to(seeds, (len(teams), seeds.shape[-1]))
        free = ~np.isin(np.arange(len(teams[0].members)), pinned)
        how = (
            Exploration(noise * free[:, None], sample & free)
            if pinned
            else Exploration(noise, sample)
        )
        matches = [
            Match(team, row, how, step_limit=step_limit)
            for team, row in zip(teams, by_team, strict=True)
        ]
        if record:
            matches = [replace(m, anchors=self.policy_store.anchors(m.team)) for m in matches]
        batch = self.play(matches, record, pinned)
        scores = batch.scores()
        if seeds.ndim == 1 and self._spec.can_fail:
            scores = blamed(scores, seeds)
        if looks_for_chance:
            self.has_chance = any(team.varies for team in scores)
        self.lowest = np.min([self.lowest, *(team.mean for team in scores)], axis=0)
        return Evaluated(scores, batch.by_role())

    def scores(self, teams: Iterable[Team], seeds: NDArray[np.int64]) -> dict[Team, Scores]:
        """Each distinct team plays these episodes once."""
        distinct = list(dict.fromkeys(teams))
        return dict(zip(distinct, self.evaluate(distinct, seeds).scores, strict=True))

    def held_out(self, teams: Sequence[Team], seeds: NDArray[np.int64]) -> list[Scores]:
        """Outside the budget of steps, and without a trace in what training goes on to do."""
        if not teams:
            return []
        batch = Batch([Match(team, seeds) for team in teams], self.policy_store.policies)
        limit, self.player.step_limit = self.player.step_limit, np.inf
        try:
            self.player.play(batch, sets_pace=False)
        finally:
            self.player.step_limit = limit
        return blamed(batch.scores(), seeds)

    def play(self, matches: Sequence[Match], keep: Keep = "", pinned: Sequence[int] = ()) -> Batch:
        """Any episodes. The batch then has their scores, and whatever it was to `keep`."""
        batch = Batch(matches, self.policy_store.policies, keep, pinned)
        self.trainer.make_room(self.player.most_steps(batch.episodes))
        self.player.play(batch)
        return batch

    def abandon(self) -> None:
        """What has not been handed to a rank is not done."""
        self.trainer.abandon()
        self._ranks.abandon()

    def state(self) -> Tree:
        return self.player.state() | self.trainer.state() | {"has_chance": self.has_chance}

    def restore(self, state: Tree) -> None:
        self.player.restore(state)
        self.trainer.restore(state)
        self.has_chance = state["has_chance"]


def _apart(seeds: NDArray[np.int64], teams: int) -> NDArray[np.int64]:
    """[teams, episodes], in the same range. Without chance, teams gain nothing by sharing seeds,
    and many different ones soon show a rare event."""
    return seeds - seeds % SEED_RANGE + (seeds + np.arange(teams)[:, None]) % SEED_RANGE
