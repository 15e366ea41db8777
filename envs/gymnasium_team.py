"""What Gymnasium environments have in common, whether they hold one agent or several."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium

from maple_evo.envs.screens import require_mujoco_screen
from maple_evo.envs.spec import EnvError
from maple_evo.envs.wrappers import Facade

RESET_VALUES = ("observation", "info")
STEP_VALUES = ("observation", "reward", "terminated", "truncated", "info")


class GymnasiumTeam(Facade):
    library = "Gymnasium"

    def __init__(self, env: gymnasium.Env[Any, Any], agents: int) -> None:
        self._env = env
        self.possible_agents, self.agents = [f"agent_{n}" for n in range(agents)], []
        self.metadata, self.render_mode = env.metadata, env.render_mode
        self.horizon = min(_time_limits(env), default=None)

    def render(self) -> Any:
        if hasattr(self._env.unwrapped, "mujoco_renderer"):
            require_mujoco_screen()
        return self._env.render()

    def close(self) -> None:
        self._env.close()


def _time_limits(env: gymnasium.Env[Any, Any]) -> Iterator[int]:
    """A TimeLimit shows in the spec only if the environment came from `gymnasium.make`."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env._max_episode_steps
        env = env.env
    if limit := getattr(env.spec, "max_episode_steps", None):
        yield limit


def checked(call: str, result: Any, names: tuple[str, ...]) -> Any:
    is_whole = isinstance(result, tuple | list) and len(result) == len(names)
    if not is_whole or not isinstance(result[-1], dict | Mapping):
        raise EnvError(
            f"env: {call} should return ({', '.join(names)}), where info is a dict, "
            "as in Gymnasium 1.0+"
        )
    return result
