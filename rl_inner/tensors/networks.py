"""Stacked dense networks as torch functions."""

import math
from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor

from maple_evo.rl_inner.kernels.simd import LINEAR, RELU, TANH

Layers = tuple[tuple[str, int], ...]  # each one's name and activation


class Networks:
    """Many networks of one shape. Each row of `flat` is laid out as a Policy's parameters."""

    def __init__(self, flat: Tensor, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.flat, self.shapes = flat, shapes
        self._columns: dict[str, slice] = {}
        start = 0
        for name, shape in shapes.items():
            self._columns[name] = slice(start, start + math.prod(shape))
            start += math.prod(shape)
        self._layers: dict[tuple[str, int], Layers] = {}

    def __getitem__(self, name: str) -> Tensor:
        """-> [networks, *shape], a view of `flat`"""
        return self.flat[:, self._columns[name]].unflatten(1, self.shapes[name])

    def mlp(self, name: str, x: Tensor, hidden: int) -> Tensor:
        """Layers `name.0`, `name.1` and so on. All but the last end in `hidden`, TANH or RELU."""
        return self.apply(self._named(name, hidden), x)

    def apply(self, layers: Layers, x: Tensor) -> Tensor:
        """x: [networks, ..., inputs] -> [networks, ..., outputs]

        With fewer inputs than networks, network n takes x[n % len(x)].
        """
        y = x.flatten(1, -2)
        y = y.expand(len(self.flat) // len(y), -1, -1, -1).flatten(0, 1)
        matrices = self._matrices(layers)
        for name, activation in layers:
            y = torch.baddbmm(matrices[f"{name}.bias"], y, matrices[f"{name}.weight"])
            if activation == TANH:
                y = y.tanh_()
            elif activation == RELU:
                y = y.relu_()
        return y.unflatten(1, x.shape[1:-1])

    def _matrices(self, layers: Layers) -> dict[str, Tensor]:
        """Each layer's weight and bias. They lie side by side, and one split takes autograd far
        fewer kernels than a slice for each."""
        names = [f"{name}.{kind}" for name, _ in layers for kind in ("weight", "bias")]
        columns = [self._columns[name] for name in names]
        assert all(left.stop == right.start for left, right in pairwise(columns))
        together = self.flat[:, columns[0].start : columns[-1].stop]
        parts = together.split([each.stop - each.start for each in columns], dim=1)
        named = zip(names, parts, strict=True)
        return {name: part.unflatten(1, self.shapes[name]) for name, part in named}

    def _named(self, name: str, hidden: int) -> Layers:
        if (name, hidden) not in self._layers:
            last = 0
            while f"{name}.{last + 1}.bias" in self.shapes:
                last += 1
            inner = ((f"{name}.{layer}", hidden) for layer in range(last))
            self._layers[name, hidden] = (*inner, (f"{name}.{last}", LINEAR))
        return self._layers[name, hidden]
