"""Anchor refresh: move an anchor only to a policy that is reliably better."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


def reliably_better(
    anchor: NDArray[np.float64], challengers: NDArray[np.float64], confidence: float
) -> int | None:
    """The best challenger that beats the anchor in a one-sided paired t-test, if any.

    anchor: [episodes], challengers: [challengers, episodes]; utilities on the same seeds.
    The chance that any challenger passes by luck alone is at most 1 - confidence (Bonferroni).
    """
    count, episodes = challengers.shape
    if count == 0 or episodes < 2:
        return None
    gains = challengers - anchor
    critical = stdtrit(episodes - 1, 1 - (1 - confidence) / count)
    gain = gains.mean(axis=1)
    passed = gain > critical * gains.std(axis=1, ddof=1) / np.sqrt(episodes)
    return int(np.where(passed, gain, -np.inf).argmax()) if passed.any() else None
