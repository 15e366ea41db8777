"""An environment that differs between ranks, or between launches."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import maple_evo
from maple_evo.errors import InputError

import awkward as envs
from harness import BIN, ROOT, awkward, command, everything, play_with_act, small, write

HASH_SEEDS = ("1", "3")  # under which {"north", "south"} has its two orders


def on_unlike_ranks(config):
    run = [BIN / "maple-evo", "run", write(config)]
    first, second = (["-n", "1", "-env", "PYTHONHASHSEED", seed, *run] for seed in HASH_SEEDS)
    launch = [BIN / "mpirun", *first, ":", *second]
    return subprocess.run(launch, capture_output=True, text=True, timeout=300, check=False)


def test_agents_are_matched_by_name_on_every_rank_and_in_a_resume():
    assert on_unlike_ranks(small(awkward("Compass"), 2)).returncode == 0
    command("run", "config.yaml", "--set", "budget.generations=4", env={"PYTHONHASHSEED": "3"})
    command("run", write(small(awkward("Compass"), 4, "one")), env={"PYTHONHASHSEED": "1"})
    assert everything("out") == everything("one")
    for team in maple_evo.open_archive("out").teams:
        assert team.returns == pytest.approx(play_with_act(envs.Compass(), team, 0))


def test_any_other_difference_between_ranks_is_refused():
    result = on_unlike_ranks(small(awkward("Compass", view_in_set_order=True)))
    assert result.returncode == 2
    assert "not the same on rank 1 as on rank 0" in result.stderr
    assert not Path("out/archive.h5").exists()


def edited(scale=1, generations=2, **args):
    Path("scale.txt").write_text(str(scale))
    return small(awkward("Edited", **args), generations)


@pytest.mark.parametrize(
    "args", [{}, {"steps": 40, "after": 35}, {"seeded": False}], ids=["plain", "late", "unseeded"]
)
def test_a_change_of_behaviour_is_refused_with_the_ways_forward(args):
    maple_evo.run(edited(**args))
    assert maple_evo.run(edited("1.0", 3, **args)).generation == 3
    before = everything("out")
    with pytest.raises(InputError, match=r"(?s)has changed.*rescore out --changed-env.*`output`"):
        maple_evo.run(edited(0.1, 4, **args))
    archive = maple_evo.open_archive("out")
    with pytest.raises(InputError, match="has changed"):
        archive.compose(archive.teams[0].members, save="mixed")
    with pytest.raises(InputError, match="has changed"):
        maple_evo.rescore("out")
    assert everything("out") == before


@pytest.mark.parametrize("args", [{}, {"steps": 40, "after": 35}], ids=["plain", "late"])
def test_an_edit_that_crashes_some_teams_is_a_change_and_loses_no_saved_team(args, cli):
    learns_both_ends = ["method.learner.updates=200", "method.learner.lr=0.01"]
    maple_evo.run(edited(**args), learns_both_ends).select(maximize="reward_0", save="fast")
    with pytest.raises(InputError, match="now fails"):
        maple_evo.run(edited(-1, **args), learns_both_ends)
    assert "'fast' now always fails" in cli("rescore", "out", "--changed-env").err
    assert list(maple_evo.open_archive("out/before-rescore-1.h5").saved) == ["fast"]


def test_a_run_continues_on_an_edited_environment_after_a_rescore(cli):
    first = maple_evo.run(edited())
    first.compose(first.teams[0].members, save="kept")
    config = edited(0.1)
    shown = json.loads(cli("rescore", "out", "--changed-env", "--episodes", 20, "--json").out)
    assert {team["episodes"] for team in shown["teams"] + shown["saved"]} == {20}
    Path("out/archive.h5").rename("rescored.h5")
    archives = [maple_evo.open_archive("rescored.h5"), maple_evo.run(config)]
    archives.append(maple_evo.run(config, ["budget.generations=4"]))
    assert [archive.generation for archive in archives] == [2, 2, 4]
    for team in (team for archive in archives for team in archive.all_teams()):
        assert team.returns.sum() == pytest.approx(0.8, abs=0.03)


def test_rescore_republishes_the_front_and_leaves_the_run_as_it_was():
    config = small(awkward("Noisy"), 2)
    few = maple_evo.run(config)
    many = maple_evo.rescore("out", episodes=300)
    assert {team.id for team in many.teams} <= {team.id for team in few.teams}
    team = many.teams[0]
    replayed = [play_with_act(envs.Noisy(), team, seed) for seed in team.episode_seeds]
    assert (len(replayed), team.returns) == (300, pytest.approx(np.mean(replayed, axis=0)))
    assert many.history["hypervolume"][-1] == many.hypervolume
    assert maple_evo.run(config).summary() == many.summary()

    maple_evo.run(config, ["budget.generations=4"])
    maple_evo.run(small(awkward("Noisy"), 4, "straight"))
    assert everything("out") == everything("straight")
    shutil.rmtree("out/checkpoint")
    assert maple_evo.rescore("out", episodes=5).teams[0].episodes == 5


def test_a_study_does_not_add_a_seed_on_an_edited_environment():
    env = edited()["env"] | {"reference_point": [0, 0]}
    study = {"tasks": {"edited": {"env": env}}, "methods": {"maple": small()["method"]}}
    study |= {"budget": {"generations": 1}, "seeds": 1, "episodes": 4}
    maple_evo.run_study(study, quiet=True)
    edited(0.1)
    with pytest.raises(InputError, match=r"edited has changed since edited, maple, seed 1"):
        maple_evo.run_study(study, ["seeds=2"], quiet=True)
    maple_evo.rescore("runs/out/study/edited/maple/seed1", changed_env=True)
    runs = maple_evo.run_study(study, ["seeds=2"], quiet=True)["runs"]
    assert [run["figures"]["hypervolume"] < 0.4 for run in runs] == [True, True]


def test_an_edit_to_a_users_compiled_task_is_refused_too():
    source = (ROOT / "tests/support/pair.py").read_text()
    Path("mine.py").write_text(source)
    command("run", write(small("mine:compiled_pair", 1)))
    Path("mine.py").write_text(source.replace("+= -actions[agent, 0]", "+= -5 * actions[agent, 0]"))
    refused = command("run", "config.yaml", "--set", "budget.generations=2", status=2)
    assert "has changed since this run was scored" in refused.stderr
