"""The learner blocks, as rank 0 sees them: where each is, and the calls that go to it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from maple_evo.archive.checkpoint import PartFile
from maple_evo.pool.held_block import Stored
from maple_evo.pool.placement import places
from maple_evo.pool.scheduler import Job, Ranks
from maple_evo.pool.worker import Call, Worker
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.learner import Anchors, Block, LearnerSettings, Lesson


class Plan(NamedTuple):
    learner: LearnerSettings
    block: Block


def part_name(block: int, replica: int) -> str:
    """In a checkpoint."""
    return f"block{block}_replica{replica}" if replica else f"block{block}"


class Blocks:
    def __init__(self, ranks: Ranks, plans: Sequence[Plan]) -> None:
        self.plans, self._ranks = plans, ranks
        self._places = places([plan.learner.copies for plan in plans], ranks.hosts)

    def build(self, device: str, stored: Callable[[str], Stored]) -> None:
        """`stored` gives a part by its name."""
        jobs = []
        for index, (plan, place) in enumerate(zip(self.plans, self._places, strict=True)):
            for rank in place.ranks:
                states = [stored(part_name(index, number)) for number in place.numbers(rank)]
                call = Call.of(Worker.build, index, plan.learner, plan.block, device, place, states)
                jobs.append(Job(rank, call))
        self._ranks.run(jobs)

    def anchors(self) -> dict[int, Anchors]:
        """By block, after any lesson that has begun."""
        jobs = [
            Job(place.ranks[0], Call.of(Worker.anchors, index))
            for index, place in enumerate(self._places)
        ]
        return dict(enumerate(self._ranks.run(jobs)))

    def train(self, lessons: Mapping[int, Lesson]) -> dict[int, list[Job]]:
        """Begins them. A block's first rank passes its lesson on, and its job has the result.

        All go out at once. A rank that joined its peers while one of them had yet to be sent its
        job would wait for ever, if that rank were rank 0.
        """
        jobs = {}
        for index, lesson in lessons.items():
            first, *others = self._places[index].ranks
            given = {first: lesson} | dict.fromkeys(others)
            jobs[index] = [
                Job(rank, Call.of(Worker.train, index, given[rank]), has_peers=bool(others))
                for rank in given
            ]
        self._ranks.submit([job for of_block in jobs.values() for job in of_block])
        return jobs

    def resume(self, index: int, trajectories: list[Trajectories]) -> list[Job]:
        jobs = [Job(self._places[index].ranks[0], Call.of(Worker.resume, index, trajectories))]
        self._ranks.submit(jobs)
        return jobs

    def save(self, path_for: Callable[[str], Path]) -> Callable[[], dict[str, PartFile]]:
        """Each rank begins to write its own replicas' parts. -> what waits for them"""
        names, jobs = [], []
        for index, place in enumerate(self._places):
            for rank in place.ranks:
                own = [part_name(index, number) for number in place.numbers(rank)]
                names += own
                jobs.append(Job(rank, Call.of(Worker.save, index, list(map(path_for, own)))))
        self._ranks.submit(jobs)

        def written() -> dict[str, PartFile]:
            self._ranks.wait(jobs)
            return dict(zip(names, (file for job in jobs for file in job.result), strict=True))

        return written
