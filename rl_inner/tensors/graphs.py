"""CUDA graphs, in which a hundred small kernels are one launch.

All of a process's graphs share a stream and its memory, and are dropped together: dropping one
frees the stream's cuBLAS workspace, which the others still use.
"""

import functools
import gc
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from maple_evo.rl_inner.peers import ALONE, Peers

Tensors = dict[str, Tensor]
Metrics = Mapping[str, Tensor | float]  # scalars; only compiled kernels give floats
Work = Callable[[Tensors], Metrics]
A = TypeVar("A")
B = TypeVar("B")
KEPT = 128  # graphs


class Captured(NamedTuple):
    inputs: Tensors  # the memory that the graph reads
    graph: Any
    outputs: Metrics  # and the memory that it writes, until another graph runs


_known: dict[Hashable, Captured | None] = {}  # None until its second run


class Graphs:
    """One owner's."""

    def __init__(self, device: torch.device, peers: Peers = ALONE) -> None:
        """Replicas have none, since a graph cannot wait for other ranks."""
        self.active = device.type == "cuda" and peers.count == 1
        self._owner = object()

    def run(self, work: Work, inputs: Tensors, key: Hashable = None) -> Metrics:
        """`work` may change tensors in place, but no Python state. All that it reads from Python
        must follow from `key`. A new key or shape runs as it is, which warms it up for capture."""
        if not self.active:
            return work(inputs)
        key = (self._owner, key, *(tensor.shape for tensor in inputs.values()))
        if key not in _known:
            if len(_known) >= KEPT:
                drop_graphs()
            _known[key] = None
            return _aside(lambda: work(inputs))
        captured = _known[key]
        if captured is None:
            fixed = {name: tensor.clone() for name, tensor in inputs.items()}
            captured = _known[key] = Captured(fixed, *_capture(lambda: work(dict(fixed))))
        elif inputs:
            torch._foreach_copy_(list(captured.inputs.values()), list(inputs.values()))
        captured.graph.replay()
        return {name: torch.as_tensor(value).clone() for name, value in captured.outputs.items()}


def side_by_side(
    device: torch.device, first: Callable[[], A], second: Callable[[], B]
) -> tuple[A, B]:
    """A GPU runs their small kernels at the same time. Neither may change what the other reads."""
    if device.type != "cuda":
        return first(), second()
    main, side = torch.cuda.current_stream(), _side_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        first_result = first()
    second_result = second()
    main.wait_stream(side)
    return first_result, second_result


def rounded_up(size: int, steps: int) -> int:
    """To one of so many sizes for each doubling, since every shape needs a graph of its own."""
    grain = max((1 << (size.bit_length() - 1)) // steps, 1)
    return -(-size // grain) * grain


def drop_graphs() -> None:
    _known.clear()
    _pool.cache_clear()


@functools.cache
def _stream() -> Any:
    return torch.cuda.Stream()


@functools.cache
def _side_stream() -> Any:
    return torch.cuda.Stream()


@functools.cache
def _pool() -> Any:
    return torch.cuda.graph_pool_handle()


def _aside(work: Callable[[], Metrics]) -> Metrics:
    """On the graphs' stream, after all earlier work and before all later work."""
    _stream().wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(_stream()):
        outputs = work()
    torch.cuda.current_stream().wait_stream(_stream())
    return outputs


def _capture(work: Callable[[], Metrics]) -> tuple[Any, Metrics]:
    """Nothing is computed yet. -> the graph, and where its outputs will be

    A garbage collection would abort the capture, and torch does not prevent one.
    """
    graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
    gc.disable()
    try:
        with torch.cuda.stream(_stream()):
            graph.capture_begin(_pool())
            try:
                return graph, work()
            finally:
                graph.capture_end()
    finally:
        if was_collecting:
            gc.enable()
