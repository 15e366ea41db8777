"""Finds out how this process was launched. MPI is loaded only under a launcher."""

import os
from collections.abc import Callable
from typing import TypeVar

from maple_evo.errors import InputError
from maple_evo.pool.schedule import Ranks

T = TypeVar("T")


class FollowerExit(SystemExit):
    """On a rank other than 0: the run ended badly, and rank 0 says why."""


def launched_size() -> int:
    """The number of ranks that the launcher says it started."""
    names = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE"]
    if "PMIX_RANK" in os.environ:  # PMIx does not put the size in the environment, but srun does
        names.append("SLURM_STEP_NUM_TASKS")
    return max(int(os.environ.get(name, 1)) for name in names)


def launched_rank() -> int:
    """This process's, as the launcher says it."""
    return max(int(os.environ.get(n, 0)) for n in ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK"))


def lead_or_serve(lead: Callable[[Ranks], T]) -> tuple[T, bool]:
    """Call `lead` on rank 0 while the other ranks work for it. -> its result, and "am I rank 0" """
    size = launched_size()
    if size == 1:
        return lead(Ranks()), True
    try:
        from maple_evo.pool import mpi
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"launched with {size} ranks, but mpi4py cannot load an MPI library "
            f"({str(error).splitlines()[0]}); load your cluster's MPI or `pip install mpich`"
        ) from None
    if mpi.WORLD.size != size:
        raise InputError(
            f"the launcher started {size} ranks, but the MPI library sees {mpi.WORLD.size}. They "
            "belong to different MPIs: use the mpirun of the MPI that mpi4py loads"
        )
    if mpi.WORLD.rank > 0:
        status, result = mpi.serve()
        if status:
            raise FollowerExit(status)
        return result, False
    link = mpi.MpiLink()
    try:
        result = lead(Ranks(link))
    except BaseException as error:
        link.release(error=error)
        raise
    link.release(result)
    return result, True
