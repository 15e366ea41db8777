"""Small learners of every kind, and lessons for them."""

import pkgutil
from pathlib import Path

import numpy as np

from maple_evo.archive.records import Team
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.methods.choice import LEARNERS
from maple_evo.rl_inner.arrays import beside
from maple_evo.rl_inner.data.team_steps import team_steps
from maple_evo.rl_inner.data.trajectories import Experience
from maple_evo.rl_inner.learner import Block, Lesson
from maple_evo.rl_inner.rollout import Match, blank_team, play
from maple_evo.rl_inner.rollouts.forward import Exploration
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

from harness import shrunk

CASES = [(name, task) for name in (*LEARNERS, "shared", "team") for task in ("spread", "catch")]
PREFERENCES = np.array([[0.25, 0.75], [1, 0]])


def environment(name):
    return build_env(EnvSettings(name=name), Path.cwd())


def learner(name, task, device="cpu", **keys):
    if name == "shared":
        return learner("td3", task, device, shared=True, **keys)
    env, sizes = environment(task).on(device), {"hidden": [9, 32], "critic_hidden": [32]}
    if name == "team":
        settings = TeamTd3Settings(**shrunk(LEARNERS, "td3", **sizes, **keys))
    else:
        settings = pkgutil.resolve_name(LEARNERS[name])(**shrunk(LEARNERS, name, **sizes, **keys))
    return settings.fitted(env.spec).learner(env, Block(0, PREFERENCES, 0), device)


def lesson(trainer, task, seed=0):
    env = environment(task)
    team, policies = blank_team(env.spec)
    trajectories = play(
        env, [Match(team, seed + np.arange(2), Exploration(1.0))], policies, True
    ).trajectories
    experience = Experience.joined(
        [played.experience(env.spec, 0, whole_steps=True) for played in trajectories]
    )
    teams = list(map(Team, trainer.anchors().members))
    played_for = np.repeat(PREFERENCES[:, None], len(env.spec.seats), axis=1).astype(np.float32)
    steps = team_steps(trajectories, env.spec, 0, (), played_for)
    scale = np.ones(PREFERENCES.shape[1])
    return Lesson(PREFERENCES, scale, seed, experience, teams, team_steps=steps)


def draw_as_the_host_does(monkeypatch):
    """A device has other random numbers. With the host's, the two can be compared."""

    class Copied:
        def __init__(self, rng, tensor):
            self.rng, self.tensor = rng, tensor

        def __getattr__(self, name):
            draw = getattr(self.rng, name)
            return lambda *given, **keys: beside(self.tensor, draw(*given, **keys))

    monkeypatch.setattr("maple_evo.rl_inner.chance.Chance", Copied)


def weights(trainer, name="weights"):
    """Those of all of a learner's networks, or another of their arrays, in one row."""
    parts = [part.get("stack", part) for part in trainer.state().values() if isinstance(part, dict)]
    return np.concatenate([part[name].ravel() for part in parts if name in part])
