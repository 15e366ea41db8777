"""Builds an agent's objective vector from its reward and its `info`."""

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
        self._sources = [self._source(o, place) for place, o in enumerate(settings)]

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

    def read(self, agent: Any, reward: Any, info: Mapping[str, Any]) -> NDArray[np.float64]:
        """-> [objectives], in the user's own signs."""
        reward = np.ravel(reward)
        if len(reward) != self._components:
            raise EnvError(
                f"env: {agent} got a reward of {len(reward)} values, not {self._components}"
            )
        try:
            values = [info[s] if isinstance(s, str) else reward[s] for s in self._sources]
        except KeyError as error:
            raise EnvError(
                f"env.objectives: the info of {agent} has no {error}; its keys are {list(info)}"
            ) from None
        return np.array(values, np.float64)
