"""Level-based foraging, RWARE, MaMuJoCo and sumo-rl, against plain loops over their own APIs."""

import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, Tuple

import maple_evo
from maple_evo.envs.registry import build_env
from maple_evo.envs.settings import EnvSettings
from maple_evo.envs.spec import EnvError
from maple_evo.reuse.trust import is_trusted

from harness import ready, small
from matches import played_with

# Any player can lift any food alone, so that untrained teams get some.
EASY_FOOD = {"max_food_level": 1, "force_coop": False}
GRID = "sumo-rl:2x2grid/2x2.net.xml"


def seeds_and_returns(archive):
    for team in archive.teams:
        for seed, reported in zip(team.episode_seeds, team.episode_returns, strict=True):
            yield team, int(seed), reported


def assert_replay_needs_a_screen(team, monkeypatch):
    if sys.platform == "linux":
        for variable in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(variable, raising=False)
        with pytest.raises(EnvError, match="there is no screen"):
            team.replay("episode.gif")


@pytest.mark.parametrize(
    ("stem", "args"),
    [("foraging", EASY_FOOD), ("rware", {"max_steps": 9})],
)
def test_a_team_earns_its_reported_returns_in_a_loop_over_tuples(stem, args, monkeypatch):
    config = ready(stem, {"args": args})
    archive = maple_evo.run(config)
    agents = ["agent_0", "agent_1"]
    assert archive.teams[0].contents.spec["seats"] == agents
    for team, seed, reported in seeds_and_returns(archive):
        name = config["env"]["name"].removeprefix("gymnasium:")
        env = gymnasium.make(name, disable_env_checker=True, **args)
        (observations, _), earned, is_over = env.reset(seed=seed), np.zeros(2), False
        while not is_over:
            actions = team.act(dict(zip(agents, observations, strict=True)))
            observations, rewards, *ended, _ = env.step([actions[agent] for agent in agents])
            earned += sum(rewards), np.count_nonzero(list(actions.values()))
            is_over = any(ended)
        np.testing.assert_allclose(reported, earned)
    if stem == "rware":
        assert_replay_needs_a_screen(archive.teams[0], monkeypatch)


def test_a_foraging_episode_does_not_depend_on_the_one_before():
    env = ready("foraging", {"args": EASY_FOOD, "max_steps": 9})["env"]
    alone = played_with(1, env)[0]
    np.testing.assert_equal(played_with(7, env)[0], alone)
    assert alone[2]["returns"][:, 0].any()


class Twins(gymnasium.Env):
    """Agent n earns n + 1 a step. The first has finished after one step, and the second after 3."""

    observation_space = Tuple([Box(0, 1, (1,)), Box(0, 1, (2,))])
    action_space = Tuple([Discrete(2), Box(-1, 1, (1,))])

    def __init__(self, n_agents=None, rewards=(1, 2)):
        self.n_agents, self.rewards = n_agents, rewards

    def reset(self, seed=None, options=None):
        self.time = 0
        return (np.zeros(1), np.zeros(2)), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        ended = [True, self.time == 3] if self.n_agents else self.time == 3
        return (np.zeros(1), np.zeros(2)), self.rewards, ended, False, {}


@pytest.fixture
def twins(monkeypatch):
    monkeypatch.setattr("solo.Twins", Twins, raising=False)
    return lambda **args: {"name": "solo:Twins", "args": args, "aggregate": "sum"}


@pytest.mark.parametrize(
    ("args", "seats", "returns"),
    [({"n_agents": 2}, 2, [9]), ({"n_agents": 2, "rewards": 5}, 2, [30]), ({}, 1, [3, 6])],
)
def test_tuples_are_a_team_only_with_n_agents(twins, args, seats, returns):
    scores = played_with(1, twins(**args))[0][0]
    assert scores["agent_returns"].shape[1] == seats
    assert scores["returns"][0].tolist() == returns


def test_a_run_in_which_one_agent_took_the_whole_tuple_goes_on_so(twins, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("maple_evo.envs.facades.holds_a_team", lambda env: False)
        maple_evo.run(small(twins(n_agents=2), 1))
    archive = maple_evo.run(small(twins(n_agents=2), 2))
    assert (archive.generation, len(archive.teams[0].members)) == (2, 1)


def test_rewards_for_another_number_of_agents_are_refused(twins):
    with pytest.raises(EnvError, match="reward should have an entry for each of 2 agents"):
        played_with(1, twins(n_agents=2, rewards=[1, 2, 3]))


def test_a_team_earns_its_reported_returns_in_mamujocos_own_loop(monkeypatch):
    from gymnasium_robotics import mamujoco_v1

    args = {"scenario": "HalfCheetah", "agent_conf": "2x3", "max_episode_steps": 10}
    archive = maple_evo.run(ready("mamujoco-cheetah", {"args": args}))
    env = mamujoco_v1.parallel_env(**args)
    for team, seed, reported in seeds_and_returns(archive):
        (observations, _), earned = env.reset(seed=seed), np.zeros(2)
        while env.agents:
            observations, _, _, _, infos = env.step(team.act(observations))
            earned += infos["agent_0"]["reward_forward"], infos["agent_0"]["reward_ctrl"]
        np.testing.assert_allclose(reported, earned, rtol=1e-6)
    assert_replay_needs_a_screen(archive.teams[0], monkeypatch)


def test_a_team_earns_its_reported_returns_in_sumo_rls_own_loop():
    args = {"route_file": "2x2grid/2x2.rou.xml", "num_seconds": 38}
    archive = maple_evo.run(ready("sumo-rl-grid", {"args": args, "instances": 4}))
    assert archive.teams[0].contents.spec["horizon"] == 8
    assert not archive.history["retries"].any() and not archive.teams[0].cut_off

    import sumo_rl

    grid = Path(sumo_rl.__file__).parent / "nets/2x2grid"
    files = (str(grid / name) for name in ("2x2.net.xml", "2x2.rou.xml"))
    with closing(sumo_rl.SumoEnvironment(*files, num_seconds=38)) as env:
        for team, seed, reported in seeds_and_returns(archive):
            observations, earned, dones = env.reset(seed=seed), np.zeros(2), {"__all__": False}
            while not dones["__all__"]:
                before = observations
                observations, _, dones, info = env.step(team.act(before))
                # An observation starts with a flag for each of the four phases.
                switches = sum((before[s][:4] != observations[s][:4]).any() for s in before)
                earned += info["agents_total_stopped"], switches
            assert reported.tolist() == earned.tolist()
            assert earned[0] > 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({}, "env.args do not fit .*route_file"),
        ({"route_file": "mine.rou.xml"}, "there is no file 'mine.rou.xml' in the config's folder"),
        ({"route_file": "2x2grid/2x2.rou.xml", "seconds": 5}, "env.args do not fit"),
        ({"route_file": "2x2grid/2x2.rou.xml", "use_gui": True}, "use_gui cannot be set"),
    ],
)
def test_arguments_that_do_not_fit_sumo_rl_are_refused(args, message):
    with pytest.raises(EnvError, match=message):
        build_env(EnvSettings(name=GRID, args=args), Path.cwd())


@pytest.mark.parametrize("name", [GRID, "vmas:road_traffic"])
def test_someone_elses_archive_needs_trust_since_arguments_may_name_files(name):
    assert not is_trusted(EnvSettings(name=name), "")


@pytest.mark.parametrize(
    ("stem", "module", "extra"),
    [
        ("foraging", "lbforaging", "lbforaging"),
        ("rware", "rware", "rware"),
        ("mamujoco-cheetah", "gymnasium_robotics", "mamujoco"),
        ("sumo-rl-grid", "sumo_rl", "sumo-rl"),
    ],
)
def test_without_its_extra_a_library_says_how_to_install_it(stem, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(EnvError, match=rf'pip install "\.\[{extra}\]"'):
        maple_evo.run(ready(stem))
