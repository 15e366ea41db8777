"""Our contestants, through the calls that a rank makes, and two yardsticks in torch and NumPy."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import work
from work import Round

import maple_evo
from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.config.load import load_config
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.rl_inner.learner import Block, LearnerSettings, Lesson
from maple_evo.rl_inner.rollout import Match, blank_team, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.settings.on_policy import IppoSettings
from maple_evo.rl_inner.settings.td3_settings import Td3Settings
from maple_evo.seeds import Seeds


def _env(name: str, device: str = "cpu") -> Any:
    return build_env(EnvSettings(name=name), Path.cwd()).on(device)


def td3(device: str = "cpu", anchors: Any = work.ANCHORS) -> Round:
    """A whole lesson: storing a generation's experience, sampling, updates and new policies."""
    env, preferences = _env("assurance"), np.linspace([1, 0], [0, 1], int(anchors))
    settings = Td3Settings(batch=work.BATCH, updates=work.UPDATES, replay=work.REPLAY)
    learner = settings.learner(env, Block(0, preferences, 0), device)
    team, blank = blank_team(env.spec)

    def lesson(episodes: int) -> Lesson:
        trajectories = play(
            env, [Match(team, np.arange(episodes), Exploration(1.0))], blank, True
        ).trajectories
        experience = [played.experience(env.spec, 0) for played in trajectories]
        return Lesson(preferences, np.ones(2), 0, experience[0].joined(experience))

    learner.train(lesson(1000))
    usual = lesson(128)
    return lambda: len(learner.train(usual).policies) * work.UPDATES


def ippo(device: str = "cpu", anchors: Any = 1) -> Round:
    settings = IppoSettings(
        steps=work.EPISODES * work.HORIZON, epochs=work.EPOCHS, minibatches=work.MINIBATCHES,
        rounds=work.BATCHES, embedding=0,
    )  # fmt: skip
    return _own_lessons(settings, _env("spread", device), device, int(anchors))


def on_policy(method: str, task: str, device: str = "cpu") -> Round:
    """One team, with the method's defaults for the task and the device."""
    keys = {"name": method, "teams": 1, "rounds": 4}
    config, _ = load_config({"env": task, "method": keys, "device": device})
    env = _env(task, device)
    return _own_lessons(config.resolved(env.spec).method.learner, env, device, 1)


def _own_lessons(settings: LearnerSettings, env: Any, device: str, anchors: int) -> Round:
    preferences, seeds = np.full((anchors, 2), 0.5), itertools.count()
    learner = settings.learner(env, Block(0, preferences, 0), device)
    teams = list(map(Team, learner.anchors().members))
    return lambda: (
        learner.train(Lesson(preferences, np.ones(2), next(seeds), teams=teams)).env_steps
    )


def momappo(env: str) -> Round:
    """The time is that of whole generations, selection included. Only steps learned from count."""
    rounds = 4 if ":" in env else 16
    method = {"name": "momappo", "teams": 1, "rounds": rounds, **work.MOMAPPO}
    config, folder = load_config({"env": env, "method": method})
    ranks, generations = Ranks(), itertools.count(1)
    ranks.local.start(config.env, folder)
    spec = ranks.local.env.spec
    running = config.resolved(spec).method.build(spec, Seeds(0))
    pool = Pool(ranks, running.plans)
    pool.build("cpu", {})

    def generation() -> float:
        before = pool.trainer.learned_steps
        running.generation(pool, Seeds(0, next(generations)))
        return pool.trainer.learned_steps - before

    return generation


def hopper(steps: Any = 10_000) -> Round:
    """A whole short run of the default, with its start and its final front."""
    env = {"name": f"gymnasium:{work.HOPPER}", "discount": 0.99}
    config = {"env": env, "method": "maple", "budget": {"steps": int(steps)}}

    def run() -> float:
        with tempfile.TemporaryDirectory() as folder:
            return maple_evo.run(config | {"output": folder}, quiet=True).env_steps

    return run


def evaluation(
    task: str, episodes: Any = work.TEAM_EPISODES, device: str = "cpu", teams: Any = work.TEAMS
) -> Round:
    """With the packing of weights, and the records."""
    env, shape = _env(task, device), Architecture(sizes=work.SIZES[task])
    parts = [part.reshape(*part.shape[:2], -1) for part in work.population(task, int(teams))]
    lineups = [[Policy(shape, row) for row in team] for team in np.concatenate(parts, axis=2)]
    policies = {policy.id: policy for lineup in lineups for policy in lineup}
    seeds = np.arange(int(episodes))
    matches = [Match(Team(tuple(Member(p.id) for p in lineup)), seeds) for lineup in lineups]
    return lambda: sum(int(team.steps.sum()) for team in play(env, matches, policies).scores)


def stepping() -> Round:
    env = _env("spread")
    moves = np.random.default_rng(0).integers(5, size=(work.HORIZON, work.WORLDS, 2))
    actions = np.eye(5, dtype=np.float32)[moves]

    def episodes() -> float:
        env.reset(np.arange(work.WORLDS))
        for joint in actions:
            env.step(joint)
        return work.WORLDS * work.HORIZON

    return episodes


def battles(name: str) -> Round:
    """Only the steps of battles that are still going count."""
    env, worlds = _env(f"combat:{name}"), 1024
    shape, width = (work.BATTLE_STEPS, worlds, len(env.spec.seats)), env.spec.action_width
    actions = np.eye(width, dtype=np.float32)[np.random.default_rng(0).integers(1, width, shape)]

    def episodes() -> float:
        step, steps = env.reset(np.arange(worlds)), 0
        for joint in actions:
            steps, step = steps + int(step.alive[:, 0].sum()), env.step(joint)
        return steps

    return episodes


def baddbmm(task: str, episodes: Any = work.TEAM_EPISODES) -> Round:
    """All networks as one stack, stacked beforehand, on the same compiled task."""
    import torch

    env, worlds = _env(task), work.TEAMS * int(episodes)
    normaliser, *layers = (torch.tensor(part).flatten(0, 1) for part in work.population(task))
    mean, scale = normaliser.split(1, dim=1)

    @torch.inference_mode()
    def evaluate() -> float:
        step, steps = env.reset(np.tile(np.arange(int(episodes)), work.TEAMS)), 0
        while step.alive.any():
            x = torch.from_numpy(step.observations).unflatten(0, (work.TEAMS, -1)).transpose(1, 2)
            x = (x.flatten(0, 1) - mean).mul_(scale)
            for weight, bias in zip(layers[::2], layers[1::2], strict=True):
                x = torch.baddbmm(bias, x, weight).tanh_()
            x = x.unflatten(0, (work.TEAMS, -1)).transpose(1, 2).flatten(0, 1)
            step, steps = env.step(x.contiguous().numpy()), steps + worlds
        return steps

    return evaluate


def matrix_product(library: str) -> Round:
    square: Any = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    if library == "torch":
        import torch

        square = torch.tensor(square)
    return lambda: 2 * len(square @ square) ** 3
