"""Stacked networks as torch functions: compiled on the CPU, and batched products elsewhere."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maple_evo.rl_inner import backprop
from maple_evo.rl_inner.learners import devices
from maple_evo.rl_inner.tile import LINEAR, RELU, TANH

_NOTHING = np.empty((0, 0), np.float32)


class Networks:
    """Many networks of one shape. Each row of `flat` is laid out as a Policy's parameters."""

    def __init__(self, flat: Tensor, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.flat, self.shapes = flat, shapes
        sizes = [math.prod(shape) for shape in shapes.values()]
        self._starts = dict(zip(shapes, np.cumsum([0, *sizes]).tolist(), strict=False))
        self._layers: dict[Any, tuple[tuple[str, int], ...]] = {}
        self._chains: dict[Any, backprop.Chain] = {}

    def __getitem__(self, name: str) -> Tensor:
        shape = self.shapes[name]
        return self.flat.narrow(1, self._starts[name], math.prod(shape)).unflatten(1, shape)

    def mlp(self, name: str, x: Tensor, hidden: int, first: int = 0) -> Tensor:
        """The layers of `name` from `first` on. All but the last end in `hidden`, TANH or RELU.

        x: [networks, ..., inputs] -> [networks, ..., outputs]. A shorter `x` is used over again.
        """
        if (name, hidden, first) not in self._layers:
            layers: list[str] = []
            while f"{name}.{first + len(layers)}.bias" in self.shapes:
                layers.append(f"{name}.{first + len(layers)}")
            ends = [hidden] * (len(layers) - 1) + [LINEAR]
            self._layers[name, hidden, first] = tuple(zip(layers, ends, strict=True))
        return self._apply(self._layers[name, hidden, first], x)

    def dense(self, layer: str, x: Tensor, activation: int) -> Tensor:
        return self._apply(((layer, activation),), x)

    def _apply(self, layers: tuple[tuple[str, int], ...], x: Tensor) -> Tensor:
        if not devices.is_compiled(x):
            return self.batched(layers, x)
        if layers not in self._chains:
            weights = [(f"{name}.weight", finish) for name, finish in layers]
            rows: Any = [(self._starts[w], *self.shapes[w], finish) for w, finish in weights]
            self._chains[layers] = backprop.chain(rows)
        chain = self._chains[layers]
        if x.requires_grad and len(x) < len(self.flat):
            x = x.repeat(len(self.flat) // len(x), *[1] * (x.ndim - 1))
        if torch.is_grad_enabled() and (self.flat.requires_grad or x.requires_grad):
            return _Compiled.apply(self.flat, x, chain)
        return _forward(self.flat, x, chain, chain.scratch[2:])

    def batched(self, layers: tuple[tuple[str, int], ...], x: Tensor) -> Tensor:
        """The same function in plain torch, on any device."""
        y = x.flatten(1, -2)
        y = y.expand(len(self.flat) // len(y), -1, -1, -1).flatten(0, 1)
        for name, finish in layers:
            y = torch.baddbmm(self[f"{name}.bias"], y, self[f"{name}.weight"])
            y = y.tanh_() if finish == TANH else y.relu_() if finish == RELU else y
        return y.unflatten(1, x.shape[1:-1])


def by_group(function: Callable[[Tensor], Tensor], x: Tensor, groups: Sequence[int]) -> Tensor:
    """Apply `function` to the outputs for each discrete choice."""
    if len(groups) == 1:
        return function(x)
    return torch.cat([function(own) for own in x.split(list(groups), dim=-1)], dim=-1)


def _rows(tensor: Tensor) -> backprop.Floats:
    array = tensor.numpy(force=True)
    return np.ascontiguousarray(array.reshape(len(array), -1))


def _forward(flat: Tensor, x: Tensor, chain: backprop.Chain, kept: backprop.Floats) -> Tensor:
    weights, shape = _rows(flat), x.shape
    if len(weights) % shape[0] or shape[-1] != chain.layers[0, backprop.INPUTS]:
        raise ValueError(f"an input of shape {tuple(shape)} does not fit these networks")
    y = np.empty((len(weights), *shape[1:-1], chain.layers[-1, backprop.OUTPUTS]), np.float32)
    backprop.forward(*chain, weights, _rows(x), y.reshape(len(y), -1), kept)
    return torch.from_numpy(y)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, flat: Tensor, x: Tensor, chain: backprop.Chain) -> Tensor:
        kept = backprop.aligned(
            flat.shape[0], backprop.chunked(math.prod(x.shape[1:-1])) * chain.pitch
        )
        context.given = (flat, x.shape, chain, kept)
        return _forward(flat, x, chain, kept)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Any:
        (flat, shape, chain, kept), wanted = context.given, context.needs_input_grad
        dflat = np.zeros(flat.shape, np.float32) if wanted[0] else _NOTHING
        dx = np.empty((shape[0], math.prod(shape[1:])), np.float32) if wanted[1] else _NOTHING
        layers, pitch, scratch = chain
        backprop.backward(layers, pitch, scratch, _rows(flat), kept, _rows(dy), dx, dflat)
        return (
            torch.from_numpy(dflat) if wanted[0] else None,
            torch.from_numpy(dx.reshape(shape)) if wanted[1] else None,
            None,
        )
