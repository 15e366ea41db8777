"""Where and how torch runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from maple_evo.rl_inner.devices import DeviceError, cpu_stands_in, own_gpu

_thread = threading.local()


def choose_device(name: str) -> torch.device:
    """`auto` is the CPU."""
    if name != "cuda":
        return torch.device("cpu" if name == "auto" else name)
    if cpu_stands_in():
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise DeviceError("device: cuda needs a CUDA build of torch, and this one finds no GPU")
    device = torch.device("cuda", own_gpu(torch.cuda.device_count()))
    torch.cuda.set_device(device)
    return device


def is_compiled(name: str) -> bool:
    """Whether our own kernels work on that device. On any other, torch's do."""
    return name in ("auto", "cpu")


@contextmanager
def training_mode() -> Iterator[None]:
    """One thread, so sums have one order. Adam's moments decay into slow denormals otherwise."""
    if getattr(_thread, "is_training", False):
        yield
        return
    threads, _thread.is_training = torch.get_num_threads(), True
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad():
            yield
    finally:
        _thread.is_training = False
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
