"""Runs a function of one world on all worlds, on torch's tensors and in its stream."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from maple_evo.envs.compiler import compiled, name_by_contents
from maple_evo.rl_inner.devices import DeviceError
from maple_evo.rl_inner.rollouts.episode import Fields

THREADS = 32  # to a block, so that a small population still reaches many multiprocessors
CAUSE_LENGTH = 300  # characters of a line
Thread = Callable[[int, Fields], None]  # a `register_jitable` function of a world and the arrays


class Kernel:
    """On the CPU, which can stand in for a GPU, it is a loop."""

    def __init__(self, thread: Thread, device: torch.device) -> None:
        self._is_real = device.type == "cuda"
        self._compiled = _for_a_gpu(thread) if self._is_real else _as_a_loop(thread)

    def __call__(self, worlds: int, tensors: Fields) -> None:
        """`tensors` may be in nested tuples. `worlds` is a multiple of THREADS."""
        if not self._is_real:
            return self._compiled(worlds, mapped(Tensor.numpy, tensors))
        from numba import cuda

        arrays = mapped(lambda tensor: cuda.as_cuda_array(tensor, sync=False), tensors)
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Grid size")  # a small job, which is no fault
            try:
                self._compiled[worlds // THREADS, THREADS, stream](arrays)
            except Exception as error:  # its compilers, linker and driver each have their own
                raise refusal(error) from error


def refusal(error: Exception) -> DeviceError:
    """numba's messages run to pages of types. The first line that begins `During` names the
    innermost place, and the one before it the cause."""
    said = f"{type(error).__name__}: {error}"
    lines = [line.strip() for line in said.splitlines() if line.strip()]
    place = next((n for n, line in enumerate(lines) if line.startswith("During")), 1)
    cause = ". ".join(line[:CAUSE_LENGTH] for line in lines[place - 1 : place + 1])
    return DeviceError(
        f"device: the task does not run on this GPU: {cause}. There it must use `math` and `abs` "
        "in place of NumPy's functions, and a loop to copy a slice. Or use device: cpu"
    )


def mapped(convert: Callable[[Tensor], Any], nested: Any) -> Any:
    if isinstance(nested, tuple):
        return tuple(mapped(convert, item) for item in nested)
    return convert(nested)


def _for_a_gpu(thread: Thread) -> Any:
    from numba import cuda

    def kernel(arrays: Fields) -> None:
        thread(cuda.grid(1), arrays)

    cuda.select_device(torch.cuda.current_device())
    name_by_contents(kernel, parts=(), facts=[torch.cuda.get_device_capability()])
    return cuda.jit(cache=True)(kernel)


def _as_a_loop(thread: Thread) -> Any:
    def loop(worlds: int, arrays: Fields) -> None:
        for world in range(worlds):
            thread(world, arrays)

    return compiled(loop)
