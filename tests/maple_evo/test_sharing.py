"""A value that the agents share counts once."""

from pathlib import Path

import numpy as np
import pytest

import maple_evo
from maple_evo.archive import checkpoint

import awkward as envs
from harness import awkward, small


def queue(pay=(), cost=(), **args):
    objectives = [
        {"name": "pay", **dict(pay)},
        {"name": "queue", "from": "info.queue", **dict(cost)},
    ]
    return awkward("Queue", **args) | {"objectives": objectives}


def earned(team, **args):
    """-> the agents' pay together, and the queue of each step"""
    env, pay, queues = envs.Queue(**args), 0.0, []
    observations, _ = env.reset(seed=1000)
    while env.agents:
        observations, rewards, *_ = env.step(team.act({a: observations[a] for a in env.agents}))
        pay += sum(rewards.values())
        queues.append(env.queue)
    return pay, queues


@pytest.mark.parametrize("short", [4, 2])
def test_a_shared_value_counts_once_beside_one_that_is_summed(short, capsys):
    archive = maple_evo.run(small(queue(cost={"direction": "min"}, short=short), 2), quiet=True)
    assert archive.teams[0].contents.spec["rules"] == ["sum", "once"]
    assert (
        capsys.readouterr().err.count("queue: all agents get the same value, so it counts once")
        == 1
    )
    for team in [*archive.teams, archive.compose(archive.teams[0].members)]:
        pay, queues = earned(team, short=short)
        assert team.returns == pytest.approx([pay, sum(queues)])


def test_a_shared_running_total_counts_once():
    env = queue(cost={"total": "last"}, running=True, short=2)
    for team in maple_evo.run(small(env, 1)).teams:
        assert team.returns[1] == pytest.approx(earned(team, running=True, short=2)[1][-1])


def test_a_shared_value_that_only_trained_teams_reach_counts_once_too():
    config = small(queue(agents=8, threshold=6), 3, learner={"updates": 60, "lr": 0.02})
    team = maple_evo.run(config).teams[0]
    assert checkpoint.load(Path("out/checkpoint"))["identity"]["spec"]["rules"] == ["sum", "sum"]
    queues = earned(team, agents=8, threshold=6)[1]
    assert team.returns[1] == pytest.approx(sum(queues))
    assert sum(queues) > 60
    assert maple_evo.rescore("out").teams[0].returns == pytest.approx(team.returns)


def test_where_play_cannot_tell_it_is_summed_and_one_line_says_so(capsys):
    archive = maple_evo.run(small(awkward("Formats"), 2), quiet=True)
    assert archive.teams[0].returns.tolist() == [8, 16]
    (line,) = capsys.readouterr().err.splitlines()
    assert "reward_0, reward_1" in line and "summed" in line


@pytest.mark.parametrize(("rule", "expected"), [("sum", 16), ("mean", 8), ("once", 8)])
def test_each_objective_can_have_its_own_rule(rule, expected):
    objectives = [{"name": "x", "aggregate": "sum"}, {"name": "y"}]
    env = awkward("Formats") | {"objectives": objectives, "aggregate": rule}
    assert maple_evo.run(small(env, 1)).teams[0].returns.tolist() == [8, expected]


@pytest.mark.parametrize(
    ("keys", "weights"),
    [
        ({}, [0.5, 1]),
        ({"aggregate": "mean"}, [0.5, 0.5]),
        ({"objectives": [{"name": "shared", "aggregate": "sum"}]}, [1, 1]),
    ],
)
def test_a_compiled_task_can_share_a_reward(keys, weights):
    archive = maple_evo.run(small({"name": "pair:compiled_pair", **keys}, 1))
    for team in [*archive.teams, archive.compose(archive.teams[0].members)]:
        first, second = (float(a[0]) for a in team.act({"agent_0": [0], "agent_1": [0]}).values())
        summed = 3 * np.array([2 * first, -first - second])
        assert team.returns == pytest.approx(summed * weights, abs=1e-6)
