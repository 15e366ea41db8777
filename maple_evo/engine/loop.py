"""The generation loop: run the method, measure its front, checkpoint, publish."""

import time
from typing import NoReturn

import numpy as np

from maple_evo.engine.advice import advice
from maple_evo.engine.interrupter import GRACE_SECONDS
from maple_evo.engine.limits import OutOfTimeError
from maple_evo.engine.run import Run
from maple_evo.engine.timing import Timing, summary
from maple_evo.errors import StoppedError
from maple_evo.methods.method import WarmStart
from maple_evo.pool.player import OutOfStepsError
from maple_evo.seeds import Seeds


class Loop:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._is_timed = False  # the budget's minutes may cut the present work short
        run.ranks.watch = self._between_jobs
        run.pool.trainer.after_lesson = run.saver.journal_lessons

    def train(self, warm_start: WarmStart | None) -> None:
        """Until the budget is spent, or a StoppedError."""
        run, record = self._run, self._run.record
        timing, first, seconds = Timing(run.ranks), record.generation, 0.0
        run.progress.begin(record)
        while True:
            start, steps_before = time.monotonic(), record.env_steps
            run.interrupter.expected_end = start + seconds
            is_whole = self._generation(warm_start)
            warm_start, seconds = None, time.monotonic() - start
            is_last = not is_whole or run.limits.are_spent()
            run.publisher.log()
            run.progress.warn(record, run.pool.player.last_fault, run.spec)
            if is_last or run.interrupter.is_asked():
                break
            run.progress.show(record, last=False)
            if run.saver.is_due() or run.limits.are_near(record.env_steps - steps_before, seconds):
                with timing.left_out():
                    self._checkpoint()

        figures = timing.figures(record.generation - first)
        if is_whole:
            self._commit()
        if is_last:
            record.refine(run.limits.steps_in_time)
            self._end(run.limits.seconds())
        else:
            run.publisher.publish(is_last=True)
        run.publisher.note(figures)
        run.progress.show(record, last=True)
        run.progress.say(summary(figures))
        if not is_last:
            _stopped(record.generation)
        front = np.array([record.held_out.reported(team).mean for team in record.held_out.front()])
        for line in advice(run.spec, front, record.rows):
            run.progress.say(line)

    def _generation(self, warm_start: WarmStart | None) -> bool:
        """-> whether it is whole, and not cut short by the budget"""
        run, record = self._run, self._run.record
        seeds = Seeds(run.config.seed, record.generation + 1)
        run.limits.begin_generation(run.pool.anchor_teams)
        run.saver.begin_generation()
        self._is_timed = True
        try:
            is_whole = self._within_steps(warm_start, seeds)
            record.measure()
        except OutOfTimeError:
            is_whole = self._is_timed = False
            run.pool.abandon()
            run.ranks.settle()
            if record.generation < seeds.generation:
                record.open_row(run.method.wind_up(run.pool, seeds, spend_steps=False))
            record.measure_in_time(run.limits.steps_in_time)
        self._is_timed = False
        run.pool.policy_store.keep([*run.method.members(), *record.held_out.members()])
        record.close_row(run.limits.seconds())
        return is_whole

    def _within_steps(self, warm_start: WarmStart | None, seeds: Seeds) -> bool:
        """Opens the generation's row. -> whether the budget's steps reached for all of it"""
        run = self._run
        try:
            if warm_start:
                run.method.inherit(run.pool, warm_start, Seeds(run.config.seed))
            outcome, is_whole = run.method.generation(run.pool, seeds), True
        except OutOfStepsError:
            outcome, is_whole = run.method.wind_up(run.pool, seeds, spend_steps=True), False
        run.record.open_row(outcome)
        return is_whole

    def _between_jobs(self) -> None:
        run = self._run
        run.interrupter.check()
        if self._is_timed:
            run.limits.check_time()
            if run.saver.episodes_are_due():
                run.saver.journal_episodes()

    def _commit(self) -> None:
        with self._run.interrupter.paused():
            self._run.saver.commit(self._run.method)

    def _checkpoint(self) -> None:
        start = time.monotonic()
        self._commit()
        self._run.publisher.publish(is_last=False)
        self._run.saver.schedule(time.monotonic() - start)

    def report_again(self, remeasure: bool) -> None:
        """For a run whose budget is spent, but whose final front is missing or out of date."""
        record = self._run.record
        if remeasure:
            record.measure_again()
        record.refine()
        self._end(record.seconds)

    def _end(self, seconds: float) -> None:
        run, history = self._run, self._run.record.history
        run.record.close_row(seconds)
        run.record.check_front()
        run.saver.end(run.config.budget.limits())
        run.publisher.publish(is_last=True)
        if history.is_automatic:
            point = ", ".join(f"{value:.6g}" for value in history.reference_point or ())
            run.progress.say(
                f"the reference point is [{point}], beyond the whole front; "
                "set env.reference_point to compare runs"
            )

    def stop_within_a_generation(self) -> NoReturn:
        run = self._run
        run.pool.abandon()
        run.ranks.drain(patience=GRACE_SECONDS / 2)
        run.saver.journal_episodes()
        _stopped(run.saver.generation)


def _stopped(saved_generation: int) -> NoReturn:
    when = f"after generation {saved_generation}" if saved_generation else "in the first generation"
    raise StoppedError(f"stopped {when}; run it again to resume")
