"""The generation loop, on rank 0: start or resume, run the method, checkpoint, publish."""

import importlib.metadata
import platform
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

from maple_evo import trust
from maple_evo.archive.contents import Contents
from maple_evo.board import Board
from maple_evo.config.changes import check_unchanged
from maple_evo.config.schema import Config
from maple_evo.envs.registry import is_user_code
from maple_evo.errors import InputError, StoppedError
from maple_evo.ledger import Ledger
from maple_evo.methods.method import Heritage
from maple_evo.pool.pool import Pool
from maple_evo.pool.schedule import Job, Ranks
from maple_evo.progress import Progress
from maple_evo.rl_inner.devices import check_device
from maple_evo.rl_inner.rollout import compile_for
from maple_evo.run_folder import RunFolder
from maple_evo.seeds import Seeds
from maple_evo.timing import Timing, summary
from maple_evo.warm_start import read_heritage

PACKAGES = ("maple-evo", "numpy", "numba", "torch", "pymoo", "deap", "h5py", "pettingzoo")
MIN_CHECKPOINT_SECONDS = 10.0
CHECKPOINT_SHARE = 0.03  # of the run's time
PICTURE_SECONDS = 60.0


class Engine:
    def __init__(self, ranks: Ranks, config: Config, config_folder: Path, quiet: bool) -> None:
        """Check all that can be checked before anything is written."""
        self._began = self._drawn = time.monotonic()
        self._ranks, self._config_folder = ranks, config_folder
        check_device(config.device)
        ranks.local.start(config.env, config_folder)
        self._spec = spec = ranks.local.env.spec
        self._config = config = config.resolved(spec)
        assert config.output is not None and config.report_episodes is not None
        check_memory(config.method.memory(spec))

        self._folder = RunFolder(Path(config.output).expanduser().absolute())
        self._board = Board(self._folder.path / "tensorboard", config.tensorboard)
        self._progress = Progress(config.budget.limits(), quiet)
        self._method = config.method.build(spec, Seeds(config.seed))
        self._pool = Pool(ranks, self._method.plans, config.evaluation_device)
        self._ledger = Ledger(spec, Seeds(config.seed).episodes("report", config.report_episodes))

    def run(self, stop: threading.Event) -> Path:
        """-> the archive's path"""
        with self._folder.claimed(), closing(self._board):
            stored = self._folder.load()
            if stored:
                self._restore(stored["engine"])
            heritage = None if stored else self._heritage()
            trust.remember(self._config.env, self._module_folder())
            if self._budget_spent():
                self._progress.say("the budget is already spent; raise it to continue this run")
            else:
                self._start_ranks(stored)
                del stored
                if heritage:
                    self._method.inherit(self._pool, heritage, Seeds(self._config.seed))
                self._loop(stop)
            self._board.log(self._ledger.rows)
            contents = self._contents()
            self._folder.publish(contents)
            self._folder.draw(contents)
        if not self._budget_spent():
            raise StoppedError(
                f"stopped after generation {self._ledger.generation}; run it again to resume"
            )
        return self._folder.archive

    def _heritage(self) -> Heritage | None:
        """Read only when a run begins, so that a resume does not need the other run."""
        start = self._config.warm_start
        return read_heritage(start, self._spec, self._pool.library) if start else None

    def _loop(self, stop: threading.Event) -> None:
        ledger, earlier = self._ledger, self._ledger.seconds
        due = 0.0  # the first generation is always saved
        timing, first = Timing(self._ranks), ledger.generation
        self._progress.begin(ledger)
        while True:
            outcome = self._method.generation(
                self._pool, Seeds(self._config.seed, ledger.generation + 1)
            )
            ledger.record(self._pool, outcome)
            self._pool.library.keep(self._method.members())
            ledger.stamp(earlier + time.monotonic() - self._began)

            if ledger.generation == 1 and self._spec.reference_point is None:
                point = ", ".join(f"{value:.6g}" for value in ledger.reference_point or ())
                self._progress.say(
                    f"reference point fixed at [{point}] from the first generation; "
                    "set env.reference_point to compare runs"
                )
            self._board.log(ledger.rows)
            self._progress.warn(ledger, self._pool.last_fault)
            last = self._budget_spent() or stop.is_set()
            self._progress.show(ledger, last)
            if last:
                figures = timing.figures(ledger.generation - first)
                self._commit()
                self._folder.note(figures)
                self._progress.say(summary(figures))
                return
            if time.monotonic() >= due:
                with timing.left_out():
                    due = self._checkpoint()

    def _checkpoint(self) -> float:
        """-> when the next one is due"""
        start = time.monotonic()
        self._commit()
        contents = self._contents()
        self._folder.publish(contents)
        if start - self._drawn > PICTURE_SECONDS:
            self._folder.draw(contents)
            self._drawn = start
        now, interval = time.monotonic(), self._config.checkpoint_seconds
        if interval is None:
            interval = max(MIN_CHECKPOINT_SECONDS, (now - start) / CHECKPOINT_SHARE)
        return now + interval

    def _budget_spent(self) -> bool:
        spent = self._ledger.spent()
        return any(spent[unit] >= limit for unit, limit in self._config.budget.limits().items())

    def _start_ranks(self, stored: dict[str, Any]) -> None:
        config, size = self._config, self._ranks.size
        at = f"resuming after generation {self._ledger.generation}" if stored else "starting"
        self._progress.say(
            f"{config.method.name} on {config.env.name}: {at} in {config.output}, "
            f"on {size} rank{'s' * (size > 1)}"
        )
        compile_for(self._ranks.local.env)
        arguments = (config.env, self._config_folder, sys.path)
        self._ranks.run([Job(rank, ("start", arguments)) for rank in range(1, size)])
        blocks = range(len(self._method.plans))
        self._pool.build(config.device, [stored[f"block{b}"] if stored else None for b in blocks])

    def _identity(self) -> dict[str, Any]:
        return {"config": self._config.plain(), "spec": self._spec.model_dump()}

    def _commit(self) -> None:
        engine = self._identity() | {
            "method": self._method.state(),
            "library": self._pool.library.state(),
            "ledger": self._ledger.state(),
        }
        blocks = {f"block{b}": state for b, state in enumerate(self._pool.states())}
        self._folder.commit(self._ledger.generation, {"engine": engine, **blocks})

    def _restore(self, state: dict[str, Any]) -> None:
        self._ledger.restore(state["ledger"])
        check_unchanged(str(self._config.output), state, self._identity(), self._ledger.spent())
        self._method.restore(state["method"])
        self._pool.library.restore(state["library"])

    def _module_folder(self) -> str:
        return str(self._config_folder) if is_user_code(self._config.env.name) else ""

    def _contents(self) -> Contents:
        ledger = self._ledger
        versions = {name: importlib.metadata.version(name) for name in PACKAGES}
        return Contents(
            **self._identity(),
            config_folder=self._module_folder(),
            versions={"python": platform.python_version(), **versions},
            objectives=self._spec.objective_names,
            directions=[objective.direction for objective in self._spec.objectives],
            reference_point=list(ledger.reference_point or ()),
            hypervolume=ledger.rows[-1]["hypervolume"],
            generation=ledger.generation,
            env_steps=ledger.env_steps,
            report_steps=ledger.report_steps,
            history=ledger.history(),
            front=ledger.front(),
            best=ledger.best(),
            saved={},
            policies=self._pool.library.policies,
            origins=self._pool.library.origins,
        )


def check_memory(needed: int) -> None:
    total = psutil.virtual_memory().total
    if needed > total:
        raise InputError(
            f"method: this population and its learners need about {needed / 1e9:,.0f} GB of "
            f"memory, and this machine has {total / 1e9:,.0f} GB; use fewer anchors, variants, "
            "teams or episodes, or smaller networks or replay"
        )
