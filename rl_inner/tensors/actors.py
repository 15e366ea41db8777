"""A policy's planner and actor in torch, for a stack of networks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from maple_evo.archive.layers import Dense
from maple_evo.archive.policy import (
    EMBEDDING,
    OBSERVATION,
    PREFERENCE,
    TEAM_PREFERENCE,
    Architecture,
)
from maple_evo.rl_inner.kernels.simd import LINEAR, TANH
from maple_evo.rl_inner.tensors.networks import Layers, Networks

ACTIVATIONS = {"tanh": TANH, "linear": LINEAR}


def with_identity(actor: Networks, observations: Tensor) -> Tensor:
    """[networks, batch, agents, observation] -> the same with each agent's embedding appended."""
    if "embedding" not in actor.shapes:
        return observations
    identity = actor["embedding"][:, None].expand(-1, observations.shape[1], -1, -1)
    return torch.cat([observations, identity], dim=-1)


class Forward:
    """Interprets an architecture's layers, on any `Networks` that have their weights.

    `seen` is the observation with the embedding beside it, as `with_identity` gives it.
    """

    def __init__(self, architecture: Architecture) -> None:
        self._actor = _segments(architecture.actor_layers)
        self._planner = _segments(architecture.planner_layers)

    def logits(self, actor: Networks, seen: Tensor, preferences: Tensor | None = None) -> Tensor:
        """-> [networks, batch, agents, actions], before any softmax or tanh

        `preferences` are the planner's, or for a steered actor the team's.
        """
        values = {OBSERVATION: seen}
        if preferences is not None:
            values[PREFERENCE] = values[TEAM_PREFERENCE] = preferences
        return _run(self._actor, actor, values)

    def concentrations(self, actor: Networks, seen: Tensor, team_preference: Tensor) -> Tensor:
        """The planner's α = φ(o, p̄), at least 1. -> [networks, batch, agents, objectives]"""
        by_agent = team_preference[:, :, None].expand(-1, -1, seen.shape[2], -1)
        output = _run(self._planner, actor, {OBSERVATION: seen, TEAM_PREFERENCE: by_agent})
        return 1 + torch.nn.functional.softplus(output)


class _Segment(NamedTuple):
    """Dense layers that feed only each other, and so can be one call of a compiled kernel."""

    reads: tuple[str, ...]
    layers: Layers


def _segments(layers: Sequence[Dense]) -> list[_Segment]:
    readers = Counter(name for layer in layers for name in layer.reads)
    segments: list[_Segment] = []
    previous = ""
    for layer in layers:
        step = (layer.name, ACTIVATIONS[layer.activation])
        if layer.reads == (previous,) and readers[previous] == 1:
            segments[-1] = segments[-1]._replace(layers=(*segments[-1].layers, step))
        else:  # the embedding comes with the observation
            reads = tuple(name for name in layer.reads if name != EMBEDDING)
            segments.append(_Segment(reads, (step,)))
        previous = layer.name
    return segments


def _run(segments: Sequence[_Segment], networks: Networks, values: dict[str, Tensor]) -> Tensor:
    """`values` starts with the inputs, and gains each segment's output. -> the last of those"""
    for segment in segments:
        inputs = [values[name] for name in segment.reads]
        x = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=-1)
        name, _ = segment.layers[-1]
        output = values[name] = networks.apply(segment.layers, x)
    return output
