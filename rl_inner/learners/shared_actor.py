"""One actor for all agents of a role, in torch: what the compiled forward pass computes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from maple_evo.rl_inner.learners.networks import Networks, by_group
from maple_evo.rl_inner.tile import TANH


def with_identity(parts: Networks, observations: Tensor) -> Tensor:
    """[networks, batch, agents, observation] -> the same with each agent's embedding appended."""
    if "embedding" not in parts.shapes:
        return observations
    identity = parts["embedding"][:, None].expand(-1, observations.shape[1], -1, -1)
    return torch.cat([observations, identity], dim=-1)


def drive(parts: Networks, seen: Tensor, preferences: Tensor | None = None) -> Tensor:
    """seen: from `with_identity` -> [networks, batch, agents, actions], before any squashing."""
    if preferences is None:
        return parts.mlp("actor", seen, TANH)
    encoded = [parts.dense("actor.0", seen, TANH), parts.dense("preference.0", preferences, TANH)]
    return parts.mlp("actor", torch.cat(encoded, dim=-1), TANH, first=1)


def categorical(
    logits: Tensor, actions: Tensor, masks: Tensor, groups: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """-> the log-probability of the one-hot `actions`, and the entropy, over legal actions."""
    logs = by_group(
        lambda own: own.log_softmax(dim=-1), logits.masked_fill(masks == 0, -1e9), groups
    )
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


def standardised(values: Tensor, shares: Tensor) -> Tensor:
    """To mean 0 and variance 1 within each network, over the samples that `shares` weights."""
    centred = values - (values * shares).sum(dim=(1, 2), keepdim=True)
    return centred / ((centred.square() * shares).sum(dim=(1, 2), keepdim=True).sqrt() + 1e-8)
