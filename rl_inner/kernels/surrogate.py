"""PPO's actor loss with its gradient, compiled. `learners/shared_actor.py` defines it in torch.

Arrays are [networks, samples, ...]. The loss is averaged over each network's samples that `acted`.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from maple_evo.envs.compiler import compiled

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
ZERO, ONE, ILLEGAL = np.float32(0), np.float32(1), np.float32(-1e9)
HALF_LOG_TAU = np.float32(math.log(2 * math.pi) / 2)


class Samples(NamedTuple):
    """What the loss needs to know of the moves that were played."""

    actions: Floats  # [networks, ..., actions], one-hot if discrete
    masks: Flags  # [networks, ..., actions]
    old_log: Floats  # [networks, ...], the actions' log-probability before the updates
    advantage: Floats  # [networks, ...]
    acted: Flags  # [networks, ...]


def loss(
    logits: Floats, log_std: Floats, samples: Samples, groups: Sequence[int], clip: float,
    bonus: float,
) -> tuple[float, Floats, Floats]:  # fmt: skip
    """-> the loss, and its gradients for `logits` and `log_std`

    `groups` are the sizes of the discrete choices; with none, actions are continuous. `bonus` is
    the weight of the entropy.
    """
    dlogits, dlog_std = np.empty(logits.shape, np.float32), np.zeros(log_std.shape, np.float32)
    networks = len(logits)
    old_logs = np.ascontiguousarray(samples.old_log).reshape(networks, -1)
    advantages = np.ascontiguousarray(samples.advantage).reshape(networks, -1)
    acted = np.ascontiguousarray(samples.acted).reshape(networks, -1)
    if groups:
        edges = np.array([0, *accumulate(groups)], np.uint64)
        value = _categorical(
            logits.flatten(), dlogits.ravel(), samples.actions.ravel(), samples.masks.ravel(),
            old_logs, advantages, acted, np.float32(clip), np.float32(bonus), edges,
        )  # fmt: skip
    else:
        shape = (networks, -1, logits.shape[-1])
        actions = np.ascontiguousarray(samples.actions).reshape(shape)
        value = _gaussian(
            np.tanh(logits).reshape(shape), dlogits.reshape(shape), actions, old_logs, advantages,
            acted, np.float32(clip), np.float32(bonus), log_std, np.exp(-log_std), dlog_std,
        )  # fmt: skip
    return value, dlogits, dlog_std


@register_jitable(forceinline=True)
def gain_and_slope(log_ratio: Any, advantage: Any, clip: Any) -> tuple[Any, Any]:
    """-> the clipped surrogate, and its slope in the log-probability"""
    ratio: Any = math.exp(min(log_ratio, np.float32(20)))
    unclipped = ratio * advantage
    clipped = min(max(ratio, ONE - clip), ONE + clip) * advantage
    return min(unclipped, clipped), unclipped if unclipped <= clipped and log_ratio <= 20 else ZERO


@register_jitable(forceinline=True)
def share_of_one(acted: Flags) -> np.float32:
    """The weight of one sample in the mean over those that acted."""
    count = 0
    for has_acted in acted:
        if has_acted:
            count += 1
    return ONE / np.float32(max(count, 1))


@compiled
def _categorical(
    logs: Floats, odds: Floats, actions: Floats, masks: Flags, old_logs: Floats, advantages: Floats,
    acted: Flags, clip: np.float32, bonus: np.float32, edges: NDArray[np.uint64],
) -> float:  # fmt: skip
    """The first four are flat. `logs` starts as the logits, and `odds` ends as their gradient.

    `edges` are where each group of choices starts and ends.
    """
    loss, at = 0.0, np.uint64(0)
    for network in range(len(acted)):
        share = share_of_one(acted[network])
        for n in range(acted.shape[1]):
            chosen = entropy = ZERO
            for group in range(len(edges) - 1):
                choices = range(at + edges[group], at + edges[group + 1])
                highest, total = ILLEGAL, ZERO
                for i in choices:
                    logs[i] = logs[i] if masks[i] else ILLEGAL
                    highest = logs[i] if logs[i] > highest else highest
                for i in choices:
                    odds[i] = math.exp(logs[i] - highest)
                    total += odds[i]
                offset, scale, group_entropy = math.log(total), ONE / total, ZERO
                for i in choices:
                    logs[i], odds[i] = logs[i] - highest - offset, odds[i] * scale
                    chosen += logs[i] * actions[i]
                    group_entropy -= logs[i] * odds[i]
                for i in choices:
                    logs[i] = odds[i] * (logs[i] + group_entropy)  # minus the entropy's slope
                entropy += group_entropy
            weight = share * np.float32(acted[network, n])
            gain, slope = gain_and_slope(
                chosen - old_logs[network, n], advantages[network, n], clip
            )
            loss -= weight * (gain + bonus * entropy)
            for i in range(at, at + edges[-1]):
                odds[i] = weight * masks[i] * (bonus * logs[i] - slope * (actions[i] - odds[i]))
            at += edges[-1]
    return loss


@compiled
def _gaussian(
    means: Floats, dlogits: Floats, actions: Floats, old_logs: Floats, advantages: Floats,
    acted: Flags, clip: np.float32, bonus: np.float32, log_std: Floats, precision: Floats,
    dlog_std: Floats,
) -> float:  # fmt: skip
    """`means` are tanh(logits). `precision` is exp(-log_std), and `dlog_std` starts at 0."""
    loss, size = 0.0, means.shape[2]
    for network in range(len(means)):
        share, spread, scale = share_of_one(acted[network]), ZERO, precision[network]
        for i in range(size):
            spread += log_std[network, i] + HALF_LOG_TAU
        for n in range(means.shape[1]):
            mean, z, log = means[network, n], dlogits[network, n], -spread
            for i in range(size):
                z[i] = (actions[network, n, i] - mean[i]) * scale[i]
                log -= z[i] * z[i] / np.float32(2)
            weight = share * np.float32(acted[network, n])
            gain, slope = gain_and_slope(log - old_logs[network, n], advantages[network, n], clip)
            loss -= weight * (gain + bonus * (spread + np.float32(size / 2)))
            for i in range(size):
                dlog_std[network, i] -= weight * (slope * (z[i] * z[i] - ONE) + bonus)
                z[i] *= -weight * slope * scale[i] * (ONE - mean[i] * mean[i])
    return loss
