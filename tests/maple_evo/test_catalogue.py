"""Other people's real environments, the ready configs, and the manual's examples."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from momaland.utils.all_modules import all_environments
from pettingzoo.test import parallel_api_test

import maple_evo
from maple_evo.config.load import load_config
from maple_evo.envs.registry import build_env
from maple_evo.envs.spec import EnvFaultError
from maple_evo.methods.choice import LEARNERS

from harness import ROOT, shrunk, small

REFUSED = {
    "moroute_choice_v0": (EnvFaultError, r"(?s)while building it.*networkx.*KeyError: 'edges'"),
    "mogem_mining_v0": (EnvFaultError, r"(?s)gem_mining.py.*setting an array element"),
}
NAMES = [f"momaland:{name}" for name in all_environments] + [
    "mpe2.simple_spread_v4:parallel_env",
    "mpe2.simple_speaker_listener_v4:env",
    "walker",
]


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_under_both_learners_or_is_refused_with_the_true_reason(name):
    learners = [shrunk(LEARNERS, "td3", replay=100), shrunk(LEARNERS, "pcma", steps=8, rounds=1)]
    method = {"learner": learners, "anchors": None, "variants": 0, "episodes": 1, "survivors": 2}
    env = name if name == "walker" else {"name": name, "max_steps": 8}
    config = small(env, 2, method=method | {"block": 8, "children": 1}, report_episodes=2)
    if refusal := REFUSED.get(name.removeprefix("momaland:")):
        with pytest.raises(refusal[0], match=refusal[1]):
            maple_evo.run(config)
        assert not Path("out").exists()
    else:
        archive = maple_evo.run(config)
        assert archive.generation == 2
        assert not archive.history["retries"].any()
    assert name.split(":")[-1] in (ROOT / "docs/momaland.md").read_text() or "mpe2" in name


@pytest.mark.parametrize("path", sorted(ROOT.glob("runs/*.yaml")), ids=lambda path: path.stem)
def test_a_ready_config_fits_its_environment(path, monkeypatch):
    if "carla" in path.stem:
        pytest.importorskip("carla")
        monkeypatch.setattr("carla.Client", importlib.import_module("carla_server").Client)
    overrides = []
    if path.stem.startswith("starcraft-"):  # the compiled map has the same spec, and needs no game
        overrides = [f"env.name=combat:{path.stem.removeprefix('starcraft-')}"]
    config, folder = load_config(path, overrides)
    env = build_env(config.env, folder)
    env.close()
    assert config.resolved(env.spec).output == f"runs/out/{path.stem}"
    assert env.spec.reference_point is not None


def example(page, stem):
    text = (ROOT / f"docs/{page}.md").read_text()
    for language, suffix in (("python", "py"), ("yaml", "yaml")):
        Path(f"{stem}.{suffix}").write_text(re.search(rf"```{language}\n(.*?)```", text, re.S)[1])
    return maple_evo.run(f"{stem}.yaml")


def test_the_manuals_own_environment_is_learned():
    returns = np.array([team.returns for team in example("own-environment", "couriers").teams])
    assert len(returns) >= 5
    assert returns[0, 0] > 17
    assert 0 <= returns[-1, 1] < 1


def test_the_manuals_own_compiled_task_is_learned():
    archive = example("own-task", "wells")
    assert archive.teams[0].contents.spec["native"]
    assert archive.teams[0].returns[0] > 25
    assert archive.teams[-1].returns[1] > 25
    parallel_api_test(maple_evo.make_env("wells:make"))


def test_a_compiled_task_that_leaves_its_state_is_caught_before_it_is_compiled():
    page = (ROOT / "docs/own-task.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.S)[1]
    Path("short.py").write_text(code.replace("state_size=agents", "state_size=1"))
    with pytest.raises(EnvFaultError, match=r"(?s)short.py.*IndexError"):
        maple_evo.run(small("short:make"))
