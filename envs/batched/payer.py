"""`Payer` for all worlds of a batched simulator at once. A test holds the two to the same result.

Going through the worlds one by one would cost as much as the simulator's own step.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.batched.simulator import Stepped, of_world
from maple_evo.envs.contract import Step
from maple_evo.envs.paths import lookup
from maple_evo.envs.payer import FLOAT32_MAX
from maple_evo.envs.rewards import RewardReader, one_number
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.tallies import (
    EQUAL,
    FALLS,
    ONCE,
    REPEATS,
    RISES,
    ROWS,
    SAME_WITHIN,
    SUMMED,
    TASK,
    UNEQUAL,
)

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class BatchPayer:
    """For one episode in each of the simulator's first `worlds`."""

    def __init__(
        self, spec: EnvSpec, settings: EnvSettings, rewards: RewardReader, worlds: int
    ) -> None:
        self._spec, self._rewards = spec, rewards
        shape = (worlds, len(spec.seats))
        self._from_info = {
            column: _InfoKey(path, objective.total == "last", shape)
            for column, objective in enumerate(rewards.objectives)
            if (path := objective.info_path)
        }
        self._task = self._success = None
        if settings.task:
            path = settings.task.removeprefix("info.")
            self._task = _InfoKey(path, settings.task_total == "last", shape)
        if settings.success:
            self._success = _InfoKey(settings.success.removeprefix("info."), False, shape)
        self._task_total = np.zeros(worlds)
        self._signs, self._seat_weights = spec.signs, spec.seat_weights
        self._amounts: list[Floats] = []  # by step
        self._paid: list[Flags] = []

    def pay(self, step: Step, stepped: Stepped, running: Flags) -> Flags:
        """Only `running` worlds are paid. -> those in which a reward was NaN or infinite"""
        worlds = len(running)
        given = [stepped.rewards[agent][:worlds] for agent in self._rewards.agents]
        amounts = self._rewards.tables(given)
        infos = {agent: stepped.infos[agent] for agent in self._rewards.agents}
        with np.errstate(invalid="ignore", over="ignore"):
            for column, key in self._from_info.items():
                amounts[..., column], _ = key.read(infos, running)
            task = self._task_reward(infos, running)
            is_sound = np.abs(amounts.sum(axis=1)).sum(axis=1) + np.abs(task) < FLOAT32_MAX
            paid = running & is_sound
            amounts = np.where(paid[:, None, None], amounts * self._signs, 0)
            step.objectives[:] = amounts.sum(axis=1) * self._seat_weights
            step.guide[:], step.task[:] = amounts, np.where(paid, task, 0)
            if self._success:
                step.success[:] = self._success.read(infos, running)[0].any(axis=1)
        self._amounts.append(amounts)
        self._paid.append(paid)
        return running & ~is_sound

    def _task_reward(self, infos: ByAgent, running: Flags) -> Floats:
        """[worlds]: the mean over those who report it, or over the totals that have moved."""
        if not self._task:
            return np.zeros(len(running))
        amounts, reported = self._task.read(infos, running)
        if not self._task.is_total:
            return amounts.sum(axis=1) / reported.sum(axis=1).clip(min=1)
        moved, before = amounts != 0, self._task_total
        mean = (self._task.latest * moved).sum(axis=1) / moved.sum(axis=1).clip(min=1)
        self._task_total = np.where(moved.any(axis=1), mean, before)
        return self._task_total - before

    def tallies(self) -> Floats:
        """[worlds, ROWS, objectives + 1]"""
        is_total = np.array([objective.total == "last" for objective in self._rewards.objectives])
        rows = _tallied(self._spec, np.array(self._amounts), np.array(self._paid), is_total)
        rows = np.pad(rows, ((0, 0), (0, 0), (0, 1)))
        for column, key in (self._from_info | ({TASK: self._task} if self._task else {})).items():
            for row, counts in key.trend.items():
                rows[:, row, column] = counts.sum(axis=1)
        return rows


class _InfoKey:
    """One key of every agent's `info`. Its arrays are [worlds, seats]."""

    def __init__(self, path: str, is_total: bool, shape: tuple[int, int]) -> None:
        self._path, self.is_total = path, is_total
        self.latest, self._has_reported = np.zeros(shape), np.zeros(shape, np.bool_)
        self.trend = {row: np.zeros(shape) for row in (RISES, FALLS, REPEATS)}

    def read(self, infos: ByAgent, running: Flags) -> tuple[Floats, Flags]:
        """-> this step's amounts, and where there was a report"""
        values, reported = np.zeros(self.latest.shape), np.zeros(self.latest.shape, np.bool_)
        for seat, (agent, info) in enumerate(infos.items()):
            values[:, seat], reported[:, seat] = self._column(agent, info, len(running))
        reported &= running[:, None]
        before, self.latest = self.latest, np.where(reported, values, self.latest)
        if self.is_total:
            return self.latest - before, reported
        again = reported & self._has_reported
        self.trend[RISES] += again & (values > before)
        self.trend[FALLS] += again & (values < before)
        self.trend[REPEATS] += again & (before != 0)
        self._has_reported |= reported
        return np.where(reported, values, 0), reported

    def _column(self, agent: str, info: Any, worlds: int) -> tuple[Any, Any]:
        """A key that holds one number a world is read at once, and any other world by world."""
        found = lookup(info, self._path)
        is_numbers = isinstance(found, np.ndarray) and found.dtype.kind in "biuf"
        if is_numbers and found.ndim and found.size == len(found):
            holder, dot, key = self._path.rpartition(".")
            marks = info.get(f"_{self._path}", lookup(info, f"{holder}{dot}_{key}"))
            return found.ravel()[:worlds], True if marks is None else marks[:worlds]
        values = [lookup(of_world(info, world), self._path) for world in range(worlds)]
        what = f"info.{self._path} of {agent}"
        return [one_number(value, what) for value in values], [v is not None for v in values]


def _tallied(spec: EnvSpec, amounts: Floats, paid: Flags, is_total: Flags) -> Floats:
    """What `EpisodeTally` gives for episodes whose seats are all taken.

    amounts: [steps, worlds, seats, objectives]; paid: [steps, worlds] -> [worlds, ROWS, objectives]
    """
    rows = np.zeros((amounts.shape[1], ROWS, amounts.shape[3]))
    once = summed = amounts.sum(axis=2)
    if len(spec.seats) > 1:
        values = np.where(is_total, amounts.cumsum(axis=0), amounts)
        mean = values.mean(axis=2)
        differ = np.ptp(values, axis=2) > SAME_WITHIN * np.abs(mean)
        have_differed = differ.cumsum(axis=0) > differ  # in an earlier step
        compared = paid[..., None] & (~have_differed | (np.array(spec.rules) == "once"))
        rows[:, UNEQUAL] = (compared & differ).sum(axis=0)
        rows[:, EQUAL] = (compared & ~differ & (mean != 0)).sum(axis=0)
        once = np.where(compared, amounts.mean(axis=2), summed)
    weights = spec.step_weights(len(amounts))[:, None, None]
    rows[:, SUMMED], rows[:, ONCE] = (weights * summed).sum(axis=0), (weights * once).sum(axis=0)
    return rows
