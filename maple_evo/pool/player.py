"""Spreads batches of episodes over the ranks, and keeps them within the budget of steps."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Scores
from maple_evo.archive.state import Stateful
from maple_evo.envs.settings import STEP_LIMIT
from maple_evo.envs.together import fixed_group
from maple_evo.pool.batch import Batch
from maple_evo.pool.journal import Journal
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.scheduler import Divisible, Job, Ranks
from maple_evo.pool.worker import Call, Stretch, Worker
from maple_evo.rl_inner.rollout import Match
from maple_evo.rl_inner.rollouts.packing import WORLDS

GROWTH = 4  # an episode is taken to be at most this many times the longest so far


class OutOfStepsError(Exception):
    """The generation cannot be finished within the run's steps."""


class Player(Stateful):
    saved = ("longest", "typical")

    def __init__(
        self, ranks: Ranks, policy_store: PolicyStore, journal: Journal, device: str
    ) -> None:
        self.steps = 0  # all that have been taken for this pool
        self.step_limit = math.inf  # what `steps` may reach
        self.set_aside = 0  # steps that a learner has taken, but that are not yet counted
        self.incidents: Counter[str] = Counter()
        self.last_fault = ""
        self.watch: Callable[[Scores], None] = lambda scores: None  # sees every episode
        self.longest, self.typical = 0, 0.0  # steps of any episode, and of the last batch's
        self._seconds, self._timed_steps, self._timed_episodes = 0.0, 0.0, 0.0  # of late
        self._ranks, self._policy_store, self._journal = ranks, policy_store, journal
        self._spec = ranks.local.env.spec
        self._device = device if self._spec.plays_many_worlds else "cpu"
        self._sent: list[set[str]] = [set() for _ in range(ranks.size)]
        self._kept = [0] * ranks.size  # how many of them each rank kept when it last forgot some

    @property
    def steps_left(self) -> float:
        return self.step_limit - self.steps - self.set_aside

    @property
    def seconds_per_step(self) -> float | None:
        """On one rank. It depends on the clock, so only a budget of minutes may act on it."""
        return self._seconds / self._timed_steps if self._timed_steps else None

    def most_steps(self, episodes: int) -> int:
        """What so many episodes can be trusted not to pass."""
        cut_at = self._spec.horizon or STEP_LIMIT
        return episodes * min(cut_at, GROWTH * self.longest or cut_at)

    def offer(self, batch: Batch, stop: int) -> None:
        """The ranks begin on its next episodes, up to `stop`. The journal may have some."""
        known = {} if self._spec.has_cheap_steps else self._journal.stretches(batch.key)
        start = batch.offered
        for first, stretch in sorted(known.items()):
            if first >= start and first + stretch.scores.episodes <= stop:
                self._submit(batch, start, first)
                batch.stretches[first], start = stretch, first + stretch.scores.episodes
        self._submit(batch, start, stop)
        batch.offered = stop

    def play(self, batch: Batch, sets_pace: bool = True) -> None:
        """Near the limit, it goes in waves that cannot pass it. If the batch does not fit, it
        raises an OutOfStepsError: at once if that is plain, and otherwise at the very limit."""
        began, counted = self.steps, set[int]()
        if batch.episodes > 1 and batch.episodes * self.typical > self.steps_left:
            raise OutOfStepsError
        while True:
            if batch.offered < batch.episodes:
                self._offer_wave(batch)
            self._ranks.wait(batch.work)
            batch.work.clear()  # it refers back to the batch, whose memory would then stay in use
            for start in sorted(batch.stretches.keys() - counted):
                self._count(batch.stretches[start], sets_pace)
                counted.add(start)
            if batch.offered == batch.episodes:
                break
        if sets_pace:
            self.typical = (self.steps - began) / batch.episodes

    def _offer_wave(self, batch: Batch) -> None:
        start, left = batch.offered, self.steps_left
        if (affordable := min(left / self.most_steps(1), batch.episodes - start)) >= 1:
            return self.offer(batch, start + int(affordable))
        if left < 1:
            raise OutOfStepsError
        (match,) = batch.part(start, start + 1)
        match = replace(match, step_limit=int(min(left, match.step_limit or left)))
        last = Batch([match], batch.policies, batch.keep, batch.pinned)
        self.offer(last, 1)
        self._ranks.wait(last.work)
        if last.stretches[0].scores.steps[0] >= left:  # and so perhaps unfinished
            self.steps += int(left)
            raise OutOfStepsError
        batch.stretches[start], batch.offered = last.stretches[0], start + 1

    def _count(self, stretch: Stretch, sets_pace: bool) -> None:
        scores = stretch.scores
        self.steps += int(scores.steps.sum())
        if sets_pace:
            self.longest = max(self.longest, int(scores.steps.max()))
        cut_off = int(scores.cut_off.sum())
        self.incidents.update(retries=stretch.retries, failures=scores.failures, cut_off=cut_off)
        self.last_fault = stretch.fault or self.last_fault
        self.watch(scores)

    def _submit(self, batch: Batch, start: int, stop: int) -> None:
        def call(rank: int, first: int, last: int) -> Call:
            matches = batch.part(start + first, start + last)
            new, stale = self._delivery(rank, matches, batch.policies)
            return Call.of(Worker.play, new, stale, matches, batch.keep, batch.pinned, self._device)

        grain = WORLDS if self._spec.plays_many_worlds else fixed_group(self._ranks.local.env)
        if self._device == "cuda":  # whose rounding would follow how the ranks divided it
            grain = stop - start
        played = partial(self._played, batch, start)
        work = Divisible(stop - start, grain, call, played, self._episodes_per_second)
        batch.work.append(work)
        self._ranks.submit([work])

    def _episodes_per_second(self) -> float | None:
        return self._timed_episodes / self._seconds if self._seconds else None

    def _played(self, batch: Batch, offset: int, first: int, job: Job) -> None:
        stretch: Stretch = job.result
        batch.stretches[offset + first] = stretch
        memory = 0.9  # the share of the earlier timings that still counts
        self._seconds = memory * self._seconds + job.seconds
        self._timed_steps = memory * self._timed_steps + int(stretch.scores.steps.sum())
        self._timed_episodes = memory * self._timed_episodes + stretch.scores.episodes
        if not self._spec.has_cheap_steps:
            self._journal.add_stretch(batch.key, offset + first, stretch, job.seconds)

    def _delivery(
        self, rank: int, matches: Sequence[Match], policies: Mapping[str, Policy]
    ) -> tuple[list[Policy], set[str]]:
        """-> the policies that the rank lacks, and the ids that it can forget."""
        sent, stale = self._sent[rank], set[str]()
        needed = {member.policy for match in matches for member in match.team.members}
        if len(sent) > 2 * self._kept[rank]:  # searching only then keeps its cost in proportion
            stale = sent - needed - self._policy_store.policies.keys()
            sent -= stale
            self._kept[rank] = len(sent)
        new = needed - sent
        sent |= new
        return [policies[name] for name in new], stale
