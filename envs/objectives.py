"""Builds agents' objective vectors from their rewards and their `info`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maple_evo.envs.settings import ObjectiveSettings
from maple_evo.envs.spec import EnvError, Objective


class ObjectiveReader:
    def __init__(self, settings: Sequence[ObjectiveSettings] | None, components: int) -> None:
        """`components` is the length of the environment's reward; a scalar has one."""
        settings = settings or [ObjectiveSettings(name=f"reward_{n}") for n in range(components)]
        self.objectives = tuple(Objective(name=o.name, direction=o.direction) for o in settings)
        self._components = components
        sources = [self._source(o, place) for place, o in enumerate(settings)]
        self._keys = {n: key for n, key in enumerate(sources) if isinstance(key, str)}
        self._columns = [0 if isinstance(source, str) else source for source in sources]
        self._as_given = sources == list(range(components))

    def _source(self, objective: ObjectiveSettings, place: int) -> int | str:
        """-> a reward component, or a key of `info`."""
        source = objective.source or f"reward.{place}"
        kind, _, key = source.partition(".")
        if kind == "info":
            return key
        if int(key or 0) >= self._components or (not key and self._components > 1):
            raise EnvError(
                f"env.objectives: {objective.name!r} comes from {source}, but the reward's "
                f"components are reward.0 to reward.{self._components - 1}"
            )
        return int(key or 0)

    def read(
        self,
        agents: Sequence[Any],
        rewards: Mapping[Any, Any],
        infos: Mapping[Any, Any],
        acted: Mapping[Any, Any],
    ) -> NDArray[np.float64]:
        """-> [agents, objectives], in the user's own signs.

        Only the `info` of those who acted counts, because a waiting agent's is left from before.
        """
        values = self._rewards(agents, rewards)
        if not self._as_given:
            values = values[:, self._columns]
        for column, key in self._keys.items():
            values[:, column] = [from_info(infos, a, key) if a in acted else 0 for a in agents]
        return values

    def _rewards(self, agents: Sequence[Any], rewards: Mapping[Any, Any]) -> NDArray[np.float64]:
        given, shape = [rewards.get(agent, 0) for agent in agents], (self._components,)
        if given and {getattr(reward, "shape", None) for reward in given} == {shape}:
            return np.array(given, np.float64)
        values = np.zeros((len(agents), self._components))
        for row, agent in enumerate(agents):
            reward = np.asarray(given[row]).ravel()
            if len(reward) == self._components:
                values[row] = reward
            elif len(reward) != 1 or reward[0] != 0:  # PettingZoo's "no reward" is a plain 0
                raise EnvError(
                    f"env: {agent} got a reward of {len(reward)} values, not {self._components}"
                )
        return values


def from_info(infos: Mapping[Any, Any], agent: Any, key: str) -> float:
    info = infos.get(agent, {})
    try:
        return float(np.asarray(info[key], float).item())
    except KeyError:
        raise EnvError(f"env: the info of {agent} has no {key!r}; its keys are {[*info]}") from None
    except (TypeError, ValueError):
        raise EnvError(f"env: info.{key} of {agent} is {info[key]!r}, not one number") from None
