"""Every task's kernels, compiled and linked for an H100 as a launch would, with no driver."""

import re
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from numba.extending import register_jitable

from maple_evo.rl_inner.rollouts.episode import Rules
from maple_evo.rl_inner.rollouts.gpu.kernel import Kernel, mapped, refusal
from maple_evo.rl_inner.rollouts.gpu.stage import Shape, Stage
from maple_evo.rl_inner.rollouts.gpu.threads import threads

from harness import KINDS_OF_TASK
from lessons import environment
from pair import compiled_pair

HOPPER = (9, 0)


@pytest.fixture(autouse=True)
def _no_driver(monkeypatch):
    """Only loading the machine code is left out."""
    device = SimpleNamespace(compute_capability=HOPPER)
    context = SimpleNamespace(device=device)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    monkeypatch.setattr("numba.cuda.codegen.devices.get_context", lambda: context)
    monkeypatch.setattr("numba.cuda.dispatcher._Kernel.bind", lambda k: k.library.get_cubin())
    monkeypatch.setattr("numba.cuda.select_device", lambda number: None)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: HOPPER)


def compiled_for_a_gpu(task, thread):
    """-> numba's dispatcher, and its one kernel"""
    stage = Stage(task, Shape(2, 32, frozenset(), record=True), torch.device("cpu"))
    dispatcher = Kernel(thread, torch.device("cuda"))._compiled
    arrays = mapped(torch.Tensor.numpy, stage.tensors)
    return dispatcher, dispatcher.compile((numba.typeof(arrays),))


@pytest.mark.long
@pytest.mark.parametrize("name", KINDS_OF_TASK)
def test_every_task_links(name):
    task = environment(name).task
    start, plan, step = threads(Rules.of(task))
    for thread in (start, step, plan) if name == "spread" else (start, step):  # all share `plan`
        _, kernel = compiled_for_a_gpu(task, thread)
        assert bytes(kernel.library.get_cubin().code).startswith(b"\x7fELF")
        assert not re.findall(r"(?:div|sqrt)\.rn\.f64|malloc", kernel.library.get_asm_str())


def test_a_kernel_comes_from_the_disk_unless_its_task_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.cuda.core.config.CACHE_DIR", str(tmp_path))
    task, hits = compiled_pair(), []
    for discount in (1.0, 1.0, 0.5):
        step = threads(Rules.of(task)._replace(discount=discount)).step
        dispatcher, _ = compiled_for_a_gpu(task, step)
        hits.append(dispatcher.stats.cache_hits.total())
    assert hits == [0, 1, 0]


@register_jitable
def copying_step(state, stream, actions, guide):
    state[:1] = actions[0]
    return np.float32(0), False, False


def test_what_only_the_cpu_compiles_is_refused_with_its_line():
    task = compiled_pair()
    with pytest.raises(Exception, match="No implementation") as caught:
        compiled_for_a_gpu(task, threads(Rules.of(task)._replace(step=copying_step)).step)
    message = str(refusal(caught.value))
    line = copying_step.__code__.co_firstlineno + 2
    assert f"test_compiling.py ({line})" in message
    assert len(message) < 800
