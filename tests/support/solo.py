"""Small Gymnasium environments, and a pair of agents. Importing this registers `Ladder-v0`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec


class Ladder(gymnasium.Env):
    """Climb 0, 1 or 2 rungs a step, for ever. One of the three is forbidden in each step."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012
    observation_space, action_space = Box(0, 1, (2,)), Discrete(3)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def look(self, **info):
        self.mask = (np.arange(3) != self.np_random.integers(3)).astype(np.int8)
        return self.np_random.random(2, np.float32), {"action_mask": self.mask, **info}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.sweat = 0.0
        return self.look()

    def step(self, action):
        assert self.mask[action]
        self.sweat += action**2
        observation, info = self.look(effort=float(action**2), sweat=self.sweat)
        return observation, float(action), False, False, info

    def render(self):
        return f"sweat {self.sweat}"


class OldLadder(Ladder):
    def step(self, action):
        observation, reward, _, _, info = super().step(action)
        return observation, reward, False, info


def limited(steps=6, **args):
    return TimeLimit(Ladder(**args), steps)


class Tolls(gymnasium.Wrapper):
    """A seed's episode lasts 1 to 6 steps, and only some of its steps report a toll."""

    def reset(self, *, seed=None, options=None):
        self.left = 1 + (seed or 0) % 6
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        self.left -= 1
        if self.left % 2:
            info = info | {"road": {"toll": 1.5 + self.left}}
        return observation, reward, terminated or not self.left, truncated, info


def tolled():
    return Tolls(limited(4))


def several(worlds=5, autoreset="NextStep"):
    return gymnasium.vector.SyncVectorEnv([tolled] * worlds, autoreset_mode=autoreset)


class Pair(ParallelEnv):
    """For four steps, each agent earns 1, and both report the square of the time as a total."""

    metadata, render_mode = {}, None

    def __init__(self, choices=(2, 2)):
        self.choices = {f"agent_{n}": count for n, count in enumerate(choices)}
        self.possible_agents = list(self.choices)

    def observation_space(self, agent):
        return Box(0, 4, (1,))

    def action_space(self, agent):
        return Discrete(self.choices[agent])

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list(self.possible_agents)
        return self.each(np.zeros(1, np.float32)), self.each({})

    def step(self, actions):
        self.time += 1
        self.agents = self.agents if self.time < 4 else []
        seen, info = np.full(1, self.time, np.float32), {"sweat": float(self.time**2)}
        return tuple(map(self.each, (seen, 1.0, self.time == 4, False, info)))


def pair_in_turns():
    env = parallel_to_aec(Pair())
    env.metadata["is_parallelizable"] = False
    return env


gymnasium.register("Ladder-v0", Ladder, max_episode_steps=5)
