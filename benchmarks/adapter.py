"""Evaluation through the adapter against a bare loop, its cost as teams grow, and `make_env`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from momaland.envs.crazyrl.catch import catch_v0
from pettingzoo import ParallelEnv
from timing import best_seconds

from maple_evo import make_env
from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.config.load import load_config
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.seeds import Seeds

SEEDS = np.arange(8)


def catch() -> None:
    """The bare loop replays the same episodes, with its actions made beforehand."""
    env, bare = (
        build_env(EnvSettings(name="momaland:catch_v0"), Path.cwd()),
        catch_v0.parallel_env(),
    )
    rng, shape = np.random.default_rng(0), Architecture(sizes=(15, 64, 64, 3))
    policies = {p.id: p for p in (Policy(shape, rng.normal(0, 0.02, shape.size)) for _ in range(4))}
    matches = [Match(Team(tuple(map(Member, policies))), SEEDS)]
    episodes = [
        [dict(zip(bare.possible_agents, joint, strict=True)) for joint in played.actions[0]]
        for played in play(env, matches, policies, record=True).trajectories
    ]

    def step_only() -> None:
        for seed, actions in zip(SEEDS.tolist(), episodes, strict=True):
            bare.reset(seed=seed)
            for joint in actions:
                bare.step(joint)

    seconds = best_seconds({"ours": lambda: play(env, matches, policies), "bare": step_only}, 15)
    ours, theirs = (sum(map(len, episodes)) / spent for spent in seconds.values())
    print(f"catch_v0: {ours:,.0f} steps a second, bare loop {theirs:,.0f}: {ours / theirs:.0%}")


class Crowd(ParallelEnv):
    """As cheap as an environment can be, so that the time is the engine's."""

    def __init__(self, agents: int) -> None:
        self.possible_agents = [f"a{n}" for n in range(agents)]
        self._seen = dict.fromkeys(self.possible_agents, np.ones(4, np.float32))
        self._box = Box(-1, 1, (4,))

    def observation_space(self, agent: str) -> Box:
        return self._box

    action_space = observation_space

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.agents, self._left = list(self.possible_agents), 4
        return self._seen, {}

    def step(self, actions: Any) -> Any:
        self._left -= 1
        self.agents = self.agents if self._left else []
        return self._seen, {agent: action[:2] for agent, action in actions.items()}, {}, {}, {}


def generation(agents: int) -> Callable[[], object]:
    learners = [{"name": "td3"}, {"name": "pcma", "steps": 64}]
    method = {"preset": "paper", "anchors": 2, "learner": learners, "exploration_steps": 0}
    env = {"name": "adapter:Crowd", "args": {"agents": agents}}
    config, folder = load_config({"env": env, "method": method})
    ranks = Ranks()
    ranks.local.start(config.env, folder)
    maple = config.resolved(ranks.local.env.spec).method.build(ranks.local.env.spec, Seeds(0))
    pool = Pool(ranks, maple.plans)
    pool.build("cpu", {})
    return functools.partial(maple.generation, pool, Seeds(0, 1))


def make_env_step(name: str, steps: int = 5000) -> None:
    """A compiled task as a PettingZoo environment, with its resets."""
    env = make_env(name)
    env.reset(seed=0)
    actions = {agent: env.action_space(agent).sample() for agent in env.agents}

    def loop() -> None:
        for seed in range(steps):
            if not env.agents:
                env.reset(seed=seed)
            env.step(actions)

    print(f"make_env({name!r}): {1e6 * best_seconds({name: loop}, 5)[name] / steps:.0f} µs a step")


if __name__ == "__main__":
    catch()
    for task in ("assurance", "combat:3m", "allelopathy"):
        make_env_step(task)
    for size, took in best_seconds({str(n): generation(n) for n in (100, 300, 1000)}, 2).items():
        print(f"{size} agents: {took:.2f} s a generation, {1e3 * took / int(size):.1f} ms an agent")
