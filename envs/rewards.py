"""Reads agents' rewards, which may be numbers, arrays of any library, or dicts."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.paths import as_array, leaves, lookup
from maple_evo.envs.settings import ObjectiveSettings
from maple_evo.envs.spec import EnvError

NUMBERS = (float, int, np.floating, np.integer)
Table = NDArray[np.float64]  # [seats, objectives], in the user's own signs


class Rewards(Protocol):
    def table(self, rewards: Mapping[Any, Any]) -> Table:
        """Everyone's reward counts, also that of an agent that has left."""


def reward_vector(agent: Any, reward: Any) -> NDArray[np.float64] | None:
    """None for a plain 0, which is PettingZoo's "no reward" whatever the length of the others."""
    vector = as_array(reward)
    if vector is None:
        raise EnvError(
            f"env: the reward of {agent} is {reprlib.repr(reward)}; it should be a number, an "
            "array of numbers, or a dict of numbers"
        )
    return None if len(vector) == 1 and vector[0] == 0 else vector


def reward_key(objective: ObjectiveSettings) -> str:
    """Where an objective is in a reward that is a dict."""
    return objective.source.removeprefix("reward.") if objective.source else objective.name


class RewardReader:
    def __init__(
        self, agents: Sequence[Any], objectives: Sequence[ObjectiveSettings], complete: bool
    ) -> None:
        """With `complete`, the objectives are meant to be all that a reward holds."""
        self.agents, self.objectives, self._complete = list(agents), objectives, complete
        self._seats = {agent: seat for seat, agent in enumerate(agents)}
        self._columns = [
            column for column, objective in enumerate(objectives) if not objective.info_path
        ]
        self._scalar_column = None  # the one objective that a scalar reward is
        if len(self._columns) == 1:
            column = self._columns[0]
            source = objectives[column].source or f"reward.{column}"
            self._scalar_column = column if source in ("reward", "reward.0") else None
        self._plain_shape = None  # that of a reward which is the objectives, in their order
        if all(o.source in (None, f"reward.{n}") for n, o in enumerate(objectives)):
            self._plain_shape = (len(objectives),)

    def table(self, rewards: Mapping[Any, Any]) -> Table:
        if self._plain_shape and rewards.keys() == self._seats.keys():
            rows = [rewards[agent] for agent in self.agents]
            if all(type(row) is np.ndarray and row.shape == self._plain_shape for row in rows):
                return np.array(rows, np.float64)
        table = np.zeros((len(self.agents), len(self.objectives)))
        for agent, reward in rewards.items() if self._columns else ():
            if isinstance(reward, NUMBERS) and agent in self._seats:
                if self._scalar_column is not None:
                    table[self._seats[agent], self._scalar_column] = reward
                if self._scalar_column is not None or not reward:
                    continue
            row = self._row(agent, reward)
            if agent in self._seats:
                table[self._seats[agent], self._columns] = row
            elif np.any(row):
                raise EnvError(f"env: {agent!r} got a reward, but is not in possible_agents")
        return table

    def tables(self, rewards: Sequence[Any]) -> NDArray[np.float64]:
        """Each agent's [worlds] or [worlds, components] -> [worlds, seats, objectives]"""
        tables = np.zeros((len(rewards[0]), len(self.agents), len(self.objectives)))
        for seat, reward in enumerate(rewards if self._columns else ()):
            rows = np.reshape(reward, (len(tables), -1))
            components = self._components(self.agents[seat], rows.shape[1])
            tables[:, seat, self._columns] = rows[:, components]
        return tables

    def _row(self, agent: Any, reward: Any) -> Any:
        if isinstance(reward, Mapping):
            return self._from_dict(agent, reward)
        vector = reward_vector(agent, reward)
        if vector is None:
            return 0.0
        return vector[self._components(agent, len(vector))]

    def _components(self, agent: Any, length: int) -> list[int]:
        """Of a reward with so many, the one that each of `_columns` takes."""
        if self._complete and length != len(self.objectives):
            raise EnvError(
                f"env: {agent} got a reward of {length} values, not {len(self.objectives)}. "
                "If that is its true length, name its components in env.objectives"
            )
        return [self._component(column, length) for column in self._columns]

    def _component(self, column: int, length: int) -> int:
        objective = self.objectives[column]
        source = objective.source or f"reward.{column}"
        position = source.partition(".")[2]
        if not position and length == 1:
            return 0
        if position.isdecimal() and int(position) < length:
            return int(position)
        raise EnvError(
            f"env.objectives: {objective.name!r} comes from {source}, but the reward's "
            f"components are reward.0 to reward.{length - 1}"
        )

    def _from_dict(self, agent: Any, reward: Mapping[Any, Any]) -> list[float]:
        keys = [reward_key(self.objectives[column]) for column in self._columns]
        if self._complete:
            for key, value in leaves(reward):
                if key not in keys and np.size(as_array(value)) == 1:  # type: ignore[arg-type]
                    raise EnvError(
                        f"env: the reward of {agent} has the key {key!r}, which random play never "
                        f"showed; list it in env.objectives, beside {', '.join(keys)}"
                    )
        return [one_number(lookup(reward, key), f"reward.{key} of {agent}") for key in keys]


def one_number(value: Any, what: str) -> float:
    """An absent value is 0."""
    if value is None or isinstance(value, float | int):
        return float(value or 0)
    vector = as_array(value)
    if vector is None or len(vector) != 1:
        hint = "" if vector is None else "; name one of its entries by adding .0, .1 and so on"
        raise EnvError(f"env: {what} is {reprlib.repr(value)}, not one number{hint}")
    return float(vector[0])
