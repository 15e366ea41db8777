"""Running and resuming, with real processes, real MPI and real kills."""

import json
import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import maple_evo
from maple_evo.config.registry import METHODS
from maple_evo.errors import InputError
from maple_evo.methods.choice import LEARNERS

from harness import (
    BIN,
    ROOT,
    await_line,
    command,
    everything,
    family,
    finish,
    forked,
    generation,
    is_dead,
    kill,
    on_ranks,
    shrunk,
    small,
    start,
    toy,
    until,
    write,
)

ENDLESS = 1_000_000
ONE_BLOCK = {"block": 8}  # so that only one rank waits for torch to load


@pytest.mark.long
def test_fifty_kills_lose_no_committed_generation_and_change_nothing():
    """With this config a run spends most of its time writing, so that is where most kills land."""
    settings = small(generations=ENDLESS, checkpoint_seconds=0)
    rng, config, published = random.Random(0), write(settings), 0
    for attempt in range(50):
        ranks = {9: 2, 29: 3}.get(attempt)
        process = start("run", config, ranks=ranks) if ranks else forked(settings)
        if ranks or attempt % 4:  # the others are killed while starting or resuming
            until(lambda published=published: generation() > published)
        time.sleep(rng.uniform(0, 0.2))
        if ranks:
            kill(process)
        else:
            process.kill()
            process.join()
        assert (process.returncode if ranks else process.exitcode) == -signal.SIGKILL
        assert generation() >= published
        published = generation()
    command("run", config, "--set", f"budget.generations={published + 3}", ranks=2)
    maple_evo.run(small(generations=published + 3, output="straight"))
    assert everything("out") == everything("straight")
    assert not list(Path("out").rglob("*.partial"))


@pytest.mark.parametrize(
    ("env", "keys"),
    [
        ("assurance", {"learner": {"credit": "own"}}),
        (toy("Global", agents=2, steps=3), {"method": {"exploring_share": 0.5}}),
    ],
    ids=["a compiled task and own rewards", "a user's environment and the team's return"],
)
def test_ten_generations_equal_four_and_six_at_other_rank_counts(env, keys):
    straight = maple_evo.run(small(env, 10, "straight", **keys))
    if "learner" in keys:
        assert straight.history["refreshed"][:4].any()
    config = write(small(env, 4, **keys))
    maple_evo.run(config)
    result = command("run", config, "--set", "budget.generations=10", "--json", ranks=3)
    assert "resuming after generation 4" in result.stderr
    assert json.loads(result.stdout) == straight.summary()
    assert everything("out") == everything("straight")


EVERY_LEARNER = [shrunk(LEARNERS, name) for name in LEARNERS]


@pytest.mark.long
def test_every_method_gives_one_archive_on_one_rank_on_three_and_after_a_kill():
    cases = {name: ("assurance", {"name": name}) for name in METHODS}
    cases["momappo"][1]["weights"] = "ols"
    cases["every-learner"] = (toy("Unlike"), {"learner": EVERY_LEARNER})
    later = []
    for name, (env, method) in cases.items():
        process = forked(small(env, ENDLESS, f"{name}/killed", method, checkpoint_seconds=0))
        until(lambda name=name: generation(f"{name}/killed") >= 2)
        process.kill()
        process.join()
        end = generation(f"{name}/killed") + 3
        for output in ("killed", "one"):
            maple_evo.run(small(env, end, f"{name}/{output}", method))
        later.append(small(env, end, f"{name}/three", method))
    on_ranks(3, *later)
    for name in cases:
        one, three, killed = (everything(f"{name}/{how}") for how in ("one", "three", "killed"))
        assert one == three == killed, name


@pytest.mark.long
def test_32_ranks_match_one_in_under_6_gb():
    config, budget = ROOT / "runs/assurance.yaml", "budget.generations=2"
    process = start(
        "run", config, "--set", budget, "--set", "output=out", "--set", "width=4", ranks=32
    )
    await_line(process, "generation 1")
    ranks = family(process)
    assert len(ranks) > 32
    assert sum(rank.memory_full_info().pss for rank in ranks) < 6e9
    assert sum("libtorch" in Path(f"/proc/{rank.pid}/maps").read_text() for rank in ranks) == 2
    assert finish(process).returncode == 0
    maple_evo.run(config, [budget, "output=one"])
    assert everything("out") == everything("one")


@pytest.mark.parametrize(
    ("failing", "stuck"), [([0], None), ([2], None), ([0, 1, 2], None), ([1, 2], 0), ([0], 2)]
)
def test_an_exception_on_any_rank_stops_all_with_one_message(failing, stuck):
    process = start(
        "run",
        write(
            small(
                toy("Faulty", ranks=failing, stuck=stuck) | {"retries": 0},
                ENDLESS,
                method=ONE_BLOCK,
            )
        ),
        ranks=3,
    )
    until(generation)
    ranks = family(process)
    Path("fault").touch()
    result = finish(process, timeout=30)
    assert result.returncode == 1
    assert result.stderr.count("RuntimeError: the gearbox seized") == 1
    assert result.stderr.count("Traceback") == 1
    assert any(f"rank {rank} failed" in result.stderr for rank in failing)
    until(lambda: all(map(is_dead, ranks)), timeout=10)


@pytest.mark.parametrize("variable", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE"])
def test_a_launcher_from_another_mpi_is_refused_before_writing(variable):
    result = command("run", write(small()), env={variable: "4"}, status=2)
    assert "started 4 ranks, but the MPI library sees 1" in result.stderr
    assert not Path("out").exists()


def test_only_a_launch_under_mpi_needs_an_mpi_library():
    no_mpi = {"MPI4PY_LIBMPI": "/nowhere/libmpi.so"}
    result = command("run", write(small()), env={**no_mpi, "PMI_SIZE": "2"}, status=2)
    assert "cannot load an MPI library" in result.stderr
    command("run", "config.yaml", env=no_mpi)
    assert generation() == 3


def test_a_second_run_is_refused_and_a_reader_is_undisturbed():
    config = write(small(generations=ENDLESS, checkpoint_seconds=0))
    first = start("run", config, "--quiet")
    until(generation)
    with h5py.File("out/archive.h5") as reader:
        opened = reader.attrs["generation"]
        assert "in use by a run" in command("run", config, ranks=2, status=2).stderr
        until(lambda: generation() > opened)
        assert len(reader["history/generation"][()]) == opened
    first.terminate()
    assert finish(first).returncode == 75
    maple_evo.run(small(generations=generation(), output="straight"))
    assert everything("out") == everything("straight")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_launcher_saves_the_last_generation(number):
    process = start("run", write(small(generations=ENDLESS, method=ONE_BLOCK)), ranks=2)
    await_line(process, "generation")
    await_line(process, "generation")
    process.send_signal(number)
    result = finish(process, timeout=60)
    assert f"stopped after generation {generation()};" in result.stderr
    assert generation() > 1
    assert result.returncode == 75


def test_a_killed_rank_takes_the_others_with_it():
    process = start("run", write(small(generations=ENDLESS, method=ONE_BLOCK)), ranks=3)
    until(generation)
    ranks = family(process)
    next(rank for rank in ranks if rank.environ().get("PMI_RANK") == "2").kill()
    assert finish(process, timeout=30).returncode != 0
    until(lambda: all(map(is_dead, ranks)), timeout=10)


def test_a_full_disk_is_a_clear_error_and_the_last_checkpoint_resumes():
    """On a real, small file system, mounted in a namespace of this test's own."""
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("this kernel does not let a user mount a private file system")
    Path("disk").mkdir()
    run = shlex.join([str(BIN / "maple-evo"), "run", write(small(output="disk/out"))])
    script = f"""
        mount -t tmpfs -o size=4m tmpfs disk && {run} || exit 9
        head -c 9M /dev/zero > disk/filler; truncate -s -150K disk/filler
        {BIN / "mpirun"} -n 2 {run} --set budget.generations=6 2> error; echo $? > status
        cp -r disk/out full; rm disk/filler
        {run} --set budget.generations=6 && cp -r disk/out out
    """
    subprocess.run(["unshare", "-rm", "sh", "-c", script], check=True, timeout=300)
    error = Path("error").read_text()
    assert Path("status").read_text() == "1\n"
    assert error.count("No space left on device") == 1
    assert "Traceback" not in error
    assert generation("full") == 3
    maple_evo.run(small(generations=6, output="straight"))
    assert everything("out") == everything("straight")


@pytest.mark.parametrize(
    ("override", "shown"),
    [
        ("seed=1", "seed: 0 -> 1"),
        ("method.learner.lr=1e-4", "method.learner.lr: 0.002 -> 0.0001"),
        ("env.reference_point=[1, 1]", r"env.reference_point: null -> \[1.0, 1.0\]"),
        ("budget.generations=2", "budget.generations: 4 -> 2"),
    ],
)
def test_any_other_change_is_refused_with_the_difference(run_copy, override, shown):
    before = everything(run_copy)
    with pytest.raises(InputError, match=shown):
        maple_evo.run(small(generations=4), [override])
    assert everything(run_copy) == before


def test_a_finished_run_restores_a_lost_archive(run_copy, finished):
    (run_copy / "archive.h5").unlink()
    maple_evo.run(small(generations=4))
    assert everything(run_copy) == everything(finished)


@pytest.mark.parametrize("name", ["archive.h5", "history.csv", "front.png"])
def test_a_new_run_overwrites_nothing(name):
    Path(name).write_text("mine")
    with pytest.raises(InputError, match="no checkpoint to resume"):
        maple_evo.run(small(output="."))
    assert Path(name).read_text() == "mine"


def test_minutes_add_up_over_resumes():
    assert maple_evo.run(small(output="brief", budget={"minutes": 1e-6})).generation == 1
    before = maple_evo.run(small(generations=2)).history["seconds"]
    seconds = maple_evo.run(small(budget={"minutes": (before[-1] + 2) / 60})).history["seconds"]
    assert seconds[0] == before[0]
    assert len(seconds) > 2 and (np.diff(seconds) > 0).all()
    with pytest.raises(ValueError, match="are spent"):
        maple_evo.run(small(budget={"minutes": 1 / 60}))
