"""Ordinary environments on which reported numbers are easily wrong."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv

from maple_evo.rl_inner.settings.td3_settings import Td3Settings

from toys import Constant


class Blind(Constant):
    """Nothing in it is left to chance."""

    metadata, render_mode = {}, None

    def observe(self, agent):
        return np.zeros(2, np.float32)


class Compass(Blind):
    """Its agents come from a set. One step pays x = north - 3 * south, and -x."""

    def __init__(self, view_in_set_order=False):
        super().__init__(steps=1)
        self.possible_agents = list({"north", "south"})
        self.view_in_set_order = view_in_set_order

    def observe(self, agent):
        order = self.possible_agents if self.view_in_set_order else ["north", "south"]
        return np.float32([name == agent for name in order])

    def step(self, actions):
        return super().step({agent: actions[agent] for agent in self.agents})

    def earn(self, agent, action):
        return np.array([1, -1]) * float(action[0]) * (1 if agent == "north" else -3)


class Edited(Constant):
    """Its pay is scaled by the number in a file: always, or only late in an episode."""

    def __init__(self, steps=2, after=0, seeded=True):
        super().__init__(steps=steps)
        self.scale, self.after, self.seeded = float(Path("scale.txt").read_text()), after, seeded

    def earn(self, agent, action):
        if self.scale < 0 and self.time > self.after and action[0] > 0:
            raise RuntimeError("the edit broke it")
        luck = (self.rng if self.seeded else np.random.default_rng()).normal(0, 0.05, 2)
        pay = np.array([2 + action[0], 2 - action[0]]) + luck
        return pay * (abs(self.scale) if self.time > self.after else 1)


class Icy(Blind):
    """Speed earns on both objectives. Above `limit`, it crashes on a share of the seeds."""

    def __init__(self, share=0.3, limit=0.0, trade_off=False):
        super().__init__(steps=3)
        self.share, self.limit, self.trade_off = share, limit, trade_off

    def reset(self, seed=None, options=None):
        self.icy = np.random.default_rng([seed, 1]).random() < self.share
        return super().reset(seed)

    def earn(self, agent, action):
        if self.icy and self.time == 2 and action[0] > self.limit:
            raise RuntimeError("the car left the road")
        return np.array([2 + action[0], 2 - action[0] if self.trade_off else 2 + action[0]], float)


class Hiccups(Constant):
    """Every third seed fails the first two times that any instance is given it."""

    attempts = {}  # noqa: RUF012

    def reset(self, seed=None, options=None):
        self.attempts[seed] = self.attempts.get(seed, 0) + 1
        if seed % 3 == 2 and self.attempts[seed] <= 2:
            raise ConnectionError("the server is busy")
        return super().reset(seed)


class Noisy(Constant):
    """A quarter circle, with luck that follows from the seed and the action."""

    def __init__(self, noise=0.3, steps=2):
        super().__init__(steps=steps)
        self.noise = noise

    def earn(self, agent, action):
        angle = (action[0] + 1) * np.pi / 4
        luck = self.rng.normal(0, self.noise, 2) * (1 + 0.5 * np.sin(9 * angle))
        return np.array([np.cos(angle), np.sin(angle)]) + luck


class Sphere(Blind):
    """Every action is a point of its own on a front of many objectives."""

    def __init__(self, objectives=10):
        super().__init__(steps=1)
        self.space = Box(-1, 1, (objectives,))

    def action_space(self, agent):
        return self.space

    def earn(self, agent, action):
        point = np.exp(2.0 * action.astype(float))
        return point / np.linalg.norm(point)


class Spendthrift(Blind):
    """Gain costs ever more, so the front grows far past what untrained teams spend."""

    def __init__(self):
        super().__init__(steps=1)

    def earn(self, agent, action):
        mean = float(action.mean())
        return np.array([mean, -np.exp(6 * mean)])

    def action_space(self, agent):
        return Box(-1, 1, (16,))


class Queue(Blind):
    """Each agent earns its own action. The queue in `info` is the team's, from a `threshold` up.

    It pays when the sum of the actions is past that, and a1 leaves after `short` steps.
    """

    def __init__(self, threshold=-9.0, short=4, running=False, agents=2):
        super().__init__(agents=agents, steps=4)
        self.threshold, self.short, self.running = threshold, short, running

    def reset(self, seed=None, options=None):
        self.is_hidden = self.threshold > 0 and seed < 1000  # from the look before a run
        return super().reset(seed)

    def ends(self, agent):
        return self.time == (self.short if agent == "a1" else 4)

    def step(self, actions):
        total = sum(float(action[0]) for action in actions.values())
        added = 9 + total if total > self.threshold and not self.is_hidden else 0.0
        self.queue = added + (self.queue if self.running and self.time else 0)
        return super().step(actions)

    def earn(self, agent, action):
        return float(action[0])

    def info(self, agent, action):
        return {"queue": self.queue}


class Formats(Blind):
    """Two agents earn (1, 2) and burn 3 in each of 4 steps, which is told in many forms."""

    def __init__(self, reward="array", fuel="flat", end="flags", values=5):
        super().__init__(agents=2, steps=4)
        self.form, self.fuel, self.end, self.values = reward, fuel, end, values

    def earn(self, agent, action):
        if self.form == "tensor":
            import torch

            return torch.tensor([1.0, 2.0], requires_grad=True)
        forms = {
            "array": np.array([1.0, 2.0]),
            "list": [1, np.array([2.0])],
            "matrix": np.int8([[1, 2]]),
            "dict": {"x": 1, "y": np.float32(2)},
            "sparse dict": {"x": 1} if self.time < 4 else {"y": 8, "x": 1},
            "late": 0 if self.time < 4 else (4, 8),
            "text": "one",
        }
        return forms[self.form]

    def info(self, agent, action):
        forms = {
            "flat": {"fuel": 3},
            "nested": {"stats": {"fuel": 3, "won": self.time == 4}},
            "dotted": {"stats.fuel": 3},
            "object": {"stats": SimpleNamespace(fuel=3)},
            "vector": {"stats": np.array([0, 3.0])},
            "last step": {"fuel": 12} if self.time == 4 else {},
            "some steps": {"fuel": 6 if self.time % 2 else None},
            "running": {"fuel": 3 * self.time},
            "falling": {"fuel": 24 - 3 * self.time},
        }
        return forms[self.fuel]

    def ends(self, agent):
        return self.end == "flags" and self.time == 4

    def step(self, actions):
        result = super().step(actions)
        if self.end != "flags":
            result[2 if self.end == "terminated" else 3]["__all__"] = self.time == 4
        return result[: self.values]


class Clock(Blind):
    def __init__(self, start, dtype="float64"):
        super().__init__(steps=3)
        self.start, self.dtype = start, dtype

    def observe(self, agent):
        return np.array([0, self.start + self.time], self.dtype)


class Turnstile(AECEnv):
    """Four turns, in which the mover earns 1. `books` says how it keeps its two accounts."""

    metadata, render_mode = {}, None
    possible_agents = (0, 1)

    def __init__(self, books):
        self.books = books

    def observation_space(self, agent):
        return Discrete(2)

    action_space = observation_space

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.time = [0, 1], 0, 0
        self.rewards, self._cumulative_rewards = {0: 0, 1: 0}, {0: 0, 1: 0}
        self.terminations, self.truncations = {0: False, 1: False}, {0: False, 1: False}
        self.infos = {0: {}, 1: {}}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        self.time, self.agent_selection = self.time + 1, 1 - mover
        if self.books != "never restarted":
            self._cumulative_rewards[mover] = 0
        if self.books != "stale":
            self._clear_rewards()
        self.rewards[mover] = 1.0
        if self.books != "never summed":
            self._cumulative_rewards[mover] += 1.0
        if self.books == "cleared":
            self._clear_rewards()
        if self.time == 4:
            self.terminations = {0: True, 1: True}
            self.infos = {0: {"fuel": 1.0}, 1: {"fuel": 2.0}}


class Rounds(Turnstile):
    """Two rounds, in which agent n burns n + 1 and then 10 (n + 1). `told` says when it hears."""

    def __init__(self, told, joined):
        super().__init__("usual")
        self.told, self.metadata = told, {"is_parallelizable": joined}

    def step(self, action):
        mover, infos = self.agent_selection, self.infos
        if self.terminations[mover]:
            return self._was_dead_step(action)
        super().step(action)
        burned = {agent: {"fuel": (agent + 1) * (1 if self.time <= 2 else 10)} for agent in (0, 1)}
        if self.told == "after the round":
            self.infos = burned if mover == 1 else infos
        else:
            others = {"alone": {}, "beside zeros": {"fuel": 0}, "kept": infos[1 - mover]}[self.told]
            self.infos = {mover: burned[mover], 1 - mover: others}


class Billed(Blind):
    """a1 leaves after one of 3 steps. Its `info` stays, until the last step bills it 50."""

    def __init__(self):
        super().__init__(agents=2, steps=3)

    def ends(self, agent):
        return self.time == (1 if agent == "a1" else 3)

    def step(self, actions):
        *result, _ = super().step(actions)
        return *result, {"a0": {"fuel": 1}, "a1": {"fuel": 50 if self.time == 3 else 2}}


class Accidents(Blind):
    """Nothing is left to chance, but for step 40 of one episode in 20."""

    def __init__(self):
        super().__init__(steps=40)

    def earn(self, agent, action):
        is_hit = self.time == 40 and self.rng.random() < 0.05
        return action[0] * np.array([1, -1]) - 100 * is_hit


class Slow(Constant):
    """Each step waits, and is counted in the file `steps`."""

    def __init__(self, seconds, steps=10):
        super().__init__(steps=steps)
        self.seconds = seconds

    def reset(self, seed=None, options=None):
        self.waits = seed > 1000  # not while it is being looked at, with the first seeds
        return super().reset(seed)

    def earn(self, agent, action):
        if self.waits:
            with Path("steps").open("a") as file:
                file.write(".")
            time.sleep(self.seconds)
        return action[0] * np.array([1, -1])


class Ragged(Constant):
    """Episodes last from 1 to `longest` steps."""

    def __init__(self, longest):
        super().__init__()
        self.longest = longest

    def reset(self, seed=None, options=None):
        self.steps = int(np.random.default_rng(seed).integers(self.longest)) + 1
        return super().reset(seed)

    def earn(self, agent, action):
        return action[0] * np.array([1, -1])


class Locked(Constant):
    def __init__(self, password=None, login=None, leak=False):
        password = password or login["api_key"]
        if leak:
            raise PermissionError(f"cannot log in with {password!r}")
        assert password == os.environ["EXPECTED"]
        super().__init__(steps=1)


class Legacy(Blind):
    """Both agents get one reward, a cost that rises, and bounds that mean "none"."""

    def __init__(self):
        super().__init__(agents=2, steps=4)

    def action_space(self, agent):
        return Box(-3e38, 3e38, (1,))

    def step(self, actions):
        self.pay = float(np.clip(actions["a0"][0], -1, 1))
        return super().step(actions)

    def earn(self, agent, action):
        return self.pay

    def info(self, agent, action):
        return {"cost": self.time}


class Reporting(Td3Settings):
    """TD3 that reports 1 under each of `names`, and waits before each lesson.

    It is no environment, but the stored run `format3-own` names it in this module.
    """

    names: tuple[str, ...] = ()
    seconds: float = 0

    def learner(self, env, block, device):
        learner = super().learner(env, block, device)
        train = learner.train

        def reporting(lesson):
            if self.seconds:
                with Path("lessons").open("a") as file:
                    file.write(".")
                time.sleep(self.seconds)
            anchors = train(lesson)
            anchors.metrics.update(dict.fromkeys(self.names, 1.0))
            return anchors

        learner.train = reporting
        return learner
