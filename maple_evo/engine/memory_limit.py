"""The memory that this process's job may use on this machine, under SLURM or in a container."""

import math
import os

from maple_evo.process import cgroups


def job_memory() -> float:
    """In bytes, and infinite if there is no limit."""
    return min(_granted_by_slurm(), cgroups.memory_limit())


def _granted_by_slurm() -> float:
    """Not every cluster holds a job to this with a cgroup."""
    if "SLURM_CPUS_ON_NODE" not in os.environ:  # on a login node, the others are only requests
        return math.inf
    per_node = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    mebibytes = max(per_node, per_cpu * int(os.environ["SLURM_CPUS_ON_NODE"]))
    return mebibytes * 2**20 or math.inf  # --mem=0 asks for the whole node
