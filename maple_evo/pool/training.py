"""Lessons from their beginning to their end, within the budget of steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from maple_evo.archive.state import Tree
from maple_evo.pool.batch import Batch
from maple_evo.pool.blocks import Blocks
from maple_evo.pool.journal import Journal, Taught, plain_taught, restored_taught
from maple_evo.pool.player import OutOfStepsError, Player
from maple_evo.pool.scheduler import Job, Ranks
from maple_evo.rl_inner.learner import Lesson, Request

MARGIN = 4  # a lesson is taken to need at most this many times its usual steps


@dataclass(eq=False)
class Training:
    """Lessons that have begun."""

    jobs: dict[int, list[Job]]  # by block
    reserved: float = 0  # the steps that their learners may take themselves
    taught: Taught | None = None  # once they are over
    is_counted: bool = False  # and their steps have been counted


class Trainer:
    def __init__(self, ranks: Ranks, blocks: Blocks, player: Player, journal: Journal) -> None:
        self.learned_steps = 0  # those that learners took themselves
        self.after_lesson: Callable[[], None] = lambda: None  # called while no learner is busy
        self.ahead: Training | None = None  # which a generation has begun for the next
        self._ranks, self._blocks, self._player, self._journal = ranks, blocks, player, journal
        self._running: Training | None = None  # whose steps are not yet known
        self._lesson_steps = 0  # that the learners took themselves in the last lesson

    def begin(self, lessons: Mapping[int, Lesson], is_ahead: bool) -> Training:
        if is_ahead:  # a checkpoint holds its result, and a journal's would be taken for another's
            self._journal.keeps_lessons = False
        elif taught := self._journal.next_lesson():
            replayed = Training({}, taught=taught)
            self._count(replayed, served=0)
            return replayed
        learners = {b: self._blocks.plans[b].learner for b in lessons}
        length = self._player.typical or self._ranks.local.env.spec.horizon or 1
        needs = {b: learners[b].lesson_steps(lesson, length) for b, lesson in lessons.items()}
        needed: float = sum(needs.values())
        usual, left = max(needed, self._lesson_steps), self._player.steps_left
        is_tight = MARGIN * usual > left
        if usual > left and not all(learner.keeps_step_limit for learner in learners.values()):
            raise OutOfStepsError
        if is_tight and needed:
            lessons = {
                b: replace(lesson, step_limit=int(left * needs[b] / needed))
                for b, lesson in lessons.items()
            }
        self._running = training = Training(self._blocks.train(lessons), MARGIN * usual)
        if is_ahead:
            self.ahead = training
        if is_tight:
            self._await_its_steps(training)
        return training

    def make_room(self, steps: float) -> None:
        """Before so many are played. If they may not fit, it waits to see what lessons leave."""
        if self._running and steps + self._running.reserved > self._player.steps_left:
            self._await_its_steps(self._running)

    def _await_its_steps(self, training: Training) -> None:
        """Those of the next generation's lessons count there, whatever the budget."""
        if training is self.ahead:
            self._await(training)
            assert training.taught
            if not _is_cut_short(training.taught):
                self._player.set_aside, self._running = _steps(training.taught), None
                return
        self.finish(training)

    def finish(self, training: Training) -> Taught:
        if not training.is_counted:
            self._running = None
            if training is self.ahead:
                self.ahead, self._player.set_aside = None, 0
                self._journal.keeps_lessons = False
            self._count(training, served=self._await(training))
            assert training.taught is not None
            if _is_cut_short(training.taught):
                raise OutOfStepsError
            self.after_lesson()
        assert training.taught is not None
        return training.taught

    def _await(self, training: Training) -> int:
        """-> the steps that were played meanwhile, for learners that asked"""
        jobs, player, served = training.jobs, self._player, 0
        while training.taught is None:
            self._ranks.wait([job for of_block in jobs.values() for job in of_block])
            results = {b: of_block[0].result for b, of_block in jobs.items()}
            batches = {
                b: Batch(request.matches, request.policies, "trajectories")
                for b, request in results.items()
                if isinstance(request, Request)
            }
            if not batches:
                training.taught = results
                break
            self._journal.keeps_lessons = False
            if player.most_steps(sum(b.episodes for b in batches.values())) <= player.steps_left:
                for batch in batches.values():
                    player.offer(batch, batch.episodes)
            for b, batch in batches.items():
                before = player.steps
                player.play(batch)
                served += player.steps - before
                jobs[b] = self._blocks.resume(b, batch.trajectories())
        return served

    def _count(self, training: Training, served: int) -> None:
        """Of the steps that the learners report, those that were `served` are counted already."""
        assert training.taught is not None
        training.is_counted, self._lesson_steps = True, _steps(training.taught)
        self._player.steps += self._lesson_steps - served
        self.learned_steps += self._lesson_steps
        seconds = max((jobs[0].seconds for jobs in training.jobs.values()), default=0)
        self._journal.add_lesson(training.taught, seconds)

    def abandon(self) -> None:
        self._running = self.ahead = None

    def state(self) -> Tree:
        if self.ahead:
            self._await(self.ahead)
        taught = self.ahead and self.ahead.taught
        return {"lesson": self._lesson_steps, "ahead": plain_taught(taught) if taught else None}

    def restore(self, state: Tree) -> None:
        self._lesson_steps = state["lesson"]
        if state["ahead"]:
            self.ahead = Training({}, taught=restored_taught(state["ahead"]))


def _steps(taught: Taught) -> int:
    return sum(anchors.env_steps for anchors in taught.values())


def _is_cut_short(taught: Taught) -> bool:
    return any(anchors.cut_short for anchors in taught.values())
