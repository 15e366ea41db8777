"""Which GPU a rank uses, and whether it can. Nothing heavy is imported unless one is asked for."""

import importlib.util
import os
from pathlib import Path

LOCAL_RANKS = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


def cpu_stands_in() -> bool:
    """For tests and counts: `cuda` then runs its own code and shapes, but on the CPU's tensors."""
    return os.environ.get("MAPLE_EVO_GPU_STAND_IN") == "1"


class DeviceError(ValueError):
    """The device in the config is not there, or does not work."""


def has_a_gpu() -> bool:
    """By its device file. Asking the driver would spoil CUDA for any process that is forked."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return cpu_stands_in() or (not is_hidden and any(Path("/dev").glob("nvidia[0-9]*")))


def own_gpu(count: int) -> int:
    """The ranks of a node take its GPUs in turn."""
    for name in LOCAL_RANKS:
        if name in os.environ:
            return int(os.environ[name]) % count
    return 0


def check_device(name: str) -> None:
    if name != "cuda" or cpu_stands_in():
        return
    if importlib.util.find_spec("numba_cuda") is None:
        raise DeviceError('device: cuda needs the extra `cuda`: pip install "numba-cuda[cu13]"')
    from numba import cuda

    if not cuda.is_available():
        raise DeviceError("device: cuda was asked for, but there is no GPU here; use device: cpu")
