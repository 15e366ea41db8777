"""The time of a compiled rollout with memory, over that of one without.

The networks are the default learner's. Each figure is the best of several rounds, taken in turn.
"""

import time
from pathlib import Path

import numpy as np

from maple_evo.archive.policy import Policy
from maple_evo.archive.records import Team
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.rl_inner.learner import Anchors
from maple_evo.rl_inner.rollout import Match, play
from maple_evo.rl_inner.settings.team_td3 import TeamTd3Settings

TASKS = ("assurance", "spread", "catch")
TEAMS, EPISODES, ROUNDS = 32, 32, 5


def steps_a_second(env: BatchedEnv, memory: bool) -> float:
    spec, rng = env.spec, np.random.default_rng(0)
    shape = TeamTd3Settings(memory=memory).fitted(spec).architecture(spec, 0)
    policies = [Policy(shape, rng.normal(0, 0.1, shape.size)) for _ in range(TEAMS)]
    even = np.full((TEAMS, len(spec.objectives)), 1 / len(spec.objectives))
    lineups = Anchors.seated(policies, even, 0, len(spec.seats)).members
    matches = [Match(Team(members), np.arange(EPISODES)) for members in lineups]
    by_id, began = {policy.id: policy for policy in policies}, time.process_time()
    steps = sum(int(team.steps.sum()) for team in play(env, matches, by_id).scores)
    return steps / (time.process_time() - began)


def main() -> None:
    print("| Task | Steps a second | With memory | Time a step |\n|---|---|---|---|")
    for task in TASKS:
        env = build_env(EnvSettings(name=task), Path.cwd())
        rates = [[steps_a_second(env, memory) for memory in (False, True)] for _ in range(ROUNDS)]
        plain, remembering = np.max(rates, axis=0)
        print(f"| `{task}` | {plain:,.0f} | {remembering:,.0f} | {plain / remembering:.1f}x |")


if __name__ == "__main__":
    main()
