"""The cores that a launch really has."""

import math
import socket
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from maple_evo.process import cgroups


class Allowance(NamedTuple):
    """What one rank may run on."""

    node: str
    cpus: frozenset[int]
    quota: float  # the cores' worth of time that its group may use


def own_allowance() -> Allowance:
    process = psutil.Process()
    has_affinity = hasattr(process, "cpu_affinity")  # macOS has none
    cpus = process.cpu_affinity() if has_affinity else range(psutil.cpu_count() or 1)
    return Allowance(socket.gethostname(), frozenset(cpus), cgroups.cpu_limit())


def usable_cores(ranks: Iterable[Allowance]) -> int:
    """A rank uses one core at most, and the ranks of a node may have to share theirs."""
    by_node = defaultdict(list)
    for rank in ranks:
        by_node[rank.node].append(rank)
    total = 0
    for together in by_node.values():
        cpus = frozenset().union(*(rank.cpus for rank in together))
        quota = max(rank.quota for rank in together)
        total += math.ceil(min(len(together), len(cpus), quota))
    return total
