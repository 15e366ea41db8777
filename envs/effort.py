"""A cost to set against the reward, for libraries whose environments report only that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

EFFORT = "effort"  # its key in `info`


def effort(actions: NDArray[Any]) -> NDArray[np.float64]:
    """actions: [rows, ...] -> [rows]: the sum of their squares, or how many choices are not 0.

    In these libraries the choice 0 does nothing.
    """
    flat = actions.reshape(len(actions), -1)
    costs = np.square(flat, dtype=float) if flat.dtype.kind == "f" else flat != 0
    return costs.sum(axis=1, dtype=float)
