"""Every task's kernels, compiled and linked for an H100 as a launch would, with no driver."""

import re
from types import SimpleNamespace

import numba
import pytest
import torch
from numba import cuda

from maple_evo.rl_inner.rollouts.episode import Rules
from maple_evo.rl_inner.rollouts.gpu.kernel import mapped, on_every_thread
from maple_evo.rl_inner.rollouts.gpu.stage import Shape, Stage
from maple_evo.rl_inner.rollouts.gpu.threads import threads

from harness import KINDS_OF_TASK
from lessons import environment

HOPPER = (9, 0)


def linked(task, thread, monkeypatch):
    """-> the kernel's PTX, and its machine code"""
    device = SimpleNamespace(compute_capability=HOPPER)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    context = SimpleNamespace(device=device)
    monkeypatch.setattr("numba.cuda.codegen.devices.get_context", lambda: context)
    stage = Stage(task, Shape(2, 32, frozenset(), record=True), torch.device("cpu"))
    arrays = mapped(torch.Tensor.numpy, stage.tensors)
    dispatcher = cuda.jit(on_every_thread(thread))
    kernel = cuda.dispatcher._Kernel(
        dispatcher.py_func, (numba.typeof(arrays),), **dispatcher.targetoptions
    )
    return kernel.library.get_asm_str(), kernel.library.get_cubin()


@pytest.mark.long
@pytest.mark.parametrize("name", KINDS_OF_TASK)
def test_every_task_links(name, monkeypatch):
    task = environment(name).task
    start, plan, step = threads(Rules.of(task))
    for thread in (start, step, plan) if name == "spread" else (start, step):  # all share `plan`
        ptx, machine_code = linked(task, thread, monkeypatch)
        assert bytes(machine_code.code).startswith(b"\x7fELF")
        assert not re.findall(r"(?:div|sqrt)\.rn\.f64|malloc", ptx)
