"""Gymnasium environments as teams of one, against plain loops over Gymnasium's own API."""

import importlib.util
import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import mo_gymnasium
import numpy as np
import pytest
from PIL import Image

import maple_evo
from maple_evo.envs.generators import lent_generators
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError
from maple_evo.errors import InputError
from maple_evo.reuse.trust import is_trusted

import solo
from harness import small, write

pytestmark = pytest.mark.filterwarnings("ignore:.*(out of date|precision lowered)")
LADDER = [{"name": "height"}, {"name": "effort", "from": "info.effort", "direction": "min"}]
HORIZONS = {
    "deep-sea-treasure-v0": 100,
    "deep-sea-treasure-concave-v0": 100,
    "fruit-tree-v0": None,
    "minecart-v0": 1000,
    "mo-mountaincar-v0": 200,
    "mo-hopper-2d-v4": 1000,
    "mo-halfcheetah-v4": 1000,
    "mo-ant-2d-v4": 1000,
}


def tiny_run(env):
    method = {"anchors": None, "variants": 0, "episodes": 1, "children": 1, "exploration": 1}
    return maple_evo.run(small(env, 1, method=method, report_episodes=2), quiet=True)


def episode(env, team, seed):
    """-> each step's reward and info"""
    with lent_generators(int(seed)):  # minecart draws from NumPy's global generator
        (observation, info), steps, is_over = env.reset(seed=int(seed)), [], False
        while not is_over:
            action = team.act({"agent_0": observation}, {"agent_0": info})["agent_0"]
            observation, reward, terminated, truncated, info = env.step(action)
            steps.append((reward, info))
            is_over = terminated or truncated
    return steps


def horizon(**settings):
    with closing(build_env(EnvSettings(**settings), Path.cwd())) as env:
        return env.spec.horizon


@pytest.mark.parametrize("name", HORIZONS)
def test_reported_returns_are_mo_gymnasiums_own(name):
    assert horizon(name=f"gymnasium:{name}") == HORIZONS[name]
    args = {"max_episode_steps": 12}
    archive = tiny_run({"name": f"gymnasium:{name}", "args": args, "discount": 0.99})
    assert not archive.history["retries"].any()
    team = archive.teams[0]
    steps = episode(mo_gymnasium.make(name, **args), team, team.episode_seeds[0])
    earned = sum(0.99**t * reward.astype(float) for t, (reward, _) in enumerate(steps))
    np.testing.assert_allclose(team.episode_returns[0], earned, rtol=1e-6)
    np.testing.assert_allclose(team.episode_agent_returns[0, 0], earned, rtol=1e-4, atol=1e-6)
    assert team.cut_off == 0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"name": "solo:Ladder"}, None),
        ({"name": "solo:limited"}, 6),
        ({"name": "solo:limited", "max_steps": 4}, 4),
        ({"name": "solo:limited", "max_steps": 9}, 6),
        ({"name": "gymnasium:solo:Ladder-v0"}, 5),
    ],
)
def test_the_horizon_is_the_first_limit_to_be_reached(settings, expected):
    assert horizon(**settings) == expected


def test_a_time_limit_may_be_longer_than_our_own():
    settings = EnvSettings(name="solo:limited", args={"steps": 2600})
    with closing(build_env(settings, Path.cwd())) as env:
        step, steps = env.reset(np.array([0])), 0
        while step.alive.any():
            step, steps = env.step(np.ones((1, 1, 3), np.float32)), steps + 1
        assert (steps, step.truncated.all(), env.ending().cut_off) == (2600, True, False)


def test_a_factory_with_masks_and_an_objective_from_info_goes_through_every_command(cli):
    env = {"name": "solo:limited", "objectives": [LADDER[0], LADDER[1] | {"total": "sum"}]}
    report = json.loads(cli("check", write(small(env)), "--json").out)
    assert (report["roles"][0]["mask"], report["warnings"]) == ("info", [])

    archive = tiny_run(env)
    team = archive.teams[0]
    seed = int(team.episode_seeds[0])
    steps = episode(solo.limited(), team, seed)
    earned = [sum(reward for reward, _ in steps), steps[-1][1]["sweat"]]
    assert team.episode_returns[0].tolist() == earned
    assert team.replay("ladder.gif", seed)["returns"] == earned
    assert archive.compose(team.members, episodes=3).episodes == 3
    cli("rescore", "out", "--episodes", 3)
    bundle = team.export("bundle")
    subprocess.run([sys.executable, "maple_team.py"], cwd=bundle, check=True)


def test_a_replay_draws_a_registered_environment():
    archive = tiny_run({"name": "gymnasium:deep-sea-treasure-v0", "max_steps": 3})
    assert Image.open(archive.teams[0].replay("sea.gif")["file"]).width > 100


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a screen")
def test_a_replay_of_mujoco_without_a_screen_says_what_to_set(monkeypatch):
    for variable in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    archive = tiny_run({"name": "gymnasium:mo-hopper-2d-v4", "max_steps": 3})
    with pytest.raises(EnvError, match="set MUJOCO_GL=egl"):
        archive.teams[0].replay("hopper.gif")


def test_an_id_that_imports_a_module_is_built_only_with_trust(monkeypatch, tmp_path):
    source = "import gymnasium, solo\ngymnasium.register('Own-v0', solo.limited)\n"
    Path("own_ids.py").write_text(source)
    monkeypatch.setattr("sys.path", list(sys.path))
    tiny_run("gymnasium:own_ids:Own-v0")
    del sys.modules["own_ids"], gymnasium.registry["Own-v0"]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-account"))

    archive = maple_evo.open_archive(shutil.copytree("out", "received"))
    with pytest.raises(InputError, match="--trust-env"):
        archive.compose(archive.teams[0].members, episodes=2)
    assert "own_ids" not in sys.modules
    assert archive.compose(archive.teams[0].members, episodes=2, trust_env=True).episodes == 2


def test_a_plain_id_needs_trust_only_if_its_arguments_hold_text():
    name = "gymnasium:mo-hopper-v5"
    assert is_trusted(EnvSettings(name=name, args={"max_episode_steps": 5}), "")
    assert not is_trusted(EnvSettings(name=name, args={"xml_file": "theirs.xml"}), "")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("gymnasium:minecart", "Gymnasium has no 'minecart'; the nearest is 'minecart-v0'"),
        ("gymnasium:absent:Ladder-v0", "there is no module 'absent'"),
        ("gymnasium:Needy-v0", "Needy-v0 needs the module 'absent', which is not installed"),
        ({"name": "gymnasium:fruit-tree-v0", "args": {"deep": 5}}, "env.args do not fit"),
        ("solo:OldLadder", r"step should return \(observation, reward, terminated, truncated"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(env, message, monkeypatch):
    needy = gymnasium.envs.registration.EnvSpec("Needy-v0", "absent:Needy")
    monkeypatch.setitem(gymnasium.registry, needy.id, needy)
    with pytest.raises(EnvError, match=message):
        maple_evo.run(small(env))


def test_without_the_extra_its_ids_say_how_to_install_it(monkeypatch):
    monkeypatch.delitem(gymnasium.registry, "minecart-v0")
    monkeypatch.setitem(sys.modules, "mo_gymnasium", None)
    assert importlib.util.find_spec("mo_gymnasium") is None
    with pytest.raises(EnvError, match=r'pip install "\.\[mo-gymnasium\]"'):
        maple_evo.run(small("gymnasium:minecart-v0"))
