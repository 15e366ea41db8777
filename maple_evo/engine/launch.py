"""One launch of a run, on rank 0: it starts the run, resumes it, or finds it finished."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

from maple_evo.archive.records import Member, Team
from maple_evo.archive.state import Tree
from maple_evo.config.differences import kept_settings
from maple_evo.config.schema import Config
from maple_evo.engine.device_check import checked_device
from maple_evo.engine.interrupter import Interrupted, Interrupter, Stop
from maple_evo.engine.limits import Limits
from maple_evo.engine.loop import Loop
from maple_evo.engine.memory import check_memory
from maple_evo.engine.progress import Progress
from maple_evo.engine.publisher import Publisher, identity_of
from maple_evo.engine.resume import Parts, Prepared, latest_results, prepare
from maple_evo.engine.run import Run
from maple_evo.engine.run_folder import JOURNALLED, RunFolder
from maple_evo.engine.run_record import RunRecord
from maple_evo.engine.saver import Saver
from maple_evo.engine.warm_start import read_warm_start
from maple_evo.methods.method import WarmStart
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.reuse import trust
from maple_evo.rl_inner.devices import check_device, cpu_stands_in
from maple_evo.seeds import Seeds


class Launch:
    def __init__(
        self, ranks: Ranks, config: Config, config_folder: Path, quiet: bool, config_file: str = ""
    ) -> None:
        self._ranks, self._written, self._quiet = ranks, config, quiet
        self._config_folder, self._config_file = config_folder, config_file
        self._folder = RunFolder(Path(config.output or "").expanduser().absolute())

    def run(self, stop: Stop, began: float | None = None) -> Path:
        """`began` is when this launch did, on the monotonic clock. -> the archive's path"""
        began, folder = began or time.monotonic(), self._folder
        check_device(self._written.device)
        with ExitStack() as stack:
            is_stored = folder.has_checkpoint()
            if is_stored:
                stack.enter_context(folder.claimed())
            stored = folder.load() if is_stored else {}
            prepared = prepare(self._ranks, self._written, self._config_folder, stored)
            run = self._assemble(prepared, stop, began)
            stack.enter_context(closing(run.publisher))
            if not is_stored:  # only now, so that a config that is refused writes nothing
                stack.enter_context(folder.claimed())
                folder.check_unused()
            elif not prepared.parts:
                folder.commit(0, {})  # drops the journal of another first generation
            loop = Loop(run)
            try:
                with run.interrupter.armed():
                    self._go_on(run, loop, prepared)
            except Interrupted:
                loop.stop_within_a_generation()
        return folder.archive

    def _assemble(self, prepared: Prepared, stop: Stop, began: float) -> Run:
        config, survey, parts = prepared
        ranks, spec = self._ranks, self._ranks.local.env.spec
        assert config.report_episodes is not None and config.report_share is not None
        check_memory(config, ranks.local.env, survey.has_chance)
        progress = Progress(config.budget.limits(), self._quiet)
        for remark in checked_device(config.device, ranks.local.env):
            progress.say(remark)
        if parts and (kept := kept_settings(self._written, config, spec, ranks.cores)):
            progress.say(f"as in the stored run: {', '.join(kept)}")

        method = config.method.build(spec, Seeds(config.seed))
        pool = Pool(ranks, method.plans, config.evaluation_device)
        record = RunRecord(
            pool, spec, survey, config.seed, config.report_episodes, config.report_share
        )
        earlier_seconds = parts["identity"]["seconds"] if parts else 0
        limits = Limits(config.budget, record, pool, ranks.size, began - earlier_seconds)
        if survey.fingerprint and spec.plays_many_worlds and config.evaluation_device == "cuda":
            survey = survey._replace(fingerprint=survey.fingerprint.with_a_gpu())
        identity = identity_of(config, spec, survey, self._config_folder, self._config_file)
        return Run(
            config=config,
            spec=spec,
            ranks=ranks,
            pool=pool,
            method=method,
            record=record,
            limits=limits,
            saver=Saver(self._folder, identity, pool, record, limits, config.checkpoint_seconds),
            publisher=Publisher(self._folder, identity, record, pool.policy_store),
            progress=progress,
            interrupter=Interrupter(stop, ranks),
        )

    def _go_on(self, run: Run, loop: Loop, prepared: Prepared) -> None:
        parts, results = prepared.parts, latest_results(prepared.parts)
        has_finished = results is not None and _has_finished(run.config, results)
        warm_start = None
        if run.config.warm_start and not has_finished and "engine" not in parts:
            warm_start = read_warm_start(run.config.warm_start, run.spec, run.pool.policy_store)
        trust.remember(run.config.env, run.publisher.identity["config_folder"])

        if results and has_finished:
            run.progress.say("the budget is already spent; raise it to continue this run")
            _restore_results(run, results)
            is_current = results["ledger"]["protocol"] == run.record.protocol
            if is_current and "ending" in parts:
                run.publisher.publish(is_last=True)
            else:
                self._start_ranks(run, prepared)
                loop.report_again(remeasure=not is_current)
            return

        if "engine" in parts:
            warm_start = _restore_training(run, parts["engine"])
        run.saver.take_up(parts)
        self._start_ranks(run, prepared)
        run.pool.build(run.config.device, _learner_parts(parts))
        parts.clear()  # the learners' states may be large
        loop.train(warm_start)

    def _start_ranks(self, run: Run, prepared: Prepared) -> None:
        config, size, generation = run.config, run.ranks.size, run.record.generation
        doing = f"resuming after generation {generation}" if generation else "starting"
        ranks = f"{size} ranks" if size > 1 else "1 rank"
        if config.device == "cuda":
            ranks += " with a stand-in for a GPU" if cpu_stands_in() else " with a GPU"
        run.progress.say(
            f"{config.method.name} on {config.env.name}: {doing} in {config.output}, on {ranks}, "
            f"at width {config.width}"
        )
        run.ranks.start_others(config.env, self._config_folder, prepared.survey.fingerprint)


def _has_finished(config: Config, results: Tree) -> bool:
    """A budget of minutes may be finished a little before it is spent."""
    limits, row = config.budget.limits(), results["ledger"]["history"]["rows"][-1]
    spent = {
        "steps": row["env_steps"],
        "generations": row["generation"],
        "minutes": row["seconds"] / 60,
    }
    return results.get("budget") == limits or any(spent[unit] >= limits[unit] for unit in limits)


def _restore_results(run: Run, results: Tree) -> None:
    run.record.restore(results["ledger"])
    run.pool.policy_store.restore(results["library"])
    run.saver.generation = run.record.generation


def _restore_training(run: Run, engine: Tree) -> WarmStart | None:
    """After `rescore --changed-env`, only the teams carry over, as in a warm start."""
    _restore_results(run, engine)
    if engine["ledger"]["protocol"] != run.record.protocol:
        run.record.held_out.scores.clear()
    if carried := engine.get("heritage"):
        run.progress.say("the environment was changed, so learning starts from the front")
        pins = {seat: Member.restored(member) for seat, member in carried["pins"]}
        return WarmStart([Team.restored(team) for team in carried["teams"]], pins)
    run.method.restore(engine["method"])
    run.pool.restore(engine["pace"])
    return None


def _learner_parts(parts: Parts) -> Parts:
    """The journal's, where it has any."""
    newer = (name for name in parts if name.startswith(JOURNALLED))
    return parts | {name.removeprefix(JOURNALLED): parts[name] for name in newer}
