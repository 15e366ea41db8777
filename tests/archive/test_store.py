import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import maple_evo
from maple_evo.archive import upgrades
from maple_evo.archive.errors import ArchiveError
from maple_evo.archive.layout import FORMAT_VERSION
from maple_evo.config.load import load_config
from maple_evo.envs.tasks import assurance

from harness import ROOT, command, numpy_actions, play_with_act, small

STORED = Path(__file__).parent / "stored"


def test_h5py_alone_reads_the_front_and_runs_a_member(finished):
    team = maple_evo.open_archive(finished).teams[0]
    with h5py.File(finished / "archive.h5") as file:
        assert file.attrs["format_version"] == FORMAT_VERSION
        assert list(file.attrs["objectives"]) == ["nectar", "sap"]
        assert file["front/team_id"].asstr()[0] == team.id
        per_episode = file["front/per_episode/returns"][: file["front/episodes"][0]]
        np.testing.assert_array_equal(file["front/returns"][0], per_episode.mean(axis=0))

        member = list(file["members/id"]).index(file["front/members"][0, 0])
        row = list(file["policies/id"]).index(file["members/policy"][member])
        sizes = json.loads(file["policies/architecture"][row])["sizes"]
        weights = np.split(file["policies/weights"][()], np.cumsum(file["policies/size"]))[row]
        agent, preference = file["members/agent"][member], file["members/preference"][member]
    seen, (mean, scale) = np.linspace(-1, 1, 17), weights[:34].reshape(2, 17)
    embedding, layers = weights[34:50].reshape(4, 4), weights[50:]
    inputs = np.concatenate([(seen - mean) * scale, embedding[agent], preference])
    as_they_are = np.repeat([0, 1], len(inputs))
    expected = numpy_actions([*as_they_are, *layers], (len(inputs), *sizes[1:]), inputs)
    np.testing.assert_allclose(team.act({"agent_0": seen})["agent_0"], expected, atol=1e-5)


def test_every_field_is_documented(finished):
    documented = set(re.findall(r"`([\w/]+)`", (ROOT / "docs/archive.md").read_text()))
    with h5py.File(finished / "archive.h5") as file:
        names = list(file.attrs)
        file.visit(names.append)
    assert not {name.split("/")[-1] for name in names} - {n.split("/")[-1] for n in documented}


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def foreign(path):
    with h5py.File(path, "w") as file:
        file.attrs.update(format=[1, 2], format_version="3.1")


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (foreign, "another program's HDF5 file"),
        (newer, f"format version {FORMAT_VERSION + 1}, which is newer"),
        (lambda path: path.write_text("env: assurance"), "not an HDF5 file"),
        (Path.unlink, "holds no archive.h5"),
    ],
)
def test_an_unreadable_archive_says_why(run_copy, spoil, message):
    spoil(run_copy / "archive.h5")
    result = command("inspect", run_copy, "--json", status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_a_changed_weight_is_noticed(run_copy):
    with h5py.File(run_copy / "archive.h5", "r+") as file:
        file["policies/weights"][40] += 1
    with pytest.raises(ArchiveError, match=r"damaged.*weights"):
        maple_evo.open_archive(run_copy)


def test_a_run_does_not_overwrite_a_newer_archive(run_copy):
    newer(run_copy / "archive.h5")
    before = (run_copy / "archive.h5").read_bytes()
    with pytest.raises(ArchiveError, match="newer"):
        maple_evo.run(small(generations=5))
    assert (run_copy / "archive.h5").read_bytes() == before


def holds(found, expected):
    """Whether all that was stored is there. A later release may show more."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_of_every_format_opens_whole_and_resumes(version):
    run = shutil.copytree(STORED / f"format{version}", "out")
    expected = json.loads(Path("out/inspect.json").read_text())
    archive = maple_evo.open_archive(run)
    assert holds(archive.summary(), expected)
    for team in (archive.teams[0], archive.team("kept")):
        env = maple_evo.make_env("assurance")
        replayed = [play_with_act(env, team, seed) for seed in team.episode_seeds]
        np.testing.assert_allclose(replayed, team.episode_returns, atol=1e-5)

    later = maple_evo.run(archive.config, [f"budget.generations={archive.generation + 2}"])
    assert later.generation == archive.generation + 2
    np.testing.assert_array_equal(later.history["hypervolume"][:-2], archive.history["hypervolume"])
    assert later.team("kept").summary() == archive.team("kept").summary()


def stored_with(method):
    spec = {"aggregate": "sum", "objectives": []}
    return {"spec": spec, "config": {"env": {"objectives": None}, "method": method}}


def test_settings_that_format_1_lacked_take_the_values_that_it_implied():
    upgraded = upgrades.documents(stored_with({"name": "pcma", "teams": 1}), version=1)
    assert upgraded["config"]["method"] == {
        "name": "pcma",
        "teams": 1,
        "preference": None,
        "replicas": 1,
        "memory": False,
        "convolve": False,
    }
    assert upgraded["config"]["width"] == 1


def test_a_journal_of_format_4_gives_its_learners_parts_of_their_own():
    lessons = {"taught": [[[0, {"env_steps": 3}]]], "learners": [{"updates": 1}, {"updates": 2}]}
    assert upgrades.checkpoint({"lessons": lessons}, version=4) == {
        "lessons": {"taught": [[[0, {"env_steps": 3, "findings": None}]]]},
        "lessons_block0": {"updates": 1},
        "lessons_block1": {"updates": 2},
    }


def test_our_methods_are_upgraded_by_name_and_a_users_by_the_keys_that_it_inherited():
    def upgraded(method):
        return upgrades.documents(stored_with(method), version=1)["config"]["method"]

    ours = upgraded({"name": "maple", "learner": [{"name": "td3"}, {"name": "pcma"}]})
    assert (ours["preset"], ours["archive"]) == ("paper", True)
    plain = {"memory": False, "convolve": False}
    td3 = {"average": 0, "shared": False, "credit": "own", **plain}
    assert ours["learner"] == [{"name": "td3", **td3}, {"name": "pcma", "replicas": 1, **plain}]

    narrow = {"name": "mine:Narrow", "policy_delay": 2, "target_noise": 0.2}
    theirs = upgraded({"name": "mine:Maple", "refresh": {}, "learner": dict(narrow)})
    assert theirs["preset"] == "paper"
    assert theirs["learner"] == narrow | td3
    assert upgraded({"name": "mine:Other"}) == {"name": "mine:Other"}


@pytest.mark.parametrize("name", ["td3-nsga2", "maddpg", "sac", "pcma-sac"])
def test_an_earlier_formats_off_policy_method_gains_todays_defaults(name):
    config, _ = load_config({"env": "assurance", "method": name})
    today = config.resolved(assurance.task().spec).plain()["method"]
    earlier = {key: value for key, value in today.items() if key not in ("shared", "average")}
    assert upgrades.documents(stored_with(earlier), 2)["config"]["method"] == today


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_resume_takes_what_the_config_leaves_out_from_the_stored_run(version, capsys):
    stored = maple_evo.open_archive(shutil.copytree(STORED / f"format{version}", "out"))
    budget = {"generations": stored.generation + 1}
    later = maple_evo.run(
        {"env": "assurance", "method": "maple", "budget": budget, "output": "out"}
    )
    assert later.generation == stored.generation + 1
    assert later.config["method"] == stored.config["method"]
    assert later.config["method"]["preset"] == ("paper" if version < 3 else "default")
    assert "as in the stored run: " in capsys.readouterr().err


def test_an_earlier_format_keeps_its_rules_on_the_users_environment():
    """The stored run has a shared reward, a rising cost, bounds of 3e38 and a metric with a `/`."""
    shutil.copytree(STORED / "format3-own", "out")
    stored = maple_evo.open_archive("out")
    assert stored.history["loss/critic"].tolist() == [1]
    later = maple_evo.run(Path("out/config.yaml"), ["budget.generations=3"])
    assert (later.generation, later.config["env"]["aggregate"]) == (3, "sum")
    assert {team.returns[1] for team in [*stored.teams, *later.teams]} == {2 * (1 + 2 + 3 + 4)}
    assert later.reference_point == stored.reference_point
