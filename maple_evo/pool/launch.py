"""Finds out how this process was launched. MPI is loaded only under a launcher."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from maple_evo.envs.activity import doing
from maple_evo.errors import FollowerExit, InputError, exits_as_errors
from maple_evo.pool.scheduler import Ranks
from maple_evo.process.launcher import is_plain_srun, launched_rank, launched_size
from maple_evo.process.witness import witnessed

__all__ = ["launched_rank", "launched_size", "lead_or_serve"]

T = TypeVar("T")


def lead_or_serve(lead: Callable[[Ranks], T]) -> tuple[T, bool]:
    """Call `lead` on rank 0 while the other ranks work for it. -> its result, and "am I rank 0" """
    size = launched_size()
    with witnessed():
        if size > 1:
            return _under_mpi(lead, size)
        with exits_as_errors():
            return lead(Ranks()), True


def _refuse(message: str) -> NoReturn:
    """For what every rank finds. Rank 0 says it and fails, and since a launcher may kill it once
    another rank has failed, the others leave with 0."""
    if launched_rank() > 0:
        raise FollowerExit(0)
    raise InputError(message)


def _under_mpi(lead: Callable[[Ranks], T], size: int) -> tuple[T, bool]:
    if is_plain_srun():
        _refuse(
            f"srun started {size} tasks without MPI; use `srun --mpi=pmi2` for MPICH, "
            "`srun --mpi=pmix` for Open MPI, or mpirun"
        )
    try:
        with doing("MPI's start, which fails if the launcher does not suit the MPI library"):
            from maple_evo.pool.mpi.link import MpiLink, serve
            from maple_evo.pool.mpi.messages import WORLD
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"launched with {size} ranks, but mpi4py cannot load an MPI library "
            f"({str(error).splitlines()[0]}); load your cluster's MPI or `pip install mpich`"
        ) from None
    if WORLD.size != size:
        _refuse(
            f"the launcher started {size} ranks, but the MPI library sees {WORLD.size}. They "
            "belong to different MPIs: use the mpirun of the MPI that mpi4py loads"
        )
    if WORLD.rank > 0:
        status, result = serve()
        if status:
            raise FollowerExit(status)
        return result, False
    link = MpiLink()
    try:
        with exits_as_errors():
            result = lead(Ranks(link))
    except BaseException as error:
        link.release(error=error)
        raise
    link.release(result)
    return result, True
