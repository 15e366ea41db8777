"""srun, sbatch, an array and a requeue, under a real SLURM."""

import os
import pty
import shlex
import signal
import sys
from pathlib import Path

import pytest

import maple_evo

from harness import BIN, await_line, everything, finish, generation, small, toy, until, write
from natives import idle_config

RUN = [BIN / "maple-evo", "run", "config.yaml"]


def require_interface(slurm, name):
    if name not in slurm.call("srun", "--mpi=list"):
        pytest.skip(f"srun has no --mpi={name}; PMIx is in Debian's package libpmix-dev")


def held(output):
    """An environment on which the run in `output` stops short after its first generation."""
    return toy("Held", after=f"{output}/archive.h5") | {"reference_point": [0, 0]}


def requeue_at_the_limit(slurm, jobs):
    """Their limits come near, which SLURM looks for twice a minute. Each then gets more time."""

    def are_requeued():
        for job in [job for job in jobs if slurm.job(job)["Restarts"] == "1"]:
            slurm.set_minutes(job, 60)
            jobs.remove(job)
        return not jobs

    for job in jobs:
        slurm.set_minutes(job, 5)
    slurm.wait(are_requeued)


@pytest.mark.long
def test_a_run_and_a_study_finish_across_a_requeue_at_their_time_limit(slurm, cli):
    method = {"block": 8}
    cli("run", write(small(held("out"), method=method)), "--slurm", "run.sh")
    folders = {task: f"trial/{task}/ours/seed1" for task in ("a", "b")}
    study = {
        "tasks": {task: {"env": held(folder)} for task, folder in folders.items()},
        "methods": {"ours": small(method=method)["method"]},
        "budget": {"generations": 3}, "seeds": 1, "set": {"report_episodes": 8}, "output": "trial",
    }  # fmt: skip
    cli("study", write(study, "trial.yaml"), "--slurm", "study.sh")
    run, array = slurm.submit("--ntasks=2", "run.sh"), slurm.submit("study.sh")
    slurm.wait(lambda: all(map(generation, ["out", *folders.values()])))

    late, sibling = f"{array}_1", f"{array}_0"
    assert slurm.job(late)["JobId"] == array
    requeue_at_the_limit(slurm, {run, late})
    Path("go").touch()
    slurm.wait_for_all_jobs()

    ends = [(job["JobState"], job["Restarts"]) for job in map(slurm.job, (run, late, sibling))]
    assert ends == [("COMPLETED", "1"), ("COMPLETED", "1"), ("COMPLETED", "0")]
    log = Path(f"slurm-{run}.out").read_text()
    assert "stopped after generation 1;" in log and "failed" not in log
    assert "resuming after generation 1 in out, on 2 ranks" in log
    assert ": paused" in Path(f"slurm-{late}.out").read_text()
    assert cli("study", "trial.yaml", "--status", "--json").out.count('"done"') == 2
    for seed, folder in ((0, "out"), *((1, folder) for folder in folders.values())):
        straight = f"straight/{folder}"
        maple_evo.run(small(held(folder), 3, straight, method, seed=seed), quiet=True)
        assert everything(folder) == everything(straight)


def test_srun_starts_open_mpis_ranks_and_passes_sigusr1_on(slurm, open_mpi):
    require_interface(slurm, "pmix")
    write(idle_config(toy("Arc"), generations=1_000_000))
    process = slurm.start("srun", "--mpi=pmix", "-n", 2, *RUN, env=open_mpi)
    assert "on 2 ranks" in await_line(process, "maple on")
    until(generation)
    process.send_signal(signal.SIGUSR1)
    result = finish(process, timeout=60)
    assert f"stopped after generation {generation()};" in result.stderr
    assert result.returncode == 75


def test_a_rank_of_mpich_that_dies_under_srun_ends_the_job(slurm):
    write(idle_config({"name": "natives:Dying", "args": {"how": "segfault", "ranks": [1]}}))
    short_addresses = {"MPIR_CVAR_CH4_NETMOD": "ofi"}  # SLURM sometimes fails to read those of UCX
    process = slurm.start("srun", "--mpi=pmi2", "-n", 2, *RUN, env=short_addresses)
    result = finish(process, timeout=60)
    assert result.stderr.count("error: rank 1 crashed in native code") == 1
    assert result.returncode != 0 and generation() == 1


def test_srun_without_mpi_is_refused_once_and_before_writing(slurm):
    write(small())
    result = finish(slurm.start("srun", "--kill-on-bad-exit", "-n", 2, *RUN), timeout=60)
    assert result.stderr.count("srun started 2 tasks without MPI; use `srun --mpi=pmi2`") == 1
    # srun's own status is 143 if it killed task 1 while that was still starting.
    assert "task 0: Exited with exit code 2" in result.stderr
    assert result.returncode and not Path("out").exists()


PLACE = """
import sys
from maple_evo.process.launcher import launched_rank, launched_size
with open(sys.argv[1], "a") as file:
    print(f"{launched_rank()} of {launched_size()}", file=file)
"""


@pytest.mark.parametrize("interface", ["none", "pmi2", "pmix"])
def test_in_the_shell_of_srun_the_innermost_launcher_counts(slurm, open_mpi, interface):
    require_interface(slurm, interface)
    Path("place.py").write_text(PLACE)
    place = shlex.join([sys.executable, "place.py"])
    Path("typed").write_text(f"""
        {place} alone
        mpirun.openmpi -n 2 {place} open_mpi
        {BIN}/mpirun -launcher fork -n 2 {place} mpich
        srun --overlap -n 2 {place} srun
        sbatch --wrap "{place} batch"
    """)
    srun = ["srun", f"--mpi={interface}", "-n", 3, "--pty"]
    shell = ["bash", "--norc", "-i", "-c", '[ "$SLURM_PROCID" != 0 ] || . typed']
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard), os.fdopen(terminal):
        finish(
            slurm.start(*srun, *shell, env=open_mpi, stdin=terminal, stdout=terminal), timeout=60
        )
    slurm.wait_for_all_jobs()
    for name in ("alone", "batch"):
        assert Path(name).read_text() == "0 of 1\n", name
    for name in ("open_mpi", "mpich", "srun"):
        assert sorted(Path(name).read_text().splitlines()) == ["0 of 2", "1 of 2"], name


@pytest.mark.parametrize("command", ["run", "study"])
def test_a_job_asks_for_a_gpu_only_under_cuda(slurm, cli, command):
    study = {"tasks": ["assurance"], "methods": ["maple"], "budget": {"generations": 1}}
    file, key = (write(small()), "device") if command == "run" else (write(study), "set.device")
    asked = {}
    for device in ("cuda", "auto"):
        cli(command, file, "--set", f"{key}={device}", "--slurm", f"{device}.sh")
        asked[device] = slurm.job(slurm.submit("--hold", f"{device}.sh")).get("TresPerNode")
    assert asked == {"cuda": "gres:gpu:1", "auto": None}
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [("sead=1", "the nearest valid one is 'seed'"), ("env=assurence", "nearest is 'assurance'")],
)
def test_a_mistake_in_a_runs_config_is_named_before_it_is_queued(cli, override, message):
    arguments = [write(small()), "--set", override, "--slurm", "run.sh"]
    assert message in cli("run", *arguments, status=2).err
    assert not Path("run.sh").exists()


@pytest.mark.parametrize("asked", [["--mem=600M"], ["--mem-per-cpu=300M", "--ntasks=2"]])
def test_a_jobs_memory_is_what_it_asked_for(slurm, asked):
    code = "from maple_evo.engine.memory_limit import job_memory; print(job_memory())"
    wrapped = shlex.join([sys.executable, "-c", code])
    slurm.submit(*asked, "--output=granted", "--wrap", wrapped)
    slurm.wait_for_all_jobs()
    assert int(Path("granted").read_text()) == 600 * 2**20
