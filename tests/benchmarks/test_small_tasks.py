"""The gauntlet's small tasks have the fronts that they state."""

import sys

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

from maple_evo.operators.indicators import hypervolume

from harness import ROOT

sys.path.append(str(ROOT / "benchmarks"))

from gauntlet import held_out, hidden, tuning

TASKS = tuning.TASKS | held_out.TASKS | hidden.TASKS


def share(task, returns):
    return hypervolume(np.array(returns), np.array(task.reference_point)) / task.exact_hypervolume


def scripted(task, trade_off):
    def act(observations):
        seats = enumerate(observations.items())
        return {agent: task.script(trade_off, seat, seen) for seat, (agent, seen) in seats}

    return act


@pytest.mark.parametrize("name", TASKS)
def test_scripted_teams_reach_the_exact_hypervolume(name):
    task = TASKS[name](noisy=False)
    returns = [task.team_return(scripted(task, trade_off), 0) for trade_off in task.trade_offs]
    assert 0.99 < share(task, returns) < 1.001  # 201 points miss a little of a curve


@pytest.mark.parametrize("name", TASKS)
def test_scripts_keep_to_the_spaces_and_random_play_is_far_below(name):
    task = TASKS[name]()
    parallel_api_test(task)
    for trade_off in (task.trade_offs[0], task.trade_offs[-1]):
        observations, _ = task.reset(0)
        while task.agents:
            actions = scripted(task, trade_off)(observations)
            for agent in task.agents:
                space = task.action_space(agent)
                assert space.contains(np.array(actions[agent], space.dtype))
                assert task.observation_space(agent).contains(observations[agent])
            observations, *_ = task.step(actions)

    def at_random(observations):
        return {agent: task.action_space(agent).sample() for agent in observations}

    for seat, agent in enumerate(task.possible_agents):
        task.action_space(agent).seed(seat)
    returns = np.mean([task.team_return(at_random, seed) for seed in range(5)], axis=0)
    assert share(task, [returns]) < 0.35
