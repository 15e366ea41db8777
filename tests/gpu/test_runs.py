"""Whole runs on the GPU, their sizes, and the check that they begin with."""

from pathlib import Path

import pytest

import maple_evo
from maple_evo.config.load import load_config
from maple_evo.rl_inner.devices import own_gpu
from maple_evo.rl_inner.learners.stack import Stack
from maple_evo.rl_inner.rollouts.gpu.population import Population

from harness import command, everything, mixed, small, write
from lessons import environment


def test_the_default_passes_the_scripts(real_gpu):
    config = {"env": "assurance", "method": "maple", "budget": {"generations": 10}}
    assert maple_evo.run(config | {"device": "cuda"}).hypervolume > 922


@pytest.mark.parametrize("method", ["pcma", "ippo"])
def test_on_policy_learners_learn(method, real_gpu):
    config = {"env": "catch", "method": method, "budget": {"generations": 3}, "device": "cuda"}
    assert maple_evo.run(config).best.success > 0.9


def test_the_default_learns_at_a_small_size(few_worlds):
    learner = {"name": "td3", "batch": 512, "updates": 50, "replay": 100_000}
    method = {"name": "maple", "exploration": 64, "episodes": 8, "lessons": 8, "learner": learner}
    config = {"env": "assurance", "method": method, "device": "cuda", "report_episodes": 32}
    history = maple_evo.run(config | {"budget": {"generations": 5}}).history["hypervolume"]
    assert history[-1] > max(3 * history[0], 200)


@pytest.mark.long
@pytest.mark.parametrize(
    "config",
    [
        mixed(),
        mixed(evaluate_on_cpu=True),
        small(width=2),
        small("spread", method={"name": "pcma"}),
    ],
    ids=["mixed", "evaluate_on_cpu", "replicas", "pcma"],
)
def test_ranks_change_nothing_and_a_checkpoint_resumes_on_the_cpu(config):
    maple_evo.run(config | {"device": "cuda", "output": "one"})
    command("run", write(config | {"device": "cuda"}), ranks=2)
    assert everything("out") == everything("one")
    assert maple_evo.run("config.yaml", ["device=cpu", "budget.generations=5"]).generation == 5


def test_a_resumed_run_is_the_same_run():
    maple_evo.run(small(generations=4, output="whole", device="cuda"))
    for generations in (2, 4):
        maple_evo.run(small(generations=generations, device="cuda"))
    assert everything("out") == everything("whole")


def test_a_users_task_is_not_called_changed_for_the_gpus_rounding(monkeypatch):
    """A CPU replays its stored episodes before the run is used again."""
    with monkeypatch.context() as rounding:
        outputs = Population.outputs
        rounding.setattr(Population, "outputs", lambda *given: outputs(*given) * 1.0005)
        maple_evo.run(small("pair:compiled_pair", 2, device="cuda"))
    assert maple_evo.run(small("pair:compiled_pair", 3, device="cpu")).generation == 3


@pytest.mark.parametrize(
    "keys", [{"method": {"memory": True}}, {"env": "toys:Constant"}], ids=["memory", "python"]
)
def test_what_must_play_on_the_cpu_still_trains_on_the_gpu(keys):
    assert "critic_loss" in maple_evo.run(small(generations=2, device="cuda", **keys)).history


def test_auto_stays_on_the_cpu_and_says_that_a_gpu_was_seen(cli):
    assert "a GPU was seen, but" in cli("run", write(small(generations=1))).err
    on_the_cpu = write(small(output="cpu", generations=1, device="cpu"))
    assert "a GPU was seen" not in cli("run", on_the_cpu).err
    assert everything("out") == everything("cpu")


def test_sizes_fill_the_gpu_but_for_those_that_were_written():
    def resolved(method, **keys):
        config, _ = load_config({"env": "assurance", "method": method, "device": "cuda", **keys})
        return config.resolved(environment("assurance").spec, cores=16).plain()

    wide = resolved({"name": "maple", "episodes": 5, "learner": {"name": "td3", "lr": 0.003}})
    method, learner = wide["method"], wide["method"]["learner"]
    assert (wide["width"], method["exploration"], method["episodes"]) == (1, 4096, 5)
    assert (learner["replicas"], learner["batch"], learner["lr"]) == (1, 8192, 0.003)
    assert (learner["updates"], learner["tau"], learner["policy_delay"]) == (25, 0.2, 1)
    assert resolved("maple")["method"]["learner"]["lr"] == pytest.approx(0.012)
    narrow = resolved({"name": "maple", "learner": {"name": "td3", "batch": 512}})["method"]
    assert (narrow["learner"]["updates"], narrow["learner"]["lr"]) == (250, 0.004)
    assert resolved({"name": "pcma", "steps": 500})["method"]["lr"] == 0.01  # as on the CPU
    for seven_teams in ("pcma", {"name": "maple", "learner": "pcma"}):
        assert resolved(seven_teams)["method"]["block"] == 7
    assert resolved({"name": "pcma", "teams": 2})["method"]["steps"] == 65_536
    assert resolved("maple", budget={"steps": 1e6})["method"]["learner"]["batch"] == 128


def wrong_actions(monkeypatch):
    outputs = Population.outputs
    monkeypatch.setattr(Population, "outputs", lambda *given: outputs(*given).flip(2))
    return "32 of 32 episodes of assurance differ in `observations` within 5 steps"


def wrong_updates(monkeypatch):
    adam, stacks = Stack._adam, []

    def skipped_by_every_other_stack(stack, *given):
        if stack not in stacks:
            stacks.append(stack)
        if stacks.index(stack) % 2 == 0:
            adam(stack, *given)

    monkeypatch.setattr(Stack, "_adam", skipped_by_every_other_stack)
    return "3 updates of a network differ by 100.0%"


@pytest.mark.parametrize("fault", [wrong_actions, wrong_updates])
def test_a_gpu_that_disagrees_with_the_cpu_is_not_used(fault, cli, monkeypatch):
    cause = fault(monkeypatch)
    error = cli("run", write(small(device="cuda")), status=2).err
    assert error == f"error: device: the GPU disagrees with the CPU: {cause}. Use device: cpu\n"
    assert not Path("out").exists()


@pytest.mark.parametrize("variable", ["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"])
def test_ranks_take_a_nodes_gpus_in_turn(variable, monkeypatch):
    monkeypatch.setenv(variable, "5")
    assert [own_gpu(count) for count in (1, 2, 4, 8)] == [0, 1, 1, 5]


@pytest.mark.parametrize("verb", ["run", "check"])
def test_cuda_without_a_gpu_is_refused_before_anything_is_written(verb):
    hidden = {"MAPLE_EVO_GPU_STAND_IN": "", "CUDA_VISIBLE_DEVICES": ""}
    error = command(verb, write(small(device="cuda")), status=2, env=hidden).stderr
    assert error == "error: device: cuda was asked for, but there is no GPU here; use device: cpu\n"
    assert not Path("out").exists()
