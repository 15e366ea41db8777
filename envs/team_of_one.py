"""A Gymnasium environment with the calls of a parallel PettingZoo one."""

from typing import Any

import gymnasium

from maple_evo.envs.gymnasium_team import RESET_VALUES, STEP_VALUES, GymnasiumTeam, checked
from maple_evo.envs.simultaneous import ByAgent

AGENT = "agent_0"


class TeamOfOne(GymnasiumTeam):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env, agents=1)
        self.reward_space = getattr(env.unwrapped, "reward_space", None)  # MO-Gymnasium's

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._env.observation_space

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._env.action_space

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        observation, info = checked("reset", self._env.reset(seed=seed), RESET_VALUES)
        self.agents = [AGENT]
        return {AGENT: observation}, {AGENT: info}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        result = checked("step", self._env.step(actions[AGENT]), STEP_VALUES)
        observation, reward, terminated, truncated, info = result
        if terminated or truncated:
            self.agents = []
        return (
            {AGENT: observation},
            {AGENT: reward},
            {AGENT: terminated},
            {AGENT: truncated},
            {AGENT: info},
        )
