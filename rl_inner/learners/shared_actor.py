"""PPO's loss on one actor for all agents of a role, in torch."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from maple_evo.rl_inner.learners.batches import Batch, shares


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
