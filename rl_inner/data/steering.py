"""What an actor for all seats and preferences reads besides its observation."""

import numpy as np
from numpy.typing import NDArray

from maple_evo.rl_inner.arrays import counting, floats

GAIN = 4  # gives the preference about the spread of a normalised observation
IDENTITY_WIDTH = 16


def encoded(preferences: NDArray[np.floating]) -> NDArray[np.float32]:
    """Preferences [..., objectives] as inputs, centred on the even one."""
    return floats(GAIN * (preferences - 1 / preferences.shape[-1]))


def identities(agents: int) -> NDArray[np.float32]:
    """[agents, width]: fixed inputs by which one actor tells a role's agents apart."""
    if agents == 1:
        return np.zeros((1, 0), np.float32)
    if agents <= IDENTITY_WIDTH:
        return np.eye(agents, dtype=np.float32)
    signs = np.random.default_rng(0).choice([-1, 1], (agents, IDENTITY_WIDTH))
    return (signs / np.sqrt(IDENTITY_WIDTH)).astype(np.float32)


def preferences_near(
    anchors: NDArray[np.float64], count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Around each anchor's in turn, so that they cover the simplex and reach its edges."""
    taken = anchors[rng.permutation(len(anchors))[counting(anchors, count) % len(anchors)]]
    spacing = len(anchors) ** (-1 / max(anchors.shape[1] - 1, 1))
    moved = (taken + rng.uniform(-spacing, spacing, taken.shape)).clip(min=1e-6)
    return moved / moved.sum(axis=1, keepdims=True)
