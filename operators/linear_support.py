"""Optimistic linear support (Roijers, Whiteson and Oliehoek 2015): which weights to try next."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from scipy.spatial import HalfspaceIntersection

Array = NDArray[np.float64]
_SAME_WEIGHT = 1e-3


def corner_weights(returns: Array) -> Array:
    """The weights at which the best weighted return changes slope, and the simplex's corners.

    They are the lower vertices of {(w, u): u >= w·r for every r}, with the last weight eliminated.
    """
    free = returns.shape[1] - 1
    if free == 0:
        return np.ones((1, 1))
    unit = (returns - returns.min()) / (np.ptp(returns) or 1)
    halfspaces = np.vstack(  # rows [a, b] for a·(w, u) + b <= 0
        [
            np.column_stack([unit[:, :-1] - unit[:, -1:], -np.ones(len(unit)), unit[:, -1]]),
            -np.eye(free, free + 2),
            [*np.ones(free), 0, -1],
            [*np.zeros(free), 1, -3],
        ]
    )
    inside = np.array([*np.full(free, 1 / (free + 1)), 2])
    vertices = HalfspaceIntersection(halfspaces, inside).intersections
    lower = vertices[vertices[:, -1] < 2, :-1]
    weights = np.column_stack([lower, 1 - lower.sum(axis=1)]).clip(0, 1)
    return np.unique(weights.round(9), axis=0) + 0.0


def next_weights(returns: Array, tried: Array, count: int) -> Array:
    """Up to `count` untried corner weights, those with the most room for improvement first.

    If every tried weight was solved, no return beats the best known under any of them. The room at
    a weight is the most that those bounds allow, less the best known there.
    """

    def best(weights: Array) -> Array:
        return (weights[:, None] * returns).sum(axis=-1).max(axis=1)

    def bound(weight: Array) -> float:
        solution = linprog(-weight, A_ub=tried, b_ub=best(tried), bounds=(None, None))
        return -solution.fun if solution.success else np.inf

    corners = corner_weights(returns)
    corners = corners[np.abs(corners[:, None] - tried).max(axis=-1).min(axis=1) > _SAME_WEIGHT]
    room = np.array([bound(weight) for weight in corners]) - best(corners)
    return corners[np.argsort(-room, kind="stable")[:count]]
