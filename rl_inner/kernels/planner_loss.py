"""PCMA's planner loss with its gradient, compiled. `learners/planner.py` defines it in torch."""

import math

import numpy as np
from numba.extending import register_jitable

from maple_evo.envs.compiler import compiled
from maple_evo.rl_inner.kernels.surrogate import Flags, Floats, gain_and_slope, share_of_one


@register_jitable(forceinline=True)
def _log_gamma_and_slope(x: float) -> tuple[float, float]:
    """For x ≥ 1, to 1e-8: Stirling's series at x + 4, and then Γ(x + 1) = x Γ(x) four times."""
    outer, inner = x * (x + 3), (x + 1) * (x + 2)
    y, product = x + 4, outer * inner
    log, inverse = math.log(y), 1 / y
    square = inverse * inverse
    value = (y - 0.5) * log - y + 0.9189385332046727
    value += inverse * (1 / 12 - square * (1 / 360 - square / 1260))
    slope = log - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return value - math.log(product), slope - (2 * x + 3) * (outer + inner) / product


@register_jitable(forceinline=True)
def _surrogate(
    alpha: Floats, logs: Floats, old_log: float, advantage: float, clip: np.float32, weight: float,
    dalpha: Floats,
) -> float:  # fmt: skip
    """One agent's clipped gain, times `weight`. Its gradient goes to `dalpha`."""
    total, log_density = 0.0, 0.0
    for k in range(len(alpha)):
        value, slope = _log_gamma_and_slope(np.float64(alpha[k]))
        total += alpha[k]
        log_density += (alpha[k] - 1) * logs[k] - value
        dalpha[k] = logs[k] - slope
    value, total_slope = _log_gamma_and_slope(total)
    gain, slope = gain_and_slope(np.float32(log_density + value - old_log), advantage, clip)
    for k in range(len(alpha)):
        dalpha[k] = weight * slope * (dalpha[k] + total_slope)
    return weight * gain


@register_jitable(forceinline=True)
def _diversity(alpha: Floats, alive: Flags, weight: float, centre: Floats, dalpha: Floats) -> float:
    """One step's D_α, times `weight`. Its gradient is added to `dalpha`. `centre` is scratch."""
    (agents, objectives), share = alpha.shape, share_of_one(alive)
    centre[:] = 0
    for agent in range(agents):
        if alive[agent]:
            total = alpha[agent].sum()
            for k in range(objectives):
                centre[k] += share * alpha[agent, k] / total
    result = 0.0
    for agent in range(agents):
        if not alive[agent]:
            continue
        total = alpha[agent].sum()
        spread, common = (1 - share) / (total + 1), 0.0  # a variance is `spread` x μ (1 - μ)
        for k in range(objectives):
            mean = alpha[agent, k] / total
            apart, variance = mean - centre[k], spread * mean * (1 - mean)
            result += apart * apart + variance
            slope = (2 * apart + spread * (1 - 2 * mean)) / total
            dalpha[agent, k] += weight * share * slope
            common += slope * mean + variance / (total + 1)
        for k in range(objectives):
            dalpha[agent, k] -= weight * share * common
    return weight * share * result


@compiled
def planner_loss(
    alpha: Floats, logs: Floats, old_logs: Floats, advantages: Floats, acted: Flags,
    clip: np.float32, bonus: float, centre: Floats, dalpha: Floats,
) -> float:  # fmt: skip
    """`alpha`, the proposals' `logs` and `dalpha` are [networks, steps, agents, objectives], and
    the next three lack the last axis. `dalpha` starts at 0."""
    loss, (networks, steps, agents) = 0.0, acted.shape
    for n in range(networks):
        weight = -share_of_one(acted[n].reshape(-1))
        for t in range(steps):
            for i in range(agents):
                if acted[n, t, i]:
                    loss += _surrogate(
                        alpha[n, t, i], logs[n, t, i], old_logs[n, t, i], advantages[n, t, i],
                        clip, weight, dalpha[n, t, i],
                    )  # fmt: skip
            if bonus:
                loss += _diversity(alpha[n, t], acted[n, t], -bonus / steps, centre, dalpha[n, t])
    return loss
