"""Which ranks hold each block's replicas. It changes no result."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Place(NamedTuple):
    """Each rank holds the next `per_rank` replicas, and the last may hold fewer."""

    ranks: tuple[int, ...]
    per_rank: int
    replicas: int

    def numbers(self, rank: int) -> range:
        first = self.ranks.index(rank) * self.per_rank
        return range(first, min(first + self.per_rank, self.replicas))


def places(replicas: Sequence[int], hosts: Sequence[int]) -> list[Place]:
    """`replicas` has each block's. Blocks take the `hosts` in turn, wrapping round.

    Replicas wait for each other, so a block takes no more ranks than make its busiest less busy.
    """
    found, taken = [], 0
    for count in replicas:
        per_rank = math.ceil(count / len(hosts))
        needed = math.ceil(count / per_rank)
        ranks = tuple(hosts[(taken + n) % len(hosts)] for n in range(needed))
        found.append(Place(ranks, per_rank, count))
        taken += needed
    return found
