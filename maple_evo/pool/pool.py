"""The two verbs that methods use, `train` and `evaluate`.

Ranks decide only where work runs. An episode depends on its team and seed, a block on its own
state and lesson, and results are merged in the order in which they were asked for.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores, Team
from maple_evo.library import Library
from maple_evo.pool.schedule import Divisible, Job, Ranks
from maple_evo.pool.worker import Call, Keep
from maple_evo.rl_inner.experience import Experience, Tape
from maple_evo.rl_inner.forward import Exploration
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson, Request
from maple_evo.rl_inner.packing import WORLDS
from maple_evo.rl_inner.rollout import Match

Training = dict[int, Job]  # by block


class Evaluated(NamedTuple):
    scores: list[Scores]  # one per team
    experience: list[Experience]  # one per role, if recorded


class Plan(NamedTuple):
    learner: LearnerSettings
    block: Block


class Pool:
    def __init__(self, ranks: Ranks, plans: Sequence[Plan], device: str = "cpu") -> None:
        """`device` is where teams are evaluated, on every rank, so that all round alike."""
        self.library = Library()
        self.steps = 0  # environment steps taken through this pool
        self.learned_steps = 0  # those that learners took themselves, never reset
        self.last_fault = ""
        self.lowest = np.full(len(ranks.local.env.spec.objectives), np.inf)  # of any mean return
        self._ranks, self._plans = ranks, plans
        self._native = ranks.local.env.spec.native
        self._device = device if self._native else "cpu"
        self._sent: list[set[str]] = [set() for _ in range(ranks.size)]
        self._kept = [0] * ranks.size  # how many of them each rank kept when it last forgot some

    def build(self, device: str, states: Sequence[dict[str, Any] | None]) -> None:
        self._on_blocks("build", {b: (*self._plans[b], device, s) for b, s in enumerate(states)})

    def anchors(self) -> list[Anchors]:
        return self._on_blocks("anchors", dict.fromkeys(range(len(self._plans)), ()))

    def begin(self, lessons: Mapping[int, Lesson]) -> Training:
        """Start these blocks' lessons. Until `finish`, free ranks can evaluate."""
        return self._submit("train", {b: (lesson,) for b, lesson in lessons.items()})

    def finish(self, training: Training) -> dict[int, Anchors]:
        while True:
            self._ranks.wait(list(training.values()))
            asked = {
                b: job.result for b, job in training.items() if isinstance(job.result, Request)
            }
            if not asked:
                break
            works = {b: self._share(*request, keep="tapes") for b, request in asked.items()}
            for b, work in works.items():
                self._ranks.wait([work])
                tapes = [tape for job in work.jobs for tape in job.result[1]]
                training = training | self._submit("resume", {b: (tapes,)})
        steps = sum(job.result.env_steps for job in training.values())
        self.steps, self.learned_steps = self.steps + steps, self.learned_steps + steps
        return {b: job.result for b, job in training.items()}

    def states(self) -> list[dict[str, Any]]:
        return self._on_blocks("state", dict.fromkeys(range(len(self._plans)), ()))

    def incidents(self) -> dict[str, int]:
        """Episodes replaced after a fault, or cut off by the default limit, since the last call."""
        jobs = [Job(rank, ("incidents", ())) for rank in range(self._ranks.size)]
        totals = {"retries": 0, "cut_off": 0}
        for counts, fault in self._ranks.run(jobs):
            totals = {kind: count + counts.get(kind, 0) for kind, count in totals.items()}
            self.last_fault = fault or self.last_fault
        return totals

    def _submit(self, verb: str, arguments: Mapping[int, tuple[Any, ...]]) -> Training:
        """Block b lives on rank b + 1, so rank 0 holds a learner only when ranks are scarce."""
        size = self._ranks.size
        jobs = {b: Job((b + 1) % size, (verb, (b, *own))) for b, own in arguments.items()}
        self._ranks.submit(list(jobs.values()))
        return jobs

    def _on_blocks(self, verb: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        jobs = list(self._submit(verb, arguments).values())
        self._ranks.wait(jobs)
        return [job.result for job in jobs]

    def evaluate(
        self,
        teams: Sequence[Team],
        seeds: NDArray[np.int64],
        noise: float = 0,
        record: Keep = "",
        pinned: Sequence[int] = (),
        sample: bool = False,
    ) -> Evaluated:
        """seeds: [episodes], shared by the teams, or [teams, episodes].

        `noise` and `sample` are an Exploration's. `pinned` seats do not explore, and leave no
        experience.
        """
        if not teams:
            return Evaluated([], [])
        seeds = np.broadcast_to(seeds, (len(teams), seeds.shape[-1]))
        free = ~np.isin(np.arange(len(teams[0].members)), pinned)
        how = (
            Exploration(noise * free[:, None], sample & free)
            if pinned
            else Exploration(noise, sample)
        )
        matches = [Match(team, own, how) for team, own in zip(teams, seeds, strict=True)]
        if record:
            matches = [replace(own, anchors=self.library.anchors(own.team)) for own in matches]
        work = self._share(matches, self.library.policies, record, pinned)
        scores = self._gathered(work, matches)
        self.lowest = np.min([self.lowest, *(own.mean for own in scores)], axis=0)
        by_role = zip(*(job.result[1] for job in work.jobs), strict=True)
        return Evaluated(scores, [Experience.joined(role) for role in by_role])

    def played(self, matches: Sequence[Match]) -> list[Scores]:
        return self._gathered(self._share(matches, self.library.policies, ""), matches)

    def _gathered(self, work: Divisible, matches: Sequence[Match]) -> list[Scores]:
        """Wait for the matches' scores, and count their steps."""
        self._ranks.wait([work])
        scores, parts = list[Scores](), list[Scores]()
        for part in (part for job in work.jobs for part in job.result[0]):
            parts.append(part)
            if sum(own.episodes for own in parts) == len(matches[len(scores)].seeds):
                scores.append(Scores.pooled(parts))
                parts = []
        self.steps += sum(int(own.steps.sum()) for own in scores)
        return scores

    def scores(self, teams: Iterable[Team], seeds: NDArray[np.int64]) -> dict[Team, Scores]:
        """Each distinct team plays these episodes once."""
        distinct = list(dict.fromkeys(teams))
        return dict(zip(distinct, self.evaluate(distinct, seeds).scores, strict=True))

    def tapes(self, matches: Sequence[Match]) -> list[Tape]:
        """Their episodes, in order, in tapes of any size."""
        work = self._share(matches, self.library.policies, "tapes")
        self._gathered(work, matches)
        return [tape for job in work.jobs for tape in job.result[1]]

    def _share(
        self,
        matches: Sequence[Match],
        policies: Mapping[str, Policy],
        keep: Keep,
        pinned: Sequence[int] = (),
    ) -> Divisible:
        """Offer the row of all these episodes to the ranks."""
        edges = [0, *accumulate(len(match.seeds) for match in matches)]

        def call(rank: int, start: int, stop: int) -> Call:
            own = [
                matches[n].part(max(start - edges[n], 0), stop - edges[n])
                for n in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
            ]
            return "play", (*self._delivery(rank, own, policies), own, keep, pinned, self._device)

        grain = WORLDS if self._native else 1
        if self._device == "cuda":  # one launch on each rank
            grain = WORLDS * math.ceil(edges[-1] / self._ranks.size / WORLDS)
        work = Divisible(edges[-1], grain, call)
        self._ranks.submit([work])
        return work

    def _delivery(
        self, rank: int, matches: Sequence[Match], policies: Mapping[str, Policy]
    ) -> tuple[list[Policy], set[str]]:
        """-> the policies that the rank lacks, and the ids that it can forget."""
        sent, stale = self._sent[rank], set[str]()
        needed = {member.policy for match in matches for member in match.team.members}
        if len(sent) > 2 * self._kept[rank]:  # so that looking costs no more than sending
            stale = sent - needed - self.library.policies.keys()
            sent -= stale
            self._kept[rank] = len(sent)
        new = needed - sent
        sent |= new
        return [policies[name] for name in new], stale
