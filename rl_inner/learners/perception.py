"""A `Perception`'s layers in torch, over the moves of many agents and episodes at once."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maple_evo.archive.layers import Convolution, Dense, Gru
from maple_evo.archive.perception import Perception
from maple_evo.rl_inner.tensors.networks import Networks

LONGEST_RECALL = 50  # steps for which a new memory's slowest unit keeps its state


def initial_weights(
    perception: Perception, rng: np.random.Generator
) -> dict[str, NDArray[np.float64]]:
    """For a stack of one. Each layer about keeps the variance of its inputs, and a memory's units
    keep their states for various times (Tallec and Ollivier 2018)."""
    parts = {}
    for layer in perception.layers:
        gain = math.sqrt(6) if isinstance(layer, Convolution) else 1
        for name, shape in layer.shapes.items():
            bound = gain / math.sqrt(shape[0]) if name.endswith("weight") else 0
            parts[name] = rng.uniform(-bound, bound, (1, *shape))
        if isinstance(layer, Gru):
            keeping = parts[layer.bias][0, 0, layer.outputs : 2 * layer.outputs]
            keeping[:] = np.linspace(-1, math.log(LONGEST_RECALL), layer.outputs)
    return parts


def learned_features(
    perception: Perception, network: Networks, inputs: Tensor, chains: NDArray[np.int64]
) -> Tensor:
    """inputs: normalised observations, taken in `perception.order` -> [moves, learned]

    `chains` has one number for all moves of an agent in an episode, which come in their order.
    """
    widths = perception.inputs
    values = dict(zip(widths, inputs.split(list(widths.values()), dim=1), strict=True))
    for layer in perception.layers:
        read = [values[name] for name in layer.reads]
        x = read[0] if len(read) == 1 else torch.cat(read, dim=1)
        matrices = [network[name][0] for name in layer.shapes]
        if isinstance(layer, Dense):
            values[layer.name] = torch.addmm(matrices[1], x, matrices[0]).tanh()
        elif isinstance(layer, Convolution):
            values[layer.name] = _convolved(layer, x, *matrices)
        else:
            values[layer.name] = _recalled(x, chains, *matrices)
    return torch.cat([values[name] for name in perception.outputs], dim=1)


def _convolved(layer: Convolution, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    images = x.reshape(-1, *layer.image).permute(0, 3, 1, 2)
    filters = weight.reshape(*layer.patch, -1, layer.filters).permute(3, 2, 0, 1)
    output = torch.conv2d(images, filters, bias[0], layer.stride).relu_()
    return output.permute(0, 2, 3, 1).flatten(1)


def _recalled(
    x: Tensor, chains: NDArray[np.int64], weight: Tensor, bias: Tensor, state_weight: Tensor,
    state_bias: Tensor,
) -> Tensor:  # fmt: skip
    """torch's packed form takes all chains' first moves, then their second, the longest first."""
    _, chain, lengths = np.unique(chains, return_inverse=True, return_counts=True)
    places = np.empty(len(chain), np.int64)
    firsts = np.repeat(lengths.cumsum() - lengths, lengths)
    places[chain.argsort(kind="stable")] = np.arange(len(chain)) - firsts
    packed = np.lexsort((chain, -lengths[chain], places))
    there, back = (torch.from_numpy(order).to(x.device) for order in (packed, packed.argsort()))
    states, _ = torch.gru(
        x.index_select(0, there),
        torch.from_numpy(np.bincount(places)),
        x.new_zeros(1, len(lengths), len(state_weight)),
        [weight.T.contiguous(), state_weight.T.contiguous(), bias[0], state_bias[0]],
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
    )
    return states.index_select(0, back)
