"""The smallest change to a policy's last layer after which it makes given discrete choices."""

import numpy as np
from numpy.typing import NDArray

LEAD = 0.1  # by which a chosen action's logit passes the others


def correction(
    features: NDArray[np.float64],
    logits: NDArray[np.float64],
    chosen: NDArray[np.bool_],
    groups: tuple[int, ...],
) -> NDArray[np.float64]:
    """features: [moves, width]; logits, chosen: [moves, actions] -> [width, actions], to add

    Illegal actions have logits of -inf. It is exact where the moves' features are independent.
    """
    rivals = np.maximum.reduceat(np.where(chosen, -np.inf, logits), np.cumsum([0, *groups[:-1]]), 1)
    lifts = np.zeros(logits.shape)
    lifts[chosen] = (np.repeat(rivals, groups, axis=1)[chosen] + LEAD - logits[chosen]).clip(0)
    return np.linalg.lstsq(features, lifts, rcond=1e-6)[0].astype(np.float64)
