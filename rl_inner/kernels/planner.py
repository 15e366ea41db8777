"""The loss of PCMA's planner with its gradient, compiled. `learners/planner_loss.py` defines it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.kernels.surrogate import Flags, Floats, gain_and_slope, share_of_one

SMALLEST = 1e-8  # a preference's part counts as at least this, since its logarithm is taken


class Proposals(NamedTuple):
    """What the loss needs to know of the preferences that were drawn."""

    proposed: Floats  # [networks, steps, agents, objectives]
    old_plan_log: Floats  # [networks, steps, agents], their log-density before the updates
    team_advantage: Floats  # [networks, steps, 1]
    acted: Flags  # [networks, steps, agents]


def loss(alpha: Floats, proposals: Proposals, clip: float, bonus: float) -> tuple[float, Floats]:
    """-> the loss, and its gradient for the concentrations `alpha`"""
    networks, steps, agents, objectives = alpha.shape
    alpha, dalpha = np.ascontiguousarray(alpha), np.empty(alpha.shape, np.float32)
    by_sample = (networks, -1, objectives)
    logs = np.log(proposals.proposed.clip(min=SMALLEST)).reshape(by_sample)
    old_logs = np.ascontiguousarray(proposals.old_plan_log).reshape(networks, -1)
    advantages = proposals.team_advantage.repeat(agents, axis=2).reshape(networks, -1)
    acted = np.ascontiguousarray(proposals.acted).reshape(networks, -1)
    value = _surrogate(
        alpha.reshape(by_sample), dalpha.reshape(by_sample), logs, old_logs, advantages, acted,
        np.float32(clip),
    )  # fmt: skip
    if bonus:
        centre, slopes = np.empty((2, objectives))
        by_step = acted.reshape(networks, steps, agents)
        value += _diversity(alpha, dalpha, by_step, bonus, centre, slopes)
    return value, dalpha


@register_jitable(forceinline=True)
def _digamma(x: float) -> float:
    """For x of at least 1: Stirling's series at x + 3, and three steps back."""
    inverse = 1 / (x + 3)
    square = inverse * inverse
    series = math.log(x + 3) - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return series - 1 / x - 1 / (x + 1) - 1 / (x + 2)


@register_jitable(forceinline=True)
def _total(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@compiled
def _surrogate(
    alpha: Floats, dalpha: Floats, logs: Floats, old_logs: Floats, advantages: Floats, acted: Flags,
    clip: np.float32,
) -> float:  # fmt: skip
    """PPO's part of the loss. It fills `dalpha`. `logs` are those of the preferences."""
    loss = 0.0
    for network in range(len(alpha)):
        share = share_of_one(acted[network])
        for n in range(alpha.shape[1]):
            own, total = alpha[network, n], _total(alpha[network, n])
            density = math.lgamma(total)
            for k in range(len(own)):
                density += (own[k] - 1.0) * logs[network, n, k] - math.lgamma(np.float64(own[k]))
            log_ratio = np.float32(density - old_logs[network, n])
            gain, slope = gain_and_slope(log_ratio, advantages[network, n], clip)
            weight, of_total = share * np.float32(acted[network, n]), _digamma(total)
            loss -= weight * gain
            for k in range(len(own)):
                of_density = logs[network, n, k] - _digamma(np.float64(own[k])) + of_total
                dalpha[network, n, k] = -weight * slope * of_density
    return loss


@compiled
def _diversity(
    alpha: Floats, dalpha: Floats, acted: Flags, bonus: float, centre: Any, slopes: Any
) -> float:
    """The diversity's part of the loss. It adds to `dalpha`. The last two are room to work in."""
    networks, steps, agents, objectives = alpha.shape
    loss = 0.0
    for network in range(networks):
        for step in range(steps):
            team, alive = alpha[network, step], acted[network, step]
            share = share_of_one(alive)
            for k in range(objectives):
                centre[k] = 0
            for agent in range(agents):
                factor = share * alive[agent] / _total(team[agent])
                for k in range(objectives):
                    centre[k] += factor * team[agent, k]
            for agent in range(agents):
                weight, total = -bonus / steps * share * alive[agent], _total(team[agent])
                chance = (1 - share) / (total + 1)  # what a variance of mean (1 - mean) counts for
                of_total = 0.0  # `slopes` are in the means, each of which falls as the total rises
                for k in range(objectives):
                    mean = team[agent, k] / total
                    apart, variance = mean - centre[k], chance * mean * (1 - mean)
                    loss += weight * (apart * apart + variance)
                    slopes[k] = 2 * apart + chance * (1 - 2 * mean)
                    of_total -= slopes[k] * mean / total + variance / (total + 1)
                for k in range(objectives):
                    dalpha[network, step, agent, k] += weight * (slopes[k] / total + of_total)
    return loss
