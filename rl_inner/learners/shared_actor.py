"""One actor for all agents of a role, in torch: its forward pass, and PPO's loss on it."""

import math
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
from maple_evo.rl_inner.learners.batches import Batch, shares
from maple_evo.rl_inner.learners.networks import Layers, Networks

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
        """-> [networks, batch, agents, actions], before any softmax or tanh"""
        values = {OBSERVATION: seen}
        if preferences is not None:
            values[PREFERENCE] = preferences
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


def categorical(
    logits: Tensor, actions: Tensor, masks: Tensor, groups: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """-> the log-probability of the one-hot `actions`, and the entropy, over legal actions."""
    scores = logits.masked_fill(masks == 0, -1e9).movedim(-1, 0).contiguous()  # a short axis first
    by_group = [group.log_softmax(dim=0) for group in scores.split(list(groups))]
    logs = torch.cat(by_group).movedim(0, -1)
    return (logs * actions).sum(dim=-1), -(logs.exp() * logs).sum(dim=-1)


def gaussian(mean: Tensor, actions: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """-> the log-density of `actions`, before their clipping, and the entropy."""
    spread = (log_std + math.log(2 * math.pi) / 2).sum(dim=-1)
    distance = ((actions - mean) * (-log_std).exp()).square().sum(dim=-1)
    return -distance / 2 - spread, spread + mean.shape[-1] / 2


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's objective (Schulman et al. 2017), per sample, to be raised."""
    ratio = log_ratio.clamp(max=20).exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def log_and_entropy(
    logits: Tensor, log_std: Tensor, batch: Batch, groups: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Of the batch's actions, which are continuous if there are no `groups`."""
    if groups:
        return categorical(logits, batch["actions"], batch["masks"], groups)
    return gaussian(logits.tanh(), batch["actions"], log_std)


def actor_loss(
    logits: Tensor, log_std: Tensor, batch: Batch, groups: Sequence[int], clip: float, bonus: float
) -> Tensor:
    """Minus the clipped surrogate and `bonus` times the entropy, over the agents that acted."""
    log, entropy = log_and_entropy(logits, log_std, batch, groups)
    gain = clipped_surrogate(log - batch["old_log"], batch["advantage"], clip)
    return -((gain + bonus * entropy) * shares(batch["acted"])).sum()


def standardised(values: Tensor, weights: Tensor) -> Tensor:
    """To mean 0 and variance 1 within each network, under `weights` that add up to 1."""
    centred = values - (values * weights).sum(dim=(1, 2), keepdim=True)
    return centred / ((centred.square() * weights).sum(dim=(1, 2), keepdim=True).sqrt() + 1e-8)
