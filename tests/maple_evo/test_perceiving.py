"""Runs with `memory: true`, and runs on images, as users meet them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, MultiBinary

import maple_evo
from maple_evo.archive import checkpoint
from maple_evo.config.load import load_config
from maple_evo.engine.check import PAST_MATTERS, check_config
from maple_evo.envs.coder import Coder
from maple_evo.envs.spaces import read_roles

from cues import Cued
from harness import everything, on_ranks, play_with_act, small

BOTH = {"picture": [9, 8, 3]}  # and the cue fades


def cued(**args):
    return {"name": "cues:Cued", "args": args, "aggregate": "sum"}


def best_on_the_cue(env, method, steps):
    config = {"env": env, "method": method, "budget": {"steps": steps}, "output": "out"}
    archive = maple_evo.run(config | {"report_episodes": 64})
    return max(team.returns[0] for team in archive.teams)


@pytest.mark.parametrize(
    "method",
    [
        {"name": "maple", "scouts": 0},
        {"name": "mappo", "teams": 1, "preference": [1, 0], "steps": 300},
        {"name": "pcma", "teams": 1, "preference": [1, 0], "steps": 300},
    ],
    ids=lambda method: method["name"],
)
def test_with_memory_a_team_learns_a_cue_that_has_faded(method):
    """Without memory, a team can expect 1 of the 2."""
    assert best_on_the_cue(cued(), method | {"memory": True}, 9000) > 1.8


def test_the_default_learns_a_shape_that_may_lie_anywhere_in_a_picture():
    method = {"name": "maple", "scouts": 0}
    assert best_on_the_cue(cued(steps=1, picture=[14, 14, 3]), method, 4000) > 1.8
    contents = maple_evo.open_archive("out").teams[0].contents
    assert all(policy.architecture.perception.images for policy in contents.policies.values())


@pytest.mark.parametrize("name", ["maple", "pcma"])
def test_archived_and_exported_teams_earn_their_returns_with_their_state(name, monkeypatch):
    config = small(cued(**BOTH), 1, method={"name": name, "memory": True})
    team, env = maple_evo.run(config).teams[-1], Cued(**BOTH)
    monkeypatch.syspath_prepend(team.export("bundle"))
    monkeypatch.delitem(sys.modules, "maple_coding", raising=False)
    exported = runpy.run_path("bundle/maple_team.py")["Team"]("bundle")
    assert exported.check() < 1e-5
    for player in (team, exported):
        for seed, returns in zip(team.episode_seeds, team.episode_returns, strict=True):
            np.testing.assert_allclose(play_with_act(env, player, seed), returns, atol=1e-6)
    assert exported.states["a"].any()

    vectors = np.load("bundle/a.npz")
    given = {name: vectors[f"test.{name}"] for name in ("observation", "mask", "state")}
    action, state = onnxruntime.InferenceSession("bundle/a.onnx").run(
        ["action", "next_state"], given
    )
    np.testing.assert_array_equal(action, vectors["test.action"])
    np.testing.assert_allclose(state, vectors["test.next_state"], atol=1e-5)


def test_runs_with_a_perception_repeat_on_two_ranks_and_across_a_resume():
    remembering = {"memory": True}
    jobs = [
        (cued(**BOTH), remembering | {"scouts": 100}),
        (cued(**BOTH), remembering | {"learner": {"name": "ippo", "steps": 12}}),
        ("spread", remembering),  # whose learner has two replicas
    ]
    configs = [small(env, 2, f"two{n}", method) for n, (env, method) in enumerate(jobs)]
    on_ranks(2, *configs)
    for n, config in enumerate(configs):
        maple_evo.run(config | {"output": f"one{n}", "budget": {"generations": 1}})
        maple_evo.run(config | {"output": f"one{n}"})
        ours, theirs = everything(f"one{n}"), everything(f"two{n}")
        assert ours["policies/weights"] == theirs["policies/weights"]


def test_a_member_with_memory_joins_a_team_without():
    remembering = maple_evo.run(small(cued(), 1, "with", {"memory": True})).teams[0]
    plain = maple_evo.run(small(cued(), 1, "without"))
    members = [remembering.members[0], plain.teams[0].members[1]]
    mixed = plain.compose(members, episodes=8, borrow="with")
    for seed, returns in zip(mixed.episode_seeds, mixed.episode_returns, strict=True):
        np.testing.assert_allclose(play_with_act(Cued(), mixed, seed), returns, atol=1e-6)


@pytest.mark.parametrize("method", [{"name": "sac"}, {"name": "mrl"}, {"preset": "paper"}])
def test_a_learner_that_cannot_train_a_memory_says_so(method):
    with pytest.raises(ValueError, match="`memory: true` needs maple's default learner"):
        maple_evo.run(small(cued(), method=method | {"memory": True}))


@pytest.mark.parametrize(
    ("fades", "memory", "is_suggested"),
    [(True, False, True), (False, False, False), (True, True, False)],
)
def test_check_suggests_memory_where_it_would_help(fades, memory, is_suggested):
    report = check_config(small(cued(fades=fades), method={"memory": memory}), [])
    assert (PAST_MATTERS in report["warnings"]) == is_suggested


def test_a_large_picture_is_averaged_in_blocks_up_to_its_edges():
    (role,), _ = read_roles(Cued(picture=(100, 83, 3)), masks_in_info=False)
    picture, time = role.observation
    assert (picture.shrink, picture.image_shape, time.shrink) == ((3, 3, 1), (34, 28, 3), ())
    pixels = np.random.default_rng(0).integers(256, size=(100, 83, 3), dtype=np.uint8)
    seen = np.zeros(role.observation_size, np.float32)
    Coder(role.model_dump()).observe({"cue": pixels, "time": [0.5]}, seen)
    shrunk = seen[:-1].reshape(34, 28, 3)
    np.testing.assert_allclose(shrunk[1, 2], pixels[3:6, 6:9].mean(axis=(0, 1)), rtol=1e-6)
    np.testing.assert_allclose(shrunk[-1, -1], pixels[99:, 81:].mean(axis=(0, 1)), rtol=1e-6)
    assert seen[-1] == 0.5


@pytest.mark.parametrize("grid", [Box(0, 9, (80, 80, 3), np.uint8), MultiBinary((80, 80, 3))])
def test_a_large_grid_of_codes_is_refused_and_not_averaged(grid):
    env = Cued()
    env.observation_space = lambda agent: grid
    with pytest.raises(ValueError, match="observes 19,200 values"):
        read_roles(env, masks_in_info=False)


def test_a_large_grid_of_many_channels_is_refused_and_not_averaged():
    with pytest.raises(ValueError, match="observes 25,601 values"):
        read_roles(Cued(picture=(20, 20, 64)), masks_in_info=False)


@pytest.mark.parametrize(
    "keys",
    [
        {"memory": True, "learner": None},
        {"memory": None, "learner": {"memory": True}},
        {"memory": True, "learner": {"memory": None}},
        {"memory": True, "learner": ["ippo", {"name": "pcma"}]},
    ],
)
def test_memory_reaches_the_learners_beside_blank_keys(keys):
    config, _ = load_config({"env": "spread", "method": {"name": "maple", **keys}})
    assert all(learner.memory for learner in config.method.learners)


def test_a_misspelt_memory_is_recognised():
    with pytest.raises(ValueError, match="the nearest valid one is 'memory'"):
        load_config({"env": "spread", "method": {"name": "maple", "memroy": True}})


def test_two_values_for_memory_are_refused():
    method = {"name": "maple", "memory": False, "learner": {"memory": True}}
    with pytest.raises(ValueError, match="different values"):
        load_config({"env": "spread", "method": method})


def test_no_central_critic_takes_another_roles_pixels():
    config = small({"name": "cues:OneCamera", "aggregate": "sum"}, 1, method={"name": "mappo"})
    maple_evo.run(config)
    blocks = [part for part in checkpoint.load(Path("out/checkpoint")).values() if "actor" in part]
    assert {len(block["joint_view"]["mean"]) for block in blocks} == {2 * (1 + 32)}
