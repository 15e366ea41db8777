"""Whole runs on a real GPU."""

import pytest
import torch

import maple_evo

from harness import command, everything, mixed, write

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_td3_learns():
    config = {"env": "assurance", "method": "maple", "budget": {"generations": 15}}
    assert maple_evo.run(config | {"device": "cuda"}).hypervolume > 300


@pytest.mark.parametrize("method", ["pcma", "ippo"])
def test_on_policy_learners_learn(method):
    config = {"env": "catch", "method": method, "budget": {"generations": 6}, "device": "cuda"}
    assert maple_evo.run(config).best.success > 0.9


@pytest.mark.parametrize("evaluate_on_cpu", [False, True])
def test_ranks_share_the_gpu_and_a_checkpoint_resumes_on_the_cpu(evaluate_on_cpu):
    keys = {"generations": 4, "device": "cuda", "evaluate_on_cpu": evaluate_on_cpu}
    maple_evo.run(mixed(output="one", **keys))
    command("run", write(mixed(**keys)), ranks=3)
    assert everything("out") == everything("one")
    assert maple_evo.run("config.yaml", ["device=cpu", "budget.generations=6"]).generation == 6
