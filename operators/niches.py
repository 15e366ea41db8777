"""An unstructured archive of behaviours."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

COMPONENTS = 2


def distinct(
    behaviours: NDArray[np.float64], utility: NDArray[np.float64], overlap: float, most: int
) -> list[int]:
    """Of two whose principal components are within `overlap`, the one of higher utility stays.

    `overlap` is a share of the greatest distance between any two. -> up to `most`, best first
    """
    centred = behaviours - behaviours.mean(axis=0)
    left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    places = (left * sizes)[:, :COMPONENTS]
    apart, kept = cdist(places, places), list[int]()
    for n in np.argsort(-utility, kind="stable").tolist():
        if (apart[n, kept] > overlap * apart.max()).all():
            kept.append(n)
    return kept[:most]
