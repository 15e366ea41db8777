"""Tasks whose cue is in the past, or in a picture."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv


class Cued(ParallelEnv):
    """Two agents each get a cue of two kinds. In the last step, the choice that matches it earns 1
    on the first objective, and a third choice earns 0.3 on the second."""

    def __init__(self, steps=3, picture=None, fades=True):
        self.steps, self.picture, self.fades = steps, picture, fades
        self.metadata, self.possible_agents = {}, ["a", "b"]

    def observation_space(self, agent):
        cue = Box(0, 255, self.picture, np.uint8) if self.picture else Box(-1, 1, (1,))
        return Dict({"cue": cue, "time": Box(0, 1, (1,))})

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.rng, self.time, self.agents = np.random.default_rng(seed), 0, ["a", "b"]
        self.cues = dict(zip(self.agents, self.rng.integers(2, size=2), strict=True))
        return self._observations(), {agent: {} for agent in self.agents}

    def _observations(self):
        time = np.float32([self.time / self.steps])
        return {agent: {"cue": self._shown(cue), "time": time} for agent, cue in self.cues.items()}

    def _shown(self, cue):
        """In a picture, the cue is whether a bar, which may lie anywhere, is flat or upright."""
        is_shown = self.time == 0 or not self.fades
        if not self.picture:
            return np.float32([(2 * cue - 1) * is_shown])
        picture = np.zeros(self.picture, np.uint8)
        top, left = self.rng.integers(np.array(self.picture[:2]) - 2)
        picture[top : top + 1 + 2 * cue, left : left + 3 - 2 * cue] = 255 * is_shown
        return picture

    def step(self, actions):
        self.time += 1
        is_over, agents = self.time == self.steps, self.agents
        rewards = {
            agent: is_over * np.array([choice == self.cues[agent], 0.3 * (choice == 2)])
            for agent, choice in actions.items()
        }
        self.agents = [] if is_over else agents
        ends = dict.fromkeys(agents, is_over), dict.fromkeys(agents, False)
        return self._observations(), rewards, *ends, {agent: {} for agent in agents}


class OneCamera(Cued):
    """Only `a` sees a picture, and `b` only the time."""

    def __init__(self):
        super().__init__(picture=(20, 20, 3))

    def observation_space(self, agent):
        return (
            super().observation_space(agent)["time"]
            if agent == "b"
            else super().observation_space(agent)
        )

    def _observations(self):
        seen = super()._observations()
        return seen | {"b": seen["b"]["time"]}
