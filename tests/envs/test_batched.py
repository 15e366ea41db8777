"""VMAS and Gymnasium's vector environments, against their own loops and against single worlds."""

import json
import random
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
import vmas

import maple_evo
from maple_evo.config.load import load_config
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.errors import InputError

from harness import everything, forked, generation, on_ranks, ready, small, until, write
from matches import played_with

EVERY_SOURCE = {
    "discount": 0.9,
    "objectives": [
        {"name": "speed", "from": "reward", "aggregate": "mean"},
        {"name": "effort", "from": "info.effort", "direction": "min"},
        {"name": "lead", "from": "info.race.lead", "aggregate": "once"},
        {"name": "time", "from": "info.race.time", "total": "last", "aggregate": "once"},
        {"name": "drift", "from": "info.place.1", "total": "last"},
    ],
    "task": "info.place.0",
    "success": "info.race.won",
}


def race(**args):
    return {"name": "vmas:scenarios:Race", "args": {"max_steps": 6, **args}}


def assert_alike(together, alone):
    """Sums in another order round otherwise."""
    for ours, expected in zip(together[0], alone[0], strict=True):
        for name, column in ours.items():
            np.testing.assert_allclose(
                column, expected[name], 1e-6, 1e-7, err_msg=name, strict=True
            )
    assert together[1] == alone[1]


@pytest.mark.parametrize(
    "env",
    [
        race() | EVERY_SOURCE,
        race() | EVERY_SOURCE | {"task_total": "last", "max_steps": 4},
        race(continuous_actions=False),
        race(continuous_actions=False, multidiscrete_actions=True),
    ],
)
def test_worlds_are_paid_and_recorded_as_they_are_alone(env):
    assert_alike(played_with(16, env), played_with(1, env))


@pytest.mark.parametrize("crash", ["nan", "error"])
def test_a_fault_counts_against_the_episode_that_had_it(crash):
    together = played_with(16, race(crash=crash) | {"retries": 1})
    assert_alike(together, played_with(1, race(crash=crash) | {"retries": 1}))
    failed = np.concatenate([columns["failed"] for columns in together[0][:4]])
    assert 0 < failed.sum() < len(failed)
    with pytest.raises(EnvFaultError, match=r"NaN|left the track"):
        played_with(16, race(crash=crash) | {"retries": 0})


def test_the_callers_generators_are_left_as_they_were():
    def draws(meanwhile):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002
        meanwhile()
        return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002

    assert draws(lambda: played_with(16, race(noise=1))) == draws(lambda: None)


@pytest.mark.long
def test_worlds_that_share_their_noise_give_one_archive_on_any_ranks_and_after_a_kill():
    env = race(noise=0.1, max_steps=3) | {
        "instances": 7,
        "objectives": EVERY_SOURCE["objectives"][:2],
    }
    process = forked(small(env, 10**6, "killed", checkpoint_seconds=0))
    until(lambda: generation("killed") >= 1)
    process.kill()
    process.join()
    end = generation("killed") + 1
    for output in ("killed", "one"):
        maple_evo.run(small(env, end, output))
    on_ranks(2, small(env, end, "two"))
    assert everything("one") == everything("two") == everything("killed")


def test_an_edited_scenario_is_refused(monkeypatch):
    archive = maple_evo.run(small(race(max_steps=3), 1))
    monkeypatch.setattr("scenarios.Race.reward", lambda self, agent: agent.state.vel[:, 1])
    with pytest.raises(InputError, match="has changed since this run"):
        archive.compose(archive.teams[0].members)


@pytest.mark.parametrize("shared_start", [False, True])
def test_check_warns_of_worlds_that_share_one_start(shared_start, cli, monkeypatch):
    for seconds in ("PLAY_SECONDS", "TRIAL_SECONDS"):
        monkeypatch.setattr(f"maple_evo.engine.check.{seconds}", 0)
    config = write(small(race(shared_start=shared_start)))
    warnings = json.loads(cli("check", config, "--json").out)["warnings"]
    assert any("worlds beside it" in warning for warning in warnings) == shared_start


def test_a_team_earns_its_reported_returns_in_vmass_own_loop(monkeypatch):
    args = {"n_agents": 3, "max_steps": 10}
    team = maple_evo.run(ready("vmas-navigation", {"args": args})).teams[0]
    for seed, reported in zip(team.episode_seeds, team.episode_returns, strict=True):
        env = vmas.make_env("navigation", 1, dict_spaces=True, **args)
        env.seed(int(seed))
        observations, earned, is_over = env.reset_at(0), np.zeros(2), False
        while not is_over:
            actions = team.act({agent: seen[0] for agent, seen in observations.items()})
            batch = {agent: action[None] for agent, action in actions.items()}
            observations, rewards, is_over, _ = env.step(batch)
            earned += (
                np.mean(list(map(float, rewards.values()))),
                np.square([*actions.values()]).sum(),
            )
        np.testing.assert_allclose(reported, earned, rtol=1e-4, atol=1e-6)
    if sys.platform == "linux":
        monkeypatch.delenv("DISPLAY", raising=False)
        with pytest.raises(EnvError, match="no screen for VMAS"):
            team.replay("navigation.gif")


@pytest.mark.parametrize(
    ("given", "instances", "horizon"),
    [
        ({"name": "vmas:dropout"}, 64, 100),
        ({"name": "vmas:dropout", "instances": 3, "max_steps": 150}, 3, 150),
        ({"name": "vmas:simple_speaker_listener"}, 1, 100),
    ],
)
def test_vmas_is_batched_and_its_episodes_end_by_default(given, instances, horizon):
    settings = EnvSettings(**given, objectives=[{"name": "reward"}])
    with closing(build_env(settings, Path.cwd())) as env:
        assert (env.together.capacity, env.spec.horizon) == (instances, horizon)


def test_a_vector_environment_plays_as_its_single_environment_does():
    objectives = [
        {"name": "height"},
        {"name": "tolls", "from": "info.road.toll", "direction": "min"},
        {"name": "sweat", "from": "info.sweat", "total": "last"},
    ]
    keys = {"objectives": objectives, "task": "info.road.toll", "task_total": "last"}
    together = played_with(1, {"name": "solo:several"} | keys)
    assert_alike(together, played_with(1, {"name": "solo:tolled"} | keys))
    assert together[2] == 5


def test_a_team_earns_its_reported_returns_in_a_vector_environments_own_loop():
    args = {"id": "Swimmer-v5", "num_envs": 2, "max_episode_steps": 10}
    archive = maple_evo.run(ready("vector-swimmer", {"args": args}))
    team, envs, earned = archive.teams[0], gymnasium.make_vec(**args), np.zeros((2, 2))
    observations, _ = envs.reset(seed=list(map(int, team.episode_seeds)))
    for _ in range(team.contents.spec["horizon"]):
        actions = np.array([team.act({"agent_0": seen})["agent_0"] for seen in observations])
        observations, _, _, truncated, info = envs.step(actions)
        earned += np.column_stack([info["reward_forward"], info["reward_ctrl"]])
    assert truncated.all()
    np.testing.assert_allclose(team.episode_returns, earned, rtol=1e-6)


def test_a_vector_environment_that_takes_one_seed_for_all_worlds_repeats():
    env = {"name": "gymnasium:make_vec", "args": {"id": "CartPole-v1", "num_envs": 8}}
    first = played_with(1, env)
    np.testing.assert_equal(first, played_with(1, env))
    returns, steps = first[0][2]["returns"], first[0][2]["steps"]
    assert returns[:, 0].tolist() == steps.tolist()
    assert len(set(steps)) > 1


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("vmas:navigate", "VMAS has no scenario 'navigate'; the nearest is 'navigation'"),
        ("vmas:toys:Constant", "not a subclass of VMAS's BaseScenario"),
        ("scenarios:Race", "name the scenario's class instead, as vmas:MODULE:CLASS"),
        ({"name": "vmas:dropout", "args": {"agents": 2}}, "env.args do not fit vmas:dropout"),
        (race(length=2), "env.args do not fit vmas:scenarios:Race"),
        (race(num_envs=2), "env.instances gives the number of worlds"),
        ({"name": "solo:several", "instances": 3}, "the vector environment has 5 worlds"),
        ({"name": "solo:several", "args": {"autoreset": "SameStep"}}, "it should be NextStep"),
        ({"name": "gymnasium:make_vec", "args": {"id": "CartPole"}}, "Gymnasium has no 'CartPole'"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(env, message):
    with pytest.raises(EnvError, match=message):
        maple_evo.run(small(env))


def test_without_the_extra_vmas_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "vmas", None)
    with pytest.raises(EnvError, match=r'pip install "\.\[vmas\]"'):
        maple_evo.run(small("vmas:navigation"))


def test_lessons_fill_a_simulators_worlds_and_are_not_slowed_as_for_a_costly_body():
    def defaults(instances):
        config, folder = load_config(
            {"env": {"name": "vmas:navigation", "instances": instances}, "method": "maple"}
        )
        with closing(build_env(config.env, folder)) as env:
            method = config.resolved(env.spec).method
        return method.exploration, method.learner.hidden

    assert defaults(64) == (64, (64, 64, 64))
    assert defaults(2) == (2, (128, 128))
