"""Many small networks of one shape, trained as one."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.layers import Shapes
from maple_evo.archive.state import Stateful, Tree
from maple_evo.rl_inner.arrays import on_host
from maple_evo.rl_inner.kernels.adam import BETA1, BETA2, EPSILON
from maple_evo.rl_inner.peers import ALONE, Peers
from maple_evo.rl_inner.tensors.networks import Networks


def initial(
    shapes: Shapes,
    count: int,
    rng: np.random.Generator,
    gain: float,
    last_gains: Mapping[str, float],
) -> dict[str, NDArray[np.float64]]:
    """Uniform in ±gain / sqrt(inputs). `last_gains` shrinks the named networks' last layer."""
    parts = {}
    for name, shape in shapes.items():
        if name == "embedding":
            parts[name] = rng.standard_normal((count, *shape))
        elif name != "normaliser":
            network, layer, kind = name.split(".")
            inputs, _ = shapes[f"{network}.{layer}.weight"]
            bound = (gain if kind == "weight" else 1) / math.sqrt(inputs)
            if f"{network}.{int(layer) + 1}.bias" not in shapes:
                bound *= last_gains.get(network, 1)
            parts[name] = rng.uniform(-bound, bound, (count, *shape))
    return parts


class Stack(Stateful):
    """Networks with their Adam state, one row each, laid out as a Policy's parameters.

    Each row has its own count of Adam's steps, since a refresh resets one row.
    `trained` takes gradients, `frozen` is the same memory without them, and `targets` lag behind.
    """

    networks: ClassVar[type[Networks]] = Networks
    peers: Peers = ALONE  # the replicas over which each step's gradient is averaged

    def __init__(
        self, parts: Mapping[str, NDArray[np.float64]], device: torch.device, targets: bool = False
    ) -> None:
        shapes = {name: part.shape[1:] for name, part in parts.items()}
        flat = np.hstack([part.reshape(len(part), -1) for part in parts.values()])
        self.weights = torch.tensor(flat, dtype=torch.float32, device=device)
        self._target = self.weights.clone() if targets else self.weights
        self._first = torch.zeros_like(self.weights)
        self._second = torch.zeros_like(self.weights)
        self._steps = torch.zeros(len(flat), 1, device=device)
        self.frozen = self.networks(self.weights, shapes)
        self.targets = self.networks(self._target, shapes)
        self.trained = self.networks(self.weights.detach().requires_grad_(), shapes)

    def step(self, gradient: Tensor, lr: float, max_norm: float | None) -> None:
        """One Adam step on a flat gradient, after clipping each network's to `max_norm`."""
        average([gradient], self.peers)
        self._adam(gradient, lr, max_norm)

    def _adam(self, gradient: Tensor, lr: float, max_norm: float | None) -> None:
        if max_norm is not None:
            gradient *= (max_norm / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp_(max=1)
        self._steps += 1
        columns = (self.weights, gradient.contiguous(), self._first, self._second)
        weights, gradients, first, second = (column.unbind() for column in columns)
        torch._fused_adam_(
            weights, gradients, first, second, (), self._steps[:, 0].unbind(),
            lr=lr, beta1=BETA1, beta2=BETA2, eps=EPSILON,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip

    def follow(self, tau: float) -> None:
        """Move the targets towards the weights."""
        self._target.lerp_(self.weights, tau)

    def replace(self, row: int, parameters: NDArray[np.float32]) -> None:
        """Set one network and its target, and start its Adam afresh."""
        self.weights[row] = self._target[row] = torch.tensor(parameters, device=self.weights.device)
        self._first[row] = self._second[row] = self._steps[row] = 0

    def rows(self) -> NDArray[np.float32]:
        rows = on_host(self.weights)
        if not np.isfinite(rows).all():
            raise FloatingPointError("an anchor's weights are no longer finite; try a lower lr")
        return rows

    def _tensors(self) -> dict[str, Tensor]:
        return {
            "weights": self.weights,
            **({} if self._target is self.weights else {"target": self._target}),
            "first_moment": self._first,
            "second_moment": self._second,
            "steps": self._steps,
        }

    def state(self) -> Tree:
        return {name: on_host(tensor) for name, tensor in self._tensors().items()}

    def restore(self, state: Tree) -> None:
        """In place, since compiled kernels and CUDA graphs hold on to this memory."""
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))


def average(tensors: Sequence[Tensor], peers: Peers) -> None:
    """Replace each by its mean over the replicas."""
    if peers.count == 1:
        return
    flat = np.concatenate([tensor.cpu().numpy().ravel() for tensor in tensors])
    means = torch.from_numpy(peers.mean(flat)).split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))


def descend(stacks: list[Stack], loss: Tensor, lr: float, max_norm: float | None = None) -> None:
    """One backward pass of `loss`, the sum of every network's own, and one Adam step for each."""
    gradients = torch.autograd.grad(loss, [stack.trained.flat for stack in stacks])
    for stack, gradient in zip(stacks, gradients, strict=True):
        stack.step(gradient, lr, max_norm)
