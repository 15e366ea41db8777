"""The CPU's twins of the parts in `backend.py`, on our own kernels.

torch's cost per call outweighs the arithmetic of networks this small. Each twin computes what its
base class defines, and tests/rl_inner/test_compiled_updates.py holds it to that.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.rl_inner.arrays import HOST, Array
from maple_evo.rl_inner.data.steps import advantages
from maple_evo.rl_inner.kernels import backprop, planner, surrogate
from maple_evo.rl_inner.kernels.adam import Trainable, adam
from maple_evo.rl_inner.kernels.backprop import Chain, Floats
from maple_evo.rl_inner.kernels.simd import RELU
from maple_evo.rl_inner.learners.backend import Backend, Channels
from maple_evo.rl_inner.learners.regression import Regression
from maple_evo.rl_inner.learners.stack import Stack
from maple_evo.rl_inner.tensors.graphs import Tensors
from maple_evo.rl_inner.tensors.networks import Layers, Networks

NOTHING = np.empty((0, 0), np.float32)  # in place of an array that a kernel may do without


def rows_of(tensor: Tensor) -> Floats:
    """-> [len(tensor), the rest], as kernels take it"""
    array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    return np.ascontiguousarray(array.reshape(len(array), -1))


def activations(networks: int, batch: Sequence[int], chain: Chain) -> Floats:
    """Room for what `backprop.forward` keeps. torch's memory starts on a cache line."""
    size = backprop.kept_size(chain, math.prod(batch))
    return torch.empty(networks, size, dtype=torch.float32).numpy()


class CompiledNetworks(Networks):
    def __init__(self, flat: Tensor, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(flat, shapes)
        self.array: Floats = flat.detach().numpy()
        self._chains: dict[Layers, Chain] = {}

    def view(self, rows: Floats, name: str) -> Floats:
        """`self[name]` of any array that is laid out as the weights, such as their gradient."""
        return rows[:, self._columns[name]].reshape(len(rows), *self.shapes[name])

    def chain(self, name: str, hidden: int) -> Chain:
        """The layers of `mlp`, as the kernels take them."""
        return self._chain(self._named(name, hidden))

    def _chain(self, layers: Layers) -> Chain:
        if layers not in self._chains:
            table = []
            for name, activation in layers:
                inputs, outputs = self.shapes[f"{name}.weight"]
                table.append((self._columns[f"{name}.weight"].start, inputs, outputs, activation))
            self._chains[layers] = backprop.chain(table)
        return self._chains[layers]

    def apply(self, layers: Layers, x: Tensor) -> Tensor:
        if (self.flat.requires_grad or x.requires_grad) and torch.is_grad_enabled():
            return _Passes.apply(self.flat, x, (self.array, self._chain(layers)))
        return _forward(self.array, self._chain(layers), x, NOTHING)


def _forward(weights: Floats, chain: Chain, x: Tensor, kept: Floats) -> Tensor:
    count, *batch, width = x.shape
    if len(weights) % count or width != chain.layers.item(0, backprop.INPUTS):
        raise ValueError(f"an input of shape {tuple(x.shape)} does not fit these networks")
    y = np.empty((len(weights), *batch, chain.layers.item(-1, backprop.OUTPUTS)), np.float32)
    backprop.forward(*chain, weights, rows_of(x), y.reshape(len(y), -1), kept)
    return torch.from_numpy(y)


class _Passes(torch.autograd.Function):
    """The compiled forward and backward passes, as one node of autograd's graph."""

    @staticmethod
    def forward(context: Any, flat: Tensor, x: Tensor, network: tuple[Floats, Chain]) -> Tensor:
        context.weights, context.chain = weights, chain = network
        context.shape = tuple(x.shape)
        context.kept = activations(len(weights), x.shape[1:-1], chain)
        return _forward(weights, chain, x, context.kept)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        weights, chain, shape = context.weights, context.chain, context.shape
        wants_flat, wants_x, _ = context.needs_input_grad
        dflat = np.zeros(weights.shape, np.float32) if wants_flat else NOTHING
        dx = np.empty((len(weights), math.prod(shape[1:])), np.float32) if wants_x else NOTHING
        backprop.backward(
            chain.layers, chain.pitch, chain.scratch, weights, context.kept, rows_of(dy), dx, dflat
        )
        if wants_x and shape[0] < len(dx):  # several networks took each input
            dx = dx.reshape(-1, *shape).sum(axis=0)
        return (
            torch.from_numpy(dflat) if wants_flat else None,
            torch.from_numpy(dx.reshape(shape)) if wants_x else None,
            None,
        )


class CompiledStack(Stack):
    networks = CompiledNetworks
    frozen: CompiledNetworks

    @cached_property
    def arrays(self) -> Trainable:
        """The same memory as the tensors."""
        return Trainable(
            weights=self.weights.numpy(),
            targets=self._target.numpy(),
            first_moment=self._first.numpy(),
            second_moment=self._second.numpy(),
            steps=self._steps.numpy(),
        )

    def _adam(self, gradient: Tensor, lr: float, max_norm: float | None) -> None:
        arrays = self.arrays
        adam(
            arrays.weights, arrays.first_moment, arrays.second_moment, arrays.steps,
            gradient.contiguous().numpy(), lr, max_norm or math.inf,
        )  # fmt: skip


class CompiledRegression(Regression):
    _stack: CompiledStack

    def __init__(
        self, stack: Stack, inputs: Tensor, targets: Tensor, counts: Tensor, factor: float = 1
    ) -> None:
        super().__init__(stack, inputs, targets, counts, factor)
        self._arrays = rows_of(inputs), rows_of(targets), rows_of(counts)

    def gradient(self, rows: Tensor) -> tuple[float, Tensor]:
        """`loss` and its gradient in one pass, in which activations stay in cache."""
        networks = self._stack.frozen
        chain, gradient = networks.chain("v", RELU), np.empty(networks.array.shape, np.float32)
        loss = backprop.regress(
            *chain, networks.array, *self._arrays, rows.numpy(), self._factor, gradient
        )
        return loss, torch.from_numpy(gradient)

    def step(self, rows: Tensor, lr: float, max_norm: float | None = None) -> float:
        loss, gradient = self.gradient(rows)
        self._stack.step(gradient, lr, max_norm)
        return loss


class _KnownLoss(torch.autograd.Function):
    """A loss that a kernel has computed with its gradients, since torch is slow along a short axis
    of actions or objectives."""

    @staticmethod
    def forward(context: Any, loss: float, gradients: Sequence[Floats], *inputs: Tensor) -> Tensor:
        context.gradients = gradients
        return torch.scalar_tensor(loss)

    @staticmethod
    def backward(context: Any, dloss: Tensor) -> tuple[Tensor | None, ...]:
        factor = np.float32(dloss.item())
        return None, None, *(torch.from_numpy(each * factor) for each in context.gradients)


class CompiledBackend(Backend):
    networks = CompiledNetworks
    regression = CompiledRegression

    @property
    def home(self) -> Array:
        return HOST

    def stack(self, parts: Mapping[str, NDArray[np.float64]], targets: bool = False) -> Stack:
        return CompiledStack(parts, self.device, targets)

    def gather(self, column: Tensor, steps: Tensor) -> Tensor:
        """NumPy gathers short rows several times faster."""
        return torch.from_numpy(column.numpy().take(steps.numpy(), 1))

    def actor_loss(
        self, logits: Tensor, log_std: Tensor, batch: Tensors, groups: Sequence[int], clip: float,
        bonus: float,
    ) -> Tensor:  # fmt: skip
        samples = surrogate.Samples._make(batch[name].numpy() for name in surrogate.Samples._fields)
        loss, dlogits, dlog_std = surrogate.loss(
            logits.detach().numpy(), rows_of(log_std), samples, groups, clip, bonus
        )
        return _KnownLoss.apply(loss, (dlogits, dlog_std.reshape(log_std.shape)), logits, log_std)

    def planner_loss(self, alpha: Tensor, batch: Tensors, clip: float, bonus: float) -> Tensor:
        drawn = planner.Proposals._make(batch[name].numpy() for name in planner.Proposals._fields)
        loss, dalpha = planner.loss(alpha.detach().numpy(), drawn, clip, bonus)
        return _KnownLoss.apply(loss, (dalpha,), alpha)

    def advantages(self, channels: Channels, gamma: float, decay: float) -> Tensor:
        rewards, values, final, continues, spans = (column.numpy() for column in channels)
        return torch.from_numpy(advantages(rewards, values, final, continues, spans, gamma, decay))
