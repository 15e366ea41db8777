"""What ranks exchange among themselves, without rank 0 in between."""

import math
import pickle
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from maple_evo.pool.mpi.waiting import WAIT
from maple_evo.pool.placement import Place
from maple_evo.rl_inner.peers import mean_in_order

T = TypeVar("T")


def all_gathered(ranks: MPI.Intracomm, value: T) -> list[T]:
    """Every exchange here is all-to-all, which takes one round of messages. MPI's gathers take
    many, and each would wait for a rank to poll."""
    content, count = pickle.dumps(value, protocol=5), ranks.size
    own, sizes = np.full(count, len(content)), np.empty(count, int)
    WAIT.complete(ranks.Ialltoall(own, sizes))
    starts, arrived = np.cumsum(sizes) - sizes, np.empty(sizes.sum(), np.uint8)
    sent = [content, (own, [0] * count), MPI.BYTE]
    WAIT.complete(ranks.Ialltoallv(sent, [arrived, (sizes, starts), MPI.BYTE]))
    return [pickle.loads(part.data) for part in np.split(arrived, starts[1:])]


class MpiGroup:
    """The ranks that hold one block's replicas. All of them must create it together."""

    def __init__(self, place: Place) -> None:
        world = MPI.COMM_WORLD
        self._place, self._ranks = place, world.Create_group(world.group.Incl(place.ranks))

    def gathered(self, own: Sequence[T]) -> list[T]:
        return [value for values in all_gathered(self._ranks, own) for value in values]

    def mean(self, own: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Each rank averages one slice over all replicas, and then hands it to the others.

        MPI's own reduction would add in an order that depends on the number of ranks.
        """
        ranks, each, like = self._ranks.size, self._place.per_rank, own[0]
        width = math.ceil(like.size / ranks)
        rows = np.zeros((each, ranks * width), like.dtype)
        for row, values in zip(rows, own, strict=False):  # the last rank may hold fewer
            row[: like.size] = values.ravel()
        slices = self._swapped(rows.reshape(each, ranks, width).swapaxes(0, 1))
        mean = mean_in_order(slices.reshape(-1, width)[: self._place.replicas])
        whole = self._swapped(np.broadcast_to(mean, (ranks, width)))
        return whole.ravel()[: like.size].reshape(like.shape)

    def _swapped(self, by_rank: NDArray[Any]) -> NDArray[Any]:
        """Row r goes to rank r. -> the rows that came, by rank"""
        sent = np.ascontiguousarray(by_rank)
        arrived = np.empty_like(sent)
        WAIT.complete(self._ranks.Ialltoall(sent, arrived))
        return arrived

    def close(self) -> None:
        self._ranks.Free()
