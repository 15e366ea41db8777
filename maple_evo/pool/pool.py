"""The two verbs that methods use, `train` and `evaluate`.

Ranks decide only where work runs. An episode depends on its team and seed, a block on its own
state and lesson, and results are merged in the order in which they were asked for.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.records import Scores, Team
from maple_evo.library import Library
from maple_evo.pool.worker import Evaluated, Job, Ranks
from maple_evo.rl_inner.experience import Experience
from maple_evo.rl_inner.forward import Exploration
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson
from maple_evo.rl_inner.rollout import Match


class Plan(NamedTuple):
    learner: LearnerSettings
    block: Block


class Pool:
    def __init__(self, ranks: Ranks, plans: Sequence[Plan]) -> None:
        self.library = Library()
        self.steps = 0  # environment steps taken through this pool
        self.learned_steps = 0  # those that learners took themselves, never reset
        self.last_fault = ""
        self.lowest = np.full(len(ranks.local.env.spec.objectives), np.inf)  # of any mean return
        self._ranks, self._plans = ranks, plans
        self._sent: list[set[str]] = [set() for _ in range(ranks.size)]

    def build(self, device: str, states: Sequence[dict[str, Any] | None]) -> None:
        self._on_blocks("build", {b: (*self._plans[b], device, s) for b, s in enumerate(states)})

    def anchors(self) -> list[Anchors]:
        return self._on_blocks("anchors", dict.fromkeys(range(len(self._plans)), ()))

    def train(self, lessons: Mapping[int, Lesson]) -> dict[int, Anchors]:
        """Both are by block, in the order of the method's plans."""
        trained = self._on_blocks("train", {b: (lesson,) for b, lesson in lessons.items()})
        self.steps += sum(block.env_steps for block in trained)
        self.learned_steps += sum(block.env_steps for block in trained)
        return dict(zip(lessons, trained, strict=True))

    def states(self) -> list[dict[str, Any]]:
        return self._on_blocks("state", dict.fromkeys(range(len(self._plans)), ()))

    def incidents(self) -> dict[str, int]:
        """Episodes replaced after a fault, or cut off by the default limit, since the last call."""
        jobs = [Job(rank, "incidents", ()) for rank in range(self._ranks.size)]
        totals = {"retries": 0, "cut_off": 0}
        for counts, fault in self._ranks.run(jobs):
            totals = {kind: count + counts.get(kind, 0) for kind, count in totals.items()}
            self.last_fault = fault or self.last_fault
        return totals

    def _on_blocks(self, verb: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Block b lives on rank b + 1, so rank 0 holds a learner only when ranks are scarce."""
        size = self._ranks.size
        return self._ranks.run([Job((b + 1) % size, verb, (b, *a)) for b, a in arguments.items()])

    def evaluate(
        self,
        teams: Sequence[Team],
        seeds: NDArray[np.int64],
        noise: float = 0,
        record: bool = False,
    ) -> Evaluated:
        """seeds: [episodes], shared by the teams, or [teams, episodes]."""
        if not teams:
            return Evaluated([], [])
        seeds = np.broadcast_to(seeds, (len(teams), seeds.shape[-1]))
        shares = self._shares(*seeds.shape)
        jobs = []
        for rank, share in shares.items():
            matches = [
                Match(teams[team], seeds[team, episodes], Exploration(noise))
                for team, episodes in share
            ]
            jobs.append(Job(rank, "play", (*self._delivery(rank, matches), matches, record)))
        results = self._ranks.run(jobs)

        parts: list[list[Scores]] = [[] for _ in teams]
        for share, played in zip(shares.values(), results, strict=True):
            for (team, _), part in zip(share, played.scores, strict=True):
                parts[team].append(part)
        scores = [Scores.pooled(own) for own in parts]
        self.steps += sum(int(own.steps.sum()) for own in scores)
        self.lowest = np.min([self.lowest, *(own.mean for own in scores)], axis=0)
        by_role = zip(*(played.experience for played in results), strict=True)
        return Evaluated(scores, [Experience.joined(role) for role in by_role])

    def _shares(self, teams: int, episodes: int) -> dict[int, list[tuple[int, slice]]]:
        """Cut the row of all episodes into one stretch per rank. -> rank: [(team, its episodes)]"""
        size = self._ranks.size
        cuts = [rank * teams * episodes // size for rank in range(size + 1)]
        return {
            rank: [
                (team, slice(max(start - team * episodes, 0), stop - team * episodes))
                for team in range(start // episodes, (stop - 1) // episodes + 1)
            ]
            for rank, (start, stop) in enumerate(pairwise(cuts))
            if start < stop
        }

    def _delivery(self, rank: int, matches: Sequence[Match]) -> tuple[Any, set[str]]:
        """-> the policies that the rank lacks, and the ids that it can forget."""
        policies, sent = self.library.policies, self._sent[rank]
        needed = {member.policy for match in matches for member in match.team.members}
        new, stale = needed - sent, sent - policies.keys()
        self._sent[rank] = (sent | new) - stale
        return [policies[name] for name in new], stale
