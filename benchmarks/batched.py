"""Evaluation on VMAS's navigation, against a bare loop over the same simulator.

The bare loop resets all worlds in one call and steps them with actions that are ready, so it pays
for no policy, and for no seed of each episode. It plays the same episodes as ours, because a step's
cost depends on which agents touch. Times are CPU time, the median of several rounds.
"""

import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
import vmas

from maple_evo.archive.policy import Architecture, Policy
from maple_evo.archive.records import Member, Team
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvSpec
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

WORLDS, STEPS, ROUNDS = 64, 100, 9
OBJECTIVES = [{"name": "reward"}, {"name": "effort", "from": "info.effort", "direction": "min"}]


def random_teams(spec: EnvSpec, count: int) -> tuple[list[Team], dict[str, Policy]]:
    (role,), rng = spec.roles, np.random.default_rng(0)
    hidden = TeamTd3Settings().fitted(spec).hidden  # the default learner's
    shape = Architecture(sizes=(role.observation_size, *hidden, role.actions.size))
    policies = []
    for _ in range(count):
        weights = rng.normal(0, 0.1, shape.size)
        weights[role.observation_size : 2 * role.observation_size] = 1  # the normaliser's scale
        policies.append(Policy(shape, weights))
    teams = [Team((Member(policy.id),) * len(spec.seats)) for policy in policies]
    return teams, {policy.id: policy for policy in policies}


def bare_seconds(seeds: list[int], actions: list[list[torch.Tensor]]) -> float:
    env = vmas.make_env("navigation", WORLDS, max_steps=STEPS)
    began = time.process_time()
    env.reset()
    resetting = time.process_time() - began
    for world, seed in enumerate(seeds):
        env.seed(seed)
        env.reset_at(world, return_observations=False)
    began = time.process_time()
    for joint in actions:
        env.step(joint)
    return resetting + time.process_time() - began


def rates(env: BatchedEnv, count: int) -> tuple[float, float]:
    """-> steps a second, ours and bare, with so many teams in the worlds"""
    teams, policies = random_teams(env.spec, count)
    matches = [Match(team, np.arange(WORLDS // count)) for team in teams]
    recorded = play(env, matches, policies, record=True).trajectories
    taken = np.concatenate([episode.actions for episode in recorded])
    assert taken.shape[:2] == (WORLDS, STEPS)
    actions = [list(joint) for joint in torch.tensor(taken).permute(1, 2, 0, 3).contiguous()]
    seeds = [int(seed) for match in matches for seed in match.seeds]
    seconds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        play(env, matches, policies)
        seconds.append((time.process_time() - began, bare_seconds(seeds, actions)))
    ours, bare = WORLDS * STEPS / np.median(seconds, axis=0)
    return ours, bare


def main() -> None:
    torch.set_num_threads(1)
    settings = EnvSettings.model_validate({"name": "vmas:navigation", "objectives": OBJECTIVES})
    print("| Teams | Episodes of each | Steps a second | In a bare loop | Ratio |")
    print("|---|---|---|---|---|")
    with closing(build_env(settings, Path.cwd())) as env:
        for count in (4, 16, 64):
            ours, bare = rates(env, count)
            print(
                f"| {count} | {WORLDS // count} | {ours:,.0f} | {bare:,.0f} | {ours / bare:.0%} |"
            )


if __name__ == "__main__":
    main()
