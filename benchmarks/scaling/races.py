"""The jobs that are timed, each until its run first reaches a mark."""

import time
from typing import Any, NamedTuple

from gauntlet.tuning import Control

from scaling.clock import CLOCK

STEP_SECONDS = 0.004


class Waiting(Control):
    """Stands for a simulator in another process or on another machine."""

    def step(self, actions: dict[str, Any]) -> Any:
        with CLOCK.counted():
            time.sleep(STEP_SECONDS)
        return super().step(actions)


class Race(NamedTuple):
    config: dict[str, Any]
    column: str  # of the history
    mark: float
    warm_up: dict[str, Any]  # keys of the method that make a generation brief


_WAITING = {"name": "scaling.races:Waiting", "reference_point": Control.reference_point}
_BRIEF = {"lessons": 1, "exploration_steps": 0, "episodes": 1, "heats": 0}
RACES = {
    "assurance": Race(
        {"env": "assurance", "method": {"name": "maple"}}, "hypervolume", 1.1 * 922, _BRIEF
    ),
    "combat": Race(
        {"env": "combat:2s3z", "method": {"name": "pcma", "survivors": 2}},
        "success",
        0.9,
        {"rounds": 1},
    ),
    "waiting": Race(
        {"env": _WAITING, "method": {"name": "maple"}},
        "hypervolume",
        0.97 * Control.exact_hypervolume,
        _BRIEF,
    ),
}
