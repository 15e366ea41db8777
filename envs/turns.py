"""A turn-based (AEC) environment with the calls of a parallel one, one turn to a step."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class _Views(dict[Any, Any]):
    """Observations, made only for the agents that are asked about."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def __missing__(self, agent: Any) -> Any:
        return self._env.observe(agent)

    def __contains__(self, agent: object) -> bool:
        return super().__contains__(agent) or agent in self._env.agents


class Turns:
    def __init__(self, env: Any) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, seed: int) -> tuple[Any, Any]:
        self._env.reset(seed=seed)
        views, _, _, infos = self._settle()
        return views, infos

    def step(self, actions: Mapping[Any, Any]) -> tuple[Any, ...]:
        self._env.step(actions[self._env.agent_selection])
        rewards = {agent: np.array(reward) for agent, reward in self._env.rewards.items()}
        views, *rest = self._settle()
        return views, rewards, *rest

    def _settle(self) -> tuple[Any, Any, Any, Any]:
        """Finished agents take their last, empty turn, until it is a living agent's."""
        env, views = self._env, _Views(self._env)
        terminated, truncated, infos = (
            dict(env.terminations),
            dict(env.truncations),
            dict(env.infos),
        )
        while env.agents:
            agent = env.agent_selection
            if not (env.terminations[agent] or env.truncations[agent]):
                infos[agent] = env.infos[agent]
                break
            terminated[agent], truncated[agent] = env.terminations[agent], env.truncations[agent]
            views[agent] = env.observe(agent)
            env.step(None)
        return views, terminated, truncated, infos
