"""Preferences: weights on the simplex."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray
from pymoo.util.ref_dirs import get_reference_directions


def lattice(objectives: int, at_least: int) -> NDArray[np.float64]:
    """The coarsest even lattice (Das and Dennis) with that many points. -> [points, objectives]"""
    if objectives == 1:
        return np.ones((at_least, 1))
    partitions = next(
        n for n in itertools.count(1) if math.comb(n + objectives - 1, objectives - 1) >= at_least
    )
    return get_reference_directions("das-dennis", objectives, n_partitions=partitions)


def spread(objectives: int, count: int) -> NDArray[np.float64]:
    """`count` well-separated preferences, -> [count, objectives]

    Where no lattice has exactly that many points, the even weighting comes with the largest
    lattice that fits, and then each time the point of the next lattice farthest from those taken.
    A single preference is the even weighting.
    """
    if count == 1:
        return np.full((1, objectives), 1 / objectives)
    points = lattice(objectives, count)
    if len(points) == count:
        return points
    sizes = (math.comb(n + objectives - 1, objectives - 1) for n in itertools.count(1))
    fitting = max(itertools.takewhile(lambda size: size < count, sizes), default=objectives)
    taken, even = list(lattice(objectives, fitting)), np.full(objectives, 1 / objectives)
    if not np.isclose(taken, even).all(axis=1).any():
        taken.append(even)
    while len(taken) < count:
        gaps = np.linalg.norm(points[:, None] - np.array(taken), axis=-1).min(axis=1)
        taken.append(points[gaps.argmax()])
    return np.array(taken[:count])
