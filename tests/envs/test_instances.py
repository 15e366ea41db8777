"""Several instances of a plain environment, against the same episodes played one at a time."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import maple_evo
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvFaultError
from maple_evo.rl_inner.rollout import play

from harness import awkward, everything, game, mixed, small, toy, write
from matches import assorted_matches, played_with


@pytest.mark.parametrize(
    "env",
    [
        awkward("Ragged", longest=6),
        game("Shifts"),
        game("Relay"),
        game("Unequal"),
        game("Masked", place="info"),
        game("Flaky", share=0.2),
        awkward("Icy"),
        {"name": "solo:Ladder", "max_steps": 3},
    ],
    ids=lambda env: env["name"],
)
@pytest.mark.parametrize("instances", [5, 40])
def test_every_episode_is_the_same_as_alone(env, instances):
    *together, worlds = played_with(instances, env)
    *alone, _ = played_with(1, env)
    np.testing.assert_equal(together, alone)
    assert worlds == instances


def test_steps_with_global_draws_are_played_alone_and_check_says_so(cli, monkeypatch):
    for seconds in ("PLAY_SECONDS", "TRIAL_SECONDS"):
        monkeypatch.setattr(f"maple_evo.engine.check.{seconds}", 0)
    np.testing.assert_equal(played_with(5, toy("Global")), played_with(1, toy("Global")))
    config = small(toy("Global") | {"instances": 5})
    (warning,) = json.loads(cli("check", write(config), "--json").out)["warnings"]
    assert warning.startswith("env.instances has no effect")


def test_the_archive_is_the_same_as_with_one_instance():
    for instances in (1, 6):
        maple_evo.run(mixed(awkward("Icy") | {"instances": instances}, 2, str(instances)))
    assert maple_evo.open_archive("6").history["failures"].sum() > 0
    assert everything("6") == everything("1")


def test_a_fault_that_does_not_come_back_counts_as_a_retry_and_with_none_allowed_stops_the_run():
    def hiccup(**keys):
        with closing(
            build_env(EnvSettings(**awkward("Ragged", longest=6), **keys), Path.cwd())
        ) as env:

            def step(actions):
                raise ConnectionError("the server is busy")

            env.env.step = step  # until this instance is replaced
            play(env, *assorted_matches(env.spec))
            return env.guard.retries

    assert hiccup(instances=4) == 1
    with pytest.raises(EnvFaultError, match=r"(?s)4 episodes at once.*the server is busy"):
        hiccup(instances=4, retries=0)
