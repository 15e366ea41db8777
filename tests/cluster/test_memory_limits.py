"""A job's or a container's limit on memory, and the refusal that rests on it."""

import math
from pathlib import Path

import pytest

from maple_evo.engine import memory, memory_limit
from maple_evo.process import cgroups

from harness import small, write

GB = 10**9
NO_LIMIT_IN_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("own", "files", "limit"),
    [
        ("0::/job/step", {"job/memory.max": 3 * GB, "job/step/memory.max": "max"}, 3 * GB),
        ("0::/job/step", {"job/memory.max": 3 * GB, "job/step/memory.max": GB}, GB),
        ("0::/", {"memory.max": 2 * GB}, 2 * GB),
        ("0::/user", {"user/memory.max": "max", "other/memory.max": GB}, math.inf),
        (
            "5:cpu,cpuacct:/other\n4:memory:/job/step\n0::/",
            {
                "memory/other/memory.limit_in_bytes": GB,
                "memory/job/memory.limit_in_bytes": 4 * GB,
                "memory/job/step/memory.limit_in_bytes": NO_LIMIT_IN_V1,
            },
            4 * GB,
        ),
        ("4:memory:/docker/9f", {"memory/memory.limit_in_bytes": 5 * GB}, 5 * GB),
    ],
    ids=["job", "step", "container", "no limit", "job in v1", "container in v1"],
)
def test_the_lowest_limit_of_a_cgroup_and_those_above_it_counts(monkeypatch, own, files, limit):
    Path("own").write_text(own)
    for name, value in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{value}\n")
    monkeypatch.setattr(cgroups, "OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(cgroups, "CGROUPS", Path())
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    assert memory_limit.job_memory() == limit


def test_a_run_beyond_its_jobs_memory_is_refused_before_writing(cli, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "500")
    error = cli("run", write(small()), status=2).err
    assert "this job may use 0.5 GB; ask for more memory" in error
    assert not Path("out").exists()


def test_a_job_is_not_charged_for_an_array_that_stays_empty(cli, monkeypatch):
    monkeypatch.setattr(memory, "job_memory", lambda: GB)
    monkeypatch.setattr(memory, "estimate_memory", lambda *_: memory.Estimate(GB, 2 * GB))
    cli("run", write(small(generations=1)))
    assert Path("out/archive.h5").exists()
