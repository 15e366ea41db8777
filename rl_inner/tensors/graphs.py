"""CUDA graphs around a learner's updates, so that thousands of small kernels are one launch."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from maple_evo.rl_inner.peers import ALONE, Peers

Tensors = dict[str, Tensor]
Metrics = Mapping[str, Tensor | float]  # scalars; only compiled kernels give floats
Updates = Callable[[Tensors], Metrics]
KEPT = 8  # graphs, each with its own memory


class Captured(NamedTuple):
    inputs: Tensors  # the memory that the graph reads
    replay: Callable[[], None]
    outputs: Metrics  # and the memory that it writes


class Graphs:
    def __init__(self, device: torch.device, peers: Peers = ALONE) -> None:
        """Replicas have none, since a graph cannot wait for other ranks."""
        self.active = device.type == "cuda" and peers.count == 1
        self._stream: Any = torch.cuda.Stream(device) if self.active else None
        self._known: dict[Hashable, Captured | None] = {}  # None until its second run

    def run(self, updates: Updates, inputs: Tensors, key: Hashable = None) -> Metrics:
        """`updates` may change tensors in place, but no Python state. All that it reads from Python
        must follow from `key`. A new key or shape runs as it is, which warms it up for capture."""
        if not self.active:
            return updates(inputs)
        key = (key, *(tensor.shape for tensor in inputs.values()))
        if key not in self._known:
            if len(self._known) == KEPT:
                del self._known[next(iter(self._known))]
            self._known[key] = None
            return self._aside(updates, inputs)
        captured = self._known[key]
        if captured is None:
            fixed = {name: tensor.clone() for name, tensor in inputs.items()}
            captured = self._known[key] = Captured(fixed, *self._capture(updates, fixed))
        for name, tensor in inputs.items():
            captured.inputs[name].copy_(tensor)
        captured.replay()
        return captured.outputs

    def _aside(self, updates: Updates, inputs: Tensors) -> Metrics:
        """Run on the stream that will capture it."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = updates(inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _capture(self, updates: Updates, inputs: Tensors) -> tuple[Callable[[], None], Metrics]:
        """Nothing is computed yet. -> what replays it, and where the outputs will be"""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            outputs = updates(dict(inputs))
        return graph.replay, outputs
