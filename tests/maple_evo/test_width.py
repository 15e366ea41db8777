"""A run's width: how it is chosen and kept, and that replicas learn alike on any ranks."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maple_evo
from maple_evo.config.load import load_config
from maple_evo.envs.registry import build_env
from maple_evo.pool.placement import places
from maple_evo.process import cgroups
from maple_evo.process.cores import Allowance, usable_cores

from harness import everything, forked, generation, on_ranks, small, toy, until, write

TWO_ROLES = {"roles": {"left": ["a0"], "right": ["a1"]}}
WIDE = {
    "overlap": {"env": "assurance", "width": 8},
    "two replicas": {"env": "assurance", "width": 4},
    "costly roles": {"env": toy("Constant", agents=2) | TWO_ROLES, "learner": {"replicas": 3}},
    "pcma": {"env": "assurance", "width": 6, "method": {"name": "pcma", "teams": 1}},
}


def resolved(cores=1, **config):
    loaded, folder = load_config({"env": "assurance", "method": "maple"} | config)
    return loaded.resolved(build_env(loaded.env, folder).spec, cores).plain()


@pytest.mark.parametrize(("cores", "width", "replicas"), [(1, 4, 2), (4, 4, 2), (32, 32, 24)])
def test_auto_follows_the_cores_and_is_the_same_for_up_to_four(cores, width, replicas):
    config = resolved(cores)
    assert (config["width"], config["method"]["learner"]["replicas"]) == (width, replicas)
    assert config["method"]["overlap"] == (cores > 4)
    assert resolved(cores, width=1)["method"] == resolved(width=1)["method"]


def test_width_fills_only_the_keys_that_were_left_out():
    costly = {"env": toy("Constant"), "width": 32}
    assert resolved(**costly)["method"]["exploration"] == 31
    assert resolved(**costly, method={"exploration": 5})["method"]["exploration"] == 5
    paper = {"preset": "paper"}
    assert resolved(width=32, method=paper)["method"]["block"] == 1
    assert resolved(width=32, method=paper | {"block": 3})["method"]["block"] == 3
    assert resolved(width=32, method={"name": "pcma", "teams": 1})["method"]["replicas"] == 31


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"width": 0}, "width: should be auto, or a whole number from 1 to 4096"),
        ({"width": True}, "width: should be auto"),
        ({"width": "all"}, "width: should be auto"),
        ({"env": toy("Constant"), "method": {"overlap": True}}, "overlap needs the default"),
        ({"env": toy("Constant"), "method": {"name": "ippo", "replicas": 2}}, "a compiled task"),
    ],
)
def test_a_width_that_cannot_be_is_refused(config, message):
    with pytest.raises(ValueError, match=message):
        resolved(**config)


def test_a_resume_keeps_the_first_launchs_width(cli):
    assert "at width 8" in cli("run", write(small(generations=1, width=8))).err
    assert "at width 8" in cli("run", write(small(generations=2, width="auto"))).err
    assert "width: 8 -> 16" in cli("run", write(small(width=16)), status=2).err


@pytest.mark.parametrize(
    ("ranks", "cores"),
    [
        ([("a", {0, 1}, np.inf)] * 32, 2),
        ([("a", {n}, np.inf) for n in range(6)] + [("b", {0, 1, 2, 3}, np.inf)] * 2, 8),
        ([("a", set(range(64)), 2.5)] * 8, 3),
    ],
    ids=["crowded", "bound, on two nodes", "a container's quota"],
)
def test_only_cores_that_ranks_can_use_count(ranks, cores):
    assert usable_cores(Allowance(n, frozenset(cpus), quota) for n, cpus, quota in ranks) == cores


@pytest.mark.parametrize(
    ("own", "files", "limit"),
    [
        ("0::/job", {"job/cpu.max": "max 100000", "cpu.max": "150000 100000"}, 1.5),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf),
    ],
)
def test_a_cgroups_quota_is_read(monkeypatch, own, files, limit):
    for name, text in (files | {"own": own}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(cgroups, "CGROUPS", Path())
    assert cgroups.cpu_limit() == limit


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(1, 40))
def test_every_replica_has_one_rank_and_they_stay_in_order(replicas, hosts):
    for count, place in zip(replicas, places(replicas, range(hosts)), strict=True):
        assert len(set(place.ranks)) == len(place.ranks)
        assert [n for rank in place.ranks for n in place.numbers(rank)] == list(range(count))
        assert place.per_rank == -(-count // hosts)


@pytest.mark.long
def test_replicas_give_one_archive_on_any_ranks_and_after_a_kill():
    moved = []
    for name, keys in WIDE.items():
        process = forked(
            small(generations=10**6, output=f"{name}/killed", checkpoint_seconds=0, **keys)
        )
        until(lambda name=name: generation(f"{name}/killed") >= 2)
        process.kill()
        process.join()
        end = generation(f"{name}/killed") + 3
        maple_evo.run(small(generations=end, output=f"{name}/one", **keys))
        moved += [
            small(generations=end, output=f"{name}/{how}", **keys) for how in ("killed", "four")
        ]
    on_ranks(4, *moved)
    for name in WIDE:
        one, four, killed = (everything(f"{name}/{how}") for how in ("one", "four", "killed"))
        assert one == four == killed, name


@pytest.mark.parametrize("name", ["overlap", "pcma"])
def test_replicas_meet_a_budget_of_steps_exactly_and_go_on_as_one_longer_run(name):
    def stepped(steps, output):
        return maple_evo.run(small(output=output, budget={"steps": steps}, **WIDE[name]))

    for steps in (777, 21_001, 33_333, 50_000):
        assert stepped(steps, "resumed").env_steps == steps
    stepped(50_000, "straight")
    assert everything("resumed") == everything("straight")
