"""What the replicas of one learner can ask of each other.

Every replica makes the same calls in the same order. Results are in the order of the replicas'
numbers, so they do not depend on which ranks hold them.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Real = TypeVar("Real", np.float32, np.float64)


class Peers:
    """One replica's view of all of them. This base is that of a learner which is alone."""

    number, count = 0, 1

    def mean(self, values: NDArray[Real]) -> NDArray[Real]:
        """Replicas may be given the same array, so none may change it."""
        return values

    def gathered(self, value: T) -> list[T]:
        return [value]


ALONE = Peers()


class Group(Protocol):
    """The ranks that hold a learner's replicas. Each calls with the values of its own."""

    def mean(self, own: Sequence[NDArray[Any]]) -> NDArray[Any]: ...

    def gathered(self, own: Sequence[T]) -> list[T]: ...


class OneRank:
    def mean(self, own: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return mean_in_order(own)

    def gathered(self, own: Sequence[T]) -> list[T]:
        return list(own)


def mean_in_order(rows: Sequence[NDArray[Any]] | NDArray[Any]) -> NDArray[Any]:
    """NumPy's own sum may pair its terms differently for another shape."""
    total = rows[0].copy()
    for row in rows[1:]:
        total += row
    return total / len(rows)
