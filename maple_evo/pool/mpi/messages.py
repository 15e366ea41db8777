"""Python objects of any size from one rank to another."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
from mpi4py import MPI

from maple_evo.pool.mpi.waiting import WAIT

T = TypeVar("T")
WORLD = MPI.COMM_WORLD
ORDERS, GATHERING, PARTS, MEAN = range(4)  # tags


class Transfer(NamedTuple):
    request: MPI.Request
    content: bytes | memoryview  # which must live until the request is complete


@contextmanager
def _as_one_item(content: bytes | memoryview) -> Iterator[list[Any]]:
    """Before MPI 4, and so in Open MPI 4 and 5, a message has fewer than 2**31 items."""
    datatype = MPI.BYTE.Create_contiguous(len(content)).Commit()
    try:
        yield [content, 1, datatype]
    finally:
        datatype.Free()  # a transfer that has begun keeps it


def packed(message: Any) -> bytes:
    return pickle.dumps(message, protocol=5)


def send(rank: int, content: bytes, ranks: MPI.Intracomm = WORLD, tag: int = ORDERS) -> Transfer:
    with _as_one_item(content) as item:
        return Transfer(ranks.Isend(item, rank, tag), content)


def arriving(source: int, ranks: MPI.Intracomm = WORLD, tag: int = ORDERS) -> Transfer | None:
    status = MPI.Status()
    if (message := ranks.Improbe(source, tag, status)) is None:
        return None
    content = np.empty(status.Get_elements(MPI.BYTE), np.uint8).data
    with _as_one_item(content) as item:
        return Transfer(message.Irecv(item), content)


def complete(*transfers: Transfer) -> None:
    WAIT.complete(*(transfer.request for transfer in transfers))


def received(source: int, ranks: MPI.Intracomm = WORLD, tag: int = ORDERS) -> Any:
    transfer = WAIT.until(lambda: arriving(source, ranks, tag))
    complete(transfer)
    return pickle.loads(transfer.content)


def all_gathered(ranks: MPI.Intracomm, value: T) -> list[T]:
    """Through the first of the `ranks`. MPI's own gathers take many rounds of messages, and each
    round would wait for a rank to poll."""
    if ranks.rank > 0:
        complete(send(0, packed(value), ranks, GATHERING))
        return received(0, ranks, GATHERING)
    others = range(1, ranks.size)
    values = [value, *(received(rank, ranks, GATHERING) for rank in others)]
    content = packed(values)
    complete(*(send(rank, content, ranks, GATHERING) for rank in others))
    return values
