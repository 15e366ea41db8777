"""A counter-based random stream (SplitMix64), one per world, for compiled code.

A stream is a one-element uint64 array that the caller owns, so no kernel has global state.
"""

import math

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Stream = NDArray[np.uint64]


@register_jitable
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@register_jitable
def start(stream: Stream, seed: int) -> None:
    stream[0] = _scramble(np.uint64(seed))


@register_jitable
def uniform(stream: Stream, low: float, high: float) -> np.float32:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    unit = np.float32(_scramble(stream[0]) >> np.uint64(40)) * np.float32(2.0**-24)
    return np.float32(low) + np.float32(high - low) * unit


@register_jitable
def normal(stream: Stream) -> np.float32:
    """Box-Muller."""
    radius = math.sqrt(np.float32(-2) * math.log(np.float32(1) - uniform(stream, 0.0, 1.0)))
    return np.float32(radius * math.cos(uniform(stream, 0.0, 2 * math.pi)))


@register_jitable
def gamma(stream: Stream, shape: np.float32) -> np.float32:
    """Marsaglia and Tsang's method, for shape >= 1. A NaN shape gives NaN, and does not loop."""
    one = np.float32(1)
    d = shape - np.float32(1 / 3)
    c = one / math.sqrt(np.float32(9) * d)
    while True:
        x, u = normal(stream), one - uniform(stream, 0.0, 1.0)
        v = (one + c * x) ** 3
        if not (v <= 0 or math.log(u) >= x * x / np.float32(2) + d * (one - v + math.log(v))):
            return np.float32(d * v)
