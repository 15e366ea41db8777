"""Works through a study's runs. Many processes may, since each takes a run under a lock."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from maple_evo.archive.checkpoint import MANIFEST
from maple_evo.engine import Engine
from maple_evo.errors import STOPPED_EARLY, StoppedError, explain
from maple_evo.outputs import write_file
from maple_evo.pool.schedule import Ranks
from maple_evo.study import scoring
from maple_evo.study.plan import Run, Study

State = Literal["done", "running", "failed", "paused", "waiting"]
FAILURE = "failure.txt"
_POLL = 0.1  # seconds


def _lock(run: Run) -> FileLock:
    return FileLock(run.folder / ".study.lock", blocking=False)


def state(study: Study, run: Run) -> State:
    if not run.folder.is_dir():
        return "waiting"
    if scoring.stored(study, run):
        return "done"
    try:
        with _lock(run):
            if (run.folder / FAILURE).exists():
                return "failed"
    except Timeout:
        return "running"
    return "paused" if (run.folder / "checkpoint" / MANIFEST).exists() else "waiting"


def failure(run: Run) -> str:
    return (run.folder / FAILURE).read_text()


def work(study: Study, stop: threading.Event, waits: bool, say: Callable[[str], None]) -> None:
    """Take runs until none is free, or if it `waits`, until none is going either.

    A run that failed before this call is tried again, once.
    """
    if all(scoring.stored(study, run) for run in study.runs):
        return
    write_file(began := study.folder / f".began{os.getpid()}", b"")  # on the file server's clock
    since = began.stat().st_mtime_ns
    began.unlink()
    importlib.import_module("maple_evo.rl_inner.learners.stack")  # once, and not in every run
    left = study.runs
    while left := [run for run in left if not _settled(study, run, since, stop, say)]:
        if not waits or stop.wait(10 * _POLL):
            break
    if stop.is_set():
        raise StoppedError("stopped; run the study again to resume it")


def _settled(
    study: Study, run: Run, since: int, stop: threading.Event, say: Callable[[str], None]
) -> bool:
    if stop.is_set() or scoring.stored(study, run):
        return True
    try:
        with _lock(run):
            note = run.folder / FAILURE
            if scoring.stored(study, run) or (note.exists() and note.stat().st_mtime_ns >= since):
                return True
            note.unlink(missing_ok=True)
            began, status = time.monotonic(), _apart(study, run, stop)
            if status not in (0, STOPPED_EARLY) and not note.exists():
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                write_file(note, f"its process ended abruptly: {cause}".encode())
    except Timeout:
        return False
    outcome = {0: "done", STOPPED_EARLY: "paused"}.get(status, "FAILED")
    say(f"{run.name}: {outcome} after {time.monotonic() - began:.0f} s")
    return True


def _apart(study: Study, run: Run, stop: threading.Event) -> int:
    """In a process of its own, so that a crash costs only this run. -> the exit status"""
    context = multiprocessing.get_context("fork")
    halt = _Halt(context.RawValue("b", 0), os.getpid())
    process = context.Process(target=_train, args=(study, run, halt))
    process.start()
    while process.exitcode is None:
        process.join(_POLL)
        halt.asked.value = stop.is_set()
    return process.exitcode


class _Halt:
    """A run stops after its generation when asked to, or when the study's process is gone."""

    def __init__(self, asked: Any, owner: int) -> None:
        self.asked, self._owner = asked, owner

    def is_set(self) -> bool:
        return bool(self.asked.value) or os.getppid() != self._owner


def _train(study: Study, run: Run, halt: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    ranks, wall, processor = Ranks(), time.monotonic(), time.process_time()
    try:
        with threadpool_limits(1):
            with closing(ranks.local):
                Engine(ranks, run.config, study.config_folder, quiet=True).run(halt)
            scoring.score(study, run, (time.process_time() - processor) / (time.monotonic() - wall))
    except Exception as error:
        status, message = explain(error)
        if status != STOPPED_EARLY:
            write_file(run.folder / FAILURE, message.removeprefix("error: ").encode())
        sys.exit(status)
