"""These tests run on a GPU where there is one. Elsewhere the CPU's tensors stand in for it."""

import os

import pytest
from numba import cuda

HAS_A_GPU, VISIBLE = cuda.is_available(), os.environ.get("CUDA_VISIBLE_DEVICES", "0")


@pytest.fixture(autouse=True)
def _a_gpu_in_sight(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE)
    if not HAS_A_GPU:
        monkeypatch.setenv("MAPLE_EVO_GPU_STAND_IN", "1")


@pytest.fixture
def few_worlds(monkeypatch):
    """Those that only fill up a stage cost the CPU time."""
    monkeypatch.setattr("maple_evo.rl_inner.rollouts.gpu.play.FEWEST_MOVERS", 1)


@pytest.fixture
def stand_in(monkeypatch):
    """Also where there is a GPU."""
    monkeypatch.setenv("MAPLE_EVO_GPU_STAND_IN", "1")


@pytest.fixture
def real_gpu():
    if not HAS_A_GPU:
        pytest.skip("needs a GPU")
