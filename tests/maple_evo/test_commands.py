import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import matplotlib.image
import numpy as np
import pytest

import maple_evo
from maple_evo.operators.indicators import hypervolume
from maple_evo.operators.survival import non_dominated

from harness import ROOT, command, everything, finish, small, start, toy, until, write


def test_inspect_prints_the_fixed_json(finished):
    shown = json.loads(command("inspect", finished / "archive.h5", "--json").stdout)
    assert (shown["objectives"], shown["reference_point"]) == (["nectar", "sap"], [0, 0])
    assert shown["generation"] == 4
    assert shown["env_steps"] > 0
    assert list(shown["teams"][0])[:5] == ["id", "members", "returns", "stderr", "episodes"]
    assert "best" not in shown and "success" not in shown["teams"][0]
    returns = np.array([team["returns"] for team in shown["teams"]])
    assert len(non_dominated(returns)) == len(returns)
    assert shown["hypervolume"] == hypervolume(returns, np.zeros(2))


def test_a_row_of_the_table_can_be_pasted_into_compose(finished, cli):
    row = command("inspect", finished).stdout.splitlines()[5].split()
    arguments = ("compose", finished, "--members", row[-1], "--episodes", 40, "--json")
    team, again, other = (json.loads(cli(*arguments, "--seed", n).out) for n in (0, 0, 1))
    assert team["id"].startswith(row[0])
    assert (team["episodes"], team["env_steps"]) == (40, 2000)
    assert team == again != other


def test_a_run_shows_progress_and_leaves_a_picture_and_its_history():
    result = command("run", write(small()), ranks=2)
    archive = maple_evo.open_archive("out")
    last = f"generation 3  steps {archive.env_steps:,}  hypervolume {archive.hypervolume:.5g}"
    assert last in result.stderr
    assert "time left 0:00:00" in result.stderr
    assert matplotlib.image.imread("out/front.png").std() > 0
    rows = list(csv.DictReader(Path("out/history.csv").read_text().splitlines()))
    assert [row["generation"] for row in rows] == ["1", "2", "3"]
    assert float(rows[-1]["hypervolume"]) == archive.hypervolume


def test_list_names_everything_with_its_extra():
    shown = json.loads(command("list", "--json").stdout)
    extras = {entry["name"]: entry["extra"] for entries in shown.values() for entry in entries}
    assert extras.items() >= {"assurance": None, "td3": None, "momaland:NAME": "momaland"}.items()
    assert "maple" in command("list").stdout


def test_init_refuses_a_typo_and_never_overwrites():
    assert "nearest is 'assurance'" in command("init", "--env", "asurance", status=2).stderr
    Path("config.yaml").write_text("mine")
    assert "File exists" in command("init", status=2).stderr
    assert Path("config.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("members", "keys", "message"),
    [
        (lambda m: m[:3], {}, "3 members were given for 4 seats"),
        (lambda m: [*m[:3], "zzz"], {}, "has no member 'zzz'"),
        (lambda m: [*m[:3], ""], {}, "has no member ''"),
        (lambda m: m, {"episodes": 1}, "from 2 to 1,000,000"),
        (lambda m: m, {"episodes": 10**12}, "from 2 to 1,000,000"),
        (lambda m: m, {"seed": -1}, "0 or more"),
        (lambda m: m, {"save": " "}, "one line of text"),
    ],
)
def test_a_bad_composition_is_refused(finished, members, keys, message):
    archive = maple_evo.open_archive(finished)
    with pytest.raises(ValueError, match=message):
        archive.compose(members(archive.teams[0].members), **keys)


def test_act_refuses_what_does_not_fit(finished):
    team = maple_evo.open_archive(finished).teams[0]
    with pytest.raises(ValueError, match="no seat 'agent_9'"):
        team.act({"agent_9": np.zeros(17)})
    with pytest.raises(ValueError, match=r"shape \(17,\), not \(3,\)"):
        team.act({"agent_0": np.zeros(3)})


def test_a_saved_name_is_not_taken_over(run_copy):
    archive, stale = maple_evo.open_archive(run_copy), maple_evo.open_archive(run_copy)
    members = archive.teams[0].members
    first = archive.compose(members, save="mine")
    with pytest.raises(ValueError, match="already saved as 'mine'"):
        stale.compose(members, seed=1, save="mine")
    assert maple_evo.open_archive(run_copy).team("mine").summary() == first.summary()


def test_saving_during_a_run_loses_nothing_and_neither_does_a_resume():
    config = write(small(generations=10**6, checkpoint_seconds=0))
    process = start("run", config, "--quiet", ranks=2)
    until(Path("out/archive.h5").exists)
    early, saved = maple_evo.open_archive("out"), {}
    for n in range(12):
        now = maple_evo.open_archive("out")
        until(lambda now=now: maple_evo.open_archive("out").generation > now.generation)
        source = early if n % 2 else now  # the run has dropped the early members meanwhile
        team = source.compose(source.teams[-1].members[::-1], seed=n, save=f"a/b {n}")
        saved[team.name] = team.summary()
    members = ",".join(saved["a/b 1"]["members"])
    rivals = [start("compose", "out", "--members", members, "--save", n, "--json") for n in "xyz"]
    for result in map(finish, rivals):
        team = json.loads(result.stdout)
        del team["env_steps"]
        saved[team["name"]] = team
    process.terminate()
    assert finish(process).returncode == 75

    end = maple_evo.open_archive("out").generation + 3
    archive = maple_evo.run(config, [f"budget.generations={end}"])
    assert {name: team.summary() for name, team in archive.saved.items()} == saved
    assert (
        archive.compose(saved["a/b 1"]["members"], seed=1).returns.tolist()
        == saved["a/b 1"]["returns"]
    )
    maple_evo.run(small(generations=end, output="straight"))
    ours, straight = everything("out"), everything("straight")
    assert all(
        ours[k] == v
        for k, v in straight.items()
        if not k.startswith(("members", "policies", "ancestors"))
    )


def test_an_archive_cannot_make_compose_run_code_that_the_user_never_named():
    (member,) = maple_evo.run(small(toy("Constant"), 1)).teams[0].members
    with h5py.File("out/archive.h5", "r+") as file:
        config = json.loads(file["config"][()])
        config["env"].update(name="toys:touch", args={"path": "ran"})
        file["config"][()] = json.dumps(config)
    command("inspect", "out")
    assert "--trust-env" in command("compose", "out", "--members", member, status=2).stderr
    assert not Path("ran").exists()
    result = command("compose", "out", "--members", member, "--trust-env", status=2)
    assert Path("ran").exists()
    assert "has changed since this run" in result.stderr


def test_reading_and_composing_load_neither_torch_nor_mpi(finished):
    script = f"""
import sys, maple_evo, maple_evo.commands.app
archive = maple_evo.open_archive({str(finished)!r})
assert "numba" not in sys.modules
archive.compose(archive.teams[0].members).act({{"agent_0": [0] * 17}})
print({{"torch", "mpi4py"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_manuals_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.DOTALL)
    exec(example, {})
    assert list(maple_evo.open_archive("runs/out/assurance-maple").saved) == ["mixed"]
