"""Many small networks of one shape, trained as one."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Stack:
    """Networks with their targets and Adam state, one row each, laid out as a Policy's parameters.

    Adam is written out because each row needs its own step count: a refresh resets one row.
    """

    def __init__(
        self,
        count: int,
        sizes: Sequence[int],
        activation: Callable[[Tensor], Tensor],
        rng: np.random.Generator,
        device: torch.device,
        last_gain: float = 1.0,
    ) -> None:
        self._shapes = list(pairwise(sizes))
        self._activation = activation
        layers = [rng.uniform(-1, 1, (count, (a + 1) * b)) / math.sqrt(a) for a, b in self._shapes]
        layers[-1] *= last_gain
        self.weights = torch.tensor(np.hstack(layers), dtype=torch.float32, device=device)
        self.target = self.weights.clone()
        self._first = torch.zeros_like(self.weights)
        self._second = torch.zeros_like(self.weights)
        self._steps = torch.zeros(count, 1, device=device)
        # Views, so in-place steps on the flat tensors reach them without copies.
        self._frozen, self._targets = self._views(self.weights), self._views(self.target)
        self._trained = [view.detach().requires_grad_() for view in self._frozen]

    def _views(self, flat: Tensor) -> list[Tensor]:
        shapes = [shape for a, b in self._shapes for shape in ((a, b), (1, b))]
        parts = flat.split([a * b for a, b in shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]

    def _forward(self, x: Tensor, views: list[Tensor]) -> Tensor:
        for layer in range(0, len(views), 2):
            x = torch.baddbmm(views[layer + 1], self._activation(x) if layer else x, views[layer])
        return x

    def __call__(self, x: Tensor) -> Tensor:
        """x: [networks, batch, inputs] -> [networks, batch, outputs], before any squashing."""
        return self._forward(x, self._trained)

    def frozen(self, x: Tensor) -> Tensor:
        """The same, with a gradient for `x` alone."""
        return self._forward(x, self._frozen)

    def of_target(self, x: Tensor) -> Tensor:
        return self._forward(x, self._targets)

    def descend(self, loss: Tensor, lr: float) -> None:
        """One Adam step. `loss` is the sum of the networks' own losses."""
        parts = torch.autograd.grad(loss, self._trained)
        gradient = torch.cat([part.flatten(1) for part in parts], dim=1)
        self._steps += 1
        self._first.lerp_(gradient, 1 - BETA1)
        self._second.lerp_(gradient.square_(), 1 - BETA2)
        spread = (self._second / (1 - BETA2**self._steps)).sqrt_().add_(EPSILON)
        self.weights.addcdiv_(self._first, spread.mul_(1 - BETA1**self._steps), value=-lr)

    def follow(self, tau: float) -> None:
        self.target.lerp_(self.weights, tau)

    def replace(self, row: int, parameters: NDArray[np.float32]) -> None:
        self.weights[row] = self.target[row] = torch.tensor(parameters, device=self.weights.device)
        self._first[row] = self._second[row] = self._steps[row] = 0

    def _tensors(self) -> dict[str, Tensor]:
        return {
            "weights": self.weights,
            "target": self.target,
            "first_moment": self._first,
            "second_moment": self._second,
            "steps": self._steps,
        }

    def state(self) -> dict[str, Any]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
