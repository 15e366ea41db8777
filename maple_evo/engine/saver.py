"""The parts of a run's checkpoint, and when each is written.

`identity` says what the run is. `engine` and one part for each replica of a block hold the last
whole generation. `episodes` and `lessons` hold what has been done since, if that is much. `ending`
holds the results that were published last, if they are more than that generation's: a larger budget
continues from the whole generation, and so gives what one longer run would have.
"""

import time
from typing import Any

from maple_evo.archive.checkpoint import PartFile, Parts
from maple_evo.archive.state import Tree
from maple_evo.engine.limits import Limits
from maple_evo.engine.run_folder import JOURNALLED, RunFolder
from maple_evo.engine.run_record import RunRecord
from maple_evo.methods.method import Method
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.pool import Pool

MIN_CHECKPOINT_SECONDS = 10.0
CHECKPOINT_SHARE = 0.03  # of the run's time
EPISODES_SECONDS = 2.0  # between entries of the journal, in a generation that takes longer
LESSONS_SECONDS = 5.0  # of learning, at least, between the learners' entries


def ending(record: RunRecord, policy_store: PolicyStore, budget: dict[str, Any] | None) -> Tree:
    """`budget` is the one that the run has finished, if any."""
    return {"ledger": record.state(), "library": policy_store.state(), "budget": budget}


class Saver:
    def __init__(
        self,
        folder: RunFolder,
        identity: Tree,
        pool: Pool,
        record: RunRecord,
        limits: Limits,
        interval: float | None,
    ) -> None:
        """Without an `interval`, checkpoints take a small share of the time."""
        self._folder, self._identity, self._interval = folder, identity, interval
        self._pool, self._record, self._limits = pool, record, limits
        self._due = 0.0  # a launch's first generation is always saved
        self._cost = 0.0  # of the last checkpoint, in seconds
        self._journalled = time.monotonic()
        self._entries = 0
        self._ranks_are_writing = False
        self.generation = 0  # the last that is saved whole

    def take_up(self, parts: dict[str, Tree]) -> None:
        """Continue from a checkpoint's journal."""
        for name, part in parts.items():
            if name.startswith("episodes"):
                self._pool.journal.restore_episodes(part)
                self._entries += 1
        if "lessons" in parts:
            self._pool.journal.restore_lessons(parts["lessons"])
        self.generation = self._record.generation

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def commit(self, method: Method) -> None:
        if self._pool.journal.is_replaying:  # the learners are ahead of the method
            return
        start, pool = time.monotonic(), self._pool
        path_for = self._folder.free_paths(self._record.generation)
        blocks = pool.blocks.save(path_for)
        engine = {
            "method": method.state(),
            "library": pool.policy_store.state(),
            "ledger": self._record.state(),
            "pace": pool.state(),
        }
        engine_file = PartFile.written(path_for("engine"), engine)
        parts: Parts = {"identity": self._stamped(), "engine": engine_file, **blocks()}
        self._folder.commit(self._record.generation, parts)
        pool.journal.clear()
        self.generation, self._entries = self._record.generation, 0
        self._cost = time.monotonic() - start

    def schedule(self, cost: float) -> None:
        """After a checkpoint that took so many seconds, with all that was published."""
        interval = self._interval
        if interval is None:
            interval = max(MIN_CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)
        self._due = time.monotonic() + interval

    def begin_generation(self) -> None:
        self._pool.journal.forget_unsaved()
        self._journalled = time.monotonic()

    def episodes_are_due(self) -> bool:
        """Not while ranks write, since an entry sweeps away the files that no part names yet."""
        is_due = time.monotonic() - self._journalled >= EPISODES_SECONDS
        return is_due and not self._ranks_are_writing

    def journal_episodes(self) -> None:
        if entry := self._pool.journal.unsaved_episodes():
            self._amend({f"episodes{self._entries}": entry})
            self._entries += 1
        self._journalled = time.monotonic()

    def journal_lessons(self) -> None:
        journal = self._pool.journal
        enough = max(LESSONS_SECONDS, self._cost / CHECKPOINT_SHARE)
        if journal.keeps_lessons and journal.unsaved_learning >= enough:
            start, self._ranks_are_writing = time.monotonic(), True
            path_for = self._folder.free_paths(self.generation)
            blocks = self._pool.blocks.save(lambda name: path_for(JOURNALLED + name))()
            newer = {JOURNALLED + name: file for name, file in blocks.items()}
            self._amend({"lessons": journal.lessons(), **newer})
            self._cost, self._ranks_are_writing = time.monotonic() - start, False

    def end(self, budget: dict[str, Any]) -> None:
        results = ending(self._record, self._pool.policy_store, budget)
        self._amend({"ending": results})

    def _amend(self, parts: Parts) -> None:
        self._folder.amend(self.generation, {**parts, "identity": self._stamped()})

    def _stamped(self) -> Tree:
        """The identity, with the run's time so far."""
        return self._identity | {"seconds": self._limits.seconds()}
