"""How island models share their agents out: a softmax over places for each kind of agent."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

Array = NDArray[np.float64]


def shares(weights: Array) -> Array:
    """weights: [kinds, places] -> the chance that a seat in each place goes to each kind"""
    allocation = softmax(weights, axis=1) + 1e-12
    return allocation / allocation.sum(axis=0)


def shifted(weights: Array, fitness: Array, rate: float, entropy: float) -> Array:
    """w += α Σ_m ∇μ(m) (f_m - ν log μ(m)) for each kind (Leibo et al. 2019).

    `fitness` is NaN where a kind was absent, which says nothing for or against that place.
    """
    allocation, known = softmax(weights, axis=1), ~np.isnan(fitness)
    mean = np.nansum(fitness, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(min=1)
    gain = np.where(known, fitness, mean) - entropy * log_softmax(weights, axis=1)
    return weights + rate * allocation * (gain - (allocation * gain).sum(axis=1, keepdims=True))
