"""Where and how torch runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from maple_evo.rl_inner.learner import DeviceError


def choose_device(name: str) -> torch.device:
    """`auto` is the CPU, where the rollouts are, and where results are repeatable."""
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("device: cuda was asked for, but torch finds no GPU; use device: cpu")
    return torch.device("cpu" if name == "auto" else name)


@contextmanager
def training_mode() -> Iterator[None]:
    """One thread, so sums have one order. Adam's moments decay into slow denormals otherwise."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
