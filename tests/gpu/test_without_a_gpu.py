"""As much of the GPU's path as can be checked without one."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from numba import cuda
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from maple_evo.rl_inner.data.steps import flatten
from maple_evo.rl_inner.data.trajectories import Trajectories
from maple_evo.rl_inner.devices import own_gpu
from maple_evo.rl_inner.learners.off_policy_loop import OffPolicyLearner
from maple_evo.rl_inner.learners.team_loop import TeamLearner
from maple_evo.rl_inner.rollout import Match, blank_team, play
from maple_evo.rl_inner.rollouts import gpu
from maple_evo.rl_inner.rollouts.fused import Sums

from harness import KINDS_OF_TASK, small, write
from lessons import CASES, environment, learner, lesson, weights


def task_alone(task):
    """The task's three functions alone, on the arrays that the episode loop gives them."""
    reset, observe, step = task.reset, task.observe, task.step

    def thread(state, rng_state, seen, masks, actions, guide):
        reset(state, rng_state)
        observe(state, seen, masks)
        state[0] = step(state, rng_state, actions, guide)[0]

    rows = np.zeros((1, 1), np.float32)
    return thread, (rows[0], np.zeros(1, np.uint64), rows, rows > 0, rows, rows)


def whole_kernel(task):
    team, policies = blank_team(task.spec)
    sizes, population, played, scores = gpu.arguments(
        task, [Match(team, np.arange(2))], policies, True
    )
    arguments = map(tuple, (population, played, Sums.of(scores)))
    return gpu.thread(task.reset, task.observe, task.step, sizes), (*arguments, True)


def assert_compiles_to_float32_ptx(thread, arguments, monkeypatch):
    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    ptx, _ = cuda.compile_ptx(thread, tuple(map(numba.typeof, arguments)), cc=(9, 0))
    assert "fma.rn.f32" in ptx
    assert not re.findall(r"(?:fma|div|sqrt)\.rn\.f64|malloc", ptx)


@pytest.mark.long
@pytest.mark.parametrize("name", KINDS_OF_TASK)
def test_every_task_compiles_to_ptx(name, monkeypatch):
    assert_compiles_to_float32_ptx(*task_alone(environment(name).task), monkeypatch)


@pytest.mark.long
@pytest.mark.parametrize(("name", "actions"), [("combat:3m", "discrete"), ("assurance", "box")])
def test_the_whole_kernel_compiles_to_ptx(name, actions, monkeypatch):
    task = environment(name).task
    assert task.spec.roles[0].actions.kind == actions
    assert_compiles_to_float32_ptx(*whole_kernel(task), monkeypatch)


def test_the_kernels_match_the_cpu_in_numbas_simulator():
    tests = Path(__file__).with_name("test_rollouts.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    env = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert f"{len(KINDS_OF_TASK)} passed" in result.stdout, result.stdout


@pytest.mark.parametrize(("name", "task"), CASES)
def test_updates_stay_on_their_device(name, task):
    """A meta tensor has no data, so reading one back, or mixing in a CPU tensor, raises."""
    on_meta, given = learner(name, task, "meta"), lesson(learner(name, task), task)
    if isinstance(on_meta, TeamLearner):
        on_meta._replay.add(given.team_steps)
        losses = on_meta.learn(given, np.random.default_rng(0))
    elif isinstance(on_meta, OffPolicyLearner):
        losses = on_meta.learn(given)
    else:
        team, policies = blank_team(environment(task).spec)
        trajectories = play(
            environment(task), [Match(team, np.arange(2))], policies, True
        ).trajectories
        played = [flatten([Trajectories.joined(trajectories)]) for _ in given.teams]
        played[0].terminated[:] = False
        losses = on_meta.learn(played, given, np.random.default_rng(0))
    assert {loss.device.type for loss in losses.values()} == {"meta"}


class Recording(TorchDispatchMode):
    """As a CUDA graph, it repeats the same kernels on the same memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), keys=None):
        assert "_local_scalar" not in function.__name__ and "lift_fresh" not in function.__name__
        result = function(*arguments, **keys or {})
        if not function.is_view:
            self.calls.append((function, arguments, keys or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        if self.replays == 1:  # unlike a real capture, recording has already run the kernels
            return
        for function, arguments, keys, result in self.calls:
            again = function(*arguments, **keys)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                old.data.copy_(new)


@pytest.mark.parametrize(("name", "task"), CASES)
def test_replayed_graphs_train_as_eager_updates_do(name, task, monkeypatch):
    monkeypatch.setattr("maple_evo.rl_inner.tensors.torch_device.is_compiled", lambda _: False)
    eager, graphed, recordings = learner(name, task), learner(name, task), []

    def capture(updates, inputs):
        recordings.append(Recording())
        with recordings[-1]:
            return recordings[-1].replay, updates(dict(inputs))

    eager.graphs.active = graphed.graphs.active = True
    eager.graphs.run = lambda updates, inputs, key=None: updates(inputs)
    graphed.graphs._aside, graphed.graphs._capture = eager.graphs.run, capture
    for seed in range(6):
        given = lesson(eager, task, seed)
        assert graphed.train(given).metrics == eager.train(given).metrics
    np.testing.assert_array_equal(weights(graphed), weights(eager))
    assert max(recording.replays for recording in recordings) > 1


@pytest.mark.parametrize("variable", ["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"])
def test_ranks_take_a_nodes_gpus_in_turn(variable, monkeypatch):
    monkeypatch.setenv(variable, "5")
    assert [own_gpu(count) for count in (1, 2, 4, 8)] == [0, 1, 1, 5]


@pytest.mark.skipif(cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("verb", ["run", "check"])
def test_cuda_without_a_gpu_is_refused_before_anything_is_written(cli, verb):
    error = cli(verb, write(small(device="cuda")), status=2).err
    assert error == "error: device: cuda was asked for, but there is no GPU here; use device: cpu\n"
    assert not Path("out").exists()
