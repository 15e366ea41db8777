"""Other people's environments, under TD3 and under PCMA."""

import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import maple_evo
from maple_evo.envs.spec import EnvFaultError
from maple_evo.methods.choice import LEARNERS
from maple_evo.rl_inner.learners.team_loop import TeamLearner

import games
import toys
from harness import (
    command,
    everything,
    game,
    mixed,
    on_ranks,
    play_with_act,
    shrunk,
    small,
    toy,
    write,
)


@pytest.fixture(params=["td3", "pcma"])
def config(request):
    def make(env, generations=2, learner=(), **keys):
        return small(env, generations, learner={"name": request.param, **dict(learner)}, **keys)

    return make


def learning(config, env, generations):
    learner = {"lr": 0.01, "hidden": [16], "critic_hidden": [32]}
    td3 = config(env)["method"]["learner"]["name"] == "td3"
    learner |= {"updates": 100, "batch": 64} if td3 else {"epochs": 3}
    method = {"survivors": 12, "exploration": 16, "block": 5}
    return maple_evo.run(config(env, generations, learner, method=method))


@pytest.mark.parametrize(("aggregate", "total"), [("sum", 3), ("mean", 1)])
def test_the_archive_records_how_rewards_were_aggregated(config, aggregate, total):
    env = toy("Constant", reward=[1, 0], agents=3, steps=1) | {"aggregate": aggregate}
    archive = maple_evo.run(config(env))
    assert archive.teams[0].returns.tolist() == [total, 0]
    assert (
        archive.config["env"]["aggregate"]
        == archive.teams[0].contents.spec["aggregate"]
        == aggregate
    )


def test_agents_leave_and_join(config):
    (team,) = maple_evo.run(config(game("Shifts"))).teams
    assert team.returns.tolist() == [16, 0]
    assert team.agent_returns[:, 0].tolist() == [10, 3, 3]


@pytest.mark.parametrize("place", ["observation", "info"])
def test_no_action_is_ever_illegal(config, place):
    archive = maple_evo.run(config(game("Masked", place=place)))
    team = archive.compose(archive.teams[0].members)
    replayed = [play_with_act(games.Masked(place), team, seed) for seed in team.episode_seeds]
    np.testing.assert_array_equal(replayed, team.episode_returns)
    assert not Path("illegal").exists()
    if place == "info":
        with pytest.raises(ValueError, match="masks are in `info`"):
            team.act({"a0": np.zeros(2)})


def test_unlike_agents_train_archive_and_compose(config):
    archive = learning(config, game("Unequal"), 4)
    high, low = archive.teams[0], archive.teams[-1]
    assert (high.returns[0], low.returns[0]) == pytest.approx((6, -2), abs=0.4)
    mixed = archive.compose([high.members[0], low.members[1]])
    assert mixed.returns[0] == pytest.approx(2, abs=0.4)
    with pytest.raises(ValueError, match=r"seat a0.*11.*3"):
        archive.compose(high.members[::-1])


def test_a_lopsided_box_is_fully_explored_and_never_exceeded(config, monkeypatch):
    env = toys.Unlike()
    monkeypatch.setattr(toys, "Unlike", lambda: env)
    archive = maple_evo.run(config(toy("Unlike"), 3, method={"exploration": 16}))
    taken = np.array([action for action in env.taken if len(action) == 2])
    assert (taken.min(axis=0).tolist(), taken.max(axis=0).tolist()) == ([0, -3], [5, 1])
    assert not archive.history["retries"].any()


def test_one_live_instance_is_enough_even_after_faults(config):
    archive = maple_evo.run(config(game("Lone")))
    archive.compose(archive.teams[0].members)
    assert archive.history["retries"].sum() > 0
    assert (games.Lone.live, Path("second").exists()) == (0, False)


def test_failed_episodes_are_replaced_counted_and_never_scored(config, capfd):
    archive = maple_evo.run(config(game("Flaky", share=0.05), 3, report_episodes=200))
    assert (archive.teams[0].episode_returns == [3, 6]).all()
    assert archive.teams[0].episodes == 200
    episodes = (archive.env_steps + archive.report_steps) / 3
    assert 0.02 < archive.history["retries"].sum() / episodes < 0.1
    assert {seed >> 29 for seed in archive.teams[0].episode_seeds} == {2}
    assert capfd.readouterr().err.count("warning: a failed episode was replaced") == 1


def test_an_environment_that_always_fails_stops_with_its_own_error(config, cli):
    Path("fault").touch()
    error = cli("run", write(config(toy("Faulty", ranks=[0]))), status=1).err
    assert "6 episodes in a row failed" in error
    assert re.search(r'toys.py", line \d+, in earn\n.*\nRuntimeError: the gear', error)
    assert "maple_evo" not in error
    with pytest.raises(EnvFaultError, match=r"(?s)team \w+, seed \d+.*NaN or infinite reward"):
        maple_evo.run(config(toy("not_a_number")))
    assert not Path("out/archive.h5").exists()


def test_a_hanging_reset_times_out():
    env = game("Hanging", rank=1) | {"timeout": 1.5}
    error = command("run", write(small(env)), ranks=2, status=1).stderr
    assert re.search(r"on rank 1, team \w{16}, seed \d+: timed out after 1.5 s", error)
    assert "in reset" in error


def test_a_hang_in_native_code_ends_the_process():
    env = game("Hanging", native=True) | {"timeout": 1}
    error = command("run", write(small(env)), status=1).stderr
    assert re.search(r"on rank 0, team \w{16}, seed \d+: timed out after 1 s", error)


def test_global_generators_and_faults_change_nothing_between_rank_counts():
    envs = {"a": toy("Global", agents=2, steps=3), "b": game("Flaky", share=0.1)}
    on_ranks(2, *(mixed(env, 2, f"{name}2") for name, env in envs.items()))
    for name, env in envs.items():
        maple_evo.run(mixed(env, 2, f"{name}1"))
        assert everything(f"{name}1") == everything(f"{name}2")


def test_an_early_policy_acts_the_same_later_and_in_another_team(config):
    env = game("Far", agents=2, steps=2)
    sizes = {"method": {"anchors": 2, "variants": 0}}
    early = maple_evo.run(config(env, 2, **sizes))
    team = early.compose(early.teams[0].members, save="early")
    seen = {"a0": np.float32([1000.5, 999])}
    late = maple_evo.run(config(env, 50, **sizes))
    other = late.compose([team.members[0], late.teams[-1].members[1]])
    assert team.act(seen)["a0"] == late.team("early").act(seen)["a0"] == other.act(seen)["a0"]
    assert abs(team.act(seen)["a0"]) < 0.99


def test_units_do_not_decide_the_front_and_a_cost_keeps_its_sign(config):
    objectives = [{"name": "gain"}, {"name": "cost", "direction": "min"}]
    env = toy("Arc", scale=[1, -10_000]) | {"objectives": objectives, "reference_point": [0, 0]}
    archive = learning(config, env, 8)
    assert archive.hypervolume / 10_000 > 0.85 * np.pi / 4
    assert all(team.returns[1] <= 0 and team.agent_returns[0, 1] <= 0 for team in archive.teams)


def test_multi_discrete_actions_are_learned_from_nested_observations(config):
    archive = learning(config, game("Nested", steps=1), 4)
    assert (archive.teams[0].returns[0], archive.teams[-1].returns[0]) == (5, 0)


def test_a_turn_based_game_is_learned(config):
    archive = learning(config, game("Relay"), 5)
    assert archive.teams[0].returns.tolist() == [8, 0]
    if archive.config["method"]["learner"]["name"] == "pcma":  # TD3 sees only its own rewards
        assert archive.teams[-1].returns[1] == 10


@pytest.mark.parametrize("name", ["ippo", "mappo"])
def test_the_other_learners_take_turns_too(name):
    learner = {"name": name, "lr": 0.02, "epochs": 3}
    archive = maple_evo.run(small(game("Relay"), 4, learner=learner, method={"variants": 0}))
    assert (archive.teams[0].returns[0], archive.teams[-1].returns[1]) == (8, 10)


def test_a_task_reward_and_success_can_come_from_info():
    keys = {"task": "info.energy", "success": "info.energy"}
    best = maple_evo.run(small(toy("Courier", agents=2) | keys, 1)).best
    assert best.success == 1
    assert best.task == pytest.approx(10 + 10 * (best.returns[0] / 20) ** 2, rel=0.1)


def test_anchors_also_learn_from_candidates_where_steps_are_costly(monkeypatch):
    lessons, train = [], TeamLearner.train
    monkeypatch.setattr(TeamLearner, "train", lambda *a: lessons.append(a[1]) or train(*a))
    maple_evo.run(small(toy("Constant"), 2, method={"lessons": 1}))
    first, last = (len(lessons[n].team_steps.rewards) for n in (0, -1))
    assert first == 2 * 3 * 10  # the first lesson explores twice
    assert last == (1 + 5) * 3 * 10  # the explorers, and five anchors' episodes


def test_memory_grows_in_proportion_to_the_team():
    learners = [shrunk(LEARNERS, name) for name in LEARNERS]
    peaks = []
    for agents in (2, 50, 200):
        env = toy("Constant", agents=agents, steps=1)
        method = {
            "learner": [keys | ({"steps": 8} if "steps" in keys else {}) for keys in learners]
        }
        method |= {"episodes": 1, "variants": 0}
        tracemalloc.start()
        maple_evo.run(small(env, 1, f"out{agents}", method, report_episodes=2), quiet=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 4.4 * peaks[1]


def test_check_reports_spaces_rewards_and_costs_and_writes_nothing(cli):
    config = write(small(game("Masked", place="info"), 7))
    report = json.loads(cli("check", config, "--json").out)
    role = {"name": "role_0", "seats": 2, "observations": 2, "actions": "4 discrete"}
    assert report["roles"] == [role | {"mask": "info", "images": []}]
    assert report["objectives"][0]["mean"] == pytest.approx(8 * 6.5, abs=1)
    assert (report["repeatable"], report["warnings"], report["generations"]) == (True, [], 7)
    assert list(Path().iterdir()) == [Path(config)]
    steps = np.diff(maple_evo.run(config).history["env_steps"])[0]
    assert report["steps_per_generation"] == steps


def test_check_names_what_is_wrong(cli):
    shown = cli("check", write(small(game("Unseeded")))).out
    assert "NOT repeatable" in shown
    assert "reward_1 never varied" in shown
    (*_, warning) = maple_evo.check(small(toy("Constant", agents=2)))["warnings"]
    assert "cannot tell whether it is shared" in warning
