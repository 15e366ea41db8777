"""How good a front is. Every function takes returns as [teams, objectives]."""

import numpy as np
from numpy.typing import NDArray
from pymoo.indicators.hv import HV
from pymoo.indicators.igd_plus import IGDPlus

from maple_evo.operators.preferences import lattice

Array = NDArray[np.float64]


def hypervolume(returns: Array, reference_point: Array) -> float:
    """Teams that do not beat the reference point on every objective add nothing."""
    return float(HV(ref_point=-reference_point)(-returns))


def expected_utility(returns: Array) -> float:
    """The best weighted return, averaged over at least 101 evenly spread weights."""
    weights = lattice(returns.shape[1], 101)
    return float((weights[:, None] * returns).sum(axis=-1).max(axis=1).mean())


def sparsity(returns: Array) -> float:
    """The mean squared gap between neighbours, summed over objectives. NaN for one team."""
    if len(returns) < 2:
        return float("nan")
    return float((np.diff(np.sort(returns, axis=0), axis=0) ** 2).sum() / (len(returns) - 1))


def igd_plus(returns: Array, true_front: Array) -> float:
    """How far the nearest team falls short of a true point, averaged over the true front."""
    return float(IGDPlus(-true_front)(-returns))
