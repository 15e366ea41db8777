"""Teams of random policies, in matches that differ in every way that a rollout must keep apart."""

from contextlib import closing
from pathlib import Path

import numpy as np

from maple_evo.archive.records import Member, Team
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.together import together_of
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.rollouts.forward import Exploration

from harness import random_policy


def assorted_matches(spec):
    """-> matches of several sizes, teams and ways to explore, and their policies"""
    rng, policies, matches = np.random.default_rng(0), {}, []
    ways = [Exploration(), Exploration(0.5, hold=3), Exploration(0.2, sample=True), Exploration(1)]
    for way, episodes, limit in zip(ways, (3, 1, 37, 2), (None, None, None, 2), strict=True):
        by_role = [
            random_policy(
                (role.observation_size, 8, role.actions.size), rng, discrete=bool(role.groups)
            )
            for role in spec.roles
        ]
        policies |= {policy.id: policy for policy in by_role}
        team = Team(tuple(Member(by_role[role].id, role) for role in spec.seat_roles))
        matches.append(Match(team, rng.integers(2**20, size=episodes), way, step_limit=limit))
    return matches, policies


def played_with(instances, env):
    """-> every array of the scores and the trajectories, the retries, and the worlds in use"""
    with closing(build_env(EnvSettings(**env, instances=instances), Path.cwd())) as built:
        played = play(built, *assorted_matches(built.spec), record=True)
        arrays = [scores.columns() for scores in played.scores]
        arrays += [episode._asdict() for episode in played.trajectories]
        together = together_of(built)
        return arrays, built.guard.retries, together and together.capacity
