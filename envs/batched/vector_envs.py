"""A Gymnasium vector environment, whose worlds each hold a team of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from maple_evo.envs.batched.simulator import Simulator, Stepped
from maple_evo.envs.gymnasium_team import RESET_VALUES, STEP_VALUES, checked
from maple_evo.envs.simultaneous import ByAgent
from maple_evo.envs.spec import EnvError
from maple_evo.envs.team_of_one import AGENT


class VectorSimulator(Simulator):
    library = "Gymnasium"

    def __init__(self, env: VectorEnv[Any, Any, Any], instances: int) -> None:
        if instances not in (1, env.num_envs):
            raise EnvError(
                f"env.instances is {instances}, but the vector environment has {env.num_envs} "
                "worlds, and all of them are used; leave env.instances out"
            )
        autoreset = getattr(env.metadata.get("autoreset_mode"), "value", "NextStep")
        if autoreset != "NextStep":
            raise EnvError(
                f"env: the vector environment's autoreset_mode is {autoreset}; it should be "
                "NextStep, which is Gymnasium's default"
            )
        self._env = env
        self.capacity = self.worlds = env.num_envs
        self.horizon = _time_limit(env)
        self.observation_spaces = {AGENT: env.single_observation_space}
        self.action_spaces = {AGENT: env.single_action_space}

    def reset(self, seeds: Sequence[int]) -> tuple[ByAgent, ByAgent]:
        """Only Gymnasium's own two classes are known to take a seed for each world."""
        seed: Any = seeds[0]
        if isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            seed = [*seeds, *[seeds[0]] * (self.worlds - len(seeds))]
        observations, infos = checked("reset", self._env.reset(seed=seed), RESET_VALUES)
        return {AGENT: observations}, {AGENT: infos}

    def step(self, actions: ByAgent) -> Stepped:
        """A world whose episode is over starts another by itself, which nobody looks at."""
        space = self._env.single_action_space
        empty: Any = create_empty_array(space, self.worlds)
        batch = concatenate(space, actions[AGENT], empty)
        result = checked("step", self._env.step(batch), STEP_VALUES)
        observations, rewards, terminated, truncated, infos = result
        terminated, truncated = np.array(terminated, np.bool_), np.array(truncated, np.bool_)
        return Stepped(
            {AGENT: observations}, {AGENT: rewards}, {AGENT: infos}, terminated, truncated
        )

    def close(self) -> None:
        self._env.close()


def _time_limit(env: VectorEnv[Any, Any, Any]) -> int | None:
    """Only `gymnasium.make_vec` leaves a spec, in whose arguments a limit may be replaced."""
    if env.spec is None:
        return None
    limit = env.spec.kwargs.get("max_episode_steps") or env.spec.max_episode_steps
    return limit if limit and limit > 0 else None
