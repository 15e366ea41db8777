import random
from pathlib import Path

import numpy as np
import pytest

from maple_evo.envs import adapter
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError

from harness import toy


def build(env, **keys):
    return build_env(EnvSettings(**env, **keys), Path.cwd())


def episode(env, action=0.0, seed=0):
    steps = [env.reset(np.array([seed]))]
    actions = np.full((1, len(env.spec.seats), env.spec.action_width), action, np.float32)
    while steps[-1].alive.any():
        steps.append(env.step(actions))
    return steps[1:]


@pytest.mark.parametrize(("aggregate", "expected"), [("sum", 3), ("mean", 1)])
def test_agents_rewards_become_the_teams(aggregate, expected):
    env = build(toy("Constant", reward=[1, 0], agents=3, steps=1), aggregate=aggregate)
    (step,) = episode(env)
    assert step.objectives.tolist() == [[expected, 0]]
    assert step.guide.tolist() == [[[1, 0]] * 3]
    assert env.spec.aggregate == aggregate


def test_an_agent_that_leaves_is_paid_once_more_and_the_rest_go_on():
    env = build(toy("Unlike"))
    assert env.spec.seat_roles == (0, 1)
    steps = episode(env)
    assert [step.objectives[0, 0] for step in steps] == [2] * 3 + [1] * 7
    assert [n for n, step in enumerate(steps, 1) if step.terminated[0, 1]] == [3]


@pytest.mark.parametrize(("unit", "expected"), [(-1, [0, -3]), (0, [2.5, -1]), (1, [5, 1])])
def test_actions_span_the_box_exactly(unit, expected):
    actions = build(toy("Unlike")).spec.roles[1].actions
    assert actions.scale(np.full(2, unit, np.float32)).tolist() == expected


def test_a_cost_from_info_is_maximised_inside():
    objectives = [
        {"name": "delivered", "from": "reward"},
        {"name": "energy", "from": "info.energy", "direction": "min"},
    ]
    step = episode(build(toy("Courier"), objectives=objectives), action=1)[0]
    assert step.objectives.tolist() == [[2, -5]]


@pytest.mark.parametrize(
    ("env", "keys"),
    [(toy("Constant", steps=4, truncate=True), {}), (toy("Constant", steps=-1), {"max_steps": 4})],
)
def test_a_time_limit_is_a_truncation(env, keys):
    steps = episode(build(env, **keys))
    assert [step.truncated[0, 0] for step in steps] == [False, False, False, True]
    assert not any(step.terminated.any() for step in steps)


def test_an_endless_episode_is_an_error(monkeypatch):
    monkeypatch.setattr(adapter, "ENDLESS", 50)
    with pytest.raises(EnvError, match="max_steps"):
        episode(build(toy("Constant", steps=-1)))


def test_global_generators_follow_the_episode_and_are_given_back():
    random.seed(5)
    before = (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    env = build(toy("Global"))
    first, other, again = (episode(env, seed=seed)[0].objectives for seed in (1, 2, 1))
    assert (first == again).all()
    assert (first != other).all()
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"name": "asurance"}, "nearest is 'assurance'"),
        ({"name": "assurance", "args": {"agents": 5}}, "env.args do not fit.*agents"),
        ({"name": "assurance", "aggregate": "mean"}, "env.aggregate cannot be set"),
        ({"name": "momaland:catch"}, "nearest is 'catch_v0'"),
        ({"name": "momaland:catch_v0", "args": {"drones": 2}}, "env.args do not fit.*drones"),
        ({"name": "momaland:moconnect4_v0"}, "turn-based"),
        ({"name": "nowhere.deep:make"}, "no module 'nowhere.deep'"),
        ({"name": "my/env.py:make"}, "not of the form module:attribute"),
        (toy("Missing"), "has no 'Missing'"),
        (toy("Typed"), "env.args do not fit.*terrain_length"),
        ({"name": "builtins:dict"}, "not a PettingZoo parallel environment"),
        (toy("Buttons"), r"a0 has the action space Discrete\(3\)"),
        (toy("Constant", reward=[1] * 11), "11 objectives and the limit is 10"),
        (toy("not_a_number"), "NaN or infinite reward at step 1 of the episode with seed 0"),
        ({**toy("Constant"), "objectives": [{"name": "x", "from": "reward.2"}]}, "to reward.1"),
        ({**toy("Constant"), "objectives": [{"name": "x", "from": "reward"}]}, "to reward.1"),
        ({**toy("Courier"), "objectives": [{"name": "x", "from": "info.fuel"}]}, "fuel.*energy"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(env, message):
    with pytest.raises(EnvError, match=message):
        episode(build(env))


def test_a_missing_import_inside_the_users_module_is_their_own_error():
    Path("broken_env.py").write_text("import a_package_that_is_not_installed")
    with pytest.raises(ModuleNotFoundError, match="a_package_that_is_not_installed"):
        build({"name": "broken_env:make"})
