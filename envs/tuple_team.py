"""A Gymnasium environment whose Tuple spaces hold one entry for each agent.

That is the convention of level-based foraging, RWARE, and the other environments of EPyMARL.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Tuple

from maple_evo.envs.effort import EFFORT, effort
from maple_evo.envs.gymnasium_team import RESET_VALUES, STEP_VALUES, GymnasiumTeam, checked
from maple_evo.envs.screens import require_display
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvError
from maple_evo.envs.wrappers import is_from


def holds_a_team(env: gymnasium.Env[Any, Any]) -> bool:
    """One agent may have Tuple spaces too, so the environment must also have `n_agents`."""
    count = _agent_count(env)
    both = (env.observation_space, env.action_space)
    return count > 1 and all(isinstance(space, Tuple) and len(space) == count for space in both)


def _agent_count(env: gymnasium.Env[Any, Any]) -> int:
    try:
        count = env.get_wrapper_attr("n_agents")
    except AttributeError:
        return 1
    return int(count) if isinstance(count, int | np.integer) else 1


class TupleTeam(GymnasiumTeam):
    def __init__(self, env: Any) -> None:
        super().__init__(env, _agent_count(env))
        self._observation_spaces = self._by_agent("observation space", env.observation_space.spaces)
        self._action_spaces = self._by_agent("action space", env.action_space.spaces)

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._action_spaces[agent]

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        _forget_foragers(self._env.unwrapped)
        observations, info = checked("reset", self._env.reset(seed=seed), RESET_VALUES)
        self.agents = list(self.possible_agents)
        return self._by_agent("observation", observations), dict.fromkeys(self.agents, info)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        """Every agent acts until all have finished, since the environment takes a whole tuple."""
        joint = tuple(actions[agent] for agent in self.possible_agents)
        result = checked("step", self._env.step(joint), STEP_VALUES)
        observations, rewards, terminated, truncated, info = result
        is_over = bool(np.logical_or(terminated, truncated).all())
        is_terminated = bool(np.all(terminated))
        if is_over:
            self.agents = []
        return (
            self._by_agent("observation", observations),
            self._by_agent("reward", rewards),
            dict.fromkeys(actions, is_terminated),
            dict.fromkeys(actions, is_over and not is_terminated),
            {agent: {**_effort_of(action), **info} for agent, action in actions.items()},
        )

    def render(self) -> Any:
        """RWARE ignores its `render_mode`, and takes the mode here, as the old `gym` did."""
        inner: Any = self._env.unwrapped
        if not is_from("rware", inner):
            return super().render()
        require_display("RWARE")
        return inner.render(mode=self.render_mode)

    def _by_agent(self, what: str, values: Any) -> ByAgent:
        """A single number is everyone's."""
        agents = self.possible_agents
        if isinstance(values, int | float | np.number):
            return dict.fromkeys(agents, values)
        if not isinstance(values, tuple | list | np.ndarray) or len(values) != len(agents):
            raise EnvError(f"env: its {what} should have an entry for each of {len(agents)} agents")
        return dict(zip(agents, values, strict=True))


def _effort_of(action: Any) -> dict[str, float]:
    """An action in several parts has none."""
    if isinstance(action, dict | tuple):
        return {}
    return {EFFORT: effort(np.array([action])).item()}


def _forget_foragers(env: Any) -> None:
    """Level-based foraging does not start a player where one stood as the last episode ended, so
    a seed's episode would depend on the one before."""
    if is_from("lbforaging", env):
        for player in env.players:
            player.position = None
