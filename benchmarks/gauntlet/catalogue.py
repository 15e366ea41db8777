"""Every task of the gauntlet, with its budget and its target."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from gathering_maps import MAPS, env_of, grid_of

from gauntlet import held_out, hidden, scores, tuning
from gauntlet.small_task import SmallTask
from maple_evo.workbench.archive import Archive

Score = Callable[[Archive], float]
ASSURANCE_SCRIPTS = 922  # their hypervolume; see docs/assurance.md


class Trial(NamedTuple):
    """One run for each seed."""

    env: dict[str, Any]
    budget: dict[str, float]
    score: Score
    memory: bool = False


class Task(NamedTuple):
    """A seed's score is the sum over the trials. Only item gathering has more than one."""

    group: str
    measure: str
    trials: Sequence[Trial]
    target: float  # for the median
    floor: float = -math.inf  # for every seed
    most_seconds: float = math.inf  # for the median, where the budget is in steps
    most_seeds: int | None = None


def _small(group: str, task: type[SmallTask]) -> Task:
    env = {"name": f"{task.__module__}:{task.__name__}", "reference_point": task.reference_point}
    trial = Trial(env, {"minutes": 1}, partial(scores.share_of_exact, task))
    return Task(group, "share of exact hypervolume", [trial], 0.95, floor=0.9)


def _hidden(name: str) -> Task:
    (trial,) = _small("hidden", hidden.TASKS[name]).trials
    trial = trial._replace(budget={"minutes": 2}, memory=name in hidden.RECALL_TASKS)
    return Task("hidden", "share of exact hypervolume", [trial], 0.9)


def _gymnasium(env_id: str, reference_point: list[int], score: Score, **env: Any) -> Trial:
    env |= {"name": f"gymnasium:{env_id}", "reference_point": reference_point}
    return Trial(env, {"minutes": 2}, score)


def _every_point(env_id: str, reference_point: list[int], points: int) -> Task:
    trial = _gymnasium(env_id, reference_point, scores.known_points)
    return Task("gymnasium", "true points", [trial], points, floor=points)


def _minecart(**env: Any) -> Task:
    trial = _gymnasium("minecart-v0", [-1, -1, -200], scores.share_of_known, **env)
    return Task("gymnasium", "share of known hypervolume", [trial], 0.95)


def _mujoco(env_id: str, steps: int, **env: Any) -> Trial:
    trial = _gymnasium(env_id, [-100, -100], scores.reported, discount=0.99, **env)
    return trial._replace(budget={"steps": steps})


def _short_mujoco(env_id: str, target: float) -> Task:
    """The protocol of MORL-Baselines' runs in Open RL Benchmark."""
    return Task("mujoco", "hypervolume", [_mujoco(env_id, 200_000)], target, most_seconds=600)


def _long_mujoco(env_id: str, target: float) -> Task:
    """The protocol of C-MORL's scripts."""
    trial = _mujoco(env_id, 1_500_000, max_steps=500)
    return Task("mujoco-long", "hypervolume", [trial], target, most_seeds=1)


def _rovers(pay: str, target: float) -> Task:
    env = {"name": "gauntlet.rovers:Rovers", "args": {"pay": pay}, "reference_point": [0, 0]}
    trial = Trial(env, {"steps": 500_000}, scores.fresh_rovers)
    return Task("rovers", "hypervolume", [trial], target)


_MOUNTAIN_CAR = _gymnasium("mo-mountaincar-v0", [-201] * 3, scores.goal_rate)
_ASSURANCE = Trial(
    {"name": "assurance"}, {"minutes": 3}, partial(scores.reported, yardstick=ASSURANCE_SCRIPTS)
)
_GATHERING = [
    Trial(env_of(grid_of(picture), steps), {"minutes": 3}, partial(scores.true_points, name))
    for name, (steps, picture) in MAPS.items()
]
_ALLELOPATHY = Trial(
    {"name": "allelopathy"}, {"steps": 10_000_000}, partial(scores.reported, yardstick=1e6)
)

TASKS = {
    **{name: _small("tuning", task) for name, task in tuning.TASKS.items()},
    **{name: _small("held-out", task) for name, task in held_out.TASKS.items()},
    **{name: _hidden(name) for name in hidden.TASKS},
    "treasure": _every_point("deep-sea-treasure-v0", [0, -50], 10),
    "treasure-concave": _every_point("deep-sea-treasure-concave-v0", [0, -50], 10),
    "fruit-tree": _every_point("fruit-tree-v0", [-1] * 6, 64),
    "minecart": _minecart(),
    "minecart-discounted": _minecart(discount=0.98),
    "mountain-car": Task("gymnasium", "best team's rate of goals", [_MOUNTAIN_CAR], 1),
    "hopper": _short_mujoco("mo-hopper-2d-v4", 1.07e5),
    "cheetah": _short_mujoco("mo-halfcheetah-v4", 5.3e4),
    "hopper-long": _long_mujoco("mo-hopper-2d-v4", 1.37e5),
    "ant-long": _long_mujoco("mo-ant-2d-v4", 1.91e5),
    "rovers-step": _rovers("step", 20),
    "rovers-end": _rovers("end", 0.85 * 20),
    "assurance": Task("ours", "share of scripted hypervolume", [_ASSURANCE], 1.15),
    "gathering": Task("ours", "true points, of 41", _GATHERING, 39),
    "allelopathy": Task("ours", "hypervolume in millions", [_ALLELOPATHY], 10.9),
}
GROUPS = list(dict.fromkeys(task.group for task in TASKS.values()))


def chosen(names: Sequence[str]) -> list[str]:
    """Names of tasks or of groups -> names of tasks"""
    return [name for name, task in TASKS.items() if name in names or task.group in names]
