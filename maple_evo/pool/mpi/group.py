"""What ranks exchange among themselves, without rank 0 in between."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maple_evo.pool.mpi.messages import MEAN, PARTS, WORLD, all_gathered
from maple_evo.pool.mpi.waiting import WAIT
from maple_evo.pool.placement import Place
from maple_evo.rl_inner.peers import mean_in_order

T = TypeVar("T")


class MpiGroup:
    """The ranks that hold one block's replicas. All of them must create it together."""

    def __init__(self, place: Place) -> None:
        self._place, self._ranks = place, WORLD.Create_group(WORLD.group.Incl(place.ranks))

    def gathered(self, own: Sequence[T]) -> list[T]:
        return [value for values in all_gathered(self._ranks, own) for value in values]

    def mean(self, own: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """A few ranks each average one slice over all replicas, and hand it to the others. With
        more slices there would be more messages, and with fewer, longer ones.

        MPI's own reduction would add in an order that depends on the number of ranks.
        """
        ranks, like, each = self._ranks, own[0], self._place.per_rank
        slices = math.ceil(math.sqrt(ranks.size))
        length = math.ceil(like.size / slices)
        rows = np.zeros((each, slices * length), like.dtype)
        for row, values in zip(rows, own, strict=False):  # the last rank may hold fewer
            row[: like.size] = values.ravel()
        by_slice = np.ascontiguousarray(rows.reshape(each, slices, length).swapaxes(0, 1))
        whole = np.empty((slices, length), like.dtype)
        requests = [ranks.Irecv(part, owner, MEAN) for owner, part in enumerate(whole)]
        requests += [ranks.Isend(part, owner, PARTS) for owner, part in enumerate(by_slice)]
        if ranks.rank < slices:
            parts = np.empty((ranks.size, each, length), like.dtype)
            WAIT.complete(*(ranks.Irecv(part, rank, PARTS) for rank, part in enumerate(parts)))
            mean = mean_in_order(parts.reshape(-1, length)[: self._place.replicas])
            requests += [ranks.Isend(mean, rank, MEAN) for rank in range(ranks.size)]
        WAIT.complete(*requests)
        return whole.ravel()[: like.size].reshape(like.shape)

    def close(self) -> None:
        self._ranks.Free()
